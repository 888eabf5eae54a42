"""The headers that each rule restates.

A rule is certain only while its headers are those of a known revision. Every rule also restates the
gridwise GEMM.
"""

import re
from functools import cache

from ck_explorer.catalog.build_groups import gemm_changes

_BLOCK_GEMM = (
    "/block/blockwise_gemm|/warp/|/gridwise_gemm_pipeline|/(amd_xdlops|amd_wmma|inner_product)"
)
_COPIES = (
    "/block/(thread_group|blockwise_tensor)|/thread/threadwise_tensor|/(amd_buffer_addressing"
    r"|dynamic_buffer|generic_memory_space_atomic|dtype_vector|data_type|container_helper|sequence\.)"
)
#: A name with no folder is a macro that the scan was given.
_SETTINGS = r"/ck/(ck\.hpp|config\.h)|^\w+$"
_DEVICE = r"/device/|/(device_prop|get_id)\."
#: The rules that restate each group of headers. A rule that is not listed depends on every group.
_RULES_BY_HEADERS = {
    (): "size must_spill spill_risk",
    (_BLOCK_GEMM,): "tile waves pipeline prefetch dl_threads k_remainder",
    (_COPIES,): "cluster_tile cluster_threads axis_order vector_width vector_dim vector_load "
    "vector_axis vector_remainder shuffle shuffle_cluster vector_store store_width dl_transfer "
    "dl_store idle_loaders uncoalesced_load",
    (_BLOCK_GEMM, _COPIES): "dl_thread_tile",
    (_BLOCK_GEMM, _SETTINGS): "instruction k_tile wmma_k1 tf32_k_tile emulated dl_dot",
    (_COPIES, _SETTINGS): "direct_load lds_swizzle",
    (_DEVICE, _SETTINGS): "architecture block_size needs_gfx950 shuffle_skipped no_repeat_fits "
    "repeat_ignored wave32_instruction lds_size dl_lds_size",
}
_HEADERS_OF_RULE = {
    rule: parts for parts, rules in _RULES_BY_HEADERS.items() for rule in rules.split()
}


@cache
def changes_for(rule: str, changed: tuple[str, ...]) -> tuple[str, ...]:
    """Pick those of the changed headers and macros that a rule depends on.

    >>> changed = ("include/ck/ck.hpp", "include/ck/utility/env.hpp")
    >>> changes_for("block_size", changed), changes_for("waves", changed)
    (('include/ck/ck.hpp',), ())
    """
    parts = _HEADERS_OF_RULE.get(rule, (_BLOCK_GEMM, _COPIES, _SETTINGS, _DEVICE))
    own = [name for name in changed if any(re.search(part, name) for part in parts)]
    return tuple(dict.fromkeys([*gemm_changes(changed), *own]))
