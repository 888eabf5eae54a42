"""Boxes, messages, the keyboard and the file picker, in a real JupyterLab."""

import pytest
from playwright.sync_api import expect

import ck_explorer as ckx
from tests.notebook.explorer.page import selected, show
from tests.notebook.explorer.questions import MARKUP, NAME, OLDER_NAME, STEM
from tests.outside import shared

pytestmark = pytest.mark.slow


def test_a_box_never_disagrees_with_the_table(lab, screen):
    box, chip = screen.field("Problem"), screen.root.locator(".ckx-chip", has_text="Problem")
    screen.root.get_by_label("Split-K").fill("4")
    box.fill(STEM)
    screen.press("Check")
    expect(chip).to_contain_text("fwd 7x7/2, 3→64, 64x224x224, fp16 NHWGC, split-K 4")

    box.fill(wider := STEM.replace("-c 3", "-c 8"))
    screen.box("Verdict", "refused").click()
    expect(chip).to_contain_text("8→64")
    screen.settle()
    assert wider in lab.python("explorer.code")

    for leave, left in ((screen.rows.first.click, wider), (lambda: screen.press("Reset"), "")):
        box.fill("MIOpenDriver conv --nonsense 1")
        box.press("Enter")
        expect(box).to_have_attribute("aria-invalid", "true")
        leave()
        expect(box).to_have_value(left)
    expect(chip).to_have_count(0)
    expect(screen.root.get_by_role("button", name="Reset")).to_be_focused()


def test_a_refused_range_gives_way_and_a_dropped_chip_keeps_the_keyboard(screen):
    for end, value in (("least", "128"), ("most", "64")):
        (box := screen.root.get_by_label(f"Tile M at {end}")).fill(value)
        box.press("Enter")
    expect(screen.alert).to_contain_text("cannot be at least 128 and at most 64")
    screen.press("Drop Tile M")
    screen.expect_count(30_902)
    expect(box).to_have_value("")
    expect(screen.root.get_by_role("grid")).to_be_focused()


def test_no_quick_arrow_is_lost_across_pages(lab, screen):
    grid = screen.root.get_by_role("grid")
    grid.focus()
    grid.evaluate("""(grid) => {
      for (let at = 0; at < 23; at++) grid.dispatchEvent(
        new KeyboardEvent("keydown", {key: "ArrowDown"}));
    }""")
    expect(screen.root.locator(".ckx-table .ckx-place")).to_have_text("21–30")
    expect(screen.rows.nth(2)).to_have_attribute("aria-selected", "true")
    screen.settle()
    assert selected(lab) == [screen.rows.nth(2).get_attribute("data-id")]


def test_a_message_appears_beside_the_chart_that_was_clicked(lab):
    size = lab.page.viewport_size
    # A later change of size would redraw the charts, perhaps between the hover and the click.
    lab.page.set_viewport_size({"width": 1280, "height": 800})
    try:
        screen = show(
            lab,
            "explorer.set_view(gpu='MI355X', charts=['wins'] * 3 + ['throughput'])",
            "explorer.set_view(group='MI355X, bf16, NHWGC, sweep')",
        )
        screen.plots.nth(3).evaluate("(plot) => plot.scrollIntoView({block: 'center'})")
        x, y = screen.click_mark(screen.plots.nth(3).locator(".point").first)
        expect(screen.alert).to_contain_text("no single instance")
        expect(screen.alert).to_be_in_viewport(ratio=1)
        box = screen.alert.bounding_box()
        assert box["x"] < x < box["x"] + box["width"]
        assert abs(box["y"] - y) < 120
        expect(screen.field("Search")).not_to_be_in_viewport()
    finally:
        lab.page.set_viewport_size(size)


def test_the_header_and_line_of_a_kernel_are_at_the_top_of_its_pane(screen):
    screen.rows.nth(1).click()
    expect(screen.details.get_by_role("tab", name="Description")).to_be_visible()
    place = screen.details.get_by_text("Defined at").first
    expect(place).to_contain_text(".hpp:")
    assert place.bounding_box()["y"] - screen.details.bounding_box()["y"] < 100


def test_a_file_is_picked_from_a_folder(lab, screen):
    (folder := lab.folder / "runs").mkdir()
    name = MARKUP.replace("/", "") + ".csv"
    ckx.load_timings().head(9).to_csv(folder / name, index=False)
    screen.open("Load")
    screen.press("Browse")
    screen.press("runs/")
    screen.root.get_by_role("checkbox", name=name).check()
    expect(screen.field("Paths")).to_have_value(f"runs/{name}")
    screen.press("Load")
    expect(screen.root.locator("option:checked", has_text=name)).to_have_count(1)
    assert lab.python("len(explorer.timings)") == 9


def test_an_aiter_csv_gets_its_catalogue_wins_and_charts_that_select(lab):
    screen = show(lab, "explorer.set_view(charts=['throughput'])")
    screen.load(shared("measurements/aiter/a8w8_tuned_gemm.csv"))
    screen.press("Switch to aiter-2026-08")
    screen.expect_count(len(ckx.load_catalog("aiter-2026-08")))
    assert int(screen.cells("wins").first.inner_text()) > 0
    screen.settle()
    screen.plots.first.scroll_into_view_if_needed()
    screen.click_mark(screen.plots.first.locator(".point").first)
    expect(screen.chosen).to_have_count(1)
    assert selected(lab)[0] in lab.python("explorer.timings['id'].dropna().tolist()")


def test_the_gpu_that_one_load_was_measured_on_does_not_label_the_next(lab, screen):
    for name in ("first", "second"):
        (lab.folder / f"{name}.log").write_text(f"Perf: 1 ms, 6 TFlops, 6 GB/s, {NAME}\n")
    screen.open("Load")
    screen.root.get_by_label("Measured on").select_option("MI100")
    screen.field("Paths").fill("first.log")
    screen.press("Load")
    expect(screen.root.locator(".ckx-query")).to_contain_text("lacks the ckProfiler command")
    assert lab.python("explorer.timings['gpu'].tolist()") == ["MI100"]
    screen.load("second.log")
    expect(screen.root.locator("option:checked", has_text="second.log")).to_have_count(1)
    assert "MI100" not in lab.python("explorer.timings['gpu'].astype(str).tolist()")


def test_the_load_form_fits_a_narrow_window(lab, screen):
    with lab.window(1024, 768):
        screen.open("Load")
        screen.press("Browse")
        expect(screen.root.get_by_role("group", name="Files")).to_be_visible()
        whole = screen.root.bounding_box()
        form = screen.root.locator(".ckx-menu[open] .ckx-popup").bounding_box()
        assert whole["x"] <= form["x"] < form["x"] + form["width"] <= whole["x"] + whole["width"]


def test_a_facet_is_one_tab_stop_and_arrows_reach_its_values(screen):
    screen.field("Search").focus()
    facets = screen.root.locator(".ckx-facet").count()
    for _ in range(4):
        screen.page.keyboard.press("Tab")
    for key in ("ArrowDown", "ArrowDown", "Space"):
        screen.page.keyboard.press(key)
    expect(screen.root.locator(".ckx-chip")).to_contain_text("Specialization: Filter1x1Pad0")
    for _ in range(facets + 3):  # The chip, Undo and Reset come between.
        screen.page.keyboard.press("Tab")
    expect(screen.root.get_by_role("grid")).to_be_focused()


def test_the_default_columns_and_the_order_can_be_restored(screen):
    headings = screen.root.get_by_role("grid").get_by_role("columnheader")
    usual = headings.count()
    headings.get_by_text("Best TFLOP/s").click()
    screen.field("Problem").fill(STEM)
    screen.press("Check")
    expect(screen.cells("status").first).to_have_text("runs")
    expect(screen.root.locator(".ckx-chip", has_text="Sort: Best TFLOP/s")).to_be_visible()
    screen.open("Columns")
    screen.root.get_by_role("checkbox", name="AK1").check()
    screen.press("Reset")
    expect(screen.root.locator(".ckx-chip")).to_have_count(0)
    expect(headings).to_have_count(usual + 1)
    screen.open("Columns")
    screen.press("Default columns")
    expect(headings).to_have_count(usual)


def test_the_panel_of_a_filtered_out_kernel_says_so_and_leads_to_the_search(screen):
    screen.rows.first.click()
    screen.field("Search").fill(OLDER_NAME)
    expect(screen.details).to_contain_text("filtered out")
    screen.press("Show the first row")
    expect(screen.details).to_contain_text(screen.rows.first.get_attribute("data-id"))


def test_every_layer_of_a_long_list_is_there_and_sorts(lab, screen):
    path = shared("measurements/command-lists")
    screen.load(path)
    layers = ckx.read_workload(path, gpu="MI300X", catalog="2024-10").layers
    assert len(layers) > 300
    panel = screen.root.get_by_role("region", name="Workload")
    expect(panel.locator(".ckx-place:visible")).to_have_text(f"1–100 of {len(layers):,}")
    last_cell = panel.locator("tbody tr:visible").first.locator("td").last
    for extreme in ("max", "min"):
        panel.get_by_role("button", name="Runnable").click()
        expect(last_cell).to_have_text(f"{layers['runnable'].agg(extreme):,}")


def test_a_restart_of_the_kernel_shows_at_once_and_stops_the_controls(lab, screen):
    lab.restart()
    try:
        expect(screen.alert).to_contain_text("Run this cell again")
        expect(screen.root.locator(".ckx-body")).to_have_attribute("inert", "")
        box = screen.root.locator("[data-key='scheduler=Interwave']")
        box.click(force=True)
        expect(box).not_to_be_checked()
    finally:
        lab.python(after="import ck_explorer as ckx; explorer = ckx.explore()")
    show(lab, "explorer.set_view(charts=[])").expect_count(30_902)
