import re
import shutil
import subprocess

import pytest

from ck_explorer.cpp.preprocessor import Preprocessor
from tests.outside import tree

DEFINES = {"CK_ENABLE_FP16": "1", "CK_EXPERIMENTAL_INTER_WAVE_INSTANCES": "1", "LEVEL": "2"}
TRICKY = r"""
#define TWICE(x) ((x) + (x))
#define GLUE(a, b) a ## b
#define QUOTE(x) #x
#define ROW(...) row<__VA_ARGS__>
#define LONG 1 + \
    2
#define SELF SELF + 1
#if LEVEL > 2
high
#elif defined LEVEL && !defined(ABSENT) /* why
not */
#  if 0 // never
#    error no
#  else
middle TWICE(LONG) GLUE(x, y) QUOTE(z) ROW(1, f(2, 3)) SELF "LEVEL" MY_LEVEL TWICE
#  endif
#else
low
#endif
#undef LEVEL
#ifndef LEVEL
LEVEL
#endif
"""


def ours(folder, text):
    (folder / "unit.cpp").write_text(text, encoding="utf-8")
    return Preprocessor(folder, (), DEFINES, lambda _: None).read("unit.cpp").text


def tokens(text):
    return re.findall(r"\w+|\S", text)


def test_conditions_and_macros(tmp_path):
    text = ours(tmp_path, TRICKY)
    assert tokens(text) == tokens(
        'middle ((1 + 2) + (1 + 2)) xy "z" row<1, f(2, 3)> SELF + 1 "LEVEL" MY_LEVEL TWICE LEVEL'
    )
    assert text.split("\n").index("LEVEL") == TRICKY.split("\n").index("LEVEL") + 1


def test_guarded_headers_may_include_each_other(tmp_path):
    (tmp_path / "a.h").write_text('#pragma once\n#include "b.h"\n#define A 1\n')
    (tmp_path / "b.h").write_text('#ifndef B_H\n#define B_H\n#include "a.h"\n#define B 2\n#endif\n')
    assert tokens(ours(tmp_path, '#include "a.h"\n#include "b.h"\nA B')) == ["1", "2"]


def test_the_library_gives_the_tokens_that_a_real_preprocessor_does(tmp_path):
    paths = sorted((tree("2024-10") / "library").rglob("*.[ch]pp"))
    if not shutil.which("cpp"):
        pytest.skip("needs cpp on PATH")
    whole = "\n".join(path.read_text(encoding="utf-8") for path in paths)
    whole = re.sub(r"(?m)^\s*#\s*(include|pragma).*| {3,}", " ", whole)
    command = ["cpp", "-P", "-undef", "-x", "c++", *(f"-D{k}={v}" for k, v in DEFINES.items())]
    theirs = subprocess.run(command, input=whole, capture_output=True, text=True, check=True).stdout
    same = tokens(ours(tmp_path, whole)) == tokens(theirs)
    assert same


@pytest.mark.parametrize(
    ("condition", "holds"),
    [("0xFFFFFFFF > -1", True), ("1u > -1", False), ("1 << 40 > 65536 * 65536", True)],
)
def test_a_condition_calculates_in_64_bits(tmp_path, condition, holds):
    assert ("yes" in ours(tmp_path, f"#if {condition}\nyes\n#endif\n")) is holds
