"""The magics. The commands' parser reads their lines; bad input gives a message, no traceback."""

import inspect
from argparse import Namespace
from collections.abc import Callable
from functools import wraps

import pandas as pd
from IPython.core.error import UsageError
from IPython.core.magic import Magics, line_cell_magic, line_magic, magics_class, no_var_expand
from IPython.display import display

import ck_explorer as ckx
from ck_explorer.api.frame import answer_of, with_conclusion
from ck_explorer.api.inputs import resolve_timings
from ck_explorer.catalog.catalog import Catalog
from ck_explorer.cli.commands.describe import described
from ck_explorer.cli.commands.lint import linted
from ck_explorer.cli.commands.why import explained
from ck_explorer.cli.options import filter_of
from ck_explorer.cli.parser import parse_magic
from ck_explorer.cli.words import pasted_words, path_words
from ck_explorer.io.errors import InputError
from ck_explorer.io.warning import plain_warnings
from ck_explorer.report.answer import Answer


def _friendly(magic: Callable[..., object]) -> Callable[..., object]:
    """Give a magic `--help`, and errors and warnings that show no place in our code."""

    @wraps(magic)
    def run(self: Magics, line: str, *cell: str) -> object:
        if line.strip() == "-h" or "--help" in line.split():
            print(inspect.getdoc(magic))
            return None
        try:
            with plain_warnings():
                return magic(self, line, *cell)
        except InputError as error:
            raise UsageError(str(error)) from None

    return run


@magics_class
class CkMagics(Magics):
    def _options(self, name: str, words: list[str], cell: str | None = None) -> Namespace:
        """Parse a magic's line. A catalogue or timings can be the name of a variable."""
        options = parse_magic(name, words, cell or "")
        variables = getattr(self.shell, "user_ns", {})
        if isinstance(variables.get(options.catalog), Catalog):
            options.catalog = variables[options.catalog]
        timings = getattr(options, "timings", None) or []
        if len(timings) == 1 and isinstance(variables.get(timings[0]), pd.DataFrame):
            options.timings = variables[timings[0]]
        elif not timings:
            options.timings = None
        return options

    @no_var_expand
    @line_magic
    @_friendly
    def ck_explore(self, line: str) -> object:
        """Open the explorer, with filters if you give any.

        %ck_explore [--catalog SOURCE] [--timings SOURCE] [COLUMN=VALUE ...]

        A source is a variable or a path. A catalogue can also be rocm-7.2 or rocm-6.3. Examples:

            %ck_explore
            explorer = %ck_explore --catalog rocm-7.2 scheduler=interwave data_type=fp16,bf16
        """
        options = self._options("explore", path_words(line))
        columns = filter_of(options)
        explorer = ckx.explore(options.catalog, options.timings)
        if columns:
            explorer.set_filter(**columns)
        return explorer

    @no_var_expand
    @line_cell_magic
    @_friendly
    def ck_describe(self, line: str, cell: str | None = None) -> object:
        """Describe an id, a logged name or its whole line, an instance string, or C++.

        %ck_describe [--catalog SOURCE] [--show FORM] TEXT [COLUMN=VALUE ...]

        As a cell magic it takes the text from the cell. Examples:

            %ck_describe DeviceGroupedConvBwdWeight_Dl<256, 128, 128, 16, Default, 1> layout=NHWGC

            %%ck_describe --catalog rocm-6.3
            DeviceGemm_Xdl_CShuffleV3<Row, Col, Row, F16, ...>,
        """
        options = self._options("describe", pasted_words(line), cell)
        found, text = described(options)
        if options.show:
            print(text())
            return None
        return found

    @line_magic
    @_friendly
    def ck_load(self, line: str) -> object:
        """Read timings into a frame, and join them to a catalogue if you name one.

        %ck_load [--gpu GPU] [--catalog SOURCE] [PATH ...]

        With no path it gives the bundled timings. Examples:

            timings = %ck_load ~/.config/miopen
            joined = %ck_load logs/*.txt --gpu MI300X --catalog rocm-7.2
        """
        options = self._options("load", path_words(line))
        if options.gpu and not isinstance(options.timings, list):
            raise InputError("--gpu says where your own files were measured. Give their paths.")
        timings = resolve_timings(options.timings, options.gpu)
        if options.catalog is None:
            return timings
        return ckx.join(timings, options.catalog)

    @no_var_expand
    @line_cell_magic
    @_friendly
    def ck_why(self, line: str, cell: str | None = None) -> object:
        """Say why instances cannot run a problem. The value has each instance's verdict.

        %ck_why --gpu GPU [--catalog SOURCE] [--split-k N] [--kernel "NAME"] PROBLEM [COLUMN=VALUE]

        The problem is a MIOpenDriver or ckProfiler command, a find-db key, or gemm m=32 n=512
        k=7168. Example:

            %ck_why --gpu MI300X MIOpenDriver convfp16 -c 3 -k 64 -y 7 -x 7 -F 1 instruction=xdl
        """
        verdicts = explained(self._options("why", pasted_words(line), cell))
        # The answer shows even if the value is assigned, so the value does not repeat it.
        display(answer_of(verdicts))
        return with_conclusion(verdicts, Answer(""))

    @no_var_expand
    @line_cell_magic
    @_friendly
    def ck_lint(self, line: str, cell: str | None = None) -> None:
        """Check whether the instances in the cell compile for a GPU and run on it.

        %%ck_lint --gpu GPU [--catalog SOURCE]

        The cell has declarations, or rows of an instance header. As a line magic it takes a name or
        a file, or with neither the catalogue, which filters narrow. Example:

            %%ck_lint --gpu MI300X
            DeviceGemm_Xdl_CShuffleV3<Row, Col, Row, F16, ...>,
        """
        display(answer_of(linted(self._options("lint", pasted_words(line), cell))))
