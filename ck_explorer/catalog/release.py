"""The ROCm and MIOpen releases that a catalogue stands for."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, Self


@dataclass(frozen=True)
class Release:
    """The versions of one release. Each is a dotted number, or None where it is not known."""

    rocm: str | None = None
    miopen: str | None = None
    #: The bundled catalogue that lent its classes to binaries that came without headers.
    borrowed_from: str | None = None
    #: The folder name of the CK whose headers were read for a scan of aiter.
    ck: str | None = None

    @classmethod
    def from_extras(cls, extras: Mapping[str, Any]) -> Self:
        saved = extras.get("release", {})
        return cls(*(saved.get(each.name) for each in fields(cls)))

    def as_extras(self) -> dict[str, Any]:
        known = {name: value for name, value in asdict(self).items() if value}
        return {"release": known} if known else {}

    @property
    def miopen_version(self) -> tuple[int, ...] | None:
        return tuple(map(int, self.miopen.split("."))) if self.miopen else None

    def __str__(self) -> str:
        """List what is known, which may be nothing.

        >>> str(Release("6.3", "3.3.0"))
        'ROCm 6.3, MIOpen 3.3.0'
        """
        labelled = {
            "ROCm": self.rocm,
            "MIOpen": self.miopen,
            "classes borrowed from": self.borrowed_from,
            "on the headers of": self.ck,
        }
        return ", ".join(f"{label} {value}" for label, value in labelled.items() if value)


MIOPEN_OF_ROCM = {
    "6.1": "3.1.0",
    "6.2": "3.2.0",
    "6.3": "3.3.0",
    "6.4": "3.4.0",
    "7.0": "3.5.0",
    "7.1": "3.5.1",
    "7.2": "3.5.1",
    "7.14": "3.5.2",
    "10.0": "3.6.0",
}
#: The first tree is six days newer than the CK of its release, and the second is from just after.
BUNDLED_RELEASES = {"2024-10": Release("6.3", "3.3.0"), "2026-05": Release("7.2", "3.5.1")}
