"""AMD's published traces and lists, against figures that a separate script read from them."""

from functools import cache

import pandas as pd
import pytest

import ck_explorer as ckx
from ck_explorer.api.workload import compare_workloads
from tests.outside import shared, truth

pytestmark = pytest.mark.slow

DIRECTIONS = {"fwd": "forward", "bwd_weight": "backward_weight"}
# Kernels; the time of all, of convolutions, transposes and CK's kernels; distinct problems.
TOTALS = {
    "resnet": (2995, 97.256, 10.385, 4.215, 1.702, 32),
    "sd35": (8042, 712.014, 37.337, 9.322, 8.677, 13),
}


@cache
def workload(name):
    return ckx.read_workload(shared(f"measurements/traces/{name}.json.gz"))


def totals(found):
    launches, layers = found.launches, found.layers.query("operation == 'conv'")
    ck = launches.query("library == 'ck'").dropna(subset="problem")
    times = (launches["time_ms"], layers["time_ms"], layers["transpose_ms"], ck["time_ms"])
    return len(launches), *(each.sum() for each in times), len(layers)


@pytest.mark.parametrize("name", TOTALS)
def test_the_totals(name):
    assert totals(workload(name)) == pytest.approx(TOTALS[name], rel=1e-3)


def test_the_bundled_example_has_the_resnets_totals():
    assert totals(ckx.load_workload()) == pytest.approx(TOTALS["resnet"], rel=1e-3)


def test_the_bundled_example_is_what_the_trace_gives():
    example, read = ckx.load_workload(), workload("resnet")
    pd.testing.assert_frame_equal(example.layers, read.layers)
    pd.testing.assert_frame_equal(example.ops, read.ops)
    assert example.conclusion == read.conclusion


def test_every_ck_launch_has_its_tile_time_and_problem():
    rows = truth("trace_launches")
    assert (
        len(rows)
        == sum((workload(name).launches["library"] == "ck").sum() for name in TOTALS)
        == 127
    )
    launches = {name: workload(name).launches.set_index("correlation") for name in TOTALS}
    for row in rows:
        launch, conv = launches[row["trace"]].loc[row["correlation"]], row["conv"]
        assert launch[["tile_m", "tile_n", "tile_k"]].tolist() == row["tile"]
        assert launch["time_ms"] == pytest.approx(row["duration_us"] / 1000)
        if conv is None:
            assert pd.isna(launch["problem"])
            continue
        sizes = {k: v for k, v in conv.items() if k not in ("output", "weight_layout", "direction")}
        expected = ckx.ConvProblem(**sizes, direction=DIRECTIONS[conv["direction"]])
        assert ckx.parse_problem(launch["problem"]) == expected


@pytest.mark.parametrize(
    ("name", "kind", "tile", "sides"),
    [
        ("sglang_prefill", "fmha_batch_prefill", "128x128x32x128x32x128", (128, 128, 32)),
        ("vllm_graph", "rmsnorm2d_fwd", "1x3072", (1, 3072, None)),
    ],
)
def test_a_language_model_has_ck_tile_kernels(name, kind, tile, sides):
    found = workload(name)
    own = found.launches["library"] == "ck_tile"
    told = found.launches.loc[own, ["kind", "tile", "tile_m", "tile_n", "tile_k"]].astype(object)
    assert told.where(told.notna(), None).drop_duplicates().values.tolist() == [
        [kind, tile, *sides]
    ]
    assert found.launches.loc[~own, "kind"].isna().all()
    assert found.gpu == "MI300X" and not (found.layers["library"] == "ck_tile").any()


@pytest.mark.parametrize(
    ("name", "count"),
    [("flux.single_gpu", 12), ("hunyuanvideo.default", 105), ("ltx2_3.default", 194)],
)
def test_a_command_list_gives_its_layers(name, count, new):
    path = shared(f"measurements/command-lists/{name}.txt")
    layers = ckx.read_workload(path, gpu="MI300X", catalog=new).layers
    assert len(layers) == count and layers["time_ms"].isna().all()
    for layer in layers[:: count // 4].itertuples():
        verdicts = ckx.support(new, layer.problem, "MI300X")
        assert layer.runnable == verdicts["runs"].sum()


@pytest.mark.parametrize("name", ["owlv2", "qwen_mi300", "qwen_h100", "sglang_prefill"])
def test_every_gemm_and_attention_op_has_its_shape_calls_and_time(name):
    found, gemms = workload(name), {}
    for row in truth("trace_ops"):
        if row["trace"] != name:
            continue
        if row["kind"] == "gemm":
            gemms.setdefault((row["batch"], row["m"], row["n"], row["k"]), []).append(row)
            continue
        (own,) = found.attention.to_dict("records")
        names = ("op", "batch", "heads", "queries", "keys", "head_dim", "causal", "calls")
        assert [own[each] for each in names] == [row[each] for each in names]
        for figure in ("time_ms", "gflop"):
            assert own[figure] == pytest.approx(row[figure], rel=0.02)
    layers = found.layers.query("operation == 'gemm'")
    sizes = [(p.batch, *p.gemm_shape) for p in map(ckx.parse_problem, layers["problem"])]
    assert set(sizes) == set(gemms)
    for shape, rows in gemms.items():
        own = layers[[each == shape for each in sizes]]
        assert own["calls"].sum() == sum(row["calls"] for row in rows)
        assert own["time_ms"].sum() == pytest.approx(sum(row["time_ms"] for row in rows), rel=0.02)
        assert set(", ".join(own["op"]).split(", ")) == {row["op"] for row in rows}


@pytest.mark.parametrize("name", ["owlv2", "resnet", "vllm_graph"])
def test_the_ops_hold_all_kernel_time(name):
    ops, total_ms = workload(name).ops, workload(name).launches["time_ms"].sum()
    assert ops["op"].is_unique and ops["time_ms"].is_monotonic_decreasing
    assert (ops["time_ms"].sum(), ops["share"].sum()) == pytest.approx((total_ms, 1))
    layers = workload(name).layers
    assert (layers["share"] * total_ms).tolist() == pytest.approx(layers["time_ms"].tolist())


def test_owlv2_opens_with_its_unfused_attention():
    found = workload("owlv2")
    heaviest = found.ops.head(2)
    assert heaviest["op"].tolist() == ["aten::_softmax", "aten::bmm"]
    assert heaviest["time_ms"].round().tolist() == [154, 96]
    assert all(op in found.summary.splitlines()[0] for op in heaviest["op"])
    assert found.advice["kind"].tolist() == ["unfused attention"]
    assert found.advice["share"].item() == pytest.approx(0.76, abs=0.005)


def test_sglangs_heaviest_gemm_is_flagged_against_its_peers():
    found = workload("sglang_prefill")
    layer = found.layers.iloc[0]
    assert (layer["layer"], round(layer["tflops"])) == ("GEMM 15360x24576x4096", 457)
    assert found.advice[["kind", "layers", "problem"]].values.tolist() == [
        ["slow GEMM", 1, layer["problem"]]
    ]


def test_sd35s_heaviest_convolution_loses_instances_to_the_size_limit():
    found = workload("sd35")
    layer = found.layers.query("operation == 'conv'").iloc[0]
    advice = found.advice.iloc[0]
    assert (advice["kind"], advice["problem"]) == ("size limit", layer["problem"])
    verdicts = ckx.support(found.catalog, layer["problem"], "MI300X")
    lost = int(advice["advice"].split()[3])
    assert 100 < lost <= (verdicts["rule"] == "size_limit").sum()


def test_a_graph_replays_kernels_are_named_and_are_tritons():
    ops = workload("vllm_piecewise").ops
    assert ops.query("library == 'triton'")["share"].sum() == pytest.approx(0.85, abs=0.005)
    assert not ops["is_op"][0] and "other" not in set(ops["library"])


def test_a_comparison_across_vendors_accounts_for_the_whole_difference():
    a, b = workload("qwen_h100"), workload("qwen_mi300")
    frame = compare_workloads(a, b).frame
    totals = [each.launches["time_ms"].sum() for each in (a, b)]
    assert [frame["a_ms"].sum(), frame["b_ms"].sum()] == pytest.approx(totals)
    assert frame["change_ms"].sum() == pytest.approx(totals[1] - totals[0])
    gemm = frame.query("op == 'aten::mm' and shape == 'GEMM 8944x2816x1024'").iloc[0]
    assert (gemm["a_calls"], gemm["b_calls"], gemm["kernel_changed"]) == (48, 48, True)
    assert a.gpu is None and a.layers["roofline_share"].isna().all()
    assert not compare_workloads(b, b).frame["change_ms"].any()
