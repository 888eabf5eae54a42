import re
from pathlib import Path

import ck_explorer
from ck_explorer.io.regex import REWIND


def test_a_failed_repetition_consumes_nothing():
    assert re.match(rf"(?:ab?c{REWIND})*+", "aca").end() == 2


def test_every_possessive_group_rewinds():
    bare = re.compile(r"(?<!\{REWIND\})(?<!\\)\)[*+?]\+")
    sources = Path(ck_explorer.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if bare.search(path.read_text(encoding="utf-8"))] == []
