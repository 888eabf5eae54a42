"""Explore the kernel instances of AMD's Composable Kernel (CK) and their timings.

The names in `__all__` are the public interface. Every subpackage but `plots` is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ck_explorer.model.errors import InputError as InputError

# Each name is imported on first use, so that a command pays only for what it needs.
_HOMES = {
    "InputError": "model.errors",
    "ConvProblem": "model.problems",
    "GemmProblem": "model.problems",
    "parse_problem": "model.parse_problem",
    "ConvTraits": "model.traits",
    "GemmTraits": "model.traits",
    "scan": "catalog.scanning",
    "load_catalog": "catalog.storage",
    "Catalog": "catalog.catalog",
    "Instance": "reflect.instance",
    "describe": "description.lookup",
    "ImplementationDescriptor": "description.descriptor",
    "read_timings": "timings.reading",
    "load_timings": "timings.bundled",
    "Dataset": "timings.dataset",
    "join": "timings.joining",
    "ingest": "timings.dataset",
    "support": "analysis.supporting",
    "support_funnel": "analysis.supporting",
    "support_sweep": "analysis.supporting",
    "lint": "analysis.linting",
    "diff": "analysis.diffing",
    "audit": "analysis.auditing",
    "compare": "analysis.comparing",
    "prune": "analysis.pruning",
    "recommend": "analysis.recommending",
    "explore": "notebook.explorer",
    "Explorer": "notebook.explorer",
}

__all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    if name == "plots":
        return import_module(f"{__name__}.plots")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
