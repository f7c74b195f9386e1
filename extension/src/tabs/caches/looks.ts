/** The looks into the caches, arranged by the graph that they were for. */
import { sum } from "../../collections";
import type { CacheEvent, Frame, MissCause } from "../../report/generated";
import type { ReportIndex } from "../../report/lookup";
import { counted } from "../../report/wording";
import type { Tone } from "../../ui/blocks";

export const CACHE_NAMES: Record<CacheEvent["cache"], string> = {
  autograd: "AOTAutograd cache",
  fx_graph: "FX graph cache",
  kernel: "Kernel cache",
};

export const TONES: Record<CacheEvent["outcome"], Tone> = {
  hit: "good",
  miss: "info",
  bypass: "warning",
};

export interface Look {
  event: CacheEvent;
  /** Why it missed, if the report was compared with an earlier one. */
  cause?: MissCause;
}

export interface CachedFrame {
  frame?: Frame;
  /** Into the two graph caches, the outer one first. */
  looks: Look[];
  kernels: CacheEvent[];
}

export function cachedFrames(index: ReportIndex): CachedFrame[] {
  const { caches, diff } = index.report;
  const causes = new Map(diff?.misses.map((cause) => [cause.event, cause]));
  const found = new Map<number | null, CachedFrame>();
  caches.forEach((event, place) => {
    const own = found.get(event.frame) ?? {
      frame: index.get("Frame", event.frame),
      looks: [],
      kernels: [],
    };
    found.set(event.frame, own);
    if (event.cache === "kernel") own.kernels.push(event);
    else own.looks.push({ event, cause: causes.get(place) });
  });
  const rank = ({ event }: Look) => Number(event.cache !== "autograd");
  for (const { looks } of found.values()) looks.sort((a, b) => rank(a) - rank(b));
  return [...found.values()];
}

/** The worst of a frame's outcomes. */
export function outcomeOf({ looks }: CachedFrame): CacheEvent["outcome"] {
  const has = (outcome: string) => looks.some(({ event }) => event.outcome === outcome);
  return has("bypass") ? "bypass" : has("miss") ? "miss" : "hit";
}

/** The time of an AOTAutograd entry includes that of its graphs. */
export function secondsSaved({ looks }: CachedFrame): number {
  const hits = looks.map(({ event }) => event).filter(({ outcome }) => outcome === "hit");
  const whole = hits.filter(({ cache }) => cache === "autograd");
  return sum(whole.length ? whole : hits, ({ seconds }) => seconds ?? 0);
}

export function tally(events: readonly CacheEvent[]): string {
  const plurals = { hit: "hits", miss: "misses", bypass: "bypasses" };
  return Object.entries(plurals)
    .flatMap(([outcome, plural]) => {
      const count = events.filter((event) => event.outcome === outcome).length;
      return count ? counted(count, outcome, plural) : [];
    })
    .join(", ");
}
