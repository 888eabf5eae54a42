"""The parts of a data set, while `ingest` changes them.

A part that holds all the rows of a source is named after that source's content and GPU label. The
folder is therefore its own record of what need not be read again. Every file is written in a
hidden folder first and then renamed, so a run can be killed at any time.
"""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from functools import cached_property
from pathlib import Path
from uuid import uuid4

import pandas as pd

from ck_explorer.io.errors import InputError
from ck_explorer.io.files import sole_writer
from ck_explorer.io.listing import printable
from ck_explorer.timings import migration, schema, storage
from ck_explorer.timings.identity.index import Keys, PartIndex
from ck_explorer.timings.identity.merge import merge_source
from ck_explorer.timings.provenance import file_names

_NAME = re.compile(r"part-(?P<serial>\d{6,15})(?:-(?P<content>\w+)-(?P<named>\w*)-(?P<given>\w*))?")


@dataclass(frozen=True)
class Fingerprint:
    """A digest of a source's unpacked bytes, the GPU in its name, and the one given for it."""

    content: str
    named_gpu: str
    given_gpu: str

    def covers(self, other: "Fingerprint") -> bool:
        """Tell whether the other source is this one, with no more said about its GPU."""
        pairs = zip(astuple(self), astuple(other), strict=True)
        return all(theirs in (ours, "") for ours, theirs in pairs)


class Parts:
    """The Parquet files of a data set. `paths` has them by their numbers in `index`.

    A part that was there at the start has a negative number, and a new one its serial number.
    """

    def __init__(self, folder: Path, drafts: Path) -> None:
        self._folder, self._drafts = folder, drafts
        self.paths: dict[int, Path] = {}
        self.notes: list[str] = []
        self.index = PartIndex()
        #: These are the parts that hold all the rows of a source, by that source's content.
        self._whole: dict[str, dict[int, Fingerprint]] = {}
        self._serial = 0
        self._has_changed = False
        for number, path in enumerate(storage.parts(folder), start=1):
            if path.stat().st_size == 0:
                path.unlink()
                self.notes.append(
                    f"{path.name} was empty, and is removed. Ingest its source again."
                )
                continue
            self.paths[-number] = path
            name = _NAME.fullmatch(path.stem)
            if name:
                self._serial = max(self._serial, int(name["serial"]))
            if name and name["content"]:
                source = Fingerprint(name["content"], name["named"], name["given"])
                self._whole.setdefault(source.content, {})[-number] = source

    def _load(self, part: int) -> pd.DataFrame:
        rows = storage.load(self.paths[part], list(schema.STORED))
        if storage.is_of_earlier_version(self.paths[part]):
            return migration.without_absolute_paths(rows)
        return rows

    def _upgrade(self) -> None:
        """Put the manifest and each part in today's version. A part keeps its name and its rows."""
        storage.write_manifest(self._folder)
        for part, path in self.paths.items():
            if storage.is_of_earlier_version(path):
                draft = self.draft()
                storage.save(self._load(part), draft)
                draft.replace(path)

    def draft(self) -> Path:
        return self._drafts / uuid4().hex

    @cached_property
    def _files_of_version_1(self) -> set[str]:
        """The names of the files of which the first format's rows are held."""
        names: set[str] = set()
        whole = {part for parts in self._whole.values() for part in parts}
        for part in self.paths.keys() - whole:
            rows = storage.load(self.paths[part], ("_in_log", "_file"))
            names.update(file_names(rows)[migration.is_of_version_1(rows)])
        return names

    def holds(self, source: Fingerprint, file_name: str) -> bool:
        """Tell whether a source need not be read, since a part has all its rows and none twice."""
        held = self._whole.get(source.content, {}).values()
        is_held = any(each.covers(source) for each in held)
        return is_held and printable(file_name) not in self._files_of_version_1

    def _next_path(self, source: Fingerprint | None) -> Path:
        self._serial += 1
        words = ["part", f"{self._serial:06d}"]
        if source:
            words += astuple(source)
        return self._folder / f"{'-'.join(words)}.parquet"

    def add(self, draft: Path, keys: Keys, source: Fingerprint) -> tuple[bool, list[str]]:
        """Take in a source's rows, less what is held. Return whether it had any, and notes."""
        is_whole = True
        notes: list[str] = []
        # Each part that changes has a draft of its remaining rows, or None if none remain.
        remainders: dict[int, Path | None] = {}
        related = [part for part in self.index.related(keys) if part in self.paths]
        if related:
            rows = storage.load(draft, list(schema.STORED))
            copies = list(self._whole.get(source.content, ()))
            merge = merge_source(rows, related, self._load, copies)
            if not merge.adds:
                draft.unlink()
                return False, []
            is_whole, notes = bool(merge.stored.all()), merge.notes
            if not is_whole:
                storage.save(rows[merge.stored], draft)
            for part, change in merge.changes.items():
                remainders[part] = None
                if change.kept.any():
                    remainders[part] = remainder = self.draft()
                    storage.save(change.applied_to(self._load(part)), remainder)
        if not self._has_changed:
            self._upgrade()
            self._has_changed = True
        # A kill between these renames loses only rows of this source, which is then read again.
        for part, rest in remainders.items():
            self._replace(part, rest)
        path = draft.replace(self._next_path(source if is_whole else None))
        self.paths[self._serial] = path
        self.index.add(self._serial, keys)
        if is_whole:
            self._whole.setdefault(source.content, {})[self._serial] = source
        return True, notes

    def _replace(self, part: int, remainder: Path | None) -> None:
        """Put a part's remaining rows in its place, under a name that claims no whole source."""
        path = self.paths.pop(part)
        name = _NAME.fullmatch(path.stem)
        if name and name["content"]:
            del self._whole[name["content"]][part]
        if remainder is None:
            path.unlink()
        else:
            renamed = path.replace(self._next_path(None))
            self.paths[part] = remainder.replace(renamed)


@contextmanager
def changing(folder: Path) -> Iterator[Parts]:
    """Open the parts of a data set for one process at a time, and clear what a killed run left."""
    drafts = folder / f".drafts-{uuid4().hex}"
    try:
        with sole_writer(folder):
            for abandoned in folder.glob(".drafts-*"):
                shutil.rmtree(abandoned, ignore_errors=True)
            drafts.mkdir()
            yield Parts(folder, drafts)
    except OSError as error:
        cause = error.strerror or error
        raise InputError(f"Cannot write to {printable(folder)}: {cause}.") from error
    finally:
        shutil.rmtree(drafts, ignore_errors=True)
