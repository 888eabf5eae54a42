"""The columns that every reader's rows have."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ck_explorer.io.columns import LARGEST_WHOLE, REAL, TEXT, TRUTH, WHOLE, typed
from ck_explorer.io.columns import concat as stack
from ck_explorer.io.errors import InputError, quoted
from ck_explorer.model.conv_geometry import gemms_per_group
from ck_explorer.model.problems import ConvProblem, Problem, axes_of, types_of, weight_layout_of

VERSION = 2
COLUMNS: Mapping[str, str] = {
    "gpu": TEXT,
    "problem": TEXT,
    "kernel": TEXT,
    "split_k": WHOLE,
    "time_ms": REAL,
    "tflops": REAL,
    "status": TEXT,
    "flag": TEXT,
    "kind": TEXT,
    "includes_transposes": TRUTH,
    "operation": TEXT,
    "direction": TEXT,
    "spatial_dim": WHOLE,
    "data_type": TEXT,
    "weight_type": TEXT,
    "output_type": TEXT,
    "compute_type": TEXT,
    "layout": TEXT,
    "weight_layout": TEXT,
    "variant": TEXT,
    "gemm_m": WHOLE,
    "gemm_n": WHOLE,
    "gemm_k": WHOLE,
    "gemm_count": WHOLE,
    "flop": REAL,
    "bytes": REAL,
    "intensity": REAL,
    "peak_share": REAL,
    "arch": TEXT,
    "cus": WHOLE,
    "gpu_assumed": TRUTH,
    "solver": TEXT,
    "source": TEXT,
    "run": WHOLE,
    "rival": TEXT,
    "rival_ms": REAL,
    "rival_tile": TEXT,
    "rival_splits_k": TRUTH,
}
#: Version 1 has none of these.
RIVAL_COLUMNS = ("rival", "rival_ms", "rival_tile", "rival_splits_k")
#: What a data set keeps beside each row, to know it again. `identity` says how.
PROVENANCE: Mapping[str, str] = {
    "_in_log": TRUTH,
    "_unfinished": TRUTH,
    "_previous_ms": REAL,
    "_stated_gpu": TEXT,
}
STATUSES = ("ok", "unsupported", "failed")
KINDS = ("winner", "sweep")


def has_transposes(layout: str) -> bool:
    """MIOpen transposes NCHW around the kernel, and CK's NGCHW instances do so themselves."""
    return layout.startswith(("NC", "NGC"))


def problem_columns(problem: Problem) -> dict[str, Any]:
    """Everything that follows from a problem."""
    if max(problem.gemm_shape) > LARGEST_WHOLE:
        raise InputError(f"The problem {problem} has a GEMM size beyond 2**62.")
    columns: dict[str, Any] = {
        "problem": str(problem),
        **dict(
            zip(
                ("data_type", "weight_type", "output_type"),
                map(str, types_of(problem)),
                strict=True,
            )
        ),
        "compute_type": str(problem.compute_type or "default"),
        "layout": problem.layout,
        "includes_transposes": has_transposes(problem.layout),
        **dict(zip(("gemm_m", "gemm_n", "gemm_k"), problem.gemm_shape, strict=True)),
        "flop": float(problem.flop),
        "bytes": float(problem.bytes),
    }
    if not isinstance(problem, ConvProblem):
        variant = problem.variant
        return columns | {"operation": "gemm", "gemm_count": problem.batch, "variant": variant}
    alike = gemms_per_group(problem.direction, axes_of(problem)) == 1
    return columns | {
        "operation": "conv",
        "direction": str(problem.direction),
        "spatial_dim": problem.spatial_dim,
        "weight_layout": weight_layout_of(problem),
        "gemm_count": problem.groups if alike else None,
    }


def frame_of(columns: Mapping[str, Any], rows: int) -> pd.DataFrame:
    """The schema's columns in order, missing where not given, then any others."""
    arrays = {name: typed(columns.get(name), dtype, rows) for name, dtype in COLUMNS.items()}
    others = {name: pd.Series(v).array for name, v in columns.items() if name not in COLUMNS}
    return pd.DataFrame(arrays | others, copy=False)


def spread(records: Sequence[Mapping[str, Any]], codes: Any) -> dict[str, Any]:
    """Columns in which row i has the values of `records[codes[i]]`."""
    names = {name: None for record in records for name in record}
    at = np.asarray(codes, dtype=np.intp)
    return {
        name: typed([record.get(name) for record in records], COLUMNS.get(name, REAL)).take(at)
        for name in names
    }


def concat(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Stack frames of timings. No frames give an empty frame with the schema's columns."""
    return stack(frames or [frame_of({}, 0)])


def require(frame: object, columns: Sequence[str], origin: str) -> pd.DataFrame:
    """`frame`, provided that it is a frame with these columns."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"Expected the frame that {origin} returns, not {quoted(frame)}.")
    if frame.columns.has_duplicates:
        raise InputError(
            f"The frame has two columns named {frame.columns[frame.columns.duplicated()][0]}."
        )
    if missing := [name for name in columns if name not in frame.columns]:
        raise InputError(
            f"The frame lacks the columns {', '.join(missing)}. Pass what {origin} returns."
        )
    return frame
