"""Stacked bars in plain HTML, so that a workload's answer needs no JavaScript."""

from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import NamedTuple

from ck_explorer.report.answer import Drawing

#: The longest bar leaves the rest of its row to its figure.
_WIDEST_PERCENT = 78


class Bar(NamedTuple):
    label: str
    #: One length for each key.
    parts: Sequence[float]
    figure: str


def bar_chart(title: str, bars: Sequence[Bar], keys: Sequence[str]) -> Drawing:
    longest = max((sum(bar.parts) for bar in bars), default=0)
    if not longest:
        return Drawing("")
    legend = "".join(
        f"<i class='ckx-bar-{at}'></i>{escape(key)}"
        for at, key in enumerate(keys)
        if any(bar.parts[at] for bar in bars)
    )
    rows = []
    for bar in bars:
        parts = "".join(
            f"<i class='ckx-bar-{at}' style='width:{_WIDEST_PERCENT * part / longest:.2f}%'></i>"
            for at, part in enumerate(bar.parts)
        )
        rows.append(f"<span>{escape(bar.label)}</span><div>{parts}{escape(bar.figure)}</div>")
    style = Path(__file__).with_name("workload.css").read_text(encoding="utf-8")
    return Drawing(
        f"<style>{style}</style><h4>{escape(title)} <span class='ckx-keys'>{legend}</span></h4>"
        f"<div class='ckx-bars'>{''.join(rows)}</div>"
    )
