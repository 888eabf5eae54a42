"""How much slower than another a time may be and still count as equal."""

from numbers import Real

from ck_explorer.io.errors import InputError, quoted

#: Lets 1.05 be within 5% of 1, which binary fractions alone would not.
ROUNDING = 1e-12


def in_range(value: object, name: str, most: float, valid: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or value < 0 or not value <= most:
        raise InputError(f"{name} is {quoted(value)}; it must be {valid}.")
    return float(value)


def checked_tolerance(value: object) -> float:
    return in_range(value, "tolerance", 1, "a fraction from 0 to 1, such as 0.05 for 5%")
