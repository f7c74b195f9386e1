/** One row's share of the arrows beside a listing. */
import { type Bundle, LANES } from "./jumps";

const PITCH = 5;
const HEAD = 7;
export const MARGIN_WIDTH = LANES * PITCH + HEAD;
/** The middle of a line of code, and more than the height of any wrapped one. */
const [MIDDLE, BOTTOM] = [9.5, 200];

interface Props {
  row: number;
  bundles: readonly Bundle[];
  classOf(bundle: Bundle): string;
}

function pathOf({ to, from, first, last, lane }: Bundle, row: number): string {
  const isEnd = row === to || from.includes(row);
  const head = row === to ? `M${MARGIN_WIDTH - 4} ${MIDDLE - 2.5}l3 2.5l-3 2.5` : "";
  if (lane === undefined) {
    // With no lane, a hook shows which way the other end lies.
    const way = (row === to ? (from[0] ?? row) : to) < row ? -4 : 4;
    return isEnd ? `M${MARGIN_WIDTH - 1} ${MIDDLE}h-4v${row === to ? 0 : way}${head}` : "";
  }
  const x = MARGIN_WIDTH - HEAD - lane * PITCH - 1.5;
  const stem = `M${x} ${row === first ? MIDDLE : 0}V${row === last ? MIDDLE : BOTTOM}`;
  return stem + (isEnd ? `M${x} ${MIDDLE}H${MARGIN_WIDTH - 1}` : "") + head;
}

export function Margin({ row, bundles, classOf }: Props) {
  const passing = bundles.filter(({ first, last }) => first <= row && row <= last);
  return (
    <svg class="asm-margin" width={MARGIN_WIDTH} aria-hidden="true">
      {passing.map((bundle) => {
        const path = pathOf(bundle, row);
        return path && <path class={classOf(bundle)} d={path} />;
      })}
    </svg>
  );
}
