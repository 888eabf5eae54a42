"""Short names for problems, as they stand in tables and charts."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields

from ck_explorer.model.problems import ConvProblem, MoeProblem, Problem

_DIRECTIONS = {"forward": "fwd", "backward_data": "bwd data", "backward_weight": "bwd weight"}


def sizes_text(sizes: Iterable[int]) -> str:
    return "x".join(map(str, sizes))


def short_label(problem: Problem) -> str:
    """Name a problem by its sizes alone, without its types and layout.

    >>> short_label(ConvProblem(8, 3, 64, (224, 224), 7, stride=2))
    'fwd 7x7/2, 3→64, 8x224x224'
    """
    if isinstance(problem, ConvProblem):
        return _convolution_label(problem)
    if isinstance(problem, MoeProblem):
        widths = sizes_text((problem.token, problem.model_dim, problem.inter_dim))
        return f"MoE stage {problem.stage}, {widths}, {problem.topk} of {problem.expert} experts"
    if problem.batch > 1:
        return f"GEMM {sizes_text((problem.batch, *problem.gemm_shape))}"
    return f"GEMM {sizes_text(problem.gemm_shape)}"


def _convolution_label(problem: ConvProblem) -> str:
    window = sizes_text(problem.filter)
    if max(problem.stride) > 1:
        window += f"/{sizes_text(dict.fromkeys(problem.stride))}"
    channels = f"{problem.in_channels}→{problem.out_channels}"
    if problem.groups > 1:
        channels += f" in {problem.groups} groups"
    image = sizes_text((problem.batch, *problem.input))
    return f"{_DIRECTIONS[problem.direction]} {window}, {channels}, {image}"


def label_with_types(problem: Problem) -> str:
    """Add the data type to the short label, and the layout or the kind of scaling."""
    form = getattr(problem, "variant", None) or problem.layout
    return f"{short_label(problem)}, {problem.data_type} {form}"


def distinct_labels(problems: Sequence[Problem]) -> list[str]:
    """Give each problem the shortest label that no other one of them has.

    >>> plain, dilated = (ConvProblem(8, 4, 4, (9, 9), 3, dilation=each) for each in (1, 2))
    >>> distinct_labels([plain, dilated])[1]
    'fwd 3x3, 4→4, 8x9x9, fp16 NHWGC, dilation=2x2'
    """
    labels = {problem: short_label(problem) for problem in problems}
    for alike in _sharing_a_label(labels):
        labels.update({problem: label_with_types(problem) for problem in alike})
    for alike in _sharing_a_label(labels):
        names = [each.name for each in fields(alike[0])]
        differing = [name for name in names if len({getattr(each, name) for each in alike}) > 1]
        for problem in alike:
            labels[problem] += "".join(_field_text(problem, name) for name in differing)
    return [labels[problem] for problem in problems]


def _sharing_a_label(labels: Mapping[Problem, str]) -> list[list[Problem]]:
    by_label = defaultdict(list)
    for problem, label in labels.items():
        by_label[label].append(problem)
    return [alike for alike in by_label.values() if len(alike) > 1]


def _field_text(problem: Problem, name: str) -> str:
    value = getattr(problem, name)
    if value is None:
        return ""
    return f", {name}={sizes_text(value) if isinstance(value, tuple) else value}"
