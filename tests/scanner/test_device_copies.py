"""A scan takes the LDS layout from the source, here a made-up one."""

import pytest

from ck_explorer.description.layout.from_formulas import WhyUnknown, layout_of
from tests.scanner import toy_gemm

COPY = """ThreadGroupTensorSliceTransfer_v4r1<Sequence<Depth / 8, Rows, 8>, {0}BlockCluster,
    Sequence<1, 0, 2>, Data, Data, decltype(tile), 2, 8, 8>"""
TRANSFER = """template <typename BlockSliceLengths, typename ThreadClusterLengths,
    typename ThreadClusterArrangeOrder, typename SrcData, typename DstData, typename DstDesc,
    int SrcVectorDim, int SrcScalarPerVector, int DstScalarPerVector>
struct ThreadGroupTensorSliceTransfer_v4r1 {};
enum class Store"""
RUN = f"""using ABlockCluster = Sequence<4, 16, 1>;
    using BBlockCluster = Sequence<2, 32, 1>;
    static void Run() {{
        constexpr auto plain = make_naive_tensor_descriptor(
            make_tuple(Depth / 8, Rows, 8), make_tuple(8, Depth + 8 * Padded, 1));
        constexpr auto tile = plain;
        auto a_copy = {COPY.format("A")}();
        auto b_copy = {COPY.format("B")}();
    }}
    static constexpr index_t Bytes()"""
WITH_COPIES = (
    (toy_gemm.GRID, "enum class Store", TRANSFER),
    (toy_gemm.GRID, "static constexpr index_t Bytes()", RUN),
    (toy_gemm.GRID, "Store How = Store::Set", "Store How = Store::Set, index_t BlockSize = 64"),
)
SWIZZLED = """transform_tensor_descriptor(plain,
    make_tuple(make_xor_with_modulo_transform(make_tuple(Rows, Depth / 8)),
               make_pass_through_transform(8)),
    make_tuple(Sequence<1, 0>{}, Sequence<2>{}), make_tuple(Sequence<1, 0>{}, Sequence<2>{}))"""


def layouts(root, tile="plain"):
    edit = toy_gemm.GRID, "tile = plain", f"tile = {tile}"
    unpadded, padded, _ = toy_gemm.scan(root, *WITH_COPIES, edit)
    return layout_of(unpadded, "gfx942"), layout_of(padded, "gfx942")


def test_the_offsets_and_the_clusters_are_the_sources(tmp_path):
    unpadded, padded = layouts(tmp_path)
    assert unpadded.tiles[0].offsets[:, 3].tolist() == [96, 104, 112, 120]
    assert padded.tiles[0].offsets[:, 3].tolist() == [120, 128, 136, 144]
    assert [tile.copy.origins[5].tolist() for tile in padded.tiles] == [[1, 4, 0], [2, 4, 0]]
    assert padded.waves is None  # It has no blockwise GEMM that is known.


def test_an_edit_of_the_descriptor_changes_the_offsets(tmp_path):
    swizzled, _ = layouts(tmp_path, SWIZZLED)
    assert swizzled.tiles[0].offsets[:, 3].tolist() == [120, 112, 104, 96]


@pytest.mark.parametrize(
    "tile",
    [
        SWIZZLED.replace("make_xor_with_modulo", "make_novel"),
        "make_naive_tensor_descriptor(make_tuple(Depth / 8, Rows, 8), make_tuple(1, 64, 8))",
    ],
    ids=["an unknown transform", "a K1 that is not contiguous"],
)
def test_a_descriptor_that_cannot_be_followed_gives_no_layout(tmp_path, tile):
    assert layouts(tmp_path, tile) == (WhyUnknown.SOURCE, WhyUnknown.SOURCE)
