"""On a scan of an unknown revision, the answers equal those of running its source throughout."""

import pytest

import ck_explorer as ckx
from ck_explorer.analysis.prune import evidence
from tests.analysis.synthetic import ROCM_72, bundled, layer
from tests.outside import tree

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def scanned():
    return ckx.scan(tree("8c90f25")).filter(direction="backward_data", data_type="fp16")


@pytest.fixture(scope="module")
def measured():
    return bundled(ROCM_72).query("direction == 'backward_data' and data_type == 'fp16'")


@pytest.mark.parametrize("channels", [3, 192])
def test_recommend_lists_only_what_the_source_accepts(scanned, measured, channels):
    problem = layer(24, channels, direction="backward_data")
    found = ckx.recommend(problem, measured, scanned, "MI300X")
    verdicts = ckx.support(scanned, problem, "MI300X")
    running = scanned.instances["type_string"][verdicts["runs"].fillna(False)]
    assert "source" in set(verdicts["basis"])
    assert len(found)
    assert set(found["kernel"]) <= set(running)


def test_prune_removes_what_it_would_with_every_pair_judged(scanned, measured, monkeypatch):
    def removed(result):
        return set(result.frame["id"][result.frame["decision"] == "remove"])

    some = measured.iloc[::20]
    lazy = ckx.prune(some, scanned)
    monkeypatch.setattr(evidence, "_FEW_PAIRS", 10**9)
    exact = ckx.prune(some, scanned)
    assert lazy.frame["could_run"].isna().any()
    assert exact.frame["could_run"].notna().all()
    # Any one of several instances can be the one that stays as a problem's last.
    interchangeable = set(exact.frame["id"][exact.frame["reason"] == "last support"])
    assert removed(lazy) <= removed(exact) | interchangeable
    assert len(removed(lazy)) > 0.9 * len(removed(exact))


def test_gaps_proposes_what_the_source_accepts(scanned, measured):
    proposed = ckx.gaps(measured, scanned).query("proposal != ''")
    assert len(proposed)
    for row in proposed.itertuples():
        instance = ckx.describe(row.proposal, scanned).instance
        assert ckx.support(instance, row.problem, "MI300X")["runs"].all()
