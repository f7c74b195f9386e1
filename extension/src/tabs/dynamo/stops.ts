/** The entries of the Breaks tab: every place at which compiling stopped, or never began. */
import type { Break, EntryPoint, Finding, Frame, Location, Report } from "../../report/generated";
import { sameLine } from "../../report/records";
import { counted, firstLine, frameName, functionName } from "../../report/wording";
import type { Tone } from "../../ui/blocks";

export interface Stop {
  title: string;
  /** What it cost, in a word or two. */
  effect: string;
  tone: Tone;
  summary: string;
  advice: string;
  location: Location | null;
  stack: readonly Location[];
  frames: Frame[];
  /** What is selected with it. A function that Dynamo never looked at has no record. */
  record?: Break | Frame;
  graphBreak?: Break;
}

const EFFECTS: Record<Break["effect"], string> = {
  resumed: "resumes",
  rest_eager: "the rest is eager",
  frame_skipped: "whole frame eager",
  error: "error",
};
const SKIP_CAUSES: Record<Frame["skip_cause"], string> = {
  "": "skipped",
  break: "skipped",
  other: "skipped",
  generator: "a generator",
  no_tensors: "no tensors",
  no_operations: "no operations",
};
const GRAVITY: Tone[] = ["error", "warning", "neutral"];

function ofBreak(found: Break, frames: Frame[]): Stop {
  const isQuiet = found.by_design && found.effect !== "error";
  return {
    title: found.callee ? `\`${found.callee}()\`` : found.category || "Graph break",
    effect: isQuiet ? "by design" : EFFECTS[found.effect],
    tone: isQuiet ? "neutral" : found.effect === "error" ? "error" : "warning",
    summary: found.summary || found.reason,
    advice: found.advice,
    location: found.location,
    stack: found.stack,
    frames,
    record: found,
    graphBreak: found,
  };
}

function ofFrame(frame: Frame, finding: Finding | undefined): Stop {
  const failed = frame.outcome === "failed";
  const told = `\`${frameName(frame)}\` ${failed ? "failed to compile" : "ran as plain Python"}.`;
  return {
    title: `\`${functionName(frame)}\``,
    effect: failed ? "failed" : SKIP_CAUSES[frame.skip_cause],
    tone: failed ? "error" : finding ? "warning" : "neutral",
    summary: finding?.text ?? `${told} ${firstLine(frame.reason)}`,
    advice: finding?.advice ?? "",
    location: finding?.location ?? frame.location,
    stack: frame.stack,
    frames: [frame],
    record: frame,
  };
}

function ofEntryPoint(entry: EntryPoint | undefined, finding: Finding): Stop {
  return {
    title: entry ? `\`${entry.function}\`` : "Not compiled",
    effect: entry ? counted(entry.eager_calls, "eager call") : "skipped",
    tone: "warning",
    summary: finding.text,
    advice: finding.advice,
    location: finding.location,
    stack: [],
    frames: [],
  };
}

/** The gravest first, and otherwise in the order in which Dynamo met them. */
export function stopsOf({ breaks, frames, findings, entry_points }: Report): Stop[] {
  const broken = new Set(breaks.flatMap((found) => found.frames));
  const about = findings.filter(({ kind }) => kind === "failed" || kind === "skipped");
  const findingOf = (frame: Frame) => about.find(({ item }) => item === frame.id);
  const isStop = (frame: Frame) =>
    findingOf(frame) ||
    (frame.outcome === "failed" && !frame.exported) ||
    // The tail of a function often only returns, which is no news.
    (frame.outcome === "skipped" && !(frame.resumed_at && frame.skip_cause.startsWith("no_")));
  const stops = [
    ...breaks.map((found) =>
      ofBreak(
        found,
        frames.filter(({ id }) => found.frames.includes(id)),
      ),
    ),
    ...frames
      .filter((frame) => isStop(frame) && (findingOf(frame) || !broken.has(frame.id)))
      .map((frame) => ofFrame(frame, findingOf(frame))),
    ...about
      .filter(({ item }) => item === null)
      .map((finding) =>
        ofEntryPoint(
          entry_points.find(({ location }) => sameLine(location, finding.location)),
          finding,
        ),
      ),
  ];
  return stops.sort((a, b) => GRAVITY.indexOf(a.tone) - GRAVITY.indexOf(b.tone));
}
