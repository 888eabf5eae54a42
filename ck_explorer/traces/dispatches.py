"""The kernel dispatches of any of rocprof's formats, as a trace.

All of those formats count time in nanoseconds and grids in threads. None knows a kernel's op.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ck_explorer.io.columns import LARGEST_WHOLE
from ck_explorer.io.source import Source
from ck_explorer.io.wording import counted
from ck_explorer.traces.devices import Device
from ck_explorer.traces.trace import Trace, event_frame

NO_SHAPES = (
    "rocprof records no shapes. For layers, record a PyTorch trace with record_shapes=True, or "
    "read the log of a run with MIOPEN_ENABLE_LOGGING_CMD=1."
)
#: Each field's names in the CSV files and in rocpd's `kernels` view. The first one present holds.
_COLUMNS_OF_FIELD = {
    "kernel": ("kernel_name", "kernelname", "name"),
    "start": ("start_timestamp", "beginns", "start"),
    "end": ("end_timestamp", "endns", "end"),
    "agent": ("agent_id", "agent_abs_index", "agent_absolute_index"),
    "correlation": ("correlation_id", "stack_id", "corr_id"),
    "lds_bytes": ("lds_size", "group_segment_size", "lds_block_size", "lds_per_workgroup", "lds"),
    "scratch_bytes": ("scratch_size", "private_segment_size", "scratch_per_workitem", "scr"),
    "vgprs": ("vgpr_count", "arch_vgpr_count", "arch_vgpr", "vgpr"),
    "agprs": ("accum_vgpr_count", "accum_vgpr"),
    "sgprs": ("sgpr_count", "sgpr"),
    # Later views have both, and count workgroups in `grid_size_x`.
    **{f"grid_{axis}": (f"grid_{axis}", f"grid_size_{axis}") for axis in "xyz"},
    **{f"block_{axis}": (f"workgroup_{axis}", f"workgroup_size_{axis}") for axis in "xyz"},
    "grid": ("grid_size", "grd"),
    "block": ("workgroup_size", "wgr"),
}
_COPIED_FIELDS = ("correlation", "lds_bytes", "scratch_bytes", "vgprs", "agprs", "sgprs")


def fields_of(columns: Iterable[str]) -> dict[str, str]:
    """Map each of these columns that holds a field to that field."""
    present = set(columns)
    fields = {}
    for field, names in _COLUMNS_OF_FIELD.items():
        if name := next((each for each in names if each in present), None):
            fields[name] = field
    return fields


def _numbers(source: Source, rows: pd.DataFrame, *names: str) -> NDArray[np.float64]:
    try:
        return rows.reindex(columns=names).to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError, OverflowError) as error:
        raise source.error(f"A dispatch's {' or '.join(names)} is not a number.") from error


def _whole(values: NDArray[np.float64]) -> pd.api.extensions.ExtensionArray:
    in_range = np.where(np.abs(values) < LARGEST_WHOLE, np.floor(values), np.nan)
    return pd.array(in_range, dtype="Int64")


def dispatch_trace(
    source: Source, form: str, rows: pd.DataFrame, devices: tuple[Device, ...] = ()
) -> Trace:
    """Make a trace of rows whose columns are the fields."""
    try:
        # Timestamps are subtracted as integers, since they have more digits than a float.
        starts, ends = rows["start"].astype("Int64"), rows["end"].astype("Int64")
    except (TypeError, ValueError, OverflowError) as error:
        raise source.error("A dispatch's timestamp is not a whole number.") from error
    time_ms = (ends - starts).to_numpy(dtype=float, na_value=np.nan) / 1e6
    is_bad = ~(time_ms >= 0) | rows["kernel"].isna().to_numpy()
    if is_bad.any():
        first = is_bad.argmax() + 1
        fault = f"Dispatch {first:,} lacks its name or a time, or ends before it starts."
        if is_bad.all():
            raise source.error(fault)
        source.note(f"{fault} Left out: {counted(int(is_bad.sum()), 'such kernel')}.")
        rows, starts, time_ms = rows[~is_bad], starts[~is_bad], time_ms[~is_bad]
    axes = ("_x", "_y", "_z") if "grid_x" in rows else ("",)
    grid = _numbers(source, rows, *(f"grid{axis}" for axis in axes))
    block = _numbers(source, rows, *(f"block{axis}" for axis in axes))
    block = np.where(block > 0, block, np.nan)
    columns = {
        "kernel": rows["kernel"].array,
        "time_ms": time_ms,
        "workgroups": _whole(np.ceil(grid / block).prod(axis=1)),
        "block_size": _whole(block.prod(axis=1)),
        **{name: _whole(_numbers(source, rows, name)[:, 0]) for name in _COPIED_FIELDS},
    }
    note = NO_SHAPES if len(rows) else "It has no dispatch. Run rocprofv3 with --kernel-trace."
    start_times = np.asarray(starts, dtype=np.int64)
    return Trace(
        event_frame(columns), devices=devices, notes=(note,), form=form, start_times=start_times
    )
