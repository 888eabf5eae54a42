"""`gaps`: the problems that CK loses, grouped by signature and the rival's tile."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from ck_explorer.analysis.gaps.proposals import Wanted, any_linted, propose
from ck_explorer.analysis.gaps.retiling import Tile
from ck_explorer.analysis.profiler_commands import profiler_command
from ck_explorer.analysis.rivals import against_rivals, data_age, rivals_sentence, times
from ck_explorer.catalog.availability import available, scanned_as
from ck_explorer.catalog.catalog import Catalog, expect_catalog, title_of
from ck_explorer.formats.problem_text import parse_problem
from ck_explorer.io.errors import InputError
from ck_explorer.io.files import PathLike
from ck_explorer.io.wording import counted
from ck_explorer.model.gpus import Gpu, find_gpu
from ck_explorer.model.problem_fields import ELEMENT_BYTES
from ck_explorer.model.problems import ConvProblem, Problem
from ck_explorer.report.answer import Answer, Column, Part, Table, first_of, summarized
from ck_explorer.rules.cautions import why_undecided
from ck_explorer.rules.support import candidate_rows, judge
from ck_explorer.timings.catalog_join import SIGNATURE_COLUMNS, Joiner, row_signature
from ck_explorer.timings.groups import Codes, distinct, group_codes
from ck_explorer.timings.readers.own_table import conform

_SIGNATURE = ("direction", "spatial_dim", "data_type", "compute_type", "layout")
_COLUMNS = {
    **{"gpu": "string", "direction": "string", "spatial_dim": "Int64", "data_type": "string"},
    **{"compute_type": "string", "layout": "string", "rival_tile": "string", "problems": "int64"},
    **{"slowdown": "float64", "lost_ms": "float64", "rival": "string", "ck_tile": "string"},
    **{"ck_kernel": "string", "tile_missing": "boolean", "differences": "string"},
    **{"problem": "string", "command": "string", "proposal": "string"},
}
# A load of 16 bytes is the widest. Padding counts where it wastes this much more than the rival's.
_NARROW_BYTES, _MORE_WASTE = 8, 0.1
# A difference is named where this share of a group's problems has it.
_COMMON = 0.25
_UNDECIDED = "none is proposed, since support for the example is undecided"
_UNLINTED = "none is proposed, since lint has no rules for the XDL classes that run it"
_MOST_LISTED = 10
_GROUPS = (
    Column("Signature, rival and differences", "prose", "- {}."),
    Column("", "prose", " {}", under=True),
    Column("Problems", "number", "\n    Problems: {},"),
    Column("Median slowdown", "number", " a median {} slower"),
    Column("CK's usual tile", "word", ", where CK mostly ran {}"),
)


def _tile(text: object) -> Tile | None:
    sizes = [int(size) for size in str(text).split("x") if size.isdecimal() and len(size) < 5]
    return (sizes[0], sizes[1], sizes[2]) if len(sizes) == 3 and all(sizes) else None


def _differences(rows: pd.DataFrame) -> dict[str, Any]:
    """For each phrase, the problems of which it is known to hold."""

    def numbers(name: str) -> Any:
        return rows[name].to_numpy(dtype=float, na_value=np.nan)

    def spread(name: str, value: Any) -> Any:
        found, codes = distinct(rows, [name])
        return np.array([value(each[name]) for each in found], dtype=float)[codes]

    tiles = spread("rival_tile", lambda text: _tile(text) or (np.nan,) * 3).T
    m, n = numbers("gemm_m"), numbers("gemm_n")
    theirs = m / (np.ceil(m / tiles[0]) * tiles[0]) * n / (np.ceil(n / tiles[1]) * tiles[1])
    ours = (1 - numbers("waste_m")) * (1 - numbers("waste_n"))
    loads = np.fmin(numbers("vector_a"), numbers("vector_b"))
    loads *= spread("data_type", lambda name: ELEMENT_BYTES.get(name, np.nan))
    # MIOpen writes no split-K where CK does not split.
    splits, rival_splits = rows["split_k"].fillna(1).to_numpy(int) != 1, numbers("rival_splits_k")
    return {
        "only the rival splits K": ~splits & (rival_splits == 1),
        "only CK splits K": splits & (rival_splits == 0),
        "CK's tile wastes more on padding": theirs - ours >= _MORE_WASTE,
        f"CK loads vectors of under {_NARROW_BYTES} bytes": loads < _NARROW_BYTES,
        "CK has fewer workgroups than the GPU has CUs": numbers("workgroups") < numbers("cus"),
    }


def _usual(column: "pd.Series[Any]", groups: Codes) -> list[Any]:
    """Each group's most frequent value."""
    codes, values = pd.factorize(column)
    known, size = codes >= 0, len(values) + 1
    pairs, counts = np.unique(groups[known] * size + codes[known], return_counts=True)
    usual = np.full(groups.max() + 1, -1)
    # Of two that fall on one group, the later stays.
    pairs = pairs[np.argsort(counts, kind="stable")]
    usual[pairs // size] = pairs % size
    return list(np.array([*values, None], dtype=object)[usual])


def _groups(lost: pd.DataFrame) -> list[dict[str, Any]]:
    """A record a group. Those of its keys that are no columns are for the later steps."""
    stated, kinds = distinct(lost, SIGNATURE_COLUMNS)
    signatures = [row_signature(each) for each in stated]
    numbers = np.array([signatures.index(each) for each in signatures])[kinds]
    keys = lost[["gpu", "cus", "rival_tile"]].assign(signature=numbers)
    groups = group_codes(keys, list(keys.columns))
    sizes, slowdown = np.bincount(groups), 1 / lost["rival_ratio"].to_numpy()
    medians = pd.Series(slowdown).groupby(groups).median().to_numpy()
    # The example is nearest to the median, among those that are stated and have no transposes.
    transposed = lost["includes_transposes"].to_numpy(dtype=bool, na_value=False)
    unstated = (lost["problem"] == "").to_numpy(dtype=bool, na_value=True)
    order = np.lexsort((np.abs(np.log(slowdown / medians[groups])), transposed, unstated, groups))
    examples = order[np.cumsum(sizes) - sizes]
    shown, codes = distinct(
        lost.iloc[examples], ("gpu", "arch", "rival_tile", "problem", "template")
    )
    counts = {text: np.bincount(groups, rows) for text, rows in _differences(lost).items()}
    counts["the times include transposes"] = np.bincount(groups, transposed)
    columns: dict[str, Any] = {
        "problems": sizes,
        "slowdown": medians,
        "lost_ms": np.bincount(groups, lost["time_ms"] - lost["rival_ms"]),
        "rival": _usual(lost["rival"], groups),
        "ck_tile": _usual(lost["tile"], groups),
        "ck_kernel": _usual(lost["kernel"], groups),
    }
    return [
        {
            **shown[codes[at]],
            **{name: getattr(signatures[numbers[row]], name) for name in _SIGNATURE},
            **{name: values[at] for name, values in columns.items()},
            "phrases": [
                f"{text} (on {int(count[at]):,})"
                for text, count in counts.items()
                if count[at] >= _COMMON * sizes[at]
            ],
        }
        for at, row in enumerate(examples)
    ]


def _command(problem: Problem, catalog: Catalog) -> str:
    """MIOpenDriver's, since it times the rival too."""
    with suppress(InputError):
        if isinstance(problem, ConvProblem):
            return problem.to_miopen_driver()
    with suppress(InputError):
        return profiler_command(problem, catalog)
    return ""


def _gpu(record: dict[str, Any]) -> Gpu | None:
    for name in filter(None, (record["gpu"], record["arch"])):
        with suppress(InputError):
            return find_gpu(name)
    return None


def _settle_tiles(records: Sequence[dict[str, Any]], catalog: Catalog, gpu: Gpu) -> None:
    """Says whether CK has each group's tile on this GPU, and proposes an instance where not."""
    offered = available(catalog, gpu.arch).to_numpy()
    tiles = catalog.instances["tile"].to_numpy(dtype=object)
    layouts = catalog.instances["input_layout"].to_numpy(dtype=object, na_value="")
    rows = []
    for record in records:
        own = candidate_rows(catalog, record["example"])
        # The older convolutions with no groups have a layout, and so a signature, of their own.
        grouped = (layouts[own] == record["layout"]) | (record["direction"] is None)
        rows.append(own[offered[own] & grouped])
    holders = [own[tiles[own] == r["rival_tile"]] for own, r in zip(rows, records, strict=True)]
    asked = [same if len(same) else own for same, own in zip(holders, rows, strict=True)]
    which = np.repeat(np.arange(len(asked)), [len(each) for each in asked])
    problems = [each["example"] for each in records]
    verdicts = judge(catalog, problems, which, np.concatenate(asked), gpu)["verdict"]
    ends = np.cumsum([len(each) for each in asked])[:-1]
    runs, refuses = (np.split((verdicts == word).to_numpy(), ends) for word in ("yes", "no"))
    wanted, is_known = {}, scanned_as(catalog, gpu.arch)
    for at, (record, same) in enumerate(zip(records, holders, strict=True)):
        record["tile_missing"] = None if len(same) and not is_known else not len(same)
        if len(same) and refuses[at].all():
            record["phrases"].insert(0, "no instance with this tile supports the example")
        elif not len(same):
            lacks = "this tile" if len(rows[at]) else "this signature"
            record["phrases"].insert(0, f"CK has no instance with {lacks}")
            bases = asked[at][runs[at]]
            wanted[at] = Wanted(record["example"], record["tile"], bases, record["template"])
    proposals = propose(wanted, catalog, gpu) if wanted else {}
    for at in wanted:
        if at in proposals:
            records[at]["proposal"] = proposals[at].cpp(gpu)
        elif not runs[at].any() and not refuses[at].all():
            records[at]["phrases"].insert(1, _UNDECIDED)
        elif len(wanted[at].bases) and not any_linted(catalog, wanted[at].bases):
            records[at]["phrases"].insert(1, _UNLINTED)
        else:
            records[at]["phrases"].insert(1, "none was found that lints clean and runs the example")


def _group(row: Any) -> tuple[str, ...]:
    signature = (row.gpu, row.spatial_dim and f"{row.spatial_dim}-D", row.direction)
    computed = row.compute_type != "default" and row.compute_type
    words = " ".join(map(str, filter(None, (*signature, row.data_type, computed))))
    rival = f"a tile of {row.rival_tile}" if row.rival_tile else row.rival or "a rival"
    said = row.differences + " There is a proposal." * bool(row.proposal)
    figures = f"{row.problems:,}", times(row.slowdown)
    return f"{words.replace('_', ' ')}, against {rival}", said, *figures, row.ck_tile


def _summary(frame: pd.DataFrame, rows: pd.DataFrame, catalog: Catalog) -> Answer:
    parts: list[Part] = [f"CK {title_of(catalog)} against MIOpen's other solvers."]
    if rows.empty:
        parts.append("Only a MIOpen find-db, read with its perf-db, has their times.")
    else:
        parts.append(data_age(rows["source"].unique()))
    if len(frame):
        missing = frame[frame["tile_missing"].fillna(False)]
        texts = {
            name: "string" for name, dtype in _COLUMNS.items() if dtype in ("Int64", "boolean")
        }
        largest = frame.nlargest(_MOST_LISTED, "problems").astype(texts).fillna("")
        listed, rest = [*map(_group, largest.itertuples())], first_of(_MOST_LISTED, len(frame))
        parts += [
            f"The losses fall into {counted(len(frame), 'group')}. In {len(missing):,}, with "
            f"{counted(int(missing['problems'].sum()), 'problem')}, this CK lacks the rival's "
            f"tile; {(frame['proposal'] != '').sum():,} have a proposal, which is not measured.",
            why_undecided(catalog) * bool(frame["differences"].str.contains(_UNDECIDED).any()),
            "For proposals, pass the nearest bundled catalogue."
            * bool(frame["differences"].str.contains(_UNLINTED).any()),
            Table("The groups with the most problems", _GROUPS, listed, rest),
        ]
    return Answer(rivals_sentence(rows), parts)


def gaps(timings: pd.DataFrame, catalog: Catalog | PathLike) -> pd.DataFrame:
    """The problems on which another solver beats CK, by signature and rival tile, worst first.

    Parameters
    ----------
    timings : DataFrame
        With rivals, as from a MIOpen find-db. CK's fastest row stands for a problem.
    catalog : Catalog, str or path
        The CK whose tiles count, and from which instances are proposed.

    Returns
    -------
    DataFrame
        A row for each GPU, signature and `rival_tile`: the number of `problems`, their median
        `slowdown`, what CK ran most (`ck_tile`, `ck_kernel`), the `differences`, and an example
        (`problem`, `command`). Where `tile_missing`, `proposal` is C++ for an instance with that
        tile, which is not measured. `attrs["summary"]` has the conclusion in words.

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> system = ckx.load_timings().query("source == 'MIOpen system database'")
    >>> found = ckx.gaps(system, ckx.load_catalog("2024-10"))
    >>> int(found["problems"].sum())
    2782
    """
    timings, catalog = conform(timings), expect_catalog(catalog)
    rows = against_rivals(timings)
    lost = rows[rows["rival_ratio"] < 1]
    records = _groups(Joiner(catalog).join(lost)) if len(lost) else []
    by_gpu: defaultdict[Gpu, list[dict[str, Any]]] = defaultdict(list)
    for record in records:
        record |= {"command": "", "proposal": "", "tile": _tile(record["rival_tile"])}
        if record["problem"]:
            record["example"] = parse_problem(record["problem"])
            record["command"] = _command(record["example"], catalog)
            if record["tile"] and (gpu := _gpu(record)):
                by_gpu[gpu].append(record)
    for gpu, own in by_gpu.items():
        _settle_tiles(own, catalog, gpu)
    for record in records:
        text = "; ".join(record["phrases"])
        record["differences"] = text and f"{text[0].upper()}{text[1:]}."
    frame = pd.DataFrame(
        {name: pd.Series([r.get(name) for r in records], dtype=t) for name, t in _COLUMNS.items()}
    ).sort_values("slowdown", ascending=False, kind="stable", ignore_index=True)
    return summarized(frame, _summary(frame, rows, catalog))
