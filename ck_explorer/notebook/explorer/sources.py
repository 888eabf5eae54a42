"""The catalogues and timings that an explorer can show, each with the Python that loads it."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import pandas as pd

import ck_explorer as ckx
from ck_explorer.catalog import selection
from ck_explorer.catalog.catalog import (
    SUFFIX,
    Catalog,
    expect_catalog,
    library_of,
    load_catalog,
    loadable_names,
    release_of,
)
from ck_explorer.catalog.release import BUNDLED_RELEASES
from ck_explorer.io.errors import InputError
from ck_explorer.io.files import PathLike, replacing
from ck_explorer.notebook.explorer import labels
from ck_explorer.scanner import opening
from ck_explorer.scanner.install import is_binary
from ck_explorer.timings import schema
from ck_explorer.timings import storage as timing_storage
from ck_explorer.timings.readers.own_table import conform
from ck_explorer.timings.storage import load_timings

if TYPE_CHECKING:
    from ck_explorer.analysis.workload import Workload

#: The bundled catalogue to which most of the bundled timings belong.
FIRST_CATALOG = "2024-10"


def _copy(write: Callable[[Path], None], suffix: str) -> str:
    """The path of a copy of data that came from no known file. Equal data shares one copy."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "ck-explorer"
    with TemporaryDirectory() as scratch:
        write(written := Path(scratch, "copy"))
        data = written.read_bytes()
    path = folder / f"{sha256(data).hexdigest()[:16]}{suffix}"
    with suppress(OSError):  # The write then fails, and says why.
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with replacing(path) as draft:
        draft.write_bytes(data)
    return str(path)


_COPIED = "  # a copy of what explore() was given"


@dataclass(frozen=True, eq=False)
class CatalogSource:
    label: str
    load: Callable[[], Catalog]
    expression: str = ""

    @cached_property
    def catalog(self) -> Catalog:
        return self.load()

    @cached_property
    def title(self) -> str:
        """The label, with the ROCm that it stands for. A bundled one is not loaded to tell."""
        bundled = self.label in loadable_names()
        release = BUNDLED_RELEASES.get(self.label) if bundled else release_of(self.catalog)
        return f"{self.label} (ROCm {release.rocm})" if release and release.rocm else self.label

    @property
    def code(self) -> str:
        if self.expression:
            return self.expression
        return f"ckx.load_catalog({_copy(self.catalog.save, SUFFIX)!r}){_COPIED}"


@dataclass(frozen=True, eq=False)
class TimingSource:
    label: str
    frame: pd.DataFrame
    expression: str = ""

    @cached_property
    def gpus(self) -> list[str]:
        """The one with the most rows comes first."""
        return [str(gpu) for gpu, rows in self.frame["gpu"].value_counts().items() if rows and gpu]

    @cached_property
    def has_rivals(self) -> bool:
        return bool(self.frame["rival_ms"].notna().any())

    @property
    def code(self) -> str:
        if self.expression:
            return self.expression
        if self.frame.empty:
            return "ckx.load_timings().head(0)"
        path = _copy(lambda path: timing_storage.save(self.frame, path), ".parquet")
        return f"ckx.read_timings({path!r}){_COPIED}"


def bundled_catalogs() -> list[CatalogSource]:
    def source(name: str) -> CatalogSource:
        return CatalogSource(name, lambda: load_catalog(name), f"ckx.load_catalog({name!r})")

    return [source(name) for name in loadable_names()]


def bundled_timings() -> list[TimingSource]:
    frame, code = load_timings(), "ckx.load_timings()"
    parts = [
        TimingSource(f"Bundled: {name}", rows, f"{code}.query({f'source == {name!r}'!r})")
        for name, rows in frame.groupby("source", observed=True)
    ]
    return [TimingSource("All bundled", frame, code), *parts]


def _absolute(path: PathLike) -> Path:
    return Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 (keeps an unknown ~user)


def open_catalog(path: PathLike) -> CatalogSource:
    """From a saved catalogue, a CK checkout, an install or a library."""
    catalog, place = opening.open_catalog(str(path)), _absolute(path)
    function = "scan" if place.is_dir() or is_binary(place) else "load_catalog"
    return CatalogSource(place.name, lambda: catalog, f"ckx.{function}({str(place)!r})")


def open_timings(paths: list[PathLike], gpu: str | None = None) -> TimingSource:
    frame = ckx.read_timings(*paths, gpu=gpu)
    places = [_absolute(path) for path in paths]
    arguments = [*(repr(str(place)) for place in places), *[f"gpu={gpu!r}"] * bool(gpu)]
    label = ", ".join(place.name for place in places)
    return TimingSource(label, frame, f"ckx.read_timings({', '.join(arguments)})")


@dataclass(frozen=True, eq=False)
class WorkloadSource:
    """`catalog` is the one that it was read against."""

    workload: "Workload"
    catalog: Catalog
    gpu: str | None
    code: str


def given_workload(given: Any, catalog: Catalog | None, gpu: str | None = None) -> WorkloadSource:
    # An explorer with no workload starts without the trace readers and the support rules.
    from ck_explorer.analysis.workload import breakdown_of, code_of

    if not isinstance(given, ckx.Workload):
        given = ckx.read_workload(given, gpu=gpu, catalog=catalog)
    found = breakdown_of(given)
    return WorkloadSource(
        given, found.catalog, found.gpu.name if found.gpu else None, code_of(given)
    )


def _narrowing(whole: pd.DataFrame, part: pd.DataFrame) -> str:
    """Arguments with which `Catalog.filter` leaves just these rows, unless they were edited."""

    def suffice(columns: dict[str, list[object]]) -> bool:
        return whole[selection.mask(whole, columns)].equals(part)

    columns: dict[str, list[object]] = {
        name: [None if pd.isna(value) else value for value in part[name].drop_duplicates().tolist()]
        for name in (*labels.FACETS, *labels.RANGES)
        if name in whole and name in part
    }
    if not suffice(columns):
        by_id: dict[str, list[object]] = {"id": [*part.index]}
        return f"id={by_id['id']!r}" if suffice(by_id) else ""
    for name in sorted(columns, key=lambda name: -len(columns[name])):
        if suffice(fewer := {k: v for k, v in columns.items() if k != name}):
            columns = fewer
    return ", ".join(f"{name}={values!r}" for name, values in columns.items())


def given_catalog(given: object, bundled: list[CatalogSource]) -> CatalogSource:
    """What `explore` was given, as the bundled source where it is one."""
    by_name = {source.label: source for source in bundled}
    given = FIRST_CATALOG if given is None else given
    if isinstance(given, str | os.PathLike):
        return by_name.get(str(given)) or open_catalog(given)
    catalog = expect_catalog(given)
    same = by_name.get(catalog.name)
    if same is None or library_of(same.catalog) is not library_of(catalog):
        return CatalogSource(f"{catalog.name} (given)", lambda: catalog)
    if same.catalog.instances.equals(catalog.instances):
        return same
    arguments = _narrowing(same.catalog.instances, catalog.instances)
    expression = arguments and f"{same.expression}.filter({arguments})"
    return CatalogSource(f"{catalog.name} ({len(catalog):,} given)", lambda: catalog, expression)


def given_timings(given: object, bundled: list[TimingSource]) -> TimingSource:
    if given is None:
        return bundled[0]
    if isinstance(given, str | os.PathLike | list | tuple):
        paths = list(given) if isinstance(given, list | tuple) else [given]
        if all(isinstance(path, str | os.PathLike) for path in paths):
            return open_timings(paths)
    if not isinstance(given, pd.DataFrame):
        raise InputError(
            "timings must be a frame from ckx.read_timings() or ckx.load_timings(), or paths, "
            f"not {type(given).__name__}."
        )
    frame = conform(given)
    own = frame[list(schema.COLUMNS)]
    same = next((source for source in bundled if source.frame.equals(own)), None)
    return same or TimingSource(f"Given ({len(frame):,} rows)", frame.copy())
