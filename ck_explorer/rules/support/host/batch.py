"""Many runs of CK's checks: each distinct one once, and a long list on all processors."""

import gc
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import as_completed
from dataclasses import dataclass, field
from functools import lru_cache
from operator import itemgetter
from uuid import uuid4

from ck_explorer.model.gpus import Gpu
from ck_explorer.model.problem_array import ProblemArray
from ck_explorer.parallel import no_garbage_collection, progress, usable_processors, worker_pool
from ck_explorer.reflect.kernel_class import KernelClass
from ck_explorer.reflect.spelling import Arg
from ck_explorer.rules.support.host.checks import HostChecks, Outcome
from ck_explorer.rules.support.host.interfaces import Case

#: An instance's class and arguments, a problem's sizes, and its split-K.
Pair = tuple[KernelClass, tuple[Arg, ...], tuple[int, ...], int]

# A worker takes as long to start, and to meet each instance for the first time, as this many runs.
_WORTH_WORKERS = 4_000
_PAIRS_A_TASK = 1_000
_MOST_REMEMBERED = 200_000


@dataclass(frozen=True)
class StoredSource:
    """The headers of a catalogue's classes, by path, and the macros of its scan."""

    headers: Mapping[str, str] = field(compare=False)
    macros: Mapping[str, str] = field(compare=False)
    #: Tells it from others in a worker, which is sent a copy with each task.
    token: str = field(default_factory=lambda: uuid4().hex)


class _Runner:
    def __init__(self, source: StoredSource, gpu: Gpu) -> None:
        self.checks = HostChecks(source.headers, source.macros, gpu)
        self.known: dict[object, dict[Pair, Outcome]] = {}

    def run(self, like: ProblemArray, pairs: Sequence[Pair]) -> Iterator[Outcome]:
        cases: dict[tuple[tuple[int, ...], int], Case] = {}
        for kernel, args, sizes, split_k in pairs:
            if (sizes, split_k) not in cases:
                cases[sizes, split_k] = Case(type(like)(like.like, sizes), split_k)
            yield self.checks.outcome(kernel, args, cases[sizes, split_k])


_runner = lru_cache(maxsize=4)(_Runner)


def _task(source: StoredSource, gpu: Gpu, like: ProblemArray, pairs: list[Pair]) -> list[Outcome]:
    gc.disable()  # The worker ends with the job.
    return list(_runner(source, gpu).run(like, pairs))


def outcomes(
    source: StoredSource, gpu: Gpu, like: ProblemArray, pairs: Sequence[Pair]
) -> list[Outcome]:
    """The outcome of each pair. The problems differ from those of `like` only in size."""
    runner, like = _runner(source, gpu), type(like)(like.like, ())
    if sum(map(len, runner.known.values())) > _MOST_REMEMBERED:
        runner.known = {}
    # An instance has one signature, so of the problem's kind only a GEMM's variant is left open.
    known = runner.known.setdefault(getattr(like.like, "variant", None), {})
    # The instances that are asked about one problem share most of their work.
    new = sorted(dict.fromkeys(pair for pair in pairs if pair not in known), key=itemgetter(2, 3))
    found: Iterator[tuple[Pair, Outcome]] = zip(new, runner.run(like, new), strict=True)
    if len(new) > _WORTH_WORKERS and len(new) * (1 - 1 / usable_processors()) > _WORTH_WORKERS:
        found = _in_workers(source, gpu, like, new)
    if new:
        with no_garbage_collection():
            known.update(progress(found, "Running CK's checks", "checks", len(new)))
    return [known[pair] for pair in pairs]


def _in_workers(
    source: StoredSource, gpu: Gpu, like: ProblemArray, pairs: list[Pair]
) -> Iterator[tuple[Pair, Outcome]]:
    parts = [pairs[at : at + _PAIRS_A_TASK] for at in range(0, len(pairs), _PAIRS_A_TASK)]
    with worker_pool(len(parts) // 2) as pool:
        tasks = {pool.submit(_task, source, gpu, like, part): part for part in parts}
        for task in as_completed(tasks):
            yield from zip(tasks[task], task.result(), strict=True)
