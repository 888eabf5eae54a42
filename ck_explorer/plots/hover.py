"""Writes the text that a mark shows when the pointer is on it."""

import re
import textwrap
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import pandas as pd

from ck_explorer.plots.style import safe

#: The lines of the text. Each phrase shows one column, and is left out where that has no value.
_LINES = (
    ("{problem}",),
    ("{time_ms:.4g} ms", "{tflops:.4g} TFLOP/s", "{peak_share:.1%} of peak"),
    ("rival {rival}", "{rival_ms:.4g} ms", "tile {rival_tile}"),
    ("GEMM M {gemm_m:,}", "N {gemm_n:,}", "K {gemm_k:,}", "split-K {split_k}"),
    ("tile {tile}", "{specialization}", "{scheduler}", "pipeline {pipeline_version}"),
    (
        "{padding_waste:.0%} padding",
        "{workgroups:,} workgroups",
        "last wave {last_wave_fill:.0%} full",
    ),
    ("problems with this M and N: {shape_problems:,}", "won by this tile: {shape_wins:,}"),
    ("instance {id}", "match: {match}", "stands for {merged:,} close points"),
)


@lru_cache(maxsize=4096)
def kernel_text(kernel: str) -> str:
    """Wrap a kernel's name for plotly. Removing the line breaks gives the name back unchanged."""
    lines = textwrap.wrap(kernel[:2000], 64, break_on_hyphens=False, drop_whitespace=False)
    return "<br>".join(map(safe, lines))


def _phrases(rows: pd.DataFrame, template: str) -> list[str]:
    """Fill a template such as "{time_ms:.4g} ms" for each row, formatting each value only once."""
    before, column, number_format, after = re.split(r"\{(\w+):?(.*)\}", template)
    if column not in rows:
        return [""] * len(rows)
    codes, values = pd.factorize(rows[column])
    phrases = []
    for value in values.tolist():
        text = format(value, number_format) if number_format else safe(value)
        phrases.append(f"{before}{text}{after}" if text else "")
    phrases.append("")  # A missing value has the code -1.
    return [phrases[code] for code in codes.tolist()]


def _join_by_row(separator: str, columns: Iterable[list[str]]) -> list[str]:
    return [separator.join(filter(None, cells)) for cells in zip(*columns, strict=True)]


def hover_and_ids(marks: pd.DataFrame) -> dict[str, Any]:
    """Return the attributes of a trace that hold each mark's hover text and instance ids."""
    lines = [[f"<b>{kernel_text(str(kernel))}</b>" for kernel in marks["kernel"].tolist()]]
    for templates in _LINES:
        lines.append(_join_by_row(", ", [_phrases(marks, template) for template in templates]))
    return {
        "hovertext": _join_by_row("<br>", lines),
        "hoverinfo": "text",
        "customdata": marks["ids"].tolist(),
    }
