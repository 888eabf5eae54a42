"""The catalogues in which `describe` and `lint` look for a text."""

from collections.abc import Mapping
from contextlib import suppress

from ck_explorer.api.inputs import CatalogInput, resolve_catalog
from ck_explorer.catalog.catalog import AITER, Catalog, bundled_catalogs, name_index_of
from ck_explorer.catalog.resolve import TextKind, resolve_in_each
from ck_explorer.description.lookup import Search
from ck_explorer.formats.aiter import family_of_name
from ck_explorer.io.errors import InputError


def searched_catalogs(catalog: CatalogInput | None) -> tuple[Catalog, ...]:
    """Return the given catalogue, or else the bundled versions of CK, newest first."""
    return bundled_catalogs() if catalog is None else (resolve_catalog(catalog),)


def search_text(text: str, catalog: CatalogInput | None, columns: Mapping[str, object]) -> Search:
    """Resolve a text. With no catalogue given, aiter's answers where it fits better than CK's."""
    try:
        search = _search(text, searched_catalogs(catalog), columns, is_given=catalog is not None)
    except InputError:
        # A pasted class, or the value of a column, can be one that only aiter has.
        if catalog is None:
            with suppress(InputError):
                return _search_aiter(text, columns)
        raise
    if catalog is None and search.quality < 2 and _may_be_aiters(search):
        in_aiter = _search_aiter(text, columns)
        if (in_aiter.quality, in_aiter.symbol_rank) > (search.quality, search.symbol_rank):
            return in_aiter
    return search


def _may_be_aiters(search: Search) -> bool:
    first = search.resolutions[0]
    if first.kind is TextKind.NAME:
        return any(family_of_name(n.text) or "Moe" in n.template for n in first.names)
    if first.symbol:
        return first.symbol.library == "ck" and "gemm" in first.symbol.function
    if first.kind is TextKind.CPP:
        return not all(kernel.is_known for kernel in first.pasted) and "DeviceMoe" in search.text
    return first.kind is TextKind.ID


def _search_aiter(text: str, columns: Mapping[str, object]) -> Search:
    return _search(text, (resolve_catalog(AITER),), columns, is_given=False)


def _search(
    text: str, catalogs: tuple[Catalog, ...], columns: Mapping[str, object], is_given: bool
) -> Search:
    resolutions = resolve_in_each(text, [name_index_of(one) for one in catalogs], columns)
    return Search(text, catalogs, columns, tuple(resolutions), is_given)
