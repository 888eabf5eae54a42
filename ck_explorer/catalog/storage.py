"""Opening a bundled or a saved catalogue."""

from functools import cache

from ck_explorer._files import PathLike, given_path
from ck_explorer._paths import DATA
from ck_explorer.catalog import archive
from ck_explorer.catalog.catalog import Catalog
from ck_explorer.model.errors import InputError, quoted

SUFFIX = ".ckcat"


def bundled_names() -> list[str]:
    """Oldest first."""
    return sorted(path.stem for path in DATA.glob(f"*{SUFFIX}"))


@cache
def _bundled(name: str) -> archive.Contents:
    return archive.read(DATA / f"{name}{SUFFIX}")


def load_catalog(source: PathLike | None = None) -> Catalog:
    """A bundled catalogue by name, by default the newest, or a file that `Catalog.save` wrote.

    >>> import ck_explorer as ckx
    >>> ckx.load_catalog().name, len(ckx.load_catalog("2024-10").registrations)
    ('2026-05', 31320)
    """
    names = bundled_names()
    source = names[-1] if source is None else source
    valid = f"Give {', '.join(names)} or the path of a saved catalogue."
    path = given_path(source, valid)
    if source in names:
        contents = _bundled(str(source))
    elif path.is_dir():
        raise InputError(f"{source} is a folder. {valid} ckx.scan() reads a checkout.")
    elif path.is_file():
        contents = archive.read(path)
    else:
        raise InputError(f"There is no catalogue {quoted(str(source))}. {valid}")
    # Each caller gets frames of their own, which they may change.
    frames = contents.instances.copy(), contents.registrations.copy(), contents.skipped.copy()
    return Catalog(contents.name, *frames, contents.library)
