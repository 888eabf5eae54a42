"""The `workload` command."""

from argparse import Namespace

import ck_explorer as ckx
from ck_explorer.cli.result import Result
from ck_explorer.io.errors import InputError


def run_workload(options: Namespace) -> Result:
    outputs = {".html": options.report, ".sh": options.script}
    for suffix, path in outputs.items():
        if path and not path.lower().endswith(suffix):
            raise InputError(f"{path} must end in {suffix}.")
    workload = ckx.read_workload(
        options.paths, gpu=options.gpu, catalog=options.catalog, timings=options.timings or None
    )
    for path in filter(None, outputs.values()):
        workload.export(path)
    frames = {name: getattr(workload, name) for name in ("ops", "layers", "attention", "advice")}
    # A trace without shapes has no layers, and so its CSV is of the ops.
    rows = workload.layers if len(workload.layers) else workload.ops
    return Result(lambda: workload.summary, rows, False, frames)
