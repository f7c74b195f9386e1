import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import { description } from "../asm/loops";
import type { LineLook } from "../code/CodeRow";
import { CodeView, type CodeViewProps } from "../code/CodeView";
import { titleText } from "../code/names/titles";
import { usePreferences } from "../code/preferences";
import type { Shown } from "../code/shown";
import type { Language } from "../code/tokens";
import { noteOn } from "../gpu/instructionNotes";
import { isWritten, litInStages } from "../gpu/links";
import type { CodeLine, Kernel, Wrapper } from "../report/generated";
import { withoutBackticks } from "../report/wording";
import { selectItem, selectNodes } from "../state/selection";
import { type Origin, useStore } from "../state/store";
import { classes } from "../ui/blocks";
import { useKept } from "../ui/useKept";
import { holdsLine, identityOf, type Row, rowsOf } from "./kernelRows";
import { namesInLine, shownRow } from "./rowText";

const KINDS: Record<Kernel["kind"], string> = {
  cpp: "generated C++",
  triton: "generated Triton",
  extern: "a call into a library",
};
/** The wrapper spends most of its lines on these. */
const HOUSEKEEPING = /^\s*(assert_\w+\(|del )/;

/** What a view adds to the one listing that it shows. Each takes the index of a line. */
export interface Decoration {
  /** Such a line is where the view opens, and the first of the lit ones to be shown. */
  isMain(line: number): boolean;
  margin: CodeViewProps["margin"];
  look(line: number): LineLook;
  shown(line: number): Shown | undefined;
}

interface KernelCodeProps {
  /** The kernels or wrappers to show, one after another. */
  owners: readonly (Kernel | Wrapper)[];
  /** The name of a listing, or empty for the source. */
  stage: string;
  language: Language;
  /** Where a selection made here is said to come from. */
  origin: Origin;
  controls?: ComponentChildren;
  decoration?: Decoration;
}

function hasStages(kernel: Kernel | undefined): kernel is Kernel {
  return !!kernel?.launch || !!kernel?.listings.length;
}

export function KernelCode(props: KernelCodeProps) {
  const { owners, stage, language, origin, decoration } = props;
  const store = useStore();
  const index = store.index.value;
  const selection = store.selection.value;
  const highlight = store.highlight.value;
  const colours = store.colours.value;
  const [unfolded, setUnfolded] = useKept<ReadonlySet<number>>("unfolded", new Set());

  const isExact = usePreferences().isExact.value;

  const rows = useMemo(
    () => owners.flatMap((source) => rowsOf(index, source, { stage, isExact, unfolded })),
    [index, owners, stage, isExact, unfolded],
  );
  const text = useMemo(() => {
    const known = new Map<number, Shown | undefined>();
    const byRow = (field: "hidden" | "omitted") =>
      new Map(rows.flatMap((row, at) => (row[field] ? [[at, row[field]] as const] : [])));
    return {
      lines: rows.map((row) => row.text),
      folded: byRow("hidden"),
      omitted: byRow("omitted"),
      notes: new Set(rows.flatMap(({ role }, at) => (role === "name" ? at : []))),
      shown(at: number) {
        const row = rows[at];
        if (row?.line && decoration) return decoration.shown(row.index);
        if (!known.has(at)) known.set(at, row && shownRow(index, row));
        return known.get(at);
      },
    };
  }, [rows]);
  /** The positions in `rows` of each owner's rows, so that a click looks only at lit kernels. */
  const places = useMemo(() => Map.groupBy(rows.keys(), (at) => rows[at]?.owner), [rows]);
  const headings = useMemo(
    () =>
      new Set([...places.values()].flatMap(([at = 0]) => (rows[at]?.role === "heading" ? at : []))),
    [places],
  );

  const { lit, current } = useMemo(() => {
    const selectedOwner = selection?.kind === "code" ? selection.owner : store.selectedId.value;
    const selected = places
      .get(selectedOwner ?? -1)
      ?.find((at) =>
        selection?.kind === "code"
          ? selection.stage === stage && holdsLine(rows[at] as Row, selection.index)
          : headings.has(at),
      );
    const inStages = litInStages(index, stage, selection);
    const isLit = ({ line, kernel, index: at }: Row) => {
      if (!line) return false;
      const decided = hasStages(kernel) ? inStages(kernel, line, at) : undefined;
      if (decided !== undefined) return decided;
      if (line.kernel !== null && !line.nodes.length) return highlight.kernels.has(line.kernel);
      return line.nodes.some((id) => highlight.nodes.has(id));
    };
    const lit = [...places].flatMap(([owner, own]) => {
      if (index.get("Kernel", owner) && !highlight.kernels.has(owner ?? -1)) return [];
      const statements = own.filter((at) => at === selected || isLit(rows[at] as Row));
      // A heading is worth scrolling to only when none of its kernel's statements lights up.
      return statements.length ? statements : own.filter((at) => headings.has(at));
    });
    return { lit, current: selected };
  }, [rows, highlight]);

  const isInstruction = (line: CodeLine) => line.source !== null || noteOn(stage, line.text) !== "";

  function canPick(at: number): boolean {
    const { role, line, kernel } = rows[at] as Row;
    if (!line) return role === "heading";
    // Even a line of indexing has machine code of its own.
    if (hasStages(kernel) && (stage ? isInstruction(line) : /^\s+\S/.test(line.text))) return true;
    if (line.stack !== null) return true;
    return line.nodes.length > 0 || line.kernel !== null || line.unlinked !== "";
  }

  function look(at: number): LineLook {
    const row = rows[at] as Row;
    const { role, line, kernel, owner, index: number } = row;
    if (role === "fold") return { class: "faint linked", title: "Click to show them" };
    if (role === "name") return { class: "note linked", title: text.shown(at)?.text };
    if (!line) {
      const kind = kernel && (isWritten(kernel) ? "your own Triton" : KINDS[kernel.kind]);
      return {
        class: classes("linked", highlight.kernels.has(owner) && "lit"),
        title: kernel && `${titleText(index, kernel)}\n${kernel.name}: ${kind}`,
      };
    }
    const launched = index.get("Kernel", line.kernel);
    const added = decoration?.look(number);
    const loop = stage ? undefined : kernel?.loops.find((each) => each.line === number);
    const note = kernel && loop ? description(kernel, loop) : noteOn(stage, line.text);
    return {
      ...added,
      number: number + 1,
      class: classes(
        added?.class,
        colours.ofCode(line),
        canPick(at) && "linked",
        at === current && "current",
        row.dialect && !kernel && HOUSEKEEPING.test(line.text) && "faint",
      ),
      title: launched
        ? `${titleText(index, launched)}\n${launched.name}`
        : line.unlinked || withoutBackticks(note) || added?.title || namesInLine(row),
    };
  }

  function pick(at: number): void {
    const { role, owner, index: number, kernel, parameters } = rows[at] as Row;
    const nodes = role === "name" ? (parameters?.[number]?.nodes ?? []) : [];
    if (nodes.length) {
      store.select(selectNodes(nodes.map(({ id }) => id)), origin);
    } else if (role === "fold") {
      store.origin = origin;
      setUnfolded(new Set(unfolded).add(owner));
    } else if (role === "line" && canPick(at)) {
      store.select({ kind: "code", owner, stage, index: number }, origin);
    } else if (kernel) {
      store.select(selectItem(kernel), origin);
    }
  }

  // A wrapper or a listing folds nothing, so it opens past its imports and directives instead.
  const hasFolds = !stage && rows[0]?.kernel;
  const isMain = (at: number) => !!rows[at]?.line && !!decoration?.isMain(rows[at].index);
  const opening = () =>
    (decoration && [...rows.keys()].find(isMain)) ??
    rows.findIndex(({ line }, at) => line && canPick(at));
  return (
    <CodeView
      label="Generated code"
      isKept={origin !== "stages"}
      name={`${rows[0]?.owner} ${stage}`}
      language={language}
      {...text}
      headings={headings}
      identity={(at) => identityOf(rows[at])}
      form={isExact ? "exact" : "compact"}
      controls={props.controls}
      look={look}
      lit={lit}
      current={current}
      follow={store.origin !== origin}
      start={hasFolds ? 0 : opening()}
      foremost={decoration && lit.find(isMain)}
      margin={
        decoration?.margin && {
          ...decoration.margin,
          draw: (at) => rows[at]?.line && decoration.margin?.draw(rows[at].index),
        }
      }
      canPick={canPick}
      onPick={pick}
    />
  );
}
