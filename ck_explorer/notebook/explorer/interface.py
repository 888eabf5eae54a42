"""`explore` and `Explorer`: the explorer's Python interface."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ck_explorer.catalog.catalog import Catalog, detached
from ck_explorer.io.errors import InputError, quoted
from ck_explorer.io.files import PathLike, replacing
from ck_explorer.model.problems import Problem
from ck_explorer.notebook.explorer import settings
from ck_explorer.notebook.explorer.exports import FORMATS, script
from ck_explorer.notebook.explorer.screen import chips
from ck_explorer.notebook.explorer.session import Session
from ck_explorer.notebook.explorer.widget import Widget
from ck_explorer.reflect.instance import Instance

if TYPE_CHECKING:
    from ck_explorer.analysis.workload import Workload


class Explorer:
    """Filters, a table, a tree and charts on one screen. `explore` makes one.

    Attributes
    ----------
    frame, selected, timings : DataFrame
        The instances that pass the filters, the selected ones, and the timings that pass.
    code : str
        Python that rebuilds the view.

    Examples
    --------
    >>> explorer = explore()
    >>> explorer.set_filter(direction="forward", spatial_dim=2, data_type="fp16", layout="NHWGC",
    ...                     scheduler="Interwave", specialization="Filter1x1Stride1Pad0")
    >>> len(explorer.frame)
    23
    """

    def __init__(
        self,
        catalog: Catalog | PathLike | None = None,
        timings: pd.DataFrame | PathLike | Iterable[PathLike] | None = None,
        *,
        workload: "Workload | PathLike | Iterable[PathLike] | None" = None,
    ) -> None:
        self._session = Session(catalog, timings, workload)
        self._widget = Widget(self._session)

    @property
    def frame(self) -> pd.DataFrame:
        """The instances that pass, by id and in the catalogue's order, with any verdicts."""
        scene = self._session.scene
        return scene.frame(scene.rows)

    @property
    def selected(self) -> pd.DataFrame:
        """The selected instances, with the columns of `frame`, whether or not they pass."""
        scene = self._session.scene
        return scene.frame(scene.positions(scene.view.selected))

    @property
    def timings(self) -> pd.DataFrame:
        """The joined timings that pass, on the chosen GPU. Every chart of `plots` takes them."""
        return detached(self._session.scene.timings)

    @property
    def code(self) -> str:
        """Python that rebuilds this view, as the variable `explorer`.

        Data that came from no known file is copied to ~/.cache/ck-explorer for it to load.
        """
        return script(self._session.scene)

    def set_filter(self, **columns: object) -> None:
        """Replace the filters. The search and the problem stay.

        Parameters
        ----------
        **columns
            As for `Catalog.filter`. `measured` and `wins` can be filtered too, and with a problem
            `verdict`, `available`, `rule` and `reason`.

        Examples
        --------
        >>> explorer = explore()
        >>> explorer.set_filter(tile_m=range(128, 257), measured=True)
        >>> sorted(explorer.frame["tile_m"].unique().tolist())
        [128, 224, 256]
        """
        with self._session.lock:
            scene = self._session.scene
            self._session.show(replace(scene.view, filters=settings.filters(scene, columns)))
            self._widget.refresh()

    def set_view(
        self,
        *,
        search: str | None = None,
        problem: Problem | str | None = None,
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
            As for `support`. A problem adds each instance's verdict.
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
        >>> explorer = explore()
        >>> explorer.set_view(problem="gemm m=32 n=512 k=7168", gpu="MI300X", sort="-tile_m")
        >>> explorer.set_filter(verdict="yes", available=True)
        >>> set(explorer.frame["operation"])
        {'gemm'}
        """
        asked = {"search": search, "problem": problem, "gpu": gpu, "split_k": split_k}
        shown = {"sort": sort, "columns": columns, "charts": charts, "selected": selected}
        shown |= {"lifted": lifted, "group": group, "contest": contest}
        paged = {"page": page, "page_size": page_size}
        with self._session.lock:
            # What is shown is checked against the new question, before either takes effect.
            scene = self._session.scene_of(settings.changed(self._session.scene, asked))
            view = settings.changed(scene, shown | paged)
            self._session.scene_of(view)
            self._session.show(scene.view)
            self._session.show(view)
            self._widget.refresh()

    def export(self, path: PathLike) -> None:
        """Write the view to a file.

        Parameters
        ----------
        path : path
            `.csv` and `.parquet` get the table with all its columns, `.hpp` and `.cpp` declarations
            of the selected instances (or else of all that pass), `.ipynb` gets `code`, and `.html`
            a report that needs no Python.

        Examples
        --------
        >>> path = getfixture("tmp_path") / "instances.csv"
        >>> explore().export(path)
        >>> len(pd.read_csv(path, usecols=["id"]))
        30902
        """
        suffix = Path(path).suffix.lower() if isinstance(path, str | os.PathLike) else ""
        if suffix not in FORMATS:
            raise InputError(f"Cannot export to {quoted(path)}. End it in {', '.join(FORMATS)}.")
        data = FORMATS[suffix](self._session.scene)
        with replacing(path) as draft:
            draft.write_bytes(data)

    def __repr__(self) -> str:
        scene = self._session.scene
        view = scene.view
        lines = [
            f"Explorer: {len(scene.rows):,} of {len(scene.ids):,} instances of {view.catalog.title}"
            f", {len(scene.timings):,} timings on {view.gpu}",
            *chips(scene).values(),
            *([f"Problem: {view.problem}", scene.verdicts.summary] if scene.verdicts else []),
        ]
        return "\n  ".join(lines)

    def _repr_mimebundle_(self, **options: Any) -> Any:
        data, metadata = self._widget._repr_mimebundle_(**options) or ({}, {})
        return {**data, "text/plain": repr(self)}, metadata


def explore(
    catalog: Catalog | PathLike | None = None,
    timings: pd.DataFrame | PathLike | Iterable[PathLike] | None = None,
    *,
    workload: "Workload | PathLike | Iterable[PathLike] | None" = None,
) -> Explorer:
    """The explorer, which JupyterLab shows where it is the value of a cell.

    Parameters
    ----------
    catalog : Catalog, bundled name, saved file or checkout, optional
        By default `2024-10`, to which the bundled timings belong.
    timings : DataFrame or paths, optional
        By default the bundled ones.
    workload : Workload or paths, optional
        Its layers are listed. Without `catalog`, the explorer opens on the workload's.

    Returns
    -------
    Explorer

    Examples
    --------
    >>> len(explore("2026-05").frame)
    47602
    """
    return Explorer(catalog, timings, workload=workload)
