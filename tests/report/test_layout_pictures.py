import re
import shutil
from xml.etree import ElementTree

import pytest

import ck_explorer as ckx
from ck_explorer.analysis.tile_layout import examine_layout
from ck_explorer.description.layout.from_formulas import layout_of
from ck_explorer.model.gpus import find_gpu
from ck_explorer.report.layout import layout_html, metric_rows, pictures_html
from ck_explorer.report.layout.pictures import draw

PADDED = "19ffcb0cdbfd"
MI300X = find_gpu("MI300X")


def threads_of(html):
    svg = ElementTree.fromstring(html[html.index("<svg") :])
    return list(svg.find("g[@class='threads']"))


def rectangles(thread, mark):
    path = thread.find(f"path[@class='{mark}']").get("d")
    found = re.findall(r"M([\d.]+) ([\d.]+)h([\d.]+)v([\d.]+)", path)
    return [tuple(map(float, corner)) for corner in found]


def test_each_thread_is_one_group_with_its_own_part_of_each_picture(new):
    html = pictures_html(examine_layout(new[PADDED], MI300X))
    threads = threads_of(html)
    assert len(threads) == 256
    assert "<script" not in html and " id=" not in html
    # Thread 5 loads the rows 2 and 3 of 128, and the second of 4 K0.
    left, top, width, height = rectangles(threads[0], "own")[0]
    assert rectangles(threads[5], "own")[0] == (left + width, top + height, width, height)
    assert width == pytest.approx(352 * 2 / 128)
    # It owns two loads, its inputs and 4 runs of outputs in the instruction, and a store.
    assert len(rectangles(threads[5], "own")) == 2 + 1 + 4 + 1
    assert len(rectangles(threads[69], "own")) == 2 + 1


def test_impossible_arguments_give_no_picture(old):
    findings = examine_layout(old[PADDED].replace(MPerBlock=256), MI300X)
    assert findings.blocker.severity == "error"
    assert "<svg" not in pictures_html(findings)
    assert metric_rows(findings) == []


def test_a_kernel_that_cannot_run_on_the_gpu_is_not_drawn(old):
    findings = examine_layout(old[PADDED], find_gpu("gfx1030"))
    assert findings.blocker.severity == "unusable"
    assert "<svg" not in pictures_html(findings)


def test_a_family_with_no_layout_adds_nothing_to_its_description(new):
    assert layout_html(next(iter(new.filter(instruction="dl"))), MI300X) == ""


@pytest.mark.parametrize(
    "edit",
    [
        {
            "MPerBlock": 4096,
            "MXdlPerWave": 64,
            "NPerBlock": 4096,
            "NXdlPerWave": 64,
            "KPerBlock": 256,
        },
        {"MPerBlock": 512, "NPerBlock": 512, "MXdlPerWave": 4, "NXdlPerWave": 4, "BlockSize": 1024},
        {"KPerBlock": 1024, "ABlockTransferThreadClusterLengths_AK0_M_AK1": "Seq(1,1,8)"},
    ],
    ids=["wide", "many threads", "deep"],
)
def test_a_very_large_tile_is_drawn_in_bounded_size(old, edit):
    html = draw(layout_of(old[PADDED].replace(**edit), "gfx942"))
    assert len(html) < 1_000_000


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_hovering_over_a_load_lights_up_that_thread_alone():
    from playwright.sync_api import sync_playwright

    lit = """() => [...document.querySelectorAll('.threads > g')].flatMap((thread, number) =>
        [...thread.querySelectorAll('path')]
            .filter(path => getComputedStyle(path).strokeWidth == '1.5px')
            .map(path => [number, path.getAttribute('class')]))"""
    html = ckx.tile_layout(PADDED, "MI300X")._repr_html_()
    left, top, width, height = rectangles(threads_of(html[: html.index("</svg>") + 6])[69], "own")[
        0
    ]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_content(html)
        assert page.evaluate(lit) == []
        point = page.evaluate(
            """([x, y]) => new DOMPoint(x, y)
                .matrixTransform(document.querySelector('svg').getScreenCTM()).toJSON()""",
            [left + width / 2, top + height / 2],
        )
        page.mouse.move(point["x"], point["y"])
        assert sorted(page.evaluate(lit)) == [
            [69, mark] for mark in ("echo", "own", "read", "spot")
        ]
