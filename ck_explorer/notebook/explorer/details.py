"""Describes the selection for the browser: its tree or differences, its verdict and its timings."""

from string import ascii_uppercase
from typing import Any

import numpy as np
import pandas as pd

import ck_explorer as ckx
from ck_explorer.io.wording import counted
from ck_explorer.notebook.explorer import labels
from ck_explorer.notebook.explorer.query import QueryResult
from ck_explorer.notebook.explorer.table import MOST_COMPARED, grounds

_MOST_TIMINGS = 100
#: The summary of one instance has a phrase for each of these columns in which it has a value.
_SUMMARY_PHRASES = {
    "tile": "tile {}",
    "block_size": "{} threads",
    "lds_bytes": "{} bytes of LDS",
    "vgprs": "{} VGPRs",
    "vgpr_spills": "{} spilled",
    "waves_per_simd": "occupancy {}",
    "compiled_for": "as compiled for {}",
}


def _summary(result: QueryResult, row: int) -> str:
    phrases = []
    for column, phrase in _SUMMARY_PHRASES.items():
        if result.applies(column):
            (value,) = result[column].at(np.array([row]))
            if value is not None:
                phrases.append(phrase.format(labels.cell_text(value)))
    return ", ".join([result.ids[row], *phrases])


def _description(result: QueryResult, ids: list[str]) -> dict[str, Any]:
    """Return a tree as escaped `html` and, for several instances, `differences` as plain text."""
    # An explorer starts without the modules that describe.
    from ck_explorer.api.describe import on_gpu
    from ck_explorer.report.description.side_by_side import side_by_side

    instances = [result.catalog[instance_id] for instance_id in ids]
    if len(instances) == 1:
        description = ckx.describe(instances[0], result.catalog)
        return {"html": on_gpu(description, result.device)._repr_html_()}
    lettered = zip(ascii_uppercase, side_by_side(instances).headings, strict=False)
    headings = [f"{letter}: {heading}" for letter, heading in lettered]
    compared = side_by_side(instances, headings, result.device)
    rows = [[name, *values] for name, values in compared.differences.items()]
    title = "1 parameter differs" if len(rows) == 1 else f"{len(rows)} parameters differ"
    return {"html": compared._repr_html_(), "differences": [[title, *compared.headings], *rows]}


def _timing_row(row: Any) -> list[str]:
    remarks = [row.id, row.gpu if pd.notna(row.gpu) and row.gpu else "GPU not stated"]
    if pd.notna(row.split_k):
        remarks.append(f"split-K {row.split_k}")
    if pd.notna(row.includes_transposes) and row.includes_transposes:
        remarks.append("with transposes")
    if row.status != "ok":
        remarks.append(row.status)
    if pd.notna(row.flag):
        remarks.append(f"flagged: {row.flag}")
    if pd.notna(row.rival_ms):
        remarks.append(f"{row.rival} took {row.rival_ms:.4g} ms")
    remarks.append(row.source)
    return [
        "" if pd.isna(row.tflops) else labels.cell_text(float(row.tflops)),
        "" if pd.isna(row.time_ms) else f"{row.time_ms:.4g}",
        "" if pd.isna(row.problem) else row.problem,
        ", ".join(map(str, remarks)),
    ]


def verdict_line(answer: "pd.Series[Any]") -> dict[str, str]:
    """Put one row of `support` into a word and a few sentences."""
    sentences = [answer["all_reasons"], grounds(answer["place"], answer["condition"])]
    if answer["fix"]:
        sentences.append(f"It passes with {answer['fix']}")
    sentences.append(answer["build_reason"])
    text = " ".join(f"{sentence.removesuffix('.')}." for sentence in sentences if sentence)
    return {"verdict": answer["status"], "text": text}


def _hidden_note(result: QueryResult) -> str:
    rows = result.selected_rows
    hidden = int((~result.mask[rows]).sum())
    if not hidden:
        return ""
    if len(rows) == 1:
        return "This instance is selected, but filtered out of the table."
    return f"The table filters out {hidden:,} of these {counted(len(rows), 'selected instance')}."


def details(result: QueryResult) -> dict[str, Any]:
    rows = result.described_rows
    ids = result.ids[rows].tolist()
    measurements = result.measurements
    timings = measurements.timings.frame[np.isin(measurements.instance_rows, rows)]
    fastest = timings.sort_values("tflops", ascending=False).head(_MOST_TIMINGS)
    content: dict[str, Any] = {
        "ids": result.ids[result.selected_rows].tolist(),
        "first_id": next(iter(ids), None),
        "html": "",
        "summary": "",
        "verdict": None,
        "note": "",
        "hidden_note": _hidden_note(result),
        "timing_count": len(timings),
        "timings": [_timing_row(row) for row in fastest.itertuples()],
    }
    if ids:
        content |= _description(result, ids[:MOST_COMPARED])
    if len(ids) > MOST_COMPARED:
        content["note"] = f"The first {MOST_COMPARED} of {len(ids):,} instances are compared."
    if len(ids) == 1:
        content["summary"] = _summary(result, rows[0])
        if result.verdicts:
            content["verdict"] = verdict_line(result.verdicts.frame.iloc[rows[0]])
    return content
