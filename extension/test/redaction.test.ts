import assert from "node:assert/strict";
import { test } from "node:test";
import { applyPatch } from "../src/share/redaction";

test("a patch changes values by key and by index, and adds a field", () => {
  const report = { frames: [{ reason: "a" }, { reason: "b", id: 2 }] };
  applyPatch(report, { frames: { 1: { reason: "c" } }, redacted: true });
  assert.deepEqual(report, { frames: [{ reason: "a" }, { reason: "c", id: 2 }], redacted: true });
});

test("a patch for another report is refused, and none reaches a prototype", () => {
  assert.throws(() => applyPatch({ frames: [] }, { frames: { 0: { reason: "c" } } }));
  assert.throws(() => applyPatch({}, JSON.parse('{"__proto__": {"reached": true}}')));
  assert.equal(Object.hasOwn(Object.prototype, "reached"), false);
});
