"""Reference material that is not part of the project. A test that lacks it is skipped."""

import gzip
import json
import os
from functools import cache
from pathlib import Path

import pytest

SHARED = Path(os.environ.get("CK_SHARED", Path(__file__).parents[2] / "shared"))
REVISIONS = {"2024-10": "8e22e1a", "2026-05": "2827a87"}


def shared(relative):
    path = SHARED / relative
    if not path.exists():
        pytest.skip(f"{relative} is not in the reference folder; set CK_SHARED")
    return path


@cache
def truth(stem, catalog=None):
    """The rows of one of the compiler's files, such as `truth("instances", "2024-10")`."""
    name = f"{stem}-{REVISIONS[catalog]}" if catalog else stem
    with gzip.open(shared(f"truth/{name}.jsonl.gz"), "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def tree(name):
    trees = os.environ.get("CK_TREES")
    if not trees or not (Path(trees) / name).is_dir():
        pytest.skip(f"needs the CK tree {name} under $CK_TREES")
    return Path(trees) / name
