"""How the headers of a checkout differ from those of the known revisions."""

import json
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from ck_explorer.catalog.header_digests import code_digest, installed_path, text_digest
from ck_explorer.cpp.declarations import Source
from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.preprocessor import read_text
from ck_explorer.io.bundled import DATA
from ck_explorer.reflect.kernel_class import KernelClass
from ck_explorer.reflect.revisions import REWIRED, Revision, known_revisions
from ck_explorer.scanner.dialect import DEFAULT_DEFINES

_FOLDERS = ("include/ck", "library/include/ck/library/utility")


def digests(root: Path) -> str:
    """Write what `Revision.digests` reads, for a tree that is to be a known revision."""
    lines = [f"{text_digest(text)} {code_digest(text)} {file}\n" for file, text in _headers(root)]
    return "".join(lines)


def _headers(root: Path) -> Iterator[tuple[str, str]]:
    """The headers that a kernel class can include, by their installed paths."""
    for path in sorted(path for folder in _FOLDERS for path in (root / folder).rglob("*.h*")):
        file = path.relative_to(root).as_posix()
        if "/tensor_operation_instance/" not in file:
            with suppress(CppError):
                yield installed_path(file), read_text(root, file)


def _included(source: Source) -> set[str]:
    found, pending = {source}, [source]
    while pending:
        new = set(pending.pop().includes) - found
        found |= new
        pending += new
    return {one.file for one in found}


@cache
def _bundled(revision: Revision) -> tuple[dict[tuple[str, str], Any], dict[str, list[str]]]:
    """The classes and the enums of a revision's catalogue, which is absent while it is built."""
    path = DATA / f"{revision.name}.ckcat"
    if not path.is_file():
        return {}, {}
    with zipfile.ZipFile(path) as file:
        manifest = json.loads(file.read("manifest.json"))
    classes = [one for outer in manifest["classes"] for one in (outer, *outer["inner"])]
    return {(c["qualified"], c["header"]): c for c in classes}, manifest["vocabulary"]["enums"]


class Comparison:
    """One checkout, with the macros of one scan, beside the known revisions."""

    def __init__(self, root: Path, macros: Mapping[str, str]) -> None:
        self._root = root
        self._macros = {name for name, _ in macros.items() ^ DEFAULT_DEFINES.items()}
        self._differs = cache(self._header_differs)

    @cached_property
    def _texts(self) -> dict[str, str]:
        return {file: text_digest(text) for file, text in _headers(self._root)}

    @cached_property
    def _nearest(self) -> list[Revision]:
        def shared(revision: Revision) -> tuple[int, int]:
            known = revision.digests
            same = sum(self._texts.get(file) == text for file, (text, _) in known.items())
            return same, -len(known.keys() ^ self._texts.keys())

        return sorted(known_revisions(), key=shared, reverse=True)

    @cached_property
    def _identical(self) -> Revision | None:
        nearest = self._nearest[0]
        texts = {file: text for file, (text, _) in nearest.digests.items()}
        return nearest if texts == self._texts and not self._macros else None

    def evaluated(self, kernel_class: KernelClass) -> tuple[str, dict[str, tuple[str, ...]]] | None:
        """`KernelClass.launched` and its enums as they are bundled, if every header is the same."""
        classes, enums = _bundled(self._identical) if self._identical else ({}, {})
        launched = classes.get((kernel_class.qualified, kernel_class.header), {}).get("launched")
        if not launched:
            return None
        return launched, {name: tuple(values) for name, values in enums.items() if name in launched}

    def is_known(self, file: str) -> bool:
        """Whether a header is absent, or has the code that it has in some known revision."""
        return file not in self._texts or not all(self._differs(file, r) for r in self._nearest)

    def placed(self, kernel_class: KernelClass, header: Source) -> KernelClass:
        """The class with `revision`, `changed` and `facts`, if a known revision has any for it."""
        for revision in self._nearest:
            if facts := dict(revision.facts(kernel_class.name, kernel_class.header)):
                changed = self._changed(kernel_class, header, revision)
                if changed:
                    facts.pop("checks", None)
                return replace(kernel_class, revision=revision.name, changed=changed, facts=facts)
        return kernel_class

    def _changed(self, found: KernelClass, header: Source, revision: Revision) -> tuple[str, ...]:
        if revision is self._identical:
            return ()
        changed = [file for file in sorted(_included(header)) if self._differs(file, revision)]
        changed += sorted(self._macros & header.assumes.keys())
        if changed:
            plain = _bundled(revision)[0].get((found.qualified, found.header), {})
            known = replace(found, launched=plain.get("launched", ""))
            names = tuple(parameter[0] for parameter in plain.get("parameters", ()))
            if names != found.names or known.gridwise != found.gridwise or not found.gridwise:
                changed.append(REWIRED)
        return tuple(changed)

    def _header_differs(self, file: str, revision: Revision) -> bool:
        if (name := installed_path(file)) not in revision.digests:
            return True
        text, code = revision.digests[name]
        return self._texts.get(name) != text and code_digest(read_text(self._root, file)) != code
