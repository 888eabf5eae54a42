"""The nearest arguments that pass every rule: a best-first search over the rules' edits."""

import heapq
import re
from collections.abc import Iterator
from itertools import combinations
from math import comb, log2

from ck_explorer.reflect.gridwise import RoleBinding, UndecidedError, Values
from ck_explorer.reflect.roles import A, B
from ck_explorer.reflect.spelling import Arg
from ck_explorer.rules.lint.rules import Finding, examine

_MOST_TRIED = 600
# The block, the tile and the pipeline are what a user chose; the other arguments serve them.
_WEIGHTS = dict.fromkeys(("block_size", A.tile, B.tile), 4.0) | dict.fromkeys(
    ("tile_k", "tile_k0", "block_version"), 2.0
)


def repair(wired: RoleBinding, values: Values, arch: str) -> dict[str, Arg]:
    """Changes, by CK's names, that mend every fault that an argument can mend, and add none.

    None of them can be left out. They are empty where the search finds no such changes.
    """
    at_first = examine(wired, values, arch)
    fixed_facts = {finding.key for finding in at_first.findings if not finding.fault.edits}

    def faults(state: Values) -> list[Finding] | None:
        """None where the state keeps more rules from being checked."""
        report = examine(wired, state, arch)
        left = [finding for finding in report.findings if finding.key not in fixed_facts]
        return left if left or set(report.skipped) <= set(at_first.skipped) else None

    seen = {values}
    queue: list[tuple[float, int, Values]] = [(0.0, 0, values)]
    for _ in range(_MOST_TRIED):
        if not queue:
            break
        state = heapq.heappop(queue)[2]
        left = faults(state)
        if left == []:
            least = next(part for part in _parts(values, state) if faults(part) == [])
            return _changes(wired, values, least)
        # Any fault may be the cause of the others. Later, one at a time keeps the search small.
        mended = (left or [])[: None if state is values else 1]
        for edited in (each for fault in mended for each in _edited(wired, state, fault)):
            if edited not in seen:
                seen.add(edited)
                # Most faults take a change of their own, which the rank anticipates.
                rank = _distance(wired, values, edited) + len(left or ()) - 1
                heapq.heappush(queue, (rank, len(seen), edited))
    return {}


def _parts(old: Values, new: Values) -> Iterator[Values]:
    """`old` with some of the changes of `new`, the fewest first."""
    changed = [place for place, pair in enumerate(zip(old, new, strict=True)) if pair[0] != pair[1]]
    for count in range(1, len(changed)):
        if comb(len(changed), count) <= _MOST_TRIED // 4:
            for kept in combinations(changed, count):
                yield tuple(new[at] if at in kept else value for at, value in enumerate(old))
    yield new


def _edited(wired: RoleBinding, values: Values, finding: Finding) -> Iterator[Values]:
    try:
        edits = list(finding.fault.edits() if finding.fault.edits else ())
    except UndecidedError:
        return
    for edit in edits:
        named = {wired.names[role]: value for role, value in edit.items() if role in wired.names}
        yield tuple(
            named.get(name, old) for name, old in zip(wired.names.values(), values, strict=True)
        )


def _changes(wired: RoleBinding, old: Values, new: Values) -> dict[str, Arg]:
    return {name: b for name, a, b in zip(wired.names.values(), old, new, strict=True) if a != b}


def _distance(wired: RoleBinding, old: Values, new: Values) -> float:
    """Squared doublings, so that two small steps are nearer than one large one."""
    total = 0.0
    for role, a, b in zip(wired.names, old, new, strict=True):
        if a != b:
            numbers = [[max(int(n), 1) for n in re.findall(r"\d+", str(v))] for v in (a, b)]
            steps = sum(log2(y / x) ** 2 for x, y in zip(*numbers, strict=False))
            total += _WEIGHTS.get(role, 1.0) * (1 + steps)
    return total
