"""The gridwise arguments and the LDS that a scan evaluates: on a made-up tree, and on CK's own."""

import shutil

import pytest

import ck_explorer as ckx
from ck_explorer.catalog.catalog import library_of
from ck_explorer.reflect.instance import class_of
from ck_explorer.reflect.kernel_class import WAVE_SIZE
from ck_explorer.reflect.lds import lds_bytes
from ck_explorer.rules.occupancy import occupancy
from ck_explorer.scanner.device_descriptors import DESCRIPTOR_HEADERS
from tests.outside import tree
from tests.scanner.toy_gemm import DEVICE, GRID, SETTINGS, scan


def tile(spare, lanes=64):
    """64 rows of 32 halves, with spare ones after each row but the last, and a word a lane."""
    return (64 * 32 + 63 * spare) * 2 + 4 * lanes


AS_WRITTEN = [tile(0), tile(1), 2 * tile(0)]
FAN_OUT = "".join(f"void Step{n}() {{ {f'Step{n + 1}();' * 9} }}" for n in range(12))
OVERLOADS = "static int Gap(float) { return 4; } static int Gap(half_t) { return 2;"


def sizes(catalog, arch):
    return [lds_bytes(class_of(one), [one.args], arch)[0] for one in catalog]


def launched(instance, wave_size):
    values = {**instance.params, WAVE_SIZE: wave_size}
    (found,) = (one for one in class_of(instance).gridwise if one.condition.value(values))
    pairs = zip(found.parameters, found.arguments, strict=True)
    return found, {parameter.name: formula.value(values) for parameter, formula in pairs}


def test_arguments_reach_the_gridwise_class_through_macros_aliases_and_defaults(tmp_path):
    scan(tmp_path).save(tmp_path / "toy.ckcat")
    padded = list(ckx.load_catalog(tmp_path / "toy.ckcat"))[1]
    gridwise, arguments = launched(padded, 64)
    assert arguments == {
        **{"Data": "fp16", "Extras": "Tuple(fp16)", "Rows": 64, "Depth": 32, "Padded": True},
        **{"Lanes": 64, "Descriptor": None, "How": "Set"},
    }
    assert launched(padded, 32)[1]["Lanes"] == 32
    assert gridwise.name == "GridwiseGemmToy"
    assert gridwise.kernels == ("toy_kernel", "toy_kernel_twice")
    assert class_of(padded).vocabulary.enums[gridwise.parameters[-1].type] == ("Set", "Accumulate")
    assert class_of(padded).kernels["toy_clear"] == ("Data",)


def test_lds_is_what_the_launched_kernel_declares_on_each_gpu(tmp_path):
    catalog = scan(tmp_path)
    assert catalog.instances["lds_bytes"].tolist() == sizes(catalog, "gfx90a") == AS_WRITTEN
    assert sizes(catalog, "gfx950") == [tile(8), tile(8), 2 * tile(8)]
    assert sizes(catalog, "gfx1201") == [tile(0, 32), tile(1, 32), None]
    assert sizes(catalog, "gfx1100") == sizes(catalog, "gfx908") == [None] * 3


@pytest.mark.parametrize(
    "edit",
    [
        (GRID, "constexpr index_t spare", "constexpr auto spare"),
        (GRID, "spare", "gap"),
        (GRID, "Bytes()", "SharedSize()"),
        (GRID, "#if defined(__gfx950__)", "#  ifdef __gfx950__ // the larger LDS"),
        (DEVICE, "Launch", "Start"),
    ],
)
def test_other_words_for_the_same_code_change_no_figure(tmp_path, edit):
    catalog = scan(tmp_path, edit)
    assert sizes(catalog, "gfx942") == AS_WRITTEN
    assert sizes(catalog, "gfx950")[0] == tile(8)


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        ((GRID, "spare = Padded", "spare = 2 * Padded"), [tile(0), tile(2), 2 * tile(0)]),
        ((GRID, "spare = Padded;", "spare = Padded; spare *= 2;"), [tile(0), tile(2), 2 * tile(0)]),
        ((GRID, "spare = Padded;", "spare = Padded; if(Rows) { int spare = 5; }"), AS_WRITTEN),
        ((GRID, "spare = Padded;", "spare = Padded; { int spare = 5; }"), AS_WRITTEN),
        ((GRID, "index_t spare = Padded", "bool spare = Padded * 4"), AS_WRITTEN),
        ((GRID, "spare = Padded", "spare = static_cast<bool>(Padded * 4)"), AS_WRITTEN),
        ((GRID, "spare = Padded", "spare = bool(Padded * 4)"), AS_WRITTEN),
        ((GRID, "spare = Padded", "spare = Padded && Rows"), AS_WRITTEN),
        ((GRID, "bool Padded", "index_t Padded"), [tile(0), tile(4), 2 * tile(0)]),
        ((GRID, "defined(__gfx950__)", "defined(TOY_CDNA)"), [tile(8), tile(8), 2 * tile(8)]),
        ((GRID, "    __shared__ float pong[words];\n", ""), [tile(0), tile(1), tile(0)]),
        ((GRID, "words > 0", "words > 9999"), [tile(0), tile(1), tile(0)]),
        ((DEVICE, "Base<64>", "Base<16>"), [tile(0, 16), tile(1, 16), 2 * tile(0, 16)]),
        ((SETTINGS, " || defined(__gfx942__)", ""), [None] * 3),
    ],
)
def test_a_real_change_gives_the_new_figure(tmp_path, edit, expected):
    assert sizes(scan(tmp_path, edit), "gfx942") == expected


def test_the_column_is_another_gpus_where_gfx942_has_no_kernel(tmp_path):
    catalog = scan(tmp_path, (SETTINGS, " || defined(__gfx942__)", ""))
    assert catalog.instances["lds_bytes"].tolist() == [tile(8), tile(8), 2 * tile(8)]


ON_GFX90A = "\n#ifdef __gfx90a__\n{}\n#else\n{}\n#endif\n"
GAP = "template <int N> constexpr int Gap() { return 0; }\n"
SPECIAL = "template <> constexpr int Gap<1>() "


@pytest.mark.parametrize(
    ("declared", "spare", "expected"),
    [
        (f"{GAP}{SPECIAL}{{{ON_GFX90A.format('return 2;', 'return 0;')}}}", "Gap<1>()", tile(2)),
        (GAP + ON_GFX90A.format(SPECIAL + "{ return 2; }", ""), "Gap<1>()", None),
        (
            f"struct Gap {{{ON_GFX90A.format(*(f'static const int n = {n};' for n in '20'))}}};",
            "Gap::n",
            tile(2),
        ),
    ],
)
def test_a_gpus_own_declaration_is_never_taken_for_the_hosts(tmp_path, declared, spare, expected):
    # The class's name is evaluated first, as the host would.
    name = f"std::string GetTypeString() const {{ return std::to_string({spare}); }}"
    catalog = scan(
        tmp_path,
        (GRID, "enum class Store", f"{declared}\nenum class Store"),
        (GRID, "spare = Padded", f"spare = {spare}"),
        (DEVICE, "struct Invoker", f"{name}\nstruct Invoker"),
    )
    assert sizes(catalog, "gfx90a")[0] == expected


def test_a_macro_that_another_header_defines_for_one_gpu_is_followed(tmp_path):
    macros = "#ifdef __gfx90a__\n#define GAP 2\n#else\n#define GAP 0\n#endif\n#define SPARE GAP\n"
    edits = (SETTINGS, "#if d", f"{macros}#if d"), (GRID, "spare = Padded", "spare = SPARE")
    catalog = scan(tmp_path, *edits)
    assert (sizes(catalog, "gfx90a")[1], sizes(catalog, "gfx942")[1]) == (tile(2), tile(0))


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        ((GRID, "spare = Padded", "spare = Elsewhere(Padded)"), [None] * 3),
        ((GRID, "Lanes * 4", "Lanes / (Padded - 1)"), [tile(0, -16), None, 2 * tile(0, -16)]),
        ((GRID, "spare = Padded;", "spare = 0; while(spare < 3) ++spare;"), [None] * 3),
        ((GRID, "Lanes * 4;", "Lanes * 4; } void Run() { __shared__ int more[9];"), [None] * 3),
        ((GRID, "spare = Padded;", "spare = Padded; ++spare;"), [None] * 3),
        ((GRID, "spare = Padded;", "spare = Padded; Widen(spare);"), [None] * 3),
        ((GRID, "spare = Padded;", "spare = Padded; auto& same = spare; same = 2;"), [None] * 3),
        ((GRID, "Lanes * 4;", f"Gap(Data{{}}); }} {OVERLOADS}"), [None] * 3),
        ((GRID, "Lanes * 4", "Bytes()"), [None] * 3),
        ((DEVICE, "if constexpr(Pipe == Pipeline::twice)", "if(arg.fast)"), [None] * 3),
        ((DEVICE, "single = Pipe == Pipeline::single", "single = Ask()"), [*AS_WRITTEN[:2], None]),
        ((DEVICE, "get_warp_size() == 64", "arg.wide"), [None] * 3),
        (
            (DEVICE, "float Run(const Argument& arg) {", f"{FAN_OUT} float Run() {{ Step0();"),
            [None] * 3,
        ),
        ((DEVICE, "struct Invoker", "struct Runner"), [None] * 3),
    ],
)
def test_what_cannot_be_evaluated_has_no_figure(tmp_path, edit, expected):
    assert sizes(scan(tmp_path, edit), "gfx942") == expected


def test_descriptors_of_an_unknown_make_leave_the_arguments_but_no_figure(tmp_path):
    helper = tmp_path / DESCRIPTOR_HEADERS[1]
    helper.parent.mkdir(parents=True)
    helper.write_text("auto make_naive_tensor_descriptor() { return wider(); }")
    catalog = scan(tmp_path)
    assert sizes(catalog, "gfx942") == [None] * 3
    assert launched(next(iter(catalog)), 64)[1]["Depth"] == 32


def test_an_edited_ck_keeps_the_figures_that_the_edit_does_not_touch(new, tmp_path):
    root, library = tree("2026-05"), "library/src/tensor_operation_instance/gpu"
    for part in ("include/ck", "library/include", f"{library}/grouped_conv2d_fwd"):
        shutil.copytree(root / part, tmp_path / part)

    def edited(before, after):
        headers = [p for p in (tmp_path / "include").rglob("*.hpp") if before in p.read_text()]
        assert headers
        for path in headers:
            path.write_text(path.read_text().replace(before, after))

    edited("conv_N_per_block_", "images_in_block_")
    edited("constexpr index_t ABlockLdsExtraM", "constexpr auto ABlockLdsExtraM")
    catalog = ckx.scan(tmp_path)
    before = occupancy(new, "MI355X").loc[catalog.instances.index]
    assert before["lds_bytes"].count() > 1500
    assert occupancy(catalog, "MI355X").equals(before)
    bundled = {(one.name, one.header): one.launched for one in library_of(new).classes}
    assert all(one.launched == bundled[one.name, one.header] for one in library_of(catalog).classes)
