"""The public interface of `lint`."""

from ck_explorer.rules.lint.report import lint as lint
