import warnings
from dataclasses import replace

import pandas as pd
import pytest

import ck_explorer as ckx
from tests.outside import shared
from tests.timings.made_up import SMALL, conv_header, conv_log, name, perf, write

pytestmark = pytest.mark.filterwarnings("error")
WEIGHT = replace(SMALL, direction="backward_weight")
WEIGHT_NAME = name(stem="DeviceGroupedConvBwdWeightMadeUp")
UNIVERSAL = "DeviceMadeUp<Default, RCR> BlkSize: 256, BlkGemmPipelinePrefetchStages: 2"


@pytest.fixture
def read(tmp_path):
    def read(text):
        text = text if isinstance(text, str) else "\n".join(text) + "\n"
        return ckx.read_timings(write(tmp_path, "run.log", text))

    return read


def test_a_run_with_its_command(read):
    frame = read(conv_log())
    assert frame["kernel"].tolist() == [name(64), name(128), name(16)]
    assert frame["status"].tolist() == ["ok", "ok", "unsupported"]
    assert frame["tflops"][1] == SMALL.flop / 0.25e9
    assert {*frame["problem"], *frame["kind"]} == {str(SMALL), "sweep"}
    assert frame[["gpu", "flag", "split_k"]].isna().all(axis=None)


@pytest.mark.parametrize(
    ("direction", "stem"), [("forward", "Fwd"), ("backward_weight", "BwdWeight")]
)
def test_with_no_command_only_what_the_lengths_fix_is_known(read, direction, stem):
    problem = replace(SMALL, direction=direction)
    row = read(conv_log(problem, command=False, stem=f"DeviceGroupedConv{stem}")).iloc[0]
    assert (row.gemm_m, row.gemm_n, row.gemm_k) == problem.gemm_shape
    assert (row.problem, row.direction, row.layout) == ("", direction, "NHWGC")
    assert (row.flop, row.bytes) == (problem.flop, problem.bytes)
    assert pd.isna(row.data_type)


def test_a_command_holds_for_one_run_only(read):
    other = replace(SMALL, direction="backward_data", data_type="fp32")
    frame = read(conv_log() + conv_log(other, command=False))
    assert frame["run"].tolist() == [1, 1, 1, 2, 2, 2]
    last = frame.iloc[3]
    assert (last.problem, last.direction, last.data_type) == ("", "backward_data", "fp32")
    assert pd.isna(last.gemm_m)


def test_a_log_filtered_to_its_results_keeps_problems_apart(read):
    text = conv_log() + conv_log(replace(SMALL, batch=5))
    frame = read([line for line in text.splitlines() if "Perf" in line])
    assert frame["run"].tolist() == [1, 1, 2, 2]


def test_a_command_of_another_problem_is_ignored(read):
    with pytest.warns(UserWarning, match="line 1: The command does not fit"):
        frame = read(replace(SMALL, batch=9).to_ckprofiler() + "\n" + conv_log(command=False))
    assert (frame["problem"][0], frame["flop"][0]) == ("", SMALL.flop)


@pytest.mark.parametrize(
    "form",
    [
        "[2025-03-01T10:00:00.123Z] {}\n",
        "\x1b[32m{}\x1b[0m\r\n",
        "12:00:01 node7: {} \n",
        "{}\r",
        "{}\n\n",
    ],
)
def test_decorated_lines_read_the_same(read, form):
    text = "".join(form.format(line) for line in conv_log().splitlines())
    pd.testing.assert_frame_equal(read("\ufeff" + text), read(conv_log()))


def test_a_log_copied_from_a_web_page(read):
    pd.testing.assert_frame_equal(read(conv_log().replace(" ", "\xa0")), read(conv_log()))


def test_split_k_and_wrong_results(read):
    frame = read(
        [
            *conv_header(WEIGHT),
            perf(WEIGHT, 0.5, WEIGHT_NAME, ", SplitK 1"),
            perf(WEIGHT, 1e-05, WEIGHT_NAME, ", SplitK 16"),
            f"Fail info: splitK: 16 {WEIGHT_NAME}",
            perf(WEIGHT, 0.25, WEIGHT_NAME, ", SplitK 38 (best occupancy)"),
            "Best configuration parameters:",
        ]
    )
    assert frame["split_k"].tolist() == [1, 16, 38]
    assert frame["status"].tolist() == ["ok", "failed", "ok"]
    assert frame["time_ms"].dropna().tolist() == [0.5, 0.25]
    assert set(frame["kernel"]) == {WEIGHT_NAME}


def test_an_old_build_takes_split_k_from_the_command(read):
    assert read([WEIGHT.to_ckprofiler(8), perf(WEIGHT, 0.5, WEIGHT_NAME)])["split_k"][0] == 8


def gemm_log(problem, output):
    return [
        "a_m_k: dim 2, lengths {64, 256}, strides {256, 1}",
        "b_k_n: dim 2, lengths {256, 128}, strides {1, 256}",
        "c_m_n: dim 2, lengths {64, 128}, strides {128, 1}",
        perf(problem, 0.5, UNIVERSAL, ", KBatch 4"),
        f"Best Perf for datatype = {output} ALayout =  RowMajor BLayout =  ColumnMajor M = 64 "
        "N = 128 K = 256 StrideA = -1 StrideB = -1 StrideC = -1 KBatch = 4 : "
        + perf(problem, 0.5, UNIVERSAL).removeprefix("Perf: ").strip(),
    ]


@pytest.mark.parametrize(("kind", "output"), [("fp16", "f16"), ("bf16", "bf16"), ("fp8", "bf16")])
def test_a_gemms_types_follow_from_c_and_the_bytes(read, kind, output):
    problem = ckx.GemmProblem(64, 128, 256, kind)
    lines = gemm_log(problem, output)
    for text, role in ((lines, "sweep"), (lines[-1:], "winner")):
        rows = read(text)[["problem", "kernel", "split_k", "kind"]].values.tolist()
        assert rows == [[str(problem), UNIVERSAL, 4, role]]


def test_mixed_input_types_are_not_guessed(read):
    frame = read(gemm_log(ckx.GemmProblem(64, 128, 256, weight_type="fp8"), "f16"))
    assert frame["data_type"].isna().all()
    assert (frame["problem"][0], frame["output_type"][0]) == ("", "fp16")


def test_the_ck_tile_profiler(read):
    frame = read(
        [
            SMALL.to_ckprofiler().replace("_fwd", "_fwd_tile"),
            "[Valid] " + perf(SMALL, 0.5, "tile_a", " (instance 0)"),
            "[Valid] Perf:       0.25 ms, TileB<1,2> (instance 1), SplitK 2",
            "[Not supported] tile_c",
            "[Error] TileD<3>, SplitK 4",
            "[Error] the disk is full",
            "Best configuration parameters:",
            "\tname: TileB<1,2> (instance 1)",
            "\tavg_time: 0.25ms",
        ]
    )
    assert frame["kernel"].tolist() == ["tile_a", "TileB<1,2>", "tile_c", "TileD<3>"]
    assert frame["status"].tolist() == ["ok", "ok", "unsupported", "failed"]
    assert frame["tflops"][1] == SMALL.flop / 0.25e9


def test_lines_with_timing_off_are_dropped(read):
    with pytest.warns(UserWarning, match="line 1: 1 results have no time"):
        assert read([f"Perf:          0 ms, inf TFlops, inf GB/s, {name()}"]).empty


@pytest.mark.parametrize("suffix", ["", ", SplitK 128"])
def test_a_log_cut_anywhere_yields_only_whole_rows(read, suffix):
    start = "\n".join([*conv_header(WEIGHT), perf(WEIGHT, 0.5, WEIGHT_NAME, suffix)]) + "\n"
    last = perf(WEIGHT, 0.25, WEIGHT_NAME, suffix)
    for size in range(0, len(last), 3):
        with pytest.warns(UserWarning, match=r"line [45]: .*cut short"):
            frame = read(start + last[: len(last) - 1 - size])
        assert frame["time_ms"].tolist() == [0.5]


def test_a_whole_last_line_needs_no_newline(read):
    assert len(read(perf(SMALL, 0.5, name()))) == 1


def test_the_public_samples():
    with warnings.catch_warnings(action="ignore"):
        frame = ckx.read_timings(shared("measurements/ckprofiler-samples"))
    assert frame["kind"].tolist() == ["sweep"] * 9 + ["winner"]
    assert frame["tflops"][[0, 8, 9]].tolist() == pytest.approx([69.2065, 615.46, 86.6679], 1e-5)
    assert frame["layout"][[0, 8, 9]].tolist() == ["CRR", "RCR", "GNHWC"]
    assert frame["flag"].isna().all()
