"""Damaged headers end in a verdict or in `unknown`, and never in a crash."""

import random
import re
from collections import Counter

import ck_explorer as ckx
from ck_explorer.catalog.catalog import library_of
from ck_explorer.model.gpus import find_gpu
from ck_explorer.model.problem_array import array_of
from ck_explorer.reflect.instance import class_of
from ck_explorer.rules.support.host.checks import HostChecks
from ck_explorer.rules.support.host.interfaces import Case
from ck_explorer.rules.support.source import source_of
from tests.rules.support.host import toy_checks

PROBLEMS = {
    toy_checks.CONV: ckx.ConvProblem(2, 3, 64, (9, 9), 3),
    toy_checks.GEMM: ckx.GemmProblem(8, 8, 96),
}


def test_mutated_headers_never_crash(tmp_path):
    catalog, chance, seen = toy_checks.scan(tmp_path), random.Random(12), Counter()
    headers, gpu = source_of(library_of(catalog)).headers, find_gpu("gfx942")
    for instance in list(catalog) * 60:
        kernel = class_of(instance)
        pieces = re.findall(r"\s*(?:\w+|\S)", headers[kernel.header])
        for _ in range(chance.choice((1, 1, 3))):
            pieces[chance.randrange(len(pieces))] = chance.choice(["", *pieces])
        checks = HostChecks(headers | {kernel.header: "".join(pieces)}, {}, gpu)
        case = Case(array_of([PROBLEMS[kernel.header]]).map(lambda column: int(column[0])), 1)
        outcome = checks.outcome(kernel, instance.args, case)
        assert outcome.verdict is not None or (outcome.reason and outcome.place)
        seen[outcome.verdict] += 1
    assert seen.keys() == {True, False, None}
