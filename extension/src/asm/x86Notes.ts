/** A short note on each common x86 instruction. */

/** These end in `ps`, `pd`, `ss` or `sd`, which says what they work on. */
const FLOATING: [RegExp, string][] = [
  [/^add$/, "Adds"],
  [/^sub$/, "Subtracts"],
  [/^mul$/, "Multiplies"],
  [/^div$/, "Divides"],
  [/^sqrt$/, "Takes the square root of"],
  [/^rsqrt(14)?$/, "Estimates 1/√x for"],
  [/^rcp(14)?$/, "Estimates 1/x for"],
  [/^max$/, "Keeps the larger value, or the last operand if either is NaN, for"],
  [/^min$/, "Keeps the smaller value, or the last operand if either is NaN, for"],
  [/^fmadd\d+$/, "Computes a × b + c, rounded once, for"],
  [/^fmsub\d+$/, "Computes a × b − c, rounded once, for"],
  [/^fnmadd\d+$/, "Computes c − a × b, rounded once, for"],
  [/^fnmsub\d+$/, "Computes −a × b − c, rounded once, for"],
  [/^(round|rndscale)$/, "Rounds, in the way that the constant chooses,"],
  [/^cmpunord\w*$/, "Makes a mask of where there is a NaN in"],
  [/^cmp\w*$/, "Makes a mask by comparing"],
  [/^u?comi$/, "Sets the flags for a jump by comparing"],
  [/^and$/, "Keeps the bits that both operands have, as for `abs` or a mask, in"],
  [/^andn$/, "Keeps the bits that one operand has and the other lacks in"],
  [/^or$/, "Keeps the bits that either operand has in"],
  [/^xor$/, "Flips bits, as for negating, in"],
  [/^mov[au]?$/, "Copies, loads or stores"],
  [/^maskmov$/, "Loads or stores just the lanes that a mask picks, as for a tail, of"],
  [/^blend[vm]$/, "Picks by a mask, as `where` does, between two operands of"],
  [/^blend$/, "Picks by the bits of a constant between two operands of"],
  [/^(shuf|permil|perm|perm[it]2|unpck[lh]|mov[lh]+)$/, "Rearranges the lanes of"],
  [/^hadd$/, "Adds neighbouring lanes of"],
  [/^movmsk$/, "Gathers into an integer the sign bits of"],
  [/^gather[dq]$/, "Loads from a separate address for each lane"],
];

const OTHERS: [RegExp, string][] = [
  [/^v?(broadcast|pbroadcast)/, "Copies one value into every lane of a vector."],
  [/^v?movdq[au]/, "Copies, loads or stores a whole vector of integers or bits."],
  [/^v?mov[dq]$/, "Moves one value between a vector's first lane and a register or memory."],
  [/^v?mov(s[lh]|d)dup$/, "Copies every other lane over its neighbour."],
  [/^v?pmaskmov/, "Loads or stores just the lanes that a mask picks."],
  [/^v?(insert|pinsr)/, "Puts a value into a part of a vector."],
  [/^v?(extract|pextr)/, "Takes a part out of a vector."],
  [/^v?(perm|pshuf|shuf|punpck|palignr|align|ps[lr]ldq)/, "Rearranges the lanes of vectors."],
  [/^v?cvt/, "Converts between number formats. The `2` in its name reads as “to”."],
  [/^v?pmov[sz]x/, "Widens each integer of a vector."],
  [/^v?pack/, "Narrows the integers of two vectors into one, clamping those that do not fit."],
  [/^v?padd/, "Adds vectors of integers."],
  [/^v?psub/, "Subtracts vectors of integers."],
  [/^v?pmul/, "Multiplies vectors of integers."],
  [/^v?p(min|max)/, "Keeps the smaller or larger integer in each lane."],
  [/^v?pcmp/, "Compares vectors of integers, and makes a mask."],
  [/^v?ps(ll|rl|ra)/, "Shifts the bits of each integer in a vector."],
  [/^v?p(andn?|or|xor)[dq]?$/, "Combines two vectors bit by bit."],
  [/^vpternlog/, "Any bitwise function of three vectors, given as a truth table."],
  [/^v?pblend/, "Picks each lane from one of two vectors."],
  [/^v?p?test/, "Sets the flags by the bits that two operands share, and changes neither."],
  [/^vzeroupper$/, "Clears the upper parts of the vector registers, which would slow older code."],
  [/^k[a-z]+$/, "Works on AVX-512's mask registers, which have one bit for each lane."],
  [/^mov(abs)?$/, "Copies, loads or stores an integer or an address."],
  [/^mov[sz]x/, "Copies an integer into a wider register."],
  [/^(cdqe?|cqo)$/, "Widens a signed integer, often ahead of a division."],
  [/^cmov/, "Copies only if the last comparison says so, with no jump."],
  [/^set/, "Turns the result of the last comparison into 0 or 1."],
  [/^lea$/, "Works out an address, or any such sum, without touching memory."],
  [/^(add|inc)$/, "Adds integers: often the step of an index or a pointer."],
  [/^(sub|dec)$/, "Subtracts integers."],
  [/^i?mulx?$/, "Multiplies integers: often an index by a stride."],
  [/^i?div$/, "Divides integers, which is slow, and gives the remainder too."],
  [/^neg$/, "Negates an integer."],
  [/^(and|andn|or|xor|not)$/, "Works on an integer bit by bit."],
  [/^(sh[lr]|sa[lr])x?$/, "Shifts bits, which multiplies or divides by a power of two."],
  [/^cmp$/, "Compares two integers, and sets the flags for a jump."],
  [/^jmp$/, "Jumps, always."],
  [/^jn?p$/, "Jumps by whether the last comparison of floats met a NaN."],
  [/^j[a-z]+$/, "Jumps if the flags say so. A jump upward usually repeats a loop."],
  [/^push$/, "Saves a value on the stack."],
  [/^pop$/, "Takes a saved value back from the stack."],
  [/^leave$/, "Gives up this function's part of the stack."],
  [/^ret$/, "Returns to the caller."],
  [/^endbr64$/, "Marks a place where an indirect jump may land. It computes nothing."],
  [/^prefetch/, "Asks for memory to be brought into the cache ahead of its use."],
  [/^rep$/, "Copies or fills a run of memory."],
  [/^lock$/, "Changes memory in one step, which no other thread can interrupt."],
];

const CALLS: [RegExp, string][] = [
  [/^Sleef_/, "Calls SLEEF, the library that has torch's vector forms of `exp`, `sin` and others."],
  [/^(GOMP_parallel|__kmpc_fork_call)/, "Has OpenMP run the outlined function on every thread."],
  [/barrier/, "Waits until every thread has come this far."],
  [/^(omp_|GOMP_|__kmpc_)/, "Asks OpenMP about the threads, or for this thread's share."],
  [/^(exp|log|sin|cos|tan|erf|pow|sqrt)\w{0,3}$/, "Calls the C library, for one number."],
  [/./, "Calls a function."],
];

const BITS = { zmm: 512, ymm: 256, xmm: 128 };
const ZEROING = /^v?p?xor\w* +(?:\w+, )?(\w+), \1$/;

function operandsText(suffix: string, line: string): string {
  const [isPacked, bits] = [suffix[0] === "p", suffix[1] === "s" ? 32 : 64];
  if (!isPacked) return `a single float${bits}`;
  const [, width = 128] = Object.entries(BITS).find(([name]) => line.includes(name)) ?? [];
  return `${width / bits} float${bits} values at once`;
}

/** What the instruction on this line does, or nothing. `Backticks` mark code. */
export function x86Note(line: string): string {
  const [, name = "", operands = ""] = /^\s+([a-z]\w*) *(.*)/.exec(line) ?? [];
  const among = (notes: [RegExp, string][], word: string) =>
    notes.find(([pattern]) => pattern.test(word))?.[1];
  if (name === "call") return among(CALLS, operands) ?? "";
  if (ZEROING.test(line.trim())) return "Sets a register to zero: any value xor itself is 0.";
  const [, stem = "", suffix = ""] = /^v?(\w+)([ps][sd])$/.exec(name) ?? [];
  const verb = among(FLOATING, stem);
  const note = verb ? `${verb} ${operandsText(suffix, operands)}.` : (among(OTHERS, name) ?? "");
  const mask = /\{(k\d)\}/.exec(operands)?.[1];
  return note && mask ? `${note} Only in the lanes that \`${mask}\` picks.` : note;
}
