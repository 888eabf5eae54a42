"""The `ingest` command."""

from argparse import Namespace

import pandas as pd

import ck_explorer as ckx
from ck_explorer.cli.result import Result


def run_ingest(options: Namespace) -> Result:
    done = ckx.ingest(options.paths, options.output, gpu=options.gpu)
    rows = [
        *((str(path), "added", "") for path in done.added),
        *((str(path), "skipped", "") for path in done.skipped),
        *((str(path), "failed", error) for path, error in done.errors.items()),
    ]
    return Result(
        str(done), pd.DataFrame(rows, columns=["file", "status", "error"]), bool(done.errors)
    )
