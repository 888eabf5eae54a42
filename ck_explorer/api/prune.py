"""The public interface of `prune`."""

from ck_explorer.analysis.prune import Pruning as Pruning
from ck_explorer.analysis.prune import prune as prune
