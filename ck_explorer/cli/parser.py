"""The parser of command lines and of the magics' lines."""

import sys
from argparse import Action, ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence
from typing import Any, NoReturn

from ck_explorer import __version__
from ck_explorer.cli.arguments import ARGUMENTS, COMMANDS, MAGICS, PASTED_ARGUMENTS
from ck_explorer.cli.words import (
    refuse_unknown_options,
    split_off_options,
    text_and_filters,
    with_stray_fields,
)
from ck_explorer.io.errors import InputError

HELP_OPTIONS = ("-h", "--help")
_EXIT_STATUS = "Exit status: 0, or 1 where a command's help says so, or 2 for bad input."


class _Parser(ArgumentParser):
    """The arguments of one command or magic. A mistake is an `InputError`.

    argparse alone cannot take unquoted text that has flags of its own, such as a MIOpenDriver
    command. So `read` first separates our options from the rest, and hands argparse only those.
    """

    def __init__(self, arguments: Sequence[str], **settings: Any) -> None:
        super().__init__(allow_abbrev=False, **settings)
        self.arguments = arguments
        self.value_counts: dict[str, object] = {}
        if self.add_help:
            self.value_counts = dict.fromkeys(HELP_OPTIONS, 0)
        for argument in arguments:
            key = argument.removesuffix("!")
            action = self.add(*key.split(), **ARGUMENTS[key])
            if argument.endswith("!"):
                action.required = True

    def add(self, *names: str, **settings: Any) -> Action:
        action = self.add_argument(*names, **settings)
        self.value_counts |= dict.fromkeys(action.option_strings, action.nargs)
        return action

    def error(self, message: str) -> NoReturn:
        if message.endswith("required: --gpu"):
            message = "Name the GPU, as in --gpu MI300X."
        raise InputError(message)

    def read(self, words: Sequence[str], cell: str = "") -> Namespace:
        options, others = split_off_options(words, self.value_counts, "filters" in self.arguments)
        if any(option in HELP_OPTIONS for option in options):
            self.print_help()
            self.exit()
        if "folder" in self.arguments:  # `lab` passes the options that it lacks to JupyterLab.
            return Namespace(rest=others)
        takes_pasted_text = self.arguments[0] in PASTED_ARGUMENTS
        others = refuse_unknown_options(others, self.value_counts, takes_pasted_text)
        if takes_pasted_text:
            return self._read_pasted(options, others, cell)
        if others:
            return self.parse_args([*options, "--", *others])
        return self.parse_args(options)

    def _read_pasted(self, options: list[str], others: list[str], cell: str) -> Namespace:
        argument = self.arguments[0]
        text, filters = text_and_filters(others)
        names_gpu = any(option.startswith("--gpu") for option in options)
        if cell and text and argument == "kernels" and not names_gpu:
            options = [*options, "--gpu", text]  # As in `%%ck_lint MI300X`.
            text = None
        # Only lint's text may stay None, which means the whole catalogue.
        if cell or argument != "kernels":
            text = "\n".join(part for part in (text, cell) if part)
        if text and argument == "problem":
            text, filters = with_stray_fields(text, filters)
        parsed = self.parse_args([*options, "--", ""])
        setattr(parsed, argument, text)
        parsed.filters = filters
        return parsed


def _command_parser(name: str) -> _Parser:
    command = COMMANDS[name]
    parser = _Parser(
        command.arguments,
        prog=f"ck-explorer {name}",
        description=command.summary,
        epilog=f"example:\n  ck-explorer {name} {command.example}",
        formatter_class=RawDescriptionHelpFormatter,
    )
    if name != "lab":
        formats = ["text", "json", "csv"]
        if name == "diff":
            formats.append("markdown")
        parser.add("--format", choices=formats, default="text")
        parser.add("--json", action="store_const", dest="format", const="json")
    return parser


def parse(arguments: Sequence[str] | None) -> Namespace:
    """Parse a command line. A request for help, or a mistake, ends the program."""
    words = sys.argv[1:] if arguments is None else arguments
    parser = ArgumentParser(
        prog="ck-explorer",
        description="Explore the kernel instances of AMD's Composable Kernel, and their timings.",
        epilog=f"`ck-explorer COMMAND --help` has an example. {_EXIT_STATUS}",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        first_sentence = command.summary.replace("\n", " ").partition(". ")[0]
        commands.add_parser(name, help=first_sentence.rstrip("."))
    name = parser.parse_args(words[:1]).command
    command_parser = _command_parser(name)
    try:
        options = command_parser.read(words[1:])
    except InputError as error:
        ArgumentParser.error(command_parser, str(error))
    options.command = name
    return options


def parse_magic(name: str, words: Sequence[str], cell: str = "") -> Namespace:
    """Parse the line of `%ck_<name>`, which has a value and so no `--format`."""
    arguments = MAGICS[name] if name in MAGICS else COMMANDS[name].arguments
    return _Parser(arguments, add_help=False).read(words, cell)
