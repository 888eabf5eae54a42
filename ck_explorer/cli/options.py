"""The parsed options of a command or a magic, as the arguments of a public function."""

import sys
from argparse import Namespace

import pandas as pd

from ck_explorer.api.inputs import Question, resolve_catalog
from ck_explorer.catalog.catalog import Catalog
from ck_explorer.cli.words import typed_filter
from ck_explorer.io.errors import InputError
from ck_explorer.io.pasted_text import MOST_CHARACTERS_READ, resolve_text


def filter_of(options: Namespace) -> dict[str, str | list[str]]:
    """Return the filters, wherever they stood, as the arguments of `Catalog.filter`."""
    return typed_filter(getattr(options, "filters", []) + getattr(options, "where", []))


def catalog_of(options: Namespace, fits: pd.DataFrame | str | Question | None = None) -> Catalog:
    """Return the catalogue of `--catalog`, or the default one for `fits`, filtered."""
    return resolve_catalog(options.catalog, fits=fits).filter(**filter_of(options))


def problem_of(options: Namespace) -> str:
    """Return the problem's text. A `direction` filter also chooses among a command's directions."""
    directions = [word for word in options.filters + options.where if word.startswith("direction=")]
    return "\n".join([text_of(options.problem), *directions])


def text_of(given: str) -> str:
    """Return the argument itself, the file that it names, or standard input for `-`."""
    if given != "-":
        return resolve_text(given)
    try:
        return sys.stdin.read(MOST_CHARACTERS_READ)
    except UnicodeDecodeError as error:
        raise InputError(f"Cannot read the standard input as UTF-8 text: {error}.") from error
