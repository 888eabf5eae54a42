"""A problem's signature: what an instance must be, before any size matters."""

from dataclasses import dataclass, fields, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ck_explorer.model.problems import (
    ConvProblem,
    MoeProblem,
    Problem,
    types_of,
    weight_layout_of,
)

#: What a column may hold in place of a problem's word.
_ALTERNATIVES = {
    # CK's non-grouped convolutions have these in place of the grouped channels-last layouts.
    "NWGC": "NWC",
    "NHWGC": "NHWC",
    "NDHWGC": "NDHWC",
    "GKXC": "KXC",
    "GKYXC": "KYXC",
    "GKZYXC": "KZYXC",
    # CK keeps two 4-bit values in one byte.
    "s4": "pk_i4_t",
    "fp4": "f4x2_pk_t",
}
_GEMM_LAYOUTS = {"R": "RowMajor", "C": "ColumnMajor", "M": "MFMA"}
_TENSOR_LAYOUTS = ("input_layout", "weight_layout", "output_layout")
#: Even a binary whose arguments could not be placed states these, by the class's name.
_ALWAYS_KNOWN = ("operation", "direction")


@dataclass(frozen=True)
class Signature:
    """Each field is the column of that name in `Catalog.instances`. None fits anything.

    `layout` is the kernel's input layout, such as `NHWGC`, or a GEMM's three initials, as `RCR`.
    """

    operation: str | None = None
    direction: str | None = None
    spatial_dim: int | None = None
    data_type: str | None = None
    layout: str | None = None
    weight_type: str | None = None
    output_type: str | None = None
    weight_layout: str | None = None
    compute_type: str | None = "default"
    fused_op: str | None = "PassThrough"
    gemm_padding: str | None = None

    @classmethod
    def of(cls, problem: Problem) -> "Signature":
        data, weight, output = map(str, types_of(problem))
        typed = cls(
            data_type=data,
            weight_type=weight,
            output_type=output,
            compute_type=computed_in(data, problem.compute_type),
        )
        if isinstance(problem, ConvProblem):
            return replace(
                typed,
                operation="conv",
                direction=str(problem.direction),
                spatial_dim=problem.spatial_dim,
                layout=problem.kernel_layout,
                weight_layout=weight_layout_of(problem),
            )
        if isinstance(problem, MoeProblem):
            # Every MoE kernel applies scales and routing weights as a fused operation. Its name,
            # not its arguments, states the output type, since aiter may convert what it writes.
            return replace(
                typed, operation="gemm", output_type=None, compute_type=None, fused_op=None
            )
        return replace(typed, operation="gemm", layout=problem.layout)


def computed_in(data_type: str | None, compute_type: str | None) -> str:
    """Spell a problem's compute type as the column `compute_type` does."""
    # CK's only such kernels multiply a bf8 gradient by an fp8 input.
    if (data_type, compute_type) == ("fp16", "bf8"):
        return "bf8/fp8"
    return str(compute_type or "default")


def fits(instances: pd.DataFrame, signature: Signature) -> NDArray[np.bool_]:
    """Tell which instances have the signature. Non-grouped ones count as channels-last.

    Where a binary's arguments could not be placed, a missing value rules nothing out.
    """
    keep = np.ones(len(instances), dtype=bool)
    # Every convolution and GEMM whose arguments are all known has a compute type.
    is_partial = instances["compute_type"].array.isna()
    for name, value in _wanted_columns(signature).items():
        column = instances[name].array
        if isinstance(column, pd.Categorical):
            accepted = value, _ALTERNATIVES.get(str(value))
            is_accepted = [word in accepted for word in column.categories.tolist()]
            # A missing value has the code -1, which picks the last entry.
            is_same = np.array([*is_accepted, False])[column.codes]
        else:
            is_same = column.to_numpy(dtype=np.int64, na_value=-1) == value
        if name not in _ALWAYS_KNOWN:
            is_same |= is_partial & column.isna()
        keep &= is_same
    return keep


def _wanted_columns(signature: Signature) -> dict[str, str | int]:
    wanted = {field.name: getattr(signature, field.name) for field in fields(signature)}
    layout = wanted.pop("layout")
    if layout and set(layout) <= _GEMM_LAYOUTS.keys():
        wanted |= zip(_TENSOR_LAYOUTS, map(_GEMM_LAYOUTS.get, layout), strict=False)
    else:
        wanted["input_layout"] = layout
    return {name: value for name, value in wanted.items() if value is not None}
