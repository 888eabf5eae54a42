"""The public interface of `gaps`."""

from ck_explorer.analysis.gaps import gaps as gaps
