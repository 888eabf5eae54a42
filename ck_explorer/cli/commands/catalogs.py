"""The `scan` and `list` commands."""

from argparse import Namespace

import ck_explorer as ckx
from ck_explorer.api.catalogs import defines_of_words
from ck_explorer.catalog.catalog import library_of
from ck_explorer.catalog.library import HEADERS
from ck_explorer.catalog.resources import target_counts
from ck_explorer.catalog.selection import column_named
from ck_explorer.cli.options import catalog_of
from ck_explorer.cli.result import Result
from ck_explorer.io.errors import InputError
from ck_explorer.report.catalogs import saved_line, skipped_lines, target_lines
from ck_explorer.report.table import Table

_LISTED = ("direction", "spatial_dim", "data_type", "input_layout", "fused_op", "type_string")


def run_scan(options: Namespace) -> Result:
    defines = defines_of_words(options.define) | dict.fromkeys(options.undefine)
    if options.with_source and not options.output:
        raise InputError("--with-source says what to put into the saved file, so it needs -o.")
    catalog = ckx.scan(options.checkout, defines=defines, ck=options.ck)
    targets = target_counts(catalog.resources)
    lines = [*skipped_lines(catalog.skipped), repr(catalog)[1:-1], *target_lines(targets)]
    if options.output:
        catalog.save(options.output, source=options.with_source)
        has_source = HEADERS in library_of(catalog).extras
        lines.append(saved_line(options.output, has_source, options.with_source))
    data = {
        "name": catalog.name,
        "instances": len(catalog),
        "registrations": len(catalog.registrations),
        "skipped": catalog.skipped,
        "targets": targets,
    }
    return Result("\n".join(lines), catalog.skipped, not catalog, data)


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
