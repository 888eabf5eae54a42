"""The first notebook, on every kind of data that it invites."""

import nbformat
import pytest

import ck_explorer as ckx
from ck_explorer.io.bundled import NOTEBOOKS
from tests.notebook.explorer.questions import NAME


def run_the_cells_after_the_first(explorer):
    notebook = nbformat.read(next(NOTEBOOKS.glob("01_*.ipynb")), as_version=4)
    names = {"ckx": ckx, "explorer": explorer}
    for cell in [cell for cell in notebook.cells if cell.cell_type == "code"][1:]:
        exec(cell.source, names)


@pytest.fixture(autouse=True)
def exports_in_the_tests_folder(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.mkdtemp", lambda *_, **__: str(tmp_path))


@pytest.mark.slow
def test_it_runs_on_aiters_catalogue():
    explorer = ckx.explore("aiter-2026-08")
    run_the_cells_after_the_first(explorer)
    assert explorer.selected["runs"].tolist() == [True, True]
    assert len(explorer.timings)


@pytest.mark.slow
def test_it_runs_on_a_log_that_states_no_gpu_and_no_problem(tmp_path):
    (path := tmp_path / "bare.log").write_text(f"Perf: 1 ms, 6 TFlops, 6 GB/s, {NAME}\n")
    explorer = ckx.explore(timings=path)
    run_the_cells_after_the_first(explorer)
    assert len(explorer.selected) == 2
    assert len(explorer.timings) == 1
