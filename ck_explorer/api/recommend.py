"""`recommend`: which kernels to try on a problem."""

import pandas as pd

from ck_explorer.analysis.aiter import catalog_for
from ck_explorer.analysis.one_release import one_release
from ck_explorer.analysis.recommend.learning import measured_gpu, relation
from ck_explorer.analysis.recommend.shortlist import Suggestion, shortlist
from ck_explorer.api.frame import ResultFrame, with_conclusion
from ck_explorer.api.inputs import (
    CatalogInput,
    ProblemInput,
    Question,
    TimingsInput,
    resolve_catalog,
    resolve_gpu,
    resolve_problem,
    resolve_timings,
)
from ck_explorer.catalog.catalog import Catalog
from ck_explorer.formats.labels import label_with_types
from ck_explorer.io.errors import InputError, quoted
from ck_explorer.model.gpus import names_product
from ck_explorer.model.problem_fields import whole
from ck_explorer.report.recommend import evidence_texts, rival_sentence, shortlist_answer
from ck_explorer.rules.support import candidate_rows

_COLUMNS = {
    "kernel": "string",
    "split_k": "Int64",
    "evidence": "string",
    "basis": "string",
    "score": "float64",
    "measured_ms": "float64",
    "similar_wins": "Int64",
    "similar_problem": "string",
    "similar_ms": "float64",
    "tile": "string",
    "id": "string",
    "command": "string",
    "support": "string",
}


def recommend(
    problem: ProblemInput,
    timings: TimingsInput | None = None,
    catalog: CatalogInput | None = None,
    gpu: str | None = None,
    top: int = 5,
    **filters: object,
) -> ResultFrame:
    """List CK's kernels to try on a problem, best first, from similar problems that were timed.

    Parameters
    ----------
    problem : str, path, ConvProblem, GemmProblem or MoeProblem
    timings : DataFrame, or files, folders or globs, optional
        By default, the bundled ones. Of several releases, the catalogue's own or the newest counts.
        The first call learns from them, and later ones are quick while they stay the same.
    catalog : Catalog, str or path, optional
        Only its instances that run the problem are listed. By default it is the bundled one that
        fits best. aiter's kernels are judged by the bundled catalogue of aiter, unless this is one.
    gpu : str
        With no related timings of it, those of its architecture are used.
    top : int
        The most rows to give.
    **filters
        As in `Catalog.filter`. `direction` also chooses among the directions of a command.

    Returns
    -------
    DataFrame
        `basis` is `measured` (on this very problem) or `estimated`, `evidence` says why, and
        `command` times it. `support` is `yes`, or `unknown` for a kernel of aiter that cannot be
        judged. `.summary` has this in words, or the reason for no rows, and names any other solver
        that is known to be faster.

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> layer = ckx.ConvProblem(24, 192, 320, (30, 30), 3, padding=1)
    >>> found = ckx.recommend(layer, gpu="MI300X")
    >>> len(found), set(found["basis"])
    (5, {'estimated'})
    >>> found["command"][0]
    'ckProfiler grouped_conv_fwd 1 1 0 0 1 0 1 2 1 24 320 192 3 3 30 30 1 1 1 1 1 1 1 1'
    """
    direction = filters.get("direction")
    question = resolve_problem(problem, direction=direction if isinstance(direction, str) else None)
    device, top = resolve_gpu(gpu), whole(top, "top")
    given = None if catalog is None else resolve_catalog(catalog)
    rows, left_out = one_release(resolve_timings(timings, gpu), given)
    resolved = given if given is not None else _default_catalog(question, rows)
    if filters:
        resolved = _filtered(resolved, question, filters)
    if gpu is not None and not names_product(gpu):
        device = measured_gpu(rows, device)

    found = shortlist(question.problem, rows, resolved, device, top)
    evidence, rival = evidence_texts(found), rival_sentence(found, rows)
    records = [
        _record(suggestion, text, rival)
        for suggestion, text in zip(found.suggestions, evidence, strict=True)
    ]
    columns = {
        name: pd.Series([record.get(name) for record in records], dtype=dtype)
        for name, dtype in _COLUMNS.items()
    }
    return with_conclusion(
        pd.DataFrame(columns), shortlist_answer(found, evidence, rival, left_out)
    )


def _default_catalog(question: Question, timings: pd.DataFrame) -> Catalog:
    """Go by the timings of the problem's own operation, unless aiter's kernels serve it."""
    if question.is_aiters:
        return resolve_catalog(None, fits=question)
    is_alike = (timings["operation"] == relation(question.problem)[0]) & timings["variant"].isna()
    return resolve_catalog(None, fits=timings[is_alike.to_numpy(dtype=bool, na_value=False)])


def _filtered(catalog: Catalog, question: Question, filters: dict[str, object]) -> Catalog:
    """Apply the filters one by one, so that an error can name the one that leaves nothing."""
    if question.is_aiters:
        catalog = catalog_for(catalog)
    has_signature = len(candidate_rows(catalog, question.problem)) > 0
    for column, value in filters.items():
        catalog = resolve_catalog(catalog.filter(**{column: value}))
        if has_signature and not len(candidate_rows(catalog, question.problem)):
            raise InputError(
                f"The filter {column}={quoted(value)} leaves no instance with the signature of "
                f"{label_with_types(question.problem)}."
            )
    return catalog


def _record(suggestion: Suggestion, evidence: str, rival: str) -> dict[str, object]:
    kernel, example = suggestion.kernel, suggestion.example
    record: dict[str, object] = {
        "kernel": kernel.name,
        "split_k": suggestion.split_k,
        "tile": kernel.tile,
        "id": kernel.id,
        "command": kernel.command,
        "support": "unknown" if kernel.unknown_because else "yes",
    }
    if suggestion.is_measured:
        return record | {
            "evidence": f"{evidence} {rival}".rstrip(),
            "basis": "measured",
            "measured_ms": example.time_ms,
        }
    return record | {
        "evidence": evidence,
        "basis": "estimated",
        "score": suggestion.score,
        "similar_wins": suggestion.similar_wins,
        "similar_problem": example.problem,
        "similar_ms": example.time_ms,
    }
