"""The input files under a user's paths and globs, each with its reader, databases in pairs."""

import glob
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ck_explorer.io.delimited import near_miss
from ck_explorer.io.errors import InputError
from ck_explorer.io.files import given_path
from ck_explorer.io.source import Source
from ck_explorer.timings.readers import perf_db
from ck_explorer.timings.readers.miopen_records import FileName
from ck_explorer.timings.readers.registry import DATABASE, KNOWN, READERS, Reader, reader_of
from ck_explorer.timings.storage import MANIFEST, parts

_HALF_PAIR = {
    "find-db": "which has times but names no instances. Give its perf-db too (.db.txt, .udb.txt, "
    ".db or .udb)",
    "perf-db": "which names instances but has no times. Give its find-db too (.fdb.txt or "
    ".ufdb.txt)",
}


@dataclass(frozen=True)
class Job:
    """One file, a find-db and then its perf-db, or a data set's part, which needs no reader."""

    reader: Reader | None
    paths: tuple[Path, ...]


@dataclass
class Found:
    jobs: list[Job] = field(default_factory=list)
    errors: dict[Path, InputError] = field(default_factory=dict)
    #: Each file of no known format, with what it is where that can be told.
    unknown: list[str] = field(default_factory=list)
    data_sets: list[Path] = field(default_factory=list)


def flat_paths(paths: Iterable[object]) -> Iterator[Path]:
    for path in paths:
        if (
            isinstance(path, Iterable)
            and not isinstance(path, str | bytes)
            and not hasattr(path, "columns")
        ):
            yield from flat_paths(sorted(path, key=str) if isinstance(path, set) else path)
        else:
            yield given_path(path, "Give a file, a folder or a glob.")


def _under(path: Path, found: Found) -> Iterator[Path]:
    """The files of a folder. Those of a data set are its parts."""
    folder = path.parent if path.name == MANIFEST else path
    if (folder / MANIFEST).is_file():
        found.data_sets.append(folder)
        yield from parts(folder)
    elif not path.is_dir():
        yield path
    else:
        for child in sorted(path.iterdir()):
            loops = child.is_symlink() and path.resolve().is_relative_to(child.resolve())
            if not child.name.startswith(".") and not loops:
                yield from _under(child, found)


def _matches(pattern: str) -> list[Path]:
    return sorted(map(Path, glob.glob(pattern, recursive=True)))  # noqa: PTH207 (may be absolute)


def input_files(paths: Iterable[object], found: Found) -> dict[Path, bool]:
    """Each file once, and whether the user named that very file."""
    files: dict[Path, tuple[Path, bool]] = {}
    for path in flat_paths(paths):
        data_sets = len(found.data_sets)
        try:
            matches = [path] if path.exists() else _matches(str(path))
            listed = [file for match in matches for file in _under(match, found)]
        except InputError as error:
            found.errors[path] = error
            continue
        except OSError as error:
            found.errors[path] = InputError(f"Cannot read {error.filename}: {error.strerror}.")
            continue
        if not listed and len(found.data_sets) == data_sets:
            cause = "holds no files" if matches else "does not exist, and matches no file"
            found.errors[path] = InputError(f"{path} {cause}. Give a file, a folder or a glob.")
        for file in listed:
            first, named = files.get(file.resolve(), (file, False))
            files[file.resolve()] = first, named or file == path
    return dict(files.values())


def _half(path: Path, kind: str, others: Sequence[Path]) -> InputError:
    unfit = f" It does not pair with {', '.join(map(str, others[:3]))}." if others else ""
    lacks = f"a {kind}, {_HALF_PAIR[kind]}"
    return InputError(f"{path} is {lacks}, of the same GPU and version, or their folder.{unfit}")


def _pair(finds: Sequence[Path], perfs: Sequence[Path], found: Found) -> None:
    def partners(path: Path, others: Sequence[Path]) -> list[Path]:
        fitting = [other for other in others if FileName.of(path).agrees(FileName.of(other))]
        return [other for other in fitting if other.parent == path.parent] or fitting

    used = set()
    for path in finds:
        fitting = partners(path, perfs)
        if len(fitting) > 1:
            used |= {*fitting}
            found.errors[path] = InputError(
                f"{path} could pair with any of {', '.join(map(str, fitting))}. Give one perf-db."
            )
        elif fitting and path in partners(fitting[0], finds):
            used |= {*fitting}
            found.jobs.append(Job(DATABASE, (path, fitting[0])))
        else:
            found.errors[path] = _half(path, "find-db", perfs)
    found.errors |= {path: _half(path, "perf-db", finds) for path in perfs if path not in used}


def find_inputs(paths: Iterable[object]) -> Found:
    """A file of unknown format is an error if it was named, and passed over in a folder or glob."""
    found = Found()
    finds: list[Path] = []
    perfs: list[Path] = []
    files = input_files(paths, found)
    for path, named in files.items():
        source = Source(path)
        if path.match("part-*.parquet") and (path.parent / MANIFEST).is_file():
            found.jobs.append(Job(None, (path,)))
            continue
        try:
            reader = reader_of(source) if path.is_file() else None
        except InputError as error:
            found.errors[path] = error
            continue
        if reader is DATABASE:
            (perfs if perf_db.recognises(source.head) else finds).append(path)
        elif reader:
            found.jobs.append(Job(reader, (path,)))
        elif named:
            found.errors[path] = unknown_format([_described(source)])
        else:
            found.unknown.append(_described(source))
    _pair(finds, perfs, found)
    order = {path: at for at, path in enumerate(files)}
    found.jobs.sort(key=lambda job: order[job.paths[0]])
    return found


def _described(source: Source) -> str:
    tables = (reader.columns for reader in READERS)
    cause = source.path.is_file() and (source.unreadable_as or near_miss(source, tables))
    return f"{source.path} ({cause})" if cause else str(source.path)


def _listing(paths: Sequence[str]) -> str:
    more = f" and {len(paths) - 5:,} more" if len(paths) > 5 else ""
    return ", ".join(paths[:5]) + more


def passed_over(paths: Sequence[str]) -> list[str]:
    return [f"Passed over, as no timings of a known format: {_listing(paths)}."] if paths else []


def unknown_format(paths: Sequence[str]) -> InputError:
    return InputError(
        f"No timings of a known format are in {_listing(paths)}. Known: {KNOWN}. Text must be "
        "UTF-8, plain or packed as .gz or .bz2."
    )
