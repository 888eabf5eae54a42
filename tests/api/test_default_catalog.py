"""The one rule for the default catalogue: the bundled one that fits best, or else the newest."""

import pandas as pd
import pytest

import ck_explorer as ckx
from ck_explorer.api.inputs import better_catalog, default_catalog, resolve_problem
from ck_explorer.catalog.catalog import AITER
from tests.catalog.test_aiter_kernels import BLOCKSCALE


def bundled(source):
    return ckx.load_timings().query("source == @source")


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("MIOpen system database", "2024-10"),
        ("MIOpen system database, ROCm 7.2", "2026-05"),
        ("AMD diffusion database", "2026-05"),
        ("aiter tuned GEMMs", AITER),
        ("aiter MoE sweep", AITER),
        ("CK Tile sweep", "2026-05"),  # No catalogue has these kernels.
    ],
)
def test_timings_choose_the_catalogue_that_has_their_kernels(source, name):
    assert default_catalog(bundled(source)).name == name


def test_another_is_offered_only_where_it_has_many_more(old):
    aiter, diffusion = bundled("aiter tuned GEMMs"), bundled("AMD diffusion database")
    assert better_catalog(old, aiter) == AITER
    assert better_catalog(ckx.load_catalog(AITER), aiter) is None
    assert better_catalog(old, pd.concat([aiter, diffusion])) is None
    assert better_catalog(old, aiter.head(0)) is None
    assert better_catalog(old, bundled("CK Tile sweep")) is None


def test_a_name_chooses_the_catalogue_that_has_it(new):
    assert default_catalog(BLOCKSCALE).name == better_catalog(new, BLOCKSCALE) == AITER
    assert better_catalog(ckx.load_catalog(AITER), BLOCKSCALE) is None
    for text in ("Cijk_Alik_Bljk", "", "x" * 10**6):
        assert (default_catalog(text).name, better_catalog(new, text)) == ("2026-05", None)


@pytest.mark.parametrize(
    ("problem", "name"),
    [
        ("gemm m=8 n=8 k=8", "2026-05"),
        ("gemm m=8 n=128 k=128 data_type=fp8 variant=blockscale", AITER),
        ("moe token=64 model_dim=4096 inter_dim=512 expert=288 topk=8 stage=1", AITER),
    ],
)
def test_a_problem_that_only_aiter_serves_chooses_aiters(problem, name):
    assert default_catalog(resolve_problem(problem)).name == name
