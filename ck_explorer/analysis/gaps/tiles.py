"""Whether CK has the rival's tile for each group of losses, and a proposal where it has not."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np
import pandas as pd

from ck_explorer.analysis.arrays import Indices
from ck_explorer.analysis.gaps.losses import LossGroup, group_losses
from ck_explorer.analysis.gaps.proposals import Proposal, Wanted, has_lint_rules, propose
from ck_explorer.analysis.profiler_commands import profiler_command
from ck_explorer.catalog.availability import scanned_as
from ck_explorer.catalog.catalog import Catalog
from ck_explorer.io.errors import InputError
from ck_explorer.model.gpus import Gpu
from ck_explorer.model.problems import ConvProblem, Problem
from ck_explorer.rules.support import judge, runnable_rows
from ck_explorer.timings.catalog_join import Joiner


class TileStatus(Enum):
    #: The tile, the problem, the GPU or what a build for it has is not known.
    UNKNOWN = auto()
    PRESENT = auto()
    #: CK has the tile, but only in instances that refuse the example.
    REFUSES_EXAMPLE = auto()
    MISSING = auto()
    #: CK has no instance of the signature at all.
    SIGNATURE_MISSING = auto()


class NoProposal(Enum):
    """The reason why a missing tile got no proposal."""

    SUPPORT_UNKNOWN = auto()
    NO_LINT_RULES = auto()
    NONE_FOUND = auto()


@dataclass(frozen=True)
class Gap:
    losses: LossGroup
    #: This command runs the example. It is empty if there is none.
    command: str
    tile_status: TileStatus = TileStatus.UNKNOWN
    proposal: Proposal | NoProposal | None = None

    @property
    def may_spill(self) -> bool | None:
        """Whether the proposal risks spilling registers. It is None if there is no proposal."""
        return self.proposal.variant.may_spill if isinstance(self.proposal, Proposal) else None

    @property
    def tile_missing(self) -> bool | None:
        if self.tile_status is TileStatus.UNKNOWN:
            return None
        return self.tile_status in (TileStatus.MISSING, TileStatus.SIGNATURE_MISSING)


def find_gaps(contests: pd.DataFrame, catalog: Catalog) -> list[Gap]:
    """Return the gaps among the rows of `against_rivals`, the worst slowdown first."""
    lost = contests[contests["rival_ratio"] < 1]
    if lost.empty:
        return []
    gaps = []
    with_tile: dict[Gpu, list[tuple[Gap, Problem]]] = defaultdict(list)
    for group in group_losses(Joiner(catalog).join(lost)):
        gap = Gap(group, _command(group.example, catalog) if group.example else "")
        if group.example and group.tile and group.gpu:
            with_tile[group.gpu].append((gap, group.example))
        else:
            gaps.append(gap)
    for gpu, own in with_tile.items():
        gaps += _check_tiles(own, catalog, gpu)
    return sorted(gaps, key=lambda gap: -gap.losses.slowdown)


def _command(problem: Problem, catalog: Catalog) -> str:
    """Prefer MIOpenDriver's command, since it times the rival too."""
    if isinstance(problem, ConvProblem):
        with suppress(InputError):
            return problem.to_miopen_driver()
    with suppress(InputError):
        return profiler_command(problem, catalog)
    return ""


def _check_tiles(examples: list[tuple[Gap, Problem]], catalog: Catalog, gpu: Gpu) -> list[Gap]:
    """Give the gaps of one GPU their tile's status, and a proposal where the tile is missing."""
    tiles = catalog.instances["tile"].to_numpy(dtype=object, na_value="")
    layouts = catalog.instances["input_layout"].to_numpy(dtype=object, na_value="")
    # The instances with the rival's tile are asked about, or where there is none, all the others.
    asked: list[Indices] = []
    has_tile = []
    for gap, example in examples:
        rows = runnable_rows(catalog, example, gpu)
        if isinstance(example, ConvProblem):
            # The older convolutions with no groups have a layout, and so a signature, of their own.
            rows = rows[layouts[rows] == gap.losses.signature.layout]
        with_tile = rows[tiles[rows] == gap.losses.rival_tile]
        has_tile.append(len(with_tile) > 0)
        asked.append(with_tile if len(with_tile) else rows)
    which = np.repeat(np.arange(len(asked)), [len(rows) for rows in asked])
    problems = [example for _, example in examples]
    verdicts = judge(catalog, problems, which, np.concatenate(asked), gpu, enough=1)
    may_run = verdicts["runs"].to_numpy(dtype=bool, na_value=True)
    is_likely = verdicts["likely"].to_numpy(dtype=bool)
    is_confirmed = verdicts["runs"].to_numpy(dtype=bool, na_value=False)

    gaps, wanted = [], {}
    for number, (gap, example) in enumerate(examples):
        own, tile = which == number, gap.losses.tile
        if has_tile[number]:
            status = TileStatus.PRESENT if may_run[own].any() else TileStatus.REFUSES_EXAMPLE
            if not scanned_as(catalog, gpu.arch):
                status = TileStatus.UNKNOWN
            gaps.append(replace(gap, tile_status=status))
            continue
        bases = asked[number][is_likely[own]]
        reason = NoProposal.NONE_FOUND
        if may_run[own].any() and not is_confirmed[own].any():
            reason = NoProposal.SUPPORT_UNKNOWN
        elif len(bases) and not has_lint_rules(catalog, bases):
            reason = NoProposal.NO_LINT_RULES
        elif tile:
            wanted[number] = Wanted(example, tile, bases, gap.losses.example_class)
        status = TileStatus.MISSING if own.any() else TileStatus.SIGNATURE_MISSING
        gaps.append(replace(gap, tile_status=status, proposal=reason))
    for number, proposal in propose(wanted, catalog, gpu).items():
        gaps[number] = replace(gaps[number], proposal=proposal)
    return gaps
