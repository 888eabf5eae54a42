"""`Workload`, `read_workload` and the bundled example."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from ck_explorer.analysis.workload import display, script
from ck_explorer.analysis.workload.breakdown import Breakdown
from ck_explorer.catalog.catalog import Catalog, detached, expect_catalog
from ck_explorer.io.bundled import DATA
from ck_explorer.io.errors import InputError, quoted
from ck_explorer.io.files import PathLike, given_path, replacing
from ck_explorer.io.spreadsheets import csv_text
from ck_explorer.model.gpus import Gpu, find_gpu, names_product
from ck_explorer.model.problem_fields import whole
from ck_explorer.report.page import page
from ck_explorer.timings.inputs import flat_paths
from ck_explorer.timings.readers.own_table import conform
from ck_explorer.traces.loader import read_traces
from ck_explorer.traces.trace import Trace, event_frame

EXAMPLE = DATA / "resnet-workload.parquet"
_EXAMPLE_GPU = "MI300X"
_MOST_REPORTED = 2_000


@dataclass(frozen=True, eq=False, repr=False)
class Workload:
    """A model's GPU time by layer. It shows its conclusion, advice, a chart and its layers.

    Attributes
    ----------
    launches : DataFrame
        A row for each kernel launch, with its library, role, op, problem, tile and instance.
    layers : DataFrame
        A row for each distinct problem, the heaviest first.
    advice : DataFrame
        What to do, with the evidence, in the order of the time at stake.
    catalog : Catalog
        The one that the ids and counts of instances refer to.

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> workload = ckx.load_workload()
    >>> workload.layers[["time_ms", "transpose_ms"]].sum().round(1).tolist()
    [10.4, 4.2]
    """

    _breakdown: Breakdown
    #: The Python that reads its files again.
    _code: str

    @cached_property
    def catalog(self) -> Catalog:
        return self._breakdown.catalog.filter()

    @cached_property
    def launches(self) -> pd.DataFrame:
        return detached(self._breakdown.launches)

    @cached_property
    def layers(self) -> pd.DataFrame:
        return detached(self._breakdown.layer_frame)

    @cached_property
    def advice(self) -> pd.DataFrame:
        return detached(self._breakdown.advice_frame)

    def tuning_script(self, top: int = 10, folder: PathLike = "tuned") -> str:
        """A shell script that tunes the heaviest convolutions, and all of aiter's GEMMs.

        Parameters
        ----------
        top : int
            How many convolutions.
        folder : path
            The folder that it makes, on the machine that runs it, for MIOpen's databases and for
            aiter's untuned tables.

        Returns
        -------
        str

        Examples
        --------
        >>> import ck_explorer as ckx
        >>> ckx.load_workload().tuning_script(top=3).count("MIOpenDriver convbfp16")
        3
        """
        place = given_path(folder, "Give a folder for the databases.")
        return script.tuning_script(self._breakdown, whole(top, "top"), str(place))

    def export(self, path: PathLike) -> None:
        """Write a file of the kind that the suffix names.

        Parameters
        ----------
        path : path
            `.html` gets a report that needs no Python, `.csv` the layers, `.sh` the tuning script.
            A `.csv` with `untuned` in its name gets the input of aiter's tuner.

        Examples
        --------
        >>> import ck_explorer as ckx
        >>> ckx.load_workload().export(path := getfixture("tmp_path") / "layers.csv")
        >>> len(pd.read_csv(path))
        32
        """
        writers: dict[str, Callable[[], str]] = {
            ".html": lambda: page(
                "Workload", [display.answer(self._breakdown, *[_MOST_REPORTED] * 2).html()]
            ),
            ".csv": lambda: self._csv(Path(path).name),
            ".sh": self.tuning_script,
        }
        suffix = Path(path).suffix.lower() if isinstance(path, str | os.PathLike) else ""
        if suffix not in writers:
            raise InputError(f"Cannot export to {quoted(path)}. End it in {', '.join(writers)}.")
        with replacing(path) as draft:
            draft.write_bytes(writers[suffix]().encode())

    def _csv(self, name: str) -> str:
        if "untuned" in name.lower():
            return script.untuned_table(self._breakdown, name)
        return csv_text(self._breakdown.layer_frame)

    def __repr__(self) -> str:
        return display.answer(self._breakdown).text()

    def _repr_html_(self) -> str:
        return display.answer(self._breakdown).html()


def breakdown_of(workload: Workload) -> Breakdown:
    return workload._breakdown


def code_of(workload: Workload) -> str:
    return workload._code


def _gpu(trace: Trace, given: str | None) -> Gpu | None:
    if given is None:
        if len(trace.gpus) > 1:
            names = ", ".join(gpu.name for gpu in trace.gpus)
            raise InputError(f"The traces are of {names}. Read them apart, or name one with gpu=.")
        return next(iter(trace.gpus), None)
    gpu, archs = find_gpu(given), {each.arch for each in trace.gpus}
    if archs and gpu.arch not in archs:
        raise InputError(f"gpu is {gpu.name}, but the trace is of {trace.gpus[0].name}.")
    # An architecture alone does not overrule the product that the trace names.
    same = (each for each in trace.gpus if each.arch == gpu.arch and not names_product(given))
    return next(same, gpu)


def read_workload(
    *paths: PathLike | Iterable[PathLike],
    gpu: str | None = None,
    catalog: Catalog | PathLike | None = None,
    timings: pd.DataFrame | None = None,
) -> Workload:
    """Where a model's GPU time goes, which kernel ran each layer, and what to do about it.

    Parameters
    ----------
    *paths : files, folders or globs
        PyTorch profiler traces, plain or gzipped, of one rank or several; rocprofv3's CSV, JSON or
        rocpd; aiter's untuned CSVs; or any text that holds problems, such as MIOpenDriver commands
        or a server's log.
    gpu : str, optional
        By default the one that the trace names.
    catalog : Catalog, str or path, optional
        Of the CK that ran. By default the bundled one that fits the kernels best.
    timings : DataFrame, optional
        Searched for a faster time on each layer's very problem.

    Returns
    -------
    Workload

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> path = getfixture("tmp_path") / "run.log"
    >>> _ = path.write_text("MIOpenDriver convfp16 -n 8 -c 3 -H 224 -W 224 -k 64 -F 1\\n" * 2)
    >>> ckx.read_workload(path, gpu="MI300X").layers[["layer", "calls"]].values.tolist()
    [['fwd 3x3, 3→64, 8x224x224', 2]]
    """
    if not (places := [str(path.absolute()) for path in flat_paths(paths)]):
        raise InputError("Give the path of a trace or a list. ckx.load_workload() has an example.")
    device = None if gpu is None else find_gpu(gpu)
    catalog = None if catalog is None else expect_catalog(catalog)
    timings = None if timings is None else conform(timings)
    trace = read_traces(paths)
    found = Breakdown(trace, catalog, _gpu(trace, gpu), timings)
    arguments = [*map(repr, places), *([f"gpu={gpu!r}"] if device else [])]
    return Workload(found, f"ckx.read_workload({', '.join(arguments)})")


def load_workload() -> Workload:
    """The bundled example: a ResNet's training on an MI300X, from a trace that AMD published.

    Returns
    -------
    Workload

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> len(ckx.load_workload().launches)
    2995
    """
    saved = pd.read_parquet(EXAMPLE)
    trace = Trace(event_frame({str(name): values.array for name, values in saved.items()}))
    found = Breakdown(trace, None, find_gpu(_EXAMPLE_GPU), None)
    return Workload(found, "ckx.load_workload()")
