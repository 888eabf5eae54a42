"""The widget in a real JupyterLab: how it starts, nests, links, edits and outlives a kernel."""

import pytest
from playwright.sync_api import expect

from tests.notebook.explorer.page import Screen, show
from tests.notebook.explorer.questions import MOE_MISS

pytestmark = pytest.mark.slow

DASHBOARD = """
import ipywidgets
explorer.close()
explorer = ckx.explore("2024-10")
explorer.set_view(charts=[])
dropdown = ipywidgets.Dropdown(options=["MI300X", "MI355X", "MI100"], description="Mine")
output = ipywidgets.Output()
ipywidgets.link((dropdown, "value"), (explorer, "gpu"))

@output.capture(clear_output=True)
def report(change):
    print("chosen:", *change.new)

explorer.observe(report, "selected_ids")
ipywidgets.VBox([dropdown, output, ipywidgets.Tab([explorer])])
"""
#: This makes anywidget's next time limit run out at once, as it does in a browser that is busy.
RUN_OUT = """() => {
  const timeout = AbortSignal.timeout;
  AbortSignal.timeout = () => {
    AbortSignal.timeout = timeout;
    return AbortSignal.timeout(0);
  };
}"""
SAVE_STATE = "@jupyter-widgets/jupyterlab-manager:saveWidgetState"


def test_it_follows_a_stock_dropdown_and_an_output_follows_its_selection(lab):
    area = lab.run(DASHBOARD)
    screen = Screen(area.locator(".widget-tab .ckx-explorer"))
    dropdown, gpu = area.get_by_label("Mine"), screen.root.get_by_role("combobox", name="GPU")
    dropdown.select_option("MI355X")
    expect(gpu).to_have_value("MI355X")
    gpu.select_option("MI100")
    expect(dropdown).to_have_value("MI100")
    row = screen.rows.nth(2)
    row.click()
    expect(area.locator(".widget-output")).to_have_text(f"chosen: {row.get_attribute('data-id')}")


def test_it_starts_and_works_after_anywidget_has_given_up(lab):
    late_starts = lab.late_starts
    lab.page.evaluate(RUN_OUT)
    screen = show(lab, "explorer.set_view(charts=[])")
    screen.box("Scheduler", "Interwave").click()
    screen.expect_count(2_786)
    if lab.python("tuple(map(int, __import__('anywidget').__version__.split('.')[:2])) >= (0, 11)"):
        assert lab.late_starts > late_starts


def test_it_starts_twenty_times_out_of_twenty_after_another_chart(lab):
    chart = "display(ckx.plots.tile_heatmap(explorer.timings))"
    for _ in range(20):
        screen = show(lab, chart, "explorer.set_view(charts=[])")
        screen.box("Scheduler", "Interwave").click()
        screen.expect_count(2_786)


@pytest.mark.parametrize("saves_state", [False, True], ids=["state not saved", "state saved"])
def test_after_a_restart_and_a_reload_it_only_asks_to_be_run(lab, saves_state):
    request = lab.page.get_by_text("Run this cell to open the explorer.").locator("visible=true")
    if saves_state:
        lab.command(SAVE_STATE)
    show(lab, "explorer.set_view(charts=[])")
    expect(request).to_have_count(0)
    try:
        lab.command("docmanager:save")
        lab.restart()
        lab.reload()
        expect(request).to_have_count(1)
        expect(lab.page.get_by_text("model not found")).to_be_hidden()
        expect(lab.page.locator(".ckx-explorer")).to_have_count(0)
        lab.faults[:] = [fault for fault in lab.faults if "model not found" not in fault]
    finally:
        if saves_state:
            lab.command(SAVE_STATE)
        lab.python(after="import ck_explorer as ckx; explorer = ckx.explore()")


def test_a_tile_is_edited_and_fixed_and_its_copied_cpp_lints_clean(lab):
    lab.context.grant_permissions(["clipboard-read", "clipboard-write"])
    screen = show(lab, "explorer.set_view(charts=[], search='19ffcb0cdbfd')")
    screen.details.get_by_role("button", name="Edit").click()
    editor = screen.root.get_by_role("region", name="Editor")
    findings = editor.get_by_role("group", name="Lint")
    expect(findings).to_contain_text("no error")
    expect(editor.locator("svg").first).to_be_visible()
    tile_m = editor.get_by_role("textbox", name="MPerBlock", exact=True)
    tile_m.fill("256")
    tile_m.press("Enter")
    expect(findings.locator("[data-verdict=error]").first).to_be_visible()
    screen.press("Apply fix")
    expect(findings).to_contain_text("no error")
    expect(editor.locator(".ckx-metrics .ckx-other").first).to_be_visible()
    screen.press("Copy C++")
    cpp = lab.page.evaluate("navigator.clipboard.readText()")
    assert "error" not in lab.python(f"ckx.lint({cpp!r}, 'MI300X')['severity'].tolist()")
    assert lab.python(f"ckx.describe({cpp!r}).instance.params['MPerBlock']") == 256
    screen.press("Back to the table")
    expect(screen.rows).to_have_count(1)


def test_a_pasted_moe_miss_gives_a_short_list_and_the_tuners_input(lab):
    screen = show(lab, "explorer.set_view(charts=[])", catalog=None)
    screen.field("Problem").fill(MOE_MISS)
    screen.press("Check")
    expect(screen.cells("template").first).to_contain_text("Moe")
    expect(screen.cells("rank").first).to_have_text("1")
    expect(screen.root.locator(".ckx-chosen")).to_contain_text("estimate")
    screen.open("Export")
    with screen.page.expect_download() as started:
        screen.press("Input of aiter's tuner")
    header, row = started.value.path().read_text().splitlines()
    model_dim = dict(zip(header.split(","), row.split(","), strict=True))["model_dim"]
    assert int(model_dim) == lab.python("ckx.parse_problem(explorer.problem).model_dim")
