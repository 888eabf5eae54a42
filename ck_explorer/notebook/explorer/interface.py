"""`explore` and `Explorer`: the explorer's Python interface."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import anywidget
import pandas as pd
import traitlets

from ck_explorer.api.inputs import CatalogInput, ProblemInput, TimingsInput
from ck_explorer.catalog.catalog import detached
from ck_explorer.io.errors import InputError
from ck_explorer.io.files import PathLike
from ck_explorer.notebook.explorer import exports
from ck_explorer.notebook.explorer.channel import STATIC, Channel
from ck_explorer.notebook.explorer.query import PROBLEM
from ck_explorer.notebook.explorer.screen import chip_texts
from ck_explorer.notebook.explorer.script import script
from ck_explorer.notebook.explorer.session import Session
from ck_explorer.notebook.explorer.settings import apply_settings, instance_ids
from ck_explorer.notebook.explorer.state import Edit, ViewState
from ck_explorer.reflect.instance import Instance

if TYPE_CHECKING:
    from ck_explorer.api.workload import Workload

_STYLE_SHEETS = ("frame", "workload", "facets", "table", "panels", "charts", "editor")
#: Each trait of the widget mirrors one setting of its state.
_SETTING_OF_TRAIT = {
    "gpu": "gpu",
    "problem": "problem",
    "filters": "filters",
    "selected_ids": "selected",
}
#: These settings are applied first, since they decide which values of the others are valid.
_QUESTION_SETTINGS = ("search", "problem", "gpu", "split_k")


def _static_text(name: str) -> str:
    return (STATIC / name).read_text(encoding="utf-8")


def _trait_values(state: ViewState) -> dict[str, object]:
    filters = {
        column: allowed if isinstance(allowed, range) else list(allowed)
        for column, allowed in state.filters.items()
    }
    return {
        "gpu": state.gpu,
        "problem": state.problem,
        "filters": filters,
        "selected_ids": state.selected,
    }


class InvalidTraitError(InputError, traitlets.TraitError):
    """A bad value for a trait. traitlets rolls a batch of changes back only for its own error."""


class Explorer(anywidget.AnyWidget):
    """A widget with filters, a table, a tree and charts. `explore` makes one.

    It goes into `VBox` and the other containers of ipywidgets. Its four traits can be set, observed
    and linked. An invalid value raises `InputError`, and changes nothing.

    Attributes
    ----------
    gpu : str
        A trait: the GPU's name.
    problem : str
        A trait: the problem as text that `parse_problem` reads, or "". It can be set to a problem.
    filters : dict
        A trait: each filtered column's list of values or range, as `set_filter` takes them.
    selected_ids : tuple of str
        A trait: the ids of the selected instances.
    frame, selected, timings : DataFrame
        The instances in the table, the selected ones, and the timings that pass the filters.
    code : str
        Python that rebuilds the view.

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> explorer = ckx.explore("2024-10")
    >>> explorer.set_filter(direction="forward", spatial_dim=2, data_type="fp16", layout="NHWGC",
    ...                     scheduler="Interwave", specialization="Filter1x1Stride1Pad0")
    >>> len(explorer.frame)
    23
    >>> explorer.observe(lambda change: print(change.new), "gpu")
    >>> explorer.gpu = "gfx950"
    MI355X
    """

    _esm = _static_text("loader.js")
    _css = "\n".join(_static_text(f"{name}.css") for name in _STYLE_SHEETS)
    _channel_id = traitlets.Unicode().tag(sync=True)

    # `_validate_trait` checks and converts these, so that they take all that `set_view` does.
    gpu = traitlets.TraitType[Any, Any](None)
    problem = traitlets.TraitType[Any, Any](None)
    filters = traitlets.TraitType[Any, Any](None)
    selected_ids = traitlets.TraitType[Any, Any](None)

    def __init__(
        self,
        catalog: CatalogInput | None = None,
        timings: TimingsInput | None = None,
        *,
        workload: "Workload | PathLike | Iterable[PathLike] | None" = None,
    ) -> None:
        self._session = Session(catalog, timings, workload)
        self._channel = Channel(self._session, self._publish_traits)
        # In a flexible box, the explorer has no width of its own to ask for.
        super().__init__(
            _channel_id=self._channel.model_id, layout={"flex": "1 1 auto", "min_width": "0"}
        )
        self._publish_traits()

    def _state_with(self, settings: Mapping[str, Any]) -> ViewState:
        """Return the state with these settings, or raise `InputError`. Nothing changes yet."""
        session = self._session
        question = {name: settings[name] for name in _QUESTION_SETTINGS if name in settings}
        result = session.evaluate(session.ask(apply_settings(session.result, question)))
        if "filters" in settings:
            state = apply_settings(result, {"filters": settings["filters"]})
            result = session.evaluate(replace(state, page=0, lifted=()))
        rest = {name: settings[name] for name in settings if name not in (*question, "filters")}
        return session.evaluate(apply_settings(result, rest)).state

    def _show(self, state: ViewState) -> None:
        self._session.show(state)
        self._channel.refresh()
        self._publish_traits()

    def _publish_traits(self) -> None:
        """Bring the traits up to date with the state. Observers are told once all are set."""
        with self.hold_trait_notifications():
            for name, value in _trait_values(self._session.state).items():
                self.set_trait(name, value)

    def _pending_settings(self, **proposed: object) -> dict[str, object]:
        """Return the settings for those traits that are ahead of the state."""
        settings = {}
        for name, current in _trait_values(self._session.state).items():
            value = proposed.get(name, getattr(self, name))
            if type(value) is not type(current) or value != current:
                # A widget with nothing chosen has the value None, which clears the trait.
                settings[_SETTING_OF_TRAIT[name]] = type(current)() if value is None else value
        return settings

    @traitlets.validate(*_SETTING_OF_TRAIT)
    def _validate_trait(self, proposal: Any) -> object:
        name = proposal.trait.name
        with self._session.lock:
            settings = self._pending_settings(**{name: proposal.value})
            if not settings:
                return proposal.value
            try:
                return _trait_values(self._state_with(settings))[name]
            except InputError as error:
                raise InvalidTraitError(str(error)) from None

    @traitlets.observe(*_SETTING_OF_TRAIT)
    def _apply_traits(self, change: Any) -> None:
        with self._session.lock:
            settings = self._pending_settings()
            if settings:
                self._show(self._state_with(settings))

    @property
    def frame(self) -> pd.DataFrame:
        """The table's instances, by id and in the catalogue's order, with any verdicts."""
        result = self._session.result
        return result.frame(result.rows)

    @property
    def selected(self) -> pd.DataFrame:
        """The selected instances, with the columns of `frame`, whether or not they pass."""
        result = self._session.result
        return result.frame(result.selected_rows)

    @property
    def timings(self) -> pd.DataFrame:
        """The joined timings that pass, on the chosen GPU. Every chart of `plots` takes them."""
        return detached(self._session.result.timings.frame)

    @property
    def edited(self) -> Instance | None:
        """The instance in the editor, with the user's changes, or None while that is closed."""
        edit = self._session.state.edit
        return edit.variant if edit else None

    @property
    def code(self) -> str:
        """Python that rebuilds this view, as the variable `explorer`.

        Data that came from no known file is copied to the user's cache folder for it to load.
        """
        return script(self._session.result)

    def set_filter(self, **columns: object) -> None:
        """Replace the filters. The search and the problem stay.

        Parameters
        ----------
        **columns
            As for `Catalog.filter`. `measured` and `wins` can be filtered too, and with a problem
            the columns of `support`, such as `runs`, `status` and `rule`.

        Examples
        --------
        >>> import ck_explorer as ckx
        >>> explorer = ckx.explore("2024-10")
        >>> explorer.set_filter(tile_m=range(128, 257), measured=True)
        >>> sorted(explorer.frame["tile_m"].unique().tolist())
        [128, 224, 256]
        """
        with self._session.lock:
            self._show(self._state_with({"filters": columns}))

    def set_view(
        self,
        *,
        search: str | None = None,
        problem: ProblemInput | None = None,
        gpu: str | None = None,
        split_k: int | None = None,
        sort: str | None = None,
        columns: Iterable[str] | None = None,
        charts: Iterable[str] | None = None,
        selected: Iterable[str | Instance] | str | Instance | None = None,
        lifted: Iterable[str | Instance] | None = None,
        group: str | None = None,
        contest: str | None = None,
        page: int | None = None,
        page_size: int | None = None,
    ) -> None:
        """Set the other controls. Those left out stay as they are; "" or [] clears one.

        Parameters
        ----------
        search : str
            A kernel's name, a pasted instance, or words.
        problem, gpu, split_k
            As for `support`. The table then has the matching instances, with their verdicts.
        sort : str
            A column, with a minus before it for descending.
        columns, charts, selected : list of str
            The table's columns, the charts' names, and the selected instances or their ids.
        lifted : list of str
            Instances that the table lists before all others, as after a click in a chart.
        group, contest : str
            The timings that "Charts of" names, and the problem whose candidates are ranked.
        page, page_size : int
            The table's page, from 0, and its rows.

        Examples
        --------
        >>> import ck_explorer as ckx
        >>> explorer = ckx.explore()
        >>> explorer.set_view(problem="gemm m=32 n=512 k=7168", gpu="MI300X", sort="-tile_m")
        >>> explorer.set_filter(runs=True)
        >>> set(explorer.frame["operation"])
        {'gemm'}
        """
        settings = {
            "search": search,
            "problem": problem,
            "gpu": gpu,
            "split_k": split_k,
            "sort": sort,
            "columns": columns,
            "charts": charts,
            "selected": selected,
            "lifted": lifted,
            "group": group,
            "contest": contest,
            "page": page,
            "page_size": page_size,
        }
        with self._session.lock:
            self._show(self._state_with(settings))

    def edit(self, instance: str | Instance | None, /, **params: object) -> None:
        """Open an instance of the catalogue in the editor, or close the editor with None.

        Parameters
        ----------
        instance : str, Instance or None
            The instance, or its id.
        **params
            Changes to start with, as for `Instance.replace`.

        Examples
        --------
        >>> import ck_explorer as ckx
        >>> explorer = ckx.explore("2024-10")
        >>> explorer.edit("19ffcb0cdbfd", MPerBlock=512)
        >>> explorer.edited.params["MPerBlock"]
        512
        """
        with self._session.lock:
            result = self._session.result
            edit = None
            if instance is not None:
                (instance_id,) = instance_ids(result, [instance])
                original = result.catalog[instance_id]
                edit = Edit(original, original.replace(**params))
            self._show(replace(result.state, edit=edit))

    def export(self, path: PathLike) -> None:
        """Write the view to a file. It replaces no file but an earlier export.

        Parameters
        ----------
        path : path
            `.csv` and `.parquet` get the table with all its columns, `.hpp` and `.cpp` declarations
            of the selected instances (or else of all that pass), `.ipynb` gets `code`, and `.html`
            a report that needs no Python.

        Examples
        --------
        >>> import pathlib, tempfile, pandas as pd, ck_explorer as ckx
        >>> explorer = ckx.explore("2024-10")
        >>> explorer.set_filter(specialization="Filter3x3")
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "instances.csv")
        ...     explorer.export(path)
        ...     len(pd.read_csv(path))
        24
        """
        exports.write(self._session.result, path)

    def close(self) -> None:
        """Remove the explorer from the page, and free its widgets."""
        if hasattr(self, "_channel"):  # It is missing if the explorer refused its inputs.
            self._channel.close()
            super().close()

    def __repr__(self) -> str:
        result = self._session.result
        state = result.state
        instances = (
            f"{len(result.rows):,} of {len(result.ids):,} instances of {state.catalog.title}"
        )
        lines = [f"Explorer: {instances}, {len(result.timings.frame):,} timings on {state.gpu}"]
        lines += [text for key, text in chip_texts(result).items() if key != PROBLEM]
        if result.verdicts:
            lines += [f"Problem: {state.problem}", result.verdicts.summary]
        return "\n  ".join(lines)

    def _ipython_display_(self) -> None:
        """Show the widget, and then the request that replaces it once the kernel has gone."""
        from IPython.display import publish_display_data

        data, metadata = self._repr_mimebundle_() or ({}, {})
        publish_display_data({**data, "text/plain": repr(self)}, metadata)
        publish_display_data({"text/html": _static_text("rerun.html")})


def explore(
    catalog: CatalogInput | None = None,
    timings: TimingsInput | None = None,
    *,
    workload: "Workload | PathLike | Iterable[PathLike] | None" = None,
) -> Explorer:
    """Open the explorer, which JupyterLab shows where it is the value of a cell.

    Parameters
    ----------
    catalog : Catalog, bundled name, saved file, checkout or install, optional
        By default the bundled one that fits the timings or the workload best, or else the newest.
    timings : DataFrame or paths, optional
        By default the bundled ones of the catalogue's ROCm.
    workload : Workload or paths, optional
        The explorer lists its ops and layers.

    Returns
    -------
    Explorer

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> len(ckx.explore().frame)
    47602
    """
    return Explorer(catalog, timings, workload=workload)
