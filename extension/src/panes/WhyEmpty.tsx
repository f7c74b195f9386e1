/** Why a pane is empty, from what the report holds. */
import type { Frame } from "../report/generated";
import { functionName } from "../report/wording";
import { type Store, useStore } from "../state/store";
import { isFromLog } from "../tabs/log/limits";
import { Absent } from "../ui/Absent";
import { Prose } from "../ui/blocks";

const OUTCOMES: Record<Exclude<Frame["outcome"], "compiled">, string> = {
  skipped: "was skipped by Dynamo, and ran as Python",
  limit: "had reached the recompile limit, and ran as Python",
  failed: "failed to compile",
};

export function NoGraph() {
  const store = useStore();
  return (
    <Absent scope="frame" title="No graph" details={store.frame.value?.reason}>
      <Prose text={whyNoGraph(store)} />
    </Absent>
  );
}

export function NoKernels() {
  const store = useStore();
  const failure = store.stageGraphs.value.length ? store.frame.value?.reason : "";
  return (
    <Absent scope="code" title="No kernels" details={failure}>
      <Prose text={whyNoKernels(store)} />
    </Absent>
  );
}

function whyNoGraph(store: Store): string {
  const gap = store.index.value.report.gaps.find(({ part }) => part === "graphs");
  if (gap) return `Could not capture graphs: ${gap.reason}`;
  const frame = store.frame.value;
  const { breaks, findings, gaps } = store.index.value.report;
  if (!frame) {
    return findings[0]?.text ?? gaps[0]?.reason ?? "Nothing was compiled while jitscope watched.";
  }
  const name = `\`${functionName(frame)}\``;
  const broke = breaks.some(({ frames }) => frames.includes(frame.id));
  const isUnlogged = frame.outcome === "compiled" && !broke && isFromLog(store.index.value.report);
  if (isUnlogged) return `The log holds no graph of ${name}.`;
  if (frame.exported) return `The export of ${name} stopped before its first operation.`;
  if (frame.outcome !== "compiled") return `${name} ${OUTCOMES[frame.outcome]}.`;
  return `In ${name}, Dynamo met no tensor operation${broke ? " before the graph broke" : ""}.`;
}

function whyNoKernels(store: Store): string {
  const gap = store.index.value.report.gaps.find(({ part }) => part === "generated kernels");
  if (gap) return `Could not capture kernels: ${gap.reason}`;
  const graphs = store.stageGraphs.value;
  if (!graphs.length) return "Kernels are generated from a graph, and there is none.";
  const isExported = store.frame.value?.exported;
  if (store.frame.value?.outcome === "failed") {
    return `The ${isExported ? "export" : "compile"} failed before it made any.`;
  }
  if (isFromLog(store.index.value.report)) return "The log holds no code for this graph.";
  if (graphs.some(({ stage }) => stage === "post_grad")) {
    return "Inductor received this graph, but no code was captured for it.";
  }
  if (store.frameGraphs.value.some(({ stage }) => stage === "post_grad")) {
    return "Inductor compiles a backward graph when it first runs. Call `backward()`, or add `--backward`.";
  }
  if (isExported) {
    return "Export stops at the graph. For kernels, call `torch._inductor.aoti_compile_and_package(program)`.";
  }
  return "Kernels come from the Inductor backend, and this graph did not reach it.";
}
