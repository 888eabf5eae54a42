"""The interpreter, on small programs. Each value is the one that a C++20 compiler gives."""

import pytest

from ck_explorer.cpp.errors import CppError, LimitError
from ck_explorer.cpp.interpreter.program import Program

DECLARATIONS = """
template <int N> using Number = std::integral_constant<int, N>;
enum class Mode { Off, Slow = 4, Fast };
struct Empty {};
struct Pair { int a, b = 7; };
struct Named : Pair {};
struct Ordered {
    Ordered(int n) : second{first + 1}, first{n} {}
    Ordered() : Ordered(10) {}
    int first; int second;
};
struct Base {
    Base(long n) : size_(n) {}
    virtual int kind() const { return 1; }
    int twice_kind() const { return 2 * kind(); }
    long size_;
};
struct Derived : public Base {
    using Base::Base;
    int kind() const override { return 5; }
    int operator()(int n) const { return n + this->size_; }
};
template <typename T, int N = 2> struct Box {
    static constexpr int count = N * sizeof(T);
    struct Inner { int get() const { return count + own; } int own; };
};
template <typename T> struct Box<T, 0> { static constexpr int count = -1; };
template <typename T> constexpr int bits = 0;
template <> constexpr int bits<long> = 64;
template <typename T, int M = 1> int pick() { return 0; }
template <> int pick<float>() { return 1; }
int which(int) { return 1; }
int which(long) { return 2; }
template <int N> int which(Number<N>) { return 100 + N; }
template <typename T> int which(const std::vector<T>& v) { return 200 + v.size(); }
template <int N, typename std::enable_if<N == 2, bool>::type = false> int only() { return 20; }
template <int N, typename std::enable_if<N != 2, bool>::type = false> int only() { return 30; }
template <typename... Ts> long total(Ts... each) { return (0l + ... + each) + sizeof...(Ts); }
void bump(int& n, std::array<int, 2>& all, std::array<int, 2> own) { ++n; all[0] = own[0] = 9; }
auto ratio(Pair p) { return std::make_tuple(p.b / p.a, 1l); }
int narrow(long n) { return n; }
enum Plain { Zero, One };
struct Tagged { enum { Two = 2 }; int x = 4, y = 0; };
template <typename T> concept Wide = sizeof(T) == 8;
template <typename T> int width(T) { return 1; }
template <typename T> requires Wide<T> int width(T) { return 2; }
template <typename T> int width(T) requires(sizeof(T) == 1) { return 3; }
auto fresh() { return std::make_unique<Pair>(); }
struct Counter { int n = 0; int get() const { return n; } void step() { ++n; } };
"""
BODIES = {
    "return 65536 * 65536l;": 2**32,
    "unsigned n = 65536; long wide = n * n; return wide;": 0,
    "return narrow(3000000000);": 3000000000 - 2**32,
    "int n = -1; return n * sizeof(short) <= 1l << 31;": 0,
    "return -7 / 2 * 10 + -7 % 2;": -31,
    "unsigned char c = 250; c += 10; return c;": 4,
    "return -1 < 1u;": 0,
    "unsigned n = 1u << 31; return (true ? n : 0l) * 2;": 2**32,
    "return static_cast<int>(std::floor(7 / 2.0)) + (int)2.9f + int(true);": 6,
    "int n = 100; n %= 7; n <<= 3; n >>= 1; n ^= 1; return n-- + 0;": 9,
    "int s = 0; for(int i = 0; i < 9; ++i) { if(i == 2) continue; if(i > 4) break; s += i; }"
    " return s;": 8,
    "int n = 0; do { n++; } while(false); while(n < 50 and not(n > 20)) n *= 3; return n;": 27,
    "int n = 1; { int n = 2; n++; } if(int m = n + 1; m > 1) { n = m; } return n;": 2,
    "switch(Mode::Fast) { case Mode::Off: return 0; case Mode::Fast: break; default: return 1; }"
    " return static_cast<int>(Mode::Fast);": 5,
    "int a = 1, b = 2, c = 3; return a < b && c > (a + 1);": 1,
    "Pair p{3}; Pair q = p; q.a = 5; Named n{1, 2}; return p.a * 100 + p.b * 10 + n.b;": 372,
    "return Ordered(4).second * 100 + Ordered{}.second;": 511,
    "Derived d(3); const Base* b = &d; return b->twice_kind() * 100 + d(1);": 1004,
    "return Box<long>::count + Box<int, 0>::count + Box<short, 1>::Inner{5}.get();": 22,
    "return sizeof(Empty) + bits<long> + bits<int> + pick<float, 1>() + pick<int>();": 66,
    "return which(1) + which(1l) + which(Number<3>{}) + which(std::vector<int>(4));": 310,
    "return only<2>() + only<3>() + total(1, 2l, 3u);": 59,
    "int n = 1; std::array<int, 2> a{1, 2}, b = a; bump(n, a, b);"
    " return n * 100 + a[0] * 10 + b[0];": 291,
    "int sum = 0; auto add = [&](auto i) { sum += i.value; }; add(Number<2>{}); add(Number<5>{});"
    " auto then = [=] { return sum; }; sum = 0; return then();": 7,
    "auto f = [](auto self, int n) -> long { return n ? self(self, n - 1) * n : 1; };"
    " return f(f, 15);": 1307674368000,
    "std::vector<Pair> v; v.push_back({1, 2}); v.emplace_back(); for(auto& p : v) p.a += 3;"
    " auto& last = v[1].b; last = 1; return v[0].a * 100 + v[1].a * 10 + v[1].b;": 431,
    "std::array<long, 4> a{2, 3, 4}; std::array<int, 2> b;"
    " std::copy(begin(a) + 1, end(a) - 1, b.begin());"
    " return std::accumulate(b.begin(), b.end(), 1, std::multiplies<>());": 12,
    "auto [q, one] = ratio({2, 9}); long n; std::tie(n, std::ignore) = ratio({1, 5});"
    " return q * 10 + n + one;": 46,
    "using T = decltype(ratio(Pair{}));"
    " return std::is_same_v<std::tuple_element_t<1, T>, long>;": 1,
    "auto p = fresh(); p->b = 1; Counter c; int was = c.get(); c.step(); c.step();"
    " return fresh()->b * 100 + was * 10 + c.get();": 702,
    "Tagged t{.y = 2}; return One + Tagged::Two + t.x * 10 + t.y * 100;": 243,
    "return width(1) * 100 + width(1l) * 10 + width(true);": 123,
    "std::array a{3, 9, 4}; int n = 0; for(auto x : {1, 2}) [[likely]] { n += x; }"
    " std::swap(n, a[0]); return *std::max_element(a.begin(), a.end()) + std::clamp(n, 0, 2)"
    " + (std::find(a.begin(), a.end(), 5) == a.end()) + 2.5e-1 * 4;": 13,
    'std::string s = "gfx942"; return s.rfind("gfx9", 0) == 0 && s.find("11") == s.npos;': 1,
    "std::optional<int> o; int before = o.value_or(3); o = 4; return before * 10 + *o;": 34,
    "return std::numeric_limits<int>::max() + 0l + std::numeric_limits<unsigned char>::max();": (
        2**31 + 254
    ),
    'std::string s = "gfx942"; std::ostringstream out; out << s; return s == "gfx942";': 1,
}


def run(body, declarations=DECLARATIONS):
    program = Program({"a.hpp": f"{declarations}\nlong f() {{\n{body}\n}}"})
    with program.running(["a.hpp"]) as scope:
        return program.read("f()", scope)


@pytest.mark.parametrize("body", BODIES)
def test_a_program_gives_what_a_compiler_gives(body):
    assert run(body) == BODIES[body]


def test_a_product_of_ints_wraps_before_it_widens():
    assert run("int n = 50000; long wide = n * n; return wide;") == 50000**2 - 2**32


def test_what_cannot_be_read_is_an_error_only_where_it_is_reached():
    body = "if(Mode::Off != Mode::Off) {\n try { g(); } catch(...) {}\n}\nreturn 3;"
    assert run(body) == 3
    with pytest.raises(CppError, match="'try' statements") as caught:
        run(body.replace("!=", "=="), "enum class Mode { Off };")
    assert (caught.value.file, caught.value.line) == ("a.hpp", 4)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("int zero = 0; return 1 / zero;", "division by zero"),
        ("std::vector<int> v(2); return v[2];", "past the 2 elements"),
        ("std::array<int, 2> a{}; return a[-1];", "past the 2 elements"),
        ("int* p = nullptr; return *p;", "pointer to no object"),
        ("return 1 << 40;", "shifted by 40"),
        ('return fopen("a.hpp", "r");', "'fopen' is not declared"),
        ('std::ifstream in("a.hpp"); return 0;', "'std::ifstream' is not declared"),
        ("std::vector<int> v; return v.__class__;", "not evaluated"),
    ],
)
def test_what_has_no_defined_result_is_an_error_with_its_place(body, reason):
    with pytest.raises(CppError, match=reason) as caught:
        run(body, "")
    assert (caught.value.file, caught.value.line) == ("a.hpp", 3)


@pytest.mark.parametrize(
    ("body", "declarations"),
    [
        ("while(true) {}", ""),
        ("return g(0);", "int g(int n) { return g(n + 1); }"),
        (
            "int n = 0; g(n, 60); return n;",
            "void g(int& n, int k) { if(k) g(n, k - 1), g(n, k - 1); }",
        ),
        ("return A<0>::n;", "template <int N> struct A { static constexpr int n = A<N + 1>::n; };"),
        ("std::vector<int> v(1000000000); return 0;", ""),
        ("std::vector<int> v(9999); std::vector<std::vector<int>> w(9999, v); return 0;", ""),
        ('std::string s = "ab"; for(int i = 0; i < 99; ++i) s = s + s; return 0;', ""),
        ("return g(1);", "template <typename T> int g(T t) { return g(std::make_tuple(t, t)); }"),
    ],
)
def test_time_depth_and_memory_are_bounded(body, declarations):
    with pytest.raises(LimitError):
        run(body, declarations)


def test_an_include_reaches_no_file(tmp_path):
    (tmp_path / "b.hpp").write_text("constexpr int n = 1;")
    with pytest.raises(CppError, match="'n' is not declared"):
        run("return n;", f'#include "{tmp_path}/b.hpp"')
