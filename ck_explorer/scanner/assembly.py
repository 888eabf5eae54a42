"""Assemble the registrations that a scan found into the frames of a catalogue."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import count
from types import MappingProxyType
from typing import Any

import numpy as np
import pandas as pd

from ck_explorer.catalog.catalog import Catalog
from ck_explorer.catalog.library import Library, categorical, instance_frame
from ck_explorer.reflect.columns import Table
from ck_explorer.reflect.instance_table import Rows
from ck_explorer.reflect.kernel_class import BOOL, KernelClass
from ck_explorer.reflect.spelling import Arg
from ck_explorer.scanner.classes import Key
from ck_explorer.scanner.cmake import OptionalSource
from ck_explorer.scanner.sources import Registration

#: The file, line and reason of something that could not be read. A binary has no lines.
Skipped = tuple[str, int | None, str]
#: Classes are listed by whether their names hold these words, the first word counting most.
_WORDS_THAT_COME_FIRST = ("GroupedConv", "Conv", "Fwd", "Gemm", "Xdl")


def assemble(
    name: str,
    classes: Mapping[Key, KernelClass],
    tables: Sequence[tuple[Key, Rows, Table]],
    registrations: Sequence[Registration],
    skipped: Sequence[Skipped],
    built: Mapping[str, tuple[str, ...] | None],
    extras: Mapping[str, Any],
    optional: Mapping[str, OptionalSource] = MappingProxyType({}),
) -> Catalog:
    """Make the catalogue of the registered instances.

    `tables` has the columns of every instance that was met, class by class. `built` and `optional`
    are as in `cmake.SourceBuilds`.
    """
    all_met = instance_frame(table for _, _, table in tables)
    row_of: dict[Key, dict[tuple[Arg, ...], int]] = defaultdict(dict)
    row_numbers = count()
    for key, rows, _ in tables:
        row_of[key].update(zip(rows, row_numbers, strict=False))

    # Two processes can have met one instance, and the instances of a dead file are not wanted.
    registered_rows = [row_of[one.key][one.args] for one in registrations]
    wanted: dict[Key, dict[int, tuple[Arg, ...]]] = defaultdict(dict)
    for registration, row in zip(registrations, registered_rows, strict=True):
        wanted[registration.key][row] = registration.args
    keys = sorted(wanted, key=reading_order)
    instances = all_met.take([row for key in keys for row in wanted[key]])
    if len(instances) < len(all_met):
        for column in instances.select_dtypes("category"):
            instances[column] = instances[column].cat.remove_unused_categories()

    groups = [(classes[key], list(wanted[key].values())) for key in keys]
    registered_ids = all_met.index.take(registered_rows)
    return Catalog(
        name,
        instances,
        _registrations_frame(registrations, registered_ids, built, optional),
        skipped_frame(skipped),
        build_library(groups, instances.index, extras),
    )


def skipped_frame(rows: Sequence[Skipped]) -> pd.DataFrame:
    line_type = "Int64" if any(line is None for _, line, _ in rows) else "int64"
    frame = pd.DataFrame(list(rows), columns=["file", "line", "reason"])
    return frame.astype({"file": str, "line": line_type, "reason": str})


def reading_order(key: Key) -> tuple[list[bool], Key]:
    """Sort convolutions first, with the grouped forward XDL ones at their head."""
    qualified, _ = key
    return [word not in qualified for word in _WORDS_THAT_COME_FIRST], key


def build_library(
    groups: Sequence[tuple[KernelClass, Rows]], ids: "pd.Index[str]", extras: Mapping[str, Any]
) -> Library:
    """Pool the arguments of each class's instances. `ids` are in the order of `groups`."""
    width = max((len(kernel_class.names) for kernel_class, _ in groups), default=0)
    sizes = [len(rows) for _, rows in groups]
    codes = np.zeros((len(ids), width), dtype=np.int32)
    # True equals 1 in Python, so the pool's keys also say whether a value is a flag.
    pool: dict[tuple[bool, Arg], int] = {}
    blocks = np.split(codes, np.cumsum(sizes))
    for (kernel_class, rows), block in zip(groups, blocks, strict=False):
        for index, column in enumerate(zip(*rows, strict=True)):
            is_flag = kernel_class.parameters[index].type == BOOL
            code_of = {
                value: pool.setdefault((is_flag, value), len(pool))
                for value in dict.fromkeys(column)
            }
            block[:, index] = np.fromiter(map(code_of.__getitem__, column), np.int32, len(rows))
    return Library(
        ids,
        tuple(kernel_class for kernel_class, _ in groups),
        np.repeat(np.arange(len(groups), dtype=np.int32), sizes),
        codes,
        tuple(value for _, value in pool),
        extras,
    )


def _registrations_frame(
    rows: Sequence[Registration],
    ids: "pd.Index[str]",
    built: Mapping[str, tuple[str, ...] | None],
    optional: Mapping[str, OptionalSource],
) -> pd.DataFrame:
    files = [row.file for row in rows]
    built_for = [built.get(file, ()) for file in files]
    by_default = {**built, **{file: one.default_devices for file, one in optional.items()}}
    option_of = {file: one.option for file, one in optional.items()}
    in_cmake = pd.Series([file in built for file in files], dtype=bool)
    if None in built_for:
        is_unknown = np.array([devices is None for devices in built_for])
        in_cmake = in_cmake.astype("boolean").mask(is_unknown)
    return pd.DataFrame(
        {
            "id": ids,
            "file": categorical(files),
            "function": categorical([row.function for row in rows]),
            "index": np.array([row.position for row in rows], dtype=np.int64),
            "defined_in": categorical([row.defined_in for row in rows]),
            "line": np.array([row.line for row in rows], dtype=np.int64),
            "devices": categorical([row.devices for row in rows]),
            "in_cmake": in_cmake,
            "built_for": categorical(built_for),
            "offered": np.array([row.offered for row in rows], dtype=bool),
            "built_by_default": categorical([by_default.get(file, ()) for file in files]),
            "needs_option": categorical([option_of.get(file) for file in files]),
        }
    )
