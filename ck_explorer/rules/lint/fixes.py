"""The nearest arguments that pass every rule.

This is a best-first search. Each fault offers edits that may mend it. An edited kernel is examined
again, and its remaining faults offer the next edits, until one has none. Kernels wait in the order
of their distance from the original, so that small changes are found first.

For example, a 256x256 tile with 2x2 repeats needs 1,024 threads. The rule `waves` offers other
repeats, other tiles and another block size. Repeats weigh least, so 4x4 repeats are the fix.
"""

import heapq
from collections.abc import Iterator
from itertools import combinations
from math import comb, log2

from ck_explorer.model.fix import Fix
from ck_explorer.model.sequence import Seq
from ck_explorer.reflect.gridwise import RoleBinding, UndecidedError, Values
from ck_explorer.reflect.roles import A, B
from ck_explorer.reflect.spelling import Arg
from ck_explorer.rules.lint.faults import Fault
from ck_explorer.rules.lint.rules import Violation, examine

_MOST_TRIED = 600
# The block, the tile and the pipeline are what a user chose; the other arguments serve them.
_WEIGHTS = {
    **dict.fromkeys(("block_size", A.tile, B.tile), 4.0),
    **dict.fromkeys(("tile_k", "tile_k0", "block_version"), 2.0),
}


def find_fix(
    binding: RoleBinding, original: Values, arch: str, dropped: frozenset[str] = frozenset()
) -> Fix | None:
    """Search for changes that mend every fault that an argument can mend, and add none.

    None of the changes can be left out. The result is None where the search finds none.
    """
    at_first = examine(binding, original, arch, dropped)
    unfixable = {violation.key for violation in at_first.findings if not violation.fault.edits}

    def remaining(values: Values) -> list[Violation] | None:
        """List the violations that these values leave.

        The result is None where they pass only because more rules could not be checked.
        """
        outcome = examine(binding, values, arch, dropped)
        violations = [each for each in outcome.findings if each.key not in unfixable]
        if not violations and not set(outcome.skipped) <= set(at_first.skipped):
            return None
        return violations

    seen = {original}
    queue: list[tuple[float, int, Values]] = [(0.0, 0, original)]
    for _ in range(_MOST_TRIED):
        if not queue:
            break
        values = heapq.heappop(queue)[2]
        violations = remaining(values)
        if violations is None:
            continue
        if not violations:
            least = next(part for part in _partly_edited(original, values) if remaining(part) == [])
            return fix_between(binding, original, least)
        # Any fault may be the cause of the others. Later, one at a time keeps the search small.
        for violation in violations if values is original else violations[:1]:
            for edited in edited_values(binding, values, violation.fault):
                if edited not in seen:
                    seen.add(edited)
                    # Most faults take a change of their own, which the rank anticipates.
                    rank = _distance(binding, original, edited) + len(violations) - 1
                    heapq.heappush(queue, (rank, len(seen), edited))
    return None


def edited_values(binding: RoleBinding, values: Values, fault: Fault) -> Iterator[Values]:
    """Apply each edit that a fault offers. One parameter can fill several roles."""
    try:
        edits = list(fault.edits()) if fault.edits else []
    except UndecidedError:
        return
    parameters = binding.names
    for edit in edits:
        changes = {parameters[role]: value for role, value in edit.items() if role in parameters}
        pairs = zip(parameters.values(), values, strict=True)
        yield tuple(changes.get(name, value) for name, value in pairs)


def fix_between(binding: RoleBinding, old: Values, new: Values) -> Fix | None:
    """Name the arguments that differ, by CK's names. The result is None if none does."""
    rows = zip(binding.names.values(), old, new, strict=True)
    changes = {name: after for name, before, after in rows if before != after}
    return Fix(changes) if changes else None


def _partly_edited(old: Values, new: Values) -> Iterator[Values]:
    """Yield `old` with some of the changes of `new`, the fewest first."""
    changed = [at for at in range(len(old)) if old[at] != new[at]]
    for count in range(1, len(changed)):
        if comb(len(changed), count) <= _MOST_TRIED // 4:
            for kept in combinations(changed, count):
                yield tuple(new[at] if at in kept else value for at, value in enumerate(old))
    yield new


def _distance(binding: RoleBinding, old: Values, new: Values) -> float:
    """Add up squared doublings, so that two small steps are nearer than one large one."""
    total = 0.0
    for role, before, after in zip(binding.names, old, new, strict=True):
        if before != after:
            pairs = zip(_sizes(before), _sizes(after), strict=False)
            steps = sum(log2(max(y, 1) / max(x, 1)) ** 2 for x, y in pairs)
            total += _WEIGHTS.get(role, 1.0) * (1 + steps)
    return total


def _sizes(value: Arg) -> tuple[int, ...]:
    """Return the numbers in an argument. A pipeline's version counts as its number."""
    if isinstance(value, Seq):
        return value.lengths or ()
    if isinstance(value, str):
        return (int(value[1:]),) if value[:1] == "v" and value[1:].isdigit() else ()
    return (value,)
