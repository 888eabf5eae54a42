"""Verdicts of CK's own checks, compiled with clang 19 for the host, on synthetic problems.

For each class there are problems that pass and problems that break exactly one rule, in 1-D to
3-D, in all the data types and layouts, and on seven architectures. `rule` is our name for it.
"""

from pathlib import Path

import pandas as pd
import pytest

import ck_explorer as ckx
from ck_explorer.rules.support import judge
from ck_explorer.rules.support.checks import REFUSING
from ck_explorer.rules.support.families.classes import EXPLICIT, MODELLED

RECORDED = pd.read_csv(Path(__file__).with_name("recorded_verdicts.csv"), keep_default_na=False)


@pytest.mark.parametrize("fixture", ["old", "new"])
def test_the_rules_give_the_recorded_verdicts(request, fixture):
    catalog = request.getfixturevalue(fixture)
    for gpu, cases in RECORDED[RECORDED["catalog"] == catalog.name].groupby("gpu"):
        problems = [ckx.parse_problem(text) for text in cases["problem"]]
        rows = [catalog.instances.index.get_loc(each) for each in cases["id"]]
        found = judge(catalog, problems, range(len(cases)), rows, gpu, cases["split_k"])
        for column in ("verdict", "rule"):
            assert found[column].tolist() == cases[column].tolist()


def test_they_cover_every_class_and_every_rule_on_sizes(old, new):
    templates = {
        each.template
        for catalog in (old, new)
        for each in map(catalog.__getitem__, RECORDED["id"][RECORDED["catalog"] == catalog.name])
    }
    assert templates == {*MODELLED, EXPLICIT}
    assert set(RECORDED["rule"]) >= set(REFUSING) - {"signature", "configuration", "other"}


@pytest.mark.parametrize(
    ("template", "verdict"),
    [
        ("DeviceGroupedConvBwdWeight_Xdl_CShuffle", "no"),
        ("DeviceGroupedConvBwdWeightTwoStage_Xdl_CShuffle", "unknown"),
    ],
)
def test_an_automatic_split_k_is_refused_or_undecided(new, template, verdict):
    problem = ckx.ConvProblem(32, 64, 64, (56, 56), 3, direction="wrw")
    some = new.filter(template=template)
    passing = ckx.support(some, problem, "MI300X")["verdict"] == "yes"
    assert set(ckx.support(some, problem, "MI300X", -1).loc[passing, "verdict"]) == {verdict}
