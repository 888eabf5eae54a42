import subprocess
import sys

import pytest

from ck_explorer import InputError
from ck_explorer.model.gpus import ARCHITECTURES, GPUS, find_gpu, names_product, usual_gpu


@pytest.mark.parametrize(
    ("text", "name", "named"),
    [
        ("mi300x", "MI300X", True),
        ("AMD Instinct MI325X", "MI325X", True),
        ("Radeon RX7900XTX", "RX 7900 XTX", True),
        ("gfx942:sramecc+:xnack-", "MI300X", False),
        ("GFX950", "MI355X", False),
        ("gfx1030", "gfx1030", False),
        ("gfx1153", "gfx1153", False),
        ("gfx1250", "gfx1250", False),
        ("MI250", "MI250", True),
        ("AMD Instinct MI250X / MI250", "MI250X", False),
        ("AMD Instinct MI300X VF", "MI300X", True),
        ("AMD Instinct\u2122 MI300X OAM", "MI300X", True),
        ("AMD Radeon AI PRO R9700", "R9700", True),
        ("RX 7900 XT", "RX 7900 XT", True),
        ("rx-9070", "RX 9070", True),
        ("Radeon PRO W7900 Dual Slot", "W7900", True),
        ("Radeon PRO W7800 48GB", "W7800", True),
        ("MI50 (32GB)", "MI50", True),
        ("Radeon Pro VII", "Radeon VII", True),
        ("AMD Radeon(TM) 8060S Graphics", "8060S", True),
        ("AMD RYZEN AI MAX+ 395 w/ Radeon 8060S", "8060S", True),
        ("Ryzen 7 7840U", "780M", True),
        ("gfx942 (38 CUs)", "gfx942 (38 CUs)", True),
        ("MI300X CPX", "gfx942 (38 CUs)", True),
        ("MI300A TPX", "gfx942 (76 CUs)", True),
        ("MI355X DPX NPS2", "gfx950 (128 CUs)", True),
        ("MI325X (gfx942)", "MI325X", True),
        ("gfx942:sramecc+:xnack- (AMD Instinct MI300A APU)", "MI300A", True),
        ("amdgcn-amd-amdhsa--gfx942:sramecc+:xnack-", "MI300X", False),
        ("AMD Instinct MI308XHF", "MI308X", True),
        ("AMD Instinct MI210 PCIe Accelerator", "MI210", True),
        ("AMD Instinct MI50/MI60", "gfx906", False),
        ("MI300X SPX", "MI300X", True),
        ("AMD Instinct MI350P", "MI350P", True),
        ("gfx1154", "gfx1154", False),
        ("gfx1170", "gfx1170", False),
        ("gfx1251", "gfx1251", False),
        ("gfx11-generic", "gfx11-generic", False),
        ("amdgcn-amd-amdhsa--gfx9-4-generic:sramecc+", "gfx9-4-generic", False),
    ],
)
def test_a_product_or_an_architecture_names_a_gpu(text, name, named):
    assert (find_gpu(text).name, names_product(text)) == (name, named)


@pytest.mark.parametrize(
    "text", ["H100", "", None, 942, "MI300X TPX", "MI300X (gfx950)", "Ryzen 5 3600", "MI300X" * 99]
)
def test_an_unknown_gpu_lists_the_known_ones(text):
    with pytest.raises(InputError, match=r"Unknown gpu.*MI300X"):
        find_gpu(text)


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("gfx1190", ""),
        ("MI400X", ""),
        ("RX 8900 XT", ""),
        ("MI350", "MI350X or MI350P"),
        ("MI355", "MI355X"),
    ],
)
def test_a_hint_never_names_another_generation(text, hint):
    with pytest.raises(InputError) as raised:
        find_gpu(text)
    assert str(raised.value).partition("Did you mean ")[2].partition("?")[0] == hint


def test_every_product_is_found_by_its_name():
    assert [find_gpu(gpu.name) for gpu in GPUS] == list(GPUS)
    assert {gpu.arch for gpu in GPUS} <= set(ARCHITECTURES)


def test_unpublished_peaks_stay_missing():
    assert find_gpu("MI300X CPX").peak("fp16") is find_gpu("MI455X").cus is None
    assert find_gpu("MI308X").peak("fp16") is None
    assert find_gpu("MI100").peak("fp8") is None
    assert find_gpu("MI300X").peak("int8") == 2614.9


def test_the_cu_count_picks_the_product():
    assert usual_gpu("gfx942", 80).name == "MI308X"
    assert usual_gpu("gfx942", 38) is None
    assert usual_gpu("gfx950", 128) == find_gpu("MI350P")


@pytest.mark.slow
def test_one_row_adds_an_architecture():
    """In a process of its own, since modules read the table when they are imported."""
    program = """
from dataclasses import replace
from ck_explorer.model.gpus import ARCHITECTURES
ARCHITECTURES["gfx941"] = replace(ARCHITECTURES["gfx942"], name="gfx941", lds_kib=32)
ARCHITECTURES["gfx999"] = replace(ARCHITECTURES["gfx950"], name="gfx999", scanned_as="gfx999")

import ck_explorer as ckx
from ck_explorer.scanner.registrations import DEVICES
assert "gfx999" in DEVICES and "gfx941" not in DEVICES

catalog = ckx.load_catalog("2024-10").filter(template="DeviceGemm_Xdl_CShuffleV3")
problem = "gemm m=512 n=512 k=512"
usual, added = (ckx.support(catalog, problem, a) for a in ("gfx942", "gfx941"))
for column in ("verdict", "available", "lds_bytes"):
    assert added[column].sort_index().equals(usual[column].sort_index()), column
assert added["available"].any() and added["workgroups_per_cu"].min() == 0
largest = catalog[catalog.instances["lds_bytes"].idxmax()]
assert "gfx941 has 32,768" in ckx.lint(largest, "gfx941").loc[0, "reason"]
"""
    subprocess.run([sys.executable, "-c", program], check=True)
