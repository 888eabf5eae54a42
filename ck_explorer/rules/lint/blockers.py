"""What keeps instances from running on an architecture, whatever the problem.

An instance can pass `IsSupportedArgument` and still not compile, or compile to an empty kernel.
Only certain findings count here: none that rests on the rules of another revision of CK.
"""

from typing import NamedTuple

from ck_explorer.catalog.build_groups import Group, catalog_groups, is_modelled
from ck_explorer.catalog.catalog import Catalog, library_of
from ck_explorer.io.garbage_collection import no_garbage_collection
from ck_explorer.rules.lint.borrowed_rules import is_borrowed
from ck_explorer.rules.lint.findings import oversized_lds
from ck_explorer.rules.lint.rules import ERROR, LDS_RULES, UNUSABLE, examine


class Blocker(NamedTuple):
    """The first finding of severity `error`, or else of severity `unusable`."""

    severity: str
    rule: str
    reason: str


@no_garbage_collection()
def blockers(catalog: Catalog, arch: str) -> dict[str, Blocker]:
    """Find, by id, the instances that are known not to compile or never to run."""
    if not is_modelled(library_of(catalog).classes, arch):
        return {}
    found: dict[str, Blocker] = {}
    for group in catalog_groups(catalog):
        if blocker := _blocker(group, arch):
            found |= dict.fromkeys(group.ids, blocker)
        elif group.bound is None or is_borrowed(LDS_RULES[0], group):
            for finding in oversized_lds([group], arch):
                found[str(finding.id)] = Blocker(finding.severity, finding.rule, finding.reason)
    return found


def _blocker(group: Group, arch: str) -> Blocker | None:
    if group.bound is None:
        return None
    violations = examine(*group.bound, arch).findings
    for severity in (ERROR, UNUSABLE):
        for violation in violations:
            rule = violation.rule
            if rule.severity == severity and not is_borrowed(rule.name, group):
                return Blocker(severity, rule.name, violation.fault.reason)
    return None
