"""Moved to `ck_explorer.model.problems`."""

from ck_explorer.model.problems import ConvProblem, GemmProblem, Problem

__all__ = ["ConvProblem", "GemmProblem", "Problem"]
