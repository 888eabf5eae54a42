"""The toolbar's lists of catalogues, timings and GPUs, and the folders that Load browses."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from ck_explorer.io.errors import InputError
from ck_explorer.io.wording import counted
from ck_explorer.model.gpus import ARCHITECTURES, GPUS, find_gpu
from ck_explorer.notebook.explorer.session import Session

MOST_ENTRIES = 1_000


@cache
def _gpu_titles() -> dict[str, str]:
    """Each product, and each architecture that stands for none."""
    products = {gpu.name: f"{gpu.name}, {gpu.arch}" for gpu in GPUS}
    return products | {arch: arch for arch in ARCHITECTURES if find_gpu(arch).name == arch}


def _gpus(session: Session) -> list[tuple[str, str]]:
    timed, titles = session.view.timings.gpus, _gpu_titles()
    return [
        (name, titles.get(name, name) + " (no timings)" * (bool(timed) and name not in timed))
        for name in dict.fromkeys([*timed, *titles, session.view.gpu])
    ]


def _told_apart(names: Sequence[str], size: Callable[[int], str]) -> list[str]:
    """Loads with one name are numbered in their order, and have their sizes."""
    seen: Counter[str] = Counter()
    told = []
    for at, name in enumerate(names):
        seen[name] += 1
        told.append(f"#{seen[name]} {name} ({size(at)})" if names.count(name) > 1 else name)
    return told


def toolbar(session: Session) -> dict[str, Any]:
    catalogs, timings, view = session.catalogs, session.timings, session.view
    return {
        "catalogs": [source.label for source in catalogs],
        "catalog_titles": _told_apart(
            [source.title for source in catalogs],
            lambda at: counted(len(catalogs[at].catalog), "instance"),
        ),
        "catalog": catalogs.index(view.catalog),
        "timing_sets": _told_apart(
            [source.label for source in timings], lambda at: counted(len(timings[at].frame), "row")
        ),
        "timings": timings.index(view.timings),
        "gpus": _gpus(session),
        "gpu": view.gpu,
    }


def folder(path: str) -> dict[str, Any]:
    """The entries of the nearest folder at or above a path, folders first."""
    place = Path(os.path.normpath(Path(os.path.expanduser(path)).absolute()))  # noqa: PTH111
    try:
        place = next(each for each in (place, *place.parents) if each.is_dir())
        with os.scandir(place) as found:
            entries = [(e.name, e.path, e.is_dir()) for e in found if e.name.isprintable()]
    except OSError as error:
        raise InputError(f"Cannot list {place}: {error.strerror}.") from None
    entries.sort(key=lambda entry: (entry[0].startswith("."), not entry[2], entry[0].lower()))
    cut = f"The first {MOST_ENTRIES:,} of {len(entries):,} are listed. Type the path of another."
    return {
        "path": str(place),
        "parent": str(place.parent),
        "entries": entries[:MOST_ENTRIES],
        "note": cut if len(entries) > MOST_ENTRIES else "This folder is empty." * (not entries),
    }
