"""Whether aiter has a tuned kernel for each of a workload's shapes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from ck_explorer.analysis.aiter import catalog_with_tables, tuned_rows
from ck_explorer.analysis.workload.layers import Layer
from ck_explorer.catalog.catalog import AITER, Catalog
from ck_explorer.formats.aiter import ALL_FAMILIES, Family, rounded_ms, tuning_family
from ck_explorer.formats.aiter_tables import TunedShapes
from ck_explorer.formats.problem_text import parse_problem
from ck_explorer.model.enums import DataType
from ck_explorer.model.gpus import Gpu
from ck_explorer.model.problems import GemmProblem, MoeProblem, Problem
from ck_explorer.traces.trace import Trace

#: The bundled timings hold only a sample of aiter's tables under this name.
_BUNDLED_SAMPLE = "aiter tuned GEMMs"


@dataclass(frozen=True)
class Shape:
    """One look-up: a dense GEMM, or both stages of an MoE layer. `tuned` is None if unknown."""

    family: Family
    layers: tuple[Layer, ...]
    #: What the files say of it: `hit`, `miss`, `failure`, `listed` or `launched`.
    evidence: frozenset[str]
    tuned: bool | None

    @property
    def problem(self) -> Problem:
        return self.layers[0].problem

    @property
    def weight_sizes(self) -> tuple[int, ...]:
        """The sizes that are the same in all the look-ups for one weight tensor."""
        problem = self.problem
        if isinstance(problem, MoeProblem):
            return problem.expert, problem.model_dim, problem.inter_dim
        return problem.gemm_shape[1:]


def _with_m(problem: Problem, m: int) -> Problem:
    """Return the problem as a tuned table would hold it: with bf16 output, or as a first stage."""
    if isinstance(problem, MoeProblem):
        return replace(problem, token=m, stage=1)
    assert isinstance(problem, GemmProblem)
    return replace(problem, m=m, output_type=DataType.BF16)


def m_of(problem: Problem) -> int:
    return problem.token if isinstance(problem, MoeProblem) else problem.gemm_shape[0]


def same_gpu(timings: pd.DataFrame, gpu: Gpu) -> pd.DataFrame:
    """Keep the timings of this architecture and CU count."""
    cus = gpu.cus or 0
    is_same = (timings["arch"] == gpu.arch) & (timings["cus"].fillna(cus) == cus)
    return timings[is_same.to_numpy(dtype=bool, na_value=False)]


class Tuning:
    """Repeats aiter's look-up for each shape.

    The user's own tables are their scan of aiter, and any winners of a family among their timings.
    For a family of which they give neither, the bundled tables stand in.
    """

    def __init__(
        self,
        trace: Trace,
        layers: Sequence[Layer],
        catalog: Catalog,
        gpu: Gpu | None,
        timings: pd.DataFrame | None,
    ) -> None:
        self._catalog, self._gpu, self._timings = catalog, gpu, timings
        #: The families that were looked up in the catalogue's tables, and in the timings.
        self.families_in_tables: set[Family] = set()
        self.families_in_timings: set[Family] = set()
        self.shapes = list(self._find_shapes(trace, layers))

    @cached_property
    def catalog(self) -> Catalog:
        """The catalogue whose tables are searched."""
        return catalog_with_tables(self._catalog)

    @cached_property
    def tables(self) -> TunedShapes:
        return TunedShapes(tuned_rows(self._catalog))

    @cached_property
    def tuned_by_problem(self) -> dict[str, bool | None]:
        return {layer.text: shape.tuned for shape in self.shapes for layer in shape.layers}

    @cached_property
    def to_tune(self) -> dict[Family, list[Shape]]:
        """The shapes of each family that are not known to be tuned."""
        by_family = defaultdict(list)
        for shape in self.shapes:
            if not shape.tuned:
                by_family[shape.family].append(shape)
        return {family: by_family[family] for family in ALL_FAMILIES if family in by_family}

    def _find_shapes(self, trace: Trace, layers: Sequence[Layer]) -> Iterator[Shape]:
        evidence: dict[str, dict[Family, set[str]]] = defaultdict(lambda: defaultdict(set))
        for family, text, kind in trace.aiter_shapes:
            evidence[text][family].add(kind)
        grouped: dict[tuple[Family, Problem], list[Layer]] = defaultdict(list)
        for layer in layers:
            problem = layer.problem
            own = tuning_family(problem) if is_aiters(problem) else None
            if own and layer.text not in evidence:
                evidence[layer.text][own].add("listed")
            key = replace(problem, stage=1) if isinstance(problem, MoeProblem) else problem
            for family in evidence.get(layer.text, ()):
                grouped[family, key].append(layer)
        for (family, problem), own_layers in grouped.items():
            kinds = frozenset().union(*(evidence[each.text][family] for each in own_layers))
            yield Shape(family, tuple(own_layers), kinds, self._is_tuned(family, problem, kinds))

    def _is_tuned(self, family: Family, problem: Problem, evidence: frozenset[str]) -> bool | None:
        if "hit" in evidence and "miss" not in evidence:
            return True
        if self._gpu is None or self._gpu.cus is None:
            return False if "miss" in evidence else None
        if winners := self._winners.get(family):
            self.families_in_timings.add(family)
            sizes = rounded_ms(family, m_of(problem), problem.gemm_shape[1])
            if any(str(_with_m(problem, m)) in winners for m in sizes):
                return True
            if self.catalog.name == AITER:
                return False
        self.families_in_tables.add(family)
        return self.tables.find(problem, self._gpu, family) is not None

    @cached_property
    def _winners(self) -> dict[Family, set[str]]:
        """The problems of each family that the timings have a tuned kernel for, on this GPU."""
        if self._timings is None or self._gpu is None:
            return {}
        rows = same_gpu(self._timings, self._gpu)
        rows = rows[(rows["kind"] == "winner") & (rows["source"] != _BUNDLED_SAMPLE)]
        rows = rows[rows["operation"].isin(("gemm", "moe"))]
        winners = defaultdict(set)
        family_of_kind: dict[tuple[str, ...], Family | None] = {}
        for text in filter(None, rows["problem"].dropna().unique()):
            # The words after `gemm m= n= k=` decide the family, so few problems need parsing.
            kind = tuple(text.split()[4:])
            if kind not in family_of_kind:
                family_of_kind[kind] = tuning_family(parse_problem(text))
            if family := family_of_kind[kind]:
                winners[family].add(text.replace("stage=2", "stage=1"))
        return winners


def is_aiters(problem: Problem) -> bool:
    """Tell whether only aiter has kernels for a problem: an MoE stage, or a scaled GEMM."""
    if isinstance(problem, GemmProblem):
        return problem.variant is not None
    return isinstance(problem, MoeProblem)
