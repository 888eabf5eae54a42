"""A catalogue's rows by the names that logs and profilers give them."""

import re
from bisect import bisect, bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ck_explorer.catalog.aiter_kernels import AiterKernels, is_aiter
from ck_explorer.catalog.launchers import NO_ROWS, Rows
from ck_explorer.catalog.library import Library
from ck_explorer.catalog.same_instances import same_instances, wrapping_instances
from ck_explorer.catalog.signature import Signature, fits
from ck_explorer.catalog.symbol_index import SymbolIndex
from ck_explorer.io.errors import InputError
from ck_explorer.model.gpus import RDNA_WAVE
from ck_explorer.reflect.families import are_kin
from ck_explorer.reflect.instance import Instance, class_of
from ck_explorer.reflect.kernel_class import KernelClass
from ck_explorer.reflect.names.logged_name import (
    LoggedName,
    class_named_by,
    read_name,
    read_type_string,
    squeezed,
)
from ck_explorer.reflect.names.name_formats import RENAMED_CLASSES
from ck_explorer.reflect.names.symbols import read_symbol

_Mask = NDArray[np.bool_]
_WORD = re.compile(r"\w+")
#: What follows the dots of a name whose middle was left out.
_ENDING = re.compile(r"\s*\.\.\.([^<>]*>)")
#: It sorts after every character of a name.
_LAST_CHARACTER = "~"
#: How much more a difference in the tile or the specialization counts than one in another field.
_WEIGHTS = {
    **dict.fromkeys(("tile_m", "tile_n", "specialization"), 3),
    **dict.fromkeys(("block_size", "tile_k", "tile_k0"), 2),
}


@dataclass(frozen=True)
class Match:
    """What one logged name or symbol means, as the join with timings and launches reports it."""

    #: One of exact, renamed, ambiguous, name_only and unknown.
    kind: str
    ids: tuple[str, ...] = ()
    #: The columns on which the candidates agree or, with no candidate, those that the name states.
    traits: Mapping[str, str | int] = field(default_factory=dict)
    #: Whether the candidates print this very name, or launch this very symbol.
    as_logged: bool = False
    #: What of a symbol did not fit.
    notes: tuple[str, ...] = ()


class _CodedColumn(NamedTuple):
    """A column as whole numbers, in which -1 is missing. Those of text index its `categories`."""

    name: str
    codes: NDArray[np.integer]
    categories: list[str] | None


class NameIndex:
    """Finds a catalogue's rows by type string, kernel symbol or aiter's name.

    A *code* is the position of a type string among the distinct ones of the catalogue.
    `bundled_classes` gives the classes that stand in for those which the catalogue lacks.
    """

    def __init__(
        self,
        instances: pd.DataFrame,
        library: Library,
        bundled_classes: Callable[[], list[KernelClass]],
    ) -> None:
        self.instances = instances
        self.library = library
        self.bundled_classes = bundled_classes
        self.symbols = SymbolIndex(instances, library, bundled_classes)
        self.aiter = AiterKernels(instances, library)
        self._ids = instances.index
        self._templates = instances["template"].cat.codes.to_numpy()
        column = instances["type_string"].cat
        self._texts: list[str] = column.categories.tolist()
        codes = column.codes.to_numpy()
        # The rows of code c are _order[_starts[c] : _starts[c + 1]].
        self._order = np.argsort(codes, kind="stable")
        self._starts = np.searchsorted(codes[self._order], np.arange(len(self._texts) + 1))
        self._renamed_rows: dict[str, Rows] = {}
        self._signature_masks: dict[Signature, _Mask] = {}

    def __contains__(self, instance_id: str) -> bool:
        return instance_id in self._ids

    def rows_of(self, ids: Iterable[str]) -> Rows:
        """Return the rows, in order, of those ids that the catalogue has."""
        rows = {self._ids.get_loc(one) for one in ids if one in self}
        return np.sort(np.array(list(rows), dtype=np.intp))

    def same_as(self, instance: Instance, as_printed: bool = False) -> list[Instance]:
        """Find the catalogue's instances with these arguments. See `same_instances`."""
        return [one for one in same_instances(self.library, instance, as_printed) if one.id in self]

    def standing_for(self, instance: Instance) -> list[Instance]:
        """Find the instances with these arguments, or else the convolutions around this GEMM."""
        return self.same_as(instance) or [
            one for one in wrapping_instances(self.library, instance) if one.id in self
        ]

    def match(self, name: str, signature: Signature | None = None) -> Match:
        """Tell what a logged name or a symbol means among the instances of one signature."""
        try:
            symbol = read_symbol(name)
            rows, as_logged = self._lookup_for(name, signature)
        except InputError:  # The name is past the limit of length.
            return Match("unknown")
        notes = self.symbols.fit(symbol).notes if symbol else ()
        if not len(rows):
            traits = self.symbols.fit(symbol).columns() if symbol else self.read(name).columns()
            return Match("name_only" if traits else "unknown", (), traits, notes=notes)
        if len(rows) > 1:
            kind = "ambiguous"
        elif as_logged:
            kind = "exact"
        else:
            kind = "renamed"
        ids = tuple(self._ids[row] for row in rows)
        return Match(kind, ids, self._agreed_columns(rows), as_logged, notes)

    def _lookup_for(self, line: str, signature: Signature | None) -> tuple[Rows, bool]:
        if signature is None:
            return self.lookup(line)
        may_be_aiters = is_aiter(self.library) and not read_symbol(line)
        if may_be_aiters and (text := self.read(line).text) in self.aiter:
            return self.aiter.timed_rows(text, signature), True
        for keep in self.masks_for(signature):
            rows, as_logged = self.lookup(line, keep)
            if len(rows):
                return rows, as_logged
        return NO_ROWS, False

    def masks_for(self, signature: Signature) -> list[_Mask]:
        """Select the rows of a logged signature, and then those that may have been logged so."""
        signatures = [signature]
        # CK long had bf16 backward weight only with an fp32 gradient, which MIOpen logs as BF16.
        if (signature.direction, signature.weight_type) == ("backward_weight", "bf16"):
            signatures.append(replace(signature, weight_type="fp32"))
        for each in signatures:
            if each not in self._signature_masks:
                self._signature_masks[each] = fits(self.instances, each)
        return [self._signature_masks[each] for each in signatures]

    def prints(self, text: str) -> bool:
        """Tell whether the whole text is a type string of the catalogue."""
        return squeezed(text) in self._codes

    def read(self, line: str) -> LoggedName:
        """Read the first name in a line, with its words spelt as this catalogue spells them."""
        return self.respelled(read_name(line))

    def respelled(self, name: LoggedName) -> LoggedName:
        """Restore the letter case and the underscores that a name lost on its way."""
        if not name.template or name.tile_kernel or self.prints(name.text):
            return name
        text = self._by_lower_case.get(squeezed(name.text).lower())
        text = text or _WORD.sub(self._respelled_word, name.text)
        return replace(read_name(text), split_k=name.split_k, followed_by=name.followed_by)

    def lookup(self, line: str, keep: _Mask | None = None) -> tuple[Rows, bool]:
        """Find the kept rows of a line's first name or symbol, and whether they have it exactly."""
        if symbol := read_symbol(line):
            fit = self.symbols.fit(symbol)
            return _kept(fit.rows, keep), fit.is_exact
        # Nearly every name of a database is a type string as it stands, which needs no parsing.
        if len(rows := self._printing(line, keep)):
            return rows, True
        return self.lookup_name(self.read(line), keep)

    def lookup_name(self, name: LoggedName, keep: _Mask | None = None) -> tuple[Rows, bool]:
        """Find the kept rows that a name can mean, and whether they print it as it is."""
        if name.text in self.aiter:
            return _kept(self.aiter.rows(name.text), keep), True
        if len(rows := self._printing(name.text, keep)):
            return rows, True
        if name.text not in self._renamed_rows:
            codes = [code for code, other in self._of_same_class(name) if name.means(other)]
            self._renamed_rows[name.text] = self._rows(codes)
        rows = _kept(self._renamed_rows[name.text], keep)
        text = squeezed(name.text)
        on_rdna = [row for row in rows if self._name_on_rdna(row) == text]
        if on_rdna:
            return np.array(on_rdna), True
        return rows, False

    def beginning_with(self, name: LoggedName) -> tuple[Rows, bool]:
        """Find the rows whose names begin as a cut one does, and whether they do so exactly."""
        known = (*self.aiter.timed, *self.aiter.moe_names)
        if aiter_names := [one for one in known if one.startswith(name.text)]:
            return np.unique(np.concatenate([self.aiter.rows(one) for one in aiter_names])), True
        start = name.text
        if name.is_cut and "<" in start:
            # Whatever follows the last value after a space is the next column of a table.
            start = re.sub(r"(?<=[<,])( ?\w+) [^,<]*$", r"\1", start)
        start = squeezed(start)
        ending = _ENDING.match(name.followed_by)
        end = squeezed(ending[1]).lstrip(",") if ending else ""
        texts = self._sorted_texts
        following = texts[bisect_left(texts, start) : bisect(texts, start + _LAST_CHARACTER)]
        codes = [self._codes[text] for text in following if text.endswith(end)]
        if codes or not name.is_cut or not name.values:
            return self._rows(codes), True
        # Another version of CK gave the class another name, or the fields other labels.
        count = len(name.values)
        same_class = self._of_same_class(name)
        return self._rows([c for c, o in same_class if o.values[:count] == name.values]), False

    def nearest(self, line: str, keep: _Mask | None = None, most: int = 5) -> list[str]:
        """List the type strings of kept instances that differ least from a name, nearest first.

        They are of its family and instruction, so a CK Tile kernel has none.
        """
        name = self.read(line)
        if name.tile_kernel:
            return []
        related = [
            (code, other)
            for code, other in self._of_same_class(name) or self._of_same_family(name)
            # An explicit convolution has the instruction of the GEMM inside.
            if other.fields.get("instruction") == name.fields.get("instruction")
            and len(_kept(self._rows([code]), keep))
        ]
        related.sort(key=lambda pair: distance(name, pair[1]))
        return [self._texts[code] for code, _ in related[:most]]

    def _agreed_columns(self, rows: Rows) -> dict[str, str | int]:
        agreed: dict[str, str | int] = {}
        for name, codes, categories in self._coded_columns:
            first = int(codes[rows[0]])
            if first >= 0 and (len(rows) == 1 or (codes[rows] == first).all()):
                agreed[name] = first if categories is None else categories[first]
        return agreed

    @cached_property
    def _coded_columns(self) -> list[_CodedColumn]:
        coded = []
        for name in self.instances.columns:
            array = self.instances[name].array
            if isinstance(array, pd.Categorical):
                coded.append(_CodedColumn(name, array.codes, array.categories.tolist()))
            elif isinstance(array, pd.arrays.IntegerArray):
                coded.append(_CodedColumn(name, array.to_numpy(dtype=np.int64, na_value=-1), None))
        return coded

    def _printing(self, name: str, keep: _Mask | None) -> Rows:
        """Find the kept rows that print a name, or that did until their class appended a field."""
        text, texts = squeezed(name), self._sorted_texts
        if text not in self._codes:
            return NO_ROWS
        exact = _kept(self._rows([self._codes[text]]), keep)
        longer = texts[bisect(texts, text) : bisect(texts, text + _LAST_CHARACTER)]
        if not longer or not len(exact):
            return exact
        parsed = read_type_string(self._texts[self._codes[text]])
        others = self._read_codes(self._codes[each] for each in longer)
        rows = _kept(self._rows([code for code, other in others if parsed.means(other)]), keep)
        return np.union1d(exact, rows[~np.isin(self._templates[rows], self._templates[exact])])

    def _respelled_word(self, word: re.Match[str]) -> str:
        lower = word[0].lower()
        return self._words.get(lower) or self._words.get(lower.replace("_", ""), word[0])

    @cached_property
    def _by_lower_case(self) -> dict[str, str]:
        return {key.lower(): self._texts[code] for key, code in self._codes.items()}

    @cached_property
    def _words(self) -> dict[str, str]:
        """The words of all names, by their lower case with and without underscores.

        Markdown takes underscores for emphasis, and drops them.
        """
        words = dict.fromkeys(_WORD.findall(" ".join([*RENAMED_CLASSES, *self._texts])))
        bare = {word.lower().replace("_", ""): word for word in words}
        cases = Counter(map(str.lower, words))
        known = bare | {word.lower(): word for word in words}
        # Where two words differ only in case, the one that is given stands.
        return {key: word for key, word in known.items() if cases[word.lower()] == 1}

    @cached_property
    def _sorted_texts(self) -> list[str]:
        return sorted(self._codes)

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {squeezed(text): code for code, text in enumerate(self._texts)}

    @cached_property
    def _codes_by_template(self) -> dict[str, list[int]]:
        by_template: dict[str, list[int]] = defaultdict(list)
        for code, text in enumerate(self._texts):
            if first_word := _WORD.match(text):
                by_template[class_named_by(first_word[0])].append(code)
        return by_template

    def _of_same_class(self, name: LoggedName) -> list[tuple[int, LoggedName]]:
        if not name.template:
            return []
        return self._read_codes(self._codes_by_template.get(name.template, ()))

    def _of_same_family(self, name: LoggedName) -> list[tuple[int, LoggedName]]:
        if not name.template:
            return []
        return self._read_codes(
            code
            for template, codes in self._codes_by_template.items()
            if are_kin(name.template, template)
            for code in codes
        )

    def _read_codes(self, codes: Iterable[int]) -> list[tuple[int, LoggedName]]:
        return [(code, read_type_string(self._texts[code])) for code in codes]

    def _rows(self, codes: Sequence[int]) -> Rows:
        parts = [self._order[self._starts[code] : self._starts[code + 1]] for code in codes]
        return np.sort(np.concatenate(parts)) if parts else NO_ROWS

    def _name_on_rdna(self, row: int) -> str:
        instance = self.library.instance(self._ids[row])
        return squeezed(class_of(instance).type_strings([instance.args], RDNA_WAVE)[0])


def distance(a: LoggedName, b: LoggedName) -> float:
    """Measure how far apart two names are: by the fields that differ, and numbers by ratio."""
    if a.fields and b.fields:
        shared = [role for role in a.fields if role in b.fields]
        pairs = [(_WEIGHTS.get(role, 1), a.fields[role], b.fields[role]) for role in shared]
        unmatched = len(a.fields) - len(pairs)
    else:
        pairs = [(1, x, y) for x, y in zip(a.values, b.values, strict=False)]
        unmatched = abs(len(a.values) - len(b.values))
    return unmatched + sum(weight * _gap(x, y) for weight, x, y in pairs if x != y)


def _gap(a: object, b: object) -> float:
    if isinstance(a, int) and isinstance(b, int) and min(a, b) > 0:
        return 2 - min(a, b) / max(a, b)
    return 2


def _kept(rows: Rows, keep: _Mask | None) -> Rows:
    return rows if keep is None else rows[keep[rows]]
