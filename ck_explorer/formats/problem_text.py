"""A problem from any of the ways in which people write one down."""

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from ck_explorer.formats import (
    aiter_log,
    ckprofiler,
    field_words,
    miopen_driver,
    miopen_keys,
    prose_claims,
)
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
from ck_explorer.io.errors import InputError, quoted
from ck_explorer.model import problem_fields
from ck_explorer.model.problems import ConvProblem, MoeProblem, Problem

_OPERATIONS: dict[str, Container[str]] = {
    DRIVER: miopen_driver.OPERATIONS,
    PROFILER: ckprofiler.OPERATIONS,
}
_FORMS = (
    "a MIOpenDriver command (MIOpenDriver convfp16 -n 8 ...), a ckProfiler command (ckProfiler "
    "grouped_conv_fwd 1 1 ...), a find-db key (64-56-56-3x3-...), aiter's line for an untuned "
    "shape, or gemm m=32 n=512 k=7168"
)
_LINE_END = re.compile(r"\r\n?|\n")


@dataclass(frozen=True)
class Mention:
    """A command or key in a text, with a problem for each direction or stage, or else an error."""

    line: int
    #: This is one of the kinds that `command_spans` names, such as MIOpenDriver.
    kind: str
    operation: str
    text: str
    problems: tuple[Problem, ...] = ()
    #: The split-K that a ckProfiler command asks for.
    split_k: int | None = None
    error: str = ""
    #: Whether the operation is one that is not read, such as bnorm.
    other: bool = False


def parse_problem(text: "str | Problem", direction: str | None = None) -> Problem:
    """Read the problem in a MIOpenDriver or ckProfiler command, a key, aiter's log or `str()`.

    Parameters
    ----------
    text : str, ConvProblem, GemmProblem or MoeProblem
        A prompt, a log prefix or a sentence around the command or key is ignored, but a word such
        as `bf16` or `layout=NHWC` must agree with it. A problem is returned as it is.
    direction : str, optional
        Which one is meant, where a MIOpenDriver command covers several. The text can say it
        too, as `direction=forward`. For a MoE layer it says `stage=1` or `stage=2`.

    Returns
    -------
    ConvProblem, GemmProblem or MoeProblem

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> ckx.parse_problem("MIOpenDriver convfp16 -n 8 -c 96 -H 40 -W 24 -k 12 -F 1").gemm_shape
    (6688, 12, 864)
    """
    problems = parse_problems(text)
    directions = [
        str(problem.direction) if isinstance(problem, ConvProblem) else "none"
        for problem in problems
    ]
    if direction is not None:
        wanted = problem_fields.direction(direction)
        if wanted not in directions:
            raise InputError(f"direction is {wanted}, but this covers: {', '.join(directions)}.")
        return problems[directions.index(wanted)]
    if len(problems) == 1:
        return problems[0]
    if isinstance(problems[0], MoeProblem):
        raise InputError("A MoE layer has two stages. Add stage=1 or stage=2 to choose one.")
    raise InputError(
        f"This command covers several directions: {', '.join(directions)}. Choose one with -F 1 "
        "(forward), -F 2 (backward data) or -F 4 (backward weight), or with direction=."
    )


def parse_problems(text: "str | Problem", warn: bool = True) -> list[Problem]:
    """Read as `parse_problem` does, with one problem for each direction or stage in the text."""
    if isinstance(text, Problem):
        return [text]
    return list(_only_mention(text, warn).problems)


def stated_split_k(text: "str | Problem") -> int | None:
    """Return the one split-K that a ckProfiler command asks for, or None if it tries several.

    >>> stated_split_k("ckProfiler gemm_universal 1 1 0 1 0 1 8 8 64 -1 -1 -1 4 1 10 0")
    4
    """
    return _only_mention(text, warn=False).split_k if isinstance(text, str) else None


def find_problems(
    lines: str | Iterable[str], warn: bool = False, *, in_comments: bool = False
) -> Iterator[Mention]:
    """Yield every command and key of a log, a script or a list, in order and with repeats.

    Unless `in_comments` is set, a command that is commented out or only printed is an error.

    >>> log = "start\\n[rank0] MIOpenDriver convfp16 -n 2 -F 3 | tee\\nMIOpenDriver conv -n x"
    >>> [(each.line, len(each.problems), each.error) for each in find_problems(log)]
    [(2, 2, ''), (3, 0, "--batchsize is 'x', not a whole number.")]
    """
    known: dict[Span, Mention] = {}
    for span in spans(_LINE_END.split(lines) if isinstance(lines, str) else lines):
        if span.why_not_run and not in_comments:
            span = replace(span, defect=span.why_not_run)
        elif span.kind == FIELDS:
            span = _with_words(span, _words_beside(span))
        if span in known:
            yield replace(known[span], line=span.line)
        else:
            known[span] = _mention(span, warn)
            yield known[span]


def _words_beside(span: Span) -> list[str]:
    """List the words on a span's line that state a field, but for those in aiter's own message."""
    after = span.after
    if span.kind == AITER_MISS:
        # The message ends in an exclamation mark or a bracket, unless it was cut.
        after = re.sub(r".*[!)]|.*", "", after, count=1)
    if span.kind != FIELDS:
        return field_words.field_words_in(f"{span.before} {after}")
    words = field_words.field_words_in(f"{span.before} {after}", strict=True)
    return words + field_words.adjective_at_end(span.before)


def _with_words(span: Span, words: Sequence[str]) -> Span:
    return replace(span, words=tuple(dict.fromkeys([*span.words, *words])))


def _mention(span: Span, warn: bool) -> Mention:
    operation, is_other = span.operation, False
    text = " ".join([span.operation, *span.words]).strip()
    if span.kind in _OPERATIONS:
        text = f"{span.kind} {text}"
        is_other = span.operation not in _OPERATIONS[span.kind]
    elif span.kind == AITER_MISS and (without_ck := aiter_log.without_ck(text)):
        operation, is_other = without_ck, True
    try:
        problems, split_k = _read(span, warn)
    except InputError as error:
        return Mention(span.line, span.kind, operation, text, error=str(error), other=is_other)
    return Mention(span.line, span.kind, operation, text, tuple(problems), split_k, other=is_other)


def _read(span: Span, warn: bool) -> tuple[Sequence[Problem], int | None]:
    """Return the problems of a span, and the split-K that it asks for."""
    if span.defect:
        raise InputError(span.defect)
    if span.kind == FIELDS:
        return [field_words.read(span.operation, span.words)], None
    if span.kind == AITER_MISS:
        return aiter_log.read_message(span.words[0]).problems, None
    if span.kind == DRIVER:
        return miopen_driver.read(span.operation, span.words), None
    if span.kind == PROFILER:
        problem, split_k = ckprofiler.read(span.operation, span.words, warn)
        return [problem], split_k
    if span.kind == FIND_KEY:
        return [miopen_keys.from_find_key(span.words[0])], None
    conv, fixes_input = miopen_keys.from_perf_key(span.words[0])
    if not fixes_input:
        raise InputError(
            "A strided backward perf-db key does not fix the input size. Give the find-db "
            f"key, which may be {conv}."
        )
    return [conv], None


def _only_span(text: str) -> Span:
    """Find the one problem of a text.

    A command counts before the keys that its output names, and a find-db key before a perf-db key.
    A `#` may be the prompt of root, so what follows one counts where nothing else does.
    """
    found = list(spans(_LINE_END.split(text)))
    found = [span for span in found if not span.why_not_run] or found
    commands = [span for span in found if span.kind not in (FIND_KEY, PERF_KEY)]
    if len(commands) > 1:
        raise InputError(f"This text holds {len(commands)} commands. Give one.")
    if commands:
        return commands[0]
    keys = list(dict.fromkeys([span for span in found if span.kind == FIND_KEY] or found))
    if len(keys) > 1:
        raise InputError(f"This text holds {len(keys)} keys. Give one.")
    if keys:
        return keys[0]
    if damaged_key := re.match(r"\s*(\d+-\d+-[^\s=]*)", text):
        miopen_keys.from_find_key(damaged_key[1])  # This raises the error that names the damage.
    raise InputError(f"{quoted(text)} is not a problem. Give {_FORMS}.")


def _only_mention(text: object, warn: bool) -> Mention:
    """Read the one problem of a text, with every word about it that stands beside it."""
    if not isinstance(text, str) or not text.strip():
        raise InputError(f"The problem is {quoted(text)}. Give {_FORMS}.")
    if len(text) > LONGEST:
        raise InputError(f"A problem has at most {LONGEST:,} characters; this has {len(text):,}.")
    span = _only_span(text)
    words = _words_beside(span)
    # A line that holds nothing but fields belongs to the problem too.
    for line in _LINE_END.split(text):
        if all(map(field_words.is_field_word, line.split())):
            words += field_words.field_words_in(line)
    if span.kind == FIELDS:
        span, words = _with_words(span, words), []
    mention = _mention(span, warn)
    if mention.error:
        raise InputError(mention.error)
    problems = field_words.narrowed(mention.problems, words)
    if span.kind != AITER_MISS:
        problems = prose_claims.narrowed(problems, span.before, span.after)
    return replace(mention, problems=tuple(problems))
