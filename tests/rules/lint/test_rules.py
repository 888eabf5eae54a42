"""Each rule, on a library instance with a few arguments changed."""

import re
from pathlib import Path

import pytest

from ck_explorer.rules.lint.rules import NOT_CHECKED, RULES
from ck_explorer.rules.lint.tuning import TUNING_RULES
from tests.outside import tree
from tests.rules.lint.bases import base, faults, fixed

A_CLUSTER = "ABlockTransferThreadClusterLengths_AK0_M_AK1"
B_CLUSTER = "BBlockTransferThreadClusterLengths_BK0_N_BK1"
C_CLUSTER = "CShuffleBlockTransferClusterLengths_MBlock_MPerBlock_NBlock_NPerBlock"
A_LOAD = "ABlockTransferSrcScalarPerVector"
A_STORE = "ABlockTransferDstScalarPerVector_AK1"
N_SHUFFLE = "CShuffleNXdlPerWavePerShuffle"
BIG_TILE = {"MPerBlock": 256, "NPerBlock": 256}
THIN_K = {"KPerBlock": 8, A_CLUSTER: (1, 64, 1), B_CLUSTER: (1, 64, 1)}
ONE_WRITER = {
    "ALayout": "ColumnMajor",
    "ABlockTransferSrcVectorDim": 1,
    "ABlockLdsExtraM": 0,
    A_CLUSTER: (1, 1, 1),
}
NARROW_K1 = {"K1": 2} | {
    f"{side}BlockTransfer{name}": 2
    for side in "AB"
    for name in ("SrcScalarPerVector", "DstScalarPerVector_K1")
}
C_STORE = "CShuffleBlockTransferScalarPerVector_NPerBlock"
DL_LOAD = "ABlockTransferSrcVectorTensorLengths_K0_M0_M1_K1"
DL_STORE = "CThreadTransferDstScalarPerVector"
WIDE_STORE = {C_CLUSTER: (1, 64, 1, 4), C_STORE: 16}
BOTH = ("old", "new")

# rule, catalogues, base, GPU, changes, words of the reason, whether there is a fix
CASES = [
    ("size", BOTH, "conv", "MI300X", {"AK1": 0}, "AK1 0 is not between", True),
    ("architecture", ["old"], "conv", "MI355X", {}, "empty on gfx950", False),
    ("architecture", ["new"], "wmma", "MI300X", {}, "WMMA kernel is empty on gfx942", False),
    ("instruction", BOTH, "conv", "MI300X", {"MPerXDL": 16, "MXdlPerWave": 4}, "no 16x32", True),
    ("instruction", BOTH, "conv", "MI300X", {"BComputeDataType": "bf16"}, "fp16 by bf16", True),
    ("instruction", ["new"], "wmma", "gfx1100", {"AccDataType": "s32"}, "fp16 into s32", True),
    ("tile", BOTH, "gemm", "MI300X", {"MPerBlock": 96}, "96 is not a multiple of MPerXDL 32", True),
    ("pipeline", BOTH, "gemm", "MI300X", {"BlkGemmPipeSched": "Interwave"}, "pipeline v3", True),
    ("pipeline", ["new"], "wmma", "gfx1100", {"BlkGemmPipelineVer": "v2"}, "with v1, v3", True),
    ("pipeline", ["new"], "conv_v3", "MI355X", {"DirectLoad": True}, "with DirectLoad", True),
    ("data_type", ["new"], "tf32", "MI250X", {}, "gfx90a has no matrix instruction", False),
    ("wave32_instruction", ["new"], "gemm", "gfx1201", {}, "16x16 only, not 32x32", True),
    ("needs_gfx950", ["new"], "gemm", "MI300X", {"AK1": 32}, "With AK1 32 the kernel", True),
    ("no_repeat_fits", ["new"], "gemm", "MI300X", {"BlockSize": 64}, "No NXdlPerWave", True),
    ("shuffle_skipped", ["new"], "conv_v3", "MI300X", {N_SHUFFLE: 3}, "3 does not divide", True),
    ("waves", ["old"], "conv", "MI300X", {"BlockSize": 128}, "but BlockSize is 128", True),
    ("waves", ["new"], "wmma", "gfx1100", {"BlockSize": 128}, "waves of 32 threads", True),
    ("dl_threads", BOTH, "dl", "MI300X", {"BlockSize": 128}, "16x16 threads", True),
    ("dl_threads", BOTH, "dl", "gfx1030", {"MPerBlock": 64}, "64 is not twice 16 threads", True),
    ("k_tile", BOTH, "conv", "MI300X", THIN_K, "K tile of 8 is not a multiple of 16", True),
    ("k_tile", ["old"], "plain_gemm", "MI300X", NARROW_K1, "the 4 that the instruction", True),
    ("prefetch", BOTH, "conv", "MI300X", {"NumGemmKPrefetchStage": 3}, "only for 1 and 2", True),
    ("cluster_tile", BOTH, "conv", "MI300X", {B_CLUSTER: (8, 32, 1)}, "divide 4x128x8", True),
    ("cluster_tile", BOTH, "conv", "MI300X", {A_CLUSTER: (4, 64)}, "divide 4x128x8", True),
    ("cluster_threads", BOTH, "conv", "MI300X", {A_CLUSTER: (4, 128, 1)}, "512 threads", True),
    (
        "axis_order",
        BOTH,
        "conv",
        "MI300X",
        {"ABlockTransferThreadClusterArrangeOrder": (1, 1, 2)},
        "not an order of the axes 0 to 2",
        True,
    ),
    ("vector_axis", BOTH, "conv", "MI300X", {"BBlockTransferSrcVectorDim": 3}, "not among", True),
    ("vector_width", ["old"], "conv", "MI300X", {A_LOAD: 3}, "1, 2, 4, 8, 16", True),
    ("vector_width", ["new"], "conv", "MI300X", {A_LOAD: 32}, "32 is not a width", True),
    ("vector_width", BOTH, "conv", "MI300X", {A_STORE: 24}, "no vector type", True),
    ("vector_load", BOTH, "conv", "MI300X", {A_LOAD: 16}, "copies 1x2x8 of A", True),
    ("shuffle", BOTH, "gemm", "MI300X", {N_SHUFFLE: 3}, "the 2 instructions", True),
    ("shuffle_cluster", BOTH, "gemm", "MI300X", {C_CLUSTER: (1, 24, 1, 8)}, "1x64x1x64", True),
    (
        "vector_store",
        BOTH,
        "conv",
        "MI300X",
        {"CDEBlockTransferScalarPerVector_NPerBlock": 16},
        "the 8 along its vector axis",
        True,
    ),
    ("lds_swizzle", BOTH, "gemm", "MI300X", ONE_WRITER | {"AK1": 2, A_LOAD: 2}, "is zero", True),
    ("lds_size", BOTH, "gemm", "MI300X", {"KPerBlock": 256}, "gfx942 has 65,536", True),
    ("block_size", ["old"], "conv", "MI300X", BIG_TILE | {"BlockSize": 1024}, "of 256", True),
    ("tf32_k_tile", ["new"], "tf32", "MI355X", {}, "takes 32 of K", True),
    (
        "vector_remainder",
        BOTH,
        "conv",
        "MI300X",
        {A_STORE: 16},
        "the 8 along its vector axis",
        True,
    ),
    ("repeat_ignored", ["new"], "conv", "MI300X", BIG_TILE, "MXdlPerWave 2 and uses 8", True),
    ("vector_dim", BOTH, "conv", "MI300X", {"BBlockTransferSrcVectorDim": 4}, "not among", True),
    ("vector_store", BOTH, "plain_gemm", "MI300X", {DL_STORE: 4}, "holds 1 element", True),
    ("store_width", BOTH, "gemm", "MI300X", {C_STORE: 32}, "32 is not a width", True),
    ("atomic_store", BOTH, "gemm", "MI300X", WIDE_STORE, "take 2, 4 or 8 fp16", True),
    ("atomic_store", BOTH, "gemm", "MI300X", {"CDataType": "fp32"}, "1, 2 or 4 fp32", True),
    ("atomic_single", ["old"], "gemm", "MI300X", {C_STORE: 1}, "adds fp16 in pairs", True),
    ("direct_load", ["new"], "direct", "MI355X", {A_LOAD: 4}, "4 is 8 bytes", True),
    ("dl_threads", BOTH, "dl", "MI300X", {"M1N1ThreadClusterM1Xs": (4, 2, 2)}, "not two", True),
    ("dl_thread_tile", BOTH, "dl", "MI300X", {"KPerThread": 3}, "3 does not divide", True),
    ("dl_transfer", BOTH, "dl", "MI300X", {DL_LOAD: (1, 1, 1, 4)}, "does not divide A", True),
    ("dl_transfer", BOTH, "dl", "MI300X", {DL_LOAD: (1, 1, 1)}, "not 4 positive", True),
    ("dl_store", BOTH, "dl", "MI300X", {DL_STORE: 8}, "holds 1x2x4x1x2x4 of C", True),
    ("dl_store", BOTH, "dl", "MI300X", {"CThreadTransferSrcDstVectorDim": 6}, "0 to 5", True),
    ("dl_dot", BOTH, "dl", "MI300X", {"K1": 16}, "no inner product of 16 fp16", True),
    ("dl_lds_size", BOTH, "dl", "MI300X", {"K0PerBlock": 64}, "needs 131,072 bytes", True),
    ("k_remainder", ["new"], "wmma", "gfx1100", {"KPerBlock": 24}, "K tile of 24", True),
    ("wmma_k1", BOTH, "older_wmma", "gfx1201", {"K1": 32}, "not K1 32", True),
    ("emulated", ["old"], "fp8", "MI250X", {}, "converts to fp32", False),
]
EACH = [(rule, which, *rest) for rule, catalogs, *rest in CASES for which in catalogs]


@pytest.mark.parametrize(
    ("rule", "which", "name", "gpu", "changes", "words", "has_fix"),
    EACH,
    ids=[f"{case[0]}-{case[1]}-{case[2]}" for case in EACH],
)
def test_a_broken_rule_is_reported_and_its_fix_passes(
    request, rule, which, name, gpu, changes, words, has_fix
):
    sound = base(request.getfixturevalue(which), name)
    if changes:
        assert faults(sound, gpu).empty
    broken = sound.replace(**changes)
    found = faults(broken, gpu)
    row = found[found["rule"] == rule].iloc[0]
    assert row["severity"] == next(each.severity for each in RULES if each.name == rule)
    assert words in row["reason"]
    assert bool(row["fix"]) == has_fix
    if has_fix:
        assert faults(fixed(broken, row["fix"]), gpu).empty


def test_every_rule_has_a_case():
    assert {case[0] for case in CASES} == {rule.name for rule in RULES}


def _documented():
    page = (Path(__file__).parents[3] / "docs/reference/lint.md").read_text(encoding="utf-8")
    return re.findall(r"^\| `(\w+)` \| (error|unusable|advice) \|[^|]+\|([^|]+)\|$", page, re.M)


def test_the_manual_lists_every_rule_with_its_severity():
    rules = [(rule.name, rule.severity) for rule in (*RULES, *TUNING_RULES)] + [
        (NOT_CHECKED, "advice")
    ]
    assert sorted(row[:2] for row in _documented()) == sorted(rules)


def test_each_rule_cites_its_place_in_ck():
    headers = {path.name: path for path in (tree("2026-05") / "include/ck").rglob("*.hpp")}
    cited = {rule.name for rule in RULES}
    places = [rule.check.__doc__ for rule in RULES]
    for place in places + [place for rule, _, place in _documented() if rule in cited]:
        pairs = re.findall(r"`(\w+)`\s+in\s+`?(\w+\.hpp)", place)
        assert pairs, place
        for name, header in pairs:
            assert name in headers[header].read_text(encoding="utf-8"), place
