/** What `dynamic_shapes` asked for, and what came of it. */
import type { Dimension, Report, SizeRange } from "../../report/generated";

/** As the user would have written it. */
export function askedAs({ kind, name, lower, upper }: Dimension): string {
  if (kind === "named" && !/^\w+$/.test(name)) return name;
  const bounds = [lower && lower !== "0" && `min=${lower}`, upper && `max=${upper}`];
  const given = [kind === "named" && `'${name}'`, ...bounds].filter(Boolean).join(", ");
  return `Dim${kind === "named" ? "" : `.${kind.toUpperCase()}`}${given && `(${given})`}`;
}

export const isFixed = ({ size }: Dimension) => /^\d+$/.test(size);

export function dimensionsOf({ exports }: Report): Dimension[] {
  return exports.flatMap(({ dimensions }) => dimensions);
}

export function rangeText({ size, lower, upper }: SizeRange): string {
  if (lower === null) return upper === null ? "any value" : `${size} ≤ ${upper}`;
  return upper === null ? `${size} ≥ ${lower}` : `${lower} ≤ ${size} ≤ ${upper}`;
}
