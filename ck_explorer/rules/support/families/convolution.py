"""Rules that convolutions of every direction share."""

from dataclasses import replace
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from ck_explorer.model.problem_array import ConvArray
from ck_explorer.rules.support.checks import (
    Check,
    Checks,
    ConvQuestion,
    Ints,
    Length,
    Mask,
    Remedy,
    Truth,
    multiple,
    vector,
    vector_axis,
)


def channels(shape: ConvArray, name: str) -> Length:
    """Return C or K, which count the channels of one group."""
    grouped = np.size(shape["groups"]) > 0 and np.min(shape["groups"]) > 1
    return Length(f"{name} (per group)" if grouped else name, shape[name.lower()], name.lower())


def pixels(shape: ConvArray, side: str, rule: str, width: Ints, what: str) -> Check:
    """Check that the width divides the pixel count of the `input` or the `output`."""
    count = shape.pixels_in if side == "input" else shape.pixels_out
    check = multiple(rule, Length(f"the {side}'s pixel count", count), width, what)
    return replace(check, remedy=Remedy("width", lambda: shape["width"] + 1))


def _differs(shape: ConvArray, name: str, wanted: int) -> Mask:
    """Tell where some spatial axis has another filter, stride or padding than the wanted one."""
    differing: list[Mask] = [getattr(axis, name) != wanted for axis in shape.axes]
    return reduce(np.logical_or, differing)


def _per_axis(shape: ConvArray, *names: str) -> tuple[str, tuple[Ints, ...]]:
    """Return a format such as `{}x{} and {}x{}` for these sizes of every axis, and its values."""
    one_size = "x".join("{}" for _ in shape.axes)
    text = " and ".join(one_size for _ in names)
    return text, tuple(getattr(axis, name) for name in names for axis in shape.axes)


def pointwise(shape: ConvArray, name: ArrayLike, one_tap: Truth, unit_stride: Truth) -> Checks:
    """Check the instances that need an unpadded 1x1 filter, and those that need stride 1.

    `name` is the subject of the reasons, such as the specialization.
    """
    text, values = _per_axis(shape, "filter")
    failed = one_tap & _differs(shape, "filter", 1)
    yield Check("specialization", failed, f"{{}} needs a 1x1 filter, not {text}", (name, *values))
    text, values = _per_axis(shape, "stride")
    failed = unit_stride & _differs(shape, "stride", 1)
    yield Check("specialization", failed, f"{{}} needs stride 1, not {text}", (name, *values))
    text, values = _per_axis(shape, "left", "right")
    failed = one_tap & (_differs(shape, "left", 0) | _differs(shape, "right", 0))
    yield Check("specialization", failed, f"{{}} needs no padding, not {text}", (name, *values))


def specialization(q: ConvQuestion, forward: bool = False) -> Checks:
    """No class tests anything for OddC, and only the forward ones know Filter1x1Pad0."""
    unit_stride = q.args.among("specialization", "Filter1x1Stride1Pad0")
    one_tap = unit_stride | (q.args.among("specialization", "Filter1x1Pad0") & forward)
    yield from pointwise(q.shape, q.args.text("specialization"), one_tap, unit_stride)


def filter3x3(q: ConvQuestion) -> Checks:
    # Filter3x3 in device_grouped_conv_fwd_multiple_abd_xdl_cshuffle.hpp
    shape, used = q.shape, q.args.among("specialization", "Filter3x3")
    text, values = _per_axis(shape, "filter")
    text = f"Filter3x3 needs a filter of 3 in each dimension, not {text}"
    yield Check("specialization", used & _differs(shape, "filter", 3), text, values)
    text = "Filter3x3 needs one input channel a group, not {:,}"
    yield Check("specialization", used & (shape["c"] != 1), text, (shape["c"],))
    if q.says("filter3x3_needs_groups_last") and not shape.groups_last:
        yield Check("specialization", used, f"Filter3x3 does not take the layout {shape.layout}")


def merged_groups(q: ConvQuestion, *single: str) -> Checks:
    """Check the instances that merge groups. `single` names the channel counts that must be 1."""
    # NumGroupsToMerge in device_grouped_conv_bwd_weight_two_stage_xdl_cshuffle.hpp
    shape, merged = q.shape, q.args.get("groups_merged", 1)
    for name in single:
        count = shape[name.lower()]
        text = f"it merges {{}} groups, which needs {name} of 1 a group, not {{:,}}"
        yield Check("group_merging", (merged > 1) & (count != 1), text, (merged, count))
    groups = Length("G", shape["groups"], "groups")
    yield multiple("group_merging", groups, merged, "NumGroupsToMerge")
    if shape.layout.startswith("G"):
        yield Check("group_merging", merged > 1, f"groups cannot be merged in {shape.layout}")


def vectors(q: ConvQuestion, along: str, axis_a: int, axis_b: int) -> Checks:
    """Check the vector widths. `along` names the channels, C or K, for each of A, B and C."""
    yield vector_axis(q, "A", axis_a)
    yield vector_axis(q, "B", axis_b)
    for matrix, name in zip("ABC", along, strict=True):
        yield vector(q, matrix, channels(q.shape, name))


def transposes(q: ConvQuestion, per_pixel: Ints, per_input: Ints, per_output: Ints) -> Checks:
    """Channels-first tensors pass through a transposing kernel with vector widths of its own."""
    # input_spatial_acum in device_grouped_conv_fwd_multiple_abd_xdl_cshuffle_v3.hpp
    shape, what = q.shape, "the transpose's vector width"
    for name in ("c", "k"):
        total = Length(f"G × {name.upper()}", shape["groups"] * shape[name], name, shape["groups"])
        yield multiple("transpose", total, per_pixel, what)
    yield pixels(shape, "input", "transpose", per_input, what)
    yield pixels(shape, "output", "transpose", per_output, what)


def dl_vector(q: ConvQuestion, matrix: str, length: Length, skip: int = 0) -> Checks:
    """Check a DL kernel's reads along K. Its lengths are K0, M0, M1, K1, after `skip` others."""
    args = q.args
    k0, m0, m1, k1 = (args.item(f"vector_{matrix.lower()}", skip + at) for at in range(4))
    unfit = (m0 * m1 != 1) | (args["ak1"] % k1 != 0) | (args["tile_k0"] % k0 != 0)
    yield Check("configuration", unfit, f"its {matrix} vector lengths do not lie along its K tile")
    yield vector(q, matrix, length, k0 * k1)


def dl_vector_across(q: ConvQuestion, skip: int = 0) -> Checks:
    """The backward DL kernels read B along N, yet CK tests that width against K."""
    args = q.args
    k0, n0, n1, k1 = (args.item("vector_b", skip + at) for at in range(4))
    slice_n0, slice_n1 = (
        args.item("BBlockTransferThreadSliceLengths_K0_N0_N1_K1", skip + at) for at in (1, 2)
    )
    unfit = (k0 * k1 != 1) | (slice_n0 % n0 != 0) | (slice_n1 % n1 != 0)
    yield Check("configuration", unfit, "its B vector lengths do not lie along its N tile")
    yield vector(q, "B", channels(q.shape, "K"), n0 * n1)
