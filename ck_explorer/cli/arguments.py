"""The arguments, the help and an example of each command and magic."""

import re
from argparse import ArgumentTypeError
from typing import Any, NamedTuple

from ck_explorer.io.errors import quoted

_NAME = "DeviceGroupedConvBwdWeight_Dl<256, 128, 128, 16, Default, 1>"
_PROBLEM = "MIOpenDriver convfp16 -n 64 -c 3 -H 224 -W 224 -k 64 -y 7 -x 7 -u 2 -v 2 -F 1"
_CATALOGUE = "rocm-7.2, rocm-6.3, a saved catalogue, a CK checkout, a ROCm install or a library"
_TIMINGS = "files, folders or globs; the bundled timings if left out"
#: The arguments that take pasted text, which needs no quotes.
PASTED_ARGUMENTS = ("what", "problem", "kernels")


def _whole_number(text: str) -> int:
    if not re.fullmatch(r"[+-]?[0-9]{1,9}", text):
        raise ArgumentTypeError(f"it takes a whole number, not {quoted(text)}.")
    return int(text)


#: The settings of each argument for `add_argument`, by its names.
ARGUMENTS: dict[str, dict[str, Any]] = {
    "--catalog": {"metavar": "SOURCE", "help": f"{_CATALOGUE}; by default the best fit"},
    "--gpu": {"help": "a product such as MI300X, or an architecture such as gfx942"},
    "--split-k": {"type": _whole_number, "help": "by default a ckProfiler command's own, or 1"},
    "--kernel": {"metavar": "NAME", "help": "only these instances: a name, an id, C++ or a file"},
    "--tolerance": {"type": float, "default": 0.05, "help": "a share of the time; 0.05 by default"},
    "filters": {"nargs": "*", "metavar": "COLUMN=VALUE", "help": "such as data_type=fp16,bf16"},
    "--where": {"action": "append", "default": [], "metavar": "COLUMN=VALUE", "help": "a filter"},
    "problem": {"help": "a MIOpenDriver or ckProfiler command, a find-db key, or gemm m=8 n=8 k=8"},
    "checkout": {"help": "a CK checkout or its monorepo, a ROCm install, or one library"},
    "-o --output": {"metavar": "PATH", "help": "where to save the result"},
    "-D --define": {
        "action": "append",
        "default": [],
        "metavar": "NAME[=VALUE]",
        "help": "a macro",
    },
    "-U --undefine": {"action": "append", "default": [], "metavar": "NAME", "help": "drop a macro"},
    "--ck": {"metavar": "CK", "help": "for aiter: the CK to read in place of its submodule"},
    "--with-source": {
        "action": "store_true",
        "help": "save CK's headers in the file, so that it gives its own verdicts on any machine",
    },
    "--ck-only": {
        "action": "store_true",
        "help": "compare CK's times, even where it loses",
    },
    "--columns": {"metavar": "A,B", "help": "the columns to print"},
    "what": {"help": "an id, a logged name, an instance string or C++; - reads standard input"},
    "--show": {
        "choices": ("brief", "detailed", "ascii", "explain", "glossary", "cpp", "instance-string")
    },
    "kernels": {
        "nargs": "?",
        "help": "C++ or a name, a file of it, or -; else the whole catalogue",
    },
    "paths": {"nargs": "+", "help": "files, folders or globs"},
    "timings": {"nargs": "*", "help": _TIMINGS},
    "--timings": {"nargs": "+", "metavar": "PATH", "help": "files, folders or globs of timings"},
    "old": {"help": f"{_CATALOGUE}; PATH@REV is a git revision"},
    "--problems": {
        "nargs": "+",
        "metavar": "PATH",
        "help": "lists or traces whose coverage to count",
    },
    "new": {"help": "likewise"},
    "a": {"help": "the earlier timings or trace: a file, folder or glob"},
    "b": {"help": "the later ones"},
    "perf_db": {"help": "a MIOpen perf-db, as text or SQLite, or a folder or glob of them"},
    "--repaired": {
        "metavar": "PATH",
        "help": "write repaired entries here, keeping the file's own",
    },
    "--proposals": {"action": "store_true", "help": "print the C++ of the proposed instances"},
    "--top": {"type": _whole_number, "default": 5, "help": "how many kernels; 5 by default"},
    "--report": {"metavar": "FILE.html", "help": "write a report that needs no Python"},
    "--script": {"metavar": "FILE.sh", "help": "write a script that tunes the heaviest layers"},
    "folder": {"nargs": "?", "help": "a folder, ck-notebooks by default, or a notebook"},
}


class Command(NamedTuple):
    summary: str
    #: These are keys of `ARGUMENTS`. An option that ends in `!` is required.
    arguments: tuple[str, ...]
    example: str


COMMANDS = {
    "lab": Command(
        "Copy the notebooks to a folder, overwriting nothing, and open JupyterLab there.\n"
        "Other options go to JupyterLab.",
        ("folder",),
        "~/ck-notebooks --no-browser",
    ),
    "scan": Command(
        "Read the instances of a CK checkout, an install or aiter. Exits with 1 if it finds none.",
        ("checkout", "-o --output", "-D --define", "-U --undefine", "--ck", "--with-source"),
        "~/composable_kernel -o mine.ckcat",
    ),
    "list": Command(
        "List instances. Exits with 1 if none fits.",
        ("filters", "--catalog", "--kernel", "--columns", "--where"),
        "direction=forward data_type=fp16 scheduler=interwave --catalog rocm-6.3",
    ),
    "describe": Command(
        "Describe a kernel.",
        ("what", "filters", "--catalog", "--show", "--where"),
        f"'{_NAME}' layout=NHWGC data_type=fp16",
    ),
    "why": Command(
        "Say why instances cannot run a problem. Exits with 1 if none can and none is unknown.",
        ("problem", "filters", "--gpu!", "--catalog", "--split-k", "--kernel", "--where"),
        f"'{_PROBLEM}' --gpu MI300X",
    ),
    "lint": Command(
        "Check whether instances compile and run on a GPU. Exits with 1 on an error.",
        ("kernels", "filters", "--gpu!", "--catalog", "--where"),
        "--gpu MI300X --where family=gemm_universal",
    ),
    "ingest": Command(
        "Add timing files to a Parquet data set. Exits with 1 if a file could not be read.",
        ("paths", "-o --output!", "--gpu"),
        "'logs/*.txt' -o timings --gpu MI300X",
    ),
    "workload": Command(
        "Say where the time of a profiler trace goes, and what to do. It also takes a list of\n"
        "commands or a log. Only timings that you give are searched for faster times.",
        ("paths", "--gpu", "--catalog", "--timings", "--report", "--script"),
        "trace.json.gz --report report.html",
    ),
    "diff": Command(
        "Say what changed between two catalogues. Exits with 1 if anything did.",
        ("old", "new", "--where", "--problems", "--gpu"),
        "rocm-6.3 rocm-7.2 --where family=grouped_conv",
    ),
    "audit": Command(
        "Check a MIOpen perf-db or an aiter table. Exits with 1 if an entry is stale.",
        ("perf_db", "--catalog", "--gpu", "--repaired"),
        "gfx942130.db.txt --catalog rocm-7.2 --repaired repaired.db.txt",
    ),
    "compare": Command(
        "Compare two sets of timings, or two traces.\n"
        "Exits with 1 if a problem slows by more than the tolerance.",
        ("a", "b", "--gpu", "--tolerance", "--ck-only"),
        "before/ after/ --tolerance 0.1",
    ),
    "prune": Command(
        "Find the fewest kernels that stay within a tolerance of CK's best times.",
        ("timings", "--catalog", "--gpu", "--tolerance"),
        "sweep.csv --gpu MI355X --format csv",
    ),
    "gaps": Command(
        "Say where MIOpen's other solvers beat CK, and which instances CK lacks.",
        ("timings", "--catalog", "--gpu", "--proposals"),
        "~/.config/miopen --catalog rocm-6.3",
    ),
    "recommend": Command(
        "Suggest kernels for a problem from similar measured ones. Exits with 1 if it cannot.\n"
        "It uses the bundled timings unless you give some.",
        ("problem", "filters", "--gpu!", "--timings", "--catalog", "--top", "--where"),
        f"'{_PROBLEM}' --gpu MI300X",
    ),
}

#: The arguments of the magics that have no command of the same name.
MAGICS = {
    "explore": ("filters", "--catalog", "--timings", "--where"),
    "load": ("timings", "--gpu", "--catalog"),
}
