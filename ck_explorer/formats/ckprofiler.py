"""ckProfiler's command lines for convolutions and GEMMs (profiler/src/profile_*.cpp in CK)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ck_explorer.io import warning
from ck_explorer.io.errors import InputError, quoted, unknown
from ck_explorer.model.problem_fields import input_layout, weight_layouts, whole
from ck_explorer.model.problems import (
    ConvProblem,
    GemmProblem,
    MoeProblem,
    Problem,
    axes_of,
    elements_of,
    packed_strides,
    pointwise_once_adjusted,
    runs_in_miopen,
    types_of,
)

# The switches say: do not verify, initialise with integers, do not print tensors, do time.
_SWITCHES = (0, 1, 0, 1)
#: A GEMM's command starts with type, layout, the switches, M, N, K and three strides.
GEMM_NUMBERS = 12


@dataclass(frozen=True)
class Operation:
    """One operation of one version of ckProfiler. A code is a position in `types` or `layouts`."""

    #: Each is `input [weight output [compute]]`.
    types: Sequence[str]
    #: A convolution's layout is `input [weights]`, with the weights only where they are unusual.
    layouts: Sequence[str]
    direction: str = ""
    #: The type codes that the program runs for each `"dimensions layout_code"`. A GEMM has 0
    #: dimensions.
    branches: Mapping[str, Sequence[int]] = field(default_factory=dict)
    #: Whether an index type follows the layout.
    index: bool = False
    #: The names of the numbers after the sizes, and of those that may follow them.
    tail: str = ""
    optional: str = ""
    #: Whether the program exchanges M and N when only M is a multiple of 8.
    exchanges: bool = False


_GEMM = ("RRR", "RCR", "CRR", "CCR")
_GROUPED = ("GNHWC", "NHWGC", "NGCHW", "NGCHW GKCYX")
_UNGROUPED = ("NCHW", "NHWC")
_PLAIN = ("fp32", "fp16", "bf16")
_TF32 = "fp32 fp32 fp32 tf32"
_MIXED = (*_PLAIN, "s8", "fp8 fp16 fp16", "fp16 fp8 fp16", "fp16 fp16 fp16 fp8", "fp8 fp8 bf16")
_REPEATS = "warmup iterations rotating_MB"
_BATCH = "BatchStrideA BatchStrideB BatchStrideC BatchCount"
#: These are as in the newest bundled CK. Those with no branches are read, but never written.
OPERATIONS = {
    "grouped_conv_fwd": Operation(
        (*_PLAIN, "s8", "fp8", "bf8 bf8 fp8", "fp8 bf8 fp8", "bf8 fp8 fp8", _TF32),
        _GROUPED,
        "forward",
        {
            "1 0": [0, 1, 2, 3, 8],
            "2 0": [0, 1, 2, 3, 8],
            "3 0": [0, 1, 2, 3, 8],
            "1 1": [0, 1, 2, 3, 8],
            "2 1": [0, 1, 2, 3, 8],
            "2 2": [0, 1, 2, 8],
            "2 3": [0, 1, 2, 8],
            "3 3": [0, 1, 2, 8],
            "3 1": [0, 1, 2, 3, 4, 5, 6, 7, 8],
        },
        index=True,
    ),
    "grouped_conv_bwd_data": Operation(
        (*_PLAIN, _TF32),
        _GROUPED,
        "backward_data",
        {place: [0, 1, 2, 3] for place in ("2 0", "2 1", "2 2", "2 3", "3 0", "3 1", "3 2")},
        tail="SplitK",
    ),
    "grouped_conv_bwd_weight": Operation(
        ("fp32", "fp16", "bf16 fp32 bf16", "fp16 fp16 fp16 bf8", "s8", "bf16", _TF32),
        ("GNCHW", *_GROUPED),
        "backward_weight",
        {
            "1 1": [0, 1, 2, 6],
            "2 1": [0, 1, 2, 6],
            "3 1": [0, 1, 2, 4, 6],
            "2 2": [0, 1, 2, 5, 6],
            "3 2": [0, 1, 2, 3, 4, 5, 6],
            "2 3": [1, 5],
            "3 3": [1, 5],
            "2 4": [0, 1, 5, 6],
            "3 4": [0, 1, 5, 6],
        },
        tail="SplitK",
    ),
    "conv_fwd": Operation((*_PLAIN, "s8"), _UNGROUPED, "forward"),
    "conv_bwd_data": Operation((*_PLAIN, "s8"), _UNGROUPED, "backward_data"),
    "conv_bwd_weight": Operation(
        ("fp32", "fp16", "bf16 fp32 bf16"), _UNGROUPED, "backward_weight", tail="SplitK"
    ),
    "gemm_universal": Operation(
        _MIXED,
        _GEMM,
        branches={"0 0": [1, 2, 4, 5, 7], "0 1": [1, 2, 4, 5, 7], "0 2": [2], "0 3": [2]},
        tail="KBatch",
        optional=_REPEATS,
        exchanges=True,
    ),
    "gemm": Operation(
        (*_PLAIN, "s8", "fp8"),
        _GEMM,
        branches={place: [0, 1, 2, 3, 4] for place in ("0 0", "0 1", "0 2", "0 3")},
        optional="warmup iterations",
    ),
    "gemm_splitk": Operation(_MIXED[:7], _GEMM, tail="KBatch", optional="warmup iterations"),
    "gemm_streamk": Operation(_MIXED[:4], _GEMM, optional="NumSKBlocks"),
    "gemm_universal_streamk": Operation(
        _MIXED, _GEMM, tail="Streamk_sel Grid_size", optional=_REPEATS, exchanges=True
    ),
    "gemm_universal_reduce": Operation(
        (*_MIXED[:5], "bf16 s8 bf16", _MIXED[6]), _GEMM, tail="KBatch", optional=_REPEATS
    ),
    "batched_gemm": Operation(_MIXED[:4], _GEMM, tail=_BATCH),
    "gemm_universal_batched": Operation(
        ("bf16", "fp8 fp8 bf16"), _GEMM, tail=f"{_BATCH} KBatch", optional=_REPEATS
    ),
}
# The CK Tile profilers take the arguments of the classic ones.
OPERATIONS |= {
    f"{name}_tile": replace(each, branches={})
    for name, each in OPERATIONS.items()
    if name.startswith("grouped")
}
_SHORT_DIRECTIONS = {"forward": "fwd", "backward_data": "bwd_data", "backward_weight": "bwd_weight"}
#: A convolution's command starts with type, layout and the switches.
_CONV_NUMBERS_BEFORE_RANK = 6
_LARGEST_ARGUMENT = 2**31 - 1


class Command(NamedTuple):
    problem: ConvProblem | GemmProblem
    #: The one split-K that the command asks for, or None if it tries several or takes none.
    split_k: int | None


def _types(text: str) -> dict[str, Any]:
    """Turn one of an operation's `types` into the arguments of a problem."""
    names = text.split()
    if len(names) == 1:
        names *= 3
    return dict(
        zip(("data_type", "weight_type", "output_type", "compute_type"), names, strict=False)
    )


def _decoded(what: str, code: int, table: Sequence[str]) -> str:
    if not 0 <= code < len(table):
        valid = (f"{at} ({'/'.join(text.split())})" for at, text in enumerate(table))
        raise InputError(f"Unknown {what} code {code}. Valid: {', '.join(valid)}.")
    return table[code]


def _numbers(words: Sequence[str]) -> list[int]:
    """Read the positional arguments. A last one of `all` asks for every split-K, as 0 does."""
    positional = [word for word in words if word != "--list-instances"]
    if "--instance" in positional:
        at = positional.index("--instance")
        del positional[at : at + 2]
    if positional[-1:] == ["all"]:
        positional[-1] = "0"
    numbers = []
    for position, word in enumerate(positional, start=2):
        try:
            numbers.append(int(word))
        except ValueError:
            raise InputError(
                f"Argument {position} of ckProfiler is {quoted(word)}, not a whole number."
            ) from None
    return numbers


def read(name: str, words: Sequence[str], warn: bool = True) -> Command:
    """Read the arguments of the operation `name`."""
    if name not in OPERATIONS:
        raise unknown("ckProfiler operation", name, OPERATIONS)
    if OPERATIONS[name].direction:
        return _read_conv(name, _numbers(words))
    return _read_gemm(name, _numbers(words), warn)


def _position_of_rank(name: str, numbers: list[int]) -> int:
    """Find the dimension count, by trying each form that the operation's command has had."""
    operation = OPERATIONS[name]
    index_numbers = 1 if operation.index else 0
    forms = [(_CONV_NUMBERS_BEFORE_RANK + index_numbers, len(operation.tail.split()))]
    # Forward gained its index type in 2024, and backward data its split-K in 2025.
    if operation.direction != "backward_weight":
        forms.append((_CONV_NUMBERS_BEFORE_RANK, 0))
    for position, tail_length in forms:
        rank = numbers[position] if len(numbers) > position else 0
        # The dimension count is followed by G, N, K and C, and by six sizes for each dimension.
        if rank in (1, 2, 3) and len(numbers) == position + 5 + 6 * rank + tail_length:
            return position
    start = "type layout index" if operation.index else "type layout"
    end = ", then split-K" if operation.tail else ""
    raise InputError(
        f"{name} got {len(numbers)} numbers. It takes: {start} verify init log time, the dimension "
        "count, G N K C, then for each dimension the filter, input, stride, dilation, left and "
        f"right padding{end}."
    )


def _read_conv(name: str, numbers: list[int]) -> Command:
    operation = OPERATIONS[name]
    rank, groups, batch, k, c, *sizes = numbers[_position_of_rank(name, numbers) :]
    window, size, stride, dilation, left, right = (sizes[i * rank :][:rank] for i in range(6))
    tail = sizes[6 * rank :]
    layout, _, unusual_weights = _decoded(
        f"{name} layout", numbers[1], operation.layouts
    ).partition(" ")
    if whole(groups, "groups") > 1 and not name.startswith("grouped"):
        raise InputError(f"G is {groups}, but {name} has no groups. Use grouped_{name}.")
    weight_layout = weight_layouts(input_layout(layout, rank), rank)[1] if unusual_weights else None
    problem = ConvProblem(
        batch,
        in_channels=c * groups,
        out_channels=k * groups,
        input=size,
        filter=window,
        stride=stride,
        padding=left,
        dilation=dilation,
        groups=groups,
        right_padding=right,
        layout=layout,
        direction=operation.direction,
        weight_layout=weight_layout,
        **_types(_decoded(f"{name} type", numbers[0], operation.types)),
    )
    return Command(problem, tail[0] if tail and tail[0] > 0 else None)


def _is_exchanged(operation: Operation, m: int, n: int) -> bool:
    return operation.exchanges and m % 8 == 0 and n % 8 != 0


def _read_gemm(name: str, numbers: list[int], warn: bool) -> Command:
    operation = OPERATIONS[name]
    tail, optional = operation.tail.split(), operation.optional.split()
    if len(numbers) - GEMM_NUMBERS - len(tail) not in (0, len(optional)):
        usage = ["type layout verify init log time M N K StrideA StrideB StrideC", *tail]
        if optional:
            usage.append(f"[{operation.optional}]")
        raise InputError(f"{name} got {len(numbers)} numbers. It takes: {' '.join(usage)}.")
    m, n, k, *strides = numbers[6:GEMM_NUMBERS]
    if _is_exchanged(operation, m, n):
        if warn:
            warning.warn(
                f"{name} exchanges M and N when only M is a multiple of 8, so this "
                f"command runs M {n}, N {m}."
            )
        m, n, strides = n, m, [-1, -1, -1]
    layout = _decoded(f"{name} layout", numbers[1], operation.layouts)
    types = _types(_decoded(f"{name} type", numbers[0], operation.types))
    packed = packed_strides(GemmProblem(m, n, k, layout=layout))
    strides = [given if given > 0 else usual for given, usual in zip(strides, packed, strict=True)]
    named = dict(zip(tail, numbers[GEMM_NUMBERS:], strict=False))
    batch, split_k = named.get("BatchCount", 1), named.get("KBatch", 0)
    problem = GemmProblem(m, n, k, layout=layout, strides=strides, batch=batch, **types)
    return Command(problem, split_k if split_k > 0 else None)


def _layout_code(operation: Operation, problem: ConvProblem | GemmProblem) -> int | None:
    for code, text in enumerate(operation.layouts):
        layout, _, unusual_weights = text.partition(" ")
        if isinstance(problem, ConvProblem):
            if bool(unusual_weights) != bool(problem.weight_layout):
                continue
            layout = input_layout(layout, problem.spatial_dim)
        if layout == problem.kernel_layout:
            return code
    return None


def _codes(name: str, operation: Operation, problem: ConvProblem | GemmProblem) -> tuple[int, int]:
    """Return the codes of the type and the layout, if the program has a branch for them."""
    rank = problem.spatial_dim if isinstance(problem, ConvProblem) else 0
    layout_code = _layout_code(operation, problem)
    type_codes = operation.branches.get(f"{rank} {layout_code}", ())
    wanted: list[str] = list(types_of(problem))
    if problem.compute_type:
        wanted.append(problem.compute_type)
    for code in type_codes:
        if layout_code is not None and list(_types(operation.types[code]).values()) == wanted:
            return code, layout_code

    types, layout = "/".join(types_of(problem)), problem.kernel_layout
    if problem.compute_type:
        types += f" computed in {problem.compute_type}"
    if isinstance(problem, ConvProblem) and problem.weight_layout:
        layout += f" with {problem.weight_layout} weights"
    valid = ", ".join("/".join(operation.types[code].split()) for code in type_codes)
    raise InputError(
        f"ckProfiler's {name} has no branch for the types {types} in the layout {layout}. "
        f"There it has {valid or 'none'}."
    )


def _conv_numbers(operation: Operation, problem: ConvProblem) -> list[int]:
    """List a convolution's arguments from after the layout to before the split-K."""
    if runs_in_miopen(problem) and pointwise_once_adjusted(problem):
        # With stride 1, the instances among which MIOpen chooses are timed too.
        strides = tuple(1 if axis.input == 1 else axis.stride for axis in axes_of(problem))
        problem = replace(problem, stride=strides)
    numbers = []
    if operation.index:
        needs_long_index = max(elements_of(problem)) > _LARGEST_ARGUMENT
        numbers.append(1 if needs_long_index else 0)
    groups = problem.groups
    numbers += [*_SWITCHES, problem.spatial_dim, groups, problem.batch]
    numbers += [problem.out_channels // groups, problem.in_channels // groups]
    numbers += [*problem.filter, *problem.input, *problem.stride, *problem.dilation]
    return [*numbers, *problem.padding, *(problem.right_padding or problem.padding)]


def _gemm_numbers(name: str, operation: Operation, problem: GemmProblem) -> list[int]:
    if _is_exchanged(operation, problem.m, problem.n):
        raise InputError(
            f"{name} would exchange M {problem.m} and N {problem.n}, since only M is a multiple "
            "of 8. Pad N to a multiple of 8."
        )
    return [*_SWITCHES, *problem.gemm_shape, *(problem.strides or packed_strides(problem))]


def _command(
    name: str, operation: Operation, problem: ConvProblem | GemmProblem, split_k: int | None
) -> str:
    codes = _codes(name, operation, problem)
    split = 1 if split_k is None else whole(split_k, "split_k", -1)
    if split != 1 and not operation.tail:
        raise InputError(f"split_k is {split}, but this ckProfiler's {name} has no split-K.")
    if isinstance(problem, ConvProblem):
        numbers = _conv_numbers(operation, problem)
    else:
        numbers = _gemm_numbers(name, operation, problem)
    is_old_form = split_k is None and operation.direction == "backward_data"
    if operation.tail and not is_old_form:
        numbers.append(split)
    if max(numbers) > _LARGEST_ARGUMENT:
        raise InputError(
            f"A size is {max(numbers):,}, which ckProfiler's 32-bit arguments cannot hold."
        )
    return " ".join(map(str, ("ckProfiler", name, *codes, *numbers)))


def write(
    problem: Problem,
    split_k: int | None,
    operations: Mapping[str, Operation] = OPERATIONS,
    family: str = "",
) -> str:
    """Write the command of the first operation that runs the problem, or of that for `family`."""
    if isinstance(problem, MoeProblem):
        raise InputError("ckProfiler runs no MoE stage. Time it with aiter's tuner.")
    if isinstance(problem, ConvProblem):
        names = [f"{family or 'grouped_conv'}_{_SHORT_DIRECTIONS[problem.direction]}"]
    elif problem.batch > 1 or problem.variant:
        raise InputError(
            "ckProfiler's gemm and gemm_universal run neither a batch nor a scaled variant. "
            "Use batch=1 and variant=None."
        )
    else:
        names = [family] if family else ["gemm_universal", "gemm"]
    causes = []
    for name in names:
        if name not in operations or not operations[name].branches:
            causes.append(f"This ckProfiler is not known to have {name}.")
            continue
        try:
            return _command(name, operations[name], problem, split_k)
        except InputError as error:
            causes.append(str(error))
    raise InputError(" ".join(dict.fromkeys(causes)))
