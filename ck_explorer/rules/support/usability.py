"""Whether an instance runs: the one place that decides it.

CK's `IsSupportedArgument` is only the first of four conditions. An instance runs a problem if CK
accepts the problem, a default build for the GPU has the instance, the instance compiles, and its
kernel has a body there. The last three do not depend on the problem, and this module finds them.
Each condition is true, false or unknown, and they combine as pandas' nullable booleans do.
"""

from itertools import compress
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ck_explorer.catalog.availability import (
    availability,
    is_registered,
    needed_options,
    scanned_as,
)
from ck_explorer.catalog.build_groups import is_modelled
from ck_explorer.catalog.catalog import Catalog, is_binary_scan, library_of, subset
from ck_explorer.catalog.library import Library
from ck_explorer.model.gpus import Gpu, find_gpu
from ck_explorer.reflect.lds import has_empty_kernel
from ck_explorer.rules.lint.blockers import Blocker, blockers
from ck_explorer.rules.lint.rules import ERROR, RULES
from ck_explorer.rules.occupancy import derived_lds
from ck_explorer.rules.support.checks import Ints, Mask, Texts
from ck_explorer.rules.support.evaluation import (
    OTHER_SIGNATURE,
    PASSES,
    Codes,
    is_refusal,
    is_unknown,
)
from ck_explorer.rules.support.status import Status, needing


class Obstacle(NamedTuple):
    """A status, with the reason for which the build keeps the instance from running, or may."""

    status: str
    reason: str


_NO_OBSTACLE = Obstacle("", "")
_LEAVE_KERNEL_EMPTY = {rule.name for rule in RULES if rule.is_final}


class Build:
    """A catalogue's default build for one architecture.

    Kernels are examined only when they are first asked about, since that needs lint.
    """

    def __init__(self, catalog: Catalog, arch: str) -> None:
        self.arch = arch
        self.available = availability(catalog, arch)
        #: The CMake option that would add an instance to the build, by the instance's row.
        self.options = needed_options(catalog, arch)
        # Whoever edits an instance compiles it too, so the library's build has no say in it.
        self.edited: Mask = ~is_registered(catalog)
        self.absent: Mask = ~self.edited & ~self.available.to_numpy(dtype=bool, na_value=True)
        self._unrecorded: Mask = self.available.isna().to_numpy()
        self._unrecorded_reason = _why_unrecorded(catalog, arch)
        self._examined = np.zeros(len(catalog), dtype=bool)
        self._absent_reason = f"CK does not build it for {arch}"
        if is_binary_scan(catalog):
            self._absent_reason = f"the library has no code for it on {arch}"
            # The library has the compiled code of these, which is better evidence than lint's.
            self._examined |= self.available.to_numpy(dtype=bool, na_value=False)
        self._is_faulty = np.zeros(len(catalog), dtype=bool)
        self._faults: dict[int, Obstacle] = {}

    def examine(self, catalog: Catalog, rows: Ints) -> None:
        """Look for faults in the kernels of these rows, unless that has been done."""
        is_new = np.zeros(len(catalog), dtype=bool)
        is_new[rows] = True
        new_rows = np.flatnonzero(is_new & ~self._examined)
        if not len(new_rows):
            return
        faults = _kernel_faults(catalog, self.arch, new_rows)
        for row, fault in zip(new_rows.tolist(), faults, strict=True):
            if fault:
                self._faults[row] = fault
                self._is_faulty[row] = True
        self._examined[new_rows] = True

    def usable(self, rows: Ints) -> pd.arrays.BooleanArray:
        """Tell whether the build has a working kernel, as far as the rows have been examined."""
        ruled_out = self.absent[rows] | self._is_faulty[rows]
        return pd.arrays.BooleanArray(~ruled_out, self._unrecorded[rows] & ~ruled_out)

    def obstacle(self, row: int) -> Obstacle:
        option = self.options.get(row)
        if row in self._faults and not self.absent[row]:
            return self._faults[row]
        if self.absent[row] and option is None:
            return Obstacle(Status.NOT_BUILT, self._absent_reason)
        if option is not None:
            reason = f"CK builds it for {self.arch} only with the CMake option {option}"
            return Obstacle(needing(option), reason)
        if self._unrecorded[row]:
            return Obstacle(Status.UNKNOWN, self._unrecorded_reason)
        return _NO_OBSTACLE

    def status(self, row: int, code: int, is_refused: bool) -> Obstacle:
        """Sum up an instance's build and CK's verdict on it. The reason is only the build's."""
        obstacle = self.obstacle(row)
        if code == OTHER_SIGNATURE:
            return Obstacle(Status.OTHER_SIGNATURE, "")
        if self.absent[row]:
            # An option is worth naming only for an instance that would then run.
            would_run = code == PASSES and row not in self._faults
            return obstacle if would_run else Obstacle(Status.NOT_BUILT, obstacle.reason)
        # Whoever edits an instance needs to know that it does not compile, whatever the problem.
        if is_refused and not (self.edited[row] and row in self._faults):
            return Obstacle(Status.REFUSED, "")
        if obstacle != _NO_OBSTACLE:
            return obstacle
        return Obstacle(Status.RUNS if code == PASSES else Status.UNKNOWN, "")

    def obstacles(self, rows: Ints) -> tuple[Texts, Texts]:
        """Return the status and the reason of each row's obstacle. They are empty for none."""
        distinct, places = np.unique(rows, return_inverse=True)
        found = [self.obstacle(row) for row in distinct.tolist()]
        statuses = np.array([str(each.status) for each in found], dtype=object)
        reasons = np.array([each.reason for each in found], dtype=object)
        return statuses[places], reasons[places]


_BUILDS: WeakKeyDictionary[Catalog, dict[str, Build]] = WeakKeyDictionary()
#: The kernels examined so far, by architecture and id. Filtered catalogues share their library's.
_FAULTS: WeakKeyDictionary[Library, dict[str, dict[str, Obstacle | None]]] = WeakKeyDictionary()


def build_of(catalog: Catalog, arch: str) -> Build:
    known = _BUILDS.setdefault(catalog, {})
    if arch not in known:
        known[arch] = Build(catalog, arch)
    return known[arch]


def builds(catalog: Catalog, gpu: str | Gpu, rows: ArrayLike) -> pd.DataFrame:
    """Tell for these rows of `catalog.instances` whether they can run any problem on the GPU.

    `usable` is missing where that is unknown. Unless it is True, `status` and `reason` say why.

    >>> import ck_explorer as ckx
    >>> catalog = ckx.load_catalog("2026-05")
    >>> row = catalog.instances.index.get_loc("8f160f26ecb2")
    >>> [builds(catalog, gpu, [row])["status"].item() for gpu in ("gfx942", "gfx1100")]
    ['', 'empty kernel']
    """
    build, chosen = build_of(catalog, find_gpu(gpu).arch), np.asarray(rows, dtype=np.int64)
    build.examine(catalog, chosen[~build.absent[chosen]])
    statuses, reasons = build.obstacles(chosen)
    return pd.DataFrame({"usable": build.usable(chosen), "status": statuses, "reason": reasons})


def decide_runs(catalog: Catalog, arch: str, rows: Ints, codes: Codes) -> pd.arrays.BooleanArray:
    """Tell whether each row runs, given the code of CK's verdict on it. Unknown is missing."""
    build, refused = build_of(catalog, arch), is_refusal(codes)
    build.examine(catalog, rows[~refused & ~build.absent[rows]])
    runs: pd.arrays.BooleanArray = pd.arrays.BooleanArray(~refused, is_unknown(codes))
    return runs & build.usable(rows)


def decide_statuses(catalog: Catalog, arch: str, rows: Ints, codes: Codes) -> list[Obstacle]:
    """Return each row's status, given the code of CK's verdict on it."""
    build, refused = build_of(catalog, arch), is_refusal(codes)
    may_be_built = ~build.absent[rows] | np.isin(rows, list(build.options))
    build.examine(catalog, rows[(may_be_built & ~refused) | build.edited[rows]])
    return list(map(build.status, rows.tolist(), codes.tolist(), refused.tolist()))


def _why_unrecorded(catalog: Catalog, arch: str) -> str:
    if scanned_as(catalog, arch) is None:
        return f"the catalogue does not record what a build for {arch} has"
    if is_binary_scan(catalog):
        return f"the scan found no device code that tells whether it is built for {arch}"
    return f"the scanned tree has no CMake file that tells whether it is built for {arch}"


def _kernel_faults(catalog: Catalog, arch: str, rows: Ints) -> list[Obstacle | None]:
    """Tell of each row whether it does not compile, or has a kernel that cannot work on the GPU."""
    known = _FAULTS.setdefault(library_of(catalog), {}).setdefault(arch, {})
    ids = catalog.instances.index[rows].tolist()
    is_new = np.zeros(len(catalog), dtype=bool)
    is_new[rows] = [instance_id not in known for instance_id in ids]
    if is_new.any():
        new = subset(catalog, is_new)
        faults = _empty_in_source(new, arch)
        for instance_id, blocker in blockers(new, arch).items():
            faults[instance_id] = Obstacle(_status_of(blocker), blocker.reason)
        known |= {each: faults.get(each) for each in new.instances.index.tolist()}
    return [known[instance_id] for instance_id in ids]


def _empty_in_source(catalog: Catalog, arch: str) -> dict[str, Obstacle]:
    """Find the kernels that the scanned source leaves empty. This holds for any revision."""
    library, ids = library_of(catalog), catalog.instances.index
    found: dict[str, Obstacle] = {}
    if not is_modelled(library.classes, arch):
        return found
    no_body = Obstacle(Status.EMPTY_KERNEL, f"CK's source gives its kernel no body on {arch}")
    without_lds = ids[[size is None for size in derived_lds(catalog, arch, ids)]]
    for kernel_class, own_ids, arguments in library.groups(without_lds):
        is_empty = has_empty_kernel(kernel_class, list(map(tuple, arguments.tolist())), arch)
        found |= dict.fromkeys(compress(own_ids, is_empty), no_body)
    return found


def _status_of(blocker: Blocker) -> Status:
    if blocker.severity == ERROR:
        return Status.DOES_NOT_COMPILE
    return Status.EMPTY_KERNEL if blocker.rule in _LEAVE_KERNEL_EMPTY else Status.UNUSABLE
