"""aiter's names in the bundled catalogue. The tables written here are synthetic."""

import pandas as pd
import pytest

import ck_explorer as ckx
from ck_explorer.catalog.catalog import AITER, bundled_catalogs, library_of
from ck_explorer.formats.aiter_tables import TUNED
from ck_explorer.rules.support.source import source_of
from tests.outside import shared

_END = "1x16x1x16_8_1x2_intrawave_v1"
BLOCKSCALE = f"a8w8_blockscale_1x128x128_256x16x128x256_16x16_16x16_1x2_16x16x1_16x16x1_{_END}"
SHUFFLED = (
    f"a8w8_blockscale_bpreshuffle_1x128x128_256x16x128x256_16x16_16x16_16x16x1_16x16x1_{_END}"
)
ROWWISE = "a8w8_rowwise_64x16x16x128_16x16_1x1_8x8x1_8x8x1_1x16x1x4_4x4x1_1x1_interwave_v2"


@pytest.fixture(scope="module")
def aiter():
    return ckx.load_catalog(AITER)


def joined(folder, catalog, *rows):
    lines = [f"gfx942,304,{row},50" for row in rows]
    header = "gfx,cu_num,M,N,K,q_dtype_w,splitK,kernelName,us"
    (folder / "tuned.csv").write_text("\n".join([header, *lines, ""]))
    return ckx.join(ckx.read_timings(folder / "tuned.csv"), catalog)


def test_it_holds_no_source_and_answers_only_when_asked(aiter):
    assert source_of(library_of(aiter)) is None
    assert [each.name for each in bundled_catalogs()] == ["2026-05", "2024-10"]
    assert not len(ckx.load_catalog().find(BLOCKSCALE))


def test_a_name_is_found_in_each_form_that_aiter_builds(aiter):
    assert len(aiter.find(BLOCKSCALE)) == 2 * 8
    assert len(aiter.find(f"[aiter] kernel name is {ROWWISE}!")) == 8 * 2 * 2


def test_describe_needs_no_catalogue_for_a_name_or_an_id():
    described = ckx.describe(ROWWISE, gemm_padding="Default", data_type="fp8")
    assert len(described.instances) == 8
    only = ckx.describe(BLOCKSCALE, output_type="bf16", gemm_padding="MPadding").instance
    assert (only.params["ScaleBlockK"], only.params["NXdlPerWave"]) == (128, 2)
    assert ckx.describe(only.id).instance == only


def tuned_line(sizes, table, kernel):
    return (
        f"[aiter] shape is {sizes}, found padded_M: 16, N:512, K:7168 is tuned on cu_num = 304 in "
        f"/tmp/ck_gemm_a8w8_blockscale/{table}_tuned_gemm.csv , kernel name is {kernel}!"
    )


@pytest.mark.parametrize(
    ("text", "count", "paddings"),
    [
        (f"gemm m=3 n=512 k=7168 data_type=fp8 variant=blockscale {BLOCKSCALE}", 1, ["MPadding"]),
        (tuned_line("M:16, N:576, K:7168", "a8w8_blockscale", BLOCKSCALE), 2, ["NPadding"]),
        (tuned_line("M:3, N:16, K:128 q_dtype_w:torch.int8", "a8w8", ROWWISE), 8, ["MNKPadding"]),
        # Its split, which the line does not give, decides.
        (tuned_line("M:16, N:16, K:128", "a8w8", ROWWISE), 32, ["Default", "MNKPadding"]),
    ],
)
def test_a_problem_beside_a_name_narrows_it_down(aiter, text, count, paddings):
    found = aiter.find(text).instances
    assert (len(found), sorted(set(found["gemm_padding"]))) == (count, paddings)
    assert {each.id for each in ckx.describe(text).instances} == set(found.index)


def test_a_join_picks_the_padding_that_the_wrapper_does(tmp_path, aiter):
    rows = joined(
        tmp_path,
        aiter,
        *(f"{sizes},,0,{BLOCKSCALE}" for sizes in ("16,128,256", "1,128,256", "16,192,384")),
        *(f"{sizes},torch.int8,1,{ROWWISE}" for sizes in ("16,16,256", "16,16,384")),
    )
    assert set(rows["match"]) == {"exact"}
    paddings = ["Default", "MPadding", "NKPadding", "Default", "MNKPadding"]
    assert rows["gemm_padding"].tolist() == paddings


def test_a_join_takes_the_scales_that_the_tuner_times(tmp_path, aiter):
    types = ("torch.int8", "torch.float8_e4m3fn")
    rows = joined(tmp_path, aiter, *(f"16,16,256,{each},0,{ROWWISE}" for each in types))
    scales = [aiter[each].params["DsDataType"] for each in rows["id"]]
    assert scales == ["Tuple(bf16,bf16)", "Tuple(fp32,fp32)"]


@pytest.mark.parametrize(("kernel", "split_k"), [(SHUFFLED, 1), (BLOCKSCALE, 4)])
def test_split_k_is_one_where_the_wrapper_ignores_it(tmp_path, aiter, kernel, split_k):
    assert joined(tmp_path, aiter, f"16,128,1024,,2,{kernel}")["split_k"].item() == split_k


@pytest.mark.filterwarnings("ignore:.*Left out")
def test_every_published_classic_winner_is_one_instance(aiter):
    rows = ckx.join(ckx.read_timings(shared("measurements/aiter")), aiter)
    unsplit = rows["kernel"].str.match("a8w8_blockscale_bpreshuffle|a8w8_batched|bf16_batched")
    assert set(rows.loc[unsplit, "split_k"]) == {1}
    classic = rows[~rows["kernel"].str.contains("cktile")]
    assert classic["match"].value_counts()["exact"] == len(classic) == 43_122
    waves = ["block_size", "warp_m", "warp_n", "repeat_m", "repeat_n"]
    assert classic[["tile", *waves, "pipeline_version", "scheduler"]].notna().all(axis=None)


def test_every_classic_stage_of_aiters_tuned_moe_tables_has_an_instance_of_its_tile():
    catalog = ckx.load_catalog(AITER)
    tuned = library_of(catalog).extras[TUNED]
    stages = pd.concat([tuned["kernel"].astype(str), tuned["kernel2"].astype(str)]).dropna()
    names = stages[stages.str.startswith("moe_ck2stages")].value_counts()
    assert names.sum() == 1902
    for name in names.index:
        block_size, tile = name.split("_")[3].split("x", 1)
        found = catalog.find(name).instances[["family", "block_size", "tile"]]
        assert found.to_numpy().tolist() == [["moe", int(block_size), tile]]
