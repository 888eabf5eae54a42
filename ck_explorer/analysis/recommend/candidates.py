"""Which kernels of a pool may be listed for a problem: CK's instances, or aiter's kernels."""

from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ck_explorer.analysis.aiter import verdicts_by_name
from ck_explorer.analysis.arrays import Indices, Mask
from ck_explorer.analysis.profiler_commands import profiler_command
from ck_explorer.analysis.recommend.pool import Pool
from ck_explorer.catalog.catalog import Catalog, library_of, name_index_of
from ck_explorer.formats.aiter import MOE, family_of_problem, tuner_command
from ck_explorer.io.errors import InputError
from ck_explorer.model.gpus import Gpu
from ck_explorer.model.problem_array import array_of
from ck_explorer.model.problems import MoeProblem, Problem
from ck_explorer.reflect.names.logged_name import read_name
from ck_explorer.rules.cautions import unsafe
from ck_explorer.rules.support import candidate_rows, judge
from ck_explorer.timings.groups import usable


@dataclass(frozen=True)
class Identity:
    """What a row of the list says of the kernel itself."""

    name: str
    tile: str | None
    #: This is None where no single instance stands for the name.
    id: str | None
    command: str
    #: This says why it is unknown whether the kernel runs the problem. It is empty if it does.
    unknown_because: str = ""


class Candidates(ABC):
    """A kernel is a position in the pool's `kernels.names`."""

    #: It marks the kernels that probably run the problem, and among which the scores are shared.
    likely: Mask
    #: It marks the kernels that are not yet known to be refused.
    possible: Mask

    @abstractmethod
    def passes(self, kernels: Indices) -> Mask:
        """Return a row for each of these kernels, which marks the pool's splits that it takes."""

    @abstractmethod
    def identity(self, kernel: int, split_k: int) -> Identity: ...


class LibraryCandidates(Candidates):
    """The instances that are known to run the problem, and are safe at its size.

    On a scan of an unknown revision, CK's source is run only for the kernels that `passes` is asked
    about. The rules of the nearest known revision say which are `likely`.
    """

    def __init__(self, pool: Pool, problem: Problem, catalog: Catalog, gpu: Gpu) -> None:
        self._pool, self._problem, self._catalog, self._gpu = pool, problem, catalog, gpu
        rows = pool.kernels.rows_for(catalog, problem)
        self._rows = rows[~unsafe(catalog, array_of([problem]), 0, rows)]
        self._kernel_of_row = pool.kernels.kernel_of_row[self._rows]
        # These three have a row for each of `_rows`, and a column for each split.
        self._runs, self._is_unknown, is_likely = self._judge(self._rows, enough=0)
        self.likely = np.asarray(self._by_kernel(is_likely).any(axis=1))
        self.possible = np.asarray(self._by_kernel(self._runs | self._is_unknown).any(axis=1))

    def _judge(self, rows: Indices, enough: int | None) -> tuple[Mask, Mask, Mask]:
        splits = self._pool.splits
        table = judge(
            self._catalog, [self._problem], 0, rows[:, None], self._gpu, splits, enough=enough
        )
        shape = len(rows), len(splits)
        return (
            table["runs"].to_numpy(dtype=bool, na_value=False, copy=True).reshape(shape),
            table["runs"].isna().to_numpy().reshape(shape),
            table["likely"].to_numpy(dtype=bool).reshape(shape),
        )

    def _by_kernel(self, by_row: Mask) -> Mask:
        found = np.zeros((len(self._pool.kernels.names), len(self._pool.splits)), dtype=bool)
        np.logical_or.at(found, self._kernel_of_row, by_row)
        return found

    def passes(self, kernels: Indices) -> Mask:
        is_open = np.isin(self._kernel_of_row, kernels) & self._is_unknown.any(axis=1)
        if is_open.any():
            self._runs[is_open], _, _ = self._judge(self._rows[is_open], enough=None)
        return self._by_kernel(self._runs)[kernels]

    def identity(self, kernel: int, split_k: int) -> Identity:
        instances = self._catalog.instances
        runs = self._runs[:, np.searchsorted(self._pool.splits, split_k)]
        rows = self._rows[runs & (self._kernel_of_row == kernel)]
        printed = np.asarray(instances["type_string"].array[rows])
        name = self._pool.kernels.names[kernel]
        if name not in printed:
            # A twin is listed only where its `Default` is not there to stand for it.
            name = printed[0]
        rows = rows[printed == name]
        command = ""
        with suppress(InputError):
            family = instances["family"].iloc[rows[0]]
            command = profiler_command(self._problem, self._catalog, split_k, family)
        key = instances.index[rows[0]] if len(rows) == 1 else None
        return Identity(name, instances["tile"].iloc[rows[0]], key, command)


def _is_whole(catalog: Catalog) -> bool:
    """Tell a whole catalogue from a filtered one, which asks for its own instances only."""
    return len(catalog) == len(library_of(catalog).ids)


class AiterCandidates(Candidates):
    """aiter's GEMM kernels that support does not refuse. CK Tile's have no instance to ask."""

    def __init__(self, pool: Pool, problem: Problem, catalog: Catalog, gpu: Gpu) -> None:
        self._names, self._family = pool.kernels.names, family_of_problem(problem)
        self._verdicts = {
            split: verdicts_by_name(catalog, problem, gpu, self._names, split)
            for split in pool.splits.tolist()
        }
        columns = []
        for table in self._verdicts.values():
            is_wanted = table["id"].notna() | _is_whole(catalog)
            columns.append((is_wanted & (table["verdict"] != "no")).to_numpy(dtype=bool))
        self._passes = np.stack(columns, axis=1)
        self.likely = self.possible = np.asarray(self._passes.any(axis=1))

    def passes(self, kernels: Indices) -> Mask:
        return self._passes[kernels]

    def identity(self, kernel: int, split_k: int) -> Identity:
        name = self._names[kernel]
        verdict = self._verdicts[split_k].iloc[kernel]
        return Identity(
            name,
            _tile_of(name),
            verdict["id"] if pd.notna(verdict["id"]) else None,
            tuner_command(self._family) if self._family else "",
            verdict["reason"] if verdict["verdict"] == "unknown" else "",
        )


def _tile_of(name: str) -> str | None:
    tile = read_name(name).columns().get("tile")
    return str(tile) if tile else None


class MoeCandidates(Candidates):
    """aiter's MoE kernels that are likely to run the stage, and that did not fail on it.

    Support can only estimate which run, so a kernel is known to run only where it was timed.
    """

    def __init__(
        self, pool: Pool, problem: MoeProblem, catalog: Catalog, gpu: Gpu, timings: pd.DataFrame
    ) -> None:
        self._names, self._catalog, self._split_count = (
            pool.kernels.names,
            catalog,
            len(pool.splits),
        )
        is_own = (timings["problem"] == str(problem)) & (timings["arch"] == gpu.arch)
        tried = timings[is_own.to_numpy(dtype=bool, na_value=False)]
        self._has_run = set(tried["kernel"][usable(tried)])
        has_failed = set(tried["kernel"]) - self._has_run

        rows = candidate_rows(catalog, problem)
        refused = rows[~judge(catalog, [problem], 0, rows, gpu)["likely"].to_numpy(dtype=bool)]
        is_listed = []
        for name in self._names:
            own_rows = self._rows(name)
            if len(own_rows):
                may_run = name in self._has_run or not np.isin(own_rows, refused).all()
            else:
                may_run = _is_whole(catalog)
            is_listed.append(may_run and name not in has_failed)
        self.likely = self.possible = np.array(is_listed, dtype=bool)

    def _rows(self, name: str) -> Indices:
        kernels = name_index_of(self._catalog).aiter
        return np.asarray(kernels.rows(name) if name in kernels else [], dtype=np.intp)

    def passes(self, kernels: Indices) -> Mask:
        return np.tile(self.likely[kernels, None], self._split_count)

    def identity(self, kernel: int, split_k: int) -> Identity:
        name = self._names[kernel]
        ids = self._catalog.instances.index[self._rows(name)]
        unknown_because = "CK's checks of MoE kernels are only estimated"
        return Identity(
            name,
            _tile_of(name),
            ids[0] if len(ids) == 1 else None,
            tuner_command(MOE),
            "" if name in self._has_run else unknown_because,
        )
