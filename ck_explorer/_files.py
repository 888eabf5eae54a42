"""Users' paths, and writing a file so that a failure loses nothing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from ck_explorer.model.errors import InputError, quoted

PathLike = str | os.PathLike[str]
_LONGEST_PATH, _LONGEST_NAME = 4095, 255


def given_path(value: object, valid: str) -> Path:
    """A path that the system can at least look for. `valid` says what to give instead."""
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if isinstance(text, str) and text.strip() and "\0" not in text and "\n" not in text:
        path = Path(os.path.expanduser(text))  # noqa: PTH111 (Path's raises for an unknown user)
        sizes = [len(part.encode(errors="replace")) for part in path.parts]
        if sum(sizes) + len(sizes) <= _LONGEST_PATH and max(sizes, default=0) <= _LONGEST_NAME:
            return path
    raise InputError(f"{quoted(value)} is not a path. {valid}")


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A hidden draft beside `path`, which takes its place once the block has ended well."""
    target = given_path(path, "Give the file to write.").resolve()
    draft = target.parent / f".{uuid4().hex}.draft"
    try:
        yield draft
        draft.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            draft.unlink()
