"""A real JupyterLab in a real browser, for the tests and the benchmarks."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import nbformat
from playwright.sync_api import Browser, Error, Locator, sync_playwright

PATIENCE_S = 120
FOLDERS = (
    *("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "JUPYTERLAB_SETTINGS_DIR"),
    *("JUPYTERLAB_WORKSPACES_DIR", "IPYTHONDIR", "XDG_CACHE_HOME"),
)
_SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false"},
    "notebook-extension/tracker": {"windowingMode": "none"},
    "docmanager-extension/plugin": {"autosave": False},
}
#: anywidget says this of a module that took over two seconds to load. The explorer starts anyway.
_ANYWIDGET_GAVE_UP = "[anywidget] Failed to initialize model"
_KERNEL = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
_RUN_CELL = """async (source) => {
  const notebook = jupyterapp.shell.currentWidget.content;
  const cells = notebook.model.sharedModel;
  if (source !== null) {
    cells.insertCell(0, {cell_type: "code", source, metadata: {trusted: true}});
    cells.deleteCellRange(1, cells.cells.length);
  }
  notebook.activeCellIndex = 0;
  await jupyterapp.commands.execute("notebook:run-cell");
}"""
_EVALUATE = f"""async ([code, expression]) => {{
  const request = {{code, silent: true, user_expressions: {{value: expression}}}};
  return (await {_KERNEL}.requestExecute(request).done).content;
}}"""


def chromium() -> str | None:
    names = ("chromium", "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


class Lab:
    """One notebook in a window 1,280 pixels wide. `faults` has console errors and foreign URLs."""

    def __init__(self, browser: Browser, folder: Path, url: str) -> None:
        self.folder, self.faults = folder, list[str]()
        self.late_starts = 0
        self.context = browser.new_context(viewport={"width": 1280, "height": 1000})
        self.context.set_default_timeout(PATIENCE_S * 1000)
        self.context.on("request", lambda request: self._watch(request.url))
        self.page = self.context.new_page()
        self.page.on("websocket", lambda socket: self._watch(socket.url))
        self.page.goto(url)
        self._wait_for_kernel()
        # JupyterLab's own start is not under test.
        self.context.on("console", lambda m: m.type == "error" and self.faults.append(m.text))
        self.context.on("weberror", lambda event: self._thrown(event.error))

    def _thrown(self, error: Error) -> None:
        """An error with every frame in JupyterLab's own bundle is not of the code under test."""
        if _ANYWIDGET_GAVE_UP in str(error):
            self.late_starts += 1
            return
        frames = [line for line in (error.stack or "").splitlines() if "://" in line]
        if not frames or not all("/static/lab/" in frame for frame in frames):
            self.faults.append(f"{error}\n{error.stack}")

    def _watch(self, url: str) -> None:
        parts = urlsplit(url)
        if parts.scheme not in ("blob", "data", "file") and parts.hostname != "127.0.0.1":
            self.faults.append(f"a request to {url}")

    def _wait_for_kernel(self) -> None:
        self.page.wait_for_function(f"{_KERNEL}?.connectionStatus === 'connected'")
        self.page.evaluate(f"jupyterapp.restored.then(() => {_KERNEL}.info).then(() => null)")

    def reload(self) -> None:
        faults = list(self.faults)
        self.command("docmanager:save")
        self.page.reload()
        self._wait_for_kernel()
        self.faults[:] = faults

    def restart(self) -> None:
        self.page.evaluate(f"{_KERNEL}.restart()")
        self._wait_for_kernel()

    @contextmanager
    def window(self, width: int, height: int) -> Iterator[None]:
        """Resize the window, and hide the file browser as `ck-explorer lab` does."""
        size = self.page.viewport_size
        self.page.set_viewport_size({"width": width, "height": height})
        self.command("application:toggle-left-area")
        try:
            yield
        finally:
            self.command("application:toggle-left-area")
            self.page.set_viewport_size(size)

    def use_theme(self, theme: str) -> None:
        """Switch to the "Light" or the "Dark" theme."""
        self.command("apputils:change-theme", theme=f"JupyterLab {theme}")
        self.page.locator(f"body[data-jp-theme-name='JupyterLab {theme}']").wait_for(
            state="attached"
        )
        self.page.locator("#jupyterlab-splash").wait_for(state="detached")

    def command(self, name: str, **arguments: Any) -> None:
        script = "([name, given]) => jupyterapp.commands.execute(name, given).then(() => null)"
        self.page.evaluate(script, [name, arguments])

    def run(self, source: str | None) -> Locator:
        """Run this as the notebook's only cell, or with None its first cell. Gives the output."""
        self.page.evaluate(_RUN_CELL, source)
        return self.page.locator(".jp-Notebook .jp-OutputArea").first

    def python(self, expression: str = "None", after: str = "") -> Any:
        """The value, as JSON, of an expression in the notebook's kernel."""
        coded = f"__import__('json').dumps({expression}).encode().hex()"
        reply = self.page.evaluate(_EVALUATE, [after, coded])
        value = reply["user_expressions"]["value"] if reply["status"] == "ok" else reply
        assert value["status"] == "ok", f"{value['ename']}: {value['evalue']}"
        return json.loads(bytes.fromhex(value["data"]["text/plain"].strip("'")))


def served_port(server: "subprocess.Popen[bytes]", home: Path) -> int:
    deadline = time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline and server.poll() is None:
        log = (home / "server.log").read_text()
        for file in (home / "JUPYTER_RUNTIME_DIR").glob("jpserver-*.json"):
            if "is running at" in log:
                return int(json.loads(file.read_text())["port"])
        time.sleep(0.1)
    raise RuntimeError(f"JupyterLab did not start:\n{(home / 'server.log').read_text()}")


@contextmanager
def jupyterlab(home: Path, notebook: Path | None = None) -> Iterator[Lab]:
    """A server that keeps all its files in `home`, with a copy of `notebook` or an empty one."""
    folder, token = home / "work", secrets.token_hex()
    folder.mkdir()
    for name, values in _SETTINGS.items():
        file = home / "JUPYTERLAB_SETTINGS_DIR" / "@jupyterlab" / f"{name}.jupyterlab-settings"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(values))
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    copy = nbformat.read(notebook, 4) if notebook else nbformat.v4.new_notebook(metadata=kernel)
    # Whoever has run the notebook has left outputs in it.
    for cell in copy.cells:
        if cell.cell_type == "code":
            cell.update(outputs=[], execution_count=None)
    nbformat.write(copy, folder / "explore.ipynb")
    command = [
        *(sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1"),
        *("--port=0", "--expose-app-in-browser", f"--IdentityProvider.token={token}"),
        *(f"--ServerApp.root_dir={folder}", "--LabApp.extension_manager=readonly"),
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    environment = os.environ | {name: str(home / name) for name in FOLDERS}
    with (home / "server.log").open("wb") as log:
        server = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
    try:
        url = f"http://127.0.0.1:{served_port(server, home)}/lab/tree/explore.ipynb?token={token}"
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=chromium())
            yield Lab(browser, folder, url)
            browser.close()
    finally:
        server.terminate()
        try:
            server.wait(30)
        except subprocess.TimeoutExpired:
            server.kill()
