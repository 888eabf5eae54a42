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
from pathlib import Path
from uuid import uuid4

import pandas as pd

from ck_explorer.io.errors import InputError
from ck_explorer.io.files import sole_writer
from ck_explorer.timings import storage
from ck_explorer.timings.identity import Keys, Ledger

_NAME = re.compile(r"part-(\d{6,15})(?:-(\w+)-(\w*)-(\w*))?")


@dataclass(frozen=True)
class Fingerprint:
    """A digest of a source's unpacked bytes, the GPU in its name, and the one given for it."""

    content: str
    named_gpu: str
    given_gpu: str

    def covers(self, other: "Fingerprint") -> bool:
        return all(b in (a, "") for a, b in zip(astuple(self), astuple(other), strict=True))


class Parts:
    """`paths` are the parts by their numbers in the ledger. `notes` are for the user."""

    def __init__(self, folder: Path, drafts: Path) -> None:
        self._folder, self._drafts = folder, drafts
        self.paths: dict[int, Path] = {}
        self.notes: list[str] = []
        self.ledger = Ledger(self._load)
        self._whole: dict[str, dict[int, Fingerprint]] = {}
        self._serial, self._changed = 0, False
        for number, path in enumerate(storage.parts(folder), start=1):
            if not path.stat().st_size:
                path.unlink()
                self.notes.append(f"{path} was empty, and is removed. Ingest its source again.")
                continue
            self.paths[-number] = path
            if found := _NAME.fullmatch(path.stem):
                self._serial = max(self._serial, int(found[1]))
                if found[2]:
                    self._whole.setdefault(found[2], {})[-number] = Fingerprint(*found.groups()[1:])

    def _load(self, part: int) -> pd.DataFrame:
        return storage.load(self.paths[part], list(storage.STORED))

    def draft(self) -> Path:
        return self._drafts / uuid4().hex

    def holds(self, source: Fingerprint) -> bool:
        return any(each.covers(source) for each in self._whole.get(source.content, {}).values())

    def _next(self, source: Fingerprint | None) -> Path:
        self._serial += 1
        words = ["part", f"{self._serial:06d}", *(astuple(source) if source else ())]
        return self._folder / f"{'-'.join(words)}.parquet"

    def add(self, draft: Path, keys: Keys, source: Fingerprint) -> tuple[bool, list[str]]:
        """Take in a source's rows, less what is held. Whether it had any, and notes about it."""
        whole, notes = True, []
        trimmed: dict[int, Path | None] = {}
        if related := [part for part in self.ledger.related(keys) if part in self.paths]:
            rows = storage.load(draft, list(storage.STORED))
            merge = self.ledger.merge(rows, related, list(self._whole.get(source.content, ())))
            if not merge.adds:
                draft.unlink()
                return False, []
            whole, notes = bool(merge.new.all()), merge.notes
            if not whole:
                storage.save(rows[merge.new], draft)
            for part, kept in merge.old.items():
                trimmed[part] = rest = self.draft() if kept.any() else None
                if rest:
                    storage.save(self._load(part)[kept], rest)
        if not self._changed:
            storage.write_manifest(self._folder)
            self._changed = True
        # A kill between these renames loses only rows of this source, which is then read again.
        for part, rest in trimmed.items():
            self._trim(part, rest)
        path = draft.replace(self._next(source if whole else None))
        self.paths[self._serial] = path
        self.ledger.add(self._serial, keys)
        if whole:
            self._whole.setdefault(source.content, {})[self._serial] = source
        return True, notes

    def _trim(self, part: int, rest: Path | None) -> None:
        path = self.paths.pop(part)
        if (found := _NAME.fullmatch(path.stem)) and found[2]:
            del self._whole[found[2]][part]
        if rest:
            self.paths[part] = rest.replace(path.replace(self._next(None)))
        else:
            path.unlink()


@contextmanager
def changing(folder: Path) -> Iterator[Parts]:
    """The parts of a data set, for one process at a time. Clears what a killed run left."""
    drafts = folder / f".drafts-{uuid4().hex}"
    try:
        with sole_writer(folder):
            for abandoned in folder.glob(".drafts-*"):
                shutil.rmtree(abandoned, ignore_errors=True)
            drafts.mkdir()
            yield Parts(folder, drafts)
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror or error}.") from error
    finally:
        shutil.rmtree(drafts, ignore_errors=True)
