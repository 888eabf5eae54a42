"""Our texts against the compiler's, and against those that CK's own tests expect."""

import re
from enum import Enum

import pytest

import ck_explorer as ckx
from ck_explorer.reflect.instance import identify
from ck_explorer.reflect.spelling import text_of
from tests.outside import tree, truth


def compiled(catalog):
    for row in truth("reflection", "2026-05"):
        yield row, catalog[identify(row["template"], map(text_of, row["args"]))]


def expected_strings():
    rows = truth("upstream_instance_strings")
    return [row for row in rows if not row.get("stale") and "GPU_Reference" not in row["family"]]


def texts(*formats):
    return [row for row in truth("upstream_descriptions") if row.get("format") in formats]


def test_instance_strings_equal_the_compilers_and_read_back(new):
    pairs = list(compiled(new))
    assert len(pairs) == 424
    for row, instance in pairs:
        assert ckx.describe(instance, new).instance_string() == row["instance_string"]
        read = ckx.describe(row["instance_string"], new)
        assert instance in read.instances
        assert len(read.instances) == 1 or "UnaryCombinedOp" in row["instance_string"]


def test_compiled_descriptions_differ_only_as_their_format_does(new):
    pairs = [(row, instance) for row, instance in compiled(new) if row.get("detailed")]
    assert len(pairs) == 48
    for row, instance in pairs:
        description, params = ckx.describe(instance, new), instance.params
        paddings = iter((params["ABlockLdsExtraM"], params["BBlockLdsExtraN"]))
        theirs = [line.rstrip(" ×") for line in row["detailed"].split("\n")]
        theirs = [
            re.sub(r"\d+$", str(next(paddings)), line) if "LDS data layout" in line else line
            for line in theirs
        ]
        ours = [
            line for line in description.detailed().split("\n") if "cluster lengths" not in line
        ]
        assert ours == theirs
        assert description.brief() == row["brief"]


def test_strings_are_written_from_the_arguments_of_cks_tests(new):
    rows = [row for row in expected_strings() if row.get("template_args")]
    assert len(rows) == 6
    for row in rows:
        arguments = (
            ", ".join(row["template_args"]).replace("Seq(", "S<").replace("Tuple(", "Tuple<")
        )
        declaration = f"{row['family']}<{arguments.replace(')', '>')}>"
        assert ckx.describe(declaration, new).instance_string() == row["instance_string"]


def test_strings_are_written_from_the_lists_that_cks_tests_name(new):
    folder = tree("2026-05") / "library/include/ck/library/tensor_operation_instance/gpu"
    headers = [path.read_text() for path in folder.glob("grouped_conv*/*.hpp")]
    written = 0
    for row in (row for row in expected_strings() if row.get("library_alias")):
        pattern = rf"template\s*<([^;]*?)>\s*using {row['library_alias']}\s*=[^;]*;"
        match = next(filter(None, (re.search(pattern, text) for text in headers)), None)
        if match is None:
            continue
        declared = [part.partition("=") for part in match[1].split(",")]
        values = [*row["alias_args"], *(d for *_, d in declared[len(row["alias_args"]) :])]
        aliases = "".join(
            f"using {head.split()[-1]} = {value};"
            for (head, *_), value in zip(declared, values, strict=True)
        )
        description = ckx.describe(aliases + match[0][match[0].index("using") :], new)
        strings = description.instance_string().split("\n")
        assert strings[row["tuple_index"]] == row["instance_string"]
        written += 1
    assert written == 13


def test_every_expected_string_is_parsed_and_described():
    rows = expected_strings()
    assert len(rows) == 30
    for row in rows:
        description, string = ckx.describe(row["instance_string"]), row["instance_string"]
        assert description.brief().endswith("convolution") or "candidates" in description.brief()
        assert "Data tile size" in description._repr_html_()
        if "Earlier spelling" in row.get("note", ""):
            assert description.instance_string() == string.replace("8,8,0,", "8,8,false,")
        elif "Explicit" not in string:
            assert description.instance_string() == string


def test_current_texts_are_equal_byte_for_byte():
    rows = [row for row in texts("F3", "F4") if not row.get("upstream_bug")]
    assert [row["format"] for row in rows] == ["F3", "F4"]
    for row in rows:
        description = ckx.describe(row["instance_string"])
        assert description.detailed(ascii=row["format"] == "F4") == row["detailed"]
        assert description.brief() == row["brief"]
        assert description.catalogs == ()


@pytest.mark.parametrize(
    ("bug", "corrections"),
    [
        ("bug 1", {"scheduler: DEFAULT": "scheduler: INTRAWAVE"}),
        ("bug 2", {"size: 128×128×16": "size: 128×128×128", ": 2×128×8": ": 16×128×8"}),
    ],
)
def test_wrong_values_of_upstream_are_corrected_and_nothing_else(bug, corrections):
    rows = [row for row in texts("F3", "F4") if bug in row.get("upstream_bug", "")]
    assert len(rows) == 2
    for row in rows:
        expected, is_ascii = row["detailed"], row["format"] == "F4"
        for pair in corrections.items():
            wrong, right = (text.replace("×", "x") if is_ascii else text for text in pair)
            assert wrong in expected
            expected = expected.replace(wrong, right)
        assert ckx.describe(row["instance_string"]).detailed(ascii=is_ascii) == expected


def test_traits_read_from_strings_equal_those_that_cks_tests_expect():
    wrong = {"bug 1": ("pipeline_scheduler",), "bug 2": ("tile_dims.k", ".k0")}
    compared = 0
    for row in (row for row in truth("upstream_descriptions") if row["traits"]):
        description = ckx.describe(row["instance_string"])
        skipped = next((v for k, v in wrong.items() if k in row.get("upstream_bug", "")), ())
        for path, expected in row["traits"].items():
            if path.endswith("_element_op"):
                assert f"operation: {expected}" in description.detailed()
            elif not path.endswith(skipped):
                value = description.instance.traits
                for part in re.sub(r"\w+_params\.|tile_dimensions\.", "", path).split("."):
                    value = getattr(value, part)
                value = value.name if isinstance(value, Enum) else value
                assert (list(value) if isinstance(value, tuple) else value) == expected, path
                compared += 1
    assert compared > 500
