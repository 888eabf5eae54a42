"""The parts that generated names are made of, and the reading of a name by a list of them.

Generators add, drop and reorder words from one version to the next, so a word is known by its
spelling wherever it stands. A bare list of numbers is known only by its turn.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache

from ck_explorer.reflect.spelling import Arg, compose, value_of

Values = dict[str, Arg]
_LIST = r"\d+(?:x\d+)*"
#: Fields that are 0 or 1. Any other number is a size, which is never 0.
_SWITCH = re.compile("kPad[MNK]|TransposeC|Use.*|Double.*|Tiled.*|Persistent|Preshuffle")


@dataclass(frozen=True)
class Part:
    """One or more words of a name, and how they become fields."""

    #: It spans whole words between underscores, in any letter case.
    pattern: str
    #: None where the words are this part's, but not in a form that is known.
    read: Callable[[re.Match[str]], Values | None]
    #: Whether it is a bare list, which is known only by its turn.
    is_positional: bool = False


def word(name: str, pattern: str, spell: Callable[[str], Arg] = str.lower) -> Part:
    """Read one field, whose value is the pattern's group or else the whole word."""
    return Part(pattern, lambda found: {name: spell(found[found.lastindex or 0])})


def number(name: str, pattern: str) -> Part:
    """Read one number, for which `#` stands in the pattern."""
    return word(name, pattern.replace("#", r"(\d{1,7})"), value_of)


def bit(name: str, before: str) -> Part:
    """Read a switch that is written as 0 or 1 after a word."""
    return word(name, f"{before}([01])", lambda digit: digit == "1")


def flag(name: str, spelling: str) -> Part:
    """Read a switch that is true where its word stands, and false with an `n` in front."""
    return Part(f"(n?)(?:{spelling})", lambda found: {name: not found[1]})


def choice(name: str, none: str, others: str) -> Part:
    """Read one of several words. The word `none` gives the value "no"."""
    return Part(f"({none})|{others}", lambda found: {name: "no" if found[1] else found[0].lower()})


def shape(name: str, letter: str, *counts: int, least: int = 1) -> Part:
    """Read one field with a list, such as `r4x1x1`."""

    def read(found: re.Match[str]) -> Values | None:
        given = _numbers(found[1])
        fits = len(given) in counts and min(given) >= least
        return {name: compose("Seq", given)} if fits else None

    return Part(f"{letter}({_LIST})", read)


def sequence(name: str, *counts: int) -> Part:
    """Read one field with a bare list."""
    return replace(shape(name, "", *counts), is_positional=True)


def sizes(names: str) -> Part:
    """Read a bare list with a field for each number. `-` marks one that repeats another."""
    return Part(_LIST, lambda found: named(names, found[0]), is_positional=True)


def keyed(pattern: str, names: str) -> Part:
    """Read numbers that follow a word. `#` stands for a list, and `|` parts the lists' names."""

    def read(found: re.Match[str]) -> Values | None:
        values: Values = {}
        for fields in map(named, names.split("|"), found.groups()):
            if fields is None:
                return None
            values |= fields
        return values

    return Part(pattern.replace("#", f"({_LIST})"), read)


def named(names: str, text: str) -> Values | None:
    """Give the numbers of a list these names. None if their count or one of them is impossible."""
    given = _numbers(text)
    if len(given) != len(names.split()):
        return None
    values: Values = {}
    for name, value in zip(names.split(), given, strict=True):
        is_switch = bool(_SWITCH.fullmatch(name))
        is_possible = value <= 1 if is_switch else value != 0
        if name != "-" and not is_possible:
            return None
        values[name] = bool(value) if is_switch else value
    values.pop("-", None)
    return values


def _numbers(text: str) -> tuple[int, ...]:
    """Read a list. The result is empty if one of its numbers is too large for a size."""
    given = text.lower().split("x")
    return tuple(map(int, given)) if max(map(len, given)) <= 6 else ()


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(f"(?:{pattern})(?![^_])", re.I | re.A)


def _is_spare(found: re.Match[str], left: Sequence[Part]) -> bool:
    """Tell whether the lists after this one are enough for the parts that are still to be read."""
    later = found.string[found.end() :].split("_")
    lists = sum(bool(_compiled(_LIST).match(one)) for one in later)
    return lists >= sum(part.is_positional for part in left)


def read_parts(text: str, parts: Sequence[Part]) -> tuple[Values, list[str]]:
    """Return the fields of a name, and its unknown words. Each part is read at most once.

    >>> read_parts("64x32_turbo_nlse", [flag("kStoreLSE", "lse"), sizes("M N")])
    ({'M': 64, 'N': 32, 'kStoreLSE': False}, ['turbo'])
    """
    values: Values = {}
    unknown, left, position = [], list(parts), 0
    while position < len(text):
        for at, part in enumerate(left):
            if found := _compiled(part.pattern).match(text, position):
                words, fields = found[0], part.read(found)
                if fields is not None or not (part.is_positional and _is_spare(found, left)):
                    del left[at]
                break
        else:
            words, fields = text[position:].partition("_")[0], None
        if fields is not None and all(values.get(name, v) == v for name, v in fields.items()):
            values |= fields
        elif words:
            unknown.append(words)
        position += len(words) + 1
    return values, unknown
