"""The problems that a PyTorch operator states through its recorded inputs."""

import re
from collections.abc import Sequence
from dataclasses import replace

import msgspec

from ck_explorer.io.errors import InputError, quoted
from ck_explorer.model.enums import Direction
from ck_explorer.model.problems import ConvProblem, GemmProblem, Problem

_PLAIN = "input weight bias stride padding dilation transposed output_padding groups"
_MIOPEN = "input weight bias padding stride dilation groups"
#: The order of each convolution operator's arguments.
CONVOLUTIONS = {
    "aten::convolution": _PLAIN,
    "aten::_convolution": _PLAIN,
    "aten::convolution_backward": f"gradient {_PLAIN} output_mask",
    "aten::miopen_convolution": _MIOPEN,
    "aten::miopen_depthwise_convolution": _MIOPEN,
    "aten::miopen_convolution_relu": "input weight bias stride padding dilation groups",
    "aten::miopen_convolution_add_relu": "input weight z alpha bias stride padding dilation groups",
}
#: The position of A among each GEMM operator's arguments. B follows it.
_GEMMS = {"aten::mm": 0, "aten::bmm": 0, "aten::addmm": 1, "aten::baddbmm": 1}
_AITER = re.compile(r"aiter::gemm_a8w8(?:_(blockscale_bpreshuffle|blockscale|bpreshuffle))?(_ck)?")
_TYPES = {
    **{"float": "fp32", "double": "fp64", "c10::Half": "fp16", "c10::BFloat16": "bf16"},
    **{"c10::Float8_e4m3fnuz": "fp8", "c10::Float8_e4m3fn": "fp8", "signed char": "s8"},
    **{"c10::Float8_e5m2fnuz": "bf8", "c10::Float8_e5m2": "bf8"},
}


class Inputs(msgspec.Struct, frozen=True):
    """What `record_shapes=True` adds to an operator, with one item for each argument."""

    dims: tuple[tuple[int, ...], ...] = msgspec.field(name="Input Dims", default=())
    strides: tuple[tuple[int, ...], ...] = msgspec.field(name="Input Strides", default=())
    types: tuple[str, ...] = msgspec.field(name="Input type", default=())
    values: tuple[str, ...] = msgspec.field(name="Concrete Inputs", default=())

    def data_type(self, at: int) -> str:
        if self.types[at] not in _TYPES:
            raise InputError(f"The data type {quoted(self.types[at])} is not known.")
        return _TYPES[self.types[at]]


def states_problem(name: str) -> bool:
    return name in CONVOLUTIONS or name in _GEMMS or bool(_AITER.fullmatch(name))


def problems_of(name: str, inputs: Inputs) -> list[Problem]:
    """In the order in which PyTorch runs them. An InputError says what the trace lacks."""
    if not inputs.dims:
        raise InputError(
            "It has no shapes. Record with torch.profiler.profile(record_shapes=True)."
        )
    if not inputs.strides or not inputs.values:
        raise InputError("It has shapes, but no strides or no values. Record with a newer PyTorch.")
    try:
        return [*_convolutions(name, inputs)] if name in CONVOLUTIONS else [_gemm(name, inputs)]
    except (LookupError, ValueError, TypeError) as error:
        cause = error if isinstance(error, InputError) else "Its arguments are of an unknown form."
        raise InputError(str(cause)) from error


def _is_channels_last(dims: Sequence[int], strides: Sequence[int]) -> bool:
    return dims[1] > 1 and strides[1] == 1 and strides[-1] != 1


def _convolutions(name: str, inputs: Inputs) -> list[ConvProblem]:
    at = {argument: place for place, argument in enumerate(CONVOLUTIONS[name].split())}
    values = dict(zip(at, inputs.values, strict=False))
    batch, channels, *size = inputs.dims[at["input"]]
    filters, per_group, *window = inputs.dims[at["weight"]]

    def sizes(argument: str) -> list[int]:
        numbers = [int(word) for word in re.findall(r"-?\d+", values[argument])]
        return numbers * len(size) if len(numbers) == 1 else numbers

    stride, padding, dilation = sizes("stride"), sizes("padding"), sizes("dilation")
    groups, directions = int(values["groups"]), [Direction.FORWARD, Direction.BACKWARD_DATA]
    if values.get("transposed") == "True":
        # It is the backward data of the plain convolution between the same tensors.
        axes = zip(size, window, padding, stride, dilation, sizes("output_padding"), strict=True)
        size = [s * (i - 1) + d * (f - 1) + 1 - 2 * p + extra for i, f, p, s, d, extra in axes]
        channels = per_group * groups
        directions.reverse()
    # PyTorch runs channels-last if either tensor is.
    tensors = at["input"], at["weight"]
    last = any(_is_channels_last(inputs.dims[each], inputs.strides[each]) for each in tensors)
    if len(size) == 1:
        # It gives MIOpen a 1-D convolution as a contiguous 2-D one of height 1.
        size, window, stride, dilation = ([1, *each] for each in (size, window, stride, dilation))
        padding, last = [0, *padding], False
    problem = ConvProblem(
        batch, channels, filters, size, window, stride, padding, dilation, groups,
        data_type=inputs.data_type(at["input"]), layout="NHWC" if last else "NCHW", via_miopen=True,
    )  # fmt: skip
    wanted = directions[:1]
    if "output_mask" in at:
        data, weight, _ = (word == "True" for word in re.findall(r"\w+", values["output_mask"]))
        wanted = [directions[1]] * data + [Direction.BACKWARD_WEIGHT] * weight
    return [replace(problem, direction=direction) for direction in wanted]


def _gemm(name: str, inputs: Inputs) -> GemmProblem:
    if scaled := _AITER.fullmatch(name):
        (m, k), (n, _) = inputs.dims[:2]
        outputs = [at for at, dims in enumerate(inputs.dims) if at > 3 and dims == (m, n)]
        output = inputs.data_type(outputs[0])
        variant = scaled[1] or "rowwise"
        return GemmProblem(m, n, k, inputs.data_type(0), output_type=output, variant=variant)
    a = _GEMMS[name]
    (*batch, m, k), n = inputs.dims[a], inputs.dims[a + 1][-1]
    layout = "".join("R" if inputs.strides[each][-1] == 1 else "C" for each in (a, a + 1))
    return GemmProblem(m, n, k, inputs.data_type(a), layout, batch=batch[0] if batch else 1)
