"""A workload as an answer."""

from collections.abc import Iterator
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

from ck_explorer.analysis.workload.advice import milliseconds
from ck_explorer.analysis.workload.breakdown import Breakdown
from ck_explorer.report.answer import Answer, Column, Drawing, Part, Table, first_of

#: The columns that stack up to a layer's time.
ROLES = {"kernel_ms": "compute kernel", "transpose_ms": "transposes", "other_ms": "the rest"}
_MOST_ADVICE, _MOST_BARS = 5, 12
_ADVICE = (
    *(Column("", "number", "{}."), Column("At stake", "number", " {} at stake,")),
    *(Column("Layer", "word", " {}:"), Column("What to do", "prose", " {}")),
)
_INSTANCES = Column("Layer", "word"), Column("Instance", "word"), Column("Defined in", "code")
_KERNELS = (
    *(Column("Kernel", "code"), Column("Tile", "word"), Column("Library", "word")),
    *(Column("Launches", "number"), Column("ms", "number")),
)
# Each column's title and number format.
_SHOWN = {
    "layer": ("Layer", ""),
    "calls": ("Calls", ","),
    "time_ms": ("ms", ".3f"),
    "share": ("Share", ".1%"),
    "served_by": ("Served by", ""),
    "tile": ("Tile", ""),
    "tflops": ("TFLOP/s", ",.1f"),
    "peak_share": ("Of peak", ".1%"),
    "padding_waste": ("Padding", ".0%"),
    "workgroups": ("Workgroups", ","),
    "runnable": ("Runnable", ","),
}


def instance_text(layer: Any) -> str:
    """Of a row of `layers`: the id, or how many fit."""
    several = (
        f"one of {layer.candidates}" if pd.notna(layer.candidates) and layer.candidates else ""
    )
    near = "≈ " if pd.notna(layer.exact) and not layer.exact else ""
    return near + (several if pd.isna(layer.id) else str(layer.id))


def _layers(layers: pd.DataFrame, remark: str) -> Table:
    columns = [
        Column(title, "number" if form else "word" if title == "Tile" else "prose")
        for title, form in _SHOWN.values()
    ]
    cells = (
        ["" if pd.isna(value) else format(value, form) for value in layers[name].tolist()]
        for name, (_, form) in _SHOWN.items()
    )
    return Table("Layers", columns, list(zip(*cells, strict=True)), remark)


def _instances(layers: pd.DataFrame) -> Table:
    own = layers[layers["candidates"].fillna(0) > 0]
    places = (
        own["defined_in"].str.replace(".*/", "", regex=True) + ":" + own["line"].astype("string")
    )
    rows = zip(own["layer"], map(instance_text, own.itertuples()), places.fillna(""), strict=True)
    return Table("Their CK instances" * bool(len(own)), _INSTANCES, list(rows))


def _kernels(found: Breakdown) -> Table:
    """What a trace with no layers can show."""
    totals = found.launches.groupby("kernel", observed=True)["time_ms"].agg(["size", "sum"])
    rows = []
    for kernel, count, time in totals.nlargest(_MOST_BARS, "sum").itertuples():
        name = found.matches.name(str(kernel))
        tile = "x".join(map(str, name.tile or ()))
        rows.append((name.label, tile, name.library, f"{count:,}", f"{time:,.3f}"))
    return Table("The heaviest kernels", _KERNELS, rows)


def _subject(row: Any) -> tuple[str, str]:
    """Of a row of `advice`: the time at stake, and the layer."""
    stake = "" if pd.isna(row.at_stake_ms) else milliseconds(row.at_stake_ms)
    return stake, "whole model" if pd.isna(row.layer) else row.layer


def heading(row: Any) -> str:
    return " at stake, ".join(filter(None, _subject(row)))


def _chart(layers: pd.DataFrame) -> Iterator[str]:
    yield f"<style>{Path(__file__).with_suffix('.css').read_text(encoding='utf-8')}</style>"
    keys = "".join(f"<i class='{role}'></i>{name}" for role, name in ROLES.items())
    yield f"<h4>Time by layer <span class='ckx-keys'>{keys}</span></h4><div class='ckx-bars'>"
    for row in layers.to_dict("records"):
        parts = "".join(
            f"<i class='{role}' style='width:{88 * row[role] / layers['time_ms'].max():.2f}%' "
            f"title='{name}: {milliseconds(row[role])}'></i>"
            for role, name in ROLES.items()
        )
        yield f"<span>{escape(row['layer'])}</span><div>{parts}{milliseconds(row['time_ms'])}</div>"
    yield "</div>"


def answer(
    found: Breakdown, most_layers: int = _MOST_BARS, most_advice: int = _MOST_ADVICE
) -> Answer:
    layers, advice = found.layer_frame, found.advice_frame
    conclusion = [*found.conclusion()]
    parts: list[Part] = [*conclusion[1:]]
    if len(advice):
        rows = [
            (str(n), *_subject(row), str(row.advice))
            for n, row in enumerate(advice[:most_advice].itertuples(), 1)
        ]
        rest = first_of(most_advice, len(advice), "workload.advice")
        parts.append(Table("Advice", _ADVICE, rows, rest))
    if len(timed := layers[layers["time_ms"] > 0]):
        parts.append(Drawing("".join(_chart(timed[:_MOST_BARS]))))
    if len(shown := layers[:most_layers]):
        rest = first_of(most_layers, len(layers), "workload.layers")
        parts += [_layers(shown, rest), _instances(shown)]
    elif len(found.launches):
        parts.append(_kernels(found))
    return Answer("".join(conclusion[:1]), [*parts, *found.notes()])
