"""Where commands and keys begin and end in logs, scripts and prose.

`spans` works in three steps. It joins each wrapped command into one line, finds where every command
or key starts on that line, and takes the words after each start as its arguments. Prose after the
last argument is cut off, unless it could be a damaged argument. Then it stays among the words, and
the command's reader refuses it.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from ck_explorer.formats import aiter_log, ckprofiler, miopen_driver
from ck_explorer.formats.field_words import is_field_word
from ck_explorer.formats.miopen_keys import perf_form
from ck_explorer.formats.plain_text import plain_text
from ck_explorer.io.regex import REWIND

DRIVER, PROFILER, FIELDS = "MIOpenDriver", "ckProfiler", "fields"
FIND_KEY, PERF_KEY = "find-db key", "perf-db key"
AITER_MISS = "aiter's line"
#: One problem has at most this many characters.
LONGEST = 10_000
_MOST_LINES = 200
#: MIOpen's tag is at most this many characters before the command that it logs.
_LONGEST_PREFIX = 300

_QUOTES = "\"'`“”‘’«»"
_ESCAPE = re.compile(r"[\x1b\\&^]")
# A word processor makes one long dash of `-`, and also of `--`.
_LONG_FLAG = re.compile(r"(?<!\S)[‐-―−](?=[a-z]\w)")
_DASH = re.compile(r"[‐-―−]")
_LIST_COMMA = re.compile(r"""(?<=["']),\s*+(?=["'])""")
_GAP = rf"[\s,{_QUOTES}]"
_OPERATIONS = {*miopen_driver.OPERATIONS, *ckprofiler.OPERATIONS}
_OPERATION = "|".join([*miopen_driver.OPERATIONS, *ckprofiler.OPERATIONS])
# A GEMM's sizes with no operation before them, such as aiter's `M:24, N:3584, K:7168`.
_SHAPE = r"(?i:(?:b[:=] ?\d++,? ?)?m[:=] ?\d++,? ?n[:=] ?\d++,? ?k[:=] ?\d)"
_START = re.compile(
    rf"(?i:(?P<program>MIOpenDriver|ckProfiler)(?:\.exe)?){_GAP}++(?P<operation>[A-Za-z$]\w*+)"
    rf"|(?<![\w-])(?:(?P<fields>conv|gemm|moe)(?=\s++(?:\w++\s++){{0,4}}\w++=)"
    rf"|(?P<bare>{_OPERATION})(?={_GAP}++[-\d])"
    rf"|(?P<find>(?:\d++-){{3,4}}\d++[xX]\d(?:-?\w{REWIND})*+)"
    rf"|(?P<perf>(?i:{perf_form(2)}|{perf_form(3)})\w++))"
    rf"|(?P<miss>{aiter_log.MISS})"
    rf"|^[\s{_QUOTES}]*+(?P<shape>(?:gemm\s++)?)(?={_SHAPE})"
)
# Few lines of a log hold any of these, and this search is much quicker than the one above.
_HINT = re.compile(rf"conv|gemm|moe|miopendriver|ckprofiler|x\d|k[:=] ?\d|{aiter_log.HINT}")
# Flags such as `-&` and `-#` are no operators. A newline is one that a JSON string held.
_SHELL_OPERATOR = re.compile(r"\s\d>|[|;<>\n]|(?<![-\\])&|\s#|\\r")
_SHELL_VARIABLE = re.compile(r"(?<![-\w])(?:\$[{(]?[A-Za-z_@*\d]\w*+[})]?|%[A-Za-z_]\w*+%)")
# Docker's build log starts its lines with `#12`.
_COMMENT = re.compile(r"^\s*+(?://|::|@?(?i:rem)\s)|(?<!\S)#(?!\d)")
# The text of an `echo` or `printf` ends at an operator outside quotes. A pipe may then run it.
_ECHO = re.compile(
    r"(?:^|[;&|({]|\b(?:do|then|else)\s)[\s+@]{0,80}+(?i:echo|printf)\s"
    rf"""(?P<printed>(?:"[^"]*+"|'[^']*+'|[^;&|]{REWIND})*+)"""
    r"(?P<run>\|\s*+(?:\S*/)?(?:(?:ba|z)?sh|xargs|parallel|ssh|sbatch)\b)?"
)
_SUBSTITUTION = re.compile(r"\$\([^)]*+|`[^`]*+`?")
_WORD = re.compile(rf"[^\s,()\[\]{{}}{_QUOTES}]+")
_FINAL_PUNCTUATION = re.compile(r"(?<=[^\W_])[.:!?*_~]+$")
_NUMBER = re.compile(r"-?\d+")
_FLAG = re.compile(r"--?[^\d-]")
_ONLY_FLAGS = re.compile(r"(?: --?[A-Za-z]\w* [A-Za-z0-9]+)+")
_PROFILER_ARGUMENT = re.compile(r"-?\d+|all|--instance|--list-instances")
# After a problem's fields, only these verbs, a time or a kernel's name begin a remark. Any other
# word may be a mistyped field.
_REMARK = re.compile(
    r"took|takes|ran|runs|is|was|fails|failed|hangs|\d++\.\d++"
    r"|(?:Device|_Z)\w++|\w+_[a-z]?\d++x\d++x\d\w*+"
)
_ARGUMENTS = re.compile(r"\s++(?:--?[A-Za-z]|-?\d++\s++-?\d)")
_SEPARATOR = re.compile(rf"[|;&,\t\n{_QUOTES}]")
_LAST_DIVIDER = re.compile(r"[;|&][^;|&]*+$")
_MORE_FLAGS = re.compile(r"\s*+(?:-?\w++\s++)?(?P<flag>--?[^\s\d-]\w*+)(?:[\s=]|$)")
_MORE_NUMBERS = re.compile(rf"\s*+(?:-?\d++\s*+{REWIND})++$")


@dataclass(frozen=True)
class Span:
    """A command's operation and arguments, or a key. Equal spans state the same problem."""

    kind: str
    operation: str
    words: tuple[str, ...]
    #: Why the words are not the whole command, if they are not.
    defect: str = ""
    #: The number of the line where it starts, counted from 1.
    line: int = field(default=0, compare=False)
    #: Its own text before and after the operation. That ends where another problem's begins.
    before: str = field(default="", compare=False)
    after: str = field(default="", compare=False)
    #: Why a script would not run it, if it would not.
    why_not_run: str = field(default="", compare=False)


def _plain(line: str) -> str:
    if not line.isascii():
        return plain_text(_DASH.sub("-", _LONG_FLAG.sub("--", line)))
    return plain_text(line) if _ESCAPE.search(line) else line


def _is_start(found: re.Match[str]) -> bool:
    """Rule out a program that prose only names, and the `conv` of `-m conv`."""
    text = found.string
    if found["bare"] in ("conv", "gemm"):
        return not re.search(r"\w", text[max(found.start() - 8, 0) : found.start()])
    if found["operation"]:
        return found["operation"] in _OPERATIONS or bool(_ARGUMENTS.match(text, found.end()))
    return True


def _starts(line: str) -> list[re.Match[str]]:
    return [found for found in _START.finditer(line) if _is_start(found)]


def _kind(start: re.Match[str]) -> str:
    if start["program"]:
        return DRIVER if start["program"].lower() == DRIVER.lower() else PROFILER
    if start["miss"]:
        return AITER_MISS
    if start["bare"]:
        return DRIVER if start["bare"] in miopen_driver.OPERATIONS else PROFILER
    if start["find"]:
        return FIND_KEY
    return PERF_KEY if start["perf"] else FIELDS


def _continues(command: str, line: str) -> bool:
    """Tell whether a line is the rest of a command that was wrapped."""
    if command.endswith("\\"):
        return True
    more_flags, more_numbers = _MORE_FLAGS.match(line), _MORE_NUMBERS.match(line)
    if not more_flags and not more_numbers:
        return False
    starts = _starts(command)
    if not starts or _SHELL_OPERATOR.search(command, starts[-1].end()):
        return False
    if len(_starts(f"{command} {line.lstrip()}")) > len(starts):
        return False
    kind = _kind(starts[-1])
    if kind != DRIVER:
        return kind == PROFILER and bool(more_numbers)
    if miopen_driver.is_flag(command.split()[-1]) or line.lstrip().startswith("-"):
        return True
    # A terminal wraps within a number too. Joined, the two halves make the command an error.
    return bool(more_flags and line[0].isdigit() and miopen_driver.is_flag(more_flags["flag"]))


def _joined(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Yield the lines that may hold a problem, each with those that continue it, and its number."""
    first, command = 0, ""
    for number, raw in enumerate(lines, start=1):
        if not command and not _HINT.search(raw.lower()):
            continue
        line = _plain(raw.rstrip()).rstrip()
        has_room = len(command) < LONGEST and number - first < _MOST_LINES
        if command and has_room and _continues(command, line):
            command = command.removesuffix("\\") + " " + line
            continue
        if command:
            yield first, command
        first = number
        command = line if _HINT.search(line.lower()) else ""
    if command:
        yield first, command


def _is_argument(kind: str, word: str) -> bool:
    if kind == DRIVER:
        return bool(_FLAG.match(word))
    if kind == PROFILER:
        return bool(_PROFILER_ARGUMENT.fullmatch(word))
    return "=" in word or is_field_word(word)


def _count_arguments(kind: str, words: Sequence[str]) -> int:
    """Count the words at the start that have the form of arguments, with the values of flags."""
    count = 0
    while count < len(words) and _is_argument(kind, words[count]):
        takes_next_word = kind == DRIVER and "=" not in words[count]
        count += 2 if takes_next_word else 1
    return count


def _could_be_arguments(kind: str, rest: Sequence[str], gap: str) -> bool:
    """Tell damaged arguments from prose. `gap` is the punctuation that precedes these words."""
    if kind == DRIVER:
        lost_dash = any(miopen_driver.is_flag(dashes + rest[0]) for dashes in ("-", "--"))
        is_stray = rest[0].isdigit() or rest in (["-"], ["--"]) or (lost_dash and len(rest) == 2)
        return any(map(miopen_driver.is_flag, rest)) or (is_stray and not gap)
    if kind == FIELDS:
        if rest[0].isdigit():
            return gap != "\t"
        return gap in ("", ",", "(") and not _REMARK.fullmatch(rest[0])
    return not gap and len(rest) > 2 and all(map(_NUMBER.fullmatch, rest[1:]))


@lru_cache(maxsize=4096)
def _arguments(kind: str, text: str) -> tuple[str, ...]:
    """Return the words up to a shell operator, less any prose after the last argument."""
    if kind == DRIVER and _ONLY_FLAGS.fullmatch(text):
        return tuple(text.split())  # Most commands are so, and need none of the slower steps.
    text = _LIST_COMMA.sub(" ", _SHELL_OPERATOR.split(text, maxsplit=1)[0])
    words = _WORD.findall(text.replace("\\", ""))
    words = [word if word[-1].isalnum() else _FINAL_PUNCTUATION.sub("", word) for word in words]
    count = _count_arguments(kind, words)
    if count == 0 or count >= len(words):
        return tuple(words)
    places = list(_WORD.finditer(text.replace("\\", "")))
    gap = places[0].string[places[count - 1].end() : places[count].start()].strip(" ")
    return tuple(words if _could_be_arguments(kind, words[count:], gap) else words[:count])


def _defect(start: re.Match[str], words: Sequence[str], text: str, next_kind: str | None) -> str:
    """Say why a command's `words`, which are those of `text`, cannot be all that it had."""
    if next_kind in (DRIVER, PROFILER) and not _SEPARATOR.search(text):
        return "The command is cut short: the next one begins on the same line."
    if "$" in text or "%" in text:
        variable = _SHELL_VARIABLE.search(_SHELL_OPERATOR.split(text, maxsplit=1)[0])
        if variable:
            return f"The command uses the shell variable {variable[0]}. Write its value out."
    is_convolution = (start["operation"] or start["bare"]) in miopen_driver.OPERATIONS
    if is_convolution and not miopen_driver.has_direction(words):
        if "[LogCmd" in start.string[max(start.start() - _LONGEST_PREFIX, 0) : start.start()]:
            return "The command is cut short: MIOpen logs every convolution with -F."
        if "..." in text:
            return "The command is cut short: it has an ellipsis, and no -F."
    return ""


def _operation_and_words(start: re.Match[str], kind: str, text: str) -> tuple[str, tuple[str, ...]]:
    if kind in (FIND_KEY, PERF_KEY):
        return "", (start[0][:LONGEST],)
    if kind == AITER_MISS:
        return "", (" ".join(text.split()),)
    if start["shape"] is not None:
        return "gemm", _arguments(kind, re.sub(r"(?<=\w): ?", "=", text))
    return start["operation"] or start["bare"] or start["fields"], _arguments(kind, text)


def _printed_places(line: str) -> set[int]:
    """Find the places in a line whose text a shell only prints. What is in `$(...)` is run."""
    places: set[int] = set()
    lowered = line.lower()
    if "echo" not in lowered and "printf" not in lowered:
        return places
    for echo in _ECHO.finditer(line, 0, LONGEST):
        if not echo["run"]:
            places.update(range(*echo.span("printed")))
            for substitution in _SUBSTITUTION.finditer(line, *echo.span("printed")):
                places.difference_update(range(*substitution.span()))
    return places


def _spans_of_line(line: str, number: int) -> Iterator[Span]:
    starts = _starts(line)
    if not starts:
        return
    comment = _COMMENT.search(line) if "#" in line else _COMMENT.match(line)
    printed = _printed_places(line)
    before = line[: starts[0].start()][-LONGEST:]
    for start, following in zip(starts, [*starts[1:], None], strict=True):
        kind = _kind(start)
        text = line[start.end() : following.start() if following else None][:LONGEST]
        operation, words = _operation_and_words(start, kind, text)
        defect = ""
        if kind in (DRIVER, PROFILER):
            defect = _defect(start, words, text, _kind(following) if following else None)
        # Between two problems, what follows the last `;`, `|` or `&` belongs to the second.
        divided = _LAST_DIVIDER.search(text) if following else None
        after = text[: divided.start()] if divided else text
        why_not_run = ""
        if comment and comment.end() <= start.start():
            why_not_run = "The line is commented out."
        elif start.start() in printed:
            why_not_run = "The line only prints the command."
        yield Span(kind, operation, words, defect, number, before, after, why_not_run)
        before = divided[0] if divided else ""


def spans(lines: Iterable[str]) -> Iterator[Span]:
    """Yield every command and key, in order. The time is linear in the length of the text."""
    for number, line in _joined(lines):
        yield from _spans_of_line(line, number)
