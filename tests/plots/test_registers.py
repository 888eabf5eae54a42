"""The chart of tiles against compiled registers."""

import ck_explorer as ckx


def test_each_point_has_the_instances_with_its_tile_and_registers(new):
    compiled = new.resources.query("target == 'gfx90a'").dropna(subset=["vgprs", "vgpr_spills"])
    compiled = compiled.join(new.instances[["tile_m", "tile_n"]], on="id").dropna(subset="tile_m")
    expected = {
        (row.id, row.tile_m * row.tile_n, row.vgprs, row.vgpr_spills > 0)
        for row in compiled.itertuples()
    }
    figure = ckx.plots.tile_registers(new, "MI210")
    drawn = {
        (instance_id, area, vgprs, trace.name.startswith("spills"))
        for trace in figure.data
        for area, vgprs, ids in zip(trace.x, trace.y, trace.customdata, strict=True)
        for instance_id in ids
    }
    assert drawn == expected != set()
    assert "gfx90a" in figure.layout.title.subtitle.text


def test_no_figure_is_shown_as_another_gpus(new, old):
    for catalog in (new, old):
        assert ckx.plots.tile_registers(catalog, "MI300X").data == ()
