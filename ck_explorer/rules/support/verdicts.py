"""Support verdicts: of every instance on one problem, or on many pairs of the two at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ck_explorer.catalog.availability import UNKNOWN_BUILD, availability, scanned_as
from ck_explorer.catalog.catalog import Catalog, library_of, subset
from ck_explorer.io.errors import InputError, quoted
from ck_explorer.model.gpus import Gpu, find_gpu
from ck_explorer.model.problem_array import ProblemArray, array_of
from ck_explorer.model.problems import Problem
from ck_explorer.reflect.revisions import known_revision
from ck_explorer.rules.occupancy import occupancy
from ck_explorer.rules.support.candidates import Kernels, Kind, candidates, kind_key, mismatches
from ck_explorer.rules.support.checks import REFUSING, RULES, Array
from ck_explorer.rules.support.evaluation import (
    AUTOMATIC,
    NOT_MODELLED,
    PASSES,
    VERDICT_OF,
    VERDICTS,
    Asked,
    Finding,
    failures,
    findings,
    first_rules,
    sentences,
)
from ck_explorer.rules.support.fixes import fixes
from ck_explorer.rules.support.host.batch import StoredSource
from ck_explorer.rules.support.source import answers, holds, source_of
from ck_explorer.rules.support.source_fixes import confirmed_fixes

MOST_SPLITS = 65_535
# Bounds the memory that a rule's temporary arrays take.
_PAIRS_AT_ONCE = 100_000
_TEXTS = ("fix", "basis", "likely", "place", "condition")


def candidate_rows(catalog: Catalog, problem: Problem) -> Array:
    """The rows of `catalog.instances` that have the problem's signature."""
    return np.flatnonzero(candidates(catalog, Kind.of(problem)).group >= 0)


def source_run(catalog: Catalog, problem: Problem) -> Array:
    """For each instance: whether it has the signature, and is of a class that no rules judge."""
    source, found = source_of(library_of(catalog)), candidates(catalog, Kind.of(problem))
    slow = [not each.is_known and holds(source, each) for each in found.kernels]
    return np.array([*slow, False])[found.group]


def verdict_columns(codes: Array) -> dict[str, Array]:
    return {
        "verdict": pd.Categorical.from_codes(VERDICT_OF[codes], pd.Index(VERDICTS)),
        "rule": pd.Categorical.from_codes(codes, pd.Index([*RULES, ""])),
    }


def _pairs(which: ArrayLike, rows: ArrayLike, split_k: ArrayLike) -> Array:
    given = (np.asarray(each, dtype=np.int64) for each in (which, rows, split_k))
    return np.stack([each.ravel() for each in np.broadcast_arrays(*given)])


def _table(codes: Array, texts: Array, reasons: bool) -> pd.DataFrame:
    return pd.DataFrame(verdict_columns(codes) | ({"reason": texts} if reasons else {}))


def _of_one_kind(
    catalog: Catalog, shape: ProblemArray, pairs: Array, gpu: Gpu, explain: bool
) -> tuple[Array, Array]:
    which, rows, split_k = pairs
    reasons = np.full(len(rows), "", dtype=object)
    found = candidates(catalog, kind := Kind.of(shape.like))
    groups, codes = found.group[rows], np.full(len(rows), RULES.index("signature"), dtype=np.int8)
    if explain and (groups < 0).any():
        why, texts = mismatches(catalog.instances, kind)
        reasons[:] = np.array(texts, dtype=object)[why[rows]]
    source, undecided = source_of(library_of(catalog)), []
    for number, kernels in enumerate(found.kernels):
        members = np.flatnonzero(groups == number)
        for start in range(0, len(members), _PAIRS_AT_ONCE):
            part = members[start : start + _PAIRS_AT_ONCE]
            sizes = shape.take(which[part])
            question = kernels.ask(found.row[rows[part]], sizes, split_k[part], gpu)
            checks = kernels.failures(question)
            codes[part] = first_rules(checks, len(part))
            if explain:
                for check in checks:
                    first = np.flatnonzero(check.failed & (reasons[part] == ""))
                    reasons[part[first]] = sentences(check, first)
            left = np.flatnonzero(codes[part] == NOT_MODELLED)
            if holds(source, kernels) and len(left):
                undecided.append((part[left], (kernels, question.take(left))))
    if source and undecided:
        parts, asked = zip(*undecided, strict=True)
        for part, answered in zip(parts, answers(source, asked), strict=True):
            codes[part] = [answer.code for answer in answered]
            reasons[part] = [answer.reason for answer in answered]
    if not scanned_as(catalog, gpu.arch):
        reasons[codes == PASSES], codes[codes == PASSES] = UNKNOWN_BUILD, NOT_MODELLED
    return codes, reasons


def judge(
    catalog: Catalog,
    problems: Sequence[Problem],
    which: ArrayLike,
    rows: ArrayLike,
    gpu: str | Gpu,
    split_k: ArrayLike = 1,
    *,
    reasons: bool = False,
) -> pd.DataFrame:
    """`verdict`, `rule` and, if asked for, `reason` for each pair, in the order given.

    Pair i is `problems[which[i]]` and row `rows[i]` of `catalog.instances`. The two arrays and
    `split_k` broadcast together and are flattened. A split_k below 1 means CK's automatic one.

    Callers count `yes` on an `available` row as running. So where the catalogue cannot tell what a
    build for the GPU has, a pair that passes is `unknown`.

    >>> import ck_explorer as ckx
    >>> catalog = ckx.load_catalog("2024-10")
    >>> layers = [ckx.ConvProblem(8, c, 64, (56, 56), 3) for c in (3, 64)]
    >>> rows = candidate_rows(catalog, layers[0])
    >>> runs = judge(catalog, layers, [[0], [1]], rows, "MI300X")["verdict"] == "yes"
    >>> few, many = runs.to_numpy().reshape(2, -1).sum(axis=1)
    >>> bool(few < many)
    True
    """
    device, pairs = find_gpu(gpu), _pairs(which, rows, split_k)
    by_kind: dict[object, list[int]] = {}
    for number, problem in enumerate(problems):
        by_kind.setdefault(kind_key(problem), []).append(number)
    kind_of, place = np.zeros((2, len(problems)), dtype=np.int64)
    for number, members in enumerate(by_kind.values()):
        kind_of[members], place[members] = number, range(len(members))

    kinds, pairs[0] = kind_of[pairs[0]], place[pairs[0]]
    codes = np.zeros(len(kinds), dtype=np.int8)
    texts = np.full(len(kinds), "", dtype=object)
    for number, members in enumerate(by_kind.values()):
        if len(at := np.flatnonzero(kinds == number)):
            shape = array_of([problems[member] for member in members])
            codes[at], texts[at] = _of_one_kind(catalog, shape, pairs[:, at], device, reasons)
    return _table(codes, texts, reasons)


def judge_columns(
    catalog: Catalog,
    problems: ProblemArray,
    which: ArrayLike,
    rows: ArrayLike,
    gpu: str | Gpu,
    split_k: ArrayLike = 1,
    *,
    reasons: bool = False,
) -> pd.DataFrame:
    """`judge` for more problems than are worth making into objects."""
    pairs = _pairs(which, rows, split_k)
    return _table(*_of_one_kind(catalog, problems, pairs, find_gpu(gpu), reasons), reasons)


def checked_split_k(value: object) -> int:
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    number = int(value) if whole else 0  # type: ignore[call-overload]
    if number != AUTOMATIC and not 1 <= number <= MOST_SPLITS:
        raise InputError(
            f"split_k is {quoted(value)}; it must be a whole number from 1 to {MOST_SPLITS:,}, "
            f"or {AUTOMATIC} for CK's own choice."
        )
    return int(number)


def _categorical(codes: Array, texts: list[str]) -> pd.Categorical:
    merged, distinct = pd.factorize(np.array(texts, dtype=object))
    return pd.Categorical.from_codes(merged[codes], pd.Index(distinct)).remove_unused_categories()


def _text_columns(codes: Array, cases: list[tuple[Finding, ...]]) -> dict[str, Array]:
    # What is undecided adds nothing to a refusal.
    cases = [tuple(each for each in case if each[0] in REFUSING) or case for case in cases]
    columns = {
        "reason": [case[0][1] if case else "" for case in cases],
        "all_rules": [", ".join(dict(case)) for case in cases],
        "all_reasons": ["; ".join(dict.fromkeys(text for _, text in case)) for case in cases],
    }
    return {name: _categorical(codes, texts) for name, texts in columns.items()}


@dataclass
class _Verdicts:
    """Those of one class on one problem. `texts` has the further columns, by name."""

    codes: Array
    cases: list[tuple[Finding, ...]]
    texts: dict[str, Array]


def _of_one_class(
    kernels: Kernels, q: Asked, problem: Problem, source: StoredSource | None
) -> _Verdicts:
    checks, count = kernels.failures(q), len(q.args.rows)
    codes, cases = first_rules(checks, count), findings(checks, count)
    texts = {name: np.full(count, "", dtype=object) for name in _TEXTS}
    texts["fix"], texts["basis"][:] = fixes(kernels.rules, q, checks, problem), "rules"
    is_known = kernels.is_known if kernels.has_rules else known_revision(kernels.kernel)
    if not is_known and not holds(source, kernels):
        nearest = VERDICT_OF[first_rules(failures(kernels.rules, q), count)]
        texts["basis"][:], texts["likely"][:] = "assumed", np.array([*VERDICTS[:2], ""])[nearest]
    elif holds(source, kernels) and len(rows := np.flatnonzero(codes == NOT_MODELLED)):
        (answered,) = answers(source, [(kernels, q.take(rows))])
        texts["basis"][rows] = "source"
        texts["fix"][rows] = confirmed_fixes(source, kernels, q.take(rows), answered, problem)
        for row, answer in zip(rows, answered, strict=True):
            codes[row] = answer.code
            cases[row] = ((answer.rule, answer.reason),) if answer.rule else ()
            texts["place"][row], texts["condition"][row] = answer.place, str(answer.refusal or "")
    return _Verdicts(codes, cases, texts)


def verdict_frame(catalog: Catalog, problem: Problem, device: Gpu, split: int) -> pd.DataFrame:
    """The frame of `support`, from arguments that it has checked."""
    instances = catalog.instances
    kind, shape = Kind.of(problem), array_of([problem])
    found = candidates(catalog, kind)

    case_codes, texts = mismatches(instances, kind)
    cases: list[tuple[Finding, ...]] = [(("signature", text),) if text else () for text in texts]
    codes = np.full(len(instances), RULES.index("signature"), dtype=np.int8)
    own_codes, source = np.zeros(len(instances), dtype=np.int64), source_of(library_of(catalog))
    own_texts: dict[str, list[str]] = {name: [""] for name in _TEXTS}
    for kernels in found.kernels:
        places, rows = kernels.places, kernels.args.rows
        judged = _of_one_class(
            kernels, kernels.ask(rows, shape, np.int64(split), device), problem, source
        )
        distinct: dict[tuple[Finding, ...], int] = {}
        own = [distinct.setdefault(case, len(distinct)) for case in judged.cases]
        codes[places], case_codes[places] = judged.codes, np.add(own, len(cases))
        own_codes[places] = rows + len(own_texts["fix"])
        cases += distinct
        for name, values in judged.texts.items():
            own_texts[name] += values.tolist()

    # A refusal by signature takes no check. It goes with those of the others.
    own_texts["basis"][0] = "source" if "source" in own_texts["basis"] else "rules"
    further = {name: _categorical(own_codes, values) for name, values in own_texts.items()}
    further["likely"] = further["likely"].set_categories(VERDICTS[:2])
    first, text = verdict_columns(codes), _text_columns(case_codes, cases)
    own_kind = found.group >= 0
    room = occupancy(subset(catalog, own_kind), device)
    spread = np.where(own_kind, own_kind.cumsum() - 1, -1)
    columns: dict[str, Array] = {
        "verdict": first["verdict"],
        "available": availability(catalog, device.arch).array,
        "rule": first["rule"].remove_unused_categories(),
        "reason": text.pop("reason"),
        "fix": further.pop("fix"),
        **text,
        **{name: room[name].array.take(spread, allow_fill=True) for name in room.columns},
        **further,
    }
    return pd.DataFrame(columns, index=instances.index.copy(deep=True))
