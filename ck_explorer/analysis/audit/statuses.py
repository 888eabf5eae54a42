"""The status and the replacement of each entry of a perf-db."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ck_explorer.analysis.audit.key_verdicts import NO, UNKNOWN, YES, Judge
from ck_explorer.analysis.audit.miopen_versions import PLAIN_SOLVER, Version, dotted, takes_suffix
from ck_explorer.catalog.availability import available
from ck_explorer.catalog.catalog import Catalog, name_index_of
from ck_explorer.catalog.name_index import distance
from ck_explorer.catalog.signature import Signature
from ck_explorer.formats.miopen_key_columns import Group
from ck_explorer.model.enums import DataType
from ck_explorer.model.gpus import CDNA_WAVE, Gpu
from ck_explorer.model.problem_array import Array, ConvArray
from ck_explorer.model.problems import ConvProblem
from ck_explorer.reflect.instance import class_of
from ck_explorer.reflect.names.logged_name import read_name
from ck_explorer.rules import cautions
from ck_explorer.rules.support import candidate_rows

SAME_INSTANCE = "the same instance"
NOT_MEASURED = "nearest that runs; not measured"

#: The rank of an entry that names no available instance, below those of the verdicts.
_ABSENT = -1
_STATUS = np.array(["not_applicable", "unknown", "valid", "not_applicable"])
#: Replacements are tried nearest first, in batches that end at these ranks.
_BATCHES = (2, 8, 32, 128, None)
#: What another class adds to the distance between two names: about two fields.
_OTHER_CLASS = 3
#: From this MIOpen at the latest, a solver asks CK for weights of the input's type.
_OWN_WEIGHTS_FROM = (3, 5, 0)


@dataclass
class Findings:
    """A value for each entry. `split_k` is the one that MIOpen passes, with a replacement if any.

    `suffixed` is whether that is written as `+split_k`, and `large` marks a tensor above 2^31.
    `unsplit` marks those of the latter that are valid with a kernel that does not split it.
    """

    status: Array
    reason: Array
    replacement: Array
    basis: Array
    split_k: Array
    suffixed: Array
    large: Array
    unsplit: Array


class _Named(NamedTuple):
    """The positions in a batch of the entries with one name, and the rows that it can mean."""

    name: str
    entries: Array
    rows: list[int]


class Auditor:
    """`version` is that of the MIOpen that will read the entries."""

    def __init__(
        self, entries: pd.DataFrame, catalog: Catalog, gpu: Gpu, version: Version | None
    ) -> None:
        self.catalog, self.gpu, self._version = catalog, gpu, version
        self._kernels, self._solvers = (pd.Categorical(entries[n]) for n in ("kernel", "solver"))
        self._words: list[str] = self._kernels.categories.tolist()
        self._stated = entries["split_k"].notna().to_numpy(dtype=bool)
        self._available = available(catalog, gpu.arch).to_numpy()
        self._columns = {
            name: catalog.instances[name].to_numpy(dtype=object, na_value="")
            for name in ("type_string", "family", "weight_type", "template")
        }
        self._rows = {name: row for row, name in enumerate(catalog.instances.index.tolist())}
        self._names: dict[int, str] = {}
        status, reason, replacement, basis = np.full((4, len(entries)), "", dtype=object)
        status[:] = "unknown"
        splits = entries["split_k"].to_numpy(dtype=np.int64, na_value=1).copy()
        marks = np.zeros((2, len(entries)), dtype=bool)
        self.found = Findings(
            status, reason, replacement, basis, splits, self._stated.copy(), *marks
        )

    def audit(self, groups: Sequence[Group], repair: bool) -> Findings:
        """Entries that are in none of the groups stay `unknown`, with no reason."""
        solvers = [PLAIN_SOLVER.fullmatch(name) for name in self._solvers.categories]
        families = [("grouped_conv" if each[2] else "conv") if each else "" for each in solvers]
        of_entry = np.array(families, dtype=object)[self._solvers.codes]
        for places, problems in groups:
            for family in set(families):
                if not (own := of_entry[places] == family).any():
                    continue
                if not family:
                    self.found.reason[places[own]] = "this solver's instances are not modelled"
                elif cautions.has_mixed_types(problems.like):
                    self.found.status[places[own]] = "not_applicable"
                    self.found.reason[places[own]] = cautions.NO_CK_SOLVER
                else:
                    self._audit(places[own], problems.take(np.flatnonzero(own)), family, repair)
        return self.found

    def _audit(self, places: Array, problems: ConvArray, family: str, repair: bool) -> None:
        found = self.found
        if (suffix := takes_suffix(self._version, problems.like, family != "conv")) is not None:
            found.suffixed[places] = suffix
        found.split_k[places[~found.suffixed[places]]] = 1
        for like, named in self._by_signature(places, problems.like, family).items():
            judge = Judge(self.catalog, self.gpu, replace(problems, like=like))
            found.large[places] = judge.large
            rows = candidate_rows(self.catalog, like)
            rows = rows[self._available[rows] & (self._columns["family"][rows] == family)]
            for name, entries in self._settle(judge, places, named, rows, repair):
                self._replace(judge, places, name, entries, rows)

    def _by_signature(
        self, places: Array, like: ConvProblem, family: str
    ) -> dict[ConvProblem, list[_Named]]:
        """An entry's instance can differ from its key: for TF32, MIOpen falls back on fp32, and
        its bf16 backward weight once ran instances with fp32 weights."""
        codes = self._kernels.codes[places]
        order = np.argsort(codes, kind="stable")
        options = [like, *[replace(like, compute_type=None)] * bool(like.compute_type)]
        signatures, index = [*map(Signature.of, options)], name_index_of(self.catalog)
        weights, found = self._columns["weight_type"], dict[tuple[int, str], list[_Named]]()
        for entries in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1):
            name, own = self._words[codes[entries[0]]], (0, str(like.data_type))
            for option, signature in enumerate(signatures):
                rows = [self._rows[each] for each in index.match(name, signature).ids]
                rows = [row for row in rows if self._columns["family"][row] == family]
                if self._version and self._version >= _OWN_WEIGHTS_FROM:
                    rows = [row for row in rows if weights[row] == like.data_type]
                if rows:
                    own = option, weights[rows[0]]
                    break
            found.setdefault(own, []).append(_Named(name, entries, rows))
        return {replace(options[at], weight_type=DataType(w)): n for (at, w), n in found.items()}

    def _settle(
        self, judge: Judge, places: Array, named: list[_Named], candidates: Array, repair: bool
    ) -> Iterator[tuple[str, Array]]:
        """Set the statuses, and yield the entries that need another instance, by name."""
        found = self.found
        # MIOpen compares names letter for letter.
        printing = [[row for row in n.rows if self._name(row) == n.name] for n in named]
        meant = [n._replace(rows=rows or n.rows) for n, rows in zip(named, printing, strict=True)]
        ranks, winners = self._verdicts(judge, places, meant)
        unnamed = {self._columns["template"][row] for row in candidates if not self._name(row)}
        for (name, entries, rows), as_logged in zip(meant, printing, strict=True):
            here, verdicts = places[entries], ranks[entries]
            if not rows and read_name(name).template in unnamed:
                found.reason[here] = "the scan could not read the names of this class"
                continue
            found.status[here] = (
                _STATUS[verdicts] if as_logged else "renamed" if rows else "removed"
            )
            found.reason[here[verdicts == _ABSENT]] = (
                f"the instance is not registered, built or offered for {self.gpu.arch}"
                if rows
                else "no instance of the problem's signature has this name"
            )
            respelled = (found.suffixed[here] != self._stated[here]) | (not as_logged)
            kept = entries[respelled & (verdicts > NO)]
            found.status[places[kept]] = "renamed"
            found.reason[places[kept]] = self._respelling(bool(as_logged), found.suffixed[here[0]])
            big = entries[judge.large[entries] & (found.status[here] == "valid")]
            found.unsplit[places[big]] = judge.unsafe(big, winners[big])
            if repair:
                risky = judge.unsafe(kept, winners[kept])
                self._propose(places[kept[~risky]], winners[kept[~risky]], SAME_INSTANCE)
                if len(stale := np.concatenate([entries[verdicts <= NO], kept[risky]])):
                    yield name, stale

    def _respelling(self, as_logged: bool, suffixed: bool) -> str:
        if not as_logged:
            return "this version of CK prints the instance's name otherwise"
        miopen = f"MIOpen {dotted(self._version)}" if self._version else "MIOpen"
        return f"{miopen} {'demands' if suffixed else 'refuses'} +split_k after this solver's names"

    def _verdicts(self, judge: Judge, places: Array, meant: list[_Named]) -> tuple[Array, Array]:
        """Each entry's rank and row. Of several instances with one name, the best counts."""
        pairs = [(n.entries, row) for n in meant for row in n.rows if self._available[row]]
        which = np.concatenate([entries for entries, _ in pairs] or [np.array([], dtype=np.intp)])
        rows = np.repeat([row for _, row in pairs], [len(e) for e, _ in pairs]).astype(np.intp)
        splits = self.found.split_k[places[which]]
        ranks = judge.ranks(which, rows, splits)
        reasons = judge.reasons(which, rows, splits, ranks)
        best, winners = np.full((2, len(places)), _ABSENT)
        for rank in (NO, UNKNOWN, YES):
            at = ranks == rank
            best[which[at]], winners[which[at]] = rank, rows[at]
            self.found.reason[places[which[at]]] = reasons[at]
        return best, winners

    def _replace(
        self, judge: Judge, places: Array, name: str, pending: Array, candidates: Array
    ) -> None:
        found, logged, by_name = self.found, read_name(name), dict[str, list[int]]()
        for row in candidates.tolist():
            by_name.setdefault(self._name(row), []).append(row)

        def remoteness(text: str) -> float:
            other = read_name(text)
            return distance(logged, other) + _OTHER_CLASS * (other.template != logged.template)

        nearest = sorted(filter(None, by_name), key=remoteness)
        for keep_split in (True, False):
            for start, stop in zip((0, *_BATCHES), _BATCHES, strict=False):
                alike = [by_name[text] for text in nearest[start:stop]]
                if not alike or not len(pending):
                    break
                splits = found.split_k[places[pending]] if keep_split else np.ones_like(pending)
                rows, firsts = np.concatenate(alike), np.cumsum([0, *map(len, alike[:-1])])
                grid = np.broadcast_arrays(pending[:, None], rows, splits[:, None])
                which, tried, split = (each.ravel() for each in grid)
                runs = (judge.ranks(which, tried, split) == YES) & ~judge.unsafe(which, tried)
                # Whichever instance of the name MIOpen finds first must run.
                runs = np.logical_and.reduceat(runs.reshape(len(pending), -1), firsts, axis=1)
                done = runs.any(axis=1)
                found.split_k[places[pending[done]]] = splits[done]
                chosen = rows[firsts[runs.argmax(axis=1)[done]]]
                self._propose(places[pending[done]], chosen, NOT_MEASURED)
                pending = pending[~done]
            pending = pending[found.split_k[places[pending]] != 1]

    def _propose(self, entries: Array, rows: Array, basis: str) -> None:
        self.found.replacement[entries] = [self._name(row) for row in rows.tolist()]
        self.found.basis[entries] = basis

    def _name(self, row: int) -> str:
        """The type string on this GPU, where an XDL class may add `_WmmaPorted`."""
        usual = str(self._columns["type_string"][row])
        if self.gpu.wave_size == CDNA_WAVE or not usual:
            return usual
        if row not in self._names:
            instance = self.catalog[self.catalog.instances.index[row]]
            (self._names[row],) = class_of(instance).type_strings(
                [instance.args], self.gpu.wave_size
            )
        return self._names[row]
