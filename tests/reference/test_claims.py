"""The bundled catalogues against the tables of the compiler's results, which every clone has."""

from dataclasses import replace
from functools import cache

import pytest

import ck_explorer as ckx
from tests.reference.tables import TABLES, comparable, digest, folder_digests, stored


def rows_of(table, catalog):
    frame = stored(table)
    return frame[frame["catalog"] == catalog]


def stored_digests(table, catalog):
    rows = rows_of(table, catalog).to_numpy()
    return {(folder, template): tuple(figures) for _, folder, template, *figures in rows}


@cache
def registrations(name):
    catalog = ckx.load_catalog(name)
    names = catalog.instances["type_string"].tolist()
    fields = {
        one.id: {"template": one.template, "args": one.args, "type_string": type_string}
        for one, type_string in zip(catalog, names, strict=True)
    }
    return [row | fields[row["id"]] for row in catalog.registrations.to_dict("records")]


@pytest.mark.parametrize(("name", "count"), [("2024-10", 31_320), ("2026-05", 30_771)])
def test_every_registration_equals_the_compilers_and_none_is_extra(name, count):
    expected = stored_digests("registrations", name)
    folders = {folder for folder, _ in expected}
    found = folder_digests(registrations(name), "args", "in_cmake")
    assert {group: each for group, each in found.items() if group[0] in folders} == expected
    assert sum(int(number) for number, _ in expected.values()) == count


@pytest.mark.parametrize(("name", "count"), [("2024-10", 7_321), ("2026-05", 17_031)])
def test_every_convolutions_type_string_equals_the_compilers(name, count):
    expected = stored_digests("conv_type_strings", name)
    found = folder_digests(registrations(name), "type_string")
    assert {group: found.get(group) for group in expected} == expected
    assert sum(int(number) for number, _ in expected.values()) == count


def one_buffer(instance, catalog):
    row = catalog.instances.loc[instance.id]
    return str(row["lds_bytes"] // (2 if row["pipeline_version"] == "v4" else 1))


SAMPLED = {
    "type_string": (533, lambda one, _: digest(one.type_string)),
    "instance_string": (424, lambda *given: digest(ckx.describe(*given).instance_string())),
    "description": (48, lambda *given: digest(comparable(ckx.describe(*given).detailed()))),
    "lds": (166, one_buffer),
}


@pytest.mark.parametrize("what", SAMPLED)
def test_the_samples_equal_the_compilers(what, old, new):
    count, value_of = SAMPLED[what]
    samples, catalogs = stored("samples").query("what == @what"), {old.name: old, new.name: new}
    assert len(samples) == count
    for name, _, instance_id, value in samples.to_numpy():
        assert value_of(catalogs[name][instance_id], catalogs[name]) == value, instance_id


@pytest.mark.parametrize(("name", "count"), [("2024-10", 25_824), ("2026-05", 11_712)])
@pytest.mark.slow
def test_every_verdict_equals_the_compilers(name, count):
    catalog, compared = ckx.load_catalog(name), 0
    problems = [ckx.parse_problem(text) for text in stored("problems")["problem"]]
    questions = rows_of("verdicts", name).groupby(["direction", "gpu", "split_k"])
    for (direction, gpu, split_k), rows in questions:
        some = catalog.filter(id=rows["id"].tolist())
        for number, problem in enumerate(problems):
            found = ckx.support(some, replace(problem, direction=direction), gpu, int(split_k))
            expected = ["yes" if accepts[number] == "1" else "no" for accepts in rows["accepts"]]
            assert found.loc[rows["id"], "verdict"].tolist() == expected, (problem, gpu)
            compared += len(rows)
    assert compared == count


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.slow
def test_the_table_is_what_the_compilers_files_give(name):
    assert TABLES[name]().to_csv(index=False) == stored(name).to_csv(index=False)
