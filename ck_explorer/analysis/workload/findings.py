"""The evidence behind each kind of advice. `report.workload_advice` has the sentences."""

from dataclasses import dataclass
from typing import ClassVar

from ck_explorer.analysis.aiter import BackendWins
from ck_explorer.analysis.workload.layers import Layer
from ck_explorer.analysis.workload.tuning import Shape
from ck_explorer.formats.aiter import Family
from ck_explorer.model.problems import ConvProblem, Problem


@dataclass(frozen=True)
class Finding:
    """The time at stake is measured time that the change bears on, or NaN. It is no forecast."""

    kind: ClassVar[str]
    #: The layers that it is true of, the heaviest first.
    layers: tuple[Layer, ...]
    at_stake_ms: float

    @property
    def topic(self) -> object:
        """Findings of one kind and topic are said once."""
        return None


@dataclass(frozen=True)
class BestTime:
    time_ms: float
    kernel: str
    source: str


@dataclass(frozen=True)
class ChannelsLast(Finding):
    """`transposes` is 0 for a list, which does not show them."""

    kind = "channels-last"
    transposes: int
    #: The numbers of spatial dimensions of the layers that are channels-first.
    ranks: tuple[int, ...]
    #: The tensors are channels-last, and yet PyTorch hands MIOpen contiguous copies.
    needs_only_variable: bool
    #: The heaviest layer's time in channels-last form, where the timings have it.
    twin: BestTime | None = None


@dataclass(frozen=True)
class UnfusedAttention(Finding):
    kind = "unfused attention"
    calls: int
    softmax_ms: float
    gemm_ms: float


@dataclass(frozen=True)
class SlowGemm(Finding):
    kind = "slow GEMM"
    peers: int
    peer_tflops: float


@dataclass(frozen=True)
class FasterTiming(Finding):
    kind = "faster timing"
    best: BestTime
    call_ms: float


@dataclass(frozen=True)
class ChannelCount(Finding):
    kind = "channel count"
    padded: ConvProblem
    instances: int
    padded_instances: int


@dataclass(frozen=True)
class SizeLimit(Finding):
    """`lost` instances refuse the layer for its size, and run `part`, one of its equal `parts`."""

    kind = "size limit"
    lost: int
    left: int
    reason: str
    part: Problem
    parts: int


@dataclass(frozen=True)
class FewInstances(Finding):
    kind = "few instances"
    catalog: str
    gpu: str
    only_id: str | None
    refusals: int
    #: The commonest reason, with its rule and the number of instances that give it.
    rule: str | None
    reason: str | None
    agreeing: int

    @property
    def topic(self) -> object:
        return self.only_id is None, self.rule


@dataclass(frozen=True)
class FewWorkgroups(Finding):
    """For a listed layer, `workgroups` is the most that any tile gives."""

    kind = "few workgroups"
    workgroups: int
    cus: int


@dataclass(frozen=True)
class Untuned(Finding):
    kind = "untuned"
    family: Family
    shapes: tuple[Shape, ...]

    @property
    def topic(self) -> object:
        return self.family


@dataclass(frozen=True)
class TunedElsewhere(Finding):
    """The log has a miss for shapes that the searched tables hold."""

    kind = "tuned elsewhere"
    shapes: int


@dataclass(frozen=True)
class OtherBackends(Finding):
    kind = "other back ends"
    wins: BackendWins

    @property
    def topic(self) -> object:
        return self.wins.family
