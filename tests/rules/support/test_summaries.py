import itertools
from dataclasses import replace

import pytest

import ck_explorer as ckx

STEM = ckx.ConvProblem(64, 3, 64, (224, 224), (7, 7), stride=2, padding=3)
SKINNY = ckx.GemmProblem(1, 32, 4096, "bf16", "CRR")


def running(verdicts):
    return verdicts["runs"].sum()


def test_the_funnel_of_a_stem_convolution(old):
    some = old.filter(layout="NHWGC", instruction="xdl")
    funnel = ckx.support_funnel(ckx.support(some, STEM, "MI300X"))
    assert funnel["remaining"].to_dict() == {
        "all": len(some),
        "signature": 284,
        "specialization": 143,
        "group_merging": 140,
        "vector_a": 5,
    }
    assert funnel.loc["vector_a", "reason"].startswith("C is 3")


def test_the_funnel_ends_at_those_that_pass_and_are_available(new):
    verdicts = ckx.support(new, ckx.GemmProblem(4096, 4096, 4096, "bf16"), "MI300X")
    funnel = ckx.support_funnel(verdicts)
    assert {"available", "not_modelled"} <= set(funnel.index)
    assert funnel["remaining"].iloc[-1] == running(verdicts) < (verdicts["verdict"] == "yes").sum()


def test_a_sweep_over_m_shows_the_holes(old):
    universal = old.filter(family="gemm_universal")
    sweep = ckx.support_sweep(universal, SKINNY, "MI300X", "M", range(1, 129))
    holes = sweep[sweep["runs"] == 0]
    assert holes.index.tolist() == list(range(1, 129, 2))
    assert holes.loc[3, "reason"] == "M is 3, which is not a multiple of the A vector width 2"
    assert set(sweep.loc[sweep["runs"] > 0, "reason"]) == {""}
    for m in (2, 8, 128):
        assert sweep.loc[m, "runs"] == running(
            ckx.support(universal, replace(SKINNY, m=m), "MI300X")
        )


def test_a_sweep_over_split_k(new):
    problem = ckx.ConvProblem(8, 64, 64, (14, 14), 3, direction="wrw")
    sweep = ckx.support_sweep(new, problem, "MI300X", "split_k", [1, 32])
    expected = [running(ckx.support(new, problem, "MI300X", split)) for split in (1, 32)]
    assert sweep["runs"].tolist() == expected
    assert expected[0] > expected[1]


def test_a_sweep_without_candidates_says_so(old):
    sweep = ckx.support_sweep(old.filter(operation="reduce"), SKINNY, "MI300X", "k", [64])
    assert sweep.iloc[0].tolist()[:3] == [0, 0, "signature"]


@pytest.mark.parametrize(
    ("size", "values", "named"),
    [
        ("batch", [1], "Unknown size"),
        (None, [1], "Unknown size"),
        ("m", [], "from 1 to 10,000"),
        ("m", itertools.count(1), "from 1 to 10,000"),
        ("m", 64, "values must be"),
        ("m", range(3), "m is 0"),
        ("split_k", [0], "split_k is 0"),
    ],
)
def test_a_bad_sweep_is_refused(old, size, values, named):
    with pytest.raises(ckx.InputError, match=named):
        ckx.support_sweep(old, SKINNY, "MI300X", size, values)


def test_the_funnel_needs_verdicts(old):
    with pytest.raises(ckx.InputError, match=r"from ckx\.support"):
        ckx.support_funnel(old.instances)
