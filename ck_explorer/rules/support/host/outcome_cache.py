"""The outcomes of CK's checks, kept in the user's cache folder from one Python process to the next.

There is one SQLite file for each source. Its name also has a digest of the interpreter's code,
so that no outcome outlives the code that found it. The cache only saves time: where it cannot be
read or written, the checks are run again.
"""

import json
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict
from functools import cache, lru_cache
from hashlib import blake2b
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from ck_explorer.cpp.interpreter.refusals import Condition, Refusal
from ck_explorer.rules.support.host.checks import Outcome

#: The files of the sources that were written longest ago are removed beyond this number.
_MOST_FILES = 16
#: A file that has grown to this size is started afresh.
_MOST_BYTES = 64 * 2**20
_CODE_THAT_RUNS_CHECKS = ("cpp", "model", "rules/support/host")


def read_outcomes(source_digest: str, questions: Sequence[str]) -> list[Outcome | None]:
    """Return the kept outcome of each question, or None where there is none."""
    found: list[Outcome | None] = [None] * len(questions)
    with suppress(OSError, sqlite3.Error), _database(source_digest) as database:
        for place, question in enumerate(questions):
            query = "SELECT outcome FROM outcomes WHERE question = ?"
            if row := database.execute(query, (_digest(question),)).fetchone():
                found[place] = _parse(row[0])
    return found


def write_outcomes(source_digest: str, outcomes: Mapping[str, Outcome]) -> None:
    texts = {outcome: json.dumps(asdict(outcome)) for outcome in set(outcomes.values())}
    rows = [(_digest(question), texts[outcome]) for question, outcome in outcomes.items()]
    with suppress(OSError, sqlite3.Error), _database(source_digest) as database:
        database.executemany("INSERT OR REPLACE INTO outcomes VALUES (?, ?)", rows)


@contextmanager
def _database(source_digest: str) -> Iterator[sqlite3.Connection]:
    folder = user_cache_path("ck-explorer") / "verdicts"
    path = folder / f"{source_digest}-{_code_digest()}.sqlite"
    if not path.exists() or path.stat().st_size > _MOST_BYTES:
        # A refusal quotes the source, which may be private.
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        others = sorted(folder.glob("*.sqlite"), key=lambda each: each.stat().st_mtime)
        for stale in (path, *others[: -(_MOST_FILES - 1)]):
            stale.unlink(missing_ok=True)
    with closing(sqlite3.connect(path, timeout=1)) as database, database:
        database.execute("PRAGMA synchronous = OFF")
        database.execute(
            "CREATE TABLE IF NOT EXISTS outcomes (question BLOB PRIMARY KEY, outcome TEXT) "
            "WITHOUT ROWID"
        )
        yield database


@cache
def _code_digest() -> str:
    package, digest = Path(__file__).parents[3], blake2b(digest_size=8)
    for folder in _CODE_THAT_RUNS_CHECKS:
        for path in sorted((package / folder).rglob("*")):
            if path.suffix in (".py", ".hpp"):
                digest.update(path.read_bytes())
    return digest.hexdigest()


def _digest(question: str) -> bytes:
    return blake2b(question.encode(), digest_size=16).digest()


@lru_cache(maxsize=4096)
def _parse(text: str) -> Outcome:
    fields = json.loads(text)
    for name in ("refusal", "earlier"):
        if fields[name]:
            fields[name] = _refusal(fields[name])
    return Outcome(**fields)


def _refusal(fields: dict[str, Any]) -> Refusal:
    for name in ("conditions", "enclosing"):
        fields[name] = tuple(map(_condition, fields[name]))
    return Refusal(**fields)


def _condition(fields: dict[str, Any]) -> Condition:
    """JSON has turned the condition's tuples into lists."""
    fields["terms"] = tuple(map(tuple, fields["terms"]))
    for name in ("comparison", "division"):
        if fields[name]:
            fields[name] = tuple(fields[name])
    return Condition(**fields)
