"""The fields of type strings in the CK versions that logs come from, by role.

A catalogue writes names from its own source. This table is for reading one that another version
wrote. A name picks its format by its class and its number of fields.
"""

import re
from functools import cache

#: CK's usual name for each role that a name can show, where it is not the role in CamelCase.
LABELS = {
    "tile_m": "MPerBlock",
    "tile_n": "NPerBlock",
    "tile_k": "KPerBlock",
    "tile_k0": "K0PerBlock",
    "ak1": "AK1",
    "bk1": "BK1",
    "specialization": "ConvSpecialization",
    "gemm_padding": "GemmSpec",
    "warp_m": "MPerXDL",
    "warp_n": "NPerXDL",
    "repeat_m": "MXdlPerWave",
    "repeat_n": "NXdlPerWave",
    "vector_a": "ABlockTransferSrcScalarPerVector",
    "vector_b": "BBlockTransferSrcScalarPerVector",
    "vector_c": "CBlockTransferScalarPerVector",
    "lds_vector_a": "ABlockTransferDstScalarPerVector_K1",
    "lds_vector_b": "BBlockTransferDstScalarPerVector_K1",
    "cluster_a": "ABlockTransferThreadClusterLengths",
    "cluster_b": "BBlockTransferThreadClusterLengths",
    "cluster_c": "CBlockTransferClusterLengths",
    "shuffle_m": "CShuffleMXdlPerWavePerShuffle",
    "shuffle_n": "CShuffleNXdlPerWavePerShuffle",
    "block_scheduler": "BlkGemmPipeSched",
    "block_version": "BlkGemmPipelineVer",
    "loop_scheduler": "LoopSched",
    "gridwise_version": "PipelineVer",
    "prefetch": "NumGemmKPrefetchStage",
    "groups_merged": "NumGroupsToMerge",
    "transpose_src": "TransposeTransferSrcScalarPerVector",
    "transpose_dst": "TransposeTransferDstScalarPerVector",
    "spatial_dim": "NDimSpatial",
    "input_type": "InDataType",
    "weight_type": "WeiDataType",
    "output_type": "OutDataType",
    "output_op": "CDEElementOp",
    "warp_k": "KWarpTile",
    **{f"waves_{side}": f"{side.upper()}Warp" for side in "mnk"},
    **{f"scale_{side}": f"ScaleBlock{side.upper()}" for side in "mnk"},
    **{f"in_lds_{side}": f"{side.upper()}EnableLds" for side in "ab"},
}
#: Fields that CK appended. A name from before then stands for this value.
APPENDED = {"groups_merged": 1, "transpose_src": 1, "transpose_dst": 1}
RENAMED_CLASSES = {
    "DeviceGroupedConvFwdMultipleD_Xdl_CShuffle": "DeviceGroupedConvFwdMultipleABD_Xdl_CShuffle",
    "DeviceGroupedConvBwdWeightGnwcGkxcGnwk_Xdl_CShuffle": (
        "DeviceGroupedConvBwdWeight_Xdl_CShuffle"
    ),
    "DeviceGemmXdl_C_Shuffle": "DeviceGemm_Xdl_CShuffle",
}

# The runs of fields that many formats share.
_TILE = "block_size tile_m tile_n"
_WAVE_TILE = "warp_m warp_n repeat_m repeat_n"
_REPEATS = "repeat_m repeat_n"
_SHUFFLE = "shuffle_m shuffle_n"
_LOADS = "vector_a vector_b"
_COPIES = "vector_a lds_vector_a vector_b lds_vector_b"
_BLOCK_PIPELINE = "block_scheduler block_version"
_LOOP = "loop_scheduler gridwise_version"
_TRANSPOSES = "transpose_src transpose_dst"
_FORWARD = f"{_TILE} tile_k specialization {_WAVE_TILE} {_LOADS} vector_c {_SHUFFLE}"
_WEIGHT = f"specialization k1 {_REPEATS} {_COPIES} {_SHUFFLE} vector_c"

# `|` marks each place at which a version's list ends.
_FORMATS = (
    (
        "GroupedConvFwd.*_V3_Large_Tensor",
        f"{_TILE} specialization {_WAVE_TILE} {_LOADS} vector_c {_SHUFFLE}",
    ),
    ("GroupedConvFwd.*_V3", f"{_FORWARD} {_BLOCK_PIPELINE} | groups_merged"),
    ("GroupedConvFwd.*_Xdl", f"{_FORWARD} | groups_merged"),
    ("GroupedConvFwd.*_Xdl", f"{_TILE} tile_k specialization {_WAVE_TILE} {_LOADS} {_SHUFFLE}"),
    ("GroupedConvFwd.*_Xdl", f"{_TILE} tile_k specialization"),
    (
        "GroupedConvFwd.*_Wmma",
        f"{_TILE} tile_k specialization k1 {_WAVE_TILE} in_lds_a in_lds_b {_LOADS}",
    ),
    ("GroupedConv(Fwd|BwdData).*_Wmma_CShuffle$", f"{_TILE} tile_k specialization k1 {_LOADS}"),
    ("GroupedConv.*Dl", f"{_TILE} tile_k0 specialization k1"),
    (
        "GroupedConvBwdData",
        f"{_TILE} tile_k ak1 bk1 specialization {_WAVE_TILE} {_LOADS} {_SHUFFLE} | {_TRANSPOSES}",
    ),
    (
        "GroupedConvBwdWeightTwoStage",
        f"{_TILE} tile_k {_WEIGHT} {_BLOCK_PIPELINE} | groups_merged | {_TRANSPOSES}",
    ),
    ("GroupedConvBwdWeight.*V3", f"{_TILE} tile_k {_WEIGHT} | {_TRANSPOSES}"),
    ("GroupedConvBwdWeight.*_Xdl", f"{_TILE} tile_k0 {_WEIGHT} | {_TRANSPOSES}"),
    (
        "GroupedConvBwdWeight.*_Wmma",
        f"{_TILE} tile_k0 specialization k1 {_COPIES} {_SHUFFLE} vector_c",
    ),
    (
        "Conv2dFwdXdl_C_Shuffle_Bias",
        f"{_TILE} tile_k0 k1 {_WAVE_TILE} {_COPIES} {_SHUFFLE} vector_c",
    ),
    ("Conv2dFwdXdl_C_Shuffle_Input", f"{_TILE} tile_k0 {_WEIGHT}"),
    ("Conv2dFwdXdl_Input", f"{_TILE} tile_k0 specialization k1 {_WAVE_TILE} {_COPIES}"),
    ("Conv.dBwdData.*Xdl", f"{_TILE} tile_k0 k1 {_REPEATS} {_COPIES} | specialization"),
    ("Conv.dBwdData.*Dl", f"{_TILE} tile_k0 k1 | specialization"),
    (
        "Gemm_Xdl_CShuffle(V2)?$",
        f"gemm_padding {_TILE} tile_k ak1 bk1 {_WAVE_TILE} {_LOADS} {_SHUFFLE} | {_LOOP}",
    ),
    ("Gemm_Xdl_CShuffle$", f"{_TILE} tile_k ak1 bk1"),
    ("GemmXdl$", f"{_TILE} tile_k0 | k1 {_WAVE_TILE} | {_COPIES} prefetch {_LOOP}"),
    ("GemmDl$", f"{_TILE} tile_k0 k1 m_per_thread n_per_thread k_per_thread"),
    # This class prints its M repeat a second time where the N repeat belongs.
    (
        "GemmDpp$",
        f"{_TILE} tile_k ak1 bk1 warp_m warp_n repeat_m again {_COPIES} prefetch gridwise_version",
    ),
    ("GemmWmma_CShuffle$", f"{_TILE} tile_k k1 {_WAVE_TILE} in_lds_a in_lds_b prefetch {_LOOP}"),
    (
        "GemmMultipleD_Xdl_CShuffle$",
        f"{_TILE} tile_k ak1 bk1 {_WAVE_TILE} {_LOADS} {_SHUFFLE} gemm_padding {_LOOP}",
    ),
    ("BatchedGemmXdl$", f"{_TILE} tile_k0 k1 {_WAVE_TILE} prefetch {_LOOP}"),
)


@cache
def field_roles(head: str, count: int) -> tuple[str, ...] | None:
    """Return the role of each field of a class's name, if some version prints so many fields."""
    for pattern, fields in _FORMATS:
        if re.match(f"Device{pattern}", head):
            roles: tuple[str, ...] = ()
            for part in fields.split("|"):
                roles += tuple(part.split())
                if len(roles) == count:
                    return roles
    return None
