"""All kernel time of a trace, by op and by the op's shape."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from math import nan
from typing import NamedTuple

import numpy as np
import pandas as pd

from ck_explorer.analysis.workload.launches import Matches
from ck_explorer.formats.labels import short_label
from ck_explorer.io.columns import TEXT, typed
from ck_explorer.model.gpus import Gpu
from ck_explorer.timings.groups import distinct, group_codes
from ck_explorer.traces.kernel_names import COMPUTE, KernelName
from ck_explorer.traces.trace import Trace

_OP_COLUMNS = {
    **{"op": "string", "calls": "Int64", "time_ms": "float64", "share": "float64"},
    **{"is_op": "bool", "library": "string", "served_by": "string"},
    **{"shapes": "Int64", "shape": "string", "tflops": "float64"},
}
_ATTENTION_COLUMNS = {
    **{"op": "string", "shape": "string"},
    **dict.fromkeys(("batch", "heads", "queries", "keys", "head_dim"), "Int64"),
    **{"causal": "boolean", "data_type": "string", "calls": "Int64"},
    **dict.fromkeys(("time_ms", "share", "gflop", "tflops", "peak_share"), "float64"),
    "served_by": "string",
}


class Kernel(NamedTuple):
    symbol: str
    name: KernelName


@dataclass
class Work:
    """The kernels of one op at one shape, or those of one name that ran under no op."""

    op: str
    #: The text of a problem or of an attention's shape. It is empty if the op states neither.
    shape: str
    is_op: bool = False
    calls: int = 0
    time_ms: float = 0
    ms_by_kernel: dict[Kernel, float] = field(default_factory=lambda: defaultdict(float))

    @property
    def kernel(self) -> KernelName:
        return heaviest_kernel([self]).name


def heaviest_kernel(works: Iterable[Work]) -> Kernel:
    """Choose the heaviest compute kernel of the library that computed the longest.

    If there is no compute kernel, choose a helper in the same way.
    """
    times: dict[Kernel, float] = defaultdict(float)
    for work in works:
        for kernel, time_ms in work.ms_by_kernel.items():
            times[kernel] += time_ms
    kernels = [kernel for kernel in times if kernel.name.role == COMPUTE] or list(times)
    library_times: dict[str, float] = defaultdict(float)
    for kernel in kernels:
        library_times[kernel.name.library] += times[kernel]
    return max(kernels, key=lambda kernel: (library_times[kernel.name.library], times[kernel]))


def typed_frame(rows: list[dict[str, object]], columns: Mapping[str, str]) -> pd.DataFrame:
    """Make a frame of these columns and types. A row may lack any of them."""
    return pd.DataFrame(
        {
            name: pd.Series([row.get(name) for row in rows], dtype=dtype)
            for name, dtype in columns.items()
        }
    )


def call_counts(rows: pd.DataFrame, groups: np.ndarray) -> np.ndarray:
    """Count each group's distinct op calls. A kernel under no op is a call of its own."""
    has_op = rows["op_call"].notna().to_numpy()
    calls = group_codes(rows.assign(group=groups), ("group", "source", "op_call"))
    is_first = np.zeros(len(rows), dtype=bool)
    is_first[np.unique(calls, return_index=True)[1]] = True
    weights = np.where(has_op, is_first, rows["calls"].to_numpy(dtype=float))
    return np.bincount(groups, weights).astype(np.int64)


def _with_op_names(kernels: pd.DataFrame, matches: Matches) -> pd.DataFrame:
    """Name the kernels that ran under no op by their short label."""
    labels = [matches.name(kernel).label for kernel in kernels["kernel"].cat.categories]
    own_labels = np.array(labels, dtype=object)[kernels["kernel"].cat.codes.to_numpy()]
    has_op = kernels["op"].notna().to_numpy()
    names = np.where(has_op, kernels["op"].to_numpy(dtype=object), own_labels)
    return kernels.assign(name=typed(names, TEXT), has_op=has_op)


def find_works(kernels: pd.DataFrame, matches: Matches) -> tuple[list[Work], dict[str, int]]:
    """Return the works, the heaviest first, and the calls of each op.

    An op's calls are not the sum of its works' calls, since one backward call has two shapes.
    """
    kernels = _with_op_names(kernels, matches)
    keys, work_of_row = distinct(kernels, ("name", "problem", "attention"))
    works = [
        Work(key["name"], key["problem"] or key["attention"] or "", calls=int(calls))
        for key, calls in zip(keys, call_counts(kernels, work_of_row), strict=True)
    ]
    parts, part_of_row = distinct(kernels.assign(work=work_of_row), ("work", "kernel", "has_op"))
    for part, time_ms in zip(parts, np.bincount(part_of_row, kernels["time_ms"]), strict=True):
        work = works[part["work"]]
        work.is_op |= bool(part["has_op"])
        work.time_ms += time_ms
        work.ms_by_kernel[Kernel(part["kernel"], matches.name(part["kernel"]))] += time_ms
    ops, op_of_row = distinct(kernels, ("name",))
    counts = call_counts(kernels, op_of_row).tolist()
    calls_of_op = {op["name"]: count for op, count in zip(ops, counts, strict=True)}
    return sorted(works, key=lambda work: -work.time_ms), calls_of_op


def shape_label(trace: Trace, shape: str) -> str:
    if shape in trace.problems:
        return short_label(trace.problems[shape])
    return shape


def _flop(trace: Trace, work: Work) -> float:
    if work.shape in trace.problems:
        return float(work.calls * trace.problems[work.shape].flop)
    if work.shape in trace.attentions:
        return work.calls * (trace.attentions[work.shape].flop or nan)
    return nan


def ratio(numerator: float, denominator: float | None) -> float:
    return numerator / denominator if denominator else nan


def op_frame(trace: Trace, works: list[Work], calls_of_op: Mapping[str, int]) -> pd.DataFrame:
    total_ms = sum(work.time_ms for work in works)
    works_of_op = defaultdict(list)
    for work in works:
        works_of_op[work.op].append(work)
    rows: list[dict[str, object]] = []
    for op, own in works_of_op.items():
        time_ms = sum(work.time_ms for work in own)
        shapes = [work.shape for work in own if work.shape]
        kernel = heaviest_kernel(own).name
        rows.append(
            {
                "op": op,
                "calls": calls_of_op[op],
                "time_ms": time_ms,
                "share": ratio(time_ms, total_ms),
                "is_op": any(work.is_op for work in own),
                "library": kernel.library,
                "served_by": kernel.label_with_tile,
                "shapes": len(shapes) or None,
                "shape": shape_label(trace, shapes[0]) if shapes else None,
                "tflops": ratio(sum(_flop(trace, work) for work in own) / 1e9, time_ms),
            }
        )
    frame = typed_frame(rows, _OP_COLUMNS)
    return frame.sort_values("time_ms", ascending=False, kind="stable", ignore_index=True)


def attention_frame(trace: Trace, works: list[Work], gpu: Gpu | None) -> pd.DataFrame:
    total_ms = sum(work.time_ms for work in works)
    rows: list[dict[str, object]] = []
    for work in works:
        if work.shape not in trace.attentions:
            continue
        attention = trace.attentions[work.shape]
        tflops = ratio(_flop(trace, work) / 1e9, work.time_ms)
        rows.append(
            {
                **asdict(attention),
                "op": work.op,
                "shape": work.shape,
                "calls": work.calls,
                "time_ms": work.time_ms,
                "share": ratio(work.time_ms, total_ms),
                "gflop": (attention.flop or nan) / 1e9,
                "tflops": tflops,
                "peak_share": ratio(tflops, gpu.peak(attention.data_type) if gpu else None),
                "served_by": work.kernel.label_with_tile,
            }
        )
    return typed_frame(rows, _ATTENTION_COLUMNS)
