import assert from "node:assert/strict";
import { test } from "node:test";
import { bundles, LANES } from "../src/asm/jumps";
import { x86Note } from "../src/asm/x86Notes";

test("a note counts the lanes from the registers and the suffix", () => {
  assert.match(x86Note("  vsqrtps ymm1, ymmword ptr [r8]"), /square root of 8 float32/);
  assert.match(x86Note("  vaddpd zmm0{k1}, zmm1, zmm2"), /8 float64.*`k1`/);
  assert.match(x86Note("  vmulss xmm0, xmm0, xmm1"), /a single float32/);
  assert.match(x86Note("  vpminsd ymm0, ymm1, ymm2"), /integer/);
});

test("only a register xor itself is called zero", () => {
  assert.match(x86Note("  xor         eax, eax"), /zero/);
  assert.match(x86Note("  vxorps      xmm0, xmm7, xmm7"), /zero/);
  assert.doesNotMatch(x86Note("  vxorps      xmm0, xmm0, xmm7"), /zero/);
});

test("labels and unknown instructions have no note", () => {
  for (const line of ["kernel:", ".L3:", "  xlatb", ""]) assert.equal(x86Note(line), "");
});

test("jumps that overlap never share a lane, and those asked for get one first", () => {
  const labels = Array.from({ length: LANES + 2 }, (_, at) => `.L${at}`);
  const lines = [
    ...labels.map((each) => `${each}:`),
    ...labels.toReversed().map((l) => `  jne ${l}`),
  ];
  const found = bundles([...lines, "  jmp elsewhere"], ({ to }) => to === 0);
  const lanes = found.flatMap(({ lane }) => lane ?? []);
  assert.equal(found.length, labels.length);
  assert.deepEqual([lanes.length, new Set(lanes).size], [LANES, LANES]);
  assert.equal(found.find(({ to }) => to === 0)?.lane, 0);
});
