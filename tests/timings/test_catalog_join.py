from dataclasses import replace

import pandas as pd
import pytest

import ck_explorer as ckx
from ck_explorer.timings.catalog_join import tiling_columns
from ck_explorer.timings.groups import fastest, usable
from tests.outside import shared
from tests.timings.made_up import conv_log, name, write

STEM = ckx.ConvProblem(64, 3, 64, 224, 7, stride=2, padding=3, right_padding=2)
FORWARD = (
    "DeviceGroupedConvFwdMultipleABD_Xdl_CShuffle"
    "<256, 128, 128, 32, Default, 32, 32, 2, 2, 8, 8, 8, 1, 1, 1>"
)


def joined(catalog, problem, kernel, **more):
    """One made-up time, in a frame made by hand."""
    columns = {"gpu": "MI300X", "problem": str(problem), "kernel": kernel, "time_ms": 9.0, **more}
    return ckx.join(pd.DataFrame(columns, index=[7]), catalog)


@pytest.fixture(scope="module")
def system(old):
    return ckx.join(ckx.read_timings(shared("measurements/miopen-system-gfx942") / "*.bz2"), old)


@pytest.mark.slow
def test_the_system_pair(system):
    assert len(system) == system["time_ms"].count() == 140_930
    grouped = system[system["kernel"].str.startswith("DeviceGroupedConv")]
    assert grouped["match"].value_counts().head(2).to_dict() == {"exact": 139_444, "ambiguous": 24}
    assert (system["split_k"].count(), grouped["includes_transposes"].sum()) == (38_743, 136_033)
    assert len(system) - len(fastest(system)) == 1462
    assert all(str(ckx.parse_problem(text)) == text for text in system["problem"][::200])


def test_a_backward_problem_with_two_solvers(old):
    system = ckx.join(ckx.load_timings().query("source == 'MIOpen system database'"), old)
    key = "1024-14-14-1x1-512-27-27-1024-0x0-2x2-1x1-0-NHWC-NHWC-NHWC-FP16-B"
    plain, grouped = system[system["problem"] == key].sort_values("time_ms").itertuples()
    assert (plain.time_ms, plain.family) == (0.514609, "conv")
    assert (grouped.time_ms, round(grouped.tflops, 1), grouped.tile) == (
        0.556391,
        378.2,
        "256x128x32",
    )
    assert (grouped.gemm_m, grouped.gemm_n, grouped.gemm_k) == (1024 * 14 * 14, 512, 1024)


def test_a_name_is_matched_within_the_signature(old):
    row = joined(old, replace(STEM, layout="NCHW"), FORWARD).loc[7]
    assert (row.match, row.layout, row.input_layout) == ("exact", "NCHW", "NHWGC")
    assert old[row.id].type_string == FORWARD
    assert joined(old, replace(STEM, data_type="bf16"), FORWARD).loc[7].id != row.id


def test_every_kind_of_match(old):
    kernels = [FORWARD.replace(", 1>", ">"), FORWARD.replace("128, 128", "48, 80"), "what"]
    rows = ckx.join(pd.DataFrame({"problem": str(STEM), "kernel": kernels, "time_ms": 9.0}), old)
    assert rows["match"].tolist() == ["renamed", "name_only", "unknown"]
    assert rows["tile_n"].tolist() == [128, 80, pd.NA]
    assert rows["id"].notna().tolist() == [True, False, False]


def test_a_log_with_no_data_type_is_ambiguous_and_stays_without_one(old, tmp_path):
    text = conv_log(times=(1.0,), command=False).replace(name(64), FORWARD)
    row = ckx.join(ckx.read_timings(write(tmp_path, "log", text)), old).iloc[0]
    assert (row.match, row.tile) == ("ambiguous", "128x128x32")
    assert row[["id", "data_type"]].isna().all()


def test_joining_again_replaces_the_traits_and_keeps_the_rows(old, new):
    timings = ckx.load_timings().iloc[::-50]
    twice = ckx.join(ckx.join(timings, old), new)
    pd.testing.assert_frame_equal(twice, ckx.join(timings, new))
    pd.testing.assert_frame_equal(twice[timings.columns], timings)
    assert ckx.join(timings[:0], new).columns.equals(twice.columns)


def test_every_cell_can_be_assigned_to(old, tmp_path):
    read = ckx.read_timings(write(tmp_path, "log", conv_log()))
    for frame in (ckx.join(read, old), ckx.load_timings(), read):
        for column in frame.columns:
            frame.loc[0, column] = frame.loc[1, column]
        assert frame.iloc[0].equals(frame.iloc[1])


def test_join_reads_files_and_picks_the_catalogue_that_has_their_kernels(old, tmp_path):
    log = write(tmp_path, "log", conv_log(STEM, times=(1.0,)).replace(name(64), FORWARD))
    expected = ckx.join(ckx.read_timings(log), old)
    pd.testing.assert_frame_equal(ckx.join(tmp_path / "*", "rocm-6.3"), expected)
    assert ckx.join(log)["id"].iloc[0] == expected["id"].iloc[0]


def test_wrong_arguments(old):
    with pytest.raises(ckx.InputError, match="does not exist"):
        ckx.join("run.log", old)
    with pytest.raises(ckx.InputError, match="lacks the columns kernel"):
        ckx.join(old.instances, old)
    with pytest.raises(ckx.InputError, match="Catalog"):
        ckx.join(ckx.load_timings(), 2024)


def test_a_tile_twice_as_wide_as_n_is_half_padding(old):
    row = joined(old, STEM, FORWARD).loc[7]
    assert (row.waste_m, row.waste_n, row.workgroups) == (0, 0.5, 802_816 // 128)
    assert row.padding_waste == pytest.approx(1 - 0.5 * 147 / 160)


def test_a_small_gemm_leaves_most_cus_idle_until_k_is_split(old):
    kernel = (
        old.filter(family="gemm_universal", tile_m=32, tile_n=64).instances["type_string"].iloc[0]
    )
    problem = ckx.GemmProblem(32, 512, 7168)
    whole, split = (joined(old, problem, kernel, split_k=k).loc[7] for k in (1, 56))
    assert (whole.workgroups, whole.cus, whole.cu_use) == (8, 304, 8 / 304)
    assert (split.workgroups, split.last_wave_fill, split.cu_use) == (448, 144 / 304, 448 / 608)


def test_merged_groups_discard_the_blocks_off_the_diagonal(old):
    depthwise = ckx.ConvProblem(1, 64, 64, 16, 1, groups=64)
    frame = joined(old, depthwise, FORWARD).assign(groups_merged=16, tile_n=16, tile_k=1)
    columns = tiling_columns(frame)
    assert (columns["workgroups"][0], columns["padding_waste"][0]) == (32 * 4, 15 / 16)


@pytest.mark.parametrize(
    "problem",
    [
        replace(STEM, direction="backward_data"),
        replace(STEM, direction="backward_weight"),
        replace(STEM, batch=4096),
    ],
    ids=["several GEMMs", "split-K not logged", "over 2 GB"],
)
def test_workgroups_that_are_not_modelled_stay_missing(old, problem):
    row = joined(old, problem, FORWARD).loc[7]
    assert row[["workgroups", "last_wave_fill", "cu_use"]].isna().all()
    assert pd.notna(row.waste_n)


def test_a_time_that_was_edited_to_text_is_an_input_error(old):
    timings = ckx.load_timings().head(2).assign(time_ms=["0.5", "fast"])
    with pytest.raises(ckx.InputError, match="fast"):
        ckx.join(timings, old)


def test_an_infinite_time_is_no_measurement():
    timings = ckx.load_timings().head(2).assign(time_ms=[0.5, float("inf")])
    assert usable(timings).tolist() == [True, False]


@pytest.mark.slow
def test_the_rivals_of_the_system_pair(system):
    assert (system["rival_ms"] < system["time_ms"]).sum() == 121_953
    key = "64-56-56-3x3-64-56-56-32-1x1-1x1-1x1-0-NHWC-NHWC-NHWC-FP16-W"
    row = system.loc[system["problem"] == key, ["time_ms", "tile", "rival_ms", "rival_tile"]]
    assert row.values.tolist() == [[0.124587, "128x32x32", 0.055523, "64x256x32"]]


def test_a_frame_from_before_the_rivals_joins_with_them_missing(old):
    timings = ckx.load_timings().head(3).drop(columns=["rival", "rival_ms", "rival_tile"])
    assert ckx.join(timings, old)["rival_ms"].isna().all()


@pytest.mark.parametrize(
    "bad",
    [
        FORWARD.replace("256", "9" * 19),
        FORWARD.replace("128, 128", f"{'9' * 18}, 0"),
        "DeviceGemmXdlUniversal<Default, RCR> BlkSize: 256, BlkGemmPipelineVersion: 1",
        "Device" + "x" * 30_000,
    ],
    ids=range(4),
)
def test_a_bad_name_costs_only_its_row(old, bad):
    rows = pd.DataFrame({"problem": str(STEM), "kernel": [bad, FORWARD], "time_ms": 9.0})
    assert ckx.join(rows, old)["id"].notna().tolist() == [False, True]
