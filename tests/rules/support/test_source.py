"""Verdicts on a revision that no rule knows, from running its own checks."""

import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import ck_explorer as ckx
from ck_explorer.catalog.catalog import bundled_catalogs, library_of, without_source
from ck_explorer.catalog.header_digests import code_digest, text_digest
from ck_explorer.reflect.instance import class_of
from ck_explorer.reflect.revisions import known_revisions, nearest_facts
from ck_explorer.rules.support import candidate_rows, judge
from ck_explorer.rules.support.host import batch
from ck_explorer.rules.support.source import source_of
from tests.rules.support.host import toy_checks
from tests.rules.support.host.toy_checks import CONV, GEMM, place

LAYER = ckx.ConvProblem(2, 16, 64, (9, 9), 3)
STEM = replace(LAYER, in_channels=3, out_channels=32)


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    return toy_checks.scan(tmp_path_factory.mktemp("toy"))


def own(catalog, problem, gpu="MI300X", split_k=1):
    verdicts = ckx.support(catalog, problem, gpu, split_k)
    return verdicts[verdicts["rule"] != "signature"]


def test_a_refusal_has_its_place_its_condition_and_a_fix_that_runs(toy):
    runs, refused = (row for _, row in own(toy, STEM).iterrows())
    assert (runs["verdict"], runs["basis"], runs["place"], runs["fix"]) == ("yes", "source", "", "")
    width = "ABlockTransferSrcScalarPerVector"
    assert refused["condition"] == f"C % {width} == 0, with C 3 and {width} 8"
    assert (refused["verdict"], refused["rule"]) == ("no", "vector_a")
    assert refused["place"] == place(CONV, "if(C % ")
    assert refused["fix"] == "in_channels=8, out_channels=64"
    assert set(own(toy, replace(STEM, in_channels=8, out_channels=64))["verdict"]) == {"yes"}


def test_why_gives_the_place(toy):
    assert place(CONV, "if(C % ") in ckx.support(toy, STEM, "MI300X").summary


def test_the_checks_see_the_gpu(toy):
    verdicts = own(toy, LAYER, "gfx90a")
    assert set(zip(verdicts["verdict"], verdicts["condition"], strict=True)) == {
        ("no", "has_matrix_cores()")
    }
    assert set(own(toy, LAYER, "gfx1250")["verdict"]) == {"unknown"}


def test_a_size_overflows_where_the_source_does(toy):
    def verdict(batch):
        return own(toy, ckx.ConvProblem(batch, 8, 64, (512, 512), 1)).iloc[0]

    assert [verdict(batch)["rule"] for batch in (64, 65, 256)] == ["", "size_limit", ""]
    assert own(toy, ckx.ConvProblem(1, 8, 64, (8192, 8192), 1)).iloc[0]["rule"] == "overflow"


@pytest.mark.parametrize(
    ("problem", "split_k", "verdict", "reason", "fix"),
    [
        (ckx.GemmProblem(8, 8, 64), 2, "yes", "", ""),
        (ckx.GemmProblem(8, 8, 96), 2, "no", "job.depth 96, KPerBlock 32 and job.parts 2", "k=128"),
        (ckx.GemmProblem(8, 8, 64), 17, "no", "KBatch <= 16, with KBatch 17", "split_k=1"),
        (ckx.GemmProblem(8, 8, 64), -1, "no", "job.parts >= 0, with job.parts -1", "split_k=1"),
        (ckx.GemmProblem(8, 8, 64, strides=(200000, 64, 8)), 1, "no", "job.pitch 200000", ""),
    ],
)
def test_a_gemm_is_given_its_sizes_strides_and_split(toy, problem, split_k, verdict, reason, fix):
    row = own(toy, problem, split_k=split_k).iloc[0]
    assert (row["verdict"], row["fix"]) == (verdict, fix)
    assert row["reason"].endswith(reason)


def test_a_class_with_no_split_refuses_one(toy):
    verdicts = own(toy, LAYER, split_k=4)
    assert set(zip(verdicts["rule"], verdicts["fix"], strict=True)) == {("split_k", "split_k=1")}


def test_an_edit_changes_the_verdict_only_if_it_changes_the_result(tmp_path):
    harmless = (CONV, "channels", "depth_"), (CONV, "const index_t extra", "const auto extra")
    assert set(own(toy_checks.scan(tmp_path / "a", *harmless), LAYER)["verdict"]) == {"yes"}
    unpadded = toy_checks.scan(tmp_path / "b", (CONV, "(pixels, extra)", "(pixels, 0)"))
    assert set(own(unpadded, LAYER)["rule"]) == {"tile_m"}


def test_an_edited_index_transform_takes_the_place_of_the_built_in_one(tmp_path):
    own = """struct Unpadded { auto GetUpperLengths() const { return make_tuple(n); } int n; };
    auto make_right_pad_transform(int length, int) { return Unpadded{length}; }
    struct Call {"""
    catalog = toy_checks.scan(tmp_path, (toy_checks.DEVICE, "struct Call {", own))
    assert set(ckx.support(catalog, LAYER, "MI300X")["rule"]) == {"tile_m", "signature"}


def test_what_cannot_be_run_is_unknown_with_its_place(tmp_path):
    catalog = toy_checks.scan(tmp_path, (GEMM, "job.pitch > 100000", "asks_the_driver()"))
    row = own(catalog, ckx.GemmProblem(8, 8, 64)).iloc[0]
    assert (row["verdict"], row["basis"]) == ("unknown", "source")
    assert row["reason"] == "its checks cannot be run: 'asks_the_driver' is not declared"
    assert row["place"] == place(GEMM, "job.pitch")


@pytest.mark.parametrize("worth_workers", [1, 10**9])
def test_a_sweep_runs_the_source_here_or_in_workers(tmp_path, monkeypatch, worth_workers):
    monkeypatch.setattr(batch, "_WORTH_WORKERS", worth_workers)
    monkeypatch.setattr(batch, "_RUNS_PER_TASK", 8)
    catalog = toy_checks.scan(tmp_path)
    # Outcomes are remembered, so each case has a batch of its own.
    layer = replace(LAYER, batch=3 if worth_workers == 1 else 4)
    sweep = ckx.support_sweep(catalog, layer, "MI300X", "in_channels", range(1, 17))
    assert sweep["unknown"].sum() == 0
    assert sweep["runs"].tolist() == ([1] * 7 + [2]) * 2


def test_a_later_process_runs_no_check_again(toy, monkeypatch):
    problem = replace(STEM, batch=7)
    first = own(toy, problem)
    batch._runner.cache_clear()
    monkeypatch.setattr(batch.HostChecks, "outcome", lambda *_: pytest.fail("A check was run."))
    pd.testing.assert_frame_equal(own(toy, problem), first)
    assert set(first["verdict"]) == {"yes", "no"}


def test_a_cache_that_cannot_be_used_changes_no_answer(toy, tmp_path, monkeypatch):
    (tmp_path / "file").write_text("not a folder")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    assert own(toy, replace(STEM, batch=9))["verdict"].tolist() == ["yes", "no"]


def test_a_saved_catalogue_answers_the_same_with_the_checkout_gone(tmp_path):
    catalog = toy_checks.scan(tmp_path / "ck")
    shutil.rmtree(tmp_path / "ck")
    catalog.filter(operation="conv").save(tmp_path / "mine.ckcat")
    saved = own(ckx.load_catalog(tmp_path / "mine.ckcat"), STEM)
    assert saved["verdict"].tolist() == ["yes", "no"]
    pd.testing.assert_frame_equal(saved.astype(str), own(catalog, STEM).astype(str))


def test_a_catalogue_of_format_2_opens_and_runs_its_checks():
    catalog = ckx.load_catalog(Path(__file__).parents[2] / "saved/catalogue-2.ckcat")
    verdicts = own(catalog, STEM)
    assert (len(catalog), verdicts["verdict"].tolist()) == (3, ["yes", "no"])
    assert verdicts["fix"].tolist() == ["", "in_channels=8, out_channels=64"]


def test_with_no_source_and_no_rules_nothing_is_claimed(toy):
    verdicts = own(without_source(toy), STEM)
    assert set(zip(verdicts["verdict"], verdicts["basis"], strict=True)) == {("unknown", "assumed")}
    assert verdicts["likely"].isna().all()


def test_a_class_of_format_1_with_other_facts_is_assumed(old):
    library, known = library_of(old), own(old, STEM)
    classes = tuple(
        replace(each, revision="", facts={**each.facts, "splits_batch": "renamed"})
        for each in library.classes
    )
    frames = old.instances, old.registrations, old.skipped
    assumed = own(ckx.Catalog("mine", *frames, replace(library, classes=classes)), STEM)
    assert (set(known["basis"]), set(assumed["basis"])) == ({"rules"}, {"assumed"})
    assert (set(assumed["verdict"]), set(assumed["fix"])) == ({"unknown"}, {""})
    assert assumed["likely"].tolist() == known["verdict"].tolist()


def test_a_class_of_format_1_is_judged_by_the_facts_of_its_own_revision(old):
    (earlier,) = (each for each in known_revisions() if each.name == "rocm-6.2.2")
    later = class_of(next(iter(old.filter(template="DeviceGroupedConvBwdWeight_Dl"))))
    of_lint = {key: value for key, value in later.facts.items() if key.startswith("l")}
    saved = replace(
        later, revision="", facts={**earlier.facts(later.name, later.header), **of_lint}
    )
    assert ["checks_size" in nearest_facts(each) for each in (saved, later)] == [False, True]


def test_no_bundled_catalogue_holds_source():
    assert {source_of(library_of(each)) for each in bundled_catalogs()} == {None}


@pytest.mark.parametrize(
    ("enough", "expected"),
    [
        (None, ["no", "yes", "yes", "yes"]),
        (1, ["no", "yes", "yes", "unknown"]),
        (0, ["unknown"] * 4),
    ],
)
def test_the_source_runs_only_until_enough_instances_are_confirmed(toy, enough, expected):
    wide_first = candidate_rows(toy, LAYER)[::-1]
    judged = judge(toy, [STEM, LAYER], [[0], [1]], wide_first, "MI300X", enough=enough)
    assert judged["verdict"].tolist() == expected
    assert judged["runs"].isna().tolist() == [verdict == "unknown" for verdict in expected]


@pytest.mark.parametrize(("member", "is_named"), [("int  a; // reworded", False), ("int b;", True)])
def test_the_answer_names_a_built_ins_header_with_unknown_code(
    tmp_path, monkeypatch, member, is_named
):
    file, text = "include/ck/utility/sequence.hpp", "#pragma once\nstruct Toy { int a; };\n"
    monkeypatch.setitem(known_revisions()[0].digests, file, (text_digest(text), code_digest(text)))
    monkeypatch.setitem(toy_checks.HEADERS, file, text.replace("int a;", f"{member}\n"))
    included = (CONV, "#pragma once", '#pragma once\n#include "ck/utility/sequence.hpp"')
    verdicts = ckx.support(toy_checks.scan(tmp_path, included), LAYER, "MI300X")
    assert ("sequence.hpp" in str(verdicts.summary)) == is_named
