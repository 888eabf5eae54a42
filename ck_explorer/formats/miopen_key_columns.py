"""MIOpen's keys by the hundred thousand, cut into columns for the grammar of `miopen_keys`.

A key that is damaged, impossible or not spelled as MIOpen writes it is in no result. Reading it
alone says why.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ck_explorer.formats import miopen_keys as grammar
from ck_explorer.io.errors import InputError
from ck_explorer.model.problem_array import Array, ConvArray
from ck_explorer.model.problems import ConvProblem

#: The positions of some keys, and their problems.
Group = tuple[Array, ConvArray]

_NUMBER = r"(?:0|[1-9]\d{0,8})"
_GROUPS = re.compile(r"_g([1-9]\d{0,8})(?!\d)")
_TEXT = pa.large_string()


def _matching(keys: Any, form: str) -> tuple[Array, Any]:
    keys = pa.chunked_array([pa.array(keys, _TEXT)]).combine_chunks()
    rows = np.flatnonzero(np.asarray(pc.match_substring_regex(keys, f"^{form}")))
    return rows, keys.take(rows)


def _split(keys: Any, mark: str, count: int) -> tuple[list[Any], list[str], Array]:
    """The text of the first `count` fields, and the rest as codes into its distinct values."""
    parts = pc.split_pattern(keys, mark, max_splits=count).values
    *fields, rest = (parts.take(np.arange(at, len(parts), count + 1)) for at in range(count + 1))
    tails = rest.dictionary_encode()
    return fields, tails.dictionary.to_pylist(), tails.indices.to_numpy()


def _samples(tails: Sequence[str], rank: int, read: Callable[..., Any]) -> dict[str, ConvProblem]:
    """The smallest problem with each valid tail."""
    samples = {}
    for tail in set(tails):
        with suppress(InputError):
            samples[tail] = ConvProblem(1, 1, 1, (1,) * rank, 1, **read(tail, rank))
    return samples


def _groups(
    likes: Sequence[ConvProblem | None],
    codes: Array,
    fields: Sequence[Any],
    groups: Array,
    read: Callable[..., grammar.KeySizes],
) -> Iterator[Group]:
    """The possible problems of each signature. `codes` are the keys' places in `likes`."""
    numbers = [field.cast(pa.int64()).to_numpy() for field in fields]
    tails: dict[ConvProblem, list[int]] = {}
    for code, like in enumerate(likes):
        if like:
            tails.setdefault(like, []).append(code)
    for like, own_codes in tails.items():
        rows = np.flatnonzero(np.isin(np.arange(len(likes)), own_codes)[codes])
        own = [column[rows] for column in numbers]
        batch, c, k, axes, output = read(own, like.spatial_dim, like.direction == "forward")
        positive = [size for a in axes for size in (a.input, a.filter, a.stride, a.dilation)]
        possible = np.min([batch, c, k, groups[rows], *positive, *output], axis=0) > 0
        with np.errstate(divide="ignore"):
            (c, odd_c), (k, odd_k) = divmod(c, groups[rows]), divmod(k, groups[rows])
            for axis, size in zip(axes, output, strict=False):
                possible &= axis.output == size
        if (possible := possible & (odd_c == 0) & (odd_k == 0)).any():
            problems = ConvArray(like, (batch, groups[rows], c, k)).with_axes(axes)
            yield rows[possible], problems if possible.all() else problems.take(possible)


def read_perf_keys(keys: Any) -> Iterator[Group]:
    """The problems of perf-db keys, a signature at a time."""
    for rank in (2, 3):
        rows, own = _matching(keys, grammar.perf_form(rank, r"\d{1,9}") + "[A-Za-z0-9]+$")
        fields, tails, codes = _split(own, "x", grammar.PERF_NUMBERS)
        likes = [*map(_samples(tails, rank, grammar.read_perf_tail).get, tails)]
        groups = fields[-1].cast(pa.int64()).to_numpy()
        for at, problems in _groups(likes, codes, fields, groups, grammar.perf_sizes):
            yield rows[at], problems


class FindKeys:
    """The find-db keys of one dimension count among `keys`. `rows` are their positions there."""

    def __init__(self, keys: Any, rank: int) -> None:
        self.rows, self._keys = _matching(keys, grammar.find_form(rank, _NUMBER, "0") + "[A-Z]")
        dashed, self._rank = pc.replace_substring(self._keys, "x", "-"), rank
        self._fields, tails, self._codes = _split(dashed, "-", 6 * rank + 4)
        self._tails = [tail.replace("_c-", "_cx") for tail in tails]
        self._groups = [int(found[1]) if (found := _GROUPS.search(t)) else 1 for t in self._tails]
        ungrouped = [_GROUPS.sub("", tail, count=1) for tail in self._tails]
        self._likes = [*map(_samples(ungrouped, rank, grammar.read_tail).get, ungrouped)]

    def problems(self) -> Iterator[Group]:
        """A signature at a time, with positions in `rows`."""
        groups = np.array(self._groups, dtype=np.int64)[self._codes]
        return _groups(self._likes, self._codes, self._fields, groups, grammar.find_sizes)

    def _endings(self, write: Callable[[ConvProblem], str]) -> Iterator[tuple[str, int]]:
        """For each tail, our key from its layout on, and its groups."""
        ends = {like: "N" + write(like).partition("N")[2] for like in set(self._likes) if like}
        return zip((ends[like] if like else "" for like in self._likes), self._groups, strict=True)

    def canonical(self) -> Any:
        """The keys as we write them: one problem has one text, whichever MIOpen wrote its key."""
        keys = self._keys
        for theirs, (end, groups) in zip(self._tails, self._endings(grammar.find_key), strict=True):
            ours = re.sub("(?<=-[FBW])(?=_|$)", f"_g{groups}" * (groups > 1), end)
            if end and theirs != ours:
                keys = pc.replace_substring_regex(keys, f"-0-{theirs}$", f"-0-{ours}")
        return keys

    def perf_keys(self) -> Any:
        """The perf-db key of each."""
        ends = pa.array([f"{g}x{end}" for end, g in self._endings(grammar.perf_key)], _TEXT)
        fields = grammar.perf_fields(grammar.find_fields(self._fields, self._rank))
        texts = [pa.scalar(str(each), _TEXT) if isinstance(each, int) else each for each in fields]
        return pc.binary_join_element_wise(*texts, ends.take(self._codes), pa.scalar("x", _TEXT))
