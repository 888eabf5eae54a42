"""Writes the Python that rebuilds a state."""

from collections.abc import Mapping

from ck_explorer.io.pasted_text import names_file
from ck_explorer.notebook.explorer.charts import group_labels
from ck_explorer.notebook.explorer.query import QueryResult
from ck_explorer.notebook.explorer.session import first_state
from ck_explorer.notebook.explorer.sources import COPIES_IMPORT, needs_copies_import
from ck_explorer.notebook.explorer.state import ViewState
from ck_explorer.notebook.explorer.table import shown_columns

_LINE_WIDTH = 100


def _call(method: str, arguments: Mapping[str, object], *positional: object) -> list[str]:
    """Return the lines of a call, or none if it would have no arguments."""
    parts = [*map(repr, positional), *(f"{name}={value!r}" for name, value in arguments.items())]
    if not parts:
        return []
    line = f"explorer.{method}({', '.join(parts)})"
    if len(line) <= _LINE_WIDTH:
        return [line]
    return [f"explorer.{method}(", *(f"    {part}," for part in parts), ")"]


def _filter_arguments(result: QueryResult) -> dict[str, object]:
    """Return the arguments of `set_filter`, less any value that only another catalogue has."""
    arguments: dict[str, object] = {}
    for column, allowed in result.state.filters.items():
        if isinstance(allowed, range):
            arguments[column] = allowed
            continue
        present = set(allowed if column == "id" else result[column].values)
        values = [value for value in allowed if value in present]
        arguments[column] = values[0] if len(values) == 1 else values
    return arguments


def _changed_settings(state: ViewState, *names: str) -> dict[str, object]:
    """Return those of the named settings that differ from how the explorer would open."""
    first = first_state(state.catalog, state.timings, state.workload)
    settings: dict[str, object] = {}
    for name in names:
        value = getattr(state, name)
        if value != getattr(first, name):
            settings[name] = list(value) if isinstance(value, tuple) else value
    return settings


def _opening_lines(state: ViewState) -> list[str]:
    lines = [f"catalog = {state.catalog.code()}", f"timings = {state.timings.code()}"]
    if state.workload:
        lines.append(f"workload = {state.workload.code()}")
        lines.append("explorer = ckx.explore(catalog, timings, workload=workload)")
    else:
        lines.append("explorer = ckx.explore(catalog, timings)")
    imports = ["import ck_explorer as ckx"]
    if any(map(needs_copies_import, lines)):
        imports.append(COPIES_IMPORT)
    return [*imports, "", *lines]


def script(result: QueryResult) -> str:
    state = result.state
    question = _changed_settings(state, "gpu", "search", "problem", "split_k")
    if names_file(state.search):
        question["search"] = f"{state.search} "  # Without the space, fp8/bf8 would name a file.
    if state.problem:
        question["split_k"] = state.split_k  # The command may state another.
    display = _changed_settings(
        state, "sort", "columns", "charts", "selected", "lifted", "contest", "page", "page_size"
    )
    if state.added_columns or state.hidden_columns:
        display["columns"] = shown_columns(result)
    if state.group and state.group in group_labels(result):  # The filter may have emptied it.
        display["group"] = state.group
    lines = [
        *_opening_lines(state),
        *_call("set_view", question),
        *_call("set_filter", _filter_arguments(result)),
        *_call("set_view", display),
    ]
    if state.edit:
        from ck_explorer.notebook.explorer.editor import changed_parameters

        lines += _call("edit", changed_parameters(state.edit), state.edit.original.id)
    return "\n".join([*lines, "explorer"])
