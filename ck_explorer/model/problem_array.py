"""Many problems of one signature, as a numpy column for each size."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from math import prod
from types import MappingProxyType
from typing import Any, ClassVar, Self

import numpy as np

from ck_explorer.model.conv_geometry import Axis, adjusted, implicit_gemm, tensor_elements
from ck_explorer.model.problems import ConvProblem, GemmProblem, Problem, kernel_axes

Array = Any

_CONV_FIELDS = ("batch", "groups", "c", "k")
_AXIS_FIELDS = len(fields(Axis))
# Below this, no product in a rule leaves 64 bits.
_MOST_ELEMENTS = 2.0**56


def pick(column: Array, rows: Array) -> Array:
    return column[rows] if np.size(column) > 1 else column


@dataclass(frozen=True)
class ProblemArray:
    """Problems that differ from `like` only in size. A fix may change those that `sizes` names."""

    like: Problem
    columns: tuple[Array, ...]

    #: The position of each named column.
    sizes: ClassVar[Mapping[str, int]]

    @property
    def layout(self) -> str:
        return self.like.kernel_layout

    @property
    def huge(self) -> Array:
        """Where products of the sizes could leave 64 bits."""
        raise NotImplementedError

    def __len__(self) -> int:
        return max(np.size(column) for column in self.columns)

    def __getitem__(self, name: str) -> Array:
        return self.columns[self.sizes[name]]

    def with_size(self, name: str, value: Array) -> Self:
        at = self.sizes[name]
        return replace(self, columns=(*self.columns[:at], value, *self.columns[at + 1 :]))

    def take(self, rows: Array) -> Self:
        """Some of the problems. A size that all share stays shared."""
        return self.map(lambda column: pick(column, rows))

    def map(self, change: Callable[[Array], Array]) -> Self:
        return replace(self, columns=tuple(change(column) for column in self.columns))


class ConvArray(ProblemArray):
    """`c` and `k` are the input and output channels of one group, as in CK."""

    like: ConvProblem
    sizes = MappingProxyType({"batch": 0, "groups": 1, "c": 2, "k": 3, "width": -_AXIS_FIELDS})

    @cached_property
    def axes(self) -> list[Axis]:
        starts = range(len(_CONV_FIELDS), len(self.columns), _AXIS_FIELDS)
        return [Axis(*self.columns[start : start + _AXIS_FIELDS]) for start in starts]

    def with_axes(self, axes: Sequence[Axis]) -> Self:
        sizes = np.broadcast_arrays(*_flat(axes))
        return replace(self, columns=(*self.columns[: len(_CONV_FIELDS)], *sizes))

    def adjusted(self) -> Self:
        """As MIOpen passes these problems to CK."""
        return self.with_axes([*map(adjusted, self.axes)])

    @property
    def gemm_shape(self) -> tuple[Array, Array, Array]:
        return implicit_gemm(self.like.direction, self["batch"], self["c"], self["k"], self.axes)

    @property
    def elements(self) -> list[Array]:
        """Of the input, the weights and the output, as floats, which cannot overflow."""
        axes = [Axis(*(1.0 * size for size in vars(axis).values())) for axis in self.axes]
        return tensor_elements(self["batch"], 1.0 * self["groups"], self["c"], self["k"], axes)

    @cached_property
    def pixels_in(self) -> Array:
        return prod(axis.input for axis in self.axes)

    @cached_property
    def pixels_out(self) -> Array:
        return prod(axis.output for axis in self.axes)

    @cached_property
    def taps(self) -> Array:
        return prod(axis.filter for axis in self.axes)

    @property
    def groups_last(self) -> bool:
        return self.layout.endswith("GC")

    @property
    def channels_first(self) -> bool:
        return self.layout.startswith("NGC")

    @property
    def huge(self) -> Array:
        padded = prod(1.0 * (axis.input + axis.left + axis.right) for axis in self.axes)
        taps = prod(1.0 * axis.filter for axis in self.axes)
        wide, narrow = np.maximum(self["c"], self["k"]), np.minimum(self["c"], self["k"])
        rows = np.maximum(padded * self["batch"], narrow)
        return rows * self["groups"] * wide * taps > _MOST_ELEMENTS


class GemmArray(ProblemArray):
    """M, N, K, the leading dimensions of A, B and C (0 where packed), and the batch."""

    like: GemmProblem
    sizes = MappingProxyType({"m": 0, "n": 1, "k": 2})

    @property
    def huge(self) -> Array:
        m, n, k, *strides, _ = (1.0 * column for column in self.columns)
        widest = np.maximum(np.maximum(m, n), k) * sum(strides)
        return m * n + m * k + n * k + widest > _MOST_ELEMENTS

    def span(self, matrix: str) -> Array:
        """The elements from the first of A, B or C to its last."""
        rows, columns = (self[name] for name in {"A": "mk", "B": "kn", "C": "mn"}[matrix])
        at = "ABC".index(matrix)
        if self.layout[at] == "C":
            rows, columns = columns, rows
        return (rows - 1) * np.maximum(self.columns[len(self.sizes) + at], columns) + columns


def _flat(axes: Sequence[Axis]) -> list[Array]:
    return [size for axis in axes for size in vars(axis).values()]


def _row(p: Problem) -> tuple[int, ...]:
    if isinstance(p, GemmProblem):
        return (p.m, p.n, p.k, *(p.strides or (0, 0, 0)), p.batch)
    c, k = p.in_channels // p.groups, p.out_channels // p.groups
    return (p.batch, p.groups, c, k, *_flat(kernel_axes(p)))


def array_of(problems: Sequence[Problem]) -> ProblemArray:
    """The problems must share their signature. Their axes are those that CK is asked about."""
    kind = ConvArray if isinstance(problems[0], ConvProblem) else GemmArray
    return kind(problems[0], tuple(np.array([_row(p) for p in problems], dtype=np.int64).T))
