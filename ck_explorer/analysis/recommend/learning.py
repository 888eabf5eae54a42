"""Timings sorted into pools of related problems, each of which is learned once and remembered."""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import log

import numpy as np
import pandas as pd

from ck_explorer.analysis.arrays import Indices
from ck_explorer.analysis.problem_sets import SIGNATURE_COLUMNS, problem_sets
from ck_explorer.analysis.recommend.features import KernelFeatures, as_array
from ck_explorer.analysis.recommend.pool import Pool, PoolKernels, learn_pool
from ck_explorer.analysis.timed_kernels import timed_kernels
from ck_explorer.catalog.availability import available
from ck_explorer.catalog.catalog import Catalog
from ck_explorer.catalog.twins import twins
from ck_explorer.formats.aiter import family_of_name, family_of_problem
from ck_explorer.formats.problem_text import parse_problem
from ck_explorer.model.gpus import RDNA_WAVE, Gpu
from ck_explorer.model.problem_array import ProblemArray
from ck_explorer.model.problem_fields import ELEMENT_BYTES
from ck_explorer.model.problems import ConvProblem, MoeProblem, Problem, types_of
from ck_explorer.parallel import progress
from ck_explorer.reflect.names.logged_name import read_name
from ck_explorer.timings.groups import distinct, first_rows, group_codes, usable
from ck_explorer.timings.schema import CONTRADICTION

#: A pool keeps these columns of each problem.
_DESCRIBING = [
    "problem",
    "data_type",
    "layout",
    "includes_transposes",
    "gemm_m",
    "gemm_n",
    "gemm_k",
]
#: Learning reads only these columns, so a change to any other needs none.
_READ = list(
    dict.fromkeys(
        [
            *("gpu", "arch", "cus", "kernel", "split_k", "time_ms", "status", "flag", "kind"),
            *("gemm_count", *SIGNATURE_COLUMNS, *_DESCRIBING),
        ]
    )
)
#: Related problems have an equal one of these. It starts with their `operation`.
Relation = tuple[Hashable, ...]


def relation(problem: Problem) -> Relation:
    """Return the key of the problem's pool.

    CK tiles data types of one width, and convolutions of all ranks, in the same ways. The name of
    an MoE kernel states its exact types, so it serves no others.
    """
    if isinstance(problem, MoeProblem):
        activation = problem.activation if problem.stage == 1 else None
        options = problem.variant, activation, problem.doweight_stage1, problem.use_g1u1
        return "moe", problem.stage, *types_of(problem), *options
    width = ELEMENT_BYTES[problem.data_type], problem.compute_type
    if isinstance(problem, ConvProblem):
        return "conv", problem.direction, *width
    weight_width = ELEMENT_BYTES[types_of(problem)[1]]
    return "gemm", problem.layout, problem.variant, problem.batch > 1, weight_width, *width


@dataclass(frozen=True)
class Models:
    """What one GPU's timings teach about one operation: convolutions, GEMMs or MoE stages."""

    #: The first has the catalogue's kernels, and the second has aiter's.
    pools: Mapping[Relation, Pool]
    aiter_pools: Mapping[Relation, Pool]
    #: It counts the related problems that were timed only on kernels that the catalogue lacks.
    outside: Counter[Relation]
    #: These are all the GPUs that the timings have.
    gpus: tuple[str | None, ...]
    #: These count this GPU's usable rows, and those of them that state no problem.
    rows: int
    unstated: int

    def pool_for(self, problem: Problem) -> Pool | None:
        pool = self.pools.get(relation(problem))
        if pool is None and (isinstance(problem, MoeProblem) or family_of_problem(problem)):
            return self.aiter_pools.get(relation(problem))
        return pool


@dataclass(frozen=True)
class _Related:
    """The problems of one relation, both as arrays and as a frame, and their times."""

    relation: Relation
    arrays: list[ProblemArray]
    problems: pd.DataFrame
    times: pd.DataFrame


def _times(rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return each row's time, and a frame of the distinct problems that its `problem` points to."""
    problems = group_codes(rows, ("problem",))
    times = pd.Series(np.where(usable(rows), rows["time_ms"].to_numpy(dtype=float), np.nan))
    columns = {
        "problem": problems,
        "time_ms": times,
        "split_k": rows["split_k"].to_numpy(dtype=np.int64, na_value=1),
        "loss": (times / times.groupby(problems).transform("min") - 1).fillna(0),
    }
    return pd.DataFrame(columns), rows.iloc[first_rows(problems)]


def _batches(problems: pd.DataFrame) -> Iterator[tuple[Relation, Indices, ProblemArray]]:
    """Yield the problems a signature at a time, with their relation and their positions."""
    for positions, array in problem_sets(problems):
        yield relation(array.like), positions, array
    stages: dict[Relation, dict[int, Problem]] = defaultdict(dict)
    for position in np.flatnonzero(problems["operation"] == "moe").tolist():
        stage = parse_problem(problems["problem"].iloc[position])
        stages[relation(stage)][position] = stage
    for key, own in stages.items():
        yield key, np.array(list(own)), as_array(list(own.values()))


def _by_relation(times: pd.DataFrame, problems: pd.DataFrame) -> Iterator[_Related]:
    timed = np.unique(times["problem"])
    batches: dict[Relation, list[tuple[Indices, ProblemArray]]] = defaultdict(list)
    for key, positions, array in _batches(problems.iloc[timed]):
        batches[key].append((positions, array))
    for key in progress(list(batches), "Learning from the timings", "models"):
        members = timed[np.concatenate([positions for positions, _ in batches[key]])]
        renumbered = pd.Index(members).get_indexer(pd.Index(times["problem"]))
        yield _Related(
            key,
            [array for _, array in batches[key]],
            problems[_DESCRIBING].iloc[members].reset_index(drop=True),
            times.assign(problem=renumbered)[renumbered >= 0],
        )


def _listed_names(catalog: Catalog, gpu: Gpu) -> pd.Index:
    """Return each instance's type string, or that of the `Default` twin that stands for it."""
    names = catalog.instances["type_string"].to_numpy(dtype=object, copy=True)
    for instance, twin in twins(catalog):
        if gpu.wave_size != RDNA_WAVE or twin.is_same_on_rdna:
            names[catalog.instances.index.get_loc(instance.id)] = twin.default.type_string
    listed: pd.Index = pd.Index(names, dtype=object)
    return listed


def _library_pools(
    rows: pd.DataFrame, catalog: Catalog, gpu: Gpu
) -> tuple[dict[Relation, Pool], Counter[Relation]]:
    """Return the pools of the catalogue's instances, and `Models.outside`."""
    times, problems = _times(rows)
    kernels, kernel_of_time = timed_kernels(rows, catalog)
    catalog_rows = [kernel.rows[0] if len(kernel.rows) else -1 for kernel in kernels]
    times["row"] = np.array(catalog_rows, dtype=np.intp)[kernel_of_time]
    times = times[times["row"] >= 0]
    outside: Counter[Relation] = Counter()
    has_instance = np.isin(np.arange(len(problems)), times["problem"])
    for key, positions, _ in _batches(problems[~has_instance]):
        outside[key] += len(positions)
    if times.empty:
        return {}, outside

    listed = _listed_names(catalog, gpu)
    is_twin = listed != np.asarray(catalog.instances["type_string"])
    pools = {}
    for related in _by_relation(times, problems):
        timed_rows = related.times["row"].to_numpy()
        kernel_numbers, names = pd.factorize(listed[timed_rows])
        examples = timed_rows[first_rows(kernel_numbers)]
        instances = catalog.instances.iloc[examples]
        # A twin is learned under the name and the specialization of its `Default`.
        specializations = instances["specialization"].astype("string")
        specializations = specializations.mask(is_twin[examples], "Default")
        instances = instances.assign(type_string=names, specialization=specializations)
        own = PoolKernels(names, KernelFeatures.of(instances, gpu), names.get_indexer(listed))
        own_times = related.times.assign(kernel=kernel_numbers, is_twin=is_twin[timed_rows])
        pools[related.relation] = learn_pool(
            related.arrays, related.problems, own, own_times, catalog, gpu
        )
    return pools, outside


def _aiter_pools(rows: pd.DataFrame, catalog: Catalog, gpu: Gpu) -> dict[Relation, Pool]:
    """Return the pools of aiter's kernels, whose traits are read from their names."""
    times, problems = _times(rows)
    times["name"] = rows["kernel"].to_numpy(dtype=object)
    pools = {}
    for related in _by_relation(times, problems):
        kernel_numbers, names = pd.factorize(related.times["name"])
        traits = pd.DataFrame([read_name(name).columns() | {"type_string": name} for name in names])
        features = KernelFeatures.of(traits.reindex(columns=catalog.instances.columns), gpu)
        own = PoolKernels(names, features, np.array([], dtype=np.intp))
        own_times = related.times.assign(kernel=kernel_numbers, is_twin=False)
        pools[related.relation] = learn_pool(
            related.arrays, related.problems, own, own_times, catalog, gpu
        )
    return pools


def _learn(timings: pd.DataFrame, catalog: Catalog, gpu: Gpu, operation: Hashable) -> Models:
    # A table of winners says who won, even where its time and its rate disagree.
    has_won = (timings["kind"] == "winner") & (timings["flag"] == CONTRADICTION)
    counts = usable(timings) | has_won.to_numpy(dtype=bool, na_value=False)
    counts &= timings["kernel"].notna().to_numpy()
    cus = gpu.cus or 0
    is_on_gpu = (timings["arch"] == gpu.arch).fillna(False) & timings["cus"].fillna(cus).eq(cus)
    own = timings[counts & is_on_gpu]
    stated = own[own["problem"].notna() & (own["problem"] != "")]
    rows = stated[(stated["operation"] == operation).to_numpy(dtype=bool, na_value=False)]

    aiter_names = [name for name in rows["kernel"].unique() if family_of_name(name)]
    is_aiters = rows["kernel"].isin(aiter_names) | (operation == "moe")
    pools, outside = _library_pools(rows[~is_aiters], catalog, gpu)
    return Models(
        pools,
        _aiter_pools(rows[is_aiters], catalog, gpu),
        outside,
        gpus=tuple(each["gpu"] for each in distinct(timings[counts], ("gpu",))[0]),
        rows=len(own),
        unstated=len(own) - len(stated),
    )


def _measured_gpus(timings: pd.DataFrame, gpu: Gpu) -> list[Gpu]:
    """List a GPU for each CU count of this architecture, the one with the most timings first."""
    rows = timings.loc[(timings["arch"] == gpu.arch).fillna(False), ["gpu", "cus"]].dropna()
    names = rows.drop_duplicates("cus").set_index("cus")["gpu"]
    counts = rows["cus"].value_counts().sort_index().sort_values(ascending=False, kind="stable")
    return [replace(gpu, name=str(names[cus]), cus=int(cus)) for cus in counts.index]


def measured_gpu(timings: pd.DataFrame, architecture: Gpu) -> Gpu:
    """Choose the product for an architecture: its usual one, unless only others were measured."""
    measured = _measured_gpus(timings, architecture)
    if not measured or architecture.cus in [each.cus for each in measured]:
        return architecture
    return measured[0]


@dataclass
class _Learned:
    """The models of one frame and one catalogue, on the GPUs of one architecture.

    It keeps copies of both, because a frame can be edited in place: only equal contents show that
    nothing needs learning anew.
    """

    gpu: Gpu
    timings: pd.DataFrame
    instances: pd.DataFrame
    by_cus_and_operation: dict[tuple[int | None, Hashable], Models] = field(default_factory=dict)

    def is_of(self, gpu: Gpu, timings: pd.DataFrame, instances: pd.DataFrame) -> bool:
        if self.gpu.arch != gpu.arch:
            return False
        return self.timings.equals(timings) and self.instances.equals(instances)

    @cached_property
    def gpus(self) -> list[Gpu]:
        return _measured_gpus(self.timings, self.gpu)

    def models(self, catalog: Catalog, gpu: Gpu, problem: Problem) -> Models:
        operation = relation(problem)[0]
        key = gpu.cus, operation
        if key not in self.by_cus_and_operation:
            self.by_cus_and_operation[key] = _learn(self.timings, catalog, gpu, operation)
        return self.by_cus_and_operation[key]


_CACHE: deque[_Learned] = deque(maxlen=4)


def trained(
    timings: pd.DataFrame, catalog: Catalog, gpu: Gpu, problem: Problem
) -> tuple[Models, Pool | None]:
    """Return the GPU's own models, and the problem's pool.

    If the GPU has no such pool, that of its architecture with the nearest CU count stands in.
    """
    read = timings[_READ]
    instances = catalog.instances[["type_string"]].assign(available=available(catalog, gpu.arch))
    learned = next((each for each in _CACHE if each.is_of(gpu, read, instances)), None)
    if learned is None:
        learned = _Learned(gpu, read.copy(), instances.copy())
        _CACHE.appendleft(learned)
    own = learned.models(catalog, gpu, problem)
    if pool := own.pool_for(problem):
        return own, pool
    for other in sorted(learned.gpus, key=lambda each: abs(log((each.cus or 1) / (gpu.cus or 1)))):
        if pool := learned.models(catalog, other, problem).pool_for(problem):
            return own, pool
    return own, None
