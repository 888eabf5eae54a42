import json
import os
import re

import pytest

import ck_explorer as ckx
from ck_explorer.api.describe import ConvDescription, GemmDescription
from ck_explorer.catalog.catalog import name_index_of
from ck_explorer.reflect.families import family_of, instruction_of
from ck_explorer.reflect.names.logged_name import read_name
from tests.description.samples import NAME, ROW, SIGNATURE, XDL, first, of_every_class, square
from tests.outside import tree

UNIVERSAL = (
    "DeviceGemmXdlUniversal<Default, RCR> BlkSize: 256, BlkTile: 128x128x128, WaveTile: 32x32, "
    "WaveMap: 2x2, VmemReadVec: 16x16, BlkGemmPipelineScheduler: Intrawave, "
    "BlkGemmPipelineVersion: v3, BlkGemmPipelinePrefetchStages: 2"
)


def test_a_name_that_many_print_shows_them_all_and_how_to_narrow_down(old):
    description = ckx.describe(NAME, old)
    assert len(description.instances) == 34
    for text in (description.detailed(), description._repr_html_()):
        assert all(instance.id in text for instance in description.instances)
        assert "ALayout" in text and "spatial_dim=" in text
    with pytest.raises(ckx.InputError, match="stands for 34 instances"):
        _ = description.instance
    call = re.search(r"describe\(text.*?\)", description.detailed())[0]
    narrowed = eval(call, {"describe": ckx.describe, "text": NAME, "catalog": old})
    assert narrowed.instance == description.instances[0]


@pytest.mark.parametrize("catalog", ["2024-10", None])
def test_no_two_candidates_look_alike_in_the_table(catalog):
    description = ckx.describe(NAME, catalog)
    rows = re.findall(r"^[0-9a-f]{12}  (.*)", description.detailed(), re.M)
    assert len(set(rows)) == len(description.instances)


def test_a_signature_leaves_one_with_its_header_and_line(old):
    description = ckx.describe(NAME, old, **SIGNATURE)
    assert isinstance(description, ConvDescription)
    assert len(description.instance.args) == 49
    for text in (str(description), description._repr_html_()):
        assert "device_grouped_conv_fwd_xdl_instance.hpp:104" in text


def test_the_eights_of_a_name_are_vector_widths():
    told = ckx.describe(NAME.replace("256, 128", "256, 384")).to_dict()["kernels"][0]["params"]
    assert len(told) == 15
    assert told["ABlockTransferSrcScalarPerVector"] == 8 and "AK1" not in told


def test_a_name_from_before_an_appended_field_is_renamed_not_gone(old):
    name = f"{XDL}<64, 64, 32, 16, Filter1x1Pad0, 32, 32, 2, 1, 4, 4, 4, 1, 1>"
    description = ckx.describe(name, old, spatial_dim=2, data_type="fp32", layout="NHWGC")
    assert description.instance.type_string == name.replace("1, 1>", "1, 1, 1>")
    assert "another CK version" in str(description)
    assert description.instance.type_string in str(description)


def test_labels_and_the_ported_suffix_do_not_change_the_instance(old):
    instance = first(old, template=f"{XDL}_V3", scheduler="Interwave", pipeline_version="v1")
    name = instance.type_string
    expected = ckx.describe(name, old).instances
    assert instance in expected
    for other in (re.sub(r"BlkGemm\w+: ", "", name), name.replace("V3<", "V3_WmmaPorted<")):
        assert other != name
        assert ckx.describe(other, old).instances == expected


@pytest.mark.parametrize("catalog", ["2024-10", "2026-05", None])
def test_cpp_is_written_for_every_candidate_of_a_gemm_name(catalog):
    description = ckx.describe(UNIVERSAL, catalog)
    kinds = {(one.template, one.traits.tensor_types) for one in description.instances}
    assert ("DeviceGemm_Xdl_CShuffleV3", ("fp8", "fp8", "bf16")) in kinds
    declarations = description.cpp().split("\nusing ")[1:]
    for declaration, instance in zip(declarations, description.instances, strict=True):
        assert re.findall(r"/\* (\w+) \*/", declaration) == list(instance.params)
    assert ckx.describe(description.cpp(), catalog).instances == description.instances


def test_a_pasted_row_is_labelled_and_its_open_names_are_shown_as_open(old):
    description = ckx.describe(ROW, old)
    (kernel,) = description.to_dict()["kernels"]
    assert kernel["open"]["ConvForwardSpecialization"] == "ConvSpec"
    assert kernel["params"]["ADataType"] == "fp16" and kernel["params"]["GemmSpec"] == "MNKPadding"
    assert kernel["id"] is None
    assert square(old).id in [place["id"] for place in kernel["defined"]]
    assert "Input Layout: open (ALayout)" in description.detailed()
    assert "Convolution specialization: open (ConvSpec)" in description.detailed()
    assert all(f"  {name} = " in description.explain(glossary=True) for name in kernel["params"])
    assert re.search(r"ALayout is open: .* have .*NHWGC", str(description))
    assert ckx.describe(description.cpp(), old).detailed() == description.detailed()
    assert ckx.describe(ROW, old, **SIGNATURE, specialization="Default").instance == square(old)


def test_several_rows_are_each_described(old):
    description = ckx.describe(ROW + ROW.replace("256, 128, 128", "256, 128, 64") + ">;", old)
    assert [one.params["NPerBlock"] for one in description.instances] == [128, 64]
    assert "NPerBlock: 128, 64" in description.detailed()
    assert description.detailed().count("Thread block size") == 2
    assert description.explain().count("Tile. A workgroup") == 2


@pytest.mark.parametrize("name", ["2024-10", "2026-05"])
def test_whole_files_of_the_library_lead_to_their_instances(name):
    root, catalog = tree(name), ckx.load_catalog(name)
    rows = catalog.filter(operation=["conv", "gemm"]).registrations
    rows = rows[~rows["file"].str.contains("explicit")]
    for file in rows["defined_in"].drop_duplicates().sample(6, random_state=3):
        kernels = ckx.describe((root / file).read_text(), catalog).to_dict()["kernels"]
        found = {place["id"] for kernel in kernels for place in kernel["defined"]}
        assert found >= set(rows["id"][rows["defined_in"] == file]), file


def test_every_bundled_catalogue_is_asked_and_those_that_answer_are_named(old, new):
    assert ckx.describe(square(old).id).catalogs == ("2026-05", "2024-10")
    assert ckx.describe(first(new, compute_type="tf32").id).catalogs == ("2026-05",)
    gone = first(old, template="DeviceGroupedConvBwdWeight_Wmma_CShuffle")
    assert ckx.describe(gone.id).catalogs == ("2024-10",)
    with pytest.raises(ckx.InputError, match="2024-10 has it"):
        ckx.describe(gone.id, new)


def test_a_kernel_whose_class_grew_is_one_candidate_not_two(old):
    columns = {**SIGNATURE, "fused_op": "PassThrough"}
    instance = first(old, template=f"{XDL}_V3", pipeline_version="v4", **columns)
    description = ckx.describe(instance.type_string, **columns)
    assert description.instance.args[:48] == instance.args
    assert f"In 2024-10 it is {instance.id}" in str(description)


def test_a_log_line_is_read_with_its_split(old):
    line = f"Perf:   0.1 ms, 1 TFlops, 2 GB/s, {NAME}, SplitK 4\r\n"
    description = ckx.describe(line, old, **SIGNATURE)
    assert description.instance == square(old)
    assert "split-K 4" in str(description)


def test_an_unknown_name_tells_its_fields_and_the_nearest(old):
    description = ckx.describe(NAME.replace("256, 128", "256, 160"), old)
    assert description.instances == () and description.catalogs == ()
    assert "Data tile size: 160×128×32" in description.detailed()
    assert f"Nearest, in 2024-10: {NAME}" in description.detailed()
    for ask in (
        description.cpp,
        description.instance_string,
        lambda: ckx.lint("DeviceX<1>", "MI300X"),
    ):
        with pytest.raises(ckx.InputError, match="stands for no instances"):
            ask()


@pytest.mark.parametrize(
    "name",
    [
        "DeviceGroupedConvFwdTurbo_Wmma<256, 128, 128, 32, Default, 16, 16>",
        "DeviceGroupedConvBwdWeightTurbo_Xdl<256, 128, 128, 32, Default>",
        "DeviceGemmTurbo_Dl<256, 128, 128>",
    ],
)
def test_the_nearest_are_of_the_same_family_and_instruction(name):
    offered = re.findall(r"^Nearest.*?: (.*)", ckx.describe(name).detailed(), re.M)
    classes = [read_name(name).template, *(read_name(text).template for text in offered)]
    assert offered and len({(family_of(one), instruction_of(one)) for one in classes}) == 1


@pytest.mark.parametrize(
    "name",
    [
        "grouped_conv_forward_fp16_2d_64x128x32_mem",
        "gemm_fp16_rcr_compv3_cshuffle_intrawave_128x128x32",
        "DeviceGroupedConvBwdData_Dpp<256, 128, 128>",
    ],
)
def test_a_kernel_with_no_kin_has_no_nearest(name, new):
    assert "Nearest" not in ckx.describe(name).detailed()
    assert name_index_of(new).nearest(name) == []


def test_ck_tile_names_are_described_from_their_fields():
    string = (
        "GroupedConvolutionBackwardWeightKernel<3,Default,NDHWGC,GKZYXC,EmptyTuple,NDHWGK,2,4,8,1,"
        "0,0,128,64,32,2,1,1,32,32,16,bf16,fp16,MEMORY,Interwave,0,1,fp32,fp32,tuple(fp32),Scale>"
    )
    description = ckx.describe(string)
    assert description.brief() == "3D Backward Weight convolution"
    assert description.instance_string() == string
    for line in ("Tensor Type: FP16", "Weight Type: FP32", "Output Type: BF16", "iterations: 2×2"):
        assert line in description.detailed()
    assert "CK Tile pipeline MEMORY" in description.explain()
    sweep = ckx.describe("grouped_conv_forward_fp16_2d_64x128x32_mem")
    assert "64×128×32" in sweep.detailed() and "CK Tile" in sweep.detailed()


def test_the_gemm_inside_an_explicit_convolution_is_described_and_found(new):
    convolution = first(new, template="DeviceGroupedConvBwdWeight_Explicit", instruction="wmma")
    cpp = ckx.describe(convolution).cpp()
    description = ckx.describe(cpp[cpp.index("/* DeviceGemmV3Op */") :], new)
    assert isinstance(description, GemmDescription)
    assert re.search(f"the GEMM inside .*{convolution.id}", str(description))


@pytest.mark.parametrize("name", ["2024-10", "2026-05"])
def test_cpp_and_strings_lead_back_to_the_instance(name):
    """A sample of every class. With CK_EVERY_INSTANCE set, all of them."""
    catalog = ckx.load_catalog(name)
    count = len(catalog) if os.environ.get("CK_EVERY_INSTANCE") else 3
    for instance in of_every_class(catalog, count):
        description = ckx.describe(instance)
        assert ckx.describe(description.cpp()).instances == (instance,)
        assert instance in ckx.describe(description.instance_string(), catalog).instances


def test_descriptions_are_plain_data(old):
    data = json.loads(json.dumps(ckx.describe(NAME, old, spatial_dim=1).to_dict()))
    assert (data["version"], data["catalogs"], len(data["kernels"])) == (1, ["2024-10"], 3)
    kernel = data["kernels"][0]
    assert kernel["params"] == dict(old[kernel["id"]].params)
    assert kernel["type_string"] == NAME


@pytest.mark.parametrize(
    ("arguments", "columns", "message"),
    [
        ((None,), {}, "Cannot describe a NoneType"),
        ((NAME.encode(),), {}, "Cannot describe a bytes"),
        (("",), {}, "There is no kernel in ''"),
        (("hello",), {}, "There is no kernel in 'hello'. Give an Instance"),
        (("0123456789ab",), {}, "has the id 0123456789ab"),
        ((NAME, 7), {}, "Give a Catalog"),
        ((NAME, "2019"), {}, "no catalogue '2019'"),
        ((NAME,), {"colour": 1}, "Unknown column 'colour'"),
        ((NAME,), {"data_type": "fp17"}, "Unknown data_type"),
        ((ROW,), {"data_type": "fp64"}, "with data_type='fp64' has these arguments"),
        ((f"{NAME}\n{UNIVERSAL}",), {}, "2 kernel names"),
    ],
)
def test_bad_input_names_its_cause(arguments, columns, message):
    with pytest.raises(ckx.InputError, match=re.escape(message)):
        ckx.describe(*arguments, **columns)


OLD_NAME = (
    "DeviceGroupedConvFwdMultipleD_Xdl_CShuffle<64, 64, 32, 16, Default, 32, 32, 2, 1, 4, 4, 1, 1>"
)


def test_a_layout_without_groups_narrows_a_name_but_not_a_filter(new):
    wanted = ckx.describe(OLD_NAME, layout="NHWGC").instances
    description = ckx.describe(OLD_NAME, layout="NHWC")
    assert description.instances == wanted != ()
    assert "NHWC is taken for NHWGC" in repr(description)
    assert set(new.find(OLD_NAME, layout="nhwc").instances["input_layout"]) == {"NHWGC"}
    assert set(new.filter(layout="NHWC").instances["input_layout"]) == {"NHWC"}
    assert "Without the columns it fits" in repr(ckx.describe(OLD_NAME, data_type="s8"))


@pytest.mark.parametrize(
    ("before", "after", "opened"),
    [
        (
            "template <class T> struct A { using E = typename Of<T>::Default; using In = E;",
            "};",
            "E",
        ),
        (
            "template <class F32> class A { public: int f() { return 1; } using In = F32;",
            "};",
            "F32",
        ),
        ("template <class T> void f() { using In = typename T::Element;", "}", "In"),
        (
            "template <class F32> struct A { template <class U> using Id = U; using In = Id<F32>;",
            "",
            "F32",
        ),
        ("template <class F32> struct A {}; using In = F32;", "", None),
    ],
)
def test_aliases_inside_a_template_leave_its_parameters_open(new, before, after, opened):
    instance = next(iter(new.filter(direction="forward", data_type="fp16", instruction="xdl")))
    using = ckx.describe(instance).cpp().partition("\n\n")[2]
    using = using.replace("/* ADataType */ ck::half_t", "In")
    (kernel,) = ckx.describe(f"{before}\n{using}{after}", new).to_dict()["kernels"]
    assert kernel["open"] == ({"ADataType": opened} if opened else {})
