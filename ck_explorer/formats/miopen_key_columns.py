"""MIOpen's keys by the hundred thousand, cut into columns for the grammar of `miopen_keys`.

Parsing each key in Python would take seconds. So Arrow splits all keys into a column for each
number, and a *tail* such as `NHWC-NHWC-NHWC-FP16-F_g2`. There are only a few hundred distinct
tails. Each is read once, into a problem of size 1 that has its layout, types and direction, and the
keys with equal such problems become one `ConvArray`.

A key that is damaged, impossible or not spelled as MIOpen writes it is in no result. Reading it
alone says why.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ck_explorer.formats import miopen_keys as grammar
from ck_explorer.io.errors import InputError
from ck_explorer.model.problem_array import Column, ConvArray
from ck_explorer.model.problems import ConvProblem

#: The positions of some keys, and their problems.
Group = tuple[Column, ConvArray]

_NUMBER = r"(?:0|[1-9]\d{0,8})"
_GROUP_COUNT = re.compile(r"_g([1-9]\d{0,8})(?!\d)")
_TEXT = pa.large_string()


class _SplitKeys(NamedTuple):
    #: The text of each number, as a column over the keys.
    numbers: list[pa.Array]
    #: The distinct tails, and which of them each key has.
    tails: list[str]
    tail_codes: Column


def _matching(keys: Iterable[str], form: str) -> tuple[Column, pa.Array]:
    """Return the positions of the keys that start as `form`, and those keys."""
    texts = pa.chunked_array([pa.array(keys, _TEXT)]).combine_chunks()
    rows = np.flatnonzero(np.asarray(pc.match_substring_regex(texts, f"^{form}")))
    return rows, texts.take(rows)


def _split(keys: pa.Array, separator: str, count: int) -> _SplitKeys:
    """Cut `count` numbers off the start of each key."""
    cells = pc.split_pattern(keys, separator, max_splits=count).values
    width = count + 1
    *numbers, rest = (cells.take(np.arange(at, len(cells), width)) for at in range(width))
    tails = rest.dictionary_encode()
    return _SplitKeys(numbers, tails.dictionary.to_pylist(), tails.indices.to_numpy())


def _unit_problems(
    tails: Sequence[str], rank: int, read: Callable[[str, int], Mapping[str, Any]]
) -> list[ConvProblem | None]:
    """Return the problem of size 1 with each tail, or None where the tail is not valid."""
    problems = {}
    for tail in set(tails):
        with suppress(InputError):
            problems[tail] = ConvProblem(1, 1, 1, (1,) * rank, 1, **read(tail, rank))
    return [problems.get(tail) for tail in tails]


def _is_possible(sizes: grammar.KeySizes[Column], groups: Column) -> NDArray[np.bool_]:
    positive = [sizes.batch, sizes.in_channels, sizes.out_channels, groups, *sizes.output]
    for axis in sizes.axes:
        positive += [axis.input, axis.filter, axis.stride, axis.dilation]
    is_possible: NDArray[np.bool_] = np.min(positive, axis=0) > 0
    with np.errstate(divide="ignore"):
        is_possible &= (sizes.in_channels % groups == 0) & (sizes.out_channels % groups == 0)
        for axis, output in zip(sizes.axes, sizes.output, strict=False):
            is_possible &= axis.output == output
    return is_possible


def _by_signature(
    keys: _SplitKeys,
    units: Sequence[ConvProblem | None],
    groups: Column,
    read_sizes: Callable[[Sequence[Column], int, bool], grammar.KeySizes[Column]],
) -> Iterator[Group]:
    """Yield the possible problems of each signature. `units` has the unit problem of each tail."""
    numbers = [texts.cast(pa.int64()).to_numpy() for texts in keys.numbers]
    tails_of: dict[ConvProblem, list[int]] = {}
    for code, unit in enumerate(units):
        if unit:
            tails_of.setdefault(unit, []).append(code)
    for unit, codes in tails_of.items():
        is_own_tail = np.isin(np.arange(len(units)), codes)
        rows = np.flatnonzero(is_own_tail[keys.tail_codes])
        is_forward = unit.direction == "forward"
        sizes = read_sizes([column[rows] for column in numbers], unit.spatial_dim, is_forward)
        is_possible = _is_possible(sizes, groups[rows])
        if not is_possible.any():
            continue
        count = np.maximum(groups[rows], 1)
        columns = sizes.batch, count, sizes.in_channels // count, sizes.out_channels // count
        problems = ConvArray(unit, columns).with_axes(sizes.axes)
        if not is_possible.all():
            problems = problems.take(np.flatnonzero(is_possible))
        yield rows[is_possible], problems


def read_perf_keys(keys: Iterable[str]) -> Iterator[Group]:
    """Yield the problems of perf-db keys, a signature at a time."""
    for rank in (2, 3):
        rows, matching = _matching(keys, grammar.perf_form(rank, r"\d{1,9}") + "[A-Za-z0-9]+$")
        split = _split(matching, "x", grammar.PERF_NUMBERS)
        units = _unit_problems(split.tails, rank, grammar.read_perf_tail)
        groups = split.numbers[-1].cast(pa.int64()).to_numpy()
        for positions, problems in _by_signature(split, units, groups, grammar.perf_sizes):
            yield rows[positions], problems


def _group_count(tail: str) -> int:
    found = _GROUP_COUNT.search(tail)
    return int(found[1]) if found else 1


class FindKeys:
    """The find-db keys of one dimension count among `keys`. `rows` are their positions there."""

    def __init__(self, keys: Iterable[str], rank: int) -> None:
        self._rank = rank
        self.rows, self._keys = _matching(keys, grammar.find_form(rank, _NUMBER, "0") + "[A-Z]")
        # One separator splits a key in one pass. The x of `_cxTF32` is then put back.
        self._split = _split(pc.replace_substring(self._keys, "x", "-"), "-", 6 * rank + 4)
        self._tails = [tail.replace("_c-", "_cx") for tail in self._split.tails]
        self._group_counts = [_group_count(tail) for tail in self._tails]
        ungrouped = [_GROUP_COUNT.sub("", tail, count=1) for tail in self._tails]
        self._units = _unit_problems(ungrouped, rank, grammar.read_tail)

    def problems(self) -> Iterator[Group]:
        """Yield the problems a signature at a time, with their positions in `rows`."""
        groups = np.array(self._group_counts, dtype=np.int64)[self._split.tail_codes]
        return _by_signature(self._split, self._units, groups, grammar.find_sizes)

    def _written_tails(self, write: Callable[[ConvProblem], str]) -> list[str]:
        """Return each tail as `write` spells it for one group. An invalid one is empty."""
        written = {unit: "N" + write(unit).partition("N")[2] for unit in set(self._units) if unit}
        return [written[unit] if unit else "" for unit in self._units]

    def canonical(self) -> pa.Array:
        """Spell the keys as `str(problem)` does, whichever version of MIOpen wrote them."""
        keys = self._keys
        ours = self._written_tails(grammar.find_key)
        for stated, tail, groups in zip(self._tails, ours, self._group_counts, strict=True):
            if groups > 1:
                tail = re.sub("(?<=-[FBW])(?=_|$)", f"_g{groups}", tail)
            if tail and tail != stated:
                keys = pc.replace_substring_regex(keys, f"-0-{stated}$", f"-0-{tail}")
        return keys

    def perf_keys(self) -> pa.Array:
        """Write the perf-db key of each."""
        pairs = zip(self._group_counts, self._written_tails(grammar.perf_key), strict=True)
        tails = pa.array([f"{groups}x{tail}" for groups, tail in pairs], _TEXT)
        fields = grammar.perf_fields(grammar.find_fields(self._split.numbers, self._rank))
        texts = [pa.scalar(str(each), _TEXT) if isinstance(each, int) else each for each in fields]
        texts.append(tails.take(self._split.tail_codes))
        return pc.binary_join_element_wise(*texts, pa.scalar("x", _TEXT))
