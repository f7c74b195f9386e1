import type { Kernel } from "../report/generated";
import { useStore } from "../state/store";
import { useRecompiling } from "../tabs/diff/recompiling";
import { Link, Prose } from "../ui/blocks";

/** Each target's name, and what a kernel's `build` calls its instruction set. */
const SETS = [
  ["avx2", "AVX2"],
  ["avx512", "AVX-512"],
] as const;

/** Leads to the same work for the other instruction set, which a live kernel can generate. */
export function InstructionSets({ kernel }: { kernel: Kernel }) {
  const store = useStore();
  const recompiling = useRecompiling();
  const { kernels } = store.index.value.report;
  const isLive = !!store.request.value && !store.status.value;
  if (recompiling.busy.value) return <output>Inductor is generating the kernels again…</output>;
  return (
    <span class="asm-sets">
      {SETS.filter(([, isa]) => isa !== kernel.build?.isa).map(([target, isa]) => {
        const known = kernels.find(({ build }) => build?.isa === isa)?.target;
        if (known) return <Link onClick={() => store.showTarget(known)}>Show {isa}</Link>;
        return isLive ? (
          <Link
            title={`Inductor generates the kernels again for ${isa}. They are not run.`}
            onClick={() => void recompiling.change({ target })}
          >
            Compare with {isa}
          </Link>
        ) : null;
      })}
      {isLive && recompiling.error.value && (
        <span role="alert">
          <Prose text={recompiling.error.value} />
        </span>
      )}
    </span>
  );
}
