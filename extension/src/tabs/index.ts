import { gpuTab } from "../gpu/GpuTab";
import { autogradTab } from "./Autograd";
import { diffTab } from "./diff/Diff";
import { breaksTab } from "./dynamo/Breaks";
import { bytecodeTab } from "./dynamo/Bytecode";
import { guardsTab } from "./dynamo/Guards";
import { inliningTab } from "./dynamo/Inlining";
import { recompilesTab } from "./dynamo/Recompiles";
import { fusionTab } from "./fusion/Fusion";
import { passesTab } from "./passes/Passes";
import { provenanceTab } from "./provenance/Provenance";
import type { Tab } from "./tab";
import { timeTab } from "./time/Time";

/** The tabs, in the order in which they are shown. The first one opens by default. */
export const TABS: readonly Tab[] = [
  provenanceTab,
  inliningTab,
  breaksTab,
  guardsTab,
  recompilesTab,
  passesTab,
  autogradTab,
  fusionTab,
  gpuTab,
  bytecodeTab,
  timeTab,
  diffTab,
];

export function tabNamed(title: string): Tab {
  return TABS.find((tab) => tab.title === title) ?? provenanceTab;
}
