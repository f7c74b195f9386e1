import { useMemo } from "preact/hooks";
import { Drawing } from "../graph/Drawing";
import { GraphText } from "../graph/GraphText";
import type { Graph } from "../report/generated";
import { counted, graphLabel, STAGES, type StageKey, stageKey } from "../report/wording";
import { selectItem } from "../state/selection";
import { type Origin, useStore } from "../state/store";
import { Absent } from "../ui/Absent";
import { Empty, Link } from "../ui/blocks";
import { Dropdown, IconButton, SearchBox, Segmented } from "../ui/controls";
import { Icon } from "../ui/Icon";
import { useKept } from "../ui/useKept";
import { Pane } from "./Pane";
import { NoGraph } from "./WhyEmpty";

const MODES = [
  { value: "drawing", label: "Drawn", title: "The whole graph, drawn" },
  {
    value: "nearby",
    label: "Nearby",
    title: "Only the selection and what is within two steps of it",
  },
  { value: "text", label: "Text", title: "One line of Python per node" },
] as const;

export const stageTitle = (stage: StageKey) => `${STAGES[stage].label} graph`;

/** With a `stage` it keeps to that one. Without, it has a switch, and follows the selection. */
export function GraphPane({ stage }: { stage?: StageKey }) {
  const store = useStore();
  const graphs = store.stageGraphs.value;
  const graph = stage ? graphs.find((each) => stageKey(each) === stage) : store.graph.value;
  const origin: Origin = stage ? `fixed ${stage}` : "graph";
  const [mode, setMode] = useKept<(typeof MODES)[number]["value"]>("mode", "drawing");
  const [query, setQuery] = useKept("query", "");
  const found = useMemo(() => {
    const words = query.trim().toLowerCase();
    return (words ? (graph?.nodes ?? []) : []).filter(({ name, target, module }) =>
      `${name} ${target} ${module}`.toLowerCase().includes(words),
    );
  }, [graph, query]);
  const matches = useMemo(() => new Set(found.map(({ id }) => id)), [found]);

  if (!graph) {
    return (
      <Pane kind="graph" isFixed={!!stage}>
        {stage && graphs.length ? (
          <Absent scope="code" title={`No ${stageTitle(stage)}`}>
            The chosen frame, phase and target have no graph at this stage.
          </Absent>
        ) : (
          <NoGraph />
        )}
      </Pane>
    );
  }
  const position = found.findIndex(({ id }) => id === store.selectedId.value);
  function findNext(by: 1 | -1): void {
    const next = found.at((position < 0 ? Math.min(by, 0) : position + by) % found.length);
    if (next) store.select(selectItem(next), stage && "fixed search");
  }
  const controls = (
    <>
      {!stage && <Stages shown={store.index.value.outermost(graph)} />}
      <div class="pane-tools">
        {stage && (
          <Dropdown
            label="Stage"
            options={graphs.map(stageKey).map((value) => ({ value, label: STAGES[value].label }))}
            value={stage}
            onChange={(other) => store.views?.replace(stageTitle(stage), stageTitle(other))}
          />
        )}
        <SearchBox
          label={`Find in ${counted(graph.nodes.length, "node")}`}
          value={query}
          onChange={setQuery}
          onStep={findNext}
        />
        {query.trim() && (
          <output class="muted">
            {position < 0 ? found.length || "none" : `${position + 1}/${found.length}`}
          </output>
        )}
        <Segmented label="Graph view" options={MODES} value={mode} onChange={setMode} />
      </div>
    </>
  );
  return (
    <Pane kind="graph" isFixed={!!stage} controls={controls}>
      {!graph.nodes.length ? (
        <Empty title="An empty graph">No operation had been traced into it.</Empty>
      ) : mode === "text" ? (
        <GraphText {...{ graph, matches, origin }} />
      ) : (
        <Drawing key={graph.id} nearby={mode === "nearby"} {...{ graph, matches, origin }} />
      )}
      {!stage && <Nesting graph={graph} />}
    </Pane>
  );
}

function Stages({ shown }: { shown: Graph }) {
  const store = useStore();
  const graphs = store.stageGraphs.value;
  const index = store.index.value;
  // DDP sends a graph through the later stages in several parts.
  const parts = Map.groupBy(graphs, stageKey);
  const related = useMemo(() => {
    const own = parts.size < graphs.length ? shown.nodes.map(({ id }) => id) : [];
    const linked = [...index.cameFrom(own), ...index.became(own)];
    return new Set(linked.map((id) => index.graphOfNode.get(id)));
  }, [index, shown, graphs]);
  const options = [...parts].flatMap(([key, all]) => {
    const choice = all.find((each) => each === shown) ?? all.find((each) => related.has(each)) ?? all[0];
    const { label, meaning } = STAGES[key];
    const title = `${meaning} (${counted(choice?.nodes.length ?? 0, "node")})`;
    return choice ? [{ value: choice, label, title }] : [];
  });
  const siblings = parts.get(stageKey(shown)) ?? [];
  function compare(): void {
    const [first, last] = [graphs[0], graphs.at(-1)];
    if (!first || !last) return;
    const earlier = shown === last || !graphs.includes(shown) ? first : shown;
    // Each keeps to its stage. This view would not: it follows the selection, and each new report.
    store.views?.openPair(stageTitle(stageKey(earlier)), stageTitle(stageKey(last)), "Graph");
  }
  return (
    <div class="pane-stages">
      <Segmented
        steps
        label="Stage"
        options={options}
        value={shown}
        onChange={(choice) => store.showGraph(choice)}
      />
      {siblings.length > 1 && (
        <Dropdown
          label="Part"
          options={siblings.map((value, at) => ({ value, label: `Part ${at + 1} of ${siblings.length}` }))}
          value={shown}
          onChange={(choice) => store.showGraph(choice)}
        />
      )}
      {graphs.length > 1 && (
        <IconButton icon="split" label="Show two stages side by side" onClick={compare} />
      )}
    </div>
  );
}

/** The way out of a subgraph, and into the subgraphs of this one. */
function Nesting({ graph }: { graph: Graph }) {
  const store = useStore();
  const index = store.index.value;
  const parent = index.parentOfGraph.get(graph.id);
  const isAside = !parent && !index.report.graphs.includes(graph);
  const options = (graph.subgraphs.length ? graph.subgraphs : (parent?.subgraphs ?? [])).map(
    (value) => ({ value, label: value.name || "subgraph" }),
  );
  if (!options.length && !isAside) return null;
  return (
    <div class="pane-foot">
      {isAside && <span class="clip">{graph.name || "Not a graph that was compiled"}</span>}
      {parent && (
        <Link onClick={() => store.showGraph(parent)}>
          <Icon name="left" />
          {index.parentOfGraph.has(parent.id) ? parent.name : `${graphLabel(parent)} graph`}
        </Link>
      )}
      {options.length > 0 && (
        <Dropdown
          label="Subgraph"
          placeholder={counted(options.length, "subgraph")}
          options={options}
          value={graph}
          onChange={(choice) => store.showGraph(choice)}
        />
      )}
    </div>
  );
}
