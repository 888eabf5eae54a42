"""Seeded damage to real names, instance strings and pastes raises nothing but `InputError`."""

import json
import random
import re
from contextlib import suppress

import pytest

import ck_explorer as ckx
from tests.reflect.names.ck_tile.samples import ATTENTION_SYMBOL, GEMM_SYMBOL, NAMES

pytestmark = pytest.mark.filterwarnings("ignore:The (name|symbol) is cut short")
ROUNDS = 150
PIECES = [
    *"<>,:()+-*/\\\"'\n\t\0;{}#&%x?_ 01",
    *(
        "9" * 19,
        "9" * 5000,
        "-1",
        "0",
        "2147483648",
        "1e9",
        "0x",
        "1.5",
        "true",
        "Default",
        "v9",
        "fp8",
    ),
    *(
        "Seq()",
        "S<>",
        "Tuple<",
        "::",
        "/*",
        "//",
        "...",
        "1/0",
        "1<<99",
        "\ud800",
        "\\ud800",
        "²",
        "&#0;",
    ),
]
FOREIGN = [
    "a8w8_rowwise_64x16x48x128_16x16_1x3_8x8x1_8x8x1_1x16x1x4_2x2x1_1x1_interwave_v2",
    "a8w8_blockscale_cktile_48x96x64_1x2x1_16x16x32_intrawave_0x0x0_1",
    "grouped_conv_forward_fp16_2d_48x96x32_compv3",
    *(name for name, *_ in NAMES[::3]),
    ATTENTION_SYMBOL,
    GEMM_SYMBOL,
    "GroupedConvolutionForwardKernel<2,Default,NHWGC,GKYXC,EmptyTuple,NHWGK,8,8,1,1,0,0,48,96,64,1,2,1,"
    "16,16,32,bf16,bf16,MEMORY,Intrawave,0,1,fp32,bf16,EmptyTuple,PassThrough>",
]


def mutated(text, rng):
    tokens = re.findall(r"\d+|[A-Za-z]+|.", text, re.S)
    for _ in range(rng.choice((1, 1, 2, 4))):
        values = [at for at, token in enumerate(tokens) if token.isalnum()] or [0]
        at = rng.choice(values) if rng.random() < 0.7 else rng.randrange(len(tokens) + 1)
        piece = rng.choice([*PIECES, *PIECES[-20:], *rng.choices(tokens or [""], k=20), ""])
        tokens[at : at + rng.choice((1, 1, 1, 1, 0, 2, 999))] = [piece]
    return "".join(tokens)


def read_in_every_way(text, catalog):
    with suppress(ckx.InputError):
        catalog.find(text)
    with suppress(ckx.InputError):
        description = ckx.describe(text, catalog)
        assert repr(description) and description.explain() and description._repr_html_()
        json.dumps(description.to_dict())
        description.instance_string()
        description.cpp()


@pytest.fixture(scope="module")
def some(new):
    return new.filter(id=new.instances.drop_duplicates("template").index)


@pytest.mark.parametrize("form", ["name", "instance_string", "cpp"])
def test_damaged_text_is_read_or_refused(some, form):
    rng = random.Random(form)
    if form == "name":
        texts = [*some.instances["type_string"].dropna(), *FOREIGN * 8]
    else:
        texts = [getattr(ckx.describe(one, some), form)() for one in list(some)[:60:3]]
    for _ in range(ROUNDS):
        read_in_every_way(mutated(rng.choice(texts), rng), some)


def test_a_damaged_name_costs_only_its_own_row(some):
    rng, names = random.Random(1), [*some.instances["type_string"].dropna(), *FOREIGN * 8]
    texts = [mutated(rng.choice(names), rng).replace("\ud800", "") for _ in range(4 * ROUNDS)]
    good = ckx.load_timings().head(1)
    rows = good.iloc[[0] * (len(texts) + 1)].assign(kernel=[*texts, good["kernel"].iloc[0]])
    joined = ckx.join(rows.reset_index(drop=True), some)
    assert joined["tile"].iloc[-1] == ckx.join(good, some)["tile"].iloc[0]


@pytest.mark.parametrize(
    "damage", [("Version: v2", "Version: 1"), ("BlkSize: 128", f"BlkSize: {'9' * 19}")]
)
def test_an_impossible_field_is_left_out_and_the_rest_is_read(new, damage):
    name = (
        "DeviceGemmXdlUniversal<Default, CCR> BlkSize: 128, BlkTile: 128x16x64, WaveTile: 16x16, "
        "BlkGemmPipelineScheduler: Interwave, BlkGemmPipelineVersion: v2"
    ).replace(*damage)
    assert "Data tile size: 128×16×64" in ckx.describe(name, new).detailed()
    assert (
        ckx.join(ckx.load_timings().head(1).assign(kernel=name), new)["tile"].iloc[0] == "128x16x64"
    )
