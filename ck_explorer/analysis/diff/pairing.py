"""Which class, parameter and instance of one catalogue is which of another.

An id is a digest of all template arguments, so it changes when a class merely gains a parameter.
Pairing therefore goes by arguments, in three steps:

1. Classes pair by name. One that is left over pairs with a similar one that has its instances.
2. Their parameters pair by name, and then by position, which finds the renamed ones.
3. Instances pair if they are equal in the shared parameters and have the others at their defaults.
   The rest pair with their nearest, as a changed form.

For example, `Gemm<256, 128>` of a `Gemm<Block, MPerXdl>` is `Gemm<256, 128, false>` of a
`Gemm<Block, MPerXDL, Permute = false>`, and `Gemm<256, 64, false>` would be its changed form.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ck_explorer.analysis.arrays import Indices
from ck_explorer.reflect.kernel_class import TYPE, KernelClass
from ck_explorer.reflect.names.name_formats import RENAMED_CLASSES
from ck_explorer.reflect.spelling import text_of

Arguments = NDArray[np.object_]

#: Names that are less alike than this are different things, unless one stands in the other's place.
_LEAST_SIMILARITY = 0.6
#: A changed instance differs in at most this share of its parameters. A new tile alters 8 of 50.
_MOST_CHANGED = 0.2
#: A renamed class has at least this share of the instances of its smaller side on both sides.
_LEAST_KEPT = 0.5
#: This stands for an argument at its default, of a parameter that only one side has.
_DEFAULT = "its default"


@dataclass(frozen=True, eq=False)
class Pairing:
    """One class in both catalogues."""

    old: KernelClass
    new: KernelClass
    #: The old and the new position of each parameter that both have, perhaps under two names.
    shared: list[tuple[int, int]]

    @property
    def dropped(self) -> list[int]:
        """The positions of the parameters that only the old class has."""
        return sorted(set(range(len(self.old.names))) - {old for old, _ in self.shared})

    @property
    def added(self) -> list[int]:
        """The positions of the parameters that only the new class has."""
        return sorted(set(range(len(self.new.names))) - {new for _, new in self.shared})


@dataclass(frozen=True)
class Side:
    """The instances of one class in one catalogue. `arguments` has a row for each."""

    ids: list[str]
    arguments: Arguments
    #: Only instances of one kind can be each other's changed form.
    kinds: Sequence[Hashable]


@dataclass(frozen=True)
class Pair:
    """The ids of one instance in both catalogues."""

    old: str
    new: str
    #: It has `Name: old -> new` for each parameter that differs.
    differences: tuple[str, ...] = ()


def pair_catalogs(
    old: Mapping[KernelClass, Side], new: Mapping[KernelClass, Side]
) -> dict[Pairing, list[Pair]]:
    """Pair the classes, renamed ones included, and the instances of each."""
    pairs = {
        pairing: list(pair_instances(pairing, old[pairing.old], new[pairing.new]))
        for pairing in pair_classes(list(old), list(new))
    }
    for before, after in product(old, new):
        if not _are_free(before, after, pairs) or not _looks_renamed(before, after):
            continue
        pairing = Pairing(before, after, _shared_parameters(before, after))
        instances = list(pair_instances(pairing, old[before], new[after]))
        equal = sum(not pair.differences for pair in instances)
        if equal >= _LEAST_KEPT * min(len(old[before].ids), len(new[after].ids)):
            pairs[pairing] = instances
    return pairs


def pair_classes(old: Sequence[KernelClass], new: Sequence[KernelClass]) -> list[Pairing]:
    """Pair classes by name. Where two have one name, the header decides, then the parameters."""

    def present_name(kernel_class: KernelClass) -> str:
        return RENAMED_CLASSES.get(kernel_class.name, kernel_class.name)

    def distance(pair: tuple[KernelClass, KernelClass]) -> tuple[bool, bool, int]:
        a, b = pair
        return a.name != b.name, a.header != b.header, len(set(a.names) ^ set(b.names))

    namesakes = [(a, b) for a, b in product(old, new) if present_name(a) == present_name(b)]
    pairings: list[Pairing] = []
    for before, after in sorted(namesakes, key=distance):
        if _are_free(before, after, pairings) and (shared := _shared_parameters(before, after)):
            pairings.append(Pairing(before, after, shared))
    return pairings


def _are_free(
    old: KernelClass, new: KernelClass, taken: Sequence[Pairing] | Mapping[Pairing, object]
) -> bool:
    return not any(old is pairing.old or new is pairing.new for pairing in taken)


def _similarity(a: Sequence[str], b: Sequence[str]) -> float:
    return SequenceMatcher(None, a, b, autojunk=False).ratio()


def _looks_renamed(old: KernelClass, new: KernelClass) -> bool:
    return bool(old.names) and _similarity(old.names, new.names) >= 1 - _MOST_CHANGED


def _shared_parameters(old: KernelClass, new: KernelClass) -> list[tuple[int, int]]:
    new_position = {
        position: new.names.index(name)
        for position, name in enumerate(old.names)
        if name in new.names
    }
    edits = SequenceMatcher(None, old.names, new.names, autojunk=False).get_opcodes()
    for edit, old_start, old_end, new_start, new_end in edits:
        if edit != "replace":
            continue
        gone = [i for i in range(old_start, old_end) if i not in new_position]
        come = [j for j in range(new_start, new_end) if j not in new_position.values()]
        # Where as many came as went, each stands in the place of one, whatever its name.
        in_place = len(gone) == len(come)
        for rank, i in enumerate(gone):
            is_type = old.parameters[i].type == TYPE
            similarity = {
                j: _similarity(old.names[i], new.names[j])
                for j in ([come[rank]] if in_place else come)
                if j not in new_position.values() and (new.parameters[j].type == TYPE) == is_type
            }
            best = max(similarity, key=similarity.__getitem__, default=None)
            if best is not None and (in_place or similarity[best] >= _LEAST_SIMILARITY):
                new_position[i] = best
    return sorted(new_position.items())


def pair_instances(pairing: Pairing, old: Side, new: Side) -> Iterator[Pair]:
    """Yield the equal instances, and then pair the rest by likeness, the nearest first."""
    names, before, after = _aligned(pairing, old, new)
    # Numbers compare faster than the arguments that they stand for.
    codes = np.column_stack([pd.factorize(column)[0] for column in np.vstack([before, after]).T])
    old_codes, new_codes = codes[: len(before)], codes[len(before) :]

    unpaired = {row.tobytes(): j for j, row in enumerate(new_codes)}
    gone: dict[Hashable, list[int]] = defaultdict(list)
    for i, row in enumerate(old_codes):
        j = unpaired.pop(row.tobytes(), None)
        if j is None:
            gone[old.kinds[i]].append(i)
        else:
            yield Pair(old.ids[i], new.ids[j])
    come: dict[Hashable, list[int]] = defaultdict(list)
    for j in unpaired.values():
        come[new.kinds[j]].append(j)

    most_differences = max(2, _MOST_CHANGED * len(names))
    for kind, old_rows in gone.items():
        new_rows = come[kind]
        for x, y in _nearest_pairs(old_codes[old_rows], new_codes[new_rows], most_differences):
            i, j = old_rows[x], new_rows[y]
            differences = tuple(
                f"{names[column]}: {text_of(before[i, column])} -> {text_of(after[j, column])}"
                for column in np.flatnonzero(old_codes[i] != new_codes[j])
            )
            yield Pair(old.ids[i], new.ids[j], differences)


def _aligned(pairing: Pairing, old: Side, new: Side) -> tuple[list[str], Arguments, Arguments]:
    """Return the names of all parameters, and both sides' arguments under those columns."""
    names = [pairing.new.names[j] for _, j in pairing.shared]
    before = [old.arguments[:, i] for i, _ in pairing.shared]
    after = [new.arguments[:, j] for _, j in pairing.shared]
    for position in pairing.dropped:
        names.append(pairing.old.names[position])
        before.append(_unless_default(pairing.old, position, old.arguments))
        after.append(np.full(len(new.ids), _DEFAULT, dtype=object))
    for position in pairing.added:
        names.append(pairing.new.names[position])
        before.append(np.full(len(old.ids), _DEFAULT, dtype=object))
        after.append(_unless_default(pairing.new, position, new.arguments))
    return names, np.column_stack(before), np.column_stack(after)


def _unless_default(kernel_class: KernelClass, position: int, rows: Arguments) -> Arguments:
    """Return one parameter's arguments, with `_DEFAULT` for those that equal its default."""
    parameter = kernel_class.parameters[position]
    column = rows[:, position].copy()
    for number, row in enumerate(rows.tolist()):
        params = dict(zip(kernel_class.names, row, strict=True))
        if row[position] == kernel_class.default(parameter, params):
            column[number] = _DEFAULT
    return column


def _nearest_pairs(a: Indices, b: Indices, most: float) -> Iterator[tuple[int, int]]:
    """Pair rows of `a` and `b` greedily, by the number of columns in which they differ."""
    distances = np.zeros((len(a), len(b)), dtype=np.int16)
    for column_a, column_b in zip(a.T, b.T, strict=True):
        distances += column_a[:, None] != column_b
    near = np.argwhere(distances <= most)
    nearest_first = near[np.argsort(distances[near[:, 0], near[:, 1]], kind="stable")]
    taken_a, taken_b = set(), set()
    for i, j in nearest_first.tolist():
        if i not in taken_a and j not in taken_b:
            taken_a.add(i)
            taken_b.add(j)
            yield i, j
