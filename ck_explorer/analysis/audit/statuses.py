"""The status and the replacement of each entry of a perf-db.

A system database has 160,000 entries but only a few hundred kernel names, so the work is done in
batches. A batch holds the entries of one signature and one family of solvers. Within it, each name
is looked up once, and all pairs of an entry and an instance are judged in one call.

A stale entry whose instance still exists gets that instance's present name. Any other gets the
nearest name that runs its problem, tried in widening rounds so that most entries cost few verdicts.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import cast

import numpy as np
import pandas as pd

from ck_explorer.analysis.arrays import Counts, Indices, Mask, Texts
from ck_explorer.analysis.audit.key_verdicts import NO, UNKNOWN, YES, KeyJudge
from ck_explorer.analysis.audit.miopen_versions import (
    LARGE_TENSOR_FROM,
    PLAIN_SOLVER,
    Version,
    dotted,
    takes_suffix,
)
from ck_explorer.catalog.availability import available
from ck_explorer.catalog.catalog import Catalog, name_index_of
from ck_explorer.catalog.name_index import distance
from ck_explorer.catalog.signature import Signature
from ck_explorer.formats.miopen_key_columns import Group
from ck_explorer.model.enums import DataType
from ck_explorer.model.gpus import CDNA_WAVE, Gpu
from ck_explorer.model.problem_array import ConvArray
from ck_explorer.model.problems import ConvProblem
from ck_explorer.reflect.instance import class_of
from ck_explorer.reflect.names.logged_name import read_name
from ck_explorer.rules import cautions
from ck_explorer.rules.support import candidate_rows

#: Only a row of aiter's tables can be a `duplicate`.
STATUSES = ("valid", "renamed", "removed", "not_applicable", "duplicate", "unknown")
STALE = ("renamed", "removed", "not_applicable", "duplicate")
#: The two values of the column `basis`.
SAME_INSTANCE = "the same instance"
NOT_MEASURED = "nearest that runs; not measured"

_STATUS_OF_VERDICT = {NO: "not_applicable", UNKNOWN: "unknown", YES: "valid"}
#: Replacements are tried nearest first, in rounds that start and end at these positions.
_ROUNDS = (0, 2, 8, 32, 128, None)
#: Another class adds this to the distance between two names, as about two fields would.
_OTHER_CLASS = 3
#: From this MIOpen at the latest, a solver asks CK for weights of the input's type.
_OWN_WEIGHTS_FROM = (3, 5, 0)
_MIXED_TYPES = "MIOpen runs no CK kernel on tensors of different types"
_LARGE_TENSOR = "Large_Tensor"
_TOO_MANY_ELEMENTS = (
    "a tensor has 2^31 elements or more, where this kernel can compute wrong results; MIOpen "
    f"{dotted(LARGE_TENSOR_FROM)} takes only {_LARGE_TENSOR} kernels there"
)
_TOO_MANY_BYTES = (
    "a tensor takes 2 GiB or more, where builds of MIOpen from September 2026 on take only "
    f"{_LARGE_TENSOR} kernels"
)


@dataclass
class EntryStatuses:
    """The audit's results, as arrays with one value for each entry."""

    status: Texts
    reason: Texts
    replacement: Texts
    basis: Texts
    #: The split-K that MIOpen passes, with the replacement if there is one.
    split_k: Counts
    #: Whether MIOpen wants that split-K written after the name, as `+split_k`.
    suffixed: Mask
    #: Whether the entry would be valid but for the size of a tensor.
    large_tensor: Mask

    @classmethod
    def undecided(cls, entries: pd.DataFrame) -> "EntryStatuses":
        count = len(entries)
        return cls(
            status=np.full(count, "unknown", dtype=object),
            reason=np.full(count, "", dtype=object),
            replacement=np.full(count, "", dtype=object),
            basis=np.full(count, "", dtype=object),
            split_k=entries["split_k"].to_numpy(dtype=np.int64, na_value=1).copy(),
            suffixed=entries["split_k"].notna().to_numpy(dtype=bool, copy=True),
            large_tensor=np.zeros(count, dtype=bool),
        )


@dataclass(frozen=True)
class _Batch:
    """Entries that the same instances could serve. A member is a position in `entries`."""

    entries: Indices
    judge: KeyJudge
    #: The rows of the catalogue that have the signature and that the solver offers on this GPU.
    candidates: Indices


@dataclass(frozen=True)
class _Kernel:
    """One name, with the members of a batch that have it and the catalogue's rows that it fits."""

    name: str
    members: Indices
    rows: list[int]
    #: Whether those rows print the name letter for letter, which is how MIOpen compares.
    is_exact: bool


def _family_of(solver: str) -> str:
    """Return the family of instances that a solver runs, or nothing if that is not modelled."""
    found = PLAIN_SOLVER.fullmatch(solver)
    if not found:
        return ""
    return "grouped_conv" if found["grouped"] else "conv"


class Auditor:
    """Audits the entries of one perf-db against one catalogue.

    `reader` is the MIOpen version that will read the entries, and `writer` the one that wrote them.
    """

    def __init__(
        self,
        entries: pd.DataFrame,
        catalog: Catalog,
        gpu: Gpu,
        reader: Version | None,
        writer: Version | None,
    ) -> None:
        self._catalog, self._gpu, self._reader = catalog, gpu, reader
        self._refuses_large = max(reader or (), writer or ()) >= LARGE_TENSOR_FROM
        self._kernels = pd.Categorical(entries["kernel"])
        self._kernel_names: list[str] = self._kernels.categories.tolist()
        self._solvers = pd.Categorical(entries["solver"])
        self._has_suffix = entries["split_k"].notna().to_numpy(dtype=bool)
        self._type_strings, self._families, self._weight_types, self._templates = (
            catalog.instances[name].to_numpy(dtype=object, na_value="")
            for name in ("type_string", "family", "weight_type", "template")
        )
        self._is_built = available(catalog, gpu.arch).to_numpy()
        self._names_on_rdna: dict[int, str] = {}
        self._found = EntryStatuses.undecided(entries)

    def audit(self, groups: Sequence[Group], repair: bool) -> EntryStatuses:
        """Audit the entries of each group of keys. Any others stay `unknown`, with no reason."""
        families = [_family_of(solver) for solver in self._solvers.categories]
        family_of_entry = np.array(families, dtype=object)[self._solvers.codes]
        for entries, problems in groups:
            for family in set(families):
                own = np.flatnonzero(family_of_entry[entries] == family)
                if not len(own):
                    continue
                if not family:
                    self._found.reason[entries[own]] = "this solver's instances are not modelled"
                elif cautions.has_mixed_types(problems.like):
                    self._set(entries[own], "not_applicable", _MIXED_TYPES)
                else:
                    self._audit_family(entries[own], problems.take(own), family, repair)
        return self._found

    def _set(self, entries: Indices, status: str, reason: str) -> None:
        self._found.status[entries] = status
        self._found.reason[entries] = reason

    def _audit_family(
        self, entries: Indices, problems: ConvArray, family: str, repair: bool
    ) -> None:
        found = self._found
        suffixed = takes_suffix(self._reader, problems.like, family == "grouped_conv")
        if suffixed is not None:
            found.suffixed[entries] = suffixed
        found.split_k[entries[~found.suffixed[entries]]] = 1

        for like, kernels in self._kernels_by_signature(entries, problems.like, family).items():
            rows = candidate_rows(self._catalog, like)
            rows = rows[self._is_built[rows] & (self._families[rows] == family)]
            judge = KeyJudge(self._catalog, self._gpu, replace(problems, like=like))
            self._audit_batch(_Batch(entries, judge, rows), kernels, repair)

    def _kernels_by_signature(
        self, entries: Indices, like: ConvProblem, family: str
    ) -> dict[ConvProblem, list[_Kernel]]:
        """Group the entries by name, and the names by the signature of their instances.

        That signature can differ from the key's. For TF32, MIOpen falls back on fp32 instances, and
        its bf16 backward weight once ran instances with fp32 weights.
        """
        options = [like]
        if like.compute_type:
            options.append(replace(like, compute_type=None))
        signatures = [Signature.of(option) for option in options]
        codes = self._kernels.codes[entries]
        order = np.argsort(codes, kind="stable")
        groups: dict[tuple[int, str], list[_Kernel]] = defaultdict(list)
        for members in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1):
            name = self._kernel_names[codes[members[0]]]
            chosen, weight_type = 0, str(like.data_type)
            for option, signature in enumerate(signatures):
                rows = self._rows_named(name, signature, family, like.data_type)
                if rows:
                    chosen, weight_type = option, self._weight_types[rows[0]]
                    break
            exact = [row for row in rows if self._printed_name(row) == name]
            groups[chosen, weight_type].append(_Kernel(name, members, exact or rows, bool(exact)))
        return {
            replace(options[option], weight_type=DataType(weight_type)): kernels
            for (option, weight_type), kernels in groups.items()
        }

    def _rows_named(
        self, name: str, signature: Signature, family: str, data_type: str
    ) -> list[int]:
        ids = name_index_of(self._catalog).match(name, signature).ids
        rows = [cast(int, self._catalog.instances.index.get_loc(key)) for key in ids]
        rows = [row for row in rows if self._families[row] == family]
        if self._reader and self._reader >= _OWN_WEIGHTS_FROM:
            rows = [row for row in rows if self._weight_types[row] == data_type]
        return rows

    def _audit_batch(self, batch: _Batch, kernels: list[_Kernel], repair: bool) -> None:
        verdicts, best_rows = self._best_verdicts(batch, kernels)
        unnamed_classes = {
            self._templates[row] for row in batch.candidates if not self._printed_name(row)
        }
        for kernel in kernels:
            members, entries = kernel.members, batch.entries[kernel.members]
            if not kernel.rows and read_name(kernel.name).template in unnamed_classes:
                self._set(entries, "unknown", "the scan could not read the names of this class")
                continue
            self._set_statuses(kernel, entries, verdicts[members])

            # These members keep their instance, but MIOpen will not find it as it is written.
            has_wrong_suffix = self._found.suffixed[entries] != self._has_suffix[entries]
            respelled = members[
                (has_wrong_suffix | (not kernel.is_exact)) & (verdicts[members] > NO)
            ]
            self._set(batch.entries[respelled], "renamed", self._why_respelled(kernel, entries[0]))
            refused = self._check_sizes(batch, kernel, best_rows)
            if not repair:
                continue
            is_risky = self._never_proposed(batch, respelled, best_rows[respelled])
            safe = respelled[~is_risky]
            self._propose(batch.entries[safe], best_rows[safe], SAME_INSTANCE)
            stale = np.concatenate([members[verdicts[members] == NO], respelled[is_risky], refused])
            if len(stale):
                self._propose_nearest(batch, kernel.name, stale)

    def _best_verdicts(self, batch: _Batch, kernels: list[_Kernel]) -> tuple[Indices, Indices]:
        """Return each member's verdict and the row that gave it, and record its reason.

        Where several instances have one name, the best verdict counts.
        """
        best, best_rows = np.full(len(batch.entries), NO), np.full(len(batch.entries), -1)
        pairs = [
            (kernel.members, np.full(len(kernel.members), row))
            for kernel in kernels
            for row in kernel.rows
        ]
        if not pairs:
            return best, best_rows
        which = np.concatenate([members for members, _ in pairs])
        rows = np.concatenate([rows for _, rows in pairs])
        splits = self._found.split_k[batch.entries[which]]
        verdicts = batch.judge.verdicts(which, rows, splits)
        reasons = batch.judge.reasons(which, rows, splits, verdicts)
        for verdict in (NO, UNKNOWN, YES):
            chosen = verdicts == verdict
            best[which[chosen]] = verdict
            best_rows[which[chosen]] = rows[chosen]
            self._found.reason[batch.entries[which[chosen]]] = reasons[chosen]
        return best, best_rows

    def _set_statuses(self, kernel: _Kernel, entries: Indices, verdicts: Indices) -> None:
        if not kernel.rows:
            self._set(entries, "removed", "no instance of the problem's signature has this name")
            return
        for verdict, status in _STATUS_OF_VERDICT.items():
            chosen = entries[verdicts == verdict]
            self._found.status[chosen] = status if kernel.is_exact else "renamed"

    def _why_respelled(self, kernel: _Kernel, entry: int) -> str:
        if not kernel.is_exact:
            return "this version of CK prints the instance's name differently"
        miopen = f"MIOpen {dotted(self._reader)}" if self._reader else "MIOpen"
        verb = "demands" if self._found.suffixed[entry] else "refuses"
        return f"{miopen} {verb} +split_k after this solver's names"

    def _check_sizes(self, batch: _Batch, kernel: _Kernel, best_rows: Indices) -> Indices:
        """Withdraw `valid` where a tensor is too large. Return the members that MIOpen refuses."""
        judge = batch.judge
        members = kernel.members[judge.may_exceed_bytes[kernel.members]]
        members = members[self._found.status[batch.entries[members]] == "valid"]
        refused: Indices = np.array([], dtype=np.intp)
        if _LARGE_TENSOR in kernel.name or not len(members):
            return refused
        overflowing = members[judge.may_exceed_elements[members]]
        if judge.direction != "backward_weight":
            overflowing = overflowing[judge.unsafe(overflowing, best_rows[overflowing])]
        elif self._refuses_large:
            refused = members[judge.exceeds_elements[members]]

        if self._refuses_large:
            self._set(batch.entries[members], "unknown", _TOO_MANY_BYTES)
        self._set(batch.entries[overflowing], "unknown", _TOO_MANY_ELEMENTS)
        self._set(batch.entries[refused], "not_applicable", _TOO_MANY_ELEMENTS)
        entries = batch.entries[members]
        self._found.large_tensor[entries] = self._found.status[entries] != "valid"
        return refused

    def _never_proposed(self, batch: _Batch, which: Indices, rows: Indices) -> Mask:
        """Mark the pairs that may compute wrong results, or whose size MIOpen may refuse."""
        judge = batch.judge
        is_large = np.zeros(len(which), dtype=bool)
        if self._refuses_large:
            is_large = judge.may_exceed_bytes[which]
        elif judge.direction == "backward_weight":
            is_large = judge.may_exceed_elements[which]
        is_large[is_large] = [
            _LARGE_TENSOR not in name for name in self._type_strings[rows[is_large]]
        ]
        return is_large | judge.unsafe(which, rows)

    def _propose_nearest(self, batch: _Batch, name: str, pending: Indices) -> None:
        """Give each pending member the nearest name that runs, at its own split-K or else at 1."""
        alternatives = self._alternatives(name, batch.candidates)
        split_k = self._found.split_k
        for keeps_split in (True, False):
            for start, stop in pairwise(_ROUNDS):
                tried = alternatives[start:stop]
                if not tried or not len(pending):
                    break
                splits = split_k[batch.entries[pending]] if keeps_split else np.ones_like(pending)
                rows = self._first_that_runs(batch, pending, splits, tried)
                is_done = rows >= 0
                done = batch.entries[pending[is_done]]
                split_k[done] = splits[is_done]
                self._propose(done, rows[is_done], NOT_MEASURED)
                pending = pending[~is_done]
            pending = pending[split_k[batch.entries[pending]] != 1]

    def _alternatives(self, name: str, candidates: Indices) -> list[list[int]]:
        """Return the rows of each name that the candidates print, the nearest name first."""
        rows_by_name: dict[str, list[int]] = defaultdict(list)
        for row in candidates.tolist():
            if printed := self._printed_name(row):
                rows_by_name[printed].append(row)
        logged = read_name(name)

        def distance_to(text: str) -> float:
            other = read_name(text)
            penalty = 0 if other.template == logged.template else _OTHER_CLASS
            return distance(logged, other) + penalty

        return [rows_by_name[text] for text in sorted(rows_by_name, key=distance_to)]

    def _first_that_runs(
        self, batch: _Batch, members: Indices, splits: Counts, alternatives: list[list[int]]
    ) -> Indices:
        """Return for each member a row of the first alternative that runs it, or else -1."""
        rows = np.concatenate(alternatives)
        which = np.repeat(members, len(rows))
        tried = np.tile(rows, len(members))
        runs = batch.judge.verdicts(which, tried, np.repeat(splits, len(rows))) == YES
        runs &= ~self._never_proposed(batch, which, tried)
        # MIOpen takes whichever instance of a name it finds first, so all of them must run.
        starts = np.cumsum([0, *map(len, alternatives[:-1])])
        all_run = np.logical_and.reduceat(runs.reshape(len(members), -1), starts, axis=1)
        return np.where(all_run.any(axis=1), rows[starts[all_run.argmax(axis=1)]], -1)

    def _propose(self, entries: Indices, rows: Indices, basis: str) -> None:
        self._found.replacement[entries] = [self._printed_name(row) for row in rows.tolist()]
        self._found.basis[entries] = basis

    def _printed_name(self, row: int) -> str:
        """Return the type string on this GPU. On RDNA, an XDL class may add `_WmmaPorted`."""
        usual = str(self._type_strings[row])
        if self._gpu.wave_size == CDNA_WAVE or not usual:
            return usual
        if row not in self._names_on_rdna:
            instance = self._catalog[self._catalog.instances.index[row]]
            names = class_of(instance).type_strings([instance.args], self._gpu.wave_size)
            self._names_on_rdna[row] = names[0]
        return self._names_on_rdna[row]
