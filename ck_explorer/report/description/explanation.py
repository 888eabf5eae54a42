"""What each of a kernel's choices means and costs, in sentences with its own numbers."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from ck_explorer.description import glossary
from ck_explorer.description.blocking import lds_use, wave_grid, wave_size
from ck_explorer.description.kernel import DescribedKernel, shown_field
from ck_explorer.description.outline import brief
from ck_explorer.io.wording import counted
from ck_explorer.model.enums import Direction
from ck_explorer.model.traits import ConvTraits
from ck_explorer.reflect.instance import Field
from ck_explorer.reflect.spelling import TYPE_BYTES, elements
from ck_explorer.report.description import tile_explanation
from ck_explorer.report.description.notes import compiled_notes, twin_notes
from ck_explorer.report.description.pipeline import Traits, pipeline, split_k, stored_type

_WIDTH = 100
_AS_GEMM = {
    Direction.FORWARD: (
        "M is the batch times the output pixels, N the output channels, and K the input channels "
        "times the filter taps"
    ),
    Direction.BACKWARD_DATA: (
        "M is the batch times the input pixels, N the input channels, and K the output channels "
        "times the filter taps; a stride above 1 splits that into several smaller GEMMs"
    ),
    Direction.BACKWARD_WEIGHT: (
        "M is the output channels, N the input channels times the filter taps, and K the batch "
        "times the output pixels"
    ),
}
#: Which of input, weight and output are the GEMM's A and B.
_OPERANDS = {Direction.BACKWARD_DATA: (2, 1), Direction.BACKWARD_WEIGHT: (2, 0)}
_CHAINED = ("gemm_gemm", "gemm_softmax_gemm")


def wrapped(paragraphs: Iterable[str]) -> str:
    """Fill paragraphs to a terminal's width, without breaking a name."""
    return "\n\n".join(
        textwrap.fill(text, _WIDTH, break_long_words=False, break_on_hyphens=False)
        for text in paragraphs
    )


def explanation(
    kernel: DescribedKernel, among: Sequence[DescribedKernel] = (), with_glossary: bool = False
) -> str:
    """Explain a kernel topic by topic. `among` are candidates whose common arguments it has."""
    summary = f"{brief(kernel)}, {kernel.template}."
    if opened := dict.fromkeys(str(one.value) for one in kernel.open_fields):
        summary += f" Left open: {', '.join(opened)}."
    paragraphs = (f"{title}. {text}" for title, text in _topics(kernel, among) if text)
    prose = wrapped([summary, *paragraphs])
    if not (with_glossary and kernel.fields):
        return prose
    return "\n".join([prose, "", "Arguments:", *map(_glossary_line, kernel.fields)])


def _topics(kernel: DescribedKernel, among: Sequence[DescribedKernel]) -> Iterator[tuple[str, str]]:
    """Yield the title and the text of each paragraph."""
    if tile := kernel.tile_kernel:
        yield "Notes", " ".join(tile.notes)
        yield from tile_explanation.topics(tile)
    if kernel.traits is None:
        return
    for title, write in _TOPICS:
        # These depend on arguments in which candidates differ, so each is asked.
        asked = among if among and write in (pipeline, split_k) else [kernel]
        texts = Counter(" ".join(filter(None, write(k, k.traits))) for k in asked if k.traits)
        for text, count in texts.items():
            yield (title if len(texts) == 1 else f"{title}, in {count:,} of them"), text
    yield "Registers", " ".join(compiled_notes(kernel))
    if twins := sum(candidate.twin is not None for candidate in among):
        text = (
            f"In {twins:,} of them the specialization changes nothing: the class never tests for "
            "it, so each is a twin of a Default kernel."
        )
        yield "Twins", text


def _glossary_line(one: Field) -> str:
    return textwrap.fill(
        f"{one.name} = {shown_field(one)}. {glossary.meaning(one)}",
        _WIDTH,
        initial_indent="  ",
        subsequent_indent="      ",
        break_long_words=False,
    )


def _listed(words: Iterable[str]) -> str:
    *first, last = words
    return f"{', '.join(first)} and {last}" if first else last


def _operands(kernel: DescribedKernel, traits: Traits) -> list[str]:
    """Name the types that the GEMM loads as A and B, and stores as C."""
    direction = traits.direction if isinstance(traits, ConvTraits) else Direction.FORWARD
    a, b = (traits.tensor_types[index] for index in _OPERANDS.get(direction, (0, 1)))
    return [name or "" for name in (a, b, stored_type(kernel, traits))]


def _sizes(kernel: DescribedKernel, traits: Traits) -> list[int | None]:
    """Return the bytes of one element of A, B and C, or None where a byte packs several."""
    packed = r"pk|\D[46]$" if kernel.is_ck_tile else "pk"
    return [
        None if re.search(packed, one) else TYPE_BYTES.get(one) for one in _operands(kernel, traits)
    ]


def _tensors(kernel: DescribedKernel, traits: Traits) -> Iterator[str]:
    is_conv = isinstance(traits, ConvTraits)
    names = ("the input", "the weights", "the output") if is_conv else ("A", "B", "C")
    known = zip(names, traits.tensor_types, traits.layout, strict=True)
    stated = [f"{name} as {' '.join(filter(None, rest))}" for name, *rest in known if any(rest)]
    if stated:
        yield f"It keeps {_listed(stated)}."
    computed = [name for name in dict.fromkeys(traits.compute_types) if name]
    if computed:
        yield f"It multiplies in {_listed(computed)}."
        loaded = {entry for name in _operands(kernel, traits)[:2] for entry in elements(name)}
        widest = max(TYPE_BYTES.get(str(name), 0) for name in loaded)
        if any(TYPE_BYTES.get(name, 99) <= widest and name not in loaded for name in computed):
            yield glossary.cost("compute_a")
    if traits.accumulator_type:
        yield f"It accumulates in {traits.accumulator_type} within a workgroup."
    operations = zip(names, traits.element_ops, strict=True)
    if fused := [f"{op} to {name}" for name, op in operations if op not in (None, "PassThrough")]:
        extra = counted(len(traits.d_types), "extra tensor")
        reading = f", reading {extra} ({', '.join(map(str, traits.d_types))})"
        yield f"It applies {_listed(fused)}{reading if traits.d_types else ''}."
        yield glossary.cost("output_op")


def _problems(kernel: DescribedKernel, traits: Traits) -> Iterator[str]:
    if isinstance(traits, ConvTraits):
        if traits.tile_dims.m:
            yield f"Each group is computed as a GEMM: {_AS_GEMM[traits.direction]}."
        if (specialization := traits.conv_specialization) is not None:
            yield f"The specialization is {specialization}."
            yield from twin_notes(kernel)
            yield _specialization(kernel, specialization)
        if (merged := traits.num_groups_to_merge) and merged > 1:
            yield f"It merges {merged} groups, so their number must be a multiple of {merged}."
            if traits.instruction == "xdl":
                has_one = "input and one output" if "TwoStage" in kernel.template else "input"
                yield f"A group must have one {has_one} channel."
            yield glossary.cost("groups_merged")
        elif merged:
            yield "It merges no groups."
        if any((layout or "").startswith("NG") for layout in traits.layout):
            yield from _channels_first(kernel)
        pads = {"M": traits.do_pad_gemm_m, "N": traits.do_pad_gemm_n}
        if padded := [side for side, flag in pads.items() if flag]:
            yield f"{_listed(padded)} may end in a partial tile."
    if (padding := traits.gemm_padding) is not None:
        padded = list(padding.removesuffix("Padding")) if padding.endswith("Padding") else []
        yield f"The GEMM padding is {padding}."
        if padded:
            yield f"{_listed(padded)} may end in a partial tile."
            yield glossary.cost("gemm_padding")
        if unpadded := [side for side in "MNK" if side not in padded]:
            yield (
                f"With no padding of {_listed(unpadded)} it saves bounds checks, and may refuse a "
                "problem that does not fill its tiles; ckx.support() gives the exact rule."
            )


def _specialization(kernel: DescribedKernel, value: str) -> str:
    if value == "OddC" and kernel.family.name == "conv":
        # The OddC branch of device_conv2d_fwd_xdl_c_shuffle_nhwc_kyxc_nhwk.hpp.
        return "It pads K to whole steps, so it takes channel counts that Default refuses."
    return glossary.value_meaning("specialization", value)


def _channels_first(kernel: DescribedKernel) -> Iterator[str]:
    """Say whether a kernel transposes its channels-first tensors, or uses them in place.

    This restates `NeedTransposeKernel` of the forward and backward-data XDL classes.
    """
    given = {role: one.value for role, one in kernel.by_role.items()}
    if (
        kernel.template.endswith(("FwdMultipleABD_Xdl_CShuffle", "DataMultipleD_Xdl_CShuffle_v1"))
        and given.get("specialization") == "Filter1x1Stride1Pad0"
        and given.get("vector_dim_a") == given.get("groups_merged", 1) == 1
    ):
        yield "It reads and writes channels-first tensors in place, so M and N change places."
    elif "vector_dim_a" in given:
        yield "Its channels-first tensors are transposed by helper kernels."
        yield glossary.cost("transpose_src")


def _is_moe(kernel: DescribedKernel) -> bool:
    """Tell whether this is an MoE GEMM, whose first stage can load two weight tiles at once."""
    return "Moe" in kernel.template


def _tile(kernel: DescribedKernel, traits: Traits) -> Iterator[str]:
    tile, threads = traits.tile_dims, traits.thread_block_size
    if not (tile.m and tile.n):
        return
    who = f"A workgroup of {counted(threads, 'thread')}" if threads else "A workgroup"
    steps = f", in steps of {tile.k} along K" if tile.k else ""
    result = "the first GEMM's result" if kernel.family.name in _CHAINED else "the result"
    yield f"{who} computes {tile.m}×{tile.n} of {result}{steps}."
    if "GemmMX" in kernel.template and "pk" in (traits.tensor_types[0] or ""):
        yield "K is counted in packed elements, each of which holds several values."
    a, b, _ = _sizes(kernel, traits)
    loaded = (tile.m * a + tile.n * b) * tile.k if tile.k and a and b else 0
    if tile.k and loaded and not _is_moe(kernel):
        flop = 2 * tile.m * tile.n * tile.k
        yield f"A step loads {loaded:,} bytes for {flop:,} operations, {flop / loaded:.1f} a byte."
    yield glossary.cost("tile_m")


def _waves(kernel: DescribedKernel, traits: Traits) -> Iterator[str]:
    threads, tile = traits.thread_block_size, traits.tile_dims
    if traits.instruction == "dl":
        yield (
            "It uses no matrix instructions: each thread multiplies its own piece, at a fraction "
            "of their rate."
        )
    elif grid := wave_grid(kernel):
        rows, columns = grid
        waves, kind = rows.waves * columns.waves, (traits.instruction or "").upper() or "matrix"
        unit = f"{kind} instruction"
        if kind == "DPP":
            unit = "block of dot products with DPP lane sharing"
        yield (
            f"The tile is shared by {counted(waves, 'wave')}, {rows.waves} along M by "
            f"{columns.waves} along N. Each computes {rows.repeats}×{columns.repeats} tiles of a "
            f"{rows.size}×{columns.size} {unit}."
        )
        if threads and threads != (needed := waves * wave_size(kernel)):
            yield (
                f"At {wave_size(kernel)} threads a wave that makes {needed:,} threads, not "
                f"{threads:,}; ckx.lint() says what follows on a given GPU."
            )
        yield glossary.cost("repeat_m")
    if threads and tile.m and tile.n and tile.m * tile.n % threads == 0 and not _is_moe(kernel):
        accumulators = counted(tile.m * tile.n // threads, "accumulator")
        yield f"Each thread keeps {accumulators} in registers."


def _memory(kernel: DescribedKernel, traits: Traits) -> Iterator[str]:
    result = traits.c_tile_transfer
    widths = (
        traits.a_tile_transfer.src_scalar_per_vector,
        traits.b_tile_transfer.src_scalar_per_vector,
        result.scalar_per_vector,
    )
    accesses = []
    for side, width, size in zip("ABC", widths, _sizes(kernel, traits), strict=True):
        if isinstance(width, int):
            verb = "stores" if side == "C" else "loads"
            in_bytes = f" ({width * size} bytes)" if size else ""
            accesses.append(f"{verb} {counted(width, 'element')}{in_bytes} of {side}")
    if accesses:
        yield f"At a time, a thread {_listed(accesses)}."
        yield glossary.cost("vector_a")
    if result.m_gemms_per_shuffle and result.n_gemms_per_shuffle:
        tiles = f"{result.m_gemms_per_shuffle}×{result.n_gemms_per_shuffle}"
        yield f"The result leaves through LDS, {tiles} instruction tiles of each wave at a time."
        yield glossary.cost("shuffle_m")


def _lds(kernel: DescribedKernel, traits: Traits) -> Iterator[str]:
    uses = lds_use(kernel)
    for use in uses:
        yield (
            f"On {use.gpu} the kernel declares {use.size:,} bytes, and its occupancy is at most "
            f"{counted(use.occupancy.workgroups_per_cu, 'workgroup')} a CU."
        )
    if uses:
        yield "Its registers may allow fewer workgroups."


_TOPICS = (
    ("Tensors", _tensors),
    ("Problems", _problems),
    ("Tile", _tile),
    ("Waves", _waves),
    ("Memory", _memory),
    ("Pipeline", pipeline),
    ("Split-K", split_k),
    ("LDS", _lds),
)
