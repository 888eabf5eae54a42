"""One instance's arguments to its traits. Family differences end here."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, TypeVar

from ck_explorer.model import enums
from ck_explorer.model.enums import Direction, Spelling, source_member
from ck_explorer.model.traits import (
    ConvTraits,
    GemmTraits,
    InputTransfer,
    OutputTransfer,
    Tile,
    WarpGemm,
)
from ck_explorer.reflect.columns import Table, columns, vector_width, without_open
from ck_explorer.reflect.families import family_of
from ck_explorer.reflect.spelling import elements

_E = TypeVar("_E", bound=Spelling)
_Row = Mapping[str, Any]
_SPECIALIZATIONS: dict[Direction, Any] = {
    Direction.FORWARD: enums.ConvFwdSpecialization,
    Direction.BACKWARD_DATA: enums.ConvBwdDataSpecialization,
    Direction.BACKWARD_WEIGHT: enums.ConvBwdWeightSpecialization,
}


def traits_of(template: str, table: Table, whole: bool = True) -> ConvTraits | GemmTraits | None:
    """Make the traits from a table of one row. None for what is no convolution and no GEMM."""
    family = family_of(template)
    if family.operation not in ("conv", "gemm"):
        return None
    table = without_open(table)
    role: _Row = defaultdict(lambda: None, {name: values[0] for name, values in table.items()})
    column = {name: values[0] for name, values in columns(template, table, 1, whole).items()}
    warp = [column[name] for name in ("warp_m", "warp_n", "repeat_m", "repeat_n")]
    common: dict[str, Any] = {
        "layout": (column["input_layout"], column["weight_layout"], column["output_layout"]),
        "data_type": _word(enums.DataType, column["data_type"]),
        "tensor_types": (role["input_type"], role["weight_type"], role["output_type"]),
        "element_ops": (role["input_op"], role["weight_op"], role["output_op"]),
        "compute_types": (role["compute_a"], role["compute_b"]),
        "accumulator_type": role["accumulator_type"],
        "d_types": _entries(role["d_types"]) or (),
        "d_layouts": _entries(role["d_layouts"]) or (),
        "instruction": column["instruction"],
        "gemm_padding": _word(enums.GemmPadding, column["gemm_padding"]),
        "thread_block_size": column["block_size"],
        "tile_dims": Tile(column["tile_m"], column["tile_n"], column["tile_k"]),
        "warp_gemm": WarpGemm(*warp) if any(warp) else None,
        "a_tile_transfer": _input("a", column["tile_m"], column["tile_k"], role),
        "b_tile_transfer": _input("b", column["tile_n"], column["tile_k"], role),
        "c_tile_transfer": OutputTransfer(
            role["shuffle_m"], role["shuffle_n"], _entries(role["cluster_c"]), column["vector_c"]
        ),
        "pipeline_kind": _word(enums.PipelineKind, column["pipeline_kind"]),
        "pipeline_version": _word(enums.PipelineVersion, column["pipeline_version"]),
        "pipeline_scheduler": _word(enums.PipelineScheduler, column["scheduler"]),
        "num_gemm_k_prefetch_stage": role["prefetch"],
        "direct_load": _flag(role["direct_load"]),
    }
    if family.direction is None:
        return GemmTraits(**common)
    return ConvTraits(
        **common,
        spatial_dim=column["spatial_dim"],
        direction=family.direction,
        conv_specialization=_word(_SPECIALIZATIONS[family.direction], column["specialization"]),
        max_transpose_transfer_src_scalar_per_vector=role["transpose_src"],
        max_transpose_transfer_dst_scalar_per_vector=role["transpose_dst"],
        num_groups_to_merge=role["groups_merged"],
        do_pad_gemm_m=_flag(role["pad_m"]),
        do_pad_gemm_n=_flag(role["pad_n"]),
    )


def _input(side: str, length: int | None, k: int | None, role: _Row) -> InputTransfer:
    k1 = role[f"{side}k1"]
    return InputTransfer(
        k0=k // k1 if k is not None and k1 else None,
        m_or_n=length,
        k1=k1,
        thread_cluster_dims=_entries(role[f"cluster_{side}"]),
        thread_cluster_order=_entries(role[f"cluster_order_{side}"]),
        src_access_order=_entries(role[f"access_order_{side}"]),
        src_vector_dim=role[f"vector_dim_{side}"],
        src_scalar_per_vector=vector_width(role[f"vector_{side}"]),
        dst_scalar_per_vector_k1=vector_width(role[f"lds_vector_{side}"]),
        lds_padding=_flag(role[f"lds_padding_{side}"]),
    )


def _word(kind: type[_E], text: str | None) -> _E | None:
    return None if text is None else source_member(kind, text)


def _flag(value: int | None) -> bool | None:
    return None if value is None else bool(value)


def _entries(value: Any) -> tuple[Any, ...] | None:
    return None if value is None else elements(value)
