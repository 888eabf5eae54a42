"""The `why` command."""

from argparse import Namespace

from ck_explorer.api.frame import ResultFrame, answer_of, with_conclusion
from ck_explorer.cli.options import filter_of, problem_of, text_of
from ck_explorer.cli.result import Result


def explained(options: Namespace) -> ResultFrame:
    """Return the instances that have the problem's signature, with their names and the answer."""
    from ck_explorer.api.support import explain_support
    from ck_explorer.report.support import support_answer

    found = explain_support(
        options.catalog,
        problem_of(options),
        options.gpu,
        options.split_k,
        kernel=text_of(options.kernel) if options.kernel else None,
        filters=filter_of(options),
    )
    verdicts = found.verdicts[found.verdicts["rule"] != "signature"]
    named = verdicts.join(found.catalog.instances["type_string"])
    return with_conclusion(named, lambda _: support_answer(found))


def run_why(options: Namespace) -> Result:
    from ck_explorer.analysis.why import Tally

    verdicts = explained(options)
    return Result(lambda: answer_of(verdicts).text(), verdicts, Tally.of(verdicts).none_can_run)
