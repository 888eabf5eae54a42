"""The audit of a perf-db file: its frame and its repaired copy."""

import bz2
import gzip
import re
import warnings
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path

import pandas as pd

from ck_explorer.analysis.audit.miopen_versions import (
    dotted,
    is_bundled,
    reader_version,
    writer_version,
)
from ck_explorer.analysis.audit.statuses import Auditor
from ck_explorer.analysis.audit.summary import (
    LARGE_AND_VALID,
    STALE,
    STATUSES,
    Audited,
    count_entries,
    summary,
    summary_of_several,
    written,
)
from ck_explorer.catalog.catalog import (
    Catalog,
    bundled_names,
    expect_catalog,
    load_catalog,
    release_of,
)
from ck_explorer.formats.miopen_key_columns import Group, read_perf_keys
from ck_explorer.formats.miopen_keys import from_perf_key
from ck_explorer.io.errors import InputError
from ck_explorer.io.files import PathLike, given_path, replacing
from ck_explorer.io.source import Source
from ck_explorer.model.gpus import Gpu, find_gpu, names_product, usual_gpu
from ck_explorer.report.answer import Answer, summarized
from ck_explorer.timings import schema
from ck_explorer.timings.inputs import Found, input_files
from ck_explorer.timings.readers.miopen_records import FileName
from ck_explorer.timings.readers.perf_db import SQLITE, PerfDb, in_memory, read_perf_db, recognises

_PACKERS: dict[str, Callable[[bytes], bytes]] = {".gz": gzip.compress, ".bz2": bz2.compress}


def audit(
    perf_db: PathLike,
    catalog: Catalog | PathLike,
    gpu: str | None = None,
    *,
    repaired: PathLike | None = None,
) -> pd.DataFrame:
    """Check the CK entries of a MIOpen perf-db against a catalogue, and repair the stale ones.

    Parameters
    ----------
    perf_db : str or path
        A perf-db, as text or SQLite, or a folder or glob of them. None is ever changed.
    catalog : Catalog, str or path
    gpu : str, optional
        By default, the one that the file's name states. Among several files, it picks its own.
    repaired : str or path, optional
        Where to write a copy of one perf-db, with the replacements made. Only a perf-db is ever
        overwritten.

    Returns
    -------
    DataFrame
        A row for each CK entry: its `status`, the `reason`, and a `replacement` if there is one.
        `file` and `line` say where it is, and `attrs["summary"]` sums it up.

    Examples
    --------
    >>> import pathlib, tempfile, ck_explorer as ckx
    >>> path = pathlib.Path(tempfile.mkdtemp(), "gfx942130.db.txt")
    >>> _ = path.write_text(
    ...     "2x64x56x56x1x3x3x1x64x8x1x1x0x1x1x0x1x1x0x0x1xNHWCxFP32xF="
    ...     "ConvHipImplicitGemmGroupFwdXdlops:DeviceGroupedConvFwdMultipleABD_Xdl_CShuffle"
    ...     "<64, 64, 32, 16, Default, 32, 32, 2, 1, 4, 4, 4, 1, 1>")
    >>> entry = ckx.audit(path, ckx.load_catalog("2024-10")).iloc[0]
    >>> entry["status"], entry["replacement"][-15:]
    ('renamed', ' 4, 4, 1, 1, 1>')
    """
    catalog, sources = expect_catalog(catalog), _sources(perf_db, gpu)
    if len(sources) == 1:
        target = None if repaired is None else _target(repaired, sources[0].path)
        return summarized(*_of_file(sources[0], catalog, gpu, target))
    if repaired is not None:
        listed = ", ".join(source.path.name for source in sources[:10])
        raise InputError(
            f"{perf_db} holds {len(sources):,} perf-dbs: {listed}. Repair one at a time."
        )
    frames, answers = zip(
        *(_of_file(source, catalog, gpu, None) for source in sources), strict=True
    )
    frame = schema.concat(list(frames))
    return summarized(frame, summary_of_several(frame, answers))


def _of_file(
    source: Source, catalog: Catalog, gpu: str | None, target: Path | None
) -> tuple[pd.DataFrame, Answer]:
    database = read_perf_db(source)
    device = _gpu(database, source, gpu)
    groups = [*read_perf_keys(database.entries["key"])]
    result = _audit(database, groups, catalog, device, repair=True)
    frame = result.frame
    if len(unread := frame[(frame["status"] == "unknown") & (frame["reason"] == "")]):
        reasons = frame["reason"].to_numpy(dtype=object)
        reasons[unread.index] = causes = [_key_fault(key) for key in unread["problem"].tolist()]
        frame["reason"] = pd.Categorical(reasons)
        note = f"{count_entries(len(unread))} with a damaged key, left `unknown`. {causes[0]}"
        source.note(note, int(unread["line"].iloc[0]))
    if source.notes:
        warnings.warn("\n".join(source.notes), stacklevel=3)
    others = []
    if is_bundled(catalog) and frame["status"].isin(STALE).any():
        rivals = (load_catalog(name) for name in bundled_names() if name != catalog.name)
        others = [
            _audit(database, groups, c, device, repair=False)
            for c in rivals
            if not _doubt(c, database)
        ]
    if target:
        changed = frame[frame["replacement"] != ""]
        params = written(changed["replacement"], changed["replacement_split_k"])
        _write_repaired(database, params, target)
    frame["file"] = pd.Categorical([str(source.path)]).repeat(len(frame))
    return frame, summary(result, others, source, device, target)


def _sources(perf_db: PathLike, gpu: str | None) -> list[Source]:
    path, found = given_path(perf_db, "Give a MIOpen perf-db."), Found()
    if path.is_file():
        return [Source(path)]
    files = [file for file in input_files([path], found) if _may_be_perf_db(file)]
    if found.errors:
        raise InputError(f"There is no file {perf_db}. Give the path of a MIOpen perf-db.")
    if not files:
        raise InputError(f"{perf_db} holds no perf-db.")
    own = [
        file for file in files if not gpu or FileName.of(file).arch in (None, find_gpu(gpu).arch)
    ]
    return [Source(file) for file in own or files]


def _may_be_perf_db(path: Path) -> bool:
    """Not a find-db, another SQLite file such as a kernel cache, or a log that quotes a record."""
    with suppress(InputError):
        if (source := Source(path)).head.startswith(SQLITE):
            return read_perf_db(source).is_sqlite
        lines = [
            line for line in source.head.splitlines()[:100] if line.strip(b" \t")[:1] not in b"#"
        ]
        return 2 * sum(map(recognises, lines)) >= len(lines) > 0
    return False


def _target(repaired: PathLike, original: Path) -> Path:
    target = given_path(repaired, "Give the copy's file.")
    if target.exists() and target.samefile(original):
        raise InputError(f"{repaired} is the original, which is never changed. Give another path.")
    if re.search(r"\.u?fdb\b", target.name.lower()):
        raise InputError(
            f"{repaired} is a find-db's name, and the copy is a perf-db. Give another."
        )
    if target.exists() and not (
        target.is_file() and (not target.stat().st_size or _may_be_perf_db(target))
    ):
        raise InputError(f"{repaired} exists and is no perf-db, so it stays. Give another path.")
    return target


def _gpu(database: PerfDb, source: Source, given: str | None) -> Gpu:
    arch, cus = database.name.arch, database.name.cus
    if given is None:
        if arch is None:
            raise source.error('Its name does not state the GPU. Give one, such as gpu="MI300X".')
        return usual_gpu(arch, cus) or find_gpu(arch)
    gpu = find_gpu(given)
    other_size = names_product(given) and gpu.wave_size == 64 and cus not in (None, gpu.cus)
    if arch not in (None, gpu.arch) or other_size:
        size = f" with {cus} CUs" if cus else ""
        raise source.error(
            f"Its name says {arch}{size}, but {gpu.name} is {gpu.hardware}. "
            "Leave the GPU out, or give the database of that GPU."
        )
    return gpu


def _doubt(catalog: Catalog, database: PerfDb) -> str:
    """Why this catalogue cannot call an entry of the database stale, if it cannot."""
    release, writer = release_of(catalog), writer_version(database)
    if release.borrowed_from:
        return f"the catalogue's names are in formats borrowed from {release.borrowed_from}"
    if is_bundled(catalog) and writer and writer > (release.miopen_version or writer):
        return f"the database is of MIOpen {dotted(writer)} or later, newer than {catalog.name}"
    return ""


def _audit(
    database: PerfDb, groups: Sequence[Group], catalog: Catalog, gpu: Gpu, repair: bool
) -> Audited:
    entries, doubt = database.entries, _doubt(catalog, database)
    version = reader_version(catalog, database)
    found = Auditor(entries, catalog, gpu, version).audit(groups, repair and not doubt)
    beyond = pd.Series(found.status).isin(STALE).to_numpy() & bool(doubt)
    found.status[beyond] = "unknown"
    found.reason[beyond] = f"{doubt}; in the catalogue, " + found.reason[beyond]
    found.reason[found.unsplit] = LARGE_AND_VALID
    frame = pd.DataFrame(
        {
            "problem": entries["key"].astype(str),
            **{name: entries[name] for name in ("solver", "kernel", "split_k")},
            "status": pd.Categorical(found.status, categories=STATUSES),
            "reason": pd.Categorical(found.reason),
            "replacement": pd.Categorical(found.replacement),
            "replacement_split_k": pd.Series(found.split_k, dtype="Int64").where(
                found.suffixed & (found.replacement != "")
            ),
            "basis": pd.Categorical(found.basis),
            "line": entries["line"],
        }
    )
    return Audited(frame, catalog, version, doubt, beyond, found)


def _key_fault(key: str) -> str:
    try:
        from_perf_key(key)
    except InputError as error:
        return str(error)
    return "The key is not spelled as MIOpen writes it, or a size has more than 9 digits."


def _write_repaired(database: PerfDb, params: "pd.Series[str]", path: Path) -> None:
    """`params` is the new text of the entries that change, indexed as `database.entries` is."""
    changed = database.entries.loc[params.index].assign(params=params)
    data = (_sqlite if database.is_sqlite else _text)(database.data, changed)
    with replacing(path) as draft:
        draft.write_bytes(_PACKERS.get(path.suffix, bytes)(data))


def _text(data: bytes, changed: pd.DataFrame) -> bytes:
    pieces, done = [], 0
    columns = (changed[name].tolist() for name in ("start", "end", "solver", "params"))
    for start, end, solver, params in zip(*columns, strict=True):
        pieces += [data[done:start], f"{solver}:{params}".encode()]
        done = end
    return b"".join([*pieces, data[done:]])


def _sqlite(data: bytes, changed: pd.DataFrame) -> bytes:
    with closing(in_memory(data)) as database:
        rows = zip(changed["params"].tolist(), changed["line"].tolist(), strict=True)
        database.executemany("UPDATE perf_db SET params = ? WHERE id = ?", rows)
        database.commit()
        return database.serialize()
