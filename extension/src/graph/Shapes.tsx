// biome-ignore-all lint/a11y: the viewport around these shapes carries the keyboard's controls
/** The SVG of a laid-out scene. */
import { useRef } from "preact/hooks";
import { titleOf, titleText } from "../code/names/titles";
import { sum } from "../collections";
import type { Node } from "../report/generated";
import { nodeSeverities } from "../report/numbers";
import { clipped, shortTime, valuesText } from "../report/wording";
import { selectItem } from "../state/selection";
import type { Store } from "../state/store";
import { type Origin, useStore } from "../state/store";
import { tabsInFront } from "../tabs/navigation";
import { classes } from "../ui/blocks";
import { useElementCache } from "../ui/useElementCache";
import { DETAIL_CHARACTER, type Layout, LINE_HEIGHT, type Rectangle } from "./dot";
import { type Fold, isTerminal } from "./folds";
import { type Box, type Cluster, type Scene, shownStubs } from "./scene";

interface ShapesProps {
  scene: Scene;
  layout: Layout;
  matches: ReadonlySet<number>;
  origin: Origin;
  onPick(box: Box): void;
  onOpen(box: Box): void;
  onClose(fold: Fold): void;
}

export function Shapes(props: ShapesProps) {
  const { scene, layout, matches } = props;
  const keep = useElementCache([scene, layout]);
  const latest = useRef(props);
  latest.current = props;
  const store = useStore();
  const { nodes, kernels } = store.highlight.value;
  const [index, colours] = [store.index.value, store.colours.value];
  const lit = scene.boxes.map((box) => box.nodes.some((id) => nodes.has(id)));

  function pickCluster({ kernel, fold }: Cluster): void {
    if (kernel) store.select(selectItem(kernel), props.origin);
    if (fold) latest.current.onClose(fold);
  }

  return (
    <g class={classes(lit.includes(true) && "has-lit")}>
      {scene.clusters.map((cluster, at) => {
        const place = layout.clusters[at];
        const { kernel, label } = cluster;
        if (!place) return null;
        const room = Math.floor((place.width - 12) / DETAIL_CHARACTER);
        const isLit = kernel && kernels.has(kernel.id);
        const look = classes("cluster", kernel?.kind ?? "module", isLit && "lit");
        return keep(cluster, look, () => (
          <g class={look}>
            <title>
              {kernel
                ? `${titleText(index, kernel)}\n${label}`
                : `${label}: click the name to fold it`}
            </title>
            <rect {...place} rx={8} onClick={() => kernel && pickCluster(cluster)} />
            <text x={place.x + 7} y={place.y + 13} onClick={() => pickCluster(cluster)}>
              {kernel
                ? kernelLabel(titleOf(index, kernel).operations || label, room)
                : `▾ ${label.length > room - 2 ? `…${label.slice(3 - room)}` : label}`}
            </text>
          </g>
        ));
      })}
      {layout.edges.map((edge) => {
        const look = classes("edge", (lit[edge.from] || lit[edge.to]) && "lit");
        return keep(edge, look, () => (
          <g class={look}>
            <path d={edge.line} />
            <path d={edge.arrow} class="arrow" />
          </g>
        ));
      })}
      {scene.boxes.map((box, at) => {
        const place = layout.boxes[at];
        const { node, fold } = box;
        const look = classes(
          "box",
          fold ? "fold" : colours.ofNodes(box.nodes),
          node && isTerminal(node) && "terminal",
          lit[at] && "lit",
          node?.id === store.selectedId.value && "selected",
          matches.size > 0 && box.nodes.some((id) => matches.has(id)) && "match",
        );
        const litStubs = box.stubs.filter(({ id }) => nodes.has(id));
        const state = `${look} ${litStubs.map(({ id }) => id)}`;
        return (
          place &&
          keep(box, state, () => (
            <BoxShape
              {...{ box, place, look, litStubs }}
              onPick={() => latest.current.onPick(box)}
              onOpen={() => latest.current.onOpen(box)}
            />
          ))
        );
      })}
    </g>
  );
}

/** In a backward, the words that every title starts with would take all the room. */
function kernelLabel(title: string, room: number): string {
  return clipped(title.length > room ? title.replace(/^backward of /, "bwd ") : title, room);
}

function describe(node: Node): string {
  const call = isTerminal(node) ? node.op : `${node.target}(${clipped(node.arguments, 200)})`;
  return [`${node.name} = ${call}`, valuesText(node), node.module].filter(Boolean).join("\n");
}

interface BoxProps extends Pick<ShapesProps, "onPick" | "onOpen"> {
  box: Box;
  place: Rectangle;
  look: string;
  litStubs: readonly Node[];
}

/** Its time, while a tab that has times is in front. */
function heatOf(store: Store, { nodes }: Box) {
  const tab = tabsInFront(store).find(({ nodeHeat }) => nodeHeat);
  const graph = tab && store.index.value.graphOfNode.get(nodes[0] ?? -1);
  const heat = graph && tab.nodeHeat?.(store, graph.id);
  const seconds = heat ? sum(nodes, (id) => heat.seconds.get(id) ?? 0) : 0;
  if (!heat || !seconds || seconds < heat.total / 200) return undefined;
  const label = shortTime(seconds);
  return { label, share: seconds / heat.total, width: 8 + 5.4 * label.length };
}

function BoxShape({ box, place, look, litStubs, onPick, onOpen }: BoxProps) {
  const store = useStore();
  const { node, fold, title, detail } = box;
  const { x, y, width, height } = place;
  const { shown, more } = shownStubs(box);
  const baseline = (line: number) => (line + Number(shown.length > 0)) * LINE_HEIGHT + 14.5;
  const opens = fold || node?.subgraphs.length;
  const severities = nodeSeverities(store.index.value);
  const wrong = severities.size ? box.nodes.flatMap((id) => severities.get(id) ?? []) : [];
  const heat = heatOf(store, box);
  const stop = (action: () => void) => (event: Event) => {
    event.stopPropagation();
    action();
  };
  return (
    <g
      class={look}
      data-name={node?.name ?? fold?.label}
      transform={`translate(${x} ${y})`}
      onClick={() => (fold ? onOpen(box) : onPick(box))}
      onDblClick={() => node && opens && onOpen(box)}
    >
      <title>{node ? describe(node) : `${fold?.label}: click to open`}</title>
      {fold &&
        fold.repeats > 1 &&
        [6, 3].map((by) => <rect x={by} y={by} width={width} height={height} rx={5} />)}
      <rect width={width} height={height} rx={node && isTerminal(node) ? 12 : 5} />
      {wrong.length > 0 && (
        <rect
          class="wrong"
          width={width}
          height={height}
          rx={5}
          fill-opacity={0.06 + 0.16 * Math.max(...wrong)}
        />
      )}
      {heat && (
        <g class="heat" transform={`translate(${width - 4} -10)`} data-heat={heat.label}>
          <rect
            x={-heat.width}
            width={heat.width}
            height={13}
            rx={3}
            style={`--heat:${heat.share}`}
          />
          <text x={-heat.width / 2} y={10}>
            {heat.label}
          </text>
        </g>
      )}
      {shown.length > 0 && (
        <text class="detail" x={width / 2} y={baseline(-1) - 1.5}>
          {shown.map(([input, name], at) => (
            <tspan
              class={classes("stub", litStubs.includes(input) && "lit")}
              onClick={stop(() => store.select(selectItem(input)))}
            >
              {`${at ? " " : ""}↓${name}`}
            </tspan>
          ))}
          {more > 0 && ` +${more}`}
        </text>
      )}
      <text class="name" x={width / 2} y={baseline(0)}>
        {opens ? (
          <tspan class="opener" onClick={stop(() => onOpen(box))}>
            {"▸ "}
          </tspan>
        ) : null}
        {title}
        {box.isOutput && (
          <tspan class="opener">
            <title>An output of the graph</title>
            {" →"}
          </tspan>
        )}
      </text>
      {detail && (
        <text class="detail" x={width / 2} y={baseline(1)}>
          {detail}
        </text>
      )}
    </g>
  );
}
