"""Sentences on a kernel's loop over K: its pipeline, and how split-K adds the parts."""

import re
from collections.abc import Iterator

from ck_explorer.description import glossary
from ck_explorer.description.kernel import DescribedKernel
from ck_explorer.io.wording import counted
from ck_explorer.model.enums import Direction
from ck_explorer.model.traits import ConvTraits, GemmTraits

Traits = ConvTraits | GemmTraits
_STAGES = re.compile(r"BlkGemmPipelinePrefetchStages:\s*(\d{1,9})")
#: `PrefetchStages` in blockwise_gemm_pipeline_xdlops_v*.hpp, where it is the same in every CK.
_USUAL_STAGES = {"v1": 1, "v3": 2, "v5": 3}
#: These classes have pipelines of their own, under the same version numbers.
_VARIANT = re.compile("Preshuffle|Scale|GemmMX|MoeGemm")
#: These ignore `PipelineVer`: gridwise_gemm_xdlops_streamk.hpp, gridwise_gemm_xdl_cshuffle_v2.hpp.
_FIXED_PIPELINES = {
    "DeviceGemmXdlStreamK": "It runs stream-K's own gridwise pipeline.",
    "DeviceGemm_Xdl_CShuffleV2": "It runs a pipeline of its own, with two LDS buffers.",
}
#: Their `IsSupportedArgument` refuses any split but 1.
_NO_SPLIT = re.compile(r"BwdWeight_(Dl|Wmma_CShuffle)$")
#: Their GEMM writes `AccDataType` to a workspace.
_SECOND_STAGE = re.compile("TwoStage|BwdWeightMultipleD")
_SPLITTING_GEMMS = ("gemm_splitk", "gemm_universal", "gemm_universal_reduce")


def pipeline(kernel: DescribedKernel, traits: Traits) -> Iterator[str]:
    """Say which pipeline the kernel runs, and how far ahead that loads."""
    kind, version = traits.pipeline_kind, traits.pipeline_version
    if traits.instruction == "dl":
        return
    if kernel.template in _FIXED_PIPELINES:
        yield _FIXED_PIPELINES[kernel.template]
        return
    if version and kernel.is_ck_tile:
        yield f"It runs the CK Tile pipeline {version}."
        name = version.lower().replace("compute_v", "compv").replace("memory", "mem")
        yield glossary.value_meaning("tile_gemm", name)
    elif version:
        name = {"block_gemm": "block-GEMM ", "gridwise": "gridwise "}.get(kind or "", "")
        yield f"It runs the {name}pipeline {version}."
        if not _VARIANT.search(kernel.template):
            yield glossary.value_meaning(kind, version)
    if stages := _stages(kernel, traits):
        yield f"It prefetches {counted(stages, 'K step')}. {glossary.cost('prefetch')}"
    yield from _staging(kernel, traits)
    if scheduler := traits.pipeline_scheduler:
        yield f"The scheduler is {scheduler}. {glossary.value_meaning('scheduler', scheduler)}"


def _stages(kernel: DescribedKernel, traits: Traits) -> int | None:
    if traits.pipeline_kind != "block_gemm":
        # gridwise_gemm_pipeline_selector.hpp gives v2 no number of stages.
        return None if traits.pipeline_version == "v2" else traits.num_gemm_k_prefetch_stage
    whole = kernel.whole_instance
    if printed := _STAGES.search(whole.type_string if whole else kernel.logged_name):
        return int(printed[1])
    is_usual = isinstance(traits, ConvTraits) or (whole and not _VARIANT.search(kernel.template))
    return _USUAL_STAGES.get(str(traits.pipeline_version)) if is_usual else None


def _staging(kernel: DescribedKernel, traits: Traits) -> Iterator[str]:
    """Describe the way of A and B from global memory to the matrix instructions."""
    is_mx = "DeviceGemmMX" in kernel.template
    preshuffled = re.search("Preshuffle|Flatmm", kernel.template) or traits.layout[1] == "MFMA"
    if preshuffled:
        yield "B must be preshuffled into the order of the instructions, and bypasses LDS."
    for side in "ab":
        if kernel.number(f"in_lds_{side}") == 0:
            yield f"{side.upper()} bypasses LDS."
    # The kernels named `_2lds`, and `Use2LDS` in device_gemm_xdl_cshuffle_v3_mx.hpp.
    if (preshuffled or is_mx) and traits.pipeline_version in ("v2", "v3"):
        yield "It has two LDS buffers, and fills one while it reads the other."
    if traits.direct_load or (is_mx and kernel.instance):
        tiles = "the tiles of A" if preshuffled else "tiles"
        yield f"It loads {tiles} directly into LDS. {glossary.cost('direct_load')}"


def stored_type(kernel: DescribedKernel, traits: Traits) -> str | None:
    """Name the type that the GEMM writes: the result's, unless a second stage converts it."""
    if _SECOND_STAGE.search(kernel.template):
        return traits.accumulator_type
    if "Explicit" in kernel.template:
        return _argument(kernel, "CDataType", "EDataType")
    if kernel.family.name == "gemm_universal_reduce":
        return _argument(kernel, "ReduceDataType")
    return _result_type(traits)


def _result_type(traits: Traits) -> str | None:
    direction = traits.direction if isinstance(traits, ConvTraits) else Direction.FORWARD
    index = {Direction.BACKWARD_DATA: 0, Direction.BACKWARD_WEIGHT: 1}.get(direction, 2)
    return traits.tensor_types[index]


def _argument(kernel: DescribedKernel, *names: str) -> str | None:
    return next((str(f.value) for f in kernel.fields if f.name in names and not f.is_open), None)


def split_k(kernel: DescribedKernel, traits: Traits) -> Iterator[str]:
    """Say where, and in which type, the partial sums of a split K are added."""
    split, family = kernel.split_k, kernel.family
    can_split = family.direction is Direction.BACKWARD_WEIGHT or family.name in _SPLITTING_GEMMS
    if kernel.is_ck_tile or (split is None and not can_split):
        return
    if _NO_SPLIT.search(kernel.template):
        yield "This class takes no split-K: one workgroup sums the whole of K."
        return
    if split == 1:
        yield "With split-K 1, one workgroup sums the whole of K."
        return
    sums = "With split-K, the partial sums"
    if split is not None and split > 1:
        sums = f"With split-K {split}, the {split} partial sums"
    stored, result = stored_type(kernel, traits), _result_type(traits)
    if family.name == "gemm_universal_reduce":
        kept = f" in {stored}" if stored else ""
        yield f"{sums} go to a workspace{kept}, and a second kernel adds them."
    elif _SECOND_STAGE.search(kernel.template) or (stored and result and stored != result):
        yield (
            f"{sums} are added in {stored or 'the accumulator type'} in a workspace, which a "
            "second stage converts."
        )
    elif stored is None and "Explicit" in kernel.template:
        yield f"{sums} are added in the type that the GEMM inside writes."
    else:
        yield f"{sums} are added in {stored or 'the type of the result'}, by atomic additions."
        if stored in (None, "fp16", "bf16"):
            narrow = stored or "a 16-bit type"
            yield f"In {narrow} each one rounds, so the error grows with their number."
