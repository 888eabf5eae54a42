import pytest

from ck_explorer import InputError
from ck_explorer.model.gpus import find_gpu, names_product, usual_gpu


@pytest.mark.parametrize(
    ("text", "name", "named"),
    [
        ("mi300x", "MI300X", True),
        ("AMD Instinct MI325X", "MI325X", True),
        ("Radeon RX7900XTX", "RX 7900 XTX", True),
        ("gfx942:sramecc+:xnack-", "MI300X", False),
        ("GFX950", "MI355X", False),
        ("gfx1030", "gfx1030", False),
    ],
)
def test_a_product_or_an_architecture_names_a_gpu(text, name, named):
    assert (find_gpu(text).name, names_product(text)) == (name, named)


@pytest.mark.parametrize("text", ["H100", "", None, 942])
def test_an_unknown_gpu_lists_the_known_ones(text):
    with pytest.raises(InputError, match=r"Unknown gpu.*MI300X"):
        find_gpu(text)


def test_unpublished_peaks_stay_missing():
    assert find_gpu("MI308X").peak("fp16") is None
    assert find_gpu("MI100").peak("fp8") is None
    assert find_gpu("MI300X").peak("int8") == 2614.9


def test_the_cu_count_picks_the_product():
    assert usual_gpu("gfx942", 80).name == "MI308X"
    assert usual_gpu("gfx942", 38) is None
