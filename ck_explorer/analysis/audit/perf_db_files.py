"""Whether a file is a perf-db, and which GPU it is of."""

from pathlib import Path

from ck_explorer.formats.miopen_files import FileName
from ck_explorer.io.errors import InputError
from ck_explorer.io.source import Source
from ck_explorer.model.gpus import CDNA_WAVE, Gpu, find_gpu, usual_gpu
from ck_explorer.timings.readers.perf_db import SQLITE, read_perf_db, recognises

_LINES_SAMPLED = 100


def is_perf_db(path: Path) -> bool:
    """Tell a perf-db from a find-db, a SQLite kernel cache, or a log that quotes a record."""
    try:
        source = Source(path)
        if source.head.startswith(SQLITE):
            return read_perf_db(source).is_sqlite
        lines = [line.strip() for line in source.head.splitlines()[:_LINES_SAMPLED]]
    except InputError:
        return False
    records = [line for line in lines if line and not line.startswith(b"#")]
    return bool(records) and sum(map(recognises, records)) >= len(records) / 2


def gpu_of(source: Source, given: Gpu | None, is_product: bool) -> Gpu:
    """Return the GPU that the file's name states. A given one must agree with it.

    `is_product` says that the user named a product, so that its number of CUs must agree too.
    """
    name = FileName.of(source.path)
    if given is None:
        if name.arch is None:
            raise source.error('Its name does not state the GPU. Give one, such as gpu="MI300X".')
        return usual_gpu(name.arch, name.cus) or find_gpu(name.arch)
    has_other_size = (
        is_product and given.wave_size == CDNA_WAVE and name.cus not in (None, given.cus)
    )
    if name.arch not in (None, given.arch) or has_other_size:
        size = f" with {name.cus} CUs" if name.cus else ""
        raise source.error(
            f"Its name says {name.arch}{size}, but {given.name} is {given.hardware}. "
            "Leave the GPU out, or give the database of that GPU."
        )
    return given
