"""A recommendation in words, and the commands that would settle it."""

from collections.abc import Iterator, Sequence
from math import isnan

import pandas as pd

from ck_explorer.analysis.aiter import backend_wins
from ck_explorer.analysis.profiler_commands import profiler_command, records_profiler
from ck_explorer.analysis.recommend.learning import relation
from ck_explorer.analysis.recommend.pool import Pool
from ck_explorer.analysis.recommend.shortlist import (
    Measurement,
    Shortlist,
    Suggestion,
    similar_count,
)
from ck_explorer.analysis.rivals import contest_on
from ck_explorer.catalog.catalog import title_of
from ck_explorer.formats.aiter import Family, tuner_command, untuned_csv
from ck_explorer.formats.labels import label_with_types, sizes_text
from ck_explorer.io.errors import InputError
from ck_explorer.io.wording import counted, percent
from ck_explorer.model.problems import ConvProblem, GemmProblem, MoeProblem, Problem
from ck_explorer.report.aiter import other_backends_text
from ck_explorer.report.answer import Answer, CautionNote, Part
from ck_explorer.report.cautions import caution_notes, unknown_advice
from ck_explorer.report.problem_labels import problem_labels
from ck_explorer.report.rivals import other_releases, rival_on
from ck_explorer.report.table import Column, Table
from ck_explorer.rules.cautions import cautions

#: A size this many times beyond all that were measured deserves a caution.
_FAR = 4
#: So do fewer related problems than this.
_FEW = 200
_KERNELS = (
    Column("", "number", "{}."),
    Column("Basis", "status"),
    Column("Kernel", "code", " {}"),
    Column("", "prose", "\n   {}", under=True),
)


def rival_sentence(found: Shortlist, timings: pd.DataFrame) -> str:
    """Say what is known of the solvers or back ends outside CK."""
    problem, gpu = found.problem, found.gpu
    if found.family is None or contest_on(timings, problem, gpu) is not None:
        return rival_on(timings, problem, gpu)
    wins = backend_wins(found.catalog, problem, gpu)
    return other_backends_text(wins) if wins else ""


def evidence_texts(found: Shortlist) -> list[str]:
    """Write the column `evidence`."""
    if found.pool is None:
        return []
    labels = problem_labels([each.example.problem for each in found.suggestions])
    texts = []
    for suggestion, label in zip(found.suggestions, labels, strict=True):
        if suggestion.is_measured:
            text = f"On this very problem it {_result(suggestion.example)}."
        else:
            text = _estimate(suggestion, label, found.pool, found.is_from_other_gpu)
        if reason := suggestion.kernel.unknown_because:
            text += f" Support is unknown: {reason}."
        texts.append(text)
    return texts


def _result(measurement: Measurement) -> str:
    if isnan(measurement.time_ms):
        return "won, with a flagged time"
    text = f"took {measurement.time_ms:.4g} ms"
    if measurement.split_k != 1:
        text += f" with split-K {measurement.split_k}"
    if measurement.as_twin:
        text += " as its twin"
    if measurement.includes_transposes:
        text += " including transposes"
    if measurement.loss:
        return f"{text}, {percent(measurement.loss)} behind the best in CK"
    return f"{text}, the best in CK"


def _estimate(suggestion: Suggestion, label: str, pool: Pool, is_from_other_gpu: bool) -> str:
    start = "Not measured on this problem. It won"
    if is_from_other_gpu:
        start = f"Not measured on this GPU. On {pool.gpu.name} it won"
    twin = ", counting its twin" if suggestion.counts_twin else ""
    return (
        f"{start} {suggestion.similar_wins} of the {similar_count(pool)} most similar problems, "
        f"and {suggestion.wins:,} of all {len(pool.problems):,} related ones{twin}. "
        f"On {label} it {_result(suggestion.example)}."
    )


def shortlist_answer(
    found: Shortlist, evidence: Sequence[str], rival: str, left_out: Sequence[str]
) -> Answer:
    """Sum up a short list. `left_out` names the releases whose timings it did not use."""
    problem, pool, gpu = found.problem, found.pool, found.gpu
    label = label_with_types(problem)
    if not isinstance(problem, GemmProblem):
        label += f" (GEMM {sizes_text(problem.gemm_shape)})"
    parts: list[Part] = [
        f"The problem is {label}, and the catalogue is {title_of(found.catalog)}.",
        *caution_notes(cautions(problem)),
        f"Only CK's kernels are ranked. {rival}".rstrip(),
    ]
    if isinstance(problem, ConvProblem):
        # Releases are those of MIOpen, which times only convolutions.
        parts.append(other_releases(left_out))
    if pool and found.is_from_other_gpu:
        instead = f" instead of {gpu.cus}" if gpu.cus else ""
        parts.append(
            f"No related timings are of {gpu.name}, so this uses those of {pool.gpu.name}: the "
            f"same architecture, {gpu.arch}, with {pool.gpu.cus} CUs{instead}."
        )
    if pool is None:
        conclusion, *details = _no_timings(found)
        parts += [*details, _supporters(found)]
    elif not found.suggestions:
        conclusion = (
            f"No kernel that was timed on the {counted(len(pool.problems), 'related problem')} "
            f"is known to run this one safely on {gpu.name}."
        )
        parts.append(_supporters(found))
    else:
        conclusion = _conclusion(found)
        parts += [_table(found.suggestions, evidence), *_thin_evidence(problem, pool)]
        if all(each.kernel.unknown_because for each in found.suggestions):
            parts.append(_supporters(found))
    commands = _tuner(found, found.family) if found.family else _profiler(found)
    return Answer(conclusion, [*parts, *commands])


def _conclusion(found: Shortlist) -> str:
    advice = f"Try {counted(len(found.suggestions), 'kernel')} on {found.gpu.name}, best first."
    if any(each.is_measured for each in found.suggestions):
        return f"{advice} Measured kernels come first, and an estimate ranks any others."
    return f"{advice} The order is an estimate: none was measured on this problem and GPU."


def _table(suggestions: Sequence[Suggestion], evidence: Sequence[str]) -> Table:
    rows = []
    for rank, (suggestion, text) in enumerate(zip(suggestions, evidence, strict=True), start=1):
        name = suggestion.kernel.name
        if suggestion.split_k != 1:
            name += f", split-K {suggestion.split_k}"
        rows.append((str(rank), "measured" if suggestion.is_measured else "estimated", name, text))
    return Table("", _KERNELS, rows)


def _kind(problem: Problem) -> str:
    if isinstance(problem, MoeProblem):
        scales = problem.variant or "no"
        stage = f"MoE stage {problem.stage} in {problem.data_type}"
        return f"{stage} with {scales} scales and {problem.activation}"
    if isinstance(problem, ConvProblem):
        operation = f"{problem.direction.replace('_', ' ')} convolution"
    else:
        operation = f"{problem.variant or 'plain'} {problem.layout} GEMM"
        if problem.batch > 1:
            operation = f"batched {operation}"
    computed = f" computed in {problem.compute_type}" if problem.compute_type else ""
    return f"{operation} in {problem.data_type}{computed}, or in a type as wide"


def _no_timings(found: Shortlist) -> Iterator[str]:
    models, gpu = found.models, found.gpu
    if outside := models.outside[relation(found.problem)]:
        yield (
            f"No related timings name an instance of the catalogue {found.catalog.name}: it holds "
            f"none of the kernels that were timed on {counted(outside, 'related problem')}."
        )
    elif models.rows:
        yield f"No related timings exist: {gpu.name} has none of any {_kind(found.problem)}."
    else:
        yield (
            f"No related timings exist: none is of {gpu.name}, nor of such a problem on another "
            f"{gpu.arch}."
        )
        if models.gpus:
            names = ", ".join(name or "an unstated GPU" for name in models.gpus)
            yield f"The timings are of {names}."
    if None in models.gpus:
        yield "For a log that names no GPU, give it with read_timings(..., gpu=...)."
    if models.unstated:
        yield f"The timings have {counted(models.unstated, 'row')} with no stated problem."


def _supporters(found: Shortlist) -> str:
    counts = found.supporters()
    if counts is None:
        return ""
    if found.family:
        return (
            f"Of aiter's {counts.total:,} classic {found.family.prefix} kernels, "
            f"{counts.running:,} can run this problem."
        )
    sentence = f"{counted(counts.running, 'instance')} can run this problem"
    if counts.unknown:
        return (
            f"{sentence}, and for {counts.unknown:,} it is unknown. {unknown_advice(found.catalog)}"
        )
    return f"{sentence}. See ckx.support."


def _thin_evidence(problem: Problem, pool: Pool) -> Iterator[CautionNote]:
    known = pool.problems
    if len(known) < _FEW:
        yield CautionNote(f"The list rests on only {counted(len(known), 'related problem')}.")
    if not (known["data_type"] == str(problem.data_type)).any():
        types = ", ".join(map(str, known["data_type"].unique()))
        yield CautionNote(f"Nothing related was measured in {problem.data_type}, only in {types}.")
    for axis, size in zip("mnk", problem.gemm_shape, strict=True):
        low, high = int(known[f"gemm_{axis}"].min()), int(known[f"gemm_{axis}"].max())
        if not low / _FAR <= size <= high * _FAR:
            yield CautionNote(
                f"GEMM {axis.upper()} is {size:,}, far from the {low:,} to {high:,} that were "
                "measured."
            )


def _listing(title: str, lines: Sequence[str]) -> Table:
    return Table(title, [Column("", "code", "  {}")], [[line] for line in lines])


def _tuner(found: Shortlist, family: Family) -> Iterator[Part]:
    table = untuned_csv([found.problem], found.gpu.arch)
    title = f"To measure the kernels, save this as {family.untuned}.csv in aiter's checkout"
    yield _listing(title, table.splitlines())
    yield _listing("Then run aiter's tuner, which tries every kernel", [tuner_command(family)])
    yield f"A server uses the result once {family.variable} lists that table after aiter's own."


def _profiler(found: Shortlist) -> Iterator[Part]:
    commands = [each.kernel.command for each in found.suggestions]
    distinct = [command for command in dict.fromkeys(commands) if command]
    try:
        distinct = distinct or [profiler_command(found.problem, found.catalog)]
    except InputError as error:
        yield f"There is no ckProfiler command for this problem. {error}"
        return
    yield _listing("To measure the kernels, run", distinct)
    if not records_profiler(found.catalog):
        yield "The catalogue does not record its ckProfiler. An older one may take other arguments."
    if untimed := [str(rank) for rank, command in enumerate(commands, start=1) if not command]:
        yield f"No command is known that times kernel {', '.join(untimed)} of the list."
