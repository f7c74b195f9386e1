import type { Report } from "../../report/generated";
import { useStore } from "../../state/store";
import { Segmented } from "../../ui/controls";
import { useKept } from "../../ui/useKept";
import type { Tab } from "../tab";
import { Flame } from "./Flame";
import { heatsOf } from "./heat";
import { Profile } from "./Profile";
import { Roofline } from "./Roofline";
import { RunTimes } from "./RunTimes";

const VIEWS = { Running: RunTimes, Roofline, Compiling: Flame, Profile };
type ViewName = keyof typeof VIEWS;

export const timeTab: Tab = {
  title: "Time",
  intro: "Compiling is paid once. `--time` shows what each call earns back.",
  View: Time,
  needs: ["compile times", "timing", "the compiler's profile"],
  isEmpty: ({ index }) => {
    const { timeline, timings, call_times, profile } = index.value.report;
    return ![timeline, timings, call_times, profile].some(({ length }) => length);
  },
  explains: ["time"],
  sourceHeat: (store) => heatsOf(store).lines.value,
  nodeHeat: (store, graph) => heatsOf(store).nodes(graph),
};

function available({ timings, call_times, machines, profile }: Report): ViewName[] {
  const rows = {
    Running: timings.length + call_times.length,
    Roofline: machines.length,
    Compiling: 1,
    Profile: profile.length,
  };
  return (Object.keys(VIEWS) as ViewName[]).filter((name) => rows[name] > 0);
}

function Time() {
  const { report } = useStore().index.value;
  const names = available(report);
  const [chosen, setChosen] = useKept<ViewName | undefined>("part", undefined);
  const name = chosen && names.includes(chosen) ? chosen : (names[0] ?? "Compiling");
  const View = VIEWS[name];
  const options = names.map((value) => ({ value, label: value }));
  return (
    <View>
      {names.length > 1 && (
        <Segmented label="Measurement" options={options} value={name} onChange={setChosen} />
      )}
    </View>
  );
}
