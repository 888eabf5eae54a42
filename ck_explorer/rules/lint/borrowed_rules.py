"""Which of another revision's rules to trust for a class.

A library's own instances are known to compile. So a borrowed rule that calls one of them an error
does not hold in that version of CK, and is dropped for the class. Where the class's own source
yields the answer, as for LDS, that replaces the borrowed rule.
"""

from collections.abc import Iterator
from functools import lru_cache

from ck_explorer.catalog.build_groups import Group, class_groups
from ck_explorer.catalog.catalog import Catalog, library_of
from ck_explorer.reflect.kernel_class import KernelClass
from ck_explorer.reflect.lds import lds_bytes
from ck_explorer.reflect.own_instances import own_arguments
from ck_explorer.rules.lint.changed_source import changes_for
from ck_explorer.rules.lint.rules import ARCHITECTURE, ERROR, examine


def is_borrowed(rule: str, group: Group) -> bool:
    """Tell whether the source that a rule restates differs in the group's version of CK."""
    return group.bound is not None and bool(changes_for(rule, group.bound[0].changed))


def dropped_rules(group: Group, arch: str, compiled: Catalog | None = None) -> frozenset[str]:
    """Name the borrowed rules that the library's own instances of the group's class break.

    Where some of those are under review, `compiled` is a catalogue that is known to compile.
    """
    if group.bound is None or not group.bound[0].changed:
        return frozenset()
    for trusted in library_of(compiled).classes if compiled else ():
        if trusted.name == group.kernel_class.name:
            return _dropped_rules(trusted, trusted.inner.get(group.gemm.name, trusted), arch)
    return _dropped_rules(group.kernel_class, group.gemm, arch)


@lru_cache(maxsize=1024)
def _dropped_rules(kernel_class: KernelClass, gemm: KernelClass, arch: str) -> frozenset[str]:
    arguments = own_arguments(kernel_class)
    numbers = [str(number) for number in range(len(arguments))]
    groups = [g for g in class_groups(kernel_class, numbers, arguments, True) if g.gemm is gemm]
    dropped: frozenset[str] = frozenset()
    # A kernel for which the source declares LDS has a body on this architecture.
    rows = [group.rows[0] for group in groups if is_borrowed(ARCHITECTURE, group)]
    if rows and any(lds_bytes(gemm, rows, arch)):
        dropped = frozenset({ARCHITECTURE})
    # Without a rule that ended the pass, the later ones are reached and can be broken in turn.
    while broken := {name for group in groups for name in _broken_rules(group, arch, dropped)}:
        dropped |= broken
    return dropped


def _broken_rules(group: Group, arch: str, dropped: frozenset[str]) -> Iterator[str]:
    if group.bound is None:
        return
    for violation in examine(*group.bound, arch, dropped).findings:
        if violation.rule.severity == ERROR and is_borrowed(violation.rule.name, group):
            yield violation.rule.name
