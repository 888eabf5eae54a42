"""Digests of a catalogue's headers, which tell what changed between two catalogues.

Every saved catalogue has them, with or without its source. Each header has one digest of all its
code and one of its checks alone, and neither changes with comments or layout.
"""

import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache
from hashlib import sha1
from typing import TypeVar
from weakref import WeakKeyDictionary

import pandas as pd

from ck_explorer.catalog.header_store import header_texts
from ck_explorer.catalog.library import HEADERS, Library
from ck_explorer.cpp.tokens import QUOTED, strip_comments
from ck_explorer.io.regex import REWIND
from ck_explorer.reflect.families import INCLUDE_FOLDERS
from ck_explorer.reflect.revisions import known_revisions

#: The key in `Library.extras` of a table with each header's `file`, `code`, `checks` and
#: `includes`. The last is a list of files, one on a line.
HEADER_DIGESTS = "header_digests"

_INCLUDE = re.compile(r'#[ \t]*include[ \t]*["<]([^">\n]+)')
# A directive ends with its line, and a space before `(` tells a macro's two kinds apart.
_TOKEN = re.compile(rf"^[ \t]*#(?:[^\n\\]+|\\\n?{REWIND})*+|{QUOTED}|\w+|[-+&|<=:]+|\S", re.M)
#: The start of a function that decides whether a kernel accepts a problem or a GPU.
_CHECK = re.compile(
    r"\b(?:bool|auto)\s++(?:constexpr\s++)?"
    r"(?:IsSupported\w*+|Check\w*+|IsValid(?!Upper)\w*+|is_\w+_supported)\s*+\([^{};]*+\{"
)
_BRACE = re.compile(rf"{QUOTED}|[{{}}]")
_File = TypeVar("_File")
_DIGEST_TABLES: WeakKeyDictionary[Library, pd.DataFrame] = WeakKeyDictionary()


def text_digest(text: str) -> str:
    return sha1(text.encode(), usedforsecurity=False).hexdigest()[:12]


def code_digest(text: str) -> str:
    """Make a digest that comments and layout do not change. Every branch of an `#if` counts.

    >>> code_digest("int x=1; // one") == code_digest("int  x = 1;") != code_digest("int x = 2;")
    True
    """
    tokens = _TOKEN.findall(strip_comments(text))
    lines = (_on_one_line(token) if "#" in token else token for token in tokens)
    return text_digest("\n".join(lines))


def _on_one_line(directive: str) -> str:
    return " ".join(directive.replace("\\\n", " ").split())


def installed_path(file: str) -> str:
    """Return a header's path in an install, which has one include folder for a checkout's two."""
    return file.removeprefix("library/")


def possible_includes(file: str, text: str) -> set[str]:
    """Return every path that a header's `#include` lines can mean, in any branch of an `#if`."""
    folders = (posixpath.dirname(file), *INCLUDE_FOLDERS)
    names = _INCLUDE.findall(text)
    paths = {posixpath.normpath(f"{folder}/{name}") for name in names for folder in folders}
    return {path for path in paths if path.startswith(INCLUDE_FOLDERS)}


def include_closure(
    files: Iterable[_File], includes: Callable[[_File], Iterable[_File]]
) -> set[_File]:
    """Return these files and all that they include, directly or not."""
    found = set(files)
    pending = list(found)
    while pending:
        new = set(includes(pending.pop())) - found
        found |= new
        pending += new
    return found


def header_digests(library: Library) -> pd.DataFrame | None:
    """Return the table of `HEADER_DIGESTS`, or None for a library that never had headers."""
    if HEADER_DIGESTS in library.extras or HEADERS not in library.extras:
        return library.extras.get(HEADER_DIGESTS)
    if library not in _DIGEST_TABLES:
        texts = header_texts(library)
        rows = [_digest_row(file, text, texts) for file, text in texts.items()]
        columns = ["file", "code", "checks", "includes"]
        _DIGEST_TABLES[library] = pd.DataFrame(rows, columns=columns, dtype=str)
    return _DIGEST_TABLES[library]


def _digest_row(file: str, text: str, files: Collection[str]) -> tuple[str, str, str, str]:
    code = _known_code_digests().get(text_digest(text)) or code_digest(text)
    includes = sorted(path for path in possible_includes(file, text) if path in files)
    return file, code, code_digest(_checks_in(text)), "\n".join(includes)


@cache
def _known_code_digests() -> Mapping[str, str]:
    """Map the text digests of the known revisions to code digests, which are slow to make."""
    return dict(pair for revision in known_revisions() for pair in revision.digests.values())


def _checks_in(text: str) -> str:
    """Return the definitions of a header's checks, joined.

    >>> _checks_in("int a; bool IsSupported(int k) { if(k) { return true; } } int b;")
    'bool IsSupported(int k) { if(k) { return true; } }'
    """
    code = strip_comments(text)
    definitions = []
    end = 0
    while start := _CHECK.search(code, end):
        end = _end_of_block(code, start.end())
        definitions.append(code[start.start() : end])
    return "\n".join(definitions)


def _end_of_block(code: str, inside: int) -> int:
    depth = 1
    for mark in _BRACE.finditer(code, inside):
        if mark[0] == "{":
            depth += 1
        elif mark[0] == "}":
            depth -= 1
        if depth == 0:
            return mark.end()
    return len(code)
