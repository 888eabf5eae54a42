"""A problem from any of the ways in which people write one down."""

import re
from collections.abc import Container, Iterable, Iterator
from dataclasses import MISSING, dataclass, fields, replace
from typing import Any

from ck_explorer.formats import aiter_log, ckprofiler, miopen_driver, miopen_keys
from ck_explorer.formats.command_spans import (
    AITER_MISS,
    DRIVER,
    FIELDS,
    FIND_KEY,
    LONGEST,
    PERF_KEY,
    PROFILER,
    Span,
    spans,
)
from ck_explorer.formats.problems import ConvProblem, GemmProblem, Problem, problem_of
from ck_explorer.io.errors import InputError, quoted, unknown
from ck_explorer.model.enums import Direction, parse_member

_OPERATIONS: dict[str, Container[str]] = {
    DRIVER: miopen_driver.OPERATIONS,
    PROFILER: ckprofiler.OPERATIONS,
}
_FORMS = (
    "a MIOpenDriver command (MIOpenDriver convfp16 -n 8 ...), a ckProfiler command (ckProfiler "
    "grouped_conv_fwd 1 1 ...), a find-db key (64-56-56-3x3-...), aiter's line for an untuned "
    "shape, or gemm m=32 n=512 k=7168"
)


def parse_problem(text: "str | Problem", direction: str | None = None) -> Problem:
    """The problem in a MIOpenDriver or ckProfiler command, a key, aiter's log or `str(problem)`.

    Parameters
    ----------
    text : str, ConvProblem or GemmProblem
        Text around the command or key is ignored. A problem is returned as it is.
    direction : str, optional
        Which one is meant, where a MIOpenDriver command covers several. The text can say it
        too, as `direction=forward`.

    Returns
    -------
    ConvProblem or GemmProblem

    Examples
    --------
    >>> parse_problem("MIOpenDriver convfp16 -n 8 -c 96 -H 40 -W 24 -k 12 -F 1").gemm_shape
    (6688, 12, 864)
    """
    problems = parse_problems(text)
    covered = [str(getattr(problem, "direction", "none")) for problem in problems]
    if direction is None and len(problems) > 1:
        direction = next(iter(re.findall(r"\bdirection=[\"']?([\w,]+)", str(text))), None)
    if direction is not None:
        wanted = parse_member(Direction, direction, "direction")
        if wanted not in covered:
            raise InputError(f"direction is {wanted}, but this covers: {', '.join(covered)}.")
        return problems[covered.index(wanted)]
    if len(problems) > 1:
        raise InputError(
            f"This command covers several directions: {', '.join(covered)}. Choose one with -F 1 "
            "(forward), -F 2 (backward data) or -F 4 (backward weight), or with direction=."
        )
    return problems[0]


@dataclass(frozen=True)
class Mention:
    """A command or key in a text, with a problem for each direction, or else the `error`.

    `kind` is MIOpenDriver, ckProfiler, find-db key, perf-db key, aiter's line or fields. `split_k`
    is the one that a ckProfiler command asks for. `other` marks an operation that is not read, such
    as bnorm.
    """

    line: int
    kind: str
    operation: str
    text: str
    problems: tuple[Problem, ...] = ()
    split_k: int | None = None
    error: str = ""
    other: bool = False


def find_problems(lines: str | Iterable[str], warn: bool = False) -> Iterator[Mention]:
    """Every command and key of a log, a script or a list, in order and with repeats.

    >>> log = "start\\n[rank0] MIOpenDriver convfp16 -n 2 -F 3 | tee\\nMIOpenDriver conv -n x"
    >>> [(each.line, len(each.problems), each.error) for each in find_problems(log)]
    [(2, 2, ''), (3, 0, "--batchsize is 'x', not a whole number.")]
    """
    known: dict[Span, Mention] = {}
    for span in spans(re.split(r"\r\n?|\n", lines) if isinstance(lines, str) else lines):
        if (key := replace(span, line=0)) not in known:
            known[key] = _mention(key, warn)
        yield replace(known[key], line=span.line)


def _mention(span: Span, warn: bool) -> Mention:
    program = [span.kind] * (span.kind in _OPERATIONS)
    text = " ".join([*program, span.operation, *span.words]).strip()
    other = bool(program) and span.operation not in _OPERATIONS[span.kind]
    foreign = aiter_log.without_ck(text) if span.kind == AITER_MISS else ""
    operation = foreign or span.operation
    mention = Mention(span.line, span.kind, operation, text, other=other or bool(foreign))
    try:
        problems, split_k = _read(span, warn)
    except InputError as error:
        return replace(mention, error=str(error))
    return replace(mention, problems=tuple(problems), split_k=split_k)


def _read(span: Span, warn: bool) -> tuple[list[Problem], int | None]:
    if span.cut:
        raise InputError("The command is cut short: the next one begins on the same line.")
    if span.kind == FIELDS:
        return [
            _spelled(ConvProblem if span.operation == "conv" else GemmProblem, span.words)
        ], None
    if span.kind == AITER_MISS:
        return [aiter_log.read(span.words[0])[1]], None
    if span.kind == DRIVER:
        return [*map(problem_of, miopen_driver.read(span.operation, span.words))], None
    if span.kind == PROFILER:
        spec, split_k = ckprofiler.read(span.operation, span.words, warn)
        return [problem_of(spec)], split_k
    if span.kind == FIND_KEY:
        return [problem_of(miopen_keys.from_find_key(span.words[0]))], None
    spec, fixed = miopen_keys.from_perf_key(span.words[0])
    if not fixed:
        raise InputError(
            "A strided backward perf-db key does not fix the input size. Give the find-db "
            f"key, which may be {problem_of(spec)}."
        )
    return [problem_of(spec)], None


def _only_mention(text: object, warn: bool) -> Mention:
    """A command counts before the keys that its output names, and a find-db key before the rest."""
    if not isinstance(text, str) or not text.strip():
        raise InputError(f"The problem is {quoted(text)}. Give {_FORMS}.")
    if len(text) > LONGEST:
        raise InputError(f"A problem has at most {LONGEST:,} characters; this has {len(text):,}.")
    found = [*find_problems(text, warn)]
    commands = [each for each in found if each.kind not in (FIND_KEY, PERF_KEY)]
    keys = [each for each in found if each.kind == FIND_KEY] or found
    chosen = commands or [*{each.text: each for each in keys}.values()]
    if len(chosen) > 1:
        raise InputError(
            f"This text holds {len(chosen)} {'commands' if commands else 'keys'}. Give one."
        )
    if not chosen:
        if key := re.match(r"\s*(\d+-\d+-[^\s=]*)", text):
            miopen_keys.from_find_key(key[1])
        raise InputError(f"{quoted(text)} is not a problem. Give {_FORMS}.")
    if chosen[0].error:
        raise InputError(chosen[0].error)
    return chosen[0]


def stated_split_k(text: "str | Problem") -> int | None:
    """The one split-K or KBatch that a ckProfiler command asks for. None if it tries several.

    >>> stated_split_k("ckProfiler gemm_universal 1 1 0 1 0 1 8 8 64 -1 -1 -1 4 1 10 0")
    4
    """
    return _only_mention(text, warn=False).split_k if isinstance(text, str) else None


def parse_problems(text: "str | Problem", warn: bool = True) -> list[Problem]:
    """As `parse_problem`, with one problem for each direction that the text covers."""
    if isinstance(text, ConvProblem | GemmProblem):
        return [text]
    return [*_only_mention(text, warn).problems]


def _spelled(kind: type[Problem], words: Iterable[str]) -> Problem:
    required = {field.name: field.default is MISSING for field in fields(kind)}
    arguments: dict[str, Any] = {}
    for word in words:
        name, _, value = word.partition("=")
        if (name := name.lower()) not in required:
            raise unknown(f"field of a {kind.__name__}", name, required)
        arguments[name] = {"True": True, "False": False}.get(value, value)
        if re.fullmatch(r"[0-9]{1,30}(x[0-9]{1,30})*", value):
            sizes = [int(size) for size in value.split("x")]
            arguments[name] = sizes if len(sizes) > 1 else sizes[0]
    if missing := [name for name, needed in required.items() if needed and name not in arguments]:
        raise InputError(f"The problem lacks {', '.join(missing)}. Add {missing[0]}=<number>.")
    return kind(**arguments)
