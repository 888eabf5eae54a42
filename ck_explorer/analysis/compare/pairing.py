"""Which rows of two frames of timings are of one problem, and which name one kernel."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ck_explorer.io.errors import InputError, quoted
from ck_explorer.reflect.names.logged_name import MAX_NAME_LENGTH, read_name
from ck_explorer.timings import schema
from ck_explorer.timings.groups import (
    Codes,
    distinct,
    fastest_positions,
    first_rows,
    group_codes,
    problem_codes,
    usable,
)

# What a log tells of a problem that it does not state in full.
_OUTLINE = (
    *("operation", "direction", "data_type", "layout"),
    *("gemm_m", "gemm_n", "gemm_k", "flop", "bytes"),
)
_GPU = ("gpu", "cus")
TRAITS = (
    *("template", "tile", "specialization", "scheduler", "pipeline_version", "gemm_padding"),
    *("block_size", "ak1", "bk1", "warp_m", "warp_n", "repeat_m", "repeat_n"),
    *("vector_a", "vector_b", "vector_c", "groups_merged"),
)
Changes = Mapping[str, tuple[Any, Any]]


@dataclass(frozen=True)
class Side:
    """`codes` numbers the problems of both sides alike.

    For each such number, `best` has this side's fastest usable row and `any` its first, or -1.
    """

    rows: pd.DataFrame
    codes: Codes
    best: Codes
    any: Codes
    gpus: tuple[str, ...]


def _gpus(rows: pd.DataFrame) -> tuple[str, ...]:
    found = distinct(rows, _GPU)[0]
    labels = [each["gpu"] or "an unstated GPU" for each in found]
    return tuple(
        f"{label} ({each['cus']} CUs)" if labels.count(label) > 1 and each["cus"] else label
        for label, each in zip(labels, found, strict=True)
    )


def unstated(rows: pd.DataFrame) -> NDArray[np.bool_]:
    return (rows["problem"].isna() | (rows["problem"] == "")).to_numpy(dtype=bool)


def _codes(a: pd.DataFrame, b: pd.DataFrame, by_gpu: bool) -> Codes:
    names = ["problem", "includes_transposes", *(_GPU if by_gpu else ())]
    both = schema.concat([side[[*names, *_OUTLINE]] for side in (a, b)])
    vague = unstated(both)
    if not vague.any():
        return group_codes(both, names)
    # An outline stands for a problem only if neither side has two runs that fit it.
    outline = group_codes(both, [*names[1:], *_OUTLINE])
    side = np.arange(len(both)) >= len(a)
    runs = np.concatenate([problem_codes(a), problem_codes(b) + len(a)])
    seen = pd.DataFrame({"outline": outline, "side": side, "run": runs})[vague].drop_duplicates()
    shared = np.isin(outline, seen["outline"][seen.duplicated(["outline", "side"])])
    own = np.where(shared, -1 - runs, outline)
    stated = np.where(vague, -1, group_codes(both, names))
    keys = pd.DataFrame({"stated": stated, "own": np.where(vague, own, 0)})
    return group_codes(keys, ("stated", "own"))


def _side(rows: pd.DataFrame, codes: Codes, count: int) -> Side:
    best, first = np.full((2, count), -1, dtype=np.intp)
    good = np.flatnonzero(usable(rows))
    times = rows["time_ms"].to_numpy(dtype=float)
    fastest = good[fastest_positions(codes[good], times[good])]
    firsts = first_rows(pd.factorize(codes)[0])
    best[codes[fastest]], first[codes[firsts]] = fastest, firsts
    return Side(rows, codes, best, first, _gpus(rows))


def _example(name: str, side: Side) -> str:
    timed = side.best[side.best >= 0]
    if not len(timed):
        return f"{name} has no usable time: its rows failed, were unsupported or are flagged."
    row = side.rows.iloc[timed[0]]
    text = "one that its source does not state" if unstated(side.rows)[timed[0]] else row["problem"]
    return f"{name} has {len(timed):,} on {', '.join(side.gpus)}, such as {quoted(text)}."


def _nothing_in_common(a: Side, b: Side) -> InputError:
    hints = []
    kinds = [set(side.rows["includes_transposes"].dropna()) for side in (a, b)]
    if all(kinds) and kinds[0].isdisjoint(kinds[1]):
        hints.append("Only one side's times include layout transposes, so they cannot be compared.")
    if unstated(a.rows).any() or unstated(b.rows).any():
        hints.append("A ckProfiler log states its problem only if the command line is in it.")
    examples = _example("a", a), _example("b", b)
    return InputError(" ".join(("The runs have no timed problem in common.", *examples, *hints)))


def pair(a: pd.DataFrame, b: pd.DataFrame) -> tuple[Side, Side]:
    """Sides of one GPU each are matched by problem, and sides of several by problem and GPU."""
    gpus = {"a": _gpus(a), "b": _gpus(b)}
    for name, own in gpus.items():
        if not own:
            raise InputError(f"{name} has no rows, so the runs have no problem in common.")
    several = [name for name, own in gpus.items() if len(own) > 1]
    if len(several) == 1:
        name = several[0]
        raise InputError(
            f"{name} has timings of several GPUs ({', '.join(gpus[name])}), and the other side of "
            f"one. Select one, as in {name}[{name}['gpu'] == {quoted(gpus[name][0])}]."
        )
    codes = _codes(a, b, by_gpu=bool(several))
    count = codes.max() + 1
    sides = _side(a, codes[: len(a)], count), _side(b, codes[len(a) :], count)
    if not ((sides[0].best >= 0) & (sides[1].best >= 0)).any():
        raise _nothing_in_common(*sides)
    return sides


def is_same(a: str, b: str) -> bool:
    """CK's versions spell one instance in several ways. Other kernels have one name."""
    if a == b:
        return True
    if not (a.startswith("Device") and b.startswith("Device")):
        return False
    if max(len(a), len(b)) > MAX_NAME_LENGTH:
        return False
    first, second = read_name(a), read_name(b)
    return bool(first.template) and first.means(second) and second.means(first)


def _names(rows: pd.DataFrame) -> pd.DataFrame:
    joined = [name for name in TRAITS if name in rows]
    return rows[joined].assign(kernel=rows["kernel"].astype("string").fillna(""))


def _traits(row: Mapping[str, Any]) -> dict[str, Any]:
    name = row["kernel"]
    told = read_name(name).columns() if len(name) <= MAX_NAME_LENGTH else {}
    return told | {trait: value for trait, value in row.items() if value is not None}


def _changes(a: Mapping[str, Any], b: Mapping[str, Any]) -> Changes:
    known = (trait for trait in TRAITS if trait in a and trait in b)
    return {trait: (a[trait], b[trait]) for trait in known if a[trait] != b[trait]}


def differences(a: pd.DataFrame, b: pd.DataFrame) -> tuple[NDArray[np.bool_], list[Changes], Codes]:
    """Row by row: whether the kernel is the same, and the changed traits as codes into a list.

    Traits come from the names, and from the columns of `join` where a frame has them.
    """
    (first, in_a), (second, in_b) = (distinct(n, list(n.columns)) for n in map(_names, (a, b)))
    first, second = list(map(_traits, first)), list(map(_traits, second))
    pairs, codes = np.unique(in_a * len(second) + in_b, return_inverse=True)
    both = [(first[pair // len(second)], second[pair % len(second)]) for pair in pairs]
    same = [is_same(x["kernel"], y["kernel"]) for x, y in both]
    changes = [{} if alike else _changes(*pair) for alike, pair in zip(same, both, strict=True)]
    return np.array(same, dtype=bool)[codes], changes, codes
