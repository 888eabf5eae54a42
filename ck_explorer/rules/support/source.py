"""Verdicts from running the catalogue's own source, in the words of the rules where they agree."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeGuard
from weakref import WeakKeyDictionary

import numpy as np

from ck_explorer.catalog.library import HEADERS, MACROS, Library
from ck_explorer.cpp.interpreter.refusals import Refusal
from ck_explorer.model.gpus import Gpu, knows
from ck_explorer.model.problem_array import ProblemArray
from ck_explorer.reflect.kernel_class import KernelClass
from ck_explorer.reflect.revisions import NO_HEADERS
from ck_explorer.reflect.spelling import Arg
from ck_explorer.rules.support.candidates import Kernels
from ck_explorer.rules.support.checks import OTHER_REVISION, REFUSING, RULES, Array, Check
from ck_explorer.rules.support.evaluation import (
    AUTOMATIC,
    OCCUPANCY,
    PASSES,
    Asked,
    failures,
    sentences,
)
from ck_explorer.rules.support.host.batch import Pair, StoredSource, outcomes
from ck_explorer.rules.support.host.checks import Outcome

# The rule that a condition is about, by CK's words in it. This names a refusal, and decides none.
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
# Whether each of aiter's scaled GEMMs has scales by block, and whether its B is shuffled.
_VARIANTS = {
    "rowwise": (False, False),
    "bpreshuffle": (False, True),
    "blockscale": (True, False),
    "blockscale_bpreshuffle": (True, True),
}
_BY_ROW = ("MultiplyMultiply", "RowwiseScale")
_SOURCES: WeakKeyDictionary[Library, StoredSource] = WeakKeyDictionary()


@dataclass(frozen=True)
class Answer:
    """`rule` is empty where the instance runs the problem. `is_known` if a rule says the same."""

    rule: str = ""
    reason: str = ""
    place: str = ""
    refusal: Refusal | None = None
    is_known: bool = False

    @property
    def code(self) -> int:
        return RULES.index(self.rule) if self.rule else PASSES


def source_of(library: Library) -> StoredSource | None:
    """None for a catalogue that holds no source, as a bundled one."""
    if library not in _SOURCES and HEADERS in library.extras:
        frame = library.extras[HEADERS]
        headers = dict(zip(frame["file"].tolist(), frame["text"].tolist(), strict=True))
        _SOURCES[library] = StoredSource(headers, library.extras[MACROS])
    return _SOURCES.get(library)


def holds(source: StoredSource | None, kernels: Kernels) -> TypeGuard[StoredSource]:
    """Whether the class can be run. An install may have the headers of only some."""
    kernel = kernels.kernel
    return (
        source is not None and kernel.header in source.headers and NO_HEADERS not in kernel.changed
    )


def pairs_of(kernels: Kernels, q: Asked) -> list[Pair]:
    rows = q.args.rows
    *sizes, splits = (np.broadcast_to(c, len(rows)).tolist() for c in (*q.shape.columns, q.split_k))
    args = map(kernels.instances.__getitem__, rows.tolist())
    return [
        (kernels.kernel, *each) for each in zip(args, zip(*sizes, strict=True), splits, strict=True)
    ]


def run(source: StoredSource, gpu: Gpu, like: ProblemArray, pairs: list[Pair]) -> list[Outcome]:
    """The outcome of each pair, where running it can tell."""
    named = (text for file, text in source.headers.items() if file.endswith("/device_prop.hpp"))
    if not knows([{"named_archs": ",".join(re.findall(r"gfx\w+", "".join(named)))}], gpu.arch):
        return [Outcome(None, reason=f"this CK never names {gpu.arch}")] * len(pairs)
    variant = getattr(like.like, "variant", None)
    fitting = [pair for pair in pairs if _computes(*pair[:2], variant)]
    # What fails with no split fails whatever CK chooses. The choice itself needs a compiled kernel.
    unsplit = [(*pair[:3], max(pair[3], 1)) for pair in fitting]
    found = dict(zip(fitting, outcomes(source, gpu, like, unsplit), strict=True))
    automatic = [pair for pair in fitting if pair[3] < 1 and found[pair].verdict]
    for pair, outcome in zip(automatic, outcomes(source, gpu, like, automatic), strict=True):
        conditions = outcome.refusal.conditions if outcome.refusal else ()
        refuses = any(value == AUTOMATIC for each in conditions for _, value in each.terms)
        found[pair] = outcome if refuses else Outcome(None, None, "not_modelled", OCCUPANCY)
    other = Outcome(False, None, "signature", f"it does not compute a {variant} GEMM")
    return [found.get(pair, other) for pair in pairs]


def _computes(kernel: KernelClass, args: tuple[Arg, ...], variant: str | None) -> bool:
    if variant is None:
        return True
    by_block = any(word in kernel.name for word in ("ABScale", "BlockScale", "GemmMX"))
    scaled = by_block or any(str(arg).startswith(_BY_ROW) for arg in args)
    return scaled and _VARIANTS[variant] == (by_block, "Preshuffle" in kernel.name)


def answers(source: StoredSource, asked: Sequence[tuple[Kernels, Asked]]) -> list[list[Answer]]:
    """For each question, an answer for each of its rows. They share one GPU and kind of problem."""
    pairs = [pair for kernels, q in asked for pair in pairs_of(kernels, q)]
    found = iter(run(source, asked[0][1].gpu, asked[0][1].shape, pairs) if asked else ())
    return [_worded(kernels, q, [next(found) for _ in q.args.rows]) for kernels, q in asked]


def _worded(kernels: Kernels, q: Asked, found: list[Outcome]) -> list[Answer]:
    q = replace(q, facts={**q.facts, OTHER_REVISION: True})
    checks = [check for check in failures(kernels.rules, q) if check.rule in REFUSING]
    said: list[list[tuple[Check, str]]] = [[] for _ in found]
    for check in checks:
        rows = np.flatnonzero(check.failed)
        for row, text in zip(rows.tolist(), sentences(check, rows), strict=True):
            said[row].append((check, text))
    return [
        _answer(outcome, said[row], row, kernels.has_rules) for row, outcome in enumerate(found)
    ]


def topic_of(refusal: Refusal) -> str:
    """The rule that a refusal is about: by its own words, or else by those of the `if`s around."""
    for text in (" ".join(each.text for each in refusal.conditions), refusal.context):
        if rule := next((rule for rule, words in _TOPICS.items() if words.search(text)), None):
            return rule
    return "other"


def _answer(outcome: Outcome, said: list[tuple[Check, str]], row: int, has_rules: bool) -> Answer:
    refusal = outcome.refusal
    if outcome.verdict:
        return Answer()
    if outcome.rule:
        return Answer(outcome.rule, outcome.reason, outcome.place)
    if outcome.verdict is None:
        return Answer("not_modelled", f"its checks cannot be run: {outcome.reason}", outcome.place)
    if refusal is None or not refusal.conditions:
        return Answer("other", "CK's check returns false", outcome.place)
    topic = topic_of(refusal)
    divisions = [each.division for each in refusal.conditions if each.division]
    alike = [each for each in said if _values(each[0], row)[:2] in divisions]
    on_topic = [each for each in alike or said if each[0].rule == topic]
    if same := on_topic or alike:
        seen = {value for each in refusal.conditions for _, value in each.terms}
        check, text = max(same, key=lambda each: not seen.isdisjoint(_values(each[0], row)))
        return Answer(check.rule, text, outcome.place, refusal, is_known=True)
    return Answer("other" if has_rules else topic, f"CK needs {refusal}", outcome.place, refusal)


def _values(check: Check, row: int) -> tuple[Array, ...]:
    return tuple(v[row] if np.size(v) > 1 else np.ravel(v)[0] for v in check.values)
