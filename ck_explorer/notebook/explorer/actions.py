"""What each control does to the state. The browser sends the name of an action, with its arguments.

Every action shows at most one new state, so that one Undo takes it back whole.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ck_explorer.api.inputs import resolve_problem
from ck_explorer.formats.problem_text import parse_problems, stated_split_k
from ck_explorer.io.errors import InputError
from ck_explorer.io.warning import warn
from ck_explorer.model.problems import MoeProblem
from ck_explorer.notebook.explorer import labels, loading
from ck_explorer.notebook.explorer.coded import Cell, allows
from ck_explorer.notebook.explorer.query import PROBLEM, SEARCH
from ck_explorer.notebook.explorer.session import Session, with_catalog, with_timings
from ck_explorer.notebook.explorer.settings import apply_settings, instance_ids, typed_number
from ck_explorer.notebook.explorer.state import Edit, ViewState

ACTIONS: dict[str, Callable[..., None]] = {"undo": Session.undo}
#: Among the chips, this is the key of the one that names the sort.
SORT = "sort"


def _action(function: Callable[..., None]) -> Callable[..., None]:
    ACTIONS[function.__name__] = function
    return function


def _show(session: Session, state: ViewState, new_step: bool = True) -> None:
    session.show(session.ask(state), new_step)


# The question


@_action
def change(session: Session, **settings: Any) -> None:
    _show(session, apply_settings(session.result, settings))


def _first_stage(text: str) -> str:
    """aiter logs both stages of a mixture-of-experts layer in one line. The box asks the first."""
    with suppress(InputError):
        problems = parse_problems(text)
        if len(problems) == 2 and isinstance(problems[0], MoeProblem):
            return str(problems[0])
    return text


@_action
def check(session: Session, problem: str) -> None:
    """Set the problem. A split-K that the user has set stays, unless the command states its own."""
    before = session.state
    state = apply_settings(session.result, {"problem": _first_stage(problem)})
    implied_split = resolve_problem(before.problem).split_k if before.problem else 1
    states_split = bool(state.problem and stated_split_k(state.problem))
    if before.split_k != implied_split and not states_split:
        state = replace(state, split_k=before.split_k)
    _show(session, state)


@_action
def split(session: Session, text: str) -> None:
    change(session, split_k=typed_number("Split-K", text))


@_action
def search(session: Session, text: str) -> None:
    """Set the search. Typing on, or deleting from the end, is part of the same step for Undo."""
    before = session.state.search
    last_step_was_search = bool(session.history) and session.history[-1].search != before
    is_typing = bool(before and text) and (text.startswith(before) or before.startswith(text))
    if os.path.isfile(os.path.expanduser(text.strip())):  # noqa: PTH111, PTH113
        state = apply_settings(session.result, {"search": text})
    else:
        # What is half typed, or has a slash as in fp8/bf8, is no missing file.
        state = replace(session.state, search=text.strip())
    _show(session, state, new_step=not (is_typing and last_step_was_search))


@_action
def tick(session: Session, column: str, value: Cell, on: bool) -> None:
    allowed = session.state.filters.get(column, ())
    if isinstance(allowed, range):
        allowed = tuple(each for each in session.result[column].values if allows(allowed, each))
    values = [each for each in allowed if each != value]
    if on:
        values.append(value)
    _show(session, session.state.with_filter(column, tuple(values) or None))


@_action
def limit(session: Session, column: str, low: str, high: str) -> None:
    """Set a range from the text of its two boxes. Both ends are included."""
    title = labels.title(column)
    least = max(typed_number(title, low) or 0, 0)
    most = typed_number(title, high)
    if most is None:
        allowed = range(least, labels.UNLIMITED) if least else None
    elif least <= most:
        allowed = range(least, most + 1)
    else:
        raise InputError(f"{title} cannot be at least {least:,} and at most {most:,}.")
    _show(session, session.state.with_filter(column, allowed))


@_action
def drop(session: Session, keys: list[str]) -> None:
    """Drop the search, the problem, the sort or the filters that these chips name."""
    settings = {key: "" for key in keys if key in (SEARCH, PROBLEM, SORT)}
    state = apply_settings(session.result, settings)
    for key in keys:
        state = state.with_filter(key, None)
    _show(session, state)


@_action
def reset(session: Session) -> None:
    cleared = {"search": "", "problem": "", "split_k": 1, "filters": {}, "sort": "", "selected": ()}
    change(session, **cleared)


# The table and the charts


@_action
def turn(session: Session, page: int, page_size: int) -> None:
    session.show(replace(session.state, page=max(page, 0), page_size=page_size), new_step=False)


@_action
def show_column(session: Session, column: str, on: bool) -> None:
    """Add or hide one column. The others go on following the question."""
    added = [name for name in session.state.added_columns if name != column]
    hidden = [name for name in session.state.hidden_columns if name != column]
    if on:
        added.append(column)
    else:
        hidden.append(column)
    session.show(replace(session.state, added_columns=tuple(added), hidden_columns=tuple(hidden)))


@_action
def select(session: Session, ids: list[str], mode: str) -> None:
    """Select rows. `mode` is "only", "add" or "toggle"."""
    before = () if mode == "only" else session.state.selected
    selected = dict.fromkeys([*before, *ids])
    if mode == "toggle":
        for instance_id in set(ids) & set(before):
            del selected[instance_id]
    session.show(replace(session.state, selected=tuple(selected)))


@_action
def pick(session: Session, ids: list[str], add: bool) -> None:
    """Select what was clicked, boxed or brushed in a chart. An empty id is a timing with none."""
    named = [instance_id for instance_id in ids if instance_id]
    if len(named) < len(ids):
        unnamed = (
            f"name no single instance of {session.state.catalog.label}, so they have no row to "
            "select. Hover over them for the kernel's name."
        )
        if not named:
            raise InputError(f"These timings {unnamed}")
        warn(f"Some of these timings {unnamed}")
    before = session.state.selected if add else ()
    selected = tuple(dict.fromkeys([*before, *named]))
    session.show(replace(session.state, selected=selected, lifted=selected, page=0))


@_action
def keep_selected(session: Session) -> None:
    _show(session, replace(session.state, filters={"id": session.state.selected}, search=""))


@_action
def draw(session: Session, group: str, contest: str) -> None:
    session.show(replace(session.state, group=group, contest=contest))


# The data


@_action
def use_catalog(session: Session, number: int) -> None:
    state = with_catalog(session.state, session.catalogs[number])
    _show(session, replace(state, catalog_is_default=False))


@_action
def use_timings(session: Session, number: int) -> None:
    _show(session, with_timings(session.state, session.timings[number]))


@_action
def load(session: Session, paths: str, gpu: str = "") -> None:
    _show(session, loading.load(session, paths, gpu or None))


@_action
def choose_layer(session: Session, problem: str) -> None:
    """Check a layer's problem, and select the kernel that ran it."""
    from ck_explorer.api.workload import instance_ids as ids_of_layer

    # A log can hold both convolutions and aiter's GEMMs, so the catalogue may change too.
    state = session.ask(apply_settings(session.result, {"problem": problem}))
    workload = session.evaluate(state).workload
    ids = ids_of_layer(workload, problem) if workload else ()
    session.show(replace(state, selected=ids[:1], lifted=ids, page=0))


@_action
def close_workload(session: Session) -> None:
    session.show(replace(session.state, workload=None))


# The editor


def _open_edit(session: Session) -> Edit:
    if session.state.edit is None:
        raise InputError("No instance is open in the editor.")
    return session.state.edit


def _change_variant(session: Session, changes: dict[str, Any]) -> None:
    current = _open_edit(session)
    variant = current.variant.replace(**changes)
    session.show(replace(session.state, edit=Edit(current.original, variant)))


@_action
def edit(session: Session, instance_id: str) -> None:
    (instance_id,) = instance_ids(session.result, instance_id)
    instance = session.result.catalog[instance_id]
    session.show(replace(session.state, edit=Edit(instance, instance)))


@_action
def set_parameter(session: Session, name: str, text: str) -> None:
    from ck_explorer.notebook.explorer.editor import typed_argument

    _change_variant(session, {name: typed_argument(_open_edit(session).variant, name, text)})


@_action
def apply_fix(session: Session, number: int) -> None:
    """Apply the fix of the finding that has this number in the editor's list."""
    from ck_explorer.notebook.explorer.editor import findings_of

    findings = findings_of(session.result, _open_edit(session).variant)
    fix = findings[number].fix if number < len(findings) else None
    if fix is None:
        raise InputError("The instance has changed since that fix was offered.")
    _change_variant(session, dict(fix.changes))


@_action
def revert_edit(session: Session) -> None:
    original = _open_edit(session).original
    session.show(replace(session.state, edit=Edit(original, original)))


@_action
def close_editor(session: Session) -> None:
    session.show(replace(session.state, edit=None))
