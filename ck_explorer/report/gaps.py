"""The gaps between CK and its rivals in words, and proposals as C++."""

from collections.abc import Iterator, Sequence

import pandas as pd

from ck_explorer.analysis.gaps.losses import NARROW_BYTES, Difference
from ck_explorer.analysis.gaps.proposals import Proposal
from ck_explorer.analysis.gaps.tiles import Gap, NoProposal, TileStatus
from ck_explorer.catalog.catalog import Catalog, title_of
from ck_explorer.io.wording import counted
from ck_explorer.reflect.instance import class_of
from ck_explorer.reflect.paste.declarations import write_declarations
from ck_explorer.report.answer import Answer, CautionNote, Part
from ck_explorer.report.cautions import unknown_advice
from ck_explorer.report.rivals import data_age, other_releases, rivals_sentence, times
from ck_explorer.report.table import Column, Table, first_of

_PHRASES: dict[object, str] = {
    TileStatus.REFUSES_EXAMPLE: "no instance with this tile runs the example",
    TileStatus.MISSING: "CK has no instance with this tile",
    TileStatus.SIGNATURE_MISSING: "CK has no instance with this signature",
    NoProposal.SUPPORT_UNKNOWN: "none is proposed, since support for the example is unknown",
    NoProposal.NO_LINT_RULES: "none is proposed, since lint has no rules for its classes",
    NoProposal.NONE_FOUND: "none was found that lints clean and runs the example",
    Difference.ONLY_RIVAL_SPLITS: "only the rival splits K",
    Difference.ONLY_CK_SPLITS: "only CK splits K",
    Difference.MORE_PADDING: "CK's tile wastes more on padding",
    Difference.NARROW_VECTORS: f"CK loads vectors of under {NARROW_BYTES} bytes",
    Difference.FEW_WORKGROUPS: "CK has fewer workgroups than the GPU has CUs",
    Difference.TRANSPOSES: "the times include transposes",
}
_MOST_LISTED = 10
_GROUPS = (
    Column("Signature, rival and differences", "prose", "- {}."),
    Column("", "prose", " {}", under=True),
    Column("Problems", "number", "\n    Problems: {},"),
    Column("Median slowdown", "number", " a median {} slower"),
    Column("CK's usual tile", "word", ", where CK mostly ran {}"),
)


def differences_text(gap: Gap) -> str:
    """Write the column `differences`: what CK lacks, and then how its kernels differ."""
    phrases = [_PHRASES[fact] for fact in (gap.tile_status, gap.proposal) if fact in _PHRASES]
    for difference, count in gap.losses.differences.items():
        phrases.append(f"{_PHRASES[difference]} (on {count:,})")
    text = "; ".join(phrases)
    return f"{text[0].upper()}{text[1:]}." if text else ""


def proposal_cpp(gap: Gap) -> str:
    """Write the column `proposal`, which is empty where there is none."""
    proposal, gpu = gap.proposal, gap.losses.gpu
    if not isinstance(proposal, Proposal) or gpu is None:
        return ""
    base, instance = proposal.base, proposal.instance
    changed = sum(value != base.params[name] for name, value in instance.params.items())
    advice = proposal.variant.advice
    lint = "has no lint error" if advice else "lints clean"
    comments = [
        f"Proposed, not measured. It {lint} for {gpu.arch} and supports the example.",
        f"It is instance {base.id} with {counted(changed, 'argument')} changed.",
    ]
    if proposal.variant.may_spill:
        comments.append("No safe variant with this tile was found: this one risks spilling.")
    comments += [f"Lint advises: {finding.reason}" for finding in advice]
    if class_of(instance).changed:
        comments.append("This CK differs from those that lint knows, so its rules are assumed.")
    return "".join(f"// {comment}\n" for comment in comments) + write_declarations((instance,))


def gaps_answer(
    gaps: list[Gap], contests: pd.DataFrame, catalog: Catalog, left_out: Sequence[str]
) -> Answer:
    """Sum up the gaps. `contests` has the problems that both CK and a rival ran."""
    parts: list[Part] = [f"The catalogue is {title_of(catalog)}.", other_releases(left_out)]
    if contests.empty:
        parts.append("A MIOpen find-db has the other solvers' times. Give it with its perf-db.")
    else:
        parts.append(data_age(contests["source"].unique()))
    if gaps:
        largest = sorted(gaps, key=lambda gap: -gap.losses.problems)[:_MOST_LISTED]
        rows = [_row(gap) for gap in largest]
        remark = first_of(len(rows), len(gaps))
        parts += _proposals(gaps, catalog)
        parts.append(Table("The groups with the most problems", _GROUPS, rows, remark))
    return Answer(rivals_sentence(contests), parts)


def _proposals(gaps: list[Gap], catalog: Catalog) -> Iterator[Part]:
    missing = [gap for gap in gaps if gap.tile_missing]
    problems = sum(gap.losses.problems for gap in missing)
    proposals = [gap.proposal for gap in gaps if isinstance(gap.proposal, Proposal)]
    yield (
        f"The losses fall into {counted(len(gaps), 'group')}. This CK lacks the rival's tile in "
        f"{len(missing):,} of them, with {counted(problems, 'problem')}. The frame has "
        f"{counted(len(proposals), 'proposed instance')}, and none is measured."
    )
    if risky := sum(bool(gap.may_spill) for gap in gaps):
        yield CautionNote(
            f"No instance safe from register spills was found for {counted(risky, 'group')}. "
            "The column `spill_risk` marks those proposals."
        )
    reasons = [gap.proposal for gap in gaps]
    if NoProposal.SUPPORT_UNKNOWN in reasons:
        yield unknown_advice(catalog)
    if NoProposal.NO_LINT_RULES in reasons:
        yield "For proposals where lint has no rules, pass the nearest bundled catalogue."


def _row(gap: Gap) -> tuple[str, ...]:
    losses, signature = gap.losses, gap.losses.signature
    words = [losses.gpu_name]
    if signature.spatial_dim:
        words.append(f"{signature.spatial_dim}-D")
    words += [signature.direction, signature.data_type]
    if signature.compute_type != "default":
        words.append(signature.compute_type)
    subject = " ".join(word for word in words if word).replace("_", " ")
    rival = f"a tile of {losses.rival_tile}" if losses.rival_tile else losses.rival
    said = differences_text(gap)
    if isinstance(gap.proposal, Proposal):
        risk = ", but it risks spilling" if gap.may_spill else ""
        said += f" There is a proposal{risk}."
    return (
        f"{subject}, against {rival or 'a rival'}",
        said,
        f"{losses.problems:,}",
        times(losses.slowdown),
        losses.ck_tile or "",
    )
