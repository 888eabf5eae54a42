"""rocprof's CSV files: dispatches, dispatches with counters, and totals for each kernel."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute
from pyarrow import csv as arrow_csv

from ck_explorer.io.columns import concat
from ck_explorer.io.delimited import column_name, find_header, read_table
from ck_explorer.io.source import Source
from ck_explorer.traces.devices import Device, likely_used, stated_device
from ck_explorer.traces.dispatches import NO_SHAPES, dispatch_trace, fields_of
from ck_explorer.traces.trace import NoProblemError, Trace, event_frame

TOTALS, COUNTERS = "totals", "counters"
HEADERS = (("kernel_name", "start_timestamp", "end_timestamp"), ("kernelname", "beginns", "endns"))
TOTALS_HEADER = ("name", "calls", "totaldurationns")
_AGENT_HEADER = ("name", "product_name", "cu_count")
#: rocprof writes the totals of API calls, copies and domains under the header of the kernels'.
_OTHER_TOTALS_FILE = re.compile(r"(_api|copy|domain|allocation|memory|\.hip|\.hsa|roctx)_stats")
_OTHER_TOTALS_ROW = re.compile(r"(__)?hip[A-Z]\w+|hsa_\w+|[A-Z]+(_[A-Z]+)+|Copy\w+To\w+")
_HEADER_LINE = re.compile(r"^.*\b(?:Start_Timestamp|BeginNs)\b.*\n?", re.MULTILINE | re.IGNORECASE)


def has_dispatches(head: bytes) -> bool:
    return any(find_header(head, names) for names in HEADERS)


def has_totals(head: bytes) -> bool:
    return find_header(head, TOTALS_HEADER) is not None


@dataclass(frozen=True)
class _Header:
    names: list[str]
    delimiter: str

    def rows(self, text: str) -> pd.DataFrame:
        fields = fields_of(self.names)
        if "counter_name" in self.names:
            fields["dispatch_id"] = "dispatch"
        table = arrow_csv.read_csv(
            pa.BufferReader(text.encode() or b"\n"),
            arrow_csv.ReadOptions(column_names=self.names, use_threads=False, block_size=2**23),
            arrow_csv.ParseOptions(delimiter=self.delimiter, invalid_row_handler=_skip_filler),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(fields, pa.string()),
                include_columns=list(fields),
                include_missing_columns=True,
                strings_can_be_null=True,
                null_values=[""],
            ),
        )
        columns = {}
        for name, field in fields.items():
            cells = compute.ascii_trim_whitespace(table[name])
            is_text = field in ("kernel", "agent")
            columns[field] = cells.dictionary_encode() if is_text else _integers(cells)
        frame: pd.DataFrame = pa.table(columns).to_pandas(
            types_mapper={pa.int64(): pd.Int64Dtype()}.get
        )
        return frame.dropna(how="all")


def _integers(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Allow `12.0`, as pandas writes it for Omniperf, but not a rounded `1.51E+18`."""
    if compute.any(compute.ends_with(cells, ".0")).as_py():
        cells = compute.replace_substring_regex(cells, r"\.0$", "")
    return cells.cast(pa.int64())


def _skip_filler(row: arrow_csv.InvalidRow) -> str:
    """Skip a line of spaces or the fence of a pasted block. Any other short row is an error."""
    return "error" if row.text.strip().removeprefix("```").removeprefix("csv") else "skip"


def _header_lines(text: str) -> list[re.Match[str]]:
    lowered = text.lower()
    if "start_timestamp" not in lowered and "beginns" not in lowered:
        return []
    return list(_HEADER_LINE.finditer(text))


def _frames(source: Source) -> Iterator[pd.DataFrame]:
    """Read the rows under each header. Files that were joined with `cat` have several."""
    header = None
    for text in source.texts():
        start = 0
        for line in _header_lines(text):
            plain = line[0].removeprefix("\ufeff")
            found = next(
                filter(None, (find_header(plain.encode(), each) for each in HEADERS)), None
            )
            if found is None:
                continue
            if header is not None:
                yield header.rows(text[start : line.start()])
            cells = next(csv.reader([plain], delimiter=found[1], skipinitialspace=True))
            header = _Header([column_name(cell) for cell in cells], found[1])
            start = line.end()
        if header is not None:
            yield header.rows(text[start:])


def _devices(source: Source, agents_used: set[str]) -> tuple[Device, ...]:
    """rocprofv3 describes the machine in a file beside the dispatches."""
    kinds = r"(kernel_trace|kernel_stats|counter_collection).*"
    agents = Source(source.path.with_name(re.sub(kinds, "agent_info.csv", source.path.name)))
    if not agents.path.is_file() or not find_header(agents.head, _AGENT_HEADER):
        return ()
    table = read_table(agents, _AGENT_HEADER)
    table = table.rows(table.text("name").str.startswith("gfx").fillna(False))
    numbers = {agent.removeprefix("Agent ") for agent in agents_used}
    for column in ("logical_node_id", "node_id"):
        is_used = table.text(column).isin(numbers)
        if is_used.any():
            table = table.rows(is_used)
            break
    products, archs = table.text("product_name").fillna(""), table.text("name")
    cu_counts = table.whole("cu_count", 0).fillna(0).tolist()
    return likely_used(map(stated_device, products, archs, cu_counts))


def read_dispatches(source: Source) -> Trace:
    try:
        frames = list(_frames(source))
    except (pa.ArrowException, csv.Error) as error:
        raise source.error(
            "The table is cut short, or a spreadsheet has rounded its numbers. "
            f"Give the file that rocprofv3 wrote. {str(error)[:200]}"
        ) from error
    if not frames:
        raise source.error("Its header is not as rocprof writes it. Give the original file.")
    rows = concat(frames)
    form = "dispatches"
    if "dispatch" in rows:
        # A file of counters repeats each dispatch for every counter.
        form = COUNTERS
        rows = rows.drop_duplicates(["dispatch", "start", "end"])
    agents = set(rows["agent"].dropna().unique()) if "agent" in rows else set()
    return dispatch_trace(source, form, rows, _devices(source, agents))


def read_totals(source: Source) -> Trace:
    table = read_table(source, TOTALS_HEADER)
    # A spreadsheet's row of sums is no kernel.
    table = table.rows(~table.text("name").str.lower().isin(("total", "totals", "sum")))
    names = table.text("name")
    table.check("name", names.isna(), "a kernel's name")
    if (
        _OTHER_TOTALS_FILE.search(source.path.name)
        or names.str.fullmatch(_OTHER_TOTALS_ROW.pattern).all()
    ):
        raise NoProblemError(
            "It has totals, but not of kernels. Give rocprofv3's *_kernel_stats.csv."
        )
    nanoseconds = table.real("totaldurationns")
    table.check("totaldurationns", ~((nanoseconds >= 0) & np.isfinite(nanoseconds)), "a time")
    columns = {
        "kernel": names.array,
        "calls": table.whole("calls", needed=True),
        "time_ms": nanoseconds / 1e6,
    }
    devices = _devices(source, set())
    return Trace(event_frame(columns), devices=devices, notes=(NO_SHAPES,), form=TOTALS)
