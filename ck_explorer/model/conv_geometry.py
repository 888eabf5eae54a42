"""The arithmetic of a convolution, for one problem or for numpy columns of many."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from math import gcd
from operator import mul
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

#: A size of one problem, or a column with that size of many problems.
Size = TypeVar("Size", int, NDArray[np.int64])


def ceil_div(a: Size, b: Size | int) -> Size:
    return -(-a // b)


def minimum(a: Size, b: Size | int) -> Size:
    """Do what `np.minimum` does, but keep Python's unbounded integers as they are."""
    if isinstance(a, int) and isinstance(b, int):
        return min(a, b)
    smaller: Size = np.minimum(a, b)
    return smaller


def maximum(a: Size, b: Size | int) -> Size:
    return -minimum(-a, -b)


def product(sizes: Iterable[Size]) -> Size:
    """Multiply one or more sizes."""
    return reduce(mul, sizes)


def _where(condition: bool | NDArray[np.bool_], size: Size, otherwise: int) -> Size:
    """Do what `np.where` does, but keep Python's unbounded integers as they are."""
    if isinstance(condition, bool) and isinstance(size, int):
        return size if condition else otherwise
    chosen: Size = np.where(condition, size, otherwise)  # type: ignore[assignment]
    return chosen


@dataclass(frozen=True)
class Axis(Generic[Size]):
    """One spatial dimension of the forward convolution.

    `cropped` positions at the input's end make no output, although the stride reaches them.
    """

    input: Size
    filter: Size
    stride: Size
    dilation: Size
    left: Size
    right: Size
    cropped: Size | int = 0

    @property
    def reach(self) -> Size:
        """The input positions that the dilated filter spans."""
        return (self.filter - 1) * self.dilation + 1

    @property
    def output(self) -> Size:
        padded = self.input + self.left + self.right - self.cropped
        # The stubs of numpy take a quotient of integer arrays for floats.
        return (padded - self.reach) // self.stride + 1  # type: ignore[return-value]

    @property
    def phases(self) -> Size:
        """Backward data splits the filter's taps into this many sets (CK's YTilde)."""
        if isinstance(self.stride, int):
            return self.stride // gcd(self.stride, self.dilation)
        common: Size = np.gcd(self.stride, self.dilation)
        return self.stride // common

    @property
    def phase_length(self) -> Size:
        """The positions that one such set computes (CK's HTildeSlice)."""
        whole = self.output + ceil_div(self.reach - 1, self.stride)
        skipped = self.left - minimum(self.left, self.dilation * (self.phases - 1))
        end = minimum(whole, ceil_div(self.left + self.input - 1, self.stride) + 1)
        return end - skipped // self.stride


def miopen_axis(size: Size, taps: Size, stride: Size, dilation: Size, pad: Size) -> Axis[Size]:
    """Where a filter overhangs the padded input, MIOpen pads the right to compute one output."""
    overhang = dilation * (taps - 1) + 1 - size - pad
    return Axis(size, taps, stride, dilation, pad, maximum(pad, overhang))


def adjusted(axis: Axis[Size]) -> Axis[Size]:
    """Return what MIOpen passes to CK (`ProblemInterpreter`, problem_description_interpreter.hpp).

    The stride is 1 where the output is 1, the dilation is 1 where the filter is 1, and the right
    padding is only what the last window needs.
    """
    stride = _where(axis.output > 1, axis.stride, 1)
    dilation = _where(axis.filter > 1, axis.dilation, 1)
    needed = (axis.output - 1) * stride + axis.reach - axis.left - axis.input
    right = maximum(needed, 0)
    cropped = _where(stride != axis.stride, maximum(-needed, 0), 0)
    return Axis(axis.input, axis.filter, stride, dilation, axis.left, right, cropped)


def implicit_gemm(
    direction: str, batch: Size, c: Size, k: Size, axes: Sequence[Axis[Size]]
) -> tuple[Size, Size, Size]:
    """Return M, N and K of one group's GEMM. Of backward data's several, it has the most K."""
    if direction == "backward_data":
        taps = product(ceil_div(axis.filter, axis.phases) for axis in axes)
        return batch * product(axis.phase_length for axis in axes), c, k * taps
    pixels = batch * product(axis.output for axis in axes)
    window = c * product(axis.filter for axis in axes)
    return (pixels, k, window) if direction == "forward" else (k, window, pixels)


def gemms_per_group(direction: str, axes: Sequence[Axis[Size]]) -> Size | int:
    """Count the GEMMs of one group. Only strided backward data takes more than one."""
    if direction != "backward_data":
        return 1
    return product(minimum(axis.phases, axis.filter) for axis in axes)


def tensor_elements(
    batch: Size, groups: Size, c: Size, k: Size, axes: Sequence[Axis[Size]]
) -> list[Size]:
    """Count the elements of the input, weights and output. `c` and `k` are those of one group."""
    return [
        groups * batch * c * product(axis.input for axis in axes),
        groups * k * c * product(axis.filter for axis in axes),
        groups * batch * k * product(axis.output for axis in axes),
    ]
