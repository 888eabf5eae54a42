"""Read one process's share of a checkout's instance files."""

import gc
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.evaluator.symbols import attempt
from ck_explorer.cpp.evaluator.values import Type, UnreadableRow
from ck_explorer.reflect.columns import Table
from ck_explorer.reflect.instance_table import Rows, tabulate
from ck_explorer.reflect.spelling import Arg, compose
from ck_explorer.scanner.classes import ClassFindings, ClassReader, Key, merge
from ck_explorer.scanner.factories import offered_functions
from ck_explorer.scanner.registrations import FAILURES, Function, Program, as_cpp_error


class Registration(NamedTuple):
    """A row of `Catalog.registrations`, with its instance as a class and arguments."""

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
    findings: ClassFindings
    skipped: list[tuple[str, int, str]]
    #: The files in which a whole function could not be read.
    failed: set[str]


def read_share(root: Path, macros: dict[str, str], files: Iterable[str]) -> Share:
    """Run the registering functions of these files. A worker process starts here."""
    gc.disable()  # as `no_garbage_collection` does in the scan's own process
    reader = _ShareReader(root, macros)
    for file in files:
        reader.read(file)
    return reader.result()


class _ShareReader:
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
        offered = offered_functions(self._root, self._program, list(self._rows), self._errors)
        registrations = [
            row if function in offered else row._replace(offered=False)
            for function, rows in self._rows.items()
            for row in rows
        ]
        findings = self._classes.findings({key: list(rows) for key, rows in self._kernels.items()})
        for source in self._program.evaluator.scopes.declared:
            if source.file.startswith("library/"):
                self._errors += source.faults
        skipped = [(error.file or "", error.line, error.reason) for error in self._errors]
        classes = merge([findings])
        rows = {key: list(kernels.values()) for key, kernels in self._kernels.items()}
        tables = [(key, some, tabulate(classes[key], some)) for key, some in rows.items()]
        return Share(registrations, tables, findings, skipped, self._failed)

    def _skip(self, error: CppError, file: str) -> None:
        reason = error.reason
        if error.file != file:
            reason += f" (reached from {file.rpartition('/')[2]})"
        self._errors.append(CppError(reason).at(error.file or file, error.line))

    def _register(self, function: Function, file: str, counts: dict[str, int]) -> None:
        spellings, name = self._classes.spellings, function.name
        if function.arguments is not None:
            spelled = attempt(spellings.of, function.arguments)
            if isinstance(spelled, tuple):
                name = compose(name, spelled)
        rows = self._rows[function] = []
        for index, row in enumerate(function.rows, counts[name]):
            kernel = row.kernel
            try:
                if isinstance(kernel, UnreadableRow):
                    raise kernel.error
                key = self._classes.key(kernel)
                args = spellings.of(kernel.arguments or ())
            except FAILURES as failure:
                self._skip(as_cpp_error(failure).at(*row.place), file)
                continue
            self._kernels[key][kernel] = args
            defined_in, line = row.place
            rows.append(
                Registration(
                    key, args, file, name, index, defined_in, line, row.devices, offered=True
                )
            )
        counts[name] += len(function.rows)
