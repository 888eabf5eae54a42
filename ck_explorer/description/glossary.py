"""The glossary of CK's parameters, which `explain()`, the HTML tree and the reference all use.

Its text is in glossary.toml, beside this module.
"""

import re
import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from ck_explorer.reflect.instance import Field


@dataclass(frozen=True)
class Term:
    """An entry of the glossary, which explains one or more template parameters."""

    section: str
    meaning: str
    #: The roles of the parameters that it explains, separated by spaces.
    roles: str = ""
    #: A regular expression for the names of further parameters that it explains.
    names: str = ""
    #: The columns of `Catalog.instances` that show these parameters, separated by spaces.
    columns: str = ""
    #: What the choice gains and loses in speed or precision, as a sentence.
    cost: str = ""


@cache
def _contents() -> dict[str, Any]:
    return tomllib.loads((files(__package__) / "glossary.toml").read_text(encoding="utf-8"))


@cache
def terms() -> tuple[Term, ...]:
    sections = _contents()["terms"].items()
    return tuple(Term(section, **entry) for section, entries in sections for entry in entries)


@cache
def find_term(name: str, roles: tuple[str, ...] = ()) -> Term | None:
    """Find a parameter's entry by its roles, or else by its name.

    The result is None for a parameter that only an unknown version of CK has.
    """
    by_role = (term for term in terms() if set(roles) & set(term.roles.split()))
    by_name = (term for term in terms() if term.names and re.fullmatch(term.names, name))
    return next(by_role, None) or next(by_name, None)


def meaning(field: Field) -> str:
    """Say what a parameter means, in plain text."""
    term = find_term(field.name, field.roles)
    return term.meaning.replace("`", "") if term else ""


def cost(role: str) -> str:
    """Say what the choice of the parameter in a role trades, or return "" if nothing is written."""
    term = find_term("", (role,))
    return term.cost if term else ""


def value_meanings() -> dict[str, dict[str, str]]:
    """Map each kind of choice, such as `scheduler`, to the meaning of each of its values."""
    return dict(_contents()["values"])


def value_meaning(kind: object, value: object) -> str:
    return value_meanings().get(str(kind), {}).get(str(value), "")
