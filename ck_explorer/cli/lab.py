"""`ck-explorer lab`: the user's own copy of the notebooks, in JupyterLab."""

import os
import sys
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NoReturn

from ck_explorer.io.bundled import NOTEBOOKS
from ck_explorer.io.errors import InputError
from ck_explorer.io.files import given_path

# Left to itself, JupyterLab asks the internet for updates and extensions.
_OFFLINE = (
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
)


def copy_notebooks(folder: Path) -> list[Path]:
    """Their paths in `folder`, in order. One that is there already stays as it is."""
    notebooks = sorted(NOTEBOOKS.glob("*.ipynb"))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for notebook in notebooks:
            with suppress(FileExistsError), (folder / notebook.name).open("xb") as copy:
                copy.write(notebook.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot copy the notebooks to {folder}: {error.strerror}.") from error
    return [folder / notebook.name for notebook in notebooks]


def _takes_value(option: str) -> bool:
    from jupyterlab.labapp import LabApp

    return "=" not in option and option.lstrip("-") not in LabApp.flags


def folder_and_options(words: list[str]) -> tuple[str, list[str]]:
    """
    >>> folder_and_options(["--port", "8899", "--no-browser", "mine"])
    ('mine', ['--port', '8899', '--no-browser'])
    """
    folders, options = [], []
    for before, word in pairwise(["", *words]):
        if word.startswith("-") or (
            before.startswith("--") and before != "--" and _takes_value(before)
        ):
            options += [word] * (word != "--")
        else:
            folders.append(word)
    if len(folders) > 1:
        raise InputError(f"Give one folder for the notebooks, not {' and '.join(folders)}.")
    return next(iter(folders), "ck-notebooks"), options


def open_lab(words: list[str]) -> NoReturn:
    folder, options = folder_and_options(words)
    first = copy_notebooks(given_path(folder, "Give a folder for the notebooks.").resolve())[0]
    # Jupyter refuses to start as root without the flag, and ROCm's containers run as root.
    as_root = ["--allow-root"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    places = [
        f"--ServerApp.root_dir={first.parent}",
        f"--LabApp.default_url=/lab/tree/{first.name}",
        f"--LabApp.extra_labextensions_path={Path(__file__).parent / 'extensions'}",
    ]
    # This environment comes first, so that a notebook's kernel is one that has the package.
    os.environ["PATH"] = os.pathsep.join(
        [str(Path(sys.executable).parent), os.environ.get("PATH", "")]
    )
    os.execv(
        sys.executable, [sys.executable, "-m", "jupyterlab", *places, *_OFFLINE, *as_root, *options]
    )
