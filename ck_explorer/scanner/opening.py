"""Catalogues and filters as they are typed in a command or a magic."""

import re
from collections.abc import Iterable

from ck_explorer.catalog.catalog import Catalog, load_catalog, loadable_names
from ck_explorer.io.errors import InputError, quoted
from ck_explorer.io.files import given_path
from ck_explorer.scanner.install import is_binary

_VALID = "Give a bundled catalogue's name, a saved catalogue, a CK checkout or a ROCm install."


def open_catalog(source: str | Catalog | None) -> Catalog:
    """A bundled or saved catalogue, or a scan of a checkout, `path@rev`, install or library."""
    if isinstance(source, Catalog):
        return source
    path = given_path(source, _VALID) if source and source not in loadable_names() else None
    if path and (path.is_dir() or is_binary(path)):
        from ck_explorer.api.catalogs import scan

        return scan(path)
    if source and path and not path.exists():
        for mark in re.finditer("@", source):
            folder = given_path(source[: mark.start()] or ".", _VALID)
            if folder.is_dir():
                from ck_explorer.scanner.git_revision import scan_revision

                return scan_revision(folder, source[mark.end() :])
    return load_catalog(source)


def typed_filter(words: Iterable[str]) -> dict[str, str | list[str]]:
    """
    >>> typed_filter(["data_type=fp16,bf16", "tile_m=128"])
    {'data_type': ['fp16', 'bf16'], 'tile_m': '128'}
    """
    columns: dict[str, list[str]] = {}
    for word in words:
        name, _, values = word.partition("=")
        if not name or not values:
            raise InputError(f"{quoted(word)} is no filter. Write it like data_type=fp16,bf16.")
        columns.setdefault(name.replace("-", "_"), []).extend(filter(None, values.split(",")))
    return {name: values[0] if len(values) == 1 else values for name, values in columns.items()}
