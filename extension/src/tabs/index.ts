import { unique } from "../collections";
import { gpuTab } from "../gpu/GpuTab";
import { autogradTab } from "./Autograd";
import { cachesTab } from "./caches/Caches";
import { diffTab } from "./diff/Diff";
import { breaksTab } from "./dynamo/Breaks";
import { bytecodeTab } from "./dynamo/Bytecode";
import { guardsTab } from "./dynamo/Guards";
import { inliningTab } from "./dynamo/Inlining";
import { recompilesTab } from "./dynamo/Recompiles";
import { shapesTab } from "./dynamo/Shapes";
import { exportTab } from "./export/Export";
import { fusionTab } from "./fusion/Fusion";
import { logTab } from "./log/Log";
import { modulesTab } from "./modules/Modules";
import { numbersTab } from "./numbers/Numbers";
import { passesTab } from "./passes/Passes";
import { provenanceTab } from "./provenance/Provenance";
import { collectivesTab } from "./ranks/Collectives";
import { ranksTab } from "./ranks/Ranks";
import type { Question, Tab } from "./tab";
import { timeTab } from "./time/Time";

/** These are about the user's model, and sit with the source in every layout. */
export const MODEL: readonly Tab[] = [modulesTab];

export const TRACED: Question = {
  title: "What was traced?",
  panes: ["Graph", "Kernels"],
  tabs: [provenanceTab, exportTab, inliningTab, guardsTab, shapesTab, bytecodeTab],
};

export const GENERATED: Question = {
  title: "What was generated?",
  panes: ["Kernels"],
  tabs: [provenanceTab, fusionTab, passesTab, autogradTab, gpuTab],
};

/** The layouts, in the order in which they are offered. A tab belongs to the first that has it. */
export const QUESTIONS: readonly Question[] = [
  TRACED,
  { title: "Why did it break?", tabs: [breaksTab, inliningTab, shapesTab, bytecodeTab] },
  { title: "Why did it recompile?", tabs: [recompilesTab, guardsTab, shapesTab] },
  GENERATED,
  { title: "Where did the time go?", tabs: [timeTab, fusionTab] },
  { title: "Was it cached?", tabs: [cachesTab, timeTab] },
  { title: "Are the numbers right?", tabs: [numbersTab, provenanceTab, passesTab] },
  { title: "Do the ranks agree?", tabs: [ranksTab, collectivesTab] },
  { title: "What is in the log?", tabs: [logTab] },
  { title: "What changed?", tabs: [diffTab, provenanceTab] },
];

export const TABS: readonly Tab[] = unique([...MODEL, ...QUESTIONS.flatMap(({ tabs }) => tabs)]);

export function questionOf(tab: Tab | undefined): Question {
  return QUESTIONS.find(({ tabs }) => tab && tabs.includes(tab)) ?? TRACED;
}
