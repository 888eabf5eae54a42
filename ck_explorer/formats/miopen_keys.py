"""The keys of MIOpen's find-db and perf-db.

A find-db key is `C-H-W-YxX-K-Ho-Wo-N-padding-stride-dilation-0-LAYOUT-TYPE-DIRECTION`. A perf-db
key has the same sizes but for the output's, all joined by `x`, with a depth even in two dimensions.
In both, a backward key starts with the forward convolution's *output* tensor.

Each kind of key has one grammar, and one function from its numbers to sizes. They take the numbers
of one key, or the columns that `miopen_key_columns` cuts from a hundred thousand.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Generic, NamedTuple, TypeVar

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
_LETTERS = {direction: letter for letter, direction in DIRECTIONS.items()}
_TYPE_NAMES = {ours: theirs for theirs, ours in _TYPES.items()}
_TYPE = "|".join(_TYPES)
_TAIL = re.compile(
    rf"(?P<layout>[A-Z]+)(?:-(?P=layout)-(?P=layout))?-(?P<types>(?:{_TYPE})|(?:{_TYPE}){{3}})"
    r"-(?P<direction>[FBW])(?:_G(?P<groups>\d{1,9}))?(?P<tf32>_CXTF32)?"
)
_LAYOUTS = {2: ("NCHW", "NHWC"), 3: ("NCDHW", "NDHWC")}
#: How many numbers a perf-db key starts with. The last is the group count.
PERF_NUMBERS = 21


def find_form(rank: int, number: str = r"\d{1,12}", bias: str = "[01]") -> str:
    """Return the regular expression for the numbers that a find-db key starts with."""
    tensor = "-".join([number] * (rank + 1))
    per_axis = "x".join([number] * rank)
    batch = number
    return "-".join([tensor, per_axis, tensor, batch, per_axis, per_axis, per_axis, bias, ""])


def perf_form(rank: int, number: str = r"\d{1,12}") -> str:
    """Return the regular expression for the numbers that a perf-db key starts with."""
    return f"{rank}x(?:{number}x){{{PERF_NUMBERS - 1}}}"


_FIND_KEYS = {rank: re.compile(f"({find_form(rank)})(.*)", re.IGNORECASE) for rank in (2, 3)}
_PERF_KEY = re.compile(
    f"({perf_form(2)}|{perf_form(3)})([A-Z]+x[A-Z0-9]+x[FBW](?:xTF32)?)", re.IGNORECASE
)


_Cell = TypeVar("_Cell")


@dataclass(frozen=True)
class KeySizes(Generic[Size]):
    """What the numbers of a key state. `output` is empty where they state none."""

    batch: Size
    in_channels: Size
    out_channels: Size
    axes: list[Axis[Size]]
    output: Sequence[Size]


class FindFields(NamedTuple, Generic[_Cell]):
    """The numbers of a find-db key, in its order. A tensor is its channels and then its sizes."""

    first_tensor: Sequence[_Cell]
    filter: Sequence[_Cell]
    second_tensor: Sequence[_Cell]
    batch: Sequence[_Cell]
    padding: Sequence[_Cell]
    stride: Sequence[_Cell]
    dilation: Sequence[_Cell]


def find_fields(numbers: Sequence[_Cell], rank: int) -> FindFields[_Cell]:
    remaining = iter(numbers)
    counts = (rank + 1, rank, rank + 1, 1, rank, rank, rank)
    return FindFields(*(list(islice(remaining, count)) for count in counts))


def find_sizes(numbers: Sequence[Size], rank: int, forward: bool) -> KeySizes[Size]:
    fields: FindFields[Size] = find_fields(numbers, rank)
    x, y = fields.first_tensor, fields.second_tensor
    if not forward:
        x, y = y, x
    sizes = zip(x[1:], fields.filter, fields.stride, fields.dilation, fields.padding, strict=True)
    return KeySizes(fields.batch[0], x[0], y[0], [miopen_axis(*each) for each in sizes], y[1:])


def _depth_last(sizes: Sequence[_Cell], depth_of_2d: int) -> list[_Cell | int]:
    if len(sizes) == 2:
        return [*sizes, depth_of_2d]
    depth, height, width = sizes
    return [height, width, depth]


def perf_fields(fields: FindFields[_Cell]) -> list[_Cell | int]:
    """Return the numbers of a perf-db key up to its bias, from those of the find-db key."""
    rank, bias = len(fields.filter), 0
    return [
        rank,
        fields.first_tensor[0],
        *_depth_last(fields.first_tensor[1:], 1),
        *_depth_last(fields.filter, 1),
        fields.second_tensor[0],
        *fields.batch,
        *_depth_last(fields.padding, 0),
        *_depth_last(fields.stride, 0),
        *_depth_last(fields.dilation, 0),
        bias,
    ]


def perf_sizes(numbers: Sequence[Size], rank: int, forward: bool) -> KeySizes[Size]:
    """Read the numbers of a perf-db key, in the order of `perf_fields`.

    A strided backward key leaves the input size open by less than one stride. This takes the output
    size times the stride where that fits, which is what most networks have.
    """
    first_channels, second_channels, batch = numbers[1], numbers[8], numbers[9]
    axes: list[Axis[Size]] = []
    outputs: list[Size] = []
    depth_height_width = (2, 0, 1)
    for offset in depth_height_width[-rank:]:
        size, taps = numbers[2 + offset], numbers[5 + offset]
        pad, stride, dilation = numbers[10 + offset], numbers[13 + offset], numbers[16 + offset]
        if forward:
            axes.append(miopen_axis(size, taps, stride, dilation, pad))
        else:
            least = (size - 1) * stride + dilation * (taps - 1) + 1 - 2 * pad
            likely = minimum(maximum(size * stride, least), least + stride - 1)
            axes.append(Axis(likely, taps, stride, dilation, pad, pad))
            outputs.append(size)
    if forward:
        return KeySizes(batch, first_channels, second_channels, axes, outputs)
    return KeySizes(batch, second_channels, first_channels, axes, outputs)


def _pads_as_miopen(problem: ConvProblem) -> bool:
    return all(
        axis.right
        == miopen_axis(axis.input, axis.filter, axis.stride, axis.dilation, axis.left).right
        for axis in axes_of(problem)
    )


def miopen_layout(problem: ConvProblem) -> str:
    """Return MIOpen's name of the problem's layout, provided that MIOpen can state the problem."""
    layout = problem.layout
    if layout.endswith("GC"):
        layout = layout.replace("GC", "C")
    has_known_types = all(kind in _TYPE_NAMES for kind in types_of(problem))
    if problem.spatial_dim == 1:
        cause = "is 1-D; give it a height of 1"
    elif layout not in _LAYOUTS[problem.spatial_dim]:
        cause = f"has the layout {problem.layout}; MIOpen has NCHW and NHWC"
    elif problem.right_padding is not None and not _pads_as_miopen(problem):
        cause = "has a right_padding unlike its padding; MIOpen pads both sides alike"
    elif problem.compute_type not in (None, "tf32") or not has_known_types:
        cause = "has a data_type or compute_type that MIOpen's commands and keys do not name"
    else:
        return layout
    raise InputError(f"MIOpen cannot state this problem, which {cause}.")


def _fields_of(problem: ConvProblem) -> FindFields[int]:
    first, second = (problem.in_channels, *problem.input), (problem.out_channels, *problem.output)
    if problem.direction != "forward":
        first, second = second, first
    steps = problem.padding, problem.stride, problem.dilation
    return FindFields(first, problem.filter, second, [problem.batch], *steps)


def _types_word(problem: ConvProblem) -> str:
    """Name one type, or those of all three tensors in the key's order if they differ."""
    names = [_TYPE_NAMES[kind] for kind in types_of(problem)]
    if problem.direction != "forward":
        names.reverse()
    return names[0] if len(set(names)) == 1 else "".join(names)


def find_key(problem: ConvProblem) -> str:
    layout = miopen_layout(problem)
    separators = FindFields("-", "x", "-", "-", "x", "x", "x")
    words = [
        str(separator).join(map(str, sizes))
        for separator, sizes in zip(separators, _fields_of(problem), strict=True)
    ]
    words.append("0")
    # MIOpen writes its default layout once, and any other for each tensor.
    words += [layout] if layout.startswith("NC") else [layout, layout, layout]
    key = "-".join([*words, _types_word(problem), _LETTERS[problem.direction]])
    if problem.groups > 1:
        key += f"_g{problem.groups}"
    if problem.compute_type:
        key += "_cxTF32"
    return key


def perf_key(problem: ConvProblem) -> str:
    layout = miopen_layout(problem)
    words = [*map(str, perf_fields(_fields_of(problem))), str(problem.groups)]
    words += [layout, _types_word(problem), _LETTERS[problem.direction]]
    if problem.compute_type:
        words.append("TF32")
    return "x".join(words)


def read_tail(text: str, rank: int) -> dict[str, Any]:
    """Read the arguments of `ConvProblem` in the end of a find-db key, such as `NCHW-FP16-F_g2`."""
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
    """Read the arguments of `ConvProblem` in the end of a perf-db key, such as `NCHWxFP16xF`."""
    return read_tail(text.upper().replace("XTF32", "_cxTF32").replace("X", "-"), rank)


def from_find_key(key: str) -> ConvProblem:
    # In two dimensions, the filter comes after three numbers.
    rank = 2 if re.match(r"(?:[^-]*-){3}[^-]*[xX]", key) else 3
    found = _FIND_KEYS[rank].fullmatch(key)
    if not found:
        raise InputError(
            f"{quoted(key)} is not a whole find-db key. The 2-D form is "
            "C-H-W-YxX-K-Ho-Wo-N-PhxPw-ShxSw-DhxDw-0-LAYOUT-TYPE-DIRECTION."
        )
    numbers = [int(number) for number in re.findall(r"\d+", found[1])]
    tail = read_tail(found[2], rank)
    sizes = find_sizes(numbers, rank, tail["direction"] == "forward")
    problem = conv_of(sizes.batch, sizes.in_channels, sizes.out_channels, sizes.axes, **tail)
    if problem.output != tuple(sizes.output):
        raise InputError(
            f"The key {quoted(key)} states the output size {tuple(sizes.output)}, but its other "
            f"sizes give {problem.output}."
        )
    return problem


def from_perf_key(key: str) -> tuple[ConvProblem, bool]:
    """Return the problem, and whether the key fixes its input size."""
    if not (found := _PERF_KEY.fullmatch(key)):
        raise InputError(f"{quoted(key)} is not a perf-db key, which has 24 fields joined by x.")
    numbers = [int(number) for number in re.findall(r"\d+", found[1])]
    tail = read_perf_tail(found[2], numbers[0]) | {"groups": numbers[-1]}
    forward = tail["direction"] == "forward"
    sizes = perf_sizes(numbers, numbers[0], forward)
    problem = conv_of(sizes.batch, sizes.in_channels, sizes.out_channels, sizes.axes, **tail)
    return problem, forward or max(problem.stride) == 1
