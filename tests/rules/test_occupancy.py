from ck_explorer.rules.occupancy import occupancy
from tests.rules.lint.bases import base


def test_workgroups_follow_the_lds_of_the_gpu(new):
    ids = [base(new, "gemm").id]
    assert occupancy(new, "MI300X", ids).to_numpy().tolist() == [[32_768, 2, "LDS"]]
    assert occupancy(new, "MI355X", ids).to_numpy().tolist() == [[32_768, 5, "LDS"]]


def test_gfx950_pads_the_tiles_of_a_v3_convolution(new):
    ids = [base(new, "conv_v3").id]
    assert occupancy(new, "MI300X", ids).to_numpy().tolist() == [[32_768, 2, "LDS"]]
    # Each tile has 8 slabs of 128 rows, with a spare row of 8 halves between them.
    assert occupancy(new, "MI355X", ids).to_numpy().tolist() == [[32_768 + 2 * 7 * 16, 4, "LDS"]]


def test_it_is_the_column_on_gfx942_and_missing_where_there_is_no_kernel(new):
    found = occupancy(new, "gfx942")["lds_bytes"]
    is_xdl = new.instances["instruction"] == "xdl"
    assert found[is_xdl].equals(new.instances.loc[is_xdl, "lds_bytes"])
    assert found[new.instances["instruction"] == "wmma"].isna().all()


def test_compiled_registers_count_only_on_their_own_target(new):
    xdl = new.filter(operation="conv", instruction="xdl", direction="backward_data", tile_m=64)
    compiled, other = occupancy(xdl, "MI210"), occupancy(xdl, "MI300X")
    assert "registers" not in set(other["limited_by"])
    limited = compiled[compiled["limited_by"] == "registers"]
    assert len(limited) == 97
    assert (limited["workgroups_per_cu"] < 65_536 // limited["lds_bytes"]).all()


def test_no_instances(new):
    assert list(occupancy(new, "gfx942", []).columns) == [
        "lds_bytes",
        "workgroups_per_cu",
        "limited_by",
    ]
