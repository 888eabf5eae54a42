"""Scans of a small, made-up aiter checkout."""

import pytest

import ck_explorer as ckx
from ck_explorer.catalog.aiter_kernels import BACKENDS
from ck_explorer.catalog.catalog import library_of
from ck_explorer.cli import main

FOLDER = "csrc/ck_gemm_a8w8_bpreshuffle"
TABLE = f"{FOLDER}/gemm_a8w8_bpreshuffle_common.py"
NAME = "a8w8_bpreshuffle_256x32x64x512_16x16_16x16_32x8x1_32x8x1_1x32x1x8_8x8x1_1x2_intrawave_v1"
FIELDS = """BLOCK_SIZE MPerBLOCK NPerBLOCK KPerBLOCK AK1 BK1 MPerXDL NPerXDL WAVE_MAP_M WAVE_MAP_N
ABLOCK_TRANSFER BBLOCK_TRANSFER CSHUFFLE_MX_PER_WAVE_PERSHUFFLE CSHUFFLE_NX_PER_WAVE_PERSHUFFLE
CBLOCK_TRANSFER CBLOCK_SPV PIPELINE_Sched PIPELINE_VERSION"""
CK = """
#pragma once
namespace ck {
template <int... Is> struct Sequence {};
enum struct BlockGemmPipelineScheduler { Intrawave, Interwave };
enum struct BlockGemmPipelineVersion { v1, v2 };
namespace tensor_operation { namespace device {
enum struct GemmSpecialization { Default, MNKPadding };
template <typename ADataType, typename CDataType, typename CElementwiseOperation,
          GemmSpecialization GemmSpec, int MPerBlock, int NPerBlock, int KPerBlock, int NXdlPerWave,
          BlockGemmPipelineVersion BlkGemmPipelineVer, int Depth = KPerBlock / 64>
struct DeviceGemmToy_Xdl_BPreshuffle {};
}}}
"""
WRAPPER = """
#ifdef USE_ROCM
#include <torch/extension.h>
#include "ck/ck.hpp"
struct Scaled {};
template <typename Scale, typename Out, int Threads, int M, int N, int K, int A1, int B1, int XM,
          int XN, int MapM, int MapN, typename A, typename B, int SM, int SN, typename C,
          typename V, ck::BlockGemmPipelineScheduler S, ck::BlockGemmPipelineVersion P, auto Spec>
using DeviceGemmHelperToy = ck::tensor_operation::device::DeviceGemmToy_Xdl_BPreshuffle<
    ck::f8_t, Out, Scaled, Spec, M, N, K, MapN, P>;
#endif
"""


def row(m=32, map_n="2", version="1"):
    lists = "[32, 8, 1], [32, 8, 1], 1, 2, [1, 32, 1, 8], [8, 8, 1]"
    sizes = f"256, {m}, 64, 512, 16, 16, 16, 16, 1, {map_n}"
    return f"kernelInstance({sizes}, {lists}, 'Intrawave', PIPELINE_VERSION={version})"


def checkout(root, *rows, fields=FIELDS, ck="3rdparty/composable_kernel"):
    """Its rows begin on line 22."""
    declared = "".join(f"    {name}: int\n" for name in fields.split())
    listed = "".join(f"    {each},\n" for each in rows or [f"7: {row()}"])
    run = f"open({str(root / 'ran')!r}, 'w')"
    files = {
        TABLE: f"{run}\nclass kernelInstance:\n{declared}kernels_list = {{\n{listed}}}\n",
        f"{FOLDER}/include/gemm_a8w8_bpreshuffle_common.cuh": WRAPPER,
        f"{ck}/include/ck/ck.hpp": CK,
        "aiter/configs/a8w8_bpreshuffle_tuned_gemm.csv": "gfx,libtype,kernelName\n"
        f"gfx950,ck,{NAME}\ngfx950,flydsl,fly_1\ngfx950,flydsl,fly_2\ngfx942,,_ZN5aiter\n",
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def test_a_row_becomes_an_instance_for_each_output_type_and_padding(tmp_path):
    catalog = ckx.scan(checkout(tmp_path, f"7: {row()}", f"8: {row(m=64)}"))
    assert (len(catalog), len(catalog.skipped)) == (8, 0)
    (one,) = catalog.find(NAME, output_type="bf16", gemm_padding="MNKPadding")
    assert one.args == ("fp8", "bf16", "Scaled", "MNKPadding", 32, 64, 512, 2, "v1", 8)
    place = catalog.registrations.set_index("id").loc[one.id]
    assert place[["function", "index", "defined_in", "line"]].tolist() == [NAME, 7, TABLE, 22]
    assert not (tmp_path / "ran").exists()


def test_a_saved_scan_keeps_its_names_and_no_path_of_the_checkout(tmp_path):
    ckx.scan(checkout(tmp_path / "aiter")).filter(output_type="fp16").save(tmp_path / "a.ckcat")
    saved = ckx.load_catalog(tmp_path / "a.ckcat")
    assert len(saved.find(NAME)) == 2
    assert library_of(saved).classes[0].vocabulary.headers["Scaled"].startswith(FOLDER)


def test_the_wins_of_each_back_end_are_counted(tmp_path):
    wins = library_of(ckx.scan(checkout(tmp_path))).extras[BACKENDS]
    assert wins[["arch", "backend", "wins"]].values.tolist() == [
        ["gfx942", "asm", 1],
        ["gfx950", "ck", 1],
        ["gfx950", "flydsl", 2],
    ]


@pytest.mark.parametrize("bad", [row(map_n="compute()"), row(version="9"), "kernelInstance(1)"])
def test_a_row_that_cannot_be_read_is_reported_and_costs_no_other(tmp_path, bad):
    catalog = ckx.scan(checkout(tmp_path, f"0: {bad}", f"1: {row()}"))
    assert len(catalog) == 4
    assert catalog.skipped[["file", "line"]].values.tolist() == [[TABLE, 22]]


@pytest.mark.parametrize(("more", "reason"), [(" STAGES", "STAGES"), (" (", "not valid Python")])
def test_a_table_of_another_form_gives_no_instance(tmp_path, more, reason):
    catalog = ckx.scan(checkout(tmp_path, fields=FIELDS + more))
    assert len(catalog) == 0
    assert reason in catalog.skipped["reason"].item()


def test_the_user_can_name_the_ck(tmp_path, capsys):
    root = checkout(tmp_path / "aiter", ck="../mine")
    with pytest.raises(ckx.InputError, match=r"git submodule update.*ck="):
        ckx.scan(root)
    assert "on the headers of mine" in repr(ckx.scan(root, ck=tmp_path / "mine"))
    assert main(["scan", str(root), "--ck", str(tmp_path / "mine")]) == 0
    assert "4 instances" in capsys.readouterr().out
    with pytest.raises(ckx.InputError, match="only for an aiter checkout"):
        ckx.scan(tmp_path / "mine", ck=tmp_path / "mine")


MOE = "csrc/ck_gemm_moe_2stages_codegen"
MOE_CK = """
#pragma once
namespace ck {
struct pk_i4_t {};
struct f4x2_pk_t {};
enum struct BlockGemmPipelineVersion { v1, v3 };
namespace tensor_operation { namespace device {
template <typename ADataType, typename CDataType, typename CElementwiseOperation, int MPerBlock,
          int NPerBlock, int KPerBlock, int MXdlPerWave, int AK1, int ActivationOP,
          bool MulRoutedWeight SWITCH>
struct DeviceMoeGemmBlockScale {};
}}}
"""
MOE_WRAPPER = """
#include "ck/ck.hpp"
using F8 = ck::f8_t; using F16 = ck::half_t; using B16 = ck::bhalf_t; using F32 = float;
using I4 = ck::pk_i4_t; using FP4X2 = ck::f4x2_pk_t;
struct MulABScaleExpertWeightA8W8blkscale {};
struct MulABScaleExpertWeightA8W8blkscaleSplitk {};
template <typename A0DataType, typename EDataType, typename CDEElementOp, int MPerBlock,
          int NPerBlock, int KPerBlock, int MWaves, bool MulRoutedWeight, int ActOP, bool NT>
void ck_moe_stage1_gemm(int K) {
    int stride = K;
    static constexpr int Rows = 16 * MWaves;
    static constexpr int Repeats = MPerBlock / Rows;
    using DeviceOpInstance = ck::tensor_operation::device::DeviceMoeGemmBlockScale<A0DataType,
        EDataType, CDEElementOp, MPerBlock, NPerBlock, KPerBlock, Repeats, 16 / sizeof(A0DataType),
        ActOP, MulRoutedWeight, NT>;
}
"""
MOE_TABLE = """
open("ran", "w")
rows = {
    4: kernelInstanceGEMM1(256, 64, 128, 256, 2, 2, 3),
    5: kernelInstanceGEMM1(256, tile(), 128, 256, 2, 2, 3),
}
gemm1_kernels_dict = {"a8w8blkscale": rows, "a2w2": rows}
gemm2_kernels_dict = {}
"""
MOE_NAME = (
    "moe_ck2stages_gemm1_256x64x128x256_2x2_MulABScaleExpertWeightA8W8blkscale_v3_Nswizzle0_Quant4_"
    "MulRoutedWeight1_silu_F8_F8_B16"
)


def moe_checkout(root, switch=""):
    files = {
        f"{MOE}/gemm_moe_ck2stages_common.py": MOE_TABLE,
        f"{MOE}/gemm_moe_ck2stages_common_blockscale.cuh": MOE_WRAPPER,
        "3rdparty/composable_kernel/include/ck/ck.hpp": MOE_CK.replace("SWITCH", switch),
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def test_a_moe_row_gets_the_arguments_that_its_wrapper_derives(tmp_path):
    catalog = ckx.scan(moe_checkout(tmp_path))
    (one,) = catalog.find(MOE_NAME)
    operation = "MulABScaleExpertWeightA8W8blkscale"
    assert one.args == ("fp8", "bf16", operation, 64, 128, 256, 2, 16, 1, True)
    # The row has two outputs, activations and routings, and a split-K form that writes floats.
    assert (len(catalog), len(catalog.registrations)) == (12, 16)
    assert catalog.skipped["line"].tolist() == [5, 7]


def test_a_moe_name_is_two_instances_where_ck_has_non_temporal_loads(tmp_path):
    catalog = ckx.scan(moe_checkout(tmp_path, ", bool NonTemporalLoadB"))
    assert [each.params["NonTemporalLoadB"] for each in catalog.find(MOE_NAME)] == [False, True]


def test_an_installed_package_is_read_with_the_sources_beside_it(tmp_path):
    checkout(tmp_path / "aiter_meta")
    (tmp_path / "aiter_meta/aiter").rename(tmp_path / "aiter")
    catalog = ckx.scan(tmp_path / "aiter")
    assert len(catalog.find(NAME)) == 4
    assert library_of(catalog).extras[BACKENDS]["wins"].sum() == 4
