"""`tile_layout`: how one instance moves its data, and what that costs."""

import os
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ck_explorer.analysis.tile_layout import LayoutFindings, examine_layout
from ck_explorer.api.inputs import (
    CatalogInput,
    ProblemInput,
    resolve_catalog,
    resolve_gpu,
    resolve_problem,
)
from ck_explorer.catalog.catalog import Catalog, catalog_of_class, name_index_of
from ck_explorer.catalog.resolve import resolve
from ck_explorer.description.layout.tile import OperandTile, WorkgroupLayout
from ck_explorer.io.errors import InputError, quoted
from ck_explorer.io.files import PathLike
from ck_explorer.io.pasted_text import resolve_text
from ck_explorer.model.gpus import Gpu
from ck_explorer.reflect.instance import Instance, class_of
from ck_explorer.report.answer import Answer
from ck_explorer.report.layout.summary import layout_answer, obstacle
from ck_explorer.report.resolution import resolution_note

_OPERAND = pd.CategoricalDtype(["A", "B"])
_MOST_IDS_LISTED = 5
_Columns = dict[OperandTile, dict[str, ArrayLike]]


def tile_layout(
    instance_or_text: Instance | PathLike,
    gpu: str | Gpu,
    *,
    catalog: CatalogInput | None = None,
    problem: ProblemInput | None = None,
    split_k: int | None = None,
) -> "TileLayout":
    """Show how one instance moves its tiles on a GPU, and what that costs.

    Parameters
    ----------
    instance_or_text : Instance, str or path
        An instance, which may be edited, or an id, a name, a symbol or C++ that means just one.
        Arguments that do not compile raise an `InputError` with lint's reason.
    gpu : str
        A product such as `MI300X`, or an architecture such as `gfx942`.
    catalog : Catalog, str or path, optional
        The catalogue in which text is looked up, and which has the compiled figures. By default
        it is the instance's own, or the bundled one that fits the text.
    problem : ConvProblem, GemmProblem or str, optional
        With a problem, the metrics also say how well the tile fits it.
    split_k : int, optional
        The number of parts into which the problem's K is split. It needs a `problem`.

    Returns
    -------
    TileLayout
        The metrics and the pictures, with a frame for each step of the data's way.

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> layout = ckx.tile_layout("19ffcb0cdbfd", "MI300X")
    >>> layout.threads.iloc[5].to_dict()
    {'operand': 'A', 'thread': 5, 'k0': 1, 'row': 2, 'k1': 0}
    """
    device = resolve_gpu(gpu)
    if problem is None and split_k is not None:
        raise InputError("split_k needs a problem to apply to.")
    question = None if problem is None else resolve_problem(problem, split_k)
    instance, source = _one_instance(instance_or_text, catalog)
    findings = examine_layout(
        instance,
        device,
        problem=question.problem if question else None,
        split_k=question.split_k if question else 1,
        catalog=source,
    )
    if findings.layout is None:
        raise InputError(obstacle(findings))
    return TileLayout(findings)


def _one_instance(
    given: Instance | PathLike, catalog: CatalogInput | None
) -> tuple[Instance, Catalog | None]:
    """Return the instance that the user means, and the catalogue with its compiled figures."""
    if isinstance(given, Instance):
        if catalog is not None:
            return given, resolve_catalog(catalog)
        return given, catalog_of_class(class_of(given))
    if not isinstance(given, str | os.PathLike):
        raise InputError(
            f"tile_layout takes one Instance, or its id, name or C++, not {type(given).__name__}."
        )
    text = resolve_text(given)
    source = resolve_catalog(catalog, fits=text)
    resolution = resolve(text, name_index_of(source))
    instances = list(dict.fromkeys(resolution.instances))
    if not instances:
        note = resolution_note(resolution, source.name)
        raise InputError(f"No instance fits {quoted(text)}. {note}")
    if len(instances) > 1:
        ids = ", ".join(one.id for one in instances[:_MOST_IDS_LISTED])
        raise InputError(
            f"The text fits {len(instances):,} instances of {source.name}, such as {ids}. "
            "Give the id of one; ckx.describe shows how they differ."
        )
    return instances[0], source


class TileLayout:
    """The layout of one instance on one GPU. A notebook shows its metrics and its pictures.

    Where a part of the layout is unknown, its frame is empty and `summary` says why.

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> layout = ckx.tile_layout("19ffcb0cdbfd", "MI300X")
    >>> list(layout.stores.columns)
    ['thread', 'm', 'n', 'm_length', 'n_length']
    """

    def __init__(self, findings: LayoutFindings) -> None:
        self._findings = findings
        self._layout = findings.layout if isinstance(findings.layout, WorkgroupLayout) else None
        self._tiles = self._layout.operands if self._layout else []

    @property
    def instance(self) -> Instance:
        return self._findings.instance

    @property
    def summary(self) -> str:
        """The conclusion and the metrics, as text."""
        return self._answer.text()

    @property
    def threads(self) -> pd.DataFrame:
        """One row for each operand and loading thread, with the first element that it loads."""
        parts: _Columns = {}
        for tile in self._tiles:
            k0, row, k1 = tile.copy.origins.T
            parts[tile] = {"thread": np.arange(len(row)), "k0": k0, "row": row, "k1": k1}
        return _by_operand(parts, ("thread", "k0", "row", "k1"))

    @property
    def lds(self) -> pd.DataFrame:
        """One row for each operand and K1 vector, with its offset in elements within the tile."""
        parts: _Columns = {}
        for tile in self._tiles:
            k0, row = np.indices(tile.offsets.shape)
            parts[tile] = {"k0": k0, "row": row, "offset": tile.offsets}
        return _by_operand(parts, ("k0", "row", "offset"))

    @property
    def reads(self) -> pd.DataFrame:
        """One row for each vector that a thread reads from LDS for the matrix instructions."""
        parts: _Columns = {}
        for tile in self._tiles:
            if tile.reads is not None:
                k = tile.reads.k[:, None, :: tile.read_vector]
                parts[tile] = {
                    "thread": np.arange(len(k))[:, None, None],
                    "row": tile.reads.rows[:, :, None],
                    "k": k,
                    "length": np.array(tile.read_vector),
                }
        return _by_operand(parts, ("thread", "row", "k", "length"))

    @property
    def stores(self) -> pd.DataFrame:
        """One row for each storing thread, with its part of the first pass of the C shuffle."""
        columns = ["thread", "m", "n", "m_length", "n_length"]
        if self._layout is None or self._layout.shuffle is None:
            return pd.DataFrame(columns=columns, dtype="int64")
        shuffle = self._layout.shuffle
        frame = pd.DataFrame({"thread": range(len(shuffle.origins))})
        for position, tile in enumerate(self._layout.tiles):
            frame[tile.axis.lower()] = shuffle.origins[:, position]
            frame[f"{tile.axis.lower()}_length"] = shuffle.thread_slice[position]
        return frame[columns]

    @property
    def metrics(self) -> pd.DataFrame:
        """One row for each metric. `value` is derived, and `compiled` is the compiler's figure."""
        rows = [
            (one.name, one.operand, one.value, one.unit, "derived", one.compiled)
            for one in self._findings.metrics
        ]
        types: dict[str, str | pd.CategoricalDtype] = {
            "metric": "string",
            "operand": _OPERAND,
            "value": "Float64",
            "unit": "string",
            "basis": "string",
            "compiled": "Int64",
        }
        return pd.DataFrame(rows, columns=list(types)).astype(types)

    @cached_property
    def _answer(self) -> Answer:
        return layout_answer(self._findings)

    def __repr__(self) -> str:
        return self.summary

    def _repr_html_(self) -> str:
        return self._answer.html()


def _by_operand(parts: _Columns, names: tuple[str, ...]) -> pd.DataFrame:
    """Stack the columns of each operand, which are broadcast together and flattened."""
    frames = []
    for tile, columns in parts.items():
        arrays = np.broadcast_arrays(*(columns[name] for name in names))
        flat = {name: array.ravel() for name, array in zip(names, arrays, strict=True)}
        frames.append(pd.DataFrame({"operand": tile.name, **flat}))
    if not frames:
        frames.append(pd.DataFrame(columns=["operand", *names]))
    frame = pd.concat(frames, ignore_index=True).astype(dict.fromkeys(names, "int64"))
    return frame.astype({"operand": _OPERAND})
