"""Many runs of CK's checks. Each distinct one is made once, and a long list on all processors."""

import gc
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import as_completed
from dataclasses import dataclass, field
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple

from ck_explorer.io.garbage_collection import no_garbage_collection
from ck_explorer.model.gpus import Gpu
from ck_explorer.model.problem_array import ProblemArray
from ck_explorer.model.problems import ConvProblem, weight_layout_of
from ck_explorer.parallel import progress, usable_processors, worker_pool
from ck_explorer.reflect.kernel_class import KernelClass
from ck_explorer.reflect.spelling import Arg
from ck_explorer.rules.support.host.checks import UNEXPLAINED_REFUSAL, HostChecks, Outcome
from ck_explorer.rules.support.host.interfaces import Case
from ck_explorer.rules.support.host.outcome_cache import read_outcomes, write_outcomes

#: A worker takes as long to start, and to meet each instance for the first time, as this many runs.
_WORTH_WORKERS = 4_000
_RUNS_PER_TASK = 1_000
_MOST_REMEMBERED = 200_000


class Run(NamedTuple):
    """One instance asked about one problem, whose sizes are a row of a `ProblemArray`."""

    kernel_class: KernelClass
    args: tuple[Arg, ...]
    sizes: tuple[int, ...]
    split_k: int


@dataclass(frozen=True)
class StoredSource:
    """The headers of a catalogue's classes, by path, and the macros of its scan."""

    headers: Mapping[str, str] = field(compare=False)
    macros: Mapping[str, str] = field(compare=False)
    #: Equal sources share their parsed headers and outcomes, also in a worker that is sent a copy.
    digest: str


class _Runner:
    """Runs one source's checks for one GPU, and remembers their outcomes."""

    def __init__(self, source: StoredSource, gpu: Gpu) -> None:
        self._checks = HostChecks(source.headers, source.macros, gpu)
        self._remembered: dict[object, dict[Run, Outcome]] = {}

    def remembered(self, like: ProblemArray) -> dict[Run, Outcome]:
        if sum(map(len, self._remembered.values())) > _MOST_REMEMBERED:
            self._remembered = {}
        return self._remembered.setdefault(_kind(like), {})

    def run(self, like: ProblemArray, runs: Sequence[Run], explain: bool) -> Iterator[Outcome]:
        cases: dict[tuple[tuple[int, ...], int], Case] = {}
        for kernel_class, args, sizes, split_k in runs:
            if (sizes, split_k) not in cases:
                cases[sizes, split_k] = Case(like.single(sizes), split_k)
            yield self._checks.outcome(kernel_class, args, cases[sizes, split_k], explain)


_runner = lru_cache(maxsize=4)(_Runner)


def outcomes(
    source: StoredSource, gpu: Gpu, like: ProblemArray, runs: Sequence[Run], explain: bool
) -> list[Outcome]:
    """Return the outcome of each run. The problems differ from those of `like` only in size."""
    runner, like = _runner(source, gpu), like.single(())
    known = runner.remembered(like)

    def is_open(run: Run) -> bool:
        """Tell whether to run it: it is new, or the cause of its refusal is wanted now."""
        return run not in known or (explain and known[run] == UNEXPLAINED_REFUSAL)

    questions = {run: _question(gpu, like, run) for run in dict.fromkeys(runs) if is_open(run)}
    if questions:
        cached = read_outcomes(source.digest, list(questions.values()))
        known.update((run, each) for run, each in zip(questions, cached, strict=True) if each)
    # The instances that are asked about one problem share most of their work.
    new = sorted(filter(is_open, questions), key=attrgetter("sizes", "split_k"))
    if new:
        found: Iterator[tuple[Run, Outcome]] = zip(new, runner.run(like, new, explain), strict=True)
        if _is_worth_workers(len(new)):
            found = _run_in_workers(source, gpu, like, new, explain)
        with no_garbage_collection():
            known.update(progress(found, "Running CK's checks", "checks", len(new)))
        write_outcomes(source.digest, {questions[run]: known[run] for run in new})
    return [known[run] for run in runs]


def _question(gpu: Gpu, like: ProblemArray, run: Run) -> str:
    """Write out all that an outcome depends on, besides the source."""
    instance = run.kernel_class.header, run.kernel_class.qualified, run.args
    return repr((gpu.arch, gpu.cus, _kind(like), instance, run.sizes, run.split_k))


def _kind(like: ProblemArray) -> tuple[str | None, ...]:
    """Return what CK is told of a problem, besides its sizes and the instance's own arguments."""
    problem = like.like
    if isinstance(problem, ConvProblem):
        return str(problem.direction), problem.kernel_layout, weight_layout_of(problem)
    return problem.layout, problem.variant


def _is_worth_workers(count: int) -> bool:
    return count > _WORTH_WORKERS and count - count / usable_processors() > _WORTH_WORKERS


def _run_in_workers(
    source: StoredSource, gpu: Gpu, like: ProblemArray, runs: list[Run], explain: bool
) -> Iterator[tuple[Run, Outcome]]:
    parts = [runs[start : start + _RUNS_PER_TASK] for start in range(0, len(runs), _RUNS_PER_TASK)]
    with worker_pool(len(parts) // 2) as pool:
        tasks = {
            pool.submit(_worker_task, source, gpu, like, part, explain): part for part in parts
        }
        for task in as_completed(tasks):
            yield from zip(tasks[task], task.result(), strict=True)


def _worker_task(
    source: StoredSource, gpu: Gpu, like: ProblemArray, runs: list[Run], explain: bool
) -> list[Outcome]:
    gc.disable()  # The worker ends with the job.
    return list(_runner(source, gpu).run(like, runs, explain))
