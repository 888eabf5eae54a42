"""A scan of one git revision, `path@rev`, which leaves the repository and its work tree alone.

The files are copied from git's objects into a temporary folder. `git archive` would not do, as it
drops or rewrites what `.gitattributes` marks for export.
"""

import os
import posixpath
import re
import subprocess
from collections.abc import Iterator
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from ck_explorer.catalog.catalog import Catalog, with_inputs
from ck_explorer.io.errors import InputError, quoted
from ck_explorer.scanner.checkout import MIOPEN_SCRIPT, SOURCES, scan_checkout
from ck_explorer.scanner.dialect import DEFAULT_DEFINES

#: What a scan reads of a checkout.
_SCANNED = ("include", "library", "profiler", "cmake", "CMakeLists.txt")
_LINK_MODE = "120000"
_LONGEST_NAME = 200


class _Blob(NamedTuple):
    #: The path from the top of the repository.
    path: str
    is_link: bool
    content: bytes


def scan_revision(folder: Path, revision: str) -> Catalog:
    """Scan a revision of a repository of CK, of a monorepo, or of CK's folder inside one."""
    wanted = f"{revision}^{{commit}}"
    try:
        commit = _git_text(folder, "rev-parse", "--verify", "--end-of-options", wanted).strip()
    except InputError as error:
        raise InputError(f"{error} (the revision is {quoted(revision)}).") from None
    folders = _git_text(folder, "ls-tree", "-rdz", "--full-name", "--name-only", commit).split("\0")
    roots = [name.removesuffix(SOURCES) for name in folders if f"/{name}".endswith(f"/{SOURCES}")]
    if len(roots) != 1:
        count = "several copies" if roots else "no checkout"
        raise InputError(f"{folder} has {count} of CK at {quoted(revision)}. Give CK's own folder.")
    (root,) = roots
    paths = [root + name for name in _SCANNED]
    if root:
        paths.append(posixpath.normpath(root + MIOPEN_SCRIPT))
    with TemporaryDirectory() as scratch:
        tree = Path(scratch, "tree")
        try:
            _copy_out(folder, commit, paths, tree)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot unpack {quoted(revision)} of {folder}: {error}.") from error
        catalog = scan_checkout(tree / root, dict(DEFAULT_DEFINES))
    name = re.sub(r"[/\\:]", "-", f"{folder.resolve().name}@{revision}")[:_LONGEST_NAME]
    return with_inputs(replace(catalog, name=name), folder)


def _copy_out(folder: Path, commit: str, paths: list[str], tree: Path) -> None:
    """Write these paths of a commit under `tree`, with whatever their links lead to."""
    top = folder.resolve() / _git_text(folder, "rev-parse", "--show-cdup").strip()
    links: dict[Path, str] = {}
    asked = set(paths)
    while paths:
        blobs, paths = _blobs(folder, commit, paths), []
        for blob in blobs:
            copy = tree / blob.path
            if ".." in copy.relative_to(tree).parts:
                raise ValueError(f"the path {blob.path} leaves the repository")
            copy.parent.mkdir(parents=True, exist_ok=True)
            if not blob.is_link:
                copy.write_bytes(blob.content)
                continue
            links[copy] = os.fsdecode(blob.content)
            target = posixpath.normpath(posixpath.join(posixpath.dirname(blob.path), links[copy]))
            if target.partition("/")[0] in ("", ".."):
                # A link out of the repository leads to the same file as it does in the work tree.
                links[copy] = str(top / target)
            elif target not in asked:
                asked.add(target)
                paths.append(target)
    # Links come last, so that nothing is written through one.
    for link, destination in links.items():
        link.symlink_to(destination)


def _blobs(folder: Path, commit: str, paths: list[str]) -> Iterator[_Blob]:
    listing = _git_text(folder, "ls-tree", "-rz", "--full-tree", commit, "--", *paths)
    entries = re.findall(r"(\d+) blob (\w+)\t([^\0]*)\0", listing)
    requests = "".join(f"{digest}\n" for _, digest, _ in entries)
    replies = BytesIO(_git(folder, "cat-file", "--batch", stdin=requests.encode()))
    for mode, _, path in entries:
        # A reply is the line `<digest> blob <size>`, the content and a newline.
        size = replies.readline().rpartition(b" ")[2].strip()
        if not size.isdigit():
            raise ValueError(f"the repository lacks the content of {path}")
        yield _Blob(path, mode == _LINK_MODE, replies.read(int(size) + 1)[:-1])


def _git_text(folder: Path, *arguments: str) -> str:
    return os.fsdecode(_git(folder, *arguments))


def _git(folder: Path, *arguments: str, stdin: bytes = b"") -> bytes:
    command = ["git", "--literal-pathspecs", "-C", str(folder), *arguments]
    try:
        done = subprocess.run(command, input=stdin, capture_output=True)
    except FileNotFoundError:
        raise InputError("A revision, path@rev, needs git, which is not installed.") from None
    if done.returncode:
        first_line = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        reason = first_line.removeprefix("fatal: ")
        raise InputError(f"git cannot read that revision of {folder}: {reason}")
    return done.stdout
