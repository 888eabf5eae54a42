"""What a catalogue knows of its headers: whether it holds them, and which of them changed."""

from dataclasses import dataclass

import pandas as pd

from ck_explorer.catalog.catalog import Catalog, expect_catalog, library_of
from ck_explorer.catalog.header_digests import (
    header_digests,
    include_closure,
    installed_path,
    text_digest,
)
from ck_explorer.catalog.header_store import STORED_HEADERS, leave_out
from ck_explorer.catalog.library import HEADERS, MACROS, Library


@dataclass(frozen=True)
class HeaderChange:
    """A header whose code differs between two catalogues."""

    file: str
    #: Whether a check, such as `IsSupportedArgument` or `CheckValidity`, is among what differs.
    changes_check: bool
    #: The classes of the newer catalogue that include the header, directly or not.
    templates: tuple[str, ...]


def source_left_out(library: Library) -> bool:
    """Tell whether a scan was saved without its source, which this machine does not have."""
    return STORED_HEADERS in library.extras


def source_digest(library: Library) -> str | None:
    """Return a digest of a library's headers and macros, or None if it holds no source."""
    if HEADERS not in library.extras:
        return None
    headers = leave_out(library).extras[STORED_HEADERS]
    macros = text_digest(repr(sorted(library.extras[MACROS].items())))
    return f"{headers[:24]}{macros}"


def changed_headers(old: Catalog, new: Catalog) -> list[HeaderChange] | None:
    """List the headers of the newer catalogue's classes whose code differs in the older one.

    The answer is None if either catalogue has no digests, as a binary without headers has none. A
    header that only one side has is not listed, since the header that includes it has changed.
    """
    before, after = header_digests(library_of(old)), header_digests(library_of(new))
    if before is None or after is None:
        return None
    earlier = {
        installed_path(file): (code, checks)
        for file, code, checks in before[["file", "code", "checks"]].to_numpy()
    }
    included = _headers_by_template(new, after)
    changes = []
    for file, code, checks in after[["file", "code", "checks"]].to_numpy():
        earlier_code, earlier_checks = earlier.get(installed_path(file), (code, checks))
        if code == earlier_code:
            continue
        if templates := tuple(name for name, files in included.items() if file in files):
            changes.append(HeaderChange(file, checks != earlier_checks, templates))
    return changes


def _headers_by_template(catalog: Catalog, digests: pd.DataFrame) -> dict[str, set[str]]:
    """Return the headers that each class with an instance includes, and its wrapped GEMMs do."""
    includes = dict(zip(digests["file"], digests["includes"], strict=True))
    present = set(expect_catalog(catalog).instances["template"].unique())
    headers: dict[str, set[str]] = {}
    for kernel_class in library_of(catalog).classes:
        if kernel_class.name in present:
            own = [one.header for one in (kernel_class, *kernel_class.inner.values())]
            closure = include_closure(own, lambda file: includes.get(file, "").splitlines())
            headers.setdefault(kernel_class.name, set()).update(closure)
    return headers
