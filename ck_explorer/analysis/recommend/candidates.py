"""The kernels that may be listed for a problem, from CK's library or from aiter's tables."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ck_explorer.analysis.aiter import verdicts_by_name
from ck_explorer.analysis.profiler_commands import profiler_command
from ck_explorer.analysis.recommend.pool import Pool
from ck_explorer.catalog.catalog import Catalog, library_of
from ck_explorer.formats.aiter import family_of_problem, tuner_command
from ck_explorer.io.errors import InputError
from ck_explorer.model.gpus import Gpu
from ck_explorer.model.problem_array import array_of
from ck_explorer.model.problems import Problem
from ck_explorer.reflect.names.logged_name import read_name
from ck_explorer.rules.cautions import unsafe
from ck_explorer.rules.support import judge


@dataclass
class Candidates:
    """`passes` has a row for each of the pool's kernels, and a column for each of its splits."""

    pool: Pool
    problem: Problem
    catalog: Catalog
    gpu: Gpu

    def __post_init__(self) -> None:
        self.passes = self._judge()

    def _judge(self) -> NDArray[np.bool_]:
        raise NotImplementedError

    def columns(self, kernel: int, split_k: int) -> dict[str, Any]:
        """What a row of the list says of the kernel itself."""
        raise NotImplementedError


class LibraryCandidates(Candidates):
    """Available instances that are known to support the problem, and are safe at its size."""

    def _judge(self) -> NDArray[np.bool_]:
        rows, splits = self.pool.kernels.rows_for(self.catalog, self.problem), self.pool.splits
        self._rows = rows = rows[~unsafe(self.catalog, array_of([self.problem]), 0, rows)]
        verdicts = judge(self.catalog, [self.problem], 0, rows[:, None], self.gpu, splits)
        self._runs = (verdicts["verdict"] == "yes").to_numpy().reshape(len(rows), len(splits))
        passes = np.zeros((len(self.pool.kernels.names), len(splits)), dtype=bool)
        np.logical_or.at(passes, self.pool.kernels.of_row[rows], self._runs)
        return passes

    def columns(self, kernel: int, split_k: int) -> dict[str, Any]:
        kernels, instances = self.pool.kernels, self.catalog.instances
        rows = self._rows[self._runs[:, np.searchsorted(self.pool.splits, split_k)]]
        rows = rows[kernels.of_row[rows] == kernel]
        printed = np.asarray(instances["type_string"].array[rows])
        # A twin is listed only where its `Default` is not there to stand for it.
        name = kernels.names[kernel] if kernels.names[kernel] in printed else printed[0]
        rows = rows[printed == name]
        family = instances["family"].iloc[rows[0]]
        try:
            command = profiler_command(self.problem, self.catalog, int(split_k), family)
        except InputError:
            command = ""
        return {
            "kernel": name,
            "tile": instances["tile"].iloc[rows[0]],
            "id": instances.index[rows[0]] if len(rows) == 1 else None,
            "command": command,
            "support": "yes",
        }


class AiterCandidates(Candidates):
    """aiter's kernels that support does not refuse. A CK Tile kernel has no instance to ask."""

    def _judge(self) -> NDArray[np.bool_]:
        self._verdicts = {
            split: verdicts_by_name(
                self.catalog, self.problem, self.gpu, self.pool.kernels.names, split
            )
            for split in self.pool.splits.tolist()
        }
        # A filtered catalogue asks for its own instances only.
        is_whole = len(self.catalog) == len(library_of(self.catalog).ids)
        passes = [
            (each["verdict"] != "no") & (each["id"].notna() | is_whole)
            for each in self._verdicts.values()
        ]
        return np.stack([each.to_numpy(dtype=bool) for each in passes], axis=1)

    def columns(self, kernel: int, split_k: int) -> dict[str, Any]:
        name, family = self.pool.kernels.names[kernel], family_of_problem(self.problem)
        answer: pd.Series[Any] = self._verdicts[split_k].iloc[kernel]
        return {
            "kernel": name,
            "tile": read_name(name).columns().get("tile"),
            "id": answer["id"],
            "command": family and tuner_command(family),
            "support": answer["verdict"],
            "reason": answer["reason"],
        }
