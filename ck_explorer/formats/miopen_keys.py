"""The keys of MIOpen's find-db and perf-db.

In both, a backward key starts with the forward convolution's *output* tensor.
Each kind of key has one grammar, and one function from its numbers to sizes. They take the numbers
of one key, or the columns that `miopen_key_columns` cuts from a hundred thousand.
"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from ck_explorer.io.errors import InputError, quoted
from ck_explorer.model.conv_geometry import Axis, Size, maximum, minimum, miopen_axis
from ck_explorer.model.problems import ConvProblem, axes_of, conv_of, types_of

DIRECTIONS = {"F": "forward", "B": "backward_data", "W": "backward_weight"}
_TYPES = {
    "FP32": "fp32",
    "FP16": "fp16",
    "BF16": "bf16",
    "FP64": "fp64",
    "INT8": "s8",
    "INT32": "s32",
    "FP8": "fp8",
    "BF8": "bf8",
}
_TYPE = "|".join(_TYPES)
_TAIL = re.compile(
    rf"(?P<layout>[A-Z]+)(?:-(?P=layout)-(?P=layout))?-(?P<types>(?:{_TYPE})|(?:{_TYPE}){{3}})"
    r"-(?P<direction>[FBW])(?:_G(?P<groups>\d{1,9}))?(?P<tf32>_CXTF32)?"
)
_LAYOUTS = {2: ("NCHW", "NHWC"), 3: ("NCDHW", "NDHWC")}
#: How many numbers a perf-db key starts with. The last is the group count.
PERF_NUMBERS = 21


def find_form(rank: int, number: str = r"\d{1,12}", bias: str = "[01]") -> str:
    """The regular expression for the numbers that a find-db key starts with."""
    tensor, sizes = f"{number}-" * (rank + 1), "x".join([number] * rank) + "-"
    return f"{tensor}{sizes}{tensor}{number}-{sizes * 3}{bias}-"


def perf_form(rank: int, number: str = r"\d{1,12}") -> str:
    """The same for a perf-db key."""
    return f"{rank}x(?:{number}x){{{PERF_NUMBERS - 1}}}"


_FIND_KEYS = {rank: re.compile(f"({find_form(rank)})(.*)", re.IGNORECASE) for rank in (2, 3)}
_PERF_KEY = re.compile(
    f"({perf_form(2)}|{perf_form(3)})([A-Z]+x[A-Z0-9]+x[FBW](?:xTF32)?)", re.IGNORECASE
)


class KeySizes(NamedTuple):
    """What the numbers of a key state. `output` is empty where they state none."""

    batch: Size
    in_channels: Size
    out_channels: Size
    axes: list[Axis]
    output: Sequence[Size]


def find_fields(numbers: Sequence[Any], rank: int) -> list[list[Any]]:
    """The first tensor (channels, sizes), filter, second tensor, batch, pad, stride, dilation."""
    items, counts = iter(numbers), (rank + 1, rank, rank + 1, 1, rank, rank, rank)
    return [[next(items) for _ in range(count)] for count in counts]


def find_sizes(numbers: Sequence[Size], rank: int, forward: bool) -> KeySizes:
    first, window, second, (batch,), padding, stride, dilation = find_fields(numbers, rank)
    x, y = (first, second) if forward else (second, first)
    axes = [*map(miopen_axis, x[1:], window, stride, dilation, padding)]
    return KeySizes(batch, x[0], y[0], axes, y[1:])


def perf_fields(fields: Sequence[Sequence[Any]]) -> list[Any]:
    """The numbers of a perf-db key up to its bias, from the `find_fields` of the same problem."""
    first, window, second, batch, *steps = fields

    def depth_last(sizes: Sequence[Any], flat: int) -> tuple[Any, ...]:
        return (*sizes, flat) if len(sizes) == 2 else (*sizes[1:], sizes[0])

    return [
        *(len(window), first[0], *depth_last(first[1:], 1), *depth_last(window, 1)),
        *(second[0], *batch, *(size for sizes in steps for size in depth_last(sizes, 0)), 0),
    ]


def perf_sizes(numbers: Sequence[Size], rank: int, forward: bool) -> KeySizes:
    """A strided backward key leaves the input size open by less than one stride.

    This takes the output size times the stride where that fits, which is what most networks have.
    """
    first, (second, batch) = numbers[1], numbers[8:10]
    sizes, window, padding, stride, dilation = (
        (numbers[at + 2], numbers[at], numbers[at + 1])[-rank:] for at in (2, 5, 10, 13, 16)
    )
    if forward:
        return KeySizes(
            batch, first, second, [*map(miopen_axis, sizes, window, stride, dilation, padding)], ()
        )
    axes = []
    for output, taps, pad, step, gap in zip(sizes, window, padding, stride, dilation, strict=True):
        least = (output - 1) * step + gap * (taps - 1) + 1 - 2 * pad
        size = minimum(maximum(output * step, least), least + step - 1)
        axes.append(Axis(size, taps, step, gap, pad, pad))
    return KeySizes(batch, second, first, axes, sizes)


def miopen_layout(problem: ConvProblem) -> str:
    """MIOpen's name of the problem's layout, provided that MIOpen can state the problem."""
    layout = (
        problem.layout if problem.layout.startswith("NC") else problem.layout.replace("GC", "C")
    )
    if problem.spatial_dim == 1:
        cause = "is 1-D; give it a height of 1"
    elif layout not in _LAYOUTS[problem.spatial_dim] or problem.layout.startswith("NG"):
        cause = f"has the layout {problem.layout}; MIOpen has NCHW and NHWC"
    elif any(
        a != miopen_axis(a.input, a.filter, a.stride, a.dilation, a.left) for a in axes_of(problem)
    ):
        cause = "has a right_padding unlike its padding; MIOpen pads both sides alike"
    elif problem.compute_type not in (None, "tf32") or not set(types_of(problem)) <= set(
        _TYPES.values()
    ):
        cause = "has a data_type or compute_type that MIOpen's commands and keys do not name"
    else:
        return layout
    raise InputError(f"MIOpen cannot state this problem, which {cause}.")


def _parts(p: ConvProblem) -> tuple[list[Sequence[int]], str, str, str]:
    """The problem's `find_fields`, layout, types and direction, as MIOpen writes them."""
    layout, names = miopen_layout(p), {ours: theirs for theirs, ours in _TYPES.items()}
    step = 1 if p.direction == "forward" else -1
    first, second = [(p.in_channels, *p.input), (p.out_channels, *p.output)][::step]
    types = [names[kind] for kind in types_of(p)[::step]]
    letter = next(key for key, name in DIRECTIONS.items() if name == p.direction)
    fields: list[Sequence[int]] = [
        first,
        p.filter,
        second,
        [p.batch],
        p.padding,
        p.stride,
        p.dilation,
    ]
    return fields, layout, "".join(types[:1] if len(set(types)) == 1 else types), letter


def find_key(problem: ConvProblem) -> str:
    fields, layout, types, letter = _parts(problem)
    numbers = [mark.join(map(str, sizes)) for mark, sizes in zip("-x--xxx", fields, strict=True)]
    layouts = [layout] * (1 if layout.startswith("NC") else 3)
    groups = f"_g{problem.groups}" if problem.groups > 1 else ""
    tf32 = "_cxTF32" if problem.compute_type else ""
    return "-".join([*numbers, "0", *layouts, types, letter]) + groups + tf32


def perf_key(problem: ConvProblem) -> str:
    fields, *words = _parts(problem)
    key = "x".join(map(str, [*perf_fields(fields), problem.groups, *words]))
    return key + ("xTF32" if problem.compute_type else "")


def read_tail(text: str, rank: int) -> dict[str, Any]:
    """The arguments of `ConvProblem` in the end of a find-db key, such as `NCHW-FP16-F_g2`."""
    found = _TAIL.fullmatch(text.upper())
    if not found or found["layout"] not in _LAYOUTS[rank]:
        raise InputError(
            f"The key ends in {quoted(text)}. Valid: {' or '.join(_LAYOUTS[rank])} for all three "
            f"tensors, a type of {', '.join(_TYPES)}, and F, B or W, with no casts."
        )
    types = [_TYPES[name] for name in re.findall(_TYPE, found["types"])]
    if found["direction"] != "F":
        types.reverse()
    return {
        "layout": found["layout"],
        "direction": DIRECTIONS[found["direction"]],
        "groups": int(found["groups"] or 1),
        "data_type": types[0],
        "weight_type": types[len(types) // 2],
        "output_type": types[-1],
        "compute_type": "tf32" if found["tf32"] else None,
        "via_miopen": True,
    }


def read_perf_tail(text: str, rank: int) -> dict[str, Any]:
    """The same for the end of a perf-db key, such as `NCHWxFP16xF`."""
    return read_tail(text.upper().replace("XTF32", "_cxTF32").replace("X", "-"), rank)


def from_find_key(key: str) -> ConvProblem:
    rank = 2 if "x" in "".join(key.lower().split("-")[3:4]) else 3
    if not (found := _FIND_KEYS[rank].fullmatch(key)):
        raise InputError(
            f"{quoted(key)} is not a whole find-db key. The 2-D form is "
            "C-H-W-YxX-K-Ho-Wo-N-PhxPw-ShxSw-DhxDw-0-LAYOUT-TYPE-DIRECTION."
        )
    numbers, tail = [*map(int, re.findall(r"\d+", found[1]))], read_tail(found[2], rank)
    sizes = find_sizes(numbers, rank, tail["direction"] == "forward")
    problem = conv_of(sizes.batch, sizes.in_channels, sizes.out_channels, sizes.axes, **tail)
    if problem.output != tuple(sizes.output):
        raise InputError(
            f"The key {quoted(key)} states the output size {tuple(sizes.output)}, but its other "
            f"sizes give {problem.output}."
        )
    return problem


def from_perf_key(key: str) -> tuple[ConvProblem, bool]:
    """The problem, and whether the key fixes its input size."""
    if not (found := _PERF_KEY.fullmatch(key)):
        raise InputError(f"{quoted(key)} is not a perf-db key, which has 24 fields joined by x.")
    numbers = [*map(int, re.findall(r"\d+", found[1]))]
    tail = read_perf_tail(found[2], numbers[0]) | {"groups": numbers[-1]}
    forward = tail["direction"] == "forward"
    sizes = perf_sizes(numbers, numbers[0], forward)
    problem = conv_of(sizes.batch, sizes.in_channels, sizes.out_channels, sizes.axes, **tail)
    return problem, forward or max(problem.stride) == 1
