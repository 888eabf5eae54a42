"""A scan of one git revision, `path@rev`, which leaves the repository and its work tree alone."""

import re
import subprocess
import tarfile
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from ck_explorer.catalog.catalog import Catalog
from ck_explorer.io.errors import InputError, quoted
from ck_explorer.scanner.checkout import SOURCES, scan

#: What a scan reads of a checkout.
_READ = ("include", "library", "profiler", "cmake", "CMakeLists.txt")


def _git(folder: Path, *arguments: str) -> str:
    command = ["git", "--literal-pathspecs", "-C", str(folder), *arguments]
    try:
        done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    except FileNotFoundError:
        raise InputError("A revision, path@rev, needs git, which is not installed.") from None
    if done.returncode:
        reason = done.stderr.strip().partition("\n")[0].removeprefix("fatal: ")
        raise InputError(f"git cannot read that revision of {folder}: {reason}")
    return done.stdout


def scan_revision(folder: Path, revision: str) -> Catalog:
    """`folder` is a repository of CK, a monorepo, or the folder of CK inside one."""
    wanted = f"{revision}^{{commit}}"
    try:
        commit = _git(folder, "rev-parse", "--verify", "--end-of-options", wanted).strip()
    except InputError as error:
        raise InputError(f"{error} (the revision is {quoted(revision)}).") from None
    folders = _git(folder, "ls-tree", "-rdz", "--name-only", commit).split("\0")
    roots = [name.removesuffix(SOURCES) for name in folders if f"/{name}".endswith(f"/{SOURCES}")]
    if len(roots) != 1:
        count = "several copies" if roots else "no checkout"
        raise InputError(f"{folder} has {count} of CK at {quoted(revision)}. Give CK's own folder.")
    listed = _git(
        folder, "ls-tree", "-z", "--name-only", commit, "--", *(roots[0] + n for n in _READ)
    )
    with TemporaryDirectory() as scratch:
        archive, tree = Path(scratch, "tree.tar"), Path(scratch, "tree")
        _git(folder, "archive", f"--output={archive}", commit, "--", *listed.split("\0")[:-1])
        try:
            with tarfile.open(archive) as file:
                file.extractall(tree, filter="data")
        except tarfile.TarError as error:
            raise InputError(f"Cannot unpack {quoted(revision)} of {folder}: {error}.") from error
        # A catalogue is named after its folder.
        name = re.sub(r"[/\\:]", "-", f"{folder.resolve().name}@{revision}")[:200]
        return scan((tree / PurePosixPath(roots[0])).rename(Path(scratch, name)))
