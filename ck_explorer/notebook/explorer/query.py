"""Works out the filtered, sorted rows and timings that follow from a state."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ck_explorer.api.inputs import better_catalog, resolve_gpu
from ck_explorer.catalog.catalog import detached
from ck_explorer.catalog.resources import resources_on
from ck_explorer.io.errors import InputError, unknown
from ck_explorer.model.gpus import Gpu
from ck_explorer.notebook.explorer.coded import Allowed, CodedColumn, CodedFrame, Mask, Rows
from ck_explorer.notebook.explorer.labels import SUPPORT_COLUMNS
from ck_explorer.notebook.explorer.measurements import FilteredTimings, Measurements
from ck_explorer.notebook.explorer.search import SearchResult, search_and_look_elsewhere
from ck_explorer.notebook.explorer.sources import CatalogSource, TimingSource, WorkloadSource
from ck_explorer.notebook.explorer.state import ViewState

if TYPE_CHECKING:
    from ck_explorer.api.workload import Workload
    from ck_explorer.notebook.explorer.verdicts import Verdicts

#: Beside the filters, which go by their columns, these two conditions decide which rows pass.
SEARCH = "search"
PROBLEM = "problem"
#: A catalogue's own `lds_bytes` are those of this architecture.
CATALOG_ARCH = "gfx942"
_COMPILED_COLUMNS = ("vgprs", "vgpr_spills", "waves_per_simd", "spills", "compiled_for")


def _instance_columns(source: CatalogSource, arch: str | None) -> CodedFrame:
    """Return the catalogue's columns, with the figures that hold on one architecture."""
    catalog = source.catalog
    instances = catalog.instances
    if arch is None:
        return CodedFrame(instances)
    if arch != CATALOG_ARCH:
        from ck_explorer.rules.occupancy import occupancy

        instances = instances.assign(lds_bytes=occupancy(catalog, arch)["lds_bytes"])
    compiled = resources_on(catalog, arch)
    if compiled["vgprs"].notna().any():
        figures = {name: compiled[name] for name in ("vgprs", "vgpr_spills", "waves_per_simd")}
        build = compiled["target"].astype("string") + ", " + compiled["compiler"].astype("string")
        instances = instances.assign(
            **figures, spills=compiled["vgpr_spills"] > 0, compiled_for=build.astype("category")
        )
    return CodedFrame(instances)


@lru_cache(maxsize=4)
def _bundled_measurements(source: CatalogSource, timings: TimingSource, gpu: str) -> Measurements:
    """All explorers share these. The user's own data is remembered only as long as its explorer."""
    return Measurements(timings.frame, source.catalog, gpu)


def _measurements(source: CatalogSource, timings: TimingSource, gpu: str) -> Measurements:
    if source.is_bundled and timings.is_bundled:
        return _bundled_measurements(source, timings, gpu)
    return Measurements(timings.frame, source.catalog, gpu)


def _catalog_for_timings(source: CatalogSource, measurements: Measurements) -> str | None:
    joined = measurements.timings.frame
    if joined["match"].isin(("exact", "ambiguous")).mean() >= 0.5:
        return None
    return better_catalog(source.catalog, joined)


def _verdicts(source: CatalogSource, problem: str, gpu: str, split_k: int) -> "Verdicts":
    # An explorer with no problem starts without the rules.
    from ck_explorer.notebook.explorer.verdicts import Verdicts

    return Verdicts(source.catalog, problem, gpu, split_k)


def _estimate(
    verdicts: "Verdicts", source: CatalogSource, timings: TimingSource, gpu: str
) -> CodedFrame | None:
    from ck_explorer.notebook.explorer.verdicts import estimate

    return estimate(verdicts, timings.frame, source.catalog, gpu)


def _workload(
    given: WorkloadSource, source: CatalogSource, timings: TimingSource, gpu: str
) -> "Workload":
    from ck_explorer.api.workload import reanalysed

    return reanalysed(given.workload, source.catalog, timings.frame, gpu)


def _order(
    measurements: Measurements,
    verdicts: "Verdicts | None",
    estimate: CodedFrame | None,
    by: CodedColumn | None,
    descending: bool,
) -> Rows:
    """Order all rows. What runs the problem leads, whatever the sort.

    Ties are broken by the estimate, and then by wins.
    """
    # `np.lexsort` sorts by its last key first.
    keys: list[Rows | Mask] = [measurements.statistics["wins"].ranks(descending=True)]
    if estimate:
        keys.append(estimate["rank"].ranks(descending=False))
    if verdicts:
        keys.append(verdicts.ranks)
    if by:
        keys.append(by.ranks(descending))
        if verdicts and by is not verdicts.columns["status"]:
            keys.append(~verdicts.runs)
    return np.lexsort(keys)


def _problem_scope(verdicts: "Verdicts", conditions: Mapping[str, Mask]) -> Mask | None:
    """Choose the instances that the table keeps for a problem, which are the matching ones.

    Whoever asks for others, by name or by verdict, wants to see why those fail. So the scope widens
    to the instances that a build leaves out, and then to all, until each such request finds a row.
    """
    requests = [mask for key, mask in conditions.items() if key in (SEARCH, "id", *SUPPORT_COLUMNS)]
    scopes = [verdicts.matching, verdicts.has_signature]
    if "status" in conditions and (conditions["status"] & ~verdicts.matching).any():
        scopes.pop(0)
    if not verdicts.matching.any():
        scopes = [verdicts.has_signature]
    for scope in scopes:
        if all((mask & scope).any() or not mask.any() for mask in requests):
            return scope
    return None


class StepCache:
    """The slow steps of one explorer, each of which remembers its last few results."""

    def __init__(self, bundled: Iterable[CatalogSource]) -> None:
        remember = lru_cache(maxsize=3)
        self.instance_columns = remember(_instance_columns)
        self.measurements = remember(_measurements)
        self.catalog_for_timings = remember(_catalog_for_timings)
        self.search = remember(partial(self._search, list(bundled)))
        self.verdicts = remember(_verdicts)
        self._estimate = remember(_estimate)
        self.workload = remember(_workload)
        self.order = remember(_order)
        self._learnt: set[tuple[CatalogSource, TimingSource, str]] = set()

    def estimate(self, verdicts: "Verdicts", state: ViewState, learn: bool) -> CodedFrame | None:
        """Rank what runs. The first estimate from some timings takes seconds, and needs `learn`."""
        data = state.catalog, state.timings, state.gpu
        if not learn and data not in self._learnt:
            return None
        ranks = self._estimate(verdicts, *data)
        if ranks is not None:
            self._learnt.add(data)
        return ranks

    def _search(
        self, bundled: list[CatalogSource], source: CatalogSource, text: str
    ) -> SearchResult:
        return search_and_look_elsewhere(source, self.instance_columns(source, None), text, bundled)


def _device(name: str) -> Gpu | None:
    """Return the GPU, or None where the user's timings have a label that names no known one."""
    try:
        return resolve_gpu(name)
    except InputError:
        return None


class QueryResult:
    """The rows, verdicts and timings of one state. An invalid state raises `InputError`."""

    def __init__(self, state: ViewState, cache: StepCache, learn: bool = True) -> None:
        self._cache = cache
        self.catalog = state.catalog.catalog
        self.ids = self.catalog.instances.index
        self.device = _device(state.gpu)
        self.measurements = cache.measurements(state.catalog, state.timings, state.gpu)
        self.search = cache.search(state.catalog, state.search) if state.search else None
        self.verdicts = None
        self.estimate = None
        if state.problem:
            self.verdicts = cache.verdicts(state.catalog, state.problem, state.gpu, state.split_k)
            self.estimate = cache.estimate(self.verdicts, state, learn)
        self.workload = None
        if state.workload:
            self.workload = cache.workload(state.workload, state.catalog, state.timings, state.gpu)

        arch = self.device.arch if self.device else None
        #: The table is these frames side by side.
        self._frames = [cache.instance_columns(state.catalog, arch), self.measurements.statistics]
        if self.verdicts:
            self._frames.append(self.verdicts.columns)
        if self.estimate:
            self._frames.append(self.estimate)
        self._frame_of_column = {"id": self._frames[0]}
        for frame in self._frames:
            self._frame_of_column |= dict.fromkeys(map(str, frame.frame.columns), frame)
        self.column_names = list(self._frame_of_column)

        # A filter or a sort goes with its column, where that belonged to another problem or GPU.
        for column in (*SUPPORT_COLUMNS, *_COMPILED_COLUMNS, "transposed_wins"):
            if column not in self._frame_of_column and column in state.filters:
                state = state.with_filter(column, None)
            if column not in self._frame_of_column and column == state.sort_column:
                state = replace(state, sort="")
        self.state = state

        #: Each condition's mask. A row passes if it meets them all.
        self.conditions = self._conditions()
        self.mask = self.passing()
        self.rows = np.flatnonzero(self.mask)
        self._sort_by = self[state.sort_column] if state.sort else None

    def frame_of(self, column: str) -> CodedFrame:
        if column not in self._frame_of_column:
            raise unknown("column", column, self.column_names)
        return self._frame_of_column[column]

    def __getitem__(self, column: str) -> CodedColumn:
        return self.frame_of(column)[column]

    def dtype(self, column: str) -> Any:
        return self.ids.dtype if column == "id" else self.frame_of(column).frame[column].dtype

    def applies(self, column: str) -> bool:
        """Tell whether some instance has a value in the column, or a filter asks for one."""
        if column not in self._frame_of_column:
            return False
        return self[column].has_values or column in self.conditions

    def positions(self, ids: Iterable[object]) -> Rows:
        """Return the rows of those ids that the catalogue has, in the order given."""
        wanted = list(ids)
        if not wanted:
            return np.array([], dtype=np.intp)
        rows = self.ids.get_indexer(pd.Index(wanted))
        return rows[rows >= 0]

    def _filter_mask(self, column: str, allowed: Allowed) -> Mask:
        if column != "id":
            return self[column].mask(allowed)
        mask = np.zeros(len(self.ids), dtype=bool)
        mask[self.positions(allowed)] = True
        return mask

    def _conditions(self) -> dict[str, Mask]:
        conditions = {SEARCH: self.search.mask} if self.search else {}
        for column, allowed in self.state.filters.items():
            conditions[column] = self._filter_mask(column, allowed)
        if self.verdicts:
            scope = _problem_scope(self.verdicts, conditions)
            if scope is not None:
                conditions[PROBLEM] = scope
        return conditions

    def passing(self, *ignored: str) -> Mask:
        """Mark the rows that meet every condition but the ignored ones."""
        mask = np.ones(len(self.ids), dtype=bool)
        for key, condition in self.conditions.items():
            if key not in ignored:
                mask &= condition
        return mask

    @cached_property
    def ordered(self) -> Rows:
        """The rows that pass, as the table lists them."""
        descending = self.state.sort.startswith("-")
        order = self._cache.order(
            self.measurements, self.verdicts, self.estimate, self._sort_by, descending
        )
        rows = order.compress(self.mask.take(order))
        if not self.state.lifted:
            return rows
        is_lifted = np.isin(rows, self.positions(self.state.lifted))
        return np.concatenate([rows[is_lifted], rows[~is_lifted]])

    @cached_property
    def selected_rows(self) -> Rows:
        return self.positions(self.state.selected)

    @cached_property
    def described_rows(self) -> Rows:
        """The selected rows or, with none selected, the table's first."""
        return self.selected_rows if len(self.selected_rows) else self.ordered[:1]

    @property
    def catalog_for_timings(self) -> str | None:
        """Another bundled catalogue that has most of the timed kernels, where this one has not."""
        return self._cache.catalog_for_timings(self.state.catalog, self.measurements)

    def frame(self, rows: Rows, measured: bool = False) -> pd.DataFrame:
        """Return these instances, with their verdicts if there is a problem."""
        frames = [
            each for each in self._frames if measured or each is not self.measurements.statistics
        ]
        return detached(pd.concat([each.frame.take(rows) for each in frames], axis=1))

    @cached_property
    def timings(self) -> FilteredTimings:
        """The timings that pass the filters and the search. The problem alone removes none."""
        text = (self.search.name or self.state.search) if self.search else ""
        return self.measurements.filter(self.passing(PROBLEM), self.state.filters, text)
