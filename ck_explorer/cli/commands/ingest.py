"""The `ingest` command."""

from argparse import Namespace

import pandas as pd

import ck_explorer as ckx
from ck_explorer.cli.result import Result
from ck_explorer.io.listing import printable


def run_ingest(options: Namespace) -> Result:
    data = ckx.ingest(options.paths, options.output, gpu=options.gpu)
    rows = [(printable(path), "added", "") for path in data.added]
    rows += [(printable(path), "skipped", "") for path in data.skipped]
    rows += [(printable(path), "failed", error) for path, error in data.errors.items()]
    frame = pd.DataFrame(rows, columns=["file", "status", "error"])
    return Result(str(data), frame, bool(data.errors))
