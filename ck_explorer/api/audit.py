"""`audit`: whether the CK entries of a tuning database still hold."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd

from ck_explorer.analysis.audit.aiter_tables import audit_tables
from ck_explorer.analysis.audit.perf_db_audit import audit_perf_db
from ck_explorer.analysis.audit.perf_db_files import gpu_of, is_perf_db
from ck_explorer.analysis.audit.repair import check_target, write_repaired
from ck_explorer.api.frame import ResultFrame, with_conclusion
from ck_explorer.api.inputs import CatalogInput, resolve_catalog, resolve_gpu
from ck_explorer.catalog.aiter_kernels import is_aiter
from ck_explorer.catalog.catalog import AITER, Catalog, library_of
from ck_explorer.formats.aiter_tables import is_tuned_table, read_tuned_table
from ck_explorer.formats.miopen_files import FileName
from ck_explorer.io.columns import concat
from ck_explorer.io.errors import InputError
from ck_explorer.io.files import PathLike, given_path
from ck_explorer.io.listing import list_files
from ck_explorer.io.source import Source
from ck_explorer.io.warning import warn
from ck_explorer.model.gpus import names_product
from ck_explorer.report.answer import Answer
from ck_explorer.report.audit import combined_answer, damaged_keys, perf_db_answer, tables_answer
from ck_explorer.timings.readers.perf_db import read_perf_db

_MOST_NAMED = 10


def audit(
    perf_db: PathLike,
    catalog: CatalogInput | None = None,
    gpu: str | None = None,
    *,
    repaired: PathLike | None = None,
) -> ResultFrame:
    """Check the entries of a MIOpen perf-db, or of aiter's tuned table, against a catalogue.

    Parameters
    ----------
    perf_db : str or path
        A perf-db as text or SQLite, a tuned CSV of aiter, or a folder or glob of either. None is
        ever changed.
    catalog : Catalog, str or path, optional
        The CK that will read the entries. By default it is the newest bundled one. For
        aiter's tables it is a scan of aiter, and by default the bundled one.
    gpu : str, optional
        By default, the one that the file's name states. Among several files, it picks its own.
    repaired : str or path, optional
        The perf-db to write the entries to, with the replacements made. If it exists, it keeps all
        its entries and gains those that it lacks.

    Returns
    -------
    DataFrame
        A row for each CK entry: its `status`, the `reason`, and a `replacement` if there is one.
        `file` and `line` say where it is, and `.summary` sums it up.

    Examples
    --------
    >>> import pathlib, tempfile, ck_explorer as ckx
    >>> path = pathlib.Path(tempfile.mkdtemp(), "gfx942130.db.txt")
    >>> _ = path.write_text(
    ...     "2x64x56x56x1x3x3x1x64x8x1x1x0x1x1x0x1x1x0x0x1xNHWCxFP32xF="
    ...     "ConvHipImplicitGemmGroupFwdXdlops:DeviceGroupedConvFwdMultipleABD_Xdl_CShuffle"
    ...     "<64, 64, 32, 16, Default, 32, 32, 2, 1, 4, 4, 4, 1, 1>")
    >>> entry = ckx.audit(path, "2024-10").iloc[0]
    >>> entry["status"], entry["replacement"][-15:]
    ('renamed', ' 4, 4, 1, 1, 1>')
    """
    sources = _sources(perf_db, gpu)
    tables = [source for source in sources if is_tuned_table(source.head)]
    if tables:
        if len(tables) < len(sources):
            raise InputError(f"{perf_db} holds both perf-dbs and aiter's tables. Audit each alone.")
        if repaired is not None:
            raise InputError("Only a MIOpen perf-db can be repaired. For aiter, tune again.")
        return _audit_tables(tables, catalog, gpu)
    if repaired is not None and len(sources) > 1:
        names = ", ".join(source.path.name for source in sources[:_MOST_NAMED])
        raise InputError(
            f"{perf_db} holds {len(sources):,} perf-dbs: {names}. Repair one at a time."
        )
    resolved = resolve_catalog(catalog)
    if is_aiter(library_of(resolved)):
        raise InputError(
            f"{resolved.name} is of aiter, and MIOpen runs CK's own library. Give that."
        )
    frames, answers = [], []
    for source in sources:
        frame, answer = _audit_perf_db(source, resolved, gpu, repaired)
        if source.notes:
            warn("\n".join(source.notes))
        frames.append(frame.assign(file=pd.Categorical([source.name]).repeat(len(frame))))
        answers.append(answer)
    if len(sources) == 1:
        return with_conclusion(frames[0], answers[0])
    whole = concat(frames)
    return with_conclusion(whole, combined_answer(whole, answers))


def _sources(given: PathLike, gpu: str | None) -> list[Source]:
    """Return the file that the user named, or the databases of a folder or glob."""
    given_path(given, "Give a MIOpen perf-db.")
    listing = list_files([given])
    for error in listing.errors.values():
        raise error
    files = [file for file in listing.files if file.named or _is_database(file.path)]
    if not files:
        raise InputError(f"{given} holds no perf-db, and no tuned table of aiter.")
    if gpu is not None:
        # If no file is of this GPU, reading the first one says so.
        arch = resolve_gpu(gpu).arch
        files = [file for file in files if FileName.of(file.path).arch in (None, arch)] or files
    sources: list[Source] = []
    for file in files:
        source = Source(file.path, label=file.label)
        if not any(_is_copy(source, earlier) for earlier in sources):
            sources.append(source)
    return sources


def _is_database(path: Path) -> bool:
    with suppress(InputError):
        return is_perf_db(path) or is_tuned_table(Source(path).head)
    return False


def _is_copy(source: Source, other: Source) -> bool:
    """Tell whether two files are one database, as a file and its `.gz` are."""
    return FileName.of(source.path) == FileName.of(other.path) and source.has_same_content(other)


def _audit_perf_db(
    source: Source, catalog: Catalog, gpu: str | None, repaired: PathLike | None
) -> tuple[pd.DataFrame, Answer]:
    database = read_perf_db(source)
    if gpu is None:
        device = gpu_of(source, None, is_product=False)
    else:
        device = gpu_of(source, resolve_gpu(gpu), names_product(gpu))
    target = None
    if repaired is not None:
        target = given_path(repaired, "Give the perf-db to write.")
        check_target(target, source.path, device)

    result = audit_perf_db(database, catalog, device)
    if len(result.damaged):
        source.note(damaged_keys(result), int(result.damaged["line"].iloc[0]))
    repair = write_repaired(database, result.frame, target) if target else None
    answer = perf_db_answer(result, source.path.name, repair, os.fspath(repaired or ""))
    return result.frame, answer


def _audit_tables(
    sources: list[Source], catalog: CatalogInput | None, gpu: str | None
) -> ResultFrame:
    resolved = resolve_catalog(AITER if catalog is None else catalog)
    if not is_aiter(library_of(resolved)):
        raise InputError(
            f"{resolved.name} is of CK's own library, which does not name aiter's kernels. Give a "
            f"checkout or an install of aiter, or leave the catalogue out for {AITER}."
        )
    device = None
    if gpu is not None:
        # An architecture's name asks about no particular number of CUs.
        device = resolve_gpu(gpu) if names_product(gpu) else replace(resolve_gpu(gpu), cus=None)
    result = audit_tables([read_tuned_table(source) for source in sources], resolved, device)
    if notes := [note for source in sources for note in source.notes]:
        warn("\n".join(notes))
    names = [source.path.name for source in sources]
    return with_conclusion(result.frame, tables_answer(result, names))
