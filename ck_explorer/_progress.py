"""Progress of a long job, on standard error. A short job shows none."""

import sys
import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

_T = TypeVar("_T")
_QUIET_SECONDS = 1.0
_SECONDS_BETWEEN = 0.5


def progress(items: Sequence[_T], label: str, unit: str) -> Iterator[_T]:
    due, shown = time.monotonic() + _QUIET_SECONDS, False
    for done, item in enumerate(items):
        if time.monotonic() > due:
            due, shown = time.monotonic() + _SECONDS_BETWEEN, True
            print(
                f"\r{label}: {done:,} of {len(items):,} {unit}", end="", file=sys.stderr, flush=True
            )
        yield item
    if shown:
        print(f"\r{label}: {len(items):,} of {len(items):,} {unit}", file=sys.stderr, flush=True)
