"""Each command, from its parsed arguments to a result, through the public functions."""

from argparse import Namespace
from importlib import import_module

from ck_explorer.cli.result import Result

#: The module that has each command's `run_<command>`. A command imports only its own.
_MODULES = {
    **{name: name for name in ("describe", "why", "lint", "ingest", "workload")},
    **dict.fromkeys(("scan", "list"), "catalogs"),
    **dict.fromkeys(("diff", "audit", "compare", "prune", "recommend", "gaps"), "decisions"),
}


def run(options: Namespace) -> Result:
    if options.command == "lab":
        from ck_explorer.cli.lab import open_lab

        open_lab(options.rest)
    module = import_module(f"{__name__}.{_MODULES[options.command]}")
    result: Result = getattr(module, f"run_{options.command}")(options)
    return result
