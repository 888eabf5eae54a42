"""Numbers and places in sentences."""

from numbers import Integral


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(share: float) -> str:
    return f"{100 * share:.3g}%" if share < 9.99 else f"{share:,.0%}"


def file_and_line(file: str, line: object) -> str:
    """A binary has no line."""
    return f"{file}:{line}" if isinstance(line, Integral) else file
