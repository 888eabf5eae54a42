"""Problems written as their fields, such as `gemm m=32 n=512 k=7168 bf16`.

A word states a field as `name=value`, or by a value that only one field can have, such as `bf16`,
`NHWC` or `forward`. No such word is dropped: it sets its field, or it must agree with the command
or key that it stands beside.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import MISSING, fields, replace
from typing import Any

from ck_explorer.io.errors import InputError, quoted, unknown
from ck_explorer.model.enums import fold
from ck_explorer.model.problem_fields import element_type
from ck_explorer.model.problems import (
    GEMM_VARIANTS,
    MOE_ACTIVATIONS,
    MOE_VARIANTS,
    ConvProblem,
    GemmProblem,
    MoeProblem,
    Problem,
    types_of,
)

_CLASSES: dict[str, type[Problem]] = {"conv": ConvProblem, "gemm": GemmProblem, "moe": MoeProblem}
_ALIASES = {"dtype": "data_type", "b": "batch"}
_FIELD_NAMES = {field.name for kind in _CLASSES.values() for field in fields(kind)} | {*_ALIASES}
#: Each field's values that need no name. Words of ordinary prose, such as `half`, are not here.
_BARE_VALUES = {
    "data_type": (
        r"(?:torch\.)?(?:(?:fp|f|bf|bfp|tf|float|bfloat)(?:4|8|16|32|64)(?:_e\dm\d\w*)?"
        r"|(?:int|s|i|u)8|int4)"
    ),
    "layout": r"[rc]{3}|n(?:d?hw)g?c|ng?c(?:d?hw)|gn(?:d?hw)c|gnc(?:d?hw)|nwgc|gnwc|ngcw",
    "direction": r"forward|fwd|bwd|wrw|(?:backward|bwd)[_-](?:data|weights?)",
    "variant": "|".join([*GEMM_VARIANTS, *MOE_VARIANTS]),
    "activation": "|".join(name for name in MOE_ACTIVATIONS if name != "no"),
}
_BARE_VALUE = re.compile(
    "|".join(f"(?P<{name}>{values})" for name, values in _BARE_VALUES.items()), re.IGNORECASE
)
#: These are arguments of the functions that take a problem, and no part of it.
_OPTIONS = ("split_k", "splitk", "kbatch", "gpu", "catalog")
_SETTING = re.compile(r"\w+=.+")
_LAST_WORD = re.compile(r"(?<!\S)[A-Za-z][\w.-]*+(?= ++$)")
_CONNECTIVES = re.compile(r"(?i)a|about|and|for|in|is|my|of|on|ran|run|the|this|to|why|with")
_TORCH_LAYOUTS = {"channels_last": "NHWC", "channels_last_3d": "NDHWC", "channels_first": "NCHW"}
_SIZES = re.compile(r"[0-9]{1,30}(x[0-9]{1,30})*")
# These describe a kernel, as in `Device...<256, bf16>` and `ConvAsm...:fwd,nhwc,fp16`.
_TEMPLATE_ARGUMENTS = re.compile(r"(?<=\w)<.*>")
_SOLVER_PARAMETERS = re.compile(r"Conv\w++:\S++")
_PROSE_WORD = re.compile(r"[^\s,;|&#<>()\[\]{}`“”‘’«»]+")


def _name_and_value(word: str) -> tuple[str, str] | None:
    name, equals, value = word.partition("=")
    if equals:
        return _ALIASES.get(name.lower(), name.lower()), value
    layout = _TORCH_LAYOUTS.get(word.lower().removeprefix("torch.").replace("-", "_"))
    if layout:
        return "layout", layout
    bare = _BARE_VALUE.fullmatch(word)
    return (str(bare.lastgroup), word) if bare else None


def is_field_word(word: str) -> bool:
    """Tell whether a word states a field of some kind of problem."""
    stated = _name_and_value(word)
    return stated is not None and stated[0] in _FIELD_NAMES


def _is_about_the_question(word: str) -> bool:
    """Tell a misspelled field or a misplaced option from a log's `rank=0` or a shell's `PATH=`."""
    name, equals, value = word.partition("=")
    is_setting = bool(equals) and name.islower()
    return is_setting and (name in _OPTIONS or bool(_BARE_VALUE.fullmatch(value)))


def field_words_in(prose: str, strict: bool = False) -> list[str]:
    """Pick the words that say something about a problem out of the text around it.

    Fields are typed, not logged. Beside them, `strict` also picks every other `name=value`, for
    `read` to refuse.

    >>> field_words_in("rank=0 says that dtype='bf16' is slow (NHWC).")
    ['dtype=bf16', 'NHWC']
    """
    prose = _SOLVER_PARAMETERS.sub(" ", _TEMPLATE_ARGUMENTS.sub(" ", prose))
    prose = re.sub("[\"']", "", prose)
    words = (word.strip(".:!?*") for word in _PROSE_WORD.findall(prose))
    return [
        word
        for word in words
        if is_field_word(word)
        or _is_about_the_question(word)
        or (strict and _SETTING.fullmatch(word))
    ]


def adjective_at_end(prose: str) -> list[str]:
    """Return the word that stands right before `gemm` or the like, unless it only links a sentence.

    >>> adjective_at_end("a batched "), adjective_at_end("It hangs on "), adjective_at_end("See: ")
    (['batched'], [], [])
    """
    word = _LAST_WORD.search(prose)
    return [word[0]] if word and not _CONNECTIVES.fullmatch(word[0]) else []


def _typed(value: str) -> object:
    if _SIZES.fullmatch(value):
        sizes = [int(size) for size in value.split("x")]
        return sizes if len(sizes) > 1 else sizes[0]
    return {"true": True, "false": False}.get(value.lower(), value)


def read(operation: str, words: Iterable[str]) -> Problem:
    """Make the `conv`, `gemm` or `moe` problem that the words state."""
    kind = _CLASSES[operation]
    is_required = {field.name: field.default is MISSING for field in fields(kind)}
    arguments: dict[str, Any] = {}
    for word in words:
        stated = _name_and_value(word)
        if stated is None and word.isdigit():
            raise InputError(
                f"The number {quoted(word)} belongs to no field. Write a size with no separator, "
                "as in k=7168, and several sizes with x, as in input=56x56."
            )
        if stated is None:
            raise InputError(
                f"The word {quoted(word)} is not understood. Write each field as name=value. "
                f"A {kind.__name__} has: {', '.join(is_required)}."
            )
        name, value = stated[0], _typed(stated[1])
        if name not in is_required:
            raise unknown(f"field of a {kind.__name__}", name, is_required)
        if fold(arguments.setdefault(name, value)) != fold(value):
            raise InputError(f"{name} is given twice, as {arguments[name]} and as {value}.")
    missing = [name for name, required in is_required.items() if required and name not in arguments]
    if missing:
        raise InputError(f"The problem lacks {', '.join(missing)}. Add {missing[0]}=<number>.")
    return kind(**arguments)


def _agrees(problem: Problem, name: str, value: str) -> bool:
    if name not in vars(problem):
        return False
    changes: dict[str, Any] = {name: _typed(value)}
    if name == "data_type" and element_type(value, name) in types_of(problem):
        return True
    return replace(problem, **changes) == problem


def narrowed(problems: Sequence[Problem], words: Iterable[str]) -> list[Problem]:
    """Keep those of a command's problems that agree with the words beside the command.

    So `forward` or `stage=2` chooses among several, and a word that fits none is an error.
    """
    kept = list(problems)
    for word in words:
        name, value = _name_and_value(word) or ("", "")
        if name not in _FIELD_NAMES:
            raise InputError(f"{quoted(word)} is no part of a problem. Remove it from the text.")
        agreeing = [problem for problem in kept if _agrees(problem, name, value)]
        if agreeing:
            kept = agreeing
            continue
        own = dict.fromkeys(str(getattr(problem, name, None) or "none") for problem in kept)
        raise InputError(
            f"The text says {quoted(word)}, but the {name} of its command or key is "
            f"{' or '.join(own)}. Change the command, or remove the word."
        )
    return kept
