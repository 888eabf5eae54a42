"""The input of aiter's tuners. Only the file's name tells which dense GEMM a table is for."""

from collections.abc import Iterator

from ck_explorer.formats import aiter_moe
from ck_explorer.formats.aiter import (
    FAMILIES,
    MOE,
    Family,
    family_of_file,
    is_assembly_only,
    stated_problem,
)
from ck_explorer.formats.problem_text import find_problems
from ck_explorer.io.delimited import Table, find_header, read_table
from ck_explorer.io.errors import InputError
from ck_explorer.io.source import Source
from ck_explorer.io.wording import counted
from ck_explorer.model.problems import Problem
from ck_explorer.traces.trace import AiterShape, NoProblemError, Trace, check_problem_count

GEMM_HEADER = ("m", "n", "k")
#: The N and K of real weights are multiples of this.
_WEIGHT_STEP = 16


def recognises(head: bytes) -> bool:
    """Tell an untuned table by its header. One that spells its problems out is read as text."""
    if find_header(head, aiter_moe.SIZE_COLUMNS):
        return True
    has_sizes = find_header(head, GEMM_HEADER) is not None
    return has_sizes and not any(find_problems(head.decode(errors="replace")))


def _dense_family(table: Table) -> Family:
    if "outdtype" in table:
        raise NoProblemError("It is of aiter's bf16 GEMM, which has no CK kernel.")
    is_batched = "b" in table
    family = family_of_file(table.source.path.name, is_gemm=True)
    if family is None or family.is_batched != is_batched:
        names = (f"{each.untuned}.csv" for each in FAMILIES if each.is_batched == is_batched)
        raise NoProblemError(
            "Its columns do not tell the kind of GEMM, so its name must. Give it one that holds "
            f"one of these: {', '.join(names)}."
        )
    return family


def _without_cut_row(table: Table) -> Table:
    """Check a last size that no newline follows, since 8192 may have been cut to 81.

    Many whole tables end so, aiter's own among them. The row is left out only if its size is new
    and either no weight has it or it begins another row's. Any other new size is reported.
    """
    column = str(table.cells.columns[-1])
    if column not in GEMM_HEADER or not len(table) or table.cells.index[-1] != table.unended:
        return table
    *others, last = table.text(column).fillna("").tolist()
    if last in others or not (last.isdecimal() and len(last) < 16):
        return table
    is_unlikely = column != "m" and int(last) % _WEIGHT_STEP != 0
    remark = f"The file ends with {column.upper()} = {last} and no newline, so it may be cut short."
    if is_unlikely or any(other.startswith(last) for other in others):
        remedy = "That row was left out. If it is whole, add a newline."
        table.source.note(f"{remark} {remedy}", table.unended)
        return table.rows(table.cells.index != table.unended)
    table.source.note(remark, table.unended)
    return table


def _dense_problems(table: Table, family: Family) -> Iterator[Problem]:
    sizes = [table.whole(name, needed=name in table).fillna(1).tolist() for name in "mnkb"]
    weights = table.text("q_dtype_w").fillna("").tolist()
    assembly_rows = 0
    for row, (m, n, k, batch, q_dtype_w) in enumerate(zip(*sizes, weights, strict=True)):
        if is_assembly_only(family, q_dtype_w):
            assembly_rows += 1
            continue
        try:
            yield stated_problem(family, m, n, k, batch, q_dtype_w)
        except InputError as error:
            raise table.error(str(error), row) from error
    if assembly_rows:
        rows = counted(assembly_rows, "row")
        table.source.note(
            f"Left out: {rows} of aiter's int8 assembly GEMM, which has no CK kernel."
        )


def _moe_problems(table: Table) -> Iterator[Problem]:
    columns = {}
    for name in aiter_moe.KEY_COLUMNS:
        if name not in table:
            raise table.source.error(f"It lacks the column {name} of aiter's MoE table.")
        is_size = name in aiter_moe.SIZE_COLUMNS
        cells = table.whole(name, needed=True) if is_size else table.text(name).fillna("")
        columns[name] = cells.tolist()
    for row, values in enumerate(zip(*columns.values(), strict=True)):
        try:
            yield from aiter_moe.read_key(dict(zip(columns, values, strict=True)))
        except InputError as error:
            raise table.error(str(error), row) from error


def read(source: Source) -> Trace:
    is_moe = find_header(source.head, aiter_moe.SIZE_COLUMNS) is not None
    table = read_table(source, aiter_moe.SIZE_COLUMNS if is_moe else GEMM_HEADER)
    if "us" in table:
        raise NoProblemError(
            "It has tuned shapes. Read their times with ckx.read_timings(), or check the table "
            "with ckx.audit()."
        )
    family = MOE if is_moe else _dense_family(table)
    listed = _moe_problems(table) if is_moe else _dense_problems(_without_cut_row(table), family)
    problems = {}
    for problem in listed:
        problems[str(problem)] = problem
        check_problem_count(len(problems))
    if not problems:
        raise NoProblemError(" ".join(["It has a header and no shapes.", *source.notes]))
    shapes = frozenset(AiterShape(family, text, "listed") for text in problems)
    return Trace(problems=problems, aiter_shapes=shapes)
