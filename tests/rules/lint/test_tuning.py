"""Advice on spills, idle loaders and uncoalesced loads."""

import pytest

import ck_explorer as ckx
from ck_explorer.catalog.resources import resources_on
from ck_explorer.rules.lint.findings import lint_instance
from ck_explorer.rules.lint.tuning import TUNING_RULES

CLUSTER = "ABlockTransferThreadClusterLengths_AK0_M_AK1"
ORDER = "ABlockTransferThreadClusterArrangeOrder"
HUGE = {"MPerBlock": 512, "NPerBlock": 256, "MXdlPerWave": 8, "NXdlPerWave": 4}
LARGE = {"MPerBlock": 256, "NPerBlock": 256, "MXdlPerWave": 4, "NXdlPerWave": 4}


@pytest.mark.parametrize("which", ["old", "new"])
@pytest.mark.parametrize(
    ("changes", "rules"),
    [
        ({}, []),
        (HUGE, ["must_spill"]),
        (LARGE, ["spill_risk"]),
        ({CLUSTER: (1, 1, 1)}, ["idle_loaders"]),
        ({CLUSTER: (4, 16, 1)}, ["idle_loaders"]),
        ({ORDER: (0, 1, 2)}, ["uncoalesced_load"]),
        ({**HUGE, "AK1": 0}, ["size"]),
    ],
)
def test_an_edit_gets_its_advice(request, which, changes, rules):
    edited = request.getfixturevalue(which)["19ffcb0cdbfd"].replace(**changes)
    assert ckx.lint(edited, "MI300X")["rule"].tolist() == rules


@pytest.mark.parametrize("changes", [{CLUSTER: (1, 1, 1)}, {ORDER: (0, 1, 2)}])
def test_the_fix_is_a_value_that_restores_the_librarys_choice(new, changes):
    original = new["19ffcb0cdbfd"]
    edited = original.replace(**changes)
    for finding in lint_instance(edited, "gfx942"):
        assert edited.replace(**finding.fix.changes) == original


@pytest.mark.parametrize("arch", ["gfx1100", "gfx1201"])
def test_every_kernel_that_must_spill_does(new, arch):
    spills = resources_on(new, arch)["vgpr_spills"].dropna()
    found = ckx.lint(new.filter(id=spills.index), arch)
    foretold = spills[found.loc[found["rule"] == "must_spill", "id"]]
    assert len(foretold) > 50 and (foretold > 0).all()


def test_no_winner_must_spill_and_no_advice_fires_on_most(new):
    timings = ckx.load_timings().query("source == 'MIOpen system database, ROCm 7.2'")
    best = timings.sort_values("time_ms").drop_duplicates("problem")
    winners = ckx.join(best, new)["id"].dropna().unique()
    found = ckx.lint(new.filter(id=winners), "MI300X")
    shares = found.groupby("rule", observed=True)["id"].nunique() / len(winners)
    assert len(winners) > 500 and "must_spill" not in shares
    assert all(shares.get(rule.name, 0) < 0.1 for rule in TUNING_RULES)
