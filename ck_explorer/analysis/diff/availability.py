"""The instances of both catalogues that users gain or lose through CMake or a factory."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ck_explorer.catalog.availability import source_rows
from ck_explorer.catalog.catalog import Catalog, registration_rows
from ck_explorer.io.wording import counted

KINDS = ("lost", "gained", "registration")


class _Registration(NamedTuple):
    file: str
    function: str
    #: These three list architectures, with commas between them.
    devices: str
    built_for: str
    built_by_default: str
    offered: bool

    @property
    def file_name(self) -> str:
        return self.file.rpartition("/")[2]

    @property
    def registered_on(self) -> set[str]:
        return set(self.devices.split(",")) - {""}

    @property
    def built_on(self) -> set[str]:
        return set(self.built_by_default.split(",")) - {""}

    @property
    def available_on(self) -> set[str]:
        return self.registered_on & self.built_on if self.offered else set()


#: All the registrations of one instance.
_Registrations = tuple[_Registration, ...]


def states_its_build(catalog: Catalog) -> bool:
    """Tell whether the scan knows the factories and CMake's lists. A binary's does not."""
    return (
        not catalog.registrations[["offered", "function", "built_by_default"]].isna().any(axis=None)
    )


def availability_changes(old: Catalog, new: Catalog, new_id: Mapping[str, str]) -> pd.DataFrame:
    """Return the instances whose registrations differ. `new_id` maps the ids of `old`."""
    rows = []
    if states_its_build(old) and states_its_build(new):
        differs = _digests(old, new_id.keys()) != _digests(new, new_id.values())
        changed = dict(compress(new_id.items(), differs))
        before, after = _by_id(old, changed.keys()), _by_id(new, changed.values())
        # The instances of one list share their registrations.
        describe = cache(_change)
        rows = [
            (old_key, new_key, *describe(before[old_key], after[new_key]))
            for old_key, new_key in changed.items()
            if before[old_key] != after[new_key]
        ]
    frame = pd.DataFrame(rows, columns=["id", "new_id", "kind", "change"], dtype="string")
    frame = frame.astype({"kind": pd.CategoricalDtype(list(KINDS))})
    frame = frame.join(source_rows(new), on="new_id")
    return frame.sort_values(["kind", "file", "line"], kind="stable", ignore_index=True)


def _digests(catalog: Catalog, ids: Iterable[str]) -> NDArray[np.uint64]:
    """Return for each id one number, which is equal for equal registrations in any order."""
    registrations = catalog.registrations[list(_Registration._fields)]
    hashes = pd.util.hash_pandas_object(registrations, index=False).to_numpy()
    sums = np.zeros(len(catalog), dtype=np.uint64)
    np.add.at(sums, registration_rows(catalog), hashes)
    return sums[catalog.instances.index.get_indexer(pd.Index(list(ids)))]


def _by_id(catalog: Catalog, ids: Iterable[str]) -> dict[str, _Registrations]:
    wanted = catalog.instances.index.get_indexer(pd.Index(list(ids), dtype=str))
    rows = catalog.registrations[np.isin(registration_rows(catalog), wanted)]
    columns = [rows[name].tolist() for name in ("id", *_Registration._fields)]
    found = defaultdict(list)
    for key, *fields in zip(*columns, strict=True):
        found[key].append(_Registration(*fields))
    return {key: tuple(sorted(own)) for key, own in found.items()}


def _change(before: _Registrations, after: _Registrations) -> tuple[str, str]:
    """Return the kind of change and its cause."""
    had = {arch for each in before for arch in each.available_on}
    has = {arch for each in after for arch in each.available_on}
    if had == has:
        return "registration", _other_registration(before, after)

    def where(archs: set[str]) -> str:
        return "" if archs == had | has else f" on {', '.join(sorted(archs))}"

    lost, gained = had - has, has - had
    causes = []
    if lost:
        causes.append(f"no longer available{where(lost)}: {_obstacle(after, before, lost)}")
    if gained:
        causes.append(f"now available{where(gained)}; before, {_obstacle(before, after, gained)}")
    return "lost" if lost else "gained", "; ".join(causes)


def _obstacle(lacking: _Registrations, having: _Registrations, archs: set[str]) -> str:
    """Say what keeps one side's registrations from the architectures that the other side has."""
    serving = {(each.file, each.function) for each in having if each.available_on & archs}
    counterparts = [each for each in lacking if (each.file, each.function) in serving]
    if not counterparts:
        _, function = min(serving)
        return f"not registered by {function}"
    registration = counterparts[0]
    if not registration.registered_on & archs:
        return f"{registration.function} does not register it"
    if not registration.built_on & archs:
        if archs & set(registration.built_for.split(",")):
            return f"CMake builds {registration.file_name} only with an option"
        return f"CMake does not build {registration.file_name}"
    return f"no factory calls {registration.function}"


def _other_registration(before: _Registrations, after: _Registrations) -> str:
    """Say what changed for an instance that is as available as it was."""
    old_places = {f"{each.function} in {each.file_name}" for each in before}
    new_places = {f"{each.function} in {each.file_name}" for each in after}
    causes = []
    if gone := old_places - new_places:
        causes.append(f"no longer registered by {', '.join(sorted(gone))}")
    if come := new_places - old_places:
        causes.append(f"now registered by {', '.join(sorted(come))}")
    if causes:
        return "; ".join(causes)
    if len(before) != len(after):
        return f"registered {counted(len(after), 'time')}, not {len(before):,}"
    changed = next((each for each in after if each not in before), after[0])
    return f"{changed.function} has another folder, CMake line, factory call or device test"
