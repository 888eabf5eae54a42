"""Advice on the speed of a kernel that compiles and runs: spills, idle loaders, scattered loads.

The thresholds leave most of the kernels alone that win in MIOpen's database for ROCm 7.2.
`tools/advice_shares.py` measures that, and how often a spill that is foretold comes true.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, partial
from itertools import permutations
from math import prod
from typing import NamedTuple

from ck_explorer.model.fix import Fix
from ck_explorer.reflect.gridwise import Gridwise, RoleBinding, UndecidedError, Values
from ck_explorer.reflect.roles import Operand
from ck_explorer.reflect.tuning_figures import (
    CACHE_LINE_BYTES,
    cache_line_use,
    register_bound,
    register_limit,
)
from ck_explorer.rules.lint.copies import Copy, clusters, operand_copies
from ck_explorer.rules.lint.faults import Edit, Fault, Faults, spelled, stated
from ck_explorer.rules.lint.fixes import edited_values, fix_between
from ck_explorer.rules.lint.rules import ADVICE, Rule, Violation, examine

#: Loaders are idle where at most one thread in so many loads.
_IDLE_FACTOR = 4
#: A load is scattered where it uses at most so many bytes of each cache line.
_SCATTERED_BYTES = 16


def must_spill(kernel: Gridwise) -> Faults:
    """Report a kernel whose accumulators and operands alone exceed a thread's registers."""
    bound = register_bound(kernel)
    limit = register_limit(kernel.arch, kernel.number("block_size"))
    if limit and bound.total > limit:
        yield Fault(
            f"The kernel must spill registers. {_needs(kernel)}, but {kernel.arch} gives it "
            f"{limit}. Use a smaller tile or more threads."
        )


def spill_risk(kernel: Gridwise) -> Faults:
    """Report a kernel whose accumulators and operands take over half of a thread's registers."""
    bound = register_bound(kernel)
    limit = register_limit(kernel.arch, kernel.number("block_size"))
    if limit and limit // 2 < bound.total <= limit:
        yield Fault(
            f"The kernel may spill registers. {_needs(kernel)}, of the {limit} that {kernel.arch} "
            "gives it, and compilers often need twice the minimum."
        )


def _needs(kernel: Gridwise) -> str:
    bound = register_bound(kernel)
    return (
        f"A thread needs at least {bound.total:,} ({bound.accumulators:,} accumulators, and "
        f"{bound.operands:,} for A and B)"
    )


def idle_loaders(kernel: Gridwise) -> Faults:
    """Report a thread cluster that leaves most of the workgroup idle while a tile is loaded."""
    threads = kernel.number("block_size")
    for side, copy in operand_copies(kernel).items():
        loaders = prod(copy.cluster)
        if loaders * _IDLE_FACTOR <= threads:
            yield Fault(
                f"The loaders of {side.name} are mostly idle: with {stated(kernel, copy.role)}, "
                f"{loaders} of the {threads} threads load the tile while the others wait.",
                partial(_other_clusters, kernel, side, copy),
                side.name,
            )


def uncoalesced_load(kernel: Gridwise) -> Faults:
    """Report a load that uses little of each cache line, where its tile has longer runs."""
    for side, copy in operand_copies(kernel).items():
        vector, axis = kernel.number(side.vector), kernel.number(side.vector_dim)
        if axis not in range(len(copy.window)) or copy.slices is None:
            continue
        size, order = kernel.size(side.lds_type), kernel.sequence(side.cluster_order)
        used = cache_line_use(copy.window, copy.cluster, order, axis, vector, size, kernel.wave)
        run = size * (copy.window[axis] if axis == len(copy.window) - 2 else kernel.k)
        # A narrow vector is the price of odd sizes, so only the arrangement of the lanes counts.
        if used <= min(vector * size, _SCATTERED_BYTES) and used < run:
            yield Fault(
                f"The loads of {side.name} are not coalesced: no two lanes of a wave share a cache "
                f"line, so each load uses {used:g} of its {CACHE_LINE_BYTES} bytes. Neighbouring "
                f"threads should lie along the vector axis.",
                partial(_other_arrangements, kernel, side, copy),
                side.name,
            )


def _other_clusters(kernel: Gridwise, side: Operand, copy: Copy) -> list[Edit]:
    """Offer clusters whose slices are whole vectors, the busiest first."""
    vectors = [1] * len(copy.window)
    vectors[-1] = kernel.number(side.lds_vector)
    axis = min(kernel.number(side.vector_dim), len(vectors) - 1)
    vectors[axis] = max(vectors[axis], kernel.number(side.vector))
    return clusters(kernel, copy, tuple(vectors), busiest_only=True)


def _other_arrangements(kernel: Gridwise, side: Operand, copy: Copy) -> list[Edit]:
    orders = permutations(kernel.sequence(side.cluster_order))
    edits: list[Edit] = [{side.cluster_order: spelled(order)} for order in orders]
    return edits + _other_clusters(kernel, side, copy)


TUNING_RULES = (
    Rule(must_spill, ADVICE),
    Rule(spill_risk, ADVICE),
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
    for violation in _violations(binding, values, arch):
        fix = _fix(binding, values, arch, dropped, violation) if with_fixes else None
        yield TuningAdvice(violation, fix)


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
