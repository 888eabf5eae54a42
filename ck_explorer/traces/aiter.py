"""aiter's tables of untuned shapes. Only the file's name tells which GEMM they are for."""

from collections import Counter

from ck_explorer.formats.aiter import FAMILIES, family_of_file, stated_problem
from ck_explorer.formats.problem_text import find_problems
from ck_explorer.io.delimited import find_header, read_table
from ck_explorer.io.errors import InputError
from ck_explorer.io.source import Source
from ck_explorer.traces.trace import NoProblemError, Trace, event_frame

REQUIRED = ("m", "n", "k")


def recognises(head: bytes) -> bool:
    """Not a table that also spells its problems out, which is read as text."""
    has_sizes = find_header(head, REQUIRED) is not None
    return has_sizes and not any(find_problems(head.decode(errors="replace")))


def read(source: Source) -> Trace:
    table = read_table(source, REQUIRED)
    if "us" in table:
        raise NoProblemError("It has tuned shapes. Read their times with ckx.read_timings().")
    if "outdtype" in table:
        raise NoProblemError("It is of aiter's bf16 GEMM, which has no CK kernel.")
    family = family_of_file(source.path.name, is_gemm=True)
    if family is None or family.is_batched != ("b" in table):
        names = (f"{each.untuned}.csv" for each in FAMILIES if each.is_batched == ("b" in table))
        raise NoProblemError(
            "Its columns do not tell the kind of GEMM, so its name must. Give it one that holds "
            f"one of these: {', '.join(names)}."
        )
    sizes = [table.whole(name, needed=name in table).fillna(1).tolist() for name in "mnkb"]
    weights = table.text("q_dtype_w").fillna("").tolist()
    problems: dict[str, int] = {}
    for row, (m, n, k, batch, kind) in enumerate(zip(*sizes, weights, strict=True)):
        try:
            problems[str(stated_problem(family, m, n, k, batch, kind))] = 1
        except InputError as error:
            raise table.error(str(error), row) from error
    if not problems:
        raise NoProblemError("It has a header and no shapes.")
    untuned = frozenset((family, text) for text in problems)
    return Trace(event_frame({}), Counter(problems), untuned=untuned)
