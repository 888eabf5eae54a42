"""The arguments and the help of each command. The magics are parsed here too."""

import re
import sys
from argparse import (
    Action,
    ArgumentParser,
    ArgumentTypeError,
    Namespace,
    RawDescriptionHelpFormatter,
)
from collections.abc import Sequence
from typing import Any, NoReturn

from ck_explorer import __version__
from ck_explorer.cli.words import options_apart, text_and_filters, without_options
from ck_explorer.io.errors import InputError, quoted

_NAME = "DeviceGroupedConvBwdWeight_Dl<256, 128, 128, 16, Default, 1>"
_PROBLEM = "MIOpenDriver convfp16 -n 64 -c 3 -H 224 -W 224 -k 64 -y 7 -x 7 -u 2 -v 2 -F 1"
_STATUS = "Exit status: 0, or 1 where a command's help says so, or 2 for bad input."
_CATALOGUE = "2024-10, 2026-05, a saved catalogue, a CK checkout, a ROCm install or a library"
_TIMINGS = "files, folders or globs; the bundled timings if left out"
#: The arguments that take pasted text, which needs no quotes.
_PASTED = ("what", "problem", "kernels")


def _whole_number(text: str) -> int:
    if not re.fullmatch(r"[+-]?[0-9]{1,9}", text):
        raise ArgumentTypeError(f"it takes a whole number, not {quoted(text)}.")
    return int(text)


_ARGUMENTS: dict[str, dict[str, Any]] = {
    "--catalog": {"metavar": "SOURCE", "help": f"{_CATALOGUE}; by default the newest bundled"},
    "--gpu": {"help": "a product such as MI300X, or an architecture such as gfx942"},
    "--split-k": {"type": _whole_number, "help": "by default a ckProfiler command's own, or 1"},
    "--kernel": {"metavar": "NAME", "help": "only the instances of this logged name"},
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
    "--show": {"choices": ("brief", "detailed", "ascii", "explain", "cpp", "instance-string")},
    "kernels": {
        "nargs": "?",
        "help": "C++ or a name, a file of it, or -; else the whole catalogue",
    },
    "paths": {"nargs": "+", "help": "files, folders or globs"},
    "timings": {"nargs": "*", "help": _TIMINGS},
    "--timings": {"nargs": "+", "metavar": "PATH", "help": _TIMINGS},
    "old": {"help": f"{_CATALOGUE}; PATH@REV is a git revision"},
    "--problems": {
        "nargs": "+",
        "metavar": "PATH",
        "help": "lists or traces whose coverage to count",
    },
    "new": {"help": "likewise"},
    "a": {"help": "the earlier timings: a file, folder or glob"},
    "b": {"help": "the later ones"},
    "perf_db": {"help": "a MIOpen perf-db, as text or SQLite, or a folder or glob of them"},
    "--repaired": {"metavar": "PATH", "help": "add the entries, repaired, to this perf-db"},
    "--proposals": {"action": "store_true", "help": "print the C++ of the proposed instances"},
    "--top": {"type": _whole_number, "default": 5, "help": "how many kernels; 5 by default"},
    "--report": {"metavar": "FILE.html", "help": "write a report that needs no Python"},
    "--script": {"metavar": "FILE.sh", "help": "write a script that tunes the heaviest layers"},
    "folder": {"nargs": "?", "help": "ck-notebooks by default"},
}

# Each command: what it does, its arguments (with ! if an option is required), and an example.
_COMMANDS = {
    "lab": (
        "Copy the notebooks to a folder, overwriting nothing, and open JupyterLab there.\n"
        "Other options go to JupyterLab.",
        ("folder",),
        "~/ck-notebooks --no-browser",
    ),
    "scan": (
        "Read the instances of a CK checkout, an install or aiter. Exits with 1 if it finds none.",
        ("checkout", "-o --output", "-D --define", "-U --undefine", "--ck", "--with-source"),
        "~/composable_kernel -o mine.ckcat",
    ),
    "list": (
        "List instances. Exits with 1 if none fits.",
        ("filters", "--catalog", "--kernel", "--columns", "--where"),
        "direction=forward data_type=fp16 scheduler=interwave --catalog 2024-10",
    ),
    "describe": (
        "Describe a kernel.",
        ("what", "filters", "--catalog", "--show", "--where"),
        f"'{_NAME}' layout=NHWGC data_type=fp16",
    ),
    "why": (
        "Say why instances cannot run a problem. Exits with 1 if none can and none is undecided.",
        ("problem", "filters", "--gpu!", "--catalog", "--split-k", "--kernel", "--where"),
        f"'{_PROBLEM}' --gpu MI300X",
    ),
    "lint": (
        "Check whether instances compile and run on a GPU. Exits with 1 on an error.",
        ("kernels", "filters", "--gpu!", "--catalog", "--where"),
        "--gpu MI300X --where family=gemm_universal",
    ),
    "ingest": (
        "Add timing files to a Parquet data set. Exits with 1 if a file could not be read.",
        ("paths", "-o --output!", "--gpu"),
        "'logs/*.txt' -o timings --gpu MI300X",
    ),
    "workload": (
        "Say where the time of a profiler trace goes, and what to do. It also takes a list of\n"
        "commands or a log. Only timings that you give are searched for faster times.",
        ("paths", "--gpu", "--catalog", "--timings", "--report", "--script"),
        "trace.json.gz --report report.html",
    ),
    "diff": (
        "Say what changed between two catalogues. Exits with 1 if anything did.",
        ("old", "new", "--where", "--problems", "--gpu"),
        "2024-10 2026-05 --where family=grouped_conv",
    ),
    "audit": (
        "Check a MIOpen perf-db against a catalogue. Exits with 1 if an entry is stale.",
        ("perf_db", "--catalog", "--gpu", "--repaired"),
        "gfx942130.db.txt --catalog 2026-05 --repaired repaired.db.txt",
    ),
    "compare": (
        "Compare two sets of timings. Exits with 1 if a problem slows by more than the tolerance.",
        ("a", "b", "--gpu", "--tolerance", "--ck-only"),
        "before/ after/ --tolerance 0.1",
    ),
    "prune": (
        "Find the fewest kernels that stay within a tolerance of CK's best times.",
        ("timings", "--catalog", "--gpu", "--tolerance"),
        "sweep.csv --gpu MI355X --format csv",
    ),
    "gaps": (
        "Say where MIOpen's other solvers beat CK, and which instances CK lacks.",
        ("timings", "--catalog", "--gpu", "--proposals"),
        "~/.config/miopen --catalog 2024-10",
    ),
    "recommend": (
        "Suggest kernels for a problem from similar measured ones. Exits with 1 if it cannot.",
        ("problem", "filters", "--gpu!", "--timings", "--catalog", "--top", "--where"),
        f"'{_PROBLEM}' --gpu MI300X --catalog 2024-10",
    ),
}

# The magics that are no command.
_MAGICS = {
    "explore": ("filters", "--catalog", "--timings", "--where"),
    "load": ("timings", "--gpu", "--catalog"),
}


class _Parser(ArgumentParser):
    """The arguments of one command or magic. A mistake is an `InputError`."""

    def __init__(self, wanted: Sequence[str], **settings: Any) -> None:
        super().__init__(allow_abbrev=False, **settings)
        self.wanted = wanted
        self.counts: dict[str, object] = dict.fromkeys(["-h", "--help"] * self.add_help, 0)
        for argument in wanted:
            key = argument.rstrip("!")
            self.add(*key.split(), **_ARGUMENTS[key]).required |= argument != key

    def add(self, *names: str, **settings: Any) -> Action:
        action = self.add_argument(*names, **settings)
        self.counts |= dict.fromkeys(action.option_strings, action.nargs)
        return action

    def error(self, message: str) -> NoReturn:
        if message.endswith("required: --gpu"):
            message = "Name the GPU, as in --gpu MI300X."
        raise InputError(message)

    def read(self, words: Sequence[str], cell: str = "") -> Namespace:
        options, others = options_apart(words, self.counts, "filters" in self.wanted)
        if {"-h", "--help"} & set(options):
            self.print_help()
            self.exit()
        if "folder" in self.wanted:
            return Namespace(rest=others)
        is_pasted = self.wanted[0] in _PASTED
        others = without_options(others, self.counts, is_pasted)
        if is_pasted:
            text, filters = text_and_filters(others)
            if cell and text and self.wanted[0] == "kernels" and "--gpu" not in " ".join(options):
                # `%%ck_lint MI300X`
                options, text = [*options, "--gpu", text], ""
            if cell or self.wanted[0] != "kernels":
                text = "\n".join(filter(None, (text, cell)))
            found = self.parse_args([*options, "--", ""])
            vars(found).update({self.wanted[0]: text, "filters": filters})
            return found
        return self.parse_args([*options, *["--"] * bool(others), *others])


def _command(name: str) -> _Parser:
    summary, wanted, example = _COMMANDS[name]
    parser = _Parser(
        wanted,
        prog=f"ck-explorer {name}",
        description=summary,
        epilog=f"example:\n  ck-explorer {name} {example}",
        formatter_class=RawDescriptionHelpFormatter,
    )
    if name != "lab":
        formats = ["text", "json", "csv", *["markdown"] * (name == "diff")]
        parser.add("--format", choices=formats, default="text")
        parser.add("--json", action="store_const", dest="format", const="json")
    return parser


def parse(arguments: Sequence[str] | None) -> Namespace:
    """A command line. Help and a mistake end the program."""
    words = sys.argv[1:] if arguments is None else arguments
    parser = ArgumentParser(
        prog="ck-explorer",
        description="Explore the kernel instances of AMD's Composable Kernel, and their timings.",
        epilog=f"`ck-explorer COMMAND --help` has an example. {_STATUS}",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (summary, _, _) in _COMMANDS.items():
        commands.add_parser(name, help=summary.partition(". ")[0].partition(".\n")[0].rstrip("."))
    command = _command(name := parser.parse_args(words[:1]).command)
    try:
        return Namespace(**{"command": name, "format": "text"} | vars(command.read(words[1:])))
    except InputError as error:
        ArgumentParser.error(command, str(error))


def parse_magic(name: str, words: Sequence[str], cell: str = "") -> Namespace:
    """The same for `%ck_<name>`, which has a value and so no `--format`."""
    return _Parser(_MAGICS.get(name) or _COMMANDS[name][1], add_help=False).read(words, cell)
