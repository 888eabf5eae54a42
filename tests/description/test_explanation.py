"""Sentences of `explain()` that hold for some classes only. The right ones are read from CK."""

import re

import pytest

import ck_explorer as ckx

WEIGHT = "DeviceGroupedConvBwdWeight"
BF16 = {"data_type": "bf16", "weight_type": "bf16"}
FIRST_1X1 = {"layout": "NGCHW", "specialization": "Filter1x1Stride1Pad0"}


def explained(what, catalog=None, **columns):
    return " ".join(ckx.describe(what, catalog, **columns).explain().split())


@pytest.mark.parametrize(
    ("template", "suffix", "sentence"),
    [
        (
            "_Xdl_CShuffle",
            "+64",
            "the 64 partial sums are added in bf16, by atomic additions. In bf16",
        ),
        ("_Xdl_CShuffleV3", ", SplitK 8", "the 8 partial sums are added in bf16"),
        ("_Xdl_CShuffle", "+1", "With split-K 1, one workgroup sums the whole of K."),
        ("_Xdl_CShuffle", "+-1", "With split-K, the partial sums are added in bf16"),
        ("TwoStage_Xdl_CShuffle", "+64", "the 64 partial sums are added in fp32 in a workspace"),
    ],
)
def test_split_k_adds_in_the_type_that_the_gemm_writes(new, template, suffix, sentence):
    name = next(iter(new.filter(template=WEIGHT + template, **BF16))).type_string
    assert sentence in explained(name + suffix, new, **BF16)


def test_the_glossary_is_an_option():
    description = ckx.describe("19ffcb0cdbfd")
    assert "MPerBlock = 128" in description.explain(glossary=True)
    assert "MPerBlock = 128" not in description.explain()


def test_candidates_that_add_in_different_types_say_each(new):
    names = new.filter(template=f"{WEIGHT}_Xdl_CShuffle").instances.groupby(
        "type_string", observed=True
    )
    text = explained(names["weight_type"].nunique().idxmax() + "+4", new)
    assert {"bf16", "fp16"} <= set(
        re.findall(r"of them\. With split-K 4, .*? added in (\w+)", text)
    )


def test_an_explicit_convolution_adds_in_the_type_of_its_gemm(new):
    explicit = list(new.filter(template=f"{WEIGHT}_Explicit", **BF16))[::20]
    found = {re.search(r"added in (\w+)(,| in a workspace)", explained(one))[0] for one in explicit}
    assert found == {"added in bf16,", "added in fp32 in a workspace"}


def test_the_prefetch_stages_are_those_of_the_name(new):
    rows = new.instances[new.instances["type_string"].str.contains("PrefetchStages: \\d", na=False)]
    for row in rows.drop_duplicates(["template", "pipeline_version"]).itertuples():
        stages = re.search(r"PrefetchStages: (\d+)", row.type_string)[1]
        assert re.findall(r"prefetches (\d+) K step", explained(row.Index, new)) == [stages]


@pytest.mark.parametrize(
    ("columns", "said", "unsaid"),
    [
        ({"id": "f3f9f4f30582"}, "prefetches 2 K steps", "one K step ahead"),
        (
            {"id": "f3f9f4f30582"},
            "B must be preshuffled into the order of the instructions, and bypasses LDS",
            "two LDS buffers",
        ),
        (
            {"family": "gemm_preshuffle", "pipeline_version": 2},
            "two LDS buffers",
            "memory bandwidth",
        ),
        (
            {"template": "DeviceGemmMX_Xdl_CShuffleV3", "data_type": "f4x2_pk_t"},
            "packed elements",
            "a byte.",
        ),
        ({"template": "DeviceGemmXdlStreamK"}, "stream-K's own", "pipeline v1"),
        ({"template": "DeviceGemm_Xdl_CShuffleV2"}, "two LDS buffers", "pipeline v1"),
        ({"template": f"{WEIGHT}_Dl"}, "takes no split-K", "any GPU"),
        (
            {"template": f"{WEIGHT}TwoStage_Xdl_CShuffle", "vector_c": 1},
            "stores 1 element (4 bytes)",
            "added in bf16",
        ),
        ({"family": "gemm_universal_reduce"}, "a second kernel adds them", "atomic additions"),
        ({"family": "gemm_softmax_gemm"}, "of the first GEMM's result", "Split-K."),
        ({"instruction": "dpp"}, "dot products", "DPP instruction"),
        ({"family": "conv", "specialization": "OddC"}, "pads K", "label suggests"),
        (
            {
                "operation": "gemm",
                "data_type": "fp16",
                "weight_type": "fp16",
                "compute_type": "fp8",
            },
            "multiplies in fp8. A narrower type",
            "multiplies in fp16",
        ),
        (
            {"direction": "forward", "layout": "NGCHW", "specialization": "Default"},
            "by helper kernels",
            "in place",
        ),
    ],
)
def test_a_class_is_explained_by_its_own_source(new, columns, said, unsaid):
    text = explained(next(iter(new.filter(**columns))))
    assert said in text
    assert unsaid not in text


@pytest.mark.parametrize("direction", ["forward", "backward_data"])
def test_a_1x1_kernel_that_reads_along_the_image_transposes_nothing(new, direction):
    some = new.filter(direction=direction, **FIRST_1X1)
    text = explained(
        next(
            one
            for one in some
            if one.params["ABlockTransferSrcVectorDim"] == 1
            and one.params.get("NumGroupsToMerge", 1) == 1
        )
    )
    assert "in place" in text and "transposed by helper" not in text
