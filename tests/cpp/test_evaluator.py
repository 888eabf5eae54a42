import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.statements import StatementParser
from ck_explorer.cpp.tokens import strip_comments
from tests.cpp.evaluation import evaluated

seeded = settings(derandomize=True, max_examples=300, deadline=None, database=None)


def test_a_branch_that_is_not_taken_is_not_evaluated():
    assert evaluated("0 && 1 / 0") is False
    assert evaluated("true ? 5 : 1 / 0") == 5


@pytest.mark.parametrize(
    ("declarations", "expression", "expected"),
    [
        ("constexpr int a = 1; constexpr int b = 2;", "a<b", True),
        ("namespace a { constexpr int n = 1; namespace b { constexpr int m = n; } }", "a::b::m", 1),
        (
            "constexpr int n = 1; namespace a { constexpr int m = n; constexpr int n = 2; }",
            "a::m",
            1,
        ),
        ("namespace a::b { constexpr int n = 3; } namespace c = a::b;", "c::n", 3),
        ("namespace a { constexpr int n = 4; } using a::n;", "n", 4),
        ("typedef float real;", "sizeof(real)", 4),
        ("template <int A, int B = A + 1> constexpr int sum = A + B;", "sum<2>", 5),
        (
            "template <int... N> struct S { static constexpr int n = sizeof...(N); };",
            "S<7, 8>::n",
            2,
        ),
        ("struct B { static constexpr int n = 6; }; struct D : public B {};", "D::n", 6),
        (
            "template <int N> struct F { static constexpr int n = N * F<N - 1>::n; };"
            "template <> struct F<0> { static constexpr int n = 1; };",
            "F<4>::n",
            24,
        ),
        (
            "template <class T> struct Box {};"
            "template <class T> constexpr int size(Box<T> box) { return sizeof(T); }",
            "size(Box<double>{})",
            8,
        ),
        ("constexpr int n = [] { if constexpr(1 > 2) return 1; else return 2; }();", "n", 2),
        ('struct S { void f() { g("}"); } static constexpr int n = 9; };', "S::n", 9),
    ],
)
def test_declarations(declarations, expression, expected):
    assert evaluated(expression, declarations) == expected


sums = st.recursive(
    st.integers(0, 9).map(str),
    lambda inner: st.tuples(inner, st.sampled_from("+-*"), inner, st.booleans()).map(
        lambda p: ("({} {} {})" if p[3] else "{} {} {}").format(*p)
    ),
    max_leaves=12,
)


@seeded
@given(sums)
def test_arithmetic_agrees_with_python(text):
    assert evaluated(text) == eval(text)


PIECES = [*"<>(){}[],;:?*-=.'\"", "::", "a", "S", "1", "if", "return", "std::tuple", "...", " "]


@seeded
@given(st.lists(st.sampled_from(PIECES), max_size=14).map(" ".join))
def test_any_text_is_read_or_refused_with_a_reason(text):
    for attempt in (
        lambda: StatementParser(text).statement(),
        lambda: evaluated(text, "constexpr int a = 1; template <int... N> struct S {};"),
    ):
        try:
            attempt()
        except CppError as error:
            assert error.reason


def test_comments_go_and_everything_else_keeps_its_place():
    assert strip_comments('a /* x\ny */ "//" b // c\nd') == 'a     \n     "//" b \nd'


def test_a_string_that_is_never_closed_ends_with_its_line():
    assert strip_comments('"a \\" // b\n// c') == '"a \\" // b\n'
    with pytest.raises(CppError, match="a closing quote"):
        StatementParser('"abc').expression()


@pytest.mark.parametrize(("first", "second"), [(1, 2), (2, 1)])
def test_a_member_specialization_follows_the_arguments_of_each_enclosing_class(first, second):
    declarations = """
    template <int Own> struct Table {
        template <int Asked> static constexpr int Get() { return 0; }
        template <> constexpr int Get<Own>() { return Own; }
        static constexpr int found = Get<Own>();
    };"""
    expression = f"Table<{first}>::found * 10 + Table<{second}>::found"
    assert evaluated(expression, declarations) == first * 10 + second
