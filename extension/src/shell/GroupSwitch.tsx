import { groupOf } from "../report/groups";
import { groupTitle } from "../report/ranks";
import { showGroup } from "../state/groups";
import { useStore } from "../state/store";
import { Dropdown } from "../ui/controls";

/** Says whose report is on show, and chooses another group's. */
export function GroupSwitch() {
  const store = useStore();
  const index = store.index.value;
  const { ranks } = index.report;
  if (!ranks || ranks.groups.length < 2) return null;
  const options = ranks.groups.map(({ shown }, value) => ({
    value,
    label: groupTitle(ranks, value),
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
