"""Running the evaluator on one expression."""

from ck_explorer.cpp.declarations import Declaration, Source
from ck_explorer.cpp.evaluator.expressions import Evaluator


def evaluated(expression, declarations=""):
    evaluator = Evaluator()
    source = Source("test.cpp", 1, f"\n{declarations}\nconstexpr auto result = {expression};", 1)
    evaluator.scopes.add(source)
    evaluator.scopes.enter(source)
    end = Declaration("variable", "", "", source, *[len(source.text)] * 3)
    return evaluator.resolve(evaluator.scopes.find("result", end), None)
