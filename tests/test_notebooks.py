"""The notebooks are tools: with other data named in their first cell, the rest runs as it is.

nbval runs them on the bundled data.
"""

import re
import subprocess

import nbformat
import pytest
from nbclient import NotebookClient

from ck_explorer.io.bundled import NOTEBOOKS
from tests.outside import shared

DATABASE = "measurements/amd-diffusion-3.6"
OLDER = {r'load_catalog\("rocm-7.2"\)': 'load_catalog("rocm-6.3")'}
TIMINGS = {r"load_timings\(\)(\.query\(.*?\))?": "read_timings({database})"}
OWN_DATA = {
    "01": {r"= ckx.explore\(\)": '= ckx.explore("rocm-7.2", {database})'},
    "02": OLDER | {r"known = .*": "known = dict()", r"Xdl_CShuffle\b": "Xdl_CShuffle_V9"},
    "03": TIMINGS,
    "04": OLDER | {'"MIOpenDriver .*"': '"gemm m=32 n=512 k=7168"'},
    "05": TIMINGS | {"perf_db = None": "perf_db = {database}"},
    "06": TIMINGS,
    "07": TIMINGS,
    "08": {r"load_workload\(\)": "read_workload({trace})"},
    "09": {
        **OLDER,
        r"layer = .*": 'layer = ckx.parse_problem("gemm m=4096 n=4096 k=4096")',
        r"(?m)^edit = .*": "edit = dict()",
        r"(?m)^fix = .*": "fix = dict()",
    },
}


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


@pytest.mark.slow
@pytest.mark.parametrize("number", OWN_DATA)
def test_every_cell_shows_something_of_other_data(number, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    paths = {"database": shared(DATABASE), "trace": shared("measurements/traces/sd35.json.gz")}
    notebook = nbformat.read(next(NOTEBOOKS.glob(f"{number}_*.ipynb")), as_version=4)
    first = code_cells(notebook)[0]
    for bundled, own in OWN_DATA[number].items():
        own = own.format(**{name: repr(str(path)) for name, path in paths.items()})
        first.source, changes = re.subn(bundled, own, first.source)
        assert changes, bundled

    NotebookClient(notebook, timeout=600).execute(cwd=tmp_path)

    assert [cell.source for cell in code_cells(notebook) if not cell.outputs] == []


@pytest.mark.parametrize("path", sorted(NOTEBOOKS.glob("*.ipynb")), ids=lambda path: path.name)
def test_a_notebook_is_saved_clean_and_asserts_nothing_of_the_users_data(path):
    # After `make lab`, JupyterLab has saved outputs in the working copy. They must not be staged.
    staged = subprocess.run(["git", "show", f":./{path.name}"], cwd=NOTEBOOKS, capture_output=True)
    notebook = nbformat.reads(staged.stdout or path.read_bytes(), as_version=4)
    for cell in code_cells(notebook):
        assert cell.outputs == []
        assert not re.search(r"^\s*assert |get_ipython", cell.source, re.M)


@pytest.mark.slow
@pytest.mark.parametrize("number", ["01", "03", "06"])
def test_a_log_that_states_no_gpu_raises_nothing(number, tmp_path):
    samples = repr(str(shared("measurements/ckprofiler-samples")))
    notebook = nbformat.read(next(NOTEBOOKS.glob(f"{number}_*.ipynb")), as_version=4)
    first = code_cells(notebook)[0]
    for bundled, own in OWN_DATA[number].items():
        first.source = re.sub(bundled, own.format(database=samples), first.source)
    assert samples in first.source

    NotebookClient(notebook, timeout=600).execute(cwd=tmp_path)

    assert [cell.source for cell in code_cells(notebook) if not cell.outputs] == []
