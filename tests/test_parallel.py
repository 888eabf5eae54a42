import multiprocessing
import os
import subprocess
import sys
import time
from concurrent.futures import BrokenExecutor

import pytest

from ck_explorer.parallel import usable_processors, worker_pool

# It has no `__main__` guard. The worker inherits the output, which stays open while it lives.
SCRIPT = """
import os, time
from ck_explorer.parallel import worker_pool
with worker_pool(1) as pool:
    print(pool.submit(os.getpid).result(), flush=True)
    pool.submit(time.sleep, 600).result()
"""


def test_a_tasks_error_and_a_workers_death_reach_the_caller():
    with worker_pool(1) as pool:
        with pytest.raises(ValueError, match="invalid literal"):
            pool.submit(int, "x").result()
        with pytest.raises(BrokenExecutor):
            pool.submit(os._exit, 3).result()


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_leaving_the_block_drops_the_tasks_that_are_left():
    with worker_pool(1) as pool:
        futures = [pool.submit(time.sleep, 600) for _ in range(20)]
        futures[-1].cancel()
    assert all(future.done() for future in futures)


def test_a_script_needs_no_guard_and_its_workers_end_when_it_is_killed(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, tmp_path / "script.py"]
    parent = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    assert int(parent.stdout.readline()) != parent.pid
    parent.kill()
    assert parent.communicate(timeout=60)[0] == b""


def test_a_daemon_process_does_the_work_itself(monkeypatch):
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)
    with worker_pool(4) as pool:
        assert pool.submit(os.getpid).result() == os.getpid()
    assert usable_processors() == 1
