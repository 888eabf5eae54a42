"""How the headers of a checkout differ from those of the known revisions."""

import json
import re
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from hashlib import sha1
from pathlib import Path
from typing import Any

from ck_explorer.cpp.declarations import Source
from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.preprocessor import read_text
from ck_explorer.cpp.tokens import QUOTED, strip_comments
from ck_explorer.io.bundled import DATA
from ck_explorer.io.regex import REWIND
from ck_explorer.reflect.kernel_class import KernelClass
from ck_explorer.reflect.revisions import REWIRED, Revision, known_revisions
from ck_explorer.scanner.dialect import DEFAULT_DEFINES

_FOLDERS = ("include/ck", "library/include/ck/library/utility")
# A directive ends with its line, and a space before `(` tells a macro's two kinds apart.
_CODE = re.compile(rf"^[ \t]*#(?:[^\n\\]+|\\\n?{REWIND})*+|{QUOTED}|\w+|[-+&|<=:]+|\S", re.M)


def _digest(text: str) -> str:
    return sha1(text.encode(), usedforsecurity=False).hexdigest()[:12]


def code_digest(text: str) -> str:
    """A digest that comments and layout do not change. Every branch of an `#if` counts.

    >>> code_digest("int x=1; // one") == code_digest("int  x = 1;") != code_digest("int x = 2;")
    True
    """
    pieces = _CODE.findall(strip_comments(text))
    return _digest(
        "\n".join(" ".join(p.replace("\\\n", " ").split()) if "#" in p else p for p in pieces)
    )


def digests(root: Path) -> str:
    """What `Revision.digests` reads, for a tree that is to be a known revision."""
    return "".join(f"{_digest(text)} {code_digest(text)} {file}\n" for file, text in _headers(root))


def _installed(file: str) -> str:
    """A header's path in an install, which has one folder for a checkout's two."""
    return file.removeprefix("library/")


def _headers(root: Path) -> Iterator[tuple[str, str]]:
    """The headers that a kernel class can include, by their installed paths."""
    for path in sorted(path for folder in _FOLDERS for path in (root / folder).rglob("*.h*")):
        file = path.relative_to(root).as_posix()
        if "/tensor_operation_instance/" not in file:
            with suppress(CppError):
                yield _installed(file), read_text(root, file)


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
        return {file: _digest(text) for file, text in _headers(self._root)}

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
        if (name := _installed(file)) not in revision.digests:
            return True
        text, code = revision.digests[name]
        return self._texts.get(name) != text and code_digest(read_text(self._root, file)) != code
