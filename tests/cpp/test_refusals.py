"""A `false` is traced to the tests that caused it, and to those around them."""

import pytest

from ck_explorer.cpp.interpreter.program import Program
from ck_explorer.cpp.interpreter.refusals import last_refusal

CHECKS = """constexpr int Width = 8;
enum class Pad { None, M, K, MK };
constexpr Pad Spec = Pad::M;
bool even(int loops) { return loops % 2 == 0; }
bool check(int c, int k) {
    if(!(Width == 8 && c % Width == 0)) { return false; }
    bool valid = true;
    for(int i = 0; i < 3; ++i) {
        if(k + i == 12) { valid = false; }
    }
    if(c > 64) {
        if(k < 4 || k > 99) { return false; }
    }
    if(!even(k / 4)) { return false; }
    return valid;
}
bool flagged(int c, int k) {
    bool supported = true;
    supported = supported & (c % Width == 0);
    supported = supported & (k % Width == 0);
    return supported;
}
bool nested(int c, int k) {
    if constexpr(Spec == Pad::None) { return true; }
    else if constexpr(!(Spec == Pad::K || Spec == Pad::MK)) {
        if(k % 32 != 0) { return false; }
    }
    if(c > 1) {
        const int half = c / 2;
        if(half % 4 != 0) { return false; }
    }
    if(k > 64 && Spec != Pad::MK) { return false; }
    return true;
}"""


@pytest.mark.parametrize(
    ("call", "line", "text"),
    [
        ("check(3, 8)", 6, "c % Width == 0, with c 3 and Width 8"),
        ("check(8, 11)", 9, "k + i != 12, with k 11 and i 1"),
        ("check(72, 100)", 11, "c <= 64 || k <= 99, with c 72 and k 100"),
        ("check(8, 4)", 4, "loops % 2 == 0, with loops 1"),
        ("flagged(3, 8)", 19, "c % Width == 0, with c 3 and Width 8"),
        ("flagged(8, 4)", 20, "k % Width == 0, with k 4 and Width 8"),
        ("nested(8, 40)", 26, "k % 32 == 0, where Spec is M, with k 40"),
        ("nested(6, 32)", 30, "half % 4 == 0, where c > 1, with half 3 and c 6"),
        ("nested(8, 96)", 32, "k <= 64, where Spec is M, with k 96"),
    ],
)
def test_a_refusal_is_traced_to_its_condition(call, line, text):
    program = Program({"a.hpp": CHECKS})
    with program.running(["a.hpp"]) as scope:
        assert program.read(call, scope) is False
        refusal = last_refusal()
    assert (refusal.place, str(refusal)) == (f"a.hpp:{line}", text)
