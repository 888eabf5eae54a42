"""From what a text means in each catalogue to the kernels that `describe` shows."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches

import pandas as pd

from ck_explorer.catalog.catalog import Catalog, library_of, name_index_of
from ck_explorer.catalog.launchers import Rows, SymbolFit
from ck_explorer.catalog.name_index import distance
from ck_explorer.catalog.pasted_kernels import PastedKernel
from ck_explorer.catalog.resolve import Resolution, TextKind, resolve
from ck_explorer.catalog.selection import serving_mask
from ck_explorer.description.kernel import DescribedKernel
from ck_explorer.io.errors import InputError
from ck_explorer.reflect.families import are_kin, family_of
from ck_explorer.reflect.instance import Field, Instance
from ck_explorer.reflect.names.logged_name import LoggedName, read_name
from ck_explorer.reflect.names.name_formats import LABELS
from ck_explorer.reflect.names.symbols import KernelSymbol
from ck_explorer.reflect.spelling import Arg

#: Each instance that fits, with the names of the catalogues that have it.
Found = dict[Instance, list[str]]

#: A cut name or symbol can fit thousands. Above this number they are counted, and not listed.
MOST_CANDIDATES = 300
_MOST_NEAREST = 3
#: A name's fields that are no argument of the class.
_NO_ARGUMENTS = ("again", "pipeline_kind", "instruction")
_NOT_FOR_NARROWING = ("type_string", "tile", "lds_bytes")


@dataclass(frozen=True, eq=False)
class Search:
    """A text, where it was looked for, and what it means in each of those catalogues."""

    text: str
    catalogs: tuple[Catalog, ...]
    columns: Mapping[str, object]
    resolutions: tuple[Resolution, ...]
    #: Whether the user named the catalogue.
    is_given: bool

    @property
    def kind(self) -> TextKind:
        return self.resolutions[0].kind

    @property
    def quality(self) -> int:
        return max(resolution.quality for resolution in self.resolutions)

    @property
    def symbol_rank(self) -> tuple[int, ...]:
        """How much of a symbol the best catalogue explains."""
        return max(each.symbol_fit.rank if each.symbol_fit else () for each in self.resolutions)


@dataclass(frozen=True, eq=False)
class Lookup:
    """The kernels that one name, symbol, id or paste stands for, and what the search came upon."""

    #: None for an `Instance`, which needs no search.
    search: Search | None
    kernels: tuple[DescribedKernel, ...]
    found: Found = field(default_factory=dict)
    #: Whether the kernels are the rows of a paste, each of which was asked for.
    are_rows: bool = False
    name: LoggedName | None = None
    is_exact: bool = True
    is_cut: bool = False
    #: For each catalogue that has the name only in another form, the instances that this adds.
    under_other_names: Mapping[str, int] = field(default_factory=dict)
    #: What a symbol fits, by the name of the catalogue.
    symbol_fits: Mapping[str, SymbolFit] = field(default_factory=dict)

    @property
    def instances(self) -> tuple[Instance, ...]:
        return tuple(self.found) or tuple(one.instance for one in self.kernels if one.instance)


def look_up(search: Search) -> list[Lookup]:
    """Find the kernels of a text: one lookup for each name in it, and none if nothing fits."""
    first = search.resolutions[0]
    if first.symbol:
        return [_of_symbol(first.symbol, search)]
    if first.kind is TextKind.NAME:
        return [_of_name(position, search) for position in range(len(first.names))]
    known = [kernel for kernel in first.pasted if kernel.is_known]
    is_ambiguous = len(known) == 1 and bool(known[0].candidates)
    if known and not search.columns and not is_ambiguous:
        kernels = tuple(_of_pasted(kernel, search.catalogs) for kernel in known)
        return [Lookup(search, kernels, are_rows=len(kernels) > 1)]
    pairs = zip(search.catalogs, search.resolutions, strict=True)
    found = _found([(catalog, resolution.rows) for catalog, resolution in pairs])
    if not found:
        return []
    kernels = tuple(DescribedKernel.of(instance, search.catalogs) for instance in found)
    return [Lookup(search, kernels, found if len(kernels) > 1 else {})]


def matching_instances(search: Search) -> list[Instance]:
    """List every instance that the text can mean."""
    return [instance for lookup in look_up(search) for instance in lookup.instances]


def _of_pasted(pasted: PastedKernel, catalogs: tuple[Catalog, ...]) -> DescribedKernel:
    if pasted.instance:
        return DescribedKernel.of(pasted.instance, catalogs, pasted.string)
    assert pasted.tile_kernel is not None
    return DescribedKernel.of_tile(pasted.tile_kernel, pasted.string)


def _found(rows: Sequence[tuple[Catalog, Rows]]) -> Found:
    """Collect the instances of these rows. A kernel that has two ids is one entry.

    It has two where CK appended a parameter to its class.
    """
    found: Found = {}
    for catalog, own_rows in rows:
        for instance_id in catalog.instances.index[own_rows]:
            found.setdefault(library_of(catalog).instance(instance_id), []).append(catalog.name)
    newest = next((catalog for catalog, own_rows in rows if len(own_rows)), None)
    if newest is None or len(found) > 2 * MOST_CANDIDATES:
        return found
    for instance in [one for one, names in found.items() if newest.name not in names]:
        same = [one for one in name_index_of(newest).same_as(instance) if one in found]
        if same and same[0] != instance:
            found[same[0]] += found.pop(instance)
    return found


def _of_name(position: int, search: Search) -> Lookup:
    """Look up one of the text's names. Catalogues that print it as it is go before the others."""
    matches = [resolution.name_matches[position] for resolution in search.resolutions]
    name = next((match.name for match in matches if len(match.rows)), matches[0].name)
    fitting = [pair for pair in zip(search.catalogs, matches, strict=True) if len(pair[1].rows)]
    # A whole name of an older CK can be the beginning of a newer one's.
    fitting = [pair for pair in fitting if not pair[1].is_cut] or fitting
    exact = [(catalog, match.rows) for catalog, match in fitting if match.is_exact]
    renamed = [(catalog, match.rows) for catalog, match in fitting if not match.is_exact]
    found = _found(exact or renamed)

    if 0 < len(found) <= MOST_CANDIDATES:
        kernels = [DescribedKernel.of(instance, search.catalogs) for instance in found]
    elif name.tile_kernel:
        kernels = [DescribedKernel.of_tile(name.tile_kernel)]
    else:
        fields = parsed_fields(name.fields)
        kernels = [DescribedKernel(name.template, parsed_fields=fields, logged_name=name.text)]
    ids = {instance.id for instance in found}
    others = Counter(
        catalog.name
        for catalog, rows in renamed
        for instance_id in catalog.instances.index[rows]
        if exact and instance_id not in ids
    )
    return Lookup(
        search,
        tuple(replace(kernel, split_k=name.split_k) for kernel in kernels),
        found,
        name=name,
        is_exact=bool(exact),
        is_cut=name.is_cut or any(match.is_cut for _, match in fitting),
        under_other_names=others,
    )


def _of_symbol(symbol: KernelSymbol, search: Search) -> Lookup:
    """Look up a symbol. Catalogues that have this very kernel go before those of another CK."""
    if symbol.tile_kernel:
        return Lookup(search, (DescribedKernel.of_tile(symbol.tile_kernel),))
    if symbol.role != "main":
        helper = DescribedKernel(symbol.function, title=f"{symbol.role.title()} helper")
        return Lookup(search, (helper,))

    pairs = list(zip(search.catalogs, search.resolutions, strict=True))
    best = [pair for pair in pairs if pair[1].quality == search.quality]
    found = _found([(catalog, resolution.rows) for catalog, resolution in best])
    fits = {catalog.name: each.symbol_fit for catalog, each in best if each.symbol_fit}
    if 0 < len(found) <= MOST_CANDIDATES:
        kernels = tuple(DescribedKernel.of(instance, search.catalogs) for instance in found)
        return Lookup(search, kernels, found, symbol_fits=fits)

    catalog_name = max(fits, key=lambda name: fits[name].rank)
    fit = fits[catalog_name]
    if fit.fields:
        kernel = DescribedKernel(fit.template, parsed_fields=parsed_fields(fit.fields))
    elif symbol.direction:
        direction = symbol.direction.replace("_", " ").title()
        kernel = DescribedKernel(symbol.function, title=f"{direction} convolution")
    elif len(templates := {instance.template for instance in found}) == 1:
        kernel = DescribedKernel(templates.pop())
    else:
        kernel = DescribedKernel(symbol.function, title="CK")
    return Lookup(search, (kernel,), found, symbol_fits={catalog_name: fit})


def parsed_fields(by_role: Mapping[str, Arg]) -> tuple[Field, ...]:
    """Label the fields that a name or a symbol states with CK's parameter names."""
    fields = []
    for role, value in by_role.items():
        if role not in _NO_ARGUMENTS:
            label = LABELS.get(role) or role.title().replace("_", "")
            fields.append(Field(label, value, ("ak1", "bk1") if role == "k1" else (role,)))
    return tuple(fields)


def narrowing_columns(found: Found, search: Search) -> dict[str, object]:
    """Choose the columns that narrow the candidates down to the first, as far as columns can."""
    ids = [instance.id for instance in found]
    frames = [catalog.instances for catalog in search.catalogs]
    parts = [frame[frame.index.isin(ids)].astype(object) for frame in frames]
    rows = pd.concat([part for part in parts if len(part)])
    rows[rows.isna()] = ""  # fillna() warns of downcasting on pandas 2.
    rows = rows[~rows.index.duplicated()].drop(columns=list(_NOT_FOR_NARROWING))
    first = rows.loc[ids[0]]
    chosen: dict[str, object] = {}
    for column in rows.columns:
        is_same = rows[column] == first[column]
        if not is_same.all():
            chosen[column] = None if first[column] == "" else first[column]
            rows = rows[is_same]
    return chosen


def count_without_columns(name: LoggedName, search: Search) -> int:
    """Count the instances that a name fits where the search's columns are left out."""
    resolutions = (resolve(name.text, name_index_of(catalog)) for catalog in search.catalogs)
    return len({instance_id for resolution in resolutions for instance_id in resolution.ids})


def nearest_names(name: LoggedName, search: Search) -> dict[str, list[str]]:
    """Find the names that differ least from one that fits nothing, each with its catalogues."""
    if family_of(name.template).operation == "other":
        return {}
    catalogs_of: dict[str, list[str]] = defaultdict(list)
    for catalog in search.catalogs:
        try:
            keep = serving_mask(catalog.instances, search.columns)
        except InputError:  # Only another catalogue knows one of the values.
            continue
        for text in name_index_of(catalog).nearest(name.text, keep, _MOST_NEAREST):
            catalogs_of[text].append(catalog.name)

    def remoteness(text: str) -> tuple[bool, float]:
        other = read_name(text)
        return name.template != other.template, distance(name, other)

    return {text: catalogs_of[text] for text in sorted(catalogs_of, key=remoteness)[:_MOST_NEAREST]}


def nearest_classes(name: LoggedName, search: Search) -> list[str]:
    """Find the classes of the same family and instruction whose names are most like this one's."""
    classes = {one.name for catalog in search.catalogs for one in library_of(catalog).classes}
    related = sorted(one for one in classes if are_kin(name.template, one))
    return get_close_matches(name.template[:200], related, _MOST_NEAREST)
