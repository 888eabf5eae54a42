"""Explore the kernel instances of AMD's Composable Kernel (CK) and their timings.

The names in `__all__` are the public interface. Every subpackage but `plots` is private.
"""

from typing import Any

import lazy_loader

__version__ = "0.3.0"

# Each name of __init__.pyi is imported on first use, so that a command pays only for what it needs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def load_ipython_extension(shell: Any) -> None:
    """What `%load_ext ck_explorer` calls."""
    from ck_explorer.notebook.magics import CkMagics

    shell.register_magics(CkMagics)
