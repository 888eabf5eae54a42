"""ckProfiler commands in the form that a catalogue's own CK takes."""

from collections.abc import Mapping
from dataclasses import replace

from ck_explorer.catalog.catalog import Catalog, library_of
from ck_explorer.formats import ckprofiler
from ck_explorer.formats.ckprofiler import OPERATIONS, Operation
from ck_explorer.model.problems import Problem

_BACKWARD_DATA = "grouped_conv_bwd_data"


def records_profiler(catalog: Catalog) -> bool:
    """False for an install, a checkout with no `profiler/`, and a file of the first release."""
    return bool(library_of(catalog).extras.get("profiler"))


def backward_data_splits(catalog: Catalog) -> bool:
    """Whether this CK's backward data has a split-K, which it gained in 2025."""
    library = library_of(catalog)
    if operation := library.extras.get("profiler", {}).get(_BACKWARD_DATA):
        return bool(operation["tail"])
    return any(
        each.facts.get("takes_split_k") for each in library.classes if "BwdData" in each.name
    )


def _operations(catalog: Catalog) -> Mapping[str, Operation]:
    if records_profiler(catalog):
        return {
            name: Operation(**op) for name, op in library_of(catalog).extras["profiler"].items()
        }
    tail = "SplitK" * backward_data_splits(catalog)
    return OPERATIONS | {_BACKWARD_DATA: replace(OPERATIONS[_BACKWARD_DATA], tail=tail)}


def profiler_command(problem: Problem, catalog: Catalog, split_k: int = 1, family: str = "") -> str:
    """One that times `family`, if that is given. An `InputError` says why there is none."""
    return ckprofiler.write(problem, split_k, _operations(catalog), family)
