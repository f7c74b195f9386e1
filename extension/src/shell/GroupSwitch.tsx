import { groupOf } from "../report/groups";
import { ranksTitle } from "../report/ranks";
import { showGroup } from "../state/groups";
import { useStore } from "../state/store";
import { Dropdown } from "../ui/controls";

/** Says whose report is on show, and chooses another group's. */
export function GroupSwitch() {
  const store = useStore();
  const index = store.index.value;
  const groups = index.report.ranks?.groups ?? [];
  if (groups.length < 2) return null;
  const options = groups.map(({ ranks, shown }, value) => ({
    value,
    label: ranksTitle(ranks),
    title: `Every view shows the report of rank ${shown}`,
  }));
  return (
    <Dropdown
      label="Ranks"
      options={options}
      value={groupOf(index)}
      onChange={(group) => showGroup(store, group)}
    />
  );
}
