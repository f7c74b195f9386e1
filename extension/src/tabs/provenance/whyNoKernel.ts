import type { Graph, Node } from "../../report/generated";
import { isOperation } from "../../report/records";
import { whyCutShort } from "../../state/cutShort";
import type { Store } from "../../state/store";
import { isFromLog } from "../log/limits";
import { whyVanished } from "../passes/vanished";

/** Why a path ends at `last`, and not in a kernel. */
export function whyNoKernel(store: Store, subject: Node, last: Node): string {
  const index = store.index.value;
  const own = index.graphOfNode.get(last.id);
  const graph = own && index.outermost(own);
  const lowered = index.report.graphs.filter(
    ({ stage, frame }) => stage === "post_grad" && frame === graph?.frame,
  );
  const isItsOwn = ({ phase, target }: Graph) => phase === graph?.phase && target === graph.target;
  const isWaiting = graph?.phase === "backward" && !lowered.some(isItsOwn);
  const known = (!isWaiting && whyVanished(store, [subject.id])) || whyCutShort(store, "code");
  if (known) return known;
  if (isFromLog(index.report)) return "The log does not link it to one.";
  if (!lowered.length) return "This graph did not reach Inductor.";
  if (isWaiting) {
    return "The backward has not been compiled. Call `backward()`, or add `--backward`.";
  }
  if (graph?.stage !== "post_grad") {
    return "It was removed or folded away before the post-grad graph.";
  }
  if (!isOperation(last)) return "Inputs and outputs need no code.";
  if (last.is_view) return "A view only changes how memory is indexed.";
  return "None of the generated code computes it.";
}
