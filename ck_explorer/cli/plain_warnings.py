"""Warnings as one plain line each, without the place in our code that raised them."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager


def _show(message: Warning | str, *_: object, **__: object) -> None:
    print(f"warning: {message}", file=sys.stderr)


@contextmanager
def plain_warnings() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.showwarning = _show
        yield
