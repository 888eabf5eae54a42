"""The explorer's charts in a real JupyterLab: how they look, and how they link with the table."""

import re

import pytest
from playwright.sync_api import expect

import ck_explorer as ckx
from ck_explorer.notebook.explorer.charts import CHART_KINDS, MOST_CHARTS
from tests.notebook.explorer.page import selected, show, show_winners
from tests.notebook.explorer.questions import MARKUP, STEM

pytestmark = pytest.mark.slow

BARS = "plot.data.flatMap((bars) => bars.y.filter((_, at) => bars.marker.line.width[at])).join()"
AXIS = """(plot, label) => {
  plot.scrollIntoView({block: "center"});
  const axes = [...plot.querySelectorAll(".y-axis")];
  const axis = axes.find((each) => each.querySelector(".axis-title").textContent === label);
  const box = axis.querySelector(".axis-brush .background").getBoundingClientRect();
  return [box.left + box.width / 2, box.top, box.height];
}"""
FLAWS = """(panel) => {
  const flaws = [], frame = panel.getBoundingClientRect();
  const texts = [...panel.querySelectorAll(".main-svg text")].filter((each) => each.textContent);
  const boxes = texts.map((each) => each.getBoundingClientRect());
  texts.forEach((text, at) => {
    const {left, right, top, bottom} = boxes[at], words = text.textContent;
    if (left < frame.left - 1 || right > frame.right + 1) flaws.push(`cut: ${words}`);
    if (/rotate\\((?!0|-90)/.test(text.getAttribute("transform"))) flaws.push(`slanted: ${words}`);
    const hit = boxes.slice(0, at).findIndex((other) =>
      Math.min(right, other.right) - Math.max(left, other.left) > 1
      && Math.min(bottom, other.bottom) - Math.max(top, other.top) > 3);
    if (hit >= 0) flaws.push(`overlap: ${words} and ${texts[hit].textContent}`);
  });
  const scrollbar = panel.querySelector(".legend .scrollbar");
  if (scrollbar?.getBoundingClientRect().height) flaws.push("the legend scrolls");
  const line = panel.querySelector(".ckx-caption span");
  if (line.scrollWidth > line.clientWidth || line.offsetHeight > 20) flaws.push(line.textContent);
  return flaws.map((flaw) => `${panel.getAttribute("aria-label")}: ${flaw}`);
}"""


@pytest.fixture
def rows(winners):
    return winners


def charts(lab, *kinds, **settings):
    return show(lab, f"explorer.set_view(charts={kinds}, **{settings})")


def expect_selected(lab, screen, ids):
    count = re.compile(rf"(?<![\d,]){len(set(ids)):,} selected")
    expect(screen.root.locator(".ckx-chosen")).to_contain_text(count)
    screen.settle()
    assert set(selected(lab)) == set(ids)
    expect(screen.chosen).to_have_count(min(len(set(ids)), 10))


def click(screen, plot, x, y):
    """plotly takes a click only on a mark that it has seen the pointer on."""
    screen.page.mouse.move(0, 0)
    expect(screen.root.get_by_role("tooltip")).to_have_count(0)
    screen.page.mouse.move(*(place := screen.pixel(plot, x, y)), steps=2)
    screen.root.get_by_role("tooltip").wait_for()
    screen.page.mouse.click(*place)


def test_cells_and_points_select_and_are_marked(lab, rows):
    screen = show_winners(lab, "explorer.set_view(charts=['wins', 'throughput'])")

    def expect_marked(wanted):
        expect_selected(lab, screen, wanted["id"])
        tiles = len(wanted.groupby(["tile_m", "tile_n"]))
        screen.until(0, f"plot.layout.shapes.length === {tiles}")
        screen.until(1, f"plot.data.at(-1).x.length === {rows['id'].isin(wanted['id']).sum()}")

    screen.rows.first.click()
    expect_marked(rows[rows["id"] == screen.rows.first.get_attribute("data-id")])
    click(screen, 0, "256", "224")
    expect_marked(rows.query("tile_m == 224 and tile_n == 256"))
    screen.drag(screen.pixel(0, "16", "16"), screen.pixel(0, "32", "64"))
    expect_marked(rows.query("tile_m <= 64 and tile_n <= 32"))

    screen.drag(screen.pixel(1, 1, 10), screen.pixel(1, 30, 100))
    screen.until(0, "plot.layout.shapes.length > 6")
    expect(screen.plots.nth(1).locator(".select-outline")).to_have_count(0)
    inside = rows.query("1.1e9 < flop < 28e9 and 11 < tflops < 90")
    near = rows.query("0.9e9 < flop < 33e9 and 9 < tflops < 110")
    assert set(inside["id"]) <= set(selected(lab)) <= set(near["id"])


def test_bars_select_by_a_click_part_of_a_box_or_shift_and_are_marked(lab, rows):
    asked = {"direction": "forward", "data_type": "fp16", "layout": "NHWGC"}
    view = "explorer.set_view(charts=['pipeline_version'])"
    screen = show_winners(lab, f"explorer.set_filter(**{asked})", view)
    forward = rows.query("direction == 'forward' and input_layout == 'NHWGC'")
    forward = forward[forward["pipeline_version"] == "v1"]
    gridwise = forward["pipeline_kind"] == "gridwise"
    first, second = forward["id"][gridwise], forward["id"][~gridwise]
    assert (first.nunique(), second.nunique()) == (25, 22)
    click(screen, 0, 0.02, "gridwise v1")
    expect_selected(lab, screen, first)
    screen.until(0, f"{BARS} === 'gridwise v1'")

    def box_start_of(value):
        x, y = screen.pixel(0, 0, value)
        screen.drag((x + 40, y - 9), (x + 3, y + 2))

    box_start_of("v1")
    expect_selected(lab, screen, second)
    screen.until(0, f"{BARS} === 'v1'")
    screen.page.keyboard.down("Shift")
    box_start_of("gridwise v1")
    screen.page.keyboard.up("Shift")
    expect_selected(lab, screen, forward["id"])
    lab.python(after=f"explorer.set_view(selected={second.iloc[0]!r})")
    screen.until(0, f"{BARS} === 'v1'")


def test_the_funnel_selects_and_is_marked(lab, old):
    screen = charts(lab, "funnel", problem=STEM)
    answers = ckx.support(old, STEM, "MI300X")
    answers = answers[answers["status"].isin(["runs", "refused"])]
    steps = ckx.support_funnel(answers)
    click(screen, 0, int(steps.loc["vector_a", "remaining"]) + 20, "vector_a")
    expect_selected(lab, screen, answers.index[answers["rule"] == "vector_a"])
    one = answers.index[answers["rule"] == "specialization"][0]
    lab.python(after=f"explorer.set_view(selected={one!r})")
    screen.until(0, f"{BARS}.endsWith(',specialization')")


def test_a_brush_selects_and_gives_way_to_another_selection(lab, rows):
    screen = show_winners(lab, "explorer.set_view(charts=['parallel'])")
    brushes = "plot.data[0].dimensions.filter((axis) => axis.constraintrange?.length).length"
    x, top, height = screen.plots.first.evaluate(AXIS, "tile_m")
    screen.drag((x, top + 0.14 * height), (x, top + 2))
    expect_selected(lab, screen, rows.query("tile_m == 256")["id"])
    screen.until(0, f"{brushes} === 1")
    one = screen.rows.nth(1).get_attribute("data-id")
    screen.rows.nth(1).click()
    lit = "plot.data[0].line.color.filter((each) => each === 1).length"
    screen.until(0, f"{brushes} === 0 && {lit} === {(rows['id'] == one).sum()}")
    assert selected(lab) == [one]


def test_a_selection_of_other_timings_frames_no_cell_and_leads_to_them(lab, joined):
    one = joined.query("data_type == 'bf16' and layout == 'NHWGC'")["id"].dropna().iloc[0]
    screen = charts(lab, "wins", selected=[one])
    away = screen.root.locator(".ckx-away")
    expect(away).to_contain_text("The selection is not among these timings")
    assert screen.plots.first.evaluate("(plot) => plot.layout.shapes.length") == 0
    away.get_by_role("button", name="bf16").click()
    screen.until(0, "plot.layout.shapes.length === 1")
    expect(away).to_be_empty()


def test_the_candidates_follow_the_problem_box(lab, rows, joined):
    screen = charts(lab, "candidates")
    menu = screen.root.get_by_label("Problem to rank")
    menu.select_option(index=3)
    screen.settle()
    other = joined.query("data_type == 'bf16'")["problem"].iloc[0]
    for problem in (other, STEM.replace("-n 64", "-n 63")):
        screen.field("Problem").fill(problem)
        screen.press("Check")
        expect(menu).to_have_value(str(ckx.parse_problem(problem)))
        expect(screen.plots.locator(".plot-container")).to_have_count(int(problem == other))
    expect(screen.root.locator(".ckx-canvas")).to_contain_text("no timing that passes is of")


def test_hover_text_is_text_and_covers_no_part_of_its_chart(lab):
    timings = f"ckx.load_timings().head(1).assign(rival={MARKUP!r})"
    view = "explorer.set_view(charts=['throughput'])"
    screen = show(lab, f"explorer = ckx.explore(timings={timings})", view)
    place = screen.plots.first.evaluate("({data: [{x, y}]}) => [x[0], y[0]]")
    screen.page.mouse.move(*screen.pixel(0, *place), steps=2)
    tip = screen.root.get_by_role("tooltip")
    expect(tip).to_contain_text(MARKUP)
    expect(tip.locator("b")).to_have_text(str(ckx.load_timings()["kernel"].iloc[0]))
    expect(screen.root.locator("img, .hovertext")).to_have_count(0)
    text, plot = tip.bounding_box(), screen.plots.first.bounding_box()
    assert not plot["y"] + 1 - text["height"] < text["y"] < plot["y"] + plot["height"] - 1
    rest = screen.root.get_by_text("Winners only")
    expect(rest).to_be_hidden()
    screen.root.locator(".ckx-caption summary").click()
    expect(rest).to_be_visible()


@pytest.mark.parametrize("start", range(0, len(CHART_KINDS), MOST_CHARTS))
def test_no_label_is_cut_slanted_or_overlapped_and_no_legend_scrolls(lab, rows, start):
    kinds = [
        kind
        for kind in list(CHART_KINDS)[start:][:MOST_CHARTS]
        if kind not in ("relative", "registers")
    ]
    problem = rows["problem"].iloc[0] if "funnel" in kinds else ""
    with lab.window(1280, 1000):
        screen = charts(lab, *kinds, problem=problem)
        expect(screen.plots).to_have_count(len(kinds))
        panels = screen.root.locator(".ckx-chart").all()
        flaws = [flaw for panel in panels for flaw in panel.evaluate(FLAWS)]
    assert not flaws, "\n".join(flaws)
