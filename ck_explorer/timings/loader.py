"""One frame of timings from files of any known format."""

from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd

from ck_explorer.io.errors import InputError
from ck_explorer.io.wording import counted
from ck_explorer.model.gpus import find_gpu, names_product
from ck_explorer.timings import schema, storage
from ck_explorer.timings.derived_columns import complete, relabel
from ck_explorer.timings.identity.merge import each_once
from ck_explorer.timings.inputs import Job, find_inputs, passed_over, unknown_format
from ck_explorer.timings.provenance import file_mark, provenance
from ck_explorer.timings.readers import aiter, aiter_moe, miopen_db

#: These readers take `all_problems`, since their formats hold problems that only rivals ran.
_KNOW_RIVALS_ALONE = (miopen_db.read, aiter.read, aiter_moe.read_tuned)


class Loaded(NamedTuple):
    frame: pd.DataFrame
    #: These say what was left out, and why.
    notes: list[str]


def read_paths(paths: Iterable[object], gpu: str | None, all_problems: bool = False) -> Loaded:
    """Read every file of timings under `paths`, as `ckx.read_timings` describes it."""
    inputs = find_inputs(paths)
    if inputs.errors:
        raise next(iter(inputs.errors.values()))
    if not inputs.jobs and not inputs.data_sets:
        if inputs.unknown:
            raise unknown_format(inputs.unknown)
        raise InputError("No path was given. Give files, folders or globs.")
    # Files are merged into the data sets among the paths, as `ingest` would merge them.
    parts = [job for job in inputs.jobs if job.reader is None]
    files = [job for job in inputs.jobs if job.reader is not None]
    results = [read_job(job, gpu, all_problems) for job in (*parts, *files)]
    frames = [result.frame for result in results]
    data_sets = {job.path.parent for job in parts}
    if len(data_sets) + len(files) > 1:
        frames = each_once(frames, saved=len(parts))
    frame = schema.concat([frame.drop(columns=list(schema.PROVENANCE)) for frame in frames])
    notes = [note for result in results for note in result.notes]
    return Loaded(frame, [*check_gpu(frame, gpu), *notes, *passed_over(inputs.unknown)])


def read_job(job: Job, gpu: str | None, all_problems: bool = False) -> Loaded:
    """Read a source's rows with their provenance."""
    if job.reader is None:
        frame = storage.load(job.path, list(schema.STORED))
        return Loaded(relabel(frame, gpu) if gpu else frame, [])
    sources = job.sources()
    if job.reader.read in _KNOW_RIVALS_ALONE:
        stated = job.reader.read(*sources, all_problems=all_problems)
    else:
        stated = job.reader.read(*sources)
    columns = {name: values for name, values in stated.items() if name not in schema.PROVENANCE}
    frame = complete(columns, job.label, gpu)
    frame = frame.assign(**provenance(stated, frame, file_mark(job.label, str(job.path.resolve()))))
    if frame.empty and not any(source.notes for source in sources):
        sources[0].note("It holds no timings of CK kernels.")
    return Loaded(frame, [note for source in sources for note in source.notes])


def check_gpu(frame: pd.DataFrame, gpu: str | None) -> list[str]:
    """Note the rows whose file states another GPU than `gpu`. It is an error if all rows do."""
    if gpu is None:
        return []
    given = find_gpu(gpu)
    is_other = frame["gpu"] != given.name if names_product(gpu) else frame["arch"] != given.arch
    if not is_other.any():
        return []
    others = frame.loc[is_other, ["gpu", "arch", "cus"]].drop_duplicates().astype(object)
    stated = "; ".join(
        ", ".join(f"{name} {value}" for name, value in row.dropna().items())
        for _, row in others.iterrows()
    )
    if is_other.all():
        raise InputError(
            f"gpu is {gpu} ({given.hardware}), but the timings are of: {stated}. "
            "Leave gpu out, or name that one."
        )
    return [f"Not labelled {gpu}: {counted(int(is_other.sum()), 'row')} of {stated}."]
