"""The databases here are made up, but for the system one."""

import bz2
import gzip
import random
import sqlite3
from contextlib import suppress
from dataclasses import replace

import pandas as pd
import pytest

import ck_explorer as ckx
from ck_explorer.analysis.audit.statuses import STALE
from ck_explorer.catalog.catalog import library_of
from ck_explorer.formats.miopen_keys import perf_key
from tests.formats.mutation import mutated
from tests.outside import shared

XDL = "DeviceGroupedConvFwdMultipleABD_Xdl_CShuffle"
LAYER = ckx.ConvProblem(8, 64, 64, (56, 56), 3, padding=1, data_type="fp32", layout="NCHW")
NAME = f"{XDL}<64, 64, 32, 16, Default, 32, 32, 2, 1, 4, 4, 4, 1, 1, 1>"
OLDER = NAME.replace(", 1>", ">")
GONE = NAME.replace("64, 32, 16", "64, 48, 16")


def line(name, problem=LAYER, solver=None):
    short = {"forward": "Fwd", "backward_data": "Bwd", "backward_weight": "Wrw"}[problem.direction]
    solver = solver or f"{'3D' * (problem.spatial_dim == 3)}Group{short}"
    return f"{perf_key(problem)}=Other:1,2\xe9;ConvHipImplicitGemm{solver}Xdlops:{name};Last:3"


def database(folder, *lines, name="gfx942130.db.txt", end="\n"):
    (folder / name).write_bytes("".join(text + end for text in lines).encode())
    return folder / name


@pytest.fixture
def mixed(tmp_path):
    lines = line(NAME), line(OLDER), line(GONE), line(NAME, replace(LAYER, in_channels=3))
    return database(tmp_path, *lines, end="\r\n")


def test_each_status_with_its_reason_and_replacement(mixed, old):
    found = ckx.audit(mixed, old)
    assert found["status"].tolist() == ["valid", "renamed", "removed", "not_applicable"]
    assert found["replacement"].tolist()[:3] == ["", NAME, NAME]
    assert ["not measured" in basis for basis in found["basis"]] == [False, False, True, True]
    assert found["reason"].iloc[3] == "C is 3, which is not a multiple of the A vector width 4"
    assert ckx.parse_problem(found["problem"].iloc[0]) == LAYER
    assert found["basis"].iloc[1] == "the same instance"
    assert "--repaired" in found.summary


def test_the_repaired_copy_changes_only_the_stale_names(mixed, old, tmp_path):
    before = mixed.read_bytes()
    found = ckx.audit(mixed, old, repaired=tmp_path / "gfx942130.new.db.txt.bz2")
    *kept, last, _ = before.replace(OLDER.encode(), NAME.encode()).decode().split("\r\n")
    expected = [text.replace(GONE, NAME) for text in kept]
    expected.append(last.replace(NAME, found["replacement"].iloc[3]))
    copy = tmp_path / "gfx942130.new.db.txt.bz2"
    assert bz2.decompress(copy.read_bytes()).decode() == "\r\n".join([*expected, ""])
    assert mixed.read_bytes() == before
    assert set(ckx.audit(copy, old)["status"]) == {"valid"}


def test_the_original_cannot_be_the_copy(mixed, old, tmp_path):
    (tmp_path / "link").symlink_to(mixed)
    with pytest.raises(ckx.InputError, match="is the original"):
        ckx.audit(mixed, old, repaired=tmp_path / "link")


def test_a_split_k_that_still_runs_is_kept(tmp_path, old):
    name = "DeviceGroupedConvBwdWeight_Xdl_CShuffle<64, 48, 64, 4, Default, 4, 2, 2, 1, 4, 1, 4, 1, 1, 1>"  # noqa: E501
    path = database(tmp_path, line(f"{name}+4", replace(LAYER, direction="backward_weight")))
    (entry,) = ckx.audit(path, old, repaired=tmp_path / "copy").itertuples()
    assert (entry.status, entry.replacement_split_k) == ("removed", 4)
    assert f"{entry.replacement}+4;" in (tmp_path / "copy").read_text(encoding="utf-8")


def test_no_replacement_where_the_signature_has_no_instance(tmp_path, old):
    path = database(tmp_path, line(NAME, replace(LAYER, data_type="fp64")))
    found = ckx.audit(path, old, repaired=tmp_path / "copy")
    assert found[["status", "replacement"]].to_numpy().tolist() == [["removed", ""]]
    assert (tmp_path / "copy").read_bytes() == path.read_bytes()


def test_an_instance_that_the_gpu_lacks_is_not_applicable(tmp_path, old):
    path = database(tmp_path, line(NAME), name="gfx1100_48.db.txt")
    (entry,) = ckx.audit(path, old).itertuples()
    assert entry.status == "not_applicable"
    assert "gfx1100" in entry.reason


def test_on_rdna_a_replacement_has_the_name_that_rdna_prints(tmp_path, new):
    name = f"{XDL}<256, 128, 128, 32, Default, 32, 32, 2, 2, 8, 8, 8, 1, 1, 1>"
    path = database(
        tmp_path, line(name, replace(LAYER, data_type="fp16")), name="gfx1201_32.db.txt"
    )
    ckx.audit(path, new, repaired=tmp_path / "copy")
    assert ckx.audit(path, new)["status"].tolist() == ["renamed"]
    assert ckx.audit(tmp_path / "copy", new, "gfx1201")["status"].tolist() == ["valid"]


def test_damaged_lines_are_reported_and_the_rest_is_audited(tmp_path, old):
    impossible = line(NAME).replace("x64x56x", "x0x56x")
    path = database(tmp_path, line(NAME), impossible, line(NAME)[5:], line(NAME)[:150])
    with pytest.warns(UserWarning, match=r"(?s)line 4: .*cut short.*line 2: 2 entries"):
        found = ckx.audit(path, old)
    assert found["status"].tolist() == ["valid", "unknown", "unknown"]
    assert "in_channels" in found["reason"].iloc[1]


def test_an_entry_that_miopen_would_not_find_is_reported(tmp_path, old):
    path = database(tmp_path, line(NAME), line(NAME).replace(";", "; "))
    with pytest.warns(UserWarning, match="Left out 1 CK name not in"):
        assert len(ckx.audit(path, old)) == 1


def test_a_database_with_no_ck_entry_gives_an_empty_frame(tmp_path, old):
    path = database(tmp_path, f"{perf_key(LAYER)}=Other:1")
    assert ckx.audit(path, old, repaired=tmp_path / "copy").empty
    assert (tmp_path / "copy").read_bytes() == path.read_bytes()


@pytest.mark.parametrize(
    ("name", "gpu", "message"),
    [
        ("gfx942130.db.txt", "MI355X", "says gfx942 with 304 CUs, but MI355X is gfx950"),
        ("gfx942130.db.txt", "MI300A", "228 CUs"),
        ("mine.txt", None, "does not state the GPU"),
        ("mine.txt", "H100", "Unknown gpu"),
    ],
)
def test_the_gpu_must_be_known_and_the_databases(tmp_path, old, name, gpu, message):
    with pytest.raises(ckx.InputError, match=message):
        ckx.audit(database(tmp_path, line(NAME), name=name), old, gpu)


def test_a_sqlite_database_is_repaired_too(tmp_path, old):
    path = tmp_path / "gfx942130.db"
    path.write_bytes(
        bz2.decompress(shared("measurements/miopen-sqlite-gfx942/gfx942130.db.bz2").read_bytes())
    )
    with sqlite3.connect(path) as connection:
        connection.execute("UPDATE perf_db SET params = replace(params, '<256,', '<255,')")
    connection.close()
    found = ckx.audit(path, old, repaired=tmp_path / "copy")
    assert "removed" in set(found["status"])
    assert set(ckx.audit(tmp_path / "copy", old, "MI300X")["status"]) == {"valid"}


def runner(catalog, problem, **filters):
    """The name of an instance that runs the problem on an MI300X."""
    own = catalog.filter(family="grouped_conv", **filters)
    verdicts = ckx.support(own, problem, "MI300X")
    return own.instances["type_string"][verdicts["runs"].fillna(False)].iloc[0]


@pytest.mark.parametrize(
    ("direction", "rank", "before", "now"),
    [
        ("forward", 2, False, False),
        ("backward_data", 2, False, True),
        ("backward_data", 3, False, False),
        ("backward_weight", 2, True, True),
        ("backward_weight", 3, False, True),
    ],
)
def test_split_k_is_written_as_each_miopen_wants_it(
    tmp_path, old, new, direction, rank, before, now
):
    problem = ckx.ConvProblem(8, 64, 64, (14,) * rank, 3, direction=direction)
    for catalog, demanded, version in ((old, before, "3_3_0"), (new, now, "3_5_1")):
        name, file = runner(catalog, problem), f"gfx942130.HIP.{version}_a.udb.txt"
        path = database(tmp_path, line(name, problem), line(f"{name}+1", problem), name=file)
        found = ckx.audit(path, catalog, repaired=tmp_path / version)
        assert found["status"].tolist() == ["valid", "renamed"][:: -1 if demanded else 1]
        right = line(name + "+1" * demanded, problem)
        assert (tmp_path / version).read_text(encoding="utf-8").splitlines() == [right, right]


def test_a_scan_that_states_no_miopen_is_dated_by_its_source_or_says_so(tmp_path, old, new):
    problem = replace(LAYER, direction="backward_data")
    for catalog, status, unchecked in ((new, "renamed", False), (old, "valid", True)):
        library = library_of(catalog)
        extras = {name: each for name, each in library.extras.items() if name != "release"}
        scanned = replace(catalog, name="mine", _library=replace(library, extras=extras))
        found = ckx.audit(database(tmp_path, line(runner(catalog, problem), problem)), scanned)
        assert found["status"].tolist() == [status]
        assert ("+split_k is not checked" in found.summary) == unchecked


def test_miopen_compares_names_letter_for_letter(tmp_path, old):
    found = ckx.audit(database(tmp_path, line(NAME.replace(", ", ","))), old)
    assert found[["status", "replacement"]].to_numpy().tolist() == [["renamed", NAME]]


def test_an_entry_is_held_to_its_own_solver(tmp_path, old):
    layer = replace(LAYER, layout="NHWC")
    int8 = replace(layer, data_type="s8", output_type="s32")
    lines = line(NAME, layer, "Fwd"), line(NAME, layer, "F16F8F16Fwd"), line(NAME, int8)
    found = ckx.audit(database(tmp_path, *lines), old)
    assert found["status"].tolist() == ["removed", "unknown", "not_applicable"]
    assert [text[:15] for text in found["replacement"]] == ["DeviceConv2dFwd", "", ""]


def test_a_tf32_key_may_name_an_fp32_instance(tmp_path, new):
    without_tf32 = new[new.instances["compute_type"] != "tf32"]
    path = database(tmp_path, line(runner(without_tf32, LAYER), replace(LAYER, data_type="tf32")))
    assert ckx.audit(path, without_tf32)["status"].tolist() == ["valid"]


def test_miopen_drops_the_stride_where_the_output_is_one(tmp_path, new):
    pixel = ckx.ConvProblem(64, 64, 64, 1, 1, stride=2)
    name = runner(new, replace(pixel, stride=1), specialization="Filter1x1Stride1Pad0")
    gone = name.replace("<", "<1")
    problems = pixel, replace(pixel, input=3), pixel, replace(pixel, input=2)
    lines = map(line, (name, name, gone, gone), problems)
    found = ckx.audit(database(tmp_path, *lines), new)
    assert found["status"].tolist() == ["valid", "not_applicable", "removed", "removed"]
    # With an input of 2, such a kernel would pass the check and read the wrong pixels.
    assert ["Stride1Pad0" in text for text in found["replacement"][2:]] == [True, False]


def test_above_2_to_the_31_only_kernels_that_split_are_proposed(tmp_path, new):
    huge = ckx.ConvProblem(200, 1024, 1024, (160, 96), 3, padding=1, direction="backward_weight")
    name, forward = runner(new, huge), replace(huge, direction="forward")
    lines = line(f"{name}+1", huge), line(name, huge), line(GONE, forward)
    found = ckx.audit(database(tmp_path, *lines), new)
    assert found["status"].tolist() == ["unknown", "renamed", "removed"]
    assert [bool(text) for text in found["replacement"]] == [False, False, True]
    assert "2^31 elements" in found["reason"].iloc[0]


def test_the_summary_gives_the_reason_for_unknown(tmp_path, new):
    problem = ckx.ConvProblem(128, 6, 512, 256, 1, data_type="fp32", direction="backward_weight")
    name = runner(
        new, replace(problem, batch=8), template="DeviceGroupedConvBwdWeight_Xdl_CShuffle"
    )
    found = ckx.audit(database(tmp_path, line(f"{name}+1", problem)), new)
    assert found["status"].tolist() == ["unknown"]
    assert found["reason"].iloc[0] in found.summary


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("x.ufdb.txt", b""),
        ("times", f"{LAYER}=Solver:1,0,algorithm\n".encode()),
        ("run.log", f"start\nloading\n{line(NAME)}\nend\n".encode()),
        ("cache.ukdb", b"SQLite format 3\0" + bytes(4000)),
        ("broken.gz", b"\x1f\x8b\x08 not really"),
    ],
)
def test_only_a_perf_db_is_overwritten(mixed, old, tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ckx.InputError, match="perf-db"):
        ckx.audit(mixed, old, repaired=tmp_path / name)
    assert (tmp_path / name).read_bytes() == content


def test_a_folder_or_glob_stands_for_its_perf_dbs(mixed, old, tmp_path):
    (tmp_path / "gfx942130.HIP.fdb.txt").write_text(f"{LAYER}=Solver:1,0,algorithm\n")
    assert len(ckx.audit(tmp_path, old)) == len(ckx.audit(f"{tmp_path}/*.txt", old)) == 4
    database(tmp_path, line(NAME), name="gfx90a68.db.txt")
    both = ckx.audit(f"{tmp_path}/*", "2024-10")
    alone = pd.concat([ckx.audit(file, old) for file in both["file"].unique()])
    assert both.to_csv(index=False) == alone.to_csv(index=False)
    assert "2 valid" in both.summary.splitlines()[0]
    assert ckx.audit(tmp_path, old, "MI210")["status"].tolist() == ["valid"]
    with pytest.raises(ckx.InputError, match="holds 2 perf-dbs"):
        ckx.audit(tmp_path, old, repaired=tmp_path / "copy")


@pytest.mark.parametrize(
    ("name", "more"),
    [
        ("gfx942130.HIP.3_10_0_abc.udb.txt", []),
        ("gfx942130.db.txt", [line(f"{GONE}+2", replace(LAYER, direction="backward_data"))]),
    ],
)
def test_a_bundled_catalogue_does_not_condemn_a_newer_database(tmp_path, old, name, more):
    path = database(tmp_path, line(NAME), line(GONE), *more, name=name)
    found = ckx.audit(path, old, repaired=tmp_path / "copy")
    assert found["status"].tolist() == ["valid", "unknown", *["unknown"] * len(more)]
    assert (tmp_path / "copy").read_bytes() == path.read_bytes()
    assert "/opt/rocm" in found.summary
    assert ckx.audit(path, replace(old, name="mine"))["status"].iloc[1] == "removed"


def test_borrowed_name_formats_condemn_nothing(mixed, old):
    library = library_of(old)
    extras = {**library.extras, "release": {"borrowed_from": "2024-10"}}
    found = ckx.audit(mixed, replace(old, name="lib", _library=replace(library, extras=extras)))
    assert found["status"].tolist() == ["valid", "unknown", "unknown", "unknown"]
    assert set(found["replacement"]) == {""}


def test_amds_current_database_is_not_rewritten(new, tmp_path):
    (path,) = shared("measurements/amd-diffusion-3.6").glob("*.udb.txt")
    counts = ckx.audit(path, new, repaired=tmp_path / "copy")["status"].value_counts()
    # Of the unknown, 98 do not fit the older catalogue, and 3 have a tensor of over 2 GiB.
    assert (counts["valid"], counts["unknown"], counts.sum()) == (542, 101, 643)
    assert (tmp_path / "copy").read_bytes() == path.read_bytes()


@pytest.mark.slow
def test_the_system_database(old, new, tmp_path):
    path = shared("measurements/miopen-system-gfx942/gfx942130.db.txt.bz2")
    assert not ckx.audit(path, old)["status"].isin(STALE).any()
    found = ckx.audit(path, new, repaired=tmp_path / "copy")
    counts = found["status"].value_counts()
    assert (counts["removed"], counts["renamed"], counts.sum()) == (7_261, 44_819, 159_573)
    assert "2024-10" in found.summary.splitlines()[1]
    solvers = found["solver"].astype(str)
    suffixed = found[solvers.str.contains("GemmGroupBwd|GroupWrw")]
    assert suffixed["split_k"][suffixed["status"] == "valid"].notna().all()
    assert suffixed["replacement_split_k"][suffixed["replacement"] != ""].notna().all()
    assert set(found["status"][~solvers.str.contains("Group")]) == {"valid"}
    again = ckx.audit(tmp_path / "copy", new, "MI300X")
    assert set(again["status"][found["replacement"] != ""]) == {"valid"}


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_mutated_database_raises_nothing_but_input_errors(tmp_path, new):
    (path,) = shared("measurements/amd-diffusion-3.6").glob("*.udb.txt")
    lines = [text for text in path.read_text(encoding="utf-8").splitlines() if ":Device" in text]
    rng, audited = random.Random(0), 0
    for round_ in range(4):
        damaged = [mutated(text, rng) for text in rng.sample(lines, 50)]
        with suppress(ckx.InputError):
            found = ckx.audit(
                database(tmp_path, lines[0], *damaged), new, repaired=tmp_path / f"{round_}"
            )
            audited += len(found)
    assert audited > 100


def test_kernels_newer_than_a_bundled_catalogue_are_unknown_and_stay(new, tmp_path):
    (made_up,) = shared("faults/inputs/04_db").iterdir()
    assert ckx.audit(made_up.parent)["status"].tolist() == ["unknown", "valid"]
    (real,) = shared("measurements/amd-diffusion-gfx950-3.5.1").glob("*.udb.txt.gz")
    found = ckx.audit(real, new, repaired=tmp_path / "copy.gz")
    assert set(found["status"]) == {"valid", "unknown"}
    assert gzip.decompress((tmp_path / "copy.gz").read_bytes()) == gzip.decompress(
        real.read_bytes()
    )


@pytest.mark.parametrize(
    ("file", "name", "status"),
    [
        ("gfx942130.HIP.3_5_1_a.udb.txt", GONE, "unknown"),
        ("gfx942130.HIP.3_5_0_a.udb.txt", GONE, "removed"),
        ("gfx950100.db.txt", GONE, "unknown"),
        ("gfx942130.db.txt", GONE, "removed"),
        ("gfx942130.db.txt", NAME.replace(XDL, f"{XDL}_V9"), "unknown"),
    ],
)
def test_a_missing_kernel_is_removed_only_if_nothing_suggests_a_later_build(
    tmp_path, new, file, name, status
):
    (entry,) = ckx.audit(database(tmp_path, line(name), name=file), new).itertuples()
    assert (entry.status, bool(entry.replacement)) == (status, status == "removed")


def test_a_large_backward_weight_needs_a_large_tensor_kernel():
    path = shared("faults/inputs/gfx942130.HIP.3_6_0_abc.udb.txt")
    assert ckx.audit(path)["status"].tolist() == ["not_applicable"]


@pytest.mark.parametrize(("version", "status"), [("3_5_1", "valid"), ("3_6_0", "unknown")])
def test_miopen_3_6_may_refuse_a_tensor_of_2_gib_in_any_direction(tmp_path, new, version, status):
    problem = ckx.ConvProblem(64, 1024, 1024, (160, 128), 3, padding=1)
    name = runner(new, problem, template=XDL)
    path = database(tmp_path, line(name, problem), name=f"gfx942130.HIP.{version}_a.udb.txt")
    assert ckx.audit(path, new)["status"].tolist() == [status]


def test_an_instance_with_an_empty_kernel_is_not_valid(tmp_path, new):
    problem = ckx.ConvProblem(8, 64, 64, (56, 56), 3, padding=1, direction="backward_data")
    name = ckx.describe("8f160f26ecb2", new).instance.type_string
    path = database(tmp_path, line(f"{name}+1", problem), name="gfx1100_48.db.txt")
    found = ckx.audit(path, replace(new, name="mine"))
    assert found["status"].isin(STALE).all()
    assert not found["replacement"].str.contains(name.partition("<")[2], regex=False).any()


def test_a_file_and_its_compressed_copy_count_once(mixed, old):
    mixed.with_name(f"{mixed.name}.gz").write_bytes(gzip.compress(mixed.read_bytes()))
    assert len(ckx.audit(mixed.parent, old)) == 4
