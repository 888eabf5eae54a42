"""The 2 GB that a kernel can address, and the ways in which CK splits a problem to fit."""

from collections import deque
from dataclasses import replace
from math import isqrt, prod
from typing import NamedTuple

import numpy as np

from ck_explorer.model.conv_geometry import Axis, ceil_div, product
from ck_explorer.model.problem_array import ConvArray
from ck_explorer.rules.support.checks import (
    TWO_GB,
    Check,
    Checks,
    ConvQuestion,
    Count,
    Ints,
    Truth,
)

MOST_PIECES = 16


def wrapped(count: Ints) -> Ints:
    """Return what CK's 32-bit product holds. CK's test sees a negative one as huge."""
    low = count % 2**32
    return np.where(low < 2**31, low, 2**40)


def within_limit(what: str, elements: Ints, element_bytes: Ints, parts: Count = 1) -> Checks:
    # TwoGB in gridwise_gemm_multiple_d_xdl_cshuffle.hpp
    size = elements // parts * element_bytes
    hidden = (size > TWO_GB) & (wrapped(elements) // parts * element_bytes <= TWO_GB)
    text = f"{what} spans {{:,}} bytes, over the limit of 2 GB ({TWO_GB:,})"
    yield Check("size_limit", (size > TWO_GB) & ~hidden, text, (size,))
    text += ", but CK's own test of that overflows 32 bits and may let it pass"
    yield Check("overflow", hidden, text, (size,))


def span(
    shape: ConvArray, side: str, batch: Ints, merged: Count = 1, in_place: Truth = False
) -> Ints:
    """Count the elements from the first of one group's input or output to its last.

    A channels-first tensor is transposed to groups-last, unless the kernel reads it in place.
    """
    if side == "input":
        pixels, channels = shape.pixels_in, shape["c"]
    else:
        pixels, channels = shape.pixels_out, shape["k"]
    if shape.layout.startswith("G"):
        return batch * pixels * channels
    interleaved = ((batch * pixels - 1) * shape["groups"] + merged) * channels
    return np.where(in_place, ((batch - 1) * shape["groups"] + 1) * channels * pixels, interleaved)


def _part_of(batch: int, parts: int, to_one_image: bool) -> int:
    """Split a batch as CK does: by its least divisor from `parts` up to its square root."""
    if parts > batch:
        return 1 if to_one_image else batch
    return next((batch // n for n in range(parts, isqrt(batch) + 1) if batch % n == 0), 1)


def batch_at_once(q: ConvQuestion, in_bytes: Ints, out_bytes: Ints, in_place: Truth) -> Ints:
    """Count the images in one GEMM. Most classes split too large a batch into equal parts."""
    # GetSplitedNSize in transform_conv_fwd_to_gemm.hpp
    shape = q.shape
    if not q.fact("splits_batch"):
        return shape["batch"]
    input_size = span(shape, "input", shape["batch"], in_place=in_place) * in_bytes
    output_size = span(shape, "output", shape["batch"], in_place=in_place) * out_bytes
    parts = ceil_div(np.maximum(input_size, output_size), TWO_GB)
    large = (parts > 1) & ~shape.huge
    if not large.any():
        return shape["batch"]
    batch = np.broadcast_to(shape["batch"], large.shape).copy()
    cases = list(zip(batch[large].tolist(), parts[large].tolist(), strict=True))
    found = {case: _part_of(*case, bool(q.fact("splits_to_one_image"))) for case in set(cases)}
    batch[large] = [found[case] for case in cases]
    return batch


def tensors(
    q: ConvQuestion,
    sizes: dict[str, Ints],
    batch: Ints,
    merged: Count = 1,
    in_place: Truth = False,
) -> Checks:
    """Check the tensors in `sizes`, which has the bytes of an input, weights or output element."""
    shape = q.shape
    for name, element_bytes in sizes.items():
        if name == "weights":
            elements = product((shape["k"], shape["c"], shape.taps)) * merged
            yield from within_limit("one group's weight tensor", elements, element_bytes)
            continue
        elements = span(shape, name, batch, merged, in_place)
        part = batch < shape["batch"]
        for check in within_limit(f"the {name}", elements, element_bytes):
            yield check.unless(part)
            yield replace(check, text="even with the batch split, " + check.text).only(part)


def transposed_tensors(q: ConvQuestion, in_bytes: Ints, out_bytes: Ints) -> Checks:
    shape = q.shape
    if q.says("checks_transposed_size"):
        images = shape["batch"] * shape["groups"]
        inputs, outputs = shape["c"] * shape.pixels_in, shape["k"] * shape.pixels_out
        yield from within_limit("the transposed input", images * inputs, in_bytes)
        yield from within_limit("the transposed output", images * outputs, out_bytes)


def index_range(q: ConvQuestion) -> Check:
    shape = q.shape
    inputs, outputs = shape["c"] * shape.pixels_in, shape["k"] * shape.pixels_out
    image = shape["groups"] * np.maximum(inputs, outputs)
    most = np.maximum(image, shape["batch"] * np.maximum(shape.pixels_in, shape.pixels_out))
    text = "a length or stride is {:,}, which CK's 32-bit arguments cannot hold"
    return Check("overflow", most >= TWO_GB, text, (most,))


class _Extent(NamedTuple):
    """A piece of an image along one axis: its input and output lengths, and its left padding."""

    input: int
    output: int
    left: int


def _halves(axes: list[Axis[Ints]], piece: list[_Extent]) -> tuple[list[_Extent], list[_Extent]]:
    """Cut a piece along the outermost axis that allows it. With none, both halves are the whole."""
    first, second = list(piece), list(piece)
    for place, (axis, extent) in enumerate(zip(axes, piece, strict=True)):
        half = extent.output // 2
        stride, reach = int(axis.stride), int(axis.reach)
        second_start = half * stride - extent.left
        first_end = (half - 1) * stride + reach - extent.left
        if extent.output != 1 and second_start > 0 and first_end <= extent.input:
            rest = extent.output - half
            needed = (rest - 1) * stride + reach
            first[place] = _Extent(first_end, half, extent.left)
            second[place] = _Extent(min(extent.input - second_start, needed), rest, 0)
            break
    return first, second


def _cuts_to_fit(shape: ConvArray, batch: int, in_bytes: int, out_bytes: int) -> bool:
    """Tell whether halving one problem's image ends in few enough pieces under 2 GB."""
    groups = 1 if shape.layout.startswith("G") else int(shape["groups"])

    def elements(lengths: list[int], whole: list[int], channels: int) -> int:
        """A piece keeps the strides of the whole image, so it spans more than it holds."""
        last_pixel = sum((n - 1) * prod(whole[at + 1 :]) for at, n in enumerate(lengths))
        return ((batch - 1) * prod(whole) + last_pixel) * channels * groups + channels

    whole = [_Extent(int(axis.input), int(axis.output), int(axis.left)) for axis in shape.axes]
    whole_in, whole_out = [each.input for each in whole], [each.output for each in whole]
    queue, cuts = deque([whole]), 0
    while queue and cuts < MOST_PIECES:
        piece = queue.popleft()
        inputs = elements([each.input for each in piece], whole_in, int(shape["c"]))
        outputs = elements([each.output for each in piece], whole_out, int(shape["k"]))
        if max(inputs * in_bytes, outputs * out_bytes) > TWO_GB:
            queue += _halves(shape.axes, piece)
            cuts += 1
    return not queue


def pieces(q: ConvQuestion, batch: Ints, in_bytes: Ints, out_bytes: Ints) -> Check:
    """The large-tensor classes cut an image that is too large into pieces."""
    # SplitConvProblem in transform_conv_fwd_to_gemm.hpp
    shape = q.shape
    input_size = span(shape, "input", batch) * in_bytes
    size = np.maximum(input_size, span(shape, "output", batch) * out_bytes)
    too_large = (size > TWO_GB) & ~shape.huge
    failed = too_large.copy()
    if too_large.any():
        columns = np.broadcast_arrays(batch, in_bytes, out_bytes, *shape.columns)
        cases = list(zip(*(column[too_large].tolist() for column in columns), strict=True))
        fits = {}
        for case in set(cases):
            images, in_size, out_size, *sizes = case
            one = shape.single(sizes)
            fits[case] = _cuts_to_fit(one, images, in_size, out_size)
        failed[too_large] = [not fits[case] for case in cases]
    text = f"a tensor spans {{:,}} bytes, and CK cannot cut it into {MOST_PIECES} pieces of 2 GB"
    return Check("size_limit", failed, text, (size,))
