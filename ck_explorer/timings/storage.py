"""Timings on disk: Parquet files, and data sets, which are folders of them with a manifest."""

import json
import mmap
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ck_explorer.io.bundled import DATA
from ck_explorer.io.columns import REAL, TEXT, TRUTH, WHOLE, typed
from ck_explorer.io.errors import InputError
from ck_explorer.io.files import replacing
from ck_explorer.io.listing import printable
from ck_explorer.timings import migration, schema

PARQUET = b"PAR1"
BUNDLED = DATA / "timings.parquet"
MANIFEST = "_ck_explorer.json"
_PART_NAMES = "part-*.parquet"
_VERSION_KEY = b"ck_explorer.timings.version"
# Parquet's own checksums cover only the pages, and not their headers or the footer. This one is a
# CRC-32 of all other bytes of the file, in the 8 digits that follow the mark in the footer.
_CHECKSUM_KEY, _CHECKSUM_MARK = b"ck_explorer.checksum", b"crc32 of the file:"
_GROUP_ROWS = 250_000
_ARROW_TYPES = {
    TEXT: pa.dictionary(pa.int32(), pa.string()),
    WHOLE: pa.int64(),
    REAL: pa.float64(),
    TRUTH: pa.bool_(),
}
_NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}


def check_version(arrow_schema: pa.Schema, name: str) -> int | None:
    """Return the version that a Parquet file states, which must be one that can be read."""
    version = (arrow_schema.metadata or {}).get(_VERSION_KEY)
    if version is None:
        return None
    if version not in [b"%d" % each for each in migration.VERSIONS]:
        raise InputError(
            f"{name} has timings of version {version.decode(errors='replace')}, and this "
            f"ck_explorer reads up to version {schema.VERSION}. Upgrade ck_explorer."
        )
    return int(version)


def _checksum(data: bytes | mmap.mmap) -> tuple[slice, bytes]:
    """Return where the digits of a file's checksum are, and what they must be."""
    at = data.rfind(_CHECKSUM_MARK) + len(_CHECKSUM_MARK)
    with memoryview(data) as view:
        return slice(at, at + 8), b"%08x" % zlib.crc32(view[at + 8 :], zlib.crc32(view[:at]))


def save(frame: pd.DataFrame, path: Path) -> None:
    """Write the schema's columns, and those of the provenance that the frame has."""
    fields = pa.schema(
        [(name, _ARROW_TYPES[dtype]) for name, dtype in schema.STORED.items() if name in frame],
        metadata={_VERSION_KEY: str(schema.VERSION), _CHECKSUM_KEY: _CHECKSUM_MARK + b"0" * 8},
    )
    # Python opens the file, since Arrow cannot open a path that is not UTF-8.
    with replacing(path) as draft, draft.open("r+b") as file:
        with pq.ParquetWriter(file, fields, compression="zstd", write_page_checksum=True) as writer:
            for start in range(0, len(frame), _GROUP_ROWS):
                rows = frame.iloc[start : start + _GROUP_ROWS]
                arrays = [
                    pa.array(rows[field.name], from_pandas=True).cast(field.type)
                    for field in fields
                ]
                writer.write_table(pa.Table.from_arrays(arrays, schema=fields))
        file.flush()
        with mmap.mmap(file.fileno(), 0) as data:
            place, digits = _checksum(data)
            data[place] = digits


@contextmanager
def _checked(path: Path) -> Iterator[tuple[pq.ParquetFile, int | None]]:
    """Open a file that `save` wrote, with its version. Any failure in the block is damage."""
    try:
        data = path.read_bytes()
        place, digits = _checksum(data)
        is_summed = _CHECKSUM_MARK in data
        if is_summed and data[place] != digits:
            raise ValueError("its checksum is wrong")
        file = pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True)
        version = check_version(file.schema_arrow, printable(path))
        if migration.has_checksum(version) and not is_summed:
            raise ValueError("it has no checksum")
        yield file, version
    except InputError:
        raise
    except (pa.ArrowException, OSError, KeyError, ValueError) as error:
        raise InputError(
            f"{printable(path)} is damaged ({error}). Delete it, and ingest again."
        ) from error


def is_of_earlier_version(path: Path) -> bool:
    """Tell from its footer alone whether an earlier release wrote a file that is not damaged."""
    with path.open("rb") as file:
        return check_version(pq.read_schema(file), printable(path)) != schema.VERSION


def row_count(path: Path) -> int:
    with _checked(path) as (file, _):
        return int(file.metadata.num_rows)


def _row_group(file: pq.ParquetFile, group: int, columns: Sequence[str]) -> pd.DataFrame:
    rows = file.read_row_group(group, list(columns)).to_pandas(types_mapper=_NULLABLE.get)
    return pd.DataFrame(
        {name: typed(rows[name], schema.STORED[name]) for name in columns}, copy=False
    )


def batches(path: Path, columns: Sequence[str] = tuple(schema.COLUMNS)) -> Iterator[pd.DataFrame]:
    """Read a file that `save` wrote in pieces of bounded size, and in today's version."""
    with _checked(path) as (file, version):
        for group in range(file.num_row_groups):
            if version == schema.VERSION:
                yield _row_group(file, group, columns)
            else:
                saved = _row_group(file, group, file.schema_arrow.names)
                yield migration.upgraded(saved)[list(columns)]


def load(path: Path, columns: Sequence[str] = tuple(schema.COLUMNS)) -> pd.DataFrame:
    frames = list(batches(path, columns))
    if not frames:
        return pd.DataFrame({name: typed(None, schema.STORED[name]) for name in columns})
    return schema.concat(frames)


def _manifest(version: int) -> dict[str, object]:
    return {"format": "ck_explorer timings", "version": version}


def create_data_set(folder: Path) -> None:
    """Make `folder` a data set, unless it is one. A folder with other files is left alone."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        others = [path.name for path in folder.iterdir() if not path.name.startswith(".")]
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot make the folder {printable(folder)}: {error}.") from error
    if MANIFEST in others:
        parts(folder)  # This refuses a version that cannot be read.
    elif others:
        raise InputError(
            f"{printable(folder)} holds other files, such as {printable(others[0])}. Give a new or "
            "empty folder, or one that ingest made."
        )
    else:
        write_manifest(folder)


def write_manifest(folder: Path) -> None:
    with replacing(folder / MANIFEST) as draft:
        draft.write_text(json.dumps(_manifest(schema.VERSION)) + "\n", encoding="utf-8")


def is_part(path: Path) -> bool:
    return path.match(_PART_NAMES) and (path.parent / MANIFEST).is_file()


def parts(folder: Path) -> list[Path]:
    """List a data set's Parquet files."""
    try:
        content = json.loads((folder / MANIFEST).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(
            f"{printable(folder)} is not a data set that ingest made: {error}."
        ) from error
    if content not in map(_manifest, migration.VERSIONS):
        raise InputError(
            f"{printable(folder / MANIFEST)} does not state version 1 to {schema.VERSION} of the "
            "data set, which are those that this ck_explorer reads. Upgrade it, or ingest into a "
            "new folder."
        )
    return sorted(folder.glob(_PART_NAMES))
