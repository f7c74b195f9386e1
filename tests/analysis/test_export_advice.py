"""Each finding about an export is at the user's line, and following its advice works."""

import re
import textwrap

import pytest
from support.advice import edited

CELL = """\
from torch.export import Dim, export
class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("table", torch.ones(6, 4))
    def forward(self, x, y):
{body}
batch = Dim("batch", max=64)
rows = 6
examples = (torch.ones(rows, 4), torch.ones(6, 4))
program = export(Net(), examples, dynamic_shapes=({shapes}), strict={strict})
"""
NAMED = "{0: batch}, None"


@pytest.fixture(autouse=True)
def no_tracebacks(notebook, monkeypatch):
    """IPython takes longer to draw one than torch takes to export."""
    monkeypatch.setattr(notebook.shell, "showtraceback", lambda *_, **__: None)


def cell_of(body, shapes=NAMED, strict=False):
    body = textwrap.indent(body, " " * 8)
    return CELL.format(body=body, shapes=shapes, strict=strict)


def message(error):
    return type(error), re.sub(r"<ipython-input.+?>|line \d+|:\d+ in|0x\w+", "", str(error))


def told(notebook, cell):
    """The first finding, once the cell is seen to end as it does without the magic."""
    watched, plain = notebook.attempt(f"%%jit -q\n{cell}"), notebook.attempt(cell)
    assert message(watched.error) == message(plain.error)
    assert not watched.report.gaps
    return watched.report.findings[0]


def assert_is_dynamic(notebook, cell, y_rows=6):
    """Plain torch exports it, and the program agrees with the model at another size."""
    notebook.run(
        f"{cell}\nothers = torch.randn(8, 4), torch.ones({y_rows}, 4)\n"
        "torch.testing.assert_close(program.module()(*others), Net()(*others))"
    )


@pytest.mark.parametrize(
    ("body", "shapes", "strict"),
    [
        ("return x.reshape(len(x), -1)", NAMED, False),
        ("return x.reshape(len(x),\n    -1)", NAMED, False),
        ("return x / len(x + 1)", "{0: Dim.DYNAMIC}, None", False),
        ("return x * int(x.size(0) / 2)", NAMED, False),
        ("return x * int(x.size(0) / 2)", "{0: Dim.AUTO}, None", False),
        ("return x / float(x.shape[0])", "{0: Dim.AUTO}, None", False),
        ("return x.view(6, -1)", NAMED, True),
        ("return x.reshape((6, 2, 2))", "{0: Dim.AUTO}, None", False),
    ],
)
def test_the_edit_keeps_a_size_dynamic(notebook, body, shapes, strict):
    cell = cell_of(body, shapes, strict)
    finding = told(notebook, cell)
    assert finding.severity == ("warning" if "AUTO" in shapes else "error")
    report = notebook["jitscope"].last()
    (symbol,) = [each for each in report.symbols if each.id == finding.item]
    assert report.stack(symbol.conditions[-1].stack)[-1] == finding.location
    assert ("the constant 6" in finding.text) == ("/ 2" not in body) == symbol.is_constant
    assert_is_dynamic(notebook, edited(cell, finding.fixes[0]))


BRANCH = "if x.sum() > 0:\n    return x + 1\nreturn x - 1"
COUNTED = "n = y.long().sum().item()\nif n > 3:\n    return x + 1\nreturn x - 1"
LARGE = "if x.shape[0] > 4:\n    return x + 1\nreturn x - 1"
LOOP = "for row in range(x.shape[0]):\n    y = y + x[row]\nreturn y"
TIMED = "import os\nos.getpid()\nreturn x + 1"
NUMPY = "return torch.from_numpy(x.numpy() + 1)"

# The body, its line at fault, words of the advice, and the change that follows those words.
ADVICE = [
    (LOOP, "range", "one tensor operation", cell_of("return y + x.sum(0)")),
    (
        "assert x.size(0) == 6\nreturn x + 1",
        "assert",
        "Remove that test",
        cell_of("return x + 1"),
    ),
    (
        LARGE,
        "> 4",
        "Dim('batch', min=5, max=64)",
        cell_of(LARGE).replace("max=64", "min=5, max=64"),
    ),
    (LARGE, "> 4", "`Dim.DYNAMIC`", cell_of(LARGE, "{0: Dim.DYNAMIC}, None")),
    (
        BRANCH,
        "x.sum()",
        "`torch.cond(",
        cell_of("return torch.cond(x.sum() > 0, lambda t: t + 1, lambda t: t - 1, (x,))"),
    ),
    (BRANCH, "x.sum()", "`torch.where`", cell_of("return torch.where(x.sum() > 0, x + 1, x - 1)")),
    (
        COUNTED,
        "n > 3",
        "`torch._check(n > 3)`",
        cell_of(COUNTED.replace("if", "torch._check(n > 3)\nif")),
    ),
    (
        "for _ in range(y.long().sum().item()):\n    x = x + 1\nreturn x",
        "range",
        "tensor operations",
        cell_of("return x + y.long().sum()"),
    ),
    (NUMPY, "numpy", "torch's operators", cell_of("return x + 1")),
]


@pytest.mark.parametrize(("body", "at", "words", "followed"), ADVICE, ids=[a[2] for a in ADVICE])
def test_advice_that_is_followed_gives_a_dynamic_program(notebook, body, at, words, followed):
    finding = told(notebook, cell_of(body))
    assert finding.severity == "error"
    assert at in finding.location.text and words in finding.advice
    assert_is_dynamic(notebook, followed)


@pytest.mark.parametrize(("body", "at"), [(LOOP, "range"), (BRANCH, "x.sum()"), (COUNTED, "n > 3")])
def test_strict_export_is_told_the_same(notebook, body, at):
    strict, plain = (told(notebook, cell_of(body, strict=each)) for each in (True, False))
    assert at in strict.location.text
    assert strict.fixes == plain.fixes


def test_what_only_dynamo_cannot_trace_exports_without_it(notebook):
    finding = told(notebook, cell_of(TIMED, strict=True))
    assert "getpid" in finding.location.text and "`strict=False`" in finding.advice
    assert_is_dynamic(notebook, cell_of(TIMED))


@pytest.mark.parametrize("strict", [False, True])
def test_a_size_that_must_match_another_names_that_one(notebook, strict):
    finding = told(notebook, cell_of("return x + y", strict=strict))
    assert "`y.size(0)`, which is static" in finding.text
    assert_is_dynamic(notebook, cell_of("return x + y", "{0: batch}, {0: batch}"), y_rows=8)
    finding = told(notebook, cell_of("return x + self.table", strict=strict))
    assert "`table.size(0)`, which the model holds" in finding.text and "Slice" in finding.advice
    notebook.run(
        cell_of("return x + self.table[: x.shape[0]]")
        .replace("max=64", "max=5")
        .replace("rows = 6", "rows = 3")
    )


def test_two_names_for_one_size_are_to_become_one(notebook):
    finding = told(notebook, cell_of("return x + y", "{0: batch}, {0: Dim('other', max=64)}"))
    assert "`x.size(0) == y.size(0)`" in finding.text and "`other = batch`" in finding.advice


def test_a_size_that_is_fixed_through_an_equal_one_is_blamed_on_the_line_that_fixes_both(notebook):
    finding = told(
        notebook, cell_of("z = x + y\nreturn z / len(z)", "{0: Dim.AUTO}, {0: Dim.AUTO}")
    )
    assert "len(z)" in finding.location.text
    assert "x.size(0)" in finding.text and "y.size(0)" in finding.text


@pytest.mark.parametrize(("rows", "words"), [(1, "size 2 or more"), (70, "example inside")])
def test_an_example_that_does_not_fit_is_blamed(notebook, rows, words):
    cell = cell_of("return x + 1")
    finding = told(notebook, cell.replace("rows = 6", f"rows = {rows}"))
    assert "export(" in finding.location.text and words in finding.advice
    assert_is_dynamic(notebook, cell)


@pytest.mark.parametrize(
    ("body", "kind"), [("return x / len(x)", "specialised"), (LARGE, "narrowed")]
)
def test_a_program_that_is_said_to_refuse_a_size_does(notebook, body, kind):
    assert told(notebook, cell_of(body, "{0: Dim.AUTO}, None")).kind == kind
    assert notebook.attempt("program.module()(torch.ones(3, 4), examples[1])").error


def test_a_size_that_stays_dynamic_is_no_trouble(notebook):
    cell = cell_of("return x.reshape(x.shape[0], -1, 2).softmax(-1)", "{0: Dim.AUTO}, None")
    notebook.jit(cell, "")
    assert [each.kind for each in notebook["jitscope"].last().findings] == ["exported"]


def test_a_result_that_is_no_pytree_is_named(notebook):
    cell = "import dataclasses\n@dataclasses.dataclass(eq=False)\nclass Box:\n  x: torch.Tensor\n"
    finding = told(notebook, cell + cell_of("return Box(x + 1)"))
    assert "`Box`" in finding.text and "register_dataclass" in finding.advice
    notebook.run(f"{cell}torch.export.register_dataclass(Box)\n{cell_of('return Box(x + 1)')}")


@pytest.mark.on_demand
def test_a_language_models_cache_is_to_be_turned_off(notebook):
    pytest.importorskip("transformers")
    notebook.run(
        "import transformers as T\nmodel = T.GPT2Model(T.GPT2Config(n_layer=1, n_embd=24))"
    )
    cell = "torch.export.export(model, (torch.ones(1, 4, dtype=torch.long),))"
    (python,) = re.findall("`(.+?)`", told(notebook, cell).advice)
    notebook.run(f"{python}\n{cell}")


def test_a_draft_says_what_it_took_from_the_example_and_keeps_its_own_report(notebook):
    body = f"x = x / len(x)\n{COUNTED}"
    cell = cell_of(body).replace("= export(", "= torch.export.draft_export(")
    findings = notebook.jit(cell, "").report.findings
    watched = [each.data["user_stack"][-1]["name"] for each in notebook["program"]._report.failures]
    assert set(watched) == {"forward"}
    places = {each.kind: each.location.text for each in findings if each.severity == "warning"}
    assert "len(x)" in places["constraint"] and "n > 3" in places["guessed"]
    assert notebook.attempt("program.module()(examples[0], torch.zeros(6, 4))").error


def test_a_custom_operator_needs_its_fake(notebook):
    notebook.run(
        "@torch.library.custom_op('jitscope_export::bare', mutates_args=())\n"
        "def bare(x: torch.Tensor) -> torch.Tensor:\n    return x + 1"
    )
    finding = told(notebook, cell_of("return bare(x)"))
    assert "bare(x)" in finding.location.text and "`register_fake`" in finding.advice
    notebook.run("bare.register_fake(torch.empty_like)")
    assert_is_dynamic(notebook, cell_of("return bare(x)"))


def first_finding(notebook, body, shapes, rows=6):
    cell = cell_of(body, shapes).replace("rows = 6", f"rows = {rows}")
    return cell, told(notebook, cell)


def test_of_two_equal_sizes_the_one_that_is_lined_up_is_named(notebook):
    cell = cell_of("return x + y", "{1: batch}, None").replace(", 4)", ", 6)")
    assert "`y.size(1)`" in told(notebook, cell).text
    notebook.run(cell.replace("{1: batch}, None", "{1: batch}, {1: batch}"))


def test_no_input_is_blamed_where_another_operand_has_the_size_too(notebook):
    body = "return torch.addmm(y, x, torch.ones(6, 6))"
    cell = cell_of(body, "{1: batch}, None").replace(", 4)", ", 6)")
    assert "has to match" not in told(notebook, cell).text


def test_a_number_that_only_equals_the_size_gets_no_edit(notebook):
    _, finding = first_finding(notebook, "return x.repeat(1, 6).reshape(24, 4)", NAMED, rows=4)
    assert not any(fix.edit for fix in finding.fixes)
    assert_is_dynamic(notebook, cell_of("return x.repeat(1, 6).reshape(-1, 4)"))


@pytest.mark.parametrize(
    ("body", "shapes", "condition"),
    [
        (
            "return x[2:].sum() if x.shape[0] > 3 and x.shape[0] > 5 else x",
            "{0: Dim.AUTO}, None",
            "> 5",
        ),
        (
            "return x + 1 if x.shape[0] > 3 and x.shape[0] // 2 == 3 else x",
            "{0: Dim.AUTO}, None",
            "== 3",
        ),
        ("return x + 1 if x.shape[0] % 4 else x", "{0: Dim.AUTO}, None", "% 4 != 0"),
        ("return x + y", "{0: Dim.AUTO}, {0: Dim.AUTO}", "=="),
    ],
)
def test_the_tightest_condition_is_told_and_the_program_has_it(notebook, body, shapes, condition):
    cell, finding = first_finding(notebook, body, shapes)
    assert (finding.kind, condition in finding.text) == ("narrowed", True)
    assert notebook.attempt(f"{cell}program.module()(torch.ones(4, 4), torch.ones(6, 4))").error


@pytest.mark.parametrize(
    "body",
    [
        "return x / len(x[x > 0])",
        "return x / float(x.sum())",
        "return x / math.sqrt(len(y) * x.shape[0])",
    ],
)
def test_an_edit_keeps_a_number_out_of_python(notebook, body):
    cell = "import math\n" + cell_of(body, "{0: Dim.DYNAMIC}, None")
    assert_is_dynamic(notebook, edited(cell, told(notebook, cell).fixes[0]))


def test_a_shared_dim_has_one_finding_at_the_line_that_fixed_it(notebook):
    _, finding = first_finding(notebook, "return x.sum() + y / len(y)", "{0: batch}, {0: batch}")
    assert "`len(y)`" in finding.text
    assert len(notebook["jitscope"].last().findings) == 1
