"""The compact form of generated code, and the user's names in it."""

import re
from pathlib import Path

import pytest
import torch
from playwright.sync_api import expect
from support.reports import captured, traced
from torch import nn
from torch._inductor.codecache import PyCodeCache

pytestmark = pytest.mark.on_demand


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up = nn.Linear(8, 8, bias=False)
        # Of one shape, so that only the launch can tell them apart.
        self.scale, self.shift = nn.Parameter(torch.randn(8)), nn.Parameter(torch.randn(8))

    def forward(self, x):
        return self.up(torch.tanh(x * self.scale + self.shift))


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(Block(), Block(), Block())

    def forward(self, x):
        return self.layers(x)


@pytest.fixture(scope="module")
def step():
    return Model(), torch.randn(4, 8)


@pytest.fixture(scope="module")
def report(step):
    model, x = step
    return captured(lambda: torch.compile(model)(x).sum().backward())


@pytest.fixture(scope="module")
def passed(step):
    """By phase, kernel and parameter: whose memory plain torch passes at each launch."""
    model, x = step
    torch.compiler.reset()
    PyCodeCache.cache_clear()
    compiled, launches = torch.compile(model), []
    compiled(x).sum().backward()

    def spy(phase, name, kernel, parameters):
        def launch(*tensors):
            launches.append((phase, name, dict(zip(parameters, tensors, strict=True))))
            kernel(*tensors)

        return launch

    for module in PyCodeCache.modules:
        code = Path(module.__file__).read_text()
        phase = "Backward" if "tangents_1" in code else "Forward"
        for name, declared in re.findall(
            r"(cpp_\w+) = async_c.*?void +kernel\((.*?)\)", code, re.S
        ):
            parameters = [each.split()[-1] for each in declared.split(",")]
            setattr(module, name, spy(phase, name, getattr(module, name), parameters))
    model.zero_grad()
    # Autograd copies a gradient that is held elsewhere, so the addresses are taken before it does.
    owners = {x.data_ptr(): "x"}
    for name, parameter in model.named_parameters():
        owners[parameter.data_ptr()] = name
        parameter.register_hook(lambda g, name=name: owners.update({g.data_ptr(): f"{name}.grad"}))
    compiled(x).sum().backward()
    found = {}
    for phase, kernel, tensors in launches:
        for parameter, tensor in tensors.items():
            found.setdefault((phase, kernel, parameter), set()).add(owners.get(tensor.data_ptr()))
    return found


def spelled_out(name):
    """`a.{1,2}.b` stands for `a.1.b` and `a.2.b`, and a range for each of its numbers."""
    choices = re.search(r"\{(\d+)\N{EN DASH}(\d+)\}|\{(.*)\}", name)
    if not choices:
        return {name}
    first, last, listed = choices.groups()
    numbers = listed.split(",") if listed else range(int(first), int(last) + 1)
    return {name.replace(choices[0], str(number)) for number in numbers}


def users_names(view):
    """By kernel and parameter, with every fold open."""
    view.page.set_viewport_size({"width": 1400, "height": 9000})
    expect(view.kernels.locator(".heading").first).to_be_visible()
    folds = view.kernels.locator(".code-line", has_text="of declarations")
    while count := folds.count():
        folds.first.click()
        expect(folds).to_have_count(count - 1)
    names = {}
    for row in view.kernels.locator(".code-line.heading, .code-line.note:has(.users)").all():
        words = row.text_content().split()
        if "heading" in row.get_attribute("class"):
            kernel = words[-1]
        elif kernel.startswith("cpp_"):
            names[kernel, words[0]] = spelled_out(words[1])
            assert ("by launch" in row.text_content()) == (len(names[kernel, words[0]]) > 1)
    return names


def test_each_name_is_that_of_the_memory_that_torch_passes(open_report, report, step, passed):
    view = open_report(report)
    expected = {key: names for key, names in passed.items() if None not in names}
    shown = {}
    for phase in ("Forward", "Backward"):
        view.press(phase)
        shown |= {(phase, *key): names for key, names in users_names(view).items()}
    assert shown == expected
    model, _ = step
    named = set().union(*shown.values())
    for name, _ in model.named_parameters():
        assert "up" in name or {name, f"{name}.grad"} <= named


def test_the_wrapper_names_each_input_beside_its_shape(open_report, report, step):
    view = open_report(report)
    view.page.set_viewport_size({"width": 1400, "height": 3000})
    view.press("Wrapper")
    checks = view.kernels.locator(".code-line", has_text=re.compile(r"assert_size_\w+\(+primals"))
    expect(checks.first).to_be_visible()
    shapes = {}
    for line in checks.all():
        names = [alias.get_attribute("title") for alias in line.locator(".alias").all()]
        # Torch checks one input at a time or several, and gives all their sizes first.
        for name, sizes in zip(
            names, re.findall(r"\(([\d, ]+)\)", line.text_content()), strict=False
        ):
            shapes[name] = tuple(map(int, re.findall(r"\d+", sizes)))
    model, x = step
    assert shapes == {name: each.shape for name, each in [("x", x), *model.named_parameters()]}


def test_a_kernel_is_titled_by_its_module_and_a_name_selects_its_node(open_report, report):
    view = open_report(report)
    heading = view.kernels.locator(".heading").first
    layers = "layers.{0\N{EN DASH}2}"
    expect(heading).to_contain_text(f"{layers} mul, add, tanh launched from 3 places")
    expect(heading).to_contain_text(report.kernels[0].name)
    expect(view.kernels.get_by_label("Kernel")).to_contain_text("layers.0.up: linear")
    expect(view.kernels.locator(".code-line", has_text="loadu(in_ptr1").first).to_contain_text(
        f"{layers}.scale"
    )
    expect(view.kernels.locator(".note").first).to_contain_text("x, layers.0.up: mm, layers.1.up")
    view.kernels.locator(".note", has_text="layers.1.up.weight").click()
    expect(view.tab_panel).to_contain_text("layers.1.up.weight")


def test_the_exact_text_is_one_click_away_with_the_same_line_selected(open_report):
    view = open_report(traced(), {"width": 900, "height": 460})
    view.press("Backward")
    view.open_tab("Kernels")
    view.click_text(view.kernels, "sin()")
    row = view.kernels.locator(".code-row:has(.current)")
    number = row.locator(".code-gutter").text_content()
    expect(view.kernels).not_to_contain_text("static_cast")
    view.press("Exact")
    expect(view.kernels).to_contain_text("static_cast")
    expect(row).to_be_in_viewport()
    expect(row.locator(".code-gutter")).to_have_text(number)
    exact = row.locator(".code-line").text_content()
    assert "sin()" in exact
    assert (int(number), exact) in [
        (at, line.text) for kernel in traced().kernels for at, line in enumerate(kernel.lines, 1)
    ]


def test_copying_compact_lines_gives_the_exact_ones(open_report):
    view = open_report(traced())
    view.page.set_viewport_size({"width": 1600, "height": 1000})
    rows = [
        view.kernels.locator(".code-row", has_text=text).first for text in ("for(x0", "loadu(in_")
    ]
    first, last = (int(row.locator(".code-gutter").text_content()) for row in rows)
    start, end = (row.locator(".code-line").bounding_box() for row in rows)
    view.page.mouse.move(start["x"] + 1, start["y"] + 5)
    view.page.mouse.down()
    view.page.mouse.move(end["x"] + 420, end["y"] + 5, steps=4)
    view.page.mouse.up()
    view.page.keyboard.press("Control+c")
    kernel = next(each for each in traced().kernels if each.kind == "cpp")
    exact = [line.text for line in kernel.lines[first - 1 : last]]
    assert view.copied().split("\n") == exact
