"""A repair into a perf-db that exists. The text databases here are made up."""

import bz2
import gzip
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

import ck_explorer as ckx
from ck_explorer.formats.miopen_keys import perf_key
from tests.analysis.audit.test_audit import LAYER, NAME, OLDER, database, line
from tests.outside import shared

TUNED = "gfx942130.HIP.3_3_0_b.udb.txt"
SOLVER = "ConvHipImplicitGemmGroupFwdXdlops"


def layer(batch):
    return replace(LAYER, batch=batch)


@pytest.fixture
def original(tmp_path):
    return database(tmp_path, *(line(OLDER, layer(batch)) for batch in (1, 2, 1000)))


@pytest.fixture
def sqlite(tmp_path):
    packed = shared("measurements/miopen-sqlite-gfx942/gfx942130.db.bz2")
    (tmp_path / "gfx942130.udb").write_bytes(bz2.decompress(packed.read_bytes()))
    return tmp_path / "gfx942130.udb"


def entries(path):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute("SELECT config, solver, params FROM perf_db").fetchall()


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_the_target_keeps_all_its_entries_and_gains_those_that_it_lacked(original, old, end):
    tuned = [f"{perf_key(layer(batch))}={SOLVER}:{NAME}" for batch in range(2, 501)]
    tuned.insert(0, f"{perf_key(layer(1))}=Other:9")
    target = database(original.parent, *tuned, name=TUNED, end=end)
    found = ckx.audit(original, old, repaired=target)

    first = f"{tuned[0]};{SOLVER}:{NAME};Last:3"
    second = f"{tuned[1]};Other:1,2\xe9;Last:3"
    expected = [first, second, *tuned[2:], line(NAME, layer(1000)), ""]
    assert target.read_bytes().decode() == end.join(expected)
    assert "kept its 500 entries and gained 7" in found.summary
    ckx.audit(original, old, repaired=target)
    assert target.read_bytes().decode() == end.join(expected)


def test_a_compressed_target_with_no_last_line_end(original, old):
    target = original.with_name(f"{TUNED}.gz")
    target.write_bytes(gzip.compress(line(NAME, layer(7)).encode()))
    ckx.audit(original, old, repaired=target)
    assert ckx.audit(target, old)["status"].tolist() == ["valid"] * 4


def test_an_entry_that_is_cut_short_is_not_passed_on(tmp_path, old):
    original = database(tmp_path, line(NAME, layer(1)), line(NAME, layer(2))[:150], end="\n")
    target = database(tmp_path, line(NAME), name=TUNED)
    with pytest.warns(UserWarning, match="cut short"):
        ckx.audit(original, old, repaired=target)
    assert len(ckx.audit(target, old)) == 2


def test_text_goes_into_sqlite_and_sqlite_into_text(original, sqlite, old):
    before, ck_entries = entries(sqlite), len(ckx.audit(sqlite, old))
    ckx.audit(original, old, repaired=sqlite)
    assert set(before) < set(entries(sqlite))
    assert ckx.audit(sqlite, old)["status"].tolist() == ["valid"] * (ck_entries + 3)
    ckx.audit(sqlite, old, repaired=original.with_name(TUNED))
    assert len(ckx.audit(original.with_name(TUNED), old)) == ck_entries + 3


def test_a_key_that_sqlite_cannot_hold_leaves_it_whole(tmp_path, sqlite, new):
    before = sqlite.read_bytes()
    original = database(tmp_path, line(NAME, replace(LAYER, data_type="tf32")))
    with pytest.raises(ckx.InputError, match="SQLite"):
        ckx.audit(original, new, repaired=sqlite)
    assert sqlite.read_bytes() == before


@pytest.mark.parametrize("name", ["gfx950100.udb.txt", "gfx94250.udb.txt"])
def test_another_gpus_perf_db_is_no_target(original, old, name):
    target = database(original.parent, line(NAME), name=name)
    with pytest.raises(ckx.InputError, match="another GPU"):
        ckx.audit(original, old, repaired=target)
