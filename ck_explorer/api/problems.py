"""The public interface of `problems`."""

from ck_explorer.formats.problem_text import parse_problem as parse_problem
from ck_explorer.formats.problems import ConvProblem as ConvProblem
from ck_explorer.formats.problems import GemmProblem as GemmProblem
