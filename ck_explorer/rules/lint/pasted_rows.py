"""Lint of pasted text: each row with its line, also those that name no kernel class."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import get_close_matches
from typing import NamedTuple

import pandas as pd

from ck_explorer.catalog.catalog import Catalog, bundled_catalogs, library_of, name_index_of
from ck_explorer.catalog.resolve import Resolution, TextKind, resolve
from ck_explorer.io.errors import InputError
from ck_explorer.reflect.instance import Instance
from ck_explorer.reflect.paste.rows import Paste
from ck_explorer.rules.lint.findings import (
    Coverage,
    Finding,
    LintResult,
    findings_frame,
    lint_instance,
    lint_instances,
)
from ck_explorer.rules.lint.rules import ADVICE, ERROR, NOT_CHECKED
from ck_explorer.rules.lint.tiling import repeat_ignored, tile, waves

# A template with a kernel's many arguments, whatever it is called.
_LONG_TEMPLATE = re.compile(r"\b(\w++)\s*+<((?:[^<>;]++|<[^<>;]*+>){1,400}+)>")
_SEQUENCE = re.compile(r"\b(?:S|Sequence)\s*+<")
_FEWEST_ARGUMENTS = 20


class PastedRow(NamedTuple):
    """A row, and every instance that it can mean. There is none if `name` is no kernel class."""

    line: int | None
    name: str
    instances: tuple[Instance, ...]


def pasted_rows(text: str, resolution: Resolution) -> list[PastedRow]:
    """List the rows in the order of the text. An id, a name or a symbol is one row with no line."""
    if resolution.kind is not TextKind.CPP:
        instances = tuple(resolution.instances)
        return [PastedRow(None, instances[0].template, instances)] if instances else []
    rows = [PastedRow(each.line, each.name, each.instances) for each in resolution.pasted]
    return sorted([*rows, *_misspelt_rows(text, rows)], key=lambda row: row.line or 0)


def _misspelt_rows(text: str, rows: Sequence[PastedRow]) -> Iterator[PastedRow]:
    """Find the rows that were passed over because their class does not begin with `Device`."""
    paste, read_lines = Paste(text), {row.line for row in rows}
    for match in _LONG_TEMPLATE.finditer(paste.code):
        name, arguments = match.groups()
        is_kernel = arguments.count(",") >= _FEWEST_ARGUMENTS and _SEQUENCE.search(arguments)
        if is_kernel and not name.startswith("Device") and "Device" not in arguments:
            line = paste.line_at(match.start())
            if line not in read_lines:
                yield PastedRow(line, name, ())


def lint_rows(
    rows: Sequence[PastedRow], arch: str, text: str = "", older: Sequence[Catalog] = ()
) -> LintResult:
    """Check the rows. The `older` catalogues also judge a `text` whose version is not known."""
    instances = {instance.id: instance for row in rows for instance in row.instances}
    coverage = Coverage()
    by_id: dict[str | None, list[Finding]] = defaultdict(list)
    for finding in lint_instances(instances.values(), arch, coverage):
        by_id[finding.id].append(finding)

    findings = []
    for row in rows:
        if not row.instances:
            findings.append(_unknown_class(row))
        for instance in row.instances:
            findings += [finding._replace(line=row.line) for finding in by_id[instance.id]]
    for catalog in older:
        findings += list(_errors_in_older_version(text, catalog, findings, arch))

    names = {"type_string": [instance.type_string for instance in instances.values()]}
    frame = findings_frame(findings, pd.DataFrame(names, index=list(instances)))
    if rows[0].line is None:
        return LintResult(frame, arch, coverage, len(instances), len(coverage.checked))
    checked = sum(any(one.id in coverage.checked for one in row.instances) for row in rows)
    return LintResult(frame, arch, coverage, len(rows), checked, counts_rows=True)


def _unknown_class(row: PastedRow) -> Finding:
    classes = {one.name for catalog in bundled_catalogs() for one in library_of(catalog).classes}
    name = row.name[:200]
    reason = f"This row was skipped: {name} is no kernel class that lint has read."
    for near in get_close_matches(name, classes, n=1):
        reason += f" Did you mean {near}?"
    return Finding(None, ADVICE, NOT_CHECKED, reason, line=row.line)


def _errors_in_older_version(
    text: str, older: Catalog, findings: Sequence[Finding], arch: str
) -> Iterator[Finding]:
    """Report the rows with a wrong repeat as an older CK would. Only recent ones put up with it."""
    doubtful = {each.line: each.id for each in findings if each.rule == repeat_ignored.__name__}
    rows: list[PastedRow] = []
    if doubtful:
        with suppress(InputError):
            rows = pasted_rows(text, resolve(text, name_index_of(older)))
    for row in rows:
        if row.line not in doubtful or not row.instances:
            continue
        errors = [each for each in lint_instance(row.instances[0], arch) if each.severity == ERROR]
        # Any other error is one that the text has anyway, or shows that it is for a newer CK.
        if {error.rule for error in errors} <= {waves.__name__, tile.__name__}:
            for error in errors:
                reason = f"With CK {older.name}: {error.reason}"
                yield error._replace(id=doubtful[row.line], reason=reason, line=row.line)
