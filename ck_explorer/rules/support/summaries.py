"""How many instances run a problem, rule by rule and size by size."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from ck_explorer.catalog.availability import UNKNOWN_BUILD, available
from ck_explorer.catalog.catalog import Catalog, expect_catalog
from ck_explorer.formats.problem_text import parse_problem
from ck_explorer.io.errors import InputError, quoted, unknown
from ck_explorer.io.files import PathLike
from ck_explorer.io.wording import counted
from ck_explorer.model.gpus import find_gpu
from ck_explorer.model.problems import ConvProblem, Problem
from ck_explorer.report.answer import Answer, Column, Table, shown_as
from ck_explorer.rules.support.checks import REFUSING, RULES, UNDECIDED
from ck_explorer.rules.support.verdicts import candidate_rows, checked_split_k, judge

MOST_VALUES = 10_000
_CONV_SIZES = ("batch", "in_channels", "out_channels", "groups")
_AXIS_SIZES = ("input", "filter", "stride", "padding", "dilation")
_OTHER_KIND = "it is for another operation, direction, dimension count, data type or layout"
_UNAVAILABLE = "it passes, or may pass, but a build for this GPU does not have it"
_PAIRS_AT_ONCE = 500_000
_FUNNEL = (
    Column("Rule", "word"),
    Column("Removed", "number"),
    Column("Remaining", "number"),
    Column("Most often"),
)


def funnel_steps(verdicts: pd.DataFrame) -> "pd.Series[Any]":
    """For each instance, the step of the funnel that removes it, if one does."""
    absent = (verdicts["verdict"] != "no") & ~verdicts["available"].fillna(True).astype(bool)
    unsure = (verdicts["verdict"] == "yes") & verdicts["available"].isna()
    return verdicts["rule"].astype(object).mask(absent, "available").mask(unsure, "not_modelled")


def support_funnel(verdicts: pd.DataFrame) -> pd.DataFrame:
    """How many instances each rule removes, from all of them down to those that run.

    Parameters
    ----------
    verdicts : DataFrame
        From `support`, or some of its rows. An instance counts under the first rule that it fails.

    Returns
    -------
    DataFrame
        By rule: `removed`, `remaining` and the commonest `reason`. The last `remaining` is the
        number that pass and are known to be available.

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> catalog = ckx.load_catalog("2024-10").filter(layout="NHWGC", instruction="xdl")
    >>> stem = ckx.ConvProblem(64, 3, 64, (224, 224), (7, 7), stride=2, padding=3)
    >>> funnel = ckx.support_funnel(ckx.support(catalog, stem, "MI300X"))
    >>> funnel["remaining"].iloc[[1, -1]].tolist()
    [284, 5]
    """
    needed = ["verdict", "available", "rule", "reason"]
    if not isinstance(verdicts, pd.DataFrame) or not set(needed) <= set(verdicts.columns):
        raise InputError(
            f"verdicts must be a frame from ckx.support(), with the columns {', '.join(needed)}."
        )
    steps = funnel_steps(verdicts)
    reasons = verdicts["reason"].astype(object).mask(steps == "available", _UNAVAILABLE)
    reasons = reasons.mask(
        (verdicts["verdict"] == "yes") & (steps == "not_modelled"), UNKNOWN_BUILD
    )
    reasons = reasons.mask(steps == "signature", _OTHER_KIND)
    rows = {"all": (0, "")}
    for step in (*REFUSING, "available", *UNDECIDED):
        if len(texts := reasons[(steps == step).to_numpy()]):
            rows[step] = len(texts), texts.mode().iloc[0]
    funnel = pd.DataFrame(list(rows.values()), list(rows), ["removed", "reason"]).rename_axis(
        "rule"
    )
    funnel.insert(1, "remaining", len(verdicts) - funnel["removed"].cumsum())
    return shown_as(funnel, _funnel_answer)


def _funnel_answer(funnel: pd.DataFrame) -> Answer:
    total, left = funnel["remaining"].iloc[[0, -1]]
    rows = [(str(rule), f"{n:,}", f"{rest:,}", why) for rule, n, rest, why in funnel.itertuples()]
    conclusion = f"Known to run the problem: {left:,} of {counted(total, 'instance')}."
    return Answer(conclusion, [Table("", _FUNNEL, rows[1:])])


def _listed(values: Iterable[Any]) -> list[Any]:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise InputError(f"values must be sizes, such as range(1, 257), not {quoted(values)}.")
    listed = list(islice(values, MOST_VALUES + 1))
    if not 1 <= len(listed) <= MOST_VALUES:
        raise InputError(f"A sweep takes from 1 to {MOST_VALUES:,} values.")
    return listed


def support_sweep(
    catalog: Catalog | PathLike,
    problem: Problem | str,
    gpu: str,
    size: str,
    values: Iterable[int],
    split_k: int = 1,
) -> pd.DataFrame:
    """How many available instances run a problem as one of its sizes varies.

    Parameters
    ----------
    catalog, problem, gpu, split_k
        As for `support`.
    size : str
        A field of the problem, or `split_k`.
    values : iterable of int
        At most 10,000 values of that size.

    Returns
    -------
    DataFrame
        By value. `runs` counts those that pass, and `unknown` those whose verdict or availability
        is undecided. Where none runs, `rule` and `reason` are of an undecided instance, or else of
        the one that gets furthest.

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> catalog = ckx.load_catalog("2024-10").filter(family="gemm_universal")
    >>> skinny = ckx.GemmProblem(1, 32, 4096, "bf16", "CRR")
    >>> sweep = ckx.support_sweep(catalog, skinny, "MI300X", "m", range(1, 9))
    >>> sweep.index[sweep["runs"] == 0].tolist()
    [1, 3, 5, 7]
    """
    catalog = expect_catalog(catalog)
    problem, device, listed = parse_problem(problem), find_gpu(gpu), _listed(values)
    sizes = (*(_CONV_SIZES + _AXIS_SIZES if isinstance(problem, ConvProblem) else "mnk"), "split_k")
    if not isinstance(size, str) or (size := size.lower()) not in sizes:
        raise unknown("size", size, sizes)
    if size == "split_k":
        problems, splits = [problem] * len(listed), [checked_split_k(each) for each in listed]
    else:
        problems = [replace(problem, **{size: each}) for each in listed]
        splits = [checked_split_k(split_k)] * len(listed)

    rows = candidate_rows(catalog, problem)
    rows = rows[available(catalog, device.arch).to_numpy()[rows]]
    step = max(_PAIRS_AT_ONCE // max(len(rows), 1), 1)
    parts = []
    for start in range(0, len(listed), step):
        part, split = problems[start : start + step], np.array(splits[start : start + step])
        judged = judge(catalog, part, np.arange(len(part))[:, None], rows, device, split[:, None])
        parts.append(judged["rule"].cat.codes.to_numpy().reshape(len(part), len(rows)))
    codes = np.concatenate(parts)
    counts = np.stack([(codes == code).sum(axis=1) for code in range(len(RULES) + 1)], axis=1)
    columns = {"runs": counts[:, -1], "unknown": counts[:, len(REFUSING) : -1].sum(axis=1)}
    rule, reason = np.full((2, len(listed)), "", dtype=object)
    holes = np.flatnonzero(columns["runs"] == 0)
    if not len(rows):
        rule[:], reason[:] = "signature", "no available instance has the problem's signature"
    elif len(holes):
        # Of those that get furthest, the one that runs at most of the other sizes.
        usually = (codes == len(RULES)).mean(axis=0)
        shown = rows[(codes[holes] + usually / 2).argmax(axis=1)]
        told = judge(catalog, problems, holes, shown, device, np.array(splits)[holes], reasons=True)
        rule[holes], reason[holes] = told["rule"], told["reason"]
    index = pd.Index(listed, name=size, tupleize_cols=False)
    return pd.DataFrame(columns | {"rule": rule, "reason": reason}, index=index)
