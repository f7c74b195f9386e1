import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import type { Kernel } from "../report/generated";
import { useStore } from "../state/store";
import { CodeBlock, Empty, Link, Prose } from "../ui/blocks";
import { useLowering } from "./lowering";

/** Shows its children once the kernel is lowered, and asks Python for that if it is not. */
export function Lowered(props: { kernel: Kernel; children: ComponentChildren }) {
  const { kernel } = props;
  const isAttached = !!useStore().request.value;
  const lowering = useLowering();
  const isLowered = kernel.listings.length > 0;
  const failure = lowering.failure(kernel);
  const isDue = isAttached && !isLowered && !failure && !lowering.answered.has(kernel);
  useEffect(() => {
    if (isDue) void lowering.lower(kernel);
  }, [isDue, kernel.id]);

  if (isDue || lowering.pending.value.has(kernel.id)) {
    return (
      <output class="empty gpu-progress">
        <progress aria-label="Lowering" />
        <p>
          {kernel.launch
            ? `Triton is compiling this kernel for ${kernel.target}…`
            : "Building and disassembling this kernel…"}
        </p>
      </output>
    );
  }
  if (isLowered) return <>{props.children}</>;
  if (!failure && !isAttached) {
    return (
      <Empty title="Not lowered">
        <Prose text="Machine code is made on demand, which needs a running kernel. To keep it in a saved report, add `--asm`." />
      </Empty>
    );
  }
  return (
    <div class="empty gpu-failure">
      <strong>This kernel could not be lowered</strong>
      {failure && kernel.launch && <CodeBlock>{failure}</CodeBlock>}
      {failure && !kernel.launch && (
        <p>
          <Prose text={failure} />
        </p>
      )}
      {isAttached && kernel.build?.recipe !== "" && (
        <Link onClick={() => void lowering.lower(kernel)}>Try again</Link>
      )}
    </div>
  );
}
