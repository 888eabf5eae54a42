"""What keeps instances from running on an architecture, whatever the problem.

An instance can pass `IsSupportedArgument` and still not compile, or compile to an empty kernel.
Only certain findings count here: none that rests on the rules of another revision of CK.
"""

from functools import lru_cache
from typing import NamedTuple

from ck_explorer.catalog.build_groups import catalog_groups, is_modelled
from ck_explorer.catalog.catalog import Catalog, library_of
from ck_explorer.reflect.gridwise import RoleBinding, Values
from ck_explorer.rules.lint.rules import ERROR, UNUSABLE, examine


class Blocker(NamedTuple):
    """The first finding of severity `error`, or else of severity `unusable`."""

    severity: str
    rule: str
    reason: str


def blockers(catalog: Catalog, arch: str) -> dict[str, Blocker]:
    """Find, by id, the instances that are known not to compile or never to run."""
    if not is_modelled(library_of(catalog).classes, arch):
        return {}
    found: dict[str, Blocker] = {}
    for group in catalog_groups(catalog):
        if group.wired and (blocker := _blocker(*group.wired, arch)):
            found |= dict.fromkeys(group.ids, blocker)
    return found


@lru_cache(maxsize=1 << 15)
def _blocker(binding: RoleBinding, values: Values, arch: str) -> Blocker | None:
    findings = examine(binding, values, arch).findings
    for severity in (ERROR, UNUSABLE):
        for finding in findings:
            if finding.rule.severity == severity:
                return Blocker(severity, finding.rule.name, finding.fault.reason)
    return None
