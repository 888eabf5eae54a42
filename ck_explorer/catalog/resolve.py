"""Any text to the instances that it means: an id, a logged name, a kernel symbol or C++.

`describe`, `Catalog.find`, `support`, `lint` and the explorer's search box all read text here. The
kinds are tried from the most to the least distinctive: an id, a symbol, C++ with sequences among
its arguments, and logged names. Text that names no instance but has types is read as C++ after all.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ck_explorer.catalog.launchers import NO_ROWS, Rows, SymbolFit
from ck_explorer.catalog.name_index import NameIndex
from ck_explorer.catalog.pasted_kernels import PastedKernel, read_pasted_kernels
from ck_explorer.catalog.selection import serving_mask
from ck_explorer.catalog.signature import Signature
from ck_explorer.formats.command_spans import PERF_KEY
from ck_explorer.formats.miopen_keys import from_perf_key
from ck_explorer.formats.plain_text import plain_text
from ck_explorer.formats.problem_text import find_problems
from ck_explorer.io.errors import InputError
from ck_explorer.reflect.instance import Instance
from ck_explorer.reflect.names.inductor_names import inductor_declarations
from ck_explorer.reflect.names.logged_name import MAX_NAME_LENGTH, LoggedName, read_names
from ck_explorer.reflect.names.symbols import KernelSymbol, read_symbol
from ck_explorer.reflect.paste.rows import MAX_PASTE_LENGTH, code_of

Mask = NDArray[np.bool_]

_ID = re.compile(r"""["'`]?([0-9a-f]{12})["'`]?""", re.I)
_KERNEL_CLASS = re.compile(r"\bDevice[A-Z]\w*+\s*+<")
_CUT_CLASS_NAME = re.compile(r"\b(Device[A-Z]\w*+)(\.\.\..*)")
_COMMENTED_OUT = re.compile(r"^([ \t]*+)//([ \t]*+Device)", re.M)
# No logged name has a sequence, a data type or a layout between its brackets.
_SEQUENCE = re.compile(
    r"\b(?:S|Sequence)\s*+<|(?<!x)Seq\(|\bGroupedConvolution[A-Za-z]+?Kernel\s*+<"
)
_TYPE = re.compile(
    r"::|(?:Layout|Type|_t)\b|\b(?:(?:B?F|I|fp|bf|s)\d+|int|float|double|Row|Col|G?ND?H?WG?C)\b"
)

_MOST_WORDS = 6
_PLAIN_WORD = re.compile(r"[A-Za-z]\w*(?:=\w+)?|[123]-?[dD]")
_WORD_COLUMNS = ("data_type", "input_layout", "direction", "spatial_dim", "fused_op")


class TextKind(StrEnum):
    """What a text was read as. `NONE` is text that holds no kernel."""

    ID = "id"
    SYMBOL = "symbol"
    CPP = "cpp"
    NAME = "name"
    NONE = "none"


@dataclass(frozen=True, eq=False)
class NameMatch:
    """One logged name, and the rows that it can mean."""

    name: LoggedName
    rows: Rows
    #: False where the rows print the name only in another version of CK.
    is_exact: bool
    #: Whether the name is only the beginning of those that the rows print.
    is_cut: bool = False


@dataclass(frozen=True, eq=False)
class Resolution:
    """What a text means in one catalogue."""

    kind: TextKind
    index: NameIndex = field(repr=False)
    #: The positions in `Catalog.instances` of all that the text can mean.
    rows: Rows
    #: False where the rows have the name or the symbol only in another version of CK.
    is_exact: bool = True
    is_cut: bool = False
    instance_id: str = ""
    symbol: KernelSymbol | None = None
    symbol_fit: SymbolFit | None = None
    pasted: tuple[PastedKernel, ...] = ()
    name_matches: tuple[NameMatch, ...] = ()
    #: Whether a key, a command or a shape beside the names has narrowed the rows.
    narrowed_by_problem: bool = False
    #: The text beside the names.
    rest: str = ""
    #: Where that text is a few plain words: the columns that they select, and the other words.
    word_columns: Mapping[str, str] = field(default_factory=dict)
    unused_words: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[LoggedName, ...]:
        return tuple(match.name for match in self.name_matches)

    @property
    def mask(self) -> Mask:
        """For each row of the catalogue, whether the text can mean it."""
        mask = np.zeros(len(self.index.instances), dtype=bool)
        mask[self.rows] = True
        return mask

    @cached_property
    def ids(self) -> list[str]:
        return self.index.instances.index[self.rows].tolist()

    @property
    def instances(self) -> list[Instance]:
        """The instances that the text means. Pasted ones need not be in the catalogue."""
        if self.kind is TextKind.CPP:
            return [instance for kernel in self.pasted for instance in kernel.instances]
        return [self.index.library.instance(instance_id) for instance_id in self.ids]

    @property
    def quality(self) -> int:
        """How well the catalogue fits: 0 not at all, 1 as another version of CK, 2 as written."""
        if not len(self.rows):
            return 0
        return 2 if self.is_exact else 1


def resolve(text: str, index: NameIndex, columns: Mapping[str, object] | None = None) -> Resolution:
    """Find the instances of one catalogue that a text can mean, among those that fit the columns.

    Malformed C++, and text past a limit of length, are an `InputError`.

    >>> import ck_explorer as ckx
    >>> from ck_explorer.catalog.catalog import name_index_of
    >>> index = name_index_of(ckx.load_catalog("2026-05"))
    >>> name = "DeviceGroupedConvFwdMultipleABD_Wmma_CShuffle_V3<256,128,96,64,...>"
    >>> found = resolve(name, index)
    >>> found.kind.value, found.is_cut, len(found.ids)
    ('name', True, 162)
    """
    return resolve_in_each(text, [index], columns)[0]


def resolve_in_each(
    text: str, indexes: Sequence[NameIndex], columns: Mapping[str, object] | None = None
) -> list[Resolution]:
    """Resolve a text in several catalogues. It is read as the same kind of text in all of them."""
    if len(text) > MAX_PASTE_LENGTH:
        raise InputError(f"A paste has at most {MAX_PASTE_LENGTH:,} characters, not {len(text):,}.")
    searches = list(zip(indexes, _column_masks(indexes, columns or {}), strict=True))
    if found := _ID.fullmatch(text.strip("\ufeff \t\r\n\xa0")):
        return [_resolve_id(found[1].lower(), index, keep) for index, keep in searches]
    if symbol := read_symbol(text):
        return [_resolve_symbol(symbol, index, keep) for index, keep in searches]

    text, code = _as_code(text)
    if _SEQUENCE.search(code) and (pasted := read_pasted_kernels(text, indexes)):
        return [_resolve_pasted(pasted, index, keep) for index, keep in searches]

    has_types = _has_types(code)
    line = "" if has_types and len(text) > MAX_NAME_LENGTH else text
    by_name = [_resolve_names(line, index, keep) for index, keep in searches]
    is_named = any(len(each.rows) and not each.is_cut for each in by_name)
    if has_types and not is_named and (pasted := read_pasted_kernels(text, indexes)):
        return [_resolve_pasted(pasted, index, keep) for index, keep in searches]
    return by_name


def _column_masks(indexes: Sequence[NameIndex], columns: Mapping[str, object]) -> list[Mask]:
    """Select each catalogue's rows. A value is valid if one of the catalogues knows it."""
    masks, errors = [], []
    for index in indexes:
        try:
            masks.append(serving_mask(index.instances, columns))
        except InputError as error:
            errors.append(error)
            masks.append(np.zeros(len(index.instances), dtype=bool))
    if len(errors) == len(indexes):
        raise errors[0]
    return masks


def _as_code(text: str) -> tuple[str, str]:
    """Return the text as it is to be read, and the same without its comments."""
    if not _KERNEL_CLASS.search(text) or "&gt;" in text:
        text = plain_text(text)
        text = inductor_declarations(text) or text
    code = code_of(text)
    if _KERNEL_CLASS.search(text) and not _KERNEL_CLASS.search(code):
        # Somebody who pastes only rows that are commented out means those rows.
        text = code = _COMMENTED_OUT.sub(r"\1  \2", text)
    return text, code


def _has_types(code: str) -> bool:
    """Tell whether the first kernel has a type among its arguments, as only C++ has."""
    kernel = _KERNEL_CLASS.search(code)
    return bool(kernel and _TYPE.search(code[kernel.end() :].partition(">")[0]))


def _resolve_id(instance_id: str, index: NameIndex, keep: Mask) -> Resolution:
    rows = index.rows_of([instance_id])
    return Resolution(TextKind.ID, index, rows[keep[rows]], instance_id=instance_id)


def _resolve_symbol(symbol: KernelSymbol, index: NameIndex, keep: Mask) -> Resolution:
    fit = index.symbols.fit(symbol)
    rows = fit.rows[keep[fit.rows]]
    return Resolution(
        TextKind.SYMBOL, index, rows, fit.is_exact, symbol.is_cut, symbol=symbol, symbol_fit=fit
    )


def _resolve_pasted(pasted: tuple[PastedKernel, ...], index: NameIndex, keep: Mask) -> Resolution:
    instances = [instance for kernel in pasted for instance in kernel.instances]
    ids = [found.id for instance in instances for found in index.standing_for(instance)]
    rows = index.rows_of(ids)
    # A catalogue can have the kernel under another id, because CK appended a parameter.
    is_exact = any(instance.id in index for instance in instances)
    return Resolution(TextKind.CPP, index, rows[keep[rows]], is_exact, pasted=pasted)


def _resolve_names(text: str, index: NameIndex, keep: Mask) -> Resolution:
    names = _names_in(text, index)
    if not names:
        return Resolution(TextKind.NONE, index, NO_ROWS, rest=text)
    rest = _beside(text, names)
    word_columns, unused_words = _read_words(rest, index)
    keep = keep & serving_mask(index.instances, word_columns)
    matches = [_match(name, index, keep) for name in names]
    narrowed = _narrowed_by_problem(matches, index, keep, text)
    is_narrowed = any(len(match.rows) for match in narrowed)
    if is_narrowed:
        matches = narrowed
    return Resolution(
        TextKind.NAME,
        index,
        np.unique(np.concatenate([match.rows for match in matches])),
        is_exact=all(match.is_exact for match in matches if len(match.rows)),
        is_cut=any(match.is_cut for match in matches),
        name_matches=tuple(matches),
        narrowed_by_problem=is_narrowed,
        rest=rest,
        word_columns=word_columns,
        unused_words=unused_words,
    )


def _read_words(rest: str, index: NameIndex) -> tuple[dict[str, str], tuple[str, ...]]:
    """Read what a user typed beside a name, such as `bf16` or `layout=NHWC`, as columns.

    The rest of a log's line has numbers or punctuation, and selects nothing.
    """
    words = rest.replace(",", " ").split()
    if len(words) > _MOST_WORDS or not all(map(_PLAIN_WORD.fullmatch, words)):
        return {}, ()
    columns: dict[str, str] = {}
    unused = []
    for word in words:
        stated, _, value = word.rpartition("=")
        tried = [stated] if stated else _WORD_COLUMNS
        column = next((one for one in tried if _is_value(index, one, value)), None)
        if column is None or columns.setdefault(column, value) != value:
            unused.append(word)
    return columns, tuple(unused)


def _is_value(index: NameIndex, column: str, value: str) -> bool:
    try:
        serving_mask(index.instances.iloc[:0], {column: value})
    except InputError:
        return False
    return True


def _names_in(text: str, index: NameIndex) -> list[LoggedName]:
    names = [index.respelled(name) for name in read_names(text)]
    if len(names) <= 1 and index.prints(text):
        # A few classes print names that follow no grammar.
        name = names[0] if names else index.read(text)
        return [replace(name, text=text.strip(), is_cut=False)]
    if not names and (cut := _CUT_CLASS_NAME.search(text)):
        return [LoggedName(cut[1], None, cut[1], is_cut=True, followed_by=cut[2])]
    return names


def _beside(text: str, names: Sequence[LoggedName]) -> str:
    """Return what stands before the first name and after the last on its line."""
    first = re.search(re.escape(names[0].text.removeprefix("Device")[:12]), text, re.I)
    before = re.sub(r"(?i)device$", "", text[: first.start()]) if first else ""
    after = names[-1].followed_by
    if names[-1].is_cut:
        after = re.sub(r"^\s*\.\.\.(?:[^<>]*>)?", "", after)
    if names[-1].split_k is not None:
        after = re.sub(r"^\s*\+-?\d+", "", after)
    return " ".join(f"{before} {after}".split())


def _match(name: LoggedName, index: NameIndex, keep: Mask) -> NameMatch:
    if not name.is_cut:
        rows, is_exact = index.lookup_name(name, keep)
        if len(rows) or len(index.lookup_name(name)[0]):
            return NameMatch(name, rows, is_exact)
    rows, is_exact = index.beginning_with(name)
    return NameMatch(name, rows[keep[rows]], is_exact, is_cut=name.is_cut or bool(len(rows)))


def _stated_signatures(text: str) -> Iterator[Signature]:
    for mention in find_problems(text):
        yield from map(Signature.of, mention.problems)
        if mention.kind == PERF_KEY and not mention.problems:
            # A strided backward key leaves the input's size open, but not the signature.
            with suppress(InputError):
                yield Signature.of(from_perf_key(mention.text)[0])


def _narrowed_by_problem(
    matches: Sequence[NameMatch], index: NameIndex, keep: Mask, text: str
) -> list[NameMatch]:
    """Match the names again, among the instances for the problems that the text states."""
    if len(matches) == 1 and matches[0].name.text in index.aiter:
        columns = index.aiter.columns_beside(matches[0].name.text, text)
        suited = serving_mask(index.instances, columns) if columns else np.zeros_like(keep)
        return [_match(matches[0].name, index, keep & suited)]
    masks = [index.masks_for(signature) for signature in set(_stated_signatures(text))]
    if not masks:
        return []
    as_stated = keep & np.any([alternatives[0] for alternatives in masks], axis=0)
    as_logged = keep & np.any([alternatives[-1] for alternatives in masks], axis=0)
    narrowed = []
    for match in matches:
        again = _match(match.name, index, as_stated)
        narrowed.append(again if len(again.rows) else _match(match.name, index, as_logged))
    return narrowed
