"""What a launched kernel's name tells: its library, its role, and perhaps a tile."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from ck_explorer.io.errors import InputError
from ck_explorer.reflect.names.ck_tile.kernel import TileKernel
from ck_explorer.reflect.names.demangling import demangle
from ck_explorer.reflect.names.symbols import read_symbol

COMPUTE, TRANSPOSE, COLLECTIVE = "compute", "transpose", "collective"
CK = ("ck", "ck_tile")


class _Known(NamedTuple):
    start: str
    library: str
    role: str = COMPUTE
    label: str = ""


# The first pattern that a demangled name starts with decides. A Triton kernel is named after a
# Python function: it has no namespace, and it often has a leading underscore.
_KNOWN = (
    _Known(r"batched_transpose_|transpose_(NCHW2|CNHW2)", "miopen", TRANSPOSE),
    _Known(r"SubTensorOpWithScalar", "miopen", "fill"),
    _Known(r"SubTensorOpWithCastTensor", "miopen", "cast"),
    _Known(r"SubTensorOp|Op\ddTensor|OpTensor", "miopen", "elementwise"),
    _Known(r"Im\dd2Col|Col2Im", "miopen", "im2col"),
    _Known(r"igemm_", "miopen", label="assembly implicit GEMM"),
    _Known(r"naive_conv", "miopen", label="naive direct convolution"),
    _Known(r"miopenSp3AsmConv|miopenGcnAsmWinograd", "miopen", label="Winograd"),
    _Known(r"(?i:miopen)", "miopen"),
    _Known(r"(Custom_)?Cijk_A", "tensile", label="BLAS GEMM"),
    _Known(r"Cijk_", "tensile", "elementwise", "BLAS helper"),
    _Known(r"nccl|rccl|msccl", "rccl", COLLECTIVE),
    _Known(r"aiter::\w*(cross_device_reduce|allreduce|allgather)", "aiter", COLLECTIVE),
    _Known(r"aiter::(dynamic_|scaled_|smooth_|static_)\w*quant", "aiter", "cast"),
    _Known(
        r"aiter::|_ZN5aiter|fmoe_|f4gemm_|fmha_(fwd|bwd)_hd|mla_[ad]|pa_(bf16|fp16|a16)", "aiter"
    ),
    # Omniperf strips the namespaces from the names in its tables.
    _Known(r"kernel_\w+<.{0,40}Gridwise", "ck"),
    _Known(r"vllm::|wvSplitK|LLGemm1|paged_attention_ll4mi", "vllm"),
    _Known(r"sgl_hip::|sglang::|store_kvcache<", "sglang"),
    _Known(r"at::.{0,80}?(elementwise|reduce_kernel)", "pytorch", "elementwise"),
    _Known(r"elementwise_kernel_with_index<", "pytorch", "elementwise"),
    _Known(r"at::|_ZN2at|pytorch_flash::|fmha_cutlass|softmax_warp_", "pytorch"),
    _Known(r"Memset|__amd_rocclr_fill", "hip", "fill"),
    _Known(r"Memcpy|__amd_rocclr_copy", "hip", "copy"),
    _Known(r"cudnn::.{0,40}(nchwToNhwc|nhwcToNchw)", "nvidia", TRANSPOSE),
    _Known(
        r"(sm\d+_xmma|ampere|volta|turing)_\w*gemm_(?!.*(fprop|grad))|nvjet_",
        "nvidia",
        label="BLAS GEMM",
    ),
    _Known(r"sm\d+_xmma|cutlass|cudnn|cublas", "nvidia"),
    _Known(r"triton_|_[a-z]\w*$|\w*_BLOCK_(SIZE|[MNK])_\w*$", "triton"),
    _Known(r"kernel_(unified|paged)_attention|reduce_segments$|fused_moe_kernel", "triton"),
    _Known(r"attn_fwd$|bwd_(kernel_(dk_dv|dq|fuse)|preprocess)\w*$|chunk_\w+_kernel\w*$", "triton"),
)
_TILE = re.compile(r"(?:_bt|_MT|_tilesize|^_matmul_ogs_\w+_)(\d{1,4})x(\d{1,4})x(\d{1,4})(?!\d)")
_NOISE = re.compile(
    r"^(void|std::enable_if<.*?>::type) |\(anonymous namespace\)::|( \[clone )?\.kd\]?$"
)
#: PyTorch's element-wise kernels share a few names, and differ in the functor that they apply.
_FUNCTOR = re.compile(
    r"::(?!A?Unary|BUnary|Binary|gpu_)(\w*Functor\w*|\w+_kernel(?:_cuda|_impl)?)\b"
)
_MOE_GEMM = re.compile(r"(?i)moe_?(mx_?)?gemm|moe_?flatmm|fmoe_|moe_?stage|mfma_moe")
_WEIGHT_GRADIENT = re.compile(r"wrw|wgrad|bwd_weight|BackwardWeight|grad_weight|^Im\dd2Col")
_DATA_GRADIENT = re.compile(r"_bwd_(?!weight)|dgrad|BackwardData|^Col2Im")
_LONGEST_LABEL = 60


@dataclass(frozen=True)
class KernelName:
    """`role` is `compute`, or what a helper does. The label is short enough for a table.

    Only a catalogue tells which arguments of a classic CK kernel are its tile.
    """

    library: str
    role: str
    label: str
    tile: tuple[int, ...] | None = None
    tile_kernel: TileKernel | None = field(default=None, compare=False)

    @property
    def tile_text(self) -> str | None:
        sizes = self.tile_kernel.tile if self.tile_kernel else self.tile
        return "x".join(map(str, sizes)) if sizes else None

    @property
    def label_with_tile(self) -> str:
        if self.tile_text is None or self.tile_text in self.label:
            return self.label
        return f"{self.label} {self.tile_text}"


@lru_cache(maxsize=8192)
def read_kernel_name(name: str) -> KernelName:
    """Classify a kernel by its mangled or demangled name.

    >>> read_kernel_name("igemm_fwd_gtcx3_nhwc_bf16_bx0_ex1_bt128x256x32_wt32x32x8").tile
    (128, 256, 32)
    >>> read_kernel_name("_ZN4vllm15rms_norm_kernelIfEEvPT_").label
    'rms_norm_kernel'
    """
    # One overlong name must not cost the whole trace.
    with suppress(InputError):
        if symbol := read_symbol(name):
            if kernel := symbol.tile_kernel:
                tile = kernel.tile if len(kernel.tile) == 3 else None
                role = "sort" if "Sorting" in kernel.template else COMPUTE
                return KernelName(symbol.library, role, kernel.template, tile, kernel)
            role = {"main": COMPUTE, "clear": "fill"}.get(symbol.role, symbol.role)
            return KernelName(symbol.library, role, symbol.function)
        if name.startswith("_Z"):
            name = demangle(name.removesuffix(".kd")) or name
    name = _NOISE.sub("", name[:2000])
    known = next((each for each in _KNOWN if re.match(each.start, name)), _Known("", "other"))
    found = _TILE.search(name)
    sizes = tuple(map(int, found.groups())) if found else None
    return KernelName(known.library, known.role, known.label or _function_name(name), sizes)


def _function_name(name: str) -> str:
    """Strip the namespaces and the arguments."""
    qualified, *arguments = re.split(r"(?<=\w)[<(]", name, maxsplit=1)
    label = qualified.rpartition("::")[2] or qualified
    if "elementwise_kernel" in label and arguments and (functor := _FUNCTOR.search(arguments[0])):
        label = f"elementwise {functor[1]}"
    return "".join(filter(str.isprintable, label[:_LONGEST_LABEL])) or "(unnamed)"


def weight_gradient_start(names: list[str]) -> int:
    """Find where the weight gradient's launches begin, in an op that runs the data gradient first.

    >>> weight_gradient_start(["batched_transpose_", "igemm_bwd_", "batched_transpose_",
    ...                        "batched_transpose_", "igemm_wrw_"])
    3
    """
    roles = [read_kernel_name(name).role for name in names]
    names = [_without_ck_arguments(name) for name in names]
    computing = [at for at, role in enumerate(roles) if role == COMPUTE]
    if not computing:
        return len(names)
    first = computing[0]
    if _WEIGHT_GRADIENT.search(names[first]):
        return 0
    data_gradient = [at for at, name in enumerate(names) if _DATA_GRADIENT.search(name)]
    if not data_gradient:
        # BLAS and Winograd kernels tell no direction. The data gradient launches one of them,
        # perhaps many times, and the weight gradient launches at least the last.
        changes = (rank for rank, at in enumerate(computing) if names[at] != names[first])
        data_gradient = computing[: next(changes, max(len(computing) // 2, 1))]
    end = data_gradient[-1] + 1
    # The result may be cast. It is transposed back if the inputs were transposed.
    if roles[end : end + 1] == ["cast"]:
        end += 1
    if TRANSPOSE in roles[:first] and roles[end : end + 1] == [TRANSPOSE]:
        end += 1
    return end


def moe_gemm_positions(names: list[str]) -> list[int]:
    """Find the expert GEMMs among the sorting, quantizing and other kernels of an MoE op."""
    return [at for at, name in enumerate(names) if _MOE_GEMM.search(name)]


def _without_ck_arguments(name: str) -> str:
    """Strip a CK symbol's template arguments, which can name either direction."""
    read = read_kernel_name(name)
    return read.label if read.library in CK else name
