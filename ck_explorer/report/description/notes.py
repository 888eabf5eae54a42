"""Sentences on what a search found, and on where a kernel is defined."""

from collections import Counter
from collections.abc import Iterable, Iterator

from ck_explorer.catalog.catalog import bundled_catalogs, stands_for
from ck_explorer.catalog.resolve import TextKind
from ck_explorer.catalog.selection import kernel_layouts
from ck_explorer.description.blocking import compiled_figures
from ck_explorer.description.kernel import DescribedKernel, shown
from ck_explorer.description.lookup import (
    Lookup,
    Search,
    count_without_columns,
    narrowing_columns,
    nearest_classes,
    nearest_names,
)
from ck_explorer.io.errors import quoted
from ck_explorer.io.wording import counted, file_and_line
from ck_explorer.reflect.instance import class_of
from ck_explorer.reflect.names.ck_tile.kernel import unknown_note
from ck_explorer.reflect.names.logged_name import LoggedName
from ck_explorer.reflect.names.symbols import KernelSymbol
from ck_explorer.report.resolution import CUT_NAME, symbol_mismatches

VALID_TEXT = (
    "Give an Instance, an id, a logged name or its log line, a CK kernel's symbol, an instance "
    "string, or C++ that writes out a Device... class."
)
_MOST_PLACES = 3
_MOST_VALUES = 8


def first_few(given: Iterable[str], most: int = _MOST_VALUES) -> str:
    """List the first few distinct values for a sentence, and count the others."""
    values = list(dict.fromkeys(given))
    listed = ", ".join(values[:most])
    return f"{listed} and {len(values) - most:,} more" if len(values) > most else listed


def _given_columns(search: Search) -> list[str]:
    return [f"{name}={quoted(value)}" for name, value in search.columns.items()]


def _searched(search: Search) -> str:
    """Name the catalogues of a search, with its columns."""
    names = " or ".join(catalog.name for catalog in search.catalogs)
    return f"{names} with {', '.join(_given_columns(search))}" if search.columns else names


def no_instance_message(search: Search) -> str:
    """Say why a text stands for no instance."""
    first = search.resolutions[0]
    if first.kind is TextKind.NONE:
        return f"There is no kernel in {quoted(search.text.strip())}. {VALID_TEXT}"
    if first.kind is TextKind.CPP:
        return f"No instance of {_searched(search)} has these arguments."
    if first.kind is not TextKind.ID:
        return f"The text stands for no instances of {_searched(search)}. ckx.describe reads it."
    elsewhere = [catalog.name for catalog in bundled_catalogs() if first.instance_id in catalog]
    hint = f"The whole of {elsewhere[0]} has it." if elsewhere else "Ids index `Catalog.instances`."
    return f"No instance of {_searched(search)} has the id {first.instance_id}. {hint}"


def search_notes(lookup: Lookup) -> list[str]:
    """Say what a reader must know of the search, such as that the name is another version's."""
    search = lookup.search
    if search is None:
        return []
    first = search.resolutions[0]
    if first.symbol:
        notes = list(_symbol_notes(first.symbol, lookup, search))
    elif lookup.name and lookup.found:
        notes = list(_name_notes(lookup.name, lookup, search))
    elif lookup.name:
        notes = list(_unknown_name_notes(lookup.name, lookup, search))
    elif unknown := [kernel.name for kernel in first.pasted if not kernel.is_known]:
        notes = [f"No catalogue has a kernel class {first_few(unknown)}."]
    else:
        notes = []
    notes += _word_notes(search)
    if len(lookup.found) <= 1:
        return notes
    counts = Counter(name for names in lookup.found.values() for name in names)
    where = " and ".join(f"{counted(n, 'instance')} of {name}" for name, n in counts.items())
    return [f"The text fits {where}.", *notes, _how_to_narrow(lookup, search)]


def _word_notes(search: Search) -> Iterator[str]:
    """Say what became of the words that stood beside a name."""
    best = max(search.resolutions, key=lambda resolution: len(resolution.word_columns))
    if best.word_columns:
        selected = ", ".join(f"{name}={value}" for name, value in best.word_columns.items())
        yield f"The words beside the name select only instances with {selected}."
    if best.unused_words:
        yield f"These words beside the name were not used: {', '.join(best.unused_words)}."


def _how_to_narrow(lookup: Lookup, search: Search) -> str:
    by_id = f"describe({next(iter(lookup.found)).id!r})"
    columns = narrowing_columns(lookup.found, search)
    chosen = [f"{column}={value!r}" for column, value in columns.items()]
    if not chosen:
        return f"No column tells the candidates apart. Pick one by its id: {by_id}."
    arguments = ["text", "catalog"] if search.is_given else ["text"]
    call = ", ".join([*arguments, *_given_columns(search), *chosen])
    return f"Narrow down with columns, as in describe({call}), or by id: {by_id}."


def _name_notes(name: LoggedName, lookup: Lookup, search: Search) -> Iterator[str]:
    if lookup.is_cut:
        yield CUT_NAME
    if name.split_k is not None:
        yield f"The kernel was logged with split-K {name.split_k}."
    if any(resolution.narrowed_by_problem for resolution in search.resolutions):
        yield "Only the instances for the problem beside the name are shown."
    traits = (kernel.traits for kernel in lookup.kernels if kernel.traits)
    layouts = {str(layout) for each in traits for layout in each.layout}
    for given in search.columns.values():
        if others := sorted(layouts & kernel_layouts(given) - {str(given).upper()}):
            yield f"{given} is taken for {' or '.join(others)}, where G is the group."
    if not lookup.is_exact:
        today = next(iter(lookup.found)).type_string
        yield f"The name is from another CK version. Here it reads {today}"
    for catalog, count in lookup.under_other_names.items():
        yield f"{catalog} has {counted(count, 'more instance')} under another form of the name."


def _unknown_name_notes(name: LoggedName, lookup: Lookup, search: Search) -> Iterator[str]:
    if name.tile_kernel:
        return
    if name.is_cut:
        yield f"The name is cut short, and no name in {_searched(search)} begins so."
    elif lookup.kernels[0].parsed_fields:
        yield f"No instance of {_searched(search)} has this name. The tree shows what it states."
    else:
        yield f"No instance of {_searched(search)} has this name, and its fields cannot be read."
    if name.unknown:
        yield unknown_note(name.unknown)
    is_narrowed = search.columns or any(each.word_columns for each in search.resolutions)
    if is_narrowed and (count := count_without_columns(name, search)):
        yield f"Without the columns it fits {counted(count, 'instance')}."
    nearest = nearest_names(name, search)
    for text, catalogs in nearest.items():
        yield f"Nearest, in {' and '.join(catalogs)}: {text}"
    if not nearest:
        yield from (f"Nearest class: {template}" for template in nearest_classes(name, search))


def _symbol_notes(symbol: KernelSymbol, lookup: Lookup, search: Search) -> Iterator[str]:
    if not lookup.symbol_fits:
        if not symbol.tile_kernel:
            yield f"{symbol.function} {symbol.purpose}."
        if symbol.is_cut:
            yield "The symbol is cut short."
        return
    if lookup.found:
        is_whole = symbol.arguments or symbol.function_length == len(symbol.function)
        verb = "is" if is_whole else "begins with"
        yield f"The symbol's function {verb} {symbol.function}."
    else:
        yield f"No instance of {_searched(search)} fits this symbol of {symbol.function}."
    mismatches = (symbol_mismatches(fit, name) for name, fit in lookup.symbol_fits.items())
    yield from dict.fromkeys(filter(None, mismatches))
    if lookup.kernels[0].parsed_fields:
        yield f"The arguments are named as in the kernel of {lookup.kernels[0].template}."


def kernel_notes(kernel: DescribedKernel) -> Iterator[str]:
    """Say what is unusual about a kernel: that no catalogue has it, or that names are open."""
    if tile := kernel.tile_kernel:
        yield "This is a CK Tile kernel, which no catalogue holds. The tree shows what it states."
        yield from tile.notes
    if kernel.instance and kernel.catalogs and not kernel.places:
        names = " or ".join(catalog.name for catalog in kernel.catalogs)
        yield f"No instance of {names} has these arguments."
    values: dict[str, set[str]] = {}
    for one in kernel.open_fields:
        found = map(shown, kernel.values_in_places(one.name))
        values.setdefault(str(one.value), set()).update(found)
    for name, texts in values.items():
        if texts:
            yield f"{name} is open: the instances that fit have {first_few(sorted(texts))}."
        else:
            yield f"{name} is open."


def source_notes(kernel: DescribedKernel) -> Iterator[str]:
    """Say where each catalogue defines a kernel, and where its class is declared."""
    for name in dict.fromkeys(place.catalog for place in kernel.places):
        places = [place for place in kernel.places if place.catalog == name]
        ids = list(dict.fromkeys(place.instance.id for place in places))
        verb = "defined at" if places[0].line else "compiled into"
        files = first_few((file_and_line(each.file, each.line) for each in places), _MOST_PLACES)
        if places[0].instance.template != kernel.template:
            yield f"In {name} it is the GEMM inside {first_few(ids)}, {verb} {files}."
        elif kernel.open_fields:
            yield f"In {name}, {len(ids):,} of the instances fit it, {verb} {files}."
        else:
            yield f"In {name} it is {first_few(ids)}, {verb} {files}."
    if kernel.instance and (header := class_of(kernel.instance).header):
        yield f"The class is declared in {header}."


def release_notes(kernel: DescribedKernel) -> list[str]:
    """Say which ROCm each searched catalogue stands for."""
    sentences = stands_for(kernel.catalogs) if kernel.instance else ""
    return [sentences] if sentences else []


def twin_notes(kernel: DescribedKernel) -> Iterator[str]:
    """Say that the specialization changes nothing, where the source of its CK shows that."""
    if kernel.twin is None:
        return
    twin, is_held = kernel.twin
    label = kernel.by_role["specialization"].value
    same = f"a twin of the Default instance {twin.default.id}" if is_held else "as with Default"
    yield f"{label} changes nothing: this class never tests for it, so the kernel is {same}."
    if twin.is_same_on_rdna is False:
        yield "Only on GPUs with waves of 32 do the two get different instruction tiles."


def compiled_notes(kernel: DescribedKernel) -> Iterator[str]:
    """State the registers, spills and occupancy for each target that has the kernel's code."""
    for figures in compiled_figures(kernel):
        parts = []
        if figures.vgprs is not None:
            parts.append(f"uses {counted(figures.vgprs, 'vector register')}")
        if figures.vgpr_spills is not None:
            parts.append(f"spills {counted(figures.vgpr_spills, 'register')}")
        if figures.waves_per_simd is not None:
            parts.append(f"runs {counted(figures.waves_per_simd, 'wave')} per SIMD")
        origin = f" ({figures.origin})" if figures.origin else ""
        if parts:
            yield f"Compiled for {figures.target}{origin}, the kernel {', '.join(parts)}."
