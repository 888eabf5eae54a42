"""`diff`: what a patch or an upgrade changes in CK."""

import glob
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import overload

import pandas as pd

from ck_explorer.analysis.diff.changes import DiffTables, diff_catalogs
from ck_explorer.api.displayed import DisplaysAnswer
from ck_explorer.api.inputs import CatalogInput, resolve_catalog, resolve_gpu
from ck_explorer.catalog import selection
from ck_explorer.catalog.catalog import Catalog, expect_catalog, subset
from ck_explorer.formats.problem_text import parse_problems
from ck_explorer.io.columns import concat
from ck_explorer.io.errors import InputError, quoted
from ck_explorer.io.pasted_text import names_file
from ck_explorer.model.problems import Problem
from ck_explorer.reflect.instance import Instance
from ck_explorer.report.answer import Answer
from ck_explorer.report.description.side_by_side import SideBySide, side_by_side
from ck_explorer.report.diff import DiffReport

MOST_PROBLEMS = 10_000


@dataclass(frozen=True, repr=False, eq=False)
class Diff(DiffTables, DisplaysAnswer):
    """The result of `diff` for two catalogues. It is false where they do not differ.

    Attributes
    ----------
    frame, unchanged : DataFrame
        The instances that were `added`, `removed` or `changed`, and all the others.
    lost_signatures : DataFrame
        The signatures with no instance left.
    classes : DataFrame
        The changes to classes and to their name formats.
    headers : DataFrame
        The headers whose code changed, and whether a support check in them did.
    unreadable : DataFrame
        The places that only the new scan could not read.
    availability : DataFrame
        The instances of both whose registration, CMake line or factory call changed.
    coverage : DataFrame
        For each of the given problems, the number of instances that run it, before and after.
    findings : DataFrame
        The findings of `lint` that are new.
    resources : DataFrame
        For two builds, the instances whose spills or occupancy changed.
    names : tuple of str
        The names of the two catalogues.

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> bool(ckx.diff("rocm-7.2", "rocm-7.2", spatial_dim=1))
    False
    """

    _count: int
    _answer: Answer
    _markdown: str

    def markdown(self) -> str:
        """Return the summary as Markdown, for a pull request.

        Returns
        -------
        str
        """
        return self._markdown

    def __len__(self) -> int:
        """Count the differences, so that a diff with none is false."""
        return self._count


@overload
def diff(
    old: CatalogInput,
    new: CatalogInput,
    *,
    problems: object = None,
    gpu: str | None = None,
    **filters: object,
) -> Diff: ...
@overload
def diff(old: Instance, new: Instance) -> SideBySide: ...
def diff(
    old: CatalogInput | Instance,
    new: CatalogInput | Instance,
    *,
    problems: object = None,
    gpu: str | None = None,
    **filters: object,
) -> Diff | SideBySide:
    """Give the differences between two catalogues, or show two instances side by side.

    Parameters
    ----------
    old, new : Catalog, str, path or Instance
        A parameter that was renamed, or was added and has its default, makes no instance new.
    problems : Workload, files, or list of problems or commands, optional
        Those whose `coverage` is counted, with no split of K.
    gpu : str, optional
        It is needed for `problems`. Lint and the compiler's figures use it too.
    **filters
        As in `Catalog.filter`. They apply to both sides.

    Returns
    -------
    Diff, or for two instances a table of their parameters

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> changes = ckx.diff("rocm-6.3", "rocm-7.2", spatial_dim=1)
    >>> "parameter appended" in set(changes.classes["change"])
    True
    """
    if isinstance(old, Instance) and isinstance(new, Instance):
        if problems is not None or gpu is not None or filters:
            raise InputError(
                "problems=, gpu= and filters are for two catalogues, not for two instances."
            )
        return side_by_side([old, new])
    if isinstance(old, Instance) or isinstance(new, Instance) or old is None or new is None:
        raise InputError(
            "diff takes two catalogues, from ckx.load_catalog() or ckx.scan(), or two instances, "
            f"not {type(old).__name__} and {type(new).__name__}."
        )
    if problems is not None and gpu is None:
        raise InputError(
            'Coverage is counted for one GPU. Give one, such as gpu="MI300X" or --gpu MI300X.'
        )
    device = None if gpu is None else resolve_gpu(gpu)
    asked = {} if problems is None else _distinct_problems(problems)
    before, after = resolve_catalog(old, argument="old"), resolve_catalog(new, argument="new")
    if filters:
        before, after = _filtered(before, after, filters)
    result = diff_catalogs(before, after, asked, device)
    report = DiffReport(result)
    return Diff(
        **vars(result.changes),
        _count=result.difference_count,
        _answer=report.answer(),
        _markdown=report.markdown(),
    )


def _filtered(old: Catalog, new: Catalog, filters: dict[str, object]) -> tuple[Catalog, Catalog]:
    """Filter both sides as one table, so that a value which only one of them has is valid."""
    ids = old.instances.index.append(new.instances.index)
    keep = selection.mask(concat([old.instances, new.instances]).set_axis(ids), filters)
    if not keep.any():
        listed = ", ".join(f"{column}={quoted(value)}" for column, value in filters.items())
        raise InputError(f"Neither side has an instance with {listed}.")
    before, after = subset(old, keep[: len(old)]), subset(new, keep[len(old) :])
    return expect_catalog(before), expect_catalog(after)


def _distinct_problems(given: object) -> dict[str, Problem]:
    """Return the problems of a workload, a frame, files or a list, by their text."""
    found: dict[str, Problem] = {}
    for text, problem in _problems_in(given):
        found[text] = problem
        if len(found) > MOST_PROBLEMS:
            raise InputError(f"A diff takes at most {MOST_PROBLEMS:,} distinct problems.")
    return found


def _problems_in(given: object) -> Iterator[tuple[str, Problem]]:
    table = getattr(given, "layers", given)
    if isinstance(table, pd.DataFrame) and "problem" in table:
        # A workload's own text stays, so that its layers can be joined on it.
        for cell in table["problem"].dropna().unique():
            parsed = parse_problems(cell)
            yield from ((str(cell if len(parsed) == 1 else each), each) for each in parsed)
        return
    items = [given] if isinstance(given, str | os.PathLike | Problem) else given
    if not isinstance(items, Iterable) or isinstance(items, pd.DataFrame | bytes):
        raise InputError(
            f"problems is {quoted(given)}. Give a workload, or a list of problems or commands."
        )
    paths, seen = [], set()
    for item in items:
        if isinstance(item, str) and item in seen:
            continue
        if _is_path(item):
            paths.append(item)
        else:
            yield from ((str(problem), problem) for problem in parse_problems(item))
        seen.add(item)
    if paths:
        from ck_explorer.api.workload import read_workload

        yield from _problems_in(read_workload(paths))


def _is_path(item: object) -> bool:
    """Tell a file, a folder or a glob from the text of a problem."""
    if not isinstance(item, str):
        return isinstance(item, os.PathLike)
    is_one_word = len(item.split()) == 1
    is_folder = os.path.isdir(os.path.expanduser(item))  # noqa: PTH111, PTH112 (these raise nothing)
    return names_file(item) or is_folder or (is_one_word and glob.has_magic(item))
