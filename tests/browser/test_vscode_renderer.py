"""VS Code's renderer on a bare page, called as VS Code calls it. tests/hosts/ has the real one."""

import io
import zipfile

from playwright.sync_api import expect
from support.reports import traced

from browser.explorer import ExplorerView
from jitscope.export.payload import payload
from jitscope.export.vsix import vsix

PAGE = '<body data-vscode-theme-kind="vscode-dark"><div id="output">Another renderer</div></body>'
RENDER = """async (payload) => {
    window.renderer ??= await (await import("/extension/renderer.js")).activate();
    renderer.renderOutputItem({ id: "one", json: () => payload }, window.output);
}"""


def test_it_draws_updates_and_disposes_an_output(browser):
    archive = zipfile.ZipFile(io.BytesIO(vsix("1.2.3")))

    def serve(route):
        name = route.request.url.removeprefix("http://localhost/")
        body, kind = (archive.read(name), "text/javascript") if name else (PAGE, "text/html")
        route.fulfill(body=body, content_type=kind)

    with browser.new_page(viewport={"width": 1300, "height": 1000}) as page:
        page.route("http://localhost/**", serve)
        page.goto("http://localhost/")
        view, packed = ExplorerView(page), payload(traced())
        page.evaluate(RENDER, packed | {"key": "first run"})
        expect(page.get_by_text("Another renderer")).to_have_count(0)
        expect(view.root).to_have_css("color-scheme", "dark")
        view.node("tanh").click()

        page.evaluate("addEventListener('keydown', ({ key }) => (window.left ??= []).push(key))")
        for key in ("d", "Delete", "F2"):
            page.keyboard.press(key)
        assert page.evaluate("left") == ["F2"]

        page.evaluate(RENDER, payload(traced(), quickly=True) | {"key": "first run"})
        expect(view.expression).to_have_text("größe.tanh()")
        page.evaluate(RENDER, packed | {"key": "second run"})
        expect(view.node("tanh")).to_be_visible()
        expect(view.expression).to_have_count(0)
        page.evaluate("renderer.disposeOutputItem('one')")
        expect(view.root).to_have_count(0)
