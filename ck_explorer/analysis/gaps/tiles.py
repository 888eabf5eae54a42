"""Whether CK has the rival's tile for each group of losses, and a proposal where it has not."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import pairwise

import numpy as np
import pandas as pd

from ck_explorer.analysis.arrays import Indices
from ck_explorer.analysis.gaps.losses import LossGroup, group_losses
from ck_explorer.analysis.gaps.proposals import Proposal, Wanted, has_lint_rules, propose
from ck_explorer.analysis.gaps.retiling import Tile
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
    with_tile: dict[Gpu, list[Gap]] = defaultdict(list)
    for group in group_losses(Joiner(catalog).join(lost)):
        gap = Gap(group, _command(group.example, catalog) if group.example else "")
        if group.example and group.tile and group.gpu:
            with_tile[group.gpu].append(gap)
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


@dataclass(frozen=True)
class _Question:
    """A gap's example, and the instances to ask about it."""

    gap: Gap
    example: Problem
    tile: Tile
    #: These are the instances with the rival's tile if `has_tile`, and otherwise all the others.
    rows: Indices
    has_tile: bool


def _questions(gaps: list[Gap], catalog: Catalog, gpu: Gpu) -> Iterator[_Question]:
    tiles = catalog.instances["tile"].to_numpy(dtype=object, na_value="")
    layouts = catalog.instances["input_layout"].to_numpy(dtype=object, na_value="")
    for gap in gaps:
        example, tile = gap.losses.example, gap.losses.tile
        assert example is not None and tile is not None
        rows = runnable_rows(catalog, example, gpu)
        if isinstance(example, ConvProblem):
            # The older convolutions with no groups have a layout, and so a signature, of their own.
            rows = rows[layouts[rows] == gap.losses.signature.layout]
        with_tile = rows[tiles[rows] == gap.losses.rival_tile]
        has_tile = len(with_tile) > 0
        yield _Question(gap, example, tile, with_tile if has_tile else rows, has_tile)


def _ask(questions: list[_Question], catalog: Catalog, gpu: Gpu, enough: int) -> list[pd.DataFrame]:
    """Judge all the questions in one call, and return the verdicts of each."""
    if not questions:
        return []
    counts = [len(question.rows) for question in questions]
    which = np.repeat(np.arange(len(questions)), counts)
    rows = np.concatenate([question.rows for question in questions])
    examples = [question.example for question in questions]
    verdicts = judge(catalog, examples, which, rows, gpu, enough=enough)
    return [verdicts.iloc[start:end] for start, end in pairwise(np.cumsum([0, *counts]))]


def _check_tiles(gaps: list[Gap], catalog: Catalog, gpu: Gpu) -> list[Gap]:
    """Give the gaps of one GPU their tile's status, and a proposal where the tile is missing."""
    questions = list(_questions(gaps, catalog, gpu))
    present = [question for question in questions if question.has_tile]
    missing = [question for question in questions if not question.has_tile]
    return _with_present_tiles(present, catalog, gpu) + _with_proposals(missing, catalog, gpu)


def _with_present_tiles(questions: list[_Question], catalog: Catalog, gpu: Gpu) -> list[Gap]:
    if not scanned_as(catalog, gpu.arch):
        return [question.gap for question in questions]
    gaps = []
    for question, verdicts in zip(questions, _ask(questions, catalog, gpu, enough=1), strict=True):
        may_run = verdicts["runs"].fillna(True).any()
        status = TileStatus.PRESENT if may_run else TileStatus.REFUSES_EXAMPLE
        gaps.append(replace(question.gap, tile_status=status))
    return gaps


def _with_proposals(questions: list[_Question], catalog: Catalog, gpu: Gpu) -> list[Gap]:
    # A base need only be likely to run the example, since its proposal is judged in full.
    estimates = _ask(questions, catalog, gpu, enough=0)
    wanted = []
    for question, verdicts in zip(questions, estimates, strict=True):
        bases = question.rows[verdicts["likely"].to_numpy(dtype=bool)]
        winning_class = question.gap.losses.example_class
        wanted.append(Wanted(question.example, question.tile, bases, winning_class))
    proposals = propose(wanted, catalog, gpu)
    gaps = []
    for number, question in enumerate(questions):
        status = TileStatus.MISSING if len(question.rows) else TileStatus.SIGNATURE_MISSING
        proposal = proposals.get(number) or _why_none(question, wanted[number].bases, catalog, gpu)
        gaps.append(replace(question.gap, tile_status=status, proposal=proposal))
    return gaps


def _why_none(question: _Question, bases: Indices, catalog: Catalog, gpu: Gpu) -> NoProposal:
    (verdicts,) = _ask([question], catalog, gpu, enough=1)
    if verdicts["runs"].isna().any() and not verdicts["runs"].any():
        return NoProposal.SUPPORT_UNKNOWN
    if len(bases) and not has_lint_rules(catalog, bases):
        return NoProposal.NO_LINT_RULES
    return NoProposal.NONE_FOUND
