"""`read_workload`, the bundled example, and the comparison of two workloads."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from ck_explorer.analysis.workload import launches, layers
from ck_explorer.analysis.workload.breakdown import Breakdown
from ck_explorer.analysis.workload.comparison import Changes
from ck_explorer.analysis.workload.tuning import is_aiters
from ck_explorer.api.inputs import (
    CatalogInput,
    TimingsInput,
    resolve_catalog,
    resolve_gpu,
    resolve_timings,
)
from ck_explorer.catalog.catalog import AITER, Catalog, bundled_names, detached
from ck_explorer.formats.aiter import ALL_FAMILIES
from ck_explorer.formats.problem_text import parse_problem
from ck_explorer.io.bundled import DATA
from ck_explorer.io.errors import InputError, quoted
from ck_explorer.io.files import PathLike, given_path, replacing
from ck_explorer.io.garbage_collection import no_garbage_collection
from ck_explorer.io.listing import flat_paths, list_files
from ck_explorer.io.spreadsheets import csv_text
from ck_explorer.model.gpus import Gpu, names_product
from ck_explorer.model.problem_fields import whole
from ck_explorer.model.problems import ConvProblem, Problem
from ck_explorer.report import tuning_script, workload, workload_advice, workload_comparison
from ck_explorer.report.answer import Answer
from ck_explorer.report.page import page
from ck_explorer.traces.devices import Device
from ck_explorer.traces.loader import has_profiler_trace, read_traces
from ck_explorer.traces.logs import SCRIPT_START
from ck_explorer.traces.trace import Trace, event_frame

if TYPE_CHECKING:
    import plotly.graph_objects as go

EXAMPLE = DATA / "resnet-workload.parquet"
_EXAMPLE_GPU, _EXAMPLE_STEPS = "MI300X", 3
#: A report's tables have at most this many rows.
_MOST_REPORTED = 2_000
_HEAD_CHARACTERS = 4096


def _table_kind(text: str) -> str:
    """Name a CSV by its header. The columns of layers and of untuned shapes vary."""
    header = text.partition("\n")[0].strip()
    if header.startswith("problem,layer,"):
        return "layers"
    if any(header == ",".join(family.columns) for family in ALL_FAMILIES):
        return "untuned shapes"
    return header


def _is_earlier_export(target: Path, suffix: str, text: str) -> bool:
    """Tell an export from a script or a table of the user's, such as aiter's tuned shapes."""
    with target.open(encoding="utf-8-sig", errors="replace") as file:
        head = file.read(_HEAD_CHARACTERS)
    if not head or suffix == ".html":
        return True
    if suffix == ".sh":
        return head.startswith(SCRIPT_START)
    return _table_kind(head) == _table_kind(text)


def _write(
    path: PathLike, writers: Mapping[str, Callable[[], str]], inputs: Iterable[Path]
) -> None:
    """Write the text that belongs to the path's suffix, but never over the user's own files."""
    suffix = Path(path).suffix.lower() if isinstance(path, str | os.PathLike) else ""
    if suffix not in writers:
        raise InputError(f"Cannot export to {quoted(path)}. End it in {', '.join(writers)}.")
    target = given_path(path, "Give the file to write.")
    if target.exists() and any(each.exists() and target.samefile(each) for each in inputs):
        raise InputError(f"{os.fspath(path)} is one of the files that were read. Choose another.")
    text = writers[suffix]()
    with replacing(path) as draft:
        if target.is_file() and not _is_earlier_export(target, suffix, text):
            raise InputError(
                f"{os.fspath(path)} exists, and is not an earlier export of this kind. Choose "
                "another name, or delete it."
            )
        draft.write_bytes(text.encode(errors="replace"))


@dataclass(frozen=True, eq=False, repr=False)
class Workload:
    """A model's GPU time by op and by layer. It shows its conclusion, its ops and its advice.

    Attributes
    ----------
    ops : DataFrame
        A row for each op, or for each kernel name that ran under none, the heaviest first.
    layers : DataFrame
        A row for each distinct convolution, GEMM or MoE stage, the heaviest first.
    attention : DataFrame
        A row for each shape of a fused attention op, with its rate.
    launches : DataFrame
        A row for each kernel launch, with its library, role, op, problem, tile and instance.
    advice : DataFrame
        What to do, with the evidence, in the order of the time at stake.
    catalog : Catalog
        The one that the ids of instances refer to.
    gpu : str or None
        The GPU that the trace names, or the one that was given.
    summary, conclusion : str
        The whole answer as text, and its first sentences.
    notes : list of str
        What was left out or is unknown.

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> workload = ckx.load_workload()
    >>> round(float(workload.ops["time_ms"].sum()), 1)
    97.3
    """

    _breakdown: Breakdown
    #: The Python that reads its files again.
    _code: str
    #: The files that no export may replace.
    _inputs: tuple[Path, ...] = ()

    @cached_property
    def catalog(self) -> Catalog:
        return self._breakdown.catalog.filter()

    @property
    def gpu(self) -> str | None:
        return self._breakdown.gpu.name if self._breakdown.gpu else None

    @cached_property
    def ops(self) -> pd.DataFrame:
        return detached(self._breakdown.op_frame)

    @cached_property
    def attention(self) -> pd.DataFrame:
        return detached(self._breakdown.attention_frame)

    @cached_property
    def launches(self) -> pd.DataFrame:
        return detached(self._breakdown.launch_frame)

    @cached_property
    def layers(self) -> pd.DataFrame:
        return _layer_frame(self._breakdown)

    @cached_property
    def advice(self) -> pd.DataFrame:
        return workload_advice.advice_frame(self._breakdown)

    @property
    def conclusion(self) -> str:
        return " ".join(workload.conclusion(self._breakdown))

    @property
    def notes(self) -> list[str]:
        return [str(note) for note in workload.notes(self._breakdown)]

    @property
    def summary(self) -> str:
        return self._answer.text()

    @cached_property
    def _answer(self) -> Answer:
        with no_garbage_collection():
            return workload.answer(self._breakdown)

    def tuning_script(self, top: int = 10, folder: PathLike = "tuned") -> str:
        """Write a shell script that tunes the heaviest convolutions and aiter's untuned shapes.

        Parameters
        ----------
        top : int
            How many convolutions.
        folder : path
            The folder that the script makes and writes into, on the machine that runs it.

        Returns
        -------
        str

        Examples
        --------
        >>> import ck_explorer as ckx
        >>> ckx.load_workload().tuning_script(top=3).count("MIOpenDriver convbfp16")
        3
        """
        given_path(folder, "Give a folder for the results.")
        return tuning_script.tuning_script(self._breakdown, whole(top, "top"), os.fspath(folder))

    def export(self, path: PathLike) -> None:
        """Write a file of the kind that the suffix names.

        It replaces no file that was read, and no script or table but an earlier export.

        Parameters
        ----------
        path : path
            `.html` gets a report that needs no Python, `.csv` the layers, `.sh` the tuning script.
            A `.csv` with `untuned` in its name gets the input of aiter's tuner.

        Examples
        --------
        >>> import tempfile
        >>> import ck_explorer as ckx
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     ckx.load_workload().export(f"{folder}/report.html")
        """
        writers = {
            ".html": self._report,
            ".csv": lambda: self._csv(Path(path).name),
            ".sh": self.tuning_script,
        }
        _write(path, writers, self._inputs)

    def _report(self) -> str:
        return page("Workload", [workload.answer(self._breakdown, _MOST_REPORTED).html()])

    def _csv(self, name: str) -> str:
        if "untuned" in name.lower():
            return tuning_script.untuned_table(self._breakdown, name)
        return csv_text(_layer_frame(self._breakdown))

    def __repr__(self) -> str:
        return self.summary

    def _repr_html_(self) -> str:
        return self._answer.html()


@no_garbage_collection()
def _layer_frame(found: Breakdown) -> pd.DataFrame:
    texts = workload_advice.advice_of_layers(found.layers, found.advice)
    return detached(found.layer_frame).assign(advice=pd.array(texts, dtype="string"))


def read_workload(
    *paths: PathLike | Iterable[PathLike],
    gpu: str | None = None,
    catalog: CatalogInput | None = None,
    timings: TimingsInput | None = None,
) -> Workload:
    """Say where a model's GPU time goes, which kernel ran each layer, and what to do about it.

    Parameters
    ----------
    *paths : files, folders or globs
        PyTorch profiler traces, plain or gzipped, of one rank or several; rocprof's CSV, JSON or
        database; aiter's untuned CSVs; or any text that holds problems, such as MIOpenDriver
        commands or a server's log.
    gpu : str, optional
        By default the one that the trace or the log names.
    catalog : Catalog, str or path, optional
        The CK or the aiter that ran. By default the bundled one that fits the kernels best.
    timings : DataFrame, files, folders or globs, optional
        These are searched for a faster time of each layer, and for aiter's tuned shapes.

    Returns
    -------
    Workload

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import ck_explorer as ckx
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     log = pathlib.Path(folder, "run.log")
    ...     _ = log.write_text("MIOpenDriver convfp16 -n 8 -c 3 -H 224 -W 224 -k 64 -F 1\\n" * 2)
    ...     workload = ckx.read_workload(log, gpu="MI300X")
    >>> workload.layers[["layer", "calls"]].values.tolist()
    [['fwd 3x3, 3→64, 8x224x224', 2]]
    """
    typed_paths = list(_as_typed(paths))
    if not typed_paths:
        raise InputError("Give the path of a trace or a list. ckx.load_workload() has an example.")
    if gpu is not None:
        resolve_gpu(gpu)
    given_catalog = None if catalog is None else resolve_catalog(catalog)
    with no_garbage_collection():
        trace = read_traces(typed_paths)
    timing_rows = None if timings is None else resolve_timings(timings, gpu)
    found = Breakdown(
        trace,
        _default_catalog(trace) if given_catalog is None else given_catalog,
        _gpu_of(trace.devices, gpu),
        timing_rows,
    )
    arguments = [repr(path) for path in typed_paths]
    if gpu is not None:
        arguments.append(f"gpu={gpu!r}")
    inputs = trace.files
    if timings is not None and not isinstance(timings, pd.DataFrame):
        inputs += tuple(file.path.resolve() for file in list_files([timings]).files)
    return Workload(found, f"ckx.read_workload({', '.join(arguments)})", inputs)


def _as_typed(paths: Iterable[object]) -> Iterator[str]:
    for path in paths:
        if isinstance(path, str | os.PathLike):
            given_path(path, "Give a file, a folder or a glob.")
            yield os.fspath(path)
        elif isinstance(path, list | tuple):
            yield from _as_typed(path)
        else:
            yield from map(str, flat_paths([path]))


def _default_catalog(trace: Trace) -> Catalog:
    """Choose by the launched kernels. Among equals, aiter's wins only if its GEMMs are the work."""
    names = list(reversed(bundled_names()))
    problems = trace.problems.values()
    has_aiters = bool(trace.aiter_shapes) or any(map(is_aiters, problems))
    if has_aiters and not any(isinstance(problem, ConvProblem) for problem in problems):
        names.insert(0, AITER)
    else:
        names.append(AITER)
    return launches.best_fitting(trace, map(resolve_catalog, names))


def _gpu_of(devices: tuple[Device, ...], given: str | None) -> Gpu | None:
    if given is None:
        if len(devices) > 1:
            names = ", ".join(dict.fromkeys(device.name for device in devices))
            if len({device.name for device in devices}) > 1:
                raise InputError(
                    f"The traces are of {names}. Read them apart, or name one with gpu=."
                )
        return devices[0].gpu if devices else None
    gpu = resolve_gpu(given)
    stated = [device.gpu for device in devices if device.gpu and not device.is_guess]
    if stated and all(each.arch != gpu.arch for each in stated):
        raise InputError(f"gpu is {gpu.name}, but the trace is of {stated[0].name}.")
    if not names_product(given):
        # An architecture alone does not overrule the product that the trace describes.
        for device in devices:
            if device.gpu and device.gpu.arch == gpu.arch:
                return device.gpu
    return gpu


def load_workload() -> Workload:
    """Return the bundled example: a ResNet's training on an MI300X, from a trace of AMD's.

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
    events = event_frame({str(name): values.array for name, values in saved.items()})
    problems = {text: parse_problem(text) for text in events["problem"].dropna().unique()}
    gpu = resolve_gpu(_EXAMPLE_GPU)
    trace = Trace(events, problems, devices=(Device(gpu.name, gpu),), steps=_EXAMPLE_STEPS)
    return Workload(Breakdown(trace, _default_catalog(trace), gpu), "ckx.load_workload()")


# What the explorer needs beyond the public members


def workload_of_problems(problems: Iterable[Problem], gpu: str | None) -> Workload:
    """Make a workload of problems that were pasted, each with one call."""
    by_text = {str(problem): problem for problem in problems}
    trace = Trace(problems=by_text, calls=Counter(list(by_text)))
    return Workload(Breakdown(trace, _default_catalog(trace), _gpu_of((), gpu)), "")


def reanalysed(
    given: Workload, catalog: Catalog, timings: pd.DataFrame | None, gpu: str | None
) -> Workload:
    """Analyse the same trace against other data. `gpu` is for files that state none."""
    found = given._breakdown
    device = found.gpu if stated_gpu(given) or gpu is None else resolve_gpu(gpu)
    return replace(given, _breakdown=Breakdown(found.trace, catalog, device, timings))


def stated_gpu(given: Workload) -> str | None:
    """Name the AMD GPU that the files themselves describe."""
    return next((each.name for each in given._breakdown.trace.devices if each.gpu), None)


def instance_ids(given: Workload, problem: str) -> tuple[str, ...]:
    """List the instances that the kernel of the layer with this `problem` can be."""
    found = given._breakdown
    for layer in found.layers:
        if layer.text == problem:
            return layers.instance_ids(layer, found.matches)
    return ()


def code_of(given: Workload) -> str:
    return given._code


def input_files(given: Workload) -> tuple[Path, ...]:
    return given._inputs


def export_files(given: Workload) -> dict[str, Callable[[], str]]:
    """Map the name of each file that the workload can export to the function that writes it."""
    files: dict[str, Callable[[], str]] = {"report.html": given._report}
    names = ["layers.csv"] if given._breakdown.layers else []
    names += [f"{family.untuned}.csv" for family in given._breakdown.tuning.to_tune]
    for name in names:
        files[name] = partial(given._csv, name)
    if tuning_script.has_something_to_tune(given._breakdown):
        files["tune.sh"] = given.tuning_script
    return files


# Comparing two


@dataclass(frozen=True, eq=False, repr=False)
class WorkloadComparison:
    """The milliseconds that each op and layer gained or lost from workload a to workload b.

    Attributes
    ----------
    frame : DataFrame
        A row for each op and shape, the largest change first, with `a_ms`, `b_ms`, `change_ms`
        and each side's kernel. Its changes add up to the whole difference in kernel time.
    ops : DataFrame
        The same times, summed over each op's shapes.
    summary : str

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> same = ckx.compare(ckx.load_workload(), ckx.load_workload())
    >>> bool(same.frame["change_ms"].any())
    False
    """

    _changes: Changes
    _inputs: tuple[Path, ...]

    @cached_property
    def frame(self) -> pd.DataFrame:
        return detached(self._changes.frame)

    @cached_property
    def ops(self) -> pd.DataFrame:
        return detached(self._changes.ops)

    @property
    def summary(self) -> str:
        return self._answer.text()

    @cached_property
    def _answer(self) -> Answer:
        return workload_comparison.answer(self._changes)

    def plot(self, top: int = 20) -> "go.Figure":
        """Draw the largest changes, as `plots.workload_changes` does.

        Parameters
        ----------
        top : int
            How many changes.

        Returns
        -------
        plotly.graph_objects.Figure

        Examples
        --------
        >>> import ck_explorer as ckx
        >>> chart = ckx.compare(ckx.load_workload(), ckx.load_workload()).plot()
        """
        from ck_explorer.plots.workload import workload_changes

        return workload_changes(self, top)

    def export(self, path: PathLike) -> None:
        """Write a file of the kind that the suffix names.

        It replaces no file that was read, and no script or table but an earlier export.

        Parameters
        ----------
        path : path
            `.html` gets a report that needs no Python, and `.csv` gets the frame.

        Examples
        --------
        >>> import tempfile
        >>> import ck_explorer as ckx
        >>> same = ckx.compare(ckx.load_workload(), ckx.load_workload())
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     same.export(f"{folder}/changes.csv")
        """
        writers = {".html": self._report, ".csv": lambda: csv_text(self._changes.frame)}
        _write(path, writers, self._inputs)

    def _report(self) -> str:
        answer = workload_comparison.answer(self._changes, _MOST_REPORTED)
        return page("Comparison of two workloads", [answer.html()])

    def __repr__(self) -> str:
        return self.summary

    def _repr_html_(self) -> str:
        return self._answer.html()


def is_workload(given: object) -> bool:
    """Tell whether one side of a comparison is a workload, or the paths of a profiler's trace."""
    if isinstance(given, str | os.PathLike | list | tuple | set):
        return has_profiler_trace([given])
    return isinstance(given, Workload)


def compare_workloads(a: object, b: object) -> WorkloadComparison:
    """Compare two workloads or traces. `compare` passes them on to this."""
    first, second = _timed_workload(a, "a"), _timed_workload(b, "b")
    changes = Changes(first._breakdown, second._breakdown)
    return WorkloadComparison(changes, first._inputs + second._inputs)


def _timed_workload(given: object, side: str) -> Workload:
    if isinstance(given, str | os.PathLike | list | tuple | set):
        if errors := list_files([given]).errors:
            raise next(iter(errors.values()))
        if is_workload(given):
            given = read_workload(given)
    if not isinstance(given, Workload) or given._breakdown.kernels.empty:
        raise InputError(
            f"Side {side} has no kernel launches, so it cannot be compared with a trace. Give two "
            "profiler traces or workloads, or else two sets of timings."
        )
    return given
