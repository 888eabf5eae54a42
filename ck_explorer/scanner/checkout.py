"""`scan`, and a CK checkout to a catalogue."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from pathlib import Path

from ck_explorer.catalog.catalog import Catalog
from ck_explorer.catalog.release import Release
from ck_explorer.catalog.twins import IDLE
from ck_explorer.cpp.errors import CppError
from ck_explorer.io.errors import InputError, quoted
from ck_explorer.io.files import PathLike, given_path
from ck_explorer.parallel import no_garbage_collection, progress, usable_processors, worker_pool
from ck_explorer.reflect.families import FIRST_HEADERS
from ck_explorer.scanner import cmake
from ck_explorer.scanner.aiter import SUBMODULE, is_aiter, scan_aiter
from ck_explorer.scanner.assembly import assemble
from ck_explorer.scanner.classes import merge
from ck_explorer.scanner.dialect import DEFAULT_DEFINES
from ck_explorer.scanner.headers import stored
from ck_explorer.scanner.install import BINARIES, install_in, install_of_file
from ck_explorer.scanner.install_catalog import scan_install
from ck_explorer.scanner.profiler import read_profiler
from ck_explorer.scanner.registrations import DEVICES
from ck_explorer.scanner.sources import read_share
from ck_explorer.scanner.specializations import idle_specializations

SOURCES = "library/src/tensor_operation_instance/gpu"
_PLACES_IN_A_MONOREPO = (".", "*", "*/*", "*/*/*")
_PROJECT = "composablekernel"
_VALID = "Give the path of a CK checkout, of a ROCm install, or of a library."
_FILES_FOR_A_PROCESS = 240


Defines = Mapping[str, object] | Iterable[str] | None


def scan(path: PathLike, *, defines: Defines = None, ck: PathLike | None = None) -> Catalog:
    """Read every kernel instance of a CK checkout, a ROCm install or aiter, with no compiler.

    Parameters
    ----------
    path
        The root of a checkout, or of a monorepo that holds one. Or the root of an install, a pip
        ROCm or PyTorch folder, or one library or program, such as `libMIOpen.so` or ckProfiler.
        Or the root of an aiter checkout, none of whose code is run.
    defines
        Changes to the macros, which are those of the host pass of a build for every GPU and data
        type: a mapping in which None or False removes a macro, or a list of `NAME` and
        `NAME=value`.
    ck
        For aiter: the CK checkout or install whose headers to read, in place of its submodule.

    Returns
    -------
    Catalog
        What could not be read is listed in its `skipped`.

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> ckx.scan("no/such/folder")  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    ck_explorer.io.errors.InputError: There is no folder or file no/such/folder. ...
    """
    place, macros = given_path(path, _VALID), _macros(defines)
    with no_garbage_collection():
        try:
            if is_aiter(place):
                return scan_aiter(place.resolve(), _headers_for_aiter(place, ck), macros)
            if ck is not None and place.exists():
                raise InputError(f"ck is only for an aiter checkout, and {path} is not one.")
            if place.is_file():
                return scan_install(install_of_file(place), macros)
            if not place.is_dir():
                raise InputError(f"There is no folder or file {path}. {_VALID}")
            # An environment can hold another package's copy of CK's source, deeper down.
            if not (place / SOURCES).is_dir() and (install := install_in(place)):
                return scan_install(install, macros)
            if root := _checkout_in(place):
                return _scan(root, macros)
        except PermissionError as error:
            raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from error
    raise InputError(
        f"{path} is not a CK checkout: it has no {SOURCES}. Nor is it an install: it has no "
        f"{BINARIES}. {_VALID}"
    )


def _headers_for_aiter(aiter: Path, ck: PathLike | None) -> Path:
    valid = "Name a CK checkout or a ROCm install with ck= or --ck."
    folder = aiter / SUBMODULE if ck is None else given_path(ck, valid)
    root = folder if (folder / FIRST_HEADERS[0]).is_file() else _checkout_in(folder)
    if root is None:
        fetch = "Run `git submodule update --init` in aiter. Or: " if ck is None else ""
        raise InputError(f"{folder} does not hold CK's headers. {fetch}{valid}")
    return root.resolve()


def _checkout_in(folder: Path) -> Path | None:
    """The root of the checkout that a folder is, or that it holds as a monorepo does."""
    for place in _PLACES_IN_A_MONOREPO:
        found = sorted(folder.glob(f"{place}/{SOURCES}"))
        roots = [sources.parents[SOURCES.count("/")] for sources in found]
        if len(roots) > 1:
            listed = ", ".join(map(str, roots))
            raise InputError(f"{folder} holds several CK checkouts. Give one of them: {listed}.")
        if roots:
            return roots[0].resolve()
    return None


def _macros(defines: Defines) -> dict[str, str]:
    if isinstance(defines, str):
        defines = defines.split()
    if defines is not None and not isinstance(defines, Iterable):
        raise InputError(f"defines must be a mapping or a list of names, not {quoted(defines)}.")
    if not isinstance(defines, Mapping):
        pairs = (str(word).removeprefix("-D").partition("=") for word in defines or ())
        defines = {name: value if equals else 1 for name, equals, value in pairs}
    macros = dict(DEFAULT_DEFINES)
    for name, value in defines.items():
        if not re.fullmatch(r"[A-Za-z_]\w*", str(name)):
            raise InputError(f"{quoted(name)} in defines is not a macro name, such as CK_USE_XDL.")
        if value is None or value is False:
            macros.pop(name, None)
        else:
            macros[name] = "1" if value is True else " ".join(str(value).split())
    return macros


def _scan(root: Path, macros: dict[str, str]) -> Catalog:
    files, unlisted = _sources(root)
    # The first share has the convolutions, whose few rows cost a worker least to send back.
    *others, own = _divide(files)
    with worker_pool(len(others)) if others else nullcontext() as pool:
        workers = [pool.submit(read_share, root, macros, share) for share in others] if pool else []
        built, errors = cmake.read_build(root, SOURCES, DEVICES)
        extras = {**_release(root).as_extras(), "profiler": read_profiler(root)}
        last = read_share(root, macros, progress(own, "Scanning", "files"))
        results = [*(worker.result() for worker in workers), last]
    # A file that is never built and would not compile has no instances, whatever else it lists.
    dead = {
        file
        for result in results
        for file in result.failed - built.keys()
        if (root / Path(*Path(file).parts[: SOURCES.count("/") + 2]) / "CMakeLists.txt").is_file()
    }
    rows = [row for result in results for row in result.registrations if row.file not in dead]
    rows.sort(key=lambda row: row.file)
    skipped = {(error.file or "", error.line, error.reason) for error in errors + unlisted}
    skipped.update(place for result in results for place in result.skipped)
    classes = merge([result.findings for result in results])
    tables = [table for result in results for table in result.tables]
    extras[IDLE] = idle_specializations(root, classes.values())
    extras |= stored(root, classes.values(), macros)
    return assemble(root.name, classes, tables, rows, sorted(skipped), built, extras)


def _release(root: Path) -> Release:
    """In a monorepo, MIOpen is built with the CK beside it."""
    script = root.parent / "miopen/CMakeLists.txt"
    text = (
        script.read_text("utf-8", "replace") if root.name == _PROJECT and script.is_file() else ""
    )
    version = re.search(r"rocm_setup_version\(VERSION (\d+\.\d+\.\d+)", text)
    return Release(miopen=version[1] if version else None)


def _sources(root: Path) -> tuple[list[str], list[CppError]]:
    """The instance files, relative to the root, and the folders that cannot be listed."""

    def relative(folder: str) -> str:
        return Path(folder).relative_to(root).as_posix()

    failures: list[OSError] = []
    files = []
    links = [path for path in (root / SOURCES).glob("*/") if path.is_symlink()]
    for top in (root / SOURCES, *links):
        for folder, _, names in os.walk(top, onerror=failures.append):
            place = relative(folder)
            files += [f"{place}/{name}" for name in names if name.endswith((".cpp", ".in"))]
    return sorted(files), [
        CppError(f"cannot list the folder: {failure.strerror}").at(relative(failure.filename), 1)
        for failure in failures
    ]


def _divide(files: list[str]) -> list[list[str]]:
    """Whole folders, in shares of about equal work: one for each processor that pays for itself."""
    worthwhile = len(files) // _FILES_FOR_A_PROCESS
    shares: list[list[str]] = [[] for _ in range(max(1, min(worthwhile, usable_processors())))]
    # Folders of one operation share headers, so they stay together.
    kinds: dict[str, list[str]] = defaultdict(list)
    for file in files:
        folder = file.removeprefix(f"{SOURCES}/").partition("/")[0]
        kinds["conv" if "conv" in folder else folder].append(file)
    for kind in sorted(kinds.values(), key=len, reverse=True):
        min(shares, key=len).extend(kind)
    return [shares[0], *filter(None, shares[1:])]
