"""The instances that have a problem's signature, class by class, with the rules that judge them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from operator import attrgetter
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ck_explorer.catalog.aiter_kernels import is_aiter
from ck_explorer.catalog.catalog import Catalog, library_of
from ck_explorer.catalog.signature import Signature, fits
from ck_explorer.model.gpus import Gpu
from ck_explorer.model.problem_array import ProblemArray
from ck_explorer.model.problems import ConvProblem, MoeProblem, Problem
from ck_explorer.reflect.kernel_class import KernelClass
from ck_explorer.reflect.revisions import known_revision, nearest_facts
from ck_explorer.reflect.roles import roles_of
from ck_explorer.reflect.spelling import Arg
from ck_explorer.rules.support.checks import (
    AnyQuestion,
    Arguments,
    Check,
    Ints,
    Mask,
    Question,
    Rules,
)
from ck_explorer.rules.support.evaluation import failures
from ck_explorer.rules.support.families import moe
from ck_explorer.rules.support.families.classes import no_rules, rules_for
from ck_explorer.rules.support.families.scaled_gemm import AITER_CLASSES

_SINGLE_GEMMS = ("gemm", "gemm_splitk", "gemm_streamk", "gemm_universal", "gemm_universal_reduce")
_BATCHED_GEMMS = ("batched_gemm", "grouped_gemm")
_SCALED_GEMMS = ("gemm_scaled", "gemm_preshuffle", "gemm_multi_d")
_TYPES_AND_LAYOUT = ("data_type", "weight_type", "output_type", "compute_type", "layout")
_CONV_KEY = attrgetter(*_TYPES_AND_LAYOUT, "direction", "spatial_dim", "weight_layout")
_GEMM_KEY = attrgetter(*_TYPES_AND_LAYOUT, "variant")
_MOE_KEY = attrgetter(
    *_TYPES_AND_LAYOUT, "variant", "stage", "activation", "doweight_stage1", "use_g1u1"
)


@dataclass(frozen=True)
class Kind:
    """What an instance must be to serve a problem of any size.

    For a GEMM, `families` are those that compute the same thing, and `name` describes that.
    """

    signature: Signature
    families: tuple[str, ...] | None = None
    name: str = ""
    moe_stage: moe.MoeStage | None = None

    @classmethod
    def of(cls, problem: Problem) -> "Kind":
        signature = Signature.of(problem)
        if isinstance(problem, ConvProblem):
            return cls(signature)
        if isinstance(problem, MoeProblem):
            return cls(signature, ("moe",), "a mixture-of-experts GEMM", moe.MoeStage.of(problem))
        if problem.variant:
            signature = replace(signature, fused_op=None)
            if (problem.data_type, problem.layout) == ("fp4", "RCR"):
                # aiter shuffles fp4 weights into the order of the matrix instruction.
                signature = replace(signature, layout="RMR")
            if problem.batch > 1:
                return cls(signature, ("batched_gemm",), f"a batch of {problem.variant} GEMMs")
            return cls(signature, _SCALED_GEMMS, f"a {problem.variant} GEMM")
        if problem.batch > 1:
            return cls(signature, _BATCHED_GEMMS, "a batch of GEMMs")
        return cls(signature, (*_SINGLE_GEMMS, *_BATCHED_GEMMS, "gemm_preshuffle"), "a plain GEMM")

    def in_families(self, instances: pd.DataFrame) -> Mask:
        if self.families is None:
            return np.ones(len(instances), dtype=bool)
        return instances["family"].isin(self.families).to_numpy()


def kind_key(problem: Problem) -> tuple[object, ...]:
    """Return a key that is equal for problems of one kind, and quicker to get than their `Kind`."""
    if isinstance(problem, ConvProblem):
        return _CONV_KEY(problem)
    if isinstance(problem, MoeProblem):
        return _MOE_KEY(problem)
    return *_GEMM_KEY(problem), problem.batch > 1


@dataclass(frozen=True)
class ClassInstances:
    """Instances of one class, with the rules and facts of the nearest known revision.

    Those rules decide only if `is_known`, which says that the class has that revision's source.
    """

    kernel_class: KernelClass
    #: The template arguments of each instance.
    instances: list[tuple[Arg, ...]]
    catalog_rows: Ints
    rules: Rules
    has_rules: bool
    is_known: bool
    facts: Mapping[str, Arg]
    #: The arguments that the rules read. For a class that wraps a GEMM, they are that GEMM's.
    args: Arguments

    def ask(self, rows: Ints, shape: ProblemArray, split_k: Ints, gpu: Gpu) -> AnyQuestion:
        return Question(self.args.take(rows), self.facts, shape, split_k, gpu)

    def failures(self, question: AnyQuestion) -> list[Check]:
        """Return what the rules find, or that they have no say over this class's source."""
        if self.is_known or not self.has_rules:
            return failures(self.rules, question)
        text = "its source is not that of a known revision, and the catalogue does not hold it"
        if moe.is_moe(self.kernel_class):
            text = moe.NOT_RUN
        return [Check("not_modelled", np.ones(len(question), dtype=bool), text)]


@dataclass(frozen=True)
class MatchingInstances:
    """A catalogue's instances of one kind."""

    classes: list[ClassInstances]
    #: For each row of the catalogue, its place in `classes`, or -1 if it is of another kind.
    class_number: Ints
    #: For each row of the catalogue, its place among the instances of its class.
    row_in_class: Ints


_MATCHING: WeakKeyDictionary[Catalog, dict[Kind, MatchingInstances]] = WeakKeyDictionary()


def candidates(catalog: Catalog, kind: Kind) -> MatchingInstances:
    known = _MATCHING.setdefault(catalog, {})
    if kind not in known:
        known[kind] = _find_matching(catalog, kind)
    return known[kind]


def _find_matching(catalog: Catalog, kind: Kind) -> MatchingInstances:
    instances, library = catalog.instances, library_of(catalog)
    matches = fits(instances, kind.signature) & kind.in_families(instances)
    if kind.moe_stage:
        matches &= kind.moe_stage.computed_by(catalog)
    rows = np.flatnonzero(matches)
    ids = instances.index[rows]
    classes: list[ClassInstances] = []
    for kernel_class, own_ids, arguments in library.groups(ids):
        own_rows = rows[ids.get_indexer(own_ids)]
        classes += _split_by_rules(kernel_class, arguments, own_rows, is_aiter(library))
    class_number, row_in_class = np.full((2, len(instances)), -1)
    for number, each in enumerate(classes):
        class_number[each.catalog_rows] = number
        row_in_class[each.catalog_rows] = each.args.rows
    return MatchingInstances(classes, class_number, row_in_class)


def _split_by_rules(
    kernel_class: KernelClass, arguments: NDArray[np.object_], rows: Ints, of_aiter: bool
) -> Iterator[ClassInstances]:
    """Group a class's instances by their rules. One that wraps a GEMM has that GEMM's rules."""
    wrapped = (
        [kernel_class.wrapped(last) for last in arguments[:, -1]] if kernel_class.inner else []
    )
    if not wrapped or None in wrapped:
        rules = AITER_CLASSES.get(kernel_class.name) if of_aiter else rules_for(kernel_class)
        yield _class_instances(kernel_class, arguments, rows, rules, kernel_class, arguments)
        return
    for gemm in kernel_class.inner.values():
        own = {place: each[1] for place, each in enumerate(wrapped) if each and each[0] is gemm}
        if own:
            places, gemm_arguments = list(own), np.array(list(own.values()), dtype=object)
            rules = rules_for(kernel_class, gemm)
            yield _class_instances(
                kernel_class, arguments[places], rows[places], rules, gemm, gemm_arguments
            )


def _class_instances(
    kernel_class: KernelClass,
    arguments: NDArray[np.object_],
    rows: Ints,
    rules: Rules | None,
    judged_class: KernelClass,
    judged_arguments: NDArray[np.object_],
) -> ClassInstances:
    """The rules read `judged_class`, which is the class itself or the GEMM that it wraps."""
    columns = dict(zip(judged_class.names, judged_arguments.T, strict=True))
    roles = roles_of(judged_class.name, judged_class.names)
    columns |= {role: columns[name] for role, name in roles.items()}
    facts = nearest_facts(judged_class)
    if moe.is_moe(kernel_class):
        rules = moe.estimate
    elif not facts:
        rules = None
    revision = known_revision(kernel_class)
    return ClassInstances(
        kernel_class,
        instances=list(map(tuple, arguments.tolist())),
        catalog_rows=rows,
        rules=rules or no_rules(judged_class.name),
        has_rules=rules is not None,
        is_known=bool(rules and facts and revision and known_revision(judged_class) == revision),
        facts=facts,
        args=Arguments(columns, np.arange(len(rows))),
    )
