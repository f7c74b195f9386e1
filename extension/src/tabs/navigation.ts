/** Which tab holds the evidence for a finding or a selection. */
import { batch } from "@preact/signals";
import type { Finding, Gap } from "../report/generated";
import { selectItem, selectLocation } from "../state/selection";
import type { Store } from "../state/store";
import { TABS } from "./index";
import type { Tab } from "./tab";

function explaining(name: string | undefined) {
  return TABS.find((tab) => name && tab.explains?.includes(name));
}

export function tabOfFirstFinding(store: Store): Tab | undefined {
  return explaining(store.index.value.report.findings[0]?.kind);
}

/** A report with a problem or with no graph opens with the tab that explains it in front. */
export function leadingTab(store: Store): string[] {
  const { graphs, findings, kernels } = store.index.value.report;
  const tab = tabOfFirstFinding(store);
  const hasLittle = !graphs.length || (findings[0]?.kind === "exported" && !kernels.length);
  return tab && (findings[0]?.severity !== "info" || hasLittle) ? [tab.title] : [];
}

export function explainsFinding(store: Store, tab: Tab): boolean {
  return store.index.value.report.findings.some(({ kind }) => tab.explains?.includes(kind));
}

/** What a tab lacks because a probe failed. */
export function gapOf(store: Store, { needs }: Tab): Gap | undefined {
  return store.index.value.report.gaps.find(({ part }) =>
    needs.some((needed) => part === needed || part === `${needed} for ${store.target.value}`),
  );
}

export function tabsInFront(store: Store): Tab[] {
  return TABS.filter(({ title }) => store.views?.inFront.value.includes(title));
}

/** For a selection from outside. A guard or a call is seen only in the tab that lists it. */
export function openTabFor(store: Store): void {
  const isCalls = store.selection.value?.kind === "calls";
  const type = isCalls ? "Call" : store.index.value.item(store.selectedId.value)?.type;
  const tab = type === "Kernel" ? undefined : explaining(type);
  if (tab) store.reveal(tab.title);
}

/** Selects what a finding is about, and shows its line and the tab that explains it. */
export function openEvidence(
  store: Store,
  { kind, item = null, location }: Partial<Finding>,
): void {
  const tab = explaining(kind) ?? explaining(store.index.value.item(item)?.type);
  batch(() => {
    if (item !== null) store.select(selectItem({ id: item }));
    else if (location) store.select(selectLocation(location));
    if (item !== null || location) store.reveal("Source");
    if (tab) store.reveal(tab.title);
  });
}
