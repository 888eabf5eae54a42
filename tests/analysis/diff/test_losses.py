import re
import shutil
from dataclasses import replace
from types import SimpleNamespace

import pandas as pd
import pytest

import ck_explorer as ckx
from ck_explorer.catalog.catalog import expect_catalog
from tests.outside import tree
from tests.scanner.little_ck import FACTORY, FOLDER, HEADERS, LISTS, add, checkout, source

LAYER = "MIOpenDriver convfp16 -n 8 -c 64 -H 56 -W 56 -k 64 -y 3 -x 3 -F 1"
CHECK_HEADER = "device_grouped_conv_fwd_multiple_abd_xdl_cshuffle.hpp"
TOYS = add("toys<Plain>")


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return ckx.scan(checkout(tmp_path_factory.mktemp("whole")))


@pytest.mark.parametrize(
    ("others", "words"),
    [
        (
            {FACTORY: HEADERS[FACTORY].replace("add_device_toys(found);", "")},
            "no longer available: no factory calls add_device_toys",
        ),
        (
            {f"{FOLDER}/CMakeLists.txt": "add_instance_library(toys)\n"},
            "no longer available: CMake does not build toy_xdl.cpp",
        ),
        (
            {f"{FOLDER}/toy_xdl.cpp": source(f'if(get_device_name() != "gfx942") {{ {TOYS} }}')},
            "no longer available on gfx942: add_device_toys does not register it",
        ),
    ],
)
def test_an_instance_that_users_lose_is_a_difference(tmp_path, whole, others, words):
    edited = ckx.scan(checkout(tmp_path, others=others))
    result = ckx.diff(whole, edited)
    assert result
    assert result.frame.empty
    assert sorted(result.availability["id"]) == sorted(whole.instances.index)
    assert set(result.availability["change"]) == {words}
    for row in whole.registrations.itertuples():
        assert f"{LISTS}:{row.line}: {words}" in str(result)
    assert set(ckx.diff(edited, whole).availability["kind"]) == {"gained"}


@pytest.mark.parametrize(
    ("sources", "words"),
    [
        ({"toy_xdl.cpp": source(TOYS + TOYS)}, "registered 2 times, not 1"),
        ({"b_xdl.cpp": source(TOYS)}, "now registered by add_device_toys in b_xdl.cpp"),
    ],
)
def test_another_registration_is_a_difference(tmp_path, whole, sources, words):
    result = ckx.diff(whole, ckx.scan(checkout(tmp_path, sources)))
    assert set(result.availability["kind"]) == {"registration"}
    assert words in str(result)


def test_a_row_that_only_moves_down_is_none(tmp_path, whole):
    assert not ckx.diff(whole, ckx.scan(checkout(tmp_path, others={LISTS: "\n" + HEADERS[LISTS]})))


def test_a_changed_row_is_shown_once_at_its_line(tmp_path):
    def scanned(folder, tile):
        rows = f"template <typename D> using rows = std::tuple<Toy<Plain, {tile}, D>>;"
        body = add("rows<F16>") + add("rows<float>")
        return ckx.scan(checkout(tmp_path / folder, {"toy_xdl.cpp": source(body, rows)}))

    result = ckx.diff(scanned("a", 64), scanned("b", 32))
    assert result.frame[["file", "line"]].to_numpy().tolist() == [[f"{FOLDER}/toy_xdl.cpp", 3]] * 2
    assert str(result).count("MPerBlock: 64 -> 32") == 1
    assert f"- `{FOLDER}/toy_xdl.cpp:3`: `MPerBlock: 64 -> 32" in result.markdown()


def runnable(catalog, problem):
    verdicts = ckx.support(catalog, problem, "MI300X")
    return int(verdicts["runs"].sum())


@pytest.fixture(scope="module")
def forward(old):
    return old.filter(direction="forward", data_type="fp16", input_layout="NHWGC")


def test_coverage_counts_what_is_available_and_supports_each_problem(forward):
    rows = forward.registrations
    kept = rows["offered"] & ~rows["function"].astype(str).str.contains("_mem_")
    fewer = replace(expect_catalog(forward), registrations=rows.assign(offered=kept))
    problems = [LAYER, ckx.parse_problem(LAYER.replace("-c 64", "-c 3")), "gemm m=8 n=8 k=8"]
    result = ckx.diff(forward, fewer, problems=[*problems, LAYER], gpu="MI300X")
    counts = result.coverage[["before", "after"]].to_numpy().tolist()
    assert counts == [[runnable(forward, p), runnable(fewer, p)] for p in problems]
    assert counts[0][0] > counts[0][1] > 0
    assert list(map(ckx.parse_problem, result.coverage["problem"])) == list(
        map(ckx.parse_problem, problems)
    )
    assert f"{counts[0][0]} -> {counts[0][1]}" in str(result)
    workload = SimpleNamespace(layers=result.coverage[["problem"]])
    again = ckx.diff(forward, fewer, problems=workload, gpu="MI300X")
    pd.testing.assert_frame_equal(again.coverage, result.coverage)


def test_undecided_instances_are_not_counted_as_lost(forward):
    result = ckx.diff(forward, forward, problems=[LAYER], gpu="gfx1250")
    assert not result
    assert result.coverage.loc[0, "undecided_after"] > result.coverage.loc[0, "after"] == 0
    assert "unknown" in result.summary


@pytest.mark.slow
def test_only_the_findings_that_are_new_are_listed(old, new):
    before, after = (c.filter(template="DeviceGemm_Xdl_CShuffleV3") for c in (old, new))
    result = ckx.diff(before, after, gpu="MI300X")
    faults, advice = (result.findings.query(f"severity {test} 'advice'") for test in ("!=", "=="))
    assert set(faults["rule"]) == {"needs_gfx950"}
    assert set(faults["id"]) == set(ckx.lint(after, "MI300X").query("severity != 'advice'")["id"])
    assert "spill_risk" in set(advice["rule"])
    assert set(advice["id"]) <= set(result.frame["new_id"])
    assert "[needs_gfx950]" in str(result)
    assert ckx.diff(after, after, gpu="MI300X").findings.empty
    assert "error" not in set(ckx.diff(before, after).findings["severity"])


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"problems": [LAYER]}, "Give one, such as gpu="),
        ({"problems": 3, "gpu": "MI300X"}, "Give a workload, or a list"),
        ({"problems": pd.DataFrame({"a": [1]}), "gpu": "MI300X"}, "Give a workload, or a list"),
        ({"problems": [None], "gpu": "MI300X"}, "None"),
        ({"gpu": "H100"}, "Unknown gpu"),
    ],
)
def test_bad_input(whole, keywords, message):
    with pytest.raises(ckx.InputError, match=message):
        ckx.diff(whole, whole, **keywords)


def test_a_row_that_cannot_be_read_is_not_just_removed(tmp_path, whole):
    broken = ckx.scan(checkout(tmp_path, {"toy_xdl.cpp": source(add("toys<Misspelt>"))}))
    result = ckx.diff(whole, broken)
    assert len(result.unreadable) == 1
    assert "toy_xdl.cpp" in result.summary.splitlines()[0]


def test_an_added_row_that_cannot_be_read_is_a_difference(tmp_path, whole, capsys):
    extra = {"toy_xdl.cpp": source(TOYS), "more_xdl.cpp": source(add("toys<Misspelt>"))}
    result = ckx.diff(whole, ckx.scan(checkout(tmp_path, extra)))
    assert result
    assert result.frame.empty
    assert "more_xdl.cpp" in result.summary.splitlines()[0]
    assert "more_xdl.cpp" in result.markdown().splitlines()[2]


def test_problems_may_be_files_beside_commands(tmp_path, forward):
    (tmp_path / "layers.txt").write_text(LAYER.replace("-c 64", "-c 3") + "\n")
    for given in (tmp_path / "layers.txt", str(tmp_path), f"{tmp_path}/*.txt"):
        result = ckx.diff(forward, forward, problems=[given, LAYER], gpu="MI300X")
        channels = [ckx.parse_problem(text).in_channels for text in result.coverage["problem"]]
        assert channels == [64, 3]


def test_a_factorys_call_and_a_cmake_line_take_a_layer_from_145_grouped_instances_to_103(new):
    whole = new.filter(family="grouped_conv", direction="forward", data_type="fp16", layout="NHWGC")
    rows = whole.registrations
    uncalled, unbuilt = (
        rows["function"] == f"add_device_grouped_conv2d_fwd_xdl_nhwgc_gkyxc_nhwgk_f16_{kind}"
        for kind in ("mem_inter_instances", "comp_instances")
    )
    built_for = rows["built_by_default"].astype("string").mask(unbuilt, "").astype("category")
    edited = rows.assign(offered=rows["offered"] & ~uncalled, built_by_default=built_for)
    fewer = replace(expect_catalog(whole), registrations=edited)
    result = ckx.diff(whole, fewer, problems=[LAYER], gpu="MI300X")
    assert result.coverage[["before", "after"]].to_numpy().tolist() == [[145, 103]]


@pytest.mark.slow
def test_patches_of_a_real_checkout(tmp_path):
    root = tmp_path / "ck"
    shutil.copytree(tree("2026-05"), root)
    before = ckx.scan(root)

    check = root / "include/ck/tensor_operation/gpu/device/impl" / CHECK_HEADER
    start = "static bool IsSupportedArgument(const Argument& arg)\n    {"
    original = check.read_text(encoding="utf-8")
    check.write_text(original.replace(start, f"{start} return false;"), encoding="utf-8")
    result = ckx.diff(before, ckx.scan(root))
    assert result
    assert result.frame.empty
    assert CHECK_HEADER in result.summary.splitlines()[0]
    check.write_text(original, encoding="utf-8")

    # The second row of a list, again with a K that no LDS holds.
    header = next(root.rglob("device_grouped_conv_fwd_xdl_instance.hpp"))
    lines = header.read_text(encoding="utf-8").splitlines(keepends=True)
    rows = [n for n, line in enumerate(lines) if re.search(r"F16,.* 256, +128, +128, +32,", line)]
    row = next(n for n in rows if "BF16" not in lines[n])
    lines.insert(row, re.sub(r" 256, +128, +128, +32,", " 256, 128, 128, 256,", lines[row]))
    header.write_text("".join(lines), encoding="utf-8")
    result = ckx.diff(before, ckx.scan(root), problems=[LAYER], gpu="MI300X")
    assert set(result.frame["status"]) == {"added"}
    assert result.findings["rule"].iloc[0] == "lds_size"
    assert "lds_size" in result.summary.splitlines()[0]
    assert result.coverage["after"].equals(result.coverage["before"])
