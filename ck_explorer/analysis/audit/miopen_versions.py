"""Which MIOpen wrote a perf-db, which one will read it, and the entries that each takes."""

import re
from collections.abc import Iterator

from ck_explorer.analysis.profiler_commands import backward_data_splits
from ck_explorer.catalog.catalog import Catalog, bundled_names, release_of
from ck_explorer.catalog.release import BUNDLED_RELEASES
from ck_explorer.model.problems import ConvProblem
from ck_explorer.timings.readers.perf_db import PerfDb

Version = tuple[int, ...]

#: The MIOpen from which a solver demands `+split_k`, and before which it refuses it. The others
#: never take it (`IsCKArgsSupported` in implicitgemm_ck_util.hpp).
_SUFFIX_FROM = {"GroupWrw": (3, 3, 0), "3DGroupWrw": (3, 4, 0), "GroupBwd": (3, 5, 0)}
_DIRECTIONS = {"forward": "Fwd", "backward_data": "Bwd", "backward_weight": "Wrw"}
#: The solvers whose instances are those of the key's own signature.
PLAIN_SOLVER = re.compile(r"ConvHipImplicitGemm((?:3D)?(Group)?(?:Fwd|Bwd|Wrw))Xdlops")


def dotted(version: Version) -> str:
    return ".".join(map(str, version))


def takes_suffix(version: Version | None, problem: ConvProblem, grouped: bool) -> bool | None:
    """None if that depends on the version, and it is not known."""
    solver = "3D" * (problem.spatial_dim == 3) + "Group" * grouped + _DIRECTIONS[problem.direction]
    if solver not in _SUFFIX_FROM:
        return False
    return None if version is None else version >= _SUFFIX_FROM[solver]


def is_bundled(catalog: Catalog) -> bool:
    name = catalog.name
    return name in bundled_names() and release_of(catalog) == BUNDLED_RELEASES.get(name)


def _named_version(database: PerfDb) -> Version | None:
    found = re.match(r"(\d{1,3})_(\d{1,3})_(\d{1,3})(?!\d)", database.name.version or "")
    return tuple(map(int, found.groups())) if found else None


def _implied_versions(database: PerfDb) -> Iterator[Version]:
    entries = database.entries
    # ROCm 7.0 brought the MI350 series, and TF32 came later still.
    if database.name.arch == "gfx950" or b"xTF32=" in database.data:
        yield 3, 5, 0
    for solver in entries["solver"][entries["split_k"].notna()].unique():
        if (found := PLAIN_SOLVER.fullmatch(solver)) and found[1] in _SUFFIX_FROM:
            yield _SUFFIX_FROM[found[1]]


def writer_version(database: PerfDb) -> Version | None:
    """The one in the file's name, or else the oldest that writes such entries."""
    return _named_version(database) or max(_implied_versions(database), default=None)


def reader_version(catalog: Catalog, database: PerfDb) -> Version | None:
    """The MIOpen that goes with the catalogue, or else the file's own, if its name states it.

    A CK with split-K in backward data goes with 3.5.0 at the least.
    """
    if stated := release_of(catalog).miopen_version:
        return stated
    least = _SUFFIX_FROM["GroupBwd"] if backward_data_splits(catalog) else None
    return max(filter(None, (least, _named_version(database))), default=None)
