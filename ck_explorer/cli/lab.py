"""`ck-explorer lab`: the user's own copy of the notebooks, in JupyterLab."""

import os
import sys
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NoReturn
from urllib.parse import quote

from ck_explorer.io.bundled import NOTEBOOKS
from ck_explorer.io.errors import InputError, unknown
from ck_explorer.io.files import given_path

_DEFAULT_FOLDER = "ck-notebooks"
#: JupyterLab's own ways to name the folder that it serves.
_FOLDER_OPTIONS = ("--notebook-dir", "--ServerApp.root_dir", "--NotebookApp.notebook_dir")
# Left to itself, JupyterLab asks the internet for updates and extensions.
_OFFLINE = (
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
)


def copy_notebooks(folder: Path) -> list[Path]:
    """Copy the notebooks that `folder` lacks, and return the paths of all of them in order."""
    notebooks = sorted(NOTEBOOKS.glob("*.ipynb"))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for notebook in notebooks:
            with suppress(FileExistsError), (folder / notebook.name).open("xb") as copy:
                copy.write(notebook.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot copy the notebooks to {folder}: {error.strerror}.") from error
    return [folder / notebook.name for notebook in notebooks]


def _takes_value(word: str) -> bool:
    """Tell whether this is one of JupyterLab's options whose value is the next word."""
    from jupyterlab.labapp import LabApp

    is_long_option = word.startswith("--") and word != "--"
    return is_long_option and "=" not in word and word.lstrip("-") not in LabApp.flags


def places_and_options(words: list[str]) -> tuple[list[str], list[str]]:
    """Separate the folder and the notebook that the user named from JupyterLab's own options.

    >>> places_and_options(["--port", "8899", "--no-browser", "--notebook-dir=mine"])
    (['mine'], ['--port', '8899', '--no-browser'])
    """
    places, options = [], []
    for before, word in pairwise(["", *words]):
        name, _, value = word.partition("=")
        if name in _FOLDER_OPTIONS:
            if value:
                places.append(value)
        elif before in _FOLDER_OPTIONS:
            places.append(word)
        elif word.startswith("-") or _takes_value(before):
            if word != "--":
                options.append(word)
        else:
            places.append(word)
    return places, options


def notebook_to_open(places: list[str]) -> Path:
    """Find the notebook that is meant, copying the bundled ones unless it is the user's own."""
    notebooks = [place for place in places if place.endswith(".ipynb")]
    folders = [place for place in places if place not in notebooks]
    if len(folders) > 1 or len(notebooks) > 1:
        raise InputError(f"Give one folder and one notebook at most, not {' and '.join(places)}.")
    bundled = sorted(notebook.name for notebook in NOTEBOOKS.glob("*.ipynb"))
    if folders:
        folder = given_path(folders[0], "Give a folder for the notebooks.")
    elif any(Path(name).exists() for name in bundled):
        folder = Path()  # The user is inside their copy already.
    else:
        folder = Path(_DEFAULT_FOLDER)
    if not notebooks:
        return copy_notebooks(folder.resolve())[0]

    named = given_path(notebooks[0], "Give a notebook's name.")
    choices = (folder / named, named) if folders else (named, folder / named)
    for choice in choices:
        if choice.is_file():
            return choice.resolve()
    if named.name not in bundled:
        raise unknown("notebook", notebooks[0], bundled)
    if named.parent != Path():
        folder = named.parent
    copy_notebooks(folder)
    return (folder / named.name).resolve()


def open_lab(words: list[str]) -> NoReturn:
    named, options = places_and_options(words)
    first = notebook_to_open(named)
    # Jupyter refuses to start as root without the flag, and ROCm's containers run as root.
    as_root = ["--allow-root"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    places = [
        f"--ServerApp.root_dir={first.parent}",
        f"--LabApp.default_url=/lab/tree/{quote(first.name)}",
        f"--LabApp.extra_labextensions_path={Path(__file__).parent / 'extensions'}",
    ]
    # This environment comes first, so that a notebook's kernel is one that has the package.
    os.environ["PATH"] = os.pathsep.join(
        [str(Path(sys.executable).parent), os.environ.get("PATH", "")]
    )
    os.execv(
        sys.executable, [sys.executable, "-m", "jupyterlab", *places, *_OFFLINE, *as_root, *options]
    )
