"""An aiter checkout to a catalogue: each row of its tables, through its C++ wrapper, into CK."""

from collections import defaultdict
from collections.abc import Iterator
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
from ck_explorer.reflect.instance import Instance
from ck_explorer.reflect.instance_table import tabulate
from ck_explorer.reflect.spelling import Arg
from ck_explorer.scanner.aiter_tables import TableRow, backend_wins, read_table
from ck_explorer.scanner.assembly import assemble
from ck_explorer.scanner.classes import ClassReader, Key, merge
from ck_explorer.scanner.headers import stored
from ck_explorer.scanner.registrations import DEVICES, FAILURES, Program, as_cpp_error
from ck_explorer.scanner.sources import Registration

SUBMODULE = "3rdparty/composable_kernel"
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


def _each_output(first: str) -> list[_Types]:
    return [_Types((first, out), out == _BF16) for out in (_BF16, _FP16)]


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


def is_aiter(folder: Path) -> bool:
    return any((folder / _folder(family)).is_dir() for family in FAMILIES)


def scan_aiter(root: Path, ck: Path, macros: dict[str, str]) -> Catalog:
    """`ck` is the root of the CK whose headers the wrappers include."""
    reader = _Reader(root, ck, macros)
    for family in filter(lambda each: (root / _folder(each)).is_dir(), FAMILIES):
        reader.read(family)
    return reader.catalog()


class _Reader:
    def __init__(self, root: Path, ck: Path, macros: dict[str, str]) -> None:
        self._root, self._ck, self._macros = root, ck, macros
        self._program = Program(ck, {**macros, "USE_ROCM": "1"})
        self._classes = ClassReader(ck, self._program)
        self._kernels: dict[Key, dict[Type, tuple[Arg, ...]]] = defaultdict(dict)
        self._rows: list[tuple[Registration, bool]] = []
        self._errors: list[CppError] = []
        # The evaluator knows an argument list by its address, so none may be freed.
        self._parsed = cache(lambda text: Parser(text).expression())

    def read(self, family: Family) -> None:
        stem = f"{_folder(family)}/{family.operation}"
        is_apart = (self._root / f"{stem}_instance.py").is_file()
        table = f"{stem}_instance.py" if is_apart else f"{stem}_common.py"
        try:
            rows = list(read_table(self._root, table, family))
            wrapper = self._wrapper(f"{_folder(family)}/include/{family.operation}_common.cuh")
        except FAILURES as failure:
            self._errors.append(as_cpp_error(failure).at(table, 1))
            return
        for row in rows:
            if isinstance(row, CppError):
                self._errors.append(row)
                continue
            try:
                self._rows += list(self._instances(row, table, wrapper))
            except FAILURES as failure:
                self._errors.append(CppError(as_cpp_error(failure).reason).at(table, row.line))

    def _wrapper(self, file: str) -> Declaration:
        """The alias that puts a row's fields among the arguments of CK's class."""
        source = self._program.open((self._root / file).as_posix())
        declared = self._program.evaluator.scopes.declared[source]
        aliases = [d for d in declared if d.kind == "alias" and _HELPER in d.name]
        if len(aliases) != 1:
            raise CppError(f"expected one alias named like Device{_HELPER}").at(file, 1)
        return aliases[0]

    def _instances(
        self, row: TableRow, file: str, alias: Declaration
    ) -> Iterator[tuple[Registration, bool]]:
        evaluator, name = self._program.evaluator, row.name
        for types, padding in product(
            _TYPES[row.family.prefix], dict.fromkeys(row.family.paddings)
        ):
            last = f"ck::tensor_operation::device::GemmSpecialization::{padding}"
            texts = *types.arguments, *row.arguments(types.has_bias), last
            evaluator.steps = 0
            given = evaluator.expanded(tuple(map(self._parsed, texts)), Frame(alias, {}))
            kernel = evaluator.resolve([alias], given)
            if isinstance(kernel, UnreadableRow):
                raise kernel.error
            if not isinstance(kernel, Type) or not kernel.declaration:
                raise CppError(f"{alias.name} is not a kernel class")
            key, args = (
                self._classes.key(kernel),
                self._classes.spellings.of(kernel.arguments or ()),
            )
            self._kernels[key][kernel] = args
            place = file, name, row.number, file, row.line
            yield Registration(key, args, *place, DEVICES, True), types.is_timed and row.number >= 0

    def _relative(self, file: str) -> str:
        return file.removeprefix(f"{self._root.as_posix()}/")

    def catalog(self) -> Catalog:
        findings = self._classes.findings({key: list(rows) for key, rows in self._kernels.items()})
        headers = {name: self._relative(file) for name, file in findings.headers.items()}
        classes = merge([replace(findings, headers=headers)])
        rows = {key: list(kernels.values()) for key, kernels in self._kernels.items()}
        tables = [(key, some, tabulate(classes[key], some)) for key, some in rows.items()]
        named = [(Instance(classes[r.key], r.args).id, r.function, t) for r, t in self._rows]
        extras = {
            KERNELS: pd.DataFrame(named, columns=["id", "kernel", "is_timed"]),
            BACKENDS: backend_wins(self._root, self._errors),
            **Release(ck=self._ck.name).as_extras(),
            **stored(self._ck, classes.values(), self._macros),
        }
        registrations = [row for row, _ in self._rows]
        skipped = sorted({(self._relative(e.file or ""), e.line, e.reason) for e in self._errors})
        built = dict.fromkeys((row.file for row in registrations), DEVICES)
        return assemble(self._root.name, classes, tables, registrations, skipped, built, extras)
