"""`ingest`, which turns each source into one Parquet file of a data set, and `Dataset`."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import nullcontext
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any
from uuid import uuid4

import pandas as pd

from ck_explorer import parallel
from ck_explorer.catalog.catalog import Catalog
from ck_explorer.io.errors import InputError, quoted
from ck_explorer.io.files import PathLike
from ck_explorer.io.source import Source
from ck_explorer.io.wording import counted
from ck_explorer.model.gpus import find_gpu
from ck_explorer.parallel import worker_pool
from ck_explorer.timings import schema, storage
from ck_explorer.timings.catalog_join import Joiner
from ck_explorer.timings.dataset.parts import Fingerprint, Parts, changing
from ck_explorer.timings.groups import IDENTITY, fastest
from ck_explorer.timings.identity import KEY_COLUMNS, Keys, keys_of
from ck_explorer.timings.inputs import Job, find_inputs, flat_paths, passed_over
from ck_explorer.timings.loader import check_gpu, read_job, warn
from ck_explorer.timings.readers.miopen_records import FileName

_MOST_PROCESSES = 16
_TILE = ("tile_m", "tile_n")
_HEAT_MAP_COLUMNS = [
    *IDENTITY,
    *("gpu_assumed", "operation", "direction", "data_type", "compute_type", "layout", "variant"),
    *("gemm_m", "gemm_n", "gemm_k", "kind", "status", "flag", "kernel", "time_ms", "tflops"),
    *schema.RIVAL_COLUMNS,
    *_TILE,
]


@dataclass(frozen=True, repr=False)
class Dataset:
    """A folder of timings, and what the call of `ingest` that returned it did with each file.

    Attributes
    ----------
    folder : Path
    rows : int
    added, skipped : tuple of Path
        The files that were read, and those with nothing new.
    errors : mapping of Path to str
        Why each other file could not be read.

    Examples
    --------
    >>> ingest([], getfixture("tmp_path")).rows
    0
    """

    folder: Path
    added: tuple[Path, ...]
    skipped: tuple[Path, ...]
    errors: Mapping[Path, str]

    @property
    def rows(self) -> int:
        return sum(storage.row_count(path) for path in storage.parts(self.folder))

    def _batches(self) -> Iterator[pd.DataFrame]:
        yield schema.frame_of({}, 0)
        for path in storage.parts(self.folder):
            yield from storage.batches(path)

    def best(self) -> pd.DataFrame:
        """The fastest row of each problem on each GPU, found file by file.

        Returns
        -------
        DataFrame
            The columns of `read_timings`, with `kind` set to `winner`.

        Examples
        --------
        >>> ingest([], getfixture("tmp_path")).best().empty
        True
        """
        return _reduce(self._batches(), fastest).assign(
            kind=lambda rows: schema.typed("winner", schema.TEXT, len(rows))
        )

    def best_by_tile(self, catalog: Catalog) -> pd.DataFrame:
        """The fastest row of each problem and tile, found file by file.

        Parameters
        ----------
        catalog : Catalog
            Gives each kernel's tile, as in `join`.

        Returns
        -------
        DataFrame
            Rows from which `plots.tile_heatmap` draws the same numbers as from all.

        Examples
        --------
        >>> import ck_explorer as ckx
        >>> "tile_m" in ingest([], getfixture("tmp_path")).best_by_tile(ckx.load_catalog())
        True
        """

        def reduce(rows: pd.DataFrame) -> pd.DataFrame:
            # Flagged rows stay, so that the chart can say that it leaves them out.
            return schema.concat([fastest(rows, ("kind", *_TILE)), rows[rows["flag"].notna()]])

        joiner = Joiner(catalog)
        return _reduce((joiner.join(rows)[_HEAT_MAP_COLUMNS] for rows in self._batches()), reduce)

    def __repr__(self) -> str:
        summary = (
            f"{self.folder}: {counted(self.rows, 'row')}. Files: {len(self.added):,} added, "
            f"{len(self.skipped):,} there already, {len(self.errors):,} failed."
        )
        return "\n".join([summary, *self.errors.values()])


def _reduce(
    frames: Iterable[pd.DataFrame], reduce: Callable[[pd.DataFrame], pd.DataFrame]
) -> pd.DataFrame:
    """Merges when the waiting rows outnumber the kept ones, which keeps the time linear."""
    held: list[pd.DataFrame] = []
    for frame in frames:
        held.append(reduce(frame))
        if sum(map(len, held[1:])) > max(len(held[0]), 50_000):
            held = [reduce(schema.concat(held))]
    return reduce(schema.concat(held)).reset_index(drop=True)


def _fingerprint(job: Job, gpu: str | None) -> Fingerprint:
    digest = sha256()
    for path in job.paths:
        for block in Source(path).blocks(kept=False):
            digest.update(block)
    names = [FileName.of(path) for path in job.paths] if len(job.paths) > 1 else []
    named = next((f"{name.arch}_{name.cus}" for name in names if name.arch), "")
    return Fingerprint(digest.hexdigest()[:32], named, re.sub(r"\W", "", gpu or "")[:40])


def _part_keys(job: Job) -> Keys:
    return keys_of(storage.load(job.paths[0], KEY_COLUMNS))


def _convert(job: Job, draft: Path, gpu: str | None) -> tuple[Keys, list[str]]:
    frame, notes = read_job(job, gpu)
    try:
        notes += check_gpu(frame, gpu)
    except InputError as error:
        raise InputError(f"{job.paths[0]}: {error}") from error
    if others := [name for name in frame.columns if name not in storage.STORED]:
        notes.append(f"{job.paths[0]}: A data set has no place for {', '.join(others)}.")
    storage.save(frame, draft)
    return keys_of(frame), notes


def _call(work: Callable[..., Any], arguments: tuple[Any, ...], _nonce: str) -> Any:
    """Dask would answer a repeated call from its cache, though the file may have changed."""
    return work(*arguments)


def _results(
    pool: Executor,
    work: Callable[..., Any],
    tasks: Mapping[Job, tuple[Any, ...]],
    errors: dict[Path, str],
    label: str | None,
) -> Iterator[tuple[Job, Any]]:
    """In the order of `tasks`, for those that end well."""
    futures = {
        job: pool.submit(_call, work, (job, *more), uuid4().hex) for job, more in tasks.items()
    }
    try:
        waiting = list(futures.items())
        for job, future in parallel.progress(waiting, label, "files") if label else waiting:
            if (error := future.exception()) is None:
                yield job, future.result()
            else:
                known = isinstance(error, InputError)
                errors[job.paths[0]] = str(error) if known else f"{job.paths[0]}: {error!r}"
    finally:
        for future in futures.values():
            future.cancel()


def _index(parts: Parts, pool: Executor) -> None:
    """Enter the parts that are held in the ledger. Nothing can be added beside a damaged one."""
    numbers = {Job(None, (path,)): number for number, path in parts.paths.items()}
    damaged: dict[Path, str] = {}
    for job, keys in _results(pool, _part_keys, dict.fromkeys(numbers, ()), damaged, None):
        parts.ledger.add(numbers[job], keys)
    if damaged:
        raise InputError("\n".join(damaged.values()))


def _add_all(
    jobs: Sequence[Job], parts: Parts, pool: Executor, gpu: str | None, shown: bool
) -> tuple[list[Path], dict[Path, str]]:
    """The files that added something, and the errors."""
    errors: dict[Path, str] = {}
    sources: dict[Job, Fingerprint] = {}
    first: dict[str, Job] = {}
    checking, reading = ("Checking", "Reading") if shown else (None, None)
    for job, source in _results(pool, _fingerprint, dict.fromkeys(jobs, (gpu,)), errors, checking):
        twin = first.setdefault(source.content, job)
        if twin is job and not parts.holds(source):
            sources[job] = source
        elif twin is not job and not (sources.get(twin, source).covers(source)):
            parts.notes.append(f"{job.paths[0]} is a copy of {twin.paths[0]}, whose GPU holds.")
    if sources:
        _index(parts, pool)
    added, tasks = [], {job: (parts.draft(), gpu) for job in sources}
    for job, (keys, notes) in _results(pool, _convert, tasks, errors, reading):
        if job.reader is None and not len(keys.offered):
            continue
        is_new, changes = parts.add(tasks[job][0], keys, sources[job])
        if is_new:
            added.append(job.paths[0])
            parts.notes += [*notes, *(f"{job.paths[0]}: {change}" for change in changes)]
    return added, errors


def ingest(
    paths: PathLike | Iterable[PathLike],
    folder: PathLike,
    executor: Executor | None = None,
    *,
    gpu: str | None = None,
    progress: bool = True,
) -> Dataset:
    """Add files of any format that `read_timings` knows to a Parquet data set.

    The data set holds each measurement once, however its file grew, moved or was copied.

    Parameters
    ----------
    paths : path or iterable of paths
        Files, folders and globs. With none, the data set is only opened.
    folder : path
        A data set, or a new or empty folder. `read_timings(folder)` reads it back.
    executor : concurrent.futures.Executor, optional
        Reads the files, in place of local processes.
    gpu : str, optional
        The product or architecture that measured them, for files that do not say.
    progress : bool
        Whether a long run shows a bar.

    Returns
    -------
    Dataset
        A file with nothing new is in `skipped`, and one that cannot be read in `errors`.

    Examples
    --------
    >>> here = getfixture("tmp_path")
    >>> _ = (here / "mine.csv").write_text("kernel,time_ms\\nDeviceMadeUp<64>,0.5\\n")
    >>> ingest(here / "*.csv", here / "set", progress=False).rows
    1
    """
    if executor is not None and not isinstance(executor, Executor):
        raise InputError(
            f"executor is {quoted(executor)}. Give a concurrent.futures executor, such as "
            "client.get_executor() of Dask."
        )
    if gpu is not None:
        find_gpu(gpu)
    targets, given = list(flat_paths([folder])), list(flat_paths([paths]))
    if len(targets) != 1:
        raise InputError(f"folder is {quoted(folder)}. Give one path.")
    target, found = targets[0].resolve(), find_inputs(given)
    storage.create_data_set(target)
    errors = {path: str(error) for path, error in found.errors.items()}
    # With absolute paths, since a worker may have another working directory.
    jobs = [Job(job.reader, tuple(path.resolve() for path in job.paths)) for job in found.jobs]
    jobs = [job for job in jobs if job.paths[0].parent != target]
    added: list[Path] = []
    notes: list[str] = []
    if jobs:
        processes = min(len(jobs), _MOST_PROCESSES)
        workers = nullcontext(executor) if executor else worker_pool(processes)
        with changing(target) as parts, workers as pool:
            added, failed = _add_all(jobs, parts, pool, gpu, progress)
        errors, notes = errors | failed, parts.notes
    others = {*added, *errors}
    skipped = tuple(job.paths[0] for job in jobs if job.paths[0] not in others)
    warn([*errors.values(), *notes, *passed_over(found.unknown)])
    return Dataset(target, tuple(added), skipped, errors)
