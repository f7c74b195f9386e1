"""The explorer as a user finds their way around it."""

from browser.firefox import FIREFOX


class ExplorerView:
    """`within` is a page, or a locator that holds one explorer."""

    def __init__(self, within):
        self.root = within.locator(".explorer")
        self.page = self.root.page
        self.source = self.root.locator(".source-pane")
        self.graph = self.root.locator(".graph-pane:not(.fixed)")
        self.kernels = self.root.locator(".kernels-pane:not(.fixed)")
        self.tab_panel = self.root.locator(".tab-panel")

    def node(self, name):
        return self.graph.locator(f'.box[data-name="{name}"]')

    def press(self, label):
        self.root.get_by_role("button", name=label, exact=True).first.click()

    def ask(self, question):
        """Chooses a layout. In a narrow explorer the questions are a list."""
        choice = self.root.get_by_label("Layout").filter(visible=True)
        if choice.evaluate("(element) => element.tagName") == "SELECT":
            choice.select_option(label=question)
        else:
            self.press(question)

    def tab(self, title):
        return self.root.get_by_role("tab", name=title, exact=True)

    def view(self, title):
        """Only a view that is in front is there."""
        return self.root.get_by_role("tabpanel", name=title, exact=True)

    def in_front(self):
        """The titles of the views on show, in reading order."""
        tabs = self.root.get_by_role("tab", selected=True)
        return tabs.evaluate_all("(tabs) => tabs.map((tab) => tab.ariaLabel)")

    def offered(self):
        """The titles of the views that have something to show."""
        self.press("Views")
        choices = self.root.locator(".views-menu fieldset button")
        choices.first.wait_for()
        titles = choices.all_text_contents()
        self.page.keyboard.press("Escape")
        return titles

    def open_tab(self, title):
        """Brings any view to the front, adding it to the layout if need be."""
        self.root.get_by_role("tab").first.wait_for()
        if self.tab(title).count():
            self.tab(title).click()
        else:
            self.press("Views")
            self.root.locator(".views-menu").get_by_role("button", name=title, exact=True).click()
        return self.view(title)

    def click_text(self, pane, text):
        """Clicks the first character of `text` in a pane's code."""
        line = pane.locator(".code-line", has_text=text).first
        line.scroll_into_view_if_needed()
        position = line.evaluate(
            """(line, text) => {
                let offset = line.textContent.indexOf(text);
                const walker = document.createTreeWalker(line, NodeFilter.SHOW_TEXT);
                while (offset >= walker.nextNode().length) offset -= walker.currentNode.length;
                const range = new Range();
                range.setStart(walker.currentNode, offset);
                range.setEnd(walker.currentNode, offset + 1);
                const scroller = line.closest(".code-scroller");
                const view = scroller.getBoundingClientRect();
                scroller.scrollLeft += range.getBoundingClientRect().x - view.x - view.width / 2;
                const [box, outer] = [range.getBoundingClientRect(), line.getBoundingClientRect()];
                return { x: box.x + box.width / 2 - outer.x, y: box.y + box.height / 2 - outer.y };
            }""",
            text,
        )
        if FIREFOX:  # Its driver would first scroll to the middle of the line.
            box = line.bounding_box()
            self.page.mouse.click(box["x"] + position["x"], box["y"] + position["y"])
        else:
            line.click(position=position)

    def double_click(self, target):
        if FIREFOX:  # Its driver makes two single clicks.
            target.dispatch_event("dblclick")
        else:
            target.dblclick()

    def copied(self):
        if not FIREFOX:
            self.page.context.grant_permissions(["clipboard-read"])
        return self.page.evaluate("navigator.clipboard.readText()")

    @property
    def expression(self):
        return self.source.locator(".expression")

    @property
    def lit_nodes(self):
        return self.graph.locator(".box.lit .name")

    @property
    def lit_statements(self):
        return self.kernels.locator(".code-line.lit:not(.heading)")
