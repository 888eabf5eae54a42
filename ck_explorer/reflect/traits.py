"""One instance's arguments to its traits. Family differences end here."""

from typing import TypeVar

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
from ck_explorer.reflect.spelling import Arg, elements, text_of

_Word = TypeVar("_Word", bound=Spelling)


class _Row:
    """The first row of a table. A value is None if it is absent, or not of the kind asked for."""

    def __init__(self, table: Table) -> None:
        self._values = {name: values[0] for name, values in table.items()}

    def value(self, name: str) -> Arg | None:
        return self._values.get(name)

    def number(self, name: str) -> int | None:
        value = self.value(name)
        return value if isinstance(value, int) else None

    def flag(self, name: str) -> bool | None:
        value = self.number(name)
        return None if value is None else bool(value)

    def text(self, name: str) -> str | None:
        value = self.value(name)
        return value if isinstance(value, str) else None

    def word(self, enum: type[_Word], name: str) -> _Word | None:
        text = self.text(name)
        return None if text is None else source_member(enum, text)

    def lengths(self, name: str) -> tuple[int, ...] | None:
        value = self.value(name)
        if value is None:
            return None
        entries = elements(value)
        numbers = tuple(entry for entry in entries if isinstance(entry, int))
        return numbers if len(numbers) == len(entries) else None

    def texts(self, name: str) -> tuple[str, ...]:
        value = self.value(name)
        return () if value is None else tuple(map(text_of, elements(value)))

    def of_tensors(self, kind: str) -> tuple[str | None, str | None, str | None]:
        return self.text(f"input_{kind}"), self.text(f"weight_{kind}"), self.text(f"output_{kind}")


def traits_of(template: str, table: Table, whole: bool = True) -> ConvTraits | GemmTraits | None:
    """Make the traits from a table of one row. None for what is no convolution and no GEMM."""
    family = family_of(template)
    if family.operation not in ("conv", "gemm"):
        return None
    table = without_open(table)
    role, column = _Row(table), _Row(columns(template, table, 1, whole))
    gemm = _gemm_traits(role, column)
    if family.direction is None:
        return gemm
    return ConvTraits(
        **vars(gemm),
        spatial_dim=column.number("spatial_dim"),
        direction=family.direction,
        conv_specialization=_specialization(family.direction, column),
        max_transpose_transfer_src_scalar_per_vector=role.number("transpose_src"),
        max_transpose_transfer_dst_scalar_per_vector=role.number("transpose_dst"),
        num_groups_to_merge=role.number("groups_merged"),
        do_pad_gemm_m=role.flag("pad_m"),
        do_pad_gemm_n=role.flag("pad_n"),
    )


def _gemm_traits(role: _Row, column: _Row) -> GemmTraits:
    tile = Tile(column.number("tile_m"), column.number("tile_n"), column.number("tile_k"))
    warp = [column.number(name) for name in ("warp_m", "warp_n", "repeat_m", "repeat_n")]
    return GemmTraits(
        layout=column.of_tensors("layout"),
        data_type=column.word(enums.DataType, "data_type"),
        tensor_types=role.of_tensors("type"),
        element_ops=role.of_tensors("op"),
        compute_types=(role.text("compute_a"), role.text("compute_b")),
        accumulator_type=role.text("accumulator_type"),
        d_types=role.texts("d_types"),
        d_layouts=role.texts("d_layouts"),
        instruction=column.text("instruction"),
        gemm_padding=column.word(enums.GemmPadding, "gemm_padding"),
        thread_block_size=column.number("block_size"),
        tile_dims=tile,
        warp_gemm=WarpGemm(*warp) if any(warp) else None,
        a_tile_transfer=_input_transfer("a", tile.m, tile.k, role),
        b_tile_transfer=_input_transfer("b", tile.n, tile.k, role),
        c_tile_transfer=OutputTransfer(
            m_gemms_per_shuffle=role.number("shuffle_m"),
            n_gemms_per_shuffle=role.number("shuffle_n"),
            thread_cluster_dims=role.lengths("cluster_c"),
            scalar_per_vector=column.number("vector_c"),
        ),
        pipeline_kind=column.word(enums.PipelineKind, "pipeline_kind"),
        pipeline_version=column.word(enums.PipelineVersion, "pipeline_version"),
        pipeline_scheduler=column.word(enums.PipelineScheduler, "scheduler"),
        num_gemm_k_prefetch_stage=role.number("prefetch"),
        direct_load=role.flag("direct_load"),
    )


def _specialization(direction: Direction, column: _Row) -> enums.ConvSpecialization | None:
    if direction is Direction.FORWARD:
        return column.word(enums.ConvFwdSpecialization, "specialization")
    if direction is Direction.BACKWARD_DATA:
        return column.word(enums.ConvBwdDataSpecialization, "specialization")
    return column.word(enums.ConvBwdWeightSpecialization, "specialization")


def _input_transfer(side: str, length: int | None, k: int | None, role: _Row) -> InputTransfer:
    k1 = role.number(f"{side}k1")
    return InputTransfer(
        k0=k // k1 if k is not None and k1 else None,
        m_or_n=length,
        k1=k1,
        thread_cluster_dims=role.lengths(f"cluster_{side}"),
        thread_cluster_order=role.lengths(f"cluster_order_{side}"),
        src_access_order=role.lengths(f"access_order_{side}"),
        src_vector_dim=role.number(f"vector_dim_{side}"),
        src_scalar_per_vector=vector_width(role.value(f"vector_{side}")),
        dst_scalar_per_vector_k1=vector_width(role.value(f"lds_vector_{side}")),
        lds_padding=role.flag(f"lds_padding_{side}"),
    )
