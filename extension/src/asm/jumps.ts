/** The jumps of a listing, and the lanes in which they are drawn beside it. */

/** More lanes would take the room of the code. A jump that finds none shows only its ends. */
export const LANES = 5;

/** The jumps to one label, which share a lane. */
export interface Bundle {
  to: number;
  from: number[];
  first: number;
  last: number;
  /** Counts outward from the code. */
  lane?: number;
}

export function isLabel(text: string): boolean {
  return !text.startsWith(" ");
}

/** The label or function that a jump or a call names. */
export function targetOf(text: string): string | undefined {
  return /^\s+(?:j\w+|call)\s+(\S+)$/.exec(text)?.[1];
}

/** Those that `isFirst` picks choose a lane before the others, and short ones before long ones. */
export function bundles(lines: readonly string[], isFirst: (bundle: Bundle) => boolean): Bundle[] {
  const labels = new Map(lines.flatMap((text, at) => (isLabel(text) ? [[text, at] as const] : [])));
  const jumps = lines.flatMap((text, from) => {
    const to = /^\s+j/.test(text) ? labels.get(`${targetOf(text)}:`) : undefined;
    return to === undefined ? [] : { from, to };
  });
  const all = [...Map.groupBy(jumps, ({ to }) => to)].map(([to, own]): Bundle => {
    const from = own.map((jump) => jump.from);
    return { to, from, first: Math.min(to, from[0] ?? to), last: Math.max(to, from.at(-1) ?? to) };
  });
  const length = ({ first, last }: Bundle) => last - first;
  const taken = Array.from({ length: LANES }, () => new Uint8Array(lines.length));
  const order = (a: Bundle, b: Bundle) => +isFirst(b) - +isFirst(a) || length(a) - length(b);
  for (const bundle of all.toSorted(order)) {
    const stretch = (lane: Uint8Array) => lane.subarray(bundle.first, bundle.last + 1);
    const lane = taken.findIndex((each) => !stretch(each).includes(1));
    if (lane < 0) continue;
    stretch(taken[lane] as Uint8Array).fill(1);
    bundle.lane = lane;
  }
  return all;
}
