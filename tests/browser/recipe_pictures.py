"""Takes the picture of each recipe, from its own code. Run it with `make screenshot`."""

import sys
import tempfile
from pathlib import Path

from recipes import PAGES, cook

from browser.chromium import chromium
from browser.explorer import ExplorerView

QUESTIONS = dict.fromkeys(("slow-compile", "no-faster"), "Where did the time go?")
"""What a recipe tells the reader to choose."""


def main(names):
    with chromium() as browser:
        for recipe in (each for each in PAGES if not names or each.stem in names):
            with tempfile.TemporaryDirectory() as folder:
                cook(recipe, Path(folder)).pictured.save(path := Path(folder, "report.html"))
                page = browser.new_page(
                    viewport={"width": 1100, "height": 560}, device_scale_factor=1.5
                )
                page.goto(path.as_uri())
                view = ExplorerView(page)
                view.root.locator(".frame").wait_for()
                if question := QUESTIONS.get(recipe.stem):
                    view.ask(question)
                page.wait_for_timeout(1500)
                page.screenshot(path=recipe.parents[1] / "images" / f"{recipe.stem}.png")


if __name__ == "__main__":
    main(sys.argv[1:])
