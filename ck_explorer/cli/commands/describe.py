"""The `describe` command."""

from argparse import Namespace
from collections.abc import Callable

import pandas as pd

import ck_explorer as ckx
from ck_explorer.api.inputs import resolve_catalog
from ck_explorer.cli.options import filter_of, text_of
from ck_explorer.cli.result import Result


def described(options: Namespace) -> tuple["ckx.Description", Callable[[], str]]:
    """The description, and its text in the form that `--show` asks for."""
    catalog = None if options.catalog is None else resolve_catalog(options.catalog)
    found = ckx.describe(text_of(options.what), catalog, **filter_of(options))
    texts: dict[str | None, Callable[[], str]] = {
        None: lambda: str(found),
        "brief": found.brief,
        "detailed": found.detailed,
        "ascii": lambda: found.detailed(ascii=True),
        "explain": found.explain,
        "cpp": found.cpp,
        "instance-string": found.instance_string,
    }
    return found, texts[options.show]


def run_describe(options: Namespace) -> Result:
    found, text = described(options)
    rows = [{"id": i.id, "template": i.template, **i.params} for i in found.instances]
    return Result(text, pd.DataFrame(rows), False, found.to_dict())
