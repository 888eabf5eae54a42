"""One explorer's current view, its earlier ones, and the data it can switch between."""

import warnings
from dataclasses import replace
from threading import RLock

from ck_explorer.io.wording import counted
from ck_explorer.model.gpus import GPUS
from ck_explorer.notebook.explorer import sources
from ck_explorer.notebook.explorer.columns import SUPPORT_COLUMNS
from ck_explorer.notebook.explorer.view import USUAL_ARCH, Cache, Scene, View

_MOST_UNDONE = 100
_USUAL_GPU = next(gpu.name for gpu in GPUS if gpu.arch == USUAL_ARCH)


def _usual_charts(timings: sources.TimingSource) -> tuple[str, ...]:
    """Where CK wins and loses, if the timings can say."""
    return ("rival_by_tile", "rival_map", "wins") if timings.has_rivals else ("wins", "throughput")


def with_timings(view: View, timings: sources.TimingSource) -> View:
    """Other timings, and another GPU if they have none of this one. Chosen charts stay."""
    gpu = view.gpu if view.gpu in timings.gpus or not timings.gpus else timings.gpus[0]
    charts = _usual_charts(timings) if view.charts == _usual_charts(view.timings) else view.charts
    return replace(view, timings=timings, gpu=gpu, charts=charts)


def with_catalog(view: View, source: sources.CatalogSource) -> View:
    """Another catalogue, with the same kernels selected and kept. Warns of those that it lacks."""
    kept = view.filters.get("id", ())
    named = {*view.selected, *kept}
    if source is view.catalog or not named:
        return replace(view, catalog=source)
    from ck_explorer.notebook.explorer.counterparts import counterparts

    ids = counterparts(named, view.catalog.catalog, source.catalog)
    if lost := len(named) - len(ids):
        warnings.warn(
            f"{source.label} lacks {lost:,} of the {counted(len(named), 'chosen instance')}, or "
            "gives them other arguments. Undo brings them back.",
            stacklevel=1,
        )
    selected, kept = (tuple(ids[i] for i in some if i in ids) for some in (view.selected, kept))
    return replace(view.allowing("id", kept or None), catalog=source, selected=selected)


def with_workload(view: View, workload: sources.WorkloadSource | None) -> View:
    """Another workload, and its GPU if it has one."""
    return replace(view, workload=workload, gpu=(workload and workload.gpu) or view.gpu)


def first_view(
    catalog: sources.CatalogSource,
    timings: sources.TimingSource,
    workload: sources.WorkloadSource | None,
) -> View:
    view = View(catalog, timings, _USUAL_GPU, charts=_usual_charts(timings))
    return with_workload(with_timings(view, timings), workload)


class Session:
    def __init__(
        self, catalog: object = None, timings: object = None, workload: object = None
    ) -> None:
        # JupyterLab may deliver a click on another thread while a cell runs.
        self.lock = RLock()
        self.bundled_catalogs = sources.bundled_catalogs()
        self.catalogs, self.timings = [*self.bundled_catalogs], sources.bundled_timings()
        self.history: list[View] = []
        #: The browser asks for the charts or the details again when their number here has changed.
        self.stamps = {"charts": 0, "details": 0}
        self._cache = Cache(self.bundled_catalogs)
        source, traced = sources.given_catalog(catalog, self.catalogs), None
        if workload is not None:
            traced = sources.given_workload(workload, None if catalog is None else source.catalog)
            source = (
                sources.given_catalog(traced.catalog, self.catalogs) if catalog is None else source
            )
        view = first_view(source, sources.given_timings(timings, self.timings), traced)
        self.scene = Scene(view, self._cache)
        self._offer(self.view)

    @property
    def view(self) -> View:
        return self.scene.view

    def scene_of(self, view: View) -> Scene:
        """What would be shown. A new question starts on the first page, with no row lifted."""
        if not view.problem:
            kept = {k: v for k, v in view.filters.items() if k not in SUPPORT_COLUMNS}
            sort = "" if view.sort.lstrip("-") in SUPPORT_COLUMNS else view.sort
            view = replace(view, filters=kept, sort=sort)
        if view.question != self.view.question:
            view = replace(view, page=0, lifted=())
        return Scene(view, self._cache)

    def show(self, view: View, amend: bool = False) -> None:
        """If the view cannot be shown, nothing changes. To `amend` adds no step to undo."""
        before, described = self.view, self.scene.described.tolist()
        self.scene = self.scene_of(view)
        view = self.view
        asks_anew = view.question != before.question
        self._offer(view)
        if asks_anew and not amend:
            self.history = [*self.history[1 - _MOST_UNDONE :], before]
        charted = [(each.charts, each.group, each.contest) for each in (view, before)]
        moved = {
            "charts": asks_anew or charted[0] != charted[1],
            "details": asks_anew
            or (view.selected, self.scene.described.tolist()) != (before.selected, described),
        }
        self.stamps = {name: stamp + moved[name] for name, stamp in self.stamps.items()}

    def undo(self) -> None:
        """Back to the last question and its selection. The screen's arrangement stays."""
        if self.history:
            now = self.view
            arrangement = replace(self.history[-1], columns=now.columns, charts=now.charts)
            self.show(replace(arrangement, page_size=now.page_size), amend=True)
            self.history.pop()

    def _offer(self, view: View) -> None:
        self.catalogs += [view.catalog] * (view.catalog not in self.catalogs)
        self.timings += [view.timings] * (view.timings not in self.timings)
