import re
import warnings
from dataclasses import replace
from itertools import chain

import pandas as pd
import pytest

import ck_explorer as ckx
from ck_explorer.report.timings import missing_command_note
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


def gemm_log(problem, output, ms=0.5):
    return [
        "a_m_k: dim 2, lengths {64, 256}, strides {256, 1}",
        "b_k_n: dim 2, lengths {256, 128}, strides {1, 256}",
        "c_m_n: dim 2, lengths {64, 128}, strides {128, 1}",
        perf(problem, ms, UNIVERSAL, ", KBatch 4"),
        f"Best Perf for datatype = {output} ALayout =  RowMajor BLayout =  ColumnMajor M = 64 "
        "N = 128 K = 256 StrideA = -1 StrideB = -1 StrideC = -1 KBatch = 4 : "
        + perf(problem, ms, UNIVERSAL).removeprefix("Perf: ").strip(),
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
    with pytest.warns(UserWarning, match="line 1: Left out 1 result with no time"):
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


OTHER = replace(SMALL, batch=8)
TWO_RUNS = [conv_log().splitlines(), conv_log(OTHER, (0.75, 1.5)).splitlines()]


@pytest.mark.parametrize(
    "tag",
    [
        "[rank{}]: ",
        "[default{}]:",
        "[1,{}]<stdout>:",
        " {}: ",
        "[{}] ",
        "node{}: ",
        "worker-{}  | ",
        "(Worker pid=71{}) ",
        "2025-03-01 10:00:00 [rank{}]: ",
        "rank {}: ",
        "[RANK {}/8] ",
        "[GPU {}] ",
        "[1,mpirank:{},algo-1]<stdout>:",
        "[prterun-host-123@1,{}]<stdout>: ",
        "[pod/train-worker-{}/main] ",
        "10.0.0.{}: ",
        "{}\t",
    ],
)
def test_ranks_are_read_apart(read, tag):
    tagged = [[tag.format(rank) + line for line in run] for rank, run in enumerate(TWO_RUNS)]
    mixed = read(list(chain(*zip(*tagged, strict=True))))
    pd.testing.assert_frame_equal(mixed, read(list(chain(*TWO_RUNS))), check_categorical=False)


@pytest.mark.parametrize(
    "tag", ["[2025-03-01 10:00:{1:02} TP{0}] ", "Mar 01 10:00:{1:02} host python[71{0}]: "]
)
def test_the_time_in_a_tag_is_no_part_of_the_rank(read, tag):
    pairs = enumerate(zip(*TWO_RUNS, strict=True))
    mixed = read([tag.format(rank, at) + pair[rank] for at, pair in pairs for rank in (0, 1)])
    pd.testing.assert_frame_equal(mixed, read(list(chain(*TWO_RUNS))), check_categorical=False)


@pytest.mark.parametrize("label", ["[{}] ", "[{}/2] ", "layer{}: ", "[GPU 0] "])
def test_a_label_that_a_script_echoes_with_each_command_is_no_rank(read, label):
    lines = chain(*([label.format(at) + run[0], *run[1:]] for at, run in enumerate(TWO_RUNS)))
    pd.testing.assert_frame_equal(read(list(lines)), read(list(chain(*TWO_RUNS))))


def test_line_numbers_are_no_ranks(read):
    numbered = [f"{at}: {line}" for at, line in enumerate(TWO_RUNS[0])]
    pd.testing.assert_frame_equal(read(numbered), read(TWO_RUNS[0]))


def test_a_launchers_command_holds_for_each_rank(read):
    command, *output = TWO_RUNS[0]
    frame = read([command, *(f"[{rank}] {line}" for line in output for rank in (0, 1))])
    assert frame[["problem", "run"]].value_counts().to_dict() == {
        (str(SMALL), 1): 3,
        (str(SMALL), 2): 3,
    }


@pytest.mark.parametrize("kept", ["", "Perf|ckProfiler grouped"])
def test_processes_with_no_rank_get_a_warning_and_no_problem(read, kept):
    lines = [line for line in chain(*zip(*TWO_RUNS, strict=True)) if re.search(kept, line)]
    with pytest.warns(UserWarning, match="Several processes wrote to this log at once"):
        frame = read(lines)
    assert (set(frame["problem"]), set(frame["flag"])) == ({""}, {"interleaved log"})
    assert sorted(frame["time_ms"].dropna()) == [0.25, 0.5, 0.75, 1.5]


@pytest.mark.parametrize("crash", ["", "Segmentation fault (core dumped)\n"])
@pytest.mark.parametrize("command", [True, False])
def test_the_run_after_a_crash_is_whole(read, crash, command):
    following = conv_log(OTHER, (0.75, 1.5), command)
    expected = read(following)[["problem", "kernel", "gemm_m"]].values.tolist()
    last = TWO_RUNS[0][6]
    for size in range(len("Perf: 0"), len(last), 9):
        with pytest.warns(UserWarning, match="line 7: Left out 1 line as damaged or cut short"):
            frame = read("\n".join([*TWO_RUNS[0][:6], last[:size] + crash + following]))
        assert frame["kernel"][0] == name(64)
        assert frame[["problem", "kernel", "gemm_m"]][1:].values.tolist() == expected


def test_the_ck_tile_profiler_states_its_sizes_with_no_labels(read):
    header = [line.partition(": ")[2] for line in conv_header(WEIGHT)]
    result = "[Valid] Perf: 0.25 ms, grouped_convolution_backward_weight_tile (instance 1)"
    frame = read([*header, result, "Best configuration parameters:"] * 2)
    assert frame[["gemm_m", "gemm_n", "gemm_k"]].values.tolist() == [list(WEIGHT.gemm_shape)] * 2
    assert frame["run"].tolist() == [1, 2]


def descriptor(label, *lengths, by_column=False):
    *batch, rows, columns = lengths
    strides = [rows * columns] * len(batch) + ([1, rows] if by_column else [columns, 1])
    listed = [", ".join(map(str, each)) for each in (lengths, strides)]
    return f"{label}: dim {len(lengths)}, lengths {{{listed[0]}}}, strides {{{listed[1]}}} "


@pytest.mark.parametrize(
    ("labels", "fields", "suffix", "closing"),
    [
        (
            "a_m_k b_k_n c_m_n",
            {"data_type": "fp16"},
            ", Grid_size 304, streamk selection strategy1",
            "f16 {layouts} {sizes} StrideC = 128 Grid_size = 304 Stream-K selection strategy = 1 :",
        ),
        (
            "a_g_m_k b_g_k_n c_g_m_n",
            {"data_type": "bf16", "batch": 4},
            ", KBatch 1",
            "bf16 {layouts} B = 4 {sizes} StrideC = 128 KBatch = 1:",
        ),
        (
            "a0_m_k b0_k_n e_m_n a1_m_k b1_k_n",
            {"data_type": "fp8", "variant": "blockscale"},
            "",
            "bf16 {layouts} {sizes} StrideE = 128 :",
        ),
    ],
    ids=["stream-K", "batched", "block scales"],
)
def test_other_gemm_operations_state_their_problem(read, labels, fields, suffix, closing):
    problem = ckx.GemmProblem(64, 128, 256, **fields)
    a, b, c, *scales = labels.split()
    batch = [problem.batch] * (problem.batch > 1)
    closing = closing.format(
        layouts="ALayout =  RowMajor BLayout =  ColumnMajor",
        sizes="M = 64 N = 128 K = 256 StrideA = 256 StrideB = 256",
    )
    lines = [
        descriptor(a, *batch, 64, 256),
        descriptor(b, *batch, 256, 128, by_column=True),
        *(descriptor(label, 1, 2) for label in scales),
        descriptor(c, *batch, 64, 128),
        perf(problem, 0.5, UNIVERSAL, suffix),
    ]
    row = read([*lines, f"Best Perf for datatype = {closing} 0.5 ms"]).iloc[0]
    assert (row.problem, row.kernel) == (str(problem), UNIVERSAL)
    row = read([*lines, "Best Perf: 0.5 ms"]).iloc[0]
    assert (row.gemm_m, row.gemm_n, row.gemm_k, row.flop) == (64, 128, 256, problem.flop)


def test_the_scales_of_mx_are_no_contradiction_and_no_plain_problem(read):
    sizes = {"a_m_k": (640, 2560), "a_m_k_scale": (640, 80), "b_k_n": (2560, 1280)}
    lines = [descriptor(label, *each) for label, each in (sizes | {"c_m_n": (640, 1280)}).items()]
    rate = 2 * 640 * 1280 * 2560 / 1e7
    row = read([*lines, f"Perf: 0.01 ms, {rate * 33 / 32:g} TFlops, 9 GB/s, {name()}", "Best Perf"])
    assert row[["problem", "tflops"]].values.tolist() == [["", pytest.approx(rate)]]
    assert row["flag"].isna().all()


@pytest.mark.parametrize(
    ("command", "named"),
    [("ckProfiler groupnorm 1 0 1 0 1 --length 1 8", "ckProfiler groupnorm"), ("", "DeviceNorm")],
)
def test_an_operation_that_is_not_read_is_named(read, command, named):
    lines = [command, *["Perf: 0.5 ms, 20 GB/s, DeviceNorm<64>"] * 2, "best perf = 0.5 ms"]
    with pytest.warns(UserWarning, match=f"^[^\n]*Left out 2 results of {named}:[^\n]*$"):
        assert len(read(lines + TWO_RUNS[0])) == 3


@pytest.mark.parametrize("digits", [19, 400, 19_000, 40_000])
def test_a_long_number_costs_only_its_line(read, digits):
    with pytest.warns(UserWarning, match="line 1: Left out 1 line as damaged"):
        assert len(read([f"Perf: {'1' * digits}", *TWO_RUNS[0]])) == 3


def test_rows_whose_command_is_missing_are_counted_for_the_user(tmp_path):
    log = conv_log() + conv_log(times=(1.0,), command=False)
    assert "2 of 5" in missing_command_note(ckx.read_timings(write(tmp_path, "log", log)))
    assert missing_command_note(ckx.read_timings(write(tmp_path, "log", conv_log()))) is None
