"""`support`: the verdicts on one problem, and how they are told."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from ck_explorer.catalog.availability import UNKNOWN_BUILD
from ck_explorer.catalog.catalog import Catalog, expect_catalog, title_of
from ck_explorer.formats.problem_text import parse_problem
from ck_explorer.io.files import PathLike
from ck_explorer.model.gpus import find_gpu
from ck_explorer.model.problems import Problem
from ck_explorer.report.answer import Answer, Column, Part, Table, first_of, shown_as
from ck_explorer.rules.cautions import cautions
from ck_explorer.rules.support.checks import UNDECIDED
from ck_explorer.rules.support.conclusion import Tally, best_changes, grounds
from ck_explorer.rules.support.summaries import support_funnel
from ck_explorer.rules.support.verdicts import checked_split_k, verdict_frame

_FEW_INSTANCES, _MOST_LISTED, _MOST_CHANGES = 12, 8, 3
_FUNNEL = (
    Column("Instances", "number", "{:>6}"),
    Column("First rule that fails", "word", " {}."),
    Column("Most often", "prose", " Most often: {}"),
    Column("", "prose", "\n       {}", under=True),
)
_INSTANCES = (
    Column("Id", "word", "  {}:"),
    Column("Verdict", "status", " {}"),
    Column("Instance", "prose", ": {}"),
    Column("", "code", "\n    {}", under=True),
    Column("It passes with", "code", "\n    It passes with {}", under=True),
)


def support(
    catalog: Catalog | PathLike, problem: Problem | str, gpu: str, split_k: int = 1
) -> pd.DataFrame:
    """The verdict of CK's `IsSupportedArgument` on one problem, for each instance, and why.

    Parameters
    ----------
    catalog : Catalog, str or path
    problem : ConvProblem, GemmProblem, or text that `parse_problem` reads
    gpu : str
        A product or an architecture.
    split_k : int
        -1 stands for CK's automatic choice.

    Returns
    -------
    DataFrame
        By id. `verdict` is `yes`, `no` or `unknown`, and `available` says whether a build for the
        GPU has the instance at all; it is missing where the catalogue cannot tell.
        `rule` and `reason` are of the first rule that fails;
        `all_rules` and `all_reasons` have every one. `fix` is the least change found to pass.
        `lds_bytes` and `workgroups_per_cu` are given where the signature is the problem's.

        `basis` is `rules` for a known revision of CK, and `source` where the catalogue's own checks
        were run: a refusal then has its `place`, and the failing `condition` with its values. It is
        `assumed` where no source is at hand, and `likely` has the nearest known revision's verdict.

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> stem = ckx.ConvProblem(64, 3, 64, (224, 224), (7, 7), stride=2, padding=3)
    >>> verdicts = ckx.support(ckx.load_catalog("2024-10"), stem, "MI300X")
    >>> verdicts.loc[verdicts["fix"] == "in_channels=8", "reason"].mode()[0]
    'C is 3, which is not a multiple of the A vector width 8'
    """
    catalog, problem = expect_catalog(catalog), parse_problem(problem)
    frame = verdict_frame(catalog, problem, find_gpu(gpu), split := checked_split_k(split_k))

    def answer(verdicts: pd.DataFrame) -> Answer:
        told = summary(catalog, problem, gpu, split, verdicts)
        return Answer(told.conclusion, [*told.parts, instance_table(catalog, verdicts)])

    return shown_as(frame, answer)


def _apart(catalog: Catalog, verdicts: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Those with the problem's signature. The non-grouped classes are another interface."""
    own = verdicts[verdicts["rule"] != "signature"]
    apart = (catalog.instances["family"] == "conv")[own.index]
    apart &= not apart.all()
    return own[~apart], own[apart]


def summary(
    catalog: Catalog, problem: Problem, gpu: str, split_k: int, verdicts: pd.DataFrame
) -> Answer:
    """How many run the problem, what would let more, and why the others do not."""
    main, apart = _apart(catalog, verdicts)
    counts = Tally.of(main).sentence(f"{'grouped ' * bool(len(apart))}instance", title_of(catalog))
    changes = [*map(str, best_changes(catalog, problem, gpu, split_k, main)[:_MOST_CHANGES])]
    parts = [
        f"{problem}, on {find_gpu(gpu).name} with split-K {split_k}",
        *cautions(problem),
        *changes[1:],
        *_funnel(main),
    ]
    if len(apart):
        parts.append(Tally.of(apart).sentence("non-grouped instance"))
    return Answer(" ".join([counts, *changes[:1]]), parts)


def _funnel(verdicts: pd.DataFrame) -> Iterator[Part]:
    rows = []
    for rule, step in support_funnel(verdicts).drop(index="all").iterrows():
        prefix = "undecided, " if rule in UNDECIDED else "not " * (rule == "available")
        alike = verdicts[(verdicts["reason"] == step["reason"]) & (verdicts["place"] != "")]
        place = grounds(alike.iloc[0]) if len(alike) else ""
        rows.append((f"{step['removed']:,}", f"{prefix}{rule}", step["reason"], place))
    yield Table("", _FUNNEL, rows)
    if (likely := verdicts["likely"].dropna()).size:
        passing = (likely == "yes").sum()
        yield f"The nearest known revision accepts it for {passing:,} of {likely.size:,} undecided."


def instance_table(catalog: Catalog, verdicts: pd.DataFrame) -> Table:
    """All of a few instances. Of many, those that run it, or else those that come nearest."""
    rows, _ = _apart(catalog, verdicts)
    title, most = "Each instance", _FEW_INSTANCES
    runs = (rows["verdict"] == "yes") & rows["available"].fillna(False)
    if rows.empty:
        rows = verdicts.drop_duplicates("reason").head(3)
        title = "Some of the others" * bool(len(rows))
    elif len(rows) > most and runs.any():
        title, most, rows = "Those that run it", _MOST_LISTED, rows[runs]
    elif len(rows) > most:
        order = pd.DataFrame(
            {
                "absent": ~rows["available"].fillna(True),
                "repeats": rows.duplicated(["all_reasons", "available"]),
                "refused": rows["verdict"] == "no",
                "unfixed": rows["fix"] == "",
                "faults": rows["all_rules"].astype(str).str.count(","),
            }
        )
        title, most = "Those that come nearest", _MOST_LISTED
        rows = rows.loc[order.sort_values(list(order.columns)).index]
    shown = rows.head(most).join(catalog.instances["type_string"].astype("string").fillna(""))
    cells = [(str(key), *_verdict(row)) for key, row in shown.iterrows()]
    return Table(title, _INSTANCES, cells, first_of(most, len(rows)))


def _verdict(row: "pd.Series[Any]") -> tuple[str, ...]:
    verdict, said = row["verdict"], [row["all_reasons"], grounds(row)]
    if pd.isna(row["available"]):
        if verdict == "yes":
            verdict, said = "undecided", [UNKNOWN_BUILD]
    elif not row["available"]:
        said.append("Not in a build for this GPU" + ", though it passes" * (verdict == "yes"))
        verdict = verdict if verdict == "no" else "not built"
    return verdict, ". ".join(filter(None, said)), row["type_string"], row["fix"]
