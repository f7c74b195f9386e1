import { titleText } from "../../code/names/titles";
import type { Kernel, KernelTime, LineTime, Location } from "../../report/generated";
import type { ReportIndex } from "../../report/lookup";
import { lineKey, sameLine } from "../../report/records";
import { bytes, place, shortTime } from "../../report/wording";
import { selectItem, selectLocation } from "../../state/selection";
import { useStore } from "../../state/store";
import { Bar, KernelTitle } from "../../ui/blocks";
import { type Column, Table } from "../../ui/Table";
import { bandwidth, PARTS, percent } from "./words";

/** A kernel, or a line that ran eagerly. */
interface Cost {
  seconds: number;
  kernel?: Kernel;
  timed?: KernelTime;
  at?: Location;
  isBackward: boolean;
}

interface CostsProps {
  kernels: readonly KernelTime[];
  python: readonly LineTime[];
  total: number;
}

function costsOf(index: ReportIndex, { kernels, python, total }: CostsProps): Cost[] {
  const lines = new Map<string, Cost>();
  for (const { stack, seconds, is_backward: isBackward } of python) {
    const at = index.home(index.stack(stack));
    const key = `${at && lineKey(at)} ${isBackward}`;
    lines.set(key, { at, isBackward, seconds: seconds + (lines.get(key)?.seconds ?? 0) });
  }
  const launched = kernels.map((timed) => {
    const kernel = index.get("Kernel", timed.kernel);
    return { seconds: timed.seconds, kernel, timed, isBackward: kernel?.phase === "backward" };
  });
  const eager = [...lines.values()].filter(({ seconds }) => seconds > total / 1000);
  return [...launched, ...eager].sort((a, b) => b.seconds - a.seconds);
}

function partOf({ kernel }: Cost) {
  return PARTS[kernel ? (kernel.kind === "extern" ? "library" : "kernels") : "python"];
}

export function Costs(props: CostsProps) {
  const store = useStore();
  const index = store.index.value;
  const selection = store.selection.value;
  const rows = costsOf(index, props);
  const columns: Column<Cost>[] = [
    {
      title: props.python.length ? "Kernel or eager line" : "Kernel",
      width: "3fr",
      least: 220,
      tooltip: ({ kernel, at }) => (kernel ? titleText(index, kernel) : (at?.text.trim() ?? "")),
      cell: (row) => (
        <span class="time-cost">
          <span class={`time-key tint ${partOf(row).colour}`} title={partOf(row).label} />
          {row.kernel ? <KernelTitle kernel={row.kernel} /> : <code>{row.at?.text.trim()}</code>}
        </span>
      ),
    },
    {
      title: "Name or place",
      width: "2fr",
      least: 170,
      minor: 5,
      tooltip: ({ kernel, at }) => kernel?.name ?? (at ? place(at) : ""),
      cell: ({ kernel, at }) => <code class="muted">{kernel?.name ?? (at && place(at))}</code>,
    },
    {
      title: "Share",
      width: "40px",
      minor: 1,
      tooltip: ({ seconds }) => `${percent(seconds / props.total)} of the call`,
      cell: ({ seconds }) => <Bar share={seconds / props.total} />,
    },
    { title: "Time", width: "56px", numeric: true, cell: ({ seconds }) => shortTime(seconds) },
    {
      title: "Moves",
      width: "56px",
      minor: 4,
      numeric: true,
      cell: ({ timed }) => (timed?.bytes ? bytes(timed.bytes) : ""),
    },
    {
      title: "Bandwidth",
      width: "68px",
      minor: 3,
      numeric: true,
      cell: ({ timed }) => (timed ? bandwidth(timed) : ""),
    },
  ];
  if (rows.some(({ isBackward }) => isBackward)) {
    columns.splice(2, 0, {
      title: "Phase",
      width: "66px",
      minor: 2,
      cell: ({ isBackward }) => <span class="muted">{isBackward ? "backward" : "forward"}</span>,
    });
  }
  return (
    <Table<Cost>
      label="Kernel times"
      rows={rows}
      columns={columns}
      isSelected={({ kernel, at }) =>
        kernel
          ? kernel.id === store.selectedId.value
          : selection?.kind === "source" && !!at && sameLine(selection, at)
      }
      isLit={({ kernel }) => !!kernel && store.highlight.value.kernels.has(kernel.id)}
      onSelect={({ kernel, at }) =>
        store.select(kernel ? selectItem(kernel) : at ? selectLocation(at) : null)
      }
    />
  );
}
