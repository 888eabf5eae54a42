"""What a chart tells about one row."""

from functools import lru_cache
from typing import Any

import pandas as pd

from ck_explorer.plots.style import safe, wrapped

_LINES = (
    ("{time_ms:.4g} ms", "{tflops:.4g} TFLOP/s", "{peak_share:.1%} of peak"),
    ("GEMM M {gemm_m:,}", "N {gemm_n:,}", "K {gemm_k:,}", "split-K {split_k}"),
    ("tile {tile}", "{specialization}", "{scheduler}", "pipeline {pipeline_version}"),
    (
        "{padding_waste:.0%} padding",
        "{workgroups:,} workgroups",
        "last wave {last_wave_fill:.0%} full",
    ),
    ("problems with this M and N: {shape_problems:,}", "won by this tile: {shape_wins:,}"),
    ("instance {id}", "match: {match}"),
)
_NAMED = [
    [(part.partition("{")[2].split("}")[0].partition(":")[0], part) for part in line]
    for line in _LINES
]


@lru_cache(maxsize=4096)
def kernel_text(kernel: str) -> str:
    return wrapped(kernel, 64)


def _cells(rows: pd.DataFrame, name: str, form: str) -> list[str]:
    if name not in rows:
        return [""] * len(rows)
    codes, values = pd.factorize(rows[name])
    texts = [*(safe(form.format_map({name: value})) for value in values.tolist()), ""]
    return [texts[code] for code in codes]


def details(rows: pd.DataFrame) -> dict[str, Any]:
    """The attributes of a trace that give each row's hover text, and its id for linking."""
    lines = [
        [f"<b>{kernel_text(str(kernel))}</b>" for kernel in rows["kernel"]],
        _cells(rows, "problem", "{problem}"),
        *(
            [
                ", ".join(filter(None, cells))
                for cells in zip(*(_cells(rows, *part) for part in line), strict=True)
            ]
            for line in _NAMED
        ),
    ]
    return {
        "hovertext": ["<br>".join(filter(None, texts)) for texts in zip(*lines, strict=True)],
        "hoverinfo": "text",
        "customdata": ids(rows),
    }


def ids(rows: pd.DataFrame) -> list[list[str]]:
    return [[text] for text in _cells(rows, "id", "{id}")]
