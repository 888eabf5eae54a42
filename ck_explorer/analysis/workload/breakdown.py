"""The analysis of one trace against one catalogue and GPU. Each part is made when first needed."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from ck_explorer.analysis.aiter import catalog_for
from ck_explorer.analysis.workload import advice, launches, layers, ops
from ck_explorer.analysis.workload.findings import BestTime, Finding
from ck_explorer.analysis.workload.runnable import Runnable, find_runnable
from ck_explorer.analysis.workload.tuning import Tuning, is_aiters
from ck_explorer.catalog.aiter_kernels import is_aiter
from ck_explorer.catalog.catalog import Catalog, library_of, load_catalog
from ck_explorer.model.gpus import Gpu
from ck_explorer.model.problems import Problem
from ck_explorer.traces.trace import Trace


@dataclass(frozen=True, eq=False)
class Breakdown:
    trace: Trace
    #: The catalogue in which the launched kernels are sought.
    catalog: Catalog
    #: The GPU on which instances are judged.
    gpu: Gpu | None
    timings: pd.DataFrame | None = None

    @property
    def other_vendors_gpu(self) -> str | None:
        return next((each.name for each in self.trace.devices if each.gpu is None), None)

    @property
    def measured_gpu(self) -> Gpu | None:
        """The GPU whose peaks and CUs apply to the trace's times."""
        return None if self.other_vendors_gpu else self.gpu

    @property
    def gpu_name(self) -> str | None:
        return self.other_vendors_gpu or (self.gpu.name if self.gpu else None)

    @cached_property
    def events(self) -> pd.DataFrame:
        return launches.with_roles(self.trace.events)

    @cached_property
    def kernels(self) -> pd.DataFrame:
        """The events without memsets and copies."""
        return self.events[self.events["is_kernel"].to_numpy(dtype=bool)].reset_index(drop=True)

    @cached_property
    def total_ms(self) -> float:
        """All kernel time, of which every share is."""
        return float(self.kernels["time_ms"].sum())

    @cached_property
    def matches(self) -> launches.Matches:
        return launches.match(self.trace, self.catalog, self.gpu)

    @cached_property
    def launch_frame(self) -> pd.DataFrame:
        return launches.launch_frame(self.kernels, self.matches)

    @cached_property
    def _works_and_calls(self) -> tuple[list[ops.Work], dict[str, int]]:
        return ops.find_works(self.kernels, self.matches)

    @property
    def works(self) -> list[ops.Work]:
        return self._works_and_calls[0]

    @cached_property
    def op_frame(self) -> pd.DataFrame:
        return ops.op_frame(self.trace, *self._works_and_calls)

    @cached_property
    def attention_frame(self) -> pd.DataFrame:
        return ops.attention_frame(self.trace, self.works, self.measured_gpu)

    @cached_property
    def layers(self) -> list[layers.Layer]:
        return layers.find_layers(self.trace, self.events, self.matches)

    @cached_property
    def tuning(self) -> Tuning:
        return Tuning(self.trace, self.layers, self.catalog, self.measured_gpu, self.timings)

    @cached_property
    def runnable(self) -> dict[Problem, Runnable]:
        """aiter's instances judge its own shapes, and CK's library judges the others."""
        if self.gpu is None:
            return {}
        of_aiter, of_ck = [], []
        for layer in self.layers:
            if layer.text in self.tuning.tuned_by_problem or is_aiters(layer.problem):
                of_aiter.append(layer.problem)
            else:
                of_ck.append(layer.problem)
        found: dict[Problem, Runnable] = {}
        if of_aiter:
            found |= find_runnable(of_aiter, catalog_for(self.catalog), self.gpu)
        if of_ck:
            library = load_catalog() if is_aiter(library_of(self.catalog)) else self.catalog
            found |= find_runnable(of_ck, library, self.gpu)
        return found

    @cached_property
    def layer_frame(self) -> pd.DataFrame:
        return layers.layer_frame(
            self.layers,
            self.total_ms,
            self.measured_gpu,
            self.catalog,
            self.matches,
            self.runnable,
            self.tuning.tuned_by_problem,
        )

    @cached_property
    def best_times(self) -> dict[str, BestTime]:
        """The fastest timing of each layer, and of its channels-last form."""
        if self.timings is None or self.measured_gpu is None:
            return {}
        texts = [layer.text for layer in self.layers]
        texts += filter(
            None, (advice.channels_last_twin(x.problem) for x in self.layers if x.timing)
        )
        return advice.best_times(self.timings, self.measured_gpu, texts)

    @cached_property
    def advice(self) -> list[advice.Advice]:
        found: list[Finding] = [
            *advice.unfused_attention(self.layers, self.kernels),
            *advice.slow_gemms(self.layers),
            *advice.channels_last(self.layers, self.events, self.best_times),
            *advice.faster_timings(self.layers, self.best_times),
            *advice.aiter_tuning(self.tuning, self.gpu),
        ]
        if self.measured_gpu is not None:
            found += advice.instance_findings(self.layers, self.runnable, self.measured_gpu)
        return advice.ranked(found, self.total_ms)
