import re
import shutil
import subprocess
from dataclasses import replace

import pytest

import ck_explorer as ckx
from tests.description.samples import XDL, first, square

Descriptor = ckx.ImplementationDescriptor
PLAIN = Descriptor(
    block_size=256,
    tile_sizes=[256, 128, 64],
    k1=8,
    mfma_size="32x32",
    xdl_per_wave=(4, 2),
    global_vector_sizes=(8, 4, 2),
    lds_store_vector_sizes=(8, 1),
)
CONCEPT = """
#include <concepts>
#include <tuple>
enum class ImplementationDescriptorVersion { V1 };
enum class ConvolutionSpecialization { Default, Filter1x1Pad0, Filter1x1Stride1Pad0, Filter3x3 };
enum class GemmPipelineVersion { Naive, MemFriendly, ComputeFriendly };
enum class GemmPipelineScheduler { Intrawave, Interwave };
enum class MFMAInstructionSize { M16N16, M32N32 };
#define HAS(member, ...) std::same_as<decltype(T::member##_), const __VA_ARGS__>
#define HAS_ENUM(name) HAS(name, name)
template <class T> concept V1 = HAS_ENUM(ImplementationDescriptorVersion)
    && HAS_ENUM(ConvolutionSpecialization) && HAS_ENUM(GemmPipelineVersion)
    && HAS_ENUM(GemmPipelineScheduler) && HAS_ENUM(MFMAInstructionSize)
    && HAS(BlockSize, int) && HAS(K1, int) && HAS(TileSizes, std::tuple<int, int, int>)
    && HAS(GlobalTransferVectorSize, std::tuple<int, int, int>)
    && HAS(XdlPerWave, std::tuple<int, int>) && HAS(LDSStoreVectorSize, std::tuple<int, int>);
"""


def test_defaults_and_spellings():
    assert (PLAIN.specialization, PLAIN.pipeline, PLAIN.scheduler) == (
        "Default",
        "Naive",
        "Intrawave",
    )
    assert (PLAIN.tile_sizes, PLAIN.mfma_size, PLAIN.version) == ((256, 128, 64), "M32N32", "V1")
    assert replace(PLAIN, pipeline="V2") == replace(PLAIN, pipeline="mem_friendly") != PLAIN


@pytest.mark.parametrize(
    ("version", "name"),
    [
        ("v1", "Naive"),
        ("v2", "MemFriendly"),
        ("v3", "ComputeFriendly"),
        ("v4", "ComputeFriendlyDoubleLDS"),
        ("v5", "ComputeFriendlyDoubleGlobalPrefetch"),
    ],
)
def test_an_instance_is_found_by_its_descriptor(old, version, name):
    instance = first(old, template=f"{XDL}_V3", pipeline_version=version)
    descriptor, params = Descriptor.from_instance(instance), instance.params
    assert descriptor.pipeline == name
    assert descriptor.tile_sizes == (params["MPerBlock"], params["NPerBlock"], params["KPerBlock"])
    found = descriptor.find(old)
    assert instance in found
    assert set(found.instances["pipeline_version"]) == {version}
    assert len(descriptor.find(old, spatial_dim=2)) == (found.instances["spatial_dim"] == 2).sum()
    assert len(replace(descriptor, lds_store_vector_sizes=(3, 3)).find(old)) == 0


def test_an_instance_outside_v1_says_why(old, new):
    v3 = first(old, template=f"{XDL}_V3", specialization="Default", ak1=8)
    for instance, reason in (
        (v3.replace(ConvForwardSpecialization="OddC"), "specialization is OddC"),
        (v3.replace(BK1=4), "AK1 is 8 and its BK1 4"),
        (v3.replace(MPerXDL=4), "instruction is 4x"),
        (square(old), "gridwise pipeline"),
        (first(new, operation="conv", instruction="wmma"), "WMMA kernel"),
        (first(old, operation="gemm"), "no convolution"),
        (v3.id, "Give an Instance"),
    ):
        with pytest.raises(ckx.InputError, match=reason):
            Descriptor.from_instance(instance)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"specialization": "OddC"}, "Unknown specialization 'OddC'"),
        ({"scheduler": "Default"}, "Valid: Intrawave, Interwave"),
        ({"version": 2}, "Unknown version"),
        ({"tile_sizes": (256, 128)}, "3 positive whole numbers (M, N, K)"),
        ({"tile_sizes": "256"}, "3 positive whole numbers"),
        ({"k1": True}, "k1 must be a positive whole number"),
        ({"k1": (8,)}, "k1 must be a positive whole number"),
        ({"block_size": 0}, "block_size must be a positive"),
        ({"k1": 24}, "multiple of k1"),
        ({"xdl_per_wave": (3, 2)}, "M of 256 must be a multiple of 96"),
        ({"tile_sizes": (256, 256, 32), "xdl_per_wave": (2, 2)}, "would be 1,024, not 256"),
        ({"block_size": 2048, "xdl_per_wave": (1, 1)}, "at most 1,024"),
    ],
)
def test_what_makes_no_kernel_is_refused(changes, message):
    with pytest.raises(ckx.InputError, match=re.escape(message)):
        replace(PLAIN, **changes)


@pytest.mark.parametrize("name", ["A {}; int x", "2a", "struct", "", None, "a\n"])
def test_the_struct_takes_only_a_name(name):
    with pytest.raises(ckx.InputError, match="needs a C"):
        PLAIN.cpp(name)


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
def test_the_struct_compiles_and_has_the_members_of_the_concept():
    checks = """static_assert(V1<Mine> && Mine::TileSizes_ == std::tuple{256, 128, 64}
        && Mine::GlobalTransferVectorSize_ == std::tuple{8, 4, 2}
        && Mine::GemmPipelineVersion_ == GemmPipelineVersion::Naive);"""
    command = ["g++", "-std=c++20", "-fsyntax-only", "-x", "c++", "-"]
    source = CONCEPT + PLAIN.cpp("Mine") + checks
    result = subprocess.run(command, input=source, text=True, capture_output=True)
    assert result.returncode == 0, result.stderr
