import type { Ranks } from "../../report/generated";
import { groupOf } from "../../report/groups";
import { groupTitle, ranksText } from "../../report/ranks";
import { counted } from "../../report/wording";
import { useStore } from "../../state/store";
import { Chip, classes, Empty, Spacer, Toolbar, Totals } from "../../ui/blocks";
import { Segmented } from "../../ui/controls";
import { ListDetail } from "../../ui/ListDetail";
import { useKept } from "../../ui/useKept";
import type { Tab } from "../tab";
import { GroupDetail, gistOf } from "./GroupDetail";
import { CacheTable, TimeTable } from "./Tallies";

export const ranksTab: Tab = {
  title: "Ranks",
  intro:
    "Each process of a job compiles for itself. Ranks that compiled the same things form a group, which has one report.",
  View,
  hint: "`jitscope.load` of a folder of logs or reports compares a job's ranks.",
  needs: [],
  isEmpty: ({ index }) => !index.value.report.ranks,
  explains: ["ranks", "rank_divergence", "rank_missing", "rank_cache", "rank_time"],
};

type Part = "groups" | "times" | "caches";

function View() {
  const store = useStore();
  const { ranks, findings } = store.index.value.report;
  const [part, setPart] = useKept<Part>(
    "part",
    findings[0]?.kind === "rank_cache" ? "caches" : "groups",
  );
  if (!ranks) return <Empty title={store.status.value || "This report is of one process"} />;
  const missing = ranks.missing.length ? `, and ${ranksText(ranks.missing)} missing` : "";
  const parts: { value: Part; label: string }[] = [
    { value: "groups", label: "Groups" },
    { value: "times", label: "Compile times" },
    ...(ranks.caches.length ? [{ value: "caches" as const, label: "Caches" }] : []),
  ];
  return (
    <>
      <Toolbar>
        <Totals>
          {counted(ranks.members.length, "rank")} in {counted(ranks.groups.length, "group")}
          {missing}
        </Totals>
        <Spacer />
        <Segmented label="Part" options={parts} value={part} onChange={setPart} />
      </Toolbar>
      {part === "groups" && <Groups ranks={ranks} />}
      {part === "times" && <TimeTable compiles={ranks.compiles} />}
      {part === "caches" && <CacheTable caches={ranks.caches} />}
    </>
  );
}

function Groups({ ranks }: { ranks: Ranks }) {
  const shown = groupOf(useStore().index.value);
  const { groups } = ranks;
  const placeOf = (at: number) => groups[at]?.divergence?.place ?? Number.MAX_SAFE_INTEGER;
  const [earliest = 0] = [...groups.keys()].slice(1).sort((a, b) => placeOf(a) - placeOf(b));
  const [wanted, choose] = useKept("group", shown || earliest);
  const at = groups[wanted] ? wanted : 0;
  const detail = <GroupDetail ranks={ranks} at={at} />;
  return (
    <>
      <RankMap ranks={ranks} chosen={at} onChoose={choose} />
      {groups.length === 1 ? (
        <div class="entry-detail alone">{detail}</div>
      ) : (
        <ListDetail<number>
          label="Groups"
          entries={[...groups.keys()]}
          chosen={at}
          heading={(each) => ({
            title: (
              <span class={classes("rank-name", colourOf(each))}>{groupTitle(ranks, each)}</span>
            ),
            note: gistOf(ranks, each),
            badge: each === shown && <Chip title="The other views show its report">shown</Chip>,
            tone: each ? "warning" : "good",
          })}
          onChoose={choose}
        >
          {detail}
        </ListDetail>
      )}
    </>
  );
}

const COLOURS = ["c1", "c3", "c4", "c2", "c6", "c7", "c5", "c9"];

/** The largest group is grey, so that the others stand out. */
function colourOf(group: number): string {
  return group ? `tint ${COLOURS[(group - 1) % COLOURS.length]}` : "";
}

/** Past this many, a cell has no room for its number. */
const NUMBERED = 64;

function RankMap(props: { ranks: Ranks; chosen: number; onChoose(group: number): void }) {
  const { members, missing, groups } = props.ranks;
  const cells = [...members, ...missing.map((number) => ({ number, group: -1, partial: "" }))];
  return (
    <fieldset
      class={classes("rank-map", cells.length > NUMBERED && "dense")}
      aria-label="All ranks"
    >
      {cells
        .sort((a, b) => a.number - b.number)
        .map(({ number, group, partial }) => {
          const state = group < 0 ? " is missing" : partial && ` stops early. ${partial}`;
          return (
            <button
              type="button"
              class={classes(group < 0 ? "missing" : colourOf(group), partial && "partial")}
              title={`Rank ${number}${state}`}
              aria-label={`Rank ${number}${state}`}
              aria-pressed={groups.length > 1 && group === props.chosen}
              tabIndex={-1}
              disabled={group < 0}
              onClick={() => props.onChoose(group)}
            >
              {cells.length <= NUMBERED && number}
            </button>
          );
        })}
    </fieldset>
  );
}
