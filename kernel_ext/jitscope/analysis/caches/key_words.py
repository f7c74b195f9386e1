"""Names the parts in which two cache keys differ."""

import re
from collections.abc import Iterator, Mapping, Sequence

from jitscope.analysis.wording import code
from jitscope.report.caches import KeyChange, KeyPart

Parts = Mapping[str, KeyPart]

_INDEXED = re.compile(r"(\w+)\[(.*)\]")
_MEANINGS = {
    "gm": "the graph",
    "torch_version": "torch's version or source",
    "cache_key_tag": "`torch.compiler.config.cache_key_tag`",
    "cpp_runtime_thread_count": "the number of CPU threads",
    "cuda_matmul_settings": "the precision of matrix products",
    "deterministic_algorithms": "`torch.use_deterministic_algorithms`",
    "deterministic_algorithms_settings": "`torch.use_deterministic_algorithms`",
    "default_dtype": "the default dtype",
    "default_cuda_device_index": "the current GPU",
    "grad_enabled": "whether gradients are enabled",
    "disable_amp": "whether autocast is on",
    "autocast_state": "the dtype of autocast",
    "aot_config": "the names of the inputs, or which of them are parameters",
    "autograd_config": "a setting in `torch._functorch.config`",
    "inputs_to_check": "which inputs are checked for alignment",
    "provenance_tracking_level": "Inductor's provenance tracking level",
    "sac_context_fn_hashes": "the `cache_hash` of a checkpoint's `context_fn`",
    "user_defined_triton_source": "the source of a Triton kernel",
    "triton_kernel_source_codes": "the source of a Triton kernel",
    "system_info": "the machine",
    "system_info[device]": "the GPU",
    "system_info[version]": "the version of Triton or CUDA",
    "fx_kwargs[cudagraphs]": "whether CUDA graphs are used",
    "fx_kwargs[is_inference]": "whether no gradient is needed",
    "fx_kwargs[static_input_idxs]": "which inputs keep their address",
}
_MODULES = {
    "inductor_config": "torch._inductor.config",
    "inductor_config_comms": "torch._inductor.config_comms",
    "autograd_config": "torch._functorch.config",
}
_MEMBERS = {
    "cuda_matmul_settings": (
        "torch.backends.cuda.matmul.fp32_precision",
        "torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction",
        "torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction",
    ),
    "deterministic_algorithms_settings": (
        "torch.use_deterministic_algorithms",
        "torch.is_deterministic_algorithms_warn_only_enabled()",
        "torch.utils.deterministic.fill_uninitialized_memory",
    ),
}
"""The parts that are tuples of settings."""
_FIELDS = {
    "stride": "strides",
    "requires_grad": "`requires_grad`",
    "is_inference": "inference mode",
}
_FOLLOW_THE_SHAPE = ("stride", "memory_format", "storage_bytes")
_LOOKS_THE_SAME = (
    "the hash of inputs that look the same (on Python 3.11, it depends on whether "
    "`multiprocessing` was imported before torch)"
)
_ABSENT = "absent"


def key_changes(
    before: Parts, after: Parts, inputs: Sequence[str], versions: tuple[str, str]
) -> tuple[KeyChange, ...]:
    """Causes come before their effects: settings, then inputs, then the graph."""
    names = [name for name in {**after, **before} if _differs(before.get(name), after.get(name))]
    if "torch_version" in names:  # Hundreds of settings come and go with it.
        sides = versions if versions[0] != versions[1] else ("", "")
        return (KeyChange("torch's version" if sides[0] else _MEANINGS["torch_version"], *sides),)
    names = _most_exact(names, before, after)
    found = [
        change
        for name in sorted(names, key=_rank)
        for change in _changes(name, before.get(name), after.get(name), inputs)
    ]
    counts = [sum(name.startswith("example_inputs[") for name in side) for side in (before, after)]
    if counts[0] != counts[1]:
        found.append(KeyChange("the number of inputs", *map(str, counts)))
    return tuple({each.what: each for each in reversed(found)}.values())[::-1]


def _differs(old: KeyPart | None, new: KeyPart | None) -> bool:
    return old is None or new is None or old.digest != new.digest


def _most_exact(names: list[str], before: Parts, after: Parts) -> list[str]:
    """Only a live report spells out AOTAutograd's settings, and a hash repeats its parts."""
    spelt = "autograd_config["
    if not all(any(name.startswith(spelt) for name in side) for side in (before, after)):
        names = [name for name in names if not name.startswith(spelt)]
    for whole, start in (("autograd_config", spelt), ("system_info[hash]", "system_info[")):
        if any(name.startswith(start) and name != whole for name in names):
            names = [name for name in names if name != whole]
    if any(name == "gm" or name.startswith("example_inputs") for name in names):
        names = [name for name in names if name != "aot_config"]
    if sum(n.startswith("example_inputs[") for n in before.keys() ^ after.keys()):
        names = [name for name in names if not name.startswith("example_inputs[")]
    return names


def _rank(name: str) -> int:
    starts = ("example_inputs", "gm", "fx_kwargs", "inputs_to_check")
    return next((rank for rank, start in enumerate(starts, 1) if name.startswith(start)), 0)


def _changes(
    name: str, old: KeyPart | None, new: KeyPart | None, inputs: Sequence[str]
) -> Iterator[KeyChange]:
    indexed = _INDEXED.fullmatch(name)
    family, index = indexed.groups() if indexed else (name, "")
    sides = [each.text if each else _ABSENT for each in (old, new)]
    if family == "example_inputs" and index.isdecimal():
        label = next(iter(inputs[int(index) :]), "")
        yield from _input_changes(f"the input {code(label)}" if label else f"input {index}", *sides)
        return
    if members := list(_member_changes(_MEMBERS.get(name, ()), *sides)):
        yield from members
        return
    if family not in _MODULES and any(side.startswith("(") and "," in side for side in sides):
        sides = ["", ""]  # Its members have no names that would make sense of them.
    if family in _MODULES and index:
        what = code(f"{_MODULES[family]}.{index}")
    elif "custom" in family and "pass" in family:
        what = f"the `uuid()` of the pass in {code(family)}"
    else:
        what = _MEANINGS.get(name) or _MEANINGS.get(family) or code(name)
    yield KeyChange(what, *sides) if all(sides) and sides[0] != sides[1] else KeyChange(what)


def _member_changes(names: Sequence[str], before: str, after: str) -> Iterator[KeyChange]:
    old, new = (side.strip("()").split(", ") for side in (before, after))
    if len(old) == len(new) == len(names):
        rows = zip(names, old, new, strict=True)
        yield from (KeyChange(code(name), one, other) for name, one, other in rows if one != other)


def _input_changes(subject: str, before: str, after: str) -> Iterator[KeyChange]:
    if not ("dtype=" in before and "dtype=" in after):
        yield KeyChange(subject, before, after) if before != after else KeyChange(subject)
        return
    old, new = (dict(f.partition("=")[::2] for f in side.split("; ")) for side in (before, after))
    fields = [each for each in {**old, **new} if old.get(each) != new.get(each)]
    if "shape" in fields or "stride" in fields:
        fields = [
            each for each in fields if each not in _FOLLOW_THE_SHAPE[("shape" not in fields) :]
        ]
    for field in fields:
        usual = "False" if field.startswith(("is_", "requires_")) else "the usual"
        what = f"the {_FIELDS.get(field, field.replace('_', ' '))} of {subject}"
        yield KeyChange(what, old.get(field, usual), new.get(field, usual))
    if not fields:
        yield KeyChange(_LOOKS_THE_SAME if "memory_format" in new else subject)
