"""Numbers and places in sentences."""

from numbers import Integral


def counted(number: int, noun: str) -> str:
    """Write `1 row` or `1,200 rows`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(share: float) -> str:
    """Write a share with three digits, and never with an exponent for a large one."""
    return f"{100 * share:.3g}%" if share < 9.99 else f"{share:,.0%}"


def file_and_line(file: str, line: object) -> str:
    """Write `file:line`, or only the file for a binary, which has no lines."""
    return f"{file}:{line}" if isinstance(line, Integral) else file
