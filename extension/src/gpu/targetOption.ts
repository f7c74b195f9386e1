import type { Target } from "../report/generated";

/** An entry of the target switch, which names the card that an architecture stands for. */
export function targetOption(name: string, targets: readonly Target[]) {
  const target = targets.find((each) => each.name === name);
  const option = { value: name, label: name, title: target?.card, note: "" };
  // A card that was given only as a count has no name of its own.
  if (!target || target.is_cpu || /^(sm_|gfx)/.test(target.card)) return option;
  const count = target.multiprocessors ? `, ${target.multiprocessors} multiprocessors` : "";
  const note = target.card.replace(/^(NVIDIA |AMD |GeForce |Instinct |Tesla )+/, "");
  return { ...option, title: target.card + count, note };
}
