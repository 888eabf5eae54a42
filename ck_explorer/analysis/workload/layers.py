"""One record for each distinct problem: its time by role, its kernel, and its rate."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import isnan, nan

import numpy as np
import pandas as pd

from ck_explorer.analysis.workload.launches import Matches
from ck_explorer.analysis.workload.ops import call_counts, ratio, typed_frame
from ck_explorer.analysis.workload.runnable import Runnable
from ck_explorer.catalog.catalog import Catalog
from ck_explorer.formats.labels import distinct_labels
from ck_explorer.model.gpus import Gpu
from ck_explorer.model.problems import ConvProblem, MoeProblem, Problem
from ck_explorer.timings import schema
from ck_explorer.timings.catalog_join import tiling_columns
from ck_explorer.timings.groups import distinct
from ck_explorer.traces.kernel_names import CK, COMPUTE, TRANSPOSE, KernelName
from ck_explorer.traces.trace import Trace

#: The columns that add up to a layer's time, each with its name in charts.
TIME_PARTS = {"kernel_ms": "compute kernel", "transpose_ms": "transposes", "other_ms": "the rest"}
_COLUMNS = {
    **{"problem": "string", "layer": "string", "operation": "string", "op": "string"},
    "calls": "Int64",
    **dict.fromkeys(("time_ms", "share", *TIME_PARTS), "float64"),
    **dict.fromkeys(("library", "served_by", "tile", "kernel", "id"), "string"),
    **{"candidates": "Int64", "exact": "boolean", "defined_in": "string", "line": "Int64"},
    **dict.fromkeys(("tflops", "peak_share", "roofline_share", "padding_waste"), "float64"),
    **{"workgroups": "Int64", "gpu_fill": "float64", "runnable": "Int64", "tuned": "boolean"},
}
_CK_NAMES = {"ck": "CK", "ck_tile": "CK Tile"}


@dataclass(frozen=True)
class Timing:
    """What a trace measured of a layer, over all its calls."""

    ops: tuple[str, ...]
    time_ms: float
    kernel_ms: float
    transpose_ms: float
    #: What MIOpen itself would time: all but PyTorch's helpers, such as the one for a bias.
    solver_ms: float
    transposes: int
    #: The calls that have a compute kernel. A recording can end within a call.
    computed_calls: int
    #: The compute kernel of the most calls.
    kernel: str | None
    name: KernelName | None
    workgroups: int | None


@dataclass(frozen=True, eq=False)
class Layer:
    """`calls` is None where aiter only looked the shape up, and `timing` where it was listed."""

    problem: Problem
    text: str
    label: str
    calls: int | None
    timing: Timing | None = None

    @property
    def operation(self) -> str:
        if isinstance(self.problem, ConvProblem):
            return "conv"
        return "moe" if isinstance(self.problem, MoeProblem) else "gemm"

    @property
    def kernel_ms(self) -> float:
        return self.timing.kernel_ms if self.timing else nan

    @property
    def is_served_by_ck(self) -> bool:
        return bool(self.timing and self.timing.name and self.timing.name.library in CK)

    @property
    def concerns_ck(self) -> bool:
        """CK competes for every convolution, but not for a GEMM that another library ran."""
        return self.operation == "conv" or self.is_served_by_ck or self.timing is None

    @property
    def tflops(self) -> float:
        if self.timing is None:
            return nan
        return ratio(self.timing.computed_calls * self.problem.flop / 1e9, self.timing.kernel_ms)

    @property
    def intensity(self) -> float:
        """The FLOP for each byte of its tensors."""
        return self.problem.flop / self.problem.bytes

    def peak(self, gpu: Gpu | None) -> float | None:
        return gpu.peak(self.problem.compute_type or self.problem.data_type) if gpu else None

    def roofline_share(self, gpu: Gpu | None) -> float:
        """Compare its rate with the most that the GPU's arithmetic and bandwidth allow."""
        peak = self.peak(gpu)
        if not (gpu and gpu.bandwidth and peak):
            return nan
        return self.tflops / min(peak, self.intensity * gpu.bandwidth / 1000)


@dataclass(frozen=True)
class _KernelTotal:
    op: str
    kernel: str
    name: KernelName
    launches: int
    calls: int
    time_ms: float
    workgroups: int


def _kernel_totals(rows: pd.DataFrame, matches: Matches) -> dict[str, list[_KernelTotal]]:
    """Total each kernel of each problem."""
    keys, codes = distinct(rows, ("problem", "op", "kernel"))
    launches, times = np.bincount(codes), np.bincount(codes, rows["time_ms"])
    calls = call_counts(rows, codes)
    workgroups = np.zeros(len(keys), dtype=np.int64)
    np.maximum.at(workgroups, codes, rows["workgroups"].to_numpy(dtype=np.int64, na_value=0))
    totals = defaultdict(list)
    for at, key in enumerate(keys):
        figures = int(launches[at]), int(calls[at]), float(times[at]), int(workgroups[at])
        name = matches.name(key["kernel"])
        totals[key["problem"]].append(_KernelTotal(key["op"], key["kernel"], name, *figures))
    return totals


def _calls_by_problem(rows: pd.DataFrame) -> dict[str, int]:
    keys, codes = distinct(rows, ("problem",))
    counts = call_counts(rows, codes).tolist()
    return {key["problem"]: count for key, count in zip(keys, counts, strict=True)}


def _timing(totals: list[_KernelTotal], computed_calls: int) -> Timing:
    computing = [each for each in totals if each.name.role == COMPUTE]
    transposes = [each for each in totals if each.name.role == TRANSPOSE]
    of_solver = [
        each for each in totals if each.name.role == COMPUTE or each.name.library != "pytorch"
    ]
    calls_of_kernel: Counter[str] = Counter()
    for each in computing:
        calls_of_kernel[each.kernel] += each.calls
    main = max(computing, key=lambda x: (calls_of_kernel[x.kernel], x.time_ms), default=None)
    return Timing(
        ops=tuple(sorted({each.op for each in totals})),
        time_ms=sum(each.time_ms for each in totals),
        kernel_ms=sum(each.time_ms for each in computing),
        transpose_ms=sum(each.time_ms for each in transposes),
        solver_ms=sum(each.time_ms for each in of_solver),
        transposes=sum(each.launches for each in transposes),
        computed_calls=computed_calls,
        kernel=main.kernel if main else None,
        name=main.name if main else None,
        workgroups=(main.workgroups or None) if main else None,
    )


def find_layers(trace: Trace, events: pd.DataFrame, matches: Matches) -> list[Layer]:
    """List the layers, the heaviest first: by time, and then those with no time by FLOP."""
    rows = events[events["problem"].notna()]
    computed_calls = _calls_by_problem(rows[rows["role"] == COMPUTE])
    timings = {
        text: _timing(totals, computed_calls.get(text, 0))
        for text, totals in _kernel_totals(rows, matches).items()
    }
    looked_up = sorted(each.problem for each in trace.aiter_shapes if each.evidence != "launched")
    calls: dict[str, int | None] = {
        **dict.fromkeys(looked_up),
        **trace.calls,
        **_calls_by_problem(rows),
    }

    def heaviest_first(text: str) -> tuple[bool, float]:
        if text in timings:
            return False, -timings[text].time_ms
        return True, -(calls[text] or 1) * trace.problems[text].flop

    texts = sorted(calls, key=heaviest_first)
    problems = [trace.problems[text] for text in texts]
    return [
        Layer(problem, text, label, calls[text], timings.get(text))
        for problem, text, label in zip(problems, texts, distinct_labels(problems), strict=True)
    ]


def _padding_waste(layers: Sequence[Layer]) -> dict[Layer, float]:
    """Use the model of `join`, which fits CK's and MIOpen's kernels. BLAS has a GEMM of its own."""
    modelled, records, launched = [], [], []
    for layer in layers:
        name = layer.timing.name if layer.timing else None
        if not (layer.timing and name and name.tile) or name.library not in (*CK, "miopen"):
            continue
        if layer.operation != "moe":
            tile = dict(zip(("tile_m", "tile_n", "tile_k"), name.tile, strict=True))
            records.append(schema.problem_columns(layer.problem) | tile | {"kernel": name.label})
            launched.append(layer.timing.workgroups or nan)
            modelled.append(layer)
    if not modelled:
        return {}
    frame = schema.frame_of(schema.spread(records, range(len(records))), len(records))
    frame = frame.assign(groups_merged=nan, split_k=1)
    # A launch does not state its split-K, but has that many times the workgroups.
    unsplit = tiling_columns(frame)["workgroups"].to_numpy(dtype=float, na_value=nan)
    splits = np.array(launched) / unsplit
    waste = tiling_columns(frame.assign(split_k=np.where(splits >= 1, splits // 1, 1)))
    # Any other grid contradicts the model, as where CK adds a tile to sizes that need none.
    shares = np.where(splits % 1 > 0, nan, waste["padding_waste"])
    return dict(zip(modelled, shares.tolist(), strict=True))


def instance_ids(layer: Layer, matches: Matches) -> tuple[str, ...]:
    if layer.timing is None or layer.timing.kernel is None:
        return ()
    return matches.ids.get((layer.timing.kernel, layer.text), ())


def _source_lines(catalog: Catalog, matches: Matches) -> dict[str, tuple[str, int]]:
    """Map each matched id to the line that registers it, preferring one that CMake builds."""
    ids = {each for candidates in matches.ids.values() for each in candidates}
    if not ids:
        return {}
    own = catalog.registrations[catalog.registrations["id"].isin(ids)]
    own = own.sort_values("in_cmake", ascending=False, kind="stable").drop_duplicates("id")
    return dict(zip(own["id"], zip(own["defined_in"], own["line"], strict=True), strict=True))


def _kernel_columns(
    layer: Layer, matches: Matches, lines: Mapping[str, tuple[str, int]]
) -> Iterator[tuple[str, object]]:
    if layer.timing is None or layer.timing.name is None:
        return
    name, ids = layer.timing.name, instance_ids(layer, matches)
    yield "library", name.library
    yield "served_by", _CK_NAMES.get(name.library, name.label)
    yield "tile", name.tile_text
    yield "kernel", layer.timing.kernel
    if name.library == "ck":
        yield "candidates", len(ids)
    if len(ids) == 1:
        yield "id", ids[0]
    if ids:
        yield "exact", layer.timing.kernel not in matches.inexact
    places = {lines.get(each) for each in ids}
    if len(places) == 1 and (place := places.pop()):
        yield from zip(("defined_in", "line"), place, strict=True)


def _time_columns(layer: Layer, total_ms: float, gpu: Gpu | None) -> dict[str, object]:
    timing = layer.timing
    if timing is None:
        return {}
    return {
        "op": ", ".join(timing.ops),
        "time_ms": timing.time_ms,
        "share": ratio(timing.time_ms, total_ms),
        "kernel_ms": timing.kernel_ms,
        "transpose_ms": timing.transpose_ms,
        "other_ms": max(timing.time_ms - timing.kernel_ms - timing.transpose_ms, 0),
        "tflops": layer.tflops,
        "peak_share": ratio(layer.tflops, layer.peak(gpu)),
        "roofline_share": nan if isnan(layer.tflops) else layer.roofline_share(gpu),
        "workgroups": timing.workgroups,
        "gpu_fill": ratio(timing.workgroups or nan, gpu.cus if gpu else None),
    }


def layer_frame(
    layers: Sequence[Layer],
    total_ms: float,
    gpu: Gpu | None,
    catalog: Catalog,
    matches: Matches,
    runnable: Mapping[Problem, Runnable],
    tuned: Mapping[str, bool | None],
) -> pd.DataFrame:
    wastes, lines = _padding_waste(layers), _source_lines(catalog, matches)
    rows: list[dict[str, object]] = []
    for layer in layers:
        judged = runnable.get(layer.problem)
        rows.append(
            {
                "problem": layer.text,
                "layer": layer.label,
                "operation": layer.operation,
                "calls": layer.calls,
                **_time_columns(layer, total_ms, gpu),
                **dict(_kernel_columns(layer, matches, lines)),
                "padding_waste": wastes.get(layer),
                "runnable": judged.count if judged else None,
                "tuned": tuned.get(layer.text),
            }
        )
    return typed_frame(rows, _COLUMNS)
