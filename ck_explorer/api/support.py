"""The public interface of `support`."""

from ck_explorer.rules.support import support as support
from ck_explorer.rules.support import support_funnel as support_funnel
from ck_explorer.rules.support import support_sweep as support_sweep
