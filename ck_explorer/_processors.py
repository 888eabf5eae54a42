"""How many processes are worth starting."""

import os


def usable_processors() -> int:
    """A cluster job may run on only a few of its machine's processors."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
