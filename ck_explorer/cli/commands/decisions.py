"""The commands that decide from catalogues and timings."""

from argparse import Namespace

import ck_explorer as ckx
from ck_explorer.api.inputs import resolve_catalog, resolve_timings
from ck_explorer.cli.options import catalog_of, filter_of, problem_of
from ck_explorer.cli.result import Result
from ck_explorer.io.errors import InputError


def run_diff(options: Namespace) -> Result:
    from ck_explorer.analysis.diff import markdown_of

    wanted = filter_of(options)
    if options.problems and not options.gpu:
        raise InputError("--problems needs a GPU, as in --gpu MI300X.")
    problems = ckx.read_workload(options.problems) if options.problems else None
    old, new = (resolve_catalog(source).filter(**wanted) for source in (options.old, options.new))
    found = ckx.diff(old, new, problems=problems, gpu=options.gpu)
    names = "lost_signatures", "classes", "availability", "coverage", "findings"
    tables = {"instances": found.frame} | {name: getattr(found, name) for name in names}
    text = markdown_of(found) if options.format == "markdown" else str(found)
    return Result(text, found.frame, bool(found), tables)


def run_audit(options: Namespace) -> Result:
    from ck_explorer.analysis.audit import STALE

    found = ckx.audit(options.perf_db, catalog_of(options), options.gpu, repaired=options.repaired)
    return Result(found.attrs["summary"], found, bool(found["status"].isin(STALE).any()))


def run_compare(options: Namespace) -> Result:
    a, b = (resolve_timings([path], options.gpu) for path in (options.a, options.b))
    found = ckx.compare(a, b, tolerance=options.tolerance)
    figures = {"speedup": found.speedup, "regressions": len(found.regressions)}
    tables = {"problems": found.frame, "only_a": found.only_a, "only_b": found.only_b}
    return Result(str(found), found.frame, not found.regressions.empty, {**figures, **tables})


def run_prune(options: Namespace) -> Result:
    found = ckx.prune(
        resolve_timings(options.timings or None, options.gpu),
        catalog_of(options),
        options.tolerance,
    )
    figures = {"kept": found.kept, "minimal": found.minimal, "loss": found.loss}
    names = "curve", "lines", "duplicates", "unoffered", "twins"
    tables = {"kernels": found.frame} | {name: getattr(found, name) for name in names}
    return Result(str(found), found.frame, False, {**figures, **tables})


def run_recommend(options: Namespace) -> Result:
    timings = resolve_timings(options.timings or None, options.gpu)
    found = ckx.recommend(
        problem_of(options), timings, catalog_of(options), options.gpu, options.top
    )
    return Result(found.attrs["summary"], found, found.empty)


def run_gaps(options: Namespace) -> Result:
    found = ckx.gaps(resolve_timings(options.timings or None, options.gpu), catalog_of(options))
    proposed = found[found["proposal"] != ""]
    hint = "\n--format csv lists every group, and --proposals prints the C++." * bool(len(found))
    text = "\n".join(proposed["proposal"]) if options.proposals else found.attrs["summary"] + hint
    return Result(text, found)
