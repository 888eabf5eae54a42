"""The `workload` command."""

from argparse import Namespace

import ck_explorer as ckx
from ck_explorer.api.inputs import resolve_catalog, resolve_timings
from ck_explorer.cli.result import Result
from ck_explorer.io.errors import InputError


def run_workload(options: Namespace) -> Result:
    outputs = {".html": options.report, ".sh": options.script}
    for suffix, path in outputs.items():
        if path and not path.lower().endswith(suffix):
            raise InputError(f"{path} must end in {suffix}.")
    found = ckx.read_workload(
        options.paths,
        gpu=options.gpu,
        catalog=resolve_catalog(options.catalog) if options.catalog else None,
        timings=resolve_timings(options.timings or None, options.gpu) if options.timings else None,
    )
    for path in filter(None, outputs.values()):
        found.export(path)
    return Result(str(found), found.layers, False, {"layers": found.layers, "advice": found.advice})
