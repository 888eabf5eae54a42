import gzip
import json
from dataclasses import replace

import pandas as pd
import pytest

import ck_explorer as ckx
from ck_explorer.io.source import Source
from ck_explorer.traces import loader, pytorch_events
from ck_explorer.traces.kernel_names import weight_gradient_start
from ck_explorer.traces.loader import read_traces
from ck_explorer.traces.operators import is_channels_last
from tests.outside import shared
from tests.traces.synthetic import (
    BIAS,
    BLAS,
    CAST,
    CUT_SYMBOL,
    FILL,
    MI300X,
    TRANSPOSE,
    Recorder,
    convolution,
    igemm,
    inputs,
)

PLAIN = ckx.ConvProblem(8, 64, 128, (28, 28), 3, padding=1, layout="NCHW")
WEIGHT = "void ck::kernel_batched_gemm_xdlops_bwd_weight<ck::GridwiseGemm_bwd_data<1>>()"
T = TRANSPOSE


@pytest.fixture
def read(tmp_path):
    return lambda recorder: read_traces([recorder.save(tmp_path / "trace.json")])


def problems(trace):
    return [None if pd.isna(text) else ckx.parse_problem(text) for text in trace.events["problem"]]


@pytest.mark.parametrize(
    ("op", "expected"),
    [
        (convolution(stride=(2, 1), padding=(0, 1)), replace(PLAIN, stride=(2, 1), padding=(0, 1))),
        (convolution(channels_last=True), replace(PLAIN, layout="NHWC")),
        (convolution(w=(128, 64, 1, 1)), replace(PLAIN, filter=1)),
        (convolution(w=(128, 16, 3, 3), groups=4), replace(PLAIN, groups=4)),
        (convolution(stride=[1], padding=[1]), PLAIN),
        (
            convolution((8, 64, 28), (128, 64, 3), [1], [1]),
            replace(PLAIN, input=(1, 28), filter=(1, 3), padding=(0, 1)),
        ),
        (
            convolution((8, 128, 14, 14), stride=(2, 2), transposed=True, extra=(1, 1)),
            replace(PLAIN, stride=2, direction="backward_data"),
        ),
        (convolution(mask=[False, True, True]), replace(PLAIN, direction="backward_weight")),
        (
            (
                "aten::miopen_convolution",
                inputs([(8, 64, 28, 28), (128, 64, 3, 3)], ["", [1, 1], [2, 2], [1, 1], 1]),
            ),
            replace(PLAIN, stride=2),
        ),
    ],
)
def test_an_op_states_its_problem(read, op, expected):
    assert problems(read(Recorder().op(op, "kernel"))) == [expected]


def test_a_launch_belongs_to_the_convolution_around_its_runtime_call_on_that_thread(read):
    recorder = Recorder().launch("early", call=None)
    recorder.op(convolution(), "main", BIAS, {"name": "elsewhere", "tid": 2})
    recorder.add("cpu_op", "aten::add_", recorder.clock - 7, 2, {})
    trace = read(recorder.op(("aten::relu", {}), "relu"))
    assert problems(trace) == [None, PLAIN, PLAIN, None, None]
    assert trace.events["op"].astype("string").fillna("").tolist() == [
        "",
        *["aten::convolution"] * 2,
        "",
        "aten::relu",
    ]


@pytest.mark.parametrize(
    ("data", "weight"),
    [
        ([FILL, T, T, igemm("bwd"), CAST, T], [T, T, "Memset", igemm("wrw"), T]),
        ([igemm("bwd")], [FILL, igemm("wrw"), CAST]),
        (["miopenSp3AsmConv_v30"], [T, T, igemm("wrw"), T]),
        ([BLAS, "Col2Im2d", BLAS, "Col2Im2d"], [FILL, "Im2d2Col", BLAS, "Im2d2Col", BLAS]),
        ([BLAS], [FILL, BLAS + "_2", BLAS + "_2"]),
        (["miopenSp3AsmConv_v30"], ["miopenSp3AsmConv_v30"]),
        ([igemm("bwd")], [WEIGHT]),
        ([], [T, igemm("wrw")]),
    ],
)
def test_a_backward_op_is_divided_between_its_directions(data, weight):
    assert weight_gradient_start([*data, *weight]) == len(data)


def test_a_gemm_is_a_layer_whoever_serves_it(read):
    mm = ("aten::mm", inputs([(32, 64), (64, 16)], []))
    scaled = inputs(
        [(32, 128), (16, 128), (32, 1), (1, 1), (32, 16)], [], kind="c10::Float8_e4m3fnuz"
    )
    scaled["Input type"][4] = "c10::BFloat16"
    trace = read(
        Recorder()
        .op(mm, BLAS)
        .op(mm, CUT_SYMBOL)
        .op(("aiter::gemm_a8w8_blockscale_ck", scaled), CUT_SYMBOL)
    )
    assert problems(trace) == [
        ckx.GemmProblem(32, 16, 64, layout="RRR"),
        ckx.GemmProblem(32, 16, 64, layout="RRR"),
        ckx.GemmProblem(32, 16, 128, "fp8", variant="blockscale"),
    ]


def test_a_grid_counts_threads_or_workgroups_by_its_runtime_call(read):
    recorder = Recorder()
    for call in ("hipLaunchKernel", "hipExtModuleLaunchKernel", "hipGraphLaunch"):
        recorder.launch("k", call=call, grid=[512, 3, 1], block=[256, 1, 1])
    assert read(recorder).events["workgroups"].tolist() == [1536, 6, pd.NA]


def test_a_kernels_grid_that_is_in_workgroups_already_is_not_divided_again(read):
    recorder = Recorder()
    for count in (512, 98):
        recorder.launch("k", call="hipExtModuleLaunchKernel", grid=[count, 1, 1], block=[256, 1, 1])
    assert read(recorder).events["workgroups"].isna().all()
    for call, count in zip(recorder.events[::2], (512, 98), strict=True):
        call["args"] |= {"grid": [256 * count, 1, 1], "block": [256, 1, 1]}
    assert read(recorder).events["workgroups"].tolist() == [512, 98]


@pytest.mark.parametrize("indent", [None, 2])
def test_pieces_read_as_the_whole_does(tmp_path, monkeypatch, indent):
    recorder = Recorder()
    for _ in range(300):
        recorder.op(convolution(), 'a name with }, {"ph": in it', T)
    path = recorder.save(tmp_path / "trace.json", indent=indent)
    whole = read_traces([path])
    (packed := tmp_path / "trace.gz").write_bytes(
        gzip.compress(b"\xef\xbb\xbf" + path.read_bytes())
    )
    monkeypatch.setattr(pytorch_events, "_PIECE", 8000)
    monkeypatch.setattr(Source.blocks, "__defaults__", (3000,))
    assert len(list(pytorch_events.pieces(Source(packed)))) > 10
    pieces = read_traces([packed])
    assert len(whole.events) == 600 and pieces.devices == whole.devices
    pd.testing.assert_frame_equal(*(each.events.drop(columns="source") for each in (whole, pieces)))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("form", [{}, {"indent": 2, "sort_keys": True}])
def test_a_bare_array_of_events_is_a_trace_of_no_stated_gpu(tmp_path, form, encoding):
    events = Recorder().op(convolution(), "kernel").events
    (path := tmp_path / "events.json").write_text(json.dumps(events, **form), encoding)
    trace = read_traces([path])
    assert problems(trace) == [PLAIN] and not trace.devices


@pytest.mark.parametrize("number", [float, str])
def test_sizes_that_another_tool_rewrote_still_state_the_problem(read, number):
    name, arguments = convolution()
    arguments["Input Dims"] = [[*map(number, dims)] for dims in arguments["Input Dims"]]
    assert problems(read(Recorder().op((name, arguments), "kernel"))) == [PLAIN]


@pytest.mark.parametrize(
    ("device", "names"),
    [
        ({"name": ""}, ["MI300X"]),
        ({"name": "NVIDIA H100", "computeMinor": 0, "numSms": 120}, []),
        ({"name": "", "computeMajor": 99}, []),
    ],
)
def test_the_gpu_is_known_or_left_open(read, device, names):
    assert [x.name for x in read(Recorder(MI300X | device).launch("k")).devices if x.gpu] == names


def test_a_trace_gets_what_it_can_and_says_how_to_record_the_rest(read):
    shapeless = read(Recorder().op(("aten::convolution", {}), T))
    assert problems(shapeless) == [None] and "record_shapes=True" in shapeless.notes[0]
    idle = read(Recorder().op(convolution()).op(convolution()))
    assert idle.calls == {str(PLAIN): 2} and "ProfilerActivity.CUDA" in idle.notes[0]
    odd = read(Recorder().op(("aten::convolution", inputs([(8,), (3,)], [1])), T))
    assert "unknown form" in odd.notes[0]


def test_cut_foreign_and_oversized_files_are_refused(tmp_path, monkeypatch):
    data = Recorder().op(convolution(), *[T] * 50).save(path := tmp_path / "t.json").read_bytes()
    cases = {
        data[:-40]: "cut short",
        gzip.compress(data)[:-200]: "cut short",
        b'{"traceEvents": 3}': "not a PyTorch profiler trace",
        b'{"cells": []}': "no launch and no problem",
        b"\x89PNG\0\0": "no launch and no problem",
        b"": "no launch and no problem",
    }
    for content, message in cases.items():
        path.write_bytes(content)
        with pytest.raises(ckx.InputError, match=message):
            read_traces([path])
    path.write_bytes(data)
    monkeypatch.setattr(loader, "MOST_BYTES", 1000)
    with pytest.raises(ckx.InputError, match="more than 1,000 bytes"):
        read_traces([path])


def test_the_categories_of_pytorch_1_read_alike(read):
    recorder = Recorder().op(convolution(), T, igemm("fwd"), "Memset (Device)")
    today = read(recorder).events
    earlier = {"kernel": "Kernel", "gpu_memset": "Memset", "cuda_runtime": "Runtime"}
    for event in recorder.events:
        event["cat"] = earlier.get(event["cat"], "Operator")
    assert today["problem"].count() == 3
    pd.testing.assert_frame_equal(read(recorder).events, today)


@pytest.mark.parametrize(
    ("dims", "strides", "expected"),
    [
        ((8, 1, 28, 28), (784, 1, 28, 1), True),
        ((64, 1, 3, 3), (9, 1, 3, 1), True),
        ((64, 1, 3, 3), (9, 9, 3, 1), False),
        # A contiguous 8x28x28x64 tensor, permuted as (0, 3, 2, 1).
        ((8, 64, 28, 28), (50176, 1, 64, 1792), False),
        ((8, 1, 1, 1), (1, 1, 1, 1), False),
        ((128, 64, 1, 1), (64, 1, 1, 1), False),
        ((128, 64, 1, 1), (64, 1, 64, 64), True),
        ((2, 4, 3, 5, 6), (360, 1, 120, 24, 4), True),
    ],
)
def test_channels_last_is_decided_as_pytorch_does(dims, strides, expected):
    assert is_channels_last(dims, strides) == expected


def test_one_channel_can_be_last():
    (problem,) = problems(read_traces([shared("faults/inputs/one_channel_last.json")]))
    assert problem.layout == "NHWGC"


@pytest.mark.parametrize(
    ("name", "arch", "product"),
    [
        ("rdna4_64cu.json", "gfx1201", "RX 9070 XT"),
        ("rdna3_96cu.json", "gfx1100", "RX 7900 XTX"),
        ("mi250.json", "gfx90a", "MI250"),
        ("desktop", "gfx1100", "RX 7900 XTX"),
    ],
)
def test_the_gpu_is_told_by_its_cus(name, arch, product):
    (device,) = read_traces([shared(f"faults/inputs/{name}")]).devices
    assert (device.gpu.arch, device.name) == (arch, product)


def test_a_given_gpu_overrules_a_guess():
    path = shared("faults/inputs/rdna4_64cu.json")
    assert ckx.read_workload(path, gpu="RX 9060 XT").gpu == "RX 9060 XT"


@pytest.mark.parametrize("duration", [-5, None])
def test_a_kernel_with_no_valid_time_is_reported(read, duration):
    trace = read(Recorder().op(convolution(), "good", {"name": "bad", "us": duration}))
    assert trace.events["kernel"].tolist() == ["good"] and "1 GPU event" in trace.notes[0]


@pytest.mark.parametrize("block", [[2**63, 1, 1], [2**32] * 3, [-1, 1, 1]])
def test_an_impossible_block_is_refused(read, block):
    with pytest.raises(ckx.InputError):
        read(Recorder().launch("k", grid=[1, 1, 1], block=block))


def test_another_profilers_trace_is_named(tmp_path):
    process = {"ph": "M", "pid": 1, "name": "process_name", "args": {"name": "/device:GPU:0"}}
    events = [process, {"ph": "X", "pid": 1, "tid": 1, "ts": 1, "dur": 1, "name": "fusion"}]
    (tmp_path / "trace.json").write_text(json.dumps({"traceEvents": events}))
    (tmp_path / "host.xplane.pb").write_bytes(b"\n\0")
    for path in (tmp_path / "trace.json", tmp_path / "host.xplane.pb", tmp_path):
        with pytest.raises(ckx.InputError, match="JAX"):
            read_traces([path])


@pytest.mark.parametrize("name", ["aiter_nested", "aiter_cktile", "aiter_inner_only"])
def test_each_of_aiters_ops_states_its_gemm(name):
    trace = read_traces([shared(f"faults/inputs/{name}.json")])
    assert problems(trace) == [ckx.GemmProblem(32, 512, 7168, "fp8", variant="blockscale")]


def test_an_moe_op_is_divided_between_its_stages(read):
    tensors = [(64, 4096), (288, 1024, 4096), (288, 4096, 512), (64, 8), (64, 8)]
    arguments = inputs(tensors, ["", 0, 5, False], kind="c10::Float8_e4m3fnuz")
    arguments["Input type"][0] = "c10::BFloat16"
    op = ("aiter::fused_moe_", arguments)
    recorder = Recorder().op(op, "sort", "kernel_moe_gemm", "quantize", "kernel_moe_gemm")
    trace = read(recorder.op(op, "sort", "fmoe_bf16_g1u1"))
    first = ckx.MoeProblem(64, 4096, 512, 288, 8, 1, "fp8", variant="per_1x128")
    assert problems(trace) == [first] * 2 + [replace(first, stage=2)] * 2 + [None] * 2
    assert "1 op call" in trace.notes[0]


def test_a_backward_attention_has_its_own_work(read):
    tensors = [(2, 8, 128, 64)] * 5
    op = "aten::_scaled_dot_product_flash_attention_backward"
    trace = read(Recorder().op((op, inputs(tensors, [""] * 6 + [False])), "bwd_kernel_dq"))
    (attention,) = trace.attentions.values()
    assert attention.flop == 10 * 2 * 8 * 128 * 128 * 64
