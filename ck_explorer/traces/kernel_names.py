"""What a launched kernel's name tells: its library, its role, and perhaps a tile."""

import re
from dataclasses import dataclass, field
from functools import lru_cache

from ck_explorer.io.errors import InputError
from ck_explorer.reflect.names.ck_tile.kernel import TileKernel
from ck_explorer.reflect.names.symbols import read_symbol

COMPUTE, TRANSPOSE = "compute", "transpose"
CK = ("ck", "ck_tile")

# The first pattern that a name starts with gives its library, role and label.
_KNOWN = (
    (r"batched_transpose_|transpose_(NCHW2|CNHW2)", "miopen", TRANSPOSE, ""),
    (r"SubTensorOpWithScalar", "miopen", "fill", ""),
    (r"SubTensorOpWithCastTensor", "miopen", "cast", ""),
    (r"SubTensorOp|Op\ddTensor|OpTensor", "miopen", "elementwise", ""),
    (r"Im\dd2Col|Col2Im", "miopen", "im2col", ""),
    (r"igemm_", "miopen", COMPUTE, "assembly implicit GEMM"),
    (r"naive_conv", "miopen", COMPUTE, "naive direct convolution"),
    (r"miopenSp3AsmConv|miopenGcnAsmWinograd", "miopen", COMPUTE, "Winograd"),
    (r"(?i:miopen)", "miopen", COMPUTE, ""),
    (r"(Custom_)?Cijk_A", "tensile", COMPUTE, "BLAS GEMM"),
    (r"Cijk_", "tensile", "elementwise", ""),
    (r"(void )?(_Z\d+)?(nccl|rccl|msccl)", "rccl", "collective", ""),
    (r"triton_", "triton", COMPUTE, ""),
    (r"(void )?aiter::|_ZN5aiter", "aiter", COMPUTE, ""),
    (r"(void at::|_ZN2at).{0,80}?(elementwise|reduce_kernel)", "pytorch", "elementwise", ""),
    (r"(void )?at::|_ZN2at", "pytorch", COMPUTE, ""),
    (r"Memset|__amd_rocclr_fill", "hip", "fill", ""),
    (r"Memcpy|__amd_rocclr_copy", "hip", "copy", ""),
)
_TILE = re.compile(r"_(?:bt|MT)(\d{1,4})x(\d{1,4})x(\d{1,4})_")
_WEIGHT_GRADIENT = re.compile(r"wrw|bwd_weight|BackwardWeight|grad_weight|^Im\dd2Col")
_DATA_GRADIENT = re.compile(r"_bwd_(?!weight)|BackwardData|^Col2Im")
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


@lru_cache(maxsize=8192)
def read_kernel_name(name: str) -> KernelName:
    """
    >>> read_kernel_name("igemm_fwd_gtcx3_nhwc_bf16_bx0_ex1_bt128x256x32_wt32x32x8").tile
    (128, 256, 32)
    """
    try:
        symbol = read_symbol(name)
    except InputError:  # One overlong name must not cost the whole trace.
        symbol = None
    if symbol and (kernel := symbol.tile_kernel):
        shape = kernel.tile if len(kernel.tile) == 3 else None
        return KernelName(symbol.library, COMPUTE, kernel.template, shape, kernel)
    if symbol:
        role = {"main": COMPUTE, "clear": "fill"}.get(symbol.role, symbol.role)
        return KernelName(symbol.library, role, symbol.function)
    library, role, label = next(
        (known[1:] for known in _KNOWN if re.match(known[0], name)), ("other", COMPUTE, "")
    )
    tile = _TILE.search(name) if label else None
    short = "".join(filter(str.isprintable, name[:_LONGEST_LABEL])).removeprefix("void ")
    return KernelName(
        library, role, label or short.partition("<")[0], tile and tuple(map(int, tile.groups()))
    )


def weight_gradient_start(names: list[str]) -> int:
    """Where the weight gradient's launches begin, in an op that runs the data gradient first.

    >>> weight_gradient_start(["batched_transpose_", "igemm_bwd_", "batched_transpose_",
    ...                        "batched_transpose_", "igemm_wrw_"])
    3
    """
    read = [read_kernel_name(name) for name in names]
    roles = [each.role for each in read]
    # A CK symbol's template arguments can name either direction.
    names = [each.label if each.library in CK else n for each, n in zip(read, names, strict=True)]
    mains = [at for at, role in enumerate(roles) if role == COMPUTE]
    if not mains:
        return len(names)
    if _WEIGHT_GRADIENT.search(names[mains[0]]):
        return 0
    data = [at for at, name in enumerate(names) if _DATA_GRADIENT.search(name)]
    if not data:
        # BLAS and Winograd kernels tell no direction. The data gradient launches one of them,
        # perhaps many times, and the weight gradient at least the last.
        others = (rank for rank, at in enumerate(mains) if names[at] != names[mains[0]])
        data = mains[: next(others, max(len(mains) // 2, 1))]
    end = data[-1] + 1
    # The result may be cast. It is transposed back if the inputs were transposed.
    for role in ("cast", *[TRANSPOSE] * (TRANSPOSE in roles[: mains[0]])):
        end += roles[end : end + 1] == [role]
    return end
