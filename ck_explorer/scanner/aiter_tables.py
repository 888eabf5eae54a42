"""aiter's Python tables of kernels, read as data, and the back ends that win in its tuned CSVs."""

import ast
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.preprocessor import read_text
from ck_explorer.formats.aiter import Family, family_of_file, family_of_name

_Value = int | str | tuple[int, ...]

# Fields are in groups, which a name joins with `_`. It joins those of one group with `x`.
_SCALES = "ScaleBlockM ScaleBlockN ScaleBlockK"
_TILE = "MPerBLOCK NPerBLOCK KPerBLOCK"
_BLOCK = f"BLOCK_SIZE {_TILE}"
_K1_XDL = ("AK1 BK1", "MPerXDL NPerXDL")
_MAP = "WAVE_MAP_M WAVE_MAP_N"
_LOADS, _STORES = ("ABLOCK_TRANSFER", "BBLOCK_TRANSFER"), ("CBLOCK_TRANSFER", "CBLOCK_SPV")
_SHUFFLE = "CSHUFFLE_MX_PER_WAVE_PERSHUFFLE CSHUFFLE_NX_PER_WAVE_PERSHUFFLE"
_VERSION = "PIPELINE_VERSION"
_NAME_END = (*_LOADS, *_STORES, _SHUFFLE, "PIPELINE_Sched", _VERSION)
_ARGUMENTS_END = (*_K1_XDL, _MAP, *_LOADS, _SHUFFLE, *_STORES, "PIPELINE_Sched", _VERSION)
_ROWWISE = (_BLOCK, "WAVE_TILE_M WAVE_TILE_N", _MAP, *_LOADS, *_STORES, _SHUFFLE)
_ROWWISE_FIELDS = (*_ROWWISE, "LOOP_SCHED", _VERSION)
_SCALED_ARGUMENTS = ("BLOCK_SIZE", _SCALES, _TILE, *_ARGUMENTS_END)


class _Format(NamedTuple):
    """The groups of fields in a family's names, and those that its wrapper takes, in order."""

    name: tuple[str, ...]
    arguments: tuple[str, ...]


_SHORT_FORMAT = _Format((_BLOCK, *_K1_XDL, *_NAME_END), (_BLOCK, *_ARGUMENTS_END))
_ROWWISE_FORMAT = _Format(_ROWWISE_FIELDS, _ROWWISE_FIELDS)
_FORMATS = {
    "a8w8_blockscale": _Format((_SCALES, _BLOCK, *_K1_XDL, _MAP, *_NAME_END), _SCALED_ARGUMENTS),
    "a8w8_blockscale_bpreshuffle": _Format(
        (_SCALES, _BLOCK, *_K1_XDL, *_NAME_END), _SCALED_ARGUMENTS
    ),
    "a8w8_bpreshuffle": _SHORT_FORMAT,
    "a4w4_blockscale": _SHORT_FORMAT,
    "a8w8_rowwise": _ROWWISE_FORMAT,
    "a8w8_batched_rowwise": _ROWWISE_FORMAT,
    "bf16_batched": _ROWWISE_FORMAT,
}
_ROW_CLASS = "kernelinstance"


@dataclass(frozen=True)
class TableRow:
    """`number` is aiter's `kernelId`. It is negative for a default, which no tuner tries."""

    number: int
    line: int
    fields: dict[str, _Value]


def kernel_name(family: Family, row: TableRow) -> str:
    """Write the name by which aiter's tuned tables know a row."""
    words = [family.prefix]
    for group in _FORMATS[family.prefix].name:
        words.append("x".join(_in_name(field, row.fields[field]) for field in group.split()))
    return "_".join(words)


def _in_name(field: str, value: _Value) -> str:
    if isinstance(value, tuple):
        return "x".join(map(str, value))
    if field == "CBLOCK_SPV":
        # Where this field is one number, aiter puts the `x` between its digits.
        return "x".join(str(value))
    if field == _VERSION:
        return f"v{value}"
    return str(value).lower()


def wrapper_arguments(family: Family, row: TableRow, has_bias: bool) -> list[str]:
    """Write the row as the C++ that the family's wrapper is given."""
    arguments = []
    for field in _argument_fields(family):
        value = row.fields[field]
        if isinstance(value, tuple):
            if has_bias and field == "CBLOCK_SPV":
                value += value[:1]  # A bias is read with the output's vector width.
            arguments.append(f"ck::Sequence<{', '.join(map(str, value))}>")
        elif isinstance(value, str):
            arguments.append(f"ck::BlockGemmPipelineScheduler::{value}")
        elif field == _VERSION:
            arguments.append(f"ck::BlockGemmPipelineVersion::v{value}")
        else:
            arguments.append(str(value))
    return arguments


def _argument_fields(family: Family) -> list[str]:
    return " ".join(_FORMATS[family.prefix].arguments).split()


def parse_python(root: Path, file: str) -> ast.Module:
    """Parse one of aiter's files. Nothing in it is run."""
    try:
        return ast.parse(read_text(root, file))
    except (SyntaxError, RecursionError, MemoryError) as error:
        line = getattr(error, "lineno", None) or 1
        raise CppError(f"this is not valid Python: {error}").at(file, line) from error


def read_table(root: Path, file: str, family: Family) -> Iterator[TableRow | CppError]:
    """Yield each row of a GEMM family's table, or why it cannot be read."""
    module = parse_python(root, file)
    classes = [
        node
        for node in module.body
        if isinstance(node, ast.ClassDef) and node.name.lower() == _ROW_CLASS
    ]
    if len(classes) != 1:
        raise CppError("expected one class kernelInstance").at(file, 1)
    (row_class,) = classes
    fields = [ast.unparse(n.target) for n in row_class.body if isinstance(n, ast.AnnAssign)]
    if differing := sorted(set(fields) ^ set(_argument_fields(family))):
        reason = f"its fields differ from the known ones in {', '.join(differing)}"
        raise CppError(reason).at(file, row_class.lineno)
    return table_rows(module, row_class.name, fields, file)


def table_rows(
    code: ast.AST, row_class: str, fields: list[str], file: str
) -> Iterator[TableRow | CppError]:
    """Yield each `number: row_class(...)` of the dictionaries in `code`, in order of lines."""
    key_of_call = {
        value: key
        for table in ast.walk(code)
        if isinstance(table, ast.Dict)
        for key, value in zip(table.keys, table.values, strict=True)
    }
    calls = [node for node in ast.walk(code) if isinstance(node, ast.Call)]
    for call in sorted(calls, key=lambda node: node.lineno):
        if isinstance(call.func, ast.Name) and call.func.id == row_class:
            try:
                yield _row(fields, key_of_call.get(call), call)
            except (ValueError, TypeError):
                reason = f"expected a numbered row of {len(fields)} plain numbers, lists or words"
                yield CppError(reason).at(file, call.lineno)


def _row(fields: list[str], key: ast.expr | None, call: ast.Call) -> TableRow:
    given = dict(zip(fields, call.args, strict=False))
    given |= {str(each.arg): each.value for each in call.keywords}
    number = ast.literal_eval(key) if key else None
    is_whole = len(call.args) + len(call.keywords) == len(fields) and set(given) == set(fields)
    if not is_whole or not isinstance(number, int) or not _is_index(number):
        raise ValueError
    return TableRow(number, call.lineno, {name: _value(node) for name, node in given.items()})


def _is_index(value: object) -> bool:
    """Tell whether this is a whole number, and no truth value, that fits CK's `index_t`."""
    return type(value) is int and abs(value) < 2**31


def _value(node: ast.expr) -> _Value:
    value: _Value = ast.literal_eval(node)
    if isinstance(value, list | tuple) and all(map(_is_index, value)):
        return tuple(value)
    if _is_index(value) or (isinstance(value, str) and value.isidentifier()):
        return value
    raise ValueError


def backend_wins(configs: Path, errors: list[CppError]) -> pd.DataFrame:
    """Count the tuned shapes that each back end wins, by family and architecture."""
    wins: Counter[tuple[str, str, str]] = Counter()
    for path in sorted(configs.rglob("*.csv")):
        if "untuned" in path.name or not (family := family_of_file(path.name)):
            continue
        try:
            table = pd.read_csv(path, dtype=str, keep_default_na=False, skipinitialspace=True)
        except (OSError, ValueError) as error:
            file = path.relative_to(configs.parents[1]).as_posix()
            errors.append(CppError(f"cannot read the table: {error}").at(file, 1))
            continue
        rows = table.reindex(columns=["gfx", "libtype", "kernelName"], fill_value="").fillna("")
        for arch, backend, kernel in rows.itertuples(index=False):
            # A table without `libtype` has only CK's kernels and hand-written assembly.
            unstated = "ck" if family_of_name(kernel) else "asm"
            if kernel:
                wins[family.prefix, arch.strip(), backend.strip() or unstated] += 1
    counts = [(*key, count) for key, count in sorted(wins.items())]
    return pd.DataFrame(counts, columns=["family", "arch", "backend", "wins"])
