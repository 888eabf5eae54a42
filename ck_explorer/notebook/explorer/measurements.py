"""Joins timings to the catalogue, sums them up for each instance, and filters them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ck_explorer.catalog.catalog import Catalog, library_of, name_index_of
from ck_explorer.notebook.explorer.coded import Allowed, CodedColumn, CodedFrame, Mask, Rows
from ck_explorer.notebook.explorer.labels import SUPPORT_COLUMNS
from ck_explorer.timings.catalog_join import SIGNATURE_COLUMNS, Joiner, row_signature
from ck_explorer.timings.groups import distinct, fastest_positions, problem_codes, usable
from ck_explorer.timings.releases import newest_release

_UNDECIDABLE = "that name no instance, and do not tell whether they pass the filter"


@dataclass(frozen=True)
class FilteredTimings:
    """The timings that pass. `left_out` counts, by reason, those of which that is unknown."""

    frame: pd.DataFrame
    left_out: Mapping[str, int]


def _count_by_instance(instance_rows: Rows, instances: int) -> Rows:
    return np.bincount(instance_rows[instance_rows >= 0], minlength=instances)


def _statistics(timings: pd.DataFrame, instance_rows: Rows, ids: "pd.Index[str]") -> pd.DataFrame:
    """Sum up usable timings for each instance. Timing `i` is of the row `instance_rows[i]`."""
    problems = problem_codes(timings)
    fastest = fastest_positions(problems, timings["time_ms"].to_numpy(dtype=float))
    pairs = pd.DataFrame({"row": instance_rows, "problem": problems}).drop_duplicates()
    timed = _count_by_instance(pairs["row"].to_numpy(), len(ids))
    wins = _count_by_instance(instance_rows[fastest], len(ids))
    best_rates = np.full(len(ids) + 1, np.nan)  # The last place takes the timings of no instance.
    np.fmax.at(best_rates, instance_rows, timings["tflops"].to_numpy(dtype=float))
    ratios = (timings["rival_ms"] / timings["time_ms"]).groupby(instance_rows).median()
    columns = {
        "measured": timed > 0,
        "problems": pd.arrays.IntegerArray(timed, timed == 0),
        "wins": pd.arrays.IntegerArray(wins, timed == 0),
        "best_tflops": best_rates[:-1],
        "rival_ratio": ratios.reindex(range(len(ids))).to_numpy(),
    }
    return pd.DataFrame(columns, index=ids)


class Measurements:
    """The timings of one GPU and one release, joined to a catalogue.

    Timings that state no GPU count for any, since nothing else would ever show them.
    """

    def __init__(self, timings: pd.DataFrame, catalog: Catalog, gpu: str) -> None:
        self._catalog = catalog
        stated = timings["gpu"]
        on_gpu = timings[(stated == gpu) | stated.isna() | (stated == "")]
        newest, older_releases = newest_release(on_gpu)
        #: The labels of the releases whose timings are left out.
        self.older_releases: Sequence[str] = older_releases
        joined = Joiner(catalog).join(newest)
        self.timings = CodedFrame(joined)
        ids = joined["id"].cat
        row_of_id = np.append(catalog.instances.index.get_indexer(ids.categories), -1)
        #: For each timing, the catalogue's row of its instance, or -1 if it names no single one.
        self.instance_rows: Rows = row_of_id[ids.codes]
        #: The measured columns of the table, with a row for each instance.
        self.statistics = CodedFrame(self._all_statistics(joined))

    def _all_statistics(self, joined: pd.DataFrame) -> pd.DataFrame:
        """Sum up each instance's timings. Those with transposes are slower, and counted apart."""

        def of(rows: Mask) -> pd.DataFrame:
            return _statistics(
                joined[rows], self.instance_rows[rows], self._catalog.instances.index
            )

        is_usable = usable(joined)
        has_transposes = joined["includes_transposes"].to_numpy(dtype=bool, na_value=False)
        direct, transposed = is_usable & ~has_transposes, is_usable & has_transposes
        if not (direct.any() and transposed.any()):
            return of(is_usable)
        statistics, with_transposes = of(direct), of(transposed)
        return statistics.assign(
            measured=statistics["measured"] | with_transposes["measured"],
            transposed_wins=with_transposes["wins"],
        )

    @cached_property
    def _ambiguous(self) -> tuple[Rows, Rows, list[Rows]]:
        """The timings whose name fits several instances, and those instances.

        Timing `rows[i]` is of one of the catalogue's rows `candidates[kinds[i]]`.
        """
        rows = np.flatnonzero(self.timings["match"].mask(("ambiguous",)))
        columns = (*SIGNATURE_COLUMNS, "kernel", "gemm_padding")
        combinations, kinds = distinct(self.timings.frame.iloc[rows], columns)
        candidates = []
        for stated in combinations:
            kernel, padding = stated.pop("kernel"), stated.pop("gemm_padding")
            signature = replace(row_signature(stated), gemm_padding=padding)
            ids = name_index_of(self._catalog).match(kernel, signature).ids
            candidates.append(self._catalog.instances.index.get_indexer(pd.Index(ids)))
        return rows, kinds, candidates

    @cached_property
    def _kernel_layouts(self) -> CodedColumn:
        """The layout of the kernel for each timing's problem, as the catalogue spells it."""
        combinations, kinds = distinct(self.timings.frame, SIGNATURE_COLUMNS)
        layouts = []
        for stated in combinations:
            layout = row_signature(stated).layout
            if layout and stated["operation"] != "conv":
                layout = {"R": "RowMajor", "C": "ColumnMajor"}.get(layout[0], layout)
            layouts.append(layout)
        return CodedColumn.encode(pd.Series(layouts, dtype=object).take(kinds))

    def _own_column(self, name: str) -> CodedColumn | None:
        """Return what the timings' own names and problems say of a column of the table."""
        if name == "input_layout":
            return self._kernel_layouts
        if name == "measured":
            return CodedColumn.encode(pd.Series(usable(self.timings.frame)))
        if name in self.timings.names and name not in SUPPORT_COLUMNS:
            return self.timings[name]
        return None

    def filter(self, passing: Mask, filters: Mapping[str, Allowed], text: str) -> FilteredTimings:
        """Keep the timings whose instance, or one of whose candidates, is among those `passing`.

        A timing that has neither is kept if its own traits pass `filters`, and its name has `text`.
        """
        keep = np.append(passing, False)[self.instance_rows]
        ambiguous, kinds, candidates = self._ambiguous
        some_candidate_passes = np.array([passing[rows].any() for rows in candidates], dtype=bool)
        keep[ambiguous] = some_candidate_passes[kinds]

        may_pass = self.instance_rows < 0
        may_pass[ambiguous] = False
        if len(self._catalog) < len(library_of(self._catalog).ids):
            may_pass[:] = False  # These may be the timings of the catalogue's other parts.
        if text:
            kernels = self.timings["kernel"]
            named = tuple(name for name in kernels.values if text.lower() in str(name).lower())
            may_pass &= kernels.mask(named)
        passes = may_pass.copy()
        for name, allowed in filters.items():
            column = self._own_column(name)
            if column is None:
                passes[:] = False
                continue
            fits = column.mask(allowed)
            passes &= fits
            may_pass &= fits | column.mask((None,))
        undecidable = int((may_pass & ~passes).sum())
        left_out = {_UNDECIDABLE: undecidable} if undecidable else {}
        return FilteredTimings(self.timings.frame[keep | passes], left_out)
