"""Seeded mutations of each format raise nothing but InputError."""

import random
import re
from contextlib import suppress

import pytest

import ck_explorer as ckx
from ck_explorer.traces.loader import read_traces
from tests.outside import shared

NAMES = [
    *("05_results.json", "06_pmc_perf.csv", "11_run_kernel_stats.csv", "12_trace.rpd"),
    *("counters/7_counter_collection.csv", "aiter_nested.json", "mi250.json", "server.log"),
]
WORDS = [b"", b"-1", b"0", b"1e400", b"9" * 25, b"null", b'"x"', b"1.5", b"[]", b"\xff", b"\n"]


def mutated(data, generator):
    if generator.random() < 0.15:
        return data[: generator.randrange(len(data))]
    # Most of these files is a kernel's name, so the words outside one are drawn.
    words = [*re.finditer(rb'"void ck[^"]*"|[\w.]+', data)]
    word = generator.choice(words)
    return data[: word.start()] + generator.choice(WORDS) + data[word.end() :]


@pytest.mark.parametrize("name", NAMES)
def test_a_mutated_file_is_read_or_refused(tmp_path, name):
    data, generator = shared(f"faults/inputs/{name}").read_bytes(), random.Random(name)
    for _ in range(40):
        (path := tmp_path / "input").write_bytes(mutated(data, generator))
        with suppress(ckx.InputError):
            assert (read_traces([path]).events["time_ms"] >= 0).all()
