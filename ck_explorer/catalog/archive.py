"""The file format of a saved catalogue: a zip of one JSON manifest and Parquet tables.

The format grows with no new version. A file that lacks a column of `instances` has it derived, and
one of `ADDED_COLUMNS` has it missing. Further entries and tables are `Library.extras`.
"""

import json
import zipfile
import zlib
from dataclasses import asdict, dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ck_explorer.catalog.library import HEADERS, MACROS, Library, instance_frame
from ck_explorer.cpp.errors import MAX_TEXT
from ck_explorer.io.errors import InputError, quoted
from ck_explorer.io.files import PathLike, replacing
from ck_explorer.reflect.columns import COLUMNS
from ck_explorer.reflect.instance_table import tabulate
from ck_explorer.reflect.kernel_class import KernelClass, Parameter, formula_of
from ck_explorer.reflect.spelling import Vocabulary

FORMAT = "ck_explorer catalogue"
#: Version 2 can hold the source that its verdicts come from, and says which revision that is.
VERSION = 2
#: The bundled catalogues unpack to about 3 MB.
MAX_UNPACKED_BYTES = 500_000_000
#: The columns that came after the first files were saved, each with a dtype that can be missing.
ADDED_COLUMNS: dict[str, dict[str, Any]] = {"registrations": {}, "skipped": {}}
_REQUIRED_COLUMNS = {
    "registrations": "id file function index defined_in line devices in_cmake built_for offered",
    "skipped": "file line reason",
}
# Parquet does not bring these dtypes back for a column in which values are missing.
_MISSING_IN_BINARIES: dict[str, Any] = {
    **{"index": "Int64", "line": "Int64", "offered": "boolean"},
    **dict.fromkeys(("function", "defined_in", "devices", "built_for"), "category"),
}
_MANIFEST = "manifest.json"
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, pa.ArrowException, EOFError, RuntimeError, OSError),
    *(LookupError, ValueError, TypeError, AttributeError),
)


@dataclass(frozen=True)
class Contents:
    name: str
    instances: pd.DataFrame
    registrations: pd.DataFrame
    skipped: pd.DataFrame
    library: Library


def write(path: PathLike, contents: Contents) -> None:
    library = contents.library
    rows = library.ids.get_indexer(contents.instances.index)
    arguments = {str(index): column for index, column in enumerate(library.codes[rows].T)}
    # A registration names its instance by row, which packs far better than the id.
    positions = contents.instances.index.get_indexer(pd.Index(contents.registrations["id"]))
    tables = {
        "instances": contents.instances.reset_index(),
        "registrations": contents.registrations.assign(id=positions),
        "skipped": contents.skipped,
        "arguments": pd.DataFrame({"class": library.class_codes[rows], **arguments}),
    }
    vocabulary = library.classes[0].vocabulary if library.classes else Vocabulary()
    manifest: dict[str, Any] = {
        "format": FORMAT,
        "version": VERSION,
        "name": contents.name,
        "values": library.values,
        "vocabulary": asdict(vocabulary),
        "classes": [_plain(kernel_class) for kernel_class in library.classes],
    }
    for name, extra in library.extras.items():
        (tables if isinstance(extra, pd.DataFrame) else manifest)[name] = extra
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as file:
        # Entries made from a ZipInfo carry no date, so equal catalogues are equal files.
        text = json.dumps(manifest, separators=(",", ":"))
        file.writestr(zipfile.ZipInfo(_MANIFEST), text, zipfile.ZIP_DEFLATED)
        for name, frame in tables.items():
            buffer = BytesIO()
            table = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
            pq.write_table(table, buffer, compression="zstd")
            file.writestr(zipfile.ZipInfo(f"{name}.parquet"), buffer.getvalue())


def _plain(kernel_class: KernelClass) -> dict[str, Any]:
    return {
        "qualified": kernel_class.qualified,
        "header": kernel_class.header,
        "parameters": [
            [p.name, p.type, p.default, p.formula and p.formula.steps, p.words]
            for p in kernel_class.parameters
        ],
        "name_format": kernel_class.name_format.steps,
        "facts": dict(sorted(kernel_class.facts.items())),
        "inner": [_plain(inner) for inner in kernel_class.inner.values()],
        "launched": kernel_class.launched,
        "revision": kernel_class.revision,
        "changed": kernel_class.changed,
    }


def read(path: Path) -> Contents:
    try:
        with zipfile.ZipFile(path) as file:
            return _read(file, path)
    except InputError:
        raise
    except PermissionError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except _DAMAGE as error:
        raise InputError(
            f"{path} is damaged, or is not a saved catalogue ({type(error).__name__}: {error}). "
            "Valid is a file that Catalog.save() wrote."
        ) from error


def _read(file: zipfile.ZipFile, path: Path) -> Contents:
    if sum(entry.file_size for entry in file.infolist()) > MAX_UNPACKED_BYTES:
        raise InputError(f"{path} unpacks to more than the limit of {MAX_UNPACKED_BYTES:,} bytes.")
    manifest = json.loads(file.read(_MANIFEST))
    if manifest.pop("format") != FORMAT:
        raise ValueError("its manifest is of another format")
    if (version := manifest.pop("version")) not in range(1, VERSION + 1):
        raise InputError(
            f"{path} has catalogue format version {quoted(version)}, and this "
            f"ck_explorer reads up to version {VERSION}. Upgrade ck_explorer, or scan again."
        )
    tables = {
        name.removesuffix(".parquet"): pq.ParquetFile(pa.BufferReader(file.read(name))).read(
            use_threads=False
        )
        for name in file.namelist()
        if name.endswith(".parquet")
    }
    instances = tables.pop("instances").to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
    instances = instances.set_index("id")
    registrations, skipped = (_completed(name, tables.pop(name)) for name in _REQUIRED_COLUMNS)
    registrations["id"] = instances.index.take(registrations["id"].to_numpy())
    codes = np.column_stack([column.to_numpy() for column in tables.pop("arguments").columns])
    words = manifest.pop("vocabulary")
    enums = {name: tuple(values) for name, values in words["enums"].items()}
    vocabulary = Vocabulary(words["words"], words["aliases"], enums, words["headers"])
    classes = tuple(_kernel_class(plain, vocabulary) for plain in manifest.pop("classes"))
    name, values = manifest.pop("name"), tuple(manifest.pop("values"))
    shape = len(instances), 1 + max((len(one.names) for one in classes), default=0)
    if codes.shape != shape or (codes[:, 0] >= len(classes)).any():
        raise ValueError("its tables do not agree")
    if (codes < 0).any() or (codes[:, 1:] >= len(values)).any():
        raise ValueError("an argument is not in its manifest")
    extras = manifest | {key: table.to_pandas() for key, table in tables.items()}
    if HEADERS in extras:
        texts = (*extras[HEADERS]["file"], *extras[HEADERS]["text"], *extras[MACROS].values())
        if not all(isinstance(text, str) and len(text) <= MAX_TEXT for text in texts):
            raise ValueError("its source is not text of the size of a header")
    library = Library(instances.index, classes, codes[:, 0], codes[:, 1:], values, extras)
    return Contents(name, _with_all_columns(instances, library), registrations, skipped, library)


def _completed(name: str, table: Any) -> pd.DataFrame:
    frame: pd.DataFrame = table.to_pandas()
    if lost := set(_REQUIRED_COLUMNS[name].split()) - set(frame.columns):
        raise ValueError(f"its {name} lack {', '.join(sorted(lost))}")
    for column, dtype in _MISSING_IN_BINARIES.items():
        if column in frame and frame[column].isna().any():
            frame[column] = frame[column].astype(dtype)
    for column, dtype in ADDED_COLUMNS[name].items():
        frame[column] = pd.Series(frame.get(column), frame.index, dtype=dtype)
    return frame


def _with_all_columns(instances: pd.DataFrame, library: Library) -> pd.DataFrame:
    if lacking := [name for name in COLUMNS if name not in instances]:
        groups = library.groups(library.ids)
        tables = (tabulate(one, list(map(tuple, rows.tolist()))) for one, _, rows in groups)
        instances = instances.assign(**dict(instance_frame(tables)[lacking]))
    for name, kind in COLUMNS.items():
        # Parquet forgets that a column with no value at all was categorical.
        instances[name] = instances[name].astype("Int64" if kind is int else "category")
    return instances[list(COLUMNS)]


def _kernel_class(plain: dict[str, Any], vocabulary: Vocabulary) -> KernelClass:
    parameters = tuple(
        Parameter(name, kind, default, steps and formula_of(steps), words)
        for name, kind, default, steps, words, *_ in plain["parameters"]
    )
    inner = [_kernel_class(wrapped, vocabulary) for wrapped in plain["inner"]]
    return KernelClass(
        plain["qualified"],
        plain["header"],
        parameters,
        formula_of(plain["name_format"]),
        plain["facts"],
        vocabulary,
        {wrapped.name: wrapped for wrapped in inner},
        plain.get("launched", ""),
        plain.get("revision", ""),
        tuple(plain.get("changed", ())),
    )
