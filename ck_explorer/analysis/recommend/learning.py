"""Timings sorted into pools of related problems, each learned once."""

from collections import Counter, deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import log

import numpy as np
import pandas as pd

from ck_explorer.analysis.problem_sets import KIND, problem_sets
from ck_explorer.analysis.recommend.features import Kernels
from ck_explorer.analysis.recommend.pool import Pool, TimedNames
from ck_explorer.analysis.timed_kernels import timed_kernels
from ck_explorer.catalog.availability import available
from ck_explorer.catalog.catalog import Catalog
from ck_explorer.catalog.twins import twins
from ck_explorer.formats.aiter import family_of_name, family_of_problem
from ck_explorer.model.gpus import RDNA_WAVE, Gpu
from ck_explorer.model.problem_array import ProblemArray
from ck_explorer.model.problem_fields import ELEMENT_BYTES
from ck_explorer.model.problems import ConvProblem, Problem, types_of
from ck_explorer.parallel import progress
from ck_explorer.reflect.names.logged_name import read_name
from ck_explorer.timings.derived_columns import CONTRADICTION
from ck_explorer.timings.groups import Codes, distinct, first_rows, group_codes, usable

_READ = (
    *("gpu", "arch", "cus", "problem", "kernel", "split_k", "time_ms", "status", "flag", "kind"),
    *("gemm_count", *KIND),
)
_DESCRIBED = ["problem", "data_type", "layout", "includes_transposes", "gemm_m", "gemm_n", "gemm_k"]
Relation = tuple[object, ...]


def relation(problem: Problem) -> Relation:
    """Equal for related problems. CK tiles types of one width, and all ranks, in the same ways."""
    width = ELEMENT_BYTES[problem.data_type], problem.compute_type
    if isinstance(problem, ConvProblem):
        return "conv", problem.direction, *width
    weights = ELEMENT_BYTES[types_of(problem)[1]]
    return "gemm", problem.layout, problem.variant, problem.batch > 1, weights, *width


@dataclass(frozen=True)
class Models:
    """What one GPU's timings teach about convolutions, or about GEMMs.

    `pools` has the catalogue's kernels, and `aiter_pools` aiter's. `outside` counts the related
    problems that were timed only on kernels that the catalogue lacks. `gpus` are all those that the
    timings have.
    """

    pools: Mapping[Relation, Pool]
    aiter_pools: Mapping[Relation, Pool]
    outside: Counter[Relation]
    gpus: tuple[str | None, ...]
    rows: int
    unstated: int

    def pool_for(self, problem: Problem) -> Pool | None:
        aiter_pools = self.aiter_pools if family_of_problem(problem) else {}
        return self.pools.get(relation(problem)) or aiter_pools.get(relation(problem))


def _library_names(rows: Codes, catalog: Catalog, listed: pd.Index) -> tuple[pd.DataFrame, Codes]:
    """The columns of each distinct kernel among these rows, and which of them each row is."""
    codes = pd.factorize(listed)[0][rows]
    kernel = pd.factorize(codes)[0]
    first = rows[first_rows(kernel)]
    instances = catalog.instances.iloc[first]
    is_twin = listed[first] != np.asarray(instances["type_string"])
    special = instances["specialization"].astype("string").mask(is_twin, "Default")
    return instances.assign(type_string=listed[first], specialization=special), kernel


def _listed_names(catalog: Catalog, gpu: Gpu) -> pd.Index:
    """Each instance's type string, or that of the `Default` twin that stands for it."""
    names = catalog.instances["type_string"].to_numpy(dtype=object, copy=True)
    for instance, twin in twins(catalog):
        if gpu.wave_size != RDNA_WAVE or twin.is_same_on_rdna:
            names[catalog.instances.index.get_loc(instance.id)] = twin.default.type_string
    listed: pd.Index = pd.Index(names, dtype=object)
    return listed


def _times(rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The times, with `problem` as a number into the other frame, which has a row for each."""
    codes = group_codes(rows, ("problem",))
    took = pd.Series(np.where(usable(rows), rows["time_ms"].to_numpy(dtype=float), np.nan))
    columns = {
        "problem": codes,
        "time_ms": took,
        "split_k": rows["split_k"].to_numpy(dtype=np.int64, na_value=1),
        "loss": (took / took.groupby(codes).transform("min") - 1).fillna(0),
    }
    return pd.DataFrame(columns), rows.iloc[first_rows(codes)]


def _related(
    times: pd.DataFrame, problems: pd.DataFrame
) -> Iterator[tuple[list[ProblemArray], pd.DataFrame, pd.DataFrame]]:
    """For each relation: its problems as arrays and as a frame, and their times."""
    held = np.unique(times["problem"])
    related: dict[Relation, list[tuple[Codes, ProblemArray]]] = {}
    for at, each in problem_sets(problems.iloc[held]):
        related.setdefault(relation(each.like), []).append((at, each))
    for parts in progress(list(related.values()), "Learning from the timings", "models"):
        members = held[np.concatenate([at for at, _ in parts])]
        renumbered = times.assign(problem=pd.Index(members).get_indexer(pd.Index(times["problem"])))
        described = problems[_DESCRIBED].iloc[members].reset_index(drop=True)
        yield [each for _, each in parts], described, renumbered[renumbered["problem"] >= 0]


def _library_pools(
    rows: pd.DataFrame, catalog: Catalog, gpu: Gpu
) -> tuple[dict[Relation, Pool], Counter[Relation]]:
    (times, problems), (kernels, which) = _times(rows), timed_kernels(rows, catalog)
    times["row"] = np.array([k.rows[0] if len(k.rows) else -1 for k in kernels], dtype=int)[which]
    times = times[times["row"] >= 0]
    outside: Counter[Relation] = Counter()
    for at, each in problem_sets(problems[~np.isin(np.arange(len(problems)), times["problem"])]):
        outside[relation(each.like)] += len(at)
    if times.empty:
        return {}, outside
    listed, pools = _listed_names(catalog, gpu), {}
    is_twin = listed != np.asarray(catalog.instances["type_string"])
    for sets, described, own in _related(times, problems):
        instances, kernel = _library_names(own["row"].to_numpy(), catalog, listed)
        names = pd.Index(instances["type_string"], dtype=object)
        of_row = np.where(available(catalog, gpu.arch), names.get_indexer(listed), -1)
        timed = TimedNames(names, Kernels.of(instances, gpu), of_row)
        own = own.assign(kernel=kernel, is_twin=is_twin[own["row"].to_numpy()])
        pools[relation(sets[0].like)] = Pool.learn(sets, described, timed, own, catalog, gpu)
    return pools, outside


def _aiter_pools(rows: pd.DataFrame, catalog: Catalog, gpu: Gpu) -> dict[Relation, Pool]:
    (times, problems), pools = _times(rows), {}
    times["name"] = rows["kernel"].to_numpy(dtype=object)
    for sets, described, own in _related(times, problems):
        kernel, names = pd.factorize(own["name"])
        stated = pd.DataFrame([read_name(name).columns() | {"type_string": name} for name in names])
        features = Kernels.of(stated.reindex(columns=catalog.instances.columns), gpu)
        timed = TimedNames(names, features, np.array([], dtype=np.intp))
        own = own.assign(kernel=kernel, is_twin=False)
        pools[relation(sets[0].like)] = Pool.learn(sets, described, timed, own, catalog, gpu)
    return pools


def _learn(timings: pd.DataFrame, catalog: Catalog, gpu: Gpu, is_gemm: bool) -> Models:
    # A table of winners says who won, even where its time and its rate disagree.
    won = (timings["kind"] == "winner") & (timings["flag"] == CONTRADICTION)
    counts = usable(timings) | won.to_numpy(dtype=bool, na_value=False)
    cus = gpu.cus or 0
    same = (timings["arch"] == gpu.arch).fillna(False) & timings["cus"].fillna(cus).eq(cus)
    own = timings[counts & same]
    stated = own[own["problem"].notna() & (own["problem"] != "")]
    rows = stated[(stated["operation"] == "gemm").to_numpy(dtype=bool, na_value=False) == is_gemm]
    names = [name for name in rows["kernel"].dropna().unique() if family_of_name(name)]
    of_aiter = rows["kernel"].isin(names)
    pools, outside = _library_pools(rows[~of_aiter], catalog, gpu)
    aiter_pools = _aiter_pools(rows[of_aiter], catalog, gpu)
    gpus = tuple(each["gpu"] for each in distinct(timings[counts], ("gpu",))[0])
    return Models(pools, aiter_pools, outside, gpus, len(own), len(own) - len(stated))


def _measured_gpus(timings: pd.DataFrame, gpu: Gpu) -> list[Gpu]:
    """One for each CU count of the architecture, the one with the most timings first."""
    rows = timings.loc[(timings["arch"] == gpu.arch).fillna(False), ["gpu", "cus"]].dropna()
    names = rows.drop_duplicates("cus").set_index("cus")["gpu"]
    counts = rows["cus"].value_counts().sort_index().sort_values(ascending=False, kind="stable")
    return [replace(gpu, name=str(names[cus]), cus=int(cus)) for cus in counts.index]


def measured_gpu(timings: pd.DataFrame, gpu: Gpu) -> Gpu:
    """For an architecture: its usual product, unless only another was measured."""
    measured = _measured_gpus(timings, gpu)
    return gpu if not measured or gpu.cus in [each.cus for each in measured] else measured[0]


@dataclass
class _Learned:
    """Frames change in place, so only their contents can say that nothing needs learning anew."""

    gpu: Gpu
    timings: pd.DataFrame
    instances: pd.DataFrame
    models: dict[tuple[int | None, bool], Models] = field(default_factory=dict)

    def is_of(self, gpu: Gpu, timings: pd.DataFrame, instances: pd.DataFrame) -> bool:
        same = self.gpu.arch == gpu.arch and self.timings.equals(timings)
        return same and self.instances.equals(instances)

    @cached_property
    def gpus(self) -> list[Gpu]:
        return _measured_gpus(self.timings, self.gpu)

    def of(self, catalog: Catalog, gpu: Gpu, problem: Problem) -> Models:
        key = gpu.cus, not isinstance(problem, ConvProblem)
        if key not in self.models:
            self.models[key] = _learn(self.timings, catalog, gpu, key[1])
        return self.models[key]


_CACHE: deque[_Learned] = deque(maxlen=4)


def trained(
    timings: pd.DataFrame, catalog: Catalog, gpu: Gpu, problem: Problem
) -> tuple[Models, Pool | None]:
    """The GPU's own models, and the problem's pool: its own, or else that of the GPU of its
    architecture that is nearest in CUs."""
    read = timings[list(dict.fromkeys((*_READ, *_DESCRIBED)))]
    instances = catalog.instances[["type_string"]].assign(available=available(catalog, gpu.arch))
    learned = next((each for each in _CACHE if each.is_of(gpu, read, instances)), None)
    if learned is None:
        _CACHE.appendleft(learned := _Learned(gpu, read.copy(), instances.copy()))
    own = learned.of(catalog, gpu, problem)
    if pool := own.pool_for(problem):
        return own, pool
    others = sorted(learned.gpus, key=lambda each: abs(log((each.cus or 1) / (gpu.cus or 1))))
    pools = (learned.of(catalog, each, problem).pool_for(problem) for each in others)
    return own, next(filter(None, pools), None)
