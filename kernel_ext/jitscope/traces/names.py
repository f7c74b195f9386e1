"""Torch's names for values, functions and files, in the user's terms. Probes use these too."""

import functools
import re

_ADDRESS = re.compile(r" at 0x[0-9a-f]+")
_SCOPE = re.compile(r"""\b[LG]\[(['"])(.+?)\1\]""")
_LOCAL = re.compile(r"""\bL\[(['"])(.+?)\1\]""")
_BUILTIN = re.compile(r"__builtins_dict___\d+\['(\w+)'\]")
_IMPORT = re.compile(r"__import_(\w+)")
_MODULE_MEMBER = re.compile(r"\._(?:modules|parameters|buffers)\['([^']+)'\]")
_NUMBER_AS_TENSOR = re.compile(r"___(?:as_tensor|from_numpy)\((.+?)\)(\.item\(\))?")
_GETATTR = re.compile(r"getattr\(([^(),]+), '([^']+)'\)")
_MEMBER = re.compile(r"(?:\.__dict__)?(?:\._(?:modules|parameters|buffers))?\['?([\w.-]+)'?\]")
_CONTAINER = re.compile(r"\.(?:_modules|_parameters|_buffers|_orig_mod)\b")
_VARIABLE = re.compile(r"(?<=\benviron)\._data\[b(?=['\"])")
_DIMENSION = re.compile(r"\.(size|stride)\(\)\[(\d+)\]")

RESUME_NAME = re.compile(r"torch_dynamo_resume_in_(.+)_at_(\d{1,9})")
PLUMBING_PATH = re.compile(
    r"torch[/\\](_dynamo[/\\]|nn[/\\]modules[/\\]module\.py|utils[/\\]_contextlib\.py"
    r"|_higher_order_ops[/\\]|_ops\.py|_library[/\\]"
    r"|_jit_internal\.py|_compile\.py|overrides\.py|utils[/\\]_(cxx_)?pytree\.py)"
)
"""Torch's own dispatch code, which tells a reader nothing."""


def without_scope(text: str) -> str:
    """Locals by their bare names, as torch writes them in a recompile reason."""
    return _LOCAL.sub(r"\2", text)


@functools.lru_cache(maxsize=4096)
def in_user_terms(text: str) -> str:
    """`L['self']._modules['fc'].weight.size()[0]` becomes `self.fc.weight.size(0)`."""
    text = _SCOPE.sub(r"\2", text)
    text = _BUILTIN.sub(r"\1", text)
    text = _IMPORT.sub(lambda found: found[1].replace("_dot_", "."), text)
    text = _MODULE_MEMBER.sub(r".\1", text)
    text = _VARIABLE.sub("[", text)
    text = _NUMBER_AS_TENSOR.sub(r"\1", text)
    return _DIMENSION.sub(r".\1(\2)", text)


@functools.lru_cache(maxsize=4096)
def dotted(source: str) -> str:
    """`L['self']._modules['h'][1]` as `self.h.1`."""
    path, count = in_user_terms(source), 1
    while count:
        path, count = _GETATTR.subn(r"\1.\2", path)
    return _CONTAINER.sub("", _MEMBER.sub(r".\1", path))


@functools.lru_cache(maxsize=1024)
def given_name(name: str) -> str:
    """The name that the user gave a function, also for a piece that resumes it after a break."""
    while resumed := RESUME_NAME.fullmatch(name):
        name = resumed[1]
    return name


def without_addresses(text: str) -> str:
    return _ADDRESS.sub("", text)
