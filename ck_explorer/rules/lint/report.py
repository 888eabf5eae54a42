"""`lint`: the findings of every rule on an instance, a catalogue or a paste, as a frame."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import get_close_matches
from typing import NamedTuple

import pandas as pd

from ck_explorer.catalog.availability import source_rows
from ck_explorer.catalog.build_groups import Group, catalog_groups, instance_group, is_modelled
from ck_explorer.catalog.catalog import (
    SUFFIX,
    Catalog,
    bundled_catalogs,
    expect_catalog,
    library_of,
    loadable_names,
    title_of,
)
from ck_explorer.io.errors import InputError, quoted
from ck_explorer.io.files import PathLike
from ck_explorer.io.wording import counted, file_and_line
from ck_explorer.model.gpus import ARCHITECTURES, find_gpu
from ck_explorer.reflect.instance import Instance, as_keywords, class_of
from ck_explorer.report.answer import summarized
from ck_explorer.rules.lint.evaluated import beyond_rules
from ck_explorer.rules.lint.fixes import repair
from ck_explorer.rules.lint.pasted_rows import PastedRow, pasted_rows
from ck_explorer.rules.lint.rules import ADVICE, ERROR, NOT_CHECKED, SEVERITIES, Report, examine
from ck_explorer.rules.lint.summary import findings_answer
from ck_explorer.rules.lint.tiling import repeat_ignored, tile, waves

# One search for a fix takes some milliseconds, and thousands of instances can be unusable.
_MOST_SEARCHED = 200


class _Row(NamedTuple):
    id: str | None
    severity: str
    rule: str
    reason: str
    fix: str = ""
    line: int | None = None


def lint(
    what: Instance | Catalog | PathLike, gpu: str, *, catalog: Catalog | PathLike | None = None
) -> pd.DataFrame:
    """What keeps instances from compiling for a GPU or from running on it, worst first.

    Parameters
    ----------
    what : Instance, Catalog, str or path
        The instances to check. Text is a declaration, an instance string or rows of a header.
        A bundled catalogue's name, a path or a name in `.ckcat` is a catalogue.
    gpu : str
        A product such as `MI300X`, or an architecture such as `gfx942`.
    catalog : Catalog, str or path, optional
        For text, the version of CK that compiles it. By default, the bundled ones.

    Returns
    -------
    pandas.DataFrame
        One row a finding: `id`, `severity` (`error`: will not compile; `unusable`: compiles, but
        never runs on this GPU; `advice`), `rule`, `reason`, `fix` (the nearest arguments that
        pass, to paste into `Instance.replace`), `type_string`, and the `file` and `line` of the
        instance's source row. A paste has only a `line`. `attrs["summary"]` has the findings
        as text, once for each source row.

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> library = ckx.load_catalog("2024-10").filter(
    ...     template="DeviceGemm_Xdl_CShuffleV3", tile="128x128x64", repeat_m=2, repeat_n=2
    ... )
    >>> edited = next(iter(library)).replace(MPerBlock=256, NPerBlock=256)
    >>> ckx.lint(edited, "MI300X").loc[0, ["severity", "rule"]].tolist()
    ['error', 'waves']
    """
    arch = find_gpu(gpu).arch
    if isinstance(what, os.PathLike) or (
        isinstance(what, str) and (what in loadable_names() or what.endswith(SUFFIX))
    ):
        what = expect_catalog(what)
    if not isinstance(what, Instance | Catalog | str):
        raise InputError(f"lint takes an Instance, a Catalog or pasted text, not {quoted(what)}.")
    if catalog is not None and not isinstance(what, str):
        raise InputError("catalog= is for pasted text. An Instance or a Catalog knows its own CK.")
    if isinstance(what, Catalog):
        frame, checked = _of_catalog(expect_catalog(what), arch)
    elif isinstance(what, Instance):
        rows = [PastedRow(None, what.template, (what,))]
        frame, checked = _of_rows(rows, arch)
    else:
        rows = pasted_rows(what, catalog)
        frame, checked = _of_rows(rows, arch, what if catalog is None else None)
    columns = ["id", "severity", "rule", "reason", "fix", "type_string", "file", "line"]
    frame = frame.reindex(columns=columns).astype(
        {n: "Int64" if n == "line" else "string" for n in columns}
    )
    frame = frame.astype({"severity": pd.CategoricalDtype(list(SEVERITIES)), "rule": "category"})
    frame = frame.sort_values("severity", kind="stable", ignore_index=True)
    notes = [] if isinstance(what, Catalog) else [_origin(rows, catalog)]
    if isinstance(what, Catalog) and len(skipped := expect_catalog(what).skipped):
        file, line, reason = skipped[["file", "line", "reason"]].iloc[0]
        notes.append(
            f"The scan could not read {counted(len(skipped), 'place')}, which lint has not seen, "
            f"such as {file_and_line(file, line)}: {reason}"
        )
    return summarized(frame, findings_answer(frame, f"{checked} for {arch}.", notes))


def _origin(rows: list[PastedRow], given: Catalog | PathLike | None) -> str:
    """The catalogues whose classes the rows were read as."""
    classes = {id(class_of(one)) for row in rows for one in row.instances}
    catalogs = (
        [expect_catalog(given)]
        if given is not None
        else [each for each in bundled_catalogs() if classes & {*map(id, library_of(each).classes)}]
    )
    return f"Read as CK {' and '.join(map(title_of, catalogs))}." * bool(catalogs)


def _frame(rows: Sequence[_Row]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=list(_Row._fields), dtype=object)


def _checked(count: int, total: int, noun: str) -> str:
    return f"Checked {'' if count == total else f'{count:,} of '}{counted(total, noun)}"


def _of_catalog(catalog: Catalog, arch: str) -> tuple[pd.DataFrame, str]:
    known = is_modelled(library_of(catalog).classes, arch)
    groups = list(catalog_groups(catalog)) if known else []
    frame = _frame(
        [*_findings(groups, arch), *_remarks(groups, arch)] if known else [_unknown_gpu(None, arch)]
    )
    frame["type_string"] = frame["id"].map(catalog.instances["type_string"])
    frame = frame.drop(columns="line").join(source_rows(catalog), on="id")
    count = sum(len(group.ids) for group in groups if group.wired)
    return frame, f"{_checked(count, len(catalog), 'instance')} of {title_of(catalog)}"


def _of_rows(rows: list[PastedRow], arch: str, text: str | None = None) -> tuple[pd.DataFrame, str]:
    """`text` is the paste, where the caller has not said its version of CK."""
    instances = {one.id: one for row in rows for one in row.instances}
    known = {key for key, one in instances.items() if is_modelled([class_of(one)], arch)}
    groups = [instance_group(instances[key]) for key in instances if key in known]
    by_id = {key: [] if key in known else [_unknown_gpu(key, arch)] for key in instances}
    remarks = [remark for group in groups for remark in _remarks([group], arch)]
    for finding in (*_findings(groups, arch), *remarks):
        by_id[str(finding.id)].append(finding)
    found = []
    for row in rows:
        own = [each for one in row.instances for each in by_id[one.id]]
        found += [each._replace(line=row.line) for each in own]
        if not row.instances:
            found.append(_no_class(row))
    if text is not None:
        found += list(_in_older_versions(text, found, arch))
    frame = _frame(found)
    frame["type_string"] = frame["id"].map({key: one.type_string for key, one in instances.items()})
    wired = {group.ids[0] for group in groups if group.wired}
    count = sum(any(one.id in wired for one in row.instances) for row in rows)
    if len(rows) == 1 and rows[0].line is None:
        return frame, _checked(len(wired), len(instances), "instance")
    return frame, _checked(count, len(rows), "row")


def _unknown_gpu(instance_id: str | None, arch: str) -> _Row:
    if ARCHITECTURES[arch].instructions is None:
        reason = f"Lint has no rules for {arch}"
    else:
        reason = f"This version of CK does not know {arch}"
    return _Row(instance_id, ADVICE, NOT_CHECKED, f"{reason}, so what builds for it is unknown.")


def _no_class(row: PastedRow) -> _Row:
    classes = {one.name for each in bundled_catalogs() for one in library_of(each).classes}
    name = row.name[:200]
    hint = "".join(f" Did you mean {near}?" for near in get_close_matches(name, classes, n=1))
    reason = f"This row was skipped: {name} is no kernel class that lint has read.{hint}"
    return _Row(None, ADVICE, NOT_CHECKED, reason, line=row.line)


def _in_older_versions(text: str, found: list[_Row], arch: str) -> Iterator[_Row]:
    """Text does not say its version of CK, and only recent ones put up with a wrong repeat."""
    doubtful = {row.line: row.id for row in found if row.rule == repeat_ignored.__name__}
    for older in bundled_catalogs()[1:] if doubtful else ():
        rows: list[PastedRow] = []
        with suppress(InputError):
            rows = [row for row in pasted_rows(text, older) if row.line in doubtful]
        for line, twin in ((row.line, one) for row in rows for one in row.instances[:1]):
            errors = [r for r in _findings([instance_group(twin)], arch) if r.severity == ERROR]
            # Any other error is one that the text has anyway, or shows that it is for a newer CK.
            if {error.rule for error in errors} <= {waves.__name__, tile.__name__}:
                for error in errors:
                    reason = f"With CK {older.name}: {error.reason}"
                    yield error._replace(id=doubtful[line], reason=reason, line=line)


def _findings(groups: list[Group], arch: str) -> Iterator[_Row]:
    ruled = [(group.ids, group.wired) for group in groups if group.wired]
    reports = [examine(*wired, arch) for _, wired in ruled]
    few = sum(bool(report.findings) for report in reports) <= _MOST_SEARCHED
    for (ids, wired), report in zip(ruled, reports, strict=True):
        wanted = any(f.fault.edits and (few or f.rule.severity == ERROR) for f in report.findings)
        fix = as_keywords(repair(*wired, arch)) if wanted else ""
        said = [
            (each.rule.severity, each.rule.name, each.fault.reason, fix if each.fault.edits else "")
            for each in report.findings
        ]
        if report.skipped:
            said.append((ADVICE, NOT_CHECKED, _skipped(report), ""))
        yield from (_Row(id_, *row) for id_ in ids for row in said)


def _remarks(groups: list[Group], arch: str) -> Iterator[_Row]:
    return (_Row(*remark) for remark in beyond_rules(groups, arch))


def _skipped(report: Report) -> str:
    rules, lacking = (
        ", ".join(dict.fromkeys(names)) for names in zip(*report.skipped, strict=True)
    )
    return f"Open or not modelled: {lacking}. These rules were skipped: {rules}."
