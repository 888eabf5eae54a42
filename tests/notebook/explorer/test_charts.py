"""What the explorer's charts count and select. Times that are not bundled are made up."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest

import ck_explorer as ckx
from ck_explorer.notebook.explorer.charts import CHART_KINDS
from ck_explorer.plots import rivals, scatters, traits
from tests.notebook.conftest import Remote
from tests.notebook.explorer.questions import NAME, STEM, XDL
from tests.outside import shared

TRAITS = ("scheduler", "pipeline_version", "specialization")


def chart(remote, kind):
    remote.explorer.set_view(charts=[kind])
    return remote.ask("charts")["charts"][0]


def marks(remote, kind, *keys):
    """For each mark, its trace's name, its values of `keys`, and its ids."""
    return [
        (trace.get("name"), *values, set(ids))
        for trace in chart(remote, kind)["figure"]["data"]
        if "customdata" in trace
        for *values, ids in zip(*(trace[key] for key in (*keys, "customdata")), strict=True)
    ]


def cells(remote, kind):
    (trace,) = chart(remote, kind)["figure"]["data"]
    return {
        (int(m), int(n)): (z, set(ids))
        for m, zs, row in zip(trace["y"], trace["z"], trace["meta"], strict=True)
        for n, z, ids in zip(trace["x"], zs, row, strict=True)
        if z is not None
    }


def ids(rows):
    return set(rows["id"].astype("string").fillna(""))


def pipelines(rows):
    versions = rows["pipeline_version"].astype(str)
    return versions.mask(rows["pipeline_kind"] == "gridwise", "gridwise " + versions)


@pytest.fixture(scope="module")
def rows(joined):
    """The fastest row of each problem in the first group of the bundled timings."""
    found = joined.query("data_type == 'fp16' and layout == 'NHWGC'")
    found = found.sort_values("time_ms", kind="stable").drop_duplicates("problem").sort_index()
    return found.assign(
        gflop=found["flop"] / 1e9,
        ratio=found["rival_ms"] / found["time_ms"],
        mn=found["tile_m"].astype(str) + "x" + found["tile_n"].astype(str),
    )


@pytest.fixture(scope="module")
def sweep(old):
    """Every plain instance of one class on two problems."""
    some = old.filter(
        family="gemm_universal", data_type="fp16", layout="RowMajor", weight_layout="ColumnMajor"
    ).instances
    names = some.query("gemm_padding == 'Default'")["type_string"].astype(str).unique()
    runs = [(ckx.GemmProblem(m, 512, 4096, "fp16", "RCR"), k) for m in (512, 1024) for k in names]
    frame = pd.DataFrame(runs, columns=["problem", "kernel"])
    frame = frame.assign(gpu="MI300X", time_ms=1 + frame.index * 37 % 101 / 100)
    joined = ckx.join(frame, old)
    assert joined["id"].nunique() > 20
    return joined


@pytest.mark.parametrize("kind", ["wins", "tflops"])
def test_a_cell_has_the_winners_of_its_tile(remote, rows, kind):
    assert cells(remote, kind) == {
        tile: (len(own) if kind == "wins" else own["tflops"].max(), ids(own))
        for tile, own in rows.groupby(["tile_m", "tile_n"])
    }


def test_a_cell_of_a_sweep_has_the_rows_that_it_counts_and_no_other(remote, old, sweep):
    remote.explorer = ckx.explore(old, sweep)
    ranked = sweep.sort_values("time_ms")
    winners = ranked.drop_duplicates("problem")
    for (m, n), (wins, own) in cells(remote, "wins").items():
        won = winners[(winners["tile_m"] == m) & (winners["tile_n"] == n)]
        assert (wins, own) == (len(won), ids(won))
    fastest = ranked.drop_duplicates(["problem", "tile_m", "tile_n"]).groupby(["tile_m", "tile_n"])
    found = {tile: own for tile, (_, own) in cells(remote, "relative").items()}
    assert found == {tile: ids(own) for tile, own in fastest}


@pytest.mark.parametrize(("kind", "x"), [("throughput", "gflop"), ("roofline", "intensity")])
def test_a_point_has_its_row(remote, rows, kind, x):
    found = sorted((at_x, at_y, *own) for _, at_x, at_y, own in marks(remote, kind, "x", "y"))
    assert found == sorted(
        zip(rows[x], rows["tflops"], rows["id"].astype("string").fillna(""), strict=True)
    )


def test_a_point_of_the_map_has_every_win_of_its_tile_at_its_shape(remote, old, rows):
    rows = rows.query("gemm_n in [64, 256]").head(200)
    remote.explorer = ckx.explore(old, rows)
    shapes = dict(list(rows.groupby(["gemm_m", "gemm_n"])))
    found = marks(remote, "winner_map", "x", "y")
    assert len(found) == len(shapes)
    for name, m, n, own in found:
        wins = shapes[m, n]["mn"].value_counts()
        usual = [
            tile for tile in wins.index[wins == wins.max()] if name.split()[0] in (tile, "other")
        ]
        assert own in [ids(shapes[m, n][shapes[m, n]["mn"] == tile]) for tile in usual]


def test_a_mark_against_the_rival_has_all_its_problems(remote, old, rows):
    rows = rows.iloc[::8]
    remote.explorer = ckx.explore(old, rows)
    found = {(m, n): own for _, m, n, own in marks(remote, "rival_map", "x", "y")}
    assert found == {shape: ids(own) for shape, own in rows.groupby(["gemm_m", "gemm_n"])}
    theirs = rows["rival_tile"].astype("string").str.extract(r"(\d+x\d+)")[0]
    found = {(x, y): own for _, x, y, own in marks(remote, "rival_tiles", "x", "y")}
    assert found == {pair: ids(own) for pair, own in rows.groupby([theirs, "mn"])}


def test_a_point_of_a_box_has_its_row(remote, rows, monkeypatch):
    monkeypatch.setattr(rivals, "_MOST_POINTS", len(rows))
    found = sorted((y, *own) for _, y, own in marks(remote, "rival_by_tile", "y"))
    assert found == sorted(zip(rows["ratio"], rows["id"].astype("string").fillna(""), strict=True))


def test_merged_marks_have_between_them_every_row_once(remote, old, rows, monkeypatch):
    monkeypatch.setattr(rivals, "_MOST_POINTS", 5)
    monkeypatch.setattr(scatters, "_MOST_POINTS", 60)
    once = rows.query("direction == 'forward'").drop_duplicates("id")
    remote.explorer = ckx.explore(old, once)
    for kind in ("throughput", "roofline", "rival_by_tile"):
        found = [own for _, own in marks(remote, kind)]
        assert len(found) < len(once)
        assert sorted(each for own in found for each in own) == sorted(once["id"])
        # Only the box that gathers the rare tiles has points of several.
        for name, own in marks(remote, kind):
            if not (kind == "rival_by_tile" and name.startswith("other")):
                assert once[once["id"].isin(own)]["mn"].nunique() == 1


@pytest.mark.parametrize("trait", TRAITS)
def test_a_bar_has_the_winners_with_its_value(remote, rows, trait):
    values = {
        "scheduler": rows["scheduler"].astype(str),
        "pipeline_version": pipelines(rows),
        "specialization": rows["specialization"]
        .astype("string")
        .mask(rows["twin"].fillna(False), "Default"),
    }
    found = {value: (share, own) for _, value, share, own in marks(remote, trait, "y", "x")}
    known = values[trait].notna().sum()
    assert found == {v: (len(own) / known, ids(own)) for v, own in rows.groupby(values[trait])}


def test_the_two_kinds_of_v1_select_their_own(remote):
    remote.explorer.set_filter(direction="forward", data_type="fp16", layout="NHWGC")
    bars = {value: own for _, value, own in marks(remote, "pipeline_version", "y")}
    for value, count in (("gridwise v1", 42), ("v1", 23)):
        remote.do("pick", ids=sorted(bars[value]), add=False)
        assert len(remote.explorer.selected) == count
        assert set(remote.screen["table"]["ids"]) <= bars[value]


def test_a_matched_pair_has_both_its_kernels(remote, old, sweep):
    remote.explorer = ckx.explore(old, sweep)
    times = sweep.pivot_table("time_ms", "id", "problem", observed=True)
    found = [mark for mark in marks(remote, "scheduler", "x") if "" not in mark[-1]]
    assert found
    for _, speedup, pair in found:
        both = old.instances.loc[sorted(pair)]
        assert (both["scheduler"].nunique(), both["tile"].nunique()) == (2, 1)
        ratios = times.loc[both.index[0]] / times.loc[both.index[1]]
        assert any(speedup == pytest.approx(each) for each in (*ratios, *1 / ratios))


def test_a_candidates_bars_have_its_instance(remote, old, sweep):
    remote.explorer = ckx.explore(old, sweep)
    problem = chart(remote, "candidates")["contest"]
    fastest = sweep[sweep["problem"] == problem].nsmallest(25, "time_ms")
    found = [own for _, own in marks(remote, "candidates")]
    assert found == [{each} for each in fastest["id"].astype("string").fillna("")] * 3


def test_a_line_has_its_row(remote, rows):
    (trace,) = chart(remote, "parallel")["figure"]["data"]
    rates = trace["dimensions"][-1]["values"]
    found = sorted((rate, *own) for rate, own in zip(rates, trace["customdata"], strict=True))
    assert found == sorted(zip(rows["tflops"], rows["id"].astype("string").fillna(""), strict=True))


def test_a_merged_line_has_the_rows_with_its_traits(remote, old, rows, monkeypatch):
    monkeypatch.setattr(traits, "_MOST_LINES", 900)
    found = [own for _, own in marks(remote, "parallel")]
    assert len(found) <= 900
    assert set().union(*found) == ids(rows)
    for own in found:
        assert len(own) == 1 or old.instances.loc[sorted(own), "tile"].nunique() == 1


def test_a_bar_of_the_funnel_has_the_instances_that_it_counts(remote, old):
    remote.explorer.set_view(problem=STEM)
    answers = ckx.support(old, STEM, "MI300X")
    found = marks(remote, "funnel", "y", "x")
    assert [len(own) for *_, own in found] == [count for *_, count, _ in found]
    left = set(answers.index[answers["status"].isin(["runs", "refused"])])
    for (_, rule, _, remain), (*_, removed) in zip(
        found[: len(found) // 2], found[len(found) // 2 :], strict=True
    ):
        if rule in set(answers["rule"]) - {"signature"}:
            assert removed == left & set(answers.index[answers["rule"] == rule])
        left -= removed
        assert remain == left
    assert left == set(answers.index[answers["runs"].fillna(False)])


def test_timings_with_no_instance_are_said_to_select_none(remote, rows):
    assert "no single instance" in remote.error("pick", ids=[""], add=False)
    reply, _ = remote.send("pick", ids=["", rows["id"].iloc[0]], add=False)
    assert reply["warning"].startswith("Some of these timings name no single instance")
    assert remote.explorer.selected.index.tolist() == [rows["id"].iloc[0]]


@pytest.mark.parametrize("kind", CHART_KINDS)
def test_a_panel_is_a_valid_figure_with_a_line_of_caption(remote, old, sweep, kind):
    if kind == "relative":
        remote.explorer = ckx.explore(old, sweep)
    if kind == "registers":
        remote.explorer = ckx.explore("2026-05")
        remote.explorer.gpu = "MI210"
    remote.explorer.set_view(problem=STEM if kind == "funnel" else "")
    drawn = chart(remote, kind)
    traces = drawn["figure"]["data"]
    checked = go.Figure(drawn["figure"]).to_plotly_json()
    # Python's shorthand, such as title_text, would pass the check and mean nothing to plotly.js.
    assert set(checked["layout"]) - {"template"} == {
        key for key, value in drawn["figure"]["layout"].items() if value != []
    }
    assert [set(each) for each in checked["data"]] == [set(each) for each in traces]
    assert 0 < len(drawn["summary"]) <= 90


@pytest.fixture
def log(tmp_path):
    """No command, so no data type. The fastest name fits instances of several."""
    small = f"{XDL}<64, 64, 32, 32, Default, 32, 32, 2, 1, 8, 8, 8, 1, 1, 1>"
    foreign = NAME.replace("128, 128", "96, 96")
    lines = [
        f"Perf: {ms} ms, {6 // ms} TFlops, {6 // ms} GB/s, {k}"
        for ms, k in enumerate((NAME, small, foreign), 1)
    ]
    (path := tmp_path / "bare.log").write_text("\n".join(lines) + "\n")
    return path


def test_an_ambiguous_row_stays_while_any_of_its_instances_does(remote, old, log):
    remote.explorer = ckx.explore(old, log)
    assert remote.explorer.timings["match"].tolist() == ["ambiguous", "ambiguous", "name_only"]
    remote.do("tick", column="data_type", value="fp16", on=True)
    assert {tile: z for tile, (z, _) in cells(remote, "wins").items()} == {
        (128, 128): 1,
        (64, 32): 0,
    }
    assert "1 that name no instance, and do not tell whether" in remote.ask("charts")["note"]
    remote.explorer.set_filter(data_type="fp64")
    assert remote.explorer.timings.empty
    remote.explorer.set_filter(tile_m=96)
    assert remote.explorer.timings["match"].tolist() == ["name_only"]
    assert remote.ask("charts")["note"] == ""


def test_the_charts_follow_the_problems_type_and_layout(remote, joined):
    timed = joined.query("data_type == 'bf16' and layout == 'NHWGC'")["problem"].iloc[0]
    assert "fp16, NHWGC" in remote.ask("charts")["group"]
    for problem in (timed, STEM.replace("convfp16", "convbfp16")):
        remote.do("change", problem=problem)
        assert "bf16, NHWGC" in remote.ask("charts")["group"]
    remote.do("draw", group="MI300X, fp16, NHWGC, winners", contest="")
    content = remote.ask("charts")
    assert "fp16, NHWGC" in content["group"]
    assert "The problem is bf16" in content["note"]
    remote.do("change", problem=timed)
    assert "bf16, NHWGC" in remote.ask("charts")["group"]


def test_the_charts_follow_a_layer(remote):
    workload = ckx.load_workload()
    remote.explorer = ckx.explore(workload=workload)
    remote.do("draw", group=remote.ask("charts")["groups"][-1][0], contest="")
    problem = ckx.parse_problem(workload.layers["problem"].iloc[0])
    remote.do("choose_layer", problem=str(problem))
    assert f"MI300X, {problem.data_type}, " in remote.ask("charts")["group"]


def test_the_candidates_follow_the_problem_or_say_that_it_has_no_timings(remote, rows):
    first, second = rows["problem"].iloc[:2]
    remote.do("draw", group="", contest=first)
    assert chart(remote, "candidates")["contest"] == first
    remote.do("change", problem=second)
    assert second in chart(remote, "candidates")["caption"]
    remote.do("change", problem=STEM.replace("-n 64", "-n 63"))
    drawn = chart(remote, "candidates")
    assert "figure" not in drawn
    assert "no timing that passes is of 3-224-224" in drawn["absence"]


def test_an_aiter_table_is_drawn_and_selects_its_instances(remote):
    path = shared("measurements/aiter/a8w8_bpreshuffle_tuned_gemm.csv")
    with pytest.warns(UserWarning, match="other back ends"):
        remote.explorer = ckx.explore("aiter-2026-08", path)
    problems = int(remote.ask("charts")["groups"][0][1].split("(")[-1].split()[0].replace(",", ""))
    found = cells(remote, "wins")
    assert 0 < sum(wins for wins, _ in found.values()) <= problems
    for (m, n), (_, own) in found.items():
        if own - {""}:
            remote.do("pick", ids=sorted(own), add=False)
            assert remote.explorer.selected[["tile_m", "tile_n"]].eq([m, n]).all(axis=None)
    assert len(remote.explorer.selected)
    for kind in ("throughput", "winner_map", "roofline", "pipeline_version", "parallel"):
        assert set().union(*(own for _, own in marks(remote, kind))) & set(
            remote.explorer.frame.index
        )


def test_a_filter_on_the_layout_keeps_the_sweep_that_names_no_instance(remote):
    remote.explorer.set_view(gpu="MI355X", group="MI355X, bf16, NHWGC, sweep")
    before = cells(remote, "wins")
    remote.do("tick", column="input_layout", value="NHWGC", on=True)
    assert len(remote.explorer.timings.query("kind == 'sweep'")) == 310
    assert cells(remote, "wins") == before


@pytest.mark.parametrize("stage", [1, 2])
def test_the_relative_speed_of_the_moe_sweep_equals_a_pandas_calculation(stage):
    sweep = ckx.load_timings().query("source == 'aiter MoE sweep'")
    remote = Remote(ckx.explore(timings=sweep))
    assert remote.screen["charts"] == ("relative",)
    timed = remote.explorer.timings.query("stage == @stage and status == 'ok' and flag.isna()")
    group = next(label for label, _ in remote.ask("charts")["groups"] if f"stage {stage}" in label)
    remote.do("draw", group=group, contest="")
    times = timed.pivot_table("time_ms", "problem", ["tile_m", "tile_n"], "min", observed=True)
    shares = times.rdiv(times.min(axis=1), axis=0)
    expected = np.exp(np.log(shares).mean()).to_dict()
    assert len(expected) > 1
    assert {tile: z for tile, (z, _) in cells(remote, "relative").items()} == pytest.approx(
        expected
    )
    assert set(remote.counts("family")) >= {"moe"}
