"""The columns of `Catalog.instances`, from arguments that are given role by role."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from math import prod

from ck_explorer.model.enums import Direction, PipelineKind
from ck_explorer.reflect.families import family_of, instruction_of
from ck_explorer.reflect.kernel_class import KernelClass
from ck_explorer.reflect.roles import roles_of
from ck_explorer.reflect.spelling import Arg, Open, decompose, elements

#: Columns of equal length, by role or by name. None is a value that is not known.
Table = dict[str, Sequence[Arg | None]]

#: Each column in order, and whether it holds text or numbers.
COLUMNS: dict[str, type] = {
    **dict.fromkeys(("template", "operation", "family", "direction"), str),
    "spatial_dim": int,
    **dict.fromkeys(("data_type", "weight_type", "output_type", "compute_type", "fused_op"), str),
    **dict.fromkeys(("input_layout", "weight_layout", "output_layout", "instruction"), str),
    **dict.fromkeys(("specialization", "scheduler", "pipeline_version", "pipeline_kind"), str),
    "gemm_padding": str,
    **dict.fromkeys(("block_size", "tile_m", "tile_n", "tile_k"), int),
    "tile": str,
    **dict.fromkeys(("ak1", "bk1", "warp_m", "warp_n", "repeat_m", "repeat_n"), int),
    **dict.fromkeys(("vector_a", "vector_b", "vector_c", "groups_merged", "lds_bytes"), int),
    "type_string": str,
}
_TENSORS = ("input", "weight", "output")
_SPATIAL = {1: {"HW": "W", "YX": "X"}, 2: {}, 3: {"HW": "DHW", "YX": "ZYX"}}


def by_role(kernel_class: KernelClass, rows: Sequence[tuple[Arg, ...]]) -> Table:
    """Arrange one class's arguments by role. A wrapped GEMM gives what its wrapper lacks."""
    arguments = dict(zip(kernel_class.names, zip(*rows, strict=True), strict=False))
    roles = roles_of(kernel_class.name, kernel_class.names)
    table: Table = {role: arguments[name] for role, name in roles.items()}
    if "gemm" not in table:
        return table
    gemms = [kernel_class.wrapped(str(argument)) for argument in table["gemm"]]
    inner = [by_role(gemm[0], [gemm[1]]) if gemm else {} for gemm in gemms]
    borrowed: Table = {
        role: [row.get(role, (None,))[0] for row in inner] for role in set().union(*inner)
    }
    instructions = [instruction_of(gemm[0].name) if gemm else None for gemm in gemms]
    # Only a 1x1 filter with stride 1 and no padding is a plain batched GEMM.
    specializations = ["Filter1x1Stride1Pad0"] * len(rows)
    return borrowed | table | {"instruction": instructions, "specialization": specializations}


def without_open(table: Table) -> Table:
    """Replace each open argument by None."""
    return {role: [None if isinstance(v, Open) else v for v in row] for role, row in table.items()}


def columns(template: str, table: Table, count: int, whole: bool = True) -> Table:
    """Compute all columns but `lds_bytes` and `type_string`.

    `whole` says that the table has every parameter, so that one which is absent has CK's default.
    """
    family = family_of(template)

    def each(function: Callable[..., Arg | None], *roles: str) -> Sequence[Arg | None]:
        """Apply a function to the values of these roles, instance by instance."""
        given = [known.get(role, nothing) for role in roles]
        if all(column is nothing for column in given):
            return [function(*[None] * len(roles))] * count
        return list(map(cache(function), *given))

    def first_of(*roles: str, default: str | None) -> Sequence[Arg | None]:
        return next((table[role] for role in roles if role in table), [default] * count)

    nothing: Sequence[Arg | None] = [None] * count
    known = dict(table)
    known |= {
        "template": [template] * count,
        "operation": [family.operation] * count,
        "family": [family.name] * count,
        "direction": [family.direction and family.direction.value] * count,
        "instruction": first_of("instruction", default=instruction_of(template)),
        "tile_k": each(_whole_k, "tile_k", "tile_k0", "ak1"),
    }
    known["tile"] = each(_tile, "tile_m", "tile_n", "tile_k")
    if family.layouts:
        known["spatial_dim"] = table.get("spatial_dim", nothing)
        if digit := re.search(r"Conv(\d)d", template):
            known["spatial_dim"] = [int(digit[1])] * count
        for tensor, layout in zip(_TENSORS, family.layouts, strict=True):
            known[f"{tensor}_layout"] = [_in_dimensions(layout, n) for n in known["spatial_dim"]]
    for tensor in _TENSORS:
        known[f"{tensor}_layout"] = each(_first, f"{tensor}_layout")
        known[f"{tensor}_type"] = each(_first, f"{tensor}_type")
    known["data_type"] = known["input_type"]
    known |= {f"vector_{side}": each(vector_width, f"vector_{side}") for side in "ab"}
    known["vector_c"] = each(_first, "vector_c")
    if whole or all(f"{tensor}_op" in table for tensor in _TENSORS):
        known["fused_op"] = each(_fused, *(f"{tensor}_op" for tensor in _TENSORS))
    if family.operation in ("conv", "gemm"):
        scheduler, version = ("Default", "v1") if whole else (None, None)
        known["scheduler"] = first_of("block_scheduler", "loop_scheduler", default=scheduler)
        known["pipeline_version"] = first_of("block_version", "gridwise_version", default=version)
        kind = _pipeline_kind(template, table, whole)
        known["pipeline_kind"] = first_of("pipeline_kind", default=kind)
        if whole:
            operands = _OPERANDS.get(family.direction, ("input_type", "weight_type"))
            known["compute_type"] = each(_compute, "compute_a", "compute_b", *operands)
    return {name: known.get(name, nothing) for name in COLUMNS}


_OPERANDS: Mapping[Direction | None, tuple[str, str]] = {
    Direction.BACKWARD_DATA: ("output_type", "weight_type"),
    Direction.BACKWARD_WEIGHT: ("output_type", "input_type"),
}


def vector_width(value: Arg | None) -> int | None:
    """Count the elements of a vector. A DL kernel gives it as a length along each axis."""
    lengths = () if value is None else elements(value)
    numbers = [length for length in lengths if isinstance(length, int)]
    return prod(numbers) if numbers and len(numbers) == len(lengths) else None


def _first(value: Arg | None) -> Arg | None:
    return None if value is None else next(iter(elements(value)), None)


def _whole_k(k: int | None, k0: int | None, k1: int | None) -> int | None:
    return k0 * k1 if k is None and k0 is not None and k1 is not None else k


def _tile(*sizes: int | None) -> str | None:
    return None if None in sizes else "x".join(map(str, sizes))


def _in_dimensions(layout: str, dimensions: Arg | None) -> str | None:
    if not isinstance(dimensions, int) or dimensions not in _SPATIAL:
        return None
    for axes, replacement in _SPATIAL[dimensions].items():
        layout = layout.replace(axes, replacement)
    return layout


def _fused(*operations: str | None) -> str:
    fused = dict.fromkeys(decompose(op)[0] for op in operations if op and op != "PassThrough")
    return "+".join(fused) or "PassThrough"


def _compute(a: str | None, b: str | None, *stored: str | None) -> str:
    """Name the type that the kernel multiplies in, or `default` if an operand is stored in it."""
    if {a, b} <= {None, *stored}:
        return "default"
    return "/".join(dict.fromkeys(filter(None, (a, b))))


def _pipeline_kind(template: str, table: Table, whole: bool) -> str | None:
    if "block_version" in table or "block_scheduler" in table:
        return PipelineKind.BLOCK_GEMM.value
    gridwise = "gridwise_version" in table or (whole and instruction_of(template) != "dl")
    return PipelineKind.GRIDWISE.value if gridwise else None
