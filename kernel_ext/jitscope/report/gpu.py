"""GPUs that code was generated for, and how a Triton kernel is launched on one."""

from jitscope.report.record import Record


class Target(Record):
    """A GPU. `name` is what graphs and kernels call it, such as `sm_90` or `sm_89:128`.

    Code for a target that was not `present` never ran on a GPU. `failures` say why some is missing.
    With `is_cpu`, it is instead a CPU with one instruction set, such as `avx512`.
    """

    name: str
    card: str
    present: bool = False
    failures: tuple[str, ...] = ()
    is_cpu: bool = False
    multiprocessors: int = 0
    """Zero where it is not known."""


class LaunchConfig(Record):
    """One way to launch a kernel. `settings` are its compile-time constants, such as `XBLOCK`.

    `grid` counts programs along each axis. It holds formulas where sizes are dynamic, and is empty
    when unknown.
    """

    settings: tuple[tuple[str, str], ...]
    warps: int
    stages: int
    grid: tuple[str, ...] = ()

    def __str__(self) -> str:
        parts = (*self.settings, ("num_warps", self.warps), ("num_stages", self.stages))
        return ", ".join(f"{name}={value}" for name, value in parts)


class Resources(Record):
    """What the machine code needs: registers and spills per thread, shared memory per program.

    The stack holds spilled registers, and the local arrays of a few maths routines.
    `shared_limit` is the most that the device grants to a program.
    """

    registers: int
    spill_bytes: int
    stack_bytes: int
    shared_bytes: int
    shared_limit: int
    scalar_registers: int | None = None


class Launch(Record):
    """A Triton kernel's configs, which are complete once it is lowered.

    `chosen` is the config that a real GPU ran, and `lowered` the one that the kernel's listings and
    `resources` belong to. `error` says why it could not be lowered. `recipe` names the kernel to
    the process that generated it.
    """

    recipe: str
    configs: tuple[LaunchConfig, ...] = ()
    chosen: int | None = None
    lowered: int | None = None
    resources: Resources | None = None
    error: str = ""
