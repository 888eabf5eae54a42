"""The `describe` command."""

from argparse import Namespace
from collections.abc import Callable

import pandas as pd

import ck_explorer as ckx
from ck_explorer.cli.options import filter_of, text_of
from ck_explorer.cli.result import Result


def described(options: Namespace) -> tuple["ckx.Description", Callable[[], str]]:
    """Return the description, and a function that writes the text that `--show` asks for."""
    found = ckx.describe(text_of(options.what), options.catalog, **filter_of(options))
    texts: dict[str | None, Callable[[], str]] = {
        None: lambda: str(found),
        "brief": found.brief,
        "detailed": found.detailed,
        "ascii": lambda: found.detailed(ascii=True),
        "explain": found.explain,
        "glossary": lambda: found.explain(glossary=True),
        "cpp": found.cpp,
        "instance-string": found.instance_string,
    }
    return found, texts[options.show]


def run_describe(options: Namespace) -> Result:
    found, text = described(options)
    rows = [{"id": i.id, "template": i.template, **i.params} for i in found.instances]
    return Result(text, pd.DataFrame(rows), False, found.to_dict())
