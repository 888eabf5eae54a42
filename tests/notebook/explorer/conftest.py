"""The tests in the browser share one JupyterLab, one page and one kernel."""

import pytest
from playwright.sync_api import expect

import ck_explorer as ckx
from ck_explorer.io.bundled import NOTEBOOKS
from tests.notebook.explorer.page import show
from tests.notebook.explorer.questions import NAMED_WINNERS
from tests.notebook.lab import chromium, jupyterlab


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    if chromium() is None:
        pytest.skip("There is no Chromium on PATH.")
    with jupyterlab(tmp_path_factory.mktemp("lab"), next(NOTEBOOKS.glob("01_*.ipynb"))) as lab:
        # Outside `ck-explorer lab`, it takes one key press on the notebook as it opens.
        lab.page.locator(".jp-Cell.jp-mod-active").wait_for()
        lab.page.keyboard.press("Shift+Enter")
        expect(lab.page.locator(".ckx-count b")).to_have_text("47,602")
        expect(lab.page.locator(".js-plotly-plot")).to_have_count(1)
        yield lab


@pytest.fixture
def lab(server):
    yield server
    faults, server.faults[:] = list(server.faults), []
    assert faults == []


@pytest.fixture
def screen(lab):
    return show(lab, "explorer.set_view(charts=[])")


@pytest.fixture(scope="package")
def winners():
    """The timings of the explorer that `show_winners` opens."""
    return eval(NAMED_WINNERS, {"ckx": ckx})
