"""Verdicts from running the catalogue's own source, in the words of the rules where they agree.

CK's source decides each verdict. The hand-written rules of the nearest known revision only lend a
refusal its sentence: where the source fails on `C % 8 == 0` and a rule refuses for the same
numbers, the reason is "C is 3, which is not a multiple of the A vector width 8". Otherwise it is
the failed condition itself.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple, TypeGuard
from weakref import WeakKeyDictionary

import numpy as np

from ck_explorer.catalog.headers import source_digest
from ck_explorer.catalog.library import HEADERS, MACROS, Library
from ck_explorer.cpp.interpreter.refusals import Refusal
from ck_explorer.model.gpus import Gpu, knows
from ck_explorer.model.problem_array import GemmArray, ProblemArray
from ck_explorer.reflect.revisions import NO_HEADERS
from ck_explorer.rules.support.candidates import ClassInstances
from ck_explorer.rules.support.checks import OTHER_REVISION, REFUSING, RULES, AnyQuestion, Check
from ck_explorer.rules.support.evaluation import (
    AUTOMATIC_SPLIT_K,
    NEEDS_OCCUPANCY,
    PASSES,
    failures,
    sentences,
)
from ck_explorer.rules.support.families.moe import is_moe
from ck_explorer.rules.support.host.batch import Run, StoredSource, outcomes
from ck_explorer.rules.support.host.checks import Outcome

#: CK's words in a condition tell which rule it is about. This names a refusal, and decides none.
_TOPICS = {
    rule: re.compile(pattern)
    for rule, pattern in {
        "size_limit": r"TwoGB|2GB|split_valid",
        "k_loops": r"num_k?_?loop",
        "group_merging": r"ToMerge",
        "transpose": r"Transpose(Transfer|Kernel)|\(?G_? \* \S*[CK]_?\)? %",
        "vector_a": r"ABlockTransferSrc\w*PerVector|ABlockTransferSrcVectorTensor|\bA_K_vec",
        "vector_b": r"BBlockTransferSrc\w*PerVector|BBlockTransferSrcVectorTensor|\bB_K_vec",
        "vector_c": r"% \S*C\w*ScalarPerVector",
        "k1": r"% [AB]?K1",
        "tile_m": r"% MPerBlock",
        "tile_n": r"% NPerBlock",
        "tile_k": r"% \(?(K0?PerBlock|K_t)",
        "split_k": r"(?i)k_?batch",
        "architecture": r"device_name|is_\w+_supported|warp_size|PerWave(32|64)",
        "specialization": r"Specialization::(Filter|Odd)",
        "configuration": r"VectorDim|Layout",
    }.items()
}
_SCALES_BY_BLOCK = ("ABScale", "BlockScale", "GemmMX")
_SCALES_BY_ROW = ("MultiplyMultiply", "RowwiseScale")
_SOURCES: WeakKeyDictionary[Library, StoredSource] = WeakKeyDictionary()


@dataclass(frozen=True)
class SourceVerdict:
    """`rule` is empty where CK accepts the problem."""

    rule: str = ""
    reason: str = ""
    place: str = ""
    refusal: Refusal | None = None
    #: Whether a rule of the nearest known revision refuses for the same cause.
    rule_agrees: bool = False

    @property
    def code(self) -> int:
        return RULES.index(self.rule) if self.rule else PASSES


class _RuleRefusal(NamedTuple):
    """A rule of the nearest known revision that refuses one instance, with the values it names."""

    rule: str
    reason: str
    values: tuple[object, ...]


def source_of(library: Library) -> StoredSource | None:
    """Return the catalogue's headers, or None if it holds none, as a bundled catalogue does."""
    if library not in _SOURCES and (digest := source_digest(library)):
        frame = library.extras[HEADERS]
        headers = dict(zip(frame["file"].tolist(), frame["text"].tolist(), strict=True))
        _SOURCES[library] = StoredSource(headers, library.extras[MACROS], digest)
    return _SOURCES.get(library)


def has_runnable_checks(
    source: StoredSource | None, instances: ClassInstances
) -> TypeGuard[StoredSource]:
    """Tell whether the class's checks can be run. An install may have only some of the headers."""
    kernel_class = instances.kernel_class
    if source is None or NO_HEADERS in kernel_class.changed or is_moe(kernel_class):
        return False
    return kernel_class.header in source.headers


def source_verdicts(
    source: StoredSource, asked: Sequence[tuple[ClassInstances, AnyQuestion]], explain: bool
) -> list[list[SourceVerdict]]:
    """Answer each row of each question. The questions share one GPU and one kind of problem.

    Without `explain`, a refusal is not traced to its cause, and has the rule `other`.
    """
    runs = [run for instances, question in asked for run in runs_of(instances, question)]
    _, first = asked[0]
    found = iter(run_checks(source, first.gpu, first.shape, runs, explain))
    return [
        _verdicts_of(instances, question, [next(found) for _ in range(len(question))])
        for instances, question in asked
    ]


def runs_of(instances: ClassInstances, question: AnyQuestion) -> list[Run]:
    """List the run of the source that answers each row of the question."""
    count = len(question)
    columns = [np.broadcast_to(column, count).tolist() for column in question.shape.columns]
    splits = np.broadcast_to(question.split_k, count).tolist()
    rows = zip(question.args.rows.tolist(), zip(*columns, strict=True), splits, strict=True)
    return [
        Run(instances.kernel_class, instances.instances[row], sizes, split_k)
        for row, sizes, split_k in rows
    ]


def run_checks(
    source: StoredSource, gpu: Gpu, like: ProblemArray, runs: list[Run], explain: bool
) -> list[Outcome]:
    """Return the outcome of each run. The problems differ from those of `like` only in size."""
    if not _names_architecture(source, gpu.arch):
        return [Outcome(None, reason=f"this CK never names {gpu.arch}")] * len(runs)
    variant = like.like.variant if isinstance(like, GemmArray) else None
    fitting = [run for run in runs if variant is None or _variant_of(run) == variant]

    # What fails with no split fails whatever CK chooses. The choice itself needs a compiled kernel,
    # so an automatic split_k is decided only where a condition refuses the value -1 itself.
    unsplit = [run if run.split_k >= 1 else run._replace(split_k=1) for run in fitting]
    found = dict(zip(fitting, outcomes(source, gpu, like, unsplit, explain), strict=True))
    automatic = [run for run in fitting if run.split_k < 1 and found[run].verdict]
    for run, outcome in zip(
        automatic, outcomes(source, gpu, like, automatic, explain=True), strict=True
    ):
        if outcome.refusal and AUTOMATIC_SPLIT_K in _term_values(outcome.refusal):
            found[run] = outcome
        else:
            found[run] = Outcome(None, rule="not_modelled", reason=NEEDS_OCCUPANCY)
    other = Outcome(False, rule="signature", reason=f"it does not compute a {variant} GEMM")
    return [found.get(run, other) for run in runs]


@lru_cache(maxsize=16)
def _names_architecture(source: StoredSource, arch: str) -> bool:
    texts = (text for file, text in source.headers.items() if file.endswith("/device_prop.hpp"))
    return knows([{"named_archs": ",".join(re.findall(r"gfx\w+", "".join(texts)))}], arch)


def _variant_of(run: Run) -> str | None:
    """Name the scaled GEMM that the instance computes, if it computes one."""
    name = run.kernel_class.name
    is_shuffled = "Preshuffle" in name
    if any(word in name for word in _SCALES_BY_BLOCK):
        return "blockscale_bpreshuffle" if is_shuffled else "blockscale"
    if any(str(arg).startswith(_SCALES_BY_ROW) for arg in run.args):
        return "bpreshuffle" if is_shuffled else "rowwise"
    return None


def _term_values(refusal: Refusal) -> set[int | str]:
    return {value for condition in refusal.conditions for _, value in condition.terms}


def topic_of(refusal: Refusal) -> str:
    """Name the rule that a refusal is about, by its own words or else by the `if`s around it."""
    own_words = " ".join(condition.text for condition in refusal.conditions)
    for text in (own_words, refusal.context):
        for rule, words in _TOPICS.items():
            if words.search(text):
                return rule
    return "other"


def _verdicts_of(
    instances: ClassInstances, question: AnyQuestion, found: list[Outcome]
) -> list[SourceVerdict]:
    rule_refusals: list[list[_RuleRefusal]] = [[] for _ in found]
    if any(outcome.refusal for outcome in found):
        question = replace(question, facts={**question.facts, OTHER_REVISION: True})
        for check in failures(instances.rules, question):
            if check.rule in REFUSING:
                _add_rule_refusals(rule_refusals, check)
    return [_verdict_of(outcome, own) for outcome, own in zip(found, rule_refusals, strict=True)]


def _add_rule_refusals(rule_refusals: list[list[_RuleRefusal]], check: Check) -> None:
    rows = np.flatnonzero(check.failed)
    columns = [np.broadcast_to(each, len(rule_refusals)).tolist() for each in check.values]
    for row, reason in zip(rows.tolist(), sentences(check, rows), strict=True):
        values = tuple(column[row] for column in columns)
        rule_refusals[row].append(_RuleRefusal(check.rule, reason, values))


def _verdict_of(outcome: Outcome, rule_refusals: list[_RuleRefusal]) -> SourceVerdict:
    refusal, place = outcome.refusal, outcome.place
    if refusal and outcome.earlier and topic_of(refusal) == "other":
        # The last test only sees that the argument was left incomplete. The earlier one says why.
        refusal, place = outcome.earlier, outcome.earlier.place
    if outcome.verdict:
        return SourceVerdict()
    if outcome.rule:
        return SourceVerdict(outcome.rule, outcome.reason, place)
    if outcome.verdict is None:
        return SourceVerdict("not_modelled", f"its checks cannot be run: {outcome.reason}", place)
    if refusal is None or not refusal.conditions:
        return SourceVerdict("other", "CK's check returns false", place)
    if same := _same_cause(refusal, rule_refusals):
        return SourceVerdict(same.rule, same.reason, place, refusal, rule_agrees=True)
    return SourceVerdict(topic_of(refusal), f"CK needs {refusal}", place, refusal)


def _same_cause(refusal: Refusal, rule_refusals: list[_RuleRefusal]) -> _RuleRefusal | None:
    """Find the rule that divides the same numbers as the refusal, or else has its topic."""
    divisions = [condition.division for condition in refusal.conditions if condition.division]
    same_numbers = [each for each in rule_refusals if each.values[:2] in divisions]
    topic = topic_of(refusal)
    on_topic = [each for each in same_numbers or rule_refusals if each.rule == topic]
    alike = on_topic or same_numbers
    if not alike:
        return None
    values = _term_values(refusal)
    return next((each for each in alike if not values.isdisjoint(each.values)), alike[0])
