/** What there is to say about the GPU on show. */
import type { Target } from "../report/generated";
import { type Store, useStore } from "../state/store";
import { Chip, Empty, Prose } from "../ui/blocks";

export const DIFFERENCES = [
  "It times the candidate configs and keeps the fastest. It may also shrink a reduction's block.",
  "It times padded matrix products, and under `max-autotune` every template. Here nothing is padded, and the first template is taken.",
  "It picks the attention backend by a longer rule, and may use cuDNN for batch norm and RNNs.",
  "Python branches on a tensor's device took the CPU's side here, and every tensor was moved to the GPU.",
  "Under `freezing`, it writes a weight of up to eight values into the kernel. Here each is loaded.",
];

export function targetOnShow(store: Store): Target | undefined {
  return store.index.value.report.targets.find(({ name }) => name === store.target.value);
}

export function NotRunMark() {
  const store = useStore();
  const target = targetOnShow(store);
  if (!target || target.present) return null;
  if (target.is_cpu) {
    return (
      <span class="gpu-mark">
        <Chip
          tone="warning"
          title={`This code was generated for an ${target.card}, and never run.`}
        >
          not run
        </Chip>
      </span>
    );
  }
  return (
    <button type="button" class="gpu-mark" onClick={() => store.reveal("GPU")}>
      <Chip
        tone="warning"
        title={`This code was generated for the ${target.card} with none present. Click to see what a real one might choose differently.`}
      >
        not run on a GPU
      </Chip>
    </button>
  );
}

export function TargetFailure({ target }: { target: Target }) {
  return (
    <Empty title={`No code for ${target.name}`}>
      <Prose text={target.failures.join(" ")} />
    </Empty>
  );
}
