"""What ordinary words beside a command claim of its problem, as `depthwise` or `with batch 8`.

Such words never change a command. They must be true of it, or the answer would be about another
problem than the one that was meant. Square brackets hold a log's prefix or a prompt, not a claim.
"""

import re
from collections.abc import Callable, Sequence

from ck_explorer.formats import field_words
from ck_explorer.io.errors import InputError, quoted
from ck_explorer.model.problems import ConvProblem, Problem

_ADJECTIVES: dict[str, Callable[[ConvProblem], bool]] = {
    "backward data": lambda conv: conv.direction == "backward_data",
    "backward weight": lambda conv: conv.direction == "backward_weight",
    "backward": lambda conv: conv.direction != "forward",
    "dgrad": lambda conv: conv.direction == "backward_data",
    "wgrad": lambda conv: conv.direction == "backward_weight",
    "depthwise": lambda conv: conv.groups == conv.in_channels,
    "pointwise": lambda conv: max(conv.filter) == 1,
    "strided": lambda conv: max(conv.stride) > 1,
    "dilated": lambda conv: max(conv.dilation) > 1,
}
# A word that is part of a path, a file's name or a `name=value` claims nothing.
_WORD_START, _WORD_END = r"(?<![^\s(,])", r"(?=[.,:;!?)]*+(?:\s|$))"
_ADJECTIVE = re.compile(rf"{_WORD_START}({'|'.join(_ADJECTIVES)})s?{_WORD_END}")
_SIZE = (
    r"(batch|groups|stride|padding|dilation|filter|in_channels|out_channels)"
    rf"(?:[ _]size)?(?: of)? (\d++(?:x\d++){{0,2}}){_WORD_END}"
)
_SIZE_AFTER = re.compile(_WORD_START + _SIZE)
# Before a command, a bare `batch 8` is how a training log counts its steps.
_SIZE_BEFORE = re.compile(rf"\b(?:with|for|at|and) (?:a )?{_SIZE}")
_BRACKETED = re.compile(r"\[[^\[\]]*+\]")


def _prose(text: str) -> str:
    return " ".join(_BRACKETED.sub(" ", text).lower().split())


def narrowed(problems: Sequence[Problem], before: str, after: str) -> list[Problem]:
    """Keep the problems of which the prose around their command is true. None is an error."""
    before, after = _prose(before), _prose(after)
    sizes = [*_SIZE_BEFORE.findall(before), *_SIZE_AFTER.findall(after)]
    kept = field_words.narrowed(problems, [f"{name}={value}" for name, value in sizes])
    for adjective in _ADJECTIVE.findall(f"{before} | {after}"):
        is_true_of = _ADJECTIVES[adjective]
        kept = [each for each in kept if not isinstance(each, ConvProblem) or is_true_of(each)]
        if not kept:
            raise InputError(
                f"The text says {quoted(adjective)}, but its command or key is not a {adjective} "
                "convolution. Change the command, or remove the word."
            )
    return kept
