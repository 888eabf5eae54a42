"""Describes a workload for the browser: its ops, its layers and its advice."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from ck_explorer.analysis.workload.layers import TIME_PARTS
from ck_explorer.api.workload import Workload, instance_ids
from ck_explorer.io.wording import percent
from ck_explorer.notebook.explorer import labels
from ck_explorer.notebook.explorer.query import QueryResult
from ck_explorer.report.workload import advice_heading, instance_text
from ck_explorer.report.workload_advice import milliseconds


class _Column(NamedTuple):
    name: str
    title: str
    #: It writes a number. A column without it holds text.
    number_format: Callable[[Any], str] | None = None


_WHOLE = "{:,.0f}".format
_TIME = "{:,.3f}".format
#: This column's cell is a bar of the layer's time by role.
_BAR = "bar"
_OP_COLUMNS = (
    _Column("op", "Op"),
    _Column("share", "Share", percent),
    _Column("time_ms", "ms", _TIME),
    _Column("calls", "Calls", _WHOLE),
    _Column("served_by", "Served by"),
    _Column("shape", "Heaviest shape"),
    _Column("tflops", "TFLOP/s", labels.cell_text),
)
_LAYER_COLUMNS = (
    _Column("layer", "Layer"),
    _Column("calls", "Calls", _WHOLE),
    _Column("time_ms", "ms", _TIME),
    _Column(_BAR, "Time by role", _TIME),
    _Column("served", "Served by"),
    _Column("instance", "Instance"),
    _Column("tuned", "Tuned"),
    _Column("runnable", "Runnable", _WHOLE),
)


def _cells(values: "pd.Series[Any]", column: _Column) -> list[tuple[str, object]]:
    """Return each cell's text, with the value by which the browser sorts it."""
    cells: list[tuple[str, object]] = []
    for value in values.tolist():
        if pd.isna(value) or value == "":
            cells.append(("", None))
        elif column.number_format:
            cells.append((column.number_format(value), value))
        else:
            cells.append((labels.cell_text(value), labels.cell_text(value)))
    return cells


def _table(frame: pd.DataFrame, columns: Sequence[_Column]) -> dict[str, Any]:
    """Describe a table, without the columns in which no row has a value."""
    cells = {column: _cells(frame[column.name], column) for column in columns}
    cells = {column: own for column, own in cells.items() if any(text for text, _ in own)}
    headings = [
        {"title": each.title, "numeric": bool(each.number_format), "bar": each.name == _BAR}
        for each in cells
    ]
    return {
        "columns": headings,
        "rows": [{"cells": row} for row in zip(*cells.values(), strict=True)],
    }


def _time_bar(layer: Mapping[Any, Any], longest: float) -> list[tuple[str, str, float]]:
    """Return each role of a layer's time, with its tooltip and its share of the longest layer."""
    if pd.isna(layer["time_ms"]) or not layer["time_ms"]:
        return []
    times = {role: layer[role] for role in TIME_PARTS if layer[role] > 0}
    return [
        (role, f"{TIME_PARTS[role]}: {milliseconds(ms)}", ms / longest)
        for role, ms in times.items()
    ]


def _layer_table(layers: pd.DataFrame) -> dict[str, Any]:
    records = layers.to_dict("records")
    served = [
        " ".join(str(part) for part in (layer["served_by"], layer["tile"]) if pd.notna(part))
        for layer in records
    ]
    instances = [instance_text(layer) for layer in records]
    shown = layers.assign(served=served, instance=instances, **{_BAR: layers["time_ms"]})
    table = _table(shown, _LAYER_COLUMNS)
    longest = layers["time_ms"].max()
    for row, layer in zip(table["rows"], records, strict=True):
        row["problem"] = layer["problem"] if pd.notna(layer["problem"]) else ""
        row["bar"] = _time_bar(layer, longest)
    return table


def workload_content(result: QueryResult, workload: Workload) -> dict[str, Any]:
    """Describe the whole panel. By `key` the browser tells one workload from the next."""
    return {
        "key": id(result.state.workload),
        "conclusion": workload.conclusion,
        "ops": _table(workload.ops, _OP_COLUMNS),
        "layers": _layer_table(workload.layers),
        "advice": [
            (advice_heading(row), row["advice"]) for row in workload.advice.to_dict("records")
        ],
        "notes": workload.notes,
    }


def _ambiguity(result: QueryResult, ids: tuple[str, ...]) -> str:
    rows = result.catalog.instances.loc[list(ids)].drop(columns="type_string")
    differing = [str(name) for name in rows if rows[name].nunique(dropna=False) > 1]
    text = f"This layer's symbol fits {len(ids)} instances, which lead the table"
    if differing:
        text += f" and differ in {', '.join(differing)}"
    return f"{text}. One is selected."


def layer_advice(result: QueryResult, workload: Workload) -> str:
    """Return the advice on the layer that is being checked, or else the weightiest of all."""
    problem = result.state.problem
    layers = workload.layers
    chosen = layers[layers["problem"] == problem] if problem else layers.iloc[:0]
    if chosen.empty:
        first = workload.advice.head(1).to_dict("records")
        return " ".join(f"{advice_heading(row)}: {row['advice']}" for row in first)
    ids = instance_ids(workload, problem)
    sentences = [_ambiguity(result, ids)] if len(ids) > 1 else []
    sentences += chosen["advice"].dropna().head(1).tolist()
    return " ".join(sentences)
