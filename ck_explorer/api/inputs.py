"""Every coercion and every default of the public interface.

Functions, magics, commands and the explorer all pass what the user gave to the functions here, so
that they accept the same inputs and refuse the same mistakes. Text that may be a file's name is
resolved by `io/pasted_text.py`, since `Catalog.find` takes it too. Readers are imported where they
are first needed, which keeps start-up short.
"""

import math
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path

import pandas as pd

from ck_explorer.catalog.catalog import (
    AITER,
    Catalog,
    bundled_name,
    bundled_names,
    expect_catalog,
    load_catalog,
    name_index_of,
)
from ck_explorer.io.errors import InputError, quoted
from ck_explorer.io.files import PathLike, given_path
from ck_explorer.io.pasted_text import resolve_text
from ck_explorer.io.warning import warn_of
from ck_explorer.model.gpus import Gpu, find_gpu, names_product
from ck_explorer.model.problems import MoeProblem, Problem

CatalogInput = Catalog | PathLike
TimingsInput = pd.DataFrame | PathLike | Iterable[PathLike]
ProblemInput = Problem | PathLike

MOST_SPLITS = 65_535
AUTOMATIC_SPLIT = -1

_VALID_CATALOG = (
    "Give a Catalog, a bundled name such as rocm-7.2, a saved catalogue, a CK checkout or a ROCm "
    "install."
)
#: This many evenly spaced timings decide which catalogue fits them all.
_SAMPLED_TIMINGS = 500


# Catalogues


def resolve_catalog(
    given: CatalogInput | None,
    *,
    fits: "pd.DataFrame | str | Question | None" = None,
    argument: str = "catalog",
) -> Catalog:
    """Return the catalogue that the user means, without their edits to its frames.

    `given` is a `Catalog`, a bundled name, a saved file, a checkout, `checkout@revision`, an
    install or a library. If it is None, the result is `default_catalog(fits)`.
    """
    if given is None:
        return expect_catalog(default_catalog(fits))
    if isinstance(given, str | os.PathLike):
        return expect_catalog(_open_catalog(given))
    if not isinstance(given, Catalog):
        raise InputError(f"{argument} cannot be a {type(given).__name__}. {_VALID_CATALOG}")
    return expect_catalog(given)


def _open_catalog(source: PathLike) -> Catalog:
    if bundled_name(source):
        return load_catalog(source)
    path = given_path(source, _VALID_CATALOG)
    if needs_scan(path):
        from ck_explorer.api.catalogs import scan

        return scan(source)
    if not path.exists():
        text = os.fspath(source)
        for mark in re.finditer("@", text):
            checkout = given_path(text[: mark.start()] or ".", _VALID_CATALOG)
            if checkout.is_dir():
                from ck_explorer.scanner.git_revision import scan_revision

                return scan_revision(checkout, text[mark.end() :])
    return load_catalog(source)


def needs_scan(path: Path) -> bool:
    """Tell a checkout, an install or a library from a saved catalogue."""
    if not path.is_file():
        return path.is_dir()
    from ck_explorer.scanner.install import is_binary

    return is_binary(path)


def default_catalog(fits: "pd.DataFrame | str | Question | None" = None) -> Catalog:
    """Return the bundled catalogue that fits the timings, kernel text or problem best.

    The newest CK wins among equals, and so it is the default where nothing is given or fits.

    >>> default_catalog().name
    '2026-05'
    """
    newest, *older = reversed(bundled_names())
    best = load_catalog(newest)
    if fits is None:
        return best
    if isinstance(fits, Question):
        return load_catalog(AITER) if fits.is_aiters else best
    best_share = _share_found(best, fits)
    for name in (*older, AITER):
        if best_share == 1:
            break
        catalog = load_catalog(name)
        share = _share_found(catalog, fits)
        if share > best_share:
            best, best_share = catalog, share
    return best


def better_catalog(catalog: Catalog, data: pd.DataFrame | str) -> str | None:
    """Name the bundled catalogue that has at least twice as many of these kernels, if any has."""
    share = _share_found(catalog, data)
    if share > 1 / 2:
        return None
    best = default_catalog(data)
    best_share = _share_found(best, data)
    return best.name if best_share > 0 and best_share >= 2 * share else None


def _share_found(catalog: Catalog, data: pd.DataFrame | str) -> float:
    """Return the share of the kernels in `data` that the catalogue has under the same name."""
    if len(data) == 0:
        return 0
    if isinstance(data, str):
        from ck_explorer.catalog.resolve import resolve

        try:
            # The quality is 2 for this very kernel, and 1 for another version's name of it.
            return resolve(data, name_index_of(catalog)).quality / 2
        except InputError:
            return 0  # The function that reads the text says what is wrong with it.
    from ck_explorer.timings.catalog_join import join

    sample = data.iloc[:: math.ceil(len(data) / _SAMPLED_TIMINGS)]
    return float(join(sample, catalog)["match"].isin(("exact", "ambiguous")).mean())


# GPUs


def resolve_gpu(given: str | Gpu | None) -> Gpu:
    """Return the product or architecture of that name. No GPU is assumed."""
    if given is None:
        raise InputError("Name the GPU, such as MI300X or gfx942.")
    return find_gpu(given)


# Timings


def resolve_timings(
    given: TimingsInput | None,
    gpu: str | None = None,
    *,
    argument: str = "timings",
    all_problems: bool = False,
) -> pd.DataFrame:
    """Return a frame with every column of the timings' schema, by default the bundled timings.

    `given` is a frame, or one or more files, folders and globs. `gpu` labels the rows of files that
    do not state their GPU. It selects no rows: `timings_on` does that. `all_problems` is that of
    `read_timings`.
    """
    from ck_explorer.timings import storage
    from ck_explorer.timings.readers.own_table import conform

    if gpu is not None:
        resolve_gpu(gpu)
    if given is None:
        return storage.load(storage.BUNDLED)
    if isinstance(given, pd.DataFrame):
        return conform(given)
    if isinstance(given, str | os.PathLike):
        return read_timing_files([given], gpu, all_problems)
    if isinstance(given, Iterable) and not isinstance(given, pd.Series | dict | Catalog):
        paths = list(given)
        if all(isinstance(path, str | os.PathLike) for path in paths):
            return read_timing_files(paths, gpu, all_problems)
    raise InputError(
        f"{argument} must be a frame from ckx.read_timings() or ckx.load_timings(), or files, "
        f"folders or globs, not {type(given).__name__}."
    )


def read_timing_files(
    paths: Iterable[PathLike | Iterable[PathLike]], gpu: str | None, all_problems: bool
) -> pd.DataFrame:
    """Read files, folders and globs, and warn once of all that was left out."""
    from ck_explorer.timings.loader import read_paths

    if gpu is not None:
        resolve_gpu(gpu)
    frame, notes = read_paths(paths, gpu, all_problems)
    warn_of(notes)
    return frame


def timings_on(timings: pd.DataFrame, gpu: str | None) -> pd.DataFrame:
    """Keep the timings of one product or architecture. It is an error if there are none."""
    if gpu is None:
        return timings
    device = resolve_gpu(gpu)
    if names_product(gpu):
        kept = timings[timings["gpu"] == device.name]
    else:
        kept = timings[timings["arch"] == device.arch]
    if kept.empty and not timings.empty:
        present = ", ".join(sorted(timings["gpu"].dropna().unique())) or "no stated GPU"
        raise InputError(f"None of these timings is of {gpu}. They are of {present}.")
    return kept


# Numbers


def resolve_number(given: object, name: str, most: float, valid: str) -> float:
    """Return a number from 0 to `most`. `valid` describes such a number for the error."""
    if isinstance(given, bool) or not isinstance(given, Real) or not 0 <= float(given) <= most:
        raise InputError(f"{name} is {quoted(given)}; it must be {valid}.")
    return float(given)


def resolve_tolerance(given: object) -> float:
    """Return the share by which one time may exceed another and still count as equal."""
    return resolve_number(given, "tolerance", 1, "a fraction from 0 to 1, such as 0.05 for 5%")


# Problems


@dataclass(frozen=True)
class Question:
    """A problem with the split-K to ask about. `is_aiters` says that aiter's kernels serve it."""

    problem: Problem
    split_k: int
    is_aiters: bool = False


def resolve_problem(
    given: ProblemInput, split_k: int | None = None, direction: str | None = None
) -> Question:
    """Return the problem of a value, a command, a key or a file, with its split-K.

    A `split_k` of None means the one that a ckProfiler command states, or else 1.

    >>> resolve_problem("ckProfiler gemm_universal 1 1 0 1 0 1 256 256 320 320 320 256 8").split_k
    8
    """
    from ck_explorer.formats.command_spans import AITER_MISS
    from ck_explorer.formats.problem_text import find_problems, parse_problem, stated_split_k

    stated = resolve_text(given) if isinstance(given, str | os.PathLike) else given
    problem = parse_problem(stated, direction)
    if split_k is None:
        split_k = stated_split_k(stated) or 1
    is_aiters = isinstance(problem, MoeProblem) or getattr(problem, "variant", None) is not None
    if isinstance(stated, str) and not is_aiters:
        is_aiters = any(mention.kind == AITER_MISS for mention in find_problems(stated))
    return Question(problem, resolve_split_k(split_k), is_aiters)


def resolve_split_k(split_k: int) -> int:
    """Check a split-K. The value -1 leaves the choice to CK."""
    is_whole = isinstance(split_k, Integral) and not isinstance(split_k, bool)
    if not is_whole or not (split_k == AUTOMATIC_SPLIT or 1 <= split_k <= MOST_SPLITS):
        raise InputError(
            f"split_k is {quoted(split_k)}; it must be a whole number from 1 to {MOST_SPLITS:,}, "
            f"or {AUTOMATIC_SPLIT} for CK's own choice."
        )
    return int(split_k)
