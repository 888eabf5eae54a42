"""A problem's signature: what an instance must be, before any size matters."""

from dataclasses import dataclass, fields

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ck_explorer.model.problems import ConvProblem, Problem, types_of, weight_layout_of

#: CK's non-grouped convolutions have these in place of the grouped channels-last layouts.
_UNGROUPED = {"NWGC": "NWC", "NHWGC": "NHWC", "NDHWGC": "NDHWC", "GKXC": "KXC", "GKYXC": "KYXC"}
_UNGROUPED["GKZYXC"] = "KZYXC"
#: What a column may hold in place of a problem's word. CK keeps two fp4 values in one byte.
_ALSO = {**_UNGROUPED, "fp4": "f4x2_pk_t"}
_GEMM_LAYOUTS = {"R": "RowMajor", "C": "ColumnMajor", "M": "MFMA"}


@dataclass(frozen=True)
class Signature:
    """Each field is the column of that name. None fits anything.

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
        compute = computed_in(data, problem.compute_type)
        if not isinstance(problem, ConvProblem):
            return cls("gemm", None, None, data, problem.layout, weight, output, None, compute)
        layout, weight_layout = problem.kernel_layout, weight_layout_of(problem)
        shape = str(problem.direction), problem.spatial_dim
        return cls("conv", *shape, data, layout, weight, output, weight_layout, compute)


def computed_in(data_type: str | None, compute_type: str | None) -> str:
    """A problem's compute type, as the column `compute_type` has it."""
    # CK's only such kernels multiply a bf8 gradient by an fp8 input.
    if (data_type, compute_type) == ("fp16", "bf8"):
        return "bf8/fp8"
    return str(compute_type or "default")


def fits(instances: pd.DataFrame, signature: Signature) -> NDArray[np.bool_]:
    """Which instances have the signature. Non-grouped ones count as channels-last.

    Where a binary's arguments could not be placed, a missing value rules nothing out.
    """
    wanted = {field.name: getattr(signature, field.name) for field in fields(signature)}
    layout = wanted.pop("layout")
    if layout and set(layout) <= _GEMM_LAYOUTS.keys():
        tensors = ("input_layout", "weight_layout", "output_layout")
        wanted |= zip(tensors, map(_GEMM_LAYOUTS.get, layout), strict=False)
    else:
        wanted["input_layout"] = layout
    keep = np.ones(len(instances), dtype=bool)
    # Every whole convolution and GEMM has a compute type.
    is_partial = instances["compute_type"].array.isna()
    for name, value in wanted.items():
        if value is None:
            continue
        column = instances[name].array
        if isinstance(column, pd.Categorical):
            table = [word in (value, _ALSO.get(value)) for word in column.categories.tolist()]
            same = np.array([*table, False])[column.codes]
        else:
            same = column.to_numpy(dtype=np.int64, na_value=-1) == value
        keep &= same if name in ("operation", "direction") else same | (is_partial & column.isna())
    return keep
