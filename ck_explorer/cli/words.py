"""Which words of a command or a magic are its options, its filters, and pasted text."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields

from ck_explorer.io.errors import InputError, quoted, unknown

_WORD = re.compile(r"""(--[\w-]++=)?(?:"([^"]*+)"|'([^']*+)')(?!\S)|\S++""")
# A name such as HIP_VISIBLE_DEVICES is an environment variable before a pasted command.
_FILTER = re.compile(r"(?![A-Z0-9]++_[A-Z0-9_]*+=)[A-Za-z][\w-]*+=[\w,.+/ '\"-]*+")
_OPTION = re.compile(r"--?[A-Za-z][\w.-]*+(?:=.*)?")
_PROFILER_FLAGS = ("--instance", "--list-instances")


def pasted_words(line: str) -> list[str]:
    """As a shell splits a line, but a backslash and an unpaired quote are just text.

    >>> pasted_words('''--kernel="A<1, 2>" didn't 'run here' ''')
    ['--kernel=A<1, 2>', "didn't", 'run here']
    """
    return [
        (each[1] or "") + (each[2] or each[3] or "") if each.lastindex else each[0]
        for each in _WORD.finditer(line)
    ]


def is_option(word: str) -> bool:
    return bool(_OPTION.fullmatch(word))


def options_apart(
    words: Sequence[str], counts: Mapping[str, object], filters: bool
) -> tuple[list[str], list[str]]:
    """The options in `counts` with their values, wherever they stand, and the other words.

    `counts` has each option's `nargs`. Where there are `filters`, one ends a list of values.
    """
    options, others, left = list[str](), list[str](), list(reversed(words))
    while left:
        name, equals, value = (word := left.pop()).partition("=")
        # A word processor makes one long dash of `--`.
        name = re.sub("^[–—]", "--", name.replace("_", "-"))
        if word == "--":
            return options, [*others, word, *reversed(left)]
        if name not in counts:
            is_joined = counts.get(word[:2], 0) != 0
            (options if is_joined else others).append(word)
        elif equals or counts[name] == 0:
            options.append(name + equals + value)
        elif not left or is_option(left[-1]):
            raise InputError(f"{name} needs a value.")
        else:
            options += [name, left.pop()]
            while counts[name] == "+" and left and not is_option(left[-1]):
                if left[-1] == "--" or (filters and _FILTER.fullmatch(left[-1])):
                    break
                options.append(left.pop())
    return options, others


def without_options(words: Sequence[str], valid: Iterable[str], pasted: bool) -> list[str]:
    """The words, of which none before `--` may be an option, unless `pasted` text owns it."""
    end = words.index("--") if "--" in words else len(words)
    has_begun = in_driver = False
    for word in words[:end]:
        name = word.partition("=")[0]
        if is_option(word) and not (pasted and has_begun and _is_pasted_flag(name, in_driver)):
            raise unknown("option", name, (each for each in valid if each.startswith("--")))
        has_begun |= not _FILTER.fullmatch(word)
        in_driver |= bool(re.fullmatch(r"conv\w*", word))
    return [*words[:end], *words[end + 1 :]]


def _is_pasted_flag(name: str, in_driver: bool) -> bool:
    from ck_explorer.formats.miopen_driver import is_flag

    return not name.startswith("--") or name in _PROFILER_FLAGS or (in_driver and is_flag(name))


def text_and_filters(words: Sequence[str]) -> tuple[str | None, list[str]]:
    """Filters stand before or after the text. Text in quotes is all the text that there is.

    >>> text_and_filters("tile_m=32 gemm m=8 n=8 k=8 data_type=bf16 tile_n=64".split())
    ('gemm m=8 n=8 k=8 data_type=bf16', ['tile_m=32', 'tile_n=64'])
    """
    from ck_explorer.reflect.columns import COLUMNS

    own = _problem_fields(words)
    places = [
        at
        for at, word in enumerate(words)
        if at in own or not _FILTER.fullmatch(word) or os.path.isfile(word)  # noqa: PTH113
    ]
    first = places[0] if places else len(words)
    last = places[-1] if places and len(words[first].split()) < 2 else first
    for word in (words[at] for at in sorted({*range(first, last)} - {*places})):
        if word.partition("=")[0] in (*COLUMNS, "layout"):
            raise InputError(
                f"The filter {quoted(word)} stands inside the text. Put it before or after, and "
                "write it with no spaces, like data_type=fp16,bf16."
            )
    filters = [re.sub("[\"']", "", word) for word in (*words[:first], *words[last + 1 :])]
    return " ".join(words[first : last + 1]) if places else None, filters


def _problem_fields(words: Sequence[str]) -> set[int]:
    """The places of `m=32` and its kin, after `gemm` or `conv`."""
    from ck_explorer.formats.problems import ConvProblem, GemmProblem

    found, names = set(), set[str]()
    for at, word in enumerate(words):
        if word in ("gemm", "conv"):
            names = {each.name for each in fields(GemmProblem if word == "gemm" else ConvProblem)}
        elif "=" not in word:
            names = set()
        elif word.partition("=")[0].lower() in names:
            found.add(at)
    return found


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
