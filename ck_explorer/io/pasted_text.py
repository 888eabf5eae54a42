"""Text that a user either pastes or keeps in a file: a kernel's name, C++, or a command."""

import os
import re

from ck_explorer.io.errors import InputError
from ck_explorer.io.files import PathLike, given_path

#: This is above the limit on pasted text, so that users get the message about that limit.
MOST_CHARACTERS_READ = 20_000_000
#: A missing file is one word that has a folder or a text file's suffix, or a C++ file's name.
_FILE_NAME = re.compile(
    r"[^\s<>(),=]*[/\\][^\s<>(),=]*"
    r"|[^\s<>(),=]+\.(?:txt|log|sh|csv|json|out)"
    r"|[^\n<>(),=]+\.(?:cpp|hpp|cc|cxx|h|hip|cu|cuh|inc|in)"
)
_LONGEST_FILE_NAME = 4096


def resolve_text(given: PathLike) -> str:
    """Return pasted text as it is, or the content of the file that it names.

    >>> resolve_text("gemm m=8 n=8 k=8")
    'gemm m=8 n=8 k=8'
    """
    if isinstance(given, str) and not names_file(given):
        return given
    path = given_path(given, "Give a text file, or the text itself.")
    try:
        with path.open(encoding="utf-8-sig") as file:
            return file.read(MOST_CHARACTERS_READ)
    except FileNotFoundError:
        raise InputError(f"There is no such file: {os.fspath(given)}.") from None
    except OSError as error:
        raise InputError(f"Cannot read {os.fspath(given)}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"Cannot read {os.fspath(given)} as UTF-8 text: {error}.") from error


def names_file(text: str) -> bool:
    """Tell whether text is a file's name, be the file there or not, and no kernel or problem."""
    if len(text) > _LONGEST_FILE_NAME:
        return False
    # Unlike their kin in pathlib, these raise nothing for text that cannot be a path.
    is_present = os.path.isfile(os.path.expanduser(text))  # noqa: PTH111, PTH113
    return is_present or bool(_FILE_NAME.fullmatch(text))
