"""What each control does to the view.

The browser sends the name of one of `ACTIONS`, with its arguments.
"""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ck_explorer.formats.problem_text import stated_split_k
from ck_explorer.io.errors import InputError
from ck_explorer.notebook.explorer import labels, sources
from ck_explorer.notebook.explorer.columns import Value, allows
from ck_explorer.notebook.explorer.session import Session, with_catalog, with_timings, with_workload
from ck_explorer.notebook.explorer.settings import changed
from ck_explorer.notebook.explorer.view import SEARCH

ACTIONS: dict[str, Callable[..., None]] = {"undo": Session.undo}


def _action(function: Callable[..., None]) -> Callable[..., None]:
    ACTIONS[function.__name__] = function
    return function


@_action
def change(session: Session, **given: Any) -> None:
    session.show(changed(session.scene, given))


@_action
def check(session: Session, problem: str) -> None:
    """A split-K that the user has set stays, unless the new command states its own."""
    before, view = session.view, changed(session.scene, {"problem": problem})
    own = before.split_k != ((before.problem and stated_split_k(before.problem)) or 1)
    if own and not (view.problem and stated_split_k(view.problem)):
        view = replace(view, split_k=before.split_k)
    session.show(view)


@_action
def search(session: Session, text: str) -> None:
    """Typing on is part of the same step."""
    before = session.view.search
    typing = bool(before and text) and (text.startswith(before) or before.startswith(text))
    session.show(changed(session.scene, {"search": text}), amend=typing)


@_action
def tick(session: Session, column: str, value: Value, on: bool) -> None:
    coded, allowed = session.scene[column], session.view.filters.get(column, ())
    if isinstance(allowed, range):
        allowed = tuple(each for each in coded.values if allows(allowed, each))
    values = (*(each for each in allowed if each != value), *[value] * on)
    session.show(session.view.allowing(column, values or None))


@_action
def limit(session: Session, column: str, low: int | None, high: int | None) -> None:
    if low is not None and high is not None and low > high:
        raise InputError(f"{labels.title(column)} cannot be at least {low:,} and at most {high:,}.")
    allowed = range(low or 0, labels.UNLIMITED if high is None else high + 1)
    session.show(session.view.allowing(column, None if (low, high) == (None, None) else allowed))


@_action
def drop(session: Session, columns: list[str]) -> None:
    view = session.view
    for column in columns:
        view = replace(view, search="") if column == SEARCH else view.allowing(column, None)
    session.show(view)


@_action
def reset(session: Session) -> None:
    view = changed(session.scene, {"search": "", "problem": "", "split_k": 1, "selected": ()})
    session.show(replace(view, filters={}, lifted=()))


@_action
def turn(session: Session, page: int, page_size: int) -> None:
    session.show(replace(session.view, page=max(page, 0), page_size=page_size))


@_action
def select(session: Session, ids: list[str], mode: str) -> None:
    """`mode` is only, add or toggle."""
    before = () if mode == "only" else session.view.selected
    dropped = set(ids) & set(before) if mode == "toggle" else set()
    selected = tuple(each for each in dict.fromkeys([*before, *ids]) if each not in dropped)
    session.show(replace(session.view, selected=selected))


@_action
def pick(session: Session, ids: list[str], add: bool) -> None:
    """What a click, a box or a brush in a chart has hit. An empty id is a timing that has none."""
    hit = [each for each in ids if each]
    if len(hit) < len(ids):
        unnamed = (
            f"name no single instance of {session.view.catalog.label}, so they have no row to "
            "select. Hover over them for the kernel's name."
        )
        if not hit:
            raise InputError(f"These timings {unnamed}")
        warnings.warn(f"Some of these timings {unnamed}", stacklevel=1)
    selected = tuple(dict.fromkeys([*session.view.selected * add, *hit]))
    session.show(replace(session.view, selected=selected, lifted=selected, page=0))


@_action
def keep_selected(session: Session) -> None:
    session.show(replace(session.view, filters={"id": session.view.selected}, search=""))


@_action
def draw(session: Session, group: str, contest: str) -> None:
    session.show(replace(session.view, group=group, contest=contest))


@_action
def use_catalog(session: Session, number: int) -> None:
    session.show(with_catalog(session.view, session.catalogs[number]))


@_action
def use_timings(session: Session, number: int) -> None:
    session.show(with_timings(session.view, session.timings[number]))


def _paths(text: str) -> list[str]:
    return [line.strip().strip("'\"") for line in text.splitlines() if line.strip()]


@_action
def load(session: Session, catalog: str, timings: str, gpu: str, workload: str = "") -> None:
    """A path for any of them. Timings and a workload may have several, one a line."""
    view, bundled = session.view, session.bundled_catalogs
    if not _paths(f"{catalog}{timings}{workload}"):
        raise InputError(
            "Give the path of a workload, of timings, of a saved catalogue or of a CK checkout."
        )
    if paths := _paths(timings):
        view = with_timings(view, sources.open_timings([*paths], gpu or None))
    if paths := _paths(catalog):
        view = with_catalog(view, sources.given_catalog(paths[0], bundled))
    if paths := _paths(workload):
        # The user's own catalogue stays. A bundled one gives way to the one that fits best.
        stays = bool(catalog.strip()) or view.catalog not in bundled
        traced = sources.given_workload(paths, view.catalog.catalog if stays else None, gpu or None)
        source = view.catalog if stays else sources.given_catalog(traced.catalog, bundled)
        view = with_workload(with_catalog(view, source), traced)
    session.show(view)


@_action
def choose_layer(session: Session, problem: str) -> None:
    ids = session.scene.layers.ids(problem) if session.scene.layers else ()
    session.show(replace(changed(session.scene, {"problem": problem}), selected=ids[:1]))
    session.show(replace(session.view, lifted=ids, page=0))


@_action
def close_workload(session: Session) -> None:
    session.show(replace(session.view, workload=None))
