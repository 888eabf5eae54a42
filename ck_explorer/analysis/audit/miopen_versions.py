"""Which MIOpen wrote a perf-db, which one will read it, and the entries that each takes."""

import re

from ck_explorer.analysis.profiler_commands import backward_data_splits
from ck_explorer.catalog.catalog import Catalog, release_of
from ck_explorer.model.problems import ConvProblem
from ck_explorer.timings.readers.perf_db import PerfDb

Version = tuple[int, ...]

#: The MIOpen from which a solver demands `+split_k`, and before which it refuses it. The others
#: never take it (`IsCKArgsSupported` in implicitgemm_ck_util.hpp).
_SUFFIX_FROM = {"GroupWrw": (3, 3, 0), "3DGroupWrw": (3, 4, 0), "GroupBwd": (3, 5, 0)}
#: ROCm 7.0 brought this MIOpen, and with it the MI350 series. TF32 came later still.
ROCM_7 = (3, 5, 0)
#: During this version MIOpen began to refuse large tensors to any kernel without `Large_Tensor` in
#: its name (`RequiresLargeTensorCKInstance` in the same header): first backward weight with more
#: than INT_MAX elements, and from September 2026 every direction with more than INT_MAX bytes.
LARGE_TENSOR_FROM = (3, 6, 0)
_DIRECTIONS = {"forward": "Fwd", "backward_data": "Bwd", "backward_weight": "Wrw"}
#: The solvers whose instances are those of the key's own signature.
PLAIN_SOLVER = re.compile(
    r"ConvHipImplicitGemm(?P<kind>(?:3D)?(?P<grouped>Group)?(?:Fwd|Bwd|Wrw))Xdlops"
)


def dotted(version: Version) -> str:
    return ".".join(map(str, version))


def takes_suffix(version: Version | None, problem: ConvProblem, grouped: bool) -> bool | None:
    """Tell whether the solver wants `+split_k` after a name. None means that it is unknown."""
    if not grouped:
        return False
    solver = "3DGroup" if problem.spatial_dim == 3 else "Group"
    solver += _DIRECTIONS[problem.direction]
    if solver not in _SUFFIX_FROM:
        return False
    if version is None:
        return None
    return version >= _SUFFIX_FROM[solver]


def named_version(database: PerfDb) -> Version | None:
    """Return the version in the file's name, which a system database does not have."""
    found = re.match(r"(\d{1,3})_(\d{1,3})_(\d{1,3})(?!\d)", database.name.version or "")
    return tuple(map(int, found.groups())) if found else None


def implied_version(database: PerfDb) -> Version | None:
    """Return the oldest version that writes entries such as these."""
    versions: list[Version] = []
    if database.name.arch == "gfx950" or b"xTF32=" in database.data:
        versions.append(ROCM_7)
    entries = database.entries
    for solver in entries["solver"][entries["split_k"].notna()].unique():
        found = PLAIN_SOLVER.fullmatch(solver)
        if found and found["kind"] in _SUFFIX_FROM:
            versions.append(_SUFFIX_FROM[found["kind"]])
    return max(versions, default=None)


def reader_version(catalog: Catalog, database: PerfDb) -> Version | None:
    """Return the MIOpen that goes with the catalogue, or else the one in the file's name.

    A CK with split-K in backward data goes with 3.5.0 at the least.
    """
    if stated := release_of(catalog).miopen_version:
        return stated
    versions: list[Version] = []
    if backward_data_splits(catalog):
        versions.append(_SUFFIX_FROM["GroupBwd"])
    if named := named_version(database):
        versions.append(named)
    return max(versions, default=None)
