import pytest

from ck_explorer.model.gpus import architectures_of
from ck_explorer.model.occupancy import Limit, occupancy_of, waves_per_simd


@pytest.mark.parametrize(
    ("target", "vgprs", "sgprs", "lds_bytes", "threads", "waves"),
    [
        ("gfx942", 64, 30, 0, 256, 8),
        ("gfx942", 65, 30, 0, 256, 7),
        ("gfx942", 21, 106, 0, 256, 7),
        ("gfx942", 512, 30, 0, 256, 1),
        ("gfx942", 64, 30, 24_672, 256, 2),
        ("gfx908", 21, 30, 0, 256, 10),
        ("gfx1100", 251, 100, 0, 256, 5),
        ("gfx11-generic", 251, 100, 0, 256, 4),
        ("gfx12-generic", 71, 100, 24_672, 256, 10),
        ("gfx1170", 64, 30, 0, 256, None),
        ("sm_90", 64, 30, 0, 256, None),
    ],
)
def test_waves_per_simd(target, vgprs, sgprs, lds_bytes, threads, waves):
    usage = {"vgprs": vgprs, "sgprs": sgprs, "lds_bytes": lds_bytes, "workgroup_size": threads}
    assert waves_per_simd(target, **usage) == waves


@pytest.mark.parametrize(
    ("arch", "lds_bytes", "threads", "vgprs", "expected"),
    [
        ("gfx90a", 24_672, 256, None, (2, Limit.LDS)),
        ("gfx90a", 24_672, 256, 300, (1, Limit.REGISTERS)),
        ("gfx90a", 2_048, 256, 40, (8, Limit.WAVES)),
        ("gfx90a", 2_048, 64, 128, (16, Limit.REGISTERS)),
        ("gfx90a", 70_000, 256, None, (0, Limit.LDS)),
        ("gfx1100", 2_048, 256, None, (4, Limit.WAVES)),
        ("gfx1170", 2_048, 256, 256, (32, Limit.LDS)),
    ],
)
def test_the_scarcest_resource_limits_the_workgroups(arch, lds_bytes, threads, vgprs, expected):
    assert occupancy_of(arch, lds_bytes=lds_bytes, workgroup_size=threads, vgprs=vgprs) == expected


def test_a_generic_target_covers_its_own_family():
    covered = architectures_of("gfx11-generic")
    assert {"gfx1100", "gfx1151", "gfx1154"} <= set(covered)
    assert "gfx1170" not in covered
    assert architectures_of("gfx99-generic") == ()
