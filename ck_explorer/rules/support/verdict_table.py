"""Every instance's verdict on one problem, with all its reasons and a fix: the frame of `support`.

Most of a catalogue has another signature than the problem. Only the other instances, a few hundred,
are judged, and their values are then spread over the whole catalogue as categorical columns.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ck_explorer.catalog.catalog import Catalog, library_of
from ck_explorer.model.fix import Fix
from ck_explorer.model.gpus import Gpu
from ck_explorer.model.problem_array import array_of
from ck_explorer.model.problems import Problem
from ck_explorer.reflect.revisions import known_revision
from ck_explorer.rules.occupancy import occupancy_of_rows
from ck_explorer.rules.support.candidates import ClassInstances, Kind, candidates
from ck_explorer.rules.support.checks import REFUSING, RULES, AnyQuestion, Ints
from ck_explorer.rules.support.evaluation import (
    NOT_MODELLED,
    OTHER_SIGNATURE,
    Finding,
    failures,
    findings,
    first_rules,
    verdict_column,
)
from ck_explorer.rules.support.fixes import fixes
from ck_explorer.rules.support.host.batch import StoredSource
from ck_explorer.rules.support.mismatches import mismatches
from ck_explorer.rules.support.source import has_runnable_checks, source_of, source_verdicts
from ck_explorer.rules.support.source_fixes import confirmed_fixes
from ck_explorer.rules.support.status import Status
from ck_explorer.rules.support.usability import build_of, decide_runs, decide_statuses


class VerdictTable(NamedTuple):
    frame: pd.DataFrame
    #: The values behind the text of the column `fix`, by the instance's row.
    fixes: dict[int, tuple[Fix, ...]]


class _Verdict(NamedTuple):
    """What is known of one instance that has the problem's signature."""

    code: int
    findings: tuple[Finding, ...]
    fixes: tuple[Fix, ...]
    basis: str = "rules"
    likely: str = ""
    place: str = ""
    condition: str = ""


def verdict_table(catalog: Catalog, problem: Problem, gpu: Gpu, split_k: int) -> VerdictTable:
    kind, source = Kind.of(problem), source_of(library_of(catalog))
    matching: list[int] = []
    verdicts: list[_Verdict] = []
    for instances in candidates(catalog, kind).classes:
        sizes = array_of([problem])
        question = instances.ask(instances.args.rows, sizes, np.array(split_k), gpu)
        matching += instances.catalog_rows.tolist()
        verdicts += _judge_class(instances, question, problem, source)
    frame = _frame(catalog, kind, gpu, np.array(matching, dtype=np.int64), verdicts)
    fixable = {row: each.fixes for row, each in zip(matching, verdicts, strict=True) if each.fixes}
    return VerdictTable(frame, fixable)


def _judge_class(
    instances: ClassInstances, question: AnyQuestion, problem: Problem, source: StoredSource | None
) -> list[_Verdict]:
    checks, count = instances.failures(question), len(question)
    codes = first_rules(checks, count)
    found_fixes = fixes(instances.rules, question, checks, problem)
    verdicts = list(map(_Verdict, codes.tolist(), findings(checks, count), found_fixes))

    if has_runnable_checks(source, instances):
        rows = np.flatnonzero(codes == NOT_MODELLED)
        from_source = _run_source(instances, question.take(rows), problem, source)
        for row, verdict in zip(rows.tolist(), from_source, strict=True):
            verdicts[row] = verdict
        return verdicts
    is_known = instances.is_known if instances.has_rules else known_revision(instances.kernel_class)
    if is_known:
        return verdicts
    estimates = verdict_column(first_rules(failures(instances.rules, question), count))
    return [
        verdict._replace(basis="assumed", likely=estimate)
        for verdict, estimate in zip(verdicts, estimates, strict=True)
    ]


def _run_source(
    instances: ClassInstances, question: AnyQuestion, problem: Problem, source: StoredSource
) -> list[_Verdict]:
    if not len(question):
        return []
    (found,) = source_verdicts(source, [(instances, question)], explain=True)
    found_fixes = confirmed_fixes(source, instances, question, found, problem)
    return [
        _Verdict(
            each.code,
            (Finding(each.rule, each.reason),) if each.rule else (),
            own_fixes,
            basis="source",
            place=each.place,
            condition=str(each.refusal or ""),
        )
        for each, own_fixes in zip(found, found_fixes, strict=True)
    ]


def _frame(
    catalog: Catalog, kind: Kind, gpu: Gpu, matching: Ints, verdicts: list[_Verdict]
) -> pd.DataFrame:
    count = len(catalog)
    codes = np.full(count, OTHER_SIGNATURE, dtype=np.int8)
    codes[matching] = [each.code for each in verdicts]
    # For each instance, its place in `verdicts`, or -1 if it has another signature.
    places = np.full(count, -1)
    places[matching] = range(len(matching))

    def spread(values: Sequence[str], others: str = "") -> pd.Categorical:
        return _categorical(places, [*values, others])

    mismatch_codes, mismatch_texts = mismatches(catalog, kind)
    reason_places = np.where(places < 0, mismatch_codes + len(verdicts), places)
    # Many instances share their findings and fixes, so each distinct one is written once.
    wordings = {found: _Wording.of(found) for found in {each.findings for each in verdicts}}
    worded = [wordings[each.findings] for each in verdicts]
    first_reasons = [each.first_reason for each in worded]
    all_reasons = [each.all_reasons for each in worded]
    fix_texts = [" or ".join(map(str, each.fixes)) if each.fixes else "" for each in verdicts]

    runs = decide_runs(catalog, gpu.arch, np.arange(count), codes)
    statuses = decide_statuses(catalog, gpu.arch, matching, codes[matching])
    # Another signature needs no check, so those rows have the basis of the others.
    bases = [each.basis for each in verdicts]
    other_basis = "source" if "source" in bases else "rules"
    occupancy = occupancy_of_rows(catalog, gpu, matching)
    columns = {
        "verdict": verdict_column(codes),
        "available": build_of(catalog, gpu.arch).available.array.copy(),
        "runs": runs,
        "status": spread([str(each.status) for each in statuses], Status.OTHER_SIGNATURE.value),
        "rule": _categorical(codes.astype(np.int64), [*RULES, ""]),
        "reason": _categorical(reason_places, first_reasons + mismatch_texts),
        "fix": spread(fix_texts),
        "build_reason": spread([each.reason for each in statuses]),
        "all_rules": spread([each.all_rules for each in worded], "signature"),
        "all_reasons": _categorical(reason_places, all_reasons + mismatch_texts),
        **{name: occupancy[name].array.take(places, allow_fill=True) for name in occupancy},
        "basis": spread(bases, other_basis),
        "likely": spread([each.likely for each in verdicts]).set_categories(["yes", "no"]),
        "place": spread([each.place for each in verdicts]),
        "condition": spread([each.condition for each in verdicts]),
    }
    return pd.DataFrame(columns, index=catalog.instances.index.copy(deep=True), copy=False)


class _Wording(NamedTuple):
    first_reason: str
    all_rules: str
    all_reasons: str

    @classmethod
    def of(cls, found: tuple[Finding, ...]) -> "_Wording":
        # What is unknown adds nothing to a refusal.
        decisive = [each for each in found if each.rule in REFUSING] or found
        rules = dict.fromkeys(each.rule for each in decisive)
        reasons = dict.fromkeys(each.reason for each in decisive)
        return cls(next(iter(reasons), ""), ", ".join(rules), "; ".join(reasons))


def _categorical(places: Ints, texts: list[str]) -> pd.Categorical:
    """Return `texts[places]` with the used texts as its categories."""
    is_used = np.zeros(len(texts), dtype=bool)
    is_used[places] = True
    codes = np.zeros(len(texts), dtype=np.min_scalar_type(-len(texts)))
    codes[is_used], categories = pd.factorize(np.array(texts, dtype=object)[is_used])
    return pd.Categorical.from_codes(codes[places], pd.Index(categories), validate=False)
