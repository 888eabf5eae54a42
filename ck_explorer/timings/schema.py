"""The columns that every reader's rows have."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ck_explorer.io.columns import LARGEST_WHOLE, REAL, TEXT, TRUTH, WHOLE, typed
from ck_explorer.io.columns import concat as stack
from ck_explorer.io.errors import InputError, quoted
from ck_explorer.model.conv_geometry import gemms_per_group
from ck_explorer.model.problems import (
    GemmProblem,
    MoeProblem,
    Problem,
    axes_of,
    types_of,
    weight_layout_of,
)

VERSION = 3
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
    "version": TEXT,
    "build": TEXT,
    "stage": WHOLE,
}
RIVAL_COLUMNS = ("rival", "rival_ms", "rival_tile", "rival_splits_k")
#: A data set keeps these beside each row, to know it again. `identity.merge` says how.
PROVENANCE: Mapping[str, str] = {
    "_in_log": TRUTH,  # The row is part of a log's run, and not of a table or database.
    "_unfinished": TRUTH,  # Its run or line ends the file, and may still have been being written.
    "_previous_ms": REAL,  # The time in the table's row above it
    "_stated_gpu": TEXT,  # What the file itself says of the GPU
    "_file": TEXT,  # The file's name, and a hash of its place
}
#: A data set's part has these columns.
STORED: Mapping[str, str] = {**COLUMNS, **PROVENANCE}
#: A row is `untimed` where a find-db timed only other solvers on its problem.
STATUSES = ("ok", "unsupported", "failed", "untimed")
KINDS = ("winner", "sweep")
#: These are the values of `flag`.
CONTRADICTION = "rate contradicts time"
ABOVE_PEAK = "above peak"
INTERLEAVED = "interleaved log"
WRONG_RESULT = "wrong result"
SUPERSEDED = "superseded"


def has_transposes(layout: str) -> bool:
    """MIOpen transposes NCHW around the kernel, and CK's NGCHW instances do so themselves."""
    return layout.startswith(("NC", "NGC"))


def problem_columns(problem: Problem) -> dict[str, Any]:
    """Return the cells that follow from a problem."""
    m, n, k = problem.gemm_shape
    if max(m, n, k) > LARGEST_WHOLE:
        raise InputError(f"The problem {problem} has a GEMM size beyond 2**62.")
    data_type, weight_type, output_type = map(str, types_of(problem))
    columns: dict[str, Any] = {
        "problem": str(problem),
        "data_type": data_type,
        "weight_type": weight_type,
        "output_type": output_type,
        "compute_type": str(problem.compute_type or "default"),
        "layout": problem.layout,
        "includes_transposes": has_transposes(problem.layout),
        "gemm_m": m,
        "gemm_n": n,
        "gemm_k": k,
        "flop": float(problem.flop),
        "bytes": float(problem.bytes),
    }
    if isinstance(problem, MoeProblem):
        return columns | {"operation": "moe", "variant": problem.variant, "stage": problem.stage}
    if isinstance(problem, GemmProblem):
        variant = problem.variant
        return columns | {"operation": "gemm", "variant": variant, "gemm_count": problem.batch}
    is_one_gemm = gemms_per_group(problem.direction, axes_of(problem)) == 1
    return columns | {
        "operation": "conv",
        "direction": str(problem.direction),
        "spatial_dim": problem.spatial_dim,
        "weight_layout": weight_layout_of(problem),
        "gemm_count": problem.groups if is_one_gemm else None,
    }


def frame_of(columns: Mapping[str, Any], rows: int) -> pd.DataFrame:
    """Make a frame of the schema's columns, missing where not given, and then any others."""
    arrays = {name: typed(columns.get(name), dtype, rows) for name, dtype in COLUMNS.items()}
    others = {name: pd.Series(v).array for name, v in columns.items() if name not in COLUMNS}
    return pd.DataFrame(arrays | others, copy=False)


def spread(records: Sequence[Mapping[str, Any]], codes: ArrayLike) -> dict[str, Any]:
    """Make columns in which row i has the values of `records[codes[i]]`."""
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
    """Return `frame`, provided that it is a frame with these columns."""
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
