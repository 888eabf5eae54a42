"""Describes the table for the browser: which columns it has, and the text of one page."""

from string import ascii_uppercase
from typing import Any

import numpy as np
import pandas as pd

from ck_explorer.notebook.explorer import labels
from ck_explorer.notebook.explorer.coded import Rows
from ck_explorer.notebook.explorer.query import QueryResult

#: This many selected rows get a letter, and a column of their own among the differences.
MOST_COMPARED = 8
#: Up to this many candidates of a search get columns that tell them apart.
_MOST_TOLD_APART = 200
#: These columns would tell any rows apart, and explain nothing.
_LAST_RESORTS = ("type_string", "defined_in", "line", "id")


def _distinguishing_columns(result: QueryResult, shown: list[str]) -> list[str]:
    """Choose more columns, until no two of the rows that pass look the same.

    Each round takes the column that splits the look-alikes into the most groups.
    """
    rows = result.rows

    def refine(groups: Rows, column: str) -> Rows:
        codes = rows if column == "id" else result[column].codes.take(rows)
        return pd.factorize(groups * (len(result.ids) + 1) + codes)[0]

    groups = np.zeros(len(rows), dtype=np.intp)
    for column in shown:
        groups = refine(groups, column)
    traits = [str(name) for name in result.catalog.instances if name not in _LAST_RESORTS]
    added = []
    while groups.max() + 1 < len(rows):
        best = max(traits, key=lambda column: refine(groups, column).max())
        if refine(groups, best).max() == groups.max():
            best = "id"
        added.append(best)
        groups = refine(groups, best)
    return added


def _default_columns(result: QueryResult) -> list[str]:
    columns = list(labels.PROBLEM_COLUMNS if result.verdicts else labels.COLUMNS)
    specialization = result["specialization"]
    rows = (
        np.flatnonzero(result.verdicts.has_signature)
        if result.verdicts
        else np.arange(len(result.ids))
    )
    if not specialization.counts(rows)[:-1].any():
        # GEMMs have no specialization, and differ in their padding instead.
        columns[columns.index("specialization")] = "gemm_padding"
    columns = [name for name in columns if name == "wins" or result.applies(name)]
    if result.search and result.search.name and 1 < len(result.rows) <= _MOST_TOLD_APART:
        # They go before the measured columns and the reason, which come last.
        place = columns.index("template" if result.verdicts else "wins")
        columns[place:place] = _distinguishing_columns(result, columns[:place])
    return columns


def shown_columns(result: QueryResult) -> list[str]:
    state = result.state
    columns = [name for name in state.columns if name in result.column_names]
    columns = columns or _default_columns(result)
    columns += [name for name in state.added_columns if name in result.column_names]
    return [name for name in dict.fromkeys(columns) if name not in state.hidden_columns] or ["id"]


def is_numeric(result: QueryResult, column: str) -> bool:
    dtype = result.dtype(column)
    return pd.api.types.is_integer_dtype(dtype) or pd.api.types.is_float_dtype(dtype)


def grounds(place: object, condition: object) -> str:
    """Say where CK's source refuses a problem, and by which test, if that is known."""
    return ": ".join(str(part) for part in (place, condition) if part)


def _reasons(result: QueryResult, rows: Rows) -> list[str]:
    columns = [result[name].at(rows) for name in ("reason", "build_reason", "place", "condition")]
    texts = []
    for reason, build_reason, place, condition in zip(*columns, strict=True):
        text = str(reason or build_reason or "")
        if place:
            text += f" ({grounds(place, condition)})"
        texts.append(text)
    return texts


def cell_texts(result: QueryResult, column: str, rows: Rows) -> list[str]:
    if column == "id":
        return result.ids[rows].tolist()
    if column == "reason" and result.verdicts:
        return _reasons(result, rows)
    return [labels.cell_text(value) for value in result[column].at(rows)]


def table_page(result: QueryResult) -> dict[str, Any]:
    state = result.state
    total = len(result.rows)
    pages = max(1, -(-total // state.page_size))
    page = min(state.page, pages - 1)
    rows = result.ordered[page * state.page_size : (page + 1) * state.page_size]
    columns = shown_columns(result)
    ids = cell_texts(result, "id", rows)
    selected = set(state.selected)
    letters = {}
    if len(selected) > 1:
        letters = dict(zip(state.selected[:MOST_COMPARED], ascii_uppercase, strict=False))
    return {
        "columns": [
            labels.heading(name) | {"numeric": is_numeric(result, name)} for name in columns
        ],
        "ids": ids,
        "cells": list(zip(*(cell_texts(result, name, rows) for name in columns), strict=True)),
        "selected": [instance_id in selected for instance_id in ids],
        "letters": [letters.get(instance_id, "") for instance_id in ids],
        "sort": state.sort,
        "page": page,
        "pages": pages,
        "page_size": state.page_size,
        "total": total,
    }
