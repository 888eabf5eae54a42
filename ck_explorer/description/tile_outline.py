"""The lines of a tree that only a CK Tile kernel has."""

import re
from collections.abc import Iterable

from ck_explorer.description import glossary
from ck_explorer.description.kernel import shown, shown_field
from ck_explorer.description.tree import Node
from ck_explorer.reflect.instance import Field
from ck_explorer.reflect.names.ck_tile.kernel import TileKernel

_SIGNATURE = re.compile(r"Type$|(?<!Memory)Layout|HeadDim$|Head[dD]imV?$|Mode$|Stage$|Operation$")
_FEATURES = ("Attention", "Normalization and MoE")
_SHAPES = re.compile("^Gemm|PerBlock|^Vector|Tile")
#: Three fields that names write as one list.
_TRIPLES = {"Warps": "{}Warp", "Warp tile": "{}WarpTile"}


def add_triples(algorithm: Node, fields: Iterable[Field]) -> None:
    """Add a GEMM's warps and warp tile, after its block tile."""
    by_name = {one.name: one for one in fields}
    at = sum(line.label in ("Thread block size", "Data tile size") for line in algorithm.children)
    for label, pattern in reversed(_TRIPLES.items()):
        given = tuple(by_name[name] for side in "MNK" if (name := pattern.format(side)) in by_name)
        if len(given) > 1:
            algorithm.children.insert(at, Node(label, "×".join(map(shown_field, given)), given))


def add_fields(root: Node, kernel: TileKernel, fields: Iterable[Field]) -> None:
    """Add each field under CK's name and with its meaning, and then what has no label."""
    signature, algorithm = root.children
    padding, features = algorithm.add("Padding", ""), root.add("Features")
    for one in sorted(fields, key=lambda one: one.name != "BlockTile"):
        term = glossary.find_term(one.name, one.roles)
        if "kPad" in one.name:
            parent = padding
        elif _SIGNATURE.search(one.name) and one.name not in ("kKVLoadMode", "QuantType"):
            parent = signature
        else:
            is_feature = term and term.section in _FEATURES and not _SHAPES.search(one.name)
            parent = features if is_feature else algorithm
        parent.add(one.name, shown_field(one), (one,)).remark = glossary.meaning(one)
        if one.name == "BlockTile":
            axes = algorithm.add("Its axes", "")
            for axis, size in zip(kernel.axes, kernel.tile, strict=False):
                axes.add(axis, shown(size))
    algorithm.children.sort(key=lambda line: line is padding)
    unknown = root.add("Not understood")
    for where, text in kernel.unknown.items():
        unknown.add(where, text)
