import assert from "node:assert/strict";
import { test } from "node:test";
import { noteOn } from "../src/gpu/instructionNotes";
import { counterpart, figures, gridText } from "../src/gpu/stages";
import { targetOption } from "../src/gpu/targetOption";

test("the most specific note wins", () => {
  assert.match(noteOn("sass", "  MUFU.EX2 R4, R4"), /2 to the power/);
  assert.match(noteOn("sass", "  MUFU.SIN R4, R4"), /sine/);
  assert.match(noteOn("ptx", "    ld.global.L1::evict_last.b32 { %r9 }, [ %rd2 ];"), /global/);
  assert.match(noteOn("amdgcn", "    v_exp_f32_e32 v1, v1"), /2 to the power/);
});

test("the target switch names the card behind an architecture", () => {
  const gpu = { present: false, failures: [], is_cpu: false };
  const targets = [
    { ...gpu, name: "sm_89", card: "NVIDIA L4", multiprocessors: 58 },
    { ...gpu, name: "sm_89:76", card: "sm_89 GPU with 76 multiprocessors", multiprocessors: 76 },
  ];
  const notes = ["sm_89", "sm_89:76", "cpu"].map((name) => targetOption(name, targets).note);
  assert.deepEqual(notes, ["L4", "", ""]);
  assert.equal(targetOption("sm_89", targets).title, "NVIDIA L4, 58 multiprocessors");
});

test("a note mentions a predicate and a uniform form", () => {
  assert.match(noteOn("sass", "  @!P4 BRA `(.L_x_0)"), /`P4` is false/);
  assert.match(noteOn("ptx", "    @%p1 st.global.b32 [ %rd1 ], %r1;"), /`%p1` is true/);
  assert.match(noteOn("sass", "  ULDC.64 UR4, c[0x0][0x208]"), /whole warp/);
});

test("labels, directives, other stages and unknown names have no note", () => {
  for (const line of [".L_x_8:", "$L__BB0_1:", "    .reg .b32 %r<9>;", "constructor R1", ""]) {
    assert.equal(noteOn("sass", line) + noteOn("ptx", line), "");
  }
  assert.equal(noteOn("llir", "  ret void"), "");
});

test("machine code stays on show across vendors", () => {
  assert.equal(counterpart("ptx", "gfx942"), "amdgcn");
  assert.equal(counterpart("amdgcn", "sm_90"), "sass");
  assert.equal(counterpart("wrapper", "sm_90"), "wrapper");
});

test("a grid drops only its trailing ones", () => {
  const of = (...grid: string[]) => gridText({ settings: [], warps: 1, stages: 1, grid });
  assert.deepEqual([of("1", "1", "1"), of("1", "4", "1"), of()], ["1", "1 × 4", "unknown"]);
});

test("spills and too much shared memory are marked", () => {
  const fits = { registers: 8, spill_bytes: 0, stack_bytes: 32, scalar_registers: null };
  const costly = (more: object) =>
    figures({ ...fits, shared_bytes: 9, shared_limit: 9, ...more }).filter((f) => f.isCostly)
      .length;
  assert.deepEqual([costly({}), costly({ spill_bytes: 4, shared_bytes: 10 })], [0, 2]);
});
