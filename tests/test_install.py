"""A wheel and a git URL, each installed into a new environment outside the checkout."""

import json
import os
import secrets
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

import ck_explorer as ckx
from tests.notebook.lab import PATIENCE_S, chromium, served_port
from tests.scanner import little_ck, toy_gemm
from tests.traces.synthetic import Recorder, convolution, igemm

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parent.parent
USE = """
import sys, ck_explorer as ckx
assert ckx.__file__.startswith(sys.prefix), ckx.__file__
explorer = ckx.explore("rocm-6.3")
explorer.set_filter(direction="forward", spatial_dim=2, data_type="fp16", layout="NHWGC",
                    scheduler="Interwave", specialization="Filter1x1Stride1Pad0")
explorer.export("report.html")
assert "<details" in ckx.describe(explorer.frame.index[0])._repr_html_()
print(len(explorer.frame), len(ckx.load_timings()) > 3000)
"""


def run(*command, cwd=None):
    clean = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=clean, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, ROOT)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder, with_pip=True)
    return folder / "bin"


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed(request, environment):
    if request.param == "git" and not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    source = (
        request.getfixturevalue("wheel") if request.param == "wheel" else f"git+{ROOT.as_uri()}"
    )
    run(environment / "pip", "install", "--quiet", "--no-compile", source)
    yield environment
    run(environment / "pip", "uninstall", "--quiet", "--yes", "ck-explorer")


def test_the_wheel_has_the_data_and_the_notebooks_and_nothing_stray(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    bundled = {name.removeprefix("ck_explorer/_bundled/") for name in names if "_bundled" in name}
    files = (path for folder in ("data", "notebooks") for path in (ROOT / folder).rglob("*"))
    own = {path.relative_to(ROOT).as_posix() for path in files if path.is_file()}
    assert bundled == {name for name in own if ".ipynb_checkpoints" not in name}


def test_the_explorer_runs_on_the_bundled_data(installed, tmp_path):
    assert run(installed / "python", "-c", USE, cwd=tmp_path).split() == ["23", "True"]


def test_the_commands_read_a_trace_and_scan_a_checkout(installed, tmp_path):
    Recorder().op(convolution(), igemm("fwd")).save(tmp_path / "trace.json")
    command = installed / "ck-explorer"
    run(command, "workload", "trace.json", "--report", "report.html", cwd=tmp_path)
    assert "fwd 3x3, 64→128" in (tmp_path / "report.html").read_text(encoding="utf-8")

    checkout = little_ck.checkout(tmp_path / "ck", others=toy_gemm.FILES)
    run(command, "scan", "ck", "-o", "mine.ckcat", cwd=tmp_path)
    listed = json.loads(run(command, "list", "--catalog", "mine.ckcat", "--json", cwd=tmp_path))
    assert [row["id"] for row in listed] == list(ckx.scan(checkout).instances.index)


def test_lab_ends_with_the_explorer_running_in_the_users_copy(installed, tmp_path):
    if not chromium():
        pytest.skip("needs chromium on PATH")
    homes = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    command = [
        installed / "ck-explorer",
        "lab",
        "mine",
        "--no-browser",
        "--ip=127.0.0.1",
        "--port=0",
    ]
    settings = os.environ | {name: str(tmp_path / name) for name in homes}
    settings["JUPYTER_TOKEN"] = token = secrets.token_hex()
    with (tmp_path / "server.log").open("wb") as log:
        lab = subprocess.Popen(command, cwd=tmp_path, env=settings, stdout=log, stderr=log)
    try:
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=chromium()).new_page()
            page.goto(f"http://127.0.0.1:{served_port(lab, tmp_path)}/?token={token}")
            expect(page.locator(".ckx-count b")).to_have_text("47,602", timeout=PATIENCE_S * 1000)
    finally:
        lab.terminate()
        lab.wait()
    copied = {path.name for path in (tmp_path / "mine").glob("*.ipynb")}
    assert copied == {path.name for path in (ROOT / "notebooks").glob("*.ipynb")}
