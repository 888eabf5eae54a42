"""The `scan` and `list` commands."""

from argparse import Namespace

import ck_explorer as ckx
from ck_explorer.api.catalogs import defines_of_words
from ck_explorer.catalog.selection import column_named
from ck_explorer.cli.options import catalog_of
from ck_explorer.cli.result import Result
from ck_explorer.io.errors import InputError
from ck_explorer.io.wording import file_and_line
from ck_explorer.report.table import Table

_LISTED = ("direction", "spatial_dim", "data_type", "input_layout", "fused_op", "type_string")


def run_scan(options: Namespace) -> Result:
    defines = defines_of_words(options.define) | dict.fromkeys(options.undefine)
    if options.with_source and not options.output:
        raise InputError("--with-source says what to put into the saved file, so it needs -o.")
    catalog = ckx.scan(options.checkout, defines=defines, ck=options.ck)
    if options.output:
        catalog.save(options.output, source=options.with_source)
    rows = catalog.skipped.to_numpy()
    lines = [f"{file_and_line(file, line)}: skipped: {why}" for file, line, why in rows]
    data = {
        "name": catalog.name,
        "instances": len(catalog),
        "registrations": len(catalog.registrations),
        "skipped": catalog.skipped,
    }
    return Result("\n".join([*lines, repr(catalog)[1:-1]]), catalog.skipped, not catalog, data)


def run_list(options: Namespace) -> Result:
    catalog = catalog_of(options)
    if options.kernel:
        catalog = catalog.find(options.kernel)
    frame = catalog.instances
    if options.columns:
        names = options.columns.split(",")
    else:
        names = _LISTED if options.format == "text" else frame.columns
    columns = dict.fromkeys(column_named(frame, name.strip()) for name in names)
    frame = frame[[name for name in columns if name != "id"]]
    if len(frame) == 0:
        return Result("No instance fits.", frame, found=True)
    return Result(lambda: "\n".join(Table.of_frame(frame).text()), frame)
