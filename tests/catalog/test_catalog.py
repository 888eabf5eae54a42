import pytest

import ck_explorer as ckx

XDL = "DeviceGroupedConvFwdMultipleABD_Xdl_CShuffle"
FORWARD_2D = {"direction": "forward", "spatial_dim": 2, "input_layout": "NHWGC"}


def test_case_1_interwave_1x1_instances(old):
    found = old.filter(
        **FORWARD_2D, data_type="fp16", scheduler="Interwave", specialization="Filter1x1Stride1Pad0"
    )
    assert found.instances["template"].tolist() == [f"{XDL}_V3"] * 23
    assert found.registrations["defined_in"].str.endswith("xdl_comp_instance.hpp").sum() == 3


def test_case_2_a_name_fits_many_until_the_signature_is_given(old):
    name = f"{XDL}<256, 128, 128, 32, Default, 32, 32, 2, 2, 8, 8, 8, 1, 1, 1>"
    assert len(old.find(name)) == 34
    found = old.find(name, spatial_dim=2, input_layout="NHWGC", data_type="fp16")
    (instance,) = found
    (place,) = found.registrations.itertuples()
    assert place.defined_in.endswith("/device_grouped_conv_fwd_xdl_instance.hpp")
    assert (place.line, len(instance.args)) == (104, 49)


@pytest.mark.parametrize(
    ("loose", "strict"),
    [
        ({"data_type": "HALF"}, {"data_type": "fp16"}),
        ({"data_type": ["f16", "int8"]}, {"data_type": ["fp16", "s8"]}),
        ({"direction": "Backward Data"}, {"direction": "backward_data"}),
        ({"specialization": "FILTER_1X1_PAD0"}, {"specialization": "Filter1x1Pad0"}),
        ({"pipeline_version": 3}, {"pipeline_version": "v3"}),
        ({"scheduler": ckx.PipelineScheduler.INTERWAVE}, {"scheduler": "Interwave"}),
        ({"MPerBlock": "128", "layout": "nhwgc"}, {"tile_m": 128, "input_layout": "NHWGC"}),
        ({"tile": (256, 128, 32)}, {"tile": "256x128x32"}),
        ({"tile_m": range(100, 130)}, {"tile_m": [128]}),
    ],
)
def test_filter_takes_the_spellings_that_people_use(old, loose, strict):
    expected = old.instances
    for column, values in strict.items():
        expected = expected[expected[column].isin(values if isinstance(values, list) else [values])]
    assert len(expected)
    assert old.filter(**loose).instances.equals(expected)


def test_filter_keeps_registrations_in_step_and_can_select_what_does_not_apply(old):
    others = old.filter(direction=None)
    assert "conv" not in set(others.instances["operation"])
    assert set(others.registrations["id"]) == set(others.instances.index)


def test_a_valid_word_that_a_catalogue_lacks_selects_nothing(old):
    assert len(old.filter(pipeline_version="weight_only")) == 0


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"sheduler": "Interwave"}, "Unknown column 'sheduler'. Did you mean scheduler"),
        ({"scheduler": "fast"}, "Valid: Default, Intrawave, Interwave"),
        ({"tile_m": "big"}, "tile_m takes whole numbers"),
        ({"tile_m": 1.5}, "tile_m takes whole numbers"),
        ({"data_type": {"a": 1}}, "Unknown data_type"),
    ],
)
def test_a_bad_filter_says_what_is_valid(old, columns, message):
    with pytest.raises(ckx.InputError, match=message):
        old.filter(**columns)


def test_an_unknown_id_is_an_input_error(old):
    with pytest.raises(ckx.InputError, match="no instance 'abc'"):
        old["abc"]


def test_ids_are_digests_of_class_and_arguments(old):
    assert old.instances.index.is_unique
    assert [each.id for each in old] == old.instances.index.tolist()


def test_changing_a_loaded_frame_does_not_reach_the_next_caller():
    instances = ckx.load_catalog().instances
    instances["tile_m"] = 0
    assert ckx.load_catalog().instances["tile_m"].max() > 0


@pytest.mark.parametrize("source", ["2025-01", ".", 7, "x" * 5000, "~no_such_user/a", "a\0b"])
def test_an_unknown_source_lists_the_bundled_ones(source):
    with pytest.raises(ckx.InputError, match="2024-10, 2026-05"):
        ckx.load_catalog(source)


@pytest.mark.parametrize(("rocm", "name"), [("rocm-7.2", "2026-05"), ("ROCm-6.3", "2024-10")])
def test_a_rocm_release_names_its_catalogue(rocm, name):
    assert ckx.load_catalog(rocm).name == name


def test_masks_and_queries_select_what_filter_does(old):
    least = 256
    expected = old.filter(tile_m=range(least, 10_000), data_type="fp16")
    mask = (old.instances["tile_m"] >= least) & (old.instances["data_type"] == "fp16")
    plain = mask.to_numpy(bool, na_value=False)
    assert mask.isna().any()
    for selected in (
        old[mask],
        old[mask.iloc[::-1]],
        old[plain],
        old[plain.tolist()],
        old.filter(data_type="fp16")[mask],
        old.query("tile_m >= @least and data_type == 'fp16'"),
    ):
        assert selected.instances.equals(expected.instances)
        assert selected.registrations.equals(expected.registrations)


@pytest.mark.parametrize(
    "select",
    [
        lambda catalog: catalog[[True, False]],
        lambda catalog: catalog[catalog.instances["tile_m"]],
        lambda catalog: catalog[(catalog.instances["tile_m"] > 0).iloc[:9]],
        lambda catalog: catalog[(catalog.instances["tile_m"] > 0).reset_index(drop=True)],
        lambda catalog: catalog[3],
        lambda catalog: catalog.query("tile_mm > 3"),
        lambda catalog: catalog.query("tile_m >"),
        lambda catalog: catalog.query("tile_m + 1"),
        lambda catalog: catalog.query("tile_m = 128"),
        lambda catalog: catalog.query(None),
    ],
)
def test_a_selection_that_is_no_mask_is_refused(old, select):
    with pytest.raises(ckx.InputError):
        select(old)
