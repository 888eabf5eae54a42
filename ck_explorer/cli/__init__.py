"""The command `ck-explorer`. It parses, delegates and prints."""

import os
import sys
from collections.abc import Sequence

from ck_explorer._progress import plain_warnings
from ck_explorer.cli.parser import parse
from ck_explorer.model.errors import InputError

BAD_INPUT = 2
INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    options = parse(arguments)
    # Imported this late so that help needs no pandas.
    from ck_explorer.cli import commands

    try:
        with plain_warnings():
            result = commands.run(options)
        print(result.written(options.format).rstrip("\n"), flush=True)
    except InputError as error:
        print(f"ck-explorer {options.command}: {error}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    return int(result.found)
