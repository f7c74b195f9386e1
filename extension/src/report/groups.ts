/** The reports of a job's smaller groups of ranks. Each has its own ids, and opens when asked for. */
import type { ReportIndex } from "./lookup";
import { ReportError } from "./reader";

type Json = Record<string, unknown>;

interface Job {
  /** By group. Null for one that is damaged. */
  opened: Map<number, ReportIndex | null>;
  open(group: number): ReportIndex;
}

const places = new WeakMap<ReportIndex, { job: Job; group: number }>();

/** Has `read` take the largest group's report, and keeps the others as they came. */
export function withGroups(json: unknown, read: (json: unknown) => ReportIndex): ReportIndex {
  const { ranks: whole, findings } = Object(json);
  if (!Array.isArray(whole?.groups)) return read(json);
  const groups: Json[] = whole.groups.map(Object);
  const ranks = { ...whole, groups: groups.map((group) => ({ ...group, report: null })) };
  const first = read({ ...Object(json), ranks });
  const shared = (findings ?? []).filter(({ kind }: Json) => String(kind).startsWith("rank_"));
  function open(group: number): ReportIndex {
    const own = Object(groups[group]?.report);
    const all = Array.isArray(own.findings) ? [...shared, ...own.findings] : shared;
    return read({ ...own, ranks, findings: all });
  }
  places.set(first, { job: { opened: new Map([[0, first]]), open }, group: 0 });
  return first;
}

/** The place in `ranks.groups` of the group whose report this is. */
export function groupOf(index: ReportIndex): number {
  return places.get(index)?.group ?? 0;
}

/** The report of a group of the same job, or null if there is none that can be read. */
export function reportOfGroup(index: ReportIndex, group: number): ReportIndex | null {
  const job = places.get(index)?.job;
  if (!job || !index.report.ranks?.groups[group]) return group ? null : index;
  if (!job.opened.has(group)) {
    try {
      const opened = job.open(group);
      places.set(opened, { job, group });
      job.opened.set(group, opened);
    } catch (error) {
      if (!(error instanceof ReportError)) throw error;
      job.opened.set(group, null);
    }
  }
  return job.opened.get(group) ?? null;
}
