import { batch, computed, signal } from "@preact/signals";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { clamp } from "../../collections";
import { type Module, moduleTrees, OUTSIDE, withParents } from "../../report/modules";
import { slowestKernel } from "../../report/speed";
import { numeral, STAGES, shortTime } from "../../report/wording";
import { type Selection, selectModule } from "../../state/selection";
import { perStore, type Store, useStore } from "../../state/store";
import { Absent } from "../../ui/Absent";
import { type Column, Table } from "../../ui/Table";
import type { Tab } from "../tab";
import { ModuleDetails } from "./ModuleDetails";
import { firstOpen, keyOf, type ModuleRow, moduleRows } from "./rows";
import { commonModule, selectedModule, touchedModules } from "./touched";
import { lastStage, type Work, workIn } from "./work";

export const modulesTab: Tab = {
  title: "Modules",
  intro: "What each module became, with the modules inside it.",
  View: Modules,
  needs: ["graphs"],
  isEmpty: (store) => !hasModules(store),
};

function hasModules(store: Store): boolean {
  return [...moduleTrees(store.index.value).values()].some(({ root }) => root.children.length > 0);
}

const useModules = perStore((store) => {
  const trees = computed(() => [...moduleTrees(store.index.value).values()]);
  const stage = computed(() => {
    const scope = { phase: store.phase.value, target: store.target.value };
    return lastStage(store.index.value, store.frameId.value, scope);
  });
  const work = computed(() => {
    const scope = { phase: store.phase.value, target: store.target.value, stage: stage.value };
    return new Map(trees.value.map((t) => [t.root.frame, workIn(store.index.value, t, scope)]));
  });
  return {
    trees,
    stage,
    work,
    initial: computed(() => new Set(trees.value.flatMap(({ root }) => [...firstOpen(root)]))),
    /** What the user has opened and closed, by key. */
    choices: signal<ReadonlyMap<string, boolean>>(new Map()),
    /** The selection at the last click in this view, and the module that stays chosen with it. */
    own: signal<{ selection: Selection | null; key: string } | null>(null),
  };
});

function Modules() {
  return hasModules(useStore()) ? (
    <Tree />
  ) : (
    <Absent scope="run" title="No modules">
      The compiled code calls no <code>nn.Module</code> that has a name in it.
    </Absent>
  );
}

function Tree() {
  const store = useStore();
  const state = useModules();
  const [index, selection, frame] = [store.index.value, store.selection.value, store.frameId.value];
  const [highlight, trees, choices] = [
    store.highlight.value,
    state.trees.value,
    state.choices.value,
  ];
  const element = useRef<HTMLDivElement>(null);

  const touched = useMemo(() => touchedModules(index, selection, highlight), [highlight]);
  const lit = useMemo(() => new Set(touched.flatMap(withParents)), [touched]);
  const here = touched.filter((module) => module.frame === frame);
  const own = state.own.value?.selection === selection ? state.own.value : null;
  // A selection from elsewhere opens the way to its first module, until it moves on.
  const revealed = new Set(!own && here[0] ? withParents(here[0]).slice(1) : []);
  const isOpen = (module: Module) =>
    revealed.has(module) ||
    (choices.get(keyOf(module)) ??
      (module.parent ? state.initial.value.has(module) : module.frame === frame));
  const roots = trees.map(({ root }) => root);
  const rows = moduleRows(roots, isOpen);

  const modules = [...(moduleTrees(index).get(frame)?.byPath.values() ?? [])];
  const kept = own ? modules.find((module) => keyOf(module) === own.key) : undefined;
  const chosen = kept ?? selectedModule(index, selection);
  const described = chosen?.frame === frame ? chosen : (commonModule(here) ?? modules[0]);

  /** Acts from within this view, where rows must not close under the pointer. */
  function inPlace(keep: Module | undefined, act: () => void): void {
    batch(() => {
      for (const { module, open } of rows) {
        if (open && (revealed.has(module) || !module.parent)) setOpen(module, true);
      }
      act();
      state.own.value = { selection: store.selection.value, key: keep ? keyOf(keep) : "" };
    });
  }

  function setOpen(module: Module, open: boolean): void {
    state.choices.value = new Map(state.choices.value).set(keyOf(module), open);
  }

  /** A click opens a row and a second one closes it, but the arrow keys only select. */
  const clicks = useRef(0);
  const justOpened = useRef(0);
  function onSelect({ module, open }: ModuleRow): void {
    inPlace(module, () => {
      store.showFrame(module.frame);
      store.select(selectModule(index, module));
      if (clicks.current !== 1 || open === undefined || (open && module !== chosen)) return;
      setOpen(module, !open);
      if (!open) justOpened.current = module.children.length;
    });
  }
  useLayoutEffect(() => {
    if (justOpened.current) showRowsBelowSelected(element.current, justOpened.current);
    justOpened.current = 0;
  });

  const workOf = ({ frame }: Module) => state.work.value.get(frame);
  const stage = STAGES[state.stage.value].label;
  const columns = [
    nameColumn(trees.length > 1 ? (id) => index.get("Frame", id)?.label : undefined),
    countColumn(`${stage} ops`, 82, (module) => workOf(module)?.operations(module)),
  ];
  if (index.report.kernels.length) {
    columns.push(countColumn("Kernels", 44, (module) => workOf(module)?.kernels(module)?.length));
  }
  if (slowestKernel(index)) columns.push(timeColumn((module) => workOf(module)?.time(module)));
  if (index.report.breaks.length) {
    columns.push(countColumn("Breaks", 40, ({ breaks }) => breaks.length, "module-breaks"));
  }

  return (
    <div class="modules">
      <div
        ref={element}
        class="module-tree"
        onClickCapture={({ detail }) => {
          clicks.current = detail;
        }}
        onKeyDownCapture={() => {
          clicks.current = 0;
        }}
        // The first of its two clicks has opened the row already.
        onDblClickCapture={(event) => event.stopPropagation()}
      >
        <Table<ModuleRow>
          label="Modules"
          rows={rows}
          columns={columns}
          branch={(row) => row}
          isSelected={({ module }) => module === chosen}
          isLit={({ module }) => lit.has(module)}
          onSelect={onSelect}
          onToggle={({ module, open }) => inPlace(chosen, () => setOpen(module, !open))}
        />
      </div>
      {described && (
        <ModuleDetails
          key={keyOf(described)}
          module={described}
          kernels={workOf(described)?.kernels(described)}
          inPlace={(act) => inPlace(described, act)}
        />
      )}
    </div>
  );
}

/** Scrolls as little as it takes, and never so far that the selected row leaves. */
function showRowsBelowSelected(tree: HTMLElement | null, count: number): void {
  const scroller = tree?.querySelector("[role=treegrid]");
  const row = scroller?.querySelector("[aria-selected=true]")?.getBoundingClientRect();
  if (!scroller || !row) return;
  const { top, bottom } = scroller.getBoundingClientRect();
  const hidden = row.bottom + count * row.height - bottom;
  scroller.scrollTop += clamp(hidden, 0, row.top - top - row.height);
}

function nameColumn(labelOf?: (frame: number | null) => string | undefined): Column<ModuleRow> {
  return {
    title: "Module",
    width: "1fr",
    tooltip: ({ module: { path, name, className, parent } }) =>
      parent && path ? [path, className].filter(Boolean).join(": ") : name,
    cell: ({ module: { path, name, className, parent, frame } }) => {
      if (path === OUTSIDE) return <i class="muted">{name}</i>;
      const note = parent ? className : labelOf?.(frame);
      return (
        <>
          {parent ? <code class="module-name">{name}</code> : <strong>{name}</strong>}
          {note && <span class="module-class"> {note}</span>}
        </>
      );
    },
  };
}

function timeColumn(timeOf: Work["time"]): Column<ModuleRow> {
  return {
    title: "Time",
    width: "62px",
    numeric: true,
    tooltip: () => "In its kernels. The operations of a fused kernel share its time equally.",
    cell({ module }) {
      const time = timeOf(module);
      return (
        time && (
          <span class="heat" style={`--heat:${time.share}`}>
            {shortTime(time.seconds)}
          </span>
        )
      );
    },
  };
}

function countColumn(
  title: string,
  width: number,
  count: (module: Module) => number | undefined,
  look?: string,
): Column<ModuleRow> {
  return {
    title,
    width: `${width}px`,
    numeric: true,
    tooltip: ({ module }) => (count(module) === undefined ? "Not in this report" : ""),
    cell: ({ module }) => {
      const number = count(module);
      return (
        <span class={number ? look : "muted"}>{number === undefined ? "–" : numeral(number)}</span>
      );
    },
  };
}
