"""Each command, from its parsed arguments to a result."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

import ck_explorer as ckx
from ck_explorer.catalog.catalog import Catalog
from ck_explorer.catalog.selection import column_named
from ck_explorer.cli.lab import open_lab
from ck_explorer.cli.result import Result, table
from ck_explorer.io.errors import InputError
from ck_explorer.io.wording import file_and_line
from ck_explorer.scanner.opening import open_catalog, typed_filter

if TYPE_CHECKING:
    from ck_explorer.analysis.why import Why

_LISTED = "direction,spatial_dim,data_type,input_layout,fused_op,type_string"
#: Above the limit on pasted text, so that the message about it is the one that users get.
_MOST_READ = 20_000_000


def filter_of(options: Namespace) -> dict[str, str | list[str]]:
    return typed_filter(getattr(options, "filters", []) + getattr(options, "where", []))


def _catalog(options: Namespace) -> Catalog:
    return open_catalog(options.catalog).filter(**filter_of(options))


def _problem(options: Namespace) -> str:
    """A filter on the direction also chooses among those that a command covers."""
    words = options.filters + options.where
    return "\n".join([options.problem, *(each for each in words if each.startswith("direction="))])


def _timings(paths: list[str] | None, gpu: str | None = None) -> pd.DataFrame:
    return ckx.read_timings(*paths, gpu=gpu) if paths else ckx.load_timings()


def _text(given: str) -> str:
    """The argument itself, or the file or standard input that it names."""
    try:
        if given == "-":
            return sys.stdin.read(_MOST_READ)
        if os.path.isfile(given):  # noqa: PTH113 (pasted C++ is too long for a file's name)
            with Path(given).open(encoding="utf-8-sig") as file:
                return file.read(_MOST_READ)
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"Cannot read {given} as UTF-8 text: {error}.") from error
    return given


def _lab(options: Namespace) -> Result:
    open_lab(options.rest)


def _scan(options: Namespace) -> Result:
    defines: dict[str, object] = {
        name: value if equals else 1
        for name, equals, value in (word.partition("=") for word in options.define)
    }
    defines |= dict.fromkeys(options.undefine)
    catalog = ckx.scan(options.checkout, defines=defines, ck=options.ck)
    if options.output:
        catalog.save(options.output)
    rows = catalog.skipped.to_numpy()
    lines = [f"{file_and_line(file, line)}: skipped: {why}" for file, line, why in rows]
    data = {
        "name": catalog.name,
        "instances": len(catalog),
        "registrations": len(catalog.registrations),
        "skipped": catalog.skipped,
    }
    return Result("\n".join([*lines, repr(catalog)[1:-1]]), catalog.skipped, not catalog, data)


def _list(options: Namespace) -> Result:
    catalog = _catalog(options)
    frame = (catalog.find(options.kernel) if options.kernel else catalog).instances
    names = options.columns or (_LISTED if options.format == "text" else ",".join(frame.columns))
    columns = dict.fromkeys(column_named(frame, name.strip()) for name in names.split(","))
    frame = frame[[name for name in columns if name != "id"]]
    return Result(lambda: table(frame) if len(frame) else "No instance fits.", frame, frame.empty)


def described(options: Namespace) -> tuple["ckx.Description", Callable[[], str]]:
    """The description, and its text in the form that `--show` asks for."""
    catalog = None if options.catalog is None else open_catalog(options.catalog)
    found = ckx.describe(_text(options.what), catalog, **filter_of(options))
    texts: dict[str | None, Callable[[], str]] = {
        None: lambda: str(found),
        "brief": found.brief,
        "detailed": found.detailed,
        "ascii": lambda: found.detailed(ascii=True),
        "explain": found.explain,
        "cpp": found.cpp,
        "instance-string": found.instance_string,
    }
    return found, texts[options.show]


def _describe(options: Namespace) -> Result:
    found, text = described(options)
    rows = [{"id": i.id, "template": i.template, **i.params} for i in found.instances]
    return Result(text, pd.DataFrame(rows), False, found.to_dict())


def explained(options: Namespace) -> "Why":
    from ck_explorer.analysis.why import why

    return why(_catalog(options), _problem(options), options.gpu, options.split_k, options.kernel)


def _why(options: Namespace) -> Result:
    from ck_explorer.rules.support.conclusion import Tally

    found = explained(options)
    return Result(found.text, found.verdicts, Tally.of(found.verdicts).none_can_run)


def linted(options: Namespace) -> pd.DataFrame:
    if options.kernels is None:
        return ckx.lint(_catalog(options), options.gpu)
    catalog = None if options.catalog is None and not filter_of(options) else _catalog(options)
    return ckx.lint(_text(options.kernels), options.gpu, catalog=catalog)


def _lint(options: Namespace) -> Result:
    findings = linted(options)
    return Result(
        findings.attrs["summary"], findings, bool((findings["severity"] == "error").any())
    )


def _ingest(options: Namespace) -> Result:
    done = ckx.ingest(options.paths, options.output, gpu=options.gpu)
    rows = [
        *((str(path), "added", "") for path in done.added),
        *((str(path), "skipped", "") for path in done.skipped),
        *((str(path), "failed", error) for path, error in done.errors.items()),
    ]
    return Result(
        str(done), pd.DataFrame(rows, columns=["file", "status", "error"]), bool(done.errors)
    )


def _workload(options: Namespace) -> Result:
    outputs = {".html": options.report, ".sh": options.script}
    for suffix, path in outputs.items():
        if path and not path.lower().endswith(suffix):
            raise InputError(f"{path} must end in {suffix}.")
    found = ckx.read_workload(
        options.paths,
        gpu=options.gpu,
        catalog=open_catalog(options.catalog) if options.catalog else None,
        timings=_timings(options.timings, options.gpu) if options.timings else None,
    )
    for path in filter(None, outputs.values()):
        found.export(path)
    return Result(str(found), found.layers, False, {"layers": found.layers, "advice": found.advice})


def _diff(options: Namespace) -> Result:
    from ck_explorer.analysis.diff import markdown_of

    wanted = filter_of(options)
    if options.problems and not options.gpu:
        raise InputError("--problems needs a GPU, as in --gpu MI300X.")
    problems = ckx.read_workload(options.problems) if options.problems else None
    old, new = (open_catalog(source).filter(**wanted) for source in (options.old, options.new))
    found = ckx.diff(old, new, problems=problems, gpu=options.gpu)
    names = "lost_signatures", "classes", "availability", "coverage", "findings"
    tables = {"instances": found.frame} | {name: getattr(found, name) for name in names}
    text = markdown_of(found) if options.format == "markdown" else str(found)
    return Result(text, found.frame, bool(found), tables)


def _audit(options: Namespace) -> Result:
    from ck_explorer.analysis.audit import STALE

    found = ckx.audit(options.perf_db, _catalog(options), options.gpu, repaired=options.repaired)
    return Result(found.attrs["summary"], found, bool(found["status"].isin(STALE).any()))


def _compare(options: Namespace) -> Result:
    a, b = (_timings([path], options.gpu) for path in (options.a, options.b))
    found = ckx.compare(a, b, tolerance=options.tolerance)
    figures = {"speedup": found.speedup, "regressions": len(found.regressions)}
    tables = {"problems": found.frame, "only_a": found.only_a, "only_b": found.only_b}
    return Result(str(found), found.frame, not found.regressions.empty, {**figures, **tables})


def _prune(options: Namespace) -> Result:
    found = ckx.prune(_timings(options.timings, options.gpu), _catalog(options), options.tolerance)
    figures = {"kept": found.kept, "minimal": found.minimal, "loss": found.loss}
    names = "curve", "lines", "duplicates", "unoffered", "twins"
    tables = {"kernels": found.frame} | {name: getattr(found, name) for name in names}
    return Result(str(found), found.frame, False, {**figures, **tables})


def _recommend(options: Namespace) -> Result:
    timings = _timings(options.timings, options.gpu)
    found = ckx.recommend(_problem(options), timings, _catalog(options), options.gpu, options.top)
    return Result(found.attrs["summary"], found, found.empty)


def _gaps(options: Namespace) -> Result:
    found = ckx.gaps(_timings(options.timings, options.gpu), _catalog(options))
    proposed = found[found["proposal"] != ""]
    hint = "\n--format csv lists every group, and --proposals prints the C++." * bool(len(found))
    text = "\n".join(proposed["proposal"]) if options.proposals else found.attrs["summary"] + hint
    return Result(text, found)


_COMMANDS = (_lab, _scan, _list, _describe, _why, _lint, _ingest)
_DECISIONS = (_workload, _diff, _audit, _compare, _prune, _recommend, _gaps)


def run(options: Namespace) -> Result:
    commands = {command.__name__: command for command in (*_COMMANDS, *_DECISIONS)}
    return commands[f"_{options.command}"](options)
