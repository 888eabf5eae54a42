"""The `lint` command."""

from argparse import Namespace

import pandas as pd

import ck_explorer as ckx
from ck_explorer.cli.options import catalog_of, filter_of, text_of
from ck_explorer.cli.result import Result


def linted(options: Namespace) -> pd.DataFrame:
    if options.kernels is None:
        return ckx.lint(catalog_of(options), options.gpu)
    catalog = None if options.catalog is None and not filter_of(options) else catalog_of(options)
    return ckx.lint(text_of(options.kernels), options.gpu, catalog=catalog)


def run_lint(options: Namespace) -> Result:
    findings = linted(options)
    return Result(
        findings.attrs["summary"], findings, bool((findings["severity"] == "error").any())
    )
