"""The reference pages' Python examples run, and the manual's links lead somewhere."""

import re
from pathlib import Path

import pytest

from jitscope.session import lifecycle

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("[CR]*.md")), *sorted((ROOT / "docs").glob("*.md"))]
RECIPES = sorted((ROOT / "docs/questions").glob("*.md"))
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
# What a page may take for granted from the reader's earlier cells.
EARLIER = """
import ipywidgets
x, w, model = torch.randn(8, 16), torch.randn(16, 16), torch.nn.Linear(16, 4)
report = before = after = jitscope.capture(build=False).explore(lambda x: (x @ w).sin(), x)
"""


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda page: page.name
)
def test_the_examples_run(notebook, page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    notebook.run(EARLIER)
    for example in EXAMPLE.findall(page.read_text()):
        ran = notebook.run(example)
        if example.startswith("%%jit"):
            assert ran.report.kernels or ran.report.graphs


def test_the_example_probe_passes_its_example_test(monkeypatch):
    probe, test = EXAMPLE.findall((ROOT / "CONTRIBUTING.md").read_text())
    names = {}
    exec(f"{probe}\n{test}", names)
    monkeypatch.setattr(lifecycle, "PROBES", (*lifecycle.PROBES, names["BackwardSizeProbe"]))
    (example,) = (each for name, each in names.items() if name.startswith("test_"))
    example()


def test_each_file_that_the_architecture_page_names_exists():
    page = (ROOT / "docs/architecture.md").read_text()
    sources = (ROOT / folder for folder in ("kernel_ext", "extension/src", "tests"))
    paths = [path.as_posix() for folder in sources for path in folder.rglob("*")]
    named = re.findall(r"`([\w/]+\.(?:py|tsx?))`", page)
    assert named
    assert [name for name in named if not any(path.endswith(f"/{name}") for path in paths)] == []


@pytest.mark.parametrize("page", PAGES + RECIPES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]+`", "code", page.read_text())
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.+)", file.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
