/**
 * The checks behind the readers in generated.ts, which turn untrusted JSON into records.
 * A reader per record type builds its objects in one shape, which is what keeps a large report fast.
 */

export const MAX_DEPTH = 500;
const SHOWN_STEPS = 12;

/** A fault in a report. Its message is written for the user. */
export class ReportError extends Error {}

/** The field's name, or the place in a list, at which a value stands. */
type Step = string | number;
export type Fields = Readonly<Record<string, unknown>>;

/** A wrong value. Its path is gathered on the way out, so that right values pay nothing for it. */
class Fault {
  readonly problem: string;
  readonly path: Step[];

  constructor(problem: string, ...path: Step[]) {
    this.problem = problem;
    this.path = path;
  }
}

function refuse(value: unknown, step: Step, expected: string): never {
  if (value === undefined) throw new Fault(`lacks the field "${step}"`);
  throw new Fault(`should be ${expected}`, step);
}

function rethrow(error: unknown, step: Step): never {
  if (error instanceof Fault) error.path.unshift(step);
  throw error;
}

export class Reader {
  /** Every record that has an id, with the name of its type and of its kind of id. */
  readonly items = new Map<number, { type: string; kind: string; record: unknown }>();
  readonly #references: number[] = [];
  readonly #referenceKinds: string[] = [];
  #depth = 0;

  /** Reads a whole document. */
  root<T>(json: unknown, read: (reader: Reader, fields: Fields) => T): T {
    try {
      return this.record(json ?? null, "", read);
    } catch (error) {
      if (!(error instanceof Fault)) throw error;
      const path = error.path.slice(1).slice(-SHOWN_STEPS).join(".");
      throw new ReportError(`${path || "The report"} ${error.problem}.`);
    }
  }

  /** Names the first item that was referred to but never met, or is empty. */
  dangling(): string {
    const kinds = this.#referenceKinds;
    const at = this.#references.findIndex((id, at) => this.items.get(id)?.kind !== kinds[at]);
    return at < 0 ? "" : `${kinds[at]} ${this.#references[at]}`;
  }

  string(value: unknown, step: Step): string {
    return typeof value === "string" ? value : refuse(value, step, "a string");
  }

  number(value: unknown, step: Step): number {
    return typeof value === "number" ? value : refuse(value, step, "a number");
  }

  boolean(value: unknown, step: Step): boolean {
    return typeof value === "boolean" ? value : refuse(value, step, "a boolean");
  }

  integer(value: unknown, step: Step): number {
    return Number.isInteger(value) ? (value as number) : refuse(value, step, "an integer");
  }

  reference(value: unknown, step: Step, kind: string): number {
    if (!Number.isInteger(value)) refuse(value, step, "an id");
    this.#references.push(value as number);
    this.#referenceKinds.push(kind);
    return value as number;
  }

  choice<const T>(value: unknown, step: Step, choices: readonly T[]): T {
    const found = choices.find((choice) => choice === value);
    return found ?? refuse(value, step, `one of ${choices.join(", ")}`);
  }

  list<T>(value: unknown, step: Step, read: (entry: unknown, at: number) => T): T[] {
    if (!Array.isArray(value)) refuse(value, step, "a list");
    try {
      return value.map(read);
    } catch (error) {
      rethrow(error, step);
    }
  }

  tuple<T>(value: unknown, step: Step, length: number, read: (entries: unknown[]) => T): T {
    if (!Array.isArray(value) || value.length !== length) {
      refuse(value, step, `a list of ${length}`);
    }
    try {
      return read(value);
    } catch (error) {
      rethrow(error, step);
    }
  }

  record<T>(value: unknown, step: Step, read: (reader: Reader, fields: Fields) => T): T {
    if (typeof value !== "object" || !value || Array.isArray(value)) {
      refuse(value, step, "an object");
    }
    try {
      if (++this.#depth > MAX_DEPTH) throw new Fault(`is nested more than ${MAX_DEPTH} deep`);
      return read(this, value as Fields);
    } catch (error) {
      rethrow(error, step);
    } finally {
      this.#depth--;
    }
  }

  item<T extends { id: number }>(type: string, kind: string, record: T): T {
    const known = this.items.size;
    this.items.set(record.id, { type, kind, record });
    if (this.items.size === known) throw new Fault(`repeats the id ${record.id}`);
    return record;
  }
}
