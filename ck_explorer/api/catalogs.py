"""`scan` and `load_catalog`, the two ways to a catalogue."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from ck_explorer.catalog.catalog import Catalog, with_inputs
from ck_explorer.catalog.catalog import load_catalog as load_catalog
from ck_explorer.io.errors import InputError, quoted
from ck_explorer.io.files import PathLike, given_path
from ck_explorer.reflect.families import FIRST_HEADERS

if TYPE_CHECKING:
    from ck_explorer.scanner.install import Install

_VALID = "Give the path of a CK checkout, of a ROCm install, or of a library."

Defines = Mapping[str, object] | Iterable[str] | None


def scan(path: PathLike, *, defines: Defines = None, ck: PathLike | None = None) -> Catalog:
    """Read every kernel instance of a CK checkout, a ROCm install or aiter, with no compiler.

    Parameters
    ----------
    path
        The root of a checkout, or of a monorepo that holds one. Or the root of an install, a pip
        ROCm or PyTorch folder, or one library or program, such as `libMIOpen.so` or ckProfiler.
        Or an aiter checkout or its installed package, none of whose code is run.
    defines
        Changes to the macros, which are those of the host pass of a build for every GPU and data
        type: a mapping in which None or False removes a macro, or a list of `NAME` and
        `NAME=value`.
    ck
        For aiter: the CK checkout or install whose headers to read, in place of its submodule.

    Returns
    -------
    Catalog
        What could not be read is listed in its `skipped`. A scan of compiled code has each
        instance's registers and spills in `resources`.

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> ckx.scan("no/such/folder")  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    ck_explorer.io.errors.InputError: There is no folder or file no/such/folder. ...
    """
    # The scanner is imported only here, so that loading a catalogue does not wait for it.
    from ck_explorer.scanner.dialect import DEFAULT_DEFINES

    place = given_path(path, _VALID)
    macros = _with_defines(DEFAULT_DEFINES, defines)
    headers = None if ck is None else given_path(ck, "Give ck as a CK checkout or a ROCm install.")
    try:
        catalog = _scan_path(place, macros, headers)
    except PermissionError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from error
    return with_inputs(catalog, *filter(None, (place, headers)))


def _scan_path(place: Path, macros: dict[str, str], ck: Path | None) -> Catalog:
    """Choose the scanner by what the path holds."""
    from ck_explorer.io.garbage_collection import no_garbage_collection
    from ck_explorer.scanner.aiter import SUBMODULE, aiter_sources, scan_aiter
    from ck_explorer.scanner.checkout import SOURCES, checkout_in, scan_checkout
    from ck_explorer.scanner.install import BINARIES, install_in, install_of_file

    if not place.exists():
        raise InputError(f"There is no folder or file {place}. {_VALID}")
    with no_garbage_collection():
        if sources := aiter_sources(place):
            headers = _headers_for_aiter(ck or sources / SUBMODULE, is_submodule=ck is None)
            return scan_aiter(sources.resolve(), headers, macros)
        if ck is not None:
            raise InputError(f"ck is only for an aiter checkout, and {place} is not one.")
        if place.is_file():
            return _scan_install(install_of_file(place), macros)
        # An environment can hold another package's copy of CK's source, deeper down.
        if not (place / SOURCES).is_dir() and (install := install_in(place)):
            return _scan_install(install, macros)
        if root := checkout_in(place):
            return scan_checkout(root, macros)
    raise InputError(
        f"{place} is not a CK checkout: it has no {SOURCES}. Nor is it an install: it has no "
        f"{BINARIES}. {_VALID}"
    )


def _scan_install(install: "Install", macros: dict[str, str]) -> Catalog:
    # A scan of a checkout need not wait for the readers of binaries.
    from ck_explorer.scanner.install_catalog import scan_install

    return scan_install(install, macros)


def _headers_for_aiter(folder: Path, is_submodule: bool) -> Path:
    """Return the root of the CK checkout or install in a folder."""
    from ck_explorer.scanner.checkout import checkout_in

    root = folder if (folder / FIRST_HEADERS[0]).is_file() else checkout_in(folder)
    if root is None:
        advice = "Name a CK checkout or a ROCm install with ck= or --ck."
        if is_submodule:
            advice = f"Run `git submodule update --init` in aiter. Or: {advice}"
        raise InputError(f"{folder} does not hold CK's headers. {advice}")
    return root.resolve()


def _with_defines(defaults: Mapping[str, str], defines: Defines) -> dict[str, str]:
    """Apply a user's changes to the default macros."""
    macros = dict(defaults)
    for name, value in _as_mapping(defines).items():
        if not re.fullmatch(r"[A-Za-z_]\w*", str(name)):
            raise InputError(f"{quoted(name)} in defines is not a macro name, such as CK_USE_XDL.")
        if value is None or value is False:
            macros.pop(name, None)
        elif value is True:
            macros[name] = "1"
        else:
            macros[name] = " ".join(str(value).split())
    return macros


def _as_mapping(defines: Defines) -> Mapping[str, object]:
    if defines is None:
        return {}
    if isinstance(defines, Mapping):
        return defines
    if not isinstance(defines, Iterable):
        raise InputError(f"defines must be a mapping or a list of names, not {quoted(defines)}.")
    words = defines.split() if isinstance(defines, str) else defines
    return defines_of_words(map(str, words))


def defines_of_words(words: Iterable[str]) -> dict[str, object]:
    """Read macros as a compiler's command line has them.

    >>> defines_of_words(["-DWIDE", "ROWS=4"])
    {'WIDE': 1, 'ROWS': '4'}
    """
    defines: dict[str, object] = {}
    for word in words:
        name, equals, value = word.removeprefix("-D").partition("=")
        defines[name] = value if equals else 1
    return defines
