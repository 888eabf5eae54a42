"""One explorer's current state, its earlier ones, and the data that it can switch between."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from threading import RLock
from typing import TYPE_CHECKING

import pandas as pd

from ck_explorer.api.inputs import CatalogInput, TimingsInput, default_catalog, resolve_problem
from ck_explorer.catalog.catalog import AITER, Catalog, library_of
from ck_explorer.io.files import PathLike
from ck_explorer.io.garbage_collection import no_garbage_collection
from ck_explorer.io.warning import warn
from ck_explorer.io.wording import counted
from ck_explorer.model.problems import ConvProblem
from ck_explorer.notebook.explorer import sources
from ck_explorer.notebook.explorer.query import QueryResult, StepCache
from ck_explorer.notebook.explorer.sources import CatalogSource, TimingSource, WorkloadSource
from ck_explorer.notebook.explorer.state import ViewState

if TYPE_CHECKING:
    from ck_explorer.analysis.diff.pairing import Side
    from ck_explorer.api.workload import Workload
    from ck_explorer.reflect.kernel_class import KernelClass

_MOST_UNDO_STEPS = 100
#: The explorer opens on this GPU, unless its timings are all of others.
_FIRST_GPU = "MI300X"


def _default_charts(timings: TimingSource) -> tuple[str, ...]:
    """Choose the one chart that says the most about these timings."""
    frame = timings.frame
    if len(frame) and (frame["kind"] == "sweep").all():
        return ("relative",)
    if frame["rival_ms"].notna().any():
        return ("rival_by_tile",)
    return ("wins",)


def with_timings(state: ViewState, timings: TimingSource) -> ViewState:
    """Switch to other timings, and to another GPU if they have none of this one."""
    if timings.gpus and state.gpu not in timings.gpus:
        state = replace(state, gpu=timings.gpus[0])
    if state.charts == _default_charts(state.timings):
        state = replace(state, charts=_default_charts(timings))
    return replace(state, timings=timings, group="", contest="")


def _sides(catalog: Catalog, ids: "pd.Index[str]", name: str) -> "dict[KernelClass, Side]":
    """Prepare these instances for `diff`'s pairing, class by class.

    Each gets a kind of its own, so that none passes for the changed form of another.
    """
    from ck_explorer.analysis.diff.pairing import Side

    sides = {}
    for kernel_class, own_ids, arguments in library_of(catalog).groups(ids):
        kinds = [(name, instance_id) for instance_id in own_ids]
        sides[kernel_class] = Side(own_ids.tolist(), arguments, list(kinds))
    return sides


def _counterparts(ids: Iterable[object], old: Catalog, new: Catalog) -> dict[object, str]:
    """Map ids to those of the same kernels, as `diff` pairs them, in another catalogue.

    An id changes when its class gains a parameter.
    """
    from ck_explorer.analysis.diff.pairing import pair_classes, pair_instances

    wanted = old.instances.index.intersection(pd.Index(list(ids)))
    before = _sides(old, wanted, "old")
    after = _sides(new, new.instances.index, "new")
    new_ids: dict[object, str] = {}
    for pairing in pair_classes(list(before), list(after)):
        for pair in pair_instances(pairing, before[pairing.old], after[pairing.new]):
            new_ids[pair.old] = pair.new
    return new_ids


def with_catalog(state: ViewState, source: CatalogSource) -> ViewState:
    """Switch to another catalogue with the same kernels chosen, and warn of those that it lacks.

    Bundled timings that came with the old catalogue give way to those of the new one.
    """
    if source is state.catalog:
        return state
    switched = replace(state, catalog=source, edit=None)
    if state.timings is sources.companion_timings(state.catalog):
        switched = replace(with_timings(switched, sources.companion_timings(source)), gpu=state.gpu)
    kept = state.filters.get("id", ())
    chosen = {*state.selected, *kept}
    if not chosen:
        return switched
    new_ids = _counterparts(chosen, state.catalog.catalog, source.catalog)
    if len(new_ids) < len(chosen):
        warn(
            f"{source.label} lacks {len(chosen) - len(new_ids):,} of the "
            f"{counted(len(chosen), 'chosen instance')}, or gives them other arguments. Undo "
            "brings them back."
        )
    still_kept = tuple(new_ids[old] for old in kept if old in new_ids)
    still_selected = tuple(new_ids[old] for old in state.selected if old in new_ids)
    return replace(switched.with_filter("id", still_kept or None), selected=still_selected)


def with_workload(state: ViewState, source: WorkloadSource) -> ViewState:
    """Switch to another workload, and to its GPU if it has one."""
    gpu = source.workload.gpu or state.gpu
    return replace(state, workload=source, gpu=gpu, group="", contest="")


def first_state(
    catalog: CatalogSource, timings: TimingSource, workload: WorkloadSource | None
) -> ViewState:
    state = ViewState(catalog, timings, _FIRST_GPU, charts=_default_charts(timings))
    state = with_timings(state, timings)
    return with_workload(state, workload) if workload else state


def _panel_inputs(result: QueryResult) -> dict[str, object]:
    """Return what each slow panel is drawn from."""
    state = result.state
    return {
        "charts": (state.question, state.charts, state.group, state.contest),
        "details": (state.question, state.selected, result.described_rows.tolist()),
        "workload": state.data,
        "editor": (state.data, state.problem, state.split_k, state.edit),
    }


class Session:
    """Holds the current `QueryResult`. Every change of the state goes through `show`."""

    def __init__(
        self,
        catalog: CatalogInput | None = None,
        timings: TimingsInput | None = None,
        workload: "Workload | PathLike | Iterable[PathLike] | None" = None,
    ) -> None:
        # JupyterLab may deliver a click on another thread while a cell runs.
        self.lock = RLock()
        self.bundled_catalogs = sources.bundled_catalog_sources()
        #: The toolbar offers these: the bundled data, and then all that the user has loaded.
        self.catalogs = list(self.bundled_catalogs.values())
        self.timings = list(sources.bundled_timings())
        self.history: list[ViewState] = []
        self._cache = StepCache(self.catalogs)
        self._may_learn = True
        with no_garbage_collection():
            self.result = self.evaluate(self._open(catalog, timings, workload))
        self._offer(self.state)
        #: The browser asks for a panel's content again when its number here has changed.
        self.revisions = dict.fromkeys(_panel_inputs(self.result), 0)

    def _open(
        self,
        catalog: CatalogInput | None,
        timings: TimingsInput | None,
        workload: "Workload | PathLike | Iterable[PathLike] | None",
    ) -> ViewState:
        source = None if catalog is None else self.catalog_source(catalog)
        timing_source = None if timings is None else sources.timing_source(timings, self.timings)
        traced = None
        if workload is not None:
            traced = sources.workload_source(workload, source.catalog if source else None)
            source = source or self.catalog_source(traced.workload.catalog)
        if source is None:
            fits = None
            if timing_source is not None and timing_source is not self.timings[0]:
                fits = timing_source.frame
            source = self.bundled_catalogs[default_catalog(fits).name]
        state = first_state(source, timing_source or sources.companion_timings(source), traced)
        return replace(state, catalog_is_default=catalog is None and source.is_bundled)

    @property
    def state(self) -> ViewState:
        return self.result.state

    def catalog_source(self, given: CatalogInput) -> CatalogSource:
        return sources.catalog_source(given, self.bundled_catalogs)

    def evaluate(self, state: ViewState) -> QueryResult:
        """Work out what a state would show, without showing it."""
        return QueryResult(state, self._cache, self._may_learn)

    @contextmanager
    def without_learning(self) -> Iterator[None]:
        """Leave out any estimate that would keep the verdicts waiting. `add_estimate` adds it."""
        self._may_learn = False
        try:
            yield
        finally:
            self._may_learn = True

    def add_estimate(self) -> bool:
        """Add an estimate that was left out, and tell whether there was one."""
        if self.result.verdicts is None or self.result.estimate is not None:
            return False
        self.show(self.state, new_step=False)
        return self.result.estimate is not None

    def ask(self, state: ViewState) -> ViewState:
        """Adjust a state whose question is new: it starts on page one, with no row lifted.

        While the catalogue is the default one, a new problem also brings the one that serves it.
        """
        if state.question == self.state.question:
            return state
        if state.catalog_is_default and state.problem not in ("", self.state.problem):
            question = resolve_problem(state.problem)
            needs_other = question.is_aiters != (state.catalog.label == AITER)
            # A plain GEMM can be asked of aiter's kernels too.
            if needs_other and (question.is_aiters or isinstance(question.problem, ConvProblem)):
                state = with_catalog(state, self.bundled_catalogs[default_catalog(question).name])
        return replace(state, page=0, lifted=())

    def show(self, state: ViewState, new_step: bool = True) -> None:
        """Make a state current, as one step for Undo. If it is invalid, nothing changes."""
        before = self.result
        self.result = self.evaluate(state)
        self._offer(self.state)
        if new_step and self.state != before.state:
            self.history = [*self.history, before.state][-_MOST_UNDO_STEPS:]
        old_inputs = _panel_inputs(before)
        self.revisions = {
            panel: self.revisions[panel] + int(inputs != old_inputs[panel])
            for panel, inputs in _panel_inputs(self.result).items()
        }

    def undo(self) -> None:
        if self.history:
            self.show(self.history[-1], new_step=False)
            self.history.pop()

    def _offer(self, state: ViewState) -> None:
        if state.catalog not in self.catalogs:
            self.catalogs.append(state.catalog)
        if state.timings not in self.timings:
            self.timings.append(state.timings)
