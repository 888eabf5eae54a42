import json
import pickle
import shutil
import zipfile
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest

import ck_explorer as ckx
from ck_explorer.catalog import archive
from ck_explorer.catalog.catalog import library_of
from ck_explorer.catalog.headers import changed_headers, source_left_out
from ck_explorer.reflect import instance_table
from ck_explorer.reflect.columns import COLUMNS

FORMAT_1 = Path(__file__).parents[1] / "saved/catalogue-1.ckcat"


@pytest.fixture
def saved(new, tmp_path):
    part = new.filter(spatial_dim=2, direction="backward_weight")
    part.save(tmp_path / "part.ckcat")
    return part, tmp_path / "part.ckcat"


def test_a_saved_catalogue_opens_whole(saved):
    part, path = saved
    loaded = ckx.load_catalog(path)
    for name in ("instances", "registrations", "skipped"):
        pd.testing.assert_frame_equal(getattr(loaded, name), getattr(part, name))
    assert [(i.args, i.type_string) for i in loaded] == [(i.args, i.type_string) for i in part]


def test_a_failed_save_leaves_the_earlier_file_whole(saved, monkeypatch):
    part, path = saved
    before = path.read_bytes()

    def full(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(archive.pq, "write_table", full)
    with pytest.raises(ckx.InputError, match="No space left"):
        part.save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:2000] + bytes(100) + data[2100:],
        lambda data: data[:-3000] + bytes(100) + data[-2900:],
        lambda data: pickle.dumps({"instances": 1}),
    ],
)
def test_a_damaged_catalogue_is_named_as_such(saved, damage):
    _, path = saved
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ckx.InputError, match="damaged, or is not a saved catalogue"):
        ckx.load_catalog(path)


def test_a_later_format_is_refused_by_its_version(tmp_path):
    with zipfile.ZipFile(tmp_path / "later", "w") as file:
        file.writestr("manifest.json", json.dumps({"format": archive.FORMAT, "version": 99}))
    with pytest.raises(ckx.InputError, match="format version 99"):
        ckx.load_catalog(tmp_path / "later")


def without(tmp_path, table, columns=None):
    """The saved file of format 1, less a table or some of its columns."""
    with zipfile.ZipFile(FORMAT_1) as source, zipfile.ZipFile(tmp_path / "less", "w") as target:
        for name in source.namelist():
            data = BytesIO(source.read(name))
            if name != f"{table}.parquet":
                target.writestr(name, data.getvalue())
            elif columns:
                pq.write_table(pq.read_table(data).drop_columns(columns), data := BytesIO())
                target.writestr(name, data.getvalue())
    return tmp_path / "less"


def test_every_column_of_instances_is_derived_where_a_file_lacks_it(tmp_path):
    saved = pq.read_schema(BytesIO(zipfile.Path(FORMAT_1, "instances.parquet").read_bytes())).names
    derived = ckx.load_catalog(without(tmp_path, "instances", saved[1:])).instances
    pd.testing.assert_frame_equal(
        derived, ckx.load_catalog(FORMAT_1).instances, check_categorical=False
    )


def test_an_earlier_file_opens_after_columns_are_added(monkeypatch, tmp_path):
    def columns(template, table, count, *more, earlier=instance_table.columns):
        return earlier(template, table, count, *more) | {"name_length": [len(template)] * count}

    monkeypatch.setitem(COLUMNS, "name_length", int)
    monkeypatch.setattr(instance_table, "columns", columns)
    earlier = shutil.copy(FORMAT_1, tmp_path / "earlier")
    ckx.load_catalog(earlier).save(tmp_path / "again")
    for catalog in map(ckx.load_catalog, (earlier, tmp_path / "again")):
        assert catalog.instances["name_length"].tolist() == [len(one.template) for one in catalog]


def test_further_tables_and_entries_are_kept_and_an_earlier_file_has_none(tmp_path):
    catalog = ckx.load_catalog(FORMAT_1)
    assert library_of(catalog).extras == {}
    extras = {"release": {"rocm": "7.1"}, "sizes": pd.DataFrame({"bytes": [3, 4]})}
    grown = replace(catalog, _library=replace(library_of(catalog), extras=extras))
    grown.filter(direction="forward").save(tmp_path / "grown")
    kept = library_of(ckx.load_catalog(tmp_path / "grown")).extras
    assert kept["release"] == {"rocm": "7.1"}
    assert kept["sizes"].equals(extras["sizes"])


@pytest.mark.parametrize(
    "lost",
    [
        ("arguments",),
        ("skipped",),
        ("instances", ["id"]),
        ("registrations", ["offered"]),
        ("arguments", ["3"]),
    ],
)
def test_what_every_file_has_had_is_not_optional(tmp_path, lost):
    with pytest.raises(ckx.InputError, match="damaged"):
        ckx.load_catalog(without(tmp_path, *lost))


@pytest.mark.parametrize("version", [1, 2])
def test_an_earlier_file_keeps_its_build_as_the_default_one(version):
    rows = ckx.load_catalog(FORMAT_1.with_name(f"catalogue-{version}.ckcat")).registrations
    plain = rows[rows["needs_option"].isna()]
    assert len(plain)
    assert plain["built_by_default"].tolist() == plain["built_for"].tolist()


def test_an_earlier_file_does_not_know_whether_its_dl_kernels_are_built(old, tmp_path):
    old.filter(instruction="dl", direction="forward").save(tmp_path / "now")
    with zipfile.ZipFile(tmp_path / "now") as now, zipfile.ZipFile(tmp_path / "2", "w") as earlier:
        for name in now.namelist():
            earlier.writestr(name, now.read(name).replace(b'"version":3', b'"version":2'))
    rows = ckx.load_catalog(tmp_path / "2").registrations
    assert set(rows["needs_option"]) == {"DL_KERNELS"}
    assert rows["built_by_default"].isna().all()


def test_an_unchanged_file_is_read_once_and_a_changed_one_again(saved):
    part, path = saved
    assert library_of(ckx.load_catalog(path)) is library_of(ckx.load_catalog(path))
    part.filter(data_type="fp32").save(path)
    assert set(ckx.load_catalog(path).instances["data_type"]) == {"fp32"}


def test_a_catalogue_of_format_3_opens_whole(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    catalog = ckx.load_catalog(FORMAT_1.with_name("catalogue-3.ckcat"))
    assert [one.id for one in catalog] == ["57353518afd1", "58913ce57a00", "86f8ea090e75"]
    assert catalog.registrations["built_for"].tolist() == [
        "gfx1100,gfx942",
        "gfx942",
        "gfx1100,gfx942",
    ]
    resources = catalog.resources
    assert resources["id"].tolist() == catalog.instances.index.repeat(2).tolist()
    assert resources["vgprs"].fillna(0).tolist() == [19, 19, 0, 100, 256, 512]
    assert resources["vgpr_spills"].max() == 388
    assert source_left_out(library_of(catalog))
    assert changed_headers(catalog, catalog) == []
