"""The one glossary behind `explain()`, the HTML tree and docs/reference/glossary.md."""

import re
import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from ck_explorer.reflect.instance import Field


@dataclass(frozen=True)
class Term:
    """An entry. It explains the parameters with these `roles`, or whose names fit `names`."""

    section: str
    meaning: str
    roles: str = ""
    names: str = ""
    columns: str = ""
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
    """Find a parameter's entry. There is none for one of a CK version that is not known."""
    by_role = (term for term in terms() if set(roles) & set(term.roles.split()))
    by_name = (term for term in terms() if term.names and re.fullmatch(term.names, name))
    return next(by_role, None) or next(by_name, None)


def meaning(field: Field) -> str:
    """Say what a parameter means, in plain text."""
    term = find_term(field.name, field.roles)
    return term.meaning.replace("`", "") if term else ""


def cost(role: str) -> str:
    """Say what the choice in a role costs."""
    term = find_term("", (role,))
    return term.cost if term else ""


def values() -> dict[str, dict[str, str]]:
    """Return, for each kind of choice, what each of its values means."""
    return dict(_contents()["values"])


def value_meaning(kind: object, value: object) -> str:
    return values().get(str(kind), {}).get(str(value), "")
