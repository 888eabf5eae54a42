"""The search of catalogues for a logged name: its instances, or what the name itself tells."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from os import PathLike

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ck_explorer.catalog import selection
from ck_explorer.catalog.catalog import (
    Catalog,
    bundled_catalogs,
    expect_catalog,
    library_of,
    load_catalog,
    name_index_of,
)
from ck_explorer.catalog.name_index import distance
from ck_explorer.description.candidates import Candidates
from ck_explorer.description.description import Description, description_of
from ck_explorer.description.subject import Subject, same_in
from ck_explorer.io.errors import InputError, quoted
from ck_explorer.reflect.families import are_kin
from ck_explorer.reflect.instance import Field, Instance
from ck_explorer.reflect.names.ck_tile.kernel import unknown_note
from ck_explorer.reflect.names.logged_name import LoggedName, read_name
from ck_explorer.reflect.names.name_formats import LABELS
from ck_explorer.reflect.spelling import Arg

Found = dict[Instance, list[str]]
#: A name's fields that are no argument of the class.
_NO_ARGUMENTS = ("again", "pipeline_kind", "instruction")
_NOT_FOR_NARROWING = ("type_string", "tile", "lds_bytes")
_MOST_NEAREST = 3


@dataclass(frozen=True, eq=False)
class Search:
    """Where `describe` looks: the catalogues, and the columns that narrow them down."""

    catalogs: tuple[Catalog, ...]
    columns: Mapping[str, object]

    @classmethod
    def of(cls, catalog: object, columns: Mapping[str, object]) -> "Search":
        if isinstance(catalog, str | PathLike):
            catalog = load_catalog(catalog)
        return cls(bundled_catalogs() if catalog is None else (expect_catalog(catalog),), columns)

    @cached_property
    def masks(self) -> list[tuple[Catalog, NDArray[np.bool_]]]:
        """A value that only one of the catalogues knows, such as a layout, is valid."""
        masks, errors = [], []
        for catalog in self.catalogs:
            try:
                masks.append((catalog, selection.name_mask(catalog.instances, self.columns)))
            except InputError as error:
                errors.append(error)
        if not masks:
            raise errors[0]
        return masks

    def holding(self, instance: Instance) -> list[str]:
        """The names of the catalogues that have the instance, with the values of the columns."""
        return [
            catalog.name
            for catalog, keep in self.masks
            if instance in catalog and keep[catalog.instances.index.get_loc(instance.id)]
        ]

    @property
    def given(self) -> list[str]:
        return [f"{name}={quoted(value)}" for name, value in self.columns.items()]

    def __str__(self) -> str:
        given = ", ".join(self.given)
        return " or ".join(c.name for c in self.catalogs) + (f" with {given}" if given else "")


def describe_name(
    name: LoggedName, search: Search, notes: Sequence[str] = ()
) -> Description | None:
    """None if no instance fits. Catalogues that print the name as it is go before the others."""
    exact: Found = {}
    renamed: Found = {}
    catalogs = search.catalogs
    for catalog, keep in search.masks:
        rows, as_logged = name_index_of(catalog).lookup(name.text, keep)
        for instance_id in catalog.instances.index[rows]:
            instance = catalog[instance_id]
            (exact if as_logged else renamed).setdefault(instance, []).append(catalog.name)
    found = merged(exact or renamed, catalogs)
    if not found:
        return None
    remarks = [f"It was logged with split-K {name.split_k}."] if name.split_k is not None else []
    remarks += _layout_remarks(found, search)
    if not exact:
        today = next(iter(found)).type_string
        remarks.append(f"The name is from another CK version. Here it reads {today}")
    elif others := _also(found, renamed):
        remarks.append(f"Under another form of the name, {others}.")
    return description_of_found(found, search, [*remarks, *notes], name.split_k)


def _layout_remarks(found: Found, search: Search) -> Iterator[str]:
    layouts = {str(layout) for one in found if one.traits for layout in one.traits.layout}
    for given in search.columns.values():
        if others := sorted(layouts & selection.kernel_layouts(given) - {str(given).upper()}):
            yield f"{given} is taken for {' or '.join(others)}, where G is the group."


def _also(found: Found, renamed: Found) -> str:
    counts = Counter(name for one, names in renamed.items() if one not in found for name in names)
    return " and ".join(f"{name} has {count:,} that fit" for name, count in counts.items())


def merged(found: Found, catalogs: Sequence[Catalog]) -> Found:
    """One entry for a kernel that has two ids, because CK appended a parameter to its class."""
    by_name = {catalog.name: catalog for catalog in catalogs}
    result = {instance: list(names) for instance, names in found.items()}
    answered = dict.fromkeys(name for names in found.values() for name in names)
    newest = next(iter(answered), None)
    for instance, names in found.items():
        if newest is not None and newest not in names:
            twins = [one for one in same_in(by_name[newest], instance) if one in result]
            if twins and twins[0] != instance:
                result[twins[0]] += result.pop(instance)
    return result


def description_of_found(
    found: Found, search: Search, remarks: Sequence[str] = (), split_k: int | None = None
) -> Description:
    catalogs = search.catalogs
    subjects = tuple(replace(Subject.of(one, catalogs), split_k=split_k) for one in found)
    if len(subjects) == 1:
        return description_of(subjects[0], tuple(remarks))
    counts = Counter(name for names in found.values() for name in names)
    where = " and ".join(f"{count:,} in {name}" for name, count in counts.items())
    notes = (f"It fits {where}.", *remarks, _narrowing(found, search))
    return Candidates(subjects, notes, _found_in=tuple(map(tuple, found.values())))


def _narrowing(found: Found, search: Search) -> str:
    """A call that narrows down to the first candidate, as far as columns can."""
    ids = [instance.id for instance in found]
    frames = [
        one.instances[one.instances.index.isin(ids)].astype(object) for one in search.catalogs
    ]
    frame = pd.concat([part for part in frames if len(part)])
    frame[frame.isna()] = ""  # fillna() warns of downcasting on pandas 2.
    frame = frame[~frame.index.duplicated()].drop(columns=list(_NOT_FOR_NARROWING))
    first, chosen = frame.loc[ids[0]], []
    for column in frame.columns:
        same = frame[column] == first[column]
        if not same.all():
            chosen.append(f"{column}={first[column] if first[column] != '' else None!r}")
            frame = frame[same]
    by_id = f"describe({ids[0]!r})"
    if not chosen:
        return f"No column tells them apart. Pick one by its id: {by_id}."
    catalog = [] if search.catalogs is bundled_catalogs() else ["catalog"]
    call = ", ".join(["text", *catalog, *search.given, *chosen])
    return f"Narrow down with columns, as in describe({call}), or by id: {by_id}."


def describe_unknown(name: LoggedName, search: Search) -> Description:
    if name.tile_kernel:
        return description_of(replace(Subject.of_tile(name.tile_kernel), split_k=name.split_k))
    subject = Subject(
        name.template, told=told_fields(name.fields), logged_name=name.text, split_k=name.split_k
    )
    told = "The name itself tells this much." if subject.told else "Its fields cannot be read."
    remarks = [f"No instance of {search} has this name. {told}"]
    remarks += [unknown_note(name.unknown)] if name.unknown else []
    if search.columns and (whole := describe_name(name, Search(search.catalogs, {}))):
        remarks.append(f"Without the columns it fits {len(whole.instances):,}.")
    nearest: dict[str, list[str]] = {}
    for catalog, keep in search.masks if subject.family.operation != "other" else ():
        for text in name_index_of(catalog).nearest(name.text, keep, _MOST_NEAREST):
            nearest.setdefault(text, []).append(catalog.name)
    ranked = sorted(nearest, key=lambda text: _remoteness(name, read_name(text)))[:_MOST_NEAREST]
    remarks += [f"Nearest, in {' and '.join(nearest[text])}: {text}" for text in ranked]
    if not ranked:
        classes = {one.name for catalog in search.catalogs for one in library_of(catalog).classes}
        kin = sorted(one for one in classes if are_kin(name.template, one))
        near = get_close_matches(name.template[:200], kin, _MOST_NEAREST)
        remarks += [f"Nearest class: {template}" for template in near]
    return description_of(subject, tuple(remarks))


def _remoteness(name: LoggedName, other: LoggedName) -> tuple[bool, float]:
    return name.template != other.template, distance(name, other)


def told_fields(by_role: Mapping[str, Arg]) -> tuple[Field, ...]:
    """What a name or a symbol tells, under CK's names."""
    return tuple(
        Field(
            LABELS.get(role) or role.title().replace("_", ""),
            value,
            ("ak1", "bk1") if role == "k1" else (role,),
        )
        for role, value in by_role.items()
        if role not in _NO_ARGUMENTS
    )
