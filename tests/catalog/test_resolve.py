"""Any text to instances: names that are cut or joined, and symbols that are cut or foreign."""

import pytest

import ck_explorer as ckx
from ck_explorer.catalog.catalog import name_index_of
from ck_explorer.catalog.resolve import TextKind, resolve
from ck_explorer.reflect.names.demangled_length import demangled_length
from ck_explorer.reflect.names.demangling import demangle
from ck_explorer.report.resolution import resolution_note
from tests.description.samples import NAME, ROW, XDL, first
from tests.outside import shared, truth

pytestmark = pytest.mark.filterwarnings("ignore:The (symbol|name) is cut short")
UNIVERSAL = "DeviceGemmXdlUniversal<Default, RCR> BlkSize: 256, BlkTile: 128x128x128, WaveTile: 32x"
MOE = "moe_ck2stages_gemm1_256x32x64x128_1x4_TypeCast_v1_Nswizzle0_Quant0_MulRoutedWeight0_silu_"


def reported(name):
    return shared(f"faults/inputs/{name}.txt").read_text(encoding="utf-8")


def beginning(catalog, start, end=""):
    names = catalog.instances["type_string"].astype("string").fillna("")
    return set(names.index[names.str.startswith(start) & names.str.endswith(end)])


@pytest.mark.parametrize(
    ("text", "kind", "count"),
    [
        ("19ffcb0cdbfd", TextKind.ID, 1),
        ("0123456789ab", TextKind.ID, 0),
        (f"Perf: 0.1 ms, {NAME}", TextKind.NAME, 34),
        ("forward fp16", TextKind.NONE, 0),
    ],
)
def test_each_kind_of_text_is_told_apart(old, text, kind, count):
    found = resolve(text, name_index_of(old))
    assert (found.kind, len(found.ids), found.mask.sum()) == (kind, count, count)
    assert resolution_note(found, old.name)


def test_find_and_describe_agree_on_cpp(old):
    (kernel,) = ckx.describe(ROW, old).to_dict()["kernels"]
    assert set(old.find(ROW).instances.index) == {place["id"] for place in kernel["defined"]}


def test_the_words_beside_a_name_are_kept(old):
    assert resolve(f"bf16 {NAME}+4 NHWGC", name_index_of(old)).rest == "bf16 NHWGC"


@pytest.mark.parametrize("text", ["{} bf16", "BF16 {}", "{}, data_type=bf16", "{} bf16 bf61"])
def test_a_value_beside_a_name_narrows_it_and_no_word_is_dropped(old, text):
    description = ckx.describe(text.format(NAME), old)
    assert description.instances == tuple(old.find(NAME, data_type="bf16"))
    assert ("bf61" in repr(description)) == ("bf61" in text)


@pytest.mark.parametrize("cut", ["", "...", " ...>", "…", "   0.31 ms"])
def test_a_cut_name_means_the_names_that_begin_so(old, cut):
    text = NAME.removesuffix(" 1, 1>") + cut if "ms" not in cut else NAME[:-4] + cut
    assert len(old.find(text)) == len(ckx.describe(text, old).instances) == 34


@pytest.mark.parametrize(
    ("text", "start", "end"),
    [
        (f"{XDL}<256, 128, 1", f"{XDL}<256, 128, 1", ""),
        (f"{XDL}<256,128,...,8,1,1,1>", f"{XDL}<256, 128,", "8, 1, 1, 1>"),
        (f"{XDL}_V3_Larg...", f"{XDL}_V3_Larg", ""),
        (f"{XDL[:-6]}...", XDL[:-6], ""),
        (UNIVERSAL, UNIVERSAL, ""),
    ],
)
def test_a_name_can_be_cut_anywhere(old, text, start, end):
    assert set(old.find(text).instances.index) == beginning(old, start, end)


def test_a_cut_name_of_a_renamed_class_is_found(old):
    text = "DeviceGroupedConvFwdMultipleD_Xdl_CShuffle<256, 128, 128, 32, Default,"
    found = resolve(text, name_index_of(old))
    assert set(found.ids) == beginning(old, f"{XDL}<256, 128, 128, 32, Default,")
    assert not found.is_exact


def test_a_shortened_name_from_a_report(new):
    text = reported("18_short_name")
    assert len(new.find(text)) == len(ckx.describe(text).instances) == 162


def test_a_cut_symbol_keeps_the_length_of_its_function(new):
    text = reported("16_cut_symbol")
    assert len(new.find(text)) == len(ckx.describe(text).instances) == 1940


def test_a_symbol_of_an_old_ck_keeps_its_instruction(old, new):
    for catalog in (old, new):
        assert set(catalog.find(reported("17_old_symbol")).instances["instruction"]) == {"wmma"}


def test_aiters_catalogue_answers_for_its_symbols_and_names():
    description = ckx.describe(reported("02_aiter_symbol"))
    assert (description.instance.id, description.catalogs) == ("de2350963966", ("aiter-2026-08",))
    assert ckx.describe(f"{MOE}B16_B16_B16").instance.traits.tile_dims.n == 64
    assert len(ckx.describe(MOE).instances) > 1
    moe = ckx.describe(f"{MOE}B16_B16_B16")
    assert ckx.describe(moe.cpp()).instance == moe.instance


def test_an_moe_name_that_no_catalogue_has_states_its_fields():
    name = MOE.replace("32x64x128", "48x96x64") + "F8_I4_B16"
    (kernel,) = ckx.describe(name).to_dict()["kernels"]
    stated = {"Stage": 1, "MPerBlock": 48, "NPerBlock": 96, "WeiDataType": "s4"}
    assert kernel["params"].items() >= stated.items()


@pytest.mark.parametrize("catalog", [None, "2024-10", "2026-05", "aiter-2026-08"])
def test_an_moe_symbol_has_its_own_class_and_tile(catalog):
    (kernel,) = ckx.describe(reported("01_moe_symbol"), catalog).to_dict()["kernels"]
    assert kernel["template"] == "DeviceMoeGemmBlockScale"
    assert [kernel["params"][f"{axis}PerBlock"] for axis in "MNK"] == [32, 128, 256]


def test_an_moe_symbol_leads_to_aiters_instance():
    text = reported("01_moe_symbol").replace("32, 128, 256, 16, 16, 16, 16, 2, 2", "32, 128, 128")
    text = text[: text.index("32, 128, 128") + len("32, 128, 128, ")] + "16, ..."
    found = ckx.describe(text).instances
    assert {(one.template, one.params["KPerBlock"]) for one in found} == {
        ("DeviceMoeGemmBlockScale", 128)
    }


def test_no_label_is_borrowed_from_an_unrelated_class(new):
    text = reported("01_moe_symbol").replace("GridwiseMoeGemmBlockScale", "GridwiseMoeGemmNovel")
    assert name_index_of(new).match(text).traits == {}


def test_every_kernel_on_a_line_is_described():
    description = ckx.describe(reported("08_bwd_line"))
    kernels = description.to_dict()["kernels"]
    assert [one["template"] for one in kernels] == ["FmhaBwdOGradDotOKernel", "FmhaBwdDQDKDVKernel"]
    for text in (repr(description), description.explain(), description._repr_html_()):
        assert all(one["template"] in text for one in kernels)


@pytest.mark.parametrize(
    "key",
    [
        "1024-14-14-1x1-512-27-27-1024-0x0-2x2-1x1-0-NHWC-NHWC-NHWC-FP16-B",
        "2x1024x12x12x1x3x3x1x512x128x0x0x0x2x2x0x1x1x0x0x1xNHWCxFP16xB",
    ],
)
def test_a_key_beside_a_name_narrows_it(new, key):
    name = first(new, direction="backward_data", layout="NHWGC", data_type="fp16").type_string
    wanted = new.find(name, layout="NHWC", data_type="fp16", fused_op="PassThrough")
    assert 0 < len(wanted) < len(new.find(name))
    assert list(new.find(f"{key}=ConvHipImplicitGemmGroupBwdXdlops:{name}")) == list(wanted)


def test_a_name_of_pytorch_inductor_is_a_whole_instance():
    instance = ckx.describe(reported("19_inductor_name")).instance
    traits = instance.traits
    assert instance.template == "DeviceGemmMultiD_Xdl_CShuffle_V3"
    assert (traits.data_type, traits.layout) == ("fp16", ("RowMajor", "ColumnMajor", "RowMajor"))
    assert (traits.tile_dims.m, traits.tile_dims.n, traits.tile_dims.k) == (128, 128, 64)
    assert (traits.pipeline_scheduler, traits.pipeline_version) == ("Intrawave", "v3")
    with pytest.raises(ckx.InputError, match="cut short"):
        ckx.describe(reported("19_inductor_name")[:400])


def test_inductors_name_of_a_convolution_leads_to_the_librarys_instance(new):
    """Only the order of the fields counts, and the names of those that hold lists."""
    instance = first(new, template=f"{XDL}_V3", fused_op="PassThrough", compute_type="default")
    words = ["ck_device_grouped_convolution_fwd_multiple_abd_xdl_c_shuffle_v3"]
    for name, value in instance.params.items():
        field = (
            name.lower().replace("_", "").replace("blkgemmpipelinever", "blockgemmpipelineversion")
        )
        text = str(value).removeprefix("Seq(").removesuffix(")").replace(",", "x")
        words.append(f"K{field}V{text.replace('EmptyTuple', '')}")
    assert ckx.describe("_".join(words), new).instance == instance


@pytest.mark.parametrize("form", ["NS1_IS{0}_S{0}_EE", "NS1_IJS{0}_S{0}_S{0}_EEE"])
def test_a_symbol_that_demangles_to_huge_text_is_refused(new, form):
    levels = "".join(form.format(digit) for digit in "23456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")
    symbol = f"_ZN2ck8kernel_xINS_1PIiiEE{levels}EEvv"
    assert len(demangle(symbol.replace(levels, levels[: levels.index("NS1_", 60)]))) > 500
    with pytest.raises(ckx.InputError, match="demangled"):
        ckx.describe(symbol)
    assert name_index_of(new).match(symbol).kind == "unknown"
    assert demangle(symbol) is demangle(symbol[2:].removesuffix("vv")) is None


def test_the_estimate_of_a_real_symbols_length_is_close():
    for row in truth("symbols", "2026-05"):
        for symbol in row["symbols"]:
            assert 1 <= demangled_length(symbol) / len(demangle(symbol)) <= 2.5
