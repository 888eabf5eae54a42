"""Fixes for the refusals of a catalogue's own source. Each is confirmed by running the source.

The nearest known revision's rules propose a fix. Where they have none that passes, the failing
conditions lead to the next sizes that could: `C % 8 == 0` with C 3 leads to C 8, and so on.
"""

from collections.abc import Iterator
from functools import cache
from math import gcd

from ck_explorer.cpp.interpreter.refusals import Refusal
from ck_explorer.model.conv_geometry import ceil_div
from ck_explorer.model.fix import Fix
from ck_explorer.model.problem_array import ConvArray, ProblemArray, array_of
from ck_explorer.model.problems import Problem
from ck_explorer.rules.support.candidates import ClassInstances
from ck_explorer.rules.support.checks import REFUSING, AnyQuestion
from ck_explorer.rules.support.evaluation import failures
from ck_explorer.rules.support.fixes import apply_fix, changed_sizes, fixes
from ck_explorer.rules.support.host.batch import Run, StoredSource
from ck_explorer.rules.support.source import SourceVerdict, run_checks, runs_of, topic_of

_MOST_RUNS = 8
#: In each direction of a convolution, the GEMM's K grows with this size.
_ALONG_K = {"forward": "c", "backward_data": "k", "backward_weight": "batch"}


def confirmed_fixes(
    source: StoredSource,
    instances: ClassInstances,
    question: AnyQuestion,
    verdicts: list[SourceVerdict],
    problem: Problem,
) -> list[tuple[Fix, ...]]:
    """Find fixes for each instance that the source refused, where all are asked one problem."""
    runs = runs_of(instances, question)
    proposed = fixes(instances.rules, question, failures(instances.rules, question), problem)
    refused = [row for row, verdict in enumerate(verdicts) if verdict.rule in REFUSING]
    found: list[tuple[Fix, ...]] = [()] * len(verdicts)

    @cache
    def sizes_after(fix: Fix) -> tuple[tuple[int, ...], int]:
        fixed, split_k = apply_fix(fix, problem, int(question.split_k))
        return array_of([fixed]).row(), split_k

    def keep_confirmed(tried: list[tuple[int, Fix]]) -> None:
        again = [
            Run(instances.kernel_class, runs[row].args, *sizes_after(fix)) for row, fix in tried
        ]
        outcomes = run_checks(source, question.gpu, question.shape, again, explain=False)
        for (row, fix), outcome in zip(tried, outcomes, strict=True):
            if outcome.verdict:
                found[row] += (fix,)

    keep_confirmed([(row, fix) for row in refused for fix in proposed[row]])
    for row in refused:
        # A rule that refuses for the same cause, and has no fix, knows that no size helps.
        is_hopeless = verdicts[row].rule_agrees and not proposed[row]
        if found[row] or is_hopeless:
            continue
        if searched := _search(source, question, runs[row], problem):
            keep_confirmed([(row, searched)])
    return found


def _search(
    source: StoredSource, question: AnyQuestion, given: Run, problem: Problem
) -> Fix | None:
    """Follow the failing conditions depth first. Where they lead nowhere, drop split-K."""
    pending = [given]
    for _ in range(_MOST_RUNS):
        run = pending.pop()
        (outcome,) = run_checks(source, question.gpu, question.shape, [run], explain=True)
        shape = question.shape.single(run.sizes)
        if outcome.verdict:
            changes = changed_sizes(problem, shape)
            if run.split_k != given.split_k:
                changes["split_k"] = run.split_k
            return Fix(changes)
        larger = list(_next_sizes(shape, outcome.refusal)) if outcome.refusal else []
        pending += [run._replace(sizes=each.row()) for each in reversed(larger)]
        if not larger and run.split_k != 1:
            pending.append(given._replace(split_k=1))
        if not pending:
            break
    return None


def _next_sizes(shape: ProblemArray, refusal: Refusal) -> Iterator[ProblemArray]:
    """Yield the nearest larger problems that could pass a failing condition, likeliest first."""
    for condition in refusal.conditions:
        if condition.division and min(condition.division) > 0:
            yield from _padded_to_divide(shape, *condition.division)
        elif condition.comparison and topic_of(refusal) == "k_loops":
            yield from _with_more_loops(shape, *condition.comparison)


def _padded_to_divide(shape: ProblemArray, length: int, width: int) -> Iterator[ProblemArray]:
    """Pad each size that the length may be made of, so that the width divides the length."""
    sizes = ("c", "k", "batch", "groups") if isinstance(shape, ConvArray) else ("k", "n", "m")
    factors = [size for size in sizes if length % int(shape[size]) == 0]
    equal = [size for size in factors if int(shape[size]) == length]
    for size in equal or factors:
        step = width // gcd(width, length // int(shape[size]))
        yield shape.with_size(size, ceil_div(int(shape[size]), step) * step)


def _with_more_loops(
    shape: ProblemArray, sign: str, loops: int, bound: int
) -> Iterator[ProblemArray]:
    """Grow the GEMM's K until `loops > bound`, or `loops >= bound`, could hold."""
    wanted = {">": bound + 1, ">=": bound}.get(sign, 0)
    if wanted > max(loops, 0):
        size = _ALONG_K[str(shape.like.direction)] if isinstance(shape, ConvArray) else "k"
        yield shape.with_size(size, ceil_div(int(shape[size]) * wanted, max(loops, 1)))
