"""The public interface of `audit`."""

from ck_explorer.analysis.audit import audit as audit
