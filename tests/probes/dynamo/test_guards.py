import re

import pytest
import torch

from jitscope.traces.guard_text import _ROUTINE

PROGRAM = """
    def soft(v): return v.tanh()
    class Shift:
        def apply(self, v): return v + 1
    net = torch.nn.Linear(4, 4)
    def make(offset):
        def f(x, y, fn, method, table, same):
            out = fn(x) * (id(fn) % 2) + offset
            out = out + method(net(x)) + y + same
            for key, value in table.items():
                out = out + value
            return out if x.shape[0] > 2 else -out
        return f
    f = make(2.5)
    x, y = torch.ones(5, 4), torch.ones(4)
    torch._dynamo.mark_dynamic(x, 0)
    torch.compile(f, backend="eager")(x, y, soft, Shift().apply, {"a#": 1, "b": 2}, y)
"""


@pytest.fixture
def guards(notebook):
    return notebook.jit(PROGRAM, flags="").report.frames[0].guards


def test_no_guard_of_torchs_tree_is_lost_or_repeated(notebook, guards):
    (entry,) = torch._C._dynamo.eval_frame._debug_get_cache_entry_list(notebook["f"].__code__)
    printed = re.findall(r"\+- [A-Z_]+: (.+)", str(entry.guard_manager))
    codes = [guard.code for guard in guards]
    assert len(codes) == len(set(codes))
    assert len(printed) > 30
    assert all(any(line.startswith(code) for code in codes) for line in printed)
    assert all(any(line.startswith(code) for line in printed) for code in codes)


def test_guards_are_said_in_plain_words_under_the_value_that_they_guard(guards):
    def said(subject):
        return " ".join(guard.meaning for guard in guards if guard.subject == subject)

    assert all(guard.meaning and "L[" not in guard.meaning for guard in guards)
    assert "float32 tensor on CPU with size [any, 4]" in said("x")
    assert "3 <= x.size(0)" in said("x")
    assert "equals `2.5`" in said("offset")
    assert "equals `1`" in said("table['a#']")
    assert "Parameter" in said("net.weight")
    # Torch 2.11 guards only the function's code, even under `id(fn)`.
    assert "very same function soft" in said("fn") or "code of soft" in said("fn.__code__")
    assert "bound method" in said("method") + said("method.__func__.__code__")


def test_guards_on_all_hook_tables_are_routine():
    tables = [name for name in vars(torch.nn.Module()) if "_hooks" in name]
    assert "_forward_hooks_with_kwargs" in tables
    assert all(_ROUTINE.search(f"not L['self'].{name}") for name in tables)


def test_a_guard_links_to_the_line_that_caused_it(guards):
    lines = {g.subject: g.location.text.strip() for g in guards if g.location and not g.routine}
    assert lines["offset"].endswith("+ offset")
    shape = next(guard for guard in guards if "3 <=" in guard.code)
    assert "x.shape[0] > 2" in shape.location.text
