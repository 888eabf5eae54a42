"""A problem as the arguments of `MakeArgumentPointer`, for each of CK's interfaces.

The parameters differ from one revision to the next, so they are told by their types and order. Only
a GEMM's lengths and strides, which are all of one type, go by their names.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate
from operator import mul

from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.interpreter.classes import ClassType
from ck_explorer.cpp.interpreter.containers import BUFFER, ArrayType, PointerType
from ck_explorer.cpp.interpreter.scalars import Scalar
from ck_explorer.cpp.interpreter.values import Type, Value
from ck_explorer.cpp.syntax import Parameter
from ck_explorer.model.conv_geometry import ceil_div
from ck_explorer.model.problem_array import ConvArray, ProblemArray
from ck_explorer.model.problems import ConvProblem, weight_layout_of

SPLIT_K = "split_k"
Signature = Sequence[tuple[Parameter, Type]]

_TENSORS = {
    "forward": ("input", "weight", "output"),
    "backward_data": ("output", "weight", "input"),
    "backward_weight": ("input", "weight", "output"),
}
#: In the microscaling formats, so many elements along K share a scale.
_MX_BLOCK = 32
_WINDOW = ("stride", "dilation", "left", "right")
_SPLITS = re.compile(r"k_?batch|k_?split|split_?k", re.I)
_GEMM_NUMBERS = {
    **{f"{size}{raw}": size for size in "mnk" for raw in ("", "raw")},
    **{f"stride{matrix}{s}": f"stride_{matrix}" for matrix in "abcd" for s in ("", "s")},
    **{f"batchstride{matrix}{s}": f"batch_stride_{matrix}" for matrix in "abcd" for s in ("", "s")},
    **{f"stridescale{matrix}": "stride_scale" for matrix in "ab"},
    "stridee": "stride_c",
    "dsstrides": "stride_d",
    "batchstridee": "batch_stride_c",
    "batch": "batch",
    "streamksel": "stream_k_policy",
    "gridsize": "grid_size",
}


class TooLargeError(CppError):
    """A size of the problem does not fit the parameter that takes it."""


@dataclass(frozen=True)
class Case:
    """One problem, as an array of plain numbers, and its split-K."""

    problem: ProblemArray
    split_k: int

    @cached_property
    def sizes(self) -> dict[str, Value]:
        """All that some interface takes, by the names that `adapter` uses."""
        p = self.problem
        return (_conv_sizes(p) if isinstance(p, ConvArray) else _gemm_sizes(p)) | {
            SPLIT_K: self.split_k
        }

    @cached_property
    def made(self) -> dict[tuple[str, Type], Value]:
        """The sizes as C++ values, which the instances share."""
        return {}


def _tensor(order: str, layout: str, lengths: dict[str, int]) -> tuple[list[int], list[int]]:
    """The lengths and packed strides, in the order in which CK lists a tensor's dimensions."""
    inward = layout[::-1]
    strides = dict(
        zip(inward, accumulate(map(lengths.__getitem__, inward), mul, initial=1), strict=False)
    )
    return [lengths[letter] for letter in order], [strides[letter] for letter in order]


def _conv_sizes(p: ConvArray) -> dict[str, Value]:
    counts = {"G": p["groups"], "N": p["batch"], "C": p["c"], "K": p["k"]}
    sizes: dict[str, Value] = dict(counts)
    for name in (*_WINDOW, "input", "filter", "output"):
        sizes[name] = [int(getattr(axis, name)) for axis in p.axes]
    rank = len(p.axes)
    for tensor, first, letters, extent, layout in (
        ("input", "GNC", "DHW", "input", p.layout),
        ("weight", "GKC", "ZYX", "filter", weight_layout_of(p.like)),
        ("output", "GNK", "DHW", "output", p.layout.replace("C", "K")),
    ):
        lengths = counts | dict(zip(letters[-rank:], sizes[extent], strict=True))
        both = _tensor(first + letters[-rank:], layout, lengths)
        sizes[f"{tensor}_lengths"], sizes[f"{tensor}_strides"] = both
    return sizes


def _gemm_sizes(p: ProblemArray) -> dict[str, Value]:
    m, n, k, *given, batch = p.columns
    sizes: dict[str, Value] = {"m": m, "n": n, "k": k, "batch": batch}
    shapes = (m, k), (k, n), (m, n)
    for matrix, major, shape, stride in zip("abc", p.layout, shapes, given, strict=True):
        across, along = shape if major == "R" else shape[::-1]
        sizes[f"stride_{matrix}"] = max(stride, along)
        sizes[f"batch_stride_{matrix}"] = max(stride, along) * across if batch > 1 else 0
    # A scale is one row or column, which a stride of 0 repeats.
    scaled = getattr(p.like, "variant", None)
    sizes["stride_d"] = 0 if scaled else sizes["stride_c"]
    sizes["stride_scale"] = ceil_div(k, _MX_BLOCK)
    sizes["batch_stride_d"] = sizes["batch_stride_c"]
    # Stream-K with one tile for each workgroup, on as many workgroups as fit.
    return sizes | {"stream_k_policy": 1, "grid_size": -1}


Filler = Callable[[Case], Value]


@dataclass(frozen=True)
class Adapter:
    """What gives each argument of one `MakeArgumentPointer`, and the sizes that they use."""

    fillers: list[Filler]
    takes: frozenset[str]

    def arguments(self, case: Case) -> list[Value]:
        return [fill(case) for fill in self.fillers]


def _innermost(kind: Type) -> Type:
    return _innermost(kind.kind.resolved()) if isinstance(kind, ArrayType) else kind


def _value(kind: Type, size: Value, case: Case) -> Value:
    """A size in the parameter's type. It is repeated where that has a value for each tensor."""
    if isinstance(kind, ArrayType):
        inner = kind.kind.resolved()
        whole = isinstance(size, list) and isinstance(inner, Scalar)
        count: Value = case.sizes["batch"] if kind.length is None and not whole else kind.length
        return kind.holding(
            _value(inner, each, case) for each in (size if whole else [size] * count)
        )
    if isinstance(kind, ClassType):  # The description of one GEMM of a group.
        fields = ("m", "n", "k", "stride_a", "stride_b", "stride_c")
        kinds = (field.type for field in kind.fields.values())
        return kind.construct(
            tuple(_value(k, case.sizes[f], case) for f, k in zip(fields, kinds, strict=False))
        )
    if isinstance(kind, Scalar) and size > kind.most:
        text = f"a length or stride is {size:,}, which CK's {kind.bits}-bit arguments cannot hold"
        raise TooLargeError(text)
    return kind.convert(size)


def _filler(kind: Type, name: str) -> Filler:
    def fill(case: Case) -> Value:
        if (name, kind) not in case.made:
            case.made[name, kind] = _value(kind, case.sizes.get(name, BUFFER), case)
        return case.made[name, kind]

    return fill


def _blank(kind: ClassType, _: Case) -> Value:
    return kind.blank()


def _conv_names(like: ConvProblem, numbers: Signature) -> list[str | None]:
    """The size for each parameter that holds numbers."""
    rank, tensors = like.spatial_dim, _TENSORS[str(like.direction)]
    first_array = next((i for i, (_, k) in enumerate(numbers) if isinstance(k, ArrayType)), 0)
    counts = list("GNKC"[-first_array:]) if first_array else []
    whole = [k for _, k in numbers if getattr(k, "length", 0) == rank + 3 and _is_flat(k)]
    if counts:  # The older interfaces take counts, spatial lengths, and perhaps strides.
        spatial = ["input", "filter", "output", *_WINDOW]
        kept = tensors if len(whole) == 3 else tensors[::2]
        full = [f"{tensor}_strides" for tensor in kept]
    else:
        spatial = list(_WINDOW)
        full = [f"{tensor}_{part}" for tensor in tensors for part in ("lengths", "strides")]
    # The further tensors of a fused operation have the shape of its result.
    result = "weight" if str(like.direction) == "backward_weight" else tensors[-1]
    further = [f"{result}_lengths", f"{result}_strides"]
    last = [] if str(like.direction) == "forward" else [SPLIT_K]
    names: list[str | None] = []
    for parameter, kind in numbers:
        if not isinstance(kind, ArrayType):
            splits = not counts and _SPLITS.search(parameter.name)
            queue = counts or ([SPLIT_K] if splits else [] if parameter.default else last)
        elif not _is_flat(kind):
            queue = further
        else:
            queue = full if kind.length == rank + 3 else spatial
        names.append(queue.pop(0) if queue else None)
    if spatial or (whole and full):
        raise CppError("MakeArgumentPointer has too few parameters for a convolution")
    return names


def _is_flat(kind: Type) -> bool:
    return isinstance(kind, ArrayType) and isinstance(kind.kind.resolved(), Scalar)


def _gemm_name(parameter: Parameter) -> str | None:
    word = parameter.name.lower().replace("_", "")
    return SPLIT_K if _SPLITS.search(word) else _GEMM_NUMBERS.get(word)


def adapter(signature: Signature, problem: ProblemArray) -> Adapter:
    """The adapter of one overload, for problems of this one's kind."""
    signature = [(parameter, kind.resolved()) for parameter, kind in signature]
    numbers = [each for each in signature if isinstance(_innermost(each[1]), Scalar)]
    if isinstance(problem, ConvArray):
        names = _conv_names(problem.like, numbers)
    else:
        names = [_gemm_name(parameter) for parameter, _ in numbers]
    named = {parameter: name for (parameter, _), name in zip(numbers, names, strict=True)}
    fillers: list[Filler] = []
    takes = set()
    for parameter, kind in signature:
        name = named.get(parameter)
        if isinstance(_innermost(kind), PointerType):
            name = "memory"
        elif isinstance(kind, ArrayType) and isinstance(_innermost(kind), ClassType):
            name = "batch"
        if name:
            fillers.append(_filler(kind, name))
            takes.add(name)
        elif parameter.default:
            break
        elif isinstance(kind, ClassType):  # An elementwise operation, whose values no check reads.
            fillers.append(partial(_blank, kind))
        else:
            raise CppError(f"the parameter {parameter.name} of MakeArgumentPointer is not known")
    return Adapter(fillers, frozenset(takes))
