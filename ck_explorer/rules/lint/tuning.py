"""Advice on the speed of a kernel that compiles and runs: spills, idle loaders, scattered loads.

The thresholds leave most of the kernels alone that win in MIOpen's database for ROCm 7.2.
`tools/advice_shares.py` measures that, and how often a spill that is foretold comes true.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, partial
from itertools import permutations
from typing import NamedTuple

from ck_explorer.description.layout.block_copy import ROW, cache_line_bytes, used_line_bytes
from ck_explorer.description.layout.costs import RegisterBound, copy_of, registers_of
from ck_explorer.model.fix import Fix
from ck_explorer.reflect.gridwise import Gridwise, RoleBinding, UndecidedError, Values
from ck_explorer.reflect.roles import OPERANDS, Operand
from ck_explorer.rules.lint.copies import clusters, operand_copies
from ck_explorer.rules.lint.faults import Edit, Fault, Faults, spelled, stated
from ck_explorer.rules.lint.fixes import edited_values, fix_between
from ck_explorer.rules.lint.rules import ADVICE, Rule, Violation, examine

#: Loaders are idle where at most one thread in so many loads.
_IDLE_FACTOR = 4
#: A load is scattered where a wave uses at most this share of a cache line.
_SCATTERED_SHARE = 1 / 4
#: No advice depends on these roles, so kernels that differ only in them are judged once.
_UNREAD_ROLES = frozenset(
    role
    for side in OPERANDS
    for role in (side.shuffle, side.access_order, side.lds_padding, side.warp, side.repeat)
) | {"cluster_c", "vector_c", "lds_type_c", "block_scheduler", "atomic_type", "atomic_op"}

# Two rules ask for each of these figures in turn.
_registers_of = lru_cache(maxsize=1)(registers_of)
_copy_of = lru_cache(maxsize=2)(copy_of)


def must_spill(kernel: Gridwise) -> Faults:
    """Report a kernel whose accumulators and operands alone exceed a thread's registers."""
    bound = _registers_of(kernel)
    if bound and bound.must_spill:
        yield Fault(
            f"The kernel must spill registers. {_needs(bound)}, but {kernel.arch} gives it "
            f"{bound.limit}. Use a smaller tile or more threads."
        )


def spill_risk(kernel: Gridwise) -> Faults:
    """Report a kernel whose accumulators and operands take over half of a thread's registers."""
    bound = _registers_of(kernel)
    if bound and bound.may_spill and not bound.must_spill:
        yield Fault(
            f"The kernel may spill registers. {_needs(bound)}, of the {bound.limit} that "
            f"{kernel.arch} gives it, and compilers often need twice the minimum."
        )


def _needs(bound: RegisterBound) -> str:
    return (
        f"A thread needs at least {bound.needed:,} ({bound.accumulators:,} accumulators, and "
        f"{bound.staging:,} for A and B)"
    )


def idle_loaders(kernel: Gridwise) -> Faults:
    """Report a thread cluster that leaves most of the workgroup idle while a tile is loaded."""
    for side in OPERANDS:
        loading = _copy_of(kernel, side)
        if loading and loading.loaders * _IDLE_FACTOR <= loading.block_size:
            yield Fault(
                f"The loaders of {side.name} are mostly idle: with {stated(kernel, side.cluster)}, "
                f"{loading.idle_threads} of the {loading.block_size} threads load nothing.",
                partial(_other_clusters, kernel, side),
                side.name,
            )


def uncoalesced_load(kernel: Gridwise) -> Faults:
    """Report a wave that uses little of each cache line, where its tile has longer runs."""
    line = cache_line_bytes(kernel.arch)
    for side in OPERANDS:
        loading = _copy_of(kernel, side)
        used = used_line_bytes(loading, kernel.arch) if loading else None
        if loading is None or used is None:
            continue
        run = loading.lengths[ROW] if loading.vector_axis == ROW else kernel.k
        possible = min(run * loading.bits // 8, line)
        if used <= line * _SCATTERED_SHARE and 2 * used <= possible:
            yield Fault(
                f"The loads of {side.name} are not coalesced: a wave uses {used:g} of the {line} "
                f"bytes of each cache line, and could use {possible}. Neighbouring threads should "
                "lie along the vector axis.",
                partial(_other_arrangements, kernel, side),
                side.name,
            )


def _other_clusters(kernel: Gridwise, side: Operand) -> list[Edit]:
    """Offer clusters whose slices are whole vectors, the busiest first."""
    copy = operand_copies(kernel).get(side)
    if copy is None:
        return []
    vectors = [1] * len(copy.window)
    vectors[-1] = kernel.number(side.lds_vector)
    axis = min(kernel.number(side.vector_dim), len(vectors) - 1)
    vectors[axis] = max(vectors[axis], kernel.number(side.vector))
    return clusters(kernel, copy, tuple(vectors), busiest_only=True)


def _other_arrangements(kernel: Gridwise, side: Operand) -> list[Edit]:
    orders = permutations(kernel.sequence(side.cluster_order))
    edits: list[Edit] = [{side.cluster_order: spelled(order)} for order in orders]
    return edits + _other_clusters(kernel, side)


TUNING_RULES = (
    Rule(must_spill, ADVICE, ("xdl", "wmma")),
    Rule(spill_risk, ADVICE, ("xdl", "wmma")),
    Rule(idle_loaders, ADVICE, ("xdl", "wmma")),
    Rule(uncoalesced_load, ADVICE, ("xdl", "wmma")),
)


class TuningAdvice(NamedTuple):
    """One piece of advice, with an edit that ends it and causes no other finding, if one does."""

    violation: Violation
    fix: Fix | None


def tuning_advice(
    binding: RoleBinding, values: Values, arch: str, dropped: frozenset[str], with_fixes: bool
) -> Iterator[TuningAdvice]:
    """Judge the speed of a kernel in which `examine` finds no error."""
    if with_fixes:
        for violation in _violations(binding, values, arch):
            yield TuningAdvice(violation, _fix(binding, values, arch, dropped, violation))
        return
    read = tuple(
        [0 if role in _UNREAD_ROLES else v for role, v in zip(binding.names, values, strict=True)]
    )
    for violation in _violations(binding, read, arch):
        yield TuningAdvice(violation, None)


@lru_cache(maxsize=1 << 14)
def _violations(binding: RoleBinding, values: Values, arch: str) -> tuple[Violation, ...]:
    kernel = Gridwise(binding, values, arch)
    violations: list[Violation] = []
    for rule in TUNING_RULES:
        if kernel.kind in rule.kinds:
            with suppress(UndecidedError):
                violations += [Violation(rule, fault) for fault in rule.check(kernel)]
    return tuple(violations)


def _fix(
    binding: RoleBinding, values: Values, arch: str, dropped: frozenset[str], violation: Violation
) -> Fix | None:
    before = examine(binding, values, arch, dropped)
    tolerated = {each.key for each in (*before.findings, *_violations(binding, values, arch))}
    tolerated.remove(violation.key)
    for edited in edited_values(binding, values, violation.fault):
        faults = {each.key for each in examine(binding, edited, arch, dropped).findings}
        if faults <= tolerated and all(
            v.key in tolerated for v in _violations(binding, edited, arch)
        ):
            return fix_between(binding, values, edited)
    return None
