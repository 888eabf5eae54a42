from dataclasses import replace
from types import SimpleNamespace

import pandas as pd
import pytest

import ck_explorer as ckx
from ck_explorer.analysis.gaps import proposals, retiling
from ck_explorer.analysis.gaps.retiling import retiled
from ck_explorer.catalog.availability import available
from ck_explorer.cli import main
from ck_explorer.description.layout.costs import instance_registers
from tests.analysis.synthetic import ROCM_63, ROCM_72, TILE_SWEEP, bundled, supporters

LAYER = ckx.ConvProblem(1, 64, 40, 14, 3, padding=1)
SCALAR = (
    "DeviceGroupedConvFwdMultipleABD_Xdl_CShuffle"
    "<256, 128, 128, 32, Default, 32, 32, 2, 2, 1, 1, 8, 1, 1, 1>"
)


def synthetic(problems, **columns):
    stated = {"gpu": "MI300X", "kernel": SCALAR, "time_ms": 2.0, "rival": "Asm", "rival_ms": 1.0}
    return pd.DataFrame({"problem": [*map(str, problems)], **stated, **columns})


@pytest.fixture(scope="module")
def found(old):
    return ckx.gaps(bundled(ROCM_63), old)


def test_every_loss_is_in_one_group_and_the_worst_comes_first(found):
    assert found["problems"].sum() == 2664
    assert found["slowdown"].is_monotonic_decreasing
    assert not found.duplicated(["direction", "data_type", "rival_tile"]).any()
    assert "2,664 of the 3,435" in found.summary
    for row in found.itertuples():
        assert str(ckx.parse_problem(row.command)) == row.problem


def test_a_tile_is_missing_where_the_signature_has_no_instance_with_it(found, old):
    library = old.filter(spatial_dim=2, layout="NHWGC", fused_op="PassThrough")
    library = library.instances[available(library, "gfx942")]
    held = set(library[["direction", "data_type", "tile"]].itertuples(index=False, name=None))
    tiled = found.dropna(subset="rival_tile").set_index(["direction", "data_type", "rival_tile"])
    assert tiled["tile_missing"].tolist() == [key not in held for key in tiled.index]
    gap = tiled.loc["backward_weight", "fp16", "256x256x32"]
    assert (gap.problems, gap.tile_missing) == (77, True)


def test_every_missing_tile_has_a_proposal_that_lints_clean(found, old):
    proposed = found[found["proposal"] != ""]
    assert proposed.index.equals(found.index[found["tile_missing"].fillna(False)])
    for row in proposed.itertuples():
        instance = ckx.describe(row.proposal, old).instance
        tile = instance.traits.tile_dims
        assert f"{tile.m}x{tile.n}x{tile.k}" == row.rival_tile
        assert instance not in old
        assert row.proposal.startswith("// Proposed, not measured.")
        findings = ckx.lint(row.proposal, "MI300X", catalog=old)
        assert findings.empty == ("lints clean" in row.proposal)
        assert set(findings["severity"]) <= {"advice"}


def test_what_differs(old):
    row = ckx.gaps(synthetic([LAYER], rival_tile="64x64x32", rival_splits_k=True), old).iloc[0]
    assert (row.slowdown, row.ck_tile, row.tile_missing, row.proposal) == (
        2,
        "128x128x32",
        False,
        "",
    )
    assert row.differences == (
        "Only the rival splits K (on 1); CK's tile wastes more on padding (on 1); CK loads vectors "
        "of under 8 bytes (on 1); CK has fewer workgroups than the GPU has CUs (on 1)."
    )


def test_a_problem_counts_once_by_cks_fastest_row_and_under_its_kernel_layout(old):
    won, nchw = replace(LAYER, batch=2), replace(LAYER, layout="NCHW")
    timings = synthetic([LAYER, LAYER, won, won, nchw], time_ms=[9, 3, 9, 0.5, 5.0])
    found = ckx.gaps(timings, old)
    assert found[["problems", "slowdown", "problem"]].values.tolist() == [[2, 4, str(LAYER)]]
    assert found[["rival_tile", "tile_missing"]].isna().all(axis=None)


def test_a_tile_that_no_instance_can_have_gets_no_proposal(old):
    row = ckx.gaps(synthetic([LAYER], rival_tile="2048x2048x256"), old).iloc[0]
    assert (row.tile_missing, row.proposal) == (True, "")
    assert "none was found" in row.differences


def test_a_proposal_suits_its_example(old):
    stem = ckx.ConvProblem(8, 3, 64, 224, 7, stride=2, padding=3)
    proposal = ckx.gaps(synthetic([stem], rival_tile="256x256x8"), old)["proposal"].item()
    params = ckx.describe(proposal, old).instance.params
    assert (params["ABlockTransferSrcScalarPerVector"], params["AK1"]) == (1, 4)
    assert not params["ConvForwardSpecialization"].startswith("Filter")


def test_retiling_to_its_own_tile_keeps_an_instances_waves(old):
    base = next(iter(old.find(SCALAR, spatial_dim=2, layout="NHWGC", data_type="fp16")))
    assert next(retiled(base, (128, 128, 32), "gfx942")).instance.type_string == SCALAR


@pytest.mark.parametrize("unknown", [{"gpu": "Lab card"}, {"gpu": None}, {"problem": ""}])
def test_what_is_not_stated_stays_open(old, unknown):
    row = ckx.gaps(synthetic([LAYER], rival_tile="256x256x8").assign(**unknown), old).iloc[0]
    assert (row.problems, row.tile_missing, row.proposal) == (1, pd.NA, "")


def test_timings_with_no_rivals_say_so(old, found):
    none = ckx.gaps(bundled(TILE_SWEEP), old)
    assert none.empty
    assert none.dtypes.equals(found.dtypes)
    assert "No other solver's time is known" in none.summary


def test_the_command(tmp_path, capsys):
    synthetic([LAYER], rival_tile="256x256x8").to_csv(file := tmp_path / "t.csv")
    assert main(["gaps", str(file), "--catalog", "2024-10"]) == 0
    assert "256x256x8" in capsys.readouterr().out
    main(["gaps", str(file), "--catalog", "2024-10", "--proposals"])
    assert "/* MPerBlock */ 256" in capsys.readouterr().out


def test_whether_a_build_has_the_tile_is_unknown_on_a_gpu_that_no_scan_asks_about(old):
    known, unknown = (
        ckx.gaps(synthetic([LAYER], gpu=gpu, rival_tile="128x128x32"), old)["tile_missing"]
        for gpu in ("MI300X", "MI455X")
    )
    assert (known.tolist(), unknown.isna().tolist()) == ([False], [True])


def test_classes_that_lint_has_no_rules_for_get_no_proposal_and_it_says_why(old, monkeypatch):
    for module in (proposals, retiling):
        monkeypatch.setattr(module, "instance_group", lambda *_, **__: SimpleNamespace(bound=None))
    found = ckx.gaps(synthetic([LAYER], rival_tile="256x256x8"), old)
    assert found["proposal"].item() == ""
    assert "lint has no rules" in found["differences"].item()


def test_a_proposal_is_safe_from_spills_or_says_that_none_is(found, old):
    proposed = found[found["proposal"] != ""]
    for row in proposed.itertuples():
        registers = instance_registers(ckx.describe(row.proposal, old).instance, "gfx942")
        assert row.spill_risk == registers.may_spill == ("No safe variant" in row.proposal)
    assert set(proposed["rival_tile"][proposed["spill_risk"]]) >= {"256x256x32"}
    assert not proposed["spill_risk"].all()
    assert "spill_risk" in found.summary


def test_a_safe_variant_goes_before_a_nearer_one_that_may_spill(old):
    tile, small = "256x64x32", old.filter(block_size=64, tile="64x64x32", spatial_dim=2)
    base = small[supporters(small, LAYER).index[0]]
    variants = list(retiled(base, (256, 64, 32), "gfx942"))
    assert variants[0].may_spill
    assert ckx.gaps(synthetic([LAYER], rival_tile=tile), small)["spill_risk"].tolist() == [False]


@pytest.mark.parametrize("gpu", ["nonsense", "MI210"])
def test_a_gpu_that_the_timings_lack_is_refused(gpu):
    assert main(["gaps", "--gpu", gpu]) == 2


def test_a_gpu_selects_its_timings(old):
    both = pd.concat([synthetic([LAYER], gpu=gpu) for gpu in ("MI300X", "MI355X")])
    assert ckx.gaps(both, old, gpu="gfx950")["gpu"].tolist() == ["MI355X"]


def test_two_releases_are_not_mixed(old):
    is_small = "data_type == 'fp32' and direction == 'backward_data'"
    before, after = (bundled(source).query(is_small) for source in (ROCM_63, ROCM_72))
    both = pd.concat([before, after])
    assert ckx.gaps(both).equals(ckx.gaps(after, "rocm-7.2"))
    assert ckx.gaps(both, old).equals(ckx.gaps(before, old))
    assert "ROCm 6.3" in ckx.gaps(both).summary
