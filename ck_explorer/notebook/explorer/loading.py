"""The Load form, which knows each path by its content, and the folders that it browses."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import is_zipfile

import ck_explorer as ckx
from ck_explorer.api.inputs import default_catalog
from ck_explorer.catalog.catalog import bundled_name, name_index_of
from ck_explorer.catalog.resolve import TextKind, resolve
from ck_explorer.io.errors import InputError
from ck_explorer.io.files import given_path
from ck_explorer.io.pasted_text import resolve_text
from ck_explorer.notebook.explorer import sources
from ck_explorer.notebook.explorer.session import Session, with_catalog, with_timings, with_workload
from ck_explorer.notebook.explorer.state import ViewState

MOST_ENTRIES = 1_000
_LONGEST_KERNEL_FILE = 20_000
_VALID = "Give the path of timings, a trace, a log, a saved catalogue, a CK checkout or an install."


def _holds_catalog(text: str) -> bool:
    from ck_explorer.scanner.aiter import aiter_sources
    from ck_explorer.scanner.checkout import checkout_in
    from ck_explorer.scanner.install import install_in, is_binary

    if bundled_name(text):
        return True
    path = given_path(text, _VALID)
    if path.is_file():
        return is_zipfile(path) or is_binary(path)
    if path.is_dir():
        return bool(aiter_sources(path) or checkout_in(path) or install_in(path))
    checkout, at_sign, _ = text.partition("@")
    return bool(at_sign) and given_path(checkout or ".", _VALID).is_dir()


def _kernel_text(session: Session, path: str) -> str | None:
    """Return the content of a short file that holds a kernel's name, symbol or C++."""
    file = given_path(path, _VALID)
    if not file.is_file() or file.stat().st_size > _LONGEST_KERNEL_FILE:
        return None
    try:
        text = resolve_text(file).strip()
        found = resolve(text, name_index_of(session.result.catalog))
    except InputError:
        return None
    return None if found.kind is TextKind.NONE else text


def _with_other_files(
    session: Session, state: ViewState, paths: list[str], gpu: str | None
) -> ViewState:
    """Read what is neither a catalogue nor timings as a workload, or else search for it."""
    catalog = None if state.catalog_is_default else state.catalog.catalog
    try:
        workload = ckx.read_workload(paths, gpu=gpu, catalog=catalog)
    except InputError as error:
        text = _kernel_text(session, paths[0]) if len(paths) == 1 else None
        if text is None:
            raise InputError(
                f"{error} Load also takes timings, a catalogue, or a kernel's name."
            ) from None
        return replace(state, search=text)
    if catalog is None:
        state = with_catalog(state, session.catalog_source(workload.catalog))
    return with_workload(state, sources.WorkloadSource(workload))


def load(session: Session, text: str, gpu: str | None) -> ViewState:
    """Return the state with the paths in `text` loaded, one a line.

    `gpu` is the one that the files were measured on, where they do not say.
    """
    from ck_explorer.timings.inputs import holds_timings

    paths = [line.strip().strip("'\"") for line in text.splitlines() if line.strip()]
    if not paths:
        raise InputError(_VALID)
    catalogs, timings, others = [], [], []
    for path in paths:
        if _holds_catalog(path):
            catalogs.append(path)
        elif holds_timings(path):
            timings.append(path)
        else:
            others.append(path)
    if len(catalogs) > 1:
        raise InputError(f"Load one catalogue at a time, not {' and '.join(catalogs)}.")

    state = session.state
    if catalogs:
        state = with_catalog(state, session.catalog_source(catalogs[0]))
        state = replace(state, catalog_is_default=False)
    # The user's own catalogue stays. A default one gives way to the one that fits the data best.
    if timings:
        source = sources.timings_at(timings, gpu)
        state = with_timings(state, source)
        if state.catalog_is_default:
            state = with_catalog(state, session.catalog_source(default_catalog(source.frame).name))
    if others:
        state = _with_other_files(session, state, others, gpu)
    return state


def _as_typed(path: Path) -> str:
    """Spell a path as a user would, since exports repeat it: from here or from home, if it can."""
    if path.is_relative_to(Path.cwd()):
        return str(path.relative_to(Path.cwd()))
    if path.is_relative_to(Path.home()):
        return str("~" / path.relative_to(Path.home()))
    return str(path)


def list_folder(path: str) -> dict[str, Any]:
    """List the nearest folder at or above a path. Folders come first, and hidden entries last."""
    start = Path(os.path.normpath(given_path(path or ".", _VALID).absolute()))
    try:
        folder = next(each for each in (start, *start.parents) if each.is_dir())
        with os.scandir(folder) as found:
            entries = [(entry.name, entry.is_dir()) for entry in found if entry.name.isprintable()]
    except OSError as error:
        raise InputError(f"Cannot list {start}: {error.strerror}.") from None
    entries.sort(key=lambda entry: (entry[0].startswith("."), not entry[1], entry[0].lower()))
    note = ""
    if not entries:
        note = "This folder is empty."
    elif len(entries) > MOST_ENTRIES:
        note = f"The first {MOST_ENTRIES:,} of {len(entries):,} are listed. Type any other's path."
    listed = entries[:MOST_ENTRIES]
    return {
        "path": str(folder),
        "parent": str(folder.parent),
        "entries": [(name, _as_typed(folder / name), is_folder) for name, is_folder in listed],
        "note": note,
    }
