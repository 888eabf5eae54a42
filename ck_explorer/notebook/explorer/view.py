"""The explorer's state, and the filtered, sorted rows and timings that follow from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ck_explorer.catalog.catalog import detached
from ck_explorer.io.errors import InputError, unknown
from ck_explorer.model.gpus import Gpu, find_gpu
from ck_explorer.notebook.explorer.columns import (
    Allowed,
    Coded,
    Columns,
    Mask,
    Results,
    Rows,
    Verdicts,
    instance_columns,
    results,
    verdicts,
)
from ck_explorer.notebook.explorer.search import search_all
from ck_explorer.notebook.explorer.sources import CatalogSource, TimingSource, WorkloadSource
from ck_explorer.notebook.explorer.timed_rows import Timed, candidates, timed
from ck_explorer.timings.belonging import home_catalog

if TYPE_CHECKING:
    from ck_explorer.notebook.explorer.layers import LayerList


@dataclass(frozen=True)
class View:
    """The explorer's whole state: the query, down to `split_k`, and how its result is shown.

    `sort` is a column, with a minus before it for descending, or empty for the most relevant
    first. No `columns` means the usual ones.
    `lifted` rows come before all others, so that what a chart selected can be seen.
    `group` is the label of the timings that the charts draw, and `contest` the problem whose
    candidates one of them ranks.
    """

    catalog: CatalogSource
    timings: TimingSource
    gpu: str
    workload: WorkloadSource | None = None
    filters: Mapping[str, Allowed] = field(default_factory=dict)
    search: str = ""
    problem: str = ""
    split_k: int = 1

    selected: tuple[str, ...] = ()
    lifted: tuple[str, ...] = ()
    sort: str = ""
    page: int = 0
    page_size: int = 10
    columns: tuple[str, ...] = ()
    charts: tuple[str, ...] = ()
    group: str = ""
    contest: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "filters", MappingProxyType(dict(self.filters)))

    @property
    def question(self) -> tuple[object, ...]:
        """The part that decides which rows there are. Undo steps through its changes."""
        asked = self.search, self.problem, self.split_k, tuple(self.filters.items())
        return self.catalog, self.timings, self.gpu, self.workload, *asked

    @property
    def device(self) -> Gpu | None:
        """None where the GPU is a label in the user's timings that names no known one."""
        try:
            return find_gpu(self.gpu)
        except InputError:
            return None

    def allowing(self, column: str, allowed: Allowed | None) -> "View":
        """With another condition on one column, or with none."""
        filters = {**self.filters, column: allowed}
        return replace(self, filters={k: v for k, v in filters.items() if v is not None})


#: Among the conditions of a scene, the key of the search box's.
SEARCH = "search"
#: The architecture whose LDS a catalogue holds.
USUAL_ARCH = "gfx942"


class Cache:
    """The slow steps of one explorer, each with its last few results."""

    def __init__(self, bundled: Sequence[CatalogSource]) -> None:
        keep = lru_cache(maxsize=3)
        self.columns = keep(lambda source, arch: instance_columns(source.catalog, arch))
        self.home = keep(_home)
        self.results = keep(
            lambda source, timings, gpu: results(timings.frame, source.catalog, gpu)
        )
        self.found = keep(
            lambda source, text: search_all(source, self.columns(source, None), text, bundled)
        )
        self.verdicts = keep(lambda source, *question: verdicts(source.catalog, *question))
        self.candidates = keep(lambda results, source: candidates(results, source.catalog))
        self.order, self.layers = keep(_order), keep(_layers)


def _home(results: Results, source: CatalogSource, timings: TimingSource) -> str | None:
    """Another bundled catalogue that has most of the timed kernels, where this one has not."""
    if results.timings.frame["match"].isin(("exact", "ambiguous")).mean() >= 0.5:
        return None
    home = home_catalog(timings.frame, than=source.catalog)
    return None if home == source.catalog.name else home


def _layers(
    workload: WorkloadSource, source: CatalogSource, timings: TimingSource, gpu: str
) -> "LayerList":
    from ck_explorer.notebook.explorer.layers import LayerList

    return LayerList(workload.workload, source.catalog, timings.frame, gpu)


def _order(results: Results, verdicts: Verdicts | None, by: Coded | None, descending: bool) -> Rows:
    """Ties are broken by relevance: what runs the problem, then what wins most often."""
    keys = [results.summary["wins"].ranks(descending=True)]
    keys += [verdicts.rank] if verdicts else []
    return np.lexsort([*keys, by.ranks(descending)] if by else keys)


class Scene:
    """The filtered, sorted rows and timings of one view. An invalid view raises InputError."""

    def __init__(self, view: View, cache: Cache) -> None:
        self.view = view
        self.catalog = view.catalog.catalog
        self.ids = self.catalog.instances.index
        self.results = cache.results(view.catalog, view.timings, view.gpu)
        self.found = cache.found(view.catalog, view.search) if view.search else None
        asked = view.catalog, view.problem, view.gpu, view.split_k
        self.verdicts = cache.verdicts(*asked) if view.problem else None
        data = view.catalog, view.timings, view.gpu
        self.layers = cache.layers(view.workload, *data) if view.workload else None
        self.home = cache.home(self.results, view.catalog, view.timings)
        self.device = view.device
        arch = self.device.arch if self.device and self.device.arch != USUAL_ARCH else None
        self.parts = [cache.columns(view.catalog, arch), self.results.summary]
        self.parts += [self.verdicts.columns] if self.verdicts else []
        self.names = ["id", *dict.fromkeys(str(n) for part in self.parts for n in part.frame)]
        self.conditions = {SEARCH: self.found.mask} if self.found else {}
        self.conditions |= {name: self._mask(name, each) for name, each in view.filters.items()}
        self.mask = self.passing()
        self.rows = np.flatnonzero(self.mask)
        self.ordered, self._candidates = self._ordered(cache), cache.candidates

    def part(self, column: str) -> Columns:
        if column not in self.names:
            raise unknown("column", column, self.names)
        return next((part for part in self.parts[::-1] if column in part.names), self.parts[0])

    def __getitem__(self, column: str) -> Coded:
        return self.part(column)[column]

    def dtype(self, column: str) -> Any:
        return self.part(column).frame.dtypes.get(column, self.ids.dtype)

    def positions(self, ids: tuple[object, ...]) -> Rows:
        """The rows of those ids that the catalogue has, in the order given."""
        rows = self.ids.get_indexer(pd.Index(ids)) if ids else np.array([], dtype=np.intp)
        return rows[rows >= 0]

    @cached_property
    def described(self) -> Rows:
        """The selected rows or, with none selected, the table's first."""
        rows = self.positions(self.view.selected)
        return rows if len(rows) else self.ordered[:1]

    def _mask(self, column: str, allowed: Allowed) -> Mask:
        if column != "id":
            return self[column].mask(allowed)
        mask = np.zeros(len(self.ids), dtype=bool)
        mask[self.positions(tuple(allowed))] = True
        return mask

    def passing(self, *ignored: str) -> Mask:
        mask = np.ones(len(self.ids), dtype=bool)
        for name, condition in self.conditions.items():
            if name not in ignored:
                mask &= condition
        return mask

    def _ordered(self, cache: Cache) -> Rows:
        """The rows as the table lists them."""
        sort = self.view.sort
        by = self[sort.lstrip("-")] if sort else None
        order = cache.order(self.results, self.verdicts, by, sort.startswith("-"))
        rows = order.compress(self.mask.take(order))
        if self.view.lifted:
            lifted = np.isin(rows, self.positions(self.view.lifted))
            return np.concatenate([rows[lifted], rows[~lifted]])
        return rows

    def frame(self, rows: Rows, measured: bool = False) -> pd.DataFrame:
        """These instances, with their verdicts if there is a problem."""
        parts = [part for part in self.parts if measured or part is not self.results.summary]
        return detached(pd.concat([part.frame.take(rows) for part in parts], axis=1))

    @cached_property
    def timed(self) -> Timed:
        ambiguous = self._candidates(self.results, self.view.catalog)
        text = (self.found.name or self.view.search) if self.found else ""
        return timed(self.results, self.catalog, ambiguous, self.mask, self.view.filters, text)

    @property
    def timings(self) -> pd.DataFrame:
        return self.timed.frame
