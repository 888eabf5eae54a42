import bz2
import gzip
import io
import lzma
import random
import tarfile

import pytest

import ck_explorer as ckx
from ck_explorer.io import source
from ck_explorer.timings import schema
from tests.timings.made_up import conv_log, write

pytestmark = pytest.mark.filterwarnings("error")
LOG = conv_log().encode()


def test_files_folders_and_globs_count_each_file_once(tmp_path):
    (tmp_path / "deep").mkdir()
    plain = write(tmp_path, "a[1].txt", b"make: building\n" * 20_000 + LOG)
    write(tmp_path, "b.gz", gzip.compress(conv_log(times=(1.0, 2.0)).encode()))
    write(tmp_path / "deep", "c", bz2.compress(conv_log(times=(3.0, 4.0)).encode()))
    frame = ckx.read_timings(plain, [str(tmp_path / "*.gz")], tmp_path)
    assert frame.groupby("source", observed=True).size().tolist() == [3, 3, 3]
    assert frame.dtypes.astype(str).to_dict() == schema.COLUMNS


def test_copies_and_exports_of_a_log_add_nothing_to_it(tmp_path):
    alone = ckx.read_timings(write(tmp_path, "run.log", LOG))
    write(tmp_path, "run.log.gz", gzip.compress(LOG))
    write(tmp_path, "windows.log", LOG.replace(b"\n", b"\r\n"))
    alone.to_csv(tmp_path / "export.csv", index=False)
    alone.to_parquet(tmp_path / "export.parquet")
    for pattern in ("*", "export.*", "*.log*"):
        assert ckx.read_timings(tmp_path / pattern)["time_ms"].equals(alone["time_ms"])


def test_a_last_row_with_no_newline_is_not_the_start_of_another_tables(tmp_path):
    for time in ("1", "1.5"):
        write(tmp_path, f"{time}.csv", f"kernel,time_ms\nA,{time}")
    assert sorted(ckx.read_timings(tmp_path)["time_ms"]) == [1, 1.5]


def test_an_unknown_file_is_an_error_only_where_it_is_named(tmp_path):
    write(tmp_path, "run.log", LOG)
    notes = write(tmp_path, "notes.txt", "hello")
    with pytest.raises(ckx.InputError, match=r"notes.txt. Known: .*a ckProfiler.*aiter"):
        ckx.read_timings(notes)
    with pytest.warns(UserWarning, match="Passed over.*notes.txt"):
        assert len(ckx.read_timings(tmp_path)) == 3


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        ((), "No path"),
        (("/no/such/file",), "does not exist"),
        ((None,), "not a path"),
        ((b"bytes",), "not a path"),
        ((conv_log(),), "not a path"),
    ],
)
def test_bad_paths(paths, message):
    with pytest.raises(ckx.InputError, match=message):
        ckx.read_timings(*paths)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (conv_log().encode("utf-16"), "must be UTF-8"),
        (b"\x1f\x8bnot gzip at all", "Cannot read it"),
        (LOG + b"x" * 2_500_000, "line 14: The line is longer than 1,000,000"),
        (b"kernel,time_ms\n\xe9,1\n", "not UTF-8"),
    ],
    ids=range(4),
)
def test_bad_content(tmp_path, content, message):
    with pytest.raises(ckx.InputError, match=message):
        ckx.read_timings(write(tmp_path, "file", content))


def test_the_limit_is_on_the_unpacked_size(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "MOST_BYTES", 100_000)
    with pytest.raises(ckx.InputError, match="more than 100,000 bytes unpacked"):
        ckx.read_timings(write(tmp_path, "run.gz", gzip.compress(LOG * 500)))


def test_an_archive_that_is_cut_short_yields_its_first_rows(tmp_path):
    text = "".join(conv_log(times=(1 / n, 2.0)) for n in range(1, 200))
    packed = gzip.compress(text.encode())
    with pytest.warns(UserWarning, match="archive is cut short"):
        frame = ckx.read_timings(write(tmp_path, "run.gz", packed[: len(packed) // 2]))
    whole = ckx.read_timings(write(tmp_path, "run", text))
    assert len(frame) > 100
    assert frame["time_ms"].equals(whole["time_ms"][: len(frame)])


def test_the_callers_gpu_labels_rows_that_it_fits(tmp_path):
    log = write(tmp_path, "run.log", LOG)
    table = write(tmp_path, "t.csv", "kernel,time_ms,arch,cus\nA,1,gfx950,256\n")
    assert ckx.read_timings(log, gpu="gfx942").iloc[0][["gpu", "gpu_assumed"]].tolist() == [
        "MI300X",
        True,
    ]
    assert ckx.read_timings(table, gpu="MI350X").iloc[0][["gpu", "gpu_assumed"]].tolist() == [
        "MI350X",
        False,
    ]
    with pytest.warns(UserWarning, match="Not labelled MI325X: 1 row of"):
        assert set(ckx.read_timings(log, table, gpu="MI325X")["gpu"]) == {"MI325X", "MI355X"}
    with pytest.raises(ckx.InputError, match="arch gfx950"):
        ckx.read_timings(table, gpu="MI300X")
    with pytest.raises(ckx.InputError, match="Unknown gpu"):
        ckx.read_timings(log, gpu="H100")


def tar_of(*logs):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for at, log in enumerate(logs):
            member = tarfile.TarInfo(f"{at}.log")
            member.size = len(log)
            archive.addfile(member, io.BytesIO(log))
    return packed.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (tar_of(LOG, LOG, LOG), "a tar archive: unpack it"),
        (b"PK\3\4" + LOG, "a zip archive"),
        (lzma.compress(LOG), "compressed with xz"),
        (conv_log().encode("utf-16"), "UTF-16"),
        (conv_log().encode("utf-16-be"), "UTF-16"),
        (conv_log().encode("utf-32"), "UTF-32"),
    ],
    ids=range(6),
)
def test_an_archive_or_encoding_that_is_not_read_is_named(tmp_path, content, cause):
    with pytest.raises(ckx.InputError, match=cause):
        ckx.read_timings(write(tmp_path, "file", content))
    write(tmp_path, "run.log", LOG)
    with pytest.warns(UserWarning, match=f"Passed over.*{cause}"):
        assert len(ckx.read_timings(tmp_path)) == 3


def test_utf_16_that_was_appended_to_a_log_is_reported(tmp_path):
    with pytest.warns(UserWarning, match="A part of it is UTF-16"):
        ckx.read_timings(write(tmp_path, "log", LOG + conv_log().encode("utf-16-le")))


def test_the_nuls_of_a_rotated_log_are_passed_over(tmp_path):
    hole = b"\0" * 3_000_000
    assert len(ckx.read_timings(write(tmp_path, "log", hole + LOG + hole + LOG))) == 6


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress])
def test_an_archive_past_the_limit_is_refused_before_it_is_handed_out(tmp_path, pack):
    file = write(tmp_path, "bomb", pack(b"a" * 2**20) * 20)
    seen = []
    with pytest.raises(ckx.InputError, match="bytes unpacked"):
        seen.extend(map(len, source.Source(file, most_bytes=2**24).blocks()))
    assert sum(seen) <= 2**21


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress])
def test_a_file_comes_in_the_same_blocks_however_it_is_packed(tmp_path, pack):
    data = random.Random(0).randbytes(250_000).replace(b"\0", b" ")
    file = write(tmp_path, "data", pack(data[:130_000]) + pack(data[130_000:]))
    blocks = list(source.Source(file).blocks(100_000))
    assert blocks == [data[:100_000], data[100_000:200_000], data[200_000:]]


def test_a_table_of_too_many_columns_is_refused(tmp_path):
    header = ",".join(["kernel", "time_ms", *(f"c{at}" for at in range(10_000))])
    with pytest.raises(ckx.InputError, match="more than 1,000 columns"):
        ckx.read_timings(write(tmp_path, "wide.csv", f"{header}\nA{',1' * 10_001}\n"))


@pytest.mark.parametrize(
    "read", [ckx.read_workload, lambda path: ckx.audit(path, ckx.load_catalog())]
)
def test_workloads_and_audits_name_the_encoding_too(tmp_path, read):
    (tmp_path / "gfx942130.db.txt").write_text("MIOpenDriver convfp16 -F 1\n", encoding="utf-16")
    with pytest.raises(ckx.InputError, match="it is UTF-16"):
        read(tmp_path / "gfx942130.db.txt")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\ufeff\n", "it is empty"),
        ("kernel;time\nx;1\n", "its header has kernel, but lacks time_ms"),
        ("M,N,K,us,Kernel Name\n1,2,3,4,x\n", "its header has m, n, k, us, but lacks kernelname"),
    ],
)
def test_a_near_miss_is_named(tmp_path, text, cause):
    (path := tmp_path / "mine.csv").write_text(text, encoding="utf-8")
    with pytest.raises(ckx.InputError, match=rf"mine.csv \({cause}\)"):
        ckx.read_timings(path)


def test_a_no_break_space_makes_no_other_kernel(tmp_path):
    text = 'kernel,time_ms\n"DeviceX<1, 2>",1\n"DeviceX<1,\xa02>",2\n'
    (path := tmp_path / "mine.csv").write_text(text, encoding="utf-8")
    assert ckx.read_timings(path)["kernel"].tolist() == ["DeviceX<1, 2>"] * 2
