"""The commands that decide from catalogues and timings."""

from argparse import Namespace

import ck_explorer as ckx
from ck_explorer.cli.options import filter_of, text_of
from ck_explorer.cli.result import Result

_DIFF_TABLES = (
    "lost_signatures",
    "classes",
    "headers",
    "unreadable",
    "availability",
    "coverage",
    "findings",
    "resources",
)
_PRUNE_TABLES = ("curve", "lines", "duplicates", "unoffered", "twins")


def run_diff(options: Namespace) -> Result:
    found = ckx.diff(
        options.old, options.new, problems=options.problems, gpu=options.gpu, **filter_of(options)
    )
    tables = {"instances": found.frame} | {name: getattr(found, name) for name in _DIFF_TABLES}
    text = found.markdown() if options.format == "markdown" else found.summary
    return Result(text, found.frame, bool(found), tables)


def run_audit(options: Namespace) -> Result:
    from ck_explorer.analysis.audit.statuses import STALE

    found = ckx.audit(options.perf_db, options.catalog, options.gpu, repaired=options.repaired)
    return Result(str(found.summary), found, bool(found["status"].isin(STALE).any()))


def run_compare(options: Namespace) -> Result:
    found = ckx.compare(
        options.a, options.b, tolerance=options.tolerance, ck_only=options.ck_only, gpu=options.gpu
    )
    if not isinstance(found, ckx.Comparison):
        return Result(found.summary, found.frame, False, {"changes": found.frame, "ops": found.ops})
    data = {
        "speedup": found.speedup,
        "regressions": len(found.regressions),
        "problems": found.frame,
        "failures": found.failures,
        "only_a": found.only_a,
        "only_b": found.only_b,
    }
    got_worse = len(found.regressions) > 0 or len(found.failures) > 0
    return Result(found.summary, found.frame, got_worse, data)


def run_prune(options: Namespace) -> Result:
    found = ckx.prune(options.timings or None, options.catalog, options.tolerance, gpu=options.gpu)
    figures = {"kept": found.kept, "minimal": found.minimal, "loss": found.loss}
    tables = {"kernels": found.frame} | {name: getattr(found, name) for name in _PRUNE_TABLES}
    return Result(found.summary, found.frame, False, {**figures, **tables})


def run_recommend(options: Namespace) -> Result:
    found = ckx.recommend(
        text_of(options.problem),
        options.timings or None,
        options.catalog,
        options.gpu,
        options.top,
        **filter_of(options),
    )
    return Result(str(found.summary), found, found.empty)


def run_gaps(options: Namespace) -> Result:
    found = ckx.gaps(options.timings or None, options.catalog, gpu=options.gpu)
    if options.proposals:
        return Result("\n".join(found["proposal"][found["proposal"] != ""]), found)
    text = str(found.summary)
    if len(found):
        text += "\n--format csv lists every group, and --proposals prints the C++."
    return Result(text, found)
