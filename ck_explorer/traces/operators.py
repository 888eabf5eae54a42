"""The problems that a PyTorch op states through its recorded inputs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from math import prod

from ck_explorer.formats.aiter import FAMILY_BY_PREFIX, MOE, Family
from ck_explorer.io.errors import InputError
from ck_explorer.model.enums import Direction
from ck_explorer.model.problems import (
    MOE_ACTIVATIONS,
    MOE_VARIANTS,
    ConvProblem,
    GemmProblem,
    MoeProblem,
    Problem,
)
from ck_explorer.traces.attention import SIGNATURES, Attention, attention_of
from ck_explorer.traces.op_inputs import Inputs

UNKNOWN_FORM = "Its arguments are of an unknown form."
_PLAIN = "input weight bias stride padding dilation transposed output_padding groups"
_MIOPEN = "input weight bias padding stride dilation groups"
#: The order of each convolution op's arguments.
CONVOLUTIONS = {
    "aten::convolution": _PLAIN,
    "aten::_convolution": _PLAIN,
    "aten::convolution_backward": f"gradient {_PLAIN} output_mask",
    "aten::miopen_convolution": _MIOPEN,
    "aten::miopen_depthwise_convolution": _MIOPEN,
    "aten::miopen_convolution_relu": "input weight bias stride padding dilation groups",
    "aten::miopen_convolution_add_relu": "input weight z alpha bias stride padding dilation groups",
}
#: The position of A, which is M by K, among each GEMM op's arguments. B follows it, as K by N.
_GEMMS = {
    **dict.fromkeys(("aten::mm", "aten::bmm", "aten::_scaled_mm", "aten::_int_mm"), 0),
    **dict.fromkeys(("aten::addmm", "aten::addmm_", "aten::_addmm_activation"), 1),
    **dict.fromkeys(("aten::baddbmm", "aten::baddbmm_"), 1),
    "aiter::hipb_mm": 0,
}
#: The positions of the activations, M by K, and of the weights, N by K.
_LINEAR_LAYERS = {
    "aiter::gemm_a16w16": (0, 1),
    "_rocm_C::wvSplitK": (1, 0),
    "_rocm_C::LLMM1": (1, 0),
}
_AITER_GEMM = re.compile(r"aiter::_?(?P<op>(?:batched_)?gemm_\w+?)(?:_(?P<backend>ck|cktile|asm))?")
#: Each of aiter's ops has a family. Its public form takes the output's dtype at this position.
_AITER_OPS = {
    "gemm_a8w8": ("a8w8_rowwise", 5),
    "gemm_a8w8_bpreshuffle": ("a8w8_bpreshuffle", 5),
    "gemm_a8w8_blockscale": ("a8w8_blockscale", 4),
    "gemm_a8w8_blockscale_bpreshuffle": ("a8w8_blockscale_bpreshuffle", 4),
    "gemm_a4w4": ("a4w4_blockscale", 5),
    "gemm_a4w4_blockscale": ("a4w4_blockscale", 5),
    "batched_gemm_a8w8": ("a8w8_batched_rowwise", 5),
    "batched_gemm_bf16": ("bf16_batched", 3),
}
#: The position of `isBpreshuffled` in both forms of the block-scale op that have it.
_IS_PRESHUFFLED = 5
_FUSED_MOE = "aiter::fused_moe_"


@dataclass(frozen=True)
class OpShape:
    """What one call computes. Problems are in the order in which they run."""

    problems: tuple[Problem, ...] = ()
    #: The family, if one of aiter's tuned tables chooses the kernel.
    family: Family | None = None
    attention: Attention | None = None


@lru_cache(maxsize=4096)
def has_shape(name: str) -> bool:
    """Tell whether `shape_of` reads the inputs of this op."""
    if name == _FUSED_MOE or any(
        name in ops for ops in (CONVOLUTIONS, _GEMMS, _LINEAR_LAYERS, SIGNATURES)
    ):
        return True
    found = _AITER_GEMM.fullmatch(name)
    return found is not None and found["op"] in _AITER_OPS


def shape_of(name: str, inputs: Inputs) -> OpShape:
    """Read an op's inputs. An InputError says what the trace lacks."""
    if not inputs.dims:
        raise InputError("Record with torch.profiler.profile(record_shapes=True) to get shapes.")
    try:
        return _read_shape(name, inputs)
    except InputError:
        raise
    except (LookupError, ValueError, TypeError, ArithmeticError) as error:
        raise InputError(UNKNOWN_FORM) from error


def _read_shape(name: str, inputs: Inputs) -> OpShape:
    if name in SIGNATURES:
        return OpShape(attention=attention_of(name, inputs))
    if name == _FUSED_MOE:
        return OpShape(_moe_stages(inputs), MOE)
    if name in _LINEAR_LAYERS:
        return OpShape((_linear_layer(name, inputs),))
    if found := _AITER_GEMM.fullmatch(name):
        return _aiter_gemm(found["op"], found["backend"], inputs)
    if not inputs.strides or (name in CONVOLUTIONS and not inputs.values):
        raise InputError("The trace has shapes, but no strides. Record with a newer PyTorch.")
    if name in CONVOLUTIONS:
        return OpShape(_convolutions(name, inputs))
    return OpShape((_gemm(name, inputs),))


def is_channels_last(dims: Sequence[int], strides: Sequence[int]) -> bool:
    """Decide as `Tensor.suggest_memory_format` does, which also reads the strides of size 1.

    Going from the channels through the image's axes, innermost first, each stride must span the
    axis before it. A tensor that has nothing but a batch is ambiguous, and counts as contiguous.

    >>> is_channels_last((8, 1, 28, 28), (784, 1, 28, 1))
    True
    >>> is_channels_last((8, 1, 28, 28), (784, 784, 28, 1))
    False
    """
    if len(dims) not in (4, 5) or 0 in dims or strides[1] == 0:
        return False
    span = 0
    for axis in (1, *range(len(dims) - 1, 1, -1)):
        if strides[axis] < span:
            return False
        span = strides[axis] * dims[axis]
    return strides[0] >= span and span != strides[1]


def _convolutions(name: str, inputs: Inputs) -> tuple[ConvProblem, ...]:
    position = {argument: at for at, argument in enumerate(CONVOLUTIONS[name].split())}
    values = dict(zip(position, inputs.values, strict=False))
    batch, channels, *size = inputs.dims[position["input"]]
    filters, channels_per_group, *window = inputs.dims[position["weight"]]

    def per_axis(argument: str) -> list[int]:
        numbers = [int(word) for word in re.findall(r"-?\d+", values[argument])]
        return numbers * len(size) if len(numbers) == 1 else numbers

    stride, padding, dilation = per_axis("stride"), per_axis("padding"), per_axis("dilation")
    groups = int(values["groups"])
    forward, data_gradient = Direction.FORWARD, Direction.BACKWARD_DATA
    if values.get("transposed") == "True":
        # This is the backward data of the plain convolution between the same tensors.
        axes = zip(size, window, padding, stride, dilation, per_axis("output_padding"), strict=True)
        size = [s * (i - 1) + d * (f - 1) + 1 - 2 * p + extra for i, f, p, s, d, extra in axes]
        channels = channels_per_group * groups
        forward, data_gradient = data_gradient, forward

    data_type = inputs.data_type(position["input"])
    # PyTorch runs channels-last if either tensor is so, except in double precision.
    tensors = (position["input"], position["weight"])
    is_last = any(is_channels_last(inputs.dims[each], inputs.strides[each]) for each in tensors)
    layout = "NHWC" if is_last and data_type != "fp64" else "NCHW"
    if len(size) == 1:
        # PyTorch gives MIOpen a 1-D convolution as a contiguous 2-D one of height 1.
        size, window, stride, dilation = ([1, *each] for each in (size, window, stride, dilation))
        padding = [0, *padding]
    problem = ConvProblem(
        batch, channels, filters, size, window, stride, padding, dilation, groups,
        data_type=data_type, layout=layout, via_miopen=True,
    )  # fmt: skip

    if "output_mask" not in position:
        return (replace(problem, direction=forward),)
    wanted = re.findall(r"\w+", values["output_mask"])
    gradients = zip((data_gradient, Direction.BACKWARD_WEIGHT), wanted[:2], strict=True)
    return tuple(replace(problem, direction=each) for each, word in gradients if word == "True")


def _gemm(name: str, inputs: Inputs) -> GemmProblem:
    a = _GEMMS[name]
    b = a + 1
    *batch, m, k = inputs.dims[a]
    n = inputs.dims[b][-1]
    layout = "".join("R" if inputs.strides[each][-1] == 1 else "C" for each in (a, b))
    output_type = None
    if name == "aten::_scaled_mm":
        output_type = inputs.dtype_argument(6) or inputs.data_type(a)
    elif name == "aten::_int_mm":
        output_type = "s32"
    return GemmProblem(
        m, n, k, inputs.data_type(a), layout,
        weight_type=inputs.data_type(b), output_type=output_type, batch=prod(batch),
    )  # fmt: skip


def _linear_layer(name: str, inputs: Inputs) -> GemmProblem:
    activations, weights = _LINEAR_LAYERS[name]
    *rows, k = inputs.dims[activations]
    return GemmProblem(prod(rows), inputs.dims[weights][0], k, inputs.data_type(activations))


def _moe_stages(inputs: Inputs) -> tuple[MoeProblem, MoeProblem]:
    """Derive the key of aiter's look-up from the arguments, as `fused_moe_` does."""
    _, gate_and_up, down, _, (tokens, topk) = inputs.dims[:5]
    experts, model_dim, packed_inter_dim = down
    # Four-bit weights are packed along their last axis.
    inter_dim = packed_inter_dim * (model_dim // gate_and_up[-1])
    activation = MOE_ACTIVATIONS[int(inputs.values[6])]
    variant = (None, *MOE_VARIANTS)[int(inputs.values[7])]
    if variant == "per_128x128":
        variant = "per_1x128"
    weight_type = data_type = inputs.data_type(1)
    if weight_type == "s4" and variant == "per_1x32":
        data_type = "bf16"
    elif weight_type == "fp4" and activation in ("swiglu", "situv2"):
        raise InputError(
            "aiter's settings decide how this MoE op quantizes, and no trace has them."
        )
    first = MoeProblem(
        tokens, model_dim, inter_dim, experts, topk, 1, data_type,
        weight_type=weight_type,
        output_type=inputs.dtype_argument(16) or inputs.data_type(0),
        variant=variant,
        activation=activation,
        use_g1u1=gate_and_up[1] != inter_dim,
        doweight_stage1=inputs.value(8) == "True",
    )  # fmt: skip
    return first, replace(first, stage=2)


def _aiter_gemm(op: str, backend: str | None, inputs: Inputs) -> OpShape:
    prefix, dtype_position = _AITER_OPS[op]
    if op == "gemm_a8w8_blockscale" and inputs.value(_IS_PRESHUFFLED) == "True":
        prefix = "a8w8_blockscale_bpreshuffle"
    family = FAMILY_BY_PREFIX[prefix]
    *rows, k = inputs.dims[0]
    batch = rows.pop(0) if family.is_batched else 1
    m, n = prod(rows), inputs.dims[1][-2]
    if family.data_type == "fp4":
        k *= 2  # Each element of the tensor packs two values.
    problem = GemmProblem(
        m, n, k, family.data_type or inputs.data_type(0),
        output_type=_aiter_output_type(inputs, (m, n), dtype_position),
        batch=batch, variant=family.variant,
    )  # fmt: skip
    # The int8 assembly GEMM is an op of its own, which no tuner of this family serves.
    is_tunable = not (op == "gemm_a8w8" and backend == "asm")
    return OpShape((problem,), family if is_tunable else None)


def _aiter_output_type(inputs: Inputs, sizes: tuple[int, int], dtype_position: int) -> str:
    """A back end's op takes the output tensor. A public op takes its dtype, by default bf16."""
    for position in range(2, len(inputs.dims)):
        is_half = inputs.types[position] in ("c10::Half", "c10::BFloat16")
        if is_half and inputs.dims[position][-2:] == sizes:
            return inputs.data_type(position)
    return inputs.dtype_argument(dtype_position) or "bf16"
