"""Checks what Python or the browser gives for a filter or a control, and puts it into a state."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import pandas as pd

from ck_explorer.api.inputs import resolve_gpu, resolve_problem, resolve_split_k
from ck_explorer.catalog import selection
from ck_explorer.io.errors import InputError, quoted, unknown
from ck_explorer.io.pasted_text import resolve_text
from ck_explorer.notebook.explorer.charts import CHART_KINDS, MOST_CHARTS, group_labels
from ck_explorer.notebook.explorer.coded import Allowed, Cell, allows
from ck_explorer.notebook.explorer.labels import SUPPORT_COLUMNS
from ck_explorer.notebook.explorer.query import QueryResult
from ck_explorer.notebook.explorer.state import ViewState
from ck_explorer.reflect.instance import Instance

MOST_PAGE_ROWS = 100
_TRUTHS = {"true": True, "yes": True, "false": False, "no": False}
_TYPED_NUMBER = re.compile(r"(-?\d{1,3}(?:,\d{3}){1,2}|-?\d{1,9}) ?(k(?:i?b)?)?", re.IGNORECASE)


def typed_number(title: str, text: str) -> int | None:
    """Read a box's whole number, or None if it is empty.

    >>> typed_number("LDS", "32K"), typed_number("LDS", "32,768")
    (32768, 32768)
    """
    if not text.strip():
        return None
    match = _TYPED_NUMBER.fullmatch(text.strip())
    if not match:
        raise InputError(f"{title} takes a whole number, not {quoted(text)}.")
    number = int(match[1].replace(",", ""))
    return number * 1024 if match[2] else number


def _as_list(given: object) -> list[Any]:
    if isinstance(given, pd.DataFrame):
        return given.index.tolist()
    if isinstance(given, Iterable) and not isinstance(given, str | bytes):
        return list(given)
    return [given]


def _column(result: QueryResult, name: object, also: Iterable[str] = ()) -> str:
    """Return a column's own name. The columns in `also` are valid even if the table lacks them."""
    known = pd.DataFrame(columns=list(dict.fromkeys([*result.column_names, *also])))
    if str(name).lower() in SUPPORT_COLUMNS and str(name).lower() not in known:
        raise InputError(f"{name} needs a problem. Give one with set_view(problem=...).")
    return selection.column_named(known, str(name))


def _truth(column: str, value: object) -> Cell:
    if value is None:
        return None
    if str(value).lower() not in _TRUTHS:
        raise InputError(f"{column} takes True or False, not {quoted(value)}.")
    return _TRUTHS[str(value).lower()]


def _allowed(result: QueryResult, column: str, given: object) -> Allowed:
    dtype = result.dtype(column)
    if isinstance(given, range) and given.step == 1 and dtype == "Int64":
        return given
    if pd.api.types.is_bool_dtype(dtype):
        return tuple(_truth(column, value) for value in _as_list(given))
    if pd.api.types.is_float_dtype(dtype):
        raise InputError(f"{column} cannot be filtered. Sort by it, or filter `.frame` in pandas.")
    values = selection.values_named(result.frame_of(column).frame, column, given)
    return tuple(dict.fromkeys(values))


def _filters(result: QueryResult, given: object) -> dict[str, Allowed]:
    """Read what `Catalog.filter` takes, and the columns of timings and verdicts."""
    if not isinstance(given, Mapping):
        raise InputError(f"filters is a dict from columns to values, not {quoted(given)}.")
    filters: dict[str, Allowed] = {}
    for name, values in given.items():
        column = _column(result, name)
        allowed = _allowed(result, column, values)
        if column in filters:  # The column was given under two of its names, and both must hold.
            both = (filters[column], allowed)
            present = result[column].values
            allowed = tuple(value for value in present if all(allows(one, value) for one in both))
        filters[column] = allowed
    return filters


def _text(name: str, given: object) -> str:
    if not isinstance(given, str):
        raise InputError(f"{name} is text, not {quoted(given)}.")
    return given.strip()


def _whole_number(name: str, given: object, least: int, most: int) -> int:
    if not isinstance(given, Integral) or not least <= int(given) <= most:
        raise InputError(f"{name} is a whole number from {least} to {most:,}, not {quoted(given)}.")
    return int(given)


def _group(result: QueryResult, given: object) -> str:
    label = _text("group", given)
    if label and label not in group_labels(result):
        listed = "; ".join(group_labels(result)) or "none"
        raise InputError(f"No group of timings is {quoted(given)}. Those that pass are: {listed}.")
    return label


def _search(result: QueryResult, given: object) -> str:
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"search is text, not {quoted(given)}.")
    return resolve_text(given).strip()


def _problem(result: QueryResult, given: Any) -> str:
    if not isinstance(given, str | os.PathLike):
        return str(resolve_problem(given).problem)
    return resolve_text(given).strip()


def _gpu(result: QueryResult, given: Any) -> str:
    if isinstance(given, str) and given in result.state.timings.gpus:
        return given  # The user's timings may have a label that names no known GPU.
    return resolve_gpu(given).name


def _sort(result: QueryResult, given: object) -> str:
    name = str(given).removeprefix("-")
    if not name:
        return ""
    column = _column(result, name, SUPPORT_COLUMNS)
    return f"-{column}" if str(given).startswith("-") else column


def _columns(result: QueryResult, given: object) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_column(result, name, SUPPORT_COLUMNS) for name in _as_list(given)))


def _charts(result: QueryResult, given: object) -> tuple[str, ...]:
    names = _as_list(given)
    for name in names:
        if not isinstance(name, str) or name not in CHART_KINDS:
            raise unknown("chart", name, CHART_KINDS)
    if len(names) > MOST_CHARTS:
        raise InputError(f"An explorer shows at most {MOST_CHARTS} charts, not {len(names)}.")
    return tuple(names)


def instance_ids(result: QueryResult, given: object) -> tuple[str, ...]:
    ids = [each.id if isinstance(each, Instance) else each for each in _as_list(given)]
    for instance_id in ids:
        if instance_id not in result.catalog:
            raise InputError(
                f"The catalogue {result.catalog.name} has no instance {quoted(instance_id)}. "
                "Select by id, which is the index of `.frame`."
            )
    return tuple(dict.fromkeys(ids))


_READERS: dict[str, Callable[[QueryResult, Any], object]] = {
    "search": _search,
    "problem": _problem,
    "gpu": _gpu,
    "split_k": lambda result, given: resolve_split_k(given),
    "filters": _filters,
    "sort": _sort,
    "columns": _columns,
    "charts": _charts,
    "group": _group,
    "contest": lambda result, given: _text("contest", given),
    "selected": instance_ids,
    "lifted": instance_ids,
    "page": lambda result, given: _whole_number("page", given, 0, len(result.ids)),
    "page_size": lambda result, given: _whole_number("page_size", given, 1, MOST_PAGE_ROWS),
}


def apply_settings(result: QueryResult, settings: Mapping[str, Any]) -> ViewState:
    """Return the result's state with these settings. A setting of None stays as it is."""
    values: dict[str, Any] = {
        name: _READERS[name](result, given) for name, given in settings.items() if given is not None
    }
    # Some settings reset others, unless those are given too.
    implied: dict[str, Any] = {}
    problem = values.get("problem", result.state.problem)
    if problem != result.state.problem:
        split_k = resolve_problem(problem).split_k if problem else 1
        implied |= {"split_k": split_k, "group": "", "contest": ""}
        if problem and result.state.columns:
            columns = ("status", "reason", *result.state.columns)
            implied["columns"] = tuple(dict.fromkeys(columns))
    if "sort" in values:
        implied |= {"page": 0, "lifted": ()}
    if "columns" in values:
        implied |= {"added_columns": (), "hidden_columns": ()}
    return replace(result.state, **(implied | values))
