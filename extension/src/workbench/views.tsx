/** Everything that can be docked. A view is known by its title. */
import type { ComponentChild } from "preact";
import { STAGES as LISTINGS, stagesOf } from "../gpu/stages";
import { GraphPane, stageTitle } from "../panes/GraphPane";
import { KernelPane, WRAPPER } from "../panes/KernelPane";
import { SourcePane } from "../panes/SourcePane";
import { STAGES, type StageKey, stageKey } from "../report/wording";
import type { Store } from "../state/store";
import { GENERATED, questionOf, TABS, TRACED } from "../tabs";
import { isFromLog, NOT_IN_A_LOG } from "../tabs/log/limits";
import { explainsFinding, gapOf } from "../tabs/navigation";
import type { Question, Tab } from "../tabs/tab";
import { TabView } from "./TabView";

export interface View {
  title: string;
  /** What it shows, in a sentence. `Backticks` mark code. */
  meaning: string;
  question: Question;
  /** It holds one of the stages that Graph or Kernels can switch to. */
  isStage?: boolean;
  draw(): ComponentChild;
  count?(store: Store): number;
  /** Whether it has anything to show, for any frame, phase or target. */
  isWanted(store: Store): boolean;
}

/** The three panes say why they are empty, so they are always there. */
function pane(title: string, question: Question, meaning: string, draw: View["draw"]): View {
  return { title, question, meaning, draw, isWanted: () => true };
}

function ofTab(tab: Tab): View {
  return {
    title: tab.title,
    meaning: tab.intro,
    question: questionOf(tab),
    count: tab.count,
    draw: () => <TabView tab={tab} />,
    isWanted: (store) =>
      !(isFromLog(store.index.value.report) && tab.title in NOT_IN_A_LOG) &&
      (!tab.isEmpty?.(store) || explainsFinding(store, tab) || !!gapOf(store, tab)),
  };
}

function ofGraphStage(stage: StageKey): View {
  return {
    title: stageTitle(stage),
    meaning: STAGES[stage].meaning,
    question: TRACED,
    isStage: true,
    draw: () => <GraphPane stage={stage} />,
    isWanted: ({ index }) => index.value.report.graphs.some((graph) => stageKey(graph) === stage),
  };
}

function ofCode(
  code: string,
  { label, meaning }: typeof WRAPPER,
  isWanted: View["isWanted"],
): View {
  const draw = () => <KernelPane code={code} />;
  return { title: label, meaning, question: GENERATED, isStage: true, draw, isWanted };
}

export const VIEWS: readonly View[] = [
  pane("Source", TRACED, "The Python that was compiled", () => <SourcePane />),
  pane("Graph", TRACED, "The graph, at any stage", () => <GraphPane />),
  pane("Kernels", GENERATED, "The generated code", () => <KernelPane />),
  ...TABS.map(ofTab),
  ...(Object.keys(STAGES) as StageKey[]).map(ofGraphStage),
  ofCode("wrapper", WRAPPER, ({ index }) => index.value.report.wrappers.length > 0),
  ...Object.entries(LISTINGS).map(([listing, stage]) =>
    ofCode(listing, stage, ({ index }) =>
      index.value.report.kernels.some((kernel) => stagesOf(kernel).includes(listing)),
    ),
  ),
];

/** The titles of the views that each keep to one graph stage, in the compiler's order. */
export const GRAPH_STAGES = (Object.keys(STAGES) as StageKey[]).map(stageTitle);

export function viewNamed(title: string): View | undefined {
  return VIEWS.find((view) => view.title === title);
}
