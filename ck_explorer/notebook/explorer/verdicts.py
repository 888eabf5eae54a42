"""The answer of `support` for the problem in force, as columns of the table and as sentences."""

import numpy as np
import pandas as pd

import ck_explorer as ckx
from ck_explorer.api.inputs import resolve_problem
from ck_explorer.api.support import explain_support
from ck_explorer.catalog.catalog import Catalog
from ck_explorer.formats.labels import label_with_types
from ck_explorer.notebook.explorer.coded import CodedFrame, Mask, Rows
from ck_explorer.notebook.explorer.labels import SUPPORT_COLUMNS
from ck_explorer.report.answer import CautionNote
from ck_explorer.report.support import change_sentences, count_sentence, support_notes
from ck_explorer.rules.support.status import Status, is_in_build

#: The table lists instances in this order of their status, and then those that are not built.
_FIRST_STATUSES = (Status.RUNS, Status.UNKNOWN, Status.REFUSED)
#: `recommend` ranks at most this many instances. The others that run follow in their usual order.
_MOST_RANKED = 25


class Verdicts:
    """Each instance's verdict on one problem and GPU."""

    def __init__(self, catalog: Catalog, text: str, gpu: str, split_k: int) -> None:
        self.question = resolve_problem(text, split_k)
        self.problem = self.question.problem
        self.label = label_with_types(self.problem)
        why = explain_support(catalog, self.problem, gpu, split_k)
        #: The whole frame of `support`, in the catalogue's order.
        self.frame = why.verdicts.reindex(catalog.instances.index)
        self.columns = CodedFrame(
            self.frame[[name for name in SUPPORT_COLUMNS if name in self.frame]]
        )

        status = self.columns["status"]
        #: These instances have the problem's operation, types and layout.
        self.has_signature: Mask = ~status.mask((Status.OTHER_SIGNATURE,))
        #: These could serve it: they have its signature, and a default build may have them.
        self.matching: Mask = is_in_build(self.frame["status"])
        self.runs: Mask = status.mask((Status.RUNS,))
        self.ranks: Rows = np.select(
            [*(status.mask((word,)) for word in _FIRST_STATUSES), self.has_signature], range(4), 4
        )

        self.conclusion = count_sentence(why)
        self.changes = list(change_sentences(why))
        notes = support_notes(why)
        self.cautions = [str(note) for note in notes if isinstance(note, CautionNote)]
        self.remarks = [note for note in notes if isinstance(note, str)]
        m, n, k = self.problem.gemm_shape
        self.remarks.append(f"As a GEMM, the problem has M {m:,}, N {n:,} and K {k:,}.")
        if self.problem.kernel_layout != self.problem.layout:
            self.remarks.append(
                f"MIOpen transposes {self.problem.layout} tensors, which takes time, and runs an "
                f"{self.problem.kernel_layout} instance."
            )

    @property
    def summary(self) -> str:
        return " ".join([self.conclusion, *self.changes, *self.cautions, *self.remarks])


def estimate(
    verdicts: Verdicts, timings: pd.DataFrame, catalog: Catalog, gpu: str
) -> CodedFrame | None:
    """Rank the instances that may run the problem by `recommend`, if it has related timings.

    The frame has a row for each instance, and the columns `rank` and `rank_basis`.
    """
    may_run = verdicts.columns["status"].mask((Status.RUNS, Status.UNKNOWN))
    if not may_run.any() or timings.empty:
        return None
    shortlist = ckx.recommend(verdicts.problem, timings, catalog, gpu, top=_MOST_RANKED)
    shortlist = shortlist[shortlist["id"].isin(catalog.instances.index[may_run])].drop_duplicates(
        "id"
    )
    if shortlist.empty:
        return None
    columns = {
        "rank": pd.array(range(1, len(shortlist) + 1), dtype="Int64"),
        "rank_basis": pd.Categorical(shortlist["basis"]),
    }
    ranks = pd.DataFrame(columns, index=shortlist["id"].astype(str).tolist())
    return CodedFrame(ranks.reindex(catalog.instances.index))
