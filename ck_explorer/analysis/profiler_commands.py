"""ckProfiler commands in the form that a catalogue's own CK takes."""

from collections.abc import Mapping
from dataclasses import replace

from ck_explorer.catalog.catalog import Catalog, library_of
from ck_explorer.formats import ckprofiler
from ck_explorer.formats.ckprofiler import OPERATIONS, Operation
from ck_explorer.model.problems import Problem

_BACKWARD_DATA = "grouped_conv_bwd_data"


def records_profiler(catalog: Catalog) -> bool:
    """Tell whether the scan read ckProfiler's source.

    It did not for an install, a checkout with no `profiler/`, or a file of the first release.
    """
    return bool(library_of(catalog).extras.get("profiler"))


def backward_data_splits(catalog: Catalog) -> bool:
    """Tell whether this CK's backward data has a split-K, which it gained in 2025."""
    library = library_of(catalog)
    operation = library.extras.get("profiler", {}).get(_BACKWARD_DATA)
    if operation:
        return bool(operation["tail"])
    return any(
        each.facts.get("takes_split_k") for each in library.classes if "BwdData" in each.name
    )


def _operations(catalog: Catalog) -> Mapping[str, Operation]:
    if records_profiler(catalog):
        recorded = library_of(catalog).extras["profiler"]
        return {name: Operation(**fields) for name, fields in recorded.items()}
    tail = "SplitK" if backward_data_splits(catalog) else ""
    return OPERATIONS | {_BACKWARD_DATA: replace(OPERATIONS[_BACKWARD_DATA], tail=tail)}


def profiler_command(problem: Problem, catalog: Catalog, split_k: int = 1, family: str = "") -> str:
    """Write the command that times the problem, on the instances of `family` if that is given.

    An `InputError` says why there is no such command.
    """
    return ckprofiler.write(problem, split_k, _operations(catalog), family)
