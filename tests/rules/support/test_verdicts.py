"""Users' questions, the frame, and bad input."""

import re
from dataclasses import replace

import pandas as pd
import pytest

import ck_explorer as ckx
from ck_explorer.analysis.problem_sets import problem_sets
from ck_explorer.rules.support import judge_columns
from tests.outside import shared

STEM = ckx.ConvProblem(64, 3, 64, (224, 224), (7, 7), stride=2, padding=3)
PLAIN = {"data_type": "fp16", "weight_type": "fp16", "fused_op": "PassThrough"}


@pytest.fixture(scope="module")
def xdl(old):
    return old.filter(direction="forward", layout="NHWGC", instruction="xdl", **PLAIN)


def test_few_instances_run_a_stem_convolution(xdl):
    table = xdl.instances.join(ckx.support(xdl, STEM, "MI300X").drop(columns="lds_bytes"))
    counts = table["rule"].astype(str).value_counts().to_dict()
    assert counts == {"specialization": 141, "vector_a": 135, "": 5, "group_merging": 3}
    pointwise = table["specialization"].str.startswith("Filter1x1")
    assert pointwise.sum() == 138
    assert set(table.loc[pointwise, "rule"]) == {"specialization"}
    narrow = table[table["rule"] == "vector_a"]
    assert set(narrow["reason"]) == {"C is 3, which is not a multiple of the A vector width 8"}
    odd = table[table["specialization"] == "OddC"]
    assert (odd["verdict"] == "no").mean() > 0.9


def test_padding_the_stem_to_eight_channels_lets_most_run(xdl):
    verdicts = ckx.support(xdl, replace(STEM, in_channels=8), "MI300X")
    assert (verdicts["verdict"] == "yes").sum() == 140


def test_a_ragged_k_fails_the_universal_gemm_on_its_tile(old):
    some = old.filter(
        template="DeviceGemm_Xdl_CShuffleV3",
        input_layout="row",
        weight_layout="row",
        tile_k=32,
        gemm_padding="MNPadding",
        **PLAIN,
    )
    verdicts = ckx.support(some, ckx.GemmProblem(256, 256, 100, layout="RRR"), "MI300X")
    assert set(verdicts["reason"]) == {
        "K is 100, which is not a multiple of KPerBlock 32, and it is not padded"
    }
    fixes = verdicts["fix"].astype(str).groupby(some.instances["pipeline_version"].astype(str))
    assert fixes.unique().map(list).to_dict() == {
        "v1": ["k=128 or k=96"],
        "v3": ["k=128 or k=96"],
        "v4": ["k=160"],
        "v5": ["k=128"],
    }


def test_a_ragged_k_fails_the_plain_gemm_on_k1(old):
    some = old.filter(
        template="DeviceGemm_Xdl_CShuffle",
        input_layout="row",
        weight_layout="col",
        ak1=8,
        pipeline_version="v1",
        **PLAIN,
    ).filter(gemm_padding=["Default", "MNPadding"], tile_k=32)
    verdicts = ckx.support(some, ckx.GemmProblem(256, 256, 100), "MI300X")
    assert set(verdicts["reason"]) == {
        "K is 100, which is not a multiple of AK1 8, and it is not padded"
    }
    assert "k=104 or k=96" in set(verdicts["fix"])


def test_every_failing_rule_is_shown(xdl):
    some = xdl.filter(specialization="Filter1x1Stride1Pad0", vector_a=8, vector_c=8)
    row = ckx.support(some, replace(STEM, out_channels=60), "gfx1100").iloc[0]
    assert row["all_rules"] == "architecture, specialization, vector_a, vector_b, vector_c"
    assert row["all_reasons"].split("; ")[1:4] == [
        "Filter1x1Stride1Pad0 needs a 1x1 filter, not 7x7",
        "Filter1x1Stride1Pad0 needs stride 1, not 2x2",
        "Filter1x1Stride1Pad0 needs no padding, not 3x3 and 3x3",
    ]
    assert row["fix"] == ""


def test_the_frame_covers_the_catalogue(new):
    verdicts = ckx.support(new, STEM, "gfx942")
    assert verdicts.index.equals(new.instances.index)
    assert ((verdicts["verdict"] == "yes") == (verdicts["reason"] == "")).all()
    assert "unknown" not in set(verdicts["verdict"])
    own = verdicts[(verdicts["verdict"] == "yes") & verdicts["lds_bytes"].notna()]
    assert len(own) >= 5
    assert own["lds_bytes"].equals(new.instances.loc[own.index, "lds_bytes"])
    assert verdicts.loc[verdicts["rule"] == "signature", "lds_bytes"].isna().all()


@pytest.mark.parametrize(
    ("columns", "reason"),
    [
        ({"operation": "reduce"}, "its operation is reduce, and the problem's is conv"),
        (
            {"direction": "backward_data"},
            "its direction is backward_data, and the problem's is forward",
        ),
        (
            {"direction": "forward", "spatial_dim": 2, "layout": "GNHWC", **PLAIN},
            "its layout is GNHWC, and the problem's is NHWGC",
        ),
    ],
)
def test_a_wrong_signature_is_named(old, columns, reason):
    assert set(ckx.support(old.filter(**columns), STEM, "MI300X")["reason"]) == {reason}


def test_a_gemm_is_not_run_by_another_layout_or_as_a_batch(old):
    some = old.filter(
        family="gemm_universal",
        input_layout="row",
        weight_layout="row",
        output_type="fp16",
        **PLAIN,
    )
    square = ckx.GemmProblem(512, 512, 512)
    assert set(ckx.support(some, square, "MI300X")["reason"]) == {
        "its layout is RRR, and the problem's is RCR"
    }
    assert set(ckx.support(some, replace(square, layout="RRR", batch=4), "MI300X")["reason"]) == {
        "its family is gemm_universal, and the problem is a batch of GEMMs"
    }


def test_a_class_without_rules_is_unknown(old):
    some = old.filter(
        template="DeviceBatchedGemmXdl", input_layout="row", weight_layout="col", **PLAIN
    )
    verdicts = ckx.support(some, ckx.GemmProblem(512, 512, 512, batch=4), "MI300X")
    assert set(verdicts["verdict"]) == {"unknown"}
    assert set(verdicts["reason"]) == {"the checks of DeviceBatchedGemmXdl are not modelled"}


def test_text_and_miopens_layout_mean_the_same_problem(xdl):
    expected = ckx.support(xdl, replace(STEM, via_miopen=True), "MI300X")
    for problem in (STEM.to_miopen_driver(), replace(STEM, layout="NCHW")):
        pd.testing.assert_frame_equal(ckx.support(xdl, problem, "gfx942"), expected)


def test_an_empty_catalogue_gives_an_empty_frame(old, xdl):
    verdicts = ckx.support(xdl.filter(direction="backward_data"), STEM, "MI300X")
    assert verdicts.empty
    assert list(verdicts.columns) == list(ckx.support(xdl, STEM, "MI300X").columns)


def test_absurd_sizes_are_undecided(xdl):
    absurd = ckx.ConvProblem(2**40, 2**30, 2**30, (2**40, 2**40), 3)
    assert set(ckx.support(xdl, absurd, "MI300X")["rule"]) == {"overflow"}


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"gpu": "H100"}, "H100"),
        ({"catalog": 2024}, "catalog cannot be a int"),
        ({"problem": 7}, "problem"),
        *(({"split_k": bad}, "split_k") for bad in (0, -2, 1.5, "4", True, 10**6)),
    ],
)
def test_bad_input_is_named(xdl, change, named):
    with pytest.raises(ckx.InputError, match=re.escape(named)):
        ckx.support(**{"catalog": xdl, "problem": STEM, "gpu": "MI300X"} | change)


@pytest.mark.slow
def test_no_winner_of_miopens_system_database_is_refused(old):
    joined = ckx.join(
        ckx.read_timings(*shared("measurements/miopen-system-gfx942").glob("*.bz2")), old
    )
    exact = joined[joined["match"] == "exact"]
    rows = old.instances.index.get_indexer(exact["id"])
    splits = exact["split_k"].fillna(1).to_numpy()
    verdicts = pd.concat(
        judge_columns(old, own, range(len(at)), rows[at], "gfx942", splits[at])
        for at, own in problem_sets(exact)
    )
    assert len(verdicts) == len(exact) > 140_000
    # Four tensors of 16 GB and more passed CK's 2 GB test because its product wraps.
    assert verdicts.loc[verdicts["verdict"] != "yes", "rule"].tolist() == ["overflow"] * 4
