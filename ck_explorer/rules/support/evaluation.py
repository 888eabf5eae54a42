"""From a class's rules to verdicts and sentences.

A verdict is held as a small number, its code: the position in `RULES` of the first rule that fails,
or `PASSES` if none does.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ck_explorer.model.gpus import knows
from ck_explorer.model.problem_array import GemmArray
from ck_explorer.rules.support.checks import (
    REFUSING,
    RULES,
    TWO_GB,
    AnyQuestion,
    Check,
    Ints,
    Mask,
    NotModelledError,
    Rules,
)

Codes = NDArray[np.int8]

AUTOMATIC_SPLIT_K = -1
NEEDS_OCCUPANCY = "an automatic split_k depends on the occupancy of the compiled kernel"

PASSES = len(RULES)
OTHER_SIGNATURE = RULES.index("signature")
NOT_MODELLED = RULES.index("not_modelled")
VERDICTS = ("yes", "no", "unknown")


class Finding(NamedTuple):
    rule: str
    reason: str


def is_refusal(codes: Codes) -> Mask:
    return codes < len(REFUSING)


def is_unknown(codes: Codes) -> Mask:
    return (codes >= len(REFUSING)) & (codes < PASSES)


def verdict_column(codes: Codes) -> pd.Categorical:
    verdicts = np.full(len(codes), VERDICTS.index("unknown"), dtype=np.int8)
    verdicts[is_refusal(codes)] = VERDICTS.index("no")
    verdicts[codes == PASSES] = VERDICTS.index("yes")
    return pd.Categorical.from_codes(verdicts, dtype=_VERDICT_TYPE, validate=False)


def rule_column(codes: Codes) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, dtype=_RULE_TYPE, validate=False)


_VERDICT_TYPE = pd.CategoricalDtype(list(VERDICTS))
_RULE_TYPE = pd.CategoricalDtype([*RULES, ""])


def failures(rules: Rules, question: AnyQuestion) -> list[Check]:
    """Return the checks that fail in some row, in the order of RULES, with a mask of all rows."""
    try:
        if not knows([question.facts], question.gpu.arch):
            raise NotModelledError(f"what runs on {question.gpu.arch}")
        checks = _all_checks(rules, question)
    except NotModelledError as error:
        text = "this CK's source does not state {}"
        checks = [Check("not_modelled", True, text, (error.args[0],))]
    failing = [check for check in checks if np.count_nonzero(check.failed)]
    extent = question.extent
    failing.sort(key=lambda check: RULES.index(check.rule))
    return [each.failing(np.broadcast_to(each.failed, extent)) for each in failing]


def _all_checks(rules: Rules, question: AnyQuestion) -> list[Check]:
    """Apply the class's rules, and then those that hold for every class."""
    is_automatic = question.split_k < 1
    with np.errstate(all="ignore"):
        checks = list(rules(replace(question, split_k=np.maximum(question.split_k, 1))))
    if question.says("refuses_auto_split_k"):
        checks.append(
            Check("split_k", is_automatic, "this class does not choose split_k by itself")
        )
    else:
        checks.append(Check("not_modelled", is_automatic, NEEDS_OCCUPANCY))
    if isinstance(question.shape, GemmArray):
        longest = np.maximum.reduce(np.broadcast_arrays(*question.shape.columns))
        text = "a length or stride is {:,}, which CK's 32-bit arguments cannot hold"
        checks.append(Check("overflow", longest >= TWO_GB, text, (longest,)))
    huge = question.shape.huge
    if huge.any():
        checks = [check.unless(huge) for check in checks]
        checks.append(Check("overflow", huge, "its sizes overflow even 64-bit arithmetic"))
    return checks


def first_rules(checks: list[Check], count: int | tuple[int, ...]) -> Codes:
    """Return the code of each row's verdict, given the checks that `failures` found."""
    codes = np.full(count, PASSES, dtype=np.int8)
    for check in reversed(checks):
        np.copyto(codes, RULES.index(check.rule), where=check.failed)
    return codes


def sentences(check: Check, rows: Ints) -> list[str]:
    """Write the check's reason for each of these rows. Each distinct one is formatted once."""
    if not check.values:
        return [check.text] * len(rows)
    shape = np.shape(check.failed)
    columns = [np.broadcast_to(each, shape)[rows].tolist() for each in check.values]
    cases = list(zip(*columns, strict=True))
    written = {case: check.text.format(*case) for case in set(cases)}
    return [written[case] for case in cases]


def findings(checks: list[Check], count: int) -> list[tuple[Finding, ...]]:
    """List every failing rule of each row, with its reason."""
    found: list[tuple[Finding, ...]] = [()] * count
    for check in checks:
        rows = np.flatnonzero(check.failed)
        reasons = sentences(check, rows)
        distinct = {reason: (Finding(check.rule, reason),) for reason in set(reasons)}
        for row, reason in zip(rows.tolist(), reasons, strict=True):
            found[row] += distinct[reason]
    return found
