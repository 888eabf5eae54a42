"""The rules for aiter's forms of CK's classes, against what ran and against CK's own checks."""

import numpy as np
import pytest

import ck_explorer as ckx
from ck_explorer.analysis.aiter import catalog_for, tuned_names, verdicts_by_name
from ck_explorer.catalog.catalog import AITER, expect_catalog
from ck_explorer.formats.aiter import FAMILIES, family_of_name
from ck_explorer.rules.support import candidate_rows, candidates, judge
from tests.outside import shared, tree


def verdicts(prefix, *sizes, gpu="MI300X", split_k=1, data_type="fp8"):
    family, catalog = family_of_name(f"{prefix}_"), catalog_for(None)
    problem = family.problem(*sizes, batch=1 + family.is_batched, data_type=data_type)
    return verdicts_by_name(catalog, problem, gpu, tuned_names(catalog, family), split_k)


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.prefix)
def test_each_family_has_kernels_that_run_and_none_undecided(family):
    found = verdicts(family.prefix, 32, 4096, 7168, gpu="MI355X")
    assert "yes" in set(found["verdict"]) <= {"yes", "no"}
    assert found["id"].notna().all()


@pytest.mark.parametrize(
    ("prefix", "sizes", "reason"),
    [
        ("a4w4_blockscale", (32, 4096, 7168), "runs this class on gfx950, not on gfx942"),
        ("a8w8_bpreshuffle", (32, 1000, 7168), "as shuffled weights need"),
        ("a8w8_blockscale", (32, 4096, 1000), "not a multiple of the A vector width"),
    ],
)
def test_refusals(prefix, sizes, reason):
    found = verdicts(prefix, *sizes)
    assert set(found["verdict"]) == {"no"}
    assert reason in found["reason"].iloc[0]


def test_a_split_holds_whole_scale_blocks_unless_the_wrapper_ignores_it():
    assert set(verdicts("a8w8_blockscale", 32, 4096, 384, split_k=2)["verdict"]) == {"no"}
    assert "yes" in set(
        verdicts("a8w8_blockscale_bpreshuffle", 32, 4096, 384, split_k=2)["verdict"]
    )


def test_what_is_not_modelled_is_unknown():
    scaled = ckx.GemmProblem(32, 4096, 7168, "fp8", variant="blockscale")
    on_rdna = ckx.support(AITER, scaled, "gfx1201").query("rule != 'signature'")
    assert set(on_rdna["verdict"]) == {"unknown"}
    name = "a8w8_blockscale_cktile_192x256x128_4x2x1_16x16x128_intrawave_0x1x0_1"
    problem = family_of_name(name).problem(32, 4096, 7168)
    found = verdicts_by_name(catalog_for(None), problem, "MI355X", [name]).iloc[0]
    assert (found["verdict"], found["reason"]) == ("unknown", "CK Tile's checks are not modelled")


@pytest.mark.filterwarnings("ignore:.*Left out")
@pytest.mark.slow
def test_no_published_winner_is_refused():
    catalog = catalog_for(None)
    rows = ckx.join(ckx.read_timings(shared("measurements/aiter")), catalog).dropna(subset="id")
    for gpu, own in rows[rows["status"] == "ok"].groupby("arch", observed=True):
        problems = list(map(ckx.parse_problem, own["problem"]))
        places = catalog.instances.index.get_indexer(own["id"])
        found = judge(
            catalog, problems, np.arange(len(own)), places, gpu, own["split_k"], reasons=True
        )
        assert set(found["reason"]) == {""}


@pytest.mark.slow
def test_the_rules_agree_with_cks_own_checks(monkeypatch):
    scanned = expect_catalog(ckx.scan(tree(AITER), ck=tree("2026-05")))
    monkeypatch.setattr(candidates, "AITER_CLASSES", {})
    random, asked = np.random.default_rng(0), []
    for family in FAMILIES:
        sizes = random.integers(1, 13, (150, 3)) * random.choice([1, 16, 128, 512, 512], (150, 3))
        problems = [family.problem(*each, 1 + family.is_batched, "fp8") for each in sizes.tolist()]
        named = scanned.registrations["function"].map(family_of_name) == family
        own = scanned.instances.index.get_indexer(scanned.registrations.loc[named, "id"])
        rows = random.choice(np.intersect1d(own, candidate_rows(scanned, problems[0])), 12)
        splits = random.choice([1, 1, 2, 4] if family.splits else [1], 150)
        question = problems, np.arange(150), np.resize(rows, 150), "gfx950", splits
        asked.append((question, judge(scanned, *question)["verdict"].tolist()))
    monkeypatch.undo()
    for question, by_source in asked:
        assert set(by_source) == {"yes", "no"}
        assert judge(ckx.load_catalog(AITER), *question)["verdict"].tolist() == by_source
