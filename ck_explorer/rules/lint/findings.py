"""The findings of every rule on an instance or a catalogue, as values."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from ck_explorer.catalog.availability import source_rows
from ck_explorer.catalog.build_groups import Group, catalog_groups, instance_group, is_modelled
from ck_explorer.catalog.catalog import Catalog, library_of
from ck_explorer.catalog.resources import figures_are_borrowed, resources_on
from ck_explorer.io.garbage_collection import no_garbage_collection
from ck_explorer.io.wording import counted
from ck_explorer.model.fix import Fix
from ck_explorer.model.gpus import ARCHITECTURES
from ck_explorer.reflect.instance import Instance, class_of
from ck_explorer.reflect.kernel_class import KernelClass
from ck_explorer.reflect.lds import lds_bytes
from ck_explorer.reflect.revisions import lint_revision
from ck_explorer.rules.lint.borrowed_rules import dropped_rules, is_borrowed
from ck_explorer.rules.lint.fixes import find_fix
from ck_explorer.rules.lint.rules import (
    ADVICE,
    ARCHITECTURE,
    EMPTY_KERNEL_RULES,
    ERROR,
    LDS_RULES,
    NOT_CHECKED,
    RULES,
    SEVERITIES,
    Examination,
    examine,
)
from ck_explorer.rules.lint.tuning import tuning_advice

#: What a finding rests on: a known revision's rule, a borrowed rule, or the evaluated source.
KNOWN_RULES, ASSUMED, SOURCE = BASES = ("rules", "assumed", "source")
# One search for a fix takes some milliseconds, and thousands of instances can be unusable.
_MOST_SEARCHED = 200
_COLUMN_TYPES: dict[str, str | pd.CategoricalDtype] = {
    "id": "string",
    "severity": pd.CategoricalDtype(list(SEVERITIES)),
    "rule": "category",
    "reason": "string",
    "fix": "string",
    "type_string": "string",
    "file": "string",
    "line": "Int64",
    "basis": pd.CategoricalDtype(list(BASES)),
}


class Finding(NamedTuple):
    """One row of lint's answer. `id` is None where it stands for several instances of a class."""

    id: str | None
    severity: str
    rule: str
    reason: str
    fix: Fix | None = None
    #: None for `not_checked`.
    basis: str | None = None
    #: The line of a pasted row.
    line: int | None = None


@dataclass
class Coverage:
    """Which instances the rules reached, and how surely."""

    checked: set[str] = field(default_factory=set)
    #: The instances that were checked with borrowed rules, and the revisions that lent those.
    assumed: set[str] = field(default_factory=set)
    revisions: set[str] = field(default_factory=set)
    #: The instances for which some rules were skipped or dropped, and those rules.
    partly_checked: set[str] = field(default_factory=set)
    skipped_rules: set[str] = field(default_factory=set)


@dataclass(frozen=True, eq=False)
class LintResult:
    """The findings as a frame, worst first, and what they cover."""

    frame: pd.DataFrame
    arch: str
    coverage: Coverage
    #: How many instances or pasted rows were given, and how many of them the rules reached.
    total: int
    checked: int
    counts_rows: bool = False


def lint_instance(instance: Instance, arch: str) -> list[Finding]:
    """Check one instance, which need not be in any catalogue. The worst finding comes first."""
    findings = lint_instances([instance], arch, Coverage())
    return sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity))


def lint_instances(instances: Iterable[Instance], arch: str, coverage: Coverage) -> list[Finding]:
    """Check distinct instances so that every finding has an id, and add them to `coverage`."""
    findings, groups = [], []
    for instance in instances:
        if is_modelled([class_of(instance)], arch):
            groups.append(instance_group(instance, borrow_rules=True))
        else:
            findings.append(_unknown_architecture(instance.id, arch))
    findings += _rule_findings(groups, arch, coverage)
    for group in groups:
        findings += _class_findings([group], arch, coverage)
    return findings


@no_garbage_collection()
def lint_catalog(catalog: Catalog, arch: str, compiled: Catalog | None = None) -> LintResult:
    """Check every instance. Borrowed rules are tried on `compiled`, or its whole library."""
    coverage = Coverage()
    if is_modelled(library_of(catalog).classes, arch):
        groups = list(catalog_groups(catalog, borrow_rules=True))
        findings = list(_rule_findings(groups, arch, coverage, compiled))
        if any(finding.basis == ASSUMED for finding in findings):
            findings = _not_disproved(findings, catalog, arch)
        by_class: dict[tuple[KernelClass, KernelClass], list[Group]] = defaultdict(list)
        for group in groups:
            by_class[group.kernel_class, group.gemm].append(group)
        # A summary shows the first reason, and a class that the user has changed matters most.
        for own in sorted(by_class.values(), key=lambda own: not own[0].gemm.changed):
            findings += _class_findings(own, arch, coverage, compiled)
    else:
        findings = [_unknown_architecture(None, arch)]
    ids = pd.Index(list({finding.id for finding in findings} - {None}), dtype=str)
    places = source_rows(catalog).reindex(ids).join(catalog.instances["type_string"])
    frame = findings_frame(findings, places)
    return LintResult(frame, arch, coverage, len(catalog), len(coverage.checked))


def _not_disproved(findings: list[Finding], catalog: Catalog, arch: str) -> list[Finding]:
    """Leave out where a borrowed rule calls a kernel empty that the scanned binary has code for."""
    if figures_are_borrowed(catalog):
        return findings
    has_code = resources_on(catalog, arch)["has_code"].fillna(False)
    compiled = set(has_code.index[has_code])
    return [
        finding
        for finding in findings
        if not (
            finding.basis == ASSUMED
            and finding.rule in EMPTY_KERNEL_RULES
            and finding.id in compiled
        )
    ]


def findings_frame(findings: Sequence[Finding], by_id: pd.DataFrame) -> pd.DataFrame:
    """Tabulate findings, worst first. `by_id` has each `type_string`, and may have its place."""
    frame = pd.DataFrame(findings, columns=list(Finding._fields), dtype=object)
    frame["fix"] = [str(finding.fix or "") for finding in findings]
    frame = frame.drop(columns=list(by_id.columns), errors="ignore").join(by_id, on="id")
    frame = frame.reindex(columns=list(_COLUMN_TYPES)).astype({"rule": "string"})
    return frame.astype(_COLUMN_TYPES).sort_values("severity", kind="stable", ignore_index=True)


def _rule_findings(
    groups: Sequence[Group], arch: str, coverage: Coverage, compiled: Catalog | None = None
) -> Iterator[Finding]:
    examined = []
    for group in groups:
        if group.bound:
            dropped = dropped_rules(group, arch, compiled)
            examined.append((group, examine(*group.bound, arch, dropped), dropped))
    are_few = sum(bool(outcome.findings) for _, outcome, _ in examined) <= _MOST_SEARCHED
    fix_advice = len(examined) <= _MOST_SEARCHED
    for group, outcome, dropped in examined:
        coverage.checked.update(group.ids)
        if outcome.skipped:
            coverage.partly_checked.update(group.ids)
            coverage.skipped_rules.update(skipped.rule for skipped in outcome.skipped)
        findings = _group_findings(group, outcome, arch, dropped, always_fix=are_few)
        if all(violation.rule.severity == ADVICE for violation in outcome.findings):
            findings += _speed_findings(group, arch, dropped, with_fixes=fix_advice)
        if findings:
            yield from (Finding(id_, *finding[1:]) for id_ in group.ids for finding in findings)


def _group_findings(
    group: Group, outcome: Examination, arch: str, dropped: frozenset[str], always_fix: bool
) -> list[Finding]:
    """List what holds for every instance of a group, with no id."""
    if not outcome.findings and not outcome.skipped:
        return []
    fix = None
    mendable = [violation for violation in outcome.findings if violation.fault.edits]
    if group.bound and any(always_fix or each.rule.severity == ERROR for each in mendable):
        fix = find_fix(*group.bound, arch, dropped)
    findings = []
    for violation in outcome.findings:
        rule, fault = violation.rule, violation.fault
        basis = _basis(rule.name, group)
        if rule.name in LDS_RULES and basis == ASSUMED and _evaluated_lds(group, arch):
            continue  # `_class_findings` reports the size that the source yields.
        own_fix = fix if fault.edits else None
        findings.append(Finding(None, rule.severity, rule.name, fault.reason, own_fix, basis))
    if outcome.skipped:
        rules = ", ".join(dict.fromkeys(skipped.rule for skipped in outcome.skipped))
        lacking = ", ".join(dict.fromkeys(skipped.lacking for skipped in outcome.skipped))
        reason = f"Open or not modelled: {lacking}. These rules were skipped: {rules}."
        findings.append(Finding(None, ADVICE, NOT_CHECKED, reason))
    return findings


def _speed_findings(
    group: Group, arch: str, dropped: frozenset[str], with_fixes: bool
) -> Iterator[Finding]:
    assert group.bound is not None
    for (rule, fault), fix in tuning_advice(*group.bound, arch, dropped, with_fixes):
        yield Finding(None, ADVICE, rule.name, fault.reason, fix, _basis(rule.name, group))


def _basis(rule: str, group: Group) -> str:
    return ASSUMED if is_borrowed(rule, group) else KNOWN_RULES


def _evaluated_lds(group: Group, arch: str) -> int | None:
    return lds_bytes(group.gemm, group.rows[:1], arch)[0]


def _class_findings(
    groups: Sequence[Group], arch: str, coverage: Coverage, compiled: Catalog | None = None
) -> Iterator[Finding]:
    """Report where the rules do not reach a class, and what its source yields in their place."""
    first = groups[0]
    if not first.rows:
        return
    ids = [instance_id for group in groups for instance_id in group.ids]
    if first.bound is None or is_borrowed(LDS_RULES[0], first):
        yield from oversized_lds(groups, arch)

    subject = first.kernel_class.name
    if len(ids) > 1:
        subject += f" ({counted(len(ids), 'instance')})"
    only_id = ids[0] if len(ids) == 1 else None
    revision = lint_revision(first.gemm)
    if first.bound is None or revision is None:
        reason = f"There are no rules for {subject}."
        if not first.gemm.is_whole:
            reason = f"The parameters of {subject} are not known, so every rule was skipped."
        yield Finding(only_id, ADVICE, NOT_CHECKED, reason)
        return

    if any(is_borrowed(rule.name, first) for rule in RULES):
        coverage.assumed.update(ids)
        coverage.revisions.add(revision[0])
    # The source itself answers for the architecture and for LDS.
    if dropped := sorted(dropped_rules(first, arch, compiled) - {ARCHITECTURE, *LDS_RULES}):
        coverage.partly_checked.update(ids)
        coverage.skipped_rules.update(dropped)
        reason = (
            f"These rules of CK {revision[0]} were skipped for {subject}, because the catalogue's "
            f"own instances of the class break them: {', '.join(dropped)}."
        )
        yield Finding(only_id, ADVICE, NOT_CHECKED, reason)


def oversized_lds(groups: Sequence[Group], arch: str) -> Iterator[Finding]:
    """Find the instances of one class whose source declares more LDS than the GPU has."""
    ids = [instance_id for group in groups for instance_id in group.ids]
    rows = [row for group in groups for row in group.rows]
    limit = ARCHITECTURES[arch].lds_bytes
    for instance_id, needed in zip(ids, lds_bytes(groups[0].gemm, rows, arch), strict=True):
        if needed and needed > limit:
            reason = f"A workgroup needs {needed:,} bytes of LDS, but {arch} has {limit:,}."
            yield Finding(instance_id, ERROR, LDS_RULES[0], reason, basis=SOURCE)


def _unknown_architecture(instance_id: str | None, arch: str) -> Finding:
    if ARCHITECTURES[arch].instructions is None:
        cause = f"Lint has no rules for {arch}"
    else:
        cause = f"This version of CK does not know {arch}"
    return Finding(instance_id, ADVICE, NOT_CHECKED, f"{cause}, so what builds for it is unknown.")
