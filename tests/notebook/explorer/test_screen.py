from dataclasses import replace

import pandas as pd
import pytest

import ck_explorer as ckx
from ck_explorer.notebook.explorer import actions, labels
from ck_explorer.notebook.explorer.charts import CHART_KINDS
from tests.catalog.test_symbol_index import symbol_of
from tests.notebook.conftest import Remote
from tests.notebook.explorer.questions import FORWARD, INTERWAVE, NAME, OLDER_NAME, STEM, XDL


def test_each_facet_counts_under_all_filters_but_its_own(remote, old):
    chosen = {"data_type": ["fp16", "bf16"], "scheduler": "Interwave", "tile_m": range(64, 257)}
    remote.explorer.set_filter(**chosen)
    for column in set(labels.FACETS) & set(old.instances):
        others = {name: value for name, value in chosen.items() if name != column}
        counts = old.filter(**others).instances[column].value_counts(dropna=False)
        expected = {None if pd.isna(value) else value: n for value, n in counts.items() if n}
        assert remote.counts(column) == expected


def test_ticks_and_ranges_filter_and_undo_steps_back(remote, old):
    remote.do("tick", column="scheduler", value="Interwave", on=True)
    remote.do("tick", column="scheduler", value=None, on=True)
    remote.do("limit", column="lds_bytes", low="", high="16K")
    expected = old.filter(scheduler=["Interwave", None], lds_bytes=range(16_385))
    assert remote.screen["table"]["total"] == len(expected) > 0
    chips = ["Scheduler: Interwave, n/a", "LDS bytes: at most 16,384"]
    assert [text for _, text in remote.screen["chips"]] == chips
    assert "cannot be at least 9" in remote.error("limit", column="tile_m", low="9", high="8")
    remote.do("reset")
    totals = [remote.screen["table"]["total"]]
    while remote.screen["can_undo"]:
        remote.do("undo")
        totals.append(remote.screen["table"]["total"])
    assert totals == [30_902, len(expected), 2_786 + 12_779, 2_786, 30_902]


def test_typing_is_one_step_to_undo(remote):
    for text in ("int", "inter", "interwave"):
        remote.do("search", text=text)
    remote.do("undo")
    assert (remote.screen["search"], remote.screen["can_undo"]) == ("", False)


def test_an_empty_result_names_the_filter_to_drop(remote, old):
    remote.explorer.set_filter(specialization="Filter3x3", scheduler="Interwave", spatial_dim=2)
    remedies = {each["text"]: each["count"] for each in remote.screen["table"]["remedies"]}
    assert remedies == {
        "Specialization: Filter3x3": len(old.filter(scheduler="Interwave", spatial_dim=2)),
        "Scheduler: Interwave": len(old.filter(specialization="Filter3x3", spatial_dim=2)),
    }


def test_it_names_several_where_no_one_is_enough(remote):
    remote.explorer.set_filter(tile_m=7, tile_n=7, tile_k=7, spatial_dim=2)
    (remedy,) = remote.screen["table"]["remedies"]
    assert remedy["keys"] == ["tile_m", "tile_n", "tile_k"]
    remote.do("drop", keys=remedy["keys"])
    assert remote.screen["table"]["total"] == remedy["count"]


def test_search_says_how_it_matched(remote):
    remote.do("search", text=NAME)
    assert remote.screen["table"]["total"] == 34
    remote.do("search", text=OLDER_NAME)
    assert "another version" in remote.screen["search_note"]
    remote.do("search", text=NAME.replace("<256", "<250"))
    assert (remote.screen["table"]["total"], remote.screen["nearest"][0]) == (0, NAME)
    remote.do("search", text=f"{XDL}<256, 128,")
    assert remote.explorer.frame["type_string"].str.startswith(f"{XDL}<256, 128,").any()


def test_sorting_is_by_size_with_missing_values_last(remote):
    remote.explorer.set_view(columns=["tile", "lds_bytes"], sort="tile")
    remote.explorer.set_filter(tile_m=[64, 128])
    assert remote.column("tile")[0].startswith("64x")
    remote.explorer.set_filter()
    for sort, best in (("lds_bytes", "min"), ("-lds_bytes", "max")):
        remote.do("change", sort=sort)
        assert remote.column("lds_bytes")[0] == f"{remote.explorer.frame['lds_bytes'].agg(best):,}"
        remote.do("turn", page=10**6, page_size=10)
        assert remote.column("lds_bytes") == ["", ""]


def test_pages_hold_every_row_once(remote):
    remote.explorer.set_filter(**FORWARD, **INTERWAVE)
    ids = []
    for page in range(remote.screen["table"]["pages"]):
        remote.do("turn", page=page, page_size=10)
        ids += remote.screen["table"]["ids"]
    assert sorted(ids) == sorted(remote.explorer.frame.index)


def test_the_table_shows_measured_results(remote, joined):
    ids = remote.screen["table"]["ids"]
    joined = joined[~joined["includes_transposes"]]
    wins = joined.loc[joined.groupby("problem", observed=True)["time_ms"].idxmin(), "id"]
    assert remote.column("wins") == [str(n) for n in wins.value_counts().head(10)]
    best = joined.groupby("id", observed=True)["tflops"].max()
    assert remote.column("best_tflops") == [f"{best[each]:.1f}" for each in ids]


def test_a_slower_or_failed_row_is_no_win(remote, old):
    first, second, third = list(old.filter(**FORWARD, **INTERWAVE))[:3]
    made_up = pd.DataFrame(
        {"kernel": [each.type_string for each in (first, second, third)], "time_ms": [2, 1, None]}
    )
    remote.explorer = ckx.explore(old, made_up.assign(problem=str(ckx.parse_problem(STEM))))
    remote.explorer.set_filter(measured=True)
    assert remote.screen["table"]["ids"] == [second.id, first.id]
    assert remote.column("wins") == ["1", "0"]


def test_a_problem_leaves_the_matching_instances_with_those_that_run_first(remote, old):
    remote.do("change", problem=STEM)
    answer = ckx.support(old, STEM, "MI300X")
    runs = answer.index[answer["runs"].fillna(False)]
    matching = answer["status"].isin(["runs", "refused"]).sum()
    assert remote.screen["table"]["total"] == matching
    assert remote.screen["answer"]["conclusion"].startswith(f"{len(runs)} of {matching} ")
    assert set(remote.screen["table"]["ids"][: len(runs)]) <= set(runs)
    assert {"specialization", "scheduler"} <= set(remote.columns[:5])
    remote.do("select", ids=[answer.query("fix == 'in_channels=8'").index[0]], mode="only")
    assert "in_channels=8" in remote.ask("details")["verdict"]["text"]


def test_a_searched_instance_of_another_signature_still_gets_its_reason(remote, old):
    fp32 = old.filter(direction="forward", data_type="fp32").instances.index[0]
    remote.do("change", problem=STEM, search=fp32)
    assert remote.column("status") == ["other signature"]
    assert all(remote.column("reason"))


def test_the_answer_has_the_best_change_and_says_that_nchw_is_transposed(remote):
    remote.do("check", problem=STEM.partition(" --in_layout")[0])
    assert "in_channels=8" in remote.screen["answer"]["advice"]
    assert "in_channels" not in remote.screen["answer"]["conclusion"]
    assert "transposes NCHW" in remote.screen["answer"]["remarks"]
    remote.do("check", problem=STEM)
    assert "transposes NCHW" not in remote.screen["answer"]["remarks"]


def test_a_caution_is_shown_beside_the_count(remote):
    huge = ckx.ConvProblem(512, 256, 256, (256, 256), 3, padding=1, direction="backward_weight")
    remote.do("check", problem=str(huge))
    assert remote.screen["answer"]["cautions"]


def test_the_verdict_facet_has_the_words_and_counts_of_the_table(remote, old):
    problem = "gemm m=32 n=512 k=7168"
    remote.do("check", problem=problem)
    statuses = ckx.support(old, problem, "MI300X")["status"].value_counts()
    expected = statuses[statuses > 0].drop("other signature").to_dict()
    assert remote.counts("status") == expected
    assert {"runs", "refused", "not built"} <= set(expected)
    for word, count in expected.items():
        remote.do("tick", column="status", value=word, on=True)
        assert remote.screen["table"]["total"] == count
        assert set(remote.column("status")) == {word}
        assert remote.ask("details")["verdict"]["verdict"] == word
        assert all(remote.column("reason")) == (word != "runs")
        remote.do("drop", keys=["status"])


def test_a_sort_stays_visible_behind_what_runs_and_reset_clears_it(remote):
    remote.do("change", sort="-best_tflops")
    remote.do("check", problem=STEM)
    assert remote.column("status")[0] == "runs"
    assert "sort" in dict(remote.screen["chips"])
    remote.do("reset")
    assert (remote.screen["table"]["sort"], remote.screen["chips"]) == ("", [])


def test_one_undo_takes_back_one_whole_step(remote):
    first = remote.screen["table"]["ids"][0]
    steps = [
        ("select", {"ids": [first], "mode": "only"}),
        ("change", {"sort": "tile"}),
        ("show_column", {"column": "ak1", "on": True}),
        ("reset", {}),
        ("change", {"charts": []}),
    ]
    codes = []
    for name, arguments in steps:
        codes.append(remote.explorer.code)
        remote.do(name, **arguments)
    for code in reversed(codes):
        remote.do("undo")
        assert remote.explorer.code == code


def test_an_added_column_leaves_the_others_following_the_question(remote):
    usual = remote.columns
    remote.do("check", problem=STEM)
    remote.do("show_column", column="ak1", on=True)
    remote.do("check", problem="")
    assert remote.columns == [*usual, "ak1"]
    remote.do("show_column", column="tile", on=False)
    assert "tile" not in remote.columns
    remote.do("change", columns=[])
    assert remote.columns == usual


def test_a_range_reads_what_was_typed_or_refuses_it(remote):
    remote.do("limit", column="lds_bytes", low="0", high="")
    assert remote.explorer.filters == {}
    remote.do("limit", column="lds_bytes", low="1,024", high="32K")
    assert remote.explorer.filters == {"lds_bytes": range(1024, 32_769)}
    for text in ("32Q", "1.5", "1e3"):
        assert text in remote.error("limit", column="lds_bytes", low="", high=text)
        assert text in remote.error("split", text=text)


def test_the_panel_says_that_its_kernel_is_filtered_out(remote):
    remote.do("select", ids=remote.screen["table"]["ids"][:1], mode="only")
    assert not remote.ask("details")["hidden_note"]
    revision = remote.screen["revisions"]["details"]
    remote.do("search", text=OLDER_NAME)
    assert remote.screen["revisions"]["details"] > revision
    assert remote.ask("details")["hidden_note"]


def test_wins_with_transposes_are_counted_apart(old):
    instance = next(iter(old.filter(**FORWARD, **INTERWAVE)))
    problems = [ckx.parse_problem(text) for text in (STEM, STEM.partition(" --in_layout")[0])]
    made_up = pd.DataFrame({"problem": problems, "kernel": instance.type_string, "time_ms": 1.0})
    remote = Remote(ckx.explore(old, made_up))
    remote.explorer.set_view(search=instance.id, columns=["wins", "transposed_wins"])
    assert remote.screen["table"]["cells"] == [("1", "1")]


def test_a_split_k_that_was_set_stays_until_a_command_states_its_own(remote):
    remote.do("change", split_k=4)
    splits = []
    for problem in (STEM, "ckProfiler gemm_universal 1 1 0 1 0 1 32 512 7168 -1 -1 -1 8", STEM):
        remote.do("check", problem=problem)
        splits.append(remote.screen["split_k"])
    assert splits == [4, 8, 1]


def test_compared_columns_are_headed_as_their_rows_and_counted_once(remote):
    ids = remote.screen["table"]["ids"]
    remote.do("select", ids=[ids[2], ids[0], ids[1]], mode="only")
    assert remote.screen["table"]["letters"][:4] == ["B", "C", "A", ""]
    details, tiles = remote.ask("details"), remote.column("tile")
    (count, *headings), *rows = details["differences"]
    assert [each.split(",")[0] for each in headings] == [
        f"{letter}: {tiles[at]}" for letter, at in zip("ABC", (2, 0, 1), strict=True)
    ]
    assert count == f"{len(rows)} parameters differ"
    assert count in details["html"]


def test_a_selection_outlives_the_filter(remote):
    first, second = remote.screen["table"]["ids"][:2]
    remote.do("select", ids=[first], mode="only")
    remote.do("select", ids=[second], mode="toggle")
    remote.do("search", text=second)
    assert remote.explorer.selected.index.tolist() == [first, second]
    assert remote.screen["selected_hidden"] == 1
    remote.do("keep_selected")
    assert set(remote.explorer.frame.index) == {first, second}


@pytest.mark.parametrize("kind", CHART_KINDS)
def test_every_chart_is_drawn_or_says_why_not(remote, kind):
    remote.explorer.set_view(charts=kind, problem=STEM if kind == "funnel" else "")
    if kind == "registers":
        remote.do("use_catalog", number=1)
        remote.do("change", gpu="MI210")
    if kind in ("relative", "candidates"):
        remote.do("change", gpu="MI355X")
        sweep = next(label for label, _ in remote.ask("charts")["groups"] if "sweep" in label)
        remote.do("draw", group=sweep, contest="")
    (chart,) = remote.ask("charts")["charts"]
    assert chart["figure"]["data"]
    assert "updatemenus" not in chart["figure"]["layout"]
    remote.explorer.set_filter(tile_m=7)
    remote.do("change", problem="")
    assert remote.ask("charts")["charts"][0]["absence"]


def test_a_gpu_without_timings_says_which_have_some(remote):
    remote.do("change", gpu="MI100")
    assert "MI300X, MI308X, MI355X" in remote.ask("charts")["charts"][0]["absence"]


def test_filters_survive_a_change_of_catalogue(remote, new):
    remote.explorer.set_filter(**INTERWAVE)
    remote.do("use_catalog", number=remote.screen["catalogs"].index("2026-05"))
    assert remote.explorer.frame.equals(new.filter(**INTERWAVE).instances)


def test_a_catalogue_that_lacks_a_filtered_column_is_refused(remote, old):
    remote.explorer = ckx.explore(replace(old, instances=old.instances.assign(mine=1)))
    remote.explorer.set_filter(mine=1)
    assert "Unknown column 'mine'" in remote.error("use_catalog", number=1)
    assert len(remote.explorer.frame) == len(old)


def test_own_files_are_loaded_or_nothing_changes(remote, old, tmp_path):
    ckx.load_timings().query("gpu == 'MI355X'").to_csv(
        timings := tmp_path / "mine.csv", index=False
    )
    old.filter(**FORWARD).save(catalog := tmp_path / "mine.ckcat")
    before = remote.screen
    assert "nowhere" in remote.error("load", paths=f"nowhere\n{timings}")
    assert "one catalogue at a time" in remote.error("load", paths=f"{catalog}\nrocm-7.2")
    assert remote.screen == before
    remote.do("load", paths=f' {catalog} \n"{timings}"\n')
    assert (remote.screen["gpu"], remote.screen["timing_sets"][-1]) == ("MI355X", "mine.csv")
    assert remote.screen["table"]["total"] == len(old.filter(**FORWARD))


def test_warnings_and_faults_reach_the_screen(remote, monkeypatch):
    command = "ckProfiler gemm_universal 1 1 0 1 0 1 32 513 7168 -1 -1 -1 1"
    assert "exchanges M and N" in remote.send("change", problem=command)[0]["warning"]
    monkeypatch.setitem(actions.ACTIONS, "reset", lambda session: 1 / 0)
    assert "ZeroDivisionError" in remote.error("reset")


def test_the_search_box_reads_names_in_prose_and_symbols(remote, old):
    for text in (f"“{NAME}” took 0.31 ms.", NAME[6:].lower(), f"{NAME}\x1b(B\x1b[m"):
        remote.do("search", text=text)
        assert remote.screen["table"]["total"] == 34
    gemm = next(iter(old.filter(template="DeviceGemm_Xdl_CShuffleV3")))
    remote.do("search", text=symbol_of(gemm, lambda given: [*given, "false"]))
    assert remote.explorer.frame.index.tolist() == [gemm.id]
    assert "no parameter here: 47 (false)" in remote.screen["search_note"]


def test_the_key_of_a_perf_db_line_narrows_each_of_its_kernels(remote, old):
    plain = old.filter(
        layout="NHWGC", data_type="fp16", fused_op="PassThrough", direction="forward"
    )
    other = next(iter(plain.filter(pipeline_version="v3")))
    key = "2x64x56x56x1x3x3x1x64x8x1x1x0x1x1x0x1x1x0x0x1xNHWCxFP16xF"
    remote.do("search", text=f"{key}=SolverA:{NAME};SolverB:{other.type_string}")
    found = remote.explorer.frame
    assert set(found["type_string"]) == {NAME, other.type_string}
    assert set(found.index) <= set(plain.instances.index)
