"""Which rules are borrowed from another revision of CK, and which of those to trust.

Each rule restates some headers, and the gridwise GEMM. It is certain while those are the headers of
a known revision. Where one of them has changed, the rule is borrowed.

A library's own instances are known to compile. So a borrowed rule that calls one of them an error
does not hold in that version of CK, and is dropped for the class. Where the class's own source
yields the answer, as for LDS, that replaces the borrowed rule.
"""

import re
from collections.abc import Iterator
from functools import cache, lru_cache

from ck_explorer.catalog.build_groups import Group, class_groups, gemm_changes
from ck_explorer.catalog.catalog import Catalog, library_of
from ck_explorer.reflect.kernel_class import KernelClass
from ck_explorer.reflect.lds import lds_bytes
from ck_explorer.reflect.own_instances import own_arguments
from ck_explorer.rules.lint.rules import ARCHITECTURE, ERROR, examine

_BLOCK_GEMM = (
    "/block/blockwise_gemm|/warp/|/gridwise_gemm_pipeline|/(amd_xdlops|amd_wmma|inner_product)"
)
_COPIES = (
    "/block/(thread_group|blockwise_tensor)|/thread/threadwise_tensor|/(amd_buffer_addressing"
    r"|dynamic_buffer|generic_memory_space_atomic|dtype_vector|data_type|container_helper|sequence\.)"
)
#: A name with no folder is a macro that the scan was given.
_SETTINGS = r"/ck/(ck\.hpp|config\.h)|^\w+$"
_DEVICE = r"/device/|/(device_prop|get_id)\."
#: The rules that restate each group of headers. A rule that is not listed depends on every group.
_RULES_BY_HEADERS = {
    (): "size must_spill spill_risk",
    (_BLOCK_GEMM,): "tile waves pipeline prefetch dl_threads k_remainder",
    (_COPIES,): "cluster_tile cluster_threads axis_order vector_width vector_dim vector_load "
    "vector_axis vector_remainder shuffle shuffle_cluster vector_store store_width dl_transfer "
    "dl_store idle_loaders uncoalesced_load",
    (_BLOCK_GEMM, _COPIES): "dl_thread_tile",
    (_BLOCK_GEMM, _SETTINGS): "instruction k_tile wmma_k1 tf32_k_tile emulated dl_dot",
    (_COPIES, _SETTINGS): "direct_load lds_swizzle",
    (_DEVICE, _SETTINGS): "architecture block_size needs_gfx950 shuffle_skipped no_repeat_fits "
    "repeat_ignored wave32_instruction lds_size dl_lds_size",
}
_HEADERS_OF_RULE = {
    rule: parts for parts, rules in _RULES_BY_HEADERS.items() for rule in rules.split()
}


@cache
def changes_for(rule: str, changed: tuple[str, ...]) -> tuple[str, ...]:
    """Pick those of the changed headers and macros that a rule depends on.

    >>> changed = ("include/ck/ck.hpp", "include/ck/utility/env.hpp")
    >>> changes_for("block_size", changed), changes_for("waves", changed)
    (('include/ck/ck.hpp',), ())
    """
    parts = _HEADERS_OF_RULE.get(rule, (_BLOCK_GEMM, _COPIES, _SETTINGS, _DEVICE))
    own = [name for name in changed if any(re.search(part, name) for part in parts)]
    return tuple(dict.fromkeys([*gemm_changes(changed), *own]))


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
