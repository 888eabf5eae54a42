"""The kernel instances of one CK tree, and the loading of bundled and saved catalogues."""

import os
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, overload
from weakref import WeakSet

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ck_explorer.catalog import archive, header_store, selection
from ck_explorer.catalog.header_digests import HEADER_DIGESTS, header_digests
from ck_explorer.catalog.library import HEADERS, MACROS, Library
from ck_explorer.catalog.release import BUNDLED_RELEASES, Release
from ck_explorer.catalog.resource_table import resources_of
from ck_explorer.io.bundled import DATA
from ck_explorer.io.errors import InputError, quoted
from ck_explorer.io.files import PathLike, given_path
from ck_explorer.io.pasted_text import resolve_text
from ck_explorer.io.warning import warn
from ck_explorer.io.wording import counted
from ck_explorer.reflect.instance import Instance
from ck_explorer.reflect.kernel_class import KernelClass

if TYPE_CHECKING:
    from ck_explorer.catalog.name_index import NameIndex

SUFFIX = ".ckcat"
#: The bundled catalogue of aiter's GEMMs. It answers only where it is asked for.
AITER = "aiter-2026-08"
#: The bundled catalogues by the ROCm release that each stands for, such as `rocm-7.2`.
_ROCM_NAMES = {f"rocm-{release.rocm}": name for name, release in BUNDLED_RELEASES.items()}
_FRAMES = ("instances", "registrations", "skipped")
#: Every catalogue in use, so that an instance can be traced back to one.
_LIVE_CATALOGS: "WeakSet[Catalog]" = WeakSet()


def detached(frame: pd.DataFrame) -> pd.DataFrame:
    """Copy a frame for a user. `DataFrame.copy` alone would share the arrays of the axes."""
    frame = frame.copy()
    frame.index, frame.columns = frame.index.copy(deep=True), frame.columns.copy(deep=True)
    return frame


class _NoSuchIdError(InputError, KeyError):
    __str__ = InputError.__str__


@dataclass(frozen=True, eq=False, repr=False)
class Catalog:
    """The kernel instances of one CK tree, as frames. `scan` and `load_catalog` make one.

    Iterating gives each `Instance`, and `catalog[id]` gives one. `catalog[mask]`, `query`,
    `filter` and `find` give a smaller catalogue. The frames are copies: editing one changes
    nothing else.

    Attributes
    ----------
    name : str
    instances : DataFrame
        A row for each distinct instance, indexed by id.
    registrations : DataFrame
        A row for each place where the library registers an instance.
    skipped : DataFrame
        The file, line and reason of each thing that could not be read.
    resources : DataFrame
        A row for each instance and compiled target, with its registers, spills and occupancy.

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> catalog = ckx.load_catalog("2024-10")
    >>> len(catalog.filter(direction="forward", spatial_dim=2, data_type="half", layout="nhwgc",
    ...                    scheduler="interwave", specialization="Filter1x1Stride1Pad0"))
    23
    >>> len(catalog[catalog.instances["tile_m"] > 256]) == len(catalog.query("tile_m > 256"))
    True
    """

    name: str
    instances: pd.DataFrame
    registrations: pd.DataFrame
    skipped: pd.DataFrame
    _library: Library = field(repr=False)
    #: A shallow copy that keeps the frames as they were given. The copy itself has None here.
    _original: "Catalog | None" = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        # Users get copies of the frames, so that their edits never reach a later answer.
        object.__setattr__(self, "_original", copy(self))
        _LIVE_CATALOGS.add(self._unedited)
        for name in _FRAMES:
            object.__setattr__(self, name, detached(getattr(self, name)))

    @property
    def _unedited(self) -> "Catalog":
        """The same catalogue, with frames that no user holds."""
        return self if self._original is None else self._original

    @cached_property
    def resources(self) -> pd.DataFrame:
        """What the compiler made of each instance, for each target that it was compiled for.

        A scan of a binary has its own figures, and `rocm-7.2` has those of a real build. The frame
        is empty if nothing was compiled.

        Examples
        --------
        >>> import ck_explorer as ckx
        >>> resources = ckx.load_catalog("rocm-7.2").resources
        >>> sorted(resources["target"].unique())
        ['gfx11-generic', 'gfx12-generic', 'gfx90a']
        """
        return detached(resources_of(self._library, self._unedited.instances.index))

    def filter(self, /, **columns: object) -> "Catalog":
        """Select the instances that have one of the given values in each of these columns.

        Parameters
        ----------
        **columns
            One value or several, in any letter case; `f16`, `half` and `fp16` are alike. None
            selects the instances to which a column does not apply.

        Returns
        -------
        Catalog
        """
        return subset(self, selection.mask(self._unedited.instances, columns))

    def query(self, text: str) -> "Catalog":
        """Select the instances for which a pandas expression is true.

        Parameters
        ----------
        text : str
            An expression over the columns of `instances`, as `DataFrame.query` takes it. `@name`
            is one of your variables. A missing value selects nothing.

        Returns
        -------
        Catalog

        Examples
        --------
        >>> import ck_explorer as ckx
        >>> wide = ckx.load_catalog().query("tile_m >= 256 and data_type == 'fp16'")
        >>> int(wide.instances["tile_m"].min())
        256
        """
        instances = self._unedited.instances
        try:
            # At level 1, pandas looks for `@name` among the caller's variables.
            mask = instances.eval(text, engine="python", level=1)
        except Exception as error:  # pandas lets the error of any operation through.
            raise selection.query_error(instances, text, error) from error
        return subset(self, selection.boolean_mask(instances, mask))

    def find(self, name: PathLike, /, **columns: object) -> "Catalog":
        """Select every instance that a name or a kernel symbol can mean, and that fits the columns.

        Parameters
        ----------
        name : str
            A kernel name, or any text that holds one or several; a symbol as a profiler prints
            it; an id; or C++. A name or symbol that is cut short gives a warning.
        **columns
            As in `filter`, but a layout without groups, such as NHWC, also means NHWGC.

        Returns
        -------
        Catalog
            Those that print the name or, if none does, that print it in another version of CK.
        """
        from ck_explorer.catalog.resolve import resolve

        if not isinstance(name, str | os.PathLike):
            raise InputError(f"A kernel's name is text, not {quoted(name)}.")
        resolution = resolve(resolve_text(name), name_index_of(self), columns)
        is_ck_tile = resolution.symbol is not None and resolution.symbol.tile_kernel is not None
        if resolution.is_cut and not is_ck_tile:
            what = "symbol" if resolution.symbol else "name"
            warn(f"The {what} is cut short, so more instances can fit it.")
        return subset(self, resolution.mask)

    def save(self, path: PathLike, source: bool = False) -> None:
        """Write one file that `load_catalog` opens. If that fails, an earlier file stays whole.

        Parameters
        ----------
        path : str or path
            A new file, or a saved catalogue other than the one that this was loaded from.
        source : bool
            Whether the file holds the text of a scan's headers. By default they go to a store in
            your own data folder: the file then answers the same on this machine, and elsewhere
            the verdicts that need the source are `assumed`.
        """
        _check_replaceable(given_path(path, "Give the file to write."), self._library)
        library = _with_digests(self._library)
        if source and header_store.STORED_HEADERS in library.extras:
            raise InputError(
                f"{self.name} was saved without its source, and this machine does not have it. "
                "Scan it again, or save it with source=False."
            )
        if HEADERS in library.extras and not source:
            _store_headers(library)
            library = header_store.leave_out(library)
        own = self._unedited
        contents = archive.Contents(
            self.name, own.instances, own.registrations, own.skipped, library
        )
        archive.write(path, contents)

    @cached_property
    def _names(self) -> "NameIndex":
        # Importing the readers of names takes as long as loading a catalogue.
        from ck_explorer.catalog.name_index import NameIndex

        return NameIndex(self.instances, self._library, _bundled_classes)

    @cached_property
    def _ids(self) -> frozenset[str]:
        return frozenset(self._unedited.instances.index.tolist())

    @cached_property
    def _registration_rows(self) -> NDArray[np.intp]:
        return self.instances.index.get_indexer(pd.Index(self.registrations["id"]))

    @overload
    def __getitem__(self, key: str) -> Instance: ...

    @overload
    def __getitem__(self, key: "pd.Series[bool] | NDArray[np.bool_] | list[bool]") -> "Catalog": ...

    def __getitem__(self, key: object) -> "Instance | Catalog":
        if isinstance(key, pd.Series | pd.api.extensions.ExtensionArray | np.ndarray | list):
            return subset(self, selection.boolean_mask(self._unedited.instances, key))
        if not isinstance(key, str):
            raise _NoSuchIdError(
                f"A catalogue takes an id or a mask, not a {type(key).__name__}. For several ids, "
                "use filter(id=...)."
            )
        if key not in self:
            raise _NoSuchIdError(
                f"The catalogue {self.name} has no instance {quoted(key)}. Ids are the "
                "index of `instances`; `find` takes a logged name."
            )
        return self._library.instance(key)

    def __contains__(self, item: object) -> bool:
        key = item.id if isinstance(item, Instance) else item
        return isinstance(key, str) and key in self._ids

    def __iter__(self) -> Iterator[Instance]:
        return map(self._library.instance, self._unedited.instances.index.tolist())

    def __len__(self) -> int:
        return len(self._unedited.instances)

    def __repr__(self) -> str:
        own = self._unedited
        text = f"{self.name}: {counted(len(self), 'instance')}"
        counts = own.instances["operation"].value_counts()
        if kinds := [f"{count:,} {name}" for name, count in counts.items() if count]:
            text += f" ({', '.join(kinds)})"
        text += f", {counted(len(own.registrations), 'registration')}, {len(own.skipped):,} skipped"
        if release := str(release_of(self)):
            text += f"; {release}"
        return f"<Catalog {text}>"


def _check_replaceable(target: Path, library: Library) -> None:
    """Refuse a file that is no saved catalogue, or that is the one which was loaded."""
    try:
        if not target.is_file() or target.stat().st_size == 0:
            return
        is_catalog = archive.is_catalog_file(target)
        is_loaded = any(one.exists() and one.samefile(target) for one in library.inputs)
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror}.") from error
    if not is_catalog:
        raise InputError(
            f"{target} exists and is no saved catalogue, so it stays. Give another file."
        )
    if is_loaded:
        raise InputError(
            f"{target} is the input of this catalogue, so it stays. Give another file."
        )


def _with_digests(library: Library) -> Library:
    digests = header_digests(library)
    if digests is None:
        return library
    return replace(library, extras={**library.extras, HEADER_DIGESTS: digests})


def _store_headers(library: Library) -> None:
    try:
        header_store.store(library)
    except InputError as error:
        warn(
            f"{error} The scan's headers are therefore not kept, and the saved file's verdicts "
            "will be assumed. Save it with source=True (--with-source) to keep them in the file."
        )


# The internal interface is functions, since every member without an underscore is public.


def library_of(catalog: Catalog) -> Library:
    return catalog._library


def release_of(catalog: Catalog) -> Release:
    return Release.from_extras(library_of(catalog).extras)


def title_of(catalog: Catalog) -> str:
    """Return the name, followed by the releases that it stands for if any is known."""
    release = str(release_of(catalog))
    return f"{catalog.name} ({release})" if release else catalog.name


def stands_for(catalogs: Iterable[Catalog]) -> str:
    """Write a sentence for each catalogue whose releases are known."""
    releases = {catalog.name: release_of(catalog) for catalog in catalogs}
    sentences = []
    for name, release in releases.items():
        if release.rocm or release.miopen:
            sentences.append(f"{name} stands for {release}.")
        elif str(release):
            sentences.append(f"{name}: {release}.")
    return " ".join(sentences)


def is_binary_scan(catalog: Catalog) -> bool:
    """Tell whether a catalogue was read from binaries, which state no source line."""
    lines = catalog._unedited.registrations["line"]
    return len(lines) > 0 and bool(pd.isna(lines.iloc[0]))


def with_inputs(catalog: Catalog, *inputs: Path) -> Catalog:
    """Record further files or folders that a catalogue was read from."""
    library = library_of(catalog)
    resolved = tuple(Path(os.path.realpath(path)) for path in inputs)
    return replace(catalog._unedited, _library=replace(library, inputs=library.inputs + resolved))


def name_index_of(catalog: Catalog) -> "NameIndex":
    return catalog._unedited._names


def registration_rows(catalog: Catalog) -> NDArray[np.intp]:
    """Return the row in `instances` of each registration's instance."""
    return catalog._unedited._registration_rows


def subset(catalog: Catalog, keep: NDArray[np.bool_]) -> Catalog:
    """Select the instances of these rows, with their registrations."""
    catalog = catalog._unedited
    registrations = catalog.registrations[keep[registration_rows(catalog)]].reset_index(drop=True)
    instances = catalog.instances[keep]
    return Catalog(catalog.name, instances, registrations, catalog.skipped, library_of(catalog))


def without_source(catalog: Catalog) -> Catalog:
    """Return the catalogue as it is bundled: with facts about its CK, and none of its headers."""
    library = _with_digests(library_of(catalog))
    extras = {
        name: value for name, value in library.extras.items() if name not in (HEADERS, MACROS)
    }
    return replace(catalog._unedited, _library=replace(library, extras=extras))


def expect_catalog(value: object, argument: str = "catalog") -> Catalog:
    """Return a user's catalogue without their edits to its frames.

    A bundled name or a saved file stands for its catalogue.
    """
    if isinstance(value, str | os.PathLike):
        value = load_catalog(value)
    if not isinstance(value, Catalog):
        raise InputError(
            f"{argument} must be a Catalog, from ckx.load_catalog() or ckx.scan(), or a bundled "
            f"name or a saved file, not {type(value).__name__}."
        )
    return value._unedited


def bundled_names() -> list[str]:
    """List the bundled catalogues of CK's own library, oldest first."""
    return sorted(path.stem for path in DATA.glob(f"*{SUFFIX}") if path.stem != AITER)


def loadable_names() -> list[str]:
    """List every bundled catalogue, aiter's included."""
    return [*bundled_names(), AITER]


def bundled_name(text: object) -> str | None:
    """Return the bundled catalogue that a user's word names, or None.

    >>> bundled_name("ROCm-7.2"), bundled_name("2024-10"), bundled_name("mine.ckcat")
    ('2026-05', '2024-10', None)
    """
    if not isinstance(text, str):
        return None
    return text if text in loadable_names() else _ROCM_NAMES.get(text.lower())


@cache
def _bundled_contents(name: str) -> archive.Contents:
    contents = archive.read(DATA / f"{name}{SUFFIX}")
    extras = {**contents.library.extras, **BUNDLED_RELEASES.get(name, Release()).as_extras()}
    return replace(contents, library=replace(contents.library, extras=extras))


def _bundled_classes() -> list[KernelClass]:
    classes = [one for name in bundled_names() for one in _bundled_contents(name).library.classes]
    return [*classes, *(inner for one in classes for inner in one.inner.values())]


def load_catalog(source: PathLike | None = None) -> Catalog:
    """Open a bundled catalogue, by default the newest CK, or a file that `Catalog.save` wrote.

    Parameters
    ----------
    source : str or path, optional
        The path of a saved catalogue, or a bundled name: "rocm-7.2" (also "2026-05"), "rocm-6.3"
        (also "2024-10") or "aiter-2026-08".

    Returns
    -------
    Catalog

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> ckx.load_catalog().name, len(ckx.load_catalog("rocm-6.3").registrations)
    ('2026-05', 31320)
    """
    if source is None:
        source = bundled_names()[-1]
    names = ", ".join([*_ROCM_NAMES, *loadable_names()])
    valid = f"Give {names} or the path of a saved catalogue."
    path = given_path(source, valid)
    if name := bundled_name(source):
        contents = _bundled_contents(name)
    elif path.is_dir():
        raise InputError(f"{source} is a folder. {valid} ckx.scan() reads a checkout.")
    elif path.is_file():
        contents = _saved_contents(path)
    else:
        raise InputError(f"There is no catalogue {quoted(str(source))}. {valid}")
    frames = contents.instances, contents.registrations, contents.skipped
    return Catalog(contents.name, *frames, contents.library)


def _saved_contents(path: Path) -> archive.Contents:
    """Read a saved file with its stored headers.

    An unchanged file gives the same `Library` again, so that what was computed for it is reused.
    """
    status = path.stat()
    stamp = status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    contents = _read_once(path, stamp)
    if stored := header_store.stored_path(contents.library):
        return replace(contents, library=_restore_once(contents.library, stored))
    return contents


@lru_cache(maxsize=4)
def _read_once(path: Path, stamp: tuple[int, ...]) -> archive.Contents:
    return archive.read(path)


_restore_once = lru_cache(maxsize=4)(header_store.restore)


@cache
def bundled_catalogs() -> tuple[Catalog, ...]:
    """Return the bundled catalogues of CK's own library, newest first."""
    return tuple(map(load_catalog, reversed(bundled_names())))


def catalog_of_class(kernel_class: KernelClass) -> Catalog | None:
    """Find the catalogue that a class came from: the bundled one, or the largest one in use."""

    def has_class(library: Library) -> bool:
        return any(one is kernel_class for one in library.classes)

    live = [catalog for catalog in list(_LIVE_CATALOGS) if has_class(library_of(catalog))]
    largest = max(live, key=len, default=None)
    if largest is not None and len(largest) == len(library_of(largest).ids):
        return largest
    for name in reversed(loadable_names()):
        if has_class(_bundled_contents(name).library):
            return load_catalog(name)._unedited
    return largest
