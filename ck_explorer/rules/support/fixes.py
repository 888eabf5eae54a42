"""The smallest change to a problem that lets an instance run it.

Each failing check names the next value of one size that could pass. Following those until none
fails reaches the nearest problem that passes them all. Every fix is then asked about again.
"""

import ast
from dataclasses import replace
from math import prod

import numpy as np

from ck_explorer.model.problem_array import ConvArray, GemmArray, ProblemArray
from ck_explorer.model.problems import ConvProblem, Problem, packed_strides
from ck_explorer.rules.support.checks import REFUSING, Array, Check
from ck_explorer.rules.support.evaluation import PASSES, Asked, Rules, failures, first_rules

_MOST_STEPS = 24
_SPLITS_TRIED = 16
# A fix keeps split_k unless that takes this much more padding.
_WORTH_KEEPING_SPLIT_K = 1.25
_FOLLOW_SPLIT_K = ("split_k", "tile_k", "k_loops", "size_limit")
_TOO_LARGE = ("size_limit", "overflow")


def _any(checks: list[Check], count: int) -> Array:
    return np.logical_or.reduce([np.zeros(count, bool), *(check.failed for check in checks)])


def _passes(rules: Rules, q: Asked) -> Array:
    return first_rules(failures(rules, q), len(q.args.rows)) == PASSES


def _other_split(rules: Rules, q: Asked, given: int) -> Array:
    """The nearest split_k that passes, or 0."""
    near = range(max(given - _SPLITS_TRIED, 1), given + _SPLITS_TRIED + 1)
    wanted = {*near, *(2**power for power in range(given.bit_length()))} - {given}
    tried = np.array(sorted(wanted, key=lambda split: (abs(split - given), split)))
    count = len(q.args.rows)
    grid = replace(q.take(np.repeat(np.arange(count), len(tried))), split_k=np.tile(tried, count))
    passing = _passes(rules, grid).reshape(count, len(tried))
    return np.where(passing.any(axis=1), tried[passing.argmax(axis=1)], 0)


def _follow(rules: Rules, q: Asked, upward: bool) -> Asked:
    """Move each row's sizes up, or down, until no check names another value."""
    shape, active = q.shape.map(np.copy), np.arange(len(q.args.rows))
    for _ in range(_MOST_STEPS):
        part = replace(q, shape=shape).take(active)
        moved, stuck = np.zeros((2, len(active)), bool)
        wanted: dict[str, Array] = {}
        for check in failures(rules, part):
            step = check.remedy and (check.remedy.above if upward else check.remedy.below)
            if check.remedy and step:
                now = wanted.get(check.remedy.size, part.shape[check.remedy.size])
                further = np.maximum(now, step()) if upward else np.clip(step(), 1, now)
                wanted[check.remedy.size] = np.where(check.failed, further, now)
            elif check.rule not in _TOO_LARGE:
                stuck |= check.failed
        for size, values in wanted.items():
            moved |= values != part.shape[size]
            shape[size][active] = values
        if not len(active := active[moved & ~stuck]):
            break
    return replace(q, shape=shape)


def _shrink(rules: Rules, q: Asked) -> Asked:
    """Where a tensor is too large, search for the largest batch, or M, that fits."""
    size, count = "batch" if isinstance(q.shape, ConvArray) else "m", len(q.args.rows)

    def too_large(values: Array) -> Array:
        found = failures(rules, replace(q, shape=q.shape.with_size(size, values)))
        return _any([check for check in found if check.rule in _TOO_LARGE], count)

    high = q.shape[size]
    if not (large := too_large(high)).any():
        return q
    low = np.where(large, 1, high)
    high = np.where(too_large(low), low, high)
    while (high - low > 1).any():
        middle = (low + high) // 2
        fails = too_large(middle)
        low, high = np.where(fails, low, middle), np.where(fails, middle, high)
    return _follow(rules, replace(q, shape=q.shape.with_size(size, low)), upward=False)


def changed(problem: Problem, split_k: int, fix: str) -> tuple[Problem, int]:
    """The problem and its split_k after one fix."""
    call = ast.parse(f"dict({fix})", mode="eval").body
    assert isinstance(call, ast.Call)
    sizes = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords}
    split_k = sizes.pop("split_k", split_k)
    return replace(problem, **sizes), split_k


def written(problem: Problem, shape: ProblemArray) -> str:
    """The sizes of one problem, as a fix of this one."""
    if isinstance(problem, ConvProblem):
        wanted = {
            "batch": shape["batch"],
            "groups": shape["groups"],
            "in_channels": shape["c"] * shape["groups"],
            "out_channels": shape["k"] * shape["groups"],
            "input": (*problem.input[:-1], shape["width"]),
        }
    else:
        wanted = {size: shape[size] for size in "mnk"}
        if problem.strides:
            packed = packed_strides(replace(problem, strides=None, **wanted))
            wanted["strides"] = tuple(map(max, problem.strides, packed))
    return ", ".join(
        f"{name}={new}" for name, new in wanted.items() if new != getattr(problem, name)
    )


def _passing(rules: Rules, q: Asked, problem: Problem, tail: str = "") -> Array:
    """Each row's sizes as changes to the problem, or "" where they do not pass."""
    rows = np.flatnonzero(_passes(rules, q))
    cases = list(zip(*(column[rows].tolist() for column in q.shape.columns), strict=True))
    texts = {case: written(problem, replace(q.shape, columns=case)) + tail for case in set(cases)}
    found = np.full(len(q.args.rows), "", dtype=object)
    found[rows] = [texts[case] for case in cases]
    return found


def _other_sizes(rules: Rules, q: Asked, problem: Problem, tail: str = "") -> tuple[Array, Array]:
    """The fixes, and the factor by which each pads the problem. It is infinite with no fix."""
    q = replace(q, shape=q.shape.map(lambda column: np.repeat(column, len(q.args.rows))))
    grown = _shrink(rules, _follow(rules, q, upward=True))
    padded = _passing(rules, grown, problem, tail)
    growth = prod(grown.shape[size] / q.shape[size] for size in q.shape.sizes)
    growth = np.where(padded == "", np.inf, growth)
    if not isinstance(q.shape, GemmArray):
        return padded, growth
    trimmed = _passing(rules, _follow(rules, q, upward=False), problem, tail)
    pairs = list(zip(padded, trimmed, strict=True))
    texts = {pair: " or ".join(filter(None, dict.fromkeys(pair))) for pair in set(pairs)}
    return np.array([texts[pair] for pair in pairs], dtype=object), growth


def fixes(rules: Rules, q: Asked, checks: list[Check], problem: Problem) -> Array:
    """For one problem: a fix for each instance that `checks` refuse, or ""."""
    count, given = len(q.args.rows), int(q.split_k)
    found = np.full(count, "", dtype=object)
    refusing = [check for check in checks if check.rule in REFUSING]
    fixed = [each for each in refusing if not each.remedy and each.rule not in _FOLLOW_SPLIT_K]
    hopeful = _any(refusing, count) & ~_any(fixed, count)
    others = _any([check for check in refusing if check.rule not in _FOLLOW_SPLIT_K], count)
    if len(rows := np.flatnonzero(hopeful & ~others)):
        splits = _other_split(rules, q.take(rows), max(given, 0)).tolist()
        found[rows] = [f"split_k={split}" if split else "" for split in splits]
    if len(rows := np.flatnonzero(hopeful & (found == ""))):
        found[rows], growth = _other_sizes(rules, q.take(rows), problem)
        if given != 1:
            unsplit = replace(q.take(rows), split_k=np.int64(1))
            texts, less = _other_sizes(rules, unsplit, problem, ", split_k=1")
            found[rows] = np.where(growth > less * _WORTH_KEEPING_SPLIT_K, texts, found[rows])
    return found
