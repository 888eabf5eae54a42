"""Answers in a real JupyterLab, on the server that the explorer's tests share."""

import pytest
from playwright.sync_api import expect

from tests.cli.test_commands import STEM

pytestmark = pytest.mark.slow

FEW = 'ckx.load_catalog("2024-10").filter(direction="forward", spatial_dim=2, data_type="bf16")'
TUNED = "ckx.load_timings().query(\"source == 'AMD diffusion database'\")"
_MISFITS = """(answer) => [
  ...(answer.scrollWidth > answer.clientWidth ? ["too wide"] : []),
  ...[...answer.querySelectorAll("td:not(.ckx-number)")]
    .filter((cell) => getComputedStyle(cell).textAlign !== "left").map((cell) => cell.innerText),
]"""


@pytest.mark.parametrize(
    "code",
    [
        f"%ck_why --gpu MI300X {STEM}",
        f'ckx.lint({FEW}, "gfx1030")',
        f"ckx.prune({TUNED}, {FEW})",
        "ckx.load_workload()",
    ],
    ids=["why", "lint", "prune", "workload"],
)
def test_an_answer_fits_the_page_and_reads_from_the_left(lab, code):
    answers = lab.run(code).locator(".ckx-answer")
    expect(answers.first.locator(".ckx-conclusion")).to_be_visible()
    expect(answers.locator("td").first).to_be_visible()
    assert [misfit for each in answers.all() for misfit in each.evaluate(_MISFITS)] == []
