"""Logged names to the rows of a catalogue."""

import re
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ck_explorer.catalog.aiter_kernels import AiterKernels
from ck_explorer.catalog.library import Library
from ck_explorer.catalog.selection import name_mask
from ck_explorer.catalog.signature import Signature, fits
from ck_explorer.catalog.symbol_index import SymbolIndex
from ck_explorer.io.errors import InputError
from ck_explorer.model.gpus import RDNA_WAVE
from ck_explorer.reflect.families import are_kin
from ck_explorer.reflect.instance import class_of
from ck_explorer.reflect.kernel_class import KernelClass
from ck_explorer.reflect.names.logged_name import (
    LoggedName,
    read_name,
    read_names,
    squeezed,
)
from ck_explorer.reflect.names.name_formats import RENAMED_CLASSES
from ck_explorer.reflect.names.symbols import read_symbol

_Rows = NDArray[np.intp]
_Mask = NDArray[np.bool_]
_WORD = re.compile(r"\w+")
_NO_ROWS = np.array([], dtype=np.intp)
#: How much more a difference in the tile or the specialization counts than one in another field.
_WEIGHTS = {
    **dict.fromkeys(("tile_m", "tile_n", "specialization"), 3),
    **dict.fromkeys(("block_size", "tile_k", "tile_k0"), 2),
}


@dataclass(frozen=True)
class Match:
    """`kind` is exact, renamed, ambiguous, name_only or unknown.

    `traits` has the columns on which the candidates agree or, with none, those that the name tells.
    `as_logged` says whether the candidates print this very name, or launch this very symbol.
    """

    kind: str
    ids: tuple[str, ...] = ()
    traits: Mapping[str, Any] = field(default_factory=dict)
    as_logged: bool = False
    #: What of a symbol did not fit.
    notes: tuple[str, ...] = ()


class NameIndex:
    """A catalogue's rows by type string, kernel symbol or aiter's name."""

    def __init__(
        self, instances: pd.DataFrame, library: Library, lenders: Callable[[], list[KernelClass]]
    ) -> None:
        self.symbols = SymbolIndex(instances, library, lenders)
        self.aiter = AiterKernels(instances, library)
        column = instances["type_string"].cat
        self._instances, self._ids = instances, instances.index
        self._templates = instances["template"].cat.codes.to_numpy()
        self._library = library
        self._texts: list[str] = column.categories.tolist()
        codes = column.codes.to_numpy()
        self._order = np.argsort(codes, kind="stable")
        self._starts = np.searchsorted(codes[self._order], np.arange(len(self._texts) + 1))
        self._meant: dict[str, _Rows] = {}
        self._masks: dict[Signature, _Mask] = {}

    def match(self, name: str, signature: Signature | None = None) -> Match:
        """What a logged name means among the instances of one signature."""
        try:
            symbol = read_symbol(name)
            rows, as_logged = self.lookup(name, self._mask(signature) if signature else None)
        except InputError:  # It is past the limit of length.
            return Match("unknown")
        if signature and not symbol and (text := self.read(name).text) in self.aiter:
            rows, as_logged = self.aiter.timed_rows(text, signature), True
        if not len(rows) and signature and _may_have_fp32_weights(signature):
            rows, as_logged = self.lookup(name, self._mask(replace(signature, weight_type="fp32")))
        notes = self.symbols.fit(symbol).notes if symbol else ()
        if not len(rows):
            traits = (self.symbols.fit(symbol) if symbol else self.read(name)).columns()
            return Match("name_only" if traits else "unknown", (), traits, notes=notes)
        kind = "ambiguous" if len(rows) > 1 else "exact" if as_logged else "renamed"
        ids = tuple(self._ids[row] for row in rows)
        return Match(kind, ids, self._agreed(rows), as_logged, notes)

    def read(self, line: str) -> LoggedName:
        """The first name in a line, with its words spelt as this catalogue spells them."""
        name = read_name(line)
        if not name.template or name.tile_kernel or squeezed(name.text) in self._codes:
            return name
        text = self._by_lower.get(squeezed(name.text).lower())
        text = text or _WORD.sub(self._respelt, name.text)
        return replace(read_name(text), split_k=name.split_k)

    def find(self, text: str, keep: _Mask | None = None) -> _Rows:
        """The kept rows that any name in a text can mean."""
        names = [] if read_symbol(text) else [name.text for name in read_names(text)[1:]]
        if told := self.told_beside(text):
            keep = name_mask(self._instances, told) & (True if keep is None else keep)
        return np.unique(np.concatenate([self.lookup(one, keep)[0] for one in (text, *names)]))

    def told_beside(self, text: str) -> dict[str, object]:
        """Columns for a text's one name, if it is aiter's and has its problem beside it."""
        names = read_names(text) if self.aiter.timed else ()
        return self.aiter.columns_beside(names[0].text, text) if len(names) == 1 else {}

    def lookup(self, line: str, keep: _Mask | None = None) -> tuple[_Rows, bool]:
        """The rows, among those kept, that a name can mean, and whether they print it as it is."""
        if symbol := read_symbol(line):
            fit = self.symbols.fit(symbol)
            return _kept(fit.rows, keep), fit.is_exact
        name = self.read(line)
        if name.text in self.aiter:
            return _kept(self.aiter.rows(name.text), keep), True
        code = self._codes.get(squeezed(line), self._codes.get(squeezed(name.text)))
        rows = _kept(self._rows([] if code is None else [code]), keep)
        if len(rows):
            return np.union1d(rows, self._outgrown(name, rows, keep)), True
        if name.text not in self._meant:
            self._meant[name.text] = self._rows([c for c, o in self._kin(name) if name.means(o)])
        rows = _kept(self._meant[name.text], keep)
        on_rdna = [row for row in rows if self._on_rdna(row) == squeezed(name.text)]
        return (np.array(on_rdna), True) if on_rdna else (rows, False)

    def nearest(self, line: str, keep: _Mask | None = None, most: int = 5) -> list[str]:
        """The type strings of kept instances that differ least from a name, nearest first.

        They are of its family and instruction, so a CK Tile kernel has none.
        """
        name = self.read(line)
        kin = [] if name.tile_kernel else self._kin(name) or self._cousins(name)
        # An explicit convolution has the instruction of the GEMM inside.
        kin = [p for p in kin if p[1].fields.get("instruction") == name.fields.get("instruction")]
        present = [pair for pair in kin if len(_kept(self._rows([pair[0]]), keep))]
        present.sort(key=lambda pair: distance(name, pair[1]))
        return [self._texts[code] for code, _ in present[:most]]

    def _mask(self, signature: Signature) -> _Mask:
        if signature not in self._masks:
            self._masks[signature] = fits(self._instances, signature)
        return self._masks[signature]

    def _agreed(self, rows: _Rows) -> dict[str, Any]:
        traits = {}
        for name, codes, words in self._columns:
            first = int(codes[rows[0]])
            if first >= 0 and (len(rows) == 1 or (codes[rows] == first).all()):
                traits[name] = first if words is None else words[first]
        return traits

    @cached_property
    def _columns(self) -> list[tuple[str, NDArray[Any], list[Any] | None]]:
        """Each column as a plain array in which -1 is missing, with its categories."""
        arrays = ((name, self._instances[name].array) for name in self._instances.columns)
        return [
            (name, array.codes, array.categories.tolist())
            if isinstance(array, pd.Categorical)
            else (name, array.to_numpy(dtype=np.int64, na_value=-1), None)
            for name, array in arrays
            if isinstance(array, pd.Categorical | pd.arrays.IntegerArray)
        ]

    def _outgrown(self, name: LoggedName, exact: _Rows, keep: _Mask | None) -> _Rows:
        """Several classes can share a name. These are of one that has appended a field since."""
        text = squeezed(name.text)
        longer = self._sorted[bisect(self._sorted, text) : bisect(self._sorted, text + "~")]
        codes = (self._codes[each] for each in longer)
        rows = _kept(self._rows([c for c in codes if name.means(read_name(self._texts[c]))]), keep)
        return rows[~np.isin(self._templates[rows], self._templates[exact])] if len(rows) else rows

    def _respelt(self, word: re.Match[str]) -> str:
        lower = word[0].lower()
        return self._words.get(lower) or self._words.get(lower.replace("_", ""), word[0])

    @cached_property
    def _by_lower(self) -> dict[str, str]:
        return {key.lower(): self._texts[code] for key, code in self._codes.items()}

    @cached_property
    def _words(self) -> dict[str, str]:
        """By their lower case, also without underscores, which Markdown takes for emphasis."""
        words = dict.fromkeys(_WORD.findall(" ".join([*RENAMED_CLASSES, *self._texts])))
        bare = {word.lower().replace("_", ""): word for word in words}
        cases = Counter(map(str.lower, words))
        known = bare | {word.lower(): word for word in words}
        # Where two words differ only in case, the one that is given stands.
        return {key: word for key, word in known.items() if cases[word.lower()] == 1}

    @cached_property
    def _sorted(self) -> list[str]:
        return sorted(self._codes)

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {squeezed(text): code for code, text in enumerate(self._texts)}

    @cached_property
    def _by_template(self) -> dict[str, list[int]]:
        heads: dict[str, list[int]] = defaultdict(list)
        for code, text in enumerate(self._texts):
            heads[text.split(maxsplit=1)[0].partition("<")[0]].append(code)
        found: dict[str, list[int]] = defaultdict(list)
        for codes in heads.values():
            found[read_name(self._texts[codes[0]]).template] += codes
        return found

    def _kin(self, name: LoggedName) -> list[tuple[int, LoggedName]]:
        codes = self._by_template.get(name.template, ()) if name.template else ()
        return [(code, read_name(self._texts[code])) for code in codes]

    def _cousins(self, name: LoggedName) -> list[tuple[int, LoggedName]]:
        """For a class that is not here: the names of the same family and instruction."""
        kin = (t for t in self._by_template if name.template and are_kin(name.template, t))
        codes = (code for template in kin for code in self._by_template[template])
        return [(code, read_name(self._texts[code])) for code in codes]

    def _rows(self, codes: list[int]) -> _Rows:
        parts = [self._order[self._starts[code] : self._starts[code + 1]] for code in codes]
        return np.sort(np.concatenate(parts)) if parts else _NO_ROWS

    def _on_rdna(self, row: int) -> str:
        instance = self._library.instance(self._ids[row])
        return squeezed(class_of(instance).type_strings([instance.args], RDNA_WAVE)[0])


def _may_have_fp32_weights(signature: Signature) -> bool:
    """CK long had bf16 backward weight only with an fp32 gradient, which MIOpen logs as BF16."""
    return (signature.direction, signature.weight_type) == ("backward_weight", "bf16")


def distance(a: LoggedName, b: LoggedName) -> float:
    """How far apart two names are: each field that differs counts, a number by its ratio too."""
    if a.fields and b.fields:
        pairs = [(_WEIGHTS.get(r, 1), v, b.fields[r]) for r, v in a.fields.items() if r in b.fields]
        unmatched = len(a.fields) - len(pairs)
    else:
        pairs = [(1, x, y) for x, y in zip(a.values, b.values, strict=False)]
        unmatched = abs(len(a.values) - len(b.values))
    return unmatched + sum(weight * _gap(x, y) for weight, x, y in pairs if x != y)


def _gap(a: object, b: object) -> float:
    if isinstance(a, int) and isinstance(b, int) and min(a, b) > 0:
        return 2 - min(a, b) / max(a, b)
    return 2


def _kept(rows: _Rows, keep: _Mask | None) -> _Rows:
    return rows if keep is None else rows[keep[rows]]
