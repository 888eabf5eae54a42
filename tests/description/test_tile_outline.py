import json

import pytest

import ck_explorer as ckx
from ck_explorer.api.describe import kernels_of
from ck_explorer.description import glossary
from tests.description.test_html_tree import SAFE_TAGS, Page
from tests.outside import truth
from tests.reflect.names.ck_tile.samples import (
    ATTENTION_SYMBOL,
    GEMM_SYMBOL,
    NAMES,
    attention_symbol,
)


def test_every_labelled_name_is_described():
    rows = truth("tile_names")
    assert len(rows) == 26
    for row in rows:
        description = ckx.describe(row["name"])
        text, kernel = description.detailed(), kernels_of(description)[0].tile_kernel
        assert (kernel.kind, kernel.unknown) == (row["kind"], {})
        for key in ("tile", "warps", "warp_tile"):
            assert key not in row or f": {'×'.join(map(str, row[key]))}" in text, (row, key)
        assert f": {row.get('pipeline', '')}" in text and row["data_type"] in text.lower()
        assert f": {row.get('head_dim', '')}" in text and "Nearest" not in text


@pytest.mark.parametrize("text", [*(name for name, *_ in NAMES), ATTENTION_SYMBOL, GEMM_SYMBOL])
def test_each_field_is_shown_with_its_meaning(text):
    description = ckx.describe(text)
    page, explained = (
        Page(description._repr_html_()),
        " ".join(description.explain(glossary=True).split()),
    )
    assert page.tags <= SAFE_TAGS and description.instances == ()
    for field in kernels_of(description)[0].fields:
        meaning = glossary.meaning(field)
        assert meaning and meaning in page.text and meaning in explained, field
        assert field.name in page.text
    assert json.dumps(description.to_dict()) and description.detailed(ascii=True).isascii()


def test_each_axis_of_an_attention_tile_is_named():
    text = ckx.describe(NAMES[0][0]).detailed()
    for line in ("query rows: 64", "key rows: 32", "QK step: 16", "columns of V: 96"):
        assert line in text


@pytest.mark.parametrize(
    ("name", "tile"),
    [
        (f"{NAMES[0][0]}_turbo", "64×32×16×96×32×128"),
        (NAMES[10][0].replace("cshuffle", "turbo"), "48×96×64"),
        (
            "a8w8_rowwise_64x16x48x128_16x16_1x3_turbo_8x8x1_8x8x1_1x16x1x4_2x2x1_1x1_interwave_v2",
            "16×48×128",
        ),
        (
            "GroupedConvolutionForwardKernel<2,Default,NHWGC,GKYXC,EmptyTuple,NHWGK,8,8,1,1,0,0,48,"
            "96,64,1,2,1,16,16,32,bf16,bf16,MEMORY,Intrawave,0,1,fp32,bf16,EmptyTuple,Relu,turbo>",
            "48×96×64",
        ),
    ],
)
def test_a_name_is_described_as_far_as_it_goes(name, tile):
    description = ckx.describe(name)
    assert tile in description.detailed() and "turbo" in description.detailed()
    for text in (repr(description), description.explain(), description._repr_html_()):
        assert "1 unknown field: turbo." in " ".join(text.split())


def test_no_bytes_are_counted_where_the_name_does_not_tell_them():
    name = "mx_gemm_{}_rcr_comp_async_cshuffle_intrawave_32x32x64_1x1x1_16x16x32"
    assert "A step loads 4,096 bytes" in " ".join(
        ckx.describe(name.format("fp8")).explain().split()
    )
    for text in (name.format("fp4"), NAMES[-3][0]):
        assert "bytes" not in ckx.describe(text).explain()


def test_a_symbol_says_which_class_fits_no_header():
    text = ckx.describe(attention_symbol(more=("true", "true"))).detailed()
    assert "TileFmhaTraits has 15 arguments, left unlabelled" in text
    assert "TileFmhaTraits: true, false, true" in text
