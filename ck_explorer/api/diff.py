"""The public interface of `diff`."""

from ck_explorer.analysis.diff import Diff as Diff
from ck_explorer.analysis.diff import diff as diff
