"""A symbol's template arguments, paired with a class's parameters in another version of CK.

A symbol lists arguments with no names. Between versions CK adds and drops parameters, also in the
middle, so positions do not correspond. What stays is their order, each one's kind (a number, a
type, a sequence, an enum), and the values that are usual for it.

So the two lists are aligned like two strings, by Needleman and Wunsch's dynamic programme. A pair
scores 2 if the kinds agree, and 3 if the catalogue's instances also have that value there. Gaps are
free, and a pair of different kinds is not allowed. For example:

    symbol       1      256                  64            false
    parameters   -      BlockSize   Mode     KPerBlock     -
    usual values        128, 256    Set      32
    score               3                    2

Pairing the 1 with BlockSize would score only 2, so 256 gets it, and the 1 is a gap.
"""

from collections.abc import Collection, Sequence

from ck_explorer.model.sequence import Seq
from ck_explorer.reflect.kernel_class import BOOL, INT, TYPE, Parameter
from ck_explorer.reflect.names.demangling import enum_value
from ck_explorer.reflect.spelling import Arg

_SEQUENCE = "sequence"
_SAME_KIND, _USUAL_VALUE = 2, 3


def kind_of_argument(text: str) -> str:
    """Return a demangled argument's kind: a `Parameter.type` without its scope, or a sequence."""
    if enumerator := enum_value(text):
        return enumerator[0].rpartition("::")[2]
    if text in ("true", "false"):
        return BOOL
    if text.startswith("ck::Sequence<"):
        return _SEQUENCE
    return INT if text[:1] in "(-0123456789" else TYPE


def kind_of_parameter(parameter: Parameter, values: Collection[Arg | None]) -> str:
    """Return a parameter's kind. Only its values show that it takes sequences."""
    if any(isinstance(value, Seq) for value in values):
        return _SEQUENCE
    return parameter.type.rpartition("::")[2]


def align(
    given: Sequence[tuple[str, Arg]], wanted: Sequence[tuple[str, Collection[Arg | None]]]
) -> dict[int, int]:
    """Map the position of each of `wanted` (kind, usual values) to one of `given` (kind, value).

    Among equally good pairings, the gaps come last, since CK mostly appends.

    >>> align([("int", 1), ("int", 256), ("int", 64), ("bool", False)],
    ...       [("int", {128, 256}), ("Mode", {"Set"}), ("int", {32})])
    {0: 1, 2: 2}
    """

    def score(i: int, j: int) -> int:
        (kind, value), (wanted_kind, usual) = given[i], wanted[j]
        if kind != wanted_kind:
            return 0
        return _USUAL_VALUE if value in usual else _SAME_KIND

    # best[i][j] is the highest score of given[i:] with wanted[j:].
    best = [[0] * (len(wanted) + 1) for _ in range(len(given) + 1)]
    for i in reversed(range(len(given))):
        for j in reversed(range(len(wanted))):
            best[i][j] = max(best[i + 1][j + 1] + score(i, j), best[i + 1][j], best[i][j + 1])

    pairs = {}
    i = j = 0
    while i < len(given) and j < len(wanted):
        if score(i, j) and best[i][j] == best[i + 1][j + 1] + score(i, j):
            pairs[j] = i
            i, j = i + 1, j + 1
        elif best[i][j] == best[i + 1][j]:
            i += 1
        else:
            j += 1
    return pairs
