import re
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ck_explorer as ckx
from ck_explorer.api.describe import on_gpu
from ck_explorer.reflect.paste.rows import MAX_PASTE_LENGTH, MAX_ROWS
from tests.description.samples import NAME, ROW, XDL, seeded, square

DEFINITIONS = """
template <ck::index_t... Is> using Dims = ck::Sequence<Is...>;
constexpr ck::index_t half = 64;
#define TILE (2 * half)
typedef ck::half_t Storage;
using ALayout = ck::tensor_layout::convolution::NHWGC;
using BLayout = GKYXC; using ELayout = NHWGK; using DsLayout = ck::Tuple<>;
static constexpr auto ConvSpec = ConvolutionForwardSpecialization::Default;
const int NDimSpatial = half > 1 ? 2 : 3;
"""
TILE = (
    "GroupedConvolutionForwardKernel<2,Default,Depthwise,2,1,2,64,8,8,3,3,1,1,4,2,2,"
    "fp16,fp16,fp32,fp16>"
)


def test_the_pastes_own_aliases_and_constants_are_expanded(old):
    row = ROW.replace("S<", "Dims<").replace("F16", "Storage").replace("128", "TILE")
    assert ckx.describe(DEFINITIONS + row, old).instance == square(old)


def test_the_paste_overrides_the_librarys_names(old):
    assert ckx.describe("using F16 = float;" + ROW, old).instance.params["ADataType"] == "fp32"
    for head in ("template <typename F16 = Tuple<int, int>> using L =", "using F16=a;using F16=b;"):
        assert "Tensor Type: open (F16)" in ckx.describe(head + ROW, old).detailed()


def test_a_name_for_a_role_is_never_filled_in_from_another_file(old):
    text = ckx.describe(ROW.replace("F16, F16, F32", "EDataType, F16, F32"), old).detailed()
    assert "Tensor Type: open (EDataType)" in text


def test_a_compilers_spelling_is_read(old):
    cpp = re.sub(r"/\*.*?\*/", "", ckx.describe(square(old)).cpp())
    cpp = re.sub(r"(ck::[\w:]+Specialization)::MNKPadding", r"(\1)7", cpp)
    assert ckx.describe(cpp.replace("ck::half_t", "_Float16"), old).instance == square(old)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace(" ", "\xa0"),
        lambda text: "// " + " ".join(re.sub("//.*", "", text).split()),
        lambda text: '"\\' * 200_000 + text,
        lambda text: f"```cpp{text}```",
        lambda text: f"using list = std::tuple<\n#if 1\n{text}\n#endif\n",
        lambda text: f"{text}\nvoid add(std::vector<std::unique_ptr<DeviceBase<2, F16>>>& all);",
        lambda text: text.replace("<NDim", "\n// | dimensions | layouts\n<NDim"),
    ],
)
def test_a_row_reads_the_same_however_it_was_copied(old, change):
    assert ckx.describe(change(ROW), old).instances == ckx.describe(ROW, old).instances


def test_a_template_that_is_no_kernel_is_reported(old):
    assert "no kernel class DeviceOther" not in str(ckx.describe(ROW, old))
    assert "has a kernel class DeviceOther" in str(ckx.describe(ROW + "DeviceOther<1>", old))


@pytest.mark.parametrize(
    ("good", "bad", "message", "place"),
    [
        ("256, 128", "256 128", "expected ',' or '>' after argument 18", "128"),
        ("256, 128", "256,, 128", "expected a type or a value, found ','", ", 128"),
        ("256, 128", "F16, 128", "BlockSize must be a whole number", "F16, 128"),
        ("256, 128", "2.5, 128", "expected a type, a whole number or an enumerator", "2.5"),
        ("256, 128", "4294967296, 128", "below 2**31", "4294967296"),
        ("256, 128", '"<b>", 128', "expected a type, a whole number or an enumerator", '"<b>"'),
        ("256, 128,", "256,", "NXdlPerWave must be a whole number", "S<4, 64, 1>"),
        ("GemmMNKPadding", "Interwave", "Unknown GemmSpec 'Interwave'", "Interwave"),
        ("ALayout", "F16", "ALayout must be a layout", "F16, BLayout"),
        ("F32", "NHWGC", "AccDataType must be a data type", "NHWGC"),
        ("S<4, 64, 1>,", "S<4, 64, 1,", "S<", "S<4, 64, 1,"),
        ("S<4, 64, 1>,", "F16,", "must be a sequence", "F16, S<1"),
        (", 8>,\n", ">,\n", "expected CDEBlockTransferScalarPerVector_NPerBlock", ">,"),
        (", 8>,\n", ", 8, F16, F16, Default, 1, 9>", "has 49 parameters", "9>"),
        (", 8>,\n", ", 8", "found the end of the text", ""),
        ("ABD_Xdl", "ABD_XDL", f"Did you mean {XDL}?", "DeviceGrouped"),
    ],
)
def test_a_malformed_row_is_pointed_at(old, good, bad, message, place):
    text = ROW.replace(good, bad, 1)
    with pytest.raises(ckx.InputError, match=re.escape(message)) as caught:
        ckx.describe(text, old)
    head, excerpt, caret = str(caught.value).split("\n")
    line, column = map(int, re.match(r"Line (\d+), column (\d+)", head).groups())
    assert text.split("\n")[line - 1][column - 1 :].startswith(place)
    assert excerpt[caret.index("^") :].startswith(place)


def chain(count, body):
    return "".join(f"using A{i} = {body.format(f'A{i + 1}')};" for i in range(count))


@pytest.mark.parametrize(
    ("before", "argument", "message"),
    [
        ("using A0 = A0;", "A0", "circular: A0 -> A0"),
        ("using A0 = Tuple<B>; using B = A0;", "A0", "circular: A0 -> B -> A0"),
        (chain(100, "{}"), "A0", "aliases are nested more than 64 deep"),
        (chain(40, "Tuple<{0}, {0}>"), "A0", "more than 2,000 parts"),
        ("template <class T> using D = Tuple<T, T>;", "D<" * 40 + "F16" + ">" * 40, "2,000 parts"),
        ("", "Tuple<" * 5000 + "F16" + ">" * 5000, "nested more than 48 deep"),
        ("", "(" * 5000, "nested more than 48 deep"),
        ("", "+".join("1" * 5000), "nested more than 128 deep"),
        ("", "+".join("1" * 500_000), "must end within 100,000 characters"),
        (f"using A0 = {'+'.join('1' * 500_000)};", "A0", "must end within 100,000 characters"),
        ("", "F16," * 1000 + "F16", "at most 500 arguments"),
        ("DeviceA<1>," * MAX_ROWS, "F16", "at most 2,000 kernels"),
        (" " * MAX_PASTE_LENGTH, "F16", "at most 2,000,000 characters"),
    ],
    ids=range(13),
)
def test_input_past_a_limit_is_refused(old, before, argument, message):
    with pytest.raises(ckx.InputError, match=message):
        ckx.describe(before + ROW.replace("F32", argument), old)


PIECES = [*"<>(),;=*-/?:#\"'\\\n 0x", "...", "::", "//", "/*", "S<", "Seq(", "Tuple<", "true", "-1"]
PIECES += ["using F16 =", "template <", "typedef", "1<<99", "1/0", "9" * 30, "Open", "F16", "é"]


@seeded
@given(st.data())
def test_a_damaged_paste_is_described_or_refused_but_never_crashes(old, data):
    string = ckx.describe(square(old)).instance_string()
    text = data.draw(st.sampled_from([ROW, DEFINITIONS + ROW, string, TILE, NAME]))
    for _ in range(data.draw(st.integers(1, 3))):
        token = data.draw(st.sampled_from(list(re.finditer(r"\w+|\S", text))))
        text = (
            text[: token.start()] + data.draw(st.sampled_from(["", *PIECES])) + text[token.end() :]
        )
    with suppress(ckx.InputError):
        description = ckx.describe(text, old)
        assert description.brief() and description.explain() and description.to_dict()["kernels"]
        assert on_gpu(description, None)._repr_html_().count("<style>") == 1
        assert not re.search(r"[\"'\\#]|//", re.sub("#include .*", "", description.cpp()))
