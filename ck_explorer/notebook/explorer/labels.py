"""What the screen calls each column, and which columns and facets it starts with."""

from ck_explorer.description.glossary import terms
from ck_explorer.notebook.explorer.coded import Allowed, Cell

#: Stands for "no upper limit" in a range.
UNLIMITED = 2**31

#: The table has these columns, of `support` and `recommend`, only while there is a problem.
SUPPORT_COLUMNS = (
    *("status", "runs", "verdict", "available", "rule", "reason", "fix", "all_rules"),
    *("all_reasons", "build_reason", "place", "condition", "workgroups_per_cu", "limited_by"),
    *("rank", "rank_basis"),
)
FACETS = (
    *("status", "specialization", "scheduler", "pipeline_version", "rule", "direction"),
    *("spatial_dim", "data_type", "input_layout", "tile", "spills", "waves_per_simd", "measured"),
    *("operation", "family", "instruction", "block_size", "gemm_padding", "fused_op", "template"),
)
#: These facets start closed.
MINOR_FACETS = frozenset(FACETS[FACETS.index("operation") :])
RANGES = ("tile_m", "tile_n", "tile_k", "lds_bytes", "vgprs")

_TUNING = ("tile", "specialization", "scheduler", "pipeline_version")
_COMPILED = ("vgprs", "vgpr_spills", "waves_per_simd")
COLUMNS = (
    *("template", "data_type", "input_layout", *_TUNING, *_COMPILED),
    *("wins", "best_tflops", "rival_ratio"),
)
#: A problem fixes the type and the layout of every row.
PROBLEM_COLUMNS = ("status", "rank", *_TUNING, *_COMPILED, "template", "reason")

_TITLES = {
    "id": "Id",
    "template": "Class",
    "spatial_dim": "Dimensions",
    "input_layout": "Layout",
    "pipeline_version": "Pipeline",
    "gemm_padding": "GEMM padding",
    "fused_op": "Fused operation",
    "lds_bytes": "LDS bytes",
    "ak1": "AK1",
    "bk1": "BK1",
    "best_tflops": "Best TFLOP/s",
    "rival_ratio": "×\N{NO-BREAK SPACE}rival",
    "transposed_wins": "Wins with transposes",
    "workgroups_per_cu": "Workgroups per CU",
    "status": "Verdict",
    "verdict": "CK's own check",
    "rank": "Est. rank",
    "vgprs": "VGPRs",
    "vgpr_spills": "Spilled VGPRs",
    "waves_per_simd": "Occupancy",
}
_CK_NAMES = {
    "spatial_dim": "NDimSpatial",
    "specialization": "ConvForwardSpecialization and its kin",
    "scheduler": "BlkGemmPipeSched or LoopSched",
    "pipeline_version": "BlkGemmPipelineVer or PipelineVer",
    "gemm_padding": "GemmSpec",
    "block_size": "BlockSize",
    "tile": "MPerBlock x NPerBlock x KPerBlock",
    "tile_m": "MPerBlock",
    "tile_n": "NPerBlock",
    "tile_k": "KPerBlock",
    "warp_m": "MPerXDL",
    "warp_n": "NPerXDL",
    "repeat_m": "MXdlPerWave",
    "repeat_n": "NXdlPerWave",
    "vector_a": "ABlockTransferSrcScalarPerVector",
    "vector_b": "BBlockTransferSrcScalarPerVector",
    "vector_c": "CDEBlockTransferScalarPerVector",
    "groups_merged": "NumGroupsToMerge",
    "type_string": "GetTypeString()",
    "verdict": "IsSupportedArgument()",
}
_MEANINGS = {
    **{name: term.meaning.replace("`", "") for term in terms() for name in term.columns.split()},
    "template": "The kernel's class, here without its leading Device.",
    "lds_bytes": "The LDS that it takes on this GPU. On gfx942, a WMMA class has gfx1100's figure.",
    "vgprs": "The vector registers of a thread, AGPRs included, as compiled for this GPU.",
    "vgpr_spills": "The vector registers that it spills to memory, as compiled for this GPU.",
    "spills": "Whether it spills vector registers, as compiled for this GPU.",
    "waves_per_simd": "The waves that fit on one SIMD, as compiled for this GPU.",
    "measured": "Whether it has a timing on this GPU.",
    "problems": "The problems on which it was timed on this GPU.",
    "wins": "The problems on which it is the fastest of CK's kernels on this GPU.",
    "transposed_wins": "Its wins on NCHW problems, whose times include MIOpen's transposes.",
    "best_tflops": "Its highest measured rate on this GPU, on any problem.",
    "rival_ratio": "Its median speed over that of the fastest solver outside CK. Below 1 it loses.",
    "status": "Whether it runs the problem: CK accepts it, and a build for this GPU has its code.",
    "available": "Whether it is registered, built and offered on this GPU.",
    "rank": "Its place in the short list of recommend, which is an estimate unless it was timed.",
    "compiled_for": "The target and the compiler to which its registers and spills belong.",
    "rule": "The first rule that it fails.",
}


def title(column: str) -> str:
    """Return a column's heading.

    >>> title("tile_m"), title("lds_bytes")
    ('Tile M', 'LDS bytes')
    """
    if column in _TITLES:
        return _TITLES[column]
    words = column.capitalize().split("_")
    return " ".join(word.upper() if len(word) == 1 else word for word in words)


def hint(column: str) -> str:
    """Return a heading's tooltip, which has the column's name in Python and in CK.

    >>> hint("block_size")
    'block_size (BlockSize): Threads in a workgroup.'
    """
    text = column
    if column in _CK_NAMES:
        text += f" ({_CK_NAMES[column]})"
    if column in _MEANINGS:
        text += f": {_MEANINGS[column]}"
    return text


def heading(column: str) -> dict[str, str]:
    return {"column": column, "title": title(column), "hint": hint(column)}


def cell_text(value: Cell) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, str):
        return value
    if value >= 10:
        return f"{value:,.1f}"
    return f"{value:.2f}" if value >= 1 else f"{value:#.2g}"


def option_text(value: Cell) -> str:
    """Spell a value for a facet or a chip, where it cannot be blank."""
    if value is None:
        return "n/a"
    return cell_text(value) or "none"


def filter_text(column: str, allowed: Allowed) -> str:
    """Spell a filter for its chip.

    >>> filter_text("tile_m", range(128, UNLIMITED)), filter_text("scheduler", ("Default", None))
    ('Tile M: at least 128', 'Scheduler: Default, n/a')
    """
    if not isinstance(allowed, range):
        text = ", ".join(map(option_text, allowed[:3])) or "nothing"
        if len(allowed) > 3:
            text += f" and {len(allowed) - 3:,} more"
    elif allowed.stop >= UNLIMITED:
        text = f"at least {allowed.start:,}"
    elif allowed.start <= 0:
        text = f"at most {allowed.stop - 1:,}"
    else:
        text = f"{allowed.start:,} to {allowed.stop - 1:,}"
    return f"{title(column)}: {text}"
