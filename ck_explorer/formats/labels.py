"""Short names for problems, as they stand in tables and charts."""

from collections import Counter
from collections.abc import Iterable, Sequence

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
    """Give each problem the shortest label that no other one of them has."""
    labels = {problem: short_label(problem) for problem in problems}
    for longer_label in (label_with_types, str):
        uses = Counter(labels.values())
        for problem, label in labels.items():
            if uses[label] > 1:
                labels[problem] = longer_label(problem)
    return [labels[problem] for problem in problems]
