"""CK's `Sequence<...>` as a value."""

from functools import lru_cache


class Seq(str):
    """A template argument that is a sequence, such as a thread cluster.

    It is also its own short spelling, which ids, saved files and instance strings are made from.

    >>> cluster = Seq.of(4, 64, 1)
    >>> cluster, cluster.lengths
    ('Seq(4,64,1)', (4, 64, 1))
    """

    __slots__ = ()

    @classmethod
    def of(cls, *lengths: int) -> "Seq":
        """Make the sequence of these numbers."""
        return cls(f"Seq({','.join(map(str, lengths))})")

    @property
    def lengths(self) -> tuple[int, ...] | None:
        """The numbers of the sequence, or None if one of its entries is no whole number."""
        return _lengths(self)


@lru_cache(maxsize=4096)
def _lengths(spelling: str) -> tuple[int, ...] | None:
    inside = spelling.removeprefix("Seq(").removesuffix(")")
    try:
        return tuple(int(entry) for entry in inside.split(",") if entry)
    except ValueError:
        return None
