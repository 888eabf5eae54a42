"""The explorer's way to the answer of `support`, until it calls `explain_support` itself."""

from importlib import import_module
from typing import Any


def summary(catalog: Any, problem: Any, gpu: str, split_k: int, _: object) -> Any:
    found = import_module("ck_explorer.api.support").explain_support(catalog, problem, gpu, split_k)
    return import_module("ck_explorer.report.support").support_answer(found)
