"""Reading timings, joining them to a catalogue, and collecting them in data sets."""

from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ck_explorer.api.inputs import (
    CatalogInput,
    TimingsInput,
    read_timing_files,
    resolve_catalog,
    resolve_gpu,
    resolve_timings,
)
from ck_explorer.io.errors import InputError, quoted
from ck_explorer.io.files import PathLike
from ck_explorer.io.listing import flat_paths, printable
from ck_explorer.io.warning import warn_of
from ck_explorer.report.timings import data_set_text
from ck_explorer.timings import catalog_join, storage
from ck_explorer.timings.dataset import reductions


def load_timings() -> pd.DataFrame:
    """Return the bundled timings: real ones that AMD published, credited in data/README.md.

    They hold MIOpen's system database of both ROCm 6.3 and ROCm 7.2. Charts and answers take the
    newer one, unless you select the other by `source`.

    Returns
    -------
    DataFrame
        The columns of `read_timings`. `source` tells the publications apart.

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> len(ckx.load_timings().query("source == 'MIOpen system database, ROCm 7.2'"))
    7941
    """
    return storage.load(storage.BUNDLED)


def read_timings(
    *paths: PathLike | Iterable[PathLike], gpu: str | None = None, all_problems: bool = False
) -> pd.DataFrame:
    """Read logs, databases, tables and data sets into one frame of timings.

    Formats are recognised by content, and a measurement that several files hold counts once. What
    was left out, and why, comes as one warning.

    Parameters
    ----------
    *paths : path or iterable of paths
        Files (plain, .gz or .bz2), folders and globs.
    gpu : str, optional
        The product or architecture that measured them, for files that do not say.
    all_problems : bool
        Whether a MIOpen find-db also gives rows with no kernel: for each CK time whose instance
        its perf-db does not name, and for each problem on which only other solvers were timed.
        aiter's tables then give one for each problem that another back end ran.

    Returns
    -------
    DataFrame
        A row for each kernel run on a problem, with the columns of docs/reference/timings.md.

    Examples
    --------
    >>> import tempfile, pathlib, ck_explorer as ckx
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "run.log").write_text(
    ...         "ckProfiler gemm 1 1 0 1 0 1 1000 1000 1000 -1 -1 -1\\n"
    ...         "Perf: 0.02 ms, 100 TFlops, 300 GB/s, DeviceMadeUp<256, 128, 128, 32>\\n"
    ...     )
    ...     timings = ckx.read_timings(folder, gpu="MI300X")
    >>> timings[["gpu", "gemm_m", "tflops", "kind"]].values.tolist()
    [['MI300X', 1000, 100.0, 'sweep']]
    """
    return read_timing_files(paths, gpu, all_problems)


def join(timings: TimingsInput | None = None, catalog: CatalogInput | None = None) -> pd.DataFrame:
    """Add each timed kernel's traits from a catalogue, and how its tiles fit the problem.

    A name is looked up among the instances that have its problem's direction, types and layout.
    One of aiter's names also has the padding that aiter picks for the sizes.

    Parameters
    ----------
    timings : DataFrame, path or iterable of paths, optional
        What `read_timings` returns or reads, or any frame with the columns `kernel` and `time_ms`.
        The default is the bundled timings.
    catalog : Catalog, str or path, optional
        The CK that was timed. The default is the bundled catalogue that has most of the kernels.

    Returns
    -------
    DataFrame
        The same rows with `match`, `id`, the instance's columns, padding waste and workgroups.

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> joined = ckx.join(ckx.load_timings().head(1), "rocm-6.3")
    >>> joined[["match", "instruction"]].values.tolist()
    [['exact', 'xdl']]
    """
    frame = resolve_timings(timings)
    return catalog_join.join(frame, resolve_catalog(catalog, fits=frame))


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
    >>> import tempfile, ck_explorer as ckx
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     ckx.ingest([], folder).rows
    0
    """

    folder: Path
    added: tuple[Path, ...]
    skipped: tuple[Path, ...]
    errors: Mapping[Path, str]

    @property
    def rows(self) -> int:
        return sum(storage.row_count(path) for path in storage.parts(self.folder))

    def best(self) -> pd.DataFrame:
        """Find the fastest row of each problem on each GPU and MIOpen version, file by file.

        Returns
        -------
        DataFrame
            The columns of `read_timings`, with `kind` set to `winner`.

        Examples
        --------
        >>> import tempfile, ck_explorer as ckx
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     ckx.ingest([], folder).best().empty
        True
        """
        return reductions.best_rows(self.folder)

    def best_by_tile(self, catalog: CatalogInput | None = None) -> pd.DataFrame:
        """Find the fastest row of each problem and tile, file by file.

        Parameters
        ----------
        catalog : Catalog, str or path, optional
            It gives each kernel's tile, as in `join`.

        Returns
        -------
        DataFrame
            Rows from which `plots.tile_heatmap` draws the same numbers as from all.

        Examples
        --------
        >>> import tempfile, ck_explorer as ckx
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     "tile_m" in ckx.ingest([], folder).best_by_tile()
        True
        """
        sample = reductions.sample_rows(self.folder) if catalog is None else None
        return reductions.best_rows_by_tile(self.folder, resolve_catalog(catalog, fits=sample))

    def __repr__(self) -> str:
        errors = list(self.errors.values())
        name = printable(self.folder.name)
        return data_set_text(name, self.rows, len(self.added), len(self.skipped), errors)


def ingest(
    paths: PathLike | Iterable[PathLike],
    folder: PathLike,
    executor: Executor | None = None,
    *,
    gpu: str | None = None,
    progress: bool = True,
) -> Dataset:
    """Add files of any format that `read_timings` knows to a Parquet data set.

    The data set holds each measurement once, however its file grew, moved or was copied. A row that
    its table has since corrected is kept, and flagged as superseded.

    Parameters
    ----------
    paths : path or iterable of paths
        Files, folders and globs. With none, the data set is only opened.
    folder : path
        A data set, or a new or empty folder. `read_timings(folder)` reads it back.
    executor : concurrent.futures.Executor, optional
        It reads the files, in place of local processes.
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
    >>> import tempfile, ck_explorer as ckx
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     ckx.load_timings().head(3).to_csv(f"{folder}/mine.csv", index=False)
    ...     ckx.ingest(f"{folder}/*.csv", f"{folder}/set").rows
    3
    """
    from ck_explorer.timings.dataset.ingestion import add_files

    if executor is not None and not isinstance(executor, Executor):
        raise InputError(
            f"executor is {quoted(executor)}. Give a concurrent.futures executor, such as "
            "client.get_executor() of Dask."
        )
    if gpu is not None:
        resolve_gpu(gpu)
    targets = list(flat_paths([folder]))
    if len(targets) != 1:
        raise InputError(f"folder is {quoted(folder)}. Give one path.")
    target = targets[0].resolve()
    outcome = add_files([paths], target, executor, gpu, progress)
    warn_of([*outcome.errors.values(), *outcome.notes])
    return Dataset(target, tuple(outcome.added), tuple(outcome.skipped), outcome.errors)
