"""A problem as the arguments of `MakeArgumentPointer`, for each of CK's interfaces.

The parameters differ from one revision to the next, so they are told by their types and order. Only
a GEMM's lengths and strides, which are all of one type, go by their names.

A `Case` holds every size that some interface takes, under names such as `input_strides`. For one
overload, `adapter` works out which of those names each parameter wants. For example, the arrays of
spatial rank + 3 of a forward convolution are the lengths and strides of its input, weights and
output, in that order, and the arrays of spatial rank are its strides, dilations and paddings.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.interpreter.classes import ClassType
from ck_explorer.cpp.interpreter.containers import BUFFER, ArrayType, PointerType
from ck_explorer.cpp.interpreter.scalars import Scalar
from ck_explorer.cpp.interpreter.values import Type, Value, expect
from ck_explorer.cpp.syntax import Parameter
from ck_explorer.model.conv_geometry import ceil_div
from ck_explorer.model.problem_array import ConvArray, ProblemArray
from ck_explorer.model.problems import ConvProblem, weight_layout_of

SPLIT_K = "split_k"
Signature = Sequence[tuple[Parameter, Type]]
#: One number, or one for each dimension.
Size = int | list[int]

#: The order in which the interface of each direction takes its tensors.
_TENSORS = {
    "forward": ("input", "weight", "output"),
    "backward_data": ("output", "weight", "input"),
    "backward_weight": ("input", "weight", "output"),
}
#: In the microscaling formats, so many elements along K share a scale.
_MX_BLOCK = 32
_WINDOW = ("stride", "dilation", "left", "right")
_SPLITS = re.compile(r"k_?batch|k_?split|split_?k", re.I)
#: The size that a GEMM's parameter takes, by its name in lower case and without underscores.
_GEMM_PARAMETERS = {
    spelling: size
    for size, spellings in {
        "m": ("m", "mraw"),
        "n": ("n", "nraw"),
        "k": ("k", "kraw"),
        "batch": ("batch",),
        "stride_a": ("stridea", "strideas"),
        "stride_b": ("strideb", "stridebs"),
        "stride_c": ("stridec", "stridecs", "stridee"),
        "stride_d": ("strided", "strideds", "dsstrides"),
        "stride_scale": ("stridescalea", "stridescaleb"),
        "batch_stride_a": ("batchstridea", "batchstrideas"),
        "batch_stride_b": ("batchstrideb", "batchstridebs"),
        "batch_stride_c": ("batchstridec", "batchstridecs", "batchstridee"),
        "batch_stride_d": ("batchstrided", "batchstrideds"),
        "stream_k_policy": ("streamksel",),
        "grid_size": ("gridsize",),
    }.items()
    for spelling in spellings
}
#: The first fields of the struct that describes one GEMM of a group.
_GEMM_DESCRIPTION = ("m", "n", "k", "stride_a", "stride_b", "stride_c")


class TooLargeError(CppError):
    """A size of the problem does not fit the parameter that takes it."""


@dataclass(frozen=True)
class Case:
    """One problem, as an array of plain numbers, and its split-K."""

    problem: ProblemArray
    split_k: int

    @cached_property
    def sizes(self) -> dict[str, Size]:
        """Every size that some interface takes, by the names that `adapter` uses."""
        problem = self.problem
        sizes = _conv_sizes(problem) if isinstance(problem, ConvArray) else _gemm_sizes(problem)
        return {**sizes, SPLIT_K: self.split_k}

    @property
    def groups(self) -> int:
        return int(self.problem["groups"]) if isinstance(self.problem, ConvArray) else 1

    @cached_property
    def converted(self) -> dict[tuple[str, Type], Value]:
        """The sizes as C++ values, by name and type. The instances share them."""
        return {}


def _packed_strides(layout: str, lengths: dict[str, int]) -> dict[str, int]:
    strides, stride = {}, 1
    for letter in reversed(layout):
        strides[letter] = stride
        stride *= lengths[letter]
    return strides


def _conv_sizes(problem: ConvArray) -> dict[str, Size]:
    columns = {"G": "groups", "N": "batch", "C": "c", "K": "k"}
    counts = {letter: int(problem[name]) for letter, name in columns.items()}
    spatial = {
        name: [int(getattr(axis, name)) for axis in problem.axes]
        for name in (*_WINDOW, "input", "filter", "output")
    }
    sizes: dict[str, Size] = {**counts, **spatial}
    rank = len(problem.axes)
    # Whatever its layout in memory, CK lists a tensor's dimensions in one order, such as GNCHW.
    for tensor, leading, spatial_letters, extents, layout in (
        ("input", "GNC", "DHW"[-rank:], spatial["input"], problem.layout),
        ("weight", "GKC", "ZYX"[-rank:], spatial["filter"], weight_layout_of(problem.like)),
        ("output", "GNK", "DHW"[-rank:], spatial["output"], problem.layout.replace("C", "K")),
    ):
        lengths = counts | dict(zip(spatial_letters, extents, strict=True))
        strides = _packed_strides(layout, lengths)
        sizes[f"{tensor}_lengths"] = [lengths[letter] for letter in leading + spatial_letters]
        sizes[f"{tensor}_strides"] = [strides[letter] for letter in leading + spatial_letters]
    return sizes


def _gemm_sizes(problem: ProblemArray) -> dict[str, Size]:
    m, n, k, *given_strides, batch = map(int, problem.columns)
    sizes: dict[str, Size] = {"m": m, "n": n, "k": k, "batch": batch}
    shapes = (m, k), (k, n), (m, n)
    for matrix, major, shape, given in zip(
        "abc", problem.layout, shapes, given_strides, strict=True
    ):
        outer, inner = shape if major == "R" else shape[::-1]
        stride = max(given, inner)
        sizes[f"stride_{matrix}"] = stride
        sizes[f"batch_stride_{matrix}"] = stride * outer if batch > 1 else 0
    # A scale is one row or column, which a stride of 0 repeats.
    is_scaled = getattr(problem.like, "variant", None) is not None
    sizes["stride_d"] = 0 if is_scaled else sizes["stride_c"]
    sizes["stride_scale"] = ceil_div(k, _MX_BLOCK)
    sizes["batch_stride_d"] = sizes["batch_stride_c"]
    # Stream-K with one tile for each workgroup, on as many workgroups as fit.
    return {**sizes, "stream_k_policy": 1, "grid_size": -1}


_Filler = Callable[[Case], Value]


@dataclass(frozen=True)
class Adapter:
    """Makes the arguments of one `MakeArgumentPointer`. `takes` names the sizes that they hold."""

    fillers: list[_Filler]
    takes: frozenset[str]

    def arguments(self, case: Case) -> list[Value]:
        return [fill(case) for fill in self.fillers]


def adapter(signature: Signature, problem: ProblemArray) -> Adapter:
    """Make the adapter of one overload, for problems of this one's kind."""
    signature = [(parameter, kind.resolved()) for parameter, kind in signature]
    numeric = [(each, kind) for each, kind in signature if isinstance(_innermost(kind), Scalar)]
    if isinstance(problem, ConvArray):
        names = _conv_size_names(problem.like, numeric)
    else:
        names = [_gemm_size_name(parameter) for parameter, _ in numeric]
    size_names = {parameter: name for (parameter, _), name in zip(numeric, names, strict=True)}

    fillers: list[_Filler] = []
    takes = set()
    for parameter, kind in signature:
        name = size_names.get(parameter)
        if isinstance(_innermost(kind), PointerType):
            name = "memory"
        elif isinstance(kind, ArrayType) and isinstance(_innermost(kind), ClassType):
            name = "batch"
        if name:
            fillers.append(partial(_fill, kind, name))
            takes.add(name)
        elif parameter.default:
            break
        elif isinstance(kind, ClassType):  # An elementwise operation, whose values no check reads.
            fillers.append(partial(_blank, kind))
        else:
            raise CppError(f"the parameter {parameter.name} of MakeArgumentPointer is not known")
    return Adapter(fillers, frozenset(takes))


def _innermost(kind: Type) -> Type:
    return _innermost(kind.kind.resolved()) if isinstance(kind, ArrayType) else kind


def _is_flat_array(kind: Type) -> bool:
    return isinstance(kind, ArrayType) and isinstance(kind.kind.resolved(), Scalar)


def _fill(kind: Type, name: str, case: Case) -> Value:
    if (name, kind) not in case.converted:
        case.converted[name, kind] = _convert(kind, case.sizes.get(name, BUFFER), case)
    return case.converted[name, kind]


def _blank(kind: ClassType, _: Case) -> Value:
    return kind.blank()


def _convert(kind: Type, size: Value, case: Case) -> Value:
    """Give a size the parameter's type. It is repeated where that has a value for each tensor."""
    if isinstance(kind, ArrayType):
        element = kind.kind.resolved()
        if isinstance(size, list) and isinstance(element, Scalar):
            entries = size
        else:
            count = expect(case.sizes["batch"], int) if kind.length is None else kind.length
            entries = [size] * count
        return kind.holding(_convert(element, entry, case) for entry in entries)
    if isinstance(kind, ClassType):
        fields = zip(_GEMM_DESCRIPTION, kind.fields.values(), strict=False)
        values = [_convert(field.type, case.sizes[name], case) for name, field in fields]
        return kind.construct(tuple(values))
    if isinstance(kind, Scalar) and expect(size, int) > kind.most:
        text = f"a length or stride is {size:,}, which CK's {kind.bits}-bit arguments cannot hold"
        raise TooLargeError(text)
    return kind.convert(size)


def _conv_size_names(problem: ConvProblem, numeric: Signature) -> list[str | None]:
    """Name the size that each numeric parameter takes.

    There is a queue of names for each type of parameter, and each takes the next one of its queue.
    """
    direction = str(problem.direction)
    tensors, tensor_rank = _TENSORS[direction], problem.spatial_dim + 3
    arrays = [place for place, (_, kind) in enumerate(numeric) if isinstance(kind, ArrayType)]
    tensor_arrays = sum(
        isinstance(kind, ArrayType) and _is_flat_array(kind) and kind.length == tensor_rank
        for _, kind in numeric
    )
    if arrays and arrays[0] > 0:
        # The older interfaces start with counts. Spatial lengths follow, and perhaps strides.
        counts = list("GNKC"[-arrays[0] :])
        per_axis = ["input", "filter", "output", *_WINDOW]
        strided = tensors if tensor_arrays == len(tensors) else (tensors[0], tensors[-1])
        per_dimension = [f"{tensor}_strides" for tensor in strided]
    else:
        counts = []
        per_axis = list(_WINDOW)
        per_dimension = [f"{each}_{part}" for each in tensors for part in ("lengths", "strides")]
    # The further tensors of a fused operation have the shape of its result.
    result = "weight" if direction == "backward_weight" else tensors[-1]
    of_fused_tensors = [f"{result}_lengths", f"{result}_strides"]
    # A last number with neither a telling name nor a default is a backward class's split-K.
    unnamed_split = [] if direction == "forward" else [SPLIT_K]

    names: list[str | None] = []
    for parameter, kind in numeric:
        if isinstance(kind, ArrayType) and not _is_flat_array(kind):
            queue = of_fused_tensors
        elif isinstance(kind, ArrayType):
            queue = per_dimension if kind.length == tensor_rank else per_axis
        elif counts:
            queue = counts
        elif _SPLITS.search(parameter.name):
            queue = [SPLIT_K]
        else:
            queue = [] if parameter.default else unnamed_split
        names.append(queue.pop(0) if queue else None)
    if per_axis or (tensor_arrays and per_dimension):
        raise CppError("MakeArgumentPointer has too few parameters for a convolution")
    return names


def _gemm_size_name(parameter: Parameter) -> str | None:
    word = parameter.name.lower().replace("_", "")
    return SPLIT_K if _SPLITS.search(word) else _GEMM_PARAMETERS.get(word)
