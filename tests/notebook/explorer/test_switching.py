"""Changing the catalogue, the timings or the GPU, and finding files to load."""

import re
from pathlib import Path

import pytest

import ck_explorer as ckx
from ck_explorer.model.gpus import ARCHITECTURES
from ck_explorer.notebook.explorer import toolbar
from tests.notebook.explorer.questions import FORWARD, NAME, STEM, XDL
from tests.outside import shared

MANUAL = Path(__file__).parents[3] / "docs/reference/explorer.md"


def switch(remote, name):
    reply, _ = remote.send("use_catalog", number=remote.screen["catalogs"].index(name))
    assert "error" not in reply
    return reply["warning"]


def offered(remote):
    return [remote.screen["catalogs"][each["number"]] for each in remote.screen["offers"]]


def test_the_same_kernels_stay_selected_and_kept_in_another_catalogue(remote, old, new):
    some = old.filter(**FORWARD, template=f"{XDL}_V3", specialization="Default")
    same = ckx.diff(some, new.filter(template=f"{XDL}_V3")).unchanged.head(3)
    assert len(same) == 3
    assert not same["old_id"].isin(new.instances.index).any()
    remote.explorer.set_view(selected=same["old_id"])
    remote.do("keep_selected")
    assert switch(remote, "2026-05") == ""
    assert remote.explorer.selected.index.tolist() == same["new_id"].tolist()
    assert set(remote.explorer.frame.index) == set(same["new_id"])
    switch(remote, "2024-10")
    assert remote.explorer.selected.index.tolist() == same["old_id"].tolist()


def test_kernels_that_a_catalogue_lacks_leave_with_a_message_and_undo_restores_them(remote):
    remote.explorer.set_view(selected=(ids := remote.screen["table"]["ids"][:2]))
    remote.do("keep_selected")
    assert "aiter-2026-08 lacks 2 of the 2 chosen" in switch(remote, "aiter-2026-08")
    assert (remote.screen["selected"], remote.screen["chips"]) == (0, [])
    remote.do("undo")
    assert remote.explorer.selected.index.tolist() == ids


@pytest.mark.parametrize(("gpu", "size"), [("MI355X", "65,984"), ("MI300X", "65,536")])
def test_table_filter_and_tree_have_the_lds_of_the_chosen_gpu(remote, gpu, size):
    switch(remote, "2026-05")
    remote.explorer.set_view(gpu=gpu, search="dd6004f543de", columns=["lds_bytes"])
    remote.explorer.set_filter(lds_bytes=int(size.replace(",", "")))
    assert remote.column("lds_bytes") == [size]
    assert set(re.findall(r"65,\d{3}", remote.ask("details")["html"])) == {size}


@pytest.mark.parametrize("form", ["name", "id", "word", "declaration"])
def test_a_search_that_only_another_catalogue_answers_offers_it(remote, new, form):
    one = next(iter(new.filter(template="DeviceGroupedConvBwdWeight_Wmma_CShuffleV3")))
    texts = {"name": one.type_string, "id": one.id, "word": "BwdWeight_Wmma_CShuffleV3"}
    remote.do("search", text=texts.get(form) or ckx.describe(one).cpp())
    assert (remote.screen["table"]["total"], offered(remote)) == (0, ["2026-05"])
    switch(remote, "2026-05")
    assert one.id in remote.explorer.frame.index
    assert offered(remote) == []


def test_words_are_said_to_be_words_and_the_manuals_find_rows(remote):
    (words,) = re.findall(r"words that must all fit, such as `(.*?)`", MANUAL.read_text())
    remote.do("search", text=words)
    assert remote.screen["table"]["total"] > 0
    assert remote.screen["search_note"].startswith("Read as 3 words")
    remote.do("search", text=NAME)
    assert offered(remote) == []


def test_aiters_timings_bring_the_offer_of_its_catalogue_where_they_win(remote):
    assert offered(remote) == []
    path = shared("measurements/aiter/a8w8_bpreshuffle_tuned_gemm.csv")
    remote.do("load", catalog="", timings=str(path), gpu="")
    assert offered(remote) == ["aiter-2026-08"]
    switch(remote, "aiter-2026-08")
    assert offered(remote) == []
    rows = remote.explorer.timings
    won = rows.loc[rows["id"] == remote.screen["table"]["ids"][0], "problem"].nunique()
    assert 0 < int(remote.column("wins")[0].replace(",", "")) <= won
    assert "direction" not in [each["column"] for each in remote.screen["facets"]]


def test_a_catalogue_is_named_with_its_rocm(remote, tmp_path):
    titles = ["2024-10 (ROCm 6.3)", "2026-05 (ROCm 7.2)", "aiter-2026-08"]
    assert remote.screen["catalog_titles"] == titles
    remote.explorer.set_view(problem=STEM, charts=[])
    remote.explorer.export(report := tmp_path / "out.html")
    for text in (repr(remote.explorer), remote.screen["problem_note"], report.read_text("utf-8")):
        assert "2024-10 (ROCm 6.3" in text


def test_the_list_of_gpus_has_every_architecture(remote):
    listed = {arch for _, text in remote.screen["gpus"] for arch in re.findall(r"gfx\w+", text)}
    assert listed == set(ARCHITECTURES)


def test_two_loads_of_one_file_are_told_apart(remote, tmp_path):
    for rows in (7, 9):
        ckx.load_timings().head(rows).to_csv(path := tmp_path / "mine.csv", index=False)
        remote.do("load", catalog="", timings=str(path), gpu="")
    assert remote.screen["timing_sets"][-2:] == ["#1 mine.csv (7 rows)", "#2 mine.csv (9 rows)"]


def test_a_folder_lists_folders_first_and_says_when_it_is_cut(tmp_path, monkeypatch):
    (tmp_path / "z").mkdir()
    for name in (".hidden", "B.log", "a.log"):
        (tmp_path / name).touch()
    for path in (tmp_path, tmp_path / "a.log" / "..", tmp_path / "no" / "*.log"):
        listing = toolbar.folder(str(path))
        assert [name for name, *_ in listing["entries"]] == ["z", "a.log", "B.log", ".hidden"]
    monkeypatch.setattr(toolbar, "MOST_ENTRIES", 2)
    assert toolbar.folder(str(tmp_path))["note"].startswith("The first 2 of 4")
