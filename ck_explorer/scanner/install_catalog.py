"""Scan the binaries of an install into a catalogue."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ck_explorer.catalog.catalog import Catalog, with_inputs
from ck_explorer.catalog.library import categorical, instance_frame
from ck_explorer.catalog.resource_table import RESOURCES
from ck_explorer.catalog.twins import IDLE
from ck_explorer.io.errors import InputError
from ck_explorer.io.warning import warn
from ck_explorer.io.wording import counted
from ck_explorer.reflect.instance_table import Rows, tabulate
from ck_explorer.reflect.kernel_class import UNPLACED, KernelClass
from ck_explorer.reflect.spelling import Arg
from ck_explorer.scanner.assembly import Skipped, build_library, reading_order, skipped_frame
from ck_explorer.scanner.binaries import KernelType, Types, outermost, read_binaries
from ck_explorer.scanner.class_matching import ClassMatcher, ClassMatches, MatchedClass, class_key
from ck_explorer.scanner.compiled.device_code import DeviceCode
from ck_explorer.scanner.headers import stored
from ck_explorer.scanner.install import Install, architecture_in_name
from ck_explorer.scanner.install_classes import HeaderReader
from ck_explorer.scanner.install_resources import CompiledBinary, compiled_binary, resources_table
from ck_explorer.scanner.specializations import idle_specializations


@dataclass
class _Binary:
    #: Its instances, by their mangled names.
    types: Types = field(default_factory=dict)
    code: DeviceCode = field(default_factory=DeviceCode)
    read_error: OSError | None = None


def scan_install(install: Install, macros: Mapping[str, str]) -> Catalog:
    """Read the instances of each binary, with their classes, registers and targets."""
    headers = HeaderReader(install.headers, macros) if install.headers else None
    matcher = ClassMatcher(headers, install.release)
    binaries = _read(install, matcher)
    skipped: list[Skipped] = [
        (file, None, f"cannot read the file: {binary.read_error.strerror}")
        for file, binary in binaries.items()
        if binary.read_error
    ]
    kernels = [kernel for binary in binaries.values() for kernel in binary.types.values()]
    if not kernels:
        raise _no_instance(install, skipped)

    matches = matcher.match(kernels)
    if headers:
        skipped += dict.fromkeys((one.file or "", one.line, one.reason) for one in headers.errors)
    skipped += _unlabelled(matches.classes, binaries)
    if matches.lenders:
        warn(_borrowing_warning(install, matches))
    groups, row_of_type = _distinct_instances(matches.classes)
    instances = instance_frame(tabulate(kernel_class, rows) for kernel_class, rows in groups)
    library = build_library(groups, instances.index, _extras(install, matches, macros))

    # Matching kernels by name needs a catalogue, though only its instances.
    draft = Catalog(install.name, instances, pd.DataFrame(), pd.DataFrame(), library)
    rows_held, compiled = {}, {}
    for file, binary in binaries.items():
        row_of = {name: row_of_type[kernel] for name, kernel in binary.types.items()}
        rows_held[file] = sorted(set(row_of.values()))
        compiled[file] = compiled_binary(draft, row_of, binary.code)
        # A library such as a newer libMIOpen.so rightly has neither instances nor device code.
        if binary.types or (binary.code.faults and not binary.read_error):
            skipped += [(file, None, reason) for reason in compiled[file].faults]
    resources = resources_table(instances.index, list(compiled.values()))
    inputs = list(install.binaries.values())
    if install.headers:
        inputs.append(install.headers / "include/ck")
    catalog = Catalog(
        install.name,
        instances,
        _registrations(install, rows_held, compiled, instances.index),
        skipped_frame(skipped),
        replace(library, extras={**library.extras, RESOURCES: resources}),
    )
    return with_inputs(catalog, *inputs)


def _read(install: Install, matcher: ClassMatcher) -> dict[str, _Binary]:
    binaries = {file: _Binary() for file in install.binaries}
    with closing(read_binaries(install.binaries)) as parts:
        for file, part in parts:
            if isinstance(part, OSError):
                binaries[file].read_error = part
            elif isinstance(part, DeviceCode):
                binaries[file].code.add(part)
            else:
                binaries[file].types |= matcher.instances_among(part)
    for binary in binaries.values():
        binary.types = outermost(binary.types)
    return binaries


def _no_instance(install: Install, skipped: list[Skipped]) -> InputError:
    unread = "".join(f" {file}: {reason}." for file, _, reason in skipped)
    return InputError(
        f"No CK instance is named in {', '.join(install.binaries)}.{unread} Give a CK checkout, "
        "the root of an install, or a library that holds instances. From ROCm 7.13, MIOpen keeps "
        "them in libMIOpenCKGroupedConv_*.so."
    )


def _distinct_instances(
    classes: list[MatchedClass],
) -> tuple[list[tuple[KernelClass, Rows]], dict[KernelType, int]]:
    """Return the instances class by class, and the row of each type among them all.

    Two types can be one instance: fp8 is OCP's in one library, and FNUZ in the next.
    """
    row_of_instance: dict[tuple[str, tuple[Arg, ...]], int] = {}
    row_of_type = {}
    groups: list[tuple[KernelClass, Rows]] = []
    keyed = {class_key(matched, number): matched for number, matched in enumerate(classes)}
    for key in sorted(keyed, key=reading_order):
        kernel_class = keyed[key].kernel_class
        new_rows = []
        for kernel, args in keyed[key].arguments.items():
            instance = kernel_class.name, args
            if instance not in row_of_instance:
                row_of_instance[instance] = len(row_of_instance)
                new_rows.append(args)
            row_of_type[kernel] = row_of_instance[instance]
        if new_rows:
            groups.append((kernel_class, new_rows))
    return groups, row_of_type


def _extras(install: Install, matches: ClassMatches, macros: Mapping[str, str]) -> dict[str, Any]:
    release = replace(install.release, borrowed_from=" and ".join(matches.lenders) or None)
    extras = release.as_extras()
    if install.headers:
        classes = [one.kernel_class for one in matches.classes]
        extras[IDLE] = idle_specializations(install.headers, classes)
        own = [one.kernel_class for one in (*matches.classes, *matches.wrapped) if not one.lender]
        extras |= stored(install.headers, own, macros)
    return extras


def _unlabelled(classes: list[MatchedClass], binaries: dict[str, _Binary]) -> Iterator[Skipped]:
    """Report each class that has arguments with no parameter name, at its first binary."""
    for matched in classes:
        names = matched.kernel_class.names
        if count := sum(name.startswith(UNPLACED) for name in names):
            file = next(
                file
                for file, binary in binaries.items()
                if not matched.arguments.keys().isdisjoint(binary.types.values())
            )
            instances = counted(len(matched.arguments), "instance")
            reason = (
                f"{count} of the {len(names)} arguments of {matched.kernel_class.name} fit no "
                f"known parameter, and have no label in {instances}"
            )
            yield file, None, reason


def _borrowing_warning(install: Install, matches: ClassMatches) -> str:
    count = counted(sum(len(one.arguments) for one in matches.classes if one.lender), "instance")
    lack = "headers that lack or differ from some classes" if install.headers else "no CK headers"
    return (
        f"{install.name} comes with {lack}, so the parameter names and logged names of {count} are "
        f"borrowed from the bundled catalogue {' and '.join(matches.lenders)}, and its own checks "
        "cannot be run. For exact answers, scan an install that has the matching include/ck, or a "
        "checkout."
    )


def _registrations(
    install: Install,
    rows_held: dict[str, list[int]],
    compiled: dict[str, CompiledBinary],
    ids: "pd.Index[str]",
) -> pd.DataFrame:
    """Make a row for each binary that holds an instance. What only source states is missing."""
    files: list[str] = []
    built_for: list[str | None] = []
    for file, rows in rows_held.items():
        targets = compiled[file].built_for
        by_name = architecture_in_name(install.binaries[file])
        files += [file] * len(rows)
        built_for += [",".join(targets[row]) if row in targets else by_name for row in rows]
    nothing = [None] * len(files)
    return pd.DataFrame(
        {
            "id": ids.take([row for rows in rows_held.values() for row in rows]),
            "file": categorical(files),
            "function": categorical(nothing),
            "index": pd.array(nothing, dtype="Int64"),
            "defined_in": categorical(nothing),
            "line": pd.array(nothing, dtype="Int64"),
            "devices": categorical(nothing),
            "in_cmake": np.ones(len(files), dtype=bool),
            "built_for": categorical(built_for),
            "offered": pd.array(nothing, dtype="boolean"),
            "built_by_default": categorical(built_for),
            "needs_option": categorical(nothing),
        }
    )
