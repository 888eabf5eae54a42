"""The one error that bad input causes."""

from collections.abc import Iterable
from difflib import get_close_matches

_MOST_LISTED = 40
_MOST_QUOTED = 120


class InputError(ValueError):
    """Bad input. The message names the cause and what would be valid.

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> ckx.GemmProblem(0, 8, 8)
    Traceback (most recent call last):
    ck_explorer.io.errors.InputError: m is 0; it must be a whole number from 1 to 2**40.
    """


def quoted(value: object) -> str:
    """Quote a user's value for a message, and cut it short if it is long."""
    text = repr(value)
    return text if len(text) <= _MOST_QUOTED else text[:_MOST_QUOTED] + "..."


def unknown(what: str, value: object, valid: Iterable[object]) -> InputError:
    """Return the error for a value that is not among the valid ones.

    >>> str(unknown("scheduler", "interwav", ["Interwave", "Default"]))
    "Unknown scheduler 'interwav'. Did you mean Interwave? Valid: Interwave, Default."
    """
    choices = {str(choice).lower(): str(choice) for choice in valid}
    near = get_close_matches(str(value)[:_MOST_QUOTED].lower(), choices, n=1)
    hint = f" Did you mean {choices[near[0]]}?" if near else ""
    listed = ", ".join(list(choices.values())[:_MOST_LISTED]) or "none"
    if len(choices) > _MOST_LISTED:
        listed += f" and {len(choices) - _MOST_LISTED} more"
    return InputError(f"Unknown {what} {quoted(value)}.{hint} Valid: {listed}.")
