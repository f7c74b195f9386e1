"""The fixes that let a graph into a cache. Most move a duty from torch to the user, and say so."""

import re
from collections.abc import Collection

from jitscope.analysis.fixes import Advice, advise, by_code
from jitscope.analysis.wording import code
from jitscope.report.data import ReportData
from jitscope.report.findings import Fix
from jitscope.report.source import Location

_DOTTED = r"[^\W\d]\w*(?:\.\w+)*"
_LINES_OF_A_CALL = 8
_ALLOW = "torch._functorch.config.autograd_cache_allow_custom_autograd_functions = True"
_EARLY = "torch._functorch.config.force_non_lazy_backward_lowering = True"
_PLAIN = "Write it as a plain function with a `cache_hash`, if a `partial` cannot be pickled."
_USUAL = {
    "force_disable_caches": ("torch.compiler", False, "TORCHINDUCTOR_FORCE_DISABLE_CACHES"),
    "enable_autograd_cache": ("torch._functorch", True, "TORCHINDUCTOR_AUTOGRAD_CACHE"),
    "fx_graph_cache": ("torch._inductor", True, "TORCHINDUCTOR_FX_GRAPH_CACHE"),
    "freezing": ("torch._inductor", False, "TORCHINDUCTOR_FREEZING"),
    "use_runtime_constant_folding": ("torch._inductor", False, ""),
    "optimize_ddp": ("torch._dynamo", False, ""),
}
_COSTS = {
    "freezing": "Without freezing, the compiled code may be slower.",
    "optimize_ddp": "Unsplit, the backward no longer overlaps with the reduction of gradients.",
}
_KEYED_PASS = """\
import inspect
from torch._inductor.custom_graph_pass import {base}

class Keyed({base}):
    def __init__(self, run):
        self.run = run

    def __call__(self, graph):
        return self.run(graph)

    def uuid(self):  # Add what it calls.
        run = self.run
        own = hasattr(run, "__code__")
        code = run if own else run.__call__
        return inspect.getsource(code)

{use}"""
_WRAP = "if callable(yours := {0}):\n    {0} = Keyed(yours)"
_OPTIONS = "the `options` of `torch.compile` (or `--option`)"
_ABOUT_OPTIONS = "# `options` is the dict that you give to torch.compile.\n"
_MARKED = "unsafe_marked_cacheable_functions"

AUTOGRAD_FUNCTION = advise(
    "Torch refuses those by default, though it would notice a change in one.",
    by_code(f"Set {code(_ALLOW)}.", _ALLOW),
)
NO_BACKWARD = advise(
    "",
    "If you need no gradients, call it under `torch.no_grad()`.",
    by_code(f"Set {code(_EARLY)}, which compiles the backward at once.", _EARLY),
)


def for_setting(name: str, options: Collection[str] | None) -> Advice:
    """`options` names those given to `torch.compile`, which a log does not tell."""
    if name not in _USUAL:
        return Advice()
    module, value, variable = _USUAL[name]
    path = f"aot_inductor.{name}" if name == "use_runtime_constant_folding" else name
    if path in (options or ()):
        text = f"Set {code(f'{path}={value}')} in {_OPTIONS}, which override the global setting."
        setup = f"{_ABOUT_OPTIONS}options[{path!r}] = {value}"
        return advise(_COSTS.get(name, ""), Fix(text, setup=setup, triable=True, option=path))
    python = f"{module}.config.{path} = {value}"
    note = f"{code(variable)} in the environment sets it too." if variable else ""
    if options is None and module in ("torch._inductor", "torch.compiler"):
        note += " If the `options` of `torch.compile` set it, change it there instead."
    fix = Fix(f"Set {code(python)}.", setup=python, triable=True)
    return advise(f"{note} {_COSTS.get(name, '')}".strip(), fix)


def for_function(module: str, name: str, options: Collection[str] | None) -> Advice:
    path = f"{module}.{name}"
    duty = f"and change that version whenever {code(name)} changes."
    if _MARKED in (options or ()):
        entry = f'{path!r}: "1"'
        text = f"Add {code(entry)} to {code(_MARKED)} in {_OPTIONS}, {duty}"
        setup = f"{_ABOUT_OPTIONS}options[{_MARKED!r}] |= {{{entry}}}"
        fix = Fix(text, setup=setup, triable=True, option=_MARKED)
    else:
        python = f'torch._inductor.config.{_MARKED}[{path!r}] = "1"'
        fix = by_code(f"Set {code(python)}, {duty}", python)
    if module.startswith("torch."):
        return advise("", fix)
    return advise("", fix, "Let Dynamo trace it, without `allow_in_graph`.")


def for_operator(name: str) -> Advice:
    if not name.isidentifier():
        return Advice()
    python = f"torch.ops.higher_order.{name}._cacheable = True"
    text = f"Set {code(python)}, a private switch. Torch does not vouch for that, so use `--check`."
    return advise("", "Move that call out of the compiled function.", by_code(text, python))


def for_pass(setting: str, options: Collection[str] | None) -> Advice:
    base = "CustomSchedulerPass" if "fusion" in setting else "CustomGraphPass"
    text = f"Make it a {code(base)}, whose `uuid()` changes whenever its code does."
    if setting in (options or ()):
        text += f" Give that as {code(setting)} in {_OPTIONS}."
        setup = _KEYED_PASS.format(
            base=base, use=_ABOUT_OPTIONS + _WRAP.format(f"options[{setting!r}]")
        )
        return advise("", Fix(text, setup=setup, triable=True, option=setting))
    use = "from torch._inductor import config\n" + _WRAP.format(f"config.{setting}")
    setup = _KEYED_PASS.format(base=base, use=use) if setting else ""
    return advise("", Fix(text, setup=setup, triable=bool(setup)))


def for_context_function(at: Location | None, report: ReportData) -> Advice:
    found = re.search(rf"context_fn\s*=\s*({_DOTTED})\s*[,)\n]", _call_at(at, report) if at else "")
    text = "Give it a `cache_hash`, and change that whenever its policy changes."
    if not found or found[1].startswith("self."):
        return advise("", text)
    return advise("", Fix(text, setup=f'{found[1]}.cache_hash = "1"', triable=True), _PLAIN)


def _call_at(at: Location, report: ReportData) -> str:
    last = at.span.end_line if at.span else at.line + _LINES_OF_A_CALL
    excerpts = (each for file in report.files if file.name == at.file for each in file.excerpts)
    numbered = (pair for each in excerpts for pair in enumerate(each.lines, each.first_line))
    return "".join(f"{line}\n" for number, line in numbered if at.line <= number <= last) or at.text
