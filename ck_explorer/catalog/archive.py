"""The file format of a saved catalogue: a zip of one JSON manifest and Parquet tables.

Four tables are in every file. Any further table or manifest entry is one of `Library.extras`.
Files of an earlier format pass through `migrations`.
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

from ck_explorer.catalog.library import HEADERS, MACROS, Library, with_dtypes
from ck_explorer.catalog.migrations import VERSION, Manifest, Tables, migrate, with_all_columns
from ck_explorer.catalog.resource_table import RESOURCES, resources_frame, resources_of
from ck_explorer.cpp.errors import MAX_TEXT
from ck_explorer.io.columns import TEXT, typed
from ck_explorer.io.errors import InputError, quoted
from ck_explorer.io.files import PathLike, replacing
from ck_explorer.reflect.columns import COLUMNS
from ck_explorer.reflect.kernel_class import KernelClass, Parameter, formula_of
from ck_explorer.reflect.spelling import Vocabulary

FORMAT = "ck_explorer catalogue"
#: The bundled catalogues unpack to about 3 MB.
MAX_UNPACKED_BYTES = 500_000_000
MANIFEST = "manifest.json"
#: The columns of `registrations` and `skipped`, each with the dtype that it has where values are
#: missing. Parquet does not bring that dtype back.
_NULLABLE_DTYPES: dict[str, dict[str, Any]] = {
    "registrations": {
        "id": None,
        "file": "category",
        "function": "category",
        "index": "Int64",
        "defined_in": "category",
        "line": "Int64",
        "devices": "category",
        "in_cmake": "boolean",
        "built_for": "category",
        "offered": "boolean",
        "built_by_default": "category",
        "needs_option": "category",
    },
    "skipped": {"file": None, "line": "Int64", "reason": None},
}
_NULLABLE_TYPES = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
#: What zipfile, Arrow and the decoding below raise for a damaged or foreign file.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    pa.ArrowException,
    EOFError,
    RuntimeError,
    OSError,
    LookupError,
    ValueError,
    TypeError,
    AttributeError,
)


@dataclass(frozen=True)
class Contents:
    """The parts of a catalogue that its file holds."""

    name: str
    instances: pd.DataFrame
    registrations: pd.DataFrame
    skipped: pd.DataFrame
    library: Library


def write(path: PathLike, contents: Contents) -> None:
    """Write a catalogue, so that a failure leaves an earlier file whole."""
    library, ids = contents.library, contents.instances.index
    rows = library.ids.get_indexer(ids)
    arguments = {str(index): column for index, column in enumerate(library.codes[rows].T)}
    tables = {
        "instances": contents.instances.reset_index(),
        "registrations": _with_row_numbers(contents.registrations, ids),
        "skipped": contents.skipped,
        "arguments": pd.DataFrame({"class": library.class_codes[rows], **arguments}),
    }
    vocabulary = library.classes[0].vocabulary if library.classes else Vocabulary()
    manifest: Manifest = {
        "format": FORMAT,
        "version": VERSION,
        "name": contents.name,
        "values": library.values,
        "vocabulary": asdict(vocabulary),
        "classes": [_encode_class(kernel_class) for kernel_class in library.classes],
    }
    for name, extra in library.extras.items():
        if name == RESOURCES:
            tables[name] = _with_row_numbers(resources_of(library, ids), ids)
        elif isinstance(extra, pd.DataFrame):
            tables[name] = extra
        else:
            manifest[name] = extra
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as file:
        # Entries made from a ZipInfo carry no date, so equal catalogues are equal files.
        text = json.dumps(manifest, separators=(",", ":"))
        file.writestr(zipfile.ZipInfo(MANIFEST), text, zipfile.ZIP_DEFLATED)
        for name, frame in tables.items():
            buffer = BytesIO()
            table = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
            pq.write_table(table, buffer, compression="zstd")
            file.writestr(zipfile.ZipInfo(f"{name}.parquet"), buffer.getvalue())


def _with_row_numbers(frame: pd.DataFrame, ids: "pd.Index[str]") -> pd.DataFrame:
    """Replace each id by its row in `instances`, which compresses far better."""
    return frame.assign(id=ids.get_indexer(pd.Index(frame["id"])))


def _with_ids(frame: pd.DataFrame, ids: "pd.Index[str]") -> pd.DataFrame:
    return frame.assign(id=ids.take(frame["id"].to_numpy()))


def _encode_class(kernel_class: KernelClass) -> dict[str, Any]:
    return {
        "qualified": kernel_class.qualified,
        "header": kernel_class.header,
        "parameters": [
            [one.name, one.type, one.default, one.formula and one.formula.steps, one.words]
            for one in kernel_class.parameters
        ],
        "name_format": kernel_class.name_format.steps,
        "facts": dict(sorted(kernel_class.facts.items())),
        "inner": [_encode_class(inner) for inner in kernel_class.inner.values()],
        "launched": kernel_class.launched,
        "revision": kernel_class.revision,
        "changed": kernel_class.changed,
    }


def _decode_class(encoded: dict[str, Any], vocabulary: Vocabulary) -> KernelClass:
    parameters = tuple(
        Parameter(name, kind, default, steps and formula_of(steps), words)
        for name, kind, default, steps, words in encoded["parameters"]
    )
    inner = [_decode_class(wrapped, vocabulary) for wrapped in encoded["inner"]]
    return KernelClass(
        encoded["qualified"],
        encoded["header"],
        parameters,
        formula_of(encoded["name_format"]),
        encoded["facts"],
        vocabulary,
        {wrapped.name: wrapped for wrapped in inner},
        encoded["launched"],
        encoded["revision"],
        tuple(encoded["changed"]),
    )


def is_catalog_file(path: Path) -> bool:
    """Tell whether a file begins as a saved catalogue does, even if it is damaged further on."""
    with path.open("rb") as file:
        head = file.read(64)
    return head.startswith(b"PK") and MANIFEST.encode() in head


def read(path: Path) -> Contents:
    """Read a saved catalogue of any released format."""
    try:
        with zipfile.ZipFile(path) as file:
            manifest, tables = _unpack(file, path)
        return _decode(manifest, tables, path)
    except InputError:
        raise
    except PermissionError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except _DAMAGE as error:
        raise InputError(
            f"{path} is damaged, or is not a saved catalogue ({type(error).__name__}: {error}). "
            "Give a file that Catalog.save() wrote."
        ) from error


def _unpack(file: zipfile.ZipFile, path: Path) -> tuple[Manifest, Tables]:
    """Return the manifest and the tables, in the present format."""
    if sum(entry.file_size for entry in file.infolist()) > MAX_UNPACKED_BYTES:
        raise InputError(f"{path} unpacks to more than the limit of {MAX_UNPACKED_BYTES:,} bytes.")
    manifest = json.loads(file.read(MANIFEST))
    if manifest.pop("format") != FORMAT:
        raise ValueError("its manifest is of another format")
    version = manifest.pop("version")
    if version not in range(1, VERSION + 1):
        raise InputError(
            f"{path} has catalogue format version {quoted(version)}, and this "
            f"ck_explorer reads up to version {VERSION}. Upgrade ck_explorer, or scan again."
        )
    tables = {}
    for entry in file.namelist():
        if entry.endswith(".parquet"):
            name = entry.removesuffix(".parquet")
            table = pq.ParquetFile(pa.BufferReader(file.read(entry))).read(use_threads=False)
            dtypes = _NULLABLE_TYPES if name in ("instances", RESOURCES) else {}
            tables[name] = table.to_pandas(types_mapper=dtypes.get, use_threads=False)
    migrate(version, manifest, tables)
    return manifest, tables


def _decode(manifest: Manifest, tables: Tables, path: Path) -> Contents:
    """Take the required parts out of the manifest and the tables. What is left are the extras."""
    name = manifest.pop("name")
    instances = tables.pop("instances").set_index("id")
    registrations = _with_ids(_take_table(tables, "registrations"), instances.index)
    skipped = _take_table(tables, "skipped")
    if RESOURCES in tables:
        tables[RESOURCES] = resources_frame(_with_ids(tables[RESOURCES], instances.index))

    vocabulary = _decode_vocabulary(manifest.pop("vocabulary"))
    classes = tuple(_decode_class(encoded, vocabulary) for encoded in manifest.pop("classes"))
    values = tuple(manifest.pop("values"))
    arguments = tables.pop("arguments").to_numpy()
    class_codes, codes = arguments[:, 0], np.ascontiguousarray(arguments[:, 1:])
    width = max((len(kernel_class.names) for kernel_class in classes), default=0)
    if codes.shape != (len(instances), width) or (class_codes >= len(classes)).any():
        raise ValueError("its tables do not agree")
    if (arguments < 0).any() or (codes >= len(values)).any():
        raise ValueError("an argument is not in its manifest")

    extras = manifest | tables
    _check_source(extras)
    inputs = (path.resolve(),)
    library = Library(instances.index, classes, class_codes, codes, values, extras, inputs)
    instances = with_all_columns(instances, library)
    dtypes = {column: "Int64" if kind is int else "category" for column, kind in COLUMNS.items()}
    # Parquet forgets that a column with no value at all was categorical.
    instances = with_dtypes(instances, dtypes)
    return Contents(name, instances, registrations, skipped, library)


def _take_table(tables: Tables, name: str) -> pd.DataFrame:
    frame, dtypes = tables.pop(name), _NULLABLE_DTYPES[name]
    if lacking := dtypes.keys() - set(frame.columns):
        raise ValueError(f"its {name} lack {', '.join(sorted(lacking))}")
    for column, dtype in dtypes.items():
        if dtype == "category":
            frame[column] = typed(frame[column], TEXT)
        elif dtype and frame[column].isna().any():
            frame[column] = frame[column].astype(dtype)
    return frame


def _decode_vocabulary(encoded: dict[str, Any]) -> Vocabulary:
    enums = {name: tuple(values) for name, values in encoded["enums"].items()}
    return Vocabulary(encoded["words"], encoded["aliases"], enums, encoded["headers"])


def _check_source(extras: dict[str, Any]) -> None:
    texts = list(extras.get(MACROS, {}).values())
    if HEADERS in extras:
        if MACROS not in extras:
            raise ValueError("it has headers, but no macros")
        texts += [*extras[HEADERS]["file"], *extras[HEADERS]["text"]]
    if not all(isinstance(text, str) and len(text) <= MAX_TEXT for text in texts):
        raise ValueError("its source is not text of the size of a header")
