"""Whatever calls a kernel the best says among what, and names a faster rival."""

import pytest

import ck_explorer as ckx

LOST = "65-33-128-128-1x1x1-2048-33-128-128-1-0x0x0-1x1x1-1x1x1-0-NCDHW-BF16-F"


@pytest.fixture(scope="module")
def tuned():
    return ckx.load_timings().query("source == 'AMD diffusion database' and gpu == 'MI300X'")


def test_recommend_names_a_faster_solver(tuned, new):
    found = ckx.recommend(LOST, tuned, new, "MI300X")
    assert "GemmFwd1x1_0_1 is 7.5 times faster" in found.summary
    assert "the best in CK. Outside CK, GemmFwd1x1_0_1" in found["evidence"][0]


def test_recommend_says_where_ck_wins_and_where_nothing_is_known(tuned, new):
    won = tuned.query("rival_ms > time_ms")["problem"].iloc[0]
    assert (
        "No other solver is faster than CK on this problem"
        in ckx.recommend(won, tuned, new, "MI300X").summary
    )
    gemm = ckx.recommend("gemm m=8 n=8 k=8", tuned, new, "MI300X")
    assert "No other solver's time is known" in gemm.summary


def test_compare_prune_and_the_charts_count_the_losses(tuned, new):
    some = tuned.query("data_type == 'bf16' and spatial_dim == 3").head(40)
    counts = f"faster than CK on {(some['rival_ms'] < some['time_ms']).sum()} of the 40"
    caption = ckx.plots.tile_heatmap(ckx.join(some, new)).layout.title.subtitle.text
    for text in (ckx.compare(some, some), ckx.prune(some, new), caption.replace("<br>", " ")):
        assert counts in str(text)
