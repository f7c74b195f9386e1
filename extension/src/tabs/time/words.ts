import type { KernelTime, Part, Race } from "../../report/generated";
import type { Tone } from "../../ui/blocks";

export const PARTS: Record<Part["part"], { label: string; colour: string; meaning: string }> = {
  guards: { label: "Guards", colour: "c3", meaning: "Dynamo checks that the graph still applies" },
  wrappers: {
    label: "Wrappers",
    colour: "c4",
    meaning: "Torch's Python around the kernels, with the allocation of their buffers",
  },
  kernels: { label: "Generated kernels", colour: "c2", meaning: "Code that Inductor wrote" },
  library: {
    label: "Library calls",
    colour: "c0",
    meaning: "Operators that a graph calls as they are, such as matrix products",
  },
  python: { label: "Eager Python", colour: "c1", meaning: "What ran outside any graph" },
};

export function percent(share: number): string {
  return share > 0 && share < 0.005 ? "<1%" : `${Math.round(share * 100)}%`;
}

export function bandwidth({ bytes, seconds }: KernelTime): string {
  return bytes && seconds > 0 ? `${Number((bytes / seconds / 1e9).toPrecision(2))} GB/s` : "";
}

export function verdictOf({ eager, compiled, verdict }: Race): { text: string; tone: Tone } {
  const factor = Math.max(eager.median / compiled.median, compiled.median / eager.median);
  const times = `${factor.toFixed(factor < 1.2 ? 2 : 1)}x`;
  const verdicts = {
    faster: { text: `${times} as fast`, tone: "good" },
    slower: { text: `${times} as slow`, tone: "warning" },
    same: { text: "no measurable difference", tone: "neutral" },
  } as const;
  return verdicts[verdict];
}
