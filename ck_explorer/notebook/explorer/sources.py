"""The catalogues, timings and workloads that an explorer shows, each with the Python that loads it.

That Python is made to be passed on, so it spells every path as the user typed it.
"""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, partial
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import pandas as pd
from platformdirs import user_cache_path

import ck_explorer as ckx
from ck_explorer.api.inputs import (
    CatalogInput,
    TimingsInput,
    needs_scan,
    resolve_catalog,
    resolve_timings,
)
from ck_explorer.catalog import selection
from ck_explorer.catalog.catalog import (
    AITER,
    SUFFIX,
    Catalog,
    bundled_name,
    library_of,
    load_catalog,
    loadable_names,
    release_of,
)
from ck_explorer.catalog.release import BUNDLED_RELEASES
from ck_explorer.io.files import PathLike, given_path, replacing
from ck_explorer.io.listing import list_files, printable
from ck_explorer.notebook.explorer import labels
from ck_explorer.timings import schema, storage
from ck_explorer.timings.releases import SYSTEM_DATABASES

if TYPE_CHECKING:
    from ck_explorer.api.workload import Workload

#: The code of a source that has no file of its own needs these lines before it.
COPIES_IMPORT = "import platformdirs"
_COPIES_FOLDER = "platformdirs.user_cache_path('ck-explorer')"


def _code_of_copy(function: str, write: Callable[[Path], None], suffix: str) -> str:
    """Copy data to the user's cache folder, and return the call that loads the copy.

    The copy is named for its content, so that equal data shares one. The call finds the folder when
    it runs, and so does not reveal the user's home.
    """
    with TemporaryDirectory() as scratch:
        written = Path(scratch, "copy")
        write(written)
        data = written.read_bytes()
    name = f"{sha256(data).hexdigest()[:16]}{suffix}"
    folder = user_cache_path("ck-explorer")
    with suppress(OSError):  # The write then fails, and says why.
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with replacing(folder / name) as draft:
        draft.write_bytes(data)
    return f"ckx.{function}({_COPIES_FOLDER} / {name!r})  # a copy"


def needs_copies_import(code: str) -> bool:
    return _COPIES_FOLDER in code


def _short_name(path: PathLike) -> str:
    return printable(Path(path).name or os.fspath(path))


# Catalogues


@dataclass(frozen=True, eq=False)
class CatalogSource:
    """A catalogue that is loaded when it is first needed."""

    label: str
    load: Callable[[], Catalog]
    #: The Python that loads it, if it is bundled or came from a path.
    expression: str = ""
    is_bundled: bool = False

    @cached_property
    def catalog(self) -> Catalog:
        return self.load()

    @cached_property
    def title(self) -> str:
        """The label, with the ROCm that it stands for. A bundled one is not loaded to tell."""
        release = BUNDLED_RELEASES.get(self.label) if self.is_bundled else release_of(self.catalog)
        if release and release.rocm:
            return f"{self.label} (ROCm {release.rocm})"
        return self.label

    def code(self) -> str:
        """Return the Python that loads the catalogue. With no expression, this saves a copy."""
        return self.expression or _code_of_copy("load_catalog", self.catalog.save, SUFFIX)


@cache
def bundled_catalog_sources() -> Mapping[str, CatalogSource]:
    return {
        name: CatalogSource(
            name, partial(load_catalog, name), f"ckx.load_catalog({name!r})", is_bundled=True
        )
        for name in loadable_names()
    }


def _catalog_at(path: PathLike) -> CatalogSource:
    catalog = resolve_catalog(path)
    place = given_path(path, "Give a file or a folder.")
    typed = os.fspath(path)
    if needs_scan(place):
        expression = f"ckx.scan({typed!r})"
    elif place.exists():
        expression = f"ckx.load_catalog({typed!r})"
    else:
        expression = repr(typed)  # `explore` itself reads a checkout@revision.
    return CatalogSource(_short_name(path), lambda: catalog, expression)


def _filter_that_selects(whole: pd.DataFrame, part: pd.DataFrame) -> str:
    """Write short arguments for `Catalog.filter` that leave just `part`, or "" if none can."""
    in_part = whole.index.isin(part.index)
    if not whole[in_part].equals(part):
        return ""  # The user has edited or reordered the rows.

    def selects_part(columns: dict[str, list[object]]) -> bool:
        return bool((selection.mask(whole, columns) == in_part).all())

    columns: dict[str, list[object]] = {}
    for name in (*labels.FACETS, *labels.RANGES):
        if name in whole and name in part:
            values = part[name].drop_duplicates().tolist()
            columns[name] = [None if pd.isna(value) else value for value in values]
    if not selects_part(columns):
        return f"id={part.index.tolist()!r}"
    for name in sorted(columns, key=lambda name: -len(columns[name])):
        fewer = {other: values for other, values in columns.items() if other != name}
        if selects_part(fewer):
            columns = fewer
    return ", ".join(f"{name}={values!r}" for name, values in columns.items())


def catalog_source(given: CatalogInput, bundled: Mapping[str, CatalogSource]) -> CatalogSource:
    """Wrap the catalogue that the user gave. A bundled one keeps its own source."""
    if isinstance(given, str | os.PathLike):
        name = bundled_name(given)
        return bundled[name] if name else _catalog_at(given)
    catalog = resolve_catalog(given)
    origin = bundled.get(catalog.name)
    if origin is None or library_of(origin.catalog) is not library_of(catalog):
        return CatalogSource(f"{catalog.name} (given)", lambda: catalog)
    if origin.catalog.instances.equals(catalog.instances):
        return origin
    arguments = _filter_that_selects(origin.catalog.instances, catalog.instances)
    expression = f"{origin.expression}.filter({arguments})" if arguments else ""
    return CatalogSource(f"{catalog.name} ({len(catalog):,} given)", lambda: catalog, expression)


# Timings


@dataclass(frozen=True, eq=False)
class TimingSource:
    """A set of timings that is loaded when it is first needed."""

    label: str
    load: Callable[[], pd.DataFrame]
    #: The Python that loads it, if it is bundled or came from paths.
    expression: str = ""
    #: The files that it was read from, which no export may replace.
    files: tuple[Path, ...] = ()
    is_bundled: bool = False
    #: The bundled catalogue that opens with these timings.
    companion: str = ""

    @cached_property
    def frame(self) -> pd.DataFrame:
        return self.load()

    @cached_property
    def gpus(self) -> list[str]:
        """The GPUs that were timed. The one with the most rows comes first."""
        counts = self.frame["gpu"].value_counts()
        return [str(gpu) for gpu, rows in counts.items() if rows and gpu]

    def code(self) -> str:
        """Return the Python that loads the timings. With no expression, this saves a copy."""
        if self.expression:
            return self.expression
        if self.frame.empty:
            return "ckx.load_timings().head(0)"
        return _code_of_copy("read_timings", partial(storage.save, self.frame), ".parquet")


@cache
def bundled_timings() -> Sequence[TimingSource]:
    """List the bundled timings: a set for each bundled catalogue, and then each source alone.

    `Measurements` keeps only the newest release of any set. So the set of a ROCm is the whole frame
    less the system databases of newer ones.
    """
    frame = resolve_timings(None)

    def subset(label: str, query: str, companion: str = "") -> TimingSource:
        expression = "ckx.load_timings()"
        if query:
            expression += f".query({query!r})"
        return TimingSource(
            f"Bundled: {label}",
            lambda: frame.query(query) if query else frame,
            expression,
            is_bundled=True,
            companion=companion,
        )

    catalog_of_rocm = {f"ROCm {each.rocm}": name for name, each in BUNDLED_RELEASES.items()}
    sources = []
    newer_databases: list[str] = []
    for name, release in reversed(SYSTEM_DATABASES.items()):
        query = f"source not in {newer_databases!r}" if newer_databases else ""
        sources.append(subset(release.rocm, query, catalog_of_rocm[release.rocm]))
        newer_databases.append(name)
    sources.append(subset("aiter", "source.str.startswith('aiter')", AITER))
    return sources + [subset(name, f"source == {name!r}") for name in frame["source"].unique()]


def companion_timings(catalog: CatalogSource) -> TimingSource:
    """Return the bundled timings that belong with a catalogue, or else the newest."""
    name = catalog.label if catalog.is_bundled else catalog.catalog.name
    bundled = bundled_timings()
    return next((timings for timings in bundled if timings.companion == name), bundled[0])


def timings_at(paths: Sequence[PathLike], gpu: str | None = None) -> TimingSource:
    frame = resolve_timings(paths, gpu)
    arguments = [repr(os.fspath(path)) for path in paths]
    if gpu:
        arguments.append(f"gpu={gpu!r}")
    label = ", ".join(map(_short_name, paths))
    expression = f"ckx.read_timings({', '.join(arguments)})"
    files = tuple(listed.path.resolve() for listed in list_files(paths).files)
    return TimingSource(label, lambda: frame, expression, files)


def timing_source(given: TimingsInput, bundled: Sequence[TimingSource]) -> TimingSource:
    """Wrap the timings that the user gave. Bundled ones keep their own source."""
    if isinstance(given, str | os.PathLike):
        return timings_at([given])
    if isinstance(given, Iterable) and not isinstance(given, pd.DataFrame):
        return timings_at(list(given))
    frame = resolve_timings(given).copy()
    own_columns = frame[list(schema.COLUMNS)]
    for source in bundled:
        if source.frame.equals(own_columns):
            return source
    named = [os.path.expanduser(name) for name in frame["source"].dropna().unique()]  # noqa: PTH111
    files = tuple(Path(name).resolve() for name in named if os.path.isfile(name))  # noqa: PTH113
    return TimingSource(f"Given ({len(frame):,} rows)", lambda: frame, files=files)


# Workloads


@dataclass(frozen=True, eq=False)
class WorkloadSource:
    """A workload. Unlike a `Workload`, it can be a key of the explorer's caches."""

    workload: "Workload"

    def code(self) -> str:
        from ck_explorer.api.workload import code_of

        return code_of(self.workload)


def workload_source(
    given: "Workload | PathLike | Iterable[PathLike]", catalog: Catalog | None
) -> WorkloadSource:
    """Wrap a workload, or read one. With no catalogue it is read against the one that fits best."""
    if isinstance(given, ckx.Workload):
        return WorkloadSource(given)
    return WorkloadSource(ckx.read_workload(given, catalog=catalog))
