"""The search box, on names with keys or words beside them, and on words alone."""

import pytest

import ck_explorer as ckx
from tests.notebook.conftest import Remote
from tests.notebook.explorer.questions import NAME
from tests.outside import shared


def test_a_name_of_ck_tile_is_told_apart_from_a_missing_instance(remote):
    remote.do("search", text="Running fmha_bwd_convert_dq_d64_fp16_b32x64_group_o2_ps now")
    assert remote.screen["table"]["total"] == 0
    assert "CK Tile kernel" in remote.screen["search_note"]


def test_commas_separate_words(remote, old):
    remote.do("search", text="forward, fp16")
    assert remote.explorer.frame.equals(old.filter(direction="forward", data_type="fp16").instances)


@pytest.mark.parametrize("text", [f"{NAME} bf16", f"bf16, {NAME}"])
def test_a_word_beside_a_name_narrows_it(remote, old, text):
    remote.do("search", text=text)
    expected = old.find(NAME, data_type="bf16").instances
    assert 0 < len(expected) < 34
    assert remote.explorer.frame.equals(expected)


def test_the_key_of_a_strided_backward_problem_narrows_its_kernel(remote, old):
    kernels = old.filter(direction="backward_data", layout="NHWGC", data_type="fp16")
    name = next(iter(kernels.filter(fused_op="PassThrough"))).type_string
    key = "2x1024x14x14x1x1x1x1x512x1024x0x0x0x2x2x0x1x1x0x0x1xNHWCxFP16xB"
    remote.do("search", text=f"{key}=ConvHipImplicitGemmGroupBwdXdlops:{name}")
    found = remote.explorer.frame
    assert 0 < len(found) < len(old.find(name))
    assert set(found["data_type"]) == {"fp16"}


@pytest.mark.slow
def test_a_symbol_of_a_newer_ck_brings_the_offer_of_its_catalogue(remote):
    launches = ckx.read_workload(shared("measurements/traces/sd35.json.gz")).launches
    remote.do("search", text=launches.query("library == 'ck'")["kernel"].iloc[0])
    assert [offer["title"] for offer in remote.screen["offers"]] == ["2026-05 (ROCm 7.2)"]


def test_candidates_that_would_look_the_same_get_the_columns_in_which_they_differ():
    remote = Remote(ckx.explore("2026-05"))
    remote.explorer.set_filter(data_type="fp16", layout="NHWGC")
    remote.do("search", text=NAME)
    rows = remote.screen["table"]["cells"]
    measured = remote.columns.index("wins")
    assert len({row[:measured] for row in rows}) == len(rows) > 1
    assert "id" not in remote.columns


def test_a_file_is_searched_by_its_content_and_a_word_with_a_slash_stays_a_word(remote, tmp_path):
    (path := tmp_path / "name.txt").write_text(NAME)
    remote.do("search", text=str(path))
    assert remote.screen["table"]["total"] == 34
    remote.do("search", text="fp8/bf8")
    assert remote.screen["search"] == "fp8/bf8"
    exec(remote.explorer.code, names := {})
    assert names["explorer"].code == remote.explorer.code
