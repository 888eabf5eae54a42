"""The smallest change to a problem that lets an instance run it.

Each failing check has a remedy: the next value of one size that could pass it. Following the
remedies until no check fails reaches the nearest problem that passes them all. For example, a
kernel with KPerBlock 32 whose pipeline needs more than three K loops refuses K = 70. The tile's
remedy asks for 96 and the pipeline's for 97, so K becomes 97. The tile's remedy then asks for 128,
which passes. Every fix is judged once more before it is returned.
"""

from dataclasses import replace
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ck_explorer.model.fix import Fix, FixValue
from ck_explorer.model.problem_array import ConvArray, GemmArray, ProblemArray
from ck_explorer.model.problems import ConvProblem, GemmProblem, Problem, packed_strides
from ck_explorer.rules.support.checks import REFUSING, AnyQuestion, Check, Ints, Mask, Rules
from ck_explorer.rules.support.evaluation import PASSES, failures, first_rules

_MOST_STEPS = 24
#: A fix tries the split_k values within this distance of the given one.
_SPLITS_TRIED = 16
#: A fix keeps split_k unless that takes this many times the padding of a fix without it.
_WORTH_KEEPING_SPLIT_K = 1.25
_DEPEND_ON_SPLIT_K = ("split_k", "tile_k", "k_loops", "size_limit")
_TOO_LARGE = ("size_limit", "overflow")


def fixes(
    rules: Rules, question: AnyQuestion, checks: list[Check], problem: Problem
) -> list[tuple[Fix, ...]]:
    """Find fixes for each instance that `checks` refuse, where all are asked about one problem."""
    count, split_k = len(question), int(question.split_k)
    found: list[tuple[Fix, ...]] = [()] * count
    refusing = [check for check in checks if check.rule in REFUSING]
    at_any_split = [check for check in refusing if check.rule not in _DEPEND_ON_SPLIT_K]
    without_remedy = [check for check in at_any_split if not check.remedy]
    unfixed = _any_failed(refusing, count) & ~_any_failed(without_remedy, count)

    rows = np.flatnonzero(unfixed & ~_any_failed(at_any_split, count))
    if len(rows):
        splits = _nearest_passing_split(rules, question.take(rows), max(split_k, 0))
        for row, split in zip(rows.tolist(), splits.tolist(), strict=True):
            if split:
                found[row] = (Fix({"split_k": split}),)
                unfixed[row] = False

    rows = np.flatnonzero(unfixed)
    if len(rows):
        resized = _resizing_fixes(rules, question.take(rows), problem)
        for row, own in zip(rows.tolist(), resized, strict=True):
            found[row] = own
    return found


def apply_fix(fix: Fix, problem: Problem, split_k: int) -> tuple[Problem, int]:
    """Return the problem and its split_k after the fix."""
    sizes = dict(fix.changes)
    new_split_k = sizes.pop("split_k", split_k)
    assert isinstance(new_split_k, int)
    return replace(problem, **sizes), new_split_k  # type: ignore[arg-type]


def changed_sizes(problem: Problem, shape: ProblemArray) -> dict[str, FixValue]:
    """Return the fields in which the one problem in `shape` differs from `problem`."""
    wanted: dict[str, FixValue]
    if isinstance(problem, ConvProblem):
        wanted = {
            "batch": int(shape["batch"]),
            "groups": int(shape["groups"]),
            "in_channels": int(shape["c"] * shape["groups"]),
            "out_channels": int(shape["k"] * shape["groups"]),
            "input": (*problem.input[:-1], int(shape["width"])),
        }
    else:
        m, n, k = (int(shape[size]) for size in "mnk")
        wanted = {"m": m, "n": n, "k": k}
        if isinstance(problem, GemmProblem) and problem.strides:
            packed = packed_strides(replace(problem, m=m, n=n, k=k, strides=None))
            wanted["strides"] = tuple(map(max, problem.strides, packed))
    return {name: value for name, value in wanted.items() if value != getattr(problem, name)}


def _any_failed(checks: list[Check], count: int) -> Mask:
    failed = np.zeros(count, dtype=bool)
    for check in checks:
        failed |= check.failed
    return failed


def _passes(rules: Rules, question: AnyQuestion) -> Mask:
    return np.equal(first_rules(failures(rules, question), len(question)), PASSES)


def _nearest_passing_split(rules: Rules, question: AnyQuestion, given: int) -> Ints:
    """Try the near split_k values and the lower powers of two. 0 means that none passes."""
    near = range(max(given - _SPLITS_TRIED, 1), given + _SPLITS_TRIED + 1)
    powers = (2**power for power in range(given.bit_length()))
    others = {*near, *powers} - {given}
    tried = np.array(sorted(others, key=lambda split: (abs(split - given), split)))
    count = len(question)
    repeated = question.take(np.repeat(np.arange(count), len(tried)))
    passing = _passes(rules, replace(repeated, split_k=np.tile(tried, count))).reshape(count, -1)
    return np.where(passing.any(axis=1), tried[passing.argmax(axis=1)], 0)


class _Resized(NamedTuple):
    fixes: list[tuple[Fix, ...]]
    #: The factor by which each row's padded problem is larger. It is infinite where none passes.
    growth: NDArray[np.float64]


def _resizing_fixes(rules: Rules, question: AnyQuestion, problem: Problem) -> list[tuple[Fix, ...]]:
    """Find fixes of the sizes, which also drop split-K where keeping it costs much padding."""
    kept = _resize(rules, question, problem, {})
    if question.split_k == 1:
        return kept.fixes
    dropped = _resize(rules, replace(question, split_k=np.array(1)), problem, {"split_k": 1})
    is_cheaper = kept.growth > dropped.growth * _WORTH_KEEPING_SPLIT_K
    return [
        dropped.fixes[row] if is_cheaper[row] else kept.fixes[row] for row in range(len(question))
    ]


def _resize(
    rules: Rules, question: AnyQuestion, problem: Problem, also: dict[str, FixValue]
) -> _Resized:
    """Find each row's least padding and, for a GEMM, its nearest smaller sizes too."""
    shape = question.shape.map(lambda column: np.repeat(column, len(question)))
    question = replace(question, shape=shape)
    grown = _shrink_to_fit(rules, _follow_remedies(rules, question, upward=True))
    padded = _fixes_that_pass(rules, grown, problem, also)
    growth = prod(grown.shape[size] / shape[size] for size in shape.sizes)
    growth = np.where([fix is None for fix in padded], np.inf, growth)

    trimmed: list[Fix | None] = [None] * len(question)
    if isinstance(shape, GemmArray):
        shrunk = _follow_remedies(rules, question, upward=False)
        trimmed = _fixes_that_pass(rules, shrunk, problem, also)
    found: list[tuple[Fix, ...]] = []
    for larger, smaller in zip(padded, trimmed, strict=True):
        if larger and smaller and larger != smaller:
            found.append((larger, smaller))
        else:
            only = larger or smaller
            found.append((only,) if only else ())
    return _Resized(found, growth)


def _follow_remedies(rules: Rules, question: AnyQuestion, upward: bool) -> AnyQuestion:
    """Move each row's sizes up, or down, until no failing check names another value."""
    shape, active = question.shape.map(np.copy), np.arange(len(question))
    for _ in range(_MOST_STEPS):
        part = replace(question, shape=shape).take(active)
        wanted, stuck = _next_sizes(rules, part, upward)
        moved = np.zeros(len(active), dtype=bool)
        for size, values in wanted.items():
            moved |= values != part.shape[size]
            shape[size][active] = values
        active = active[moved & ~stuck]
        if not len(active):
            break
    return replace(question, shape=shape)


def _next_sizes(rules: Rules, question: AnyQuestion, upward: bool) -> tuple[dict[str, Ints], Mask]:
    """Return the furthest value that a remedy names for each size, and the rows with none."""
    wanted: dict[str, Ints] = {}
    stuck = np.zeros(len(question), dtype=bool)
    for check in failures(rules, question):
        remedy = check.remedy
        if remedy and (upward or remedy.below):
            now = wanted.setdefault(remedy.size, question.shape[remedy.size])
            if remedy.below and not upward:
                further = np.clip(remedy.below(), 1, now)
            else:
                further = np.maximum(now, remedy.above())
            wanted[remedy.size] = np.where(check.failed, further, now)
        elif check.rule not in _TOO_LARGE:
            stuck |= check.failed
    return wanted, stuck


def _shrink_to_fit(rules: Rules, question: AnyQuestion) -> AnyQuestion:
    """Where a tensor is too large, bisect for the largest batch, or M, that fits."""
    size = "batch" if isinstance(question.shape, ConvArray) else "m"

    def with_size(values: Ints) -> AnyQuestion:
        return replace(question, shape=question.shape.with_size(size, values))

    def too_large(values: Ints) -> Mask:
        checks = failures(rules, with_size(values))
        return _any_failed([each for each in checks if each.rule in _TOO_LARGE], len(question))

    high = question.shape[size]
    is_too_large = too_large(high)
    if not is_too_large.any():
        return question
    low = np.where(is_too_large, 1, high)
    high = np.where(too_large(low), low, high)
    while (high - low > 1).any():
        middle = (low + high) // 2
        fails = too_large(middle)
        low, high = np.where(fails, low, middle), np.where(fails, middle, high)
    return _follow_remedies(rules, with_size(low), upward=False)


def _fixes_that_pass(
    rules: Rules, question: AnyQuestion, problem: Problem, also: dict[str, FixValue]
) -> list[Fix | None]:
    """Write each row's sizes as a fix of the problem, or None where those sizes do not pass."""
    rows = np.flatnonzero(_passes(rules, question))
    cases = list(zip(*(column[rows].tolist() for column in question.shape.columns), strict=True))
    distinct = {
        case: Fix(changed_sizes(problem, question.shape.single(case)) | also) for case in set(cases)
    }
    found: list[Fix | None] = [None] * len(question)
    for row, case in zip(rows.tolist(), cases, strict=True):
        found[row] = distinct[case]
    return found
