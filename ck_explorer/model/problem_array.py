"""Many problems of one signature, as a numpy column for each size."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from types import MappingProxyType
from typing import ClassVar, Self, cast

import numpy as np
from numpy.typing import NDArray

from ck_explorer.model.conv_geometry import Axis, Size, adjusted, implicit_gemm, product
from ck_explorer.model.problems import ConvProblem, GemmProblem, MoeProblem, Problem, kernel_axes

#: One size of many problems. A column of one value holds for all of them.
Column = NDArray[np.int64]

_CONV_FIELDS = ("batch", "groups", "c", "k")
_AXIS_FIELDS = len(fields(Axis))
# Below this, no product in a rule leaves 64 bits.
_MOST_ELEMENTS = 2.0**56


def pick(column: Column, rows: Column) -> Column:
    """Take some rows of a column. A value that all rows share stays shared."""
    return column[rows] if np.size(column) > 1 else column


@dataclass(frozen=True)
class ProblemArray:
    """Problems that differ from `like` only in size. A fix may change those that `sizes` names."""

    like: Problem
    columns: tuple[Column, ...]

    #: The position of each named column.
    sizes: ClassVar[Mapping[str, int]]

    @property
    def layout(self) -> str:
        return self.like.kernel_layout

    @property
    def huge(self) -> NDArray[np.bool_]:
        """The problems for which products of the sizes could leave 64 bits."""
        raise NotImplementedError

    def __len__(self) -> int:
        return max(np.size(column) for column in self.columns)

    def __getitem__(self, name: str) -> Column:
        return self.columns[self.sizes[name]]

    def with_size(self, name: str, value: Column | int) -> Self:
        columns = list(self.columns)
        columns[self.sizes[name]] = cast(Column, value)
        return replace(self, columns=tuple(columns))

    def single(self, sizes: Sequence[int]) -> Self:
        """Return one problem of this kind. Its plain integers broadcast as columns do."""
        return replace(self, columns=cast(tuple[Column, ...], tuple(sizes)))

    def row(self) -> tuple[int, ...]:
        """Return the sizes of the one problem that the array holds."""
        return tuple(int(np.ravel(column)[0]) for column in self.columns)

    def take(self, rows: Column) -> Self:
        """Select some of the problems."""
        return self.map(lambda column: pick(column, rows))

    def map(self, change: Callable[[Column], Column]) -> Self:
        return replace(self, columns=tuple(change(column) for column in self.columns))


class ConvArray(ProblemArray):
    """`c` and `k` are the input and output channels of one group, as in CK."""

    like: ConvProblem
    sizes = MappingProxyType({"batch": 0, "groups": 1, "c": 2, "k": 3, "width": -_AXIS_FIELDS})

    @cached_property
    def axes(self) -> list[Axis[Column]]:
        starts = range(len(_CONV_FIELDS), len(self.columns), _AXIS_FIELDS)
        return [Axis(*self.columns[start : start + _AXIS_FIELDS]) for start in starts]

    def with_axes(self, axes: Sequence[Axis[Column]]) -> Self:
        sizes = np.broadcast_arrays(*_flat(axes))
        return replace(self, columns=(*self.columns[: len(_CONV_FIELDS)], *sizes))

    def adjusted(self) -> Self:
        """Return these problems as MIOpen passes them to CK."""
        return self.with_axes([*map(adjusted, self.axes)])

    @property
    def gemm_shape(self) -> tuple[Column, Column, Column]:
        return implicit_gemm(self.like.direction, self["batch"], self["c"], self["k"], self.axes)

    @property
    def elements(self) -> list[NDArray[np.float64]]:
        """The elements of the input, the weights and the output."""
        batch, groups, c, k = (self[name] for name in _CONV_FIELDS)
        return [
            _float_product(groups, batch, c, *(axis.input for axis in self.axes)),
            _float_product(groups, k, c, *(axis.filter for axis in self.axes)),
            _float_product(groups, batch, k, *(axis.output for axis in self.axes)),
        ]

    @cached_property
    def pixels_in(self) -> Column:
        return product(axis.input for axis in self.axes)

    @cached_property
    def pixels_out(self) -> Column:
        return product(axis.output for axis in self.axes)

    @cached_property
    def taps(self) -> Column:
        return product(axis.filter for axis in self.axes)

    @property
    def groups_last(self) -> bool:
        return self.layout.endswith("GC")

    @property
    def channels_first(self) -> bool:
        return self.layout.startswith("NGC")

    @property
    def huge(self) -> NDArray[np.bool_]:
        padded = [axis.input + axis.left + axis.right for axis in self.axes]
        taps = [axis.filter for axis in self.axes]
        wide, narrow = np.maximum(self["c"], self["k"]), np.minimum(self["c"], self["k"])
        rows = np.maximum(_float_product(self["batch"], *padded), narrow)
        return np.greater(rows * _float_product(self["groups"], wide, *taps), _MOST_ELEMENTS)


class GemmArray(ProblemArray):
    """M, N, K, the leading dimensions of A, B and C (0 where packed), and the batch.

    A MoE stage is held as the GEMM of its `gemm_shape`.
    """

    like: GemmProblem | MoeProblem
    sizes = MappingProxyType({"m": 0, "n": 1, "k": 2})

    @property
    def huge(self) -> NDArray[np.bool_]:
        m, n, k, *strides, _ = map(_float_product, self.columns)
        widest = np.maximum(np.maximum(m, n), k) * sum(strides)
        return np.greater(m * n + m * k + n * k + widest, _MOST_ELEMENTS)

    def span(self, matrix: str) -> Column:
        """Count the elements from the first of A, B or C to its last."""
        outer, inner = (self[name] for name in {"A": "mk", "B": "kn", "C": "mn"}[matrix])
        place = "ABC".index(matrix)
        if self.layout[place] == "C":
            outer, inner = inner, outer
        stride: Column = np.maximum(self.columns[len(self.sizes) + place], inner)
        return (outer - 1) * stride + inner


def array_of(problems: Sequence[Problem]) -> ProblemArray:
    """Hold problems of one signature as columns. The axes are those that CK is asked about."""
    kind = ConvArray if isinstance(problems[0], ConvProblem) else GemmArray
    rows = np.array([_row(problem) for problem in problems], dtype=np.int64)
    return kind(problems[0], tuple(rows.T))


def _row(problem: Problem) -> tuple[int, ...]:
    if isinstance(problem, MoeProblem):
        return (*problem.gemm_shape, 0, 0, 0, 1)
    if isinstance(problem, GemmProblem):
        return (*problem.gemm_shape, *(problem.strides or (0, 0, 0)), problem.batch)
    c, k = problem.in_channels // problem.groups, problem.out_channels // problem.groups
    return (problem.batch, problem.groups, c, k, *_flat(kernel_axes(problem)))


def _flat(axes: Sequence[Axis[Size]]) -> list[Size]:
    return [size for axis in axes for size in vars(axis).values()]


def _float_product(first: Column, *others: Column) -> NDArray[np.float64]:
    """Multiply sizes as floats, which cannot overflow."""
    total = np.asarray(first, dtype=np.float64)
    for size in others:
        total = total * size
    return total
