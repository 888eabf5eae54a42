import re
from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ck_explorer as ckx
from ck_explorer.reflect.paste.declarations import write_declarations
from tests.description.samples import ROW, first, of_every_class, seeded, square
from tests.outside import tree

GAPS = st.sampled_from(["", " ", "\n\t", " /* a, <b> */ ", " // c > d;\n"])


def test_names_are_qualified_and_arguments_labelled(old):
    cpp = ckx.describe(square(old)).cpp()
    assert cpp.startswith('#include "ck/tensor_operation/gpu/device/impl/device_grouped_conv_fwd')
    for argument in (
        "/* ALayout */ ck::tensor_layout::convolution::NHWGC,",
        "/* DsLayout */ ck::Tuple<>,",
        "/* ADataType */ ck::half_t,",
        "/* GemmSpec */ ck::tensor_operation::device::GemmSpecialization::MNKPadding,",
        "/* ABlockTransferSrcAccessOrder */ ck::Sequence<1, 0, 2>,",
        "/* LoopSched */ ck::LoopScheduler::Default,",
        "/* NumGroupsToMerge */ 1>;",
    ):
        assert f"\n    {argument}\n" in cpp


def test_a_short_name_with_two_meanings_gets_the_right_one(old):
    reducing = ckx.describe(first(old, template="DeviceGemmReduce_Xdl_CShuffle")).cpp()
    assert "ck::Tuple<ck::reduce::Add, ck::reduce::Add>" in reducing
    assert "ck::Tuple<float*, float*>" in reducing
    assert "element_wise::Add," in ckx.describe(first(old, fused_op="Add")).cpp()
    assert (
        "element_wise::Max," in ckx.describe(square(old).replace(AElementwiseOperation="Max")).cpp()
    )


def test_open_names_become_template_parameters(old):
    cpp = ckx.describe(ROW.replace("S<4, 64", "S<Rows + 1, 64"), old).cpp()
    head = re.search("template <(.*)>\nusing", cpp)[1].split(", ")
    assert {"ck::index_t NDimSpatial", "typename ALayout", "ck::index_t Rows"} <= set(head)
    assert "ck::tensor_operation::device::ConvolutionForwardSpecialization ConvSpec" in head
    assert len(head) == 7 and "ck::Sequence<Rows + 1, 64, 1>" in cpp


@pytest.mark.parametrize("name", ["2024-10", "2026-05"])
def test_the_scanner_resolves_what_is_written_against_cks_own_headers(name, tmp_path):
    (tmp_path / "include").symlink_to(tree(name) / "include")
    folder = tmp_path / "library/src/tensor_operation_instance/gpu/written"
    folder.mkdir(parents=True)
    (tmp_path / "library/include").symlink_to(tree(name) / "library/include")
    instances = list(of_every_class(ckx.load_catalog(name), 1))
    for instance in instances:
        (folder / f"{instance.id}.cpp").write_text(
            '#include "ck/library/tensor_operation_instance/add_device_operation_instance.hpp"\n'
            f"{write_declarations([instance])}"
            "namespace ck::tensor_operation::device::instance {\n"
            f"void add_device_{instance.id}(std::vector<int>& instances) {{\n"
            f"add_device_operation_instances(instances, std::tuple<Kernel_{instance.id}>{{}}); }}}}"
        )
    scanned = ckx.scan(tmp_path)
    # The made-up folder has no CMake files, which the scan reports.
    assert scanned.skipped["file"].str.endswith("CMakeLists.txt").all()
    assert set(scanned) == set(instances)


@cache
def samples():
    return [
        one for name in ("2024-10", "2026-05") for one in of_every_class(ckx.load_catalog(name), 1)
    ]


@seeded
@given(st.data())
def test_any_variant_in_any_spacing_reads_back(data):
    instance = samples()[data.draw(st.integers(0, len(samples()) - 1))]
    numbers = [name for name, value in instance.params.items() if type(value) is int]
    changed = st.dictionaries(st.sampled_from(numbers), st.integers(-9, 2**31 - 1), max_size=4)
    variant = instance.replace(**data.draw(changed))
    before, after = data.draw(GAPS), data.draw(GAPS)
    includes, _, declaration = write_declarations([variant]).partition("\n\n")
    declaration = re.sub("[<,>]|::", lambda mark: before + mark[0] + after, declaration)
    assert ckx.describe(f"{includes}\n{declaration}").instance == variant
