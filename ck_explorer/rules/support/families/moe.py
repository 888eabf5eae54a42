"""aiter's mixture-of-experts (MoE) GEMMs: which compute a stage, and which are likely to run.

CK's MoE classes are not called through `MakeArgumentPointer`, so their source cannot be run, and no
known revision has rules for them. Their verdict is therefore always unknown. The one test that all
of them make, whole tiles along N and K, serves as the estimate in `likely`.
"""

from dataclasses import dataclass

import numpy as np

from ck_explorer.catalog.catalog import Catalog, name_index_of
from ck_explorer.model.problems import MOE_VARIANTS, MoeProblem, types_of
from ck_explorer.reflect.kernel_class import KernelClass
from ck_explorer.rules.support.checks import AnyQuestion, Checks, Length, Mask
from ck_explorer.rules.support.families import tiles

NOT_RUN = "CK's checks of a mixture-of-experts kernel are not modelled"


@dataclass(frozen=True)
class MoeStage:
    """What a MoE kernel's name must state, beyond the types of its inputs, to compute a problem."""

    stage: int
    #: The number of aiter's `QuantType`.
    quantization: int
    routed_weights: bool
    activation: str | None
    is_gated: bool
    #: A split-K kernel writes fp32, which aiter then converts to the type in its name.
    output_type: str

    @classmethod
    def of(cls, problem: MoeProblem) -> "MoeStage":
        # aiter runs weights in blocks of 128 x 128 on its per_1x128 kernels.
        variant = "per_1x128" if problem.variant == "per_128x128" else problem.variant
        is_first = problem.stage == 1
        return cls(
            problem.stage,
            quantization=MOE_VARIANTS.index(variant) + 1 if variant else 0,
            routed_weights=problem.doweight_stage1 == is_first,
            activation=problem.activation if is_first else None,
            is_gated=problem.use_g1u1,
            output_type=str(types_of(problem)[-1]),
        )

    def computed_by(self, catalog: Catalog) -> Mask:
        """Tell which instances have such a name. Every first stage of CK has a gate."""
        found = np.zeros(len(catalog), dtype=bool)
        if self.stage == 1 and not self.is_gated:
            return found
        kernels = name_index_of(catalog).aiter
        wanted = self.stage, self.quantization, self.routed_weights, self.activation
        for name, fields in kernels.moe_names.items():
            stated = fields.stage, fields.quantization, fields.routed_weights, fields.activation
            if stated == wanted and fields.output_type == self.output_type:
                found[kernels.rows(name)] = True
        return found


def is_moe(kernel_class: KernelClass) -> bool:
    return kernel_class.name.startswith("DeviceMoeGemm")


def estimate(q: AnyQuestion) -> Checks:
    # IsSupportedArgument in device_moe_gemm.hpp
    problem, n = q.shape.like, q.shape["n"]
    if isinstance(problem, MoeProblem) and problem.stage == 1:
        # A workgroup computes the gate and the up projection of the same columns.
        n = n // 2
    yield tiles.whole_tiles(q, "N", Length("N", n))
    yield tiles.whole_tiles(q, "K", Length("K", q.shape["k"]))
