import assert from "node:assert/strict";
import { test } from "node:test";
import { openReport } from "../src/report/payload";
import { Colours } from "../src/state/colours";
import {
  highlightOf,
  parseSelection,
  type Selection,
  selectPosition,
} from "../src/state/selection";
import { Store } from "../src/state/store";
import { calleeName } from "../src/tabs/dynamo/callTree";
import { ancestry } from "../src/tabs/provenance/chain";
import { graph, node, reportJson } from "./reports";

const at = (file: string, line: number, column: number, end_column: number) => ({
  file,
  line,
  span: { column, end_line: line, end_column },
});
const from = (kind: string, ...nodes: number[]) => [{ kind, nodes }];

/** Dynamo's 11 decomposes into 21 and 22; 11 and 12 both reach 31, which is for another target. */
const index = openReport(
  reportJson({
    files: [
      { name: "cell", kind: "cell" },
      { name: "linear.py", kind: "torch" },
    ],
    stacks: [
      { id: 1, location: at("cell", 2, 4, 10) },
      { id: 2, location: at("cell", 2, 0, 20) },
      { id: 3, location: at("cell", 3, 0, 9) },
      { id: 4, location: at("linear.py", 7, 0, 9), caller: 3 },
    ],
    graphs: [
      graph(10, [node(11, { stacks: [1] }), node(12, { stacks: [2] }), node(13, { stacks: [4] })], {
        stage: "dynamo",
      }),
      graph(20, [
        node(21, { stacks: [1], links: from("decomposed", 11) }),
        node(22, { stacks: [1], links: from("decomposed", 11) }),
        node(23, { stacks: [4], links: from("copy", 13) }),
      ]),
      graph(30, [node(31, { stacks: [1, 2], links: from("pattern", 11, 12) })], {
        target: "sm_90",
      }),
    ],
  }),
);
const lit = (selection: Selection) => [...highlightOf(index, selection).nodes].sort();

test("a node lights up its ancestors and descendants, and no sibling on its own target", () => {
  assert.deepEqual(lit({ kind: "item", id: 11 }), [11, 21, 22, 31]);
  assert.deepEqual(lit({ kind: "item", id: 21 }), [11, 21, 31]);
  assert.deepEqual(lit({ kind: "item", id: 12 }), [12, 31]);
});

test("a click takes the innermost expression, and the gutter takes the line", () => {
  assert.deepEqual(lit(selectPosition(index, "cell", 2, 5)), [11, 21, 22, 31]);
  assert.deepEqual(lit(selectPosition(index, "cell", 2, 10)), [12, 31]);
  assert.deepEqual(lit(selectPosition(index, "cell", 2)), [11, 12, 21, 22, 31]);
});

test("colour comes from the innermost line outside torch, unless torch's file is on show", () => {
  const usual = new Colours(index, "");
  assert.equal(usual.ofNodes([23]), usual.ofLine("cell", 3));
  assert.notEqual(usual.ofLine("cell", 3), usual.ofLine("cell", 2));
  assert.equal(usual.ofLine("linear.py", 7), "");
  const inTorch = new Colours(index, "linear.py");
  assert.match(inTorch.ofLine("linear.py", 7), /^tint/);
  assert.equal(inTorch.ofNodes([23]), inTorch.ofLine("linear.py", 7));
});

test("the switches move to a selected node, and stay for a source line that shows already", () => {
  const store = new Store(index);
  store.select({ kind: "item", id: 31 });
  assert.deepEqual([store.target.value, store.graph.value?.id], ["sm_90", 30]);
  store.select(selectPosition(index, "cell", 2), "source");
  assert.equal(store.graph.value?.id, 30);
});

test("unchanged copies share a step of the chain", () => {
  const steps = (id: number) =>
    index
      .nodes([id])
      .flatMap((start) => ancestry(index, start).map(({ value }) => value.nodes.map((n) => n.id)));
  assert.deepEqual(steps(23), [[23, 13]]);
  assert.deepEqual(steps(31), [[31], [11], [12]]);
});

test("a call is marked at the name of its callee", () => {
  const text = "y = x.pow(2).mean((0, 1))";
  const { span } = calleeName({ ...at("cell", 1, 4, text.length), text, function: "" });
  assert.equal(text.slice(span?.column, span?.end_column), "mean");
});

test("a malformed selection is no selection", () => {
  for (const value of [undefined, 3, {}, { kind: "item", id: "1" }, { kind: "nodes", ids: [{}] }]) {
    assert.equal(parseSelection(value), null);
  }
});
