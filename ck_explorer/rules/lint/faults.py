"""What a rule reports, and the words and numbers that the rules share."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from math import isqrt

from ck_explorer.model.sequence import Seq
from ck_explorer.reflect.gridwise import Gridwise
from ck_explorer.reflect.spelling import Arg

#: New arguments, by role.
Edit = Mapping[str, Arg]
# Far above any real size, and low enough to keep the search for divisors short.
LARGEST = 1 << 16


@dataclass(frozen=True)
class Fault:
    """A broken rule. `edits` gives changes, by role, that may mend it; `part` tells A from B."""

    reason: str
    edits: Callable[[], Iterable[Edit]] | None = None
    part: str = ""


Faults = Iterator[Fault]


def stated(kernel: Gridwise, role: str) -> str:
    """Write an argument for a sentence, by CK's name: `MPerBlock 256`."""
    return f"{kernel.name(role)} {kernel.values[role]}"


def times(lengths: Iterable[int]) -> str:
    """Write lengths for a sentence, as in `4x64x1`."""
    return "x".join(map(str, lengths))


def spelled(lengths: Iterable[int]) -> Seq:
    """Make the template argument of these lengths."""
    return Seq.of(*lengths)


def divisors(number: int) -> list[int]:
    """List the divisors of a number, in order.

    >>> divisors(12)
    [1, 2, 3, 4, 6, 12]
    """
    small = [d for d in range(1, isqrt(max(number, 0)) + 1) if number % d == 0]
    return sorted({*small, *(number // d for d in small)})


def multiples_around(number: int, step: int) -> list[int]:
    """Return the positive multiples of `step` next below and above a number.

    >>> multiples_around(40, 16), multiples_around(4, 16)
    ([32, 48], [16])
    """
    below = number // step * step
    return [below, below + step] if below > 0 else [step]


def choices(role: str, values: Iterable[Arg]) -> Callable[[], list[Edit]]:
    """Offer one edit for each of these values of a role."""
    return lambda: [{role: value} for value in values]
