"""The binaries of an install to a catalogue."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice

import numpy as np
import pandas as pd

from ck_explorer.catalog.catalog import Catalog
from ck_explorer.catalog.library import categorical, instance_frame
from ck_explorer.catalog.release import BUNDLED_RELEASES, Release
from ck_explorer.catalog.twins import IDLE
from ck_explorer.io.errors import InputError
from ck_explorer.io.warning import warn
from ck_explorer.io.wording import counted
from ck_explorer.reflect.instance import identify
from ck_explorer.reflect.instance_table import Rows, tabulate
from ck_explorer.reflect.kernel_class import UNPLACED, KernelClass
from ck_explorer.reflect.names.demangling import names_in, spell
from ck_explorer.reflect.spelling import Arg, short_name, text_of
from ck_explorer.scanner import placement
from ck_explorer.scanner.assembly import build_library, reading_order, skipped_frame
from ck_explorer.scanner.binaries import KernelType, Part, kernel_types, outermost, wrapped_types
from ck_explorer.scanner.classes import Findings, Key, merge
from ck_explorer.scanner.headers import stored
from ck_explorer.scanner.install import Install, built_for
from ck_explorer.scanner.install_classes import ClassSet, HeaderReader, bundled_classes
from ck_explorer.scanner.placement import Shape
from ck_explorer.scanner.specializations import idle_specializations

#: A qualified class name, and the shape of its arguments.
_Group = tuple[str, Shape]
_Groups = dict[_Group, list[KernelType]]
_Skipped = tuple[str, int | None, str]
_SAMPLES = 50


@dataclass(frozen=True)
class _Placed:
    """Types with their class, and their arguments in the short spelling."""

    kernel_class: KernelClass
    #: The bundled catalogue that lent the class, if one did.
    lender: str
    rows: dict[KernelType, tuple[Arg, ...]]


def scan_install(install: Install, macros: Mapping[str, str]) -> Catalog:
    headers = HeaderReader(install.headers, macros) if install.headers else None
    with closing(kernel_types(install.binaries)) as parts:
        held, group_of, skipped = _read_binaries(parts, headers)
    groups = _grouped((one for some in held.values() for one in some), group_of)
    if not groups:
        raise _no_instance(install, skipped)
    kernels = [one for some in groups.values() for one in some]
    inside = _grouped(wrapped_types(kernels), group_of)
    own = ClassSet()
    if headers:
        texts = set().union(*(one.arguments for one in kernels))
        own = headers.class_set({name for text in texts for name in names_in(text)})
        skipped += dict.fromkeys((e.file or "", e.line, e.reason) for e in headers.errors)
    lacking = {group: kernels for group, kernels in groups.items() if not _declared(own, *group)}
    sources = [
        own,
        *sorted(_bundled(), key=partial(_nearness, lacking, install.release), reverse=True),
    ]
    placed, wrapped = (
        _by_class(one for group in some.items() for one in _place(*group, sources))
        for some in (groups, inside)
    )
    skipped += _unlabelled(placed, held)
    lenders = [one.lender for one in sources[1:] if any(p.lender == one.lender for p in placed)]
    if lenders:
        warn(_borrowing(install, placed, " and ".join(lenders)))
    release = replace(install.release, borrowed_from=" and ".join(lenders) or None)
    rows, instance_of = _distinct(placed, _with_vocabulary(placed, wrapped, sources))
    instances = instance_frame(tabulate(*group) for group in rows)
    extras = release.as_extras()
    if install.headers:
        extras[IDLE] = idle_specializations(install.headers, (one for one, _ in rows))
        extras |= stored(
            install.headers, [p.kernel_class for p in (*placed, *wrapped) if not p.lender], macros
        )
    return Catalog(
        install.name,
        instances,
        _registrations(install, held, instance_of, instances.index),
        skipped_frame(skipped),
        build_library(rows, instances.index, extras),
    )


def _bundled() -> list[ClassSet]:
    """The newest first, since of two that are equally near it is the likelier."""
    return [bundled_classes(name) for name in reversed(BUNDLED_RELEASES)]


def _read_binaries(
    parts: Iterable[Part], headers: HeaderReader | None
) -> tuple[dict[str, list[KernelType]], dict[KernelType, _Group], list[_Skipped]]:
    """Each binary's instances, and each type's group. A class is read when it is first met."""
    held: dict[str, list[KernelType]] = defaultdict(list)
    group_of: dict[KernelType, _Group] = {}
    skipped: dict[_Skipped, None] = {}
    kind_of = cache(placement.kind_of)

    @cache
    def instance_group(name: str, shape: Shape) -> _Group | None:
        if not (placement.is_tuned(shape) or any(name in one.classes for one in _bundled())):
            return None
        if headers:
            headers.read(name)
        return name, shape

    for file, kernels in parts:
        if isinstance(kernels, OSError):
            skipped[file, None, f"cannot read the file: {kernels.strerror}"] = None
            continue
        for kernel in (*kernels, *wrapped_types(kernels)):
            if group := instance_group(kernel.qualified, tuple(map(kind_of, kernel.arguments))):
                group_of[kernel] = group
        held[file] += filter(group_of.__contains__, kernels)
    return {file: outermost(kernels) for file, kernels in held.items()}, group_of, list(skipped)


def _no_instance(install: Install, skipped: list[_Skipped]) -> InputError:
    unread = "".join(f" {file}: {reason}." for file, _, reason in skipped)
    return InputError(
        f"No CK instance is named in {', '.join(install.binaries)}.{unread} Give a CK checkout, "
        "the root of an install, or a library that holds instances. From ROCm 7.13, MIOpen keeps "
        "them in libMIOpenCKGroupedConv_*.so."
    )


def _grouped(kernels: Iterable[KernelType], group_of: Mapping[KernelType, _Group]) -> _Groups:
    groups: _Groups = defaultdict(list)
    for kernel in filter(group_of.__contains__, dict.fromkeys(kernels)):
        groups[group_of[kernel]].append(kernel)
    return groups


def _declared(own: ClassSet, name: str, shape: Shape) -> bool:
    return any(placement.places(shape, one, ()) for one in own.classes.get(name, ()))


def _nearness(groups: _Groups, release: Release, lender: ClassSet) -> tuple[int, ...]:
    """By the types that fit its classes, then its ROCm, then the instances that it shares."""
    fitting = same = 0
    for (name, shape), kernels in groups.items():
        if any(shape in lender.shapes(one) for one in lender.classes.get(name, ())):
            fitting += len(kernels)
            for kernel in kernels[:: 1 + len(kernels) // _SAMPLES]:
                spelled = (text_of(spell(text, lender.numbered)) for text in kernel.arguments)
                same += identify(short_name(name), spelled) in lender.ids
    versions = [
        each.rocm.split(".") for each in (release, BUNDLED_RELEASES[lender.lender]) if each.rocm
    ]
    steps = [10 * int(major) + int(minor) for major, minor, *_ in versions]
    return fitting, min(steps) - max(steps), same


def _place(
    group: _Group, kernels: list[KernelType], sources: Sequence[ClassSet]
) -> Iterator[_Placed]:
    """With the first class that fits, or else the one that places the most arguments."""
    name, shape = group
    options = [
        (source, one, placement.places(shape, one, source.shapes(one)))
        for source in (sources[:1] if _declared(sources[0], name, shape) else sources)
        for one in source.classes.get(name, ())
    ]
    source, like, places = max(
        (option for option in options if option[2]),
        key=lambda option: (len(option[2]), len(option[1].names) == len(shape)),
        default=(ClassSet(), None, {}),
    )
    spelled = cache(partial(spell, enums=source.numbered))
    enums = [index for index, kind in enumerate(shape) if "::" in kind]
    # An enumerator that the class's CK does not have stays a number, and gets no label.
    variants: dict[tuple[int, ...], dict[KernelType, tuple[Arg, ...]]] = defaultdict(dict)
    for kernel in kernels:
        args = tuple(map(spelled, kernel.arguments))
        variants[tuple(i for i in enums if isinstance(args[i], int))][kernel] = args
    for numbers, rows in variants.items():
        known = {ours: theirs for ours, theirs in places.items() if ours not in numbers}
        if like and len(known) == len(shape) == len(like.names):
            kernel_class = placement.borrowed(like) if source.lender else like
        else:
            kernel_class = placement.partly_known(
                name, shape, next(iter(rows.values())), like, known
            )
        yield _Placed(kernel_class, source.lender, rows)


def _by_class(placed: Iterable[_Placed]) -> list[_Placed]:
    """Types of several shapes are of one class where a parameter takes a type or a tuple."""
    merged: dict[object, _Placed] = {}
    for one in placed:
        own = one.kernel_class
        key = one.lender, own.qualified, own.header, *((p.name, p.type) for p in own.parameters)
        merged.setdefault(key, one).rows.update(one.rows)
    return list(merged.values())


def _key(placed: _Placed, number: int) -> Key:
    return placed.kernel_class.qualified, f"{placed.kernel_class.header} {number}"


def _with_vocabulary(
    placed: list[_Placed], wrapped: list[_Placed], sources: Sequence[ClassSet]
) -> list[KernelClass]:
    """The classes of `placed`, with one vocabulary in which the install's own words count most."""
    keyed = {_key(one, number): one for number, one in enumerate([*placed, *wrapped])}
    used = {
        key: [
            {name for text in set(column) for name in names_in(text)}
            for column in zip(*(kernel.arguments for kernel in one.rows), strict=True)
        ]
        for key, one in keyed.items()
    }
    lenders = {"", *(one.lender for one in keyed.values())}
    vocabularies = [source.vocabulary for source in reversed(sources) if source.lender in lenders]
    findings = Findings(
        {key: one.kernel_class for key, one in keyed.items()},
        used,
        {name: header for each in vocabularies for name, header in each.headers.items()},
        {name: values for each in vocabularies for name, values in each.enums.items()},
        # An install has no instance lists to learn `F16` and `S` from, and a paste needs them.
        {name: {value} for name, value in sources[1].vocabulary.aliases.items()},
        set(),
    )
    return list(merge([findings]).values())[: len(placed)]


def _distinct(
    placed: list[_Placed], classes: list[KernelClass]
) -> tuple[list[tuple[KernelClass, Rows]], dict[KernelType, int]]:
    """The instances class by class, and the row of each type among them all.

    Two types can be one instance: fp8 is OCP's in one library, and FNUZ in the next.
    """
    numbers: dict[tuple[str, tuple[Arg, ...]], int] = {}
    groups: list[tuple[KernelClass, Rows]] = []
    row_of = {}
    for index in sorted(range(len(placed)), key=lambda i: reading_order(_key(placed[i], i))):
        name, before = classes[index].name, len(numbers)
        for kernel, args in placed[index].rows.items():
            row_of[kernel] = numbers.setdefault((name, args), len(numbers))
        if rows := [args for _, args in islice(numbers, before, None)]:
            groups.append((classes[index], rows))
    return groups, row_of


def _unlabelled(placed: list[_Placed], held: dict[str, list[KernelType]]) -> Iterator[_Skipped]:
    for one in placed:
        names = one.kernel_class.names
        if count := sum(name.startswith(UNPLACED) for name in names):
            file = next(
                file for file, kernels in held.items() if not one.rows.keys().isdisjoint(kernels)
            )
            yield (
                file,
                None,
                f"{count} of the {len(names)} arguments of {one.kernel_class.name} fit no known "
                f"parameter, and have no label in {counted(len(one.rows), 'instance')}",
            )


def _borrowing(install: Install, placed: list[_Placed], lenders: str) -> str:
    count = counted(sum(len(one.rows) for one in placed if one.lender), "instance")
    lack = "headers that lack or differ from some classes" if install.headers else "no CK headers"
    return (
        f"{install.name} comes with {lack}, so the parameter names and logged names of {count} are "
        f"borrowed from the bundled catalogue {lenders}, and its own checks cannot be run. For "
        "exact answers, scan an install that has the matching include/ck, or a checkout."
    )


def _registrations(
    install: Install,
    held: dict[str, list[KernelType]],
    row_of: dict[KernelType, int],
    ids: "pd.Index[str]",
) -> pd.DataFrame:
    """A row for each binary that holds an instance. What only source states is missing."""
    rows = {file: sorted({row_of[k] for k in some if k in row_of}) for file, some in held.items()}
    files = [file for file, some in rows.items() for _ in some]
    archs = {file: built_for(path) for file, path in install.binaries.items()}
    nothing = [None] * len(files)
    return pd.DataFrame(
        {
            "id": ids.take([row for some in rows.values() for row in some]),
            "file": categorical(files),
            "function": categorical(nothing),
            "index": pd.array(nothing, dtype="Int64"),
            "defined_in": categorical(nothing),
            "line": pd.array(nothing, dtype="Int64"),
            "devices": categorical(nothing),
            "in_cmake": np.ones(len(files), dtype=bool),
            "built_for": categorical([archs[file] for file in files]),
            "offered": pd.array(nothing, dtype="boolean"),
            "built_by_default": categorical([archs[file] for file in files]),
            "needs_option": categorical(nothing),
        }
    )
