"""The analysis of one trace against one catalogue and GPU, and its conclusion in words."""

from collections.abc import Iterator
from functools import cached_property

import pandas as pd

from ck_explorer.analysis.aiter import catalog_for
from ck_explorer.analysis.workload import advice
from ck_explorer.analysis.workload.advice import Advice, Adviser, milliseconds
from ck_explorer.analysis.workload.launches import launch_frame, match, with_roles
from ck_explorer.analysis.workload.layers import Layer, Support, find_layers, layer_frame, supports
from ck_explorer.catalog.catalog import AITER, Catalog, title_of
from ck_explorer.formats.aiter import FAMILIES, Family, family_of_problem
from ck_explorer.formats.problem_text import parse_problem
from ck_explorer.io.errors import InputError
from ck_explorer.io.wording import counted, percent
from ck_explorer.model.gpus import Gpu
from ck_explorer.model.problem_array import array_of
from ck_explorer.model.problems import GemmProblem, Problem
from ck_explorer.reflect.names.symbols import read_symbol
from ck_explorer.rules.cautions import (
    LARGE_TENSOR_RISK,
    MOST_ELEMENTS,
    most_elements,
    why_undecided,
)
from ck_explorer.traces.kernel_names import CK, COMPUTE
from ck_explorer.traces.trace import Trace

MOST_LAYERS = 20_000
_MOST_LIBRARIES = 5


def _is_all_aiters(trace: Trace) -> bool:
    """Whether it has problems, and each is one that aiter lists or one of its scaled GEMMs."""
    texts = {*trace.untimed, *trace.events["problem"].dropna().unique()}
    others = map(parse_problem, texts - {text for _, text in trace.untuned})
    return bool(texts) and all(map(_scaled_family, others))


def _scaled_family(problem: Problem) -> Family | None:
    return family_of_problem(problem) if getattr(problem, "variant", None) else None


class Breakdown:
    """Only the launches are made at once. The layers need the support rules, and can wait."""

    def __init__(
        self, trace: Trace, catalog: Catalog | None, gpu: Gpu | None, timings: pd.DataFrame | None
    ) -> None:
        if (count := len(trace.untimed) + trace.events["problem"].nunique()) > MOST_LAYERS:
            raise InputError(
                f"A workload has at most {MOST_LAYERS:,} distinct problems, and this has "
                f"{count:,}. For a database of timings, use ckx.read_timings()."
            )
        self.trace, self.gpu, self.events = trace, gpu, with_roles(trace.events)
        self._is_given = catalog is not None
        if catalog is None and _is_all_aiters(trace):
            catalog = catalog_for(None)
        self.matches = match(self.events, catalog, gpu)
        self.catalog = self.matches.catalog
        self.launches = launch_frame(self.events, self.matches)
        self._best = advice.best_times(timings, gpu) if gpu and timings is not None else None

    @cached_property
    def layers(self) -> list[Layer]:
        return find_layers(self.events, self.trace.untimed, self.matches)

    @cached_property
    def aiter_shapes(self) -> dict[Family, list[GemmProblem]]:
        """The layers that aiter's tuners take: those that it lists, and all its scaled GEMMs."""
        gemms = {
            str(x.problem): x.problem for x in self.layers if isinstance(x.problem, GemmProblem)
        }
        listed, pairs = {text for _, text in self.trace.untuned}, set(self.trace.untuned)
        for text, problem in gemms.items():
            if text not in listed and (family := _scaled_family(problem)):
                pairs.add((family, text))
        shapes = {f: [p for text, p in gemms.items() if (f, text) in pairs] for f in FAMILIES}
        return {family: problems for family, problems in shapes.items() if problems}

    @cached_property
    def _untuned(self) -> dict[Family, list[GemmProblem]]:
        shapes = {
            family: [each for each in problems if (family, str(each)) in self.trace.untuned]
            for family, problems in self.aiter_shapes.items()
        }
        return {family: problems for family, problems in shapes.items() if problems}

    @cached_property
    def _for_aiter(self) -> set[Problem]:
        """Unless the user names a catalogue, aiter's judges its own GEMMs."""
        return set() if self._is_given else set().union(*self.aiter_shapes.values())

    @cached_property
    def _support(self) -> dict[Problem, Support]:
        if self.gpu is None:
            return {}
        problems = [layer.problem for layer in self.layers if layer.problem not in self._for_aiter]
        problems += map(advice.widened, [*problems])
        found = supports(problems, self.catalog, self.gpu)
        if self._for_aiter:
            found |= supports([*self._for_aiter], catalog_for(None), self.gpu)
        return found

    @cached_property
    def _advice_by_layer(self) -> list[list[Advice]]:
        adviser = Adviser(self.gpu, self._support, self._best or {})
        return [adviser.on(layer) for layer in self.layers]

    @cached_property
    def layer_frame(self) -> pd.DataFrame:
        texts = [" ".join(each.text for each in own) for own in self._advice_by_layer]
        frame = layer_frame(self.layers, self._support, self.catalog, self.gpu)
        return frame.assign(advice=pd.array(texts, dtype="string"))

    @cached_property
    def advice_frame(self) -> pd.DataFrame:
        own = (
            each for own in self._advice_by_layer for each in own if each.kind != "channels-last"
        )
        whole = [*advice.channels_last(self.layers, self.events)]
        if self._untuned:
            whole += advice.untuned(self._untuned, catalog_for(self.catalog), self.gpu)
        return advice.advice_frame(advice.by_stake([*whole, *own]))

    def conclusion(self) -> Iterator[str]:
        launches, layers = self.launches, self.layer_frame
        where = f" on {self.gpu.name}" if self.gpu else ""
        timed = layers[layers["time_ms"].notna()]
        if len(timed):
            time, transposes, kernels, rest = (
                milliseconds(timed[f"{part}_ms"].sum())
                for part in ("time", "transpose", "kernel", "other")
            )
            own = launches["library"].isin(CK) & (launches["role"] == COMPUTE)
            by_ck = launches.loc[own & launches["problem"].notna(), "time_ms"].sum()
            yield (
                f"{counted(len(timed), 'layer')} took {time}{where}: {transposes} in transposes, "
                f"{kernels} in compute kernels ({milliseconds(by_ck)} in CK's) "
                f"and {rest} in the rest."
            )
        untuned = {text for _, text in self.trace.untuned}
        if untuned:
            kinds = ", ".join(f"{len(own):,} {each.prefix}" for each, own in self._untuned.items())
            yield f"{counted(len(untuned), 'untuned shape')} of aiter{where}: {kinds}."
        if len(listed := layers[layers["time_ms"].isna() & ~layers["problem"].isin(untuned)]):
            calls = counted(int(listed["calls"].sum()), "call")
            yield f"{counted(len(listed), 'layer')} with {calls} and no times{where}, by FLOP."
        if total := launches["time_ms"].sum():
            times = launches.groupby("library", observed=True)["time_ms"].sum()
            shares = times.nlargest(_MOST_LIBRARIES) / total
            yield (
                f"All {counted(len(launches), 'kernel')} took {milliseconds(total)}"
                f"{where * timed.empty}: "
                f"{', '.join(f'{name} {percent(share)}' for name, share in shares.items())}."
            )

    def _is_undecided(self, problem: Problem) -> bool:
        return problem in self._support and bool(self._support[problem].undecided)

    def notes(self) -> Iterator[str]:
        """What is not known, and how to learn it."""
        launches, title = self.launches, title_of(self.catalog)
        yield from self.trace.notes
        if self.trace.untuned:
            yield (
                "Calls are lines, not launches: aiter logs a shape once in each process. Runnable "
                "counts a kernel once for each padding and type of scale. "
                "ckx.recommend takes a layer's problem, and lists the kernels likely to win."
            )
        if len(loose := launches[launches["op"].isna()]) and len(loose) < len(launches):
            share = loose["time_ms"].sum() / (launches["time_ms"].sum() or 1)
            yield (
                f"{counted(len(loose), 'kernel')}, {percent(len(loose) / len(launches))} of the "
                f"launches and {percent(share)} of their time, ran under no op and so in no layer: "
                "before the CPU record began, or in a graph replay."
            )
        if len(launches) and not launches["library"].isin(CK).any():
            yield (
                "No kernel is CK's."
                + " The tuning script times CK beside MIOpen's other solvers." * bool(self.layers)
            )
        kernels = {kernel for kernel, _ in self.matches.ids}
        if unfit := len(self.matches.inexact):
            yield (
                f"Of {counted(len(kernels), 'distinct CK kernel')}, {unfit:,} fit no instance of "
                f"{title} exactly, so ≈ marks the nearest, if there is any; "
                "ckx.describe(kernel) says what differs. Pass "
                "catalog=ckx.scan(...) of the ROCm that ran."
            )
        elif kernels or self.layers:
            is_mixed = bool(self._for_aiter) and self.catalog.name != AITER
            also = f", and of {AITER} for aiter's GEMMs" * is_mixed
            yield f"Instances are those of {title}{also}."
        if cut := sum(bool(s and s.is_cut) for s in map(read_symbol, filter(None, kernels))):
            yield (
                f"{counted(cut, 'distinct CK kernel')} {'has' if cut == 1 else 'have'} a name that "
                "is cut short, so more instances fit, and a tile may be missing."
            )
        if undecided := [x for x in self.layers if self._is_undecided(x.problem)]:
            yield (
                f"For {counted(len(undecided), 'layer')}, such as {undecided[0].label}, some "
                "instances' support is undecided, so `runnable` and the advice on instances count "
                f"only what is known. {why_undecided(self.catalog)}"
            )
        if large := [
            x.label for x in self.layers if most_elements(array_of([x.problem]))[0] > MOST_ELEMENTS
        ]:
            yield (
                f"Caution: in {counted(len(large), 'layer')}, such as {large[0]}, a tensor has "
                f"more than 2^31 elements, and {LARGE_TENSOR_RISK}."
            )
        if self.gpu is None and self.layers:
            yield 'To learn what can run each layer, name the GPU, as in gpu="MI300X".'
        if self._best is not None and not any(str(x.problem) in self._best for x in self.layers):
            yield "The timings have none of these problems on this GPU."
