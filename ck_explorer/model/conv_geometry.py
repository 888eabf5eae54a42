"""The arithmetic of a convolution, for one problem or for numpy columns of many."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import gcd, prod
from typing import Any

# An int, or a numpy array of them.
Size = Any


def ceil_div(a: Size, b: Size) -> Size:
    return -(-a // b)


def _least(a: Size, b: Size) -> Size:
    return (a + b - abs(a - b)) // 2


def _gcd(a: Size, b: Size) -> Size:
    if isinstance(a, int):
        return gcd(a, b)
    import numpy as np

    return np.gcd(a, b)


@dataclass(frozen=True)
class Axis:
    """One spatial dimension of the forward convolution."""

    input: Size
    filter: Size
    stride: Size
    dilation: Size
    left: Size
    right: Size

    @property
    def reach(self) -> Size:
        return self.dilation * (self.filter - 1) + 1

    @property
    def output(self) -> Size:
        return (self.input + self.left + self.right - self.reach) // self.stride + 1

    @property
    def phases(self) -> Size:
        """Backward data splits the filter's taps into this many sets (CK's YTilde)."""
        return self.stride // _gcd(self.stride, self.dilation)

    @property
    def phase_length(self) -> Size:
        """The positions that one such set computes (CK's HTildeSlice)."""
        whole = self.output + ceil_div(self.reach - 1, self.stride)
        skipped = self.left - _least(self.left, self.dilation * (self.phases - 1))
        end = _least(whole, ceil_div(self.left + self.input - 1, self.stride) + 1)
        return end - skipped // self.stride


@dataclass(frozen=True)
class Geometry:
    """Channels are totals over the groups."""

    batch: Size
    in_channels: Size
    out_channels: Size
    groups: Size
    axes: Sequence[Axis]

    def _each(self, name: str) -> Iterator[Size]:
        return (getattr(axis, name) for axis in self.axes)

    def gemm(self, direction: str) -> tuple[Size, Size, Size]:
        """M, N and K of one group's GEMM. Of several in backward data, the one with the most K."""
        c, k = self.in_channels // self.groups, self.out_channels // self.groups
        if direction == "backward_data":
            taps = prod(ceil_div(axis.filter, axis.phases) for axis in self.axes)
            return self.batch * prod(self._each("phase_length")), c, k * taps
        pixels, window = self.batch * prod(self._each("output")), c * prod(self._each("filter"))
        return (pixels, k, window) if direction == "forward" else (k, window, pixels)

    def gemms(self, direction: str) -> Size:
        """How many GEMMs a group takes: more than one only in strided backward data."""
        if direction != "backward_data":
            return 1
        return prod(_least(axis.phases, axis.filter) for axis in self.axes)

    def elements(self) -> tuple[Size, Size, Size]:
        """Of the input, the weights and the output."""
        return (
            self.batch * self.in_channels * prod(self._each("input")),
            self.out_channels * (self.in_channels // self.groups) * prod(self._each("filter")),
            self.batch * self.out_channels * prod(self._each("output")),
        )

    def flop_factors(self) -> tuple[Size, Size]:
        """Two factors of the FLOP count, so that columns can multiply them as floats."""
        return 2 * self.batch * prod(self._each("output")), self.elements()[1]
