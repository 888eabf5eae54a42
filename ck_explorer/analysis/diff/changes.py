"""The tables of a diff: instances, signatures and classes."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import overload

import pandas as pd

from ck_explorer.analysis.diff.losses import (
    availability_changes,
    coverage,
    given_problems,
    new_findings,
    states_its_build,
)
from ck_explorer.analysis.diff.pairing import Pair, Pairing, Side, pair_classes, pair_instances
from ck_explorer.analysis.diff.summary import (
    Section,
    answer,
    coverage_section,
    markdown,
    moved,
    sections,
)
from ck_explorer.catalog.availability import source_rows
from ck_explorer.catalog.catalog import Catalog, expect_catalog, library_of, stands_for
from ck_explorer.description.side_by_side import SideBySide, side_by_side
from ck_explorer.io.errors import InputError
from ck_explorer.io.files import PathLike
from ck_explorer.io.wording import counted, file_and_line
from ck_explorer.model.gpus import RDNA_WAVE, find_gpu
from ck_explorer.reflect.instance import Instance
from ck_explorer.reflect.kernel_class import KernelClass
from ck_explorer.rules.lint.rules import NOT_CHECKED

_SIGNATURE = [
    *("family", "direction", "spatial_dim", "data_type", "weight_type", "output_type"),
    *("compute_type", "input_layout", "weight_layout", "output_layout", "fused_op"),
]
_SHOWN = ["template", *_SIGNATURE, "specialization", "tile", "type_string"]


@dataclass(frozen=True, repr=False, eq=False)
class Diff:
    """The result of `diff` for two catalogues. It is false where they do not differ.

    Attributes
    ----------
    frame, unchanged : DataFrame
        The instances that were `added`, `removed` or `changed`, and all the others.
    lost_signatures : DataFrame
        The signatures with no instance left.
    classes : DataFrame
        The changes to classes and to their name formats.
    availability : DataFrame
        The instances of both that are now registered, built or offered otherwise.
    coverage : DataFrame
        For each of the given problems, the available instances that support it, before and after.
    findings : DataFrame
        The findings of `lint` that are new.

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> bool(ckx.diff(catalog := ckx.load_catalog().filter(spatial_dim=1), catalog))
    False
    """

    frame: pd.DataFrame
    unchanged: pd.DataFrame
    lost_signatures: pd.DataFrame
    classes: pd.DataFrame
    availability: pd.DataFrame
    coverage: pd.DataFrame
    findings: pd.DataFrame
    _title: str
    _releases: str
    _gpu: str
    #: What the comparison could not see.
    _cautions: tuple[Section, ...]
    #: Taken at once, since a user may edit the frames.
    _count: int = field(init=False)
    _summary: tuple[str, list[Section]] = field(init=False)

    def __post_init__(self) -> None:
        # A finding on an unchanged instance comes from a change to CK's headers.
        findings = self.findings[self.findings["rule"] != NOT_CHECKED]
        unchanged = findings[findings["id"].isin(self.unchanged["new_id"])]
        tables = self.frame, self.classes, self.availability, moved(self.coverage), unchanged
        object.__setattr__(self, "_count", sum(map(len, tables)))
        object.__setattr__(self, "_summary", self._summarized())

    def __len__(self) -> int:
        """The number of differences, so that a diff with none is false."""
        return self._count

    def __repr__(self) -> str:
        return answer(self._title, *self._summary, self._releases).text()

    def _repr_html_(self) -> str:
        return answer(self._title, *self._summary, self._releases).html()

    def _summarized(self) -> tuple[str, list[Section]]:
        counts = self.frame["status"].value_counts(sort=False).items()
        conclusion = (
            f"{counted(len(self.unchanged), 'instance')} with the same arguments "
            f"({self.unchanged['renamed'].sum():,} of them under a new name), "
            f"{', '.join(f'{count:,} {status}' for status, count in counts)}."
            if self
            else f"no difference in {counted(len(self.unchanged), 'instance')}."
        )
        tables = self.frame, self.availability, self.findings, self.lost_signatures, self.classes
        parts = [part for part in sections(*tables) if part.items]
        if len(self.coverage):
            parts.insert(0, coverage_section(self.coverage, self._gpu))
        return conclusion, [*self._cautions, *parts]


def markdown_of(result: Diff) -> str:
    return markdown(result._title, *result._summary)


def title_of(result: Diff) -> str:
    return result._title


@overload
def diff(
    old: Catalog | PathLike,
    new: Catalog | PathLike,
    *,
    problems: object = None,
    gpu: str | None = None,
) -> Diff: ...
@overload
def diff(old: Instance, new: Instance) -> SideBySide: ...
def diff(
    old: Catalog | PathLike | Instance,
    new: Catalog | PathLike | Instance,
    *,
    problems: object = None,
    gpu: str | None = None,
) -> Diff | SideBySide:
    """The differences between two catalogues, or two instances side by side.

    Parameters
    ----------
    old, new : Catalog or Instance
        A parameter that was renamed, or was added and has its default, makes no instance new.
    problems : Workload, or list of problems or commands, optional
        Those whose `coverage` is counted, with no split of K.
    gpu : str, optional
        Needed for `problems`. Lint uses it too, and otherwise a GPU that has the instance.

    Returns
    -------
    Diff, or for two instances a table of their parameters

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> old, new = (ckx.load_catalog(name).filter(spatial_dim=1) for name in ("2024-10", "2026-05"))
    >>> len(ckx.diff(old, old)), "parameter appended" in set(ckx.diff(old, new).classes["change"])
    (0, True)
    """
    if isinstance(old, Instance) and isinstance(new, Instance):
        if problems is not None or gpu is not None:
            raise InputError("problems= and gpu= are for two catalogues, not for two instances.")
        return side_by_side([old, new])
    if not all(isinstance(each, Catalog | str | os.PathLike) for each in (old, new)):
        raise InputError(
            "diff takes two catalogues, from ckx.load_catalog() or ckx.scan(), or two instances, "
            f"not {type(old).__name__} and {type(new).__name__}."
        )
    old, new = expect_catalog(old), expect_catalog(new)
    if problems is not None and gpu is None:
        raise InputError('Coverage is counted for one GPU. Give one, such as gpu="MI300X".')
    device = None if gpu is None else find_gpu(gpu)
    asked = {} if problems is None else given_problems(problems)
    before, after = _sides(old), _sides(new)
    pairings = pair_classes(list(before), list(after))
    pairs = {p: list(pair_instances(p, before[p.old], after[p.new])) for p in pairings}
    everything = [pair for some in pairs.values() for pair in some]
    changes = [
        *((c.name, "class removed", c.header) for c in before.keys() - {p.old for p in pairs}),
        *((c.name, "class added", c.header) for c in after.keys() - {p.new for p in pairs}),
        *((p.new.name, *change) for p in pairs for change in p.changes()),
        *((p.new.name, *change) for p in pairs for change in _name_format(p, before[p.old])),
    ]
    frame, ids = _frame(old, new, everything), {pair.old: pair.new for pair in everything}
    # The same arguments can get other findings only where the class's source says otherwise.
    suspects = set(frame["new_id"].dropna())
    suspects.update(pair.new for p in pairs if not p.builds_alike for pair in pairs[p])
    return Diff(
        frame,
        _unchanged(old, new, [pair for pair in everything if not pair.differences]),
        _lost_signatures(old, new),
        pd.DataFrame(sorted(changes), columns=["template", "change", "detail"]),
        availability_changes(old, new, ids),
        coverage(old, new, asked, device),
        new_findings(old, new, ids, suspects, device),
        f"{old.name} -> {new.name}",
        stands_for((old, new)),
        device.name if device else "",
        tuple(_cautions(old, new)),
    )


def _cautions(old: Catalog, new: Catalog) -> Iterator[Section]:
    if not (states_its_build(old) and states_its_build(new)):
        yield Section("Availability is not compared, since a binary does not state it", [])
    known = set(zip(old.skipped["file"], old.skipped["reason"], strict=True))
    rows = new.skipped[["file", "line", "reason"]].itertuples(index=False)
    new_rows = (row for row in rows if (row[0], row[2]) not in known)
    if items := [(file_and_line(file, line), why) for file, line, why in new_rows]:
        places = counted(len(items), "place")
        yield Section(
            f"{places} newly unreadable, whose instances are missing or look removed", items
        )


def _sides(catalog: Catalog) -> dict[KernelClass, Side]:
    kinds = pd.util.hash_pandas_object(
        catalog.instances[[*_SIGNATURE, "specialization"]], index=False
    )
    return {
        kernel_class: Side(ids.tolist(), arguments, kinds.loc[ids].tolist())
        for kernel_class, ids, arguments in library_of(catalog).groups(catalog.instances.index)
    }


def _name_format(pairing: Pairing, old: Side) -> Iterator[tuple[str, str]]:
    """The old instances' names by both formats, and an example if any differs."""
    if pairing.prints_alike:
        return
    rows = list(map(tuple, old.arguments.tolist()))
    added = [pairing.new.parameters[j] for j in pairing.added]
    moved = []
    for row in rows:
        params = {pairing.new.names[j]: row[i] for i, j in pairing.shared}
        for parameter in added:
            params[parameter.name] = pairing.new.default(parameter, params)
        moved.append(tuple(params[name] for name in pairing.new.names))
    for wave_size, where in ((0, ""), (RDNA_WAVE, " on RDNA")):
        before = pairing.old.type_strings(rows, wave_size)
        after = pairing.new.type_strings(moved, wave_size)
        if example := next(((a, b) for a, b in zip(before, after, strict=True) if a != b), None):
            yield f"name format{where}", " -> ".join(example)
            return


def _frame(old: Catalog, new: Catalog, pairs: list[Pair]) -> pd.DataFrame:
    changed = [pair for pair in pairs if pair.differences]
    removed = old.instances.drop(index=[pair.old for pair in pairs])
    added = new.instances.drop(index=[pair.new for pair in pairs])
    parts = [
        removed[_SHOWN].assign(status="removed", old_id=removed.index),
        new.instances.loc[[pair.new for pair in changed], _SHOWN].assign(
            status="changed",
            old_id=[pair.old for pair in changed],
            new_id=[pair.new for pair in changed],
            differences=["; ".join(pair.differences) for pair in changed],
        ),
        added[_SHOWN].assign(status="added", new_id=added.index),
    ]
    names = ["status", "old_id", "new_id", "differences", *_SHOWN]
    texts = [part.reindex(columns=names).astype("string") for part in parts]
    types = dict.fromkeys(_SHOWN, "category") | {"spatial_dim": "Int64"}
    frame = pd.concat(texts, ignore_index=True).astype(types).fillna({"differences": ""})
    is_gone = frame["new_id"].isna()
    was, now = (source_rows(c).reindex(frame[f"{n}_id"]) for c, n in ((old, "old"), (new, "new")))
    frame[["file", "line"]] = now.set_axis(frame.index).mask(
        is_gone, was.set_axis(frame.index), axis=0
    )
    return frame.astype({"status": pd.CategoricalDtype(["removed", "changed", "added"])})


def _unchanged(old: Catalog, new: Catalog, pairs: list[Pair]) -> pd.DataFrame:
    ids = [pair.old for pair in pairs], [pair.new for pair in pairs]
    before, after = (
        catalog.instances.loc[own, "type_string"].astype("string").fillna("").to_numpy()
        for catalog, own in zip((old, new), ids, strict=True)
    )
    return pd.DataFrame({"old_id": ids[0], "new_id": ids[1], "renamed": before != after})


def _lost_signatures(old: Catalog, new: Catalog) -> pd.DataFrame:
    before, after = (
        catalog.instances[_SIGNATURE].astype("string").fillna("").value_counts(sort=False)
        for catalog in (old, new)
    )
    lost = before[~before.index.isin(after.index)].rename("instances").reset_index()
    return lost.replace("", pd.NA).astype({"spatial_dim": "Int64"})
