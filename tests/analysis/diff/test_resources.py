"""Two builds, made by editing the real figures that are bundled with one catalogue."""

from dataclasses import replace

import pytest

import ck_explorer as ckx
from ck_explorer.catalog.catalog import expect_catalog, library_of
from ck_explorer.catalog.resource_table import RESOURCES, RESOURCES_BUILD


def build(catalog, resources):
    """The catalogue, with these figures as those of its own build."""
    library = library_of(catalog)
    extras = {name: each for name, each in library.extras.items() if name != RESOURCES_BUILD}
    extras[RESOURCES] = resources
    return replace(expect_catalog(catalog), _library=replace(library, extras=extras))


@pytest.fixture(scope="module")
def some(new):
    return new.filter(direction="backward_data", data_type="fp16", spatial_dim=2)


def test_new_spills_and_lost_occupancy(some):
    figures = some.resources
    chosen = figures.query("target == 'gfx90a' and vgpr_spills == 0 and waves_per_simd > 1").index
    edited = figures.copy()
    edited.loc[chosen[0], "vgpr_spills"] = 40
    edited.loc[chosen[1], "waves_per_simd"] = 1
    edited.loc[chosen[2], "waves_per_simd"] = None
    old, new = build(some, figures), build(some, edited)

    result = ckx.diff(old, new)
    assert len(result) == 2
    assert result.resources[["kind", "new_id", "vgpr_spills_after"]].to_numpy().tolist() == [
        ["new spills", figures["id"][chosen[0]], 40],
        ["lost occupancy", figures["id"][chosen[1]], 0],
    ]
    assert "spills" in result.summary.splitlines()[0]
    assert set(ckx.diff(new, old).resources["kind"]) == {"improved"}
    assert len(ckx.diff(old, new, gpu="MI250X").resources) == 2
    assert not ckx.diff(old, new, gpu="gfx1100")
    assert "not compared" in ckx.diff(old, new, gpu="MI300X").summary
    assert ckx.diff(some, new).resources.empty
