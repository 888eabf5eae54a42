"""An aiter checkout to a catalogue: each row of its tables, through its C++ wrapper, into CK."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from ck_explorer.catalog.aiter_kernels import BACKENDS, KERNELS
from ck_explorer.catalog.catalog import Catalog
from ck_explorer.catalog.release import Release
from ck_explorer.cpp.declarations import Declaration
from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.evaluator.values import Frame, Type, UnreadableRow
from ck_explorer.cpp.parser import Parser
from ck_explorer.formats.aiter import FAMILIES, Family
from ck_explorer.formats.aiter_tables import TUNED, read_configs
from ck_explorer.reflect.instance import Instance
from ck_explorer.reflect.instance_table import tabulate
from ck_explorer.reflect.spelling import Arg
from ck_explorer.scanner import aiter_moe
from ck_explorer.scanner.aiter_tables import (
    TableRow,
    backend_wins,
    kernel_name,
    read_table,
    wrapper_arguments,
)
from ck_explorer.scanner.assembly import assemble
from ck_explorer.scanner.classes import ClassReader, Key, merge
from ck_explorer.scanner.headers import stored
from ck_explorer.scanner.registrations import DEVICES, FAILURES, Program, as_cpp_error
from ck_explorer.scanner.sources import Registration

SUBMODULE = "3rdparty/composable_kernel"
_INSTALLED_SOURCES = "aiter_meta"
_HELPER = "GemmHelper"
_BF16, _FP16 = "ck::bhalf_t", "ck::half_t"


class _Types(NamedTuple):
    """The arguments before a row's own, and whether the tuner times the kernel with these."""

    arguments: tuple[str, ...]
    is_timed: bool
    has_bias: bool = False


def _rowwise_types() -> Iterator[_Types]:
    operands = ("int8_t", "int", _BF16), ("ck::f8_t", "float", "float")
    for (ab, accumulator, timed_scale), out in product(operands, (_BF16, _FP16)):
        for scale, has_bias in product(("float", out), (False, True)):
            types = accumulator, scale, out
            fused = f"{'MultiplyMultiplyAdd' if has_bias else 'RowwiseScale'}<{', '.join(types)}>"
            is_timed = (scale, out, has_bias) == (timed_scale, _BF16, False)
            yield _Types((ab, *types, fused), is_timed, has_bias)


def _each_output(first_argument: str) -> list[_Types]:
    return [_Types((first_argument, out), out == _BF16) for out in (_BF16, _FP16)]


#: What each family's `gen_instances.py` builds a row with.
_TYPES = {
    "a8w8_blockscale_bpreshuffle": _each_output("float"),
    "a8w8_blockscale": _each_output("float"),
    "a8w8_bpreshuffle": _each_output("float"),
    "a8w8_rowwise": list(_rowwise_types()),
    "a4w4_blockscale": _each_output("ck::tensor_layout::gemm::MFMA"),
    "a8w8_batched_rowwise": [
        _Types((scale, out), scale == _BF16) for out in (_BF16, _FP16) for scale in (out, "float")
    ],
    "bf16_batched": [_Types((), True)],
}


def _folder(family: Family) -> str:
    return f"csrc/ck_{family.operation}"


def aiter_sources(place: Path) -> Path | None:
    """Return the folder that has aiter's `csrc`, if `place` is a checkout or its package.

    An installed `aiter` keeps its sources, and its copy of CK, in `aiter_meta` beside it.
    """
    candidates = [place]
    if place.resolve().name == "aiter":
        candidates.append(place.resolve().with_name(_INSTALLED_SOURCES))
    folders = [aiter_moe.FOLDER, *map(_folder, FAMILIES)]
    for candidate in candidates:
        if any((candidate / folder).is_dir() for folder in folders):
            return candidate
    return None


def scan_aiter(root: Path, ck: Path, macros: dict[str, str]) -> Catalog:
    """Scan the sources in `root`. `ck` is the root of the CK whose headers the wrappers include."""
    scanner = _AiterScanner(root, ck, macros)
    for family in FAMILIES:
        if (root / _folder(family)).is_dir():
            scanner.read_gemms(family)
    if (root / aiter_moe.FOLDER).is_dir():
        scanner.read_moe()
    return scanner.catalog()


class _NamedKernel(NamedTuple):
    """An instance under one of aiter's names, and whether the tuner times the name in this form."""

    registration: Registration
    is_timed: bool


class _AiterScanner:
    def __init__(self, root: Path, ck: Path, macros: dict[str, str]) -> None:
        self._root = root
        self._ck = ck
        is_installed = root.name == _INSTALLED_SOURCES
        self._configs = (root.parent if is_installed else root) / "aiter/configs"
        self._macros = macros
        self._program = Program(ck, {**macros, "USE_ROCM": "1"})
        self._classes = ClassReader(ck, self._program)
        self._kernels: dict[Key, dict[Type, tuple[Arg, ...]]] = defaultdict(dict)
        self._named: list[_NamedKernel] = []
        self._errors: list[CppError] = []
        # The evaluator knows an argument list by its address, so no parsed text may be freed.
        self._parsed = cache(lambda text: Parser(text).expression())

    def read_gemms(self, family: Family) -> None:
        stem = f"{_folder(family)}/{family.operation}"
        table = f"{stem}_instance.py"
        if not (self._root / table).is_file():
            table = f"{stem}_common.py"
        with self._reporting(table):
            rows = list(read_table(self._root, table, family))
            wrapper = self._wrapper(f"{_folder(family)}/include/{family.operation}_common.cuh")
            for row in rows:
                if isinstance(row, CppError):
                    self._errors.append(row)
                    continue
                with self._reporting(table, row.line):
                    self._named += list(self._gemm_kernels(family, row, table, wrapper))

    def read_moe(self) -> None:
        wrappers = aiter_moe.MoeWrappers(self._root, self._program)
        with self._reporting(aiter_moe.TABLE):
            for row in aiter_moe.read_moe_table(self._root):
                if isinstance(row, CppError):
                    self._errors.append(row)
                    continue
                with self._reporting(aiter_moe.TABLE, row.line):
                    self._named += list(self._moe_kernels(row, wrappers))

    @contextmanager
    def _reporting(self, table: str, row_line: int | None = None) -> Iterator[None]:
        """Note a failure and go on. It is laid at a row's line, or else where it arose."""
        try:
            yield
        except FAILURES as failure:
            error = as_cpp_error(failure)
            if row_line is None:
                self._errors.append(error.at(table, 1))
            else:
                self._errors.append(CppError(error.reason).at(table, row_line))

    def _wrapper(self, file: str) -> Declaration:
        """Find the alias that puts a row's fields among the arguments of CK's class."""
        source = self._program.open((self._root / file).as_posix())
        declared = self._program.evaluator.scopes.declared[source]
        aliases = [each for each in declared if each.kind == "alias" and _HELPER in each.name]
        if len(aliases) != 1:
            raise CppError(f"expected one alias named like Device{_HELPER}").at(file, 1)
        return aliases[0]

    def _gemm_kernels(
        self, family: Family, row: TableRow, table: str, alias: Declaration
    ) -> Iterator[_NamedKernel]:
        """Yield the row's instance for each set of types and each padding."""
        evaluator = self._program.evaluator
        name = kernel_name(family, row)
        for types, padding in product(_TYPES[family.prefix], dict.fromkeys(family.paddings)):
            texts = [
                *types.arguments,
                *wrapper_arguments(family, row, types.has_bias),
                f"ck::tensor_operation::device::GemmSpecialization::{padding}",
            ]
            evaluator.steps = 0
            given = evaluator.expanded(tuple(map(self._parsed, texts)), Frame(alias, {}))
            kernel = evaluator.resolve([alias], given)
            if isinstance(kernel, UnreadableRow):
                raise kernel.error
            if not isinstance(kernel, Type) or not kernel.declaration:
                raise CppError(f"{alias.name} is not a kernel class")
            registration = self._register(kernel, name, table, row.number, row.line, DEVICES)
            yield _NamedKernel(registration, types.is_timed and row.number >= 0)

    def _moe_kernels(
        self, row: aiter_moe.MoeRow, wrappers: aiter_moe.MoeWrappers
    ) -> Iterator[_NamedKernel]:
        for name in row.names:
            for kernel in wrappers.kernels(row.wrapper_file, name):
                registration = self._register(
                    kernel, str(name), aiter_moe.TABLE, row.number, row.line, row.devices
                )
                yield _NamedKernel(registration, is_timed=True)

    def _register(
        self, kernel: Type, name: str, table: str, number: int, line: int, devices: tuple[str, ...]
    ) -> Registration:
        key = self._classes.key(kernel)
        arguments = self._classes.spellings.of(kernel.arguments or ())
        self._kernels[key][kernel] = arguments
        return Registration(key, arguments, table, name, number, table, line, devices, True)

    def _relative(self, file: str) -> str:
        return file.removeprefix(f"{self._root.as_posix()}/")

    def catalog(self) -> Catalog:
        findings = self._classes.findings({key: list(rows) for key, rows in self._kernels.items()})
        headers = {name: self._relative(file) for name, file in findings.headers.items()}
        classes = merge([replace(findings, headers=headers)])
        rows = {key: list(kernels.values()) for key, kernels in self._kernels.items()}
        tables = [(key, some, tabulate(classes[key], some)) for key, some in rows.items()]
        named = [
            (Instance(classes[row.key], row.args).id, row.function, is_timed)
            for row, is_timed in self._named
        ]
        extras = {
            KERNELS: pd.DataFrame(named, columns=["id", "kernel", "is_timed"]),
            BACKENDS: backend_wins(self._configs, self._errors),
            TUNED: read_configs(self._configs),
            **Release(ck=self._ck.name).as_extras(),
            **stored(self._ck, classes.values(), self._macros),
        }
        registrations = [row for row, _ in self._named]
        skipped = sorted({(self._relative(e.file or ""), e.line, e.reason) for e in self._errors})
        built = dict.fromkeys((row.file for row in registrations), DEVICES)
        return assemble(self._root.name, classes, tables, registrations, skipped, built, extras)
