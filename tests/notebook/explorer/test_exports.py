import re
from dataclasses import replace

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient

import ck_explorer as ckx
from tests.notebook.explorer.questions import FORWARD, INTERWAVE, MARKUP, NAME, STEM


def rebuilt(explorer):
    exec(explorer.code, names := {})
    other = names["explorer"]
    assert other.frame.index.equals(explorer.frame.index)
    assert other.frame.columns.equals(explorer.frame.columns)
    assert other.selected.index.equals(explorer.selected.index)
    assert other.timings["time_ms"].tolist() == explorer.timings["time_ms"].tolist()
    assert other._channel.screen["table"]["cells"] == explorer._channel.screen["table"]["cells"]
    return other


def test_code_rebuilds_every_control(remote):
    explorer = remote.explorer
    remote.do(
        "use_timings", number=remote.screen["timing_sets"].index("Bundled: AMD diffusion database")
    )
    explorer.set_view(search="xdl", problem=STEM, gpu="MI355X", split_k=2, sort="-reason")
    explorer.set_filter(
        verdict="no", available=True, tile_m=range(64, 257), scheduler=["Default", None]
    )
    explorer.set_view(selected=explorer.frame.index[[3, 1]], columns=["id", "fix"], charts=[])
    assert rebuilt(explorer).code == explorer.code


def test_code_keeps_text_as_text(explorer):
    explorer.set_view(search="'); raise SystemExit(\"\n\\")
    assert rebuilt(explorer).code == explorer.code


def test_code_leaves_out_a_value_of_another_catalogue(remote, old):
    remote.do("use_catalog", number=1)
    only_new = set(remote.counts("template")) - set(old.instances["template"])
    remote.do("tick", column="template", value=min(only_new), on=True)
    remote.do("use_catalog", number=0)
    assert rebuilt(remote.explorer).frame.empty


@pytest.mark.slow
def test_code_names_known_data_without_copying_it(explorer, old, tmp_path):
    given = ckx.explore(old.filter(direction="forward", data_type="half"), ckx.load_timings())
    assert "ckx.load_catalog('2024-10').filter(" in rebuilt(given).code
    rebuilt(ckx.explore(old.find(NAME)))
    assert not (tmp_path / "cache").exists()


@pytest.mark.slow
def test_code_loads_a_copy_of_other_data(explorer, old, tmp_path):
    old.filter(**FORWARD).save(tmp_path / "mine.ckcat")
    rebuilt(ckx.explore(ckx.load_catalog(tmp_path / "mine.ckcat"), ckx.load_timings().iloc[::3]))
    assert len(list((tmp_path / "cache" / "ck-explorer").iterdir())) == 2


def test_code_reads_the_files_that_were_given(explorer, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ckx.load_timings().head(50).to_csv("it's.csv", index=False)
    assert len(rebuilt(ckx.explore("2026-05", "it's.csv")).timings) == 50


def test_no_export_holds_more_of_a_path_than_was_typed(remote, old, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ckx.load_timings().head(50).drop(columns="source").to_csv("mine.csv", index=False)
    old.filter(**FORWARD).save("mine.ckcat")
    (tmp_path / "list.txt").write_text(STEM)
    browsed = [path for name, path, _ in remote.ask("folder", path="")["entries"] if "." in name]
    remote.do("load", paths="\n".join(browsed))
    remote.explorer.set_view(selected=remote.screen["table"]["ids"][0], charts=["wins"])
    assert "ckx.read_timings('mine.csv')" in remote.explorer.code
    for name, _ in remote.ask("exports"):
        assert tmp_path.name.encode() not in remote.do("export", file_name=name), name
    copied = ckx.explore(ckx.load_catalog("mine.ckcat"), ckx.read_timings("mine.csv"))
    assert tmp_path.name not in copied.code


@pytest.mark.parametrize("given", ["mine.csv", "*.csv", ".", "frame"])
def test_an_export_never_replaces_an_input(tmp_path, monkeypatch, given):
    monkeypatch.chdir(tmp_path)
    ckx.load_timings().head(5).drop(columns="source").to_csv("mine.csv", index=False)
    before = (tmp_path / "mine.csv").read_bytes()
    explorer = ckx.explore("2024-10", ckx.read_timings("mine.csv") if given == "frame" else given)
    with pytest.raises(ckx.InputError, match=r"mine\.csv"):
        explorer.export(tmp_path / "mine.csv")
    assert (tmp_path / "mine.csv").read_bytes() == before


@pytest.mark.parametrize("name", ["a.ipynb", "a.hpp", "a.csv", "a.parquet", "a.html"])
def test_an_export_replaces_its_own_file_but_nobody_elses(explorer, tmp_path, name):
    explorer.set_filter(**FORWARD, **INTERWAVE)
    explorer.set_view(charts=[])
    path = tmp_path / name
    explorer.export(path)
    explorer.export(path)
    path.write_text("my own work")
    with pytest.raises(ckx.InputError, match="did not export"):
        explorer.export(path)
    assert path.read_text() == "my own work"


@pytest.mark.parametrize("suffix", [".csv", ".PARQUET"])
def test_a_table_has_every_row_in_the_order_shown(explorer, tmp_path, suffix):
    explorer.set_filter(**FORWARD)
    explorer.set_view(sort="-wins")
    explorer.export(path := tmp_path / f"out{suffix}")
    table = pd.read_csv(path, index_col="id") if suffix == ".csv" else pd.read_parquet(path)
    assert table["type_string"].to_dict() == explorer.frame["type_string"].to_dict()
    assert table["wins"].dropna().is_monotonic_decreasing
    timed = explorer.timings.query("~includes_transposes").sort_values("time_ms")
    assert table["wins"].sum() > 0
    assert set(table.query("wins > 0").index) <= set(timed.drop_duplicates("problem")["id"])


def test_a_spreadsheet_gets_no_formula(old, tmp_path):
    part = old.filter(**FORWARD, **INTERWAVE)
    noted = replace(part, instances=part.instances.assign(note="=1+1"))
    ckx.explore(noted).export(tmp_path / "out.csv")
    assert set(pd.read_csv(tmp_path / "out.csv")["note"]) == {"'=1+1"}


def test_cpp_declares_the_selection_or_else_all(explorer, old, tmp_path):
    path = tmp_path / "out.hpp"
    with pytest.raises(ckx.InputError, match="30,902"):
        explorer.export(path)
    explorer.set_filter(**FORWARD, **INTERWAVE)
    explorer.export(path)
    aliases = re.findall(r"^using (\w+) =\s*[\w:]*::Device", path.read_text(), re.MULTILINE)
    assert len(set(aliases)) == 23
    explorer.set_view(selected=(chosen := explorer.frame.index[4]))
    explorer.export(path)
    explorer.set_view(search=path.read_text())
    assert explorer.frame.index.tolist() == [chosen]


@pytest.mark.slow
def test_a_notebook_runs_again_and_is_small_with_its_widget_state(explorer, tmp_path):
    explorer.set_filter(**FORWARD, **INTERWAVE)
    explorer.set_view(selected=explorer.frame.index[:2], charts=["wins", "roofline", "parallel"])
    explorer.export(path := tmp_path / "out.ipynb")
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    NotebookClient(notebook, timeout=300, store_widget_state=True).execute()
    assert notebook.cells[1].outputs[0].data["text/plain"] == repr(explorer)
    assert "Filter1x1Stride1Pad0" in str(notebook.metadata["widgets"])
    assert len(nbformat.writes(notebook).encode()) < 1_000_000


def test_a_report_keeps_text_as_text(tmp_path):
    timings = ckx.load_timings().head(200).assign(source=MARKUP, gpu=MARKUP)
    explorer = ckx.explore(timings=timings)
    explorer.set_view(selected=explorer.timings["id"].iloc[0])
    explorer.export(path := tmp_path / "out.html")
    page = path.read_text(encoding="utf-8")
    assert "&lt;img src=x" in page
    assert "<img src=x" not in page
    assert "The first 2,000 are listed." in page


@pytest.mark.parametrize("path", ["out.xlsx", "out", 3])
def test_an_unknown_format_lists_the_known(explorer, path):
    with pytest.raises(ckx.InputError, match=r"\.csv, \.parquet"):
        explorer.export(path)


def test_a_missing_folder_is_named(explorer, tmp_path):
    with pytest.raises(ckx.InputError, match="nowhere"):
        explorer.export(tmp_path / "nowhere" / "out.ipynb")
