"""Real HIP kernels behind the toy class of `little_ck`, compiled by clang with no GPU."""

import re
import shutil
import subprocess

import pytest

from tests.scanner.little_ck import HEADERS, KERNEL

CLANG = "clang++-19"
TARGETS = ("gfx942", "gfx1100")
#: The tile that spills, and the one whose kernels are compiled out for RDNA.
SPILLING, CDNA_ONLY = 640, 96
TILES = (16, CDNA_ONLY, SPILLING)

# Only what a launch needs of HIP is declared, since its headers take seconds to compile.
_SOURCE = """
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
struct dim3 { unsigned x, y = 1, z = 1; };
extern "C" int hipLaunchKernel(const void*, dim3, dim3, void**, unsigned long, void*);
extern "C" int __hipPushCallConfiguration(dim3, dim3, unsigned long = 0, void* = 0);
namespace ck {
using half_t = _Float16;
template <int... Is> struct Sequence {};
enum class LoopScheduler { Default, Interwave };
namespace tensor_layout::convolution { struct NHWGC {}; struct GKYXC {}; struct NHWGK {}; }
namespace tensor_operation::element_wise { struct PassThrough {}; }

template <int M, int Sums> __attribute__((device)) void accumulate(float* out) {
    __shared__ volatile float tile[M * 16];
    const int thread = __builtin_amdgcn_workitem_id_x();
    tile[thread] = out[thread];
    float sums[Sums];
    _Pragma("unroll") for(int i = 0; i < Sums; ++i) sums[i] = ((volatile float*)out)[thread + i];
    _Pragma("unroll") for(int i = 0; i < Sums; ++i) tile[thread] = sums[i];
}
template <int M, bool Loop> __attribute__((amdgpu_flat_work_group_size(1, 256)))
__global__ void kernel_toy(float* out) {
#ifdef __gfx1100__
    if constexpr(M != 96)
#endif
    accumulate<M, Loop ? M : M / 2>(out);
}
__global__ void kernel_elementwise(float* out) { accumulate<1000, 120>(out); }

namespace tensor_operation::device {
enum struct ConvSpec { Default, Filter1x1Pad0 };
struct BaseInvoker { virtual void Run(float*, bool) = 0; };
struct Base { virtual BaseInvoker* MakeInvokerPointer() = 0; };
template <int N, class A, class B, class E, class Data, class Op, ConvSpec Spec, int Block, int M,
          int NPer, int K, class Cluster, bool Extra, class Compute, LoopScheduler Sched>
struct DeviceGroupedConvFwdToy_Xdl : Base {
    struct Invoker : BaseInvoker {
        __attribute__((noinline)) void RunWithLoop(float* out) {
            kernel_toy<M, true><<<dim3{1}, dim3{Block}>>>(out);
        }
        void Run(float* out, bool loop) override {
            kernel_elementwise<<<dim3{1}, dim3{Block}>>>(out);
            if(loop) { RunWithLoop(out); }
            else { kernel_toy<M, false><<<dim3{1}, dim3{Block}>>>(out); }
        }
    };
    BaseInvoker* MakeInvokerPointer() override { return new Invoker; }
};
using namespace tensor_layout::convolution;
template <int M> using Toy = DeviceGroupedConvFwdToy_Xdl<
    2, NHWGC, GKYXC, NHWGK, half_t, element_wise::PassThrough, ConvSpec::Default, 256, M, 2 * M, 32,
    Sequence<4, 64, 1>, true, half_t, LoopScheduler::Default>;
}}
using namespace ck::tensor_operation::device;
"""
_REMARKS = {
    "VGPRs": "vgprs",
    "AGPRs": "agprs",
    "SGPRs": "sgprs",
    "VGPRs Spill": "vgpr_spills",
    "SGPRs Spill": "sgpr_spills",
    "ScratchSize [bytes/lane]": "scratch_bytes",
    "LDS Size [bytes/block]": "lds_bytes",
    "Occupancy [waves/SIMD]": "waves_per_simd",
}


def clang(*arguments):
    """Run clang, and return what it printed to standard error."""
    if not shutil.which(CLANG):
        pytest.skip(f"needs {CLANG}, with lld-19 and clang-tools-19")
    command = [CLANG, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr


def compile_hip(path, source, *options, targets=TARGETS):
    """Compile one object file, and return clang's remarks on its kernels."""
    path.with_suffix(".hip").write_text(source)
    return clang(
        *("-x", "hip", "-std=c++17", "-O2", "-fPIC", "-nogpuinc", "-nogpulib", "-c", "-o", path),
        *(f"--offload-arch={target}" for target in targets),
        *("-fhip-new-launch-api", "-Rpass-analysis=kernel-resource-usage", *options),
        path.with_suffix(".hip"),
    )


def toy_source(tiles):
    makers = [f"Base* make_{tile}() {{ return new Toy<{tile}>; }}\n" for tile in tiles]
    return _SOURCE + "".join(makers)


def with_borrowed_invoker(source):
    """Move the `Invoker` out of the class, as CK's WMMA GEMMs have it."""
    start, end = (
        source.index("    struct Invoker"),
        source.index("    BaseInvoker* MakeInvokerPointer() o"),
    )
    shared = f"template <int M, int Block> struct Common {{\n{source[start:end]}}};\n"
    own = source[:start] + "using Invoker = typename Common<M, Block>::Invoker;\n" + source[end:]
    return own.replace("template <int N, class A", f"{shared}template <int N, class A")


def remarked_kernels(remarks):
    """Yield each kernel's name, target and figures. Of the two targets, only gfx942 has AGPRs."""
    for block in remarks.split("Function Name: ")[1:]:
        pairs = re.findall(r"remark: +([^:\n]+): (\d+) \[", block)
        figures = {_REMARKS[label]: int(value) for label, value in pairs if label in _REMARKS}
        yield block.split()[0], "gfx942" if "agprs" in figures else "gfx1100", figures


def link(path, *objects, options=()):
    """Link a stripped shared library."""
    path.parent.mkdir(parents=True, exist_ok=True)
    clang("-shared", "-nostdlib", "-s", *options, "-o", path, *objects)
    return path


def write_headers(root):
    for name in (KERNEL, "include/ck/basics.hpp"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(HEADERS[name])
