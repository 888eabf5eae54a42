"""What a saved scan gives away, and what it never writes over."""

import zipfile
from io import BytesIO

import pyarrow.parquet as pq
import pytest

import ck_explorer as ckx
from ck_explorer.catalog.catalog import library_of
from ck_explorer.catalog.header_store import header_texts
from ck_explorer.catalog.headers import HeaderChange, changed_headers, source_left_out
from ck_explorer.cli import main
from tests.scanner.little_ck import FOLDER, HEADERS, KERNEL, checkout

SECRET = "a private remark"
CHECK = "static bool IsSupportedArgument(const Argument& arg) { return arg.k > 0; }\n"
WAVES = "static constexpr index_t Waves"
WITH_CHECK = HEADERS[KERNEL].replace(WAVES, f"// {SECRET}\n{CHECK}{WAVES}")


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "home"))
    return checkout(tmp_path / "ck", others={KERNEL: WITH_CHECK})


def all_text(path):
    with zipfile.ZipFile(path) as file:
        tables = [name for name in file.namelist() if name.endswith(".parquet")]
        cells = [pq.read_table(BytesIO(file.read(name))).to_pylist() for name in tables]
        return file.read("manifest.json").decode() + repr(cells)


def test_a_saved_scan_holds_no_source_and_no_path_yet_finds_its_headers(root, tmp_path):
    (root / FOLDER / "gone.cpp").symlink_to(tmp_path / "absent")
    scanned = ckx.scan(root)
    scanned.save(tmp_path / "saved")
    text = all_text(tmp_path / "saved")
    assert [word for word in (SECRET, "arg.k", str(tmp_path)) if word in text] == []
    loaded = library_of(ckx.load_catalog(tmp_path / "saved"))
    assert header_texts(loaded) == header_texts(library_of(scanned))
    assert not source_left_out(loaded)


def test_on_another_machine_only_a_file_with_source_has_headers(root, tmp_path, monkeypatch):
    assert main(["scan", str(root), "-o", str(tmp_path / "with"), "--with-source"]) == 0
    assert main(["scan", str(root), "-o", str(tmp_path / "without")]) == 0
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "elsewhere"))
    assert SECRET in header_texts(library_of(ckx.load_catalog(tmp_path / "with")))[KERNEL]
    without = ckx.load_catalog(tmp_path / "without")
    assert source_left_out(library_of(without))
    with pytest.raises(ckx.InputError):
        without.save(tmp_path / "again", source=True)

    without.save(tmp_path / "again")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "home"))
    assert not source_left_out(library_of(ckx.load_catalog(tmp_path / "again")))


def test_a_file_that_holds_source_is_saved_again_without_it(root, tmp_path):
    ckx.scan(root).save(tmp_path / "with", source=True)
    ckx.load_catalog(tmp_path / "with").filter(tile_m=64).save(tmp_path / "part")
    assert SECRET in all_text(tmp_path / "with")
    assert SECRET not in all_text(tmp_path / "part")


def test_a_damaged_store_counts_as_absent(root, tmp_path):
    ckx.scan(root).save(tmp_path / "saved")
    (stored,) = (tmp_path / "home").rglob("*.zst")
    stored.write_bytes(stored.read_bytes()[:50])
    assert source_left_out(library_of(ckx.load_catalog(tmp_path / "saved")))


def test_a_store_that_cannot_be_written_costs_only_the_headers(root, tmp_path):
    (tmp_path / "home").write_text("not a folder")
    with pytest.warns(UserWarning, match="--with-source"):
        ckx.scan(root).save(tmp_path / "saved")
    assert len(ckx.load_catalog(tmp_path / "saved")) == 2


def test_saving_onto_an_input_or_any_other_data_is_refused(root, tmp_path):
    scanned = ckx.scan(root)
    for _ in range(2):
        scanned.save(root / "mine.ckcat")
    (tmp_path / "link").symlink_to(root / "mine.ckcat")
    part = ckx.load_catalog(root / "mine.ckcat").filter(tile_m=64)
    cases = {root / KERNEL: scanned, root / "mine.ckcat": part, tmp_path / "link": part}
    (tmp_path / "tuned.udb.txt").write_text("a tuned line")
    cases[tmp_path / "tuned.udb.txt"] = ckx.load_catalog()
    for path, catalog in cases.items():
        before = path.read_bytes()
        with pytest.raises(ckx.InputError, match="stays"):
            catalog.save(path)
        assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("before", "after", "changes_check"),
    [("{ return arg", "{ return false; return arg", True), ("/ 64", "/ 32", False)],
)
def test_a_changed_header_is_seen_without_the_source(
    root, tmp_path, monkeypatch, before, after, changes_check
):
    ckx.scan(root).save(tmp_path / "saved")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "elsewhere"))
    old = ckx.load_catalog(tmp_path / "saved")
    (root / KERNEL).write_text(WITH_CHECK.replace(SECRET, "another remark").replace("; }", ";\n}"))
    assert changed_headers(old, ckx.scan(root)) == []
    (root / KERNEL).write_text(WITH_CHECK.replace(before, after))
    assert changed_headers(old, ckx.scan(root)) == [
        HeaderChange(KERNEL, changes_check, ("DeviceGroupedConvFwdToy_Xdl",))
    ]
