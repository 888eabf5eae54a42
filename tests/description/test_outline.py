import re

import pytest

import ck_explorer as ckx
from ck_explorer.description.tree import Node
from tests.description.samples import XDL, first, square

OPTIONAL = ("Gemm padding", "prefetch stage", "Max Transpose", "groups to merge", "Do Pad Gemm")


def test_earlier_nodes_can_still_be_added_to():
    root = Node("root")
    early = root.add("early")
    root.add("late").add("leaf", "1")
    early.add("child")
    root.add("hidden", "2", extra=True)
    assert root.text() == "root\n├─ early\n│  └─ child\n└─ late\n   └─ leaf: 1"


@pytest.mark.parametrize(
    ("family", "shown"),
    [
        ("FwdMultipleABD_Xdl_CShuffle", [0]),
        ("FwdMultipleABD_Xdl_CShuffle_V3", [0]),
        ("FwdMultipleD_Xdl_CShuffle_Large_Tensor", [0]),
        ("FwdMultipleABD_Wmma_CShuffle_V3", [0]),
        ("FwdMultipleD_Wmma_CShuffle", [0, 1]),
        ("BwdWeight_Xdl_CShuffle", [2]),
        ("BwdWeight_Wmma_CShuffleV3", [2]),
        ("BwdWeight_Xdl_CShuffleV3", []),
        ("BwdWeightMultipleD_Xdl_CShuffle", []),
        ("BwdWeightMultipleD_Wmma_CShuffleV3", []),
        ("BwdWeightTwoStage_Xdl_CShuffle", [2, 3]),
        ("BwdWeightTwoStage_Wmma_CShuffleV3", [2, 3]),
        ("BwdDataMultipleD_Wmma_CShuffle", [1]),
        ("BwdDataMultipleD_Xdl_CShuffle_v1", [1, 2, 4]),
        ("BwdDataMultipleD_Wmma_CShuffleV3", [2, 4]),
    ],
)
def test_optional_lines_appear_where_ck_prints_them(new, family, shown):
    text = ckx.describe(first(new, template=f"DeviceGroupedConv{family}")).detailed()
    assert [index for index, label in enumerate(OPTIONAL) if label in text] == shown
    lines_of_each = (1, 1, 2, 1, 2)
    assert text.count("\n") + 1 == 43 + sum(lines_of_each[index] for index in shown)


def test_a_four_entry_cluster_and_an_unusual_layout_are_kept(old):
    instance = first(
        old, template="DeviceGroupedConvBwdWeight_Xdl_CShuffle", spatial_dim=2
    ).replace(ABlockTransferThreadClusterLengths_K0_M_K1=(1, 4, 16, 4), WeiLayout="KYXGC")
    text = ckx.describe(instance).detailed()
    assert "(threads per axis): 1×4×16×4" in text and "Weight Layout: KYXGC" in text


def test_backward_data_is_told_in_the_forward_order(old):
    instance = first(old, direction="backward_data", fused_op="Bilinear")
    text = ckx.describe(instance).detailed()
    assert "Input Layout: NDHWGC" in text and "Input elementwise operation: BILINEAR" in text


def test_what_ck_drops_is_in_the_html_and_the_explanation(new):
    instance = first(new, template=XDL, compute_type="tf32", groups_merged=8)
    description = ckx.describe(instance)
    assert "TF32" not in description.detailed() and "merge" not in description.detailed()
    assert re.search("A compute type.{,400}<b>TF32</b>", description._repr_html_())
    words = " ".join(description.explain().split())
    assert "It multiplies in tf32." in words and "It merges 8 groups" in words


def test_dl_kernels_gemms_and_the_rest_have_trees_of_their_own(old):
    dl = first(old, instruction="dl", direction="forward")
    text, params = ckx.describe(dl).detailed(), dl.params
    assert f"Tile of one thread: {params['M1PerThread']}×{params['N1PerThread']}×" in text
    assert "Warp" not in text and "Pipeline" not in text
    gemm = ckx.describe(first(old, family="gemm_universal", weight_layout="col", data_type="fp8"))
    assert gemm.brief() == "GEMM"
    assert "A Type: FP8" in gemm.detailed() and "B Layout: ColumnMajor" in gemm.detailed()
    reduction = first(old, operation="reduce")
    text = ckx.describe(reduction).detailed(ascii=True)
    assert text.startswith("Reduction Kernel\n|- Signature") and text.isascii()
    assert all(f"- {name}: " in text for name in reduction.params)


@pytest.mark.parametrize(
    ("changes", "sentence"),
    [
        ({}, "A step loads 16,384 bytes for 1,048,576 operations, 64.0 a byte."),
        ({}, "4 waves, 2 along M by 2 along N. Each computes 2×2 tiles of a 32×32 XDL"),
        ({}, "Each thread keeps 64 accumulators"),
        ({}, "16,480 bytes, and its occupancy is at most 3 workgroups"),
        ({"BDataType": "fp8"}, "8 elements (16 bytes) of A, loads 8 elements (8 bytes) of B"),
        ({"GemmSpec": "MNPadding"}, "With no padding of K"),
        ({"MPerBlock": 256}, "that makes 512 threads, not 256"),
    ],
)
def test_explanations_use_the_instances_numbers(old, changes, sentence):
    assert sentence in " ".join(ckx.describe(square(old).replace(**changes)).explain().split())


def test_v2_is_explained_by_its_kind_of_pipeline(old):
    block, gridwise = (
        " ".join(ckx.describe(first(old, pipeline_kind=kind, pipeline_version=2)).explain().split())
        for kind in ("block_gemm", "gridwise")
    )
    assert "memory bandwidth" in block and "even number of K steps" in gridwise
