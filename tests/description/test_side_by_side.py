import re

import pytest

import ck_explorer as ckx
from ck_explorer.report.description.side_by_side import side_by_side
from tests.description.samples import XDL, first, of_every_class, square
from tests.description.test_html_tree import SAFE_TAGS, Page


def marked(comparison):
    lines = comparison.text().split("\n")
    return [" ".join(line.split("─ ")[1].split()) for line in lines if line.startswith("≠")]


def test_only_the_lines_that_differ_are_marked(old):
    a = square(old)
    comparison = side_by_side([a, a.replace(NumGroupsToMerge=8), a.replace(GemmSpec="Default")])
    assert marked(comparison) == [
        "Gemm padding MNK_PADDING MNK_PADDING DEFAULT",
        "Num groups to merge 1 8 1",
    ]
    assert list(comparison.differences) == ["GemmSpec", "NumGroupsToMerge"]
    assert comparison.text(ascii=True).isascii()
    assert marked(side_by_side([a, a])) == []


def test_a_difference_that_the_usual_line_hides_is_shown(old):
    a = square(old).replace(CDEElementwiseOperation="UnaryCombinedOp(Scale,Relu)")
    b = a.replace(CDEElementwiseOperation="UnaryCombinedOp(Scale,Scale)")
    assert (
        "UnaryCombinedOp(Scale,Relu) UnaryCombinedOp(Scale,Scale)"
        in marked(side_by_side([a, b]))[0]
    )


def test_a_parameter_that_one_class_lacks_is_a_difference(old):
    comparison = side_by_side([square(old), first(old, template=f"{XDL}_V3")])
    assert comparison.differences["NumGroupsToMerge"] == ("1", "n/a")
    assert comparison.differences["class"] == (XDL, f"{XDL}_V3")


def test_any_two_classes_can_be_compared(new):
    instances = list(of_every_class(new, 1))
    for pair in zip(instances[::2], instances[:0:-2], strict=False):
        comparison = side_by_side(pair, ["<i>", "b"])
        page = Page(comparison._repr_html_())
        assert page.tags <= SAFE_TAGS and "<i>" in page.text
        assert bool(marked(comparison)) == (pair[0] != pair[1])


def test_headings_have_the_traits_that_tell_rows_apart_and_there_is_one_count(old):
    a = square(old)
    b = a.replace(MPerBlock=256, MXdlPerWave=4, GemmSpec="Default")
    comparison = side_by_side([a, b])
    assert comparison.headings == (
        f"128x128x32, MNKPadding ({a.id})",
        f"256x128x32, Default ({b.id})",
    )
    text = Page(comparison._repr_html_()).text
    assert text.startswith(f"3 parameters differ{comparison.headings[0]}")
    assert not re.search(r"≠ \d", text)


def test_the_lds_is_that_of_the_chosen_gpu(new):
    text = side_by_side([new["dd6004f543de"]] * 2, gpu="MI355X")._repr_html_()
    assert "65,984" in text and "MI300X" not in text


def test_bad_input_is_refused(old):
    a = square(old)
    for arguments, message in (([a],), "Give 2 to 16"), (([a, a.id],), "Only instances"):
        with pytest.raises(ckx.InputError, match=message):
            side_by_side(*arguments)
    with pytest.raises(ckx.InputError, match="as many labels"):
        side_by_side([a, a], ["one"])
