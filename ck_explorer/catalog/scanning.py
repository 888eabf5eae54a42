"""A CK checkout to a catalogue."""

import gc
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from ck_explorer._files import PathLike
from ck_explorer._progress import progress
from ck_explorer.catalog import cmake
from ck_explorer.catalog.assembly import Registration, assemble
from ck_explorer.catalog.catalog import Catalog
from ck_explorer.catalog.classes import ClassReader
from ck_explorer.catalog.dialect import DEFAULT_DEFINES
from ck_explorer.catalog.factories import offered
from ck_explorer.catalog.registering import DEVICES, Function, Program
from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.values import Broken, Type
from ck_explorer.model.errors import InputError, quoted
from ck_explorer.reflect.spelling import compose

SOURCES = "library/src/tensor_operation_instance/gpu"
_PLACES_IN_A_MONOREPO = (".", "*", "*/*", "*/*/*")

Defines = Mapping[str, object] | Iterable[str] | None


def scan(path: PathLike, *, defines: Defines = None) -> Catalog:
    """Read every kernel instance of a CK checkout, or of a monorepo that holds one.

    The source is read as the host pass of a build for every GPU and data type. `defines` changes
    that build's macros: a mapping in which None or False removes a macro, or a list of `NAME` and
    `NAME=value`. What cannot be read is listed in `Catalog.skipped`.

    >>> import ck_explorer as ckx
    >>> ckx.scan("no/such/folder")
    Traceback (most recent call last):
    ck_explorer.model.errors.InputError: There is no folder no/such/folder. Give the root of a CK checkout.
    """  # noqa: E501
    root, macros = _checkout(path), _macros(defines)
    with _no_garbage_collection():
        return _Scan(root, macros).run()


def _checkout(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Give the path of a CK checkout, not {quoted(path)}.")
    folder = Path(path).expanduser()
    if not os.path.isdir(folder):  # noqa: PTH112 (a name too long for the system is no folder)
        raise InputError(f"There is no folder {path}. Give the root of a CK checkout.")
    for place in _PLACES_IN_A_MONOREPO:
        found = sorted(folder.glob(f"{place}/{SOURCES}"))
        roots = [sources.parents[SOURCES.count("/")] for sources in found]
        if len(roots) > 1:
            listed = ", ".join(map(str, roots))
            raise InputError(f"{path} holds several CK checkouts. Give one of them: {listed}.")
        if roots:
            return roots[0].resolve()
    raise InputError(
        f"{path} is not a CK checkout: it has no {SOURCES}. Give the root of a checkout, or of a "
        "monorepo that holds one."
    )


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


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """A scan makes a million objects and frees few. Searching them for cycles costs a third."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


class _Scan:
    def __init__(self, root: Path, macros: dict[str, str]) -> None:
        self._root = root
        self._program = Program(root, macros)
        self._classes = ClassReader(root, self._program.evaluator)
        self._built = cmake.built_for(root / SOURCES, DEVICES)
        self._errors: list[CppError] = []
        self._functions: list[Function] = []
        self._rows: list[tuple[Function, Registration]] = []
        self._kernels: dict[tuple[str, str], dict[Type, None]] = defaultdict(dict)

    def run(self) -> Catalog:
        files = sorted(p for p in (self._root / SOURCES).rglob("*") if p.suffix in (".cpp", ".in"))
        for path in progress(files, "Scanning", "files"):
            self._read(path)
        reached = offered(self._root, self._program, self._functions, self._errors)
        for function, registration in self._rows:
            registration.offered = function in reached
        classes = self._classes.finish({key: list(rows) for key, rows in self._kernels.items()})
        skipped = dict.fromkeys((e.file or "", e.line, e.reason) for e in self._errors)
        return assemble(self._root.name, classes, [row for _, row in self._rows], list(skipped))

    def _read(self, path: Path) -> None:
        file = path.relative_to(self._root).as_posix()
        results = list(self._program.functions(file))
        errors = [result for result in results if isinstance(result, CppError)]
        for error in errors:
            self._skip(error, file)
        folder = self._root / SOURCES / Path(file).relative_to(SOURCES).parts[0]
        if errors and path not in self._built and (folder / "CMakeLists.txt").is_file():
            return  # It is never built and would not compile, so its other rows do not exist.
        counts: dict[str, int] = defaultdict(int)
        for function in results:
            if isinstance(function, Function):
                self._functions.append(function)
                self._register(function, file, self._built.get(path), counts)

    def _skip(self, error: CppError, file: str) -> None:
        if error.file != file and "(reached from" not in error.reason:
            error.reason += f" (reached from {file.rpartition('/')[2]})"
        self._errors.append(error)

    def _register(
        self, function: Function, file: str, built: tuple[str, ...] | None, counts: dict[str, int]
    ) -> None:
        spellings, name = self._classes.spellings, function.name
        if function.arguments is not None:
            name = compose(name, spellings.of(function.arguments))
        for index, row in enumerate(function.rows, counts[name]):
            kernel = row.kernel
            try:
                if isinstance(kernel, Broken):
                    raise kernel.error
                key, args = self._classes.key(kernel), spellings.of(kernel.arguments or ())
            except CppError as error:
                self._skip(error.at(*row.place), file)
                continue
            self._kernels[key][kernel] = None
            found = Registration(key, args, file, name, index, *row.place, row.devices, built)
            self._rows.append((function, found))
        counts[name] += len(function.rows)
