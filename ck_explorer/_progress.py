"""What a job says on standard error while it runs."""

import sys
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

_T = TypeVar("_T")
_QUIET_SECONDS = 1.0
_SECONDS_BETWEEN = 0.5


@contextmanager
def plain_warnings() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.showwarning = lambda text, *_, **__: print(f"warning: {text}", file=sys.stderr)
        yield


def progress(items: Sequence[_T], label: str, unit: str = "") -> Iterator[_T]:
    """A short job shows none. With no `unit`, it shows a percentage."""

    def show(done: int, end: str) -> None:
        text = f"{done:,} of {len(items):,} {unit}" if unit else f"{done / len(items):.0%}"
        print(f"\r{label}: {text}", end=end, file=sys.stderr, flush=True)

    due, shown = time.monotonic() + _QUIET_SECONDS, False
    for done, item in enumerate(items):
        if time.monotonic() > due:
            due, shown = time.monotonic() + _SECONDS_BETWEEN, True
            show(done, "")
        yield item
    if shown:
        show(len(items), "\n")
