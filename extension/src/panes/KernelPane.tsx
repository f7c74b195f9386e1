import { useLayoutEffect, useMemo } from "preact/hooks";
import { AssemblyView } from "../asm/AssemblyView";
import { titleText } from "../code/names/titles";
import { useLowering } from "../gpu/lowering";
import { StageView } from "../gpu/StageView";
import { counterpart, isTriton, STAGES, stagesOf } from "../gpu/stages";
import { NotRunMark, TargetFailure, targetOnShow } from "../gpu/Target";
import { isCppWrapper } from "../report/records";
import { clipped, counted } from "../report/wording";
import { selectItem } from "../state/selection";
import { type Origin, useStore } from "../state/store";
import { Absent } from "../ui/Absent";
import { Empty } from "../ui/blocks";
import { Dropdown, IconButton, type Option, Segmented } from "../ui/controls";
import { useKept, useKeptRef } from "../ui/useKept";
import { ExactToggle } from "./ExactToggle";
import { KernelCode } from "./KernelCode";
import { Pane } from "./Pane";
import { NoKernels } from "./WhyEmpty";

export const WRAPPER = {
  label: "Wrapper",
  meaning: "The code that allocates buffers and launches the kernels",
};
const LONGEST_TITLE = 90;

/**
 * `code` is "wrapper" or the name of a listing, and the pane keeps to it. Without it, the pane has
 * a switch between those and the kernels' own source, whose name is empty.
 */
export function KernelPane({ code }: { code?: string }) {
  const store = useStore();
  const index = store.index.value;
  const kernels = store.kernels.value;
  const selection = store.selection.value;
  const lit = kernels.filter(({ id }) => store.highlight.value.kernels.has(id));
  const focus = useLowering().focus.value;
  const target = targetOnShow(store);
  const [chosen, setChosen] = useKept("code shown", "");
  const origin: Origin = code ? `fixed ${code}` : "kernels";
  const wrappers = useMemo(
    () => index.report.wrappers.filter(({ graph }) => store.isOnShow(index.get("Graph", graph))),
    [index, store.stageGraphs.value],
  );

  const followed = useKeptRef<unknown>("followed", null);
  useLayoutEffect(() => {
    // A click in another view of the code leaves this one with what it has, so that the two compare.
    const isBeside = store.origin === "stages" || store.origin.startsWith("fixed");
    if (selection?.kind === "code" && !isBeside && selection !== followed.current) {
      setChosen(index.get("Kernel", selection.owner) ? selection.stage : "wrapper");
    }
    followed.current = selection;
  }, [selection]);

  if (!kernels.length && !wrappers.length) {
    return (
      <Pane kind="kernels" isFixed={!!code}>
        {target?.failures.length ? <TargetFailure target={target} /> : <NoKernels />}
      </Pane>
    );
  }

  const kinds = new Set(kernels.map(({ kind }) => kind));
  const listings = focus ? stagesOf(focus) : [];
  const views: Option<string>[] = [
    {
      value: "",
      label: kinds.has("triton") ? "Triton" : kinds.has("cpp") ? "C++" : "Calls",
      title: "The generated kernels and the library calls",
    },
    ...listings.map((stage) => ({
      value: stage,
      label: STAGES[stage]?.label ?? stage,
      title: STAGES[stage]?.meaning,
    })),
  ];
  if (wrappers.length) {
    views.push({ value: "wrapper", label: WRAPPER.label, title: WRAPPER.meaning });
  }
  const wanted =
    code ?? (listings.includes(chosen) ? chosen : counterpart(chosen, store.target.value));
  const view = views.some(({ value }) => value === wanted) ? wanted : "";
  if (code && view !== code) {
    return (
      <Pane kind="kernels" isFixed>
        <Absent scope="code" title={`No ${STAGES[code]?.label ?? "wrapper"}`}>
          The chosen frame, phase and target have no code at this stage.
        </Absent>
      </Pane>
    );
  }
  const lowered = listings.includes(view) ? focus : undefined;
  const extern = kernels.filter(({ kind }) => kind === "extern").length;
  const all = [counted(kernels.length - extern, "generated kernel")];
  if (extern) all.push(counted(extern, "library call"));
  function compare(): void {
    const last = focus?.launch || focus?.listings.length ? listings.at(-1) : undefined;
    const other = view || (listings.includes("ptx") ? "ptx" : (last ?? "wrapper"));
    store.views?.openBeside((STAGES[other] ?? WRAPPER).label, "Kernels");
    setChosen("");
  }
  const controls = (
    <>
      {!code && (
        <div class="pane-stages">
          <Segmented
            label="Code"
            steps={isTriton(focus)}
            options={views}
            value={view}
            onChange={setChosen}
          />
          {views.length > 1 && (
            <IconButton icon="split" label="Show two stages side by side" onClick={compare} />
          )}
        </div>
      )}
      <div class="pane-tools">
        <Dropdown
          label="Kernel"
          placeholder={
            lit.length ? `In ${lit.length} of ${kernels.length} kernels` : all.join(", ")
          }
          options={kernels.map((kernel, at) => ({
            value: kernel,
            label: `${lit.length > 1 && lit.includes(kernel) ? "● " : ""}${at + 1}. ${clipped(titleText(index, kernel), LONGEST_TITLE)}`,
            title: kernel.name,
          }))}
          value={lowered ?? (lit.length === 1 ? lit[0] : undefined)}
          onChange={(kernel) => {
            if (lowered && !stagesOf(kernel).length) setChosen("");
            store.select(selectItem(kernel));
          }}
        />
        <NotRunMark />
        {!lowered && <ExactToggle />}
      </div>
    </>
  );
  return (
    <Pane kind="kernels" isFixed={!!code} controls={controls}>
      {view === "wrapper" ? (
        <KernelCode
          owners={wrappers}
          stage=""
          language={wrappers.some(isCppWrapper) ? "cpp" : "python"}
          origin={origin}
        />
      ) : isTriton(lowered) ? (
        <StageView kernel={lowered} stage={view} origin={origin} />
      ) : lowered ? (
        <AssemblyView kernel={lowered} origin={origin} />
      ) : kernels.length ? (
        <KernelCode
          owners={kernels}
          origin={origin}
          stage=""
          language={kinds.has("cpp") && !kernels.some(isTriton) ? "cpp" : "python"}
        />
      ) : (
        <Empty title="No kernels">
          This graph needs none: it only makes views of its inputs, or passes them on.
        </Empty>
      )}
    </Pane>
  );
}
