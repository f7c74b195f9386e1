import type { ComponentType } from "preact";
import type { Location } from "../report/generated";
import type { Store } from "../state/store";
import type { Tone } from "../ui/blocks";

/** An underline in the source pane. */
export interface SourceMark {
  location: Location;
  tone: Tone;
  title: string;
}

/** A figure at the end of a source line. `share`, from 0 to 1, sets how hot it looks. */
export interface SourceHeat {
  file: string;
  line: number;
  share: number;
  label: string;
}

/** Seconds by node, for one graph, and those of the whole call. */
export interface NodeHeat {
  seconds: ReadonlyMap<number, number>;
  total: number;
}

/** A view that is not one of the panes. To add one, write one of these and list it in index.ts. */
export interface Tab {
  title: string;
  /** One sentence that tells a student what this stage is. `Backticks` mark code. */
  intro: string;
  /** Fills a column-wise flex box. It reads the report and the selection through `useStore()`. */
  View: ComponentType;
  /** The `part` of each probe that the tab draws on. It says so if one of them left a gap. */
  needs: readonly string[];
  /** True if no frame, phase or target of the report gives it anything to show. It is then hidden. */
  isEmpty?(store: Store): boolean;
  /** How to get something to show. The Views menu says it while the tab is hidden. */
  hint?: string;
  /** A number for the tab's label. Zero shows nothing. */
  count?(store: Store): number;
  /** The kinds of finding (`recompile`) and types of record (`Break`) whose evidence is here. */
  explains?: readonly string[];
  /** Marks on the source while the tab is open. */
  sourceMarks?(store: Store): readonly SourceMark[];
  sourceHeat?(store: Store): readonly SourceHeat[];
  nodeHeat?(store: Store, graph: number): NodeHeat;
}

/** A named layout. Every layout also has the source, the graph and the kernels. */
export interface Question {
  title: string;
  /** The panes that answer it, and so come before its tabs. */
  panes?: readonly ("Graph" | "Kernels")[];
  tabs: readonly Tab[];
}
