"""The search box, which takes whatever `resolve` reads, or else plain words."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from ck_explorer.catalog.catalog import Catalog, name_index_of
from ck_explorer.catalog.resolve import Resolution, TextKind, resolve
from ck_explorer.io.errors import InputError, quoted
from ck_explorer.io.wording import counted
from ck_explorer.model.enums import fold
from ck_explorer.notebook.explorer.coded import CodedFrame, Mask
from ck_explorer.notebook.explorer.sources import CatalogSource
from ck_explorer.report.resolution import resolution_note

_MOST_WORDS = 40
_SHORTEST_ID_PREFIX = 6
#: A word is first compared with the whole values of these columns.
_TRAIT_COLUMNS = (
    *("operation", "family", "direction", "data_type", "input_layout", "instruction", "tile"),
    *("specialization", "scheduler", "pipeline_version", "gemm_padding", "fused_op"),
)
_NAME_COLUMNS = ("template", "type_string")


@dataclass(frozen=True, eq=False)
class SearchResult:
    """The instances that a search finds, and a note on how its text was read."""

    mask: Mask
    note: str
    #: It is 0 where nothing is found, 1 for a name of another version of CK, and otherwise 2.
    quality: int = 0
    #: The kernel name that was recognised. It is empty where the text was read as words.
    name: str = ""
    #: Names to try where no instance has the one that was searched for.
    nearest: tuple[str, ...] = ()
    #: The bundled catalogues that answer better, each with the number of instances that it finds.
    elsewhere: tuple[tuple[str, int], ...] = ()


def _words(text: str) -> list[str]:
    words = re.split(r"[\s,;]+", text)
    return [word.strip("'\"`") or word for word in words if word]


def _trait_mask(columns: CodedFrame, word: str) -> Mask | None:
    """Mark the instances that have the word as a trait. Return None if it is no trait's value."""
    if re.fullmatch("[123]-?[dD]", word):
        return columns["spatial_dim"].mask((int(word[0]),))
    key = fold(word)
    masks = []
    for name in _TRAIT_COLUMNS:
        equal = tuple(value for value in columns[name].values if value and fold(value) == key)
        if equal:
            masks.append(columns[name].mask(equal))
    return np.asarray(np.any(masks, axis=0)) if masks else None


def _word_mask(columns: CodedFrame, word: str) -> Mask:
    """Match a trait if the word is one, since bf16 contains f16. Else match part of a name."""
    trait = _trait_mask(columns, word)
    if trait is not None:
        return trait
    lower = word.lower()
    masks = []
    for name in (*_NAME_COLUMNS, *_TRAIT_COLUMNS):
        values = tuple(value for value in columns[name].values if lower in str(value or "").lower())
        masks.append(columns[name].mask(values))
    if len(word) >= _SHORTEST_ID_PREFIX:
        masks.append(np.asarray(columns.frame.index.str.startswith(lower), dtype=bool))
    return np.asarray(np.any(masks, axis=0))


def _search_words(catalog: Catalog, columns: CodedFrame, text: str) -> SearchResult:
    words = _words(text)
    if len(words) > _MOST_WORDS:
        raise InputError(f"Search for a kernel's name or for at most {_MOST_WORDS} words.")
    mask = np.ones(len(catalog), dtype=bool)
    for word in words:
        mask &= _word_mask(columns, word)
    found = f"{counted(int(mask.sum()), 'instance')} of {catalog.name}"
    if len(words) == 1:
        note = f"The search was read as a word, which fits {found}."
    else:
        note = f"The search was read as {len(words)} words, which all fit {found}."
    return SearchResult(mask, note, quality=2 if mask.any() else 0)


def _search_kernel(catalog: Catalog, found: Resolution) -> SearchResult:
    """Describe what `resolve` has found, with the nearest names where that is nothing."""
    name = ""
    nearest: tuple[str, ...] = ()
    if found.symbol:
        name = found.symbol.function
    elif found.names:
        name = found.names[0].text
        if not len(found.rows) and not found.names[0].tile_kernel:
            nearest = tuple(name_index_of(catalog).nearest(name, most=3))
    note = resolution_note(found, catalog.name)
    if found.unused_words:
        note += f" The search ignores {quoted(' '.join(found.unused_words))}."
    return SearchResult(found.mask, note, found.quality, name, nearest)


def search(catalog: Catalog, columns: CodedFrame, text: str) -> SearchResult:
    found = resolve(text, name_index_of(catalog))
    if found.kind is TextKind.NONE:
        return _search_words(catalog, columns, text)
    return _search_kernel(catalog, found)


def search_and_look_elsewhere(
    source: CatalogSource, columns: CodedFrame, text: str, bundled: Iterable[CatalogSource]
) -> SearchResult:
    """Search one catalogue and, unless the text fits it as written, the bundled ones too.

    Text that this catalogue cannot read is an error only if no other can find it.
    """
    refusal = None
    try:
        result = search(source.catalog, columns, text)
    except InputError as error:
        refusal = error
        result = SearchResult(np.zeros(len(source.catalog), dtype=bool), str(error))
    if result.quality == 2:
        return result
    better = []
    for other in bundled:
        if other is source:
            continue
        try:
            there = search(other.catalog, CodedFrame(other.catalog.instances), text)
        except InputError:
            continue
        if there.quality > result.quality:
            better.append((other.label, int(there.mask.sum())))
    if refusal and not better:
        raise refusal
    return replace(result, elsewhere=tuple(better))
