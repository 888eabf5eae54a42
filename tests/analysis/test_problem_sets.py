import numpy as np

import ck_explorer as ckx
from ck_explorer.analysis.problem_sets import problem_sets, verdict_grid
from ck_explorer.model.gpus import find_gpu
from ck_explorer.model.problem_array import array_of
from ck_explorer.rules.support import candidate_rows
from tests.analysis.synthetic import layer, timings


def test_columns_equal_the_parsed_problems(old):
    odd = [
        layer(groups=4, dilation=2, direction="backward_data", stride=2),
        layer(right_padding=0),
        layer(layout="GNHWC"),
        layer(data_type="tf32", groups=2),
        ckx.ConvProblem(2, 8, 8, (2, 2), 3, stride=2, right_padding=1),
        ckx.ConvProblem(2, 8, 8, (50,), 3),
        ckx.GemmProblem(8, 16, 32, batch=3),
        ckx.GemmProblem(8, 16, 32),
    ]
    real = ckx.load_timings().query("operation != 'moe'").iloc[::5]
    for frame in (real, ckx.join(timings(*((p, "k", 1.0) for p in odd)), old)):
        sets = list(problem_sets(frame))
        assert sorted(np.concatenate([at for at, _ in sets])) == [*range(len(frame))]
        for at, each in sets:
            parsed = [ckx.parse_problem(text) for text in frame["problem"].iloc[at]]
            assert np.array_equal(each.columns, array_of(parsed).columns)


def test_the_grid_is_the_verdict_of_support(old):
    problems = [layer(channels=3), layer(), layer(groups=2)]
    rows = candidate_rows(old, layer())
    found = verdict_grid(array_of(problems), old, rows, find_gpu("MI300X"), run_source=True).runs
    for problem, own in zip(problems, found, strict=True):
        verdicts = ckx.support(old, problem, "MI300X")["runs"].iloc[rows]
        assert own.tolist() == verdicts.fillna(False).tolist()
