"""A made-up tree is made a known revision, and then edited."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

import ck_explorer as ckx
from ck_explorer.catalog.catalog import library_of
from ck_explorer.reflect import revisions
from ck_explorer.reflect.revisions import REWIRED, known_revision, known_revisions
from ck_explorer.scanner import revisions as comparison
from ck_explorer.scanner.wiring import WiringReader
from tests.outside import tree
from tests.scanner.toy_gemm import COPY, DEVICE, GRID, NAME, ROWS, SETTINGS, SUMS, scan

FACTS = {"lint_kind": "xdl", "lint_most_threads": 256}


def forget():
    known_revisions.cache_clear()
    comparison.bundled_manifest.cache_clear()


@pytest.fixture
def known(tmp_path, monkeypatch):
    data = tmp_path / "data"
    data.mkdir()
    scan(tmp_path / "known").save(data / "toy.ckcat")
    groups = [{"classes": [f"{Path(DEVICE).name}:{NAME}"], "facts": FACTS}]
    (data / "toy.facts.json").write_text(json.dumps(groups))
    (data / "toy.digests.txt").write_text(comparison.digests(tmp_path / "known"))
    monkeypatch.setattr(revisions, "FOLDER", data)
    monkeypatch.setattr(comparison, "DATA", data)
    forget()
    yield
    forget()


def only_class(catalog):
    (kernel_class,) = library_of(catalog).classes
    return kernel_class


@pytest.mark.parametrize(
    ("edit", "changed"),
    [
        ((ROWS, "256, 64", "256, 128"), ()),
        ((GRID, "\n", "\r\n"), ()),
        ((GRID, "spare = 8;", "spare=8; /* wider banks */"), ()),
        ((GRID, "spare = 8;", "spare = 4;"), (GRID,)),
        ((SETTINGS, "__gfx90a__", "__gfx908__"), (SETTINGS,)),
        ((SUMS, "a + b", "a - b"), (SUMS,)),
        ((COPY, "widest = 8", "widest = 4"), (COPY,)),
        ((DEVICE, "arg.loops > 0", "arg.loops > 1"), (DEVICE,)),
        ((DEVICE, "K0PerBlock * 8", "K0PerBlock * 4"), (DEVICE, REWIRED)),
    ],
)
def test_only_other_code_counts_as_a_change(known, tmp_path, edit, changed):
    scan(tmp_path / "edited", edit).save(tmp_path / "edited.ckcat")
    found = only_class(ckx.load_catalog(tmp_path / "edited.ckcat"))
    assert (found.revision, found.changed, found.facts) == ("toy", changed, FACTS)
    assert known_revision(found) == ("" if changed else "toy")


def test_a_macro_counts_only_if_the_headers_ask_about_it(known, tmp_path):
    assert only_class(scan(tmp_path / "a", defines=["UNHEARD_OF"])).changed == ()
    assert only_class(scan(tmp_path / "b", defines=["TOY_CDNA"])).changed == ("TOY_CDNA",)


def test_a_class_that_no_revision_has_gets_no_facts(known, tmp_path):
    renamed = [(file, NAME, "DeviceGemmOther_Xdl") for file in (DEVICE, ROWS)]
    found = only_class(scan(tmp_path / "edited", *renamed))
    assert (found.revision, found.facts, known_revision(found)) == ("", {}, "")


def test_formulas_are_taken_over_only_while_every_header_is_the_same(known, tmp_path, monkeypatch):
    before = scan(tmp_path / "same").instances["lds_bytes"]
    assert (scan(tmp_path / "a", (GRID, "* 4", "* 8")).instances["lds_bytes"] > before).all()
    monkeypatch.delattr(WiringReader, "_evaluated")
    assert scan(tmp_path / "b", (ROWS, "2048", "1024")).instances["lds_bytes"].sum() == before.sum()


def test_a_class_of_format_1_is_known_by_its_facts():
    saved = ckx.load_catalog(Path(__file__).parents[1] / "saved/catalogue-1.ckcat")
    found = next(one for one in library_of(saved).classes if "checks" in one.facts)
    assert (found.revision, found.lds) == ("", None)
    assert known_revision(found) in ("2024-10", "2026-05")
    assert known_revision(replace(found, facts={**found.facts, "checks": "other"})) == ""


@pytest.mark.parametrize("fixture", ["old", "new"])
def test_a_bundled_catalogue_is_its_own_revision(request, fixture):
    catalog = request.getfixturevalue(fixture)
    revision = revisions.Revision(catalog.name)
    for one in library_of(catalog).classes:
        assert one.facts == revision.facts(one.name, one.header)
        assert known_revision(one) == (catalog.name if one.facts else "")


@pytest.mark.parametrize("name", [revision.name for revision in known_revisions()])
def test_the_digests_are_those_of_the_tree(name):
    assert comparison.digests(tree(name)) == (revisions.FOLDER / f"{name}.digests.txt").read_text()
