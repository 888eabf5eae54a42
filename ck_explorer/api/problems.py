"""The public problems. They take no input that needs resolving."""

from ck_explorer.formats.problem_text import parse_problem
from ck_explorer.model.problems import ConvProblem, GemmProblem, MoeProblem

__all__ = ["ConvProblem", "GemmProblem", "MoeProblem", "parse_problem"]
