"""The public interface of `recommend`."""

from ck_explorer.analysis.recommend import recommend as recommend
