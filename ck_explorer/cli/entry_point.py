"""From the command line to printed output and an exit status."""

import io
import os
import sys
from collections.abc import Sequence

from ck_explorer.cli.parser import parse
from ck_explorer.io.errors import InputError, quoted
from ck_explorer.io.warning import plain_warnings

# Python's own status for an exception is 1, which here means a finding.
NO_RESULT = 2
INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    options = parse(arguments)
    try:
        # Imported this late so that help needs no pandas.
        from ck_explorer.cli import commands

        with plain_warnings():
            result = commands.run(options)
        _print(result.written(options.format).rstrip("\n"))
    except KeyboardInterrupt:
        return INTERRUPTED
    except Exception as error:
        known = isinstance(error, InputError | OSError)
        message = error if known else f"This is a fault of ck-explorer: {quoted(error)}"
        print(f"ck-explorer {options.command}: {message}", file=sys.stderr)
        return NO_RESULT
    return int(result.found)


def _print(text: str) -> None:
    try:
        print(text, flush=True)
    except OSError as error:
        # Python would try again at exit, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        # A reader such as `head` may have had enough.
        if not isinstance(error, BrokenPipeError):
            raise InputError(f"Cannot write the output: {error.strerror}.") from error
