/** A short note on each common instruction. The longest matching name wins. */
import { x86Note } from "../asm/x86Notes";

const SASS: Record<string, string> = {
  "MUFU.EX2": "2 to the power x, approximated by the special function unit. `exp` is built on it.",
  "MUFU.LG2": "The base-2 logarithm, approximated by the special function unit.",
  "MUFU.RCP": "1/x, approximated by the special function unit. Division is built on it.",
  "MUFU.RSQ": "1/√x, approximated by the special function unit.",
  MUFU: "A function such as sine or square root, approximated by the special function unit.",
  FADD: "Adds two 32-bit floats.",
  FMUL: "Multiplies two 32-bit floats.",
  FFMA: "a × b + c in 32-bit floats, rounded once.",
  FMNMX: "The minimum or maximum of two floats, as a predicate chooses.",
  "FSEL SEL": "Picks one of two values by a predicate, with no branch.",
  "FSETP DSETP HSETP2": "Compares floats, and sets a predicate.",
  FRND: "Rounds a float to a whole number.",
  "DADD DMUL DFMA": "Arithmetic in 64-bit floats, which is slow on most GPUs.",
  "HADD2 HMUL2 HFMA2": "Arithmetic on a pair of 16-bit floats. Also a way to load a constant.",
  "IMAD.MOV": "A copy, done as a multiplication to keep another unit free.",
  "IMAD.WIDE": "a × b + c with a 64-bit result: usually an address from an index.",
  IMAD: "a × b + c in integers.",
  "IADD3 IADD VIADD": "Adds integers. `.X` takes the carry of a 64-bit sum.",
  ISETP: "Compares integers, and sets a predicate: often a mask.",
  "IMNMX VIMNMX": "The minimum or maximum of two integers.",
  LEA: "Shifts an index and adds it to a base address.",
  "LOP3 PLOP3": "Any bitwise function of three inputs, given as a truth table.",
  SHF: "Shifts bits.",
  PRMT: "Picks four bytes from two registers: packs and unpacks narrow values.",
  "F2F F2FP F2I I2F I2FP": "Converts between number formats.",
  "MOV CS2R": "Copies a value into a register.",
  "S2R S2UR": "Reads a special register: `SR_TID` is the thread's index, `SR_CTAID` the program's.",
  R2UR: "Copies a value to a uniform register, which a whole warp shares.",
  "LDC LDCU": "Loads from constant memory, where the kernel's arguments are.",
  "LDG.E.128": "Loads 16 bytes from global memory at once, the widest load of a thread.",
  LDG: "Loads from global memory, where tensors are.",
  STG: "Stores to global memory, where tensors are.",
  LDS: "Loads from shared memory, which the threads of one program share.",
  STS: "Stores to shared memory, which the threads of one program share.",
  "LDSM STSM": "Moves a matrix tile between shared memory and a warp's registers.",
  LDGSTS: "Copies from global to shared memory in the background.",
  "UTMALDG UTMASTG": "Has the tensor memory accelerator copy a whole tile.",
  "LDL STL": "Uses the thread's stack: a spilled register, or a local array.",
  "ATOMG ATOMS RED REDG": "Updates memory atomically.",
  SHFL: "Exchanges registers between the threads of a warp: a step of a reduction.",
  REDUX: "Reduces a value across a warp.",
  BAR: "Waits for all threads of the program, usually around shared memory.",
  "HMMA IMMA DMMA": "A warp multiplies matrix tiles on the tensor cores.",
  "HGMMA IGMMA QGMMA": "Four warps multiply matrix tiles on the tensor cores, in the background.",
  "UTCHMMA UTCQMMA": "Multiplies matrix tiles on the tensor cores, into tensor memory.",
  "BSSY BSYNC WARPSYNC": "Brings the threads of a warp together again after a branch.",
  BRA: "Jumps.",
  "CALL RET": "Calls or leaves a routine, such as the slow path of a division.",
  EXIT: "Ends the thread.",
  NOP: "Does nothing.",
};

const PTX: Record<string, string> = {
  "ld.param": "Reads one of the kernel's arguments.",
  "ld.global": "Loads from global memory, where tensors are. `.v4` loads four values at once.",
  "st.global": "Stores to global memory, where tensors are. `.v4` stores four values at once.",
  "ld.shared st.shared": "Uses shared memory, which the threads of one program share.",
  "ld.local st.local": "Uses the thread's stack.",
  "ldmatrix stmatrix": "Moves a matrix tile between shared memory and a warp's registers.",
  "cp.async": "Copies between global and shared memory in the background.",
  createpolicy: "Makes the cache hint that `eviction_policy` asks for.",
  mov: "Copies a value. `%tid` is the thread's index, and `%ctaid` the program's.",
  "add sub mul neg abs min max rem": "Arithmetic, in the type that the suffix names.",
  "fma mad": "a × b + c in one step.",
  "mul.wide mad.wide": "Multiplies into a 64-bit result: usually an address from an index.",
  "div.full div.approx": "A fast division, which is not exactly rounded.",
  div: "Divides.",
  ex2: "2 to the power x, approximated. `exp` is built on it.",
  lg2: "The base-2 logarithm, approximated.",
  rcp: "1/x.",
  rsqrt: "1/√x, approximated.",
  "sqrt sin cos tanh": "The function of that name. `.approx` uses the special function unit.",
  "and or xor not shl shr bfe": "Works on bits: often a thread's place in its block, or a mask.",
  prmt: "Picks four bytes from two registers.",
  setp: "Compares, and sets a predicate: often a mask.",
  selp: "Picks one of two values by a predicate, with no branch.",
  cvt: "Converts between number formats.",
  shfl: "Exchanges registers between the threads of a warp: a step of a reduction.",
  redux: "Reduces a value across a warp.",
  "bar barrier": "Waits for other threads of the program, usually around shared memory.",
  "atom red": "Updates memory atomically.",
  mma: "A warp multiplies matrix tiles on the tensor cores.",
  wgmma: "Part of a tensor core product that four warps share.",
  tcgen05: "Part of a tensor core product that uses tensor memory.",
  bra: "Jumps.",
  ret: "Ends the thread.",
};

const AMDGCN: Record<string, string> = {
  "global.load buffer.load": "Loads from global memory, where tensors are.",
  "global.store buffer.store": "Stores to global memory, where tensors are.",
  "ds.read ds.write": "Uses the local data share, which is AMD's shared memory.",
  "ds.bpermute ds.swizzle": "Exchanges registers between lanes: a step of a reduction.",
  scratch: "Uses the thread's stack: a spilled register, or a local array.",
  "s.load": "Loads into scalar registers, usually the kernel's arguments.",
  "s.waitcnt": "Waits until earlier loads have arrived.",
  "s.barrier": "Waits for all threads of the program.",
  "s.endpgm": "Ends the wavefront.",
  "v.mfma": "Multiplies matrix tiles on the matrix cores.",
  "v.exp": "2 to the power x, approximated. `exp` is built on it.",
  "v.cndmask": "Picks one of two values by a mask, with no branch.",
  "v.cmp": "Compares in every lane, and sets a mask.",
  s: "A scalar instruction: it runs once for the whole wavefront.",
  v: "A vector instruction: it runs in each of the wavefront's 64 lanes.",
};

function byName(notes: Record<string, string>): Map<string, string> {
  return new Map(
    Object.entries(notes).flatMap(([names, note]) => names.split(" ").map((name) => [name, note])),
  );
}

const NOTES = new Map([
  ["sass", byName(SASS)],
  ["ptx", byName(PTX)],
  ["amdgcn", byName(AMDGCN)],
]);
const INSTRUCTION = /^\s*(?:@(!?%?\w+)\s+)?([A-Za-z][\w.:]*)(?=[\s;]|$)/;

function lookUp(notes: Map<string, string>, name: string): string {
  const parts = name.split(/[._]/);
  const names = parts.map((_, at) => parts.slice(0, parts.length - at).join("."));
  return names.map((each) => notes.get(each)).find(Boolean) ?? "";
}

/** What the instruction on this line does, or nothing. `Backticks` mark code. */
export function noteOn(stage: string, line: string): string {
  if (stage === "asm") return x86Note(line);
  const notes = NOTES.get(stage);
  const [, predicate, name] = INSTRUCTION.exec(line) ?? [];
  if (!notes || !name || name.endsWith(":")) return "";
  let note = lookUp(notes, name);
  if (!note && stage === "sass" && name.startsWith("U")) {
    note = lookUp(notes, name.slice(1));
    note &&= `${note} The \`U\` form does it once for the whole warp.`;
  }
  const negated = predicate?.startsWith("!");
  const guard = ` Only where \`${predicate?.slice(Number(negated))}\` is ${!negated}.`;
  return note && predicate ? note + guard : note;
}
