/** The viewer's answers to the tables in tests/twins/. test_twins.py there describes them. */
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { isDeepStrictEqual } from "node:util";
import { originalOf } from "../src/report/bytecode";
import { countsOf, headline } from "../src/report/counts";
import type { ReportIndex } from "../src/report/lookup";
import { isUnfinished, shownFindings, untoldGaps } from "../src/report/partial";
import { openReport } from "../src/report/payload";
import { ranksText } from "../src/report/ranks";
import { ReportError } from "../src/report/reader";
import type { Place } from "../src/report/records";
import * as wording from "../src/report/wording";
import { graphAsDot } from "../src/share/dotFile";
import { offlinePage } from "../src/share/offlinePage";
import { applyPatch } from "../src/share/redaction";
import { HOLDS, HOLDS_IF_REDACTED } from "../src/share/SaveMenu";
import { highlightOf, parseSelection, selectItem, selectLocation } from "../src/state/selection";
import { Store } from "../src/state/store";
import { figure } from "../src/tabs/diff/Figures";
import { obstacleOf } from "../src/tabs/fusion/obstacle";
import { peakOf } from "../src/tabs/fusion/schedule";
import { whyNotFused } from "../src/tabs/fusion/verdict";
import { touches } from "../src/tabs/passes/editRows";
import { whyVanished } from "../src/tabs/passes/vanished";
import { secondsByActivity } from "../src/tabs/time/activities";
import { traceFile } from "../src/tabs/time/perfetto";
import { type Json, reportJson } from "./reports";

const FOLDER = "../tests/twins";

type Answer = (fields: Json, ...given: never[]) => unknown;

function asking(answer: (index: ReportIndex, ...given: never[]) => unknown): Answer {
  return (fields, ...given) => answer(openReport(fields), ...given);
}

function plain(answer: (...given: never[]) => unknown): Answer {
  return (_, ...given) => answer(...given);
}

const first = <T>(values: readonly T[]): T => values[0] ?? assert.fail("the list is empty");
const sorted = (ids: Iterable<number>) => [...ids].sort((a, b) => a - b);

function fused(index: ReportIndex, ours: number, theirs: number) {
  const of = (node: number) => ({ nodes: index.became([node]) });
  return whyNotFused(index, first(index.report.schedules), [of(ours), of(theirs)]);
}

function verdict(index: ReportIndex, ours: number, theirs: number) {
  const { verdict = "no_kernel", apart = [] } = fused(index, ours, theirs) ?? {};
  const nearest = apart[0] && obstacleOf(first(index.report.schedules), apart[0]);
  const { reason = "", between = [] } = nearest ?? {};
  return { verdict, reason, between: between.map(({ name }) => name) };
}

function parts(index: ReportIndex, ours: number, theirs: number) {
  const { verdict, shared, apart, recomputed } = fused(index, ours, theirs) ?? assert.fail();
  const schedule = first(index.report.schedules);
  return {
    verdict,
    shared: shared.map(({ name }) => name),
    apart: apart.map((pair) => [
      ...pair.map(({ name }) => name),
      obstacleOf(schedule, pair).verdict,
    ]),
    recomputed,
  };
}

function findings({ report }: ReportIndex) {
  return shownFindings(report).map(({ severity, text, advice }) => ({ severity, text, advice }));
}

function home(index: ReportIndex, node: number) {
  const at = index.firstHome(first(index.nodes([node])).stacks);
  return at ? [at.file, at.line] : null;
}

function history(index: ReportIndex, id: number) {
  const { nodes } = highlightOf(index, selectItem({ id }));
  const edits = index.report.passes.flatMap((pass) => pass.edits);
  return edits.filter((edit) => touches(edit, nodes)).map((edit) => edit.id);
}

function filled({ report }: ReportIndex, template: string, payload: Json, viewer: string) {
  return offlinePage({ template, viewer }, payload, report);
}

function original(fields: Json, bytecode: Json) {
  const frame = { id: 2, function: "f", outcome: "compiled", bytecode };
  const { frames } = openReport({ ...fields, frames: [fields.frames, frame].flat() }).report;
  return originalOf(frames.at(-1)?.bytecode, frames).map(Object.values);
}

function opening(fields: Json): string {
  try {
    const { dangling } = openReport(fields);
    return dangling ? `opens, lacks ${dangling}` : "opens";
  } catch (error) {
    if (!(error instanceof ReportError)) throw error;
    return error.message.includes("circular") ? "circular" : "refused";
  }
}

function patchFits({ before, patch, after }: Json): boolean {
  applyPatch(before, patch);
  return isDeepStrictEqual(before, after);
}

const groups = (text: string, pattern: RegExp) =>
  [...text.matchAll(pattern)].map((m) => m.slice(1));

function inDot(index: ReportIndex, pattern: RegExp) {
  return groups(graphAsDot(index, first(index.report.graphs)), pattern);
}

function clusters(index: ReportIndex) {
  const nodesIn = (body = "") => groups(body, /n(\d+) \[/g).map(Number);
  const found = inDot(index, /cluster_(\d+) \{([^}]*)/g);
  return Object.fromEntries(found.map(([kernel, body]) => [kernel, nodesIn(body)]));
}

const ANSWERS: Record<string, Record<string, Answer>> = {
  bytecode: { original },
  counts: {
    counts: asking(({ report }) => countsOf(report)),
    headline: asking(({ report }) => headline(report)),
  },
  ranks: { "ranks text": plain(ranksText) },
  dot: {
    labels: asking((index) => inDot(index, /n\d+ \[label="((?:\\.|[^"\\])*)"/g).flat()),
    edges: asking((index) => inDot(index, /n(\d+) -> n(\d+)/g).map((edge) => edge.map(Number))),
    clusters: asking(clusters),
  },
  fusion: {
    verdict: asking(verdict),
    parts: asking(parts),
    text: asking((index, ours: number, theirs: number) => fused(index, ours, theirs)?.text),
    peak: asking(({ report }) => peakOf(first(report.schedules))),
  },
  integrity: { opening },
  links: {
    became: asking((index, node: number) => sorted(index.became([node]))),
    came_from: asking((index, node: number) => sorted(index.cameFrom([node]))),
    home: asking(home),
    nodes_at: asking((index, at: Place) => sorted(highlightOf(index, selectLocation(at)).nodes)),
    history: asking(history),
    why_no_kernel: asking((index, node: number) => whyVanished(new Store(index), [node])),
  },
  page: { filled: asking(filled) },
  partial: {
    unfinished: asking(({ report }) => isUnfinished(first(report.frames), report)),
    findings: asking(findings),
    untold_gaps: asking(({ report }) => untoldGaps(report).map(({ part }) => part)),
  },
  redaction: { patch: plain(patchFits) },
  selection: { read_back: plain(parseSelection) },
  timeline: {
    trace: asking(({ report }) => JSON.parse(traceFile(report.timeline))),
    activities: asking(({ report }) => Object.fromEntries(secondsByActivity(report.timeline))),
  },
  wording: {
    counted: plain(wording.counted),
    short_time: plain(wording.shortTime),
    figure: plain((unit: "count", value: number | null) => figure({ unit }, value)),
    value: plain(wording.valueText),
    function: plain((owner: string, f: string) => wording.functionName({ owner, function: f })),
    place: plain((file: string, line: number) => wording.place({ file, line })),
    short_path: plain(wording.shortPath),
    first_line: plain(wording.firstLine),
    split_at_code: plain(wording.splitAtCode),
    contents: plain((redacted) =>
      (redacted ? HOLDS_IF_REDACTED : HOLDS).replace("This report ", ""),
    ),
  },
};

interface Case {
  name: string;
  report?: Json;
  given?: never[];
  expect?: unknown;
  viewer?: unknown;
}

for (const file of readdirSync(FOLDER).filter((name) => name.endsWith(".json"))) {
  const name = file.replace(".json", "");
  const table = JSON.parse(readFileSync(`${FOLDER}/${file}`, "utf8"));
  for (const [question, cases] of Object.entries<Case[]>(table.questions)) {
    for (const each of cases) {
      test(`${name}.${question}: ${each.name}`, () => {
        const answer = ANSWERS[name]?.[question] ?? assert.fail("the viewer has no answer");
        const fields = reportJson({ ...table.report, ...each.report });
        const expected = "expect" in each ? each.expect : each.viewer;
        assert.deepEqual(answer(fields, ...(each.given ?? [])), expected);
      });
    }
  }
}
