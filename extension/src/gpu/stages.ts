/** The stages below Triton and C++, and the words for a kernel's launch. */
import type { Kernel, Launch, LaunchConfig, Resources } from "../report/generated";
import { bytes, counted } from "../report/wording";

export interface Stage {
  label: string;
  meaning: string;
}

export const STAGES: Record<string, Stage> = {
  ttir: { label: "TTIR", meaning: "Triton IR: operations on whole blocks, for any GPU" },
  ttgir: {
    label: "TTGIR",
    meaning: "Triton GPU IR: the same, with layouts that say which thread holds which element",
  },
  llir: { label: "LLVM", meaning: "LLVM IR: what a single thread does" },
  ptx: { label: "PTX", meaning: "NVIDIA's portable assembly, with as many registers as it likes" },
  sass: { label: "SASS", meaning: "The machine code that this NVIDIA GPU runs" },
  amdgcn: { label: "AMDGCN", meaning: "The machine code that this AMD GPU runs" },
  asm: { label: "Assembly", meaning: "The machine code that the C++ compiler made for the CPU" },
};

export type TritonKernel = Kernel & { launch: Launch };

export function isTriton(kernel: Kernel | undefined): kernel is TritonKernel {
  return !!kernel?.launch;
}

export function stagesOf({ launch, build, target }: Kernel): string[] {
  return launch ? stagesFor(target) : build ? ["asm"] : [];
}

function stagesFor(target: string): string[] {
  return ["ttir", "ttgir", "llir", ...(target.startsWith("gfx") ? ["amdgcn"] : ["ptx", "sass"])];
}

/** The stage of this target that is most like `stage`, so that targets compare. */
export function counterpart(stage: string, target: string): string {
  const own = stagesFor(target);
  return stage in STAGES && !own.includes(stage) ? (own.at(-1) as string) : stage;
}

export function settingsText({ settings }: LaunchConfig): string {
  return settings.map(([name, value]) => `${name}=${value}`).join(", ");
}

export function configText(config: LaunchConfig): string {
  const stages = config.stages > 1 && counted(config.stages, "stage");
  return [settingsText(config), counted(config.warps, "warp"), stages].filter(Boolean).join(", ");
}

/** Such as `32 × 4`. An axis of one at the end says nothing. */
export function gridText({ grid }: LaunchConfig): string {
  const used = grid.slice(0, Math.max(1, grid.findLastIndex((size) => size !== "1") + 1));
  return used.join(" × ") || "unknown";
}

export interface Figure {
  value: string;
  name: string;
  meaning: string;
  isCostly?: boolean;
}

export function figures(resources: Resources): Figure[] {
  const { registers, scalar_registers, shared_bytes, shared_limit, spill_bytes } = resources;
  const scalars = scalar_registers === null ? "" : `, and ${scalar_registers} scalar ones per warp`;
  const isTooMuch = shared_bytes > shared_limit;
  return [
    {
      value: String(registers),
      name: "registers",
      meaning: `Registers per thread${scalars}. The more it needs, the fewer threads run at once.`,
    },
    {
      value: bytes(shared_bytes),
      name: "shared",
      meaning: `Shared memory per program. This GPU grants ${bytes(shared_limit)}${isTooMuch ? ", so it would refuse this launch" : ""}.`,
      isCostly: isTooMuch,
    },
    {
      value: spill_bytes ? bytes(spill_bytes) : "no",
      name: spill_bytes ? "spilled" : "spills",
      meaning: `Values that found no register go to the thread's stack, in slow memory. The stack takes ${bytes(resources.stack_bytes)}.`,
      isCostly: spill_bytes > 0,
    },
  ];
}
