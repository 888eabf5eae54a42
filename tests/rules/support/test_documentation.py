"""docs/reference/support.md lists what the code has, and cites what CK has."""

import inspect
import re
from pathlib import Path

import pytest

from ck_explorer.rules.support.checks import RULES
from ck_explorer.rules.support.families.classes import EXPLICIT, MODELLED, WRAPPED
from tests.outside import REVISIONS, tree

ROOT = Path(__file__).parents[3]
CITATION = re.compile(r"^ +# (\w+) in (\w+\.hpp)$", re.M)
PAGE = (ROOT / "docs/reference/support.md").read_text(encoding="utf-8")
RULES_PART, CLASSES_PART = PAGE.split("## The rules")[1].split("## Your own")[0].split("## Classes")


def test_the_rules_are_listed_in_their_order():
    assert tuple(re.findall(r"^\| `(\w+)` \|", RULES_PART, re.M)) == RULES


def test_the_modelled_classes_are_listed():
    rows = [re.findall(r"`(\w+)`", row) for row in CLASSES_PART.splitlines() if row[:3] == "| `"]
    assert {row[0] + end for row in rows for end in row[1:]} == {*MODELLED, EXPLICIT}


@pytest.mark.parametrize("name", ["2024-10", "2026-05"])
def test_each_cited_place_is_in_the_tree(name):
    folders = tree(name) / "include", tree(name) / "library" / "include"
    headers = {path.name: path for folder in folders for path in folder.glob("ck/**/*.hpp")}
    cited = re.findall(r"`(\w+)` in `(\w+\.hpp)`", RULES_PART)
    assert len(cited) == len(RULES) - 3
    for word, file in cited:
        assert word in headers[file].read_text(encoding="utf-8"), (word, file)


def test_the_rules_of_each_class_cite_their_place():
    for rules in (*MODELLED.values(), *WRAPPED.values()):
        assert CITATION.search(inspect.getsource(rules)), rules


def test_each_place_that_the_code_cites_is_in_a_tree():
    headers = [path for name in REVISIONS for path in tree(name).glob("include/ck/**/*.hpp")]
    for module in (ROOT / "ck_explorer/rules/support").rglob("*.py"):
        for word, file in CITATION.findall(module.read_text(encoding="utf-8")):
            texts = (path.read_text(encoding="utf-8") for path in headers if path.name == file)
            assert any(word in text for text in texts), (word, file)
