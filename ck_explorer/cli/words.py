"""Which words of a command or a magic are its options, its filters, and pasted text."""

import os
import re
import shlex
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields

import ck_explorer as ckx
from ck_explorer.io.errors import InputError, quoted, unknown

_WORD = re.compile(r"""(--[\w-]++=)?(?:"([^"]*+)"|'([^']*+)')(?!\S)|\S++""")
# A name such as HIP_VISIBLE_DEVICES is an environment variable before a pasted command.
_FILTER = re.compile(r"(?![A-Z0-9]++_[A-Z0-9_]*+=)[A-Za-z][\w-]*+=[\w,.+/ '\"-]*+")
_OPTION = re.compile(r"--?[A-Za-z][\w.-]*+(?:=.*)?")
_PROFILER_FLAGS = ("--instance", "--list-instances")
_PROBLEM_CLASSES = {"gemm": "GemmProblem", "conv": "ConvProblem", "moe": "MoeProblem"}
_SPELLED_PROBLEM = re.compile(rf"\b(?:{'|'.join(_PROBLEM_CLASSES)})\s+(?=\w+=)")
_STRAY_FIELDS = (
    re.compile(r"\b(?:data[_-]type|dtype)=\w+"),
    re.compile(r"\blayout=[RCrc]{3}\b"),
)


def pasted_words(line: str) -> list[str]:
    """Split a line as a shell does, except that a backslash and an unpaired quote are just text.

    >>> pasted_words('''--kernel="A<1, 2>" didn't 'run here' ''')
    ['--kernel=A<1, 2>', "didn't", 'run here']
    """
    words = []
    for word in _WORD.finditer(line):
        is_quoted = word.lastindex is not None
        words.append("".join(word.groups("")) if is_quoted else word[0])
    return words


def path_words(line: str) -> list[str]:
    r"""Split a line as a shell does, but keep the backslashes of a Windows path.

    >>> print(*path_words(r"C:\Users\me\run.log 'my runs' our\ runs"), sep="|")
    C:\Users\me\run.log|my runs|our runs
    """
    splitter = shlex.shlex(line.replace("\\ ", "' '"), posix=True)
    splitter.whitespace_split = True
    splitter.escape = splitter.commenters = ""
    try:
        return list(splitter)
    except ValueError as error:
        raise InputError(f"{error} in {quoted(line)}.") from None


def is_option(word: str) -> bool:
    return bool(_OPTION.fullmatch(word))


def split_off_options(
    words: Sequence[str], value_counts: Mapping[str, object], has_filters: bool
) -> tuple[list[str], list[str]]:
    """Return the known options with their values, wherever they stand, and the other words.

    `value_counts` has each option's `nargs`. If the command has filters, one ends a list of values.
    """
    options: list[str] = []
    others: list[str] = []
    remaining = deque(words)

    def next_is_a_further_value() -> bool:
        if not remaining or remaining[0] == "--" or is_option(remaining[0]):
            return False
        return not (has_filters and _FILTER.fullmatch(remaining[0]))

    while remaining:
        word = remaining.popleft()
        if word == "--":
            return options, [*others, word, *remaining]
        name, equals, value = word.partition("=")
        # A word processor makes one long dash of `--`.
        name = re.sub("^[–—]", "--", name.replace("_", "-"))
        if name not in value_counts:
            is_short_option_with_value = value_counts.get(word[:2], 0) != 0  # As in -oFILE.
            if is_short_option_with_value:
                options.append(word)
            else:
                others.append(word)
        elif equals or value_counts[name] == 0:
            options.append(name + equals + value)
        elif not remaining or is_option(remaining[0]):
            raise InputError(f"{name} needs a value.")
        else:
            options += [name, remaining.popleft()]
            while value_counts[name] == "+" and next_is_a_further_value():
                options.append(remaining.popleft())
    return options, others


def refuse_unknown_options(words: Sequence[str], valid: Iterable[str], pasted: bool) -> list[str]:
    """Return the words without `--`. An option before that is an error, unless it was pasted."""
    end = words.index("--") if "--" in words else len(words)
    text_has_begun = in_driver_command = False
    for word in words[:end]:
        name = word.partition("=")[0]
        was_pasted = pasted and text_has_begun
        if is_option(word) and not (was_pasted and _is_pasted_flag(name, in_driver_command)):
            raise unknown("option", name, (each for each in valid if each.startswith("--")))
        if not _FILTER.fullmatch(word):
            text_has_begun = True
        if re.fullmatch(r"conv\w*", word):
            in_driver_command = True
    return [*words[:end], *words[end + 1 :]]


def _is_pasted_flag(name: str, in_driver_command: bool) -> bool:
    """Tell whether this flag can be one of a pasted MIOpenDriver or ckProfiler command."""
    from ck_explorer.formats.miopen_driver import is_flag

    if not name.startswith("--") or name in _PROFILER_FLAGS:
        return True
    return in_driver_command and is_flag(name)


def text_and_filters(words: Sequence[str]) -> tuple[str | None, list[str]]:
    """Separate pasted text from the filters before and after it. Quoted text is the whole text.

    >>> text_and_filters("tile_m=32 gemm m=8 n=8 k=8 data_type=bf16 tile_n=64".split())
    ('gemm m=8 n=8 k=8 data_type=bf16', ['tile_m=32', 'tile_n=64'])
    """
    from ck_explorer.reflect.columns import COLUMNS

    field_places = _places_of_problem_fields(words)
    text_places = [
        place
        for place, word in enumerate(words)
        if place in field_places or not _FILTER.fullmatch(word) or os.path.isfile(word)  # noqa: PTH113
    ]
    if not text_places:
        return None, _unquoted(words)
    first = text_places[0]
    is_quoted = len(words[first].split()) > 1
    last = first if is_quoted else text_places[-1]
    for place in range(first, last):
        if place not in text_places and words[place].partition("=")[0] in (*COLUMNS, "layout"):
            raise InputError(
                f"The filter {quoted(words[place])} stands inside the text. Put it before or "
                "after, and write it with no spaces, like data_type=fp16,bf16."
            )
    return " ".join(words[first : last + 1]), _unquoted([*words[:first], *words[last + 1 :]])


def _unquoted(words: Iterable[str]) -> list[str]:
    return [re.sub("[\"']", "", word) for word in words]


def _places_of_problem_fields(words: Sequence[str]) -> set[int]:
    """Find `m=32` and its kin, which belong to the `gemm`, `conv` or `moe` before them."""
    places = set()
    names: set[str] = set()
    for place, word in enumerate(words):
        if word in _PROBLEM_CLASSES:
            names = {each.name for each in fields(getattr(ckx, _PROBLEM_CLASSES[word]))}
        elif "=" not in word:
            names = set()
        elif word.partition("=")[0].lower() in names:
            places.add(place)
    return places


def with_stray_fields(problem: str, filters: Sequence[str]) -> tuple[str, list[str]]:
    """Move a filter on one data type or GEMM layout into a spelled-out problem that states none.

    Left as a filter, it would remove every instance of the default that is asked about.

    >>> with_stray_fields("gemm m=8 n=8 k=8", ["dtype=bf16", "tile_m=32"])
    ('gemm dtype=bf16 m=8 n=8 k=8', ['tile_m=32'])
    """
    head = _SPELLED_PROBLEM.search(problem)
    remaining = list(filters)
    if not head:
        return problem, remaining
    for field in _STRAY_FIELDS:
        words = [word for word in remaining if field.fullmatch(word)]
        if len(words) == 1 and not field.search(problem):
            problem = f"{problem[: head.end()]}{words[0].replace('-', '_')} {problem[head.end() :]}"
            remaining.remove(words[0])
    return problem, remaining


def typed_filter(words: Iterable[str]) -> dict[str, str | list[str]]:
    """Turn typed filters into the arguments of `Catalog.filter`.

    >>> typed_filter(["data_type=fp16,bf16", "tile_m=128"])
    {'data_type': ['fp16', 'bf16'], 'tile_m': '128'}
    """
    columns: dict[str, list[str]] = {}
    for word in words:
        name, _, values = word.partition("=")
        if not name or not values:
            raise InputError(f"{quoted(word)} is no filter. Write it like data_type=fp16,bf16.")
        columns.setdefault(name.replace("-", "_"), []).extend(filter(None, values.split(",")))
    return {name: values[0] if len(values) == 1 else values for name, values in columns.items()}
