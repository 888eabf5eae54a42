"""Timings on disk: Parquet files, and data sets, which are folders of them with a manifest."""

import json
import mmap
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ck_explorer.io.bundled import DATA
from ck_explorer.io.errors import InputError
from ck_explorer.io.files import replacing
from ck_explorer.timings import schema

PARQUET = b"PAR1"
BUNDLED = DATA / "timings.parquet"
#: When AMD published each source of the bundled timings.
BUNDLED_DATES = {
    "MIOpen system database": "2024-11",
    "AMD diffusion database": "2026-06",
    "aiter tuned GEMMs": "2026-08",
    "CK Tile sweep": "2026-04",
}
MANIFEST = "_ck_explorer.json"
#: The columns of a data set's part.
STORED = {**schema.COLUMNS, **schema.PROVENANCE}
_VERSIONS = (1, schema.VERSION)
_MANIFESTS = [{"format": "ck_explorer timings", "version": n} for n in _VERSIONS]
_VERSION_KEY = b"ck_explorer.timings.version"
# Parquet's own checksums cover only the pages, and not their headers or the footer. This one is a
# CRC-32 of all other bytes of the file, in the 8 digits that follow the mark in the footer.
_CHECKSUM_KEY, _CHECKSUM_MARK = b"ck_explorer.checksum", b"crc32 of the file:"
_GROUP_ROWS = 250_000
_TYPES = {
    schema.TEXT: pa.dictionary(pa.int32(), pa.string()),
    schema.WHOLE: pa.int64(),
    schema.REAL: pa.float64(),
    schema.TRUTH: pa.bool_(),
}
_NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}


def check_version(arrow_schema: Any, path: Path) -> int | None:
    """The version that a file states, which must be one that can be read."""
    version = (arrow_schema.metadata or {}).get(_VERSION_KEY)
    if version is not None and version not in [b"%d" % each for each in _VERSIONS]:
        raise InputError(
            f"{path} has timings of version {version.decode(errors='replace')}, and this "
            f"ck_explorer reads up to version {schema.VERSION}. Upgrade ck_explorer."
        )
    return version and int(version)


def _checksum(data: Any) -> tuple[slice, bytes]:
    """Where its digits are, and what they must be."""
    at = data.rfind(_CHECKSUM_MARK) + len(_CHECKSUM_MARK)
    with memoryview(data) as view:
        return slice(at, at + 8), b"%08x" % zlib.crc32(view[at + 8 :], zlib.crc32(view[:at]))


def save(frame: pd.DataFrame, path: Path) -> None:
    """The schema's columns, and those of the provenance that the frame has."""
    arrow = pa.schema(
        [(name, _TYPES[dtype]) for name, dtype in STORED.items() if name in frame],
        metadata={_VERSION_KEY: str(schema.VERSION), _CHECKSUM_KEY: _CHECKSUM_MARK + b"0" * 8},
    )
    with replacing(path) as draft:
        with pq.ParquetWriter(draft, arrow, compression="zstd", write_page_checksum=True) as file:
            for start in range(0, len(frame), _GROUP_ROWS):
                rows = frame.iloc[start : start + _GROUP_ROWS]
                arrays = [pa.array(rows[f.name], from_pandas=True).cast(f.type) for f in arrow]
                file.write_table(pa.Table.from_arrays(arrays, schema=arrow))
        with draft.open("r+b") as written, mmap.mmap(written.fileno(), 0) as data:
            place, digits = _checksum(data)
            data[place] = digits


@contextmanager
def _checked(path: Path) -> Iterator[Any]:
    """A file that `save` wrote. Whatever goes wrong with it in the block is damage."""
    try:
        data = path.read_bytes()
        place, digits = _checksum(data)
        if (summed := _CHECKSUM_MARK in data) and data[place] != digits:
            raise ValueError("its checksum is wrong")
        file = pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True)
        if check_version(file.schema_arrow, path) != 1 and not summed:
            raise ValueError("it has no checksum")
        yield file
    except InputError:
        raise
    except (pa.ArrowException, OSError, KeyError, ValueError) as error:
        raise InputError(f"{path} is damaged ({error}). Delete it, and ingest again.") from error


def row_count(path: Path) -> int:
    with _checked(path) as file:
        return int(file.metadata.num_rows)


def batches(path: Path, columns: Sequence[str] = tuple(schema.COLUMNS)) -> Iterator[pd.DataFrame]:
    """A file that `save` wrote, in pieces of bounded size, with no second check of its rows.

    The columns that version 2 added are missing in every row of an earlier file.
    """
    with _checked(path) as file:
        later = {*schema.RIVAL_COLUMNS, *schema.PROVENANCE} - set(file.schema_arrow.names)
        present = [name for name in columns if name not in later]
        for group in range(file.num_row_groups):
            rows = file.read_row_group(group, present).to_pandas(types_mapper=_NULLABLE.get)
            arrays = {
                name: schema.typed(None if name in later else rows[name], STORED[name], len(rows))
                for name in columns
            }
            yield pd.DataFrame(arrays, copy=False)


def load(path: Path, columns: Sequence[str] = tuple(schema.COLUMNS)) -> pd.DataFrame:
    empty = {name: schema.typed(None, STORED[name]) for name in columns}
    return schema.concat([*batches(path, columns)] or [pd.DataFrame(empty)])


def create_data_set(folder: Path) -> None:
    """Make `folder` a data set, unless it is one. A folder with other files is left alone."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        others = [path.name for path in folder.iterdir() if not path.name.startswith(".")]
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot make the folder {folder}: {error}.") from error
    if MANIFEST in others:
        parts(folder)
    elif others:
        raise InputError(
            f"{folder} holds other files, such as {others[0]}. Give a new or empty folder, or one "
            "that ingest made."
        )
    else:
        write_manifest(folder)


def write_manifest(folder: Path) -> None:
    with replacing(folder / MANIFEST) as draft:
        draft.write_text(json.dumps(_MANIFESTS[-1]) + "\n", encoding="utf-8")


def parts(folder: Path) -> list[Path]:
    """A data set's Parquet files."""
    try:
        content = json.loads((folder / MANIFEST).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"{folder} is not a data set that ingest made: {error}.") from error
    if content not in _MANIFESTS:
        raise InputError(
            f"{folder / MANIFEST} does not state version 1 or {schema.VERSION} of the data set, "
            "which are those that this ck_explorer reads. Upgrade it, or ingest into a new folder."
        )
    return sorted(folder.glob("part-*.parquet"))


def load_timings() -> pd.DataFrame:
    """The bundled timings: real ones that AMD published, whose origins are in data/README.md.

    Returns
    -------
    DataFrame
        The columns of `read_timings`. `source` tells the four publications apart.

    Examples
    --------
    >>> int((load_timings()["source"] == "MIOpen system database").sum())
    3435
    """
    return load(BUNDLED)
