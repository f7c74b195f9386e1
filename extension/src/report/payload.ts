/** From what a host hands over, which may come from a stranger's notebook, to a checked report. */
import { FORMAT_VERSION, readReport } from "./generated";
import { withGroups } from "./groups";
import { inflate } from "./inflate";
import { checkAcyclic } from "./integrity";
import { type Item, ReportIndex } from "./lookup";
import { Reader, ReportError } from "./reader";

export const MAX_MEGABYTES = 256;

interface Opening {
  megabytes?: number;
  /** Waited for ahead of the part that keeps this thread busy. */
  beforeParsing?: Promise<unknown>;
}

/** `payload` is `{ gzip }`: the report's JSON, gzipped and base64-encoded. */
export async function openPayload(
  payload: unknown,
  { megabytes = MAX_MEGABYTES, beforeParsing }: Opening = {},
) {
  const gzip = (payload as { gzip?: unknown } | null)?.gzip;
  if (typeof gzip !== "string") throw new ReportError("The output holds no report.");
  let json: unknown;
  try {
    const text = await inflate(gzip, megabytes * 2 ** 20);
    await beforeParsing;
    json = JSON.parse(text);
  } catch (error) {
    throw new ReportError(
      error instanceof RangeError
        ? `It is larger than the limit of ${megabytes} MB after decompression.`
        : "Its data is cut short or damaged. Run the cell again.",
    );
  }
  return openReport(json);
}

export function openReport(json: unknown): ReportIndex {
  return withGroups(json, openOne);
}

function openOne(json: unknown): ReportIndex {
  const version = (json as { version?: unknown } | null)?.version;
  if (typeof version === "number" && version !== FORMAT_VERSION) {
    const advice = version > FORMAT_VERSION ? " Upgrade jitscope." : "";
    throw new ReportError(
      `It has format ${version}, and this viewer reads ${FORMAT_VERSION}.${advice}`,
    );
  }
  const reader = new Reader();
  const report = reader.root(json, readReport);
  const items = reader.items as ReadonlyMap<number, Item>;
  checkAcyclic(items);
  return new ReportIndex(report, items, reader.dangling());
}
