import { batch } from "@preact/signals";
import type { Divergence, Location, Rank, Ranks } from "../../report/generated";
import { groupOf, reportOfGroup } from "../../report/groups";
import { groupText, groupTitle, ranksText } from "../../report/ranks";
import { counted } from "../../report/wording";
import { showGroup } from "../../state/groups";
import { selectItem } from "../../state/selection";
import { useStore } from "../../state/store";
import { Chip, Link, LocationLink, Prose, Section, Several } from "../../ui/blocks";

const ASPECTS: Record<Divergence["aspect"], string> = {
  frame: "what is compiled",
  break: "its graph breaks",
  graph: "Dynamo's graph",
  code: "the generated code",
  collectives: "its collectives",
};

export function gistOf({ groups }: Ranks, at: number): string {
  const { ranks = [], divergence, parting } = groups[at] ?? {};
  const size = at && ranks.length > 2 ? `${counted(ranks.length, "rank")} · ` : "";
  if (divergence) return `${size}diverges in ${divergence.label}`;
  if (parting) return `${size}parts at collective ${parting.number}`;
  return size + (at ? "differs" : "the reference");
}

export function GroupDetail({ ranks, at }: { ranks: Ranks; at: number }) {
  const store = useStore();
  const index = store.index.value;
  const group = ranks.groups[at];
  if (!group) return null;
  const { divergence, parting } = group;
  const own = reportOfGroup(index, at);
  const stopped = ranks.members.filter((rank) => rank.group === at && (rank.partial || rank.lost));
  const open = (view: string, item: number | null = null) =>
    batch(() => {
      showGroup(store, at);
      if (item !== null) store.select(selectItem({ id: item }));
      store.reveal(view);
    });
  return (
    <div class="rank-detail">
      <p class="verdict">{verdictOf(ranks, at)}</p>
      <p class="run muted">
        {!own && "Its report is damaged, and cannot be shown."}
        {own && at === groupOf(index) && <span>The other views show rank {group.shown}.</span>}
        {own && at !== groupOf(index) && (
          <Link onClick={() => showGroup(store, at)}>Show rank {group.shown} in every view</Link>
        )}
        {at > 0 && own?.report.diff && <Link onClick={() => open("Diff")}>All differences</Link>}
      </p>
      {group.is_doubtful && (
        <p>
          <Chip tone="warning">doubtful</Chip> The order of the collectives rests on a record that
          fails its checksum. The logged code has another order.
        </p>
      )}
      {divergence && (
        <Section title="The first compile that differs">
          <p>
            <Prose
              text={`Compile ${divergence.label}, of \`${divergence.function}\`, differs in ${ASPECTS[divergence.aspect]}. `}
            />
            {own && divergence.item !== null && (
              <Link onClick={() => open(viewOf(divergence), divergence.item)}>Select it</Link>
            )}
          </p>
          <Contrast
            ranks={ranks}
            at={at}
            {...divergence}
            isProse={["frame", "break"].includes(divergence.aspect)}
          />
        </Section>
      )}
      {parting && (
        <Section title="Where the collectives part">
          <p>
            At number {parting.number} of those {parting.was_issued ? "that ran" : "in the graphs"}.{" "}
            {own && <Link onClick={() => open("Collectives")}>Both orders</Link>}
          </p>
          <Contrast ranks={ranks} at={at} {...parting} />
        </Section>
      )}
      {stopped.length > 0 && (
        <Section title="Ranks that are not known in full">
          <ul>
            <Several of={stopped} first={4} inList>
              {(rank) => (
                <li>
                  Rank {rank.number}: <Prose text={howFar(rank)} />
                </li>
              )}
            </Several>
          </ul>
        </Section>
      )}
    </div>
  );
}

function howFar({ partial, lost, last_compile, issued }: Rank): string {
  if (!partial) return `Its log lost ${counted(lost, "record")} to damage.`;
  const started = issued ? `, and started ${counted(issued, "collective")}` : "";
  return last_compile ? `${partial} It got to compile ${last_compile}${started}.` : partial;
}

function viewOf({ aspect }: Divergence): string {
  return { frame: "Source", break: "Breaks", graph: "Graph" }[aspect as string] ?? "Kernels";
}

function verdictOf(ranks: Ranks, at: number): string {
  const [group, title] = [ranks.groups[at], groupTitle(ranks, at)];
  if (ranks.groups.length === 1) {
    return "The ranks behave alike. Their compiles and collectives differ at most in their own numbers and devices.";
  }
  if (!at) return `The other groups are compared with ${ranksText(group?.ranks ?? [])}.`;
  const verb = group?.ranks.length === 1 ? "differs" : "differ";
  const what = group?.divergence ? "" : ", though not in any compile";
  return `${title} ${verb} from ${groupText(ranks, 0)}${what}.`;
}

interface ContrastProps {
  ranks: Ranks;
  at: number;
  isProse?: boolean;
  expected: string;
  found: string;
  location: Location | null;
}

function Contrast({ ranks, at, isProse, expected, found, location }: ContrastProps) {
  const side = (group: number, text: string, tone: string) => (
    <>
      <dt>{groupTitle(ranks, group)}</dt>
      <dd class={tone}>
        {!text && <span class="muted">nothing more</span>}
        {isProse ? <Prose text={text} /> : <code>{text}</code>}
      </dd>
    </>
  );
  return (
    <>
      {location && (
        <p class="rank-place">
          <LocationLink location={location} code />
        </p>
      )}
      <dl class="rank-contrast">
        {side(0, expected, "neutral")}
        {side(at, found, "warning")}
      </dl>
    </>
  );
}
