"""`read_timings`: one frame from files of any known format."""

import warnings
from collections.abc import Iterable, Sequence

import pandas as pd

from ck_explorer.io.errors import InputError
from ck_explorer.io.files import PathLike
from ck_explorer.io.source import Source
from ck_explorer.io.wording import counted
from ck_explorer.model.gpus import find_gpu, names_product
from ck_explorer.timings import schema, storage
from ck_explorer.timings.derived_columns import complete, relabel
from ck_explorer.timings.identity import each_once, provenance
from ck_explorer.timings.inputs import Job, find_inputs, passed_over, unknown_format

_MOST_NOTES = 40


def read_timings(*paths: PathLike | Iterable[PathLike], gpu: str | None = None) -> pd.DataFrame:
    """Read logs, databases, tables and data sets into one frame of timings.

    Formats are recognised by content. What was left out, and why, comes as one warning.
    Where a data set is read with other sources, each measurement comes once.

    Parameters
    ----------
    *paths : path or iterable of paths
        Files (plain, .gz or .bz2), folders and globs.
    gpu : str, optional
        The product or architecture that measured them, for files that do not say.

    Returns
    -------
    DataFrame
        A row for each kernel run on a problem, with the columns of docs/reference/timings.md.

    Examples
    --------
    >>> log = getfixture("tmp_path") / "run.log"
    >>> _ = log.write_text('''ckProfiler gemm 1 1 0 1 0 1 1000 1000 1000 -1 -1 -1
    ... Perf: 0.02 ms, 100 TFlops, 300 GB/s, DeviceMadeUp<256, 128, 128, 32>
    ... ''')
    >>> read_timings(log, gpu="MI300X")[["gpu", "gemm_m", "tflops", "kind"]].values.tolist()
    [['MI300X', 1000, 100.0, 'sweep']]
    """
    if gpu is not None:
        find_gpu(gpu)
    found = find_inputs(paths)
    if found.errors:
        raise next(iter(found.errors.values()))
    if not found.jobs and not found.data_sets:
        raise (
            unknown_format(found.unknown)
            if found.unknown
            else InputError("No path was given. Give files, folders or globs.")
        )
    results = [read_job(job, gpu) for job in found.jobs]
    frames = [frame for frame, _ in results]
    # A data set may hold rows of the files beside it, or of another data set.
    if len({job.paths[0].parent if job.reader is None else None for job in found.jobs}) > 1:
        frames = each_once(frames)
    frame = schema.concat([frame.drop(columns=list(schema.PROVENANCE)) for frame in frames])
    notes = check_gpu(frame, gpu) + [note for _, notes in results for note in notes]
    warn(notes + passed_over(found.unknown))
    return frame


def read_job(job: Job, gpu: str | None) -> tuple[pd.DataFrame, list[str]]:
    """A source's rows with their provenance, and notes on what was left out."""
    if job.reader is None:
        frame = storage.load(job.paths[0], list(storage.STORED))
        return relabel(frame, gpu) if gpu else frame, []
    sources = [Source(path) for path in job.paths]
    stated = job.reader.read(*sources)
    columns = {name: values for name, values in stated.items() if name not in schema.PROVENANCE}
    frame = complete(columns, str(job.paths[0]), gpu)
    frame = frame.assign(**provenance(stated, frame))
    if frame.empty and not any(source.notes for source in sources):
        sources[0].note("It holds no timings of CK kernels.")
    return frame, [note for source in sources for note in source.notes]


def check_gpu(frame: pd.DataFrame, gpu: str | None) -> list[str]:
    """A file's own word on its GPU holds. It is an error if that rules `gpu` out for every row."""
    if gpu is None:
        return []
    given = find_gpu(gpu)
    other = frame["gpu"] != given.name if names_product(gpu) else frame["arch"] != given.arch
    if not other.any():
        return []
    pairs = frame.loc[other, ["gpu", "arch", "cus"]].drop_duplicates().astype(object)
    stated = "; ".join(
        ", ".join(f"{name} {value}" for name, value in row.dropna().items())
        for _, row in pairs.iterrows()
    )
    if other.all():
        raise InputError(
            f"gpu is {gpu} ({given.hardware}), but the timings are of: {stated}. "
            "Leave gpu out, or name that one."
        )
    return [f"Not labelled {gpu}: {counted(int(other.sum()), 'row')} of {stated}."]


def warn(notes: Sequence[str]) -> None:
    if notes:
        more = [f"And {len(notes) - _MOST_NOTES:,} more."] if len(notes) > _MOST_NOTES else []
        warnings.warn("\n".join([*notes[:_MOST_NOTES], *more]), stacklevel=3)
