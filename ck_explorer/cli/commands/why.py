"""The `why` command."""

from argparse import Namespace
from typing import TYPE_CHECKING

from ck_explorer.cli.options import catalog_of, problem_of
from ck_explorer.cli.result import Result

if TYPE_CHECKING:
    from ck_explorer.analysis.why import Why


def explained(options: Namespace) -> "Why":
    from ck_explorer.analysis.why import why

    return why(
        catalog_of(options), problem_of(options), options.gpu, options.split_k, options.kernel
    )


def run_why(options: Namespace) -> Result:
    from ck_explorer.rules.support.conclusion import Tally

    found = explained(options)
    return Result(found.text, found.verdicts, Tally.of(found.verdicts).none_can_run)
