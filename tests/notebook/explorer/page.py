"""An explorer in the browser, worked as its user would."""

from playwright.sync_api import expect

from tests.notebook.explorer.questions import NAMED_WINNERS
from tests.notebook.lab import PATIENCE_S

expect.set_options(timeout=PATIENCE_S * 1000 / 2)


class Screen:
    def __init__(self, root):
        self.root, self.page = root, root.page
        self.rows = root.locator(".ckx-scroller tbody tr")
        self.chosen = root.locator(".ckx-scroller tr[aria-selected=true]")
        self.count = root.locator(".ckx-count b")
        self.alert = root.get_by_role("alert")
        self.details = root.get_by_role("region", name="Selection")
        self.plots = root.locator(".js-plotly-plot")

    def box(self, facet, value):
        name = self.root.get_by_role("group", name=facet, exact=True).get_by_text(value, exact=True)
        return name.locator("..")

    def press(self, name):
        self.root.get_by_role("button", name=name).first.click()

    def open(self, menu):
        self.root.locator("summary", has_text=menu).first.click()

    def field(self, label):
        return self.root.get_by_role("textbox", name=label)

    def load(self, path):
        self.open("Load")
        self.field("Paths").fill(str(path))
        self.press("Load")

    def cells(self, column):
        return self.rows.locator(f"[data-column={column}]")

    def expect_count(self, number):
        expect(self.count).to_have_text(f"{number:,}")

    def settle(self):
        expect(self.root.locator(".ckx-stale")).to_have_count(0)
        expect(self.root).to_have_attribute("aria-busy", "false")

    def until(self, plot, condition):
        handle = self.plots.nth(plot).element_handle()
        self.page.wait_for_function(f"(plot) => {condition}", arg=handle)

    def pixel(self, plot, x, y):
        """Where these data coordinates are on the page."""
        self.plots.nth(plot).evaluate("(plot) => plot.scrollIntoView({block: 'center'})")
        script = """(plot, [x, y]) => {
          const {xaxis, yaxis} = plot._fullLayout, box = plot.getBoundingClientRect();
          const along = (axis, value) => axis._offset
            + axis.c2p(axis.type === "category" ? axis._categories.indexOf(value) : value);
          return [box.left + along(xaxis, x), box.top + along(yaxis, y)];
        }"""
        return self.plots.nth(plot).evaluate(script, [x, y])

    def click_mark(self, mark):
        """plotly reports a click only on what it has seen the mouse over."""
        box = mark.bounding_box()
        self.page.mouse.move(x := box["x"] + box["width"] / 2, y := box["y"] + box["height"] / 2)
        self.root.get_by_role("tooltip").wait_for()
        self.page.mouse.click(x, y)
        return x, y

    def drag(self, start, end):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=4)
        self.page.mouse.up()


def show(lab, *lines, catalog="2024-10"):
    lines = ("explorer.close()", f"explorer = ckx.explore({catalog!r})", *lines, "explorer")
    screen = Screen(lab.run("\n".join(lines)).locator(".ckx-explorer").last)
    screen.settle()
    return screen


def show_winners(lab, *lines):
    """Open an explorer in which every mark stands for rows of the table."""
    return show(lab, f"explorer = ckx.explore('2024-10', {NAMED_WINNERS})", *lines)


def selected(lab):
    return lab.python("explorer.selected.index.tolist()")
