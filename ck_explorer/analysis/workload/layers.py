"""One record for each distinct problem: its time by role, its kernel, and what can run it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import nan
from typing import Any

import numpy as np
import pandas as pd

from ck_explorer.analysis.workload.launches import Matches
from ck_explorer.catalog.availability import available
from ck_explorer.catalog.catalog import Catalog
from ck_explorer.formats.problem_text import parse_problem
from ck_explorer.model.gpus import Gpu
from ck_explorer.model.problems import ConvProblem, Problem
from ck_explorer.rules.support import candidate_rows, judge
from ck_explorer.rules.support.candidates import kind_key
from ck_explorer.timings import schema
from ck_explorer.timings.catalog_join import tiling_columns
from ck_explorer.timings.groups import Codes
from ck_explorer.traces.kernel_names import COMPUTE, TRANSPOSE, KernelName

_COLUMNS = {
    **{"problem": "string", "layer": "string", "calls": "Int64"},
    **dict.fromkeys(("time_ms", "share", "kernel_ms", "transpose_ms", "other_ms"), "float64"),
    **dict.fromkeys(("library", "served_by", "tile", "kernel", "id"), "string"),
    **{"candidates": "Int64", "exact": "boolean", "defined_in": "string", "line": "Int64"},
    **dict.fromkeys(("tflops", "peak_share", "padding_waste"), "float64"),
    **{"workgroups": "Int64", "gpu_fill": "float64", "runnable": "Int64"},
}
_PROBLEMS_AT_ONCE = 500
_CK_NAMES = {"ck": "CK", "ck_tile": "CK Tile"}
_DIRECTIONS = {"forward": "fwd", "backward_data": "bwd data", "backward_weight": "bwd weight"}


@dataclass(frozen=True)
class Layer:
    """Times are over all calls, and NaN for a list. `kernel` is the one of the most calls.

    `solver_ms` is what MIOpen itself would time: all but PyTorch's helpers, such as for a bias.
    `computed` counts the calls that have a compute kernel: a recording can end within a call.
    """

    problem: Problem
    calls: int
    time_ms: float = nan
    kernel_ms: float = nan
    transpose_ms: float = nan
    solver_ms: float = nan
    transposes: int = 0
    computed: int = 0
    kernel: str | None = None
    name: KernelName | None = None
    ids: tuple[str, ...] = ()
    exact: bool | None = None
    workgroups: int | None = None
    label: str = ""


@dataclass(frozen=True)
class Support:
    """The catalogue's rows of the available instances that run a problem, and how many may."""

    catalog: Catalog
    rows: Codes
    undecided: int

    @property
    def runnable(self) -> int | None:
        return None if self.undecided and not len(self.rows) else len(self.rows)


def _label(problem: Problem) -> str:
    """
    >>> _label(ConvProblem(8, 3, 64, (224, 224), 7, stride=2))
    'fwd 7x7/2, 3→64, 8x224x224'
    """
    if not isinstance(problem, ConvProblem):
        sizes = [problem.batch] * (problem.batch > 1) + [*problem.gemm_shape]
        return f"GEMM {'x'.join(map(str, sizes))}"
    stride = "x".join(map(str, dict.fromkeys(problem.stride)))
    groups = f" in {problem.groups} groups" * (problem.groups > 1)
    return (
        f"{_DIRECTIONS[problem.direction]} {'x'.join(map(str, problem.filter))}"
        f"{f'/{stride}' * (stride != '1')}, {problem.in_channels}→{problem.out_channels}{groups}, "
        f"{'x'.join(map(str, (problem.batch, *problem.input)))}"
    )


def label_with_types(problem: Problem) -> str:
    form = getattr(problem, "variant", None) or problem.layout
    return f"{_label(problem)}, {problem.data_type} {form}"


def _labels(problems: Sequence[Problem]) -> list[str]:
    """No two are alike."""
    labels = list(map(_label, problems))
    for longer in (label_with_types, str):
        counts = Counter(labels)
        labels = [longer(p) if counts[x] > 1 else x for p, x in zip(problems, labels, strict=True)]
    return labels


def _timed_layers(events: pd.DataFrame, matches: Matches) -> Iterator[Layer]:
    rows = events[events["problem"].notna()]
    rows = rows.assign(call=rows.groupby(["source", "call"], observed=True).ngroup())
    for text, own in rows.groupby("problem", observed=True):
        roles, times = own["role"].to_numpy(), own["time_ms"].to_numpy()
        mains, kernel, workgroups = own[roles == COMPUTE], None, None
        if len(mains):
            uses = mains.groupby("kernel", observed=True).agg({"call": "nunique", "time_ms": "sum"})
            kernel = str(uses.sort_values(["call", "time_ms"]).index[-1])
            grids = mains.loc[mains["kernel"] == kernel, "workgroups"].dropna()
            workgroups = int(grids.max()) if len(grids) else None
        yield Layer(
            parse_problem(str(text)),
            calls=own["call"].nunique(),
            time_ms=times.sum(),
            kernel_ms=times[roles == COMPUTE].sum(),
            transpose_ms=times[roles == TRANSPOSE].sum(),
            solver_ms=times[(roles == COMPUTE) | (own["library"] != "pytorch").to_numpy()].sum(),
            transposes=int((roles == TRANSPOSE).sum()),
            computed=mains["call"].nunique(),
            kernel=kernel,
            name=matches.name(kernel) if kernel else None,
            ids=(ids := matches.ids.get((kernel, str(text)), ())),
            exact=kernel not in matches.inexact if ids else None,
            workgroups=workgroups,
        )


def find_layers(events: pd.DataFrame, untimed: Counter[str], matches: Matches) -> list[Layer]:
    """The heaviest first: by time, and then those with no time by FLOP."""
    timed, known = list(_timed_layers(events, matches)), set(events["problem"].dropna().unique())
    listed = [Layer(parse_problem(text), n) for text, n in untimed.items() if text not in known]
    layers = [
        *sorted(timed, key=lambda layer: -layer.time_ms),
        *sorted(listed, key=lambda layer: -layer.calls * layer.problem.flop),
    ]
    labels = _labels([layer.problem for layer in layers])
    return [replace(layer, label=label) for layer, label in zip(layers, labels, strict=True)]


def available_rows(catalog: Catalog, problem: Problem, gpu: Gpu) -> Codes:
    rows: Codes = candidate_rows(catalog, problem)
    return rows[available(catalog, gpu.arch).to_numpy()[rows]]


def supports(problems: Sequence[Problem], catalog: Catalog, gpu: Gpu) -> dict[Problem, Support]:
    """As `support` answers with no split-K, for all the problems of a signature at once."""
    kinds: dict[object, list[Problem]] = defaultdict(list)
    for problem in dict.fromkeys(problems):
        kinds[kind_key(problem)].append(problem)
    found: dict[Problem, Support] = {}
    for members in kinds.values():
        rows = available_rows(catalog, members[0], gpu)
        for start in range(0, len(members), _PROBLEMS_AT_ONCE):
            some = members[start : start + _PROBLEMS_AT_ONCE]
            verdicts = judge(catalog, some, np.arange(len(some))[:, None], rows, gpu)["verdict"]
            yes, unknown = (
                (verdicts == word).to_numpy().reshape(len(some), len(rows))
                for word in ("yes", "unknown")
            )
            for at, problem in enumerate(some):
                found[problem] = Support(catalog, rows[yes[at]], int(unknown[at].sum()))
    return found


def _padding_waste(layers: Sequence[Layer]) -> Any:
    """By the model of `join`. A BLAS kernel has a GEMM of its own."""
    records = []
    for layer in layers:
        name = layer.name
        tile = name.tile if name and name.library != "tensile" else None
        sizes = zip(("tile_m", "tile_n", "tile_k"), tile or (nan,) * 3, strict=True)
        stated = schema.problem_columns(layer.problem) if tile else {}
        records.append({**stated, **dict(sizes), "kernel": name and name.label, "split_k": 1})
    frame = schema.frame_of(schema.spread(records, range(len(records))), len(records))
    frame = frame.assign(groups_merged=nan)
    # A launch does not state its split-K, but has that many times the workgroups.
    launched = np.array([layer.workgroups or nan for layer in layers])
    splits = launched / tiling_columns(frame)["workgroups"].to_numpy(dtype=float, na_value=nan)
    waste = tiling_columns(frame.assign(split_k=np.where(splits >= 1, splits // 1, 1)))
    # Any other grid contradicts the model, as where CK adds a tile to sizes that need none.
    return np.where(splits % 1 > 0, nan, waste["padding_waste"])


def _places(catalog: Catalog, layers: Sequence[Layer]) -> Iterator[tuple[Any, Any]]:
    """The source line of each layer's instance, or the one that all its candidates share."""
    registrations = catalog.registrations
    wanted = {each for layer in layers for each in layer.ids}
    own = registrations[registrations["id"].isin(wanted)] if wanted else registrations.head(0)
    own = own.sort_values("in_cmake", ascending=False, kind="stable").drop_duplicates("id")
    first = dict(zip(own["id"], zip(own["defined_in"], own["line"], strict=True), strict=True))
    for layer in layers:
        places = {first.get(each, (None, None)) for each in layer.ids}
        yield places.pop() if len(places) == 1 else (None, None)


def layer_frame(
    layers: Sequence[Layer], support: dict[Problem, Support], catalog: Catalog, gpu: Gpu | None
) -> pd.DataFrame:
    total, rows = np.nansum([layer.time_ms for layer in layers]), []
    wastes = _padding_waste(layers) if layers else ()
    for layer, waste, (file, line) in zip(layers, wastes, _places(catalog, layers), strict=True):
        problem, name = layer.problem, layer.name
        tflops = layer.computed * problem.flop / layer.kernel_ms / 1e9 if layer.kernel_ms else nan
        peak = gpu and gpu.peak(problem.compute_type or problem.data_type)
        rows.append(
            {
                **vars(layer),
                "problem": str(problem),
                "layer": layer.label,
                "share": layer.time_ms / total if total else nan,
                "other_ms": max(layer.time_ms - layer.kernel_ms - layer.transpose_ms, 0),
                "library": name and name.library,
                "served_by": name and _CK_NAMES.get(name.library, name.label),
                "tile": name and name.tile and "x".join(map(str, name.tile)),
                "id": layer.ids[0] if len(layer.ids) == 1 else None,
                "candidates": len(layer.ids) if name and name.library == "ck" else None,
                "defined_in": file,
                "line": line,
                "tflops": tflops,
                "peak_share": tflops / (peak or nan),
                "padding_waste": waste,
                "gpu_fill": (layer.workgroups or nan) / ((gpu and gpu.cus) or nan),
                "runnable": support[problem].runnable if problem in support else None,
            }
        )
    return pd.DataFrame({n: pd.Series([r[n] for r in rows], dtype=t) for n, t in _COLUMNS.items()})
