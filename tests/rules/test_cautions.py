from dataclasses import replace

import ck_explorer as ckx
from ck_explorer.model.cautions import LargeTensor, MixedTypes, StrideDropped
from ck_explorer.rules.cautions import cautions

HUGE = ckx.ConvProblem(200, 1024, 1024, (160, 96), 3, padding=1, direction="backward_weight")


def test_a_tensor_above_2_to_the_31_is_named():
    assert cautions(HUGE) == [LargeTensor(3_145_728_000)]
    assert cautions(ckx.GemmProblem(2**16, 2**15, 8)) == []
    assert len(cautions(ckx.GemmProblem(2**16, 2**15 + 1, 8))) == 1


def test_why_says_so_too(old):
    assert "3,145,728,000" in ckx.support(old, HUGE, "MI300X").summary


def test_miopens_int8_has_no_ck_kernel():
    problem = ckx.parse_problem("MIOpenDriver convint8 -F 1")
    assert cautions(problem) == [MixedTypes(("s8", "s8", "s32"))]


def test_miopen_drops_the_stride_of_a_one_pixel_output():
    problem = ckx.ConvProblem(8, 64, 64, (1, 1), 1, stride=2)
    assert (cautions(problem), cautions(replace(problem, via_miopen=True))) == (
        [],
        [StrideDropped()],
    )


def test_recommend_proposes_only_kernels_that_split_such_a_tensor(old):
    timings = ckx.load_timings()
    assert (ckx.support(old, HUGE, "MI300X")["verdict"] == "yes").any()
    for problem, rows in ((HUGE, 0), (replace(HUGE, direction="forward"), 5)):
        found = ckx.recommend(problem, timings, old, "MI300X")
        assert len(found) == rows
        assert "more than 2^31" in found.summary
