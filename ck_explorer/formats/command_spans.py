"""Where commands and keys begin and end in logs, scripts and prose."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from ck_explorer.formats import aiter_log, ckprofiler, miopen_driver
from ck_explorer.formats.miopen_keys import perf_form
from ck_explorer.formats.plain_text import plain_text
from ck_explorer.io.regex import REWIND

DRIVER, PROFILER, FIELDS = "MIOpenDriver", "ckProfiler", "fields"
FIND_KEY, PERF_KEY = "find-db key", "perf-db key"
AITER_MISS = "aiter's line"
#: The most characters of one problem.
LONGEST = 10_000
_MOST_LINES = 200

_QUOTES = "\"'`“”‘’«»"
_ESCAPE = re.compile(r"[\x1b\\&^]")
# A word processor makes one long dash of `-`, and also of `--`.
_LONG_FLAG, _DASH = re.compile(r"(?<!\S)[‐-―−](?=[a-z]\w)"), re.compile(r"[‐-―−]")
_LIST_COMMA = re.compile(r"""(?<=["']),\s*+(?=["'])""")
_GAP = rf"[\s,{_QUOTES}]"
_BARE = "|".join([*miopen_driver.OPERATIONS, *ckprofiler.OPERATIONS])
_START = re.compile(
    rf"(?i:(?P<program>MIOpenDriver|ckProfiler)(?:\.exe)?){_GAP}++(?P<operation>[A-Za-z]\w*+)"
    rf"|(?<![\w-])(?:(?P<fields>conv|gemm)(?=\s++\w++=)|(?P<bare>{_BARE})(?={_GAP}++[-\d])"
    rf"|(?P<find>(?:\d++-){{3,4}}\d++[xX]\d(?:-?\w{REWIND})*+)"
    rf"|(?P<perf>(?i:{perf_form(2)}|{perf_form(3)})\w++))"
    rf"|(?P<miss>{aiter_log.MISS})"
)
# Few lines of a log hold any of these, and this search is much the quicker.
_HINT = re.compile(r"conv|gemm|miopendriver|ckprofiler|x\d|not found tuned")
# Flags such as `-&` and `-#` are no operators. A newline is one that a JSON string held.
_SHELL_OPERATOR = re.compile(r"\s\d>|[|;<>\n]|(?<![-\\])&|\s#|\\r")
_WORD = re.compile(rf"[^\s,()\[\]{{}}{_QUOTES}]+")
_NUMBER = re.compile(r"-?\d+")
_FLAG = re.compile(r"--?[^\d-]")
_ARGUMENTS = re.compile(r"\s++(?:--?[A-Za-z]|-?\d++\s++-?\d)")
_SEPARATOR = re.compile(rf"[|;&,\t\n{_QUOTES}]")
_MORE_FLAGS = re.compile(r"\s*+(?:-?\w++\s++)?--?[^\s\d-]\w*+(?:[\s=]|$)")
_MORE_NUMBERS = re.compile(rf"\s*+(?:-?\d++\s*+{REWIND})++$")


@dataclass(frozen=True)
class Span:
    """A command's operation and arguments, or a key. `line` counts from 1.

    `cut` is whether the next command follows with nothing to end this one, as after a crash.
    """

    line: int
    kind: str
    operation: str
    words: tuple[str, ...]
    cut: bool = False


def _plain(line: str) -> str:
    if not line.isascii():
        return plain_text(_DASH.sub("-", _LONG_FLAG.sub("--", line)))
    return plain_text(line) if _ESCAPE.search(line) else line


def _continues(held: str, line: str) -> bool:
    """Whether a line is the rest of a command that was wrapped."""
    if held.endswith("\\"):
        return True
    if not (_MORE_FLAGS.match(line) or _MORE_NUMBERS.match(line)) or _START.search(line):
        return False
    starts = [*_START.finditer(held)]
    if not starts or _SHELL_OPERATOR.search(held, starts[-1].end()):
        return False
    kind, waiting = _kind(starts[-1]), miopen_driver.is_flag(held.split()[-1])
    if kind == DRIVER:
        return waiting or line.lstrip().startswith("-")
    return kind == PROFILER and bool(_MORE_NUMBERS.match(line))


def _joined(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """The lines that may hold a problem, each with those that continue it."""
    first, held = 0, ""
    for number, raw in enumerate(lines, start=1):
        if not held and not _HINT.search(raw.lower()):
            continue
        line = _plain(raw.rstrip()).rstrip()
        if held and len(held) < LONGEST and number - first < _MOST_LINES and _continues(held, line):
            held = held.removesuffix("\\") + " " + line
            continue
        if held:
            yield first, held
        first, held = number, line if _HINT.search(line.lower()) else ""
    if held:
        yield first, held


def _kind(start: re.Match[str]) -> str:
    if start["program"]:
        return DRIVER if start["program"].lower() == DRIVER.lower() else PROFILER
    if start["miss"]:
        return AITER_MISS
    if start["bare"]:
        return DRIVER if start["bare"] in miopen_driver.OPERATIONS else PROFILER
    return FIELDS if start["fields"] else FIND_KEY if start["find"] else PERF_KEY


def _is_start(found: re.Match[str]) -> bool:
    """Not a program that prose only names, nor the `conv` of `-m conv`."""
    text = found.string
    if found["bare"] in ("conv", "gemm"):
        return not re.search(r"\w", text[max(found.start() - 8, 0) : found.start()])
    if operation := found["operation"]:
        known = operation in miopen_driver.OPERATIONS or operation in ckprofiler.OPERATIONS
        return known or bool(_ARGUMENTS.match(text, found.end()))
    return True


@lru_cache(maxsize=4096)
def _arguments(kind: str, text: str) -> tuple[str, ...]:
    """The words up to a shell operator, less any prose after the last argument.

    Where such prose could be a damaged argument, it stays, and the command's reader refuses it.
    """
    text = _LIST_COMMA.sub(" ", _SHELL_OPERATOR.split(text, maxsplit=1)[0])
    found = [*_WORD.finditer(text)]
    words = [re.sub(r"(?<=[^\W_])[.:!?*_~]+$", "", each[0].replace("\\", "")) for each in found]
    count = 0
    while count < len(words):
        word = words[count]
        if kind == DRIVER and _FLAG.match(word):
            count += 1 if "=" in word else 2
        elif (kind == FIELDS and "=" in word) or (
            kind == PROFILER and re.fullmatch(r"-?\d+|all|--instance|--list-instances", word)
        ):
            count += 1
        else:
            break
    rest = words[count:]
    if not rest or not count:
        return tuple(words)
    apart = text[found[count - 1].end() : found[count].start()].strip(" ") != ""
    if kind == DRIVER:
        lost_dash = any(miopen_driver.is_flag(dash + rest[0]) for dash in ("-", "--"))
        stray = rest[0].isdigit() or (lost_dash and len(rest) == 2)
        damaged = any(map(miopen_driver.is_flag, rest)) or (stray and not apart)
    elif kind == FIELDS:
        damaged = not apart and (rest[0].isdigit() or any("=" in word for word in rest))
    else:
        damaged = not apart and len(rest) > 2 and all(map(_NUMBER.fullmatch, rest[1:]))
    return tuple(words if damaged else words[:count])


def spans(lines: Iterable[str]) -> Iterator[Span]:
    """Every command and key, in order. The time is linear in the length of the text."""
    for number, line in _joined(lines):
        starts: list[re.Match[str] | None] = [*filter(_is_start, _START.finditer(line))]
        for start, following in pairwise([*starts, None]):
            assert start is not None
            if (kind := _kind(start)) in (FIND_KEY, PERF_KEY):
                yield Span(number, kind, "", (start[0][:LONGEST],))
                continue
            text = line[start.end() : following.start() if following else None]
            if kind == AITER_MISS:
                yield Span(number, kind, "", (" ".join(text[:LONGEST].split()),))
                continue
            operation = start["operation"] or start["bare"] or start["fields"]
            words = _arguments(kind, text[:LONGEST])
            commands = following and {kind, _kind(following)} <= {DRIVER, PROFILER}
            yield Span(
                number, kind, operation, words, bool(commands and not _SEPARATOR.search(text))
            )
