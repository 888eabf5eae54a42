"""The kernel instances of one CK tree, and the loading of bundled and saved catalogues."""

import os
import warnings
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ck_explorer.catalog import archive, selection
from ck_explorer.catalog.library import HEADERS, MACROS, Library
from ck_explorer.catalog.release import BUNDLED_RELEASES, Release
from ck_explorer.io.bundled import DATA
from ck_explorer.io.errors import InputError, quoted
from ck_explorer.io.files import PathLike, given_path
from ck_explorer.reflect.instance import Instance
from ck_explorer.reflect.kernel_class import KernelClass

if TYPE_CHECKING:
    from ck_explorer.catalog.name_index import NameIndex

SUFFIX = ".ckcat"
#: The bundled catalogue of aiter's GEMMs. It answers only where it is asked for.
AITER = "aiter-2026-08"


def detached(frame: pd.DataFrame) -> pd.DataFrame:
    """A copy to give to a user. `DataFrame.copy` alone would share the arrays of the axes."""
    frame = frame.copy()
    frame.index, frame.columns = frame.index.copy(deep=True), frame.columns.copy(deep=True)
    return frame


class _NoSuchIdError(InputError, KeyError):
    __str__ = InputError.__str__


@dataclass(frozen=True, eq=False, repr=False)
class Catalog:
    """The kernel instances of one CK tree, as frames. `scan` and `load_catalog` make one.

    Iterating gives each `Instance`, and `catalog[id]` gives one. The frames are copies:
    editing one changes nothing else.

    Attributes
    ----------
    name : str
    instances : DataFrame
        A row for each distinct instance, indexed by id.
    registrations : DataFrame
        A row for each place where the library registers an instance.
    skipped : DataFrame
        The file, line and reason of each thing that could not be read.

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> catalog = ckx.load_catalog("2024-10")
    >>> len(catalog.filter(direction="forward", spatial_dim=2, data_type="half", layout="nhwgc",
    ...                    scheduler="interwave", specialization="Filter1x1Stride1Pad0"))
    23
    """

    name: str
    instances: pd.DataFrame
    registrations: pd.DataFrame
    skipped: pd.DataFrame
    _library: Library = field(repr=False)
    #: The same catalogue with frames that no user holds. It has None here.
    _original: "Catalog | None" = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_original", copy(self))
        for name in ("instances", "registrations", "skipped"):
            object.__setattr__(self, name, detached(getattr(self, name)))

    def filter(self, /, **columns: object) -> "Catalog":
        """The instances that have one of the given values in each of these columns.

        Parameters
        ----------
        **columns
            One value or several, in any letter case; `f16`, `half` and `fp16` are alike. None
            selects the instances to which a column does not apply.

        Returns
        -------
        Catalog
        """
        return subset(self, selection.mask(expect_catalog(self).instances, columns))

    def find(self, name: str, /, **columns: object) -> "Catalog":
        """Every instance that a name or a kernel symbol can mean, among those that fit the columns.

        Parameters
        ----------
        name : str
            A kernel name, or any text that holds one or several; or a symbol as a profiler prints
            it. A symbol that is cut short gives a warning.
        **columns
            As in `filter`, but a layout without groups, such as NHWC, also means NHWGC.

        Returns
        -------
        Catalog
            Those that print the name or, if none does, that print it in another version of CK.
        """
        from ck_explorer.reflect.names.symbols import read_symbol

        if not isinstance(name, str):
            raise InputError(f"A kernel's name is text, not {quoted(name)}.")
        if (symbol := read_symbol(name)) and symbol.is_cut and not symbol.tile_kernel:
            warnings.warn("The symbol is cut short, so more instances can fit it.", stacklevel=2)
        keep = selection.name_mask(expect_catalog(self).instances, columns)
        rows = name_index_of(self).find(name, keep)
        return subset(self, np.isin(np.arange(len(self)), rows))

    def save(self, path: PathLike) -> None:
        """Write one file that `load_catalog` opens. If that fails, an earlier file stays whole.

        Parameters
        ----------
        path : str or path
        """
        whole = expect_catalog(self)
        frames = whole.instances, whole.registrations, whole.skipped
        archive.write(path, archive.Contents(self.name, *frames, self._library))

    @cached_property
    def _names(self) -> "NameIndex":
        # Importing the readers of names takes as long as loading a catalogue.
        from ck_explorer.catalog.name_index import NameIndex

        return NameIndex(self.instances, self._library, _bundled_classes)

    @cached_property
    def _ids(self) -> frozenset[str]:
        return frozenset(expect_catalog(self).instances.index.tolist())

    @cached_property
    def _registration_rows(self) -> NDArray[np.intp]:
        return self.instances.index.get_indexer(pd.Index(self.registrations["id"]))

    def __getitem__(self, instance_id: str) -> Instance:
        if not isinstance(instance_id, str) or instance_id not in self:
            raise _NoSuchIdError(
                f"The catalogue {self.name} has no instance {quoted(instance_id)}. Ids are the "
                "index of `instances`; `find` takes a logged name."
            )
        return self._library.instance(instance_id)

    def __contains__(self, item: object) -> bool:
        key = item.id if isinstance(item, Instance) else item
        return isinstance(key, str) and key in self._ids

    def __iter__(self) -> Iterator[Instance]:
        return map(self._library.instance, expect_catalog(self).instances.index.tolist())

    def __len__(self) -> int:
        return len(expect_catalog(self).instances)

    def __repr__(self) -> str:
        whole = expect_catalog(self)
        counts = whole.instances["operation"].value_counts()
        kinds = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
        release = str(release_of(self))
        return (
            f"<Catalog {self.name}: {len(self):,} instances{f' ({kinds})' if kinds else ''}, "
            f"{len(whole.registrations):,} registrations, {len(whole.skipped):,} skipped"
            f"{f'; {release}' if release else ''}>"
        )


# The internal interface is functions, since every member without an underscore is public.


def library_of(catalog: Catalog) -> Library:
    return catalog._library


def release_of(catalog: Catalog) -> Release:
    return Release.from_extras(library_of(catalog).extras)


def title_of(catalog: Catalog) -> str:
    """The name, and the releases that it stands for if any is known."""
    release = str(release_of(catalog))
    return f"{catalog.name} ({release})" if release else catalog.name


def stands_for(catalogs: Iterable[Catalog]) -> str:
    """A sentence for each whose releases are known."""
    releases = {catalog.name: release_of(catalog) for catalog in catalogs}
    return " ".join(
        f"{name}{' stands for' if each.rocm or each.miopen else ':'} {each}."
        for name, each in releases.items()
        if str(each)
    )


def name_index_of(catalog: Catalog) -> "NameIndex":
    return expect_catalog(catalog)._names


def registration_rows(catalog: Catalog) -> NDArray[np.intp]:
    """For each registration, the row of its instance."""
    return expect_catalog(catalog)._registration_rows


def subset(catalog: Catalog, keep: NDArray[np.bool_]) -> Catalog:
    """The instances of these rows, with their registrations."""
    catalog = expect_catalog(catalog)
    registrations = catalog.registrations[keep[registration_rows(catalog)]].reset_index(drop=True)
    instances = catalog.instances[keep]
    return Catalog(catalog.name, instances, registrations, catalog.skipped, library_of(catalog))


def without_source(catalog: Catalog) -> Catalog:
    """The catalogue as it is bundled: with facts about its CK, and none of its headers."""
    catalog, library = expect_catalog(catalog), library_of(catalog)
    extras = {
        name: value for name, value in library.extras.items() if name not in (HEADERS, MACROS)
    }
    frames = catalog.instances, catalog.registrations, catalog.skipped
    return Catalog(catalog.name, *frames, replace(library, extras=extras))


def expect_catalog(value: object, argument: str = "catalog") -> Catalog:
    """A user's catalogue without their edits to its frames. Public functions go on with this.

    A bundled name or a saved file stands for its catalogue.
    """
    if isinstance(value, str | os.PathLike):
        value = load_catalog(value)
    if not isinstance(value, Catalog):
        raise InputError(
            f"{argument} must be a Catalog, from ckx.load_catalog() or ckx.scan(), or a bundled "
            f"name or a saved file, not {type(value).__name__}."
        )
    return value if value._original is None else value._original


def bundled_names() -> list[str]:
    """Those of CK's own library, oldest first."""
    return sorted(path.stem for path in DATA.glob(f"*{SUFFIX}") if path.stem != AITER)


def loadable_names() -> list[str]:
    """Every name that `load_catalog` takes."""
    return [*bundled_names(), AITER]


@cache
def _bundled_contents(name: str) -> archive.Contents:
    contents = archive.read(DATA / f"{name}{SUFFIX}")
    extras = {**contents.library.extras, **BUNDLED_RELEASES.get(name, Release()).as_extras()}
    return replace(contents, library=replace(contents.library, extras=extras))


def _bundled_classes() -> list[KernelClass]:
    classes = [one for name in bundled_names() for one in _bundled_contents(name).library.classes]
    return [*classes, *(inner for one in classes for inner in one.inner.values())]


def load_catalog(source: PathLike | None = None) -> Catalog:
    """A bundled catalogue by name, by default the newest CK, or a file that `Catalog.save` wrote.

    Parameters
    ----------
    source : str or path, optional
        A bundled name, such as "2024-10" or "aiter-2026-08", or the path of a saved catalogue.

    Returns
    -------
    Catalog

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> ckx.load_catalog().name, len(ckx.load_catalog("2024-10").registrations)
    ('2026-05', 31320)
    """
    names = loadable_names()
    source = bundled_names()[-1] if source is None else source
    valid = f"Give {', '.join(names)} or the path of a saved catalogue."
    path = given_path(source, valid)
    if source in names:
        contents = _bundled_contents(str(source))
    elif path.is_dir():
        raise InputError(f"{source} is a folder. {valid} ckx.scan() reads a checkout.")
    elif path.is_file():
        contents = archive.read(path)
    else:
        raise InputError(f"There is no catalogue {quoted(str(source))}. {valid}")
    frames = contents.instances, contents.registrations, contents.skipped
    return Catalog(contents.name, *frames, contents.library)


@cache
def bundled_catalogs() -> tuple[Catalog, ...]:
    """Those of CK's own library, newest first."""
    return tuple(map(load_catalog, reversed(bundled_names())))
