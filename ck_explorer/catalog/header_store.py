"""The store in the user's data folder for the headers that a saved scan leaves out.

A scan keeps CK's headers so that their checks can be run. They may be a private branch's, so a
saved file holds only their digest unless the user asks for more. The text goes into a file of the
store that is named after that digest, where `load_catalog` finds it again on the same machine.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd
import pyarrow as pa
from platformdirs import user_data_path

from ck_explorer.catalog.library import HEADERS, MACROS, Library
from ck_explorer.io.errors import InputError
from ck_explorer.io.files import replacing

#: The key in `Library.extras` of the digest of headers that were left out of a saved file.
STORED_HEADERS = "stored_headers"
_DIGEST = re.compile("[0-9a-f]{64}")


def header_texts(library: Library) -> dict[str, str]:
    """Return the text of each header of a library that holds its source."""
    frame = library.extras[HEADERS]
    return dict(zip(frame["file"].tolist(), frame["text"].tolist(), strict=True))


def source_extras(texts: Mapping[str, str], macros: Mapping[str, str]) -> dict[str, Any]:
    """Make the entries of `Library.extras` that hold a scan's source."""
    frame = pd.DataFrame(sorted(texts.items()), columns=["file", "text"], dtype=object)
    return {HEADERS: frame, MACROS: dict(macros)}


def stored_path(library: Library) -> Path | None:
    """Return the file of the store that has the headers which a library lacks, if it is there."""
    digest = library.extras.get(STORED_HEADERS)
    if not isinstance(digest, str) or not _DIGEST.fullmatch(digest):
        return None
    path = _path_of(digest)
    try:
        return path if path.is_file() else None
    except OSError:
        return None


def leave_out(library: Library) -> Library:
    """Return the library with a digest in place of its headers."""
    extras = {name: value for name, value in library.extras.items() if name != HEADERS}
    extras[STORED_HEADERS] = sha256(_encoded(library)).hexdigest()
    return replace(library, extras=extras)


def store(library: Library) -> None:
    """Write a library's headers to the store, where only the user can read them."""
    encoded = _encoded(library)
    path = _path_of(sha256(encoded).hexdigest())
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path.parent}: {error.strerror}.") from error
    with replacing(path) as draft, pa.output_stream(draft, compression="zstd") as file:
        file.write(encoded)


def restore(library: Library, path: Path) -> Library:
    """Return the library with its headers from the store, or as it is if that file is damaged."""
    try:
        with pa.input_stream(path, compression="zstd") as file:
            encoded = file.read()
    except (OSError, pa.ArrowException):
        return library
    if sha256(encoded).hexdigest() != library.extras[STORED_HEADERS]:
        return library
    extras = {name: value for name, value in library.extras.items() if name != STORED_HEADERS}
    extras |= source_extras(msgspec.json.decode(encoded), library.extras[MACROS])
    return replace(library, extras=extras)


def _encoded(library: Library) -> bytes:
    return msgspec.json.encode(header_texts(library), order="sorted")


def _path_of(digest: str) -> Path:
    return user_data_path("ck-explorer", appauthor=False) / "headers" / f"{digest}.json.zst"
