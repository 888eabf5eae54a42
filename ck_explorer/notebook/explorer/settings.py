"""What a caller gives for a filter or a control, checked and put into a view."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import pandas as pd

from ck_explorer.catalog import selection
from ck_explorer.formats.problem_text import parse_problem, stated_split_k
from ck_explorer.io.errors import InputError, quoted, unknown
from ck_explorer.model.gpus import find_gpu
from ck_explorer.notebook.explorer.charts import KINDS, MOST_CHARTS
from ck_explorer.notebook.explorer.columns import SUPPORT_COLUMNS, Allowed, Value, allows
from ck_explorer.notebook.explorer.view import Scene, View
from ck_explorer.plots.groups import group_timings as select
from ck_explorer.reflect.instance import Instance

_TRUTHS = {"true": True, "yes": True, "false": False, "no": False}
MOST_PAGE_ROWS = 100


def _several(given: object) -> list[Any]:
    if isinstance(given, pd.DataFrame):
        return given.index.tolist()
    many = isinstance(given, Iterable) and not isinstance(given, str | bytes)
    return list(given) if many and isinstance(given, Iterable) else [given]


def _truth(column: str, value: object) -> Value:
    if value is None:
        return None
    if str(value).lower() not in _TRUTHS:
        raise InputError(f"{column} takes True or False, not {quoted(value)}.")
    return _TRUTHS[str(value).lower()]


def _column(scene: Scene, name: object, known: Iterable[str] = ()) -> str:
    names = pd.DataFrame(columns=[*dict.fromkeys([*scene.names, *known])])
    if str(name).lower() in SUPPORT_COLUMNS and str(name).lower() not in names:
        raise InputError(f"{name} needs a problem. Give one with set_view(problem=...).")
    return selection.column_named(names, str(name))


def _allowed(scene: Scene, column: str, given: object) -> Allowed:
    frame, kind = scene.part(column).frame, scene.dtype(column)
    if isinstance(given, range) and given.step == 1 and kind == "Int64":
        return given
    if pd.api.types.is_bool_dtype(kind):
        return tuple(_truth(column, value) for value in _several(given))
    if pd.api.types.is_float_dtype(kind):
        raise InputError(f"{column} cannot be filtered. Sort by it, or filter `.frame` in pandas.")
    return tuple(dict.fromkeys(selection.values_named(frame, column, given)))


def filters(scene: Scene, columns: Mapping[str, object]) -> dict[str, Allowed]:
    """What `Catalog.filter` takes, and the columns of timings and verdicts."""
    found: dict[str, Allowed] = {}
    for name, given in columns.items():
        column = _column(scene, name)
        allowed = _allowed(scene, column, given)
        if column in found:
            values = scene[column].values
            allowed = tuple(v for v in values if allows(found[column], v) and allows(allowed, v))
        found[column] = allowed
    return found


def _text(name: str, given: object) -> str:
    if not isinstance(given, str):
        raise InputError(f"{name} is text, not {quoted(given)}.")
    return given.strip()


def _whole(name: str, given: object, least: int, most: int) -> int:
    if not isinstance(given, Integral) or not least <= int(given) <= most:
        raise InputError(f"{name} is a whole number from {least} to {most:,}, not {quoted(given)}.")
    return int(given)


def _group(scene: Scene, given: object) -> str:
    known = [group.label for group in select(scene.timings).groups]
    if (label := _text("group", given)) and label not in known:
        listed = "; ".join(known) or "none"
        raise InputError(f"No group of timings is {quoted(given)}. Those that pass are: {listed}.")
    return label


def _problem(scene: Scene, given: Any) -> str:
    if isinstance(given, str) and not given.strip():
        return ""
    problem = parse_problem(given)
    return " ".join(given.replace("\\\n", " ").split()) if isinstance(given, str) else str(problem)


def _gpu(scene: Scene, given: Any) -> str:
    timed = isinstance(given, str) and given in scene.view.timings.gpus
    return str(given) if timed else find_gpu(given).name


def _split_k(scene: Scene, given: object) -> int:
    from ck_explorer.rules.support.verdicts import checked_split_k

    return checked_split_k(given)


def _sort(scene: Scene, given: object) -> str:
    minus = "-" * str(given).startswith("-")
    name = str(given).removeprefix("-")
    return name and minus + _column(scene, name, SUPPORT_COLUMNS)


def _columns(scene: Scene, given: object) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_column(scene, name, SUPPORT_COLUMNS) for name in _several(given)))


def _charts(scene: Scene, given: object) -> tuple[str, ...]:
    names = _several(given)
    for name in names:
        if not isinstance(name, str) or name not in KINDS:
            raise unknown("chart", name, KINDS)
    if len(names) > MOST_CHARTS:
        raise InputError(f"An explorer shows at most {MOST_CHARTS} charts, not {len(names)}.")
    return tuple(names)


def _selected(scene: Scene, given: object) -> tuple[str, ...]:
    ids = [each.id if isinstance(each, Instance) else each for each in _several(given)]
    for each in ids:
        if each not in scene.catalog:
            raise InputError(
                f"The catalogue {scene.catalog.name} has no instance {quoted(each)}. Select by "
                "id, which is the index of `.frame`."
            )
    return tuple(dict.fromkeys(ids))


_READERS: dict[str, Callable[[Scene, Any], object]] = {
    "search": lambda scene, given: _text("search", given),
    "problem": _problem,
    "gpu": _gpu,
    "split_k": _split_k,
    "sort": _sort,
    "columns": _columns,
    "charts": _charts,
    "group": _group,
    "contest": lambda scene, given: _text("contest", given),
    "selected": _selected,
    "lifted": _selected,
    "page": lambda scene, given: _whole("page", given, 0, len(scene.ids)),
    "page_size": lambda scene, given: _whole("page_size", given, 1, MOST_PAGE_ROWS),
}


def changed(scene: Scene, settings: Mapping[str, Any]) -> View:
    """The view with these settings. None leaves one as it is."""
    values: dict[str, Any] = {
        name: _READERS[name](scene, given) for name, given in settings.items() if given is not None
    }
    if values.get("problem", scene.view.problem) != scene.view.problem:
        stated = values["problem"] and stated_split_k(values["problem"])
        values = {"split_k": stated or 1, "group": "", "contest": ""} | values
        if values["problem"] and scene.view.columns:
            values.setdefault(
                "columns", (*dict.fromkeys(("verdict", "reason", *scene.view.columns)),)
            )
    if "sort" in values:
        values = {"page": 0, "lifted": ()} | values
    return replace(scene.view, **values)
