"""Print the glossary page: `python tools/glossary_page.py > docs/reference/glossary.md`."""

import re
import sys
from collections.abc import Iterator
from itertools import groupby

from ck_explorer.catalog.catalog import bundled_catalogs, library_of
from ck_explorer.description.glossary import Term, find_term, terms, value_meanings
from ck_explorer.reflect.instance import Field, fields_of
from ck_explorer.reflect.names.ck_tile.kernel import roles_in
from ck_explorer.reflect.names.ck_tile.strings import STRING_FORMATS
from ck_explorer.reflect.names.ck_tile.symbols import headers

_OPENING = """# Glossary

Look up a template parameter, a field of a CK Tile name, or a column of `Catalog.instances` by
searching this page for it. `explain(glossary=True)` says the same of one kernel:

```python
import ck_explorer as ckx

text = ckx.describe("dd6004f543de").explain(glossary=True)
assert "BlockSize = 256. Threads in a workgroup." in text
```"""
_CLOSING = """
## Changing a term

The words are in `ck_explorer/description/glossary.toml`. After a change, write this page again:

```sh
python tools/glossary_page.py > docs/reference/glossary.md
```"""
_TILE = ("CK Tile", "Attention", "Normalization and MoE")
#: A tree shows these as `BlockTile` and `VLayout`.
_RESPELT = {"kM0", "kN0", "kK0", "kN1", "IsVLayoutRowMajor"}
_CHOICES = {
    "specialization": "Specializations",
    "block_gemm": "Block-GEMM pipelines (`pipeline_kind` is `block_gemm`)",
    "gridwise": "Gridwise pipelines (`pipeline_kind` is `gridwise`)",
    "scheduler": "Schedulers",
    "tile_gemm": "CK Tile's GEMM pipelines (`pipeline_kind` is `ck_tile`)",
    "attention": "Attention pipelines",
    "tile_kind": "Kinds of CK Tile and MoE kernels",
}


def _tile_names() -> set[str]:
    """The fields of CK Tile's strings and symbols, and those that only its names have."""
    lists = [*STRING_FORMATS.values(), *headers()["classes"].values()]
    names = re.findall(r"[A-Za-z][\w.]*", " ".join(text for some in lists for text in some))
    spelled = (name for term in terms() if term.section in _TILE for name in term.names.split("|"))
    return {*names, *(name for name in spelled if name.isidentifier())} - _RESPELT


def names_by_term() -> dict[Term | None, set[str]]:
    """The parameters of every bundled class and of CK Tile. None has those that lack a term."""
    labelled = [
        Field(name, 0, roles_in("GroupedConvolutionForwardKernel", name)) for name in _tile_names()
    ]
    for catalog in bundled_catalogs():
        for _, ids, _ in library_of(catalog).groups(catalog.instances.index):
            labelled += fields_of(catalog[ids[0]])
    found: dict[Term | None, set[str]] = {}
    for one in labelled:
        found.setdefault(find_term(one.name, one.roles), set()).add(one.name)
    return found


def _lines() -> Iterator[str]:
    names = names_by_term()
    yield _OPENING
    for section, entries in groupby(terms(), lambda term: term.section):
        yield f"\n## {section}\n\n| CK's names | Columns | Meaning |\n|---|---|---|"
        for term in (term for term in entries if term in names):
            spelled = ", ".join(f"`{name}`" for name in sorted(names[term]))
            columns = ", ".join(f"`{column}`" for column in term.columns.split())
            yield f"| {spelled} | {columns} | {f'{term.meaning} {term.cost}'.strip()} |"
    for kind, meanings in value_meanings().items():
        yield f"\n## {_CHOICES[kind]}\n\n| Value | Meaning |\n|---|---|"
        yield from (f"| `{value}` | {meaning} |" for value, meaning in meanings.items())
    yield _CLOSING


def page() -> str:
    return "\n".join(_lines()) + "\n"


if __name__ == "__main__":
    sys.stdout.buffer.write(page().encode())
