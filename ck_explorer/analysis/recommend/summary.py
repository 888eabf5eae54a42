"""A recommendation in words, and the commands that would settle it."""

from collections.abc import Iterator, Mapping
from math import isnan, isqrt
from typing import Any

import pandas as pd

from ck_explorer.analysis.aiter import tuned_names, verdicts_by_name
from ck_explorer.analysis.profiler_commands import profiler_command, records_profiler
from ck_explorer.analysis.recommend.learning import Models, relation
from ck_explorer.analysis.recommend.pool import Pool
from ck_explorer.catalog.aiter_kernels import is_aiter
from ck_explorer.catalog.availability import available
from ck_explorer.catalog.catalog import Catalog, library_of, title_of
from ck_explorer.formats.aiter import Family, family_of_problem, tuner_command, untuned_csv
from ck_explorer.io.errors import InputError
from ck_explorer.io.wording import counted, percent
from ck_explorer.model.gpus import Gpu
from ck_explorer.model.problems import ConvProblem, GemmProblem, Problem
from ck_explorer.report.answer import Answer, Column, Part, Table
from ck_explorer.rules.cautions import cautions, why_undecided
from ck_explorer.rules.support import candidate_rows, judge

# A size this many times beyond all that were measured deserves a warning.
_FAR = 4
# So do fewer related problems than this.
_FEW = 200
_KERNELS = (
    Column("", "number", "{}."),
    Column("Basis", "status"),
    Column("Kernel", "code", " {}"),
    Column("", "prose", "\n   {}", under=True),
)


def similar_count(problems: int) -> int:
    """How many of the related problems count as the most similar."""
    return min(problems, max(isqrt(problems), 10), 100)


def _result(timed: Mapping[str, Any], problem: "pd.Series[Any]", verb: str = "") -> str:
    if isnan(timed["time_ms"]):
        return "won, with a flagged time"
    return (
        f"{verb}{timed['time_ms']:.4g} ms"
        + f" with split-K {timed['split_k']}" * int(timed["split_k"] != 1)
        + " as its twin" * bool(timed["is_twin"])
        + " including transposes" * bool(problem["includes_transposes"])
        + (
            f", {percent(timed['loss'])} behind the best in CK"
            if timed["loss"]
            else ", the best in CK"
        )
    )


def measurement(timed: Mapping[str, Any], problem: "pd.Series[Any]") -> str:
    return f"Measured on this very problem: {_result(timed, problem)}."


def evidence(
    close: int,
    wins: int,
    related: int,
    timed: Mapping[str, Any],
    other: "pd.Series[Any]",
    where: str,
    has_twin: bool,
) -> str:
    """`where` is the GPU of the timings, if it is not the one that was asked about."""
    shape = "x".join(str(other[f"gemm_{axis}"]) for axis in "mnk")
    start = (
        f"Not measured on this GPU. On {where}, won"
        if where
        else "Not measured on this problem. Won"
    )
    return (
        f"{start} {close} of the {similar_count(related)} most similar, and {wins:,} of all "
        f"{related:,} related{', counting its twin' * bool(has_twin)}. "
        f"On {other['problem']} (GEMM {shape}) it {_result(timed, other, 'took ')}."
    )


def _kind(problem: Problem) -> str:
    if isinstance(problem, ConvProblem):
        what = f"{problem.direction.replace('_', ' ')} convolution"
    else:
        what = (
            f"{'batched ' * (problem.batch > 1)}{problem.variant or 'plain'} {problem.layout} GEMM"
        )
    computed = f" computed in {problem.compute_type}" * bool(problem.compute_type)
    return f"{what} in {problem.data_type}{computed}"


def _no_timings(problem: Problem, models: Models, catalog: Catalog, gpu: Gpu) -> Iterator[str]:
    if outside := models.outside[relation(problem)]:
        yield (
            f"No related timings name an instance of the catalogue {catalog.name}: it holds none "
            f"of the kernels that were timed on {counted(outside, 'related problem')}."
        )
    elif models.rows:
        yield f"No related timings: none on {gpu.name} is of a {_kind(problem)}, or a type as wide."
    else:
        others = ", ".join(name or "an unstated GPU" for name in models.gpus)
        yield f"No related timings: none is of {gpu.name}, nor of this kind on another {gpu.arch}."
        if others:
            yield f"They are of {others}."
    if None in models.gpus:
        yield "For a log that names no GPU, give it with read_timings(..., gpu=...)."
    if models.unstated:
        yield f"Not used, for lack of a stated problem: {counted(models.unstated, 'row')}."


def _aiter_family(problem: Problem, catalog: Catalog) -> Family | None:
    return family_of_problem(problem) if is_aiter(library_of(catalog)) else None


def _supporters(problem: Problem, catalog: Catalog, gpu: Gpu) -> str:
    if family := _aiter_family(problem, catalog):
        names = tuned_names(catalog, family)
        runs = (verdicts_by_name(catalog, problem, gpu, names)["verdict"] == "yes").sum()
        return f"Of aiter's {len(names):,} classic {family.prefix} kernels, {runs:,} support it."
    rows = candidate_rows(catalog, problem)
    rows = rows[available(catalog, gpu.arch).to_numpy()[rows]]
    verdicts = judge(catalog, [problem], 0, rows, gpu)["verdict"].value_counts()
    undecided = f", and {verdicts['unknown']:,} are undecided" * bool(verdicts["unknown"])
    advice = why_undecided(catalog) if undecided else "See ckx.support."
    return f"Available instances that support it: {verdicts['yes']:,}{undecided}. {advice}"


def _cautions(problem: Problem, pool: Pool) -> Iterator[str]:
    known = pool.problems
    if len(known) < _FEW:
        yield f"Caution: this rests on only {counted(len(known), 'related problem')}."
    if not (known["data_type"] == str(problem.data_type)).any():
        types = ", ".join(map(str, known["data_type"].unique()))
        yield f"Caution: nothing related was measured in {problem.data_type}, only in {types}."
    for axis, size in zip("mnk", problem.gemm_shape, strict=True):
        low, high = int(known[f"gemm_{axis}"].min()), int(known[f"gemm_{axis}"].max())
        if not low / _FAR <= size <= high * _FAR:
            yield (
                f"Caution: GEMM {axis.upper()} is {size:,}, far from the {low:,} to {high:,} that "
                "were measured."
            )


def _listing(title: str, lines: list[str]) -> Table:
    return Table(title, [Column("", "code", "  {}")], [[line] for line in lines])


def _commands(frame: pd.DataFrame, problem: Problem, catalog: Catalog, gpu: Gpu) -> Iterator[Part]:
    if isinstance(problem, GemmProblem) and (family := _aiter_family(problem, catalog)):
        title = f"To settle it, save this as {family.untuned}.csv in aiter's checkout"
        yield _listing(title, untuned_csv([problem], gpu.arch).splitlines())
        yield _listing("Then run its tuner, which tries every kernel", [tuner_command(family)])
        return
    commands = [text for text in frame["command"].unique() if text]
    try:
        commands = commands or [profiler_command(problem, catalog)]
    except InputError as error:
        yield f"There is no ckProfiler command for it. {error}"
        return
    yield _listing("To settle it, run", commands)
    if not records_profiler(catalog):
        yield "The catalogue does not record its ckProfiler. An older one may take other arguments."
    if others := [str(rank) for rank, text in enumerate(frame["command"], start=1) if not text]:
        yield f"That does not time number {', '.join(others)}: no command is known."


def write(
    frame: pd.DataFrame,
    problem: Problem,
    models: Models,
    pool: Pool | None,
    catalog: Catalog,
    gpu: Gpu,
    rival: str,
) -> Answer:
    shape = "x".join(map(str, problem.gemm_shape))
    source = "the kernels of" if is_aiter(library_of(catalog)) else "CK"
    parts: list[Part] = [
        f"{problem} (GEMM {shape}) on {gpu.name}, with {source} {title_of(catalog)}."
    ]
    parts += [*cautions(problem), f"Only CK's kernels are ranked. {rival}".rstrip()]
    if pool and pool.gpu.cus != gpu.cus:
        parts.append(
            f"No related timings are of {gpu.name}, so this uses those of {pool.gpu.name}: the "
            f"same architecture, {gpu.arch}, with {pool.gpu.cus} CUs"
            + (f" instead of {gpu.cus}." if gpu.cus else ".")
        )
    if pool is None:
        conclusion, *others = _no_timings(problem, models, catalog, gpu)
        parts += [*others, _supporters(problem, catalog, gpu)]
    elif frame.empty:
        conclusion = (
            f"No kernel that was timed on the {counted(len(pool.problems), 'related problem')} "
            "is available, known to support this one, and safe at its size."
        )
        parts.append(_supporters(problem, catalog, gpu))
    else:
        conclusion = f"{counted(len(frame), 'kernel')} to try, best first. " + (
            "Measured kernels come first. Any others are ranked by an estimate."
            if (frame["basis"] == "measured").any()
            else "The order is an estimate: none of these was measured on this problem and GPU."
        )
        rows = []
        for rank, row in enumerate(frame.to_dict("records"), start=1):
            split = f", split-K {row['split_k']}" * (row["split_k"] != 1)
            rows.append((str(rank), row["basis"], row["kernel"] + split, row["evidence"]))
        parts += [Table("", _KERNELS, rows), *_cautions(problem, pool)]
        if (frame["support"] == "unknown").all():
            parts.append(_supporters(problem, catalog, gpu))
    return Answer(conclusion, [*parts, *_commands(frame, problem, catalog, gpu)])
