"""The index of aiter's kernel names. One name is an instance for each data type and padding."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ck_explorer.catalog.library import Library
from ck_explorer.catalog.signature import Signature, fits
from ck_explorer.formats.aiter import family_of_name
from ck_explorer.formats.aiter_log import shapes_in
from ck_explorer.formats.problem_text import find_problems
from ck_explorer.model.problems import GemmProblem, types_of
from ck_explorer.reflect.names.aiter_moe_names import PREFIX as MOE_PREFIX
from ck_explorer.reflect.names.aiter_moe_names import MoeName, read_moe_name

#: The `extras` of a scan of aiter. The first has each `id` and `kernel`, and `is_timed` if aiter's
#: tuner times that form. The second has the `wins` of each `family`, `arch` and `backend`.
KERNELS, BACKENDS = "aiter_kernels", "aiter_backends"

_LARGE_SPLIT = 2**30
_Rows = NDArray[np.intp]


class _NameRows(NamedTuple):
    """The rows of one name's instances, and those of them that the tuner times."""

    every: _Rows
    timed: _Rows


def is_aiter(library: Library) -> bool:
    return KERNELS in library.extras


class AiterKernels:
    """The index of aiter's names. It is empty for a catalogue of CK's own library."""

    def __init__(self, instances: pd.DataFrame, library: Library) -> None:
        self._instances, self._library = instances, library
        self._masks: dict[Signature, NDArray[np.bool_]] = {}

    @cached_property
    def _named(self) -> dict[str, _NameRows]:
        if not is_aiter(self._library):
            return {}
        table = self._library.extras[KERNELS]
        rows = self._instances.index.get_indexer(table["id"])
        table = table.assign(row=rows)[rows >= 0]  # A filter may have removed some.
        rows, is_timed = table["row"].to_numpy(), table["is_timed"].to_numpy()
        named = {}
        for name, places in table.groupby("kernel", sort=False).indices.items():
            timed_places = places[is_timed[places]]
            named[name] = _NameRows(np.unique(rows[places]), np.unique(rows[timed_places]))
        return named

    @cached_property
    def timed(self) -> list[str]:
        """The GEMM names that aiter's tuners try. The others are only defaults."""
        return [
            name
            for name, (_, timed_rows) in self._named.items()
            if len(timed_rows) and not name.startswith(MOE_PREFIX)
        ]

    @cached_property
    def moe_names(self) -> dict[str, MoeName]:
        """The name of each mixture-of-experts kernel, with its fields."""
        return {name: fields for name in self._named if (fields := read_moe_name(name))}

    def __contains__(self, name: object) -> bool:
        return name in self._named

    def rows(self, name: str) -> _Rows:
        return self._named[name].every

    def timed_rows(self, name: str, signature: Signature) -> _Rows:
        """Return the rows with these types and this padding. The name itself settles all else.

        A problem tells neither the type of its scales nor whether it has a bias. Where that leaves
        a choice, it is taken to be the tuner's.
        """
        if name.startswith(MOE_PREFIX):  # Such a name states its types, and is never padded.
            return self.rows(name)
        wanted = Signature(
            data_type=signature.data_type,
            output_type=signature.output_type,
            compute_type=None,
            fused_op=None,
            gemm_padding=signature.gemm_padding,
        )
        if wanted not in self._masks:
            self._masks[wanted] = fits(self._instances, wanted)
        every, timed = (rows[self._masks[wanted][rows]] for rows in self._named[name])
        return timed if len(timed) else every

    def padding(self, name: str, shape: Iterable[ArrayLike], split_k: ArrayLike) -> NDArray[Any]:
        """Return the specialization that the kernel launches for each M, N and K."""
        family, row = family_of_name(name), self.rows(name)[0]
        assert family is not None
        return family.padding(shape, self._tiles[row], split_k)

    def columns_beside(self, name: str, text: str) -> dict[str, object]:
        """Return the columns of a name's instance that follow from the one GEMM in the text."""
        if name not in self or name.startswith(MOE_PREFIX):
            return {}
        problems = (problem for mention in find_problems(text) for problem in mention.problems)
        gemms = [problem for problem in problems if isinstance(problem, GemmProblem)]
        shapes = {(*gemm.gemm_shape, str(gemm.data_type)) for gemm in gemms} or shapes_in(text)
        if len(shapes) != 1:
            return {}
        *sizes, data_type = next(iter(shapes))
        # The split is not known, and a large one pads wherever any does.
        paddings = np.unique(self.padding(name, sizes, [1, _LARGE_SPLIT])).tolist()
        columns: dict[str, object] = {"gemm_padding": paddings}
        if data_type in self._instances["data_type"].cat.categories:
            columns["data_type"] = data_type
        if gemms:
            _, _, output_type = types_of(gemms[0])
            columns["output_type"] = str(output_type)
        return columns

    @cached_property
    def _tiles(self) -> NDArray[np.float64]:
        return self._instances[["tile_m", "tile_n", "tile_k"]].to_numpy(float, na_value=np.nan)
