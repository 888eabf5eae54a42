"""Adding files to a data set. Workers convert each source to Parquet, and one process merges."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import Path
from typing import TypeVar
from uuid import uuid4

from ck_explorer import parallel
from ck_explorer.formats.miopen_files import FileName
from ck_explorer.io.errors import InputError
from ck_explorer.timings import schema, storage
from ck_explorer.timings.dataset.parts import Fingerprint, Parts, changing
from ck_explorer.timings.identity.index import KEY_COLUMNS, Keys, keys_of
from ck_explorer.timings.inputs import Job, find_inputs, passed_over
from ck_explorer.timings.loader import check_gpu, read_job
from ck_explorer.timings.readers.registry import DATABASE

_MOST_PROCESSES = 16
_Result = TypeVar("_Result")


@dataclass
class Outcome:
    """What became of each file, under the path by which it was given."""

    added: list[Path] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)
    errors: dict[Path, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def _fingerprint(job: Job, gpu: str | None) -> Fingerprint:
    digest = sha256()
    for source in job.sources():
        for block in source.blocks(kept=False):
            digest.update(block)
    named_gpu = ""
    if job.reader is DATABASE:
        names = (FileName.of(file.path) for file in job.files)
        named_gpu = next((f"{name.arch}_{name.cus}" for name in names if name.arch), "")
    return Fingerprint(digest.hexdigest()[:32], named_gpu, re.sub(r"\W", "", gpu or "")[:40])


def _convert(job: Job, draft: Path, gpu: str | None) -> tuple[Keys, list[str]]:
    """Write a source's rows to `draft`, and return their keys and the reader's notes."""
    frame, notes = read_job(job, gpu)
    try:
        notes += check_gpu(frame, gpu)
    except InputError as error:
        raise InputError(f"{job.label}: {error}") from error
    others = [name for name in frame.columns if name not in schema.STORED]
    if others:
        notes.append(f"{job.label}: A data set has no place for {', '.join(others)}.")
    storage.save(frame, draft)
    return keys_of(frame), notes


def _keys_of_part(path: Path) -> Keys:
    return keys_of(storage.load(path, KEY_COLUMNS))


def _call(work: Callable[..., _Result], arguments: tuple[object, ...], _nonce: str) -> _Result:
    """Call `work`. The nonce keeps Dask from answering from its cache after a file changed."""
    return work(*arguments)


def _absolute(job: Job) -> Job:
    """Resolve a job's paths, since a worker may have another working directory."""
    return Job(job.reader, tuple(replace(file, path=file.path.resolve()) for file in job.files))


class _Ingestion:
    """One call of `ingest`, while it holds the lock on the data set."""

    def __init__(self, parts: Parts, pool: Executor, outcome: Outcome, progress: bool) -> None:
        self._parts, self._pool, self._outcome, self._progress = parts, pool, outcome, progress

    def _results(
        self, work: Callable[..., _Result], tasks: Mapping[Job, tuple[object, ...]], title: str
    ) -> Iterator[tuple[Job, _Result]]:
        """Yield the results in the order of `tasks`, and note the error of each job that fails."""
        futures = [
            (job, self._pool.submit(_call, work, (_absolute(job), *arguments), uuid4().hex))
            for job, arguments in tasks.items()
        ]
        try:
            shown = parallel.progress(futures, title, "files") if self._progress else futures
            for job, future in shown:
                error = future.exception()
                if error is None:
                    yield job, future.result()
                elif isinstance(error, InputError):
                    self._outcome.errors[job.path] = str(error)
                else:
                    self._outcome.errors[job.path] = f"{job.label}: {error!r}"
        finally:
            for _, future in futures:
                future.cancel()

    def unread(self, jobs: Sequence[Job], gpu: str | None) -> dict[Job, Fingerprint]:
        """Select the jobs whose content is neither in the data set nor in an earlier job."""
        unread: dict[Job, Fingerprint] = {}
        first_with: dict[str, Job] = {}
        tasks = dict.fromkeys(jobs, (gpu,))
        for job, fingerprint in self._results(_fingerprint, tasks, "Checking"):
            first = first_with.setdefault(fingerprint.content, job)
            if first is job:
                if not self._parts.holds(fingerprint, job.path.name):
                    unread[job] = fingerprint
            elif first in unread and not unread[first].covers(fingerprint):
                self._outcome.notes.append(
                    f"{job.label} is a copy of {first.label}, so its rows have that file's GPU."
                )
        return unread

    def index_held_parts(self) -> None:
        """Enter the held parts in the index. Nothing can be added beside a damaged one."""
        futures = {
            number: self._pool.submit(_call, _keys_of_part, (path,), uuid4().hex)
            for number, path in self._parts.paths.items()
        }
        damage = [str(future.exception()) for future in futures.values() if future.exception()]
        if damage:
            raise InputError("\n".join(damage))
        for number, future in futures.items():
            self._parts.index.add(number, future.result())

    def add(self, unread: Mapping[Job, Fingerprint], gpu: str | None) -> None:
        tasks = {job: (self._parts.draft(), gpu) for job in unread}
        for job, (keys, notes) in self._results(_convert, tasks, "Reading"):
            is_empty_part = job.reader is None and not len(keys.offered)
            if is_empty_part:
                continue
            draft, _ = tasks[job]
            is_new, changes = self._parts.add(draft, keys, unread[job])
            if is_new:
                self._outcome.added.append(job.path)
                self._outcome.notes += [*notes, *(f"{job.label}: {change}" for change in changes)]


def add_files(
    paths: Iterable[object],
    folder: Path,
    executor: Executor | None,
    gpu: str | None,
    progress: bool,
) -> Outcome:
    """Add the files under `paths` to the data set in `folder`, which is an absolute path."""
    inputs = find_inputs(paths)
    storage.create_data_set(folder)
    outcome = Outcome(errors={path: str(error) for path, error in inputs.errors.items()})
    jobs = [job for job in inputs.jobs if job.path.resolve().parent != folder]
    if jobs:
        processes = min(len(jobs), _MOST_PROCESSES)
        workers = nullcontext(executor) if executor else parallel.worker_pool(processes)
        with changing(folder) as parts, workers as pool:
            outcome.notes += parts.notes
            ingestion = _Ingestion(parts, pool, outcome, progress)
            unread = ingestion.unread(jobs, gpu)
            if unread:
                ingestion.index_held_parts()
                ingestion.add(unread, gpu)
    done = {*outcome.added, *outcome.errors}
    outcome.skipped = [job.path for job in jobs if job.path not in done]
    outcome.notes += passed_over(inputs.unknown)
    return outcome
