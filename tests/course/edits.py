"""The changes that a lesson's text invites. Each runs as a cell of its own, after the lesson."""

from typing import NamedTuple


class Edit(NamedTuple):
    lesson: str
    name: str
    cell: str
    old: str
    new: str
    on_demand: bool = False

    def add_to(self, lesson):
        lesson.add(self.name, lesson.edited(self.cell, self.old, self.new))


ARANGE = "torch.tensor(list(range(h.shape[0])))", "torch.arange(h.shape[0])"
EMULATE = "--check", "--check --option emulate_precision_casts=True"
EDITS = [
    Edit("guards", "dynamic-at-once", "shapes", "eager", "eager --dynamic"),
    Edit("triton", "amd", "reduction", "h100", "mi300x", on_demand=True),
    Edit("dynamic_shapes", "arange", "constant", *ARANGE),
    Edit("wrong_numbers", "emulated", "cast", *EMULATE),
    Edit("wrong_numbers", "clamped", "nan", "v.sqrt()", "v.clamp(min=1e-12).sqrt()"),
    Edit("export", "shape", "specialised", "len(x)", "x.shape[0]"),
    Edit("export", "auto", "specialised", "{0: batch}", "{0: Dim.AUTO}"),
    *(
        Edit("assembly", f"{cell}-{isa}", cell, "--asm", f"--asm --target {isa}", on_demand=True)
        for isa in ("avx2", "avx512")
        for cell in ("vector", "scalar", "exercise", "solved")
    ),
]
