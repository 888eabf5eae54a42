"""Warnings about a user's input, which a notebook shows as one plain line."""

import inspect
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr
from typing import TextIO

_MOST_NOTES = 40


def in_notebook() -> bool:
    return type(sys.stdout).__module__.startswith("ipykernel")


def warn(text: str) -> None:
    """Raise a `UserWarning` at the line of the user's own code that led to it."""
    if in_notebook():
        with plain_warnings():
            warnings.warn(text, stacklevel=_users_stack_level())
    else:
        warnings.warn(text, stacklevel=_users_stack_level())


def warn_of(notes: Sequence[str]) -> None:
    """Raise one warning with a line for each note, if there are any."""
    lines = list(notes[:_MOST_NOTES])
    if len(notes) > _MOST_NOTES:
        lines.append(f"And {len(notes) - _MOST_NOTES:,} more.")
    if lines:
        warn("\n".join(lines))


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Print warnings without a file and source line. Filters and recorders work as ever."""
    # A notebook paints standard error red.
    stream: TextIO = sys.stdout if in_notebook() else sys.stderr
    original = warnings.formatwarning
    warnings.formatwarning = _plain_line
    try:
        with redirect_stderr(stream):
            yield
    finally:
        warnings.formatwarning = original


def _plain_line(message: Warning | str, *_: object, **__: object) -> str:
    return f"Warning: {message}\n"


def _users_stack_level() -> int:
    """Count the frames from `warn` up to the first that is not of this package."""
    level = 0
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith("ck_explorer."):
        level += 1
        frame = frame.f_back
    return level
