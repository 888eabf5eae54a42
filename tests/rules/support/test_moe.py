"""A stage of a mixture-of-experts layer matches aiter's kernels for it, and is never decided."""

from dataclasses import replace

import pytest

import ck_explorer as ckx
from ck_explorer.catalog.catalog import name_index_of
from ck_explorer.rules.support import candidate_rows, judge

FIRST = ckx.MoeProblem(64, 4096, 512, 64, 4, stage=1, data_type="fp8", variant="per_token")


@pytest.fixture(scope="module")
def aiter():
    return ckx.load_catalog("aiter-2026-08")


@pytest.mark.parametrize(
    ("problem", "stated"),
    [
        (FIRST, ("gemm1_", "Quant2_MulRoutedWeight0_silu_F8_F8_B16")),
        (replace(FIRST, stage=2), ("gemm2_", "Quant2_MulRoutedWeight1_F8_F8_B16")),
        (replace(FIRST, variant="per_1x128", activation="gelu"), ("Quant4", "_gelu_F8_F8_B16")),
        (replace(FIRST, data_type="bf16", variant=None), ("Quant0", "_silu_B16_B16_B16")),
    ],
)
def test_the_matching_instances_are_those_whose_name_states_the_stage(aiter, problem, stated):
    kernels = name_index_of(aiter).aiter
    names = [name for name in kernels.moe_names if all(word in name for word in stated)]
    if problem.stage == 1:
        names = [name for name in names if "MulRoutedWeight0" in name]
    assert names
    assert set(candidate_rows(aiter, problem)) == {row for n in names for row in kernels.rows(n)}


def test_the_verdict_is_unknown_with_an_estimate_from_the_tile(aiter):
    verdicts = ckx.support(None, replace(FIRST, inter_dim=192), "MI300X")
    own = verdicts[verdicts["status"] == "unknown"].join(aiter.instances["tile_n"])
    assert set(verdicts["status"]) <= {"unknown", "not built", "other signature"}
    assert own["runs"].isna().all()
    assert set(own["likely"]) == {"yes", "no"}
    assert ((own["likely"] == "yes") == (192 % own["tile_n"] == 0)).all()
    assert verdicts.summary.startswith("It is unknown")


def test_a_catalogue_without_such_kernels_has_no_match(new):
    assert set(ckx.support(new, FIRST, "MI300X")["status"]) == {"other signature"}
    assert ckx.support_sweep(new, FIRST, "MI300X", "token", [1, 2])["runs"].tolist() == [0, 0]


def test_a_dense_gemm_matches_no_moe_kernel(aiter):
    rows = candidate_rows(aiter, ckx.GemmProblem(64, 512, 4096, "fp8", variant="rowwise"))
    assert "moe" not in set(aiter.instances["family"].iloc[rows])
    assert set(judge(aiter, [FIRST], 0, rows, "MI300X")["rule"]) == {"signature"}


def test_every_kernel_that_ran_in_the_sweep_matches_and_is_likely(aiter):
    timings = ckx.load_timings()
    ran = timings[(timings["operation"] == "moe") & timings["time_ms"].notna()]
    kernels = name_index_of(aiter).aiter
    ran = ran[[name in kernels for name in ran["kernel"]]]
    which, texts = ran["problem"].factorize()
    problems = [ckx.parse_problem(text) for text in texts]
    rows = [kernels.rows(name)[0] for name in ran["kernel"]]
    assert len(rows) > 1000
    assert judge(aiter, problems, which, rows, "MI300X")["likely"].all()
