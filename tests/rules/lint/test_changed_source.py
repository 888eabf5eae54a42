"""Lint where the source is not that of a known revision."""

from dataclasses import replace

import pytest

import ck_explorer as ckx
from ck_explorer.catalog.catalog import library_of
from ck_explorer.catalog.resource_table import RESOURCES_BUILD
from ck_explorer.reflect.instance import Instance, class_of
from ck_explorer.reflect.own_instances import remember_own_instances
from ck_explorer.reflect.revisions import REWIRED, known_revisions, lint_revision
from ck_explorer.rules.lint.blockers import blockers
from ck_explorer.rules.lint.borrowed_rules import _HEADERS_OF_RULE, changes_for
from ck_explorer.rules.lint.rules import RULES
from ck_explorer.rules.lint.tuning import TUNING_RULES
from tests.outside import tree, truth
from tests.rules.lint.bases import base, faults
from tests.scanner import toy_gemm

GPU = "include/ck/tensor_operation/gpu"
BROKEN = {
    "BlockSize": 512,
    "NXdlPerWave": 1,
    "ABlockTransferSrcScalarPerVector": 16,
    "BlkGemmPipeSched": "Interwave",
}
ALL = {"block_size", "vector_load", "pipeline"}


def patched(instance, *changed, **others):
    return Instance(replace(class_of(instance), changed=changed, **others), instance.args)


@pytest.mark.parametrize(
    ("changed", "assumed"),
    [
        (f"{GPU}/element/unary_element_wise_operation.hpp", set()),
        (f"{GPU}/grid/block_to_ctile_map.hpp", set()),
        (f"{GPU}/device/impl/device_gemm_xdl_cshuffle_v3.hpp", {"block_size"}),
        ("CK_USE_LAUNCH_BOUNDS", {"block_size"}),
        (f"{GPU}/block/blockwise_gemm_pipeline_xdlops_v3.hpp", {"pipeline"}),
        (f"{GPU}/thread/threadwise_tensor_slice_transfer_v3r1.hpp", {"vector_load"}),
        (f"{GPU}/grid/gridwise_gemm_xdl_cshuffle_v3.hpp", ALL),
        (REWIRED, ALL),
    ],
)
def test_the_rules_that_restate_a_changed_header_are_assumed(new, changed, assumed):
    broken = base(new, "gemm").replace(**BROKEN)
    assert set(ckx.lint(broken, "MI300X")["basis"]) == {"rules"}
    found = ckx.lint(patched(broken, changed), "MI300X")
    assert set(found["rule"]) == ALL
    assert set(found.loc[found["basis"] == "assumed", "rule"]) == assumed
    assert ("assumed" in found.summary.partition(". ")[0]) == bool(assumed)


def test_a_clean_answer_on_another_revision_says_first_that_it_is_assumed(new):
    found = ckx.lint(patched(base(new, "gemm"), REWIRED), "MI300X")
    assert found.empty
    first_sentence = found.summary.partition(". ")[0]
    assert "assumed" in first_sentence and "2026-05" in first_sentence


def test_a_rule_that_the_librarys_own_instances_break_is_dropped_for_their_class(old):
    """The classes of 2024-10 stand in for a CK that no longer asserts whole loads."""
    sound = base(old, "gemm")
    odd = patched(sound.replace(ABlockTransferSrcScalarPerVector=16), REWIRED)
    library = library_of(old)
    row = library.ids.get_loc(sound.id)
    codes = library.codes[[row]]
    position = class_of(sound).names.index("ABlockTransferSrcScalarPerVector")
    codes[0, position] = len(library.values)
    only_class = library.class_codes[[row]] * 0
    remember_own_instances([class_of(odd)], only_class, codes, [*library.values, 16])

    found = ckx.lint(odd.replace(BlkGemmPipeSched="Interwave"), "MI300X")
    assert found["rule"].tolist() == ["pipeline", "not_checked"]
    assert "vector_load" in found["reason"][1]
    assert "1 rule could not be checked" in found.summary.partition(". ")[0]


def test_a_class_that_derives_its_repeat_gets_the_rules_of_a_ck_that_does(old, new):
    recent = patched(base(new, "conv"), REWIRED, revision="2024-10")
    earlier = patched(base(old, "conv"), REWIRED, revision="rocm-6.2.2", facts={})
    assert lint_revision(class_of(recent))[0] == "2026-05"
    assert lint_revision(class_of(earlier))[0] == "2024-10"
    assert faults(earlier.replace(BlockSize=128), "MI300X")["rule"].tolist()[0] == "waves"


def test_a_class_with_one_compute_type_for_both_operands_is_checked_in_full(old):
    instance = base(old, "conv")
    own = class_of(instance)
    at = own.names.index("AComputeDataType")
    single = replace(own.parameters[at], name="ComputeDataType")
    earlier = replace(own, parameters=(*own.parameters[:at], single), changed=(REWIRED,))
    assert ckx.lint(Instance(earlier, instance.args[: at + 1]), "MI300X").empty


@pytest.mark.parametrize("changed", ["include/ck/ck.hpp", REWIRED])
def test_the_evaluated_lds_stands_in_for_its_rule(old, changed):
    deep = patched(base(old, "gemm").replace(KPerBlock=256), changed)
    (error,) = ckx.lint(deep, "MI300X").query("severity == 'error'").itertuples()
    assert (error.rule, error.basis) == ("lds_size", "source")
    assert "131,072" in error.reason


def test_compiled_code_disproves_a_borrowed_rule_that_calls_its_kernel_empty(new):
    """Debian's CK 7.2.4 builds these int8 kernels for gfx90a, and 2026-05 leaves them empty."""
    wide = new.filter(direction="forward", data_type="s8", ak1=32)
    library = library_of(wide)
    compiled = set(wide.resources.query("target == 'gfx90a' and has_code")["id"])
    own_build = replace(
        library,
        classes=tuple(replace(one, changed=(REWIRED,)) for one in library.classes),
        extras={key: value for key, value in library.extras.items() if key != RESOURCES_BUILD},
    )
    scanned = ckx.Catalog("binary", wide.instances, wide.registrations, wide.skipped, own_build)
    assert compiled and compiled <= set(faults(wide, "gfx90a")["id"])
    assert not compiled & set(faults(scanned, "gfx90a")["id"])


def test_a_class_of_no_known_revision_is_checked_for_its_lds_alone(tmp_path):
    catalog = toy_gemm.scan(tmp_path, (toy_gemm.ROWS, "2048, 64", "256, 512"))
    found = ckx.lint(catalog, "MI300X")
    largest = catalog.instances["lds_bytes"].idxmax()
    assert found["rule"].tolist() == ["lds_size", "not_checked"]
    assert found["id"][0] == largest
    assert list(blockers(catalog, "gfx942")) == [largest]
    assert found["reason"][1] == f"There are no rules for {toy_gemm.NAME} (3 instances)."


@pytest.mark.slow
def test_lint_of_another_revision_agrees_with_the_compiler():
    catalog = ckx.scan(tree("8c90f25"))
    ids = catalog.registrations.set_index(["file", "function", "index"])["id"].to_dict()
    agreed = 0
    for case in truth("lint-8c90f25"):
        instance = catalog[ids[case["file"], case["function"], case["index"]]]
        found = ckx.lint(instance.replace(**case["changes"]), case["device"])
        agreed += (found["severity"] != "error").all() == case["compiles"]
    assert agreed >= 28
    for gpu in ("gfx90a", "gfx942", "gfx1100"):
        assert (ckx.lint(catalog, gpu)["severity"] != "error").all()


def test_the_table_names_real_rules_and_every_header_that_a_rule_cites():
    assert _HEADERS_OF_RULE.keys() <= {rule.name for rule in (*RULES, *TUNING_RULES)}
    (newest,) = (revision for revision in known_revisions() if revision.name == "2026-05")
    headers = {file.rpartition("/")[2]: file for file in newest.digests}
    for rule in RULES:
        cited = {word.strip(".,;:") for word in rule.check.__doc__.split()} & headers.keys()
        own = tuple(headers[name] for name in sorted(cited) if not name.startswith("gridwise_gemm"))
        assert changes_for(rule.name, own) == own, rule.name
