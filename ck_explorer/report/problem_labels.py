"""Short labels for the problems that a table of an answer lists."""

from collections.abc import Sequence
from contextlib import suppress

from ck_explorer.formats.labels import distinct_labels
from ck_explorer.formats.problem_text import parse_problem
from ck_explorer.io.errors import InputError


def problem_labels(texts: Sequence[object]) -> list[str]:
    """Label the cells of a `problem` column, so that no two different problems look alike.

    >>> problem_labels(["3-224-224-7x7-64-112-112-8-3x3-2x2-1x1-0-NHWC-NHWC-NHWC-FP16-F", None])
    ['fwd 7x7/2, 3→64, 8x224x224', 'a problem that is not stated']
    """
    stated = [text if isinstance(text, str) else "" for text in texts]
    problems = {}
    for text in dict.fromkeys(stated):
        # A frame that was edited by hand may hold any text, which then is its own label.
        with suppress(InputError):
            problems[text] = parse_problem(text)
    labels = dict(zip(problems, distinct_labels(list(problems.values())), strict=True))
    return [labels.get(text, text or "a problem that is not stated") for text in stated]
