import math
import shutil

import pandas as pd
import pytest

import ck_explorer as ckx
from ck_explorer.cli import main
from ck_explorer.formats.labels import short_label
from tests.analysis.synthetic import MOE_SWEEP, ROCM_63, ROCM_72, XDL, bundled, layer, timings
from tests.outside import shared
from tests.timings.made_up import SMALL, conv_log, write


def xdl(tile_m=128, special="Default", tail=", 1"):
    return f"{XDL}<256, {tile_m}, 128, 32, {special}, 32, 32, 2, 2, 8, 8, 8, 1, 1{tail}>"


@pytest.mark.filterwarnings("ignore:.*left out")
def test_the_two_diffusion_databases():
    both = ckx.read_timings(shared("measurements/amd-diffusion-userdb") / "gfx*")
    a, b = both[both["arch"] == "gfx942"], both[both["arch"] == "gfx950"]
    result = ckx.compare(a, b, ck_only=True)
    assert len(result.frame) == 874
    assert (result.frame["change"] == "same kernel").sum() == 263
    assert (len(result.only_a), len(result.only_b)) == (0, 1)
    merged = a.merge(b, on="problem")
    ratios = merged["time_ms_x"] / merged["time_ms_y"]
    assert result.speedup == pytest.approx(math.exp(ratios.map(math.log).mean()))
    assert result.frame["includes_transposes"].sum() == 838
    assert ckx.compare(b, a, ck_only=True).speedup == pytest.approx(1 / result.speedup)


def test_a_slower_kernel_is_told_from_another_winner():
    a = timings(*((layer(batch), xdl(), 1.0) for batch in (1, 2, 3, 4, 5)))
    b = timings(
        (layer(1), xdl(), 2.0),
        (layer(2), xdl(256, "OddC"), 4.0),
        (layer(3), xdl(), 0.5, 4),
        (layer(4), xdl(), 1.05, 1),
        (layer(6), xdl(), 1.0),
    )
    result = ckx.compare(a, b)
    assert result.frame[["speedup", "change", "changed_traits"]].values.tolist() == [
        [0.25, "other kernel", "tile: 128x128x32 -> 256x128x32; specialization: Default -> OddC"],
        [0.5, "same kernel", ""],
        [1 / 1.05, "same kernel", ""],
        [2.0, "other split-K", "split_k: 1 -> 4"],
    ]
    assert result.speedup == pytest.approx((0.25 / 1.05) ** 0.25)
    assert result.regressions["problem"].tolist() == [str(layer(2)), str(layer(1))]
    assert result.only_a["problem"].tolist() == [str(layer(5))]
    assert result.only_b["problem"].tolist() == [str(layer(6))]
    assert "tile: 128x128x32 -> 256x128x32" in result.summary
    assert short_label(layer(2)) in repr(result)
    assert str(layer(2)) not in result.summary
    assert len(ckx.compare(a, b, tolerance=0.01).regressions) == 3


def test_a_name_in_another_version_is_the_same_kernel():
    a, b = (timings((layer(), xdl(tail=tail), 1.0)) for tail in ("", ", 1"))
    assert ckx.compare(a, b).frame["change"].tolist() == ["same kernel"]
    merged = timings((layer(), xdl(tail=", 8"), 1.0))
    assert ckx.compare(a, merged).frame["change"].tolist() == ["other kernel"]


def test_a_sweep_shows_what_became_of_the_old_winner():
    a = timings((layer(), "one", 1.0), (layer(), "two", 1.5))
    b = timings((layer(), "one", 4.0), (layer(), "two", 1.25), (layer(), "one", 3.0, 2))
    row = ckx.compare(a, b).frame.iloc[0]
    assert (row["kernel_b"], row["speedup"], row["same_kernel_speedup"]) == ("two", 0.8, 0.25)


def test_joined_frames_add_the_traits_that_a_name_omits():
    tuned = ckx.load_timings().query("source == 'AMD diffusion database'")
    tuned = tuned[tuned["direction"] == "forward"]
    joined = ckx.join(tuned, ckx.load_catalog("2026-05"))
    plain, full = (
        ckx.compare(t[t["gpu"] == "MI300X"], t[t["gpu"] == "MI355X"]).frame for t in (tuned, joined)
    )
    assert plain["change"].equals(full["change"])
    assert not plain["changed_traits"].str.contains("ak1").any()
    assert full["changed_traits"].str.contains("ak1").any()


def test_a_problem_that_now_fails_is_not_merely_absent(tmp_path):
    a = timings((layer(1), "k", 1.0), (layer(2), "k", 1.0), (layer(3), "k", None))
    b = timings((layer(1), "k", 1.0), (layer(2), "k", None))
    result = ckx.compare(a, b)
    assert result.only_a["other_side"].tolist() == ["no usable time"]
    assert (len(result.frame), len(result.only_b)) == (1, 0)
    assert result.failures["problem"].tolist() == [str(layer(2))]
    assert "fails on 1 problem" in result.summary.splitlines()[0]
    for name, rows in (("a", a), ("b", b)):
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
    assert main(["compare", str(tmp_path / "a.csv"), str(tmp_path / "b.csv")]) == 1
    assert main(["compare", str(tmp_path / "b.csv"), str(tmp_path / "a.csv")]) == 0


def test_sides_with_several_gpus_are_matched_by_gpu():
    everything = ckx.load_timings()
    result = ckx.compare(everything, everything.sample(frac=1, random_state=0))
    assert (result.speedup, len(result.regressions), len(result.only_a)) == (1, 0, 0)
    assert result.frame["gpu_a"].tolist() == result.frame["gpu_b"].tolist()
    with pytest.raises(ckx.InputError, match=r"a has timings of several GPUs \(MI300X, "):
        ckx.compare(everything, everything[everything["gpu"] == "MI355X"])


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_logs_without_a_command_are_paired_only_where_that_is_safe(tmp_path):
    def read(name, *runs):
        text = "".join(conv_log(problem, times, command=False) for problem, times in runs)
        return ckx.read_timings(write(tmp_path, name, text), gpu="MI300X")

    a = read("a.log", (SMALL, (1.0, 2.0)), (layer(), (3.0,)))
    result = ckx.compare(a, read("b.log", (layer(), (6.0,)), (SMALL, (0.25, 2.0))))
    assert result.frame["speedup"].tolist() == [0.5, 4.0]
    assert "do not state their problem" in str(result)
    with pytest.raises(ckx.InputError, match="command line"):
        ckx.compare(a, read("c.log", (SMALL, (1.0,)), (SMALL, (2.0,))))


def test_no_problem_in_common_names_an_example_of_each():
    a, b = timings((layer(), "k", 1.0)), timings((layer(layout="NCHW"), "k", 1.0))
    with pytest.raises(ckx.InputError, match=r"no timed problem in common.*NHWC.*NCHW.*transposes"):
        ckx.compare(a, b)
    with pytest.raises(ckx.InputError, match="b has no usable time"):
        ckx.compare(a, timings((layer(), "k", None)))
    with pytest.raises(ckx.InputError, match="a has no rows"):
        ckx.compare(ckx.load_timings().head(0), b)


def test_frames_that_went_through_csv(tmp_path):
    sweep = ckx.load_timings().query("source == 'CK Tile sweep'")
    sweep.to_csv(tmp_path / "t.csv", index=False)
    result = ckx.compare(pd.read_csv(tmp_path / "t.csv"), sweep)
    assert (len(result.frame), result.speedup) == (31, pytest.approx(1))


@pytest.mark.parametrize("tolerance", [-0.1, 5, math.nan, "5%", None, True])
def test_bad_tolerances(tolerance):
    a = timings((layer(), "k", 1.0))
    with pytest.raises(ckx.InputError, match=r"such as 0\.05 for 5%"):
        ckx.compare(a, a, tolerance=tolerance)


@pytest.mark.parametrize("wrong", [None, 3, pd.DataFrame({"x": [1]})])
def test_what_is_no_timings(wrong):
    with pytest.raises(ckx.InputError, match="read_timings"):
        ckx.compare(wrong, timings((layer(), "k", 1.0)))


@pytest.fixture(scope="module")
def upgrade(tmp_path_factory):
    """The old files, the new ones, and a folder with both, as `~/.config/miopen` keeps them."""
    before, after = (
        shared("measurements/amd-diffusion-userdb"),
        shared("measurements/amd-diffusion-3.6"),
    )
    both = tmp_path_factory.mktemp("upgraded")
    for file in (*before.glob("gfx942*"), *after.glob("gfx942*")):
        shutil.copy(file, both)
    return f"{before}/gfx942*", after, both


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_upgrade_is_judged_by_what_miopen_runs_and_by_each_sides_newest_version(upgrade):
    before, after, both = upgrade
    for later in (after, both):
        result = ckx.compare(before, later)
        assert (round(result.speedup, 3), len(result.regressions)) == (1.017, 165)
        assert "MIOpen 3.5.2" in result.summary.splitlines()[0]
        assert "MIOpen 3.6.0" in result.summary.splitlines()[0]
    own = ckx.compare(before, both, ck_only=True)
    assert (round(own.speedup, 3), len(own.regressions)) == (0.996, 207)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_two_builds_of_one_version_are_never_mixed(upgrade, tmp_path):
    _, after, _ = upgrade
    for file in after.glob("gfx942*"):
        shutil.copy(file, tmp_path)
        slower = file.read_text(encoding="utf-8").replace(":0.", ":10.")
        (tmp_path / file.name.replace("f18b55d6dcc", "abc")).write_text(slower + "\n", "utf-8")
    assert ckx.compare(after, tmp_path).speedup < 0.5
    with pytest.raises(ckx.InputError, match="several builds"):
        ckx.compare(tmp_path, after)


def test_each_side_is_its_fastest_solver():
    rows = [(layer(batch), xdl(), 1.0) for batch in (1, 2, 3, 4)]
    a = timings(*rows, rival=["Asm", "Asm", "Asm", None], rival_ms=[0.5, 0.5, 2.0, None])
    b = timings(*rows, rival=["Asm", "Blas", "Asm", None], rival_ms=[0.25, 0.4, 0.8, None])
    b["time_ms"] = 2.0
    frame = ckx.compare(a, b).frame.set_index("problem").loc[a["problem"]]
    assert frame["speedup"].tolist() == [2, 1.25, 1.25, 0.5]
    assert frame["change"].tolist() == [
        "same solver",
        "other solver",
        "other solver",
        "same kernel",
    ]
    assert frame["ck_speedup"].tolist() == [0.5] * 4
    assert ckx.compare(a, b, ck_only=True).speedup == 0.5


def test_the_bundled_releases_are_an_upgrade():
    before, after = bundled(ROCM_63), bundled(ROCM_72)
    result = ckx.compare(before, after)
    a, b = (
        rows.groupby("problem", observed=True)[["time_ms", "rival_ms"]].min().min(axis=1)
        for rows in (before, after)
    )
    ratios = (a.rename(str) / b.rename(str)).dropna()
    assert len(result.frame) == len(ratios)
    assert result.speedup == pytest.approx(math.exp(ratios.map(math.log).mean()))
    assert ckx.compare(before, pd.concat([before, after])).speedup == result.speedup


def test_moe_stages_compare_as_gemms_do():
    sweep = bundled(MOE_SWEEP)
    small_tiles = sweep[sweep["kernel"].str.contains("_256x32x")]
    result = ckx.compare(sweep, small_tiles, ck_only=True)
    assert set(result.frame["change"]) == {"same kernel", "other kernel"}
    assert result.frame["changed_traits"].iloc[0].startswith("tile: ")
    assert result.frame["speedup"].max() == 1 > result.speedup


@pytest.mark.filterwarnings("ignore:Not labelled")
def test_a_gpu_selects_and_is_never_ignored(tmp_path, capsys):
    both = pd.concat([timings((layer(), "k", 1.0), gpu=gpu) for gpu in ("MI300X", "MI355X")])
    both.to_csv(path := tmp_path / "t.csv", index=False)
    assert ckx.compare(path, path, gpu="MI355X").frame["gpu_a"].tolist() == ["MI355X"]
    assert main(["compare", str(path), str(path), "--gpu", "nonsense"]) == 2
    assert main(["compare", str(path), str(path), "--gpu", "MI210"]) == 2


def test_two_traces_are_compared_as_workloads(capsys):
    trace = shared("faults/inputs/mi250.json")
    for side in (trace, ckx.read_workload(trace)):
        result = ckx.compare(side, trace)
        assert isinstance(result, ckx.WorkloadComparison)
        assert result.frame["a_ms"].equals(result.frame["b_ms"])
    assert main(["compare", str(trace), str(trace), "--format", "csv"]) == 0
    assert "a_ms" in capsys.readouterr().out
    with pytest.raises(ckx.InputError, match="for timings"):
        ckx.compare(trace, trace, ck_only=True)
    with pytest.raises(ckx.InputError, match="no kernel launches"):
        ckx.compare(trace, timings((layer(), "k", 1.0)))


def test_a_shape_that_moves_to_a_slower_back_end_of_aiter_is_a_regression(tmp_path):
    before = shared("faults/inputs/14_a8w8_blockscale_tuned_gemm.csv")
    header, first, second = before.read_text(encoding="utf-8").splitlines()
    moved = "gfx942,304,16,2048,4096,asm,0,64,30.0,_ZN5aiter4gemmE,8.9,1.0,0.0"
    after = tmp_path / "tuned.csv"
    after.write_text(f"{header}\n{moved}\n{second}\n")
    (row,) = ckx.compare(before, after).regressions.itertuples()
    assert (row.speedup, row.change, row.solver_b) == (pytest.approx(0.4), "other solver", "asm")
    slower = moved.replace("30.0", "60.0")
    after.write_text(f"{header}\n{slower}\n{moved}\n{first.replace('12.0', '90.0')}\n")
    assert ckx.compare(before, after).speedup == pytest.approx(0.4)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_moe_stage_that_another_back_end_won_is_compared_too():
    (path,) = shared("measurements/aiter-moe").glob("tuned_fmoe.csv*")
    every, own = (ckx.compare(path, path, ck_only=ck_only).frame for ck_only in (False, True))
    assert (every["change"] == "same solver").sum() == len(every) - len(own) > 0


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_two_databases_that_state_no_version_are_never_mixed(tmp_path):
    (find_db,) = shared("faults/inputs/13_db").iterdir()
    text = find_db.read_text(encoding="utf-8")
    for folder, time in (("old", "0.1"), ("new", "0.19")):
        (tmp_path / folder).mkdir()
        edited = text.replace("Xdlops:0.1,", f"Xdlops:{time},")
        (tmp_path / folder / "gfx942130.HIP.fdb.txt").write_text(edited, encoding="utf-8")
    assert len(ckx.compare(tmp_path / "old", tmp_path / "new").regressions) == 1
    with pytest.raises(ckx.InputError, match="state no MIOpen version"):
        ckx.compare(tmp_path / "old", tmp_path)
