"""`describe`: telling ids, names and pasted C++ apart, and finding the class of a pasted row."""

import re
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches

from ck_explorer.catalog.catalog import AITER, Catalog, bundled_catalogs, library_of, name_index_of
from ck_explorer.cpp.errors import CppError
from ck_explorer.description.candidates import Candidates
from ck_explorer.description.description import Description, description_of
from ck_explorer.description.search import (
    Search,
    describe_name,
    describe_unknown,
    description_of_found,
    merged,
)
from ck_explorer.description.subject import Subject, same_in, some
from ck_explorer.description.symbol_search import describe_symbol
from ck_explorer.formats.aiter import family_of_name
from ck_explorer.formats.plain_text import plain_text
from ck_explorer.io.errors import InputError, quoted
from ck_explorer.io.files import PathLike
from ck_explorer.reflect.instance import Instance, class_of
from ck_explorer.reflect.kernel_class import KernelClass
from ck_explorer.reflect.names.ck_tile.strings import TILE_KERNEL, read_tile_string
from ck_explorer.reflect.names.instance_strings import (
    later_versions,
    printed_fields,
    printed_name,
    read_instance_string,
)
from ck_explorer.reflect.names.logged_name import MAX_NAME_LENGTH, read_name, read_names
from ck_explorer.reflect.names.name_formats import RENAMED_CLASSES
from ck_explorer.reflect.names.symbols import read_symbol
from ck_explorer.reflect.paste.declarations import read_declaration
from ck_explorer.reflect.paste.rows import MAX_PASTE_LENGTH, Paste, Row, code_of, pointing_into

_ID = re.compile(r"""["'`]?([0-9a-f]{12})["'`]?""", re.I)
_KERNEL = re.compile(r"\bDevice[A-Z]\w*+\s*+<")
_COMMENTED_OUT = re.compile(r"^([ \t]*+)//([ \t]*+Device)", re.M)
# No type string has a list, a data type or a layout between its brackets.
_ARGUMENTS = re.compile(
    r"\b(?:S|Sequence)\s*+<|(?<!x)Seq\(|\bGroupedConvolution[A-Za-z]+?Kernel\s*+<"
)
_TYPES = re.compile(
    r"::|(?:Layout|Type|_t)\b|\b(?:(?:B?F|I|fp|bf|s)\d+|int|float|double|Row|Col|G?ND?H?WG?C)\b"
)
_VALID = (
    "Give an Instance, an id, a logged name or its log line, a CK kernel's symbol, an instance "
    "string, or C++ that writes out a Device... class."
)


def describe(
    what: Instance | str, catalog: Catalog | PathLike | None = None, **columns: object
) -> Description:
    """Describe an instance, an id, a logged name, a kernel symbol, an instance string, or C++.

    Parameters
    ----------
    what : Instance or str
    catalog : Catalog, str or path, optional
        Where to look. By default, in every bundled catalogue.
    **columns
        As in `Catalog.filter`, to narrow down a name that fits several instances.

    Returns
    -------
    Description
        Of all the instances that fit.

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> name = "DeviceGroupedConvFwdMultipleABD_Xdl_CShuffle<256, 128, 128, 32, Default, " \\
    ...        "32, 32, 2, 2, 8, 8, 8, 1, 1, 1>"
    >>> len(ckx.describe(name, "2024-10").instances)
    34
    >>> ckx.describe(name, "2024-10", spatial_dim=2, layout="NHWGC", data_type="fp16").brief()
    '2D Forward convolution'
    """
    search = Search.of(catalog, columns)
    if isinstance(what, Instance):
        return _of_subjects([Subject.of(what, search.catalogs)], search)
    if not isinstance(what, str):
        raise InputError(f"Cannot describe a {type(what).__name__}. {_VALID}")
    if len(what) > MAX_PASTE_LENGTH:
        raise InputError(f"A paste has at most {MAX_PASTE_LENGTH:,} characters, not {len(what):,}.")
    if match := _ID.fullmatch(what.strip("\ufeff \t\r\n\xa0")):
        return _of_id(match[1].lower(), search)
    if symbol := read_symbol(what):
        return describe_symbol(symbol, search)
    if not _KERNEL.search(what) or "&gt;" in what:
        what = plain_text(what)
    code = code_of(what)
    if not _KERNEL.search(code) and _KERNEL.search(what):
        # Somebody who pastes only rows that are commented out means those rows.
        what = code = _COMMENTED_OUT.sub(r"\1  \2", what)
    pasted = _of_paste(what, search) if _ARGUMENTS.search(code) else None
    return pasted or _of_name(what, code, search)


def instances_of(text: Instance | str, catalog: Catalog | PathLike | None = None) -> list[Instance]:
    """All that the text can mean. It is an `InputError` if that is none."""
    description = describe(text, catalog)
    return list(description.instances or [description.instance])


def _of_paste(text: str, search: Search) -> Description | None:
    subjects, passed_over = _PasteReader(text, search.catalogs).read()
    remarks = [f"No catalogue has a kernel class {some(passed_over)}."] if passed_over else []
    return _of_subjects(subjects, search, remarks) if subjects else None


def _for_aiter(search: Search) -> Search:
    """Unless the user names a catalogue, aiter's answers for its own names and ids."""
    return Search.of(AITER, search.columns) if search.catalogs is bundled_catalogs() else search


def _of_id(instance_id: str, search: Search) -> Description:
    if not any(instance_id in catalog for catalog in search.catalogs):
        aiter = _for_aiter(search)
        search = aiter if instance_id in aiter.catalogs[0] else search
    for catalog in search.catalogs:
        if instance_id in catalog:
            return _of_subjects([Subject.of(catalog[instance_id], search.catalogs)], search)
    elsewhere = [catalog.name for catalog in bundled_catalogs() if instance_id in catalog]
    hint = f"The whole of {elsewhere[0]} has it." if elsewhere else "Ids index `Catalog.instances`."
    raise InputError(f"No instance of {search} has the id {instance_id}. {hint}")


def _of_name(text: str, code: str, search: Search) -> Description:
    kernel = _KERNEL.search(code)
    is_code = bool(kernel and _TYPES.search(code[kernel.end() :].partition(">")[0]))
    line = text if not is_code or len(text) <= MAX_NAME_LENGTH else ""
    name = name_index_of(search.catalogs[0]).read(line)
    if (
        family_of_name(name.text)
        and name.text in name_index_of(_for_aiter(search).catalogs[0]).aiter
    ):
        search = _for_aiter(search)
        told = name_index_of(search.catalogs[0]).told_beside(line)
        search = Search(search.catalogs, {**told, **search.columns})
    others = [f"The text also names {other.text}" for other in read_names(line)[1:]]
    description = describe_name(name, search, others) if name.text else None
    is_cut = kernel is not None and name.text.count("<") > name.text.count(">")
    if description is None and (is_code or is_cut) and (pasted := _of_paste(text, search)):
        return pasted
    if description is None and not name.template:
        raise InputError(f"There is no kernel in {quoted(text.strip())}. {_VALID}")
    _expect_one_name(text.splitlines())
    return description or describe_unknown(name, search)


def _expect_one_name(lines: Iterable[str]) -> None:
    names = {name.text for name in map(read_name, lines) if name.template}
    if len(names) > 1:
        raise InputError(
            f"The text has {len(names)} kernel names. Describe one line at a time, or read a "
            "whole log with ckx.read_timings()."
        )


def _of_subjects(
    subjects: Sequence[Subject], search: Search, remarks: Sequence[str] = ()
) -> Description:
    if len(subjects) > 1 and not search.columns:
        return Candidates(tuple(subjects), tuple(remarks), _are_rows=True)
    if not search.columns and not subjects[0].rivals:
        return description_of(subjects[0], tuple(remarks))
    found = {one: names for s in subjects for one in s.meant if (names := search.holding(one))}
    if not found:
        raise InputError(f"No instance of {search} has these arguments.")
    return description_of_found(merged(found, search.catalogs), search, remarks)


class _PasteReader:
    """`catalogs` are asked for instances. The bundled ones lend the classes that those lack."""

    def __init__(self, text: str, catalogs: tuple[Catalog, ...]) -> None:
        self._paste = Paste(text)
        self._catalogs = catalogs
        self._others = () if catalogs is bundled_catalogs() else bundled_catalogs()
        self._groups: dict[str, list[list[KernelClass]]] = {}

    def read(self) -> tuple[list[Subject], list[str]]:
        """The kernels, and the names of other templates that stand beside them."""
        with pointing_into(self._paste.text):
            rows = self._paste.rows()
            known = {row.name: self._is_known(row.name) for row in rows}
            kernels = [row for row in rows if known[row.name]] or rows
            return list(map(self._subject, kernels)), [name for name in known if not known[name]]

    def _is_known(self, name: str) -> bool:
        return name.startswith(TILE_KERNEL) or any(self._classes(name))

    def _subject(self, row: Row) -> Subject:
        code = self._paste.code[row.start : row.end + 1]
        if row.name.startswith(TILE_KERNEL):
            return Subject.of_tile(read_tile_string(row), "".join(code.split()))
        is_string, count = "Seq(" in code, len(row.arguments)
        errors: list[CppError] = []
        for classes in self._classes(row.name):
            # A string of the wrong length must not pass for a declaration that uses defaults.
            fitting = [c for c in classes if not is_string or len(printed_fields(c)) == count]
            if subject := self._best(row, fitting, errors, is_string):
                return subject
        if errors:
            raise max(errors, key=lambda error: error.position or 0)
        raise self._no_class(row)

    def _classes(self, name: str) -> list[list[KernelClass]]:
        """The classes that a name can mean, in groups from the most to the least likely."""
        name = RENAMED_CLASSES.get(name, name)
        if name not in self._groups:
            groups = [
                [c for c in _all_classes(catalogs) if name in (c.name, printed_name(c.name))]
                for catalogs in (self._catalogs, self._others)
            ]
            later = [grown for group in groups for c in group for grown in later_versions(c)]
            self._groups[name] = [*groups, later]
        return self._groups[name]

    def _best(
        self, row: Row, classes: list[KernelClass], errors: list[CppError], as_string: bool
    ) -> Subject | None:
        read = read_instance_string if as_string else read_declaration
        readings = []
        for kernel_class in classes:
            try:
                readings.append(read(kernel_class, row))
            except CppError as error:
                errors.append(error)
        if not readings:
            return None
        if as_string:
            return self._resolved(readings[0], row)
        return Subject.of(max(readings, key=lambda one: self._rank(one, row)), self._catalogs)

    def _rank(self, instance: Instance, row: Row) -> tuple[bool, ...]:
        """Among equals the newest catalogue's class counts, since it comes first."""
        text = self._paste.text[row.start : row.end]
        is_complete = len(instance.args) == len(row.arguments)
        is_labelled = is_complete and all(name in text for name in class_of(instance).names)
        is_held = any(instance in catalog for catalog in self._catalogs)
        return is_labelled, is_held and is_complete, is_held, is_complete

    def _resolved(self, instance: Instance, row: Row) -> Subject:
        """A string is lossy. The one instance that prints it, if there is one, gives the rest."""
        string = "".join(self._paste.code[row.start : row.end + 1].split())
        found = [same_in(catalog, instance, as_printed=True) for catalog in self._catalogs]
        same_length = (some for some in found if some and len(some[0].args) == len(instance.args))
        fitting = next(same_length, None) or next(filter(None, found), [instance])
        if len(fitting) > 1:
            return Subject(instance.template, instance, (), self._catalogs, string, tuple(fitting))
        is_other_version = len(fitting[0].args) != len(instance.args)
        return Subject.of(fitting[0], self._catalogs, string if is_other_version else None)

    def _no_class(self, row: Row) -> CppError:
        classes = [c for group in self._classes(row.name) for c in group]
        if counts := sorted({len(printed_fields(c)) for c in classes}):
            expected = " or ".join(map(str, counts))
            found = len(row.arguments)
            return CppError(f"expected {expected} fields for {row.name}, found {found}", row.end)
        names = {c.name for c in _all_classes((*self._catalogs, *self._others))}
        near = get_close_matches(row.name[:200], sorted(names), n=1)
        hint = f" Did you mean {near[0]}? For a" if near else " For a"
        return CppError(
            f"expected a kernel class, but no catalogue has {row.name[:200]}.{hint} class of "
            "another CK version, pass catalog=ckx.scan(checkout)",
            row.start,
        )


def _all_classes(catalogs: Sequence[Catalog]) -> Iterator[KernelClass]:
    """With the GEMMs that the library has only inside a convolution."""
    for catalog in catalogs:
        classes = library_of(catalog).classes
        yield from classes
        names = {one.name for one in classes}
        yield from (c for outer in classes for c in outer.inner.values() if c.name not in names)
