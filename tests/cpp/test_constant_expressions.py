"""One table of constant expressions, for the evaluator, the interpreter and g++."""

import shutil
import subprocess

import pytest

from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.interpreter.program import Program
from tests.cpp.evaluation import evaluated

DECLARATIONS = """
using index_t = int;
constexpr bool wide = 4;
constexpr unsigned char narrow = 300;
constexpr long big = 65536;
constexpr index_t truncated = 2.9;
constexpr unsigned minus_one = -1;
constexpr int twice(bool flag) { return 2 * flag; }
constexpr bool is_set(int n) { return n; }
constexpr long widened(long n) { return n * n; }
constexpr int wrapped() { unsigned char c = 250; c += 10; return c; }
template <bool Flag> constexpr int padding = 8 * Flag;
template <long N> constexpr auto squared = N * N;
template <unsigned N> struct Count { static constexpr bool above = N > -1; };
"""
VALUES = {
    "1 + 2 * 3 - 4": 3,
    "-7 / 2": -3,
    "-7 % 2": -1,
    "7 % -2": 1,
    "1 << 4 >> 2": 4,
    "-8 >> 1": -4,
    "1 << 31": -(2**31),
    "1l << 31": 2**31,
    "0x10 + 010 + 0b11 + 1'000u": 1027,
    "2 >= 1 && !(1 > 2) ? 5 : 6": 5,
    "0 && 1 / big": 0,
    "64 * wide": 64,
    "narrow + 0": 44,
    "big * big": 2**32,
    "truncated": 2,
    "minus_one + 2": 1,
    "minus_one / 2": 2**31 - 1,
    "twice(4)": 2,
    "is_set(4) + is_set(2)": 2,
    "widened(65536)": 2**32,
    "wrapped()": 4,
    "padding<true>": 8,
    "squared<65536>": 2**32,
    "Count<1>::above": 0,
    "-1 < 1u": 0,
    "-1l < 1u": 1,
    "-1ll < 1ul": 0,
    "-1 < sizeof(int)": 0,
    "0u - 1": 2**32 - 1,
    "~0u": 2**32 - 1,
    "~0": -1,
    "-1u": 2**32 - 1,
    "-true": -1,
    "0xFFFFFFFF + 1": 0,
    "0xFFFFFFFF > -1": 0,
    "4294967295 + 1": 2**32,
    "037777777777 + 1": 0,
    "sizeof(0xFFFFFFFF) * 10 + sizeof(4294967295)": 48,
    "true ? -1 : 0u": 2**32 - 1,
    "(false ? 1l : 65536) * 65536": 2**32,
    "static_cast<bool>(4) + static_cast<short>(65537)": 2,
    "static_cast<unsigned char>(-1)": 255,
    "int(2.9f) + (int)-2.9": 0,
    "long{65536} * 65536": 2**32,
    "static_cast<int>(7 / 2.0 * 2)": 7,
    "'a' + 1": 98,
    "std::max(3, 7) - std::min(3u, 7u)": 4,
    "sizeof(float) + sizeof(long long)": 12,
    "std::is_same_v<int32_t, signed int>": 1,
    "std::is_same_v<int64_t, long>": 1,
    "std::is_same_v<long, long long>": 0,
    "std::is_same_v<size_t, unsigned long long>": 0,
    "std::is_same_v<decltype(1ll), long>": 0,
    "std::is_same_v<decltype(1ll + 1ul), unsigned long long>": 1,
    "std::is_same_v<decltype(narrow + narrow), int>": 1,
    "std::is_same<float*, float>::value": 0,
}


@pytest.fixture(scope="module")
def program():
    return Program({"a.hpp": DECLARATIONS})


@pytest.mark.parametrize("expression", VALUES)
def test_the_evaluator_gives_the_tables_value(expression):
    assert evaluated(expression, DECLARATIONS) == VALUES[expression]


@pytest.mark.parametrize("expression", VALUES)
def test_the_interpreter_gives_the_tables_value(expression, program):
    with program.running(["a.hpp"]) as scope:
        assert program.read(expression, scope) == VALUES[expression]


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
def test_the_table_holds_the_values_of_gcc():
    headers = ("algorithm", "cstddef", "cstdint", "type_traits")
    lines = [f"#include <{header}>" for header in headers] + [DECLARATIONS]
    for expression, value in VALUES.items():
        lines.append(f"static_assert(static_cast<__int128>({expression}) == {value}ll);")
    command = ["g++", "-std=c++20", "-w", "-fsyntax-only", "-x", "c++", "-"]
    result = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    "expression", ["65536 * 65536", "1 << 32", "1 / 0", "padding<1 / 0>", "99999999999999999999"]
)
def test_the_evaluator_refuses_what_is_no_constant(expression):
    with pytest.raises(CppError):
        evaluated(expression, DECLARATIONS)
