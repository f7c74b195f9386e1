/** The state of one explorer: the report, the selection, and what each pane has on show. */
import { batch, computed, type ReadonlySignal, signal } from "@preact/signals";
import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { unique } from "../collections";
import type { Graph, SourceFile } from "../report/generated";
import type { ReportIndex } from "../report/lookup";
import { type StageKey, stageKey, stageOrder } from "../report/wording";
import { Colours } from "./colours";
import { highlightOf, type Selection } from "./selection";

/** Calls a command of the Python widget. */
export type Request = (command: string, message?: unknown) => Promise<unknown>;

/** For a command that answers with an error, or with nothing if all went well. */
export function errorOf(answer: Promise<unknown>): Promise<string> {
  return answer.then(String, () => "The Python kernel did not answer.");
}

/** The view in which a selection was made stays where it is; the others move to show it. */
export type Origin = "source" | "graph" | "kernels" | "stages" | "elsewhere" | `fixed ${string}`;

/** What a view may ask of the workbench that it is docked in. Views are named by their titles. */
export interface Views {
  readonly inFront: ReadonlySignal<readonly string[]>;
  reveal(title: string): void;
  openBeside(title: string, other: string): void;
  openPair(first: string, second: string, near: string): void;
  replace(title: string, other: string): void;
}

/** Graphs of more nodes than this fold by module. */
export const FOLD_ABOVE = 80;

export class Store {
  readonly index;
  readonly selection = signal<Selection | null>(null);
  origin: Origin = "elsewhere";
  /** Null while no kernel is attached, as in a saved notebook or an exported page. */
  readonly request = signal<Request | null>(null);

  /** Makes the offline page of the report on show, where the host can supply the viewer. */
  page: (() => Promise<string>) | undefined;

  views: Views | undefined;

  /** What the compiler is doing, while the cell still runs. */
  readonly status = signal("");

  readonly frameId = signal<number | null>(null);
  readonly phase = signal<"forward" | "backward">("forward");
  readonly target = signal("");
  readonly stage = signal<StageKey>("post_grad");
  /** A graph that the switches cannot name, such as a subgraph. */
  readonly pinnedGraph = signal<number | null>(null);
  readonly file = signal("");
  readonly fullWindow = signal(false);
  #hasShownGraphs = false;
  #hasShownGpu = false;

  readonly highlight = computed(() => highlightOf(this.index.value, this.selection.value));
  /** The id of the selected record, if the selection is one. */
  readonly selectedId = computed(() => {
    const selection = this.selection.value;
    return selection?.kind === "item" ? selection.id : null;
  });
  readonly frame = computed(() => this.index.value.get("Frame", this.frameId.value));
  readonly frameGraphs = computed(() =>
    this.index.value.report.graphs.filter((graph) => graph.frame === this.frameId.value),
  );
  /** A GPU is listed even if it has no graph, since it may have a failure or a kernel to show. */
  readonly targets = computed(() =>
    unique([
      ...this.frameGraphs.value.map((graph) => graph.target),
      ...this.index.value.report.targets.map(({ name }) => name),
    ]),
  );
  /** The graphs that lead to the chosen phase and target, in the compiler's order. */
  readonly stageGraphs = computed(() =>
    this.frameGraphs.value
      .filter((graph) => graph.stage === "dynamo" || graph.target === this.target.value)
      .filter((graph) => !hasPhase(graph) || graph.phase === this.phase.value)
      .sort((a, b) => stageOrder(a) - stageOrder(b)),
  );
  readonly graph = computed(
    () =>
      this.index.value.get("Graph", this.pinnedGraph.value) ??
      this.stageGraphs.value.find((graph) => stageKey(graph) === this.stage.value) ??
      this.stageGraphs.value.at(-1),
  );
  readonly kernels = computed(() => {
    const index = this.index.value;
    return index.report.kernels.filter(({ graph, target }) =>
      graph === null ? target === this.target.value : this.isOnShow(index.get("Graph", graph)),
    );
  });
  readonly #torchFile = computed(() =>
    this.index.value.isTorch(this.file.value) ? this.file.value : "",
  );
  readonly colours = computed(() => new Colours(this.index.value, this.#torchFile.value));

  constructor(index: ReportIndex) {
    this.index = signal(index);
    this.update(index);
  }

  /** Shows a newer report. Ids are stable, so the selection and the switches stay. */
  update(index: ReportIndex): void {
    const { graphs, frames, files, kernels, targets } = index.report;
    batch(() => {
      this.index.value = index;
      if (!files.some(({ name }) => name === this.file.value)) {
        // A script that only starts the compile has nothing to show. A cell always has.
        const isWorthShowing = ({ name, kind }: SourceFile) =>
          kind === "cell" || (kind === "user" && index.sitesOfFile.has(name));
        this.file.value = (files.find(isWorthShowing) ?? files[0])?.name ?? "";
      }
      const stays = this.#hasShownGraphs || (this.selection.value && this.frame.value);
      this.showFrame(stays ? this.frameId.value : graphs[0] ? graphs[0].frame : frames[0]?.id);
      const isLarge = this.stageGraphs.value.some((graph) => graph.nodes.length > FOLD_ABOVE);
      const first = this.frame.value?.exported ? "export" : "dynamo";
      if (isLarge && !this.#hasShownGraphs) this.stage.value = first;
      if (!this.#hasShownGraphs && !this.selection.value) this.#showColouredFile();
      this.#hasShownGraphs = graphs.length > 0;
      // Whoever names a GPU wants to see it.
      const gpu = kernels.find(({ target }) => targets.some(({ name }) => name === target));
      if (gpu && !this.#hasShownGpu) this.showTarget(gpu.target);
      this.#hasShownGpu ||= !!gpu;
    });
  }

  select(selection: Selection | null, origin: Origin = "elsewhere"): void {
    batch(() => {
      this.origin = origin;
      this.selection.value = selection;
      if (!selection) return;
      if (origin !== "graph") this.#followInGraphs(selection);
      if (origin !== "source") this.#followInSource();
    });
  }

  /** Brings the view of this title to the front. */
  reveal(title: string): void {
    this.views?.reveal(title);
  }

  /** Whether a graph, or the graph around it, belongs to the chosen frame, phase and target. */
  isOnShow(graph: Graph | undefined): boolean {
    return !!graph && this.stageGraphs.value.includes(this.index.value.outermost(graph));
  }

  showFrame(id: number | null | undefined): void {
    batch(() => {
      if (this.frameId.value !== (id ?? null)) this.pinnedGraph.value = null;
      this.frameId.value = id ?? null;
      if (!this.targets.value.includes(this.target.value)) {
        this.target.value = this.targets.value[0] ?? "";
      }
      const phases = this.frameGraphs.value.map((graph) => graph.phase);
      if (!phases.includes(this.phase.value)) {
        this.phase.value = phases.includes("backward") ? "backward" : "forward";
      }
    });
  }

  showPhase(phase: "forward" | "backward"): void {
    batch(() => {
      this.pinnedGraph.value = null;
      this.phase.value = phase;
      // The early stages hold no backward, so the switch would seem to do nothing.
      const graph = this.graph.value;
      if (phase === "backward" && graph && !hasPhase(graph)) this.stage.value = "post_grad";
    });
  }

  showTarget(target: string): void {
    batch(() => {
      this.pinnedGraph.value = null;
      this.target.value = target;
    });
  }

  showGraph(graph: Graph): void {
    batch(() => {
      const outermost = this.index.value.outermost(graph);
      this.#showScopeOf(outermost);
      this.stage.value = stageKey(outermost);
      this.pinnedGraph.value = null;
      if (this.graph.value !== graph) this.pinnedGraph.value = graph.id;
    });
  }

  /** A cell that only calls a function has no colours of its own, so open where they are. */
  #showColouredFile(): void {
    const index = this.index.value;
    const homes = index.homeFiles(this.frameGraphs.value[0]?.nodes ?? []);
    const marked = index.report.breaks.map(({ location }) => location?.file);
    if ([...homes, ...marked].includes(this.file.value)) return;
    this.file.value = homes[0] ?? this.file.value;
  }

  #showScopeOf(graph: Graph): void {
    if (this.isOnShow(graph)) return;
    this.pinnedGraph.value = null;
    this.showFrame(graph.frame);
    if (graph.stage !== "dynamo") this.target.value = graph.target;
    if (hasPhase(graph)) this.phase.value = graph.phase === "backward" ? "backward" : "forward";
  }

  #followInGraphs(selection: Selection): void {
    const index = this.index.value;
    const kernel = selection.kind === "nodes" ? selection.kernel : undefined;
    const id = selection.kind === "code" ? selection.owner : (kernel ?? this.selectedId.value);
    const item = index.item(id);
    // A node that was clicked in a view of its own stage is on show already.
    const isOfGraph =
      item?.type === "Node" || (item?.type === "Graph" && selection.kind === "item");
    if (isOfGraph && !this.origin.startsWith("fixed")) {
      const graph = item.type === "Graph" ? item.record : index.graphOfNode.get(item.record.id);
      if (graph) this.showGraph(graph);
      return;
    }
    if (item?.type === "Kernel" && item.record.graph === null) this.showTarget(item.record.target);
    if (item?.type === "Frame") this.showFrame(item.record.id);
    if (item?.type === "Break" && !item.record.frames.includes(this.frameId.value ?? -1)) {
      this.showFrame(item.record.frames[0] ?? this.frameId.value);
    }
    if (item?.type === "SizeSymbol") this.showFrame(item.record.frame);
    if (item?.type === "Guard") {
      const owner = index.report.frames.find(({ guards }) => guards.includes(item.record));
      if (owner) this.showFrame(owner.id);
    }
    const call = index.get("Call", selection.kind === "calls" ? selection.ids[0] : id);
    if (call) this.showFrame(index.frameOfCall.get(call.id)?.id);
    const own = index.get("Graph", item?.type === "Kernel" ? item.record.graph : id);
    if (own) this.#showScopeOf(index.outermost(own));

    // Stay on the graph on show if anything lights up in it; else take the most similar one.
    const lit = unique(
      [...this.highlight.value.nodes].flatMap((n) => index.graphOfNode.get(n) ?? []),
    );
    const shown = this.graph.value;
    if (shown && lit.includes(shown)) return;
    const likeness = (graph: Graph) =>
      8 * Number(this.isOnShow(graph)) +
      4 * Number(index.report.graphs.includes(index.outermost(graph))) +
      2 * Number(stageKey(graph) === this.stage.value) +
      Number(graph.phase === this.phase.value);
    const best = lit.sort((a, b) => likeness(b) - likeness(a))[0];
    if (best) this.showGraph(best);
  }

  #followInSource(): void {
    const index = this.index.value;
    const { stacks } = this.highlight.value;
    const homes = stacks.flatMap((stack) => index.home(stack) ?? []);
    const here = ({ file }: { file: string }) => file === this.file.value;
    // Whoever opened one of torch's files wants to stay in it.
    if (homes.some(here) || (this.#torchFile.value && stacks.flat().some(here))) return;
    if (homes[0]) this.file.value = homes[0].file;
  }
}

/** Whether a graph comes after the split into forward and backward. */
function hasPhase(graph: Graph): boolean {
  return graph.phase !== "joint" && graph.stage !== "dynamo" && graph.stage !== "pre_grad";
}

export const StoreContext = createContext<Store | null>(null);

export function useStore(): Store {
  const store = useContext(StoreContext);
  if (!store) throw new Error("useStore() was called outside an explorer");
  return store;
}

/** Gives state that each explorer has once, and that outlives the views that use it. */
export function ofStore<T>(create: (store: Store) => T): (store: Store) => T {
  const made = new WeakMap<Store, T>();
  return (store) => {
    if (!made.has(store)) made.set(store, create(store));
    return made.get(store) as T;
  };
}

/** The same as a hook. */
export function perStore<T>(create: (store: Store) => T): () => T {
  const stateOf = ofStore(create);
  return () => stateOf(useStore());
}
