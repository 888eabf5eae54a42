"""The headers that a catalogue keeps, so that its checks can be run with the checkout gone."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ck_explorer.catalog.header_digests import include_closure, possible_includes
from ck_explorer.catalog.header_store import source_extras
from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.preprocessor import read_text
from ck_explorer.reflect.families import FIRST_HEADERS
from ck_explorer.reflect.kernel_class import KernelClass


def stored(root: Path, classes: Iterable[KernelClass], macros: Mapping[str, str]) -> dict[str, Any]:
    """Make the `Library.extras` with the classes' headers, all that those include, and macros."""
    texts: dict[str, str] = {}

    def read_includes(file: str) -> set[str]:
        try:
            texts[file] = read_text(root, file)
        except CppError:
            return set()  # Most paths that an `#include` can mean do not exist.
        return possible_includes(file, texts[file])

    own_headers = [kernel_class.header for kernel_class in classes]
    include_closure([*FIRST_HEADERS, *own_headers], read_includes)
    return source_extras(texts, macros)
