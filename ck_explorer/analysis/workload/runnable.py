"""Which instances can run each of many problems."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ck_explorer.catalog.catalog import Catalog
from ck_explorer.model.gpus import Gpu
from ck_explorer.model.problems import Problem
from ck_explorer.rules.support import judge, runnable_rows
from ck_explorer.rules.support.candidates import kind_key
from ck_explorer.rules.support.verdicts import source_run

SIZE_LIMIT = "size_limit"
_PROBLEMS_AT_ONCE = 500
#: Where only CK's source can judge, which is slow, it confirms this many instances a problem.
_CONFIRMED = 2


@dataclass(frozen=True)
class Runnable:
    """The catalogue's rows that run a problem without split-K."""

    catalog: Catalog
    rows: NDArray[np.intp]
    #: The number of instances of which it is unknown.
    unknown: int
    #: The source confirmed some rows, and the others are what the nearest known CK would run.
    is_estimate: bool
    #: The rows that refuse the problem because a matrix passes 2 GB.
    size_limited_rows: NDArray[np.intp]

    @property
    def count(self) -> int | None:
        return None if self.unknown and not len(self.rows) else len(self.rows)


def find_runnable(
    problems: Iterable[Problem], catalog: Catalog, gpu: Gpu
) -> dict[Problem, Runnable]:
    """Answer as `support` does, for all the problems of a signature at once."""
    by_kind: dict[object, list[Problem]] = defaultdict(list)
    for problem in dict.fromkeys(problems):
        by_kind[type(problem), kind_key(problem)].append(problem)
    found: dict[Problem, Runnable] = {}
    for members in by_kind.values():
        for start in range(0, len(members), _PROBLEMS_AT_ONCE):
            some = members[start : start + _PROBLEMS_AT_ONCE]
            found.update(zip(some, _of_one_kind(some, catalog, gpu), strict=True))
    return found


def _of_one_kind(problems: list[Problem], catalog: Catalog, gpu: Gpu) -> Iterator[Runnable]:
    rows = runnable_rows(catalog, problems[0], gpu)
    uses_source = bool(source_run(catalog, problems[0])[rows].any())
    numbers = np.arange(len(problems))[:, None]
    judged = judge(catalog, problems, numbers, rows, gpu, enough=_CONFIRMED)
    shape = (len(problems), len(rows))
    runs = judged["runs"].to_numpy(dtype=bool, na_value=False).reshape(shape)
    likely = judged["likely"].to_numpy(dtype=bool).reshape(shape)
    unknown = judged["runs"].isna().to_numpy().reshape(shape).sum(axis=1).tolist()
    size_refusals = (judged["rule"] == SIZE_LIMIT).to_numpy().reshape(shape)
    for at in range(len(problems)):
        is_estimate = uses_source and unknown[at] > 0 and bool(runs[at].any())
        kept = likely[at] if is_estimate else runs[at]
        yield Runnable(catalog, rows[kept], unknown[at], is_estimate, rows[size_refusals[at]])
