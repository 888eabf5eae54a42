"""The kernels that can be reached from each instance, in a graph of references in host code.

The search starts at the vtable of the instance's nested `Invoker`. Some classes borrow another
class's `Invoker`, and then it starts at the instance's own vtable, whose `MakeInvokerPointer` leads
to that one.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

#: The mangled name of a class template's instance, or of the `Invoker` nested in one.
TRACED_TYPE = re.compile(rb"N2ck16tensor_operation6device[\w$]*E(?:7Invoker)?E")
_INVOKER_END = b"7InvokerE"


class LaunchTrace(NamedTuple):
    """The kernels that each instance can launch, as the references in its host code show."""

    #: The names of each instance's kernels, by the instance's mangled type name.
    launched: Mapping[str, set[str]]
    #: The kernels that the host registers, but whose handles were not found. No trace has them.
    lost: frozenset[str] = frozenset()


NO_TRACE = LaunchTrace({})


def starting_points(vtables: Mapping[int, bytes]) -> dict[int, str]:
    """Choose a vtable for each instance, and give each chosen one the instance's type name."""
    node_of = {name: node for node, name in vtables.items() if TRACED_TYPE.fullmatch(name)}
    chosen = {name: node for name, node in node_of.items() if not name.endswith(_INVOKER_END)}
    for name, node in node_of.items():
        if name.endswith(_INVOKER_END):
            chosen[name.removesuffix(_INVOKER_END) + b"E"] = node
    return {node: name.decode() for name, node in chosen.items()}


def reachable_kernels(
    vtables: Mapping[int, str],
    handles: Mapping[int, str],
    sources: NDArray[np.int64],
    targets: NDArray[np.int64],
) -> LaunchTrace:
    """Follow the edges from each vtable to the kernels.

    Nodes are numbers, and an edge leads from `sources[i]` to `targets[i]`. One with a negative end
    is ignored. `vtables` has the node of each instance, and `handles` that of each kernel.
    """
    successors: dict[int, set[int]] = defaultdict(set)
    is_useful = leads_to(list(handles), sources, targets)
    for source, target in zip(
        sources[is_useful].tolist(), targets[is_useful].tolist(), strict=True
    ):
        successors[source].add(target)
    launched = {}
    for vtable, name in vtables.items():
        reached, pending = {vtable}, [vtable]
        while pending:
            node = pending.pop()
            if node not in handles:
                new = successors[node] - reached
                reached |= new
                pending += new
        launched[name] = {handles[node] for node in reached if node in handles}
    return LaunchTrace(launched)


def leads_to(
    goals: list[int], sources: NDArray[np.int64], targets: NDArray[np.int64]
) -> NDArray[np.bool_]:
    """Mark the edges that are on a path to one of the goals. Few are, and the rest can go."""
    is_valid = (sources >= 0) & (targets >= 0)
    size = max(sources.max(initial=0), targets.max(initial=0), *goals, 0) + 1
    reaches_goal = np.zeros(size, dtype=bool)
    reaches_goal[goals] = True
    while True:
        is_on_path = is_valid & reaches_goal[targets]
        if reaches_goal[sources[is_on_path]].all():
            return is_on_path
        reaches_goal[sources[is_on_path]] = True
