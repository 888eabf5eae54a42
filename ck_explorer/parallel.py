"""The worker processes and progress bars that scans, ingestion and other long jobs share.

The pool is loky's, because a `multiprocessing` pool would either fork a threaded notebook kernel or
run the user's script a second time.
"""

import os
import sys
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from multiprocessing import Pipe, current_process
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

import loky
from tqdm import tqdm

from ck_explorer.io.warning import in_notebook

_Item = TypeVar("_Item")
_QUIET_SECONDS = 1.0


def progress(
    items: Iterable[_Item], label: str, unit: str, total: int | None = None
) -> Iterable[_Item]:
    """Show a progress bar while `items` are consumed, in a terminal or a notebook only.

    A short job never shows the bar, and the bar disappears when the job ends.
    """
    if in_notebook():
        stream = sys.stdout  # A notebook paints standard error red.
    elif sys.stderr is not None and sys.stderr.isatty():
        stream = sys.stderr
    else:
        return items
    return tqdm(
        items, label, total, leave=False, file=stream, unit=f" {unit}", delay=_QUIET_SECONDS
    )


def usable_processors() -> int:
    """Count the processors that this job may use. A cluster or container can grant only a few."""
    return 1 if current_process().daemon else int(loky.cpu_count())


@contextmanager
def worker_pool(jobs: int) -> Iterator[Executor]:
    """Yield an executor with a process for each of `jobs`, up to the usable processors.

    The processes start with the first task. Take the results inside the block: leaving it, as on
    Ctrl-C, kills them at once. A task's error, or its process's death, is raised by its future.
    A daemon process may have no children, so there one thread does the work.
    """
    if current_process().daemon:
        thread = ThreadPoolExecutor(1)
        try:
            yield thread
        finally:
            thread.shutdown(cancel_futures=True)
        return
    lifeline, held = Pipe(duplex=False)
    count = max(1, min(jobs, usable_processors()))
    pool = _Pool(count, initializer=_end_with_parent, initargs=(lifeline,))
    with lifeline, held:
        try:
            yield pool
        finally:
            pool.shutdown(kill_workers=True)


class _Pool(loky.ProcessPoolExecutor):  # type: ignore[misc]
    def submit(self, *call: Any, **keywords: Any) -> Any:
        future = super().submit(*call, **keywords)
        # loky cannot kill its workers once a future is cancelled, which `map` does on an error.
        future.cancel = lambda: False
        return future


def _end_with_parent(lifeline: Connection) -> None:
    """End this worker when its parent dies. It would otherwise wait for ever."""

    def watch() -> None:
        wait([lifeline])
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
