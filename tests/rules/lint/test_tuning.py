"""Advice on spills, idle loaders and uncoalesced loads."""

import pandas as pd
import pytest

import ck_explorer as ckx
from ck_explorer.catalog.build_groups import catalog_groups
from ck_explorer.catalog.resources import resources_on
from ck_explorer.reflect.gridwise import Gridwise
from ck_explorer.reflect.tuning_figures import cache_line_use, register_bound
from ck_explorer.rules.lint.findings import lint_instance
from ck_explorer.rules.lint.tuning import TUNING_RULES
from tests.outside import shared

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
        ({CLUSTER: (1, 1, 1)}, ["idle_loaders", "uncoalesced_load"]),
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


def test_lanes_along_the_rows_share_lines_where_those_are_contiguous():
    window, cluster = (1, 4, 128, 8), (1, 4, 16, 4)
    assert cache_line_use(window, cluster, (0, 3, 1, 2), 2, 8, 2, 64) == 128
    assert cache_line_use(window, cluster, (0, 2, 1, 3), 2, 8, 2, 64) == 64


@pytest.mark.parametrize("arch", ["gfx1100", "gfx1201"])
def test_every_kernel_that_must_spill_does(new, arch):
    spills = resources_on(new, arch)["vgpr_spills"].dropna()
    found = ckx.lint(new.filter(id=spills.index), arch)
    foretold = spills[found.loc[found["rule"] == "must_spill", "id"]]
    assert len(foretold) > 50 and (foretold > 0).all()


@pytest.mark.parametrize(
    ("target", "arch"),
    [("gfx90a", "gfx90a"), ("gfx11-generic", "gfx1100"), ("gfx12-generic", "gfx1201")],
)
def test_the_register_bound_never_exceeds_what_the_compiler_used(new, target, arch):
    rows = pd.read_csv(shared("truth/resources-debian-7.2.4.csv.gz"), dtype={"id": str})
    rows = rows[(rows["arch"] == target) & (rows["vgprs"] > 0)].set_index("id")
    used = (rows["vgprs"] + rows["vgpr_spills"]).to_dict()
    groups = [group for group in catalog_groups(new.filter(id=rows.index)) if group.wired]
    assert sum(len(group.ids) for group in groups) > 2000
    for group in groups:
        bound = register_bound(Gridwise(*group.wired, arch)).total
        assert bound <= min(used[instance_id] for instance_id in group.ids), group.ids[0]


@pytest.mark.slow
def test_no_winner_must_spill_and_no_advice_fires_on_most(new):
    timings = ckx.read_timings(shared("measurements/miopen-system-gfx942-rocm7.2"))
    best = timings.sort_values("time_ms").drop_duplicates("problem")
    winners = ckx.join(best, new)["id"].dropna().unique()
    found = ckx.lint(new.filter(id=winners), "MI300X")
    shares = found.groupby("rule", observed=True)["id"].nunique() / len(winners)
    assert len(winners) > 1000 and "must_spill" not in shares
    assert all(shares.get(rule.name, 0) < 0.1 for rule in TUNING_RULES)
