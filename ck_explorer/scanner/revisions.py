"""How the headers of a checkout differ from those of the known revisions.

The hand-written rules hold for a class only if every header that it includes has the code that it
has in a known revision. So each scanned class records its nearest revision and what differs.
"""

import json
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from ck_explorer.catalog.archive import MANIFEST
from ck_explorer.catalog.header_digests import (
    code_digest,
    include_closure,
    installed_path,
    text_digest,
)
from ck_explorer.cpp.declarations import Source
from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.preprocessor import read_text
from ck_explorer.io.bundled import DATA
from ck_explorer.reflect.kernel_class import KernelClass
from ck_explorer.reflect.revisions import REWIRED, Revision, known_revisions
from ck_explorer.scanner.dialect import DEFAULT_DEFINES

_FOLDERS = ("include/ck", "library/include/ck/library/utility")
#: A digest of code is slow to make, so this many headers decide which revision is the nearest.
_SAMPLED_HEADERS = 100


class _BundledClasses(NamedTuple):
    #: Each class as the manifest has it, by its qualified name and header.
    classes: dict[tuple[str, str], Any]
    enums: dict[str, list[str]]


def digests(root: Path) -> str:
    """Write what `Revision.digests` reads, for a tree that is to be a known revision."""
    lines = [
        f"{text_digest(text)} {code_digest(text)} {installed_path(file)}\n"
        for file, text in _headers(root)
    ]
    return "".join(lines)


def _headers(root: Path) -> Iterator[tuple[str, str]]:
    """Yield the path and text of each header that a kernel class can include."""
    for path in sorted(path for folder in _FOLDERS for path in (root / folder).rglob("*.h*")):
        file = path.relative_to(root).as_posix()
        if "/tensor_operation_instance/" not in file:
            with suppress(CppError):
                yield file, read_text(root, file)


@cache
def bundled_manifest(revision: Revision) -> _BundledClasses:
    """Read the classes of a revision's catalogue, which is absent while it is being built."""
    path = DATA / f"{revision.name}.ckcat"
    if not path.is_file():
        return _BundledClasses({}, {})
    with zipfile.ZipFile(path) as file:
        manifest = json.loads(file.read(MANIFEST))
    classes = {
        (one["qualified"], one["header"]): one
        for outer in manifest["classes"]
        for one in (outer, *outer["inner"])
    }
    return _BundledClasses(classes, manifest["vocabulary"]["enums"])


class RevisionComparison:
    """Compares one checkout, under the macros of one scan, with the known revisions."""

    def __init__(self, root: Path, macros: Mapping[str, str]) -> None:
        self._root = root
        self._changed_macros = {name for name, _ in macros.items() ^ DEFAULT_DEFINES.items()}
        self._code_digests: dict[str, str] = {}

    @cached_property
    def _text_digests(self) -> dict[str, str]:
        return {file: text_digest(text) for file, text in _headers(self._root)}

    @cached_property
    def _nearest_first(self) -> list[Revision]:
        """Rank the known revisions by the headers that have the same text in them.

        A new licence notice changes the text of every header. So where no revision shares most
        headers, their code counts first.
        """
        own = {installed_path(file): digest for file, digest in self._text_digests.items()}

        def same_text(revision: Revision) -> tuple[int, int]:
            known = revision.digests
            same = sum(own.get(file) == text for file, (text, _) in known.items())
            return same, -len(known.keys() ^ own.keys())

        ranked = sorted(known_revisions(), key=same_text, reverse=True)
        if 2 * same_text(ranked[0])[0] > len(own):
            return ranked
        sample = list(self._text_digests)[:: 1 + len(own) // _SAMPLED_HEADERS]
        return sorted(ranked, key=lambda one: sum(self._differs(file, one) for file in sample))

    @cached_property
    def _identical(self) -> Revision | None:
        nearest = self._nearest_first[0]
        own = {installed_path(file): digest for file, digest in self._text_digests.items()}
        known = {file: text for file, (text, _) in nearest.digests.items()}
        return nearest if known == own and not self._changed_macros else None

    def evaluated(self, kernel_class: KernelClass) -> tuple[str, dict[str, tuple[str, ...]]] | None:
        """Return the bundled `KernelClass.launched` and its enums, if every header is the same."""
        if self._identical is None:
            return None
        bundled = bundled_manifest(self._identical)
        same_class = bundled.classes.get((kernel_class.qualified, kernel_class.header), {})
        launched = same_class.get("launched")
        if not launched:
            return None
        enums = {name: tuple(values) for name, values in bundled.enums.items() if name in launched}
        return launched, enums

    def is_known(self, file: str) -> bool:
        """Tell whether a header is absent, or has the code that it has in some known revision."""
        if file not in self._text_digests:
            return True
        return any(not self._differs(file, revision) for revision in self._nearest_first)

    def with_revision(self, kernel_class: KernelClass, header: Source) -> KernelClass:
        """Fill in `revision`, `changed` and `facts` from the nearest revision with the class."""
        for revision in self._nearest_first:
            if facts := dict(revision.facts(kernel_class.name, kernel_class.header)):
                changed = self._changes(kernel_class, header, revision)
                if changed:
                    facts.pop("checks", None)
                return replace(kernel_class, revision=revision.name, changed=changed, facts=facts)
        return kernel_class

    def _changes(self, scanned: KernelClass, header: Source, revision: Revision) -> tuple[str, ...]:
        """List the headers and macros of a class that differ from a revision's."""
        if revision is self._identical:
            return ()
        included = sorted(source.file for source in _sources_included(header))
        changed = [file for file in dict.fromkeys(included) if self._differs(file, revision)]
        changed += sorted(self._changed_macros & header.assumes.keys())
        if changed and not _has_same_gridwise_arguments(scanned, revision):
            changed.append(REWIRED)
        return tuple(changed)

    def _differs(self, file: str, revision: Revision) -> bool:
        if installed_path(file) not in revision.digests:
            return True
        text, code = revision.digests[installed_path(file)]
        if self._text_digests.get(file) == text:
            return False
        if file not in self._code_digests:
            self._code_digests[file] = code_digest(read_text(self._root, file))
        return self._code_digests[file] != code


def _sources_included(header: Source) -> set[Source]:
    return include_closure([header], lambda source: source.includes)


def _has_same_gridwise_arguments(scanned: KernelClass, revision: Revision) -> bool:
    bundled = bundled_manifest(revision).classes.get((scanned.qualified, scanned.header), {})
    names = tuple(parameter[0] for parameter in bundled.get("parameters", ()))
    known = replace(scanned, launched=bundled.get("launched", ""))
    return bool(scanned.gridwise) and names == scanned.names and known.gridwise == scanned.gridwise
