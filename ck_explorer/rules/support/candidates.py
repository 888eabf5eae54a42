"""The instances that have a problem's signature, by class, and why each other one has not."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from operator import attrgetter
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from ck_explorer.catalog.aiter_kernels import is_aiter
from ck_explorer.catalog.catalog import Catalog, library_of
from ck_explorer.catalog.signature import Signature, fits
from ck_explorer.model.gpus import Gpu
from ck_explorer.model.problem_array import ProblemArray
from ck_explorer.model.problems import ConvProblem, Problem
from ck_explorer.reflect.kernel_class import KernelClass
from ck_explorer.reflect.revisions import known_revision, nearest_facts
from ck_explorer.reflect.roles import roles_of
from ck_explorer.reflect.spelling import Arg
from ck_explorer.rules.support.checks import Arguments, Array, Check, Question
from ck_explorer.rules.support.classes import no_rules, rules_for
from ck_explorer.rules.support.evaluation import Rules, failures
from ck_explorer.rules.support.scaled_gemm import AITER_CLASSES


@dataclass(frozen=True)
class Kernels:
    """Instances of one class. `places` are their rows in their catalogue.

    `rules` and `facts` are those of the nearest known revision. They answer only if `is_known`.
    """

    kernel: KernelClass
    instances: list[tuple[Arg, ...]]
    places: Array
    rules: Rules
    has_rules: bool
    is_known: bool
    facts: Mapping[str, Arg]
    args: Arguments

    def ask(self, rows: Array, shape: ProblemArray, split_k: Array, gpu: Gpu) -> Question[Any]:
        return Question(self.args.take(rows), self.facts, shape, split_k, gpu)

    def failures(self, q: Question[Any]) -> list[Check]:
        """What the rules find, where they may answer."""
        if self.is_known or not self.has_rules:
            return failures(self.rules, q)
        text = "its source is not that of a known revision, and the catalogue does not hold it"
        return [Check("not_modelled", np.ones(len(q.args.rows), dtype=bool), text)]


def _kernels(
    outer: KernelClass,
    given: Array,
    places: Array,
    inner: tuple[KernelClass, Array] | None = None,
    of_aiter: bool = False,
) -> Kernels:
    kernel, arguments = inner or (outer, given)
    columns = dict(zip(kernel.names, arguments.T, strict=True))
    columns |= {role: columns[name] for role, name in roles_of(kernel.name, kernel.names).items()}
    facts = nearest_facts(kernel)
    rules = AITER_CLASSES.get(kernel.name) if of_aiter else rules_for(outer, inner and kernel)
    rules = rules if facts else None
    return Kernels(
        outer,
        list(map(tuple, given.tolist())),
        places,
        rules or no_rules(kernel.name),
        rules is not None,
        bool(rules and known_revision(outer) and known_revision(kernel) == known_revision(outer)),
        facts,
        Arguments(columns, np.arange(len(places))),
    )


def kernels_of(
    kernel: KernelClass, arguments: Array, places: Array, of_aiter: bool = False
) -> Iterator[Kernels]:
    """`arguments` has a row for each instance. One that wraps a GEMM has that GEMM's rules."""
    wrapped = [kernel.wrapped(last) for last in arguments[:, -1]] if kernel.inner else []
    if not wrapped or None in wrapped:
        yield _kernels(kernel, arguments, places, of_aiter=of_aiter)
        return
    for inner in kernel.inner.values():
        rows = {row: each[1] for row, each in enumerate(wrapped) if each and each[0] is inner}
        if rows:
            own = np.array(list(rows.values()), dtype=object)
            yield _kernels(kernel, arguments[list(rows)], places[list(rows)], (inner, own))


_SINGLE = ("gemm", "gemm_splitk", "gemm_streamk", "gemm_universal", "gemm_universal_reduce")
_SEVERAL = ("batched_gemm", "grouped_gemm")
_SCALED = ("gemm_scaled", "gemm_preshuffle", "gemm_multi_d")
_ANYTHING = Signature(compute_type=None, fused_op=None)
_TYPES = ("data_type", "weight_type", "output_type", "compute_type", "layout")
_CONV_KEY = attrgetter(*_TYPES, "direction", "spatial_dim", "weight_layout")
_GEMM_KEY = attrgetter(*_TYPES, "variant")


def kind_key(problem: Problem) -> tuple[object, ...]:
    """Equal for problems of one kind, and quicker to get than the kind."""
    if isinstance(problem, ConvProblem):
        return _CONV_KEY(problem)
    return *_GEMM_KEY(problem), problem.batch > 1


@dataclass(frozen=True)
class Kind:
    """A signature, and for a GEMM the families that compute the same thing."""

    signature: Signature
    families: tuple[str, ...] | None = None
    name: str = ""

    @classmethod
    def of(cls, problem: Problem) -> "Kind":
        signature = Signature.of(problem)
        if isinstance(problem, ConvProblem):
            return cls(signature)
        if problem.variant:
            # aiter shuffles fp4 weights into the order of the matrix instruction.
            is_fp4 = (problem.data_type, problem.layout) == ("fp4", "RCR")
            signature = replace(
                signature, fused_op=None, layout="RMR" if is_fp4 else problem.layout
            )
            if problem.batch > 1:
                return cls(signature, ("batched_gemm",), f"a batch of {problem.variant} GEMMs")
            return cls(signature, _SCALED, f"a {problem.variant} GEMM")
        if problem.batch > 1:
            return cls(signature, _SEVERAL, "a batch of GEMMs")
        return cls(signature, (*_SINGLE, *_SEVERAL, "gemm_preshuffle"), "a plain GEMM")

    def in_families(self, instances: pd.DataFrame) -> Array:
        return instances["family"].isin(self.families).to_numpy() if self.families else np.True_


@dataclass(frozen=True)
class Candidates:
    """For each row of a catalogue, its place in `kernels` or -1, and its row there."""

    kernels: list[Kernels]
    group: Array
    row: Array


_CANDIDATES: WeakKeyDictionary[Catalog, dict[Kind, Candidates]] = WeakKeyDictionary()


def candidates(catalog: Catalog, kind: Kind) -> Candidates:
    known = _CANDIDATES.setdefault(catalog, {})
    if kind not in known:
        instances = catalog.instances
        places = np.flatnonzero(fits(instances, kind.signature) & kind.in_families(instances))
        ids, library = instances.index[places], library_of(catalog)
        kernels = [
            each
            for kernel, own, arguments in library.groups(ids)
            for each in kernels_of(
                kernel, arguments, places[ids.get_indexer(own)], is_aiter(library)
            )
        ]
        group, row = np.full((2, len(instances)), -1)
        for number, each in enumerate(kernels):
            group[each.places], row[each.places] = number, each.args.rows
        known[kind] = Candidates(kernels, group, row)
    return known[kind]


def _values(instances: pd.DataFrame, field: str, rows: Array) -> tuple[Array, list[str]]:
    """A field of the signature in these rows, as codes into its distinct values."""
    names = [field if field != "layout" else "input_layout"]
    if field == "layout" and instances["operation"].iloc[rows[0]] == "gemm":
        names += "weight_layout", "output_layout"
    codes = np.zeros(len(rows), dtype=np.int64)
    for name in names:
        codes = codes * (len(rows) + 1) + pd.factorize(instances[name].array[rows])[0] + 1
    _, first, codes = np.unique(codes, return_index=True, return_inverse=True)
    found = zip(*(instances[name].array[rows[first]] for name in names), strict=True)
    words = [["none" if pd.isna(word) else str(word) for word in each] for each in found]
    return codes, [each[0] if len(each) == 1 else "".join(w[0] for w in each) for each in words]


def mismatches(instances: pd.DataFrame, kind: Kind) -> tuple[Array, list[str]]:
    """For each instance, the first way in which it is of another kind: codes into sentences.

    Code 0 is the empty sentence, for the instances of this kind.
    """
    codes, texts = np.zeros(len(instances), dtype=np.int64), [""]

    def note(field: str, same: Array, wanted: str) -> None:
        if len(rows := np.flatnonzero(~same & (codes == 0))):
            found, words = _values(instances, field, rows)
            codes[rows] = found + len(texts)
            texts.extend(f"its {field} is {word}, and {wanted}" for word in words)

    for field in fields(Signature):
        value = getattr(kind.signature, field.name)
        same = fits(instances, replace(_ANYTHING, **{field.name: value}))
        wanted = "the problem has none" if field.name == "fused_op" else f"the problem's is {value}"
        note(field.name, same, wanted)
        if field.name == "operation":
            note("family", kind.in_families(instances), f"the problem is {kind.name}")
    return codes, texts
