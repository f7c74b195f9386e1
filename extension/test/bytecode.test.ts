import assert from "node:assert/strict";
import { test } from "node:test";
import { originalOf } from "../src/report/bytecode";
import { openReport } from "../src/report/payload";
import { reportJson } from "./reports";

const SHARED = [
  { offset: 0, name: "LOAD_FAST", argument: "x", line: 2 },
  { offset: 2, name: "JUMP_FORWARD", argument: "to 4", line: 3 },
  { offset: 4, name: "RETURN_VALUE", line: 4 },
];

function listing(runs: object[]): string[] {
  const frame = (id: number, bytecode: object) => ({
    id,
    function: "f",
    outcome: "compiled",
    bytecode,
  });
  const own = [{ offset: 0, name: "RESUME", line: 4 }];
  const { frames } = openReport(
    reportJson({
      frames: [
        frame(1, { original: [], shared: SHARED, runs: [{ after: 0, first: 0, count: 3 }] }),
        frame(2, { original: own, shared_with: 1, runs }),
      ],
    }),
  ).report;
  return originalOf(frames[1]?.bytecode, frames).map((each) => Object.values(each).join(" "));
}

test("shared instructions are moved to their place in the frame", () => {
  const runs = [
    { after: 1, first: 0, count: 2, shift: 2, line: 9 },
    { after: 1, first: 2, count: 1, shift: 2 },
  ];
  assert.deepEqual(listing(runs), [
    "0 RESUME  4",
    "2 LOAD_FAST x 9",
    "4 JUMP_FORWARD to 6 9",
    "6 RETURN_VALUE  4",
  ]);
});

test("runs cannot use an instruction twice", () => {
  assert.equal(listing(Array(100).fill({ after: 1, first: 0, count: 1e6 })).length, 4);
});
