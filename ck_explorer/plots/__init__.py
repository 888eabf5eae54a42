"""Charts. Each takes a frame or a result, and returns a plain plotly figure."""

from ck_explorer.plots.decisions import changes, pruning_curve, speedups
from ck_explorer.plots.ranking import candidates
from ck_explorer.plots.registers import tile_registers
from ck_explorer.plots.rivals import rival_by_tile, rival_map, rival_tiles
from ck_explorer.plots.scatters import roofline, throughput, winner_map
from ck_explorer.plots.support import support_funnel, support_sweep
from ck_explorer.plots.tiles import tile_heatmap
from ck_explorer.plots.traits import parallel_coordinates, trait_effect
from ck_explorer.plots.workload import layer_times, op_times, workload_changes

__all__ = [
    "candidates",
    "changes",
    "layer_times",
    "op_times",
    "parallel_coordinates",
    "pruning_curve",
    "rival_by_tile",
    "rival_map",
    "rival_tiles",
    "roofline",
    "speedups",
    "support_funnel",
    "support_sweep",
    "throughput",
    "tile_heatmap",
    "tile_registers",
    "trait_effect",
    "winner_map",
    "workload_changes",
]
