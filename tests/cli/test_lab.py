"""`ck-explorer lab` in a real browser."""

import os
import secrets
import subprocess
import sys
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from ck_explorer.io.bundled import NOTEBOOKS
from tests.notebook.lab import FOLDERS, PATIENCE_S, chromium, served_port

pytestmark = pytest.mark.slow


@contextmanager
def launched(home, page):
    settings = os.environ | {name: str(home / name) for name in FOLDERS}
    settings["JUPYTER_TOKEN"] = token = secrets.token_hex()
    words = [
        "lab",
        "--no-browser",
        "--ip",
        "127.0.0.1",
        "--port",
        "0",
        "--expose-app-in-browser",
        "mine",
    ]
    with (home / "server.log").open("wb") as log:
        command = [sys.executable, "-m", "ck_explorer", *words]
        server = subprocess.Popen(command, cwd=home, env=settings, stdout=log, stderr=log)
    try:
        page.goto(f"http://127.0.0.1:{served_port(server, home)}/?token={token}")
        expect(page.locator(".ckx-count b")).to_be_visible(timeout=PATIENCE_S * 1000)
        yield
    finally:
        page.goto("about:blank")
        server.terminate()
        server.wait()


def test_a_relaunch_opens_the_explorer_whichever_notebook_was_in_front(tmp_path):
    if not chromium():
        pytest.skip("There is no Chromium on PATH.")
    other = sorted(NOTEBOOKS.glob("*.ipynb"))[1].name
    execute = "([name, given]) => jupyterapp.commands.execute(name, given).then(() => null)"

    def keeps_other_in_front(response):
        saved = response.request.post_data_json if "/workspaces/" in response.url else None
        layout = saved and saved["data"].get("layout-restorer:data")
        return bool(layout) and other in layout["main"].get("current", "")

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium()).new_page()
        page.set_default_timeout(PATIENCE_S * 1000)
        with launched(tmp_path, page):
            page.evaluate(execute, ["docmanager:save", {}])
            with page.expect_response(keeps_other_in_front):
                page.evaluate(execute, ["docmanager:open", {"path": other}])
        with launched(tmp_path, page):
            expect(page.get_by_text("Error displaying widget")).to_have_count(0)
