from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ck_explorer as ckx
from ck_explorer.analysis.tile_layout import examine_layout
from ck_explorer.description.layout.block_copy import block_copy, used_line_bytes
from ck_explorer.description.layout.from_formulas import WhyUnknown, layout_of
from ck_explorer.model.gpus import find_gpu

#: A forward convolution with a padded 128x128x32 tile of fp16, in both bundled catalogues.
PADDED = "19ffcb0cdbfd"
#: A universal GEMM with a swizzled 128x128x64 tile of fp16, whose B is contiguous along N.
SWIZZLED = "c67807b434b0"


def values(layout):
    return {
        (row.metric, row.operand if pd.notna(row.operand) else None): row.value
        for row in layout.metrics.itertuples()
        if pd.notna(row.value)
    }


def test_a_padded_tile_has_one_spare_vector_after_each_k0():
    layout = ckx.tile_layout(PADDED, "MI300X")
    lds = layout.lds.query("operand == 'A'")
    assert lds["offset"].tolist() == ((lds["k0"] * 129 + lds["row"]) * 8).tolist()
    assert len(layout.threads) == 2 * 256
    assert values(layout) == {
        ("accumulators", None): 128 * 128 / 256,
        ("min_registers", None): 64 + 2 * 128 * 32 * 2 / 4 / 256,
        ("min_spills", None): 0,
        ("lds_bytes", None): 16_480,
        ("max_waves_per_simd", None): 3,
        ("max_workgroups_per_cu", None): 3,
        **{("cache_line_bytes_used", operand): 32 * 2 for operand in "AB"},
        **{("idle_loaders", operand): 0 for operand in "AB"},
        **{("lds_write_conflict", operand): 2 for operand in "AB"},
        **{("lds_read_conflict", operand): 1 for operand in "AB"},
    }
    assert set(layout.metrics["basis"]) == {"derived"}


def test_an_edit_and_another_gpu_change_the_offsets(new):
    swizzled = new[SWIZZLED]
    a, _ = layout_of(swizzled, "gfx942").operands
    assert a.is_swizzled and a.padding == 0
    assert a.offsets[:, 3].tolist() == [3 * 64 + 8 * (k0 ^ 3) for k0 in range(8)]
    padded, _ = layout_of(swizzled.replace(ABlockLdsExtraM=1), "gfx942").operands
    assert not padded.is_swizzled and padded.padding == 7 * 8
    # The source of this convolution swizzles its tiles, except on gfx950, where it pads them.
    convolution = new["4ef3650bfd05"]
    on_gfx942, on_gfx950 = (layout_of(convolution, a).operands[0] for a in ("gfx942", "gfx950"))
    assert (on_gfx942.is_swizzled, on_gfx942.padding) == (True, 0)
    assert (on_gfx950.is_swizzled, on_gfx950.padding) == (False, 7 * 8)


def test_conflicts_are_missing_where_the_lane_groups_are_not_published():
    known = {key for key in values(ckx.tile_layout(SWIZZLED, "MI300X")) if "conflict" in key[0]}
    assert known == {("lds_write_conflict", "A"), ("lds_read_conflict", "A")}  # B moves 8 bytes.
    assert not any("conflict" in name for name, _ in values(ckx.tile_layout(PADDED, "MI355X")))


def test_idle_loaders_and_certain_spills(old):
    idle = old[PADDED].replace(ABlockTransferThreadClusterLengths_AK0_M_AK1="Seq(1,1,1)")
    layout = ckx.tile_layout(idle, "MI300X")
    assert values(layout)["idle_loaders", "A"] == 255
    assert layout.threads["operand"].value_counts().to_dict() == {"A": 1, "B": 256}
    huge = old[PADDED].replace(MPerBlock=512, NPerBlock=256, MXdlPerWave=8, NXdlPerWave=4)
    assert values(ckx.tile_layout(huge, "MI300X"))["min_spills", None] == 48


@pytest.mark.parametrize(
    ("cluster", "order", "axis", "used"),
    [
        ((8, 32, 1), (1, 0, 2), 2, 128),  # 8 lanes cover a row of 64 elements
        ((8, 32, 1), (0, 1, 2), 2, 32),  # a wave has only two K0 of each row
        ((2, 128, 1), (0, 1, 2), 2, 64),
        ((8, 32, 1), (0, 2, 1), 1, 128),  # 32 lanes cover 128 rows, which are contiguous
        ((8, 32, 1), (1, 0, 2), 1, 64),  # a wave has only 32 of those rows
    ],
)
def test_the_bytes_that_a_wave_uses_of_a_cache_line(cluster, order, axis, used):
    copy = block_copy(
        (8, 128, 8), cluster, order, vector_axis=axis, vector=1, block_size=256, bits=16
    )
    assert used_line_bytes(copy, "gfx942") == used


def test_a_problem_adds_the_padding_waste_and_the_last_round():
    found = values(ckx.tile_layout(SWIZZLED, "MI300X", problem="gemm m=1000 n=8192 k=4096"))
    assert found["padding_waste", None] == pytest.approx(1 - 1000 / 1024)
    assert found["workgroups", None] == 8 * 64
    assert found["last_round_fill", None] == pytest.approx((512 - 304) / 304)
    split = ckx.tile_layout(SWIZZLED, "MI300X", problem="gemm m=1000 n=8192 k=4096", split_k=2)
    assert values(split)["workgroups", None] == 2 * 512


def test_compiled_figures_stand_beside_the_bound_only_for_a_gpu_that_has_them(new):
    registers = (
        ckx.tile_layout(new[PADDED], "MI250X").metrics.set_index("metric").loc["min_registers"]
    )
    compiled = new.resources.query("id == @PADDED and target == 'gfx90a'")["vgprs"].item()
    assert registers["value"] < registers["compiled"] == compiled
    assert ckx.tile_layout(new[PADDED], "MI300X").metrics["compiled"].isna().all()
    edited = new[PADDED].replace(ABlockLdsExtraM=0)
    assert ckx.tile_layout(edited, "MI250X").metrics["compiled"].isna().all()


SAMPLED = [
    ("DeviceGroupedConvFwdMultipleABD_Xdl_CShuffle", "gfx942"),
    ("DeviceGroupedConvFwdMultipleABD_Xdl_CShuffle_V3", "gfx950"),
    ("DeviceGroupedConvFwdMultipleABD_Xdl_CShuffle_V3", "gfx1201"),
    ("DeviceGroupedConvBwdDataMultipleD_Xdl_CShuffle_v1", "gfx942"),
    ("DeviceGroupedConvBwdWeight_Xdl_CShuffle", "gfx942"),
    ("DeviceGroupedConvBwdWeightTwoStage_Xdl_CShuffle", "gfx90a"),
    ("DeviceGemm_Xdl_CShuffleV3", "gfx942"),
    ("DeviceGroupedConvFwdMultipleD_Wmma_CShuffle", "gfx1201"),
    ("DeviceGroupedConvFwdMultipleABD_Wmma_CShuffle_V3", "gfx1100"),
    ("DeviceGemm_Wmma_CShuffleV3", "gfx1201"),
]


@pytest.mark.parametrize(("template", "arch"), SAMPLED)
def test_every_element_is_written_once_and_reaches_the_instructions(new, template, arch):
    ids = new.instances.index[new.instances["template"] == template]
    examined = [examine_layout(new[each], find_gpu(arch)) for each in ids[:: len(ids) // 24]]
    layouts = [
        one.layout
        for one in examined
        if not one.blocker and one.layout is not WhyUnknown.NO_CLUSTER
    ]
    assert len(layouts) >= 3
    for layout in layouts:
        for tile, across in zip(layout.tiles, (layout.waves.n, layout.waves.m), strict=True):
            elements = np.sort((tile.offsets[..., None] + np.arange(tile.k1)).ravel())
            addresses = elements * tile.lds_bits // 8
            assert len(np.unique(elements)) == len(elements)
            assert np.array_equal(np.sort(tile.written(1).ravel()), addresses)
            readers = across.waves * (2 if layout.waves.instruction.repeats_inputs else 1)
            assert np.array_equal(np.sort(tile.read(1).ravel()), np.repeat(addresses, readers))
        # A lane multiplies its elements of A and B in pairs.
        assert np.array_equal(*(tile.reads.k for tile in layout.tiles))


def test_a_class_that_computes_c_transposed_keeps_the_names_of_its_operands(new):
    rows = new.instances.query(
        "template == 'DeviceGroupedConvBwdDataMultipleD_Xdl_CShuffle_v1' and tile_m != tile_n"
        " and specialization == 'Filter1x1Stride1Pad0' and input_layout == 'NGCHW'"
    )
    layouts = {each: layout_of(new[each], "gfx942") for each in rows.index}
    transposed = [each for each, layout in layouts.items() if layout.tiles[0].name == "B"]
    assert transposed
    for each in transposed:
        tile = [operand.copy.lengths[1] for operand in layouts[each].operands]
        assert tile == rows.loc[each, ["tile_m", "tile_n"]].tolist()


def test_the_reads_and_the_stores_of_one_thread():
    layout = ckx.tile_layout(PADDED, "MI300X")
    # Thread 97 is lane 33 of the wave in row 0 and column 1.
    reads = layout.reads.query("thread == 97")
    assert reads.query("operand == 'A'")[["row", "k", "length"]].to_numpy().tolist() == [
        [row, k, 8] for row in (1, 65) for k in (16, 24)
    ]
    assert sorted(set(reads.query("operand == 'B'")["row"])) == [33, 97]
    assert layout.stores.iloc[97].tolist() == [97, 24, 8, 2, 8]


def test_impossible_arguments_give_lints_error(old):
    broken = old[PADDED].replace(MPerBlock=256)
    (reason, *_) = ckx.lint(broken, "MI300X")["reason"]
    with pytest.raises(ckx.InputError) as caught:
        ckx.tile_layout(broken, "MI300X")
    assert reason in str(caught.value)


@pytest.mark.parametrize(
    "edit",
    [
        {"MPerBlock": 2**30, "MXdlPerWave": 2**24},
        {"KPerBlock": 0},
        {"AK1": 0},
        {"BlockSize": -1},
        {"MPerXDL": 0},
        {"ABlockTransferThreadClusterLengths_AK0_M_AK1": "Seq(0,0)"},
        {"ABlockTransferThreadClusterArrangeOrder": "Seq(1,1,7)"},
        {"ABlockTransferDstScalarPerVector_AK1": 0},
        {"ABlockLdsExtraM": 2**28},
        {"CShuffleMXdlPerWavePerShuffle": 0},
    ],
    ids=str,
)
def test_absurd_arguments_are_refused_with_or_without_lint(old, edit):
    edited = old[PADDED].replace(**edit)
    layout = layout_of(edited, "gfx942")
    assert isinstance(layout, WhyUnknown) or layout.waves is None or layout.shuffle is None
    with pytest.raises(ckx.InputError):
        ckx.tile_layout(edited, "MI300X")


@pytest.mark.parametrize(
    ("filters", "gpu", "reason"),
    [
        ({"instruction": "dl"}, "MI300X", WhyUnknown.FAMILY),
        ({"template": "DeviceGemm_Xdl_CShuffleV3_BPreshuffle"}, "MI300X", WhyUnknown.SOURCE),
        ({"template": "DeviceGemm_Xdl_CShuffleV3"}, "gfx1250", WhyUnknown.ARCHITECTURE),
    ],
)
def test_an_unknown_layout_has_empty_frames_and_no_picture(new, filters, gpu, reason):
    instance = next(iter(new.filter(**filters)))
    layout = ckx.tile_layout(instance, gpu)
    assert layout_of(instance, find_gpu(gpu).arch) is reason
    assert [len(part) for part in (layout.threads, layout.lds, layout.reads, layout.stores)] == [
        0
    ] * 4
    assert list(layout.lds) == ["operand", "k0", "row", "offset"]
    assert "<svg" not in layout._repr_html_()


def test_a_catalogue_of_an_earlier_release_says_that_the_layout_is_unknown():
    saved = sorted((Path(__file__).parents[2] / "saved").glob("catalogue-[12]*.ckcat"))
    instances = [one for path in saved for one in ckx.load_catalog(path) if "Xdl" in one.template]
    assert {layout_of(one, "gfx942") for one in instances} == {WhyUnknown.OLD_CATALOG}


def test_text_must_mean_one_instance(old):
    pasted = ckx.describe(old[PADDED].replace(ABlockLdsExtraM=0)).cpp()
    assert ckx.tile_layout(pasted, "MI300X", catalog=old).instance.params["ABlockLdsExtraM"] == 0
    for wrong in (old[PADDED].type_string, "no kernel", [old[PADDED]], None):
        with pytest.raises(ckx.InputError):
            ckx.tile_layout(wrong, "MI300X", catalog=old)
    with pytest.raises(ckx.InputError, match="split_k"):
        ckx.tile_layout(PADDED, "MI300X", split_k=2)
