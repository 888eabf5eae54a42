"""Why instances refuse one problem, as the command and the magic tell it."""

from dataclasses import dataclass

import pandas as pd

from ck_explorer.catalog.catalog import Catalog
from ck_explorer.formats.problem_text import parse_problem, stated_split_k
from ck_explorer.io.errors import InputError, quoted
from ck_explorer.report.answer import Answer, Table
from ck_explorer.rules.support import support
from ck_explorer.rules.support.answer import instance_table, summary


@dataclass(frozen=True)
class Why:
    """`verdicts` has the instances with the problem's signature, and their type strings."""

    verdicts: pd.DataFrame
    summary: Answer
    instances: Table

    @property
    def text(self) -> str:
        return Answer(self.summary.text(), [self.instances]).text()


def why(catalog: Catalog, text: str, gpu: str, split_k: int | None, kernel: str | None) -> Why:
    """`kernel` narrows the question to the instances of one logged name or id."""
    if kernel:
        catalog = catalog.filter(id=kernel) if kernel in catalog else catalog.find(kernel)
        if not len(catalog):
            raise InputError(f"No instance of {catalog.name} has the name or id {quoted(kernel)}.")
    problem = parse_problem(text)
    split_k = stated_split_k(text) or 1 if split_k is None else split_k
    verdicts = support(catalog, problem, gpu, split_k)
    return Why(
        verdicts[verdicts["rule"] != "signature"].join(catalog.instances["type_string"]),
        summary(catalog, problem, gpu, split_k, verdicts),
        instance_table(catalog, verdicts),
    )
