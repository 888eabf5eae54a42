"""The `lint` command."""

from argparse import Namespace

import ck_explorer as ckx
from ck_explorer.api.frame import ResultFrame, answer_of
from ck_explorer.cli.options import catalog_of, filter_of, text_of
from ck_explorer.cli.result import Result


def linted(options: Namespace) -> ResultFrame:
    """Lint the kernels that the options give, or else the catalogue."""
    if options.kernels is None:
        return ckx.lint(catalog_of(options), options.gpu)
    catalog = None if options.catalog is None and not filter_of(options) else catalog_of(options)
    return ckx.lint(text_of(options.kernels), options.gpu, catalog=catalog)


def run_lint(options: Namespace) -> Result:
    findings = linted(options)
    has_errors = bool((findings["severity"] == "error").any())
    return Result(answer_of(findings).text(), findings, has_errors)
