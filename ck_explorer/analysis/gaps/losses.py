"""The problems that CK loses, in groups of one GPU, one signature and one tile of the rival."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
import pandas as pd

from ck_explorer.analysis.arrays import Indices, Mask, Reals
from ck_explorer.analysis.gaps.retiling import Tile
from ck_explorer.catalog.signature import Signature
from ck_explorer.formats.problem_text import parse_problem
from ck_explorer.io.errors import InputError
from ck_explorer.model.gpus import Gpu, find_gpu
from ck_explorer.model.problem_fields import ELEMENT_BYTES
from ck_explorer.model.problems import Problem
from ck_explorer.timings.catalog_join import SIGNATURE_COLUMNS, row_signature
from ck_explorer.timings.groups import distinct, group_codes

#: A vector of fewer bytes than this is narrow. The widest load has 16.
NARROW_BYTES = 8
#: Padding counts where it wastes this much more of the output tiles than the rival's does.
_MORE_WASTE = 0.1
#: A difference is named where this share of a group's problems has it.
_COMMON = 0.25


class Difference(Enum):
    """A way in which CK's kernel differs from the rival's. It is no measured cause."""

    ONLY_RIVAL_SPLITS = auto()
    ONLY_CK_SPLITS = auto()
    MORE_PADDING = auto()
    NARROW_VECTORS = auto()
    FEW_WORKGROUPS = auto()
    TRANSPOSES = auto()


@dataclass(frozen=True)
class LossGroup:
    gpu_name: str | None
    #: This is None where the timings name no GPU that is known.
    gpu: Gpu | None
    signature: Signature
    rival_tile: str | None
    problems: int
    #: This is the median of CK's time over the rival's.
    slowdown: float
    lost_ms: float
    #: These three are the most frequent in the group.
    rival: str | None
    ck_tile: str | None
    ck_kernel: str | None
    #: It has the number of problems for each difference that is common in the group.
    differences: dict[Difference, int]
    #: The example is a problem near the median, and its class is that of CK's kernel there.
    example_text: str | None
    example: Problem | None
    example_class: str | None

    @property
    def tile(self) -> Tile | None:
        return read_tile(self.rival_tile)


def read_tile(text: object) -> Tile | None:
    """Read a tile such as `256x128x32`. Anything else gives None."""
    sizes = [int(size) for size in str(text).split("x") if size.isdecimal() and len(size) < 5]
    if len(sizes) != 3 or not all(sizes):
        return None
    return sizes[0], sizes[1], sizes[2]


def group_losses(lost: pd.DataFrame) -> list[LossGroup]:
    """Group the joined rows of `against_rivals` that CK loses."""
    combinations, combination_of_row = distinct(lost, SIGNATURE_COLUMNS)
    signatures = [row_signature(each) for each in combinations]
    # NCHW and NHWC are two combinations with one signature.
    signature_of_row = np.array([signatures.index(each) for each in signatures])[combination_of_row]
    keys = lost[["gpu", "cus", "rival_tile"]].assign(signature=signature_of_row)
    groups = group_codes(keys, list(keys.columns))

    sizes = np.bincount(groups)
    slowdowns = 1 / lost["rival_ratio"].to_numpy()
    medians = pd.Series(slowdowns).groupby(groups).median().to_numpy()
    lost_ms = np.bincount(groups, lost["time_ms"] - lost["rival_ms"])
    rivals, tiles, kernels = (
        _most_frequent(lost[name], groups) for name in ("rival", "tile", "kernel")
    )
    counts = {kind: np.bincount(groups, rows) for kind, rows in _differences(lost).items()}
    example_rows = _examples(lost, groups, slowdowns / medians[groups])
    examples, example_of_group = distinct(
        lost.iloc[example_rows], ("gpu", "arch", "rival_tile", "problem", "template")
    )

    found = []
    for group, row in enumerate(example_rows):
        example = examples[example_of_group[group]]
        common = {
            kind: int(count[group])
            for kind, count in counts.items()
            if count[group] >= _COMMON * sizes[group]
        }
        found.append(
            LossGroup(
                gpu_name=example["gpu"],
                gpu=_known_gpu(example["gpu"], example["arch"]),
                signature=signatures[signature_of_row[row]],
                rival_tile=example["rival_tile"],
                problems=int(sizes[group]),
                slowdown=float(medians[group]),
                lost_ms=float(lost_ms[group]),
                rival=rivals[group],
                ck_tile=tiles[group],
                ck_kernel=kernels[group],
                differences=common,
                example_text=example["problem"],
                example=parse_problem(example["problem"]) if example["problem"] else None,
                example_class=example["template"],
            )
        )
    return found


def _known_gpu(*names: str | None) -> Gpu | None:
    for name in filter(None, names):
        with suppress(InputError):
            return find_gpu(name)
    return None


def _examples(lost: pd.DataFrame, groups: Indices, ratios_to_median: Reals) -> Indices:
    """Pick each group's row nearest to its median, preferring stated ones with no transposes."""
    is_transposed = lost["includes_transposes"].to_numpy(dtype=bool, na_value=False)
    is_unstated = (lost["problem"] == "").to_numpy(dtype=bool, na_value=True)
    # The last key of `lexsort` is the first to count.
    order = np.lexsort((np.abs(np.log(ratios_to_median)), is_transposed, is_unstated, groups))
    sizes = np.bincount(groups)
    first_of_each_group: Indices = order[np.cumsum(sizes) - sizes]
    return first_of_each_group


def _most_frequent(column: "pd.Series[str]", groups: Indices) -> list[str | None]:
    """Return each group's most frequent value, or None for a group that has no value."""
    counts = pd.DataFrame({"group": groups, "value": column.to_numpy(dtype=object)}).value_counts()
    modes: list[str | None] = [None] * (groups.max() + 1)
    for group, value in reversed(counts.index.tolist()):
        modes[group] = value
    return modes


def _differences(rows: pd.DataFrame) -> dict[Difference, Mask]:
    """Mark for each difference the problems of which it is known to hold."""

    def numbers(name: str) -> Reals:
        return rows[name].to_numpy(dtype=float, na_value=np.nan)

    def looked_up(name: str, look_up: Callable[[str], object]) -> Reals:
        values, codes = distinct(rows, [name])
        return np.array([look_up(each[name]) for each in values], dtype=float)[codes]

    def used_share(length: Reals, step: Reals) -> Reals:
        return length / (np.ceil(length / step) * step)

    tile_m, tile_n, _ = looked_up("rival_tile", lambda text: read_tile(text) or [np.nan] * 3).T
    rival_use = used_share(numbers("gemm_m"), tile_m) * used_share(numbers("gemm_n"), tile_n)
    ck_use = (1 - numbers("waste_m")) * (1 - numbers("waste_n"))
    element_bytes = looked_up("data_type", lambda name: ELEMENT_BYTES.get(name, np.nan))
    load_bytes = np.fmin(numbers("vector_a"), numbers("vector_b")) * element_bytes
    # MIOpen writes no split-K where CK does not split.
    ck_splits = rows["split_k"].fillna(1).to_numpy(int) != 1
    rival_splits = numbers("rival_splits_k")
    return {
        Difference.ONLY_RIVAL_SPLITS: ~ck_splits & (rival_splits == 1),
        Difference.ONLY_CK_SPLITS: ck_splits & (rival_splits == 0),
        Difference.MORE_PADDING: rival_use - ck_use >= _MORE_WASTE,
        Difference.NARROW_VECTORS: load_bytes < NARROW_BYTES,
        Difference.FEW_WORKGROUPS: numbers("workgroups") < numbers("cus"),
        Difference.TRANSPOSES: numbers("includes_transposes") == 1,
    }
