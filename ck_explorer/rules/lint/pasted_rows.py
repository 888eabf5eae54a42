"""The rows of pasted text, each with its line, and those that name no kernel class."""

import re
from contextlib import suppress
from typing import NamedTuple

from ck_explorer.catalog.catalog import Catalog
from ck_explorer.cpp.errors import CppError
from ck_explorer.description.lookup import instances_of
from ck_explorer.io.files import PathLike
from ck_explorer.reflect.instance import Instance
from ck_explorer.reflect.names.instance_strings import printed_name
from ck_explorer.reflect.names.name_formats import RENAMED_CLASSES
from ck_explorer.reflect.paste.rows import Paste, Row

# A template with a kernel's many arguments, whatever it is called.
_LONG_TEMPLATE = re.compile(r"\b(\w++)\s*+<((?:[^<>;]++|<[^<>;]*+>){1,400}+)>")
_SEQUENCE = re.compile(r"\b(?:S|Sequence)\s*+<")
_FEWEST_ARGUMENTS = 20


class PastedRow(NamedTuple):
    """`instances` are all that the row can mean: none if `name` is no kernel class."""

    line: int | None
    name: str
    instances: tuple[Instance, ...]


def pasted_rows(text: str, catalog: Catalog | PathLike | None) -> list[PastedRow]:
    """In the order of the text. An id, or a name that is no C++, is one row with no line."""
    instances, paste = instances_of(text, catalog), Paste(text)
    rows: list[Row] = []
    with suppress(CppError):
        rows = paste.rows()
    names = {name for one in instances for name in (one.template, printed_name(one.template))}
    read = [
        row for row in rows if RENAMED_CLASSES.get(row.name, row.name) in names or row.name in names
    ]

    def line(position: int) -> int:
        return paste.text.count("\n", 0, position) + 1

    if len(read) == len(instances):
        pairs = zip(read, instances, strict=True)
        found = [PastedRow(line(row.start), row.name, (one,)) for row, one in pairs]
    elif len(read) == 1:
        found = [PastedRow(line(read[0].start), read[0].name, tuple(instances))]
    else:
        return [PastedRow(None, instances[0].template, tuple(instances))]
    starts = {row.start for row in read}
    others = {row.start: row.name for row in rows if row.start not in starts}
    for match in _LONG_TEMPLATE.finditer(paste.code):
        is_long = match[2].count(",") >= _FEWEST_ARGUMENTS and _SEQUENCE.search(match[2])
        if is_long and not any(row.start <= match.start() <= row.end for row in rows):
            others[match.start()] = match[1]
    found += [PastedRow(line(start), name, ()) for start, name in others.items()]
    return sorted(found, key=lambda row: row.line or 0)
