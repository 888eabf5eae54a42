"""The public interface of `compare`."""

from ck_explorer.analysis.compare import Comparison as Comparison
from ck_explorer.analysis.compare import compare as compare
