"""What the file name of a MIOpen database states, as in `gfx942130.HIP.3_6_0_f18b55d.ufdb.txt`."""

import re
from dataclasses import astuple, dataclass
from pathlib import PurePath

_GPU = re.compile(
    r"(?P<arch>gfx(?:9[0-9a-f]{2}|1\d{3}))"
    r"(?:_(?P<decimal>\d{1,3})|(?P<hex>[0-9a-f]{2,3}))?(?=[._ ])"
)
_STAMP = re.compile(r"\.(?:hip|ocl)\.(.+)\.uf?db")
_NUMBERS_AND_BUILD = re.compile(r"(\d{1,4}(?:_\d{1,4}){1,2})(?:_(.*))?")


@dataclass(frozen=True)
class FileName:
    """Each field is None where the name does not state it, as after a file was renamed."""

    arch: str | None
    cus: int | None
    #: A user database is stamped with the MIOpen that wrote it, such as `3_6_0_f18b55d`.
    version: str | None
    #: This is True for a user database, and False for a system database.
    user: bool | None

    @classmethod
    def of(cls, path: PurePath) -> "FileName":
        name = path.name.lower()
        user = None
        if re.search(r"\.uf?db", name):
            user = True
        elif re.search(r"\.f?db", name):
            user = False
        arch = cus = None
        if gpu := _GPU.search(name):
            arch = gpu["arch"]
            if gpu["hex"]:
                cus = int(gpu["hex"], 16)
            elif gpu["decimal"]:
                cus = int(gpu["decimal"])
                if arch.startswith("gfx1"):
                    cus *= 2  # On RDNA, MIOpen counts pairs of CUs.
        stamp = _STAMP.search(name)
        return cls(arch, cus, stamp[1] if stamp else None, user)

    def version_and_build(self) -> tuple[str | None, str | None]:
        """Split the stamp. One version number covers many builds.

        >>> FileName.of(PurePath("gfx942130.HIP.3_6_0_f18b55d.ufdb.txt")).version_and_build()
        ('3.6.0', 'f18b55d')
        """
        found = _NUMBERS_AND_BUILD.fullmatch(self.version or "")
        if not found:
            return None, self.version
        return found[1].replace("_", "."), found[2] or None

    def agrees(self, other: "FileName") -> bool:
        """Tell whether nothing that both names state differs."""
        pairs = zip(astuple(self), astuple(other), strict=True)
        return all(ours is None or theirs is None or ours == theirs for ours, theirs in pairs)
