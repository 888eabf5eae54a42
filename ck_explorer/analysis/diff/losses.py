"""What a change means for users: availability, coverage of their problems, and lint findings."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ck_explorer.catalog.availability import availability, available, source_rows
from ck_explorer.catalog.catalog import Catalog, registration_rows, subset
from ck_explorer.formats.problem_text import parse_problems
from ck_explorer.io.errors import InputError, quoted
from ck_explorer.io.wording import counted
from ck_explorer.model.gpus import Gpu
from ck_explorer.model.problems import Problem
from ck_explorer.rules.lint.report import lint
from ck_explorer.rules.support.verdicts import candidate_rows, judge

KINDS = ("lost", "gained", "registration")
MOST_PROBLEMS = 10_000
#: With no GPU given, an instance is linted for the first of these that has it.
_LINTED_FOR = ("gfx942", "gfx950", "gfx1201", "gfx1100")


class _Registration(NamedTuple):
    file: str
    function: str
    devices: str
    built_for: str
    offered: bool

    def targets(self, *columns: str) -> set[str]:
        """The architectures that all these columns list."""
        return set.intersection(*(set(getattr(self, c).split(",")) - {""} for c in columns))


_Registrations = tuple[_Registration, ...]


def states_its_build(catalog: Catalog) -> bool:
    """A scan of a binary does not say which factory offers an instance, or which row wrote it."""
    return not catalog.registrations[["offered", "function"]].isna().any(axis=None)


def _digests(catalog: Catalog, ids: Iterable[str]) -> NDArray[np.uint64]:
    """For each id, one number that is equal for equal registrations in any order."""
    rows = pd.util.hash_pandas_object(
        catalog.registrations[list(_Registration._fields)], index=False
    )
    sums = np.zeros(len(catalog), dtype=np.uint64)
    np.add.at(sums, registration_rows(catalog), rows.to_numpy())
    return sums[catalog.instances.index.get_indexer(pd.Index(list(ids)))]


def _by_id(catalog: Catalog, ids: Iterable[str]) -> dict[str, _Registrations]:
    rows = catalog.registrations[catalog.registrations["id"].isin(list(ids))]
    found = defaultdict(list)
    for key, *row in zip(*(rows[c].tolist() for c in ("id", *_Registration._fields)), strict=True):
        found[key].append(_Registration(*row))
    return {key: tuple(sorted(own)) for key, own in found.items()}


def _usable(rows: _Registrations) -> set[str]:
    return {arch for row in rows if row.offered for arch in row.targets("devices", "built_for")}


def _lacking(rows: _Registrations, having: _Registrations, archs: set[str]) -> str:
    """What keeps these registrations from the architectures that the other side has."""
    serving = {(r.file, r.function) for r in having if _usable((r,)) & archs}
    own = [row for row in rows if (row.file, row.function) in serving]
    if not own:
        return f"not registered by {min(serving)[1]}"
    row = own[0]
    if not row.targets("devices") & archs:
        return f"{row.function} does not register it"
    if not row.targets("built_for") & archs:
        return f"CMake does not build {row.file.rpartition('/')[2]}"
    return f"no factory calls {row.function}"


def _change(before: _Registrations, after: _Registrations) -> tuple[str, str]:
    """The kind of change, and its words."""
    had, has = _usable(before), _usable(after)

    def where(archs: set[str]) -> str:
        return "" if archs == had | has else f" on {', '.join(sorted(archs))}"

    lost, gained = had - has, has - had
    words = [f"no longer available{where(lost)}: {_lacking(after, before, lost)}"] if lost else []
    if gained:
        words.append(f"now available{where(gained)}; before, {_lacking(before, after, gained)}")
    if words:
        return KINDS[not lost], "; ".join(words)
    places = [[f"{r.function} in {r.file.rpartition('/')[2]}" for r in s] for s in (before, after)]
    gone, come = (sorted(set(a) - set(b)) for a, b in (places, places[::-1]))
    words = [f"no longer registered by {', '.join(gone)}"] * bool(gone)
    words += [f"now registered by {', '.join(come)}"] * bool(come)
    if not words and len(before) != len(after):
        words = [f"registered {counted(len(after), 'time')}, not {len(before):,}"]
    if not words:
        row = (
            next(row for row in after if row not in before)
            if set(after) - set(before)
            else after[0]
        )
        words = [f"{row.function} has another folder, CMake line, factory call or device test"]
    return KINDS[2], "; ".join(words)


def availability_changes(old: Catalog, new: Catalog, pairs: Mapping[str, str]) -> pd.DataFrame:
    """The instances of both catalogues that are registered, built or offered otherwise."""
    rows = []
    if states_its_build(old) and states_its_build(new):
        differs = _digests(old, pairs) != _digests(new, pairs.values())
        pairs = dict(compress(pairs.items(), differs))
        before, after = _by_id(old, pairs), _by_id(new, pairs.values())
        known: dict[tuple[_Registrations, _Registrations], tuple[str, str]] = {}
        for old_id, new_id in pairs.items():
            if (sides := (before[old_id], after[new_id]))[0] != sides[1]:
                if sides not in known:
                    known[sides] = _change(*sides)
                rows.append((old_id, new_id, *known[sides]))
    frame = pd.DataFrame(rows, columns=["id", "new_id", "kind", "change"], dtype="string")
    frame = frame.astype({"kind": pd.CategoricalDtype(list(KINDS))})
    frame = frame.join(source_rows(new), on="new_id")
    return frame.sort_values(["kind", "file", "line"], kind="stable", ignore_index=True)


def given_problems(problems: object) -> dict[str, Problem]:
    """The distinct problems of a workload, a frame or a list, by their text."""
    table = getattr(problems, "layers", problems)
    if isinstance(table, pd.DataFrame) and "problem" in table:
        items: object = table["problem"].dropna()
    else:
        items = [problems] if isinstance(problems, str | Problem) else problems
    if not isinstance(items, Iterable) or isinstance(items, pd.DataFrame | bytes):
        raise InputError(
            f"problems is {quoted(problems)}. Give a workload, or a list of problems or commands."
        )
    found: dict[str, Problem] = {}
    seen = set()
    for item in items:
        if isinstance(item, str) and item in seen:
            continue
        parsed = parse_problems(item)
        seen.add(item)
        # A workload's own text stays, so that its layers can be joined on it.
        own = isinstance(table, pd.DataFrame) and len(parsed) == 1
        found |= {str(item if own else problem): problem for problem in parsed}
        if len(found) > MOST_PROBLEMS:
            raise InputError(f"A diff takes at most {MOST_PROBLEMS:,} distinct problems.")
    return found


def _counts(catalog: Catalog, problems: list[Problem], gpu: Gpu) -> tuple[list[int], list[int]]:
    """For each problem, the available instances that support it, and those that may."""
    stated = availability(catalog, gpu.arch)
    sure, possible = (stated.to_numpy(dtype=bool, na_value=value) for value in (False, True))
    own = [rows[possible[rows]] for rows in (candidate_rows(catalog, p) for p in problems)]
    which, rows = np.repeat(np.arange(len(own)), list(map(len, own))), np.concatenate(own)
    verdicts = judge(catalog, problems, which, rows, gpu)["verdict"]
    runs = (verdicts == "yes").to_numpy() & sure[rows]
    undecided = (verdicts != "no").to_numpy() & ~runs
    first, second = (np.bincount(which[m], minlength=len(own)).tolist() for m in (runs, undecided))
    return first, second


def coverage(
    old: Catalog, new: Catalog, problems: Mapping[str, Problem], gpu: Gpu | None
) -> pd.DataFrame:
    (before, undecided_before), (after, undecided_after) = (
        _counts(catalog, list(problems.values()), gpu) if gpu and problems else ([], [])
        for catalog in (old, new)
    )
    counts = {"before": before, "after": after}
    counts |= {"undecided_before": undecided_before, "undecided_after": undecided_after}
    frame = pd.DataFrame(counts, dtype="int64")
    frame.insert(0, "problem", pd.Series(list(problems), dtype="string"))
    return frame


def new_findings(
    old: Catalog, new: Catalog, pairs: Mapping[str, str], suspects: set[str], gpu: Gpu | None
) -> pd.DataFrame:
    """The findings on the `suspects` of the new catalogue that their earlier forms did not have."""
    left = new.instances.index.isin(suspects)
    parts: list[pd.DataFrame] = []
    earlier = {new_id: old_id for old_id, new_id in pairs.items()}
    plan = {gpu.arch: left} if gpu else {}
    for arch in () if gpu else _LINTED_FOR:
        plan[arch] = left & available(new, arch).to_numpy()
        left = left & ~plan[arch]
    if not gpu:
        plan[_LINTED_FOR[0]] |= left
    for arch, chosen in plan.items():
        if parts and not chosen.any():
            continue
        after = lint(subset(new, chosen), arch)
        former = after["id"].map(earlier)
        before = lint(subset(old, old.instances.index.isin(former.dropna())), arch)
        known = set(zip(before["id"], before["rule"], strict=True))
        is_new = [key not in known for key in zip(former, after["rule"], strict=True)]
        parts.append(
            after[np.array(is_new, dtype=bool)].assign(gpu=arch).astype({"rule": "string"})
        )
    frame = pd.concat(parts).astype({"rule": "category", "gpu": "string"})
    frame.attrs = {}
    return frame.sort_values("severity", kind="stable", ignore_index=True)
