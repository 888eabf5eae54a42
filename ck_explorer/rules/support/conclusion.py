"""The verdicts on one problem in a few numbers, and what a change of the problem would gain."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from ck_explorer.catalog.catalog import Catalog
from ck_explorer.io.wording import counted
from ck_explorer.model.problems import Problem
from ck_explorer.rules.support.fixes import changed
from ck_explorer.rules.support.verdicts import judge

_FIXES_TRIED = 6


@dataclass(frozen=True)
class Tally:
    """The instances with a problem's signature, each counted once."""

    runs: int
    undecided: int
    refused: int
    #: Not refused, but a build for the GPU does not have them.
    unavailable: int

    @classmethod
    def of(cls, verdicts: pd.DataFrame) -> "Tally":
        own = verdicts[verdicts["rule"] != "signature"]
        refused, absent = own["verdict"] == "no", own["available"].eq(False).fillna(False)
        runs = (own["verdict"] == "yes") & own["available"].eq(True).fillna(False)
        groups = runs, ~(runs | refused | absent), refused, absent & ~refused
        return cls(*(int(group.sum()) for group in groups))

    @property
    def none_can_run(self) -> bool:
        return not self.runs and not self.undecided

    def sentence(self, noun: str = "instance", catalog: str = "") -> str:
        """
        >>> Tally(0, 7, 0, 2).sentence()
        'Of the 9 instances with its signature, 7 are undecided and 2 are not in a build for this GPU. No rule refused any.'
        """  # noqa: E501
        total = self.runs + self.undecided + self.refused + self.unavailable
        whose = f" of {catalog}" * bool(catalog)
        if not total:
            return f"No {noun}{whose} has its signature."
        them = f"the {counted(total, noun)}{whose} with its signature"
        if not self.undecided:
            absent = f" A build for this GPU lacks {self.unavailable:,} that no rule refuses."
            verb = "runs" if self.runs == 1 else "run"
            return f"{self.runs:,} of {them} {verb} it." + absent * bool(self.unavailable)
        counts = {
            "known to run it": self.runs,
            "undecided": self.undecided,
            "refused": self.refused,
            "not in a build for this GPU": self.unavailable,
        }
        *first, last = (
            f"{n:,} {'is' if n == 1 else 'are'} {what}" for what, n in counts.items() if n
        )
        listed = " and ".join(filter(None, (", ".join(first), last)))
        return f"Of {them}, {listed}." + " No rule refused any." * (not self.refused)


def grounds(row: "pd.Series[Any]") -> str:
    """Where in the source one row of `support` was decided, or what a known revision says of it."""
    if pd.notna(row["likely"]):
        return f"The nearest known revision says {row['likely']}"
    if row["condition"] and row["condition"] not in row["reason"]:
        return f"CK needs {row['condition']}, at {row['place']}"
    return f"See {row['place']}" if row["place"] else ""


@dataclass(frozen=True)
class Change:
    """A `fix`, with the number of available instances that run the problem before and after it."""

    fix: str
    before: int
    after: int

    def __str__(self) -> str:
        return (
            f"With {self.fix}, {self.after - self.before:,} more would run: {self.after:,} in all."
        )


def best_changes(
    catalog: Catalog, problem: Problem, gpu: str, split_k: int, verdicts: pd.DataFrame
) -> list[Change]:
    """The commonest fixes in these verdicts that gain instances, each judged on all of them.

    A fix also serves instances whose own least fix is another, and may lose some that ran.
    """
    usable = verdicts[
        verdicts["available"].eq(True).fillna(False) & (verdicts["rule"] != "signature")
    ]
    rows = catalog.instances.index.get_indexer(usable.index)
    named = usable["fix"].astype(str).str.split(" or ").explode()
    before, changes = int((usable["verdict"] == "yes").sum()), []
    for fix in named[named != ""].value_counts().index[:_FIXES_TRIED]:
        other, split = changed(problem, split_k, fix)
        judged = judge(catalog, [other], 0, rows, gpu, split)
        changes.append(Change(fix, before, int((judged["verdict"] == "yes").sum())))
    return [change for change in changes if change.after > before]
