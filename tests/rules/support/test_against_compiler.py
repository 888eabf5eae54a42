"""Many problems at once, against the verdicts of CK's own checks as a compiler ran them."""

from dataclasses import replace

import numpy as np
import pytest

import ck_explorer as ckx
from ck_explorer.rules.support import judge
from tests.reference.tables import stored


@pytest.mark.parametrize("fixture", ["old", "new"])
def test_judge_gives_them_for_all_problems_at_once(request, fixture):
    catalog, verdicts = request.getfixturevalue(fixture), stored("verdicts")
    problems = [ckx.parse_problem(text) for text in stored("problems")["problem"]]
    questions = verdicts[verdicts["catalog"] == catalog.name].groupby(
        ["direction", "gpu", "split_k"]
    )
    assert len(questions)
    for (direction, gpu, split_k), rows in questions:
        places = catalog.instances.index.get_indexer(rows["id"])
        asked = [replace(problem, direction=direction) for problem in problems]
        which = [[number] for number in range(len(asked))]
        found = judge(catalog, asked, which, places, gpu, int(split_k))["verdict"]
        expected = [each[at] for (at,) in which for each in rows["accepts"]]
        pairs = np.repeat(which, len(places)), np.tile(places, len(asked))
        assert found.equals(judge(catalog, asked, *pairs, gpu, int(split_k))["verdict"])
        assert found.tolist() == ["yes" if digit == "1" else "no" for digit in expected]
