"""The explorer in a real JupyterLab."""

import pandas as pd
import pytest
from playwright.sync_api import expect

import ck_explorer as ckx
from tests.notebook.explorer.page import Screen, selected, show, show_winners
from tests.notebook.explorer.questions import FORWARD, INTERWAVE, MARKUP, NAME, STEM
from tests.outside import shared

pytestmark = pytest.mark.slow

TWO_CHARTS = "explorer.set_view(charts=['wins', 'throughput'])"


@pytest.mark.parametrize("problem", ["", STEM], ids=["first screen", "checked problem"])
def test_filters_table_chart_and_kernel_are_in_sight_without_scrolling(lab, problem):
    with lab.window(1280, 800):
        screen = show(lab, f"explorer.problem = {problem!r}", catalog=None)
        first = screen.rows.first
        expect(first).to_have_attribute("aria-current", "true")
        expect(screen.details).to_contain_text(first.get_attribute("data-id"))
        expect(screen.plots).to_have_count(1)
        assert selected(lab) == []
        parts = [screen.box("Specialization", "Default"), screen.box("Scheduler", "Interwave")]
        parts += [screen.rows.last, screen.cells("scheduler").first, screen.plots.first]
        for part in (*parts, screen.details.locator(".ckx-summary")):
            expect(part).to_be_in_viewport(ratio=0.99)
        scroller = screen.root.locator(".ckx-scroller")
        assert scroller.evaluate("(table) => table.scrollWidth <= table.clientWidth")


def test_filters_change_table_and_chart_and_a_row_opens_as_a_tree(lab, old, winners):
    screen = show_winners(lab, TWO_CHARTS)
    drawn = "plot.data[0].z.flat().reduce((a, b) => a + b, 0)"
    screen.until(0, f"{drawn} === {len(winners)}")

    screen.box("Specialization", "Filter1x1Stride1Pad0").click()
    one_by_one = winners.query("specialization == 'Filter1x1Stride1Pad0'")
    screen.until(0, f"{drawn} === {len(one_by_one)}")
    both = old.filter(**INTERWAVE)
    expect(screen.box("Scheduler", "Interwave").locator(".ckx-tally")).to_have_text(
        f"{len(both):,}"
    )
    screen.box("Scheduler", "Interwave").click()
    screen.expect_count(len(both))
    expect(screen.cells("scheduler")).to_have_text(["Interwave"] * 10)
    screen.until(0, f"{drawn} === {winners['id'].isin(both.instances.index).sum()}")

    screen.rows.first.click()
    expect(screen.details).to_contain_text("Interwave", ignore_case=True)
    assert selected(lab) == [screen.rows.first.get_attribute("data-id")]
    summary = screen.details.locator("details:not([open]) > summary").first.element_handle()
    leaf = summary.evaluate_handle("(summary) => summary.nextElementSibling").as_element()
    assert not leaf.is_visible()
    summary.click()
    leaf.wait_for_element_state("visible")


def test_python_drives_the_controls_and_chips_undo_and_reset_work(lab, screen, old):
    lab.python(after=f"explorer.set_filter(**{FORWARD | INTERWAVE})")
    screen.expect_count(23)
    expect(screen.box("Scheduler", "Interwave").get_by_role("checkbox")).to_be_checked()
    screen.press("Drop Scheduler: Interwave")
    wider = old.filter(**FORWARD, specialization=INTERWAVE["specialization"])
    screen.expect_count(len(wider))
    screen.root.get_by_label("Tile M at least").fill("256")
    screen.page.keyboard.press("Enter")
    screen.expect_count(len(wider.filter(tile_m=range(256, 9999))))
    screen.root.get_by_label("LDS bytes at most").fill("1")
    screen.page.keyboard.press("Enter")
    expect(screen.root.locator(".ckx-empty")).to_contain_text("Drop LDS bytes: at most 1")
    screen.press("Reset")
    screen.expect_count(30_902)
    expect(screen.root.get_by_label("Tile M at least")).to_have_value("")
    screen.press("Undo")
    screen.expect_count(0)


def test_search_takes_a_log_line_and_keeps_markup_as_text(lab, screen):
    screen.field("Search").fill(f"Perf: 0.1 ms, 3 TFlops, 9 GB/s, {NAME}")
    screen.expect_count(34)
    screen.field("Search").fill(MARKUP)
    expect(screen.root.locator(".ckx-chip")).to_contain_text(MARKUP)
    expect(screen.root.locator("img")).to_have_count(0)


def test_the_table_sorts_pages_and_chooses_columns(screen, old):
    screen.open("Columns")
    screen.root.get_by_role("checkbox", name="LDS bytes").check()
    screen.page.keyboard.press("Escape")
    sizes = [f"{size:,}" for size in old.instances["lds_bytes"].nlargest(50)]
    screen.root.get_by_role("columnheader").get_by_text("LDS bytes").click()
    expect(screen.cells("lds_bytes")).to_have_text(sizes[:10])
    screen.root.get_by_label("Rows a page").select_option("25")
    expect(screen.rows).to_have_count(25)
    screen.press("Next page")
    expect(screen.root.locator(".ckx-table .ckx-place")).to_have_text("26–50")
    expect(screen.cells("lds_bytes")).to_have_text(sizes[25:])


def test_the_table_works_by_keyboard(lab, screen):
    ids = [row.get_attribute("data-id") for row in screen.rows.all()]
    screen.root.get_by_role("grid").focus()
    for key in ("ArrowDown", "Shift+ArrowDown", "d", "d", "Control+ArrowDown", "Space"):
        screen.page.keyboard.press(key)
    expect(screen.chosen).to_have_count(3)
    assert selected(lab) == ids[:3]
    screen.page.keyboard.press("PageDown")
    expect(screen.root.locator(".ckx-table .ckx-place")).to_have_text("11–20")
    screen.page.keyboard.press("ArrowUp")
    expect(screen.rows.last).to_have_attribute("aria-selected", "true")
    assert selected(lab) == ids[-1:]


def test_two_rows_show_their_differences_and_timings(lab, screen, old):
    screen.rows.nth(0).click()
    screen.rows.nth(1).get_by_role("checkbox").click()
    expect(screen.details.get_by_role("tab", name="Differences")).to_be_visible()
    for each in selected(lab):
        expect(screen.details).to_contain_text(each)
    expect(screen.details).to_contain_text("NPerBlock")
    screen.details.get_by_role("tab", name="Timings").click()
    problem = screen.details.locator(".ckx-timings button").first
    text = problem.inner_text()
    problem.click()
    expect(screen.field("Problem")).to_have_value(text)


def test_the_problem_box_gives_verdicts_or_an_error(screen, old):
    def refused_for_vector_a(gpu):
        return len(ckx.support(old, STEM, gpu).query("rule == 'vector_a' and status == 'refused'"))

    screen.field("Problem").fill("MIOpenDriver conv --nonsense 1")
    screen.press("Check")
    expect(screen.alert).to_contain_text("nonsense")
    screen.field("Problem").fill(STEM)
    screen.page.keyboard.press("Enter")
    expect(screen.cells("status").first).to_have_text("runs")
    expect(screen.alert).to_be_hidden()
    screen.box("Rule", "vector_a").click()
    screen.expect_count(refused_for_vector_a("MI300X"))
    expect(screen.cells("reason").first).to_contain_text("C is 3, which is not a multiple")
    screen.root.get_by_role("combobox", name="GPU").select_option("RX 7900 XTX")
    screen.expect_count(refused_for_vector_a("gfx1100"))


def test_catalogue_and_timings_are_switched_and_loaded(lab, screen):
    screen.root.get_by_role("combobox", name="Catalogue").select_option("2026-05")
    screen.expect_count(47_602)
    ckx.load_timings().head(7).to_csv(lab.folder / "mine.csv", index=False)
    screen.load("mine.csv")
    expect(screen.root.locator("option:checked", has_text="mine.csv")).to_have_count(1)
    assert lab.python("len(explorer.timings)") == 7


def test_a_trace_loads_and_its_heaviest_ck_layer_opens_as_a_tree(lab, screen):
    path = shared("measurements/traces/resnet.json.gz")
    workload = ckx.read_workload(path)
    layer = workload.layers.query("library == 'ck'").iloc[0]
    screen.load(path)
    layers = screen.root.get_by_role("region", name="Workload")
    expect(layers).to_contain_text(workload.conclusion)
    expect(layers.get_by_role("row").nth(1)).to_contain_text(workload.ops["op"].iloc[0])
    layers.get_by_role("tab", name="Layers").click()
    layers.get_by_role("row").filter(has_text="CK ").first.click()
    expect(layers.locator("[aria-current=true]")).to_contain_text(layer["layer"])
    expect(screen.field("Problem")).to_have_value(layer["problem"])
    expect(screen.chosen).to_have_count(1)
    assert selected(lab)[0] in workload.catalog.find(layer["kernel"])
    tree = screen.details.locator(".ckx-tree")
    expect(tree).to_contain_text("DeviceGroupedConvFwdMultipleABD_Xdl_CShuffle")
    expect(tree).to_contain_text(f"{layer['defined_in'].split('/')[-1]}:{layer['line']}")


def test_exports_are_downloaded_and_the_report_opens_offline(lab):
    screen = show(lab, TWO_CHARTS, f"explorer.set_filter(**{INTERWAVE})")

    def download(name):
        screen.open("Export")
        with screen.page.expect_download() as started:
            screen.press(name)
        started.value.save_as(path := lab.folder / started.value.suggested_filename)
        return path

    assert set(pd.read_csv(download("CSV"))["id"]) == set(lab.python("list(explorer.frame.index)"))
    screen.open("Code")
    expect(screen.field("Python code")).to_have_value(lab.python("explorer.code"))
    with lab.context.new_page() as report:
        report.goto(download("HTML report").as_uri())
        expect(report.locator(".js-plotly-plot .modebar")).to_have_count(2)
        expect(report.locator("[data-title^=Share]")).to_have_count(0)
        expect(report.locator("#table tbody tr")).to_have_count(int(screen.count.inner_text()))


def test_two_explorers_do_not_disturb_each_other(lab):
    second = show(lab, "display(ckx.explore('2024-10'))")
    first = Screen(lab.page.locator(".ckx-explorer").first)
    second.box("Scheduler", "Intrawave").click()
    second.expect_count(2_228)
    first.expect_count(30_902)
    expect(first.plots).to_have_count(1)


def test_no_chart_has_a_cloud_button(lab):
    plain = "ckx.plots.tile_heatmap(explorer.timings)"
    show(lab, TWO_CHARTS, f"display({plain})")
    expect(lab.page.locator(".modebar [data-title^=Download][data-title*=PNG i]")).to_have_count(3)
    expect(lab.page.locator("[data-title^=Share]")).to_have_count(0)


def test_the_explorers_charts_and_plain_figures_follow_the_theme(lab):
    screen = show(lab, TWO_CHARTS, "display(ckx.plots.tile_heatmap(explorer.timings))")
    plain = lab.page.locator(".js-plotly-plot").first.locator(".main-svg").first
    for theme, paper in (("Dark", "rgb(17, 17, 17)"), ("Light", "rgb(255, 255, 255)")):
        lab.use_theme(theme)
        expect(screen.plots.first.locator(".main-svg").first).to_have_css("background-color", paper)
        expect(plain).to_have_css("background-color", "rgba(0, 0, 0, 0)")


def test_a_saved_notebook_is_small_and_comes_back_after_a_reload(lab):
    screen = show(lab, TWO_CHARTS, f"explorer.set_filter(**{FORWARD | INTERWAVE})")
    # JupyterLab asks the kernel for its widgets against a timer, and can lose on a busy machine.
    missing = lab.page.get_by_text("model not found")
    for _ in range(3):
        lab.faults.clear()
        lab.reload()
        expect(screen.count.or_(missing).first).to_be_visible()
        if not missing.count():
            break
    assert 0 < (lab.folder / "explore.ipynb").stat().st_size < 1_000_000
    screen.expect_count(23)
    screen.press("Reset")
    expect(screen.plots).to_have_count(2)
