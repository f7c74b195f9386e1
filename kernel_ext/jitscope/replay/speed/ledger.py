"""Books every moment of one call to an account, by tracing Python's frames and autograd's nodes.

The time inside the tracer is left out. What the interpreter spends on calling it is measured
beforehand, and taken off each entry.
"""

import bisect
import functools
import linecache
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Container
from time import perf_counter
from types import CodeType, FrameType
from typing import Any, Literal, NamedTuple

import torch

from jitscope.hooks import compat
from jitscope.hooks.paths import kind_of_path
from jitscope.probes import stacks
from jitscope.probes.dynamo.stance import is_graph_call
from jitscope.sequences import reach

Kind = Literal["guards", "entry", "prefix", "rewritten", "graph", "launch", "operators", "python"]
"""Torch's wrapper is the `entry`. Dynamo's `rewritten` code calls a `graph`, and is a `prefix` if
Python's own work follows. In the graph, Inductor makes each `launch`, or else `operators` run."""

_LAUNCH = re.compile(r"(?:\w+ = )?(?:cpp_\w+\(|\w+\.run\(|extern_kernels\.|torch\.ops\.|aten\.)")
_MODELS = re.compile(r"torch[/\\](nn|optim)[/\\]")
_CALIBRATION_CALLS = 300


class Line(NamedTuple):
    code: CodeType
    number: int

    def __hash__(self) -> int:
        """Code that Dynamo has rewritten can hold constants that have no hash."""
        return hash((id(self.code), self.number))


class Account(NamedTuple):
    """`lines` are those of the Python that is running, outermost first."""

    kind: Kind
    lines: tuple[Line, ...] = ()
    is_backward: bool = False
    file: str = ""
    launch: str = ""


class Ledger:
    """`unbroken` has the ids of the rewritten code that is known to end with its graph."""

    def __init__(self, synchronize: Callable[[], None], unbroken: Container[int]) -> None:
        from torch._dynamo.utils import orig_code_map

        self._synchronize, self._unbroken = synchronize, unbroken
        self._rewritten = orig_code_map.values
        self._callers: dict[int, set[int]] = defaultdict(set)
        """The lines that call rewritten code. They are known after the first run."""
        self._entries: list[tuple[Account, float, int]] = []
        self._account, self._since, self._last_step = Account("entry"), 0.0, 0
        for ours in (Ledger._called, Ledger._stepped, Ledger._node_runs):
            compat.set_frame_action(ours.__code__, "SKIP")
        self.toll = min(self._measured_toll() for _ in range(3))

    def watch(self, call: Callable[[], Any]) -> Any:
        earlier, self._account = sys.gettrace(), Account("entry")
        sys._getframe().f_trace_opcodes = True  # Or else Python 3.12 reports none in any frame.
        self._last_step, self._since = len(self._entries), perf_counter()
        sys.settrace(self._called)
        try:
            return call()
        finally:
            sys.settrace(earlier)
            self._book()

    def take(self) -> tuple[dict[Account, float], Counter[Account]]:
        """The seconds of each account, and its number of entries."""
        totals: dict[Account, float] = defaultdict(float)
        for account, seconds, _ in self._entries:
            totals[account] += max(0.0, seconds - self.toll)
        counts = Counter(account for account, _, _ in self._entries)
        self._entries.clear()
        return totals, counts

    def _measured_toll(self) -> float:
        self.watch(_idle)
        times = sorted(seconds for _, seconds, _ in self._entries)
        self._entries.clear()
        return times[len(times) // 2]

    def _book(self) -> None:
        self._synchronize()
        seconds = perf_counter() - self._since
        self._entries.append((self._account, seconds, torch.autograd._get_sequence_nr()))

    def _called(self, frame: FrameType, _event: str, _argument: Any) -> Any:
        self._book()
        outer, code, tracer = self._account, frame.f_code, None
        if id(code) in self._rewritten:
            self._rebook_as_guards(frame)
        inner = self._entering(frame, outer)
        if inner or id(code) in self._callers:
            self._account = inner or outer
            if inner and outer.kind == "prefix" and inner.kind == "graph":
                outer = outer._replace(kind="python")
            follows_lines = inner is not None and _has_own_lines(frame, inner)
            frame.f_trace_lines = follows_lines or id(code) in self._callers
            tracer = functools.partial(self._stepped, outer, follows_lines)
        self._since = perf_counter()
        return tracer

    def _entering(self, frame: FrameType, outer: Account) -> Account | None:
        """None if the frame's time is its caller's."""
        code, kind = frame.f_code, outer.kind
        if id(code) in self._rewritten:
            has_graph = any(name.startswith("__compiled_fn") for name in code.co_names)
            own: Kind = "rewritten" if id(code) in self._unbroken else "prefix"
            return Account(own if has_graph else "python", _lines_with(outer, frame))
        if kind in ("prefix", "rewritten"):
            return outer._replace(kind="graph") if is_graph_call(frame) else None
        is_torchs = stacks.is_plumbing(code) or kind_of_path(code.co_filename) == "torch"
        if kind == "graph":
            if _is_generated(frame):
                return outer._replace(file=code.co_filename)
            is_aside = is_torchs or kind_of_path(code.co_filename) == "library"
            return None if is_aside else outer._replace(kind="operators")
        if kind in ("launch", "operators"):
            return None
        if code.co_name == "compile_wrapper":
            return outer._replace(kind="entry")
        if code.co_name == "_engine_run_backward":
            self._follow_nodes(frame.f_locals["t_outputs"])
            return outer._replace(is_backward=True)
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        is_pythons = package in sys.stdlib_module_names
        if is_pythons or (is_torchs and (kind == "python" or not _is_model(code))):
            return None
        return Account("python", _lines_with(outer, frame), outer.is_backward)

    def _stepped(
        self, outer: Account, follows_lines: bool, frame: FrameType, event: str, _argument: Any
    ) -> None:
        self._book()
        account, code, line = self._account, frame.f_code, frame.f_lineno
        if event == "return":
            self._account = outer
        elif event == "line":
            frame.f_trace_opcodes = line in self._callers.get(id(code), ())
            if follows_lines and account.file:
                text = linecache.getline(account.file, line).strip()
                launch = text if _LAUNCH.match(text) else ""
                kind: Kind = "launch" if launch else "graph"
                self._account = account._replace(kind=kind, launch=launch)
            elif follows_lines and account.lines:
                self._account = account._replace(lines=(*account.lines[:-1], Line(code, line)))
        if frame.f_trace_opcodes or id(code) in self._rewritten:
            self._last_step = len(self._entries)
        self._since = perf_counter()

    def _rebook_as_guards(self, frame: FrameType) -> None:
        """They ran between the caller's last instruction and this frame's first."""
        if caller := frame.f_back:
            self._callers[id(caller.f_code)].add(caller.f_lineno)
        start = self._last_step if caller and caller.f_trace_opcodes else len(self._entries) - 1
        self._entries[start:] = [(Account("guards"), s, n) for _, s, n in self._entries[start:]]

    def _follow_nodes(self, roots: Any) -> None:
        """A node's sequence number tells the account that was open when it was made."""
        numbers = [number for _, _, number in self._entries]

        def earlier(node: Any) -> Any:
            return (each for each, _ in node.next_functions if each)

        for node in reach(filter(None, (getattr(e, "grad_fn", None) for e in roots)), earlier):
            place = bisect.bisect_right(numbers, node._sequence_nr())
            if 0 < place < len(numbers):
                account = self._entries[place][0]._replace(is_backward=True)
                node.register_prehook(functools.partial(self._node_runs, account))

    def _node_runs(self, account: Account, _gradients: Any) -> None:
        self._account = account


def _lines_with(outer: Account, frame: FrameType) -> tuple[Line, ...]:
    """A piece that resumes a function takes the place of the one before."""
    callers = outer.lines[:-1] if stacks.is_resumed(frame.f_code) else outer.lines
    return *callers, Line(frame.f_code, frame.f_lineno)


def _has_own_lines(frame: FrameType, account: Account) -> bool:
    if account.file:
        return _is_generated(frame)
    return account.kind in ("python", "prefix") and account.lines[-1][0] is frame.f_code


def _is_generated(frame: FrameType) -> bool:
    return "compile_tasks" in str(frame.f_globals.get("__name__"))


def _is_model(code: CodeType) -> bool:
    """Of torch's own Python, what a user may compile."""
    return not stacks.is_plumbing(code) and bool(_MODELS.search(code.co_filename))


def _idle() -> None:
    for _ in range(_CALIBRATION_CALLS):
        _nothing()


def _nothing() -> None:
    pass
