"""aiter's kernels in a short list."""

from dataclasses import replace

import pytest

import ck_explorer as ckx
from ck_explorer.analysis.aiter import tuned_names, verdicts_by_name
from ck_explorer.formats.aiter import family_of_name, family_of_problem
from tests.analysis.synthetic import MOE_SWEEP, bundled, timings

CK_TILE = "a8w8_blockscale_cktile_192x256x128_4x2x1_16x16x128_intrawave_0x1x0_1"


@pytest.fixture(scope="module")
def aiter():
    return ckx.load_catalog("aiter-2026-08")


def shape(m, n, k, family="a8w8_blockscale"):
    return family_of_name(f"{family}_").problem(m, n, k, data_type="fp8")


def verdicts(aiter, problem):
    names = tuned_names(aiter, family_of_problem(problem))
    return verdicts_by_name(aiter, problem, "MI355X", names)["verdict"]


def test_an_untuned_shape_gets_aiters_names_with_any_catalogue(aiter, old):
    rows, problem = ckx.load_timings(), shape(24, 2560, 7168)
    found = ckx.recommend(problem, rows, aiter, "MI355X")
    assert len(found) == 5
    assert set(found["kernel"]) <= set(rows["kernel"])
    assert found["tile"][0].split("x")[0] in ("16", "32")
    for row in found.dropna(subset="id").itertuples():
        assert row.id in aiter.find(row.kernel).instances.index
    assert "  M,N,K\n  32,2560,7168\n" in found.summary
    assert "gemm_a8w8_blockscale_tune.py" in found["command"][0]
    assert "Other back ends" not in found.summary
    assert ckx.recommend(problem, rows, old, "MI355X").equals(found)


def test_what_support_refuses_is_not_listed(aiter):
    timed, asked = (shape(32, n, 7168, "a8w8_bpreshuffle") for n in (1024, 1088))
    before, after = verdicts(aiter, timed), verdicts(aiter, asked)
    refused, kept = (after.index[(before == "yes") & (after == v)][0] for v in ("no", "yes"))
    rows = timings((timed, refused, 1.0), (timed, kept, 2.0), gpu="MI355X")
    assert ckx.recommend(timed, rows, aiter, "MI355X")["kernel"].tolist() == [refused, kept]
    found = ckx.recommend(asked, rows, aiter, "MI355X")
    assert found[["kernel", "support"]].to_numpy().tolist() == [[kept, "yes"]]


def test_a_ck_tile_kernel_is_listed_as_unknown(aiter):
    rows = timings((shape(4096, 2048, 7168), CK_TILE, 1.0), gpu="MI355X")
    found = ckx.recommend(shape(8192, 2048, 7168), rows, aiter, "MI355X")
    assert found[["kernel", "support", "tile"]].to_numpy().tolist() == [
        [CK_TILE, "unknown", "192x256x128"]
    ]
    assert "Support is unknown: CK Tile" in found.summary
    odd = ckx.recommend(shape(8192, 2048, 7001), rows, aiter, "MI355X")
    assert "kernels, 0 can run" in odd.summary


def test_a_winner_with_a_flagged_time_is_first_and_has_no_time(aiter, tmp_path):
    a, b = verdicts(aiter, shape(32, 2048, 7168)).index[:2]
    table = tmp_path / "a8w8_blockscale_tuned_gemm.csv"
    rows = [(32, a, 500), (31, b, 91), (33, b, 97), (30, b, 88)]
    table.write_text(
        "gfx,cu_num,M,N,K,libtype,kernelId,splitK,us,kernelName,tflops,bw,errRatio\n"
        + "".join(
            f"gfx950,256,{m},2048,7168,ck,0,0,10,{name},{rate},1,0\n" for m, name, rate in rows
        )
    )
    read = ckx.read_timings(table)
    assert read["flag"].notna().tolist() == [True, False, False, False]
    found = ckx.recommend(shape(32, 2048, 7168), read, aiter, "MI355X")
    assert found[["kernel", "basis"]].to_numpy().tolist() == [[a, "measured"], [b, "estimated"]]
    assert found["measured_ms"].isna().all()
    assert "won, with a flagged time" in found["evidence"][0]


def test_it_says_when_other_back_ends_win_the_family(aiter):
    problem = shape(32, 2048, 7168, "a4w4_blockscale")
    summary = ckx.recommend(problem, ckx.load_timings(), aiter, "MI355X").summary
    assert "Other back ends win 92.3%" in summary
    assert "gemm_a4w4_blockscale_tune.py" in summary


@pytest.fixture(scope="module")
def moe():
    return bundled(MOE_SWEEP)


def test_a_swept_moe_stage_lists_its_fastest_and_no_kernel_that_failed(moe):
    failing = moe[moe["flag"].notna()].iloc[0]
    own = moe[moe["problem"] == failing["problem"]]
    good = own[(own["status"] == "ok") & own["flag"].isna()].sort_values("time_ms")
    found = ckx.recommend(failing["problem"], moe, gpu=failing["gpu"], top=50)
    assert found["kernel"].tolist() == good["kernel"].drop_duplicates().tolist()
    assert set(found["basis"]) == {"measured"}
    assert found["id"].notna().all()


def test_a_new_moe_stage_gets_kernels_of_its_stage_whose_tile_divides_it(moe):
    row = moe[moe["stage"] == 2].iloc[0]
    problem = replace(ckx.parse_problem(row["problem"]), token=48, inter_dim=384)
    found = ckx.recommend(problem, gpu=row["gpu"], top=50)
    assert set(found["basis"]) == {"estimated"}
    assert found["kernel"].str.startswith("moe_ck2stages_gemm2_").all()
    assert all(384 % int(tile.split("x")[2]) == 0 for tile in found["tile"])
    assert "untuned_fmoe.csv" in found.summary
    assert ckx.recommend(replace(problem, variant="per_1x32"), moe, gpu=row["gpu"]).empty
