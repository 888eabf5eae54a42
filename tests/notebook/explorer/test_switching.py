"""Changing the catalogue, the timings or the GPU, and finding files to load."""

import re
from pathlib import Path

import pytest

import ck_explorer as ckx
from ck_explorer.model.gpus import ARCHITECTURES
from ck_explorer.notebook.explorer import loading
from tests.notebook.conftest import Remote
from tests.notebook.explorer.questions import FORWARD, NAME, STEM, XDL
from tests.outside import shared
from tests.rules.support.host import toy_checks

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
    assert remote.screen["search_note"].count("3 words")
    remote.do("search", text=NAME)
    assert offered(remote) == []


def test_aiters_timings_bring_the_offer_of_its_catalogue_where_they_win(remote):
    assert offered(remote) == []
    path = shared("measurements/aiter/a8w8_bpreshuffle_tuned_gemm.csv")
    remote.do("load", paths=str(path))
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
    for text in (
        repr(remote.explorer),
        remote.screen["answer"]["conclusion"],
        report.read_text("utf-8"),
    ):
        assert "ROCm 6.3" in text


def test_the_list_of_gpus_has_every_architecture(remote):
    listed = {arch for _, text in remote.screen["gpus"] for arch in re.findall(r"gfx\w+", text)}
    assert listed == set(ARCHITECTURES)


def test_two_loads_of_one_file_are_told_apart(remote, tmp_path):
    for rows in (7, 9):
        ckx.load_timings().head(rows).to_csv(path := tmp_path / "mine.csv", index=False)
        remote.do("load", paths=str(path))
    assert remote.screen["timing_sets"][-2:] == ["#1 mine.csv (7 rows)", "#2 mine.csv (9 rows)"]


def test_a_folder_lists_folders_first_and_says_when_it_is_cut(tmp_path, monkeypatch):
    (tmp_path / "z").mkdir()
    for name in (".hidden", "B.log", "a.log"):
        (tmp_path / name).touch()
    for path in (tmp_path, tmp_path / "a.log" / "..", tmp_path / "no" / "*.log"):
        listing = loading.list_folder(str(path))
        assert [name for name, *_ in listing["entries"]] == ["z", "a.log", "B.log", ".hidden"]
    monkeypatch.setattr(loading, "MOST_ENTRIES", 2)
    assert loading.list_folder(str(tmp_path))["note"].startswith("The first 2 of 4")


def test_the_default_catalogue_follows_the_timings_that_are_loaded():
    remote = Remote(ckx.explore())
    remote.do("load", paths=str(shared("measurements/aiter/a8w8_tuned_gemm.csv")))
    assert remote.screen["catalogs"][remote.screen["catalog"]] == "aiter-2026-08"


def test_one_load_knows_each_path_by_its_content(remote, old, tmp_path):
    ckx.load_timings().head(7).to_csv(tmp_path / "a.txt", index=False)
    (tmp_path / "b.txt").write_text(STEM)
    old.filter(**FORWARD).save(tmp_path / "c.txt")
    remote.do("load", paths="\n".join(str(path) for path in sorted(tmp_path.glob("*.txt"))))
    assert remote.screen["timing_sets"][-1] == "a.txt"
    assert len(remote.ask("workload")["layers"]["rows"]) == 1
    assert len(remote.explorer.frame) == len(old.filter(**FORWARD))


def test_a_loaded_file_with_a_kernels_name_is_searched_for(remote, tmp_path):
    (path := tmp_path / "kernel.txt").write_text(NAME)
    remote.do("load", paths=str(path))
    assert remote.screen["table"]["total"] == 34
    path.write_text("Nothing of use.")
    assert "kernel.txt" in remote.error("load", paths=str(path))


def test_a_loaded_checkouts_refusal_has_its_place_and_condition_everywhere(remote, tmp_path):
    toy_checks.scan(tmp_path)
    remote.do("load", paths=str(tmp_path))
    remote.explorer.problem = ckx.ConvProblem(2, 3, 32, (9, 9), 3)
    remote.explorer.set_filter(status="refused")
    remote.explorer.set_view(selected=remote.explorer.frame, charts=[])
    (refusal,) = remote.explorer.frame.itertuples()
    assert refusal.place == toy_checks.place(toy_checks.CONV, "if(C % ")
    texts = [remote.column("reason")[0], remote.ask("details")["verdict"]["text"]]
    for name in ("ck-instances.csv", "ck-instances.html"):
        texts.append(remote.do("export", file_name=name).decode())
    for text in texts:
        assert refusal.place in text
        assert "C % ABlockTransferSrcScalarPerVector == 0" in text


def test_no_choice_among_the_charts_outlives_its_timings(remote, tmp_path):
    remote.do("change", charts=["candidates"])
    charts = remote.ask("charts")
    remote.do("draw", group=charts["group"], contest=charts["charts"][0]["contests"][3][0])
    ckx.load_timings().tail(7).to_csv(path := tmp_path / "mine.csv", index=False)
    remote.do("load", paths=str(path))
    assert "contest" not in remote.explorer.code
    assert "figure" in remote.ask("charts")["charts"][0]


def test_a_log_without_its_command_says_what_to_add(remote, tmp_path):
    path = tmp_path / "bare.log"
    path.write_text(f"Perf: 1 ms, 6 TFlops, 6 GB/s, {NAME}\n")
    assert remote.screen["timing_note"] == ""
    remote.do("load", paths=str(path))
    assert remote.screen["timing_note"].count("1 of 1 ")
    assert "ckProfiler command" in remote.screen["timing_note"]


def test_registers_and_spills_are_shown_only_for_a_gpu_that_they_were_compiled_for(new):
    remote = Remote(ckx.explore())
    assert not {"vgprs", "vgpr_spills"} & {*remote.columns, *remote.explorer.frame}
    remote.do("change", gpu="gfx90a")
    assert {"vgprs", "vgpr_spills", "waves_per_simd"} <= set(remote.columns)
    compiled = new.resources.query("target == 'gfx90a'").set_index("id")
    remote.do("tick", column="spills", value=True, on=True)
    spilling = compiled.index[(compiled["vgpr_spills"] > 0).fillna(False)]
    assert set(remote.explorer.frame.index) == set(spilling) != set()
    assert "gfx90a" in remote.ask("details")["summary"]
    remote.do("change", gpu="MI300X")
    assert "vgprs" not in remote.columns
    assert remote.explorer.filters == {}
