"""Reading a share of a checkout's instance files, and which of their functions a factory offers."""

import gc
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ck_explorer.cpp.declarations import Declaration
from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.evaluator.symbols import UNKNOWN, attempt
from ck_explorer.cpp.evaluator.values import Frame, Type, UnreadableRow, Value
from ck_explorer.cpp.preprocessor import read_text
from ck_explorer.reflect.columns import Table
from ck_explorer.reflect.instance_table import Rows, tabulate
from ck_explorer.reflect.spelling import Arg, compose
from ck_explorer.scanner.classes import ClassReader, Findings, Key, merge
from ck_explorer.scanner.dialect import INSTANCES
from ck_explorer.scanner.registrations import FAILURES, Function, Program, as_cpp_error

_FACTORY = "DeviceOperationInstanceFactory"
#: A few operations have a free function in place of a factory class.
_GETTER = "get_device_"
_HEADERS = "library/include"


class Registration(NamedTuple):
    key: Key
    args: tuple[Arg, ...]
    file: str
    function: str
    position: int
    defined_in: str
    line: int
    devices: tuple[str, ...]
    offered: bool


@dataclass(frozen=True)
class Share:
    """What one process has read."""

    registrations: list[Registration]
    tables: Sequence[tuple[Key, Rows, Table]]
    findings: Findings
    skipped: list[tuple[str, int, str]]
    #: The files in which a whole function could not be read.
    failed: set[str]


def read_share(root: Path, macros: dict[str, str], files: Iterable[str]) -> Share:
    gc.disable()  # for a worker, as `scan` does in its own process
    reader = _Reader(root, macros)
    for file in files:
        reader.read(file)
    return reader.result()


class _Reader:
    def __init__(self, root: Path, macros: dict[str, str]) -> None:
        self._root = root
        self._program = Program(root, macros)
        self._classes = ClassReader(root, self._program)
        self._errors: list[CppError] = []
        self._failed: set[str] = set()
        self._rows: dict[Function, list[Registration]] = {}
        self._kernels: dict[Key, dict[Type, tuple[Arg, ...]]] = defaultdict(dict)

    def read(self, file: str) -> None:
        # The overloads of one function number their rows in one run.
        counts: dict[str, int] = defaultdict(int)
        for function in self._program.functions(file):
            if isinstance(function, CppError):
                self._failed.add(file)
                self._skip(function, file)
            else:
                self._register(function, file, counts)

    def result(self) -> Share:
        reached = _offered(self._root, self._program, list(self._rows), self._errors)
        registrations = [
            row if function in reached else row._replace(offered=False)
            for function, rows in self._rows.items()
            for row in rows
        ]
        findings = self._classes.findings({key: list(rows) for key, rows in self._kernels.items()})
        for source in self._program.evaluator.scopes.declared:
            self._errors += source.faults if source.file.startswith("library/") else ()
        skipped = [(error.file or "", error.line, error.reason) for error in self._errors]
        classes = merge([findings])
        rows = {key: list(kernels.values()) for key, kernels in self._kernels.items()}
        tables = [(key, some, tabulate(classes[key], some)) for key, some in rows.items()]
        return Share(registrations, tables, findings, skipped, self._failed)

    def _skip(self, error: CppError, file: str) -> None:
        by_way_of = "" if error.file == file else f" (reached from {file.rpartition('/')[2]})"
        self._errors.append(CppError(error.reason + by_way_of).at(error.file or file, error.line))

    def _register(self, function: Function, file: str, counts: dict[str, int]) -> None:
        spellings, name = self._classes.spellings, function.name
        if function.arguments is not None:
            spelled = attempt(spellings.of, function.arguments)
            name = name if spelled is UNKNOWN else compose(name, spelled)
        rows = self._rows[function] = []
        for index, row in enumerate(function.rows, counts[name]):
            kernel = row.kernel
            try:
                if isinstance(kernel, UnreadableRow):
                    raise kernel.error
                key, args = self._classes.key(kernel), spellings.of(kernel.arguments or ())
            except FAILURES as failure:
                self._skip(as_cpp_error(failure).at(*row.place), file)
                continue
            self._kernels[key][kernel] = args
            rows.append(Registration(key, args, file, name, index, *row.place, row.devices, True))
        counts[name] += len(function.rows)


def _offered(
    root: Path, program: Program, functions: list[Function], errors: list[CppError]
) -> set[Function]:
    """Run each factory's `GetInstances()` for each interface, and see what it calls.

    Being compiled is not being offered.
    """
    evaluator = program.evaluator
    getters: list[Declaration] = []
    interfaces = {
        f.interface.name.split(":")[-1] for f in functions if isinstance(f.interface, Type)
    }
    names_interface = re.compile(rf"(?:{'|'.join(map(re.escape, sorted(interfaces)))})\b").search
    for path in sorted((root / _HEADERS).rglob("*.hpp"), key=str):
        file = path.relative_to(root).as_posix()
        try:
            text = read_text(root, file)
            is_factory = f"struct {_FACTORY}" in text and names_interface(text)
            if is_factory or f"auto {_GETTER}" in text:
                source = program.open(file)
                getters += [d for d in evaluator.scopes.declared[source] if _is_getter(d)]
        except FAILURES as failure:
            errors.append(as_cpp_error(failure).at(file, 1))
    factories = evaluator.scopes.table.get(f"{INSTANCES}::{_FACTORY}", [])
    primaries = {d.source.bit: d for d in factories if not d.body}.values()
    by_interface: dict[Value, list[Function]] = defaultdict(list)
    for function in functions:
        by_interface[function.interface].append(function)
    found: set[Function] = set()
    for interface, candidates in by_interface.items():
        names = {function.name for function in candidates}
        called = {name for getter in getters for name in _mentioned(getter, names)}
        for primary in primaries if isinstance(interface, Type) else ():
            try:
                values = evaluator.complete(primary, (interface,), None)
                bodies = evaluator.specializations(primary, values, None)
            except FAILURES as failure:
                errors.append(as_cpp_error(failure).at(*primary.place()))
                continue
            for _, body in bodies:
                try:
                    called |= _calls(program, body)
                except FAILURES:
                    called |= _mentioned(body.declaration, names)
        found |= _reached(candidates, called)
    return found


def _is_getter(declaration: Declaration) -> bool:
    return declaration.kind == "function" and declaration.name.startswith(_GETTER)


def _calls(program: Program, body: Frame) -> set[str]:
    evaluator, called = program.evaluator, set()

    def note_call(overloads: list[Declaration], _: Value) -> bool:
        called.add(overloads[0].name)
        return overloads[0].name.startswith("add_")

    program.open(body.declaration.source.file)
    evaluator.intercept, evaluator.steps = note_call, 0
    members = body.declaration.members
    for name in ("GetInstances", "GetGenericInstance"):
        if name in members:
            evaluator.call(members[name], None, body)
    return called


def _mentioned(factory: Declaration, names: Iterable[str]) -> set[str]:
    """For a factory whose conditions cannot be evaluated: the functions that its text calls."""
    text = factory.source.text[factory.start : factory.end]
    return {name for name in names if f"{name}(" in text or f"{name}<" in text}


def _reached(functions: list[Function], called: set[str]) -> set[Function]:
    """Those that are called, directly or by way of others."""
    reached: set[Function] = set()
    while new := {f for f in functions if f.name in called} - reached:
        reached |= new
        called = called.union(*(function.calls for function in new))
    return reached
