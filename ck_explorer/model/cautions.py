"""Facts about a problem that limit what CK's checks can tell of it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LargeTensor:
    """A tensor has more than 2^31 elements, so a kernel that CK accepts may still be wrong."""

    elements: int


@dataclass(frozen=True)
class MixedTypes:
    """The tensors have different data types, and MIOpen runs no CK kernel on such a problem."""

    types: tuple[str, ...]


@dataclass(frozen=True)
class StrideDropped:
    """The output is one pixel, so MIOpen asks CK about the same problem with stride 1."""


Caution = LargeTensor | MixedTypes | StrideDropped
