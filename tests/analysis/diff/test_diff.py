import pytest

import ck_explorer as ckx
from tests.scanner import toy_gemm
from tests.scanner.little_ck import HEADERS, KERNEL, LISTS, add, checkout, source


@pytest.fixture(scope="module")
def bundled(old, new):
    return ckx.diff(old, new)


def scan(folder, rows, before="", **headers):
    others = {{"kernel": KERNEL, "lists": LISTS}[name]: text for name, text in headers.items()}
    return ckx.scan(checkout(folder, {"a.cpp": source(add(f"std::tuple<{rows}>"), before)}, others))


def test_a_diff_with_itself_is_empty(old):
    same = ckx.diff(old, old)
    assert (len(same), len(same.lost_signatures), len(same.unchanged)) == (0, 0, len(old))
    assert "no difference" in str(same)


def test_every_instance_of_both_is_accounted_for_once(bundled, old, new):
    for column, catalog in (("old_id", old), ("new_id", new)):
        ids = [*bundled.frame[column].dropna(), *bundled.unchanged[column]]
        assert sorted(ids) == sorted(catalog.instances.index)


def test_an_appended_default_makes_no_instance_new(bundled, old, new):
    v3 = old.filter(template="DeviceGroupedConvFwdMultipleABD_Xdl_CShuffle_V3")
    args = {each.args: each.id for each in new.filter(template=v3.instances["template"].iloc[0])}
    expected = {i.id: args[(*i.args, False)] for i in v3 if (*i.args, False) in args}
    paired = bundled.unchanged.set_index("old_id")["new_id"].to_dict()
    assert len(expected) > 500
    assert expected == {key: paired[key] for key in v3.instances.index if key in paired}


def test_class_changes_and_lost_signatures_of_the_bundled_catalogues(bundled):
    changes = set(map(tuple, bundled.classes.to_numpy()))
    weight = "DeviceGroupedConvBwdWeight_Xdl_CShuffle"
    assert (weight, "parameter renamed", "MPerXdl -> MPerXDL") in changes
    assert ("DeviceGemm_Xdl_CShuffleV3", "parameter appended", "PermuteA = false") in changes
    lost = bundled.lost_signatures
    assert lost[["direction", "data_type"]].to_numpy().tolist() == [["backward_weight", "s8"]] * 2


def test_a_changed_instance_is_paired_with_its_nearest(tmp_path):
    old = scan(tmp_path / "a", "Toy<Plain, 64>, Toy<Plain, 16>, Toy<Plain, 8, float>")
    lists = HEADERS[LISTS].replace("256, M", "M == 64 ? 128 : 256, M")
    new = scan(tmp_path / "b", "Toy<Plain, 32>, Toy<Plain, 64>, Toy<Plain, 16>", lists=lists)
    result = ckx.diff(old, new)
    assert result.frame[["status", "tile", "differences"]].to_numpy().tolist() == [
        ["removed", "8x16x32", ""],
        ["changed", "64x128x32", "BlockSize: 256 -> 128"],
        ["added", "32x64x32", ""],
    ]
    assert result.lost_signatures["data_type"].tolist() == ["fp32"]


def test_a_renamed_and_an_inserted_parameter_and_a_new_name_format(tmp_path):
    kernel = HEADERS[KERNEL].replace("ABlockLdsExtraM,", "ABlockLdsAddExtraM, int Depth = 2,")
    kernel = kernel.replace('out << ">";', 'out << ", " << Depth << ">";')
    old = scan(tmp_path / "a", "Toy<Plain, 64>")
    result = ckx.diff(old, scan(tmp_path / "b", "Toy<Plain, 64>", kernel=kernel))
    assert result.frame.empty
    assert result.unchanged["renamed"].tolist() == [True]
    assert result.classes["change"].tolist() == [
        "name format",
        "parameter inserted",
        "parameter renamed",
    ]


def test_two_instances_stand_side_by_side(old):
    instance = next(iter(old))
    both = ckx.diff(instance, instance.replace(KPerBlock=48))
    assert both.differences == {"KPerBlock": (str(instance.params["KPerBlock"]), "48")}
    assert "48" in both._repr_html_()


def test_the_chart_counts_each_status(bundled):
    figure = ckx.plots.changes(bundled)
    drawn = {trace.name: abs(sum(trace.x)) for trace in figure.data}
    assert drawn == bundled.frame["status"].value_counts().to_dict()


def test_a_catalogue_and_an_instance_cannot_be_compared(old):
    with pytest.raises(ckx.InputError, match="not Catalog and Instance"):
        ckx.diff(old, next(iter(old)))


def test_what_lint_could_not_check_is_no_new_finding(tmp_path):
    old = toy_gemm.scan(tmp_path / "a")
    new = toy_gemm.scan(tmp_path / "b", (toy_gemm.ROWS, "2048, 64", "256, 512"))
    result = ckx.diff(old, new, gpu="MI300X")
    assert result.findings["rule"].iloc[0] == "lds_size"
    assert "lds_size" in result.summary.splitlines()[0]
    assert "There are no rules" not in result.summary.partition("not fully checked")[0]


def test_a_renamed_class_keeps_its_instances(tmp_path):
    rows = "Toy<Plain, 64>, Toy<Plain, 16>"
    old = scan(tmp_path / "a", rows)
    name = old.instances["template"].iloc[0]
    renamed = {
        key: HEADERS[file].replace(name, f"{name}2")
        for key, file in (("kernel", KERNEL), ("lists", LISTS))
    }
    result = ckx.diff(old, scan(tmp_path / "b", rows, **renamed))
    assert (len(result.frame), len(result.unchanged)) == (0, 2)
    assert "class renamed" in set(result.classes["change"])


def test_a_class_that_replaces_another_with_other_instances_is_no_rename(bundled):
    removed = bundled.classes.query("change == 'class removed'")["template"]
    assert removed.tolist() == ["DeviceGroupedConvBwdWeight_Wmma_CShuffle"]


def test_filters_apply_to_both_sides(old, new):
    by_hand = ckx.diff(old.filter(spatial_dim=1), new.filter(spatial_dim=1))
    assert ckx.diff("rocm-6.3", "rocm-7.2", spatial_dim=1).frame.equals(by_hand.frame)


def test_a_filter_may_select_a_class_that_only_one_side_has(old, new):
    result = ckx.diff(old, new, template="DeviceGroupedConvBwdWeight_Explicit")
    assert result.frame["status"].tolist() == ["added"] * 690
    for filters in ({"template": "Nothing"}, {"operation": "gemm", "spatial_dim": 2}):
        with pytest.raises(ckx.InputError, match=r"Nothing|Neither"):
            ckx.diff(old, new, **filters)
