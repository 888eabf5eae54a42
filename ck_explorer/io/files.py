"""Users' paths, and writing a file so that a failure loses nothing."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from ck_explorer.io.errors import InputError, quoted

if sys.platform != "win32":
    import fcntl

PathLike = str | os.PathLike[str]
_LONGEST_PATH, _LONGEST_NAME = 4095, 255


def given_path(value: object, valid: str) -> Path:
    """Return a user's path with `~` expanded. If it is none, the error ends with `valid`."""
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if isinstance(text, str) and text.strip() and "\0" not in text and "\n" not in text:
        path = Path(os.path.expanduser(text))  # noqa: PTH111 (Path's raises for an unknown user)
        sizes = [len(part.encode(errors="replace")) for part in path.parts]
        if sum(sizes) + len(sizes) <= _LONGEST_PATH and max(sizes, default=0) <= _LONGEST_NAME:
            return path
    raise InputError(f"{quoted(value)} is not a path. {valid}")


def _lock(descriptor: int, wait: bool) -> bool:
    """Lock a file, or return False if another process has. A lock ends with its process."""
    try:
        if sys.platform != "win32":
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except BlockingIOError:
        return False
    except OSError:
        pass  # Some network file systems have no locks.
    return True


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Wait until no other process is in this block for the same folder."""
    if sys.platform == "win32":
        yield
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        _lock(descriptor, wait=True)
        yield
    finally:
        # A process that was forked meanwhile would keep the lock after we close.
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)


def _clear_drafts(folder: Path) -> None:
    """Remove the drafts that a killed process left. A living writer holds a lock on its draft."""
    for draft in folder.glob(f".{'[0-9a-f]' * 32}.draft"):
        with suppress(OSError):
            with draft.open("ab") as file:
                abandoned = _lock(file.fileno(), wait=False)
            if abandoned:
                draft.unlink()


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a hidden draft beside `path`, which replaces it only if the block ends well."""
    target = given_path(path, "Give the file to write.").resolve()
    draft = target.parent / f".{uuid4().hex}.draft"
    try:
        exists = target.exists()
        if exists and not target.is_file():
            cause = "Is a directory" if target.is_dir() else "It is not a regular file"
            raise InputError(f"Cannot write {path}: {cause}.")
        _clear_drafts(target.parent)
        draft.touch(0o600 if exists else 0o666)
        with draft.open("ab") as held:
            _lock(held.fileno(), wait=True)
            yield draft
            os.fsync(held.fileno())
            if exists:
                shutil.copymode(target, draft)
            if sys.platform == "win32":
                held.close()  # There an open file cannot be renamed.
            draft.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            draft.unlink()
