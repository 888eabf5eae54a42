"""The timing files under a user's paths, each with its reader, and MIOpen's databases in pairs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ck_explorer.formats.miopen_files import FileName
from ck_explorer.io.delimited import near_miss
from ck_explorer.io.errors import InputError
from ck_explorer.io.listing import ListedFile, list_files
from ck_explorer.io.source import Source
from ck_explorer.timings import storage
from ck_explorer.timings.readers import perf_db
from ck_explorer.timings.readers.registry import DATABASE, KNOWN, READERS, Reader, reader_of

_MOST_LISTED = 5


@dataclass(frozen=True)
class Job:
    """What is read at once: one file, a find-db and then its perf-db, or a data set's part."""

    #: A data set's part needs no reader.
    reader: Reader | None
    files: tuple[ListedFile, ...]

    @property
    def path(self) -> Path:
        return self.files[0].path

    @property
    def label(self) -> str:
        return self.files[0].label

    def sources(self) -> list[Source]:
        return [_source(file) for file in self.files]


@dataclass
class Inputs:
    jobs: list[Job] = field(default_factory=list)
    errors: dict[Path, InputError] = field(default_factory=dict)
    #: Each file of no known format, with what it is where that can be told.
    unknown: list[str] = field(default_factory=list)
    #: A data set is an input even if it is still empty.
    data_sets: set[Path] = field(default_factory=set)


def _source(file: ListedFile) -> Source:
    return Source(file.path, label=file.label)


def _with_data_sets_opened(files: Iterable[ListedFile], inputs: Inputs) -> list[ListedFile]:
    """Replace each data set's manifest with its parts, and pass over other files beside them."""
    opened: dict[Path, ListedFile] = {}
    for file in files:
        folder = file.path.parent
        if file.path.name == storage.MANIFEST and file.path.is_file():
            try:
                parts = storage.parts(folder)
            except InputError as error:
                inputs.errors[folder] = error
                continue
            inputs.data_sets.add(folder)
            for part in parts:
                label = str(Path(file.label).with_name(part.name))
                opened.setdefault(part.resolve(), ListedFile(part, label, named=False))
        elif file.named or storage.is_part(file.path) or folder not in inputs.data_sets:
            opened.setdefault(file.path.resolve(), file)
    return [file for file in opened.values() if file.path.parent not in inputs.errors]


def _without_copies(perf_dbs: Sequence[ListedFile]) -> list[ListedFile]:
    """Leave out a perf-db's copy in the same folder, such as its `.gz`, which would pair too."""
    kept: list[ListedFile] = []
    for file in perf_dbs:
        place = file.path.parent, FileName.of(file.path)
        beside = [other for other in kept if (other.path.parent, FileName.of(other.path)) == place]
        if not any(_source(file).has_same_content(_source(other)) for other in beside):
            kept.append(file)
    return kept


def _partners(file: ListedFile, others: Sequence[ListedFile]) -> list[ListedFile]:
    """List the databases whose names fit this one's: those in its folder, if there are any."""
    name = FileName.of(file.path)
    fitting = [other for other in others if name.agrees(FileName.of(other.path))]
    return [other for other in fitting if other.path.parent == file.path.parent] or fitting


def _pair(find_dbs: Sequence[ListedFile], perf_dbs: Sequence[ListedFile], inputs: Inputs) -> None:
    """Make a job of each find-db, with its perf-db if that is there."""
    perf_dbs = _without_copies(perf_dbs)
    paired: set[ListedFile] = set()
    for file in find_dbs:
        partners = _partners(file, perf_dbs)
        if len(partners) > 1:
            paired.update(partners)
            listed = ", ".join(partner.label for partner in partners)
            inputs.errors[file.path] = InputError(
                f"{file.label} could pair with any of {listed}. Give one perf-db."
            )
        elif partners and file in _partners(partners[0], find_dbs):
            paired.update(partners)
            inputs.jobs.append(Job(DATABASE, (file, partners[0])))
        else:
            inputs.jobs.append(Job(DATABASE, (file,)))
    for file in perf_dbs:
        if file not in paired:
            message = (
                f"{file.label} is a perf-db, which names instances but has no times. Give its "
                "find-db too (.fdb.txt or .ufdb.txt), of the same GPU and version, or their folder."
            )
            if find_dbs:
                message += f" It does not pair with {_listed([each.label for each in find_dbs])}."
            inputs.errors[file.path] = InputError(message)


def find_inputs(paths: Iterable[object]) -> Inputs:
    """Find what there is to read.

    A file of unknown format is an error if it was named, and is passed over in a folder or glob.
    """
    listing = list_files(paths)
    inputs = Inputs(errors=listing.errors)
    files = _with_data_sets_opened(listing.files, inputs)
    find_dbs: list[ListedFile] = []
    perf_dbs: list[ListedFile] = []
    for file in files:
        if storage.is_part(file.path):
            inputs.jobs.append(Job(None, (file,)))
            continue
        source = _source(file)
        try:
            reader = reader_of(source) if file.path.is_file() else None
        except InputError as error:
            inputs.errors[file.path] = error
            continue
        if reader is DATABASE and perf_db.recognises(source.head):
            perf_dbs.append(file)
        elif reader is DATABASE:
            find_dbs.append(file)
        elif reader:
            inputs.jobs.append(Job(reader, (file,)))
        elif file.named:
            inputs.errors[file.path] = unknown_format([_described(source)])
        else:
            inputs.unknown.append(_described(source))
    _pair(find_dbs, perf_dbs, inputs)
    order = {file: at for at, file in enumerate(files)}
    inputs.jobs.sort(key=lambda job: order[job.files[0]])
    return inputs


def holds_timings(path: object) -> bool:
    """Tell by content whether a file, folder or glob has anything that `read_timings` reads."""
    inputs = find_inputs([path])
    return bool(inputs.jobs or inputs.data_sets)


def _described(source: Source) -> str:
    if source.path.is_file():
        cause = source.unreadable_as or near_miss(source, (reader.columns for reader in READERS))
        if cause:
            return f"{source.name} ({cause})"
    return source.name


def _listed(names: Sequence[str]) -> str:
    text = ", ".join(names[:_MOST_LISTED])
    if len(names) > _MOST_LISTED:
        text += f" and {len(names) - _MOST_LISTED:,} more"
    return text


def passed_over(names: Sequence[str]) -> list[str]:
    """Return the note about files of no known format, if there are any."""
    return [f"Passed over, as no timings of a known format: {_listed(names)}."] if names else []


def unknown_format(names: Sequence[str]) -> InputError:
    return InputError(
        f"No timings of a known format are in {_listed(names)}. Known: {KNOWN}. Text must be "
        "UTF-8, plain or compressed as .gz or .bz2."
    )
