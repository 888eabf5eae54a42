"""Fixes for the refusals of a catalogue's own source. Each is confirmed by running it.

The nearest known rules propose one. Where they have none that passes, the failing conditions lead
to the next sizes that could.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from math import gcd

from ck_explorer.model.conv_geometry import ceil_div
from ck_explorer.model.problem_array import ConvArray, ProblemArray, array_of
from ck_explorer.model.problems import Problem
from ck_explorer.rules.support.candidates import Kernels
from ck_explorer.rules.support.checks import REFUSING
from ck_explorer.rules.support.evaluation import Asked, failures
from ck_explorer.rules.support.fixes import changed, fixes, written
from ck_explorer.rules.support.host.batch import Pair, StoredSource
from ck_explorer.rules.support.host.checks import Outcome
from ck_explorer.rules.support.source import Answer, pairs_of, run, topic_of

_MOST_RUNS = 8
# The size that the GEMM's K grows with.
_ALONG_K = {"forward": "c", "backward_data": "k", "backward_weight": "batch"}


def confirmed_fixes(
    source: StoredSource, kernels: Kernels, q: Asked, answers: list[Answer], problem: Problem
) -> list[str]:
    """For one problem: a fix for each instance that the source refused, or ""."""
    pairs = pairs_of(kernels, q)
    proposed = fixes(kernels.rules, q, failures(kernels.rules, q), problem).tolist()
    refused = [row for row, answer in enumerate(answers) if answer.rule in REFUSING]

    @cache
    def case(fix: str) -> tuple[tuple[int, ...], int]:
        other, split_k = changed(problem, int(q.split_k), fix)
        return tuple(int(column[0]) for column in array_of([other]).columns), split_k

    def outcomes(tried: list[tuple[int, str]]) -> list[Outcome]:
        return run(source, q.gpu, q.shape, [(*pairs[row][:2], *case(fix)) for row, fix in tried])

    found: list[list[str]] = [[] for _ in answers]
    tried = [(row, fix) for row in refused for fix in proposed[row].split(" or ") if fix]
    for (row, fix), outcome in zip(tried, outcomes(tried), strict=True):
        found[row] += [fix] * bool(outcome.verdict)
    for row in refused:
        # A rule that says the same, and has no fix, knows that no size helps.
        if not found[row] and (proposed[row] or not answers[row].is_known):
            fix = _search(source, q, pairs[row], problem)
            found[row] = [fix] if fix and outcomes([(row, fix)])[0].verdict else []
    return [" or ".join(each) for each in found]


def _search(source: StoredSource, q: Asked, given: Pair, problem: Problem) -> str:
    pending = [given]
    for _ in range(_MOST_RUNS):
        pair = pending.pop()
        (outcome,) = run(source, q.gpu, q.shape, [pair])
        shape = replace(q.shape, columns=pair[2])
        if outcome.verdict:
            split = f"split_k={pair[3]}" * (pair[3] != given[3])
            return ", ".join(filter(None, (written(problem, shape), split)))
        steps = [(*pair[:2], each.columns, pair[3]) for each in _next_sizes(shape, outcome)]
        pending += reversed(steps)
        if not steps and pair[3] != 1:
            pending.append((*given[:3], 1))
        if not pending:
            break
    return ""


def _next_sizes(shape: ProblemArray, outcome: Outcome) -> Iterator[ProblemArray]:
    """The nearest larger problems that could pass a failing condition, the likeliest first."""
    if outcome.refusal is None:
        return
    is_conv = isinstance(shape, ConvArray)
    sizes = ("c", "k", "batch", "groups") if is_conv else ("k", "n", "m")
    for condition in outcome.refusal.conditions:
        if condition.division and min(condition.division) > 0:
            length, width = condition.division
            factors = [size for size in sizes if length % shape[size] == 0]
            for size in [size for size in factors if shape[size] == length] or factors:
                step = width // gcd(width, length // shape[size])
                yield shape.with_size(size, ceil_div(shape[size], step) * step)
        elif condition.comparison and topic_of(outcome.refusal) == "k_loops":
            sign, loops, least = condition.comparison
            size = _ALONG_K[str(shape.like.direction)] if isinstance(shape, ConvArray) else "k"
            wanted = least + (sign == ">") if sign in (">", ">=") else None
            if wanted and wanted > loops:
                yield shape.with_size(size, ceil_div(shape[size] * wanted, max(loops, 1)))
