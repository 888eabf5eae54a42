"""A change that makes a problem or an instance pass the checks that it fails."""

from collections.abc import Mapping
from dataclasses import dataclass

#: A size, a template argument, or one size for each spatial dimension.
FixValue = int | bool | str | tuple[int, ...]


@dataclass(frozen=True)
class Fix:
    """New values, by the names of a problem's fields or of an instance's template parameters.

    A fix prints as the keyword arguments that apply it.

    >>> print(Fix({"k": 128, "split_k": 1}))
    k=128, split_k=1
    >>> print(Fix({"BlkGemmPipelineVer": "v3"}))
    BlkGemmPipelineVer='v3'
    """

    changes: Mapping[str, FixValue]

    def __hash__(self) -> int:
        return hash(frozenset(self.changes.items()))

    def __str__(self) -> str:
        return ", ".join(f"{name}={value!r}" for name, value in self.changes.items())
