"""The search box: a logged name, a kernel symbol, a pasted instance, or plain words."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from ck_explorer.catalog.catalog import Catalog, name_index_of
from ck_explorer.catalog.signature import Signature
from ck_explorer.formats.plain_text import plain_text
from ck_explorer.formats.problem_text import find_problems
from ck_explorer.io.errors import InputError
from ck_explorer.io.wording import counted
from ck_explorer.model.enums import fold
from ck_explorer.notebook.explorer.columns import Columns, Mask
from ck_explorer.notebook.explorer.sources import CatalogSource
from ck_explorer.reflect.names.ck_tile.names import read_tile_name
from ck_explorer.reflect.names.logged_name import read_names
from ck_explorer.reflect.names.symbols import Symbol, read_symbol

#: Declarations and instance strings have lists among their arguments, and logged names have none.
_SEQUENCE = re.compile(r"\b(?:S|Sequence)\s*<|\bSeq\(|::\s*Device\w+\s*<[^>]*::")
_CK_TILE = "This is a CK Tile kernel, which no catalogue holds. ckx.describe reads it."
_MOST_WORDS = 40
_WITHIN = ("template", "type_string")
_WHOLE = (
    *("operation", "family", "direction", "data_type", "input_layout", "instruction", "tile"),
    *("specialization", "scheduler", "pipeline_version", "gemm_padding", "fused_op"),
)


@dataclass(frozen=True, eq=False)
class Found:
    """`name` is the logged name that was recognised, and `nearest` what to try if none has it.

    `as_written` is false for a name of another version of CK. `elsewhere` has the bundled
    catalogues that answer better, each with its number of instances.
    """

    mask: Mask
    note: str = ""
    name: str = ""
    nearest: tuple[str, ...] = ()
    as_written: bool = True
    elsewhere: tuple[tuple[str, int], ...] = ()

    @property
    def quality(self) -> int:
        return int(self.mask.any()) * (1 + self.as_written)


def _word(columns: Columns, word: str) -> Mask:
    """A trait's value if it is one, since bf16 holds f16. Otherwise part of a name or an id."""
    if re.fullmatch("[123]-?[dD]", word):
        return columns["spatial_dim"].mask((int(word[0]),))
    key, lower = fold(word), word.lower()
    equal = {n: tuple(v for v in columns[n].values if v and fold(v) == key) for n in _WHOLE}
    if any(equal.values()):
        masks = [columns[name].mask(values) for name, values in equal.items() if values]
    else:
        masks = [
            columns[name].mask(
                tuple(v for v in columns[name].values if lower in str(v or "").lower())
            )
            for name in (*_WITHIN, *_WHOLE)
        ]
        if len(word) >= 6:
            masks.append(np.asarray(columns.frame.index.str.startswith(lower), dtype=bool))
    return np.asarray(np.any(masks, axis=0))


def _written_out(catalog: Catalog, text: str) -> Found:
    from ck_explorer.description.description import subjects_of
    from ck_explorer.description.lookup import describe

    subjects = subjects_of(describe(text, catalog))
    mask = catalog.instances.index.isin([one.id for subject in subjects for one in subject.meant])
    return Found(mask, f"These arguments fit {counted(int(mask.sum()), 'instance')}.")


def _of_symbol(catalog: Catalog, symbol: Symbol) -> Found:
    fit = name_index_of(catalog).symbols.fit(symbol)
    if symbol.library == "ck_tile":
        note = _CK_TILE
    elif symbol.role != "main":
        note = f"This helper kernel {symbol.purpose}."
    else:
        note = f"This symbol fits {counted(len(fit.rows), 'instance')}. {fit.remark(catalog.name)}"
    return Found(np.isin(np.arange(len(catalog)), fit.rows), note.strip(), symbol.function)


def _of_names(catalog: Catalog, text: str) -> Found | None:
    """Every name in the text, among the instances for a problem that stands beside them."""
    index, names = name_index_of(catalog), [name.text for name in read_names(text)] or [text]
    problems = [one for mention in find_problems(text) for one in mention.problems]
    matches = [index.match(name, Signature.of(problem)) for name in names for problem in problems]
    narrowed = " and suit the problem beside it" if any(match.ids for match in matches) else ""
    matches = [match for match in (matches if narrowed else map(index.match, names)) if match.ids]
    if not matches:
        return None
    mask = catalog.instances.index.isin([one for match in matches for one in match.ids])
    count = int(mask.sum())
    what = "this name" if len(names) == 1 else f"one of these {len(names)} names"
    where = "" if all(match.as_logged for match in matches) else " in another version of CK"
    note = f"{counted(count, 'instance')} print{'s' * (count == 1)} {what}{where}{narrowed}."
    note = note.replace("suit", "suits") if count == 1 else note
    return Found(mask, note, index.read(text).text, as_written=not where)


def search(catalog: Catalog, columns: Columns, text: str) -> Found:
    if symbol := read_symbol(text):
        return _of_symbol(catalog, symbol)
    if _SEQUENCE.search(plain_text(text)):
        return _written_out(catalog, text)
    if named := _of_names(catalog, text):
        return named
    name, mask = name_index_of(catalog).read(text), np.zeros(len(catalog), dtype=bool)
    if read_tile_name(name.text):
        return Found(mask, _CK_TILE, name.text)
    words = [word.strip("'\"`") or word for word in text.split()]
    if len(words) <= _MOST_WORDS and not (name.template and text.rstrip().endswith(">")):
        found = np.all([_word(columns, word) for word in words], axis=0)
        if found.any() or not name.template:
            read = "as a word" if len(words) == 1 else f"as {len(words)} words that must all fit"
            fit = f"{counted(int(found.sum()), 'instance')} of {catalog.name}"
            return Found(np.asarray(found), f"Read {read}, and not as a kernel's name: {fit}.")
    if not name.template:
        raise InputError(f"Search for a kernel's name or for at most {_MOST_WORDS} words.")
    nearest = tuple(name_index_of(catalog).nearest(text, most=3))
    return Found(mask, f"No instance of {catalog.name} prints this name.", name.text, nearest)


def search_all(
    source: CatalogSource, columns: Columns, text: str, bundled: Sequence[CatalogSource]
) -> Found:
    """As `search`. Where that finds nothing as written, the other bundled catalogues are tried."""
    refusal = None
    try:
        found = search(source.catalog, columns, text)
    except InputError as error:
        found, refusal = Found(np.zeros(len(source.catalog), dtype=bool), str(error)), error
    better = []
    for other in bundled if not (found.mask.any() and found.as_written) else ():
        with suppress(InputError):
            if other is not source:
                there = search(other.catalog, Columns(other.catalog.instances), text)
                better += [(other.label, int(there.mask.sum()))] * (there.quality > found.quality)
    if refusal and not better:
        raise refusal
    return replace(found, elsewhere=tuple(better))
