"""Takes apart the text of a guard. Probes use this too."""

import re
from dataclasses import dataclass
from typing import Any

from jitscope.report.frames import Guard
from jitscope.report.hiding.variables import without_compared_values
from jitscope.report.privacy import without_home
from jitscope.report.record import GuardId
from jitscope.traces.names import in_user_terms

PLACE = re.compile(r"# ((?:(?!  # ).){1,500}?):(\d{1,9}) in (\S+)")
TENSOR = re.compile(
    r", (?P<type>\w+), DispatchKeySet\((?P<keys>[^)]*)\), (?P<dtype>[\w.]+), device=(?P<device>\w+)"
    r", requires_grad=(?P<requires_grad>\w+), size=(?P<size>\[.*?\]), stride=(?P<stride>\[.*?\])"
)

_DTYPES = {5: "float16", 6: "float32", 7: "float64", 15: "bfloat16"}
_CODE = re.compile(r"""(?:[^#'"]++|'(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+"|['"])*+""")
_HINT = re.compile(r" \(HINT: .*\)$", re.DOTALL)
_TENSOR_REPR = re.compile(r", type=(tensor\(|Parameter containing).*", re.DOTALL)
_FIRST_SOURCE = re.compile(
    r"\b[LG]\['[^']+'\](?:\.(?!size\(|stride\(|storage_|item\()\w+|\[[^]]+\])*"
)
_SELF_CONTAINED = {"TENSOR_MATCH", "ID_MATCH", "TYPE_MATCH", "GLOBAL_STATE", "NO_TENSOR_ALIASING"}
_ROUTINE = re.compile(
    r"_dynamo_\w+_indices|__builtins_dict__|__import_torch|^[^[]*G\['(torch|F|nn)'\]"
    r"|_hooks(_with_kwargs|_always_called)?\b"
    r"|___check_torch_function_mode_stack|_get_current_annotation"
)


@dataclass(frozen=True)
class Check:
    """One condition. A leaf guard of torch's may hold several."""

    kind: str
    code: str
    comment: str


def split_comment(kind: str, part: str) -> Check:
    code = _CODE.match(part)
    assert code
    text = _TENSOR_REPR.sub("", _HINT.sub("", code[0].rstrip()))
    return Check(kind, without_compared_values(text.rstrip()), part[code.end() :])


def guard_of(guard_id: GuardId, source: str, check: Check) -> Guard:
    """With all that its code tells. `source` is torch's path to the value, if it has just one."""
    readable = "" if check.kind in _SELF_CONTAINED else in_user_terms(check.code)
    return Guard(
        guard_id,
        check.kind,
        without_home(check.code),
        subject="" if check.kind == "NO_TENSOR_ALIASING" else subject_of(source, check.code),
        readable=without_home(readable),
        routine=bool(_ROUTINE.search(check.code)),
    )


def subject_of(source: str, code: str) -> str:
    """A shape guard hangs off the root, so it is filed under the first value that it names."""
    named = None if source else _FIRST_SOURCE.search(code)
    return in_user_terms(named[0] if named else source)


def global_settings(state: dict[str, Any]) -> dict[str, object]:
    """From the JSON of a `GLOBAL_STATE` guard."""
    autocast = state.pop("autocast_state", {})
    enabled = zip(autocast.get("enabled", ()), autocast.get("dtype", ()), strict=False)
    dtypes = [_DTYPES.get(dtype, "on") for on, dtype in enabled if on]
    if state.get("default_dtype") in _DTYPES:
        state["default_dtype"] = _DTYPES[state["default_dtype"]]
    return {**state, "autocast": ", ".join(dtypes) or "off"}
