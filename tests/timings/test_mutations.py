"""Seeded damage to logs, databases and tables gives rows or an `InputError`, and nothing else."""

import bz2
import gzip
import os
import random
import re
from contextlib import suppress

import pytest

import ck_explorer as ckx
from ck_explorer.timings import schema
from tests.outside import shared
from tests.timings.made_up import write
from tests.timings.test_identity import whole_files

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning")
ROUNDS = int(os.environ.get("CK_MUTATIONS", "15"))
NUMBERS = [b"0", b"-1", b"9" * 10, b"9" * 19, b"9" * 400, b"1e999", b"nan", b"", "٣".encode()]
SCRAPS = [*(bytes([each]) for each in b'\0\xff\r\n"<>{},;:=+x- '), b"\x1b[", b"[rank1]: "]


def mutated(data, chance):
    for _ in range(chance.randint(1, 4)):
        start = chance.randrange(len(data) + 1)
        end, other = start + chance.choice([0, 1, 9, 200]), chance.randrange(len(data) + 1)
        new = chance.choice([b"", chance.choice(SCRAPS), data[other : other + 80]])
        if chance.random() < 0.5 and (number := re.compile(rb"\d[\d.]*").search(data, start)):
            (start, end), new = number.span(), chance.choice(NUMBERS)
        data = data[:start] + new + (data[end:] if chance.random() < 0.93 else b"")
    return data


def survive(files, folder, catalog, seed):
    chance = random.Random(seed)
    frames = []
    for _ in range(ROUNDS):
        damaged = chance.choice(list(files))
        paths = [
            write(folder, name, mutated(data, chance) if name == damaged else data)
            for name, data in files.items()
        ]
        with suppress(ckx.InputError):
            timings = ckx.read_timings(paths)
            assert (timings["time_ms"].dropna() > 0).all()
            frames.append(timings[list(schema.COLUMNS)])
    ckx.join(schema.concat(frames), catalog)


def start_of(path):
    with {".bz2": bz2.open, ".gz": gzip.open}.get(path.suffix, open)(path, "rb") as file:
        return b"".join(file.readlines(8000))


@pytest.mark.parametrize(
    "pattern",
    [
        "measurements/miopen-system-gfx942/*.bz2",
        "measurements/amd-diffusion-3.6/*.txt",
        "measurements/aiter/a8w8_bpreshuffle_tuned_gemm.csv",
        "measurements/ck-tile-conv-sweep-gfx950/*.csv",
        "measurements/ckprofiler-samples/gemm_universal*",
        "measurements/ckprofiler-samples/grouped*",
        "measurements/aiter-moe/tuned*",
        "measurements/aiter-fmha/*.txt",
        "faults/inputs/15_profile_fmoe.csv",
        "faults/inputs/13_db/*",
        "faults/interleaved.log",
        "faults/json_log.log",
        "faults/cut_line.log",
    ],
)
@pytest.mark.slow
def test_real_files(tmp_path, old, pattern):
    folder, _, names = pattern.rpartition("/")
    files = {path.name: start_of(path) for path in sorted(shared(folder).glob(names))}
    survive(files, tmp_path, old, pattern)


@pytest.mark.parametrize("which", range(5))
def test_synthetic_files(tmp_path, old, which):
    survive({"file": whole_files(random.Random(0))[which]}, tmp_path, old, which)


@pytest.mark.parametrize("form", ["to_csv", "to_parquet"])
def test_an_export(tmp_path, old, form):
    getattr(ckx.load_timings().iloc[::1500], form)(tmp_path / "export")
    survive({"file": (tmp_path / "export").read_bytes()}, tmp_path, old, form)
