"""ckProfiler's command lines for convolutions and GEMMs (profiler/src/profile_*.cpp in CK)."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ck_explorer.io.errors import InputError, quoted, unknown
from ck_explorer.model.problem_fields import input_layout, weight_layouts, whole
from ck_explorer.model.problems import (
    ConvProblem,
    GemmProblem,
    Problem,
    axes_of,
    elements_of,
    packed_strides,
    pointwise_once_adjusted,
    runs_in_miopen,
    types_of,
)

# Verify no, initialise with integers, print tensors no, time yes.
_SWITCHES = (0, 1, 0, 1)
#: A GEMM's command starts with type, layout, the switches, M, N, K and three strides.
GEMM_NUMBERS = 12


@dataclass(frozen=True)
class Operation:
    """One operation of one version of ckProfiler.

    A code is a position in `types` or `layouts`. A type is `input [weight output [compute]]`, and
    a convolution's layout is `input [weights]`, with the weights only where they are unusual.
    `branches` has the type codes that the program runs for each `"dimensions layout_code"`; a GEMM
    has 0 dimensions. `index` is whether an index type follows the layout. `tail` names the numbers
    after the sizes, and `optional` those that may follow.
    """

    types: Sequence[str]
    layouts: Sequence[str]
    direction: str = ""
    branches: Mapping[str, Sequence[int]] = field(default_factory=dict)
    index: bool = False
    tail: str = ""
    optional: str = ""
    exchanges: bool = False


def _branches(**by_types: str) -> dict[str, list[int]]:
    """`t01="2:3 3:3"` says that types 0 and 1 run with layout 3 in 2 and 3 dimensions."""
    return {
        place.replace(":", " "): [int(code) for code in codes[1:]]
        for codes, places in by_types.items()
        for place in places.split()
    }


_GEMM = ("RRR", "RCR", "CRR", "CCR")
_GROUPED = ("GNHWC", "NHWGC", "NGCHW", "NGCHW GKCYX")
_UNGROUPED = ("NCHW", "NHWC")
_PLAIN = ("fp32", "fp16", "bf16")
_TF32 = "fp32 fp32 fp32 tf32"
_MIXED = (*_PLAIN, "s8", "fp8 fp16 fp16", "fp16 fp8 fp16", "fp16 fp16 fp16 fp8", "fp8 fp8 bf16")
_REPEATS = "warmup iterations rotating_MB"
_BATCH = "BatchStrideA BatchStrideB BatchStrideC BatchCount"
#: As in the newest bundled CK. Those with no branches are only read.
OPERATIONS = {
    "grouped_conv_fwd": Operation(
        (*_PLAIN, "s8", "fp8", "bf8 bf8 fp8", "fp8 bf8 fp8", "bf8 fp8 fp8", _TF32),
        _GROUPED,
        "forward",
        _branches(t01238="1:0 2:0 3:0 1:1 2:1", t0128="2:2 2:3 3:3", t012345678="3:1"),
        index=True,
    ),
    "grouped_conv_bwd_data": Operation(
        (*_PLAIN, _TF32),
        _GROUPED,
        "backward_data",
        _branches(t0123="2:0 2:1 2:2 2:3 3:0 3:1 3:2"),
        tail="SplitK",
    ),
    "grouped_conv_bwd_weight": Operation(
        ("fp32", "fp16", "bf16 fp32 bf16", "fp16 fp16 fp16 bf8", "s8", "bf16", _TF32),
        ("GNCHW", *_GROUPED),
        "backward_weight",
        _branches(
            t0126="1:1 2:1", t01246="3:1", t01256="2:2", t0123456="3:2", t15="2:3 3:3",
            t0156="2:4 3:4",
        ),
        tail="SplitK",
    ),
    "conv_fwd": Operation((*_PLAIN, "s8"), _UNGROUPED, "forward"),
    "conv_bwd_data": Operation((*_PLAIN, "s8"), _UNGROUPED, "backward_data"),
    "conv_bwd_weight": Operation(
        ("fp32", "fp16", "bf16 fp32 bf16"), _UNGROUPED, "backward_weight", tail="SplitK"
    ),
    "gemm_universal": Operation(
        _MIXED, _GEMM, branches=_branches(t12457="0:0 0:1", t2="0:2 0:3"), tail="KBatch",
        optional=_REPEATS, exchanges=True,
    ),
    "gemm": Operation(
        (*_PLAIN, "s8", "fp8"), _GEMM, branches=_branches(t01234="0:0 0:1 0:2 0:3"),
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
}  # fmt: skip
# The CK Tile profilers take the arguments of the classic ones.
OPERATIONS |= {
    f"{name}_tile": replace(each, branches={})
    for name, each in OPERATIONS.items()
    if name.startswith("grouped")
}


def _types(text: str) -> dict[str, Any]:
    names = text.split()
    fields = ("data_type", "weight_type", "output_type", "compute_type")
    return dict(zip(fields, names * 3 if len(names) == 1 else names, strict=False))


def _coded(what: str, code: int, table: Sequence[str]) -> str:
    if not 0 <= code < len(table):
        valid = (f"{at} ({'/'.join(text.split())})" for at, text in enumerate(table))
        raise InputError(f"Unknown {what} code {code}. Valid: {', '.join(valid)}.")
    return table[code]


def _numbers(words: Sequence[str]) -> list[int]:
    kept = [word for word in words if word != "--list-instances"]
    if "--instance" in kept:
        del kept[kept.index("--instance") : kept.index("--instance") + 2]
    numbers = []
    for position, word in enumerate(kept, start=2):
        try:
            numbers.append(0 if word == "all" and position == len(kept) + 1 else int(word))
        except ValueError:
            raise InputError(
                f"Argument {position} of ckProfiler is {quoted(word)}, not a whole number."
            ) from None
    return numbers


def read(name: str, words: Sequence[str], warn: bool = True) -> tuple[Problem, int | None]:
    """The problem, and the one split-K that the command asks for. None if it tries several."""
    if name not in OPERATIONS:
        raise unknown("ckProfiler operation", name, OPERATIONS)
    numbers, conv = _numbers(words), OPERATIONS[name].direction
    problem, split = _read_conv(name, numbers) if conv else _read_gemm(name, numbers, warn)
    return problem, split if split > 0 else None


def _lead(name: str, numbers: list[int]) -> int:
    """How many numbers come before the dimension count."""
    operation = OPERATIONS[name]
    forms = [(6 + operation.index, bool(operation.tail))]
    # Forward gained its index type in 2024, and backward data its split-K in 2025.
    forms += [(6, False)] * (operation.direction != "backward_weight")
    for lead, trail in forms:
        rank = numbers[lead] if len(numbers) > lead else 0
        if rank in (1, 2, 3) and len(numbers) == lead + 5 + 6 * rank + trail:
            return lead
    raise InputError(
        f"{name} got {len(numbers)} numbers. It takes: type layout {'index ' * operation.index}"
        "verify init log time, the dimension count, G N K C, then for each dimension the filter, "
        f"input, stride, dilation, left and right padding{', then split-K' * bool(operation.tail)}."
    )


def _read_conv(name: str, numbers: list[int]) -> tuple[ConvProblem, int]:
    operation, lead = OPERATIONS[name], _lead(name, numbers)
    rank, groups, batch, k, c, *sizes = numbers[lead:]
    window, size, stride, dilation, left, right = (sizes[i * rank :][:rank] for i in range(6))
    layout, _, weights = _coded(f"{name} layout", numbers[1], operation.layouts).partition(" ")
    if whole(groups, "groups") > 1 and not name.startswith("grouped"):
        raise InputError(f"G is {groups}, but {name} has no groups. Use grouped_{name}.")
    problem = ConvProblem(
        batch, c * groups, k * groups, size, window, stride, left, dilation, groups, right,
        layout=layout, direction=operation.direction,
        weight_layout=weight_layouts(input_layout(layout, rank), rank)[bool(weights)],
        **_types(_coded(f"{name} type", numbers[0], operation.types)),
    )  # fmt: skip
    return problem, sum(sizes[6 * rank :])


def _is_exchanged(operation: Operation, m: int, n: int) -> bool:
    return operation.exchanges and m % 8 == 0 and n % 8 != 0


def _read_gemm(name: str, numbers: list[int], warn: bool) -> tuple[GemmProblem, int]:
    operation = OPERATIONS[name]
    tail, optional = operation.tail.split(), operation.optional.split()
    if len(numbers) - GEMM_NUMBERS - len(tail) not in (0, len(optional)):
        more = " ".join([*tail, *[f"[{operation.optional}]"] * bool(optional)])
        raise InputError(
            f"{name} got {len(numbers)} numbers. It takes: type layout verify init log time "
            f"M N K StrideA StrideB StrideC {more}."
        )
    m, n, k, *strides = numbers[6:GEMM_NUMBERS]
    if _is_exchanged(operation, m, n):
        if warn:
            warnings.warn(
                f"{name} exchanges M and N when only M is a multiple of 8, so this "
                f"command runs M {n}, N {m}.",
                stacklevel=2,
            )
        m, n, strides = n, m, [-1, -1, -1]
    layout = _coded(f"{name} layout", numbers[1], operation.layouts)
    types = _types(_coded(f"{name} type", numbers[0], operation.types))
    packed = packed_strides(GemmProblem(m, n, k, layout=layout))
    strides = [given if given > 0 else usual for given, usual in zip(strides, packed, strict=True)]
    named = dict(zip(tail, numbers[GEMM_NUMBERS:], strict=False))
    batch = named.get("BatchCount", 1)
    problem = GemmProblem(m, n, k, layout=layout, strides=strides, batch=batch, **types)
    return problem, named.get("KBatch", 0)


def _codes(name: str, operation: Operation, problem: Problem) -> tuple[int, int]:
    """The codes of the type and the layout, provided that the program has a branch for them."""
    rank, layouts, shown = 0, list(operation.layouts), problem.kernel_layout
    if isinstance(problem, ConvProblem):
        rank, unusual = problem.spatial_dim, bool(problem.weight_layout)
        shown += f" with {problem.weight_layout} weights" * unusual
        layouts = [
            input_layout(each.split()[0], rank) if (" " in each) == unusual else ""
            for each in layouts
        ]
    layout = layouts.index(problem.kernel_layout) if problem.kernel_layout in layouts else -1
    types = {at: operation.types[at] for at in operation.branches.get(f"{rank} {layout}", ())}
    wanted = [*types_of(problem), *filter(None, [problem.compute_type])]
    for code, text in types.items():
        if [*_types(text).values()] == wanted:
            return code, layout
    valid = ", ".join("/".join(text.split()) for text in types.values())
    raise InputError(
        f"ckProfiler's {name} has no branch for the types {'/'.join(types_of(problem))}"
        f"{f' computed in {problem.compute_type}' if problem.compute_type else ''} in the layout "
        f"{shown}. There it has {valid or 'none'}."
    )


def _conv_numbers(operation: Operation, p: ConvProblem) -> list[int]:
    # So that the instances for stride 1, among which MIOpen chooses, are timed too.
    if runs_in_miopen(p) and pointwise_once_adjusted(p):
        p = replace(p, stride=tuple(1 if a.input == 1 else a.stride for a in axes_of(p)))
    index = [int(max(elements_of(p)) >= 2**31)] * operation.index
    return [
        *(*index, *_SWITCHES, p.spatial_dim, p.groups, p.batch),
        *(p.out_channels // p.groups, p.in_channels // p.groups),
        *(*p.filter, *p.input, *p.stride, *p.dilation, *p.padding, *(a.right for a in axes_of(p))),
    ]


def _command(name: str, operation: Operation, problem: Problem, split_k: int | None) -> str:
    codes, split = _codes(name, operation, problem), 1 if split_k is None else split_k
    if whole(split, "split_k", -1) != 1 and not operation.tail:
        raise InputError(f"split_k is {split}, but this ckProfiler's {name} has no split-K.")
    tail = [split] * bool(operation.tail)
    if isinstance(problem, ConvProblem):
        numbers = _conv_numbers(operation, problem)
        tail *= split_k is not None or problem.direction != "backward_data"
    elif _is_exchanged(operation, problem.m, problem.n):
        raise InputError(
            f"{name} would exchange M {problem.m} and N {problem.n}, since only M is a multiple "
            "of 8. Pad N to a multiple of 8."
        )
    else:
        numbers = [*_SWITCHES, *problem.gemm_shape, *(problem.strides or packed_strides(problem))]
    if (most := max(*numbers, split)) >= 2**31:
        raise InputError(f"A size is {most:,}, which ckProfiler's 32-bit arguments cannot hold.")
    return " ".join(map(str, ("ckProfiler", name, *codes, *numbers, *tail)))


def write(
    problem: Problem,
    split_k: int | None,
    operations: Mapping[str, Operation] = OPERATIONS,
    family: str = "",
) -> str:
    """The command of the first operation that runs the problem, or of the one for `family`."""
    if isinstance(problem, ConvProblem):
        short = {"forward": "fwd", "backward_data": "bwd_data", "backward_weight": "bwd_weight"}
        names = [f"{family or 'grouped_conv'}_{short[problem.direction]}"]
    elif problem.batch > 1 or problem.variant:
        raise InputError(
            "ckProfiler's gemm and gemm_universal run neither a batch nor a scaled variant. "
            "Use batch=1 and variant=None."
        )
    else:
        names = [family] if family else ["gemm_universal", "gemm"]
    causes = []
    for name in names:
        try:
            if name not in operations or not operations[name].branches:
                raise InputError(f"This ckProfiler is not known to have {name}.")
            return _command(name, operations[name], problem, split_k)
        except InputError as error:
            causes.append(str(error))
    raise InputError(" ".join(dict.fromkeys(causes)))
