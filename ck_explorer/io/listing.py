"""The files under the paths, folders and globs that a user gives."""

import glob
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ck_explorer.io.errors import InputError
from ck_explorer.io.files import given_path

_VALID = "Give a file, a folder or a glob."


@dataclass(frozen=True)
class ListedFile:
    path: Path
    #: The path with no more in it than the user typed, for results that may be passed on.
    label: str
    #: Whether the user named this very file, rather than a folder or glob that holds it.
    named: bool


@dataclass
class Listing:
    """Each file once, and an error for each given path that leads to no file."""

    files: list[ListedFile] = field(default_factory=list)
    errors: dict[Path, InputError] = field(default_factory=dict)


def _flattened(paths: Iterable[object]) -> Iterator[object]:
    for path in paths:
        is_frame = hasattr(path, "columns")
        if isinstance(path, set):
            yield from _flattened(sorted(path, key=str))
        elif isinstance(path, Iterable) and not isinstance(path, str | bytes) and not is_frame:
            yield from _flattened(path)
        else:
            yield path


def flat_paths(paths: Iterable[object]) -> Iterator[Path]:
    """Yield the paths in nested lists of them, with `~` expanded."""
    for path in _flattened(paths):
        yield given_path(path, _VALID)


def printable(path: str | Path) -> str:
    r"""Spell a path as valid text. A byte that is not UTF-8 becomes an escape such as `\xe9`."""
    return os.fsencode(path).decode("utf-8", "backslashreplace")


def _label(file: Path, typed: str) -> str:
    """Put back the `~` that `typed` starts with, so that the label names no home folder."""
    if typed.startswith("~"):
        tilde = Path(typed).parts[0]
        home = given_path(tilde, _VALID)
        if file.is_relative_to(home):
            return printable(tilde / file.relative_to(home))
    return printable(file)


def _files_under(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for child in sorted(path.iterdir()):
        is_loop = child.is_symlink() and path.resolve().is_relative_to(child.resolve())
        if not child.name.startswith(".") and not is_loop:
            yield from _files_under(child)


def _expand(path: Path) -> list[Path]:
    """List the files of a file, a folder or a glob. It is an error if there are none."""
    try:
        if path.exists():
            matches = [path]
        else:
            # `Path.glob` refuses an absolute pattern.
            matches = sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
        files = [file for match in matches for file in _files_under(match)]
    except OSError as error:
        name = printable(error.filename or path)
        raise InputError(f"Cannot read {name}: {error.strerror}.") from error
    if not matches:
        raise InputError(f"{printable(path)} does not exist, and matches no file. {_VALID}")
    if not files:
        raise InputError(f"{printable(path)} holds no files. {_VALID}")
    return files


def list_files(paths: Iterable[object]) -> Listing:
    """List the files under `paths`. Hidden files in a folder are left out."""
    by_real_path: dict[Path, ListedFile] = {}
    errors = {}
    for typed in _flattened(paths):
        path = given_path(typed, _VALID)
        try:
            files = _expand(path)
        except InputError as error:
            errors[path] = error
            continue
        for file in files:
            real_path = file.resolve()
            named = file == path
            if real_path not in by_real_path or (named and not by_real_path[real_path].named):
                by_real_path[real_path] = ListedFile(file, _label(file, str(typed)), named)
    return Listing(list(by_real_path.values()), errors)
