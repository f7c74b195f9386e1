"""A Sphinx extension that puts a live explorer in the place of each recipe's picture."""

import tempfile
from html import escape
from pathlib import Path

from docutils import nodes
from recipes import PAGES, cook
from sphinx.application import Sphinx

import jitscope

_FOLDER = "explorers"
_PAGES = {f"{page.parent.name}/{page.stem}": page for page in PAGES}


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_config_value("recipe_reports", "", "env")
    app.connect("doctree-resolved", _embed)
    return {"parallel_read_safe": True}


def _embed(app: Sphinx, document: nodes.document, name: str) -> None:
    if (page := _PAGES.get(name)) is None:
        return
    target = Path(app.outdir, _FOLDER, f"{page.stem}.html")
    target.parent.mkdir(exist_ok=True)
    _report_of(page, app.config.recipe_reports).save(target)
    (picture,) = document.findall(nodes.image)
    address, title = f"../{_FOLDER}/{target.name}", escape(picture["alt"])
    figure = (
        f'<figure class="live"><iframe src="{address}" title="{title}"></iframe><figcaption>'
        f'This is the report itself. Click anything in it, or <a href="{address}">'
        "open it alone</a>.</figcaption></figure>"
    )
    picture.parent.replace_self(nodes.raw("", figure, format="html"))


def _report_of(page: Path, saved: str) -> jitscope.Report:
    """`saved` may name a folder that has each recipe's report already."""
    if saved:
        return jitscope.load(Path(saved, f"{page.stem}.json"))
    with tempfile.TemporaryDirectory() as folder:
        return cook(page, Path(folder)).pictured
