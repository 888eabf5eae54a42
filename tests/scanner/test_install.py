import json
import random
import shutil
from contextlib import nullcontext

import pandas as pd
import pytest

import ck_explorer as ckx
from ck_explorer.catalog.availability import available
from ck_explorer.catalog.catalog import release_of
from ck_explorer.cli import main
from ck_explorer.report.cautions import unknown_advice
from ck_explorer.scanner import binaries
from tests.analysis.synthetic import layer, names, timings
from tests.outside import tree, truth
from tests.scanner.little_ck import HEADERS, KERNEL, checkout
from tests.scanner.little_install import library, type_name

pytestmark = pytest.mark.filterwarnings("ignore:.*borrowed from the bundled")
FORWARD = "DeviceGroupedConvFwdMultipleABD_Xdl_CShuffle"
COMMAND = "MIOpenDriver convfp16 -n 8 -c 64 -H 28 -W 28 -k 64 -y 3 -x 3 -p 1 -q 1 -F 1"


@pytest.fixture(scope="module")
def forward():
    catalog = ckx.load_catalog("2024-10")
    return catalog.filter(
        template=FORWARD, data_type="fp16", layout="NHWGC", fused_op="PassThrough"
    )


@pytest.fixture(scope="module")
def root(tmp_path_factory, forward):
    """An install without headers."""
    root = tmp_path_factory.mktemp("rocm")
    library(root / "lib/libMIOpen.so.1.0.60302", map(type_name, forward))
    (root / "lib/libMIOpen.so").symlink_to("libMIOpen.so.1.0.60302")
    return root


@pytest.fixture(scope="module")
def installed(root):
    with pytest.warns(UserWarning, match="no CK headers.* bundled catalogue 2024-10"):
        return ckx.scan(root)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def toy_install(tmp_path, kernel=HEADERS[KERNEL]):
    built = ckx.scan(checkout(tmp_path / "ck"))
    root = checkout(tmp_path / "rocm", others={KERNEL: kernel})
    shutil.rmtree(root / "library")
    library(root / "lib/libdevice_conv_operations.a", map(type_name, built))
    return built, root


@pytest.mark.parametrize("headers", [False, True])
@pytest.mark.parametrize(("name", "count"), [("2024-10", 6112), ("2026-05", 16899)])
@pytest.mark.slow
def test_a_library_gives_the_compilers_instances(tmp_path, name, count, headers):
    def key(row):
        return row["file"], row["function"], row["index"]

    names = truth("type_names", name)
    compiled = {key(row): row for row in truth("instances", name)}
    if headers:
        for folder in ("include/ck", "library/include/ck"):
            shutil.copytree(tree(name) / folder, tmp_path / "include/ck", dirs_exist_ok=True)
    library(tmp_path / "lib/libMIOpen.so", (row["type_name"] for row in names))
    with nullcontext() if headers else pytest.warns(UserWarning, match=name):
        catalog = ckx.scan(tmp_path)
    expected = (compiled[key(row)] for row in names)
    assert len(catalog) == count
    # As text, True and 1 differ.
    assert {repr([one.template, list(one.args)]) for one in catalog} == {
        repr([row["template"], row["args"]]) for row in expected
    }
    assert catalog.skipped.empty
    assert release_of(catalog).borrowed_from == (None if headers else name)
    columns = [c for c in catalog.instances if headers or c != "lds_bytes"]
    bundled = ckx.load_catalog(name).instances.loc[catalog.instances.index]
    assert catalog.instances[columns].to_csv() == bundled[columns].to_csv()


def test_an_instance_of_every_bundled_class_is_read_back(tmp_path):
    catalog = ckx.load_catalog("2026-05")
    ids = catalog.instances.drop_duplicates(["template", "data_type"]).index
    found = ckx.scan(library(tmp_path / "ckProfiler", (type_name(catalog[i]) for i in ids)))
    assert set(found.instances.index) == set(ids)
    assert all(found[i].params == catalog[i].params for i in ids)


def test_classes_come_from_the_installs_headers(tmp_path):
    kernel = HEADERS[KERNEL].replace("Default, Filter1x1Pad0 }", "Filter1x1Pad0 = 3, Default = 0 }")
    built, root = toy_install(tmp_path, kernel)
    for path in (root, root / "lib", root / "lib/libdevice_conv_operations.a"):
        catalog = ckx.scan(path)
        assert catalog.instances.equals(built.instances)
        assert repr(catalog).endswith(" 0 skipped>")


def test_a_header_that_cannot_be_read_is_skipped_and_labels_nothing(tmp_path):
    _, root = toy_install(tmp_path, HEADERS[KERNEL][:-40])
    catalog = ckx.scan(root)
    assert catalog.skipped["file"].tolist() == [KERNEL, "lib/libdevice_conv_operations.a"]
    assert [one.args[8] for one in catalog] == [64, 128]
    assert catalog.instances["tile_m"].isna().all()


def test_a_binary_states_no_line_and_says_what_it_borrows(installed, forward):
    rows = installed.registrations
    assert sorted(rows["id"]) == sorted(forward.instances.index)
    assert set(rows["file"]) == {"lib/libMIOpen.so"}
    assert rows[["function", "index", "defined_in", "line", "offered"]].isna().all(axis=None)
    assert repr(installed).endswith("; ROCm 6.3.2, MIOpen 3.3.0, classes borrowed from 2024-10>")


@pytest.mark.parametrize(
    ("edit", "labelled", "unlabelled"),
    [
        (lambda a: [*a, "Lb1E"], ["MPerBlock", "LoopSched"], []),
        (lambda a: a[:-1], ["MPerBlock", "LoopSched"], ["NumGroupsToMerge"]),
        (lambda a: [*a[:18], "Li7E", *a[18:]], ["ADataType", "LoopSched"], ["BlockSize", "AK1"]),
        (lambda a: [*a[:7], "f", *a[7:]], ["ALayout", "MPerBlock"], ["ADataType", "AccDataType"]),
        (lambda a: [*a[:8], a[9], a[8], *a[10:]], ["MPerBlock"], ["CShuffleDataType", "EDataType"]),
        (lambda a: [*a[:14], a[14][:-2] + "9E", *a[15:]], ["AK1"], ["ConvForwardSpecialization"]),
    ],
    ids=[
        "appended",
        "dropped",
        "a number inserted",
        "a type inserted",
        "types swapped",
        "a new enumerator",
    ],
)
def test_only_arguments_that_can_be_placed_are_labelled(
    tmp_path, forward, edit, labelled, unlabelled
):
    known = next(iter(forward))
    catalog = ckx.scan(library(tmp_path / "libMIOpen.so", [type_name(known, edit)]))
    (found,) = catalog
    named = {name: value for name, value in found.params.items() if "Unplaced" not in name}
    assert named.items() <= known.params.items()
    assert named.keys() >= set(labelled)
    assert not named.keys() & set(unlabelled)
    assert len(catalog.skipped) == (len(named) < len(found.args))
    row, whole = catalog.instances.iloc[0].dropna(), forward.instances.iloc[0]
    assert row.drop("type_string").to_dict().items() <= whole.to_dict().items()
    assert "compiled into libMIOpen.so" in repr(ckx.describe(found, catalog=catalog))
    assert ckx.support(catalog, COMMAND, "MI300X")["verdict"].tolist() == ["unknown"]


def test_an_older_class_is_found_by_the_name_that_it_logs(tmp_path, forward):
    known = next(iter(forward))
    catalog = ckx.scan(library(tmp_path / "libMIOpen.so", [type_name(known, lambda a: a[:-1])]))
    assert len(catalog.find(known.type_string.removesuffix(", 1>") + ">")) == 1


def test_a_name_is_found_wherever_a_block_ends(tmp_path, forward, monkeypatch):
    monkeypatch.setattr(binaries, "_BLOCK", 97)
    path = library(tmp_path / "a", map(type_name, forward))
    assert len(ckx.scan(path)) == len(forward)


def test_several_processes_read_a_large_library(tmp_path, forward, monkeypatch):
    monkeypatch.setattr(binaries, "usable_processors", lambda: 2)
    path, names = tmp_path / "a", [type_name(one).encode() + b"\0" for one in forward][:3]
    with path.open("wb") as file:
        for at, name in zip((0, binaries._SPAN - 9, binaries._SPAN + 9000), names, strict=True):
            file.seek(at)
            file.write(name)
    assert list(ckx.scan(path)) == list(forward)[:3]


def test_a_wrapped_gemm_is_no_instance_of_its_own(tmp_path):
    outer = next(iter(ckx.load_catalog().filter(template="DeviceGroupedConvBwdWeight_Explicit")))
    name = type_name(outer)
    inner = name[name.rindex("N2ck16tensor_operation6device39") : -2]
    assert len(ckx.scan(library(tmp_path / "inner", [inner]))) == 1
    assert list(ckx.scan(library(tmp_path / "both", [name, inner]))) == [outer]


PIP = "lib/python3.12/site-packages"
DEBIAN_PIP = "usr/local/lib/python3.12/dist-packages"


@pytest.mark.parametrize(
    ("binary", "files", "given", "release"),
    [
        ("lib/libMIOpen.so.1", {".info/version": "6.4.1-83\n"}, [""], "ROCm 6.4.1, MIOpen 3.4.0"),
        ("core/bin/ckProfiler", {"core/.info/version": "7.13.0"}, ["", "core"], "ROCm 7.13.0, c"),
        (
            "lib/libdevice_operations.a",
            {
                "include/miopen/version.h": "#define MIOPEN_VERSION_MAJOR 2\n"
                "#define MIOPEN_VERSION_MINOR 20\n#define MIOPEN_VERSION_PATCH 0\n"
            },
            [""],
            "MIOpen 2.20.0",
        ),
        (
            f"{PIP}/torch/lib/libMIOpen.so",
            {f"{PIP}/torch/version.py": "__version__ = '2.5.1+rocm6.2'\nhip = '6.2.41133'\n"},
            ["", PIP, f"{PIP}/torch"],
            "ROCm 6.2, MIOpen 3.2.0",
        ),
        (
            f"{PIP}/_rocm_sdk_libraries_gfx94X_dcgpu/lib/libMIOpenCKGroupedConv_gfx942.so",
            {f"{PIP}/_rocm_sdk_core/.info/version": "7.14.0", f"{PIP}/torch/version.py": ""},
            ["", PIP, f"{PIP}/torch", f"{PIP}/_rocm_sdk_core"],
            "ROCm 7.14.0, MIOpen 3.5.2",
        ),
        (
            "usr/lib/x86_64-linux-gnu/libdevice_conv_operations.a",
            {"usr/.info/version": "7.2.4"},
            ["", "usr", "usr/lib", "usr/lib/x86_64-linux-gnu"],
            "ROCm 7.2.4",
        ),
        (
            f"{DEBIAN_PIP}/torch/lib/libMIOpen.so",
            {f"{DEBIAN_PIP}/torch/version.py": "__version__ = '2.9.0+rocm6.4'\n"},
            ["", "usr", "usr/local", DEBIAN_PIP],
            "ROCm 6.4",
        ),
    ],
)
def test_the_libraries_and_versions_of_each_layout(
    tmp_path, forward, binary, files, given, release
):
    library(tmp_path / binary, [type_name(next(iter(forward)))])
    for name, text in files.items():
        write(tmp_path / name, text)
    for path in (*given, binary):
        catalog = ckx.scan(tmp_path / path)
        assert len(catalog) == 1
        assert str(release_of(catalog)).startswith(release)


def test_a_library_of_one_architecture_is_available_on_that_alone(tmp_path, forward):
    first, second, third, *_ = forward
    for name, instance in {"CKGroupedConv_gfx942": first, "CKGroupedConv_gfx1151": second}.items():
        library(tmp_path / f"lib/libMIOpen{name}.so", [type_name(instance)])
    library(tmp_path / "lib/libMIOpen.so", [type_name(third)])
    catalog = ckx.scan(tmp_path)
    for arch, held in {"gfx942": [first], "gfx1151": [second], "gfx1100": []}.items():
        usable = available(catalog, arch)
        assert set(usable.index[usable]) == {one.id for one in (*held, third)}


def test_hard_links_count_once(tmp_path, forward):
    first = library(tmp_path / "lib/libMIOpen.so.1.0", [type_name(next(iter(forward)))])
    for name in ("libMIOpen.so", "libMIOpen.so.1"):
        (tmp_path / "lib" / name).hardlink_to(first)
    assert ckx.scan(tmp_path).registrations["file"].tolist() == ["lib/libMIOpen.so"]


def test_a_link_that_leads_nowhere_is_skipped(tmp_path, forward, capsys):
    library(tmp_path / "lib/libMIOpen.so", [type_name(next(iter(forward)))])
    (tmp_path / "lib/libMIOpenCKGroupedConv_gfx942.so").symlink_to("absent")
    ckx.scan(tmp_path).save(tmp_path / "saved")
    ((file, line, reason),) = ckx.load_catalog(tmp_path / "saved").skipped.to_numpy()
    assert (file, line is pd.NA) == ("lib/libMIOpenCKGroupedConv_gfx942.so", True)
    assert "cannot read" in reason
    assert main(["scan", str(tmp_path), "--json"]) == main(["scan", str(tmp_path)]) == 0
    assert f"{file}: skipped: cannot read" in capsys.readouterr().out


@pytest.mark.parametrize("content", [b"", b"\x7fELF" + bytes(1000)])
def test_a_library_with_no_instance_is_refused(tmp_path, content):
    (tmp_path / "libMIOpen.so").write_bytes(content)
    with pytest.raises(ckx.InputError, match=r"No CK instance is named in libMIOpen\.so"):
        ckx.scan(tmp_path / "libMIOpen.so")


def test_mutated_type_names_give_a_catalogue(tmp_path, forward):
    rng = random.Random(0)
    names = [type_name(one) for one in forward]
    for _ in range(1500):
        name = rng.choice(names[: len(forward)])
        at = rng.randrange(len(name))
        new = rng.choice(["", "E", "9" * 19, "n", "Li0E", "Lb1E", "f", "P", "S_", rng.choice(name)])
        names.append(name[:at] + new + name[at + rng.randrange(5) :])
    catalog = ckx.scan(library(tmp_path / "libMIOpen.so", names))
    assert set(catalog.instances.index) > set(forward.instances.index)
    catalog.save(tmp_path / "saved")
    assert len(ckx.load_catalog(tmp_path / "saved")) == len(catalog)


def test_it_is_saved_whole(installed, tmp_path):
    installed.save(tmp_path / "saved")
    saved = ckx.load_catalog(tmp_path / "saved")
    assert repr(saved) == repr(installed)
    assert saved.registrations.dtypes.astype(str).equals(installed.registrations.dtypes.astype(str))
    assert saved.registrations.to_csv() == installed.registrations.to_csv()
    assert available(saved, "gfx942").all()


def test_the_checks_of_an_install_are_run_and_outlive_it(tmp_path, forward):
    shutil.copytree(tree("2024-10") / "include/ck", tmp_path / "rocm/include/ck")
    settings = tmp_path / "rocm/include/ck/ck.hpp"
    settings.write_text(settings.read_text() + "\n#define CK_OF_ANOTHER_REVISION 1\n")
    library(tmp_path / "rocm/lib/libMIOpen.so", map(type_name, forward))
    ckx.scan(tmp_path / "rocm").save(tmp_path / "saved")
    shutil.rmtree(tmp_path / "rocm")
    verdicts = ckx.support(ckx.load_catalog(tmp_path / "saved"), COMMAND, "MI300X")
    assert set(verdicts["basis"]) == {"source"}
    assert dict(verdicts["verdict"]) == dict(ckx.support(forward, COMMAND, "MI300X")["verdict"])


def test_headers_that_lack_a_class_do_not_answer_for_it(tmp_path, forward):
    _, root = toy_install(tmp_path)
    library(root / "lib/libMIOpen.so", map(type_name, forward))
    with pytest.warns(UserWarning, match="lack or differ.* 70 instances"):
        verdicts = ckx.support(ckx.scan(root), COMMAND, "MI300X")
    assert set(verdicts.loc[forward.instances.index, "basis"]) == {"assumed"}


def test_a_borrowed_class_gives_no_verdict_and_no_lds(installed, forward):
    verdicts = ckx.support(installed, COMMAND, "MI300X")
    assert (set(verdicts["verdict"]), set(verdicts["basis"])) == ({"unknown"}, {"assumed"})
    assert dict(verdicts["likely"]) == dict(ckx.support(forward, COMMAND, "MI300X")["verdict"])
    oversized = next(iter(installed)).replace(BlockSize=2048)
    assert set(ckx.lint(oversized, "MI300X")["basis"]) == {"assumed"}
    assert installed.instances["lds_bytes"].isna().all()


def test_a_description_names_the_binary(installed):
    description = ckx.describe(next(iter(installed)), catalog=installed)
    assert "compiled into lib/libMIOpen.so." in repr(description)
    assert '"line": null' in json.dumps(description.to_dict())


def test_a_diff_with_its_checkout_is_empty(installed, forward):
    assert "no difference" in str(ckx.diff(forward, installed))


def test_pruning_says_that_there_are_no_lines(installed, forward):
    fast, slow = names(forward, layer())[:2]
    measured = timings((layer(), fast, 1.0), (layer(), slow, 2.0))
    result = ckx.prune(measured, installed)
    assert result.frame.loc[result.frame["decision"] == "remove", "kernel"].tolist() == [slow]
    assert result.frame[["defined_in", "line"]].isna().all(axis=None)
    assert (len(result.lines), len(result.duplicates)) == (0, 0)
    assert "A binary states no source line" in str(result)


def test_the_explorers_code_scans_the_library_again(root):
    path = str(root / "lib/libMIOpen.so")
    assert f"ckx.scan({path!r})" in ckx.explore(path).code


def test_the_command_line_takes_an_install_or_a_library(root, capsys):
    for path in (root, root / "lib/libMIOpen.so"):
        assert main(["list", "--catalog", str(path), "--json"]) == 0
        assert FORWARD in capsys.readouterr().out


def test_answers_say_what_the_lack_of_headers_costs_them(tmp_path, installed):
    (path := tmp_path / "list.txt").write_text(COMMAND)
    workload = ckx.read_workload(path, gpu="MI300X", catalog=installed)
    assert workload.layers["runnable"].isna().all()
    system = ckx.load_timings().query("source == 'MIOpen system database'")
    timings = system.query("direction == 'forward' and data_type == 'fp16'")
    gaps = ckx.gaps(timings, installed)
    lacking = gaps.loc[gaps["tile_missing"].fillna(False), "differences"]
    assert len(lacking) and lacking.str.contains(r"support .* unknown").all()
    listed = ckx.recommend(COMMAND, timings, installed, "MI300X").summary
    advice = unknown_advice(installed)
    assert "2024-10" in advice
    for answer in (workload, gaps.summary, ckx.prune(timings, installed), listed):
        assert advice in " ".join(str(answer).split())


def test_a_parameter_that_takes_a_type_or_a_tuple_does_not_split_its_class(tmp_path, old):
    both = old.filter(template=FORWARD, data_type="fp16", spatial_dim=3, tile="64x64x32")
    assert {one.params["ADataType"] for one in both} == {"fp16", "Tuple(fp16,fp16)"}
    result = ckx.diff(both, ckx.scan(library(tmp_path / "libMIOpen.so", map(type_name, both))))
    assert result.frame.empty and "class added" not in set(result.classes["change"])
    assert len(result.unchanged) == len(both)
