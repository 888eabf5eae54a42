"""Registers, spills and targets from real code objects, against what clang says of them."""

import json
import random
import struct
import subprocess
import zlib
from collections import defaultdict
from types import SimpleNamespace

import msgspec
import pandas as pd
import pytest
import zstandard

import ck_explorer as ckx
from ck_explorer.catalog.availability import available
from ck_explorer.catalog.resources import borrowed_build, resources_on
from ck_explorer.cli import main
from ck_explorer.scanner.compiled import bundles
from ck_explorer.scanner.compiled.device_code import read_device_code
from ck_explorer.scanner.compiled.elf import ByteSpan, DeviceCodeError, Elf
from tests.outside import shared, tree, truth
from tests.scanner import hip_library as hip
from tests.scanner.hip_library import CDNA_ONLY, SPILLING, TILES
from tests.scanner.little_install import type_name

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*borrowed from the bundled")]
MEASURED = ["vgprs", "agprs", "sgprs", "vgpr_spills", "sgpr_spills", "scratch_bytes", "lds_bytes"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """An install's folder with two object files, one of them compressed, and clang's figures."""
    root = tmp_path_factory.mktemp("rocm")
    hip.write_headers(root)
    (root / "lib").mkdir()
    plain, packed = root / "lib/plain.o", root / "lib/packed.o"
    remarks = hip.compile_hip(plain, hip.toy_source(TILES[:2]))
    second = hip.toy_source(TILES[2:]).replace("kernel_elementwise", "kernel_elementwise_too")
    remarks += hip.compile_hip(packed, second, "--offload-compress")
    assert b"CCOB" in packed.read_bytes()
    assert b"CCOB" not in plain.read_bytes()
    return SimpleNamespace(root=root, objects=(plain, packed), expected=worst_by_tile(remarks))


def worst_by_tile(remarks):
    kernels = defaultdict(list)
    for name, target, figures in hip.remarked_kernels(remarks):
        if "kernel_toy" in name and figures["vgprs"]:
            # A code object counts the AGPRs among the VGPRs, after rounding those up to 4.
            if figures.get("agprs"):
                figures["vgprs"] += -figures["vgprs"] % 4 + figures["agprs"]
            tile = next(tile for tile in TILES if f"ILi{tile}E" in name)
            kernels[tile, target].append(figures)
    return {
        key: {
            name: (min if name == "waves_per_simd" else max)(one[name] for one in some)
            for name in some[0]
        }
        for key, some in kernels.items()
    }


def figures(catalog):
    rows = catalog.resources[catalog.resources["has_code"].fillna(False)]
    return {
        (catalog[row["id"]].params["MPerBlock"], row["target"]): {
            name: row[name] for name in (*MEASURED, "waves_per_simd") if pd.notna(row[name])
        }
        for _, row in rows.iterrows()
    }


def tiles_on(catalog, arch):
    return sorted(catalog[available(catalog, arch)].instances["tile_m"])


def static_library(built, name="libdevice_conv_operations.a"):
    path = built.root / "lib" / name
    subprocess.run(["ar", "rcs", path, *built.objects], check=True)
    return path


@pytest.mark.parametrize(
    "options",
    [
        ["-fuse-ld=lld-19"],
        ["-fuse-ld=bfd"],
        ["-fuse-ld=lld-19", "-Wl,-Bsymbolic,-z,pack-relative-relocs"],
    ],
    ids=["lld", "GNU ld", "packed relocations"],
)
def test_a_stripped_shared_library_has_clangs_figures(built, options):
    catalog = ckx.scan(hip.link(built.root / "lib/a.so", *built.objects, options=options))
    assert figures(catalog) == built.expected
    assert built.expected[SPILLING, "gfx942"]["vgpr_spills"] > 0
    assert len({one["waves_per_simd"] for one in built.expected.values()}) > 2
    assert catalog.resources["compiler"].str.contains("clang version 19").all()
    assert catalog.skipped.empty


def test_a_static_library_and_an_object_file_have_clangs_figures(built):
    assert figures(ckx.scan(static_library(built))) == built.expected
    alone = figures(ckx.scan(built.objects[1]))
    assert alone == {key: one for key, one in built.expected.items() if key[0] == SPILLING}


@pytest.mark.parametrize(
    "options", [[], ["-Xarch_host", "-O0"], ["-fvisibility=hidden", "-fno-plt"]]
)
def test_an_invoker_of_another_class_is_followed_however_the_host_is_compiled(built, options):
    source = hip.with_borrowed_invoker(hip.toy_source([16]))
    hip.compile_hip(path := built.root / "lib/common.o", source, *options, targets=["gfx942"])
    for binary in (path, hip.link(path.with_suffix(".so"), path)):
        assert figures(ckx.scan(binary)) == {(16, "gfx942"): built.expected[16, "gfx942"]}


def test_a_kernel_that_only_one_target_has_costs_no_figures(built):
    extra = "#ifdef __gfx1100__\n__global__ void kernel_extra(float* out) { *out = 1; }\n#endif\n"
    hip.compile_hip(path := built.root / "lib/extra.o", hip.toy_source([16]) + extra)
    expected = {key: one for key, one in built.expected.items() if key[0] == 16}
    for binary in (path, hip.link(path.with_suffix(".so"), path)):
        assert figures(ckx.scan(binary)) == expected


def test_bytes_that_only_look_like_a_call_lend_no_kernel(built):
    decoy = """extern "C" __attribute__((visibility("hidden"), noinline)) void decoy(float* out) {
        ck::kernel_toy<96, true><<<dim3{1}, dim3{256}>>>(out); }
    void use_decoy(float* out) { decoy(out); }"""
    # This is one `movabs`, whose constant begins like `call decoy`.
    constant = 'asm volatile(".byte 0x48, 0xb8, 0xe8; .long decoy - . - 4; .byte 0, 0, 0");'
    source = hip.toy_source([16]).replace("if(loop) {", f"{constant} if(loop) {{") + decoy
    hip.compile_hip(built.root / "lib/decoy.o", source, targets=["gfx942"])
    catalog = ckx.scan(hip.link(built.root / "lib/decoy.so", built.root / "lib/decoy.o"))
    assert figures(catalog) == {(16, "gfx942"): built.expected[16, "gfx942"]}


def test_an_instance_is_available_only_where_it_has_code(built, tmp_path):
    ckx.scan(static_library(built)).filter(tile_m=[16, CDNA_ONLY]).save(tmp_path / "saved")
    catalog = ckx.load_catalog(tmp_path / "saved")
    assert catalog.resources["has_code"].tolist() == [True, True, False, True]
    assert tiles_on(catalog, "gfx942") == [16, CDNA_ONLY]
    assert tiles_on(catalog, "gfx1100") == [16]
    assert tiles_on(catalog, "gfx90a") == []
    assert resources_on(catalog, "gfx90a").isna().all(axis=None)


def test_the_scan_command_counts_code_and_spills_by_target(built, capsys):
    assert main(["scan", str(static_library(built)), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["targets"] == [
        {"target": "gfx1100", "with_code": 2, "spilling": 1, "unknown": 0},
        {"target": "gfx942", "with_code": 3, "spilling": 1, "unknown": 0},
    ]


def test_a_library_is_not_saved_over(built):
    path = static_library(built)
    with pytest.raises(ckx.InputError, match="stays"):
        ckx.scan(built.root).save(path)


def test_a_cut_archive_is_reported_and_what_is_lost_is_unknown(built):
    path = static_library(built, "cut.a")
    path.write_bytes(path.read_bytes()[:-100])
    catalog = ckx.scan(path)
    assert catalog.skipped["file"].tolist() == ["cut.a"]
    assert figures(catalog) == {
        key: one for key, one in built.expected.items() if key[0] != SPILLING
    }
    assert catalog.filter(tile_m=SPILLING).registrations["built_for"].isna().all()


def fat_binary(path):
    return Elf(ByteSpan.of_bytes(path.read_bytes())).content_named(b".hip_fatbin")


def code_objects(path):
    return [
        code.read()
        for bundle in bundles.bundles_in(fat_binary(path))
        for _, code in bundles.code_objects_in(bundle)
    ]


def compressed(plain, version, method=1, claimed=None):
    data = zstandard.compress(plain) if method else zlib.compress(plain)
    size = claimed or len(plain)
    sizes = {
        1: struct.pack("<I", size),
        2: struct.pack("<II", 24 + len(data), size),
        3: struct.pack("<QQ", 32 + len(data), size),
    }
    return b"CCOB" + struct.pack("<HH", version, method) + sizes[version] + bytes(8) + data


@pytest.mark.parametrize("method", [0, 1], ids=["zlib", "zstd"])
@pytest.mark.parametrize("version", [1, 2, 3])
def test_every_version_of_a_compressed_bundle(built, version, method):
    one = compressed(fat_binary(built.objects[0]).read(), version, method)
    section = ByteSpan.of_bytes(one + bytes(-len(one) % 4096) + one + b"\0")
    found = [
        code.read() for b in bundles.bundles_in(section) for _, code in bundles.code_objects_in(b)
    ]
    assert found == 2 * code_objects(built.objects[0])


@pytest.mark.parametrize("method", [0, 1])
@pytest.mark.parametrize("claimed", [1000, 2**31])
def test_unpacking_is_bounded(claimed, method):
    bomb = compressed(bytes(20_000_000), 3, method, claimed)
    with pytest.raises(DeviceCodeError):
        bundles.code_objects_in(ByteSpan.of_bytes(bomb))


def kpack(entries, scheme):
    """An archive of code objects, each given with its library's key and its target."""
    table = {"compression_scheme": scheme, "toc": defaultdict(dict), "blobs": []}
    body = b"" if scheme == "none" else struct.pack("<I", len(entries))
    for ordinal, (key, target, code) in enumerate(entries):
        table["toc"][key][target] = {
            "type": "hsaco",
            "ordinal": ordinal,
            "original_size": len(code),
        }
        if scheme == "none":
            table["blobs"].append({"offset": 64 + len(body), "size": len(code)})
            body += code
        else:
            frame = zstandard.compress(code)
            body += struct.pack("<I", len(frame)) + frame
    table |= {"zstd_offset": 64, "zstd_size": len(body)}
    header = struct.pack("<4sIQ", b"KPAK", 1, 64 + len(body)).ljust(64, b"\0")
    return header + body + msgspec.msgpack.encode(table)


def split_install(built, root, scheme):
    """Move a library's device code into one archive for each target, as TheRock does."""
    hip.write_headers(root)
    library = hip.link(root / "lib/libMIOpen.so", *built.objects)
    (root / ".kpack").mkdir()
    for target in hip.TARGETS:
        codes = [code for code in code_objects(library) if f"--{target}".encode() in code]
        entries = [("lib/libother.so#0", target, b"another library's")]
        entries += [(f"stage/libMIOpen.so#{n}", target, code) for n, code in enumerate(codes)]
        (root / f".kpack/miopen_{target}.kpack").write_bytes(kpack(entries, scheme))
    paths = ["../.kpack/miopen_@GFXARCH@.kpack"]
    reference = {"kernel_name": "stage/libMIOpen.so", "kpack_search_paths": paths}
    (root / "reference").write_bytes(msgspec.msgpack.encode(reference))
    subprocess.run(
        ["objcopy", f"--add-section=.rocm_kpack_ref={root}/reference", library], check=True
    )
    library.write_bytes(
        library.read_bytes().replace(fat_binary(library).read(), bytes(fat_binary(library).size))
    )
    return root


@pytest.mark.parametrize("scheme", ["none", "zstd-per-kernel"])
def test_kpack_archives_are_read_and_their_loss_is_reported(built, tmp_path, scheme):
    root = split_install(built, tmp_path, scheme)
    assert figures(ckx.scan(root)) == built.expected

    damaged = root / ".kpack/miopen_gfx1100.kpack"
    damaged.write_bytes(damaged.read_bytes()[:-20])
    catalog = ckx.scan(root)
    assert figures(catalog) == {key: one for key, one in built.expected.items() if "gfx942" in key}
    assert damaged.name in catalog.skipped["reason"].item()
    assert catalog.registrations["built_for"].isna().all()

    (root / ".kpack").rename(root / "elsewhere")
    catalog = ckx.scan(root)
    assert (len(catalog), len(catalog.resources), len(catalog.skipped)) == (3, 0, 1)
    assert catalog.registrations["built_for"].isna().all()


@pytest.mark.parametrize("kind", ["static", "shared", "kpack"])
def test_damage_to_a_binary_is_reported_and_raises_nothing(built, tmp_path, kind):
    scanned = mutated = tmp_path / "binary"
    if kind == "kpack":
        scanned = split_install(built, tmp_path, "zstd-per-kernel") / "lib/libMIOpen.so"
        mutated = tmp_path / ".kpack/miopen_gfx942.kpack"
    elif kind == "static":
        mutated.write_bytes(static_library(built).read_bytes())
    else:
        hip.link(mutated, *built.objects)
    sound, rng = mutated.read_bytes(), random.Random(0)
    used = [at for at, byte in enumerate(sound) if byte]
    faults = 0
    for _ in range(150):
        data = bytearray(sound)
        for at in rng.sample(used, rng.choice([1, 10, 100])):
            data[at + rng.randrange(-4, 1)] = rng.choice([0, 255, 127, rng.randrange(256)])
        mutated.write_bytes(data)
        faults += len(read_device_code(scanned, 0, len(data)).faults)
    assert faults


def named_kernels(path, instances, kernels):
    """Compile kernels with given mangled names and LDS, beside type names that launch nothing."""
    lines = [
        f'extern const char type{n}[] = "{type_name(one)}";' for n, one in enumerate(instances)
    ]
    for number, (name, floats) in enumerate(kernels):
        lines.append(
            f'extern "C" __attribute__((global)) void {name}(float* out) {{'
            f"__attribute__((shared)) volatile float tile[{floats}];"
            f"tile[__builtin_amdgcn_workitem_id_x()] = *out + {number}; }}"
        )
    head = "\n".join(hip.toy_source([]).splitlines()[:6])
    hip.compile_hip(path, "\n".join([head, *lines]), targets=["gfx942"])
    return path


def test_kernels_that_cannot_be_traced_are_matched_by_name(tmp_path, old):
    samples = list({row["template"]: row for row in truth("symbols", "2024-10")}.values())
    rows = old.registrations.set_index(["file", "function", "index"])["id"]
    instances, kernels = [], []
    for floats, sample in enumerate(samples[:2], 100):
        instances.append(old[rows[sample["file"], sample["function"], sample["index"]]])
        kernels += [(name, floats) for name in sample["symbols"]]
    catalog = ckx.scan(named_kernels(tmp_path / "named.o", instances, kernels))
    lds = catalog.resources.set_index("id")["lds_bytes"]
    assert [lds[one.id] for one in instances] == [400, 404]


def test_a_name_that_fits_several_instances_gives_only_what_holds_for_all(tmp_path, old):
    names = (row["symbols"][0] for row in truth("symbols", "2024-10"))
    name = next(name for name in names if len(old.find(name)) > 1)
    # The twin's kernel differs only in a parameter's type, which tells no instance.
    kernels = [(name, 100), (f"{name}i", 200)]
    catalog = ckx.scan(named_kernels(tmp_path / "twins.o", old.find(name), kernels))
    assert len(catalog.resources) == len(catalog) > 1
    assert catalog.resources["lds_bytes"].isna().all()
    assert (catalog.resources["vgpr_spills"] == 0).all()
    assert catalog.resources["vgpr_spills"].notna().all()


def assert_the_real_librarys(catalog):
    real = pd.read_csv(shared("truth/resources-debian-7.2.4.csv.gz"), dtype={"id": str})
    real = real[real["id"].isin(catalog.instances.index)].set_index(["id", "arch"])
    ours = catalog.resources.astype({"target": str}).set_index(["id", "target"]).loc[real.index]
    assert len(catalog.resources) == len(real)
    assert ours["has_code"].tolist() == (real["vgprs"] > 0).tolist()
    differs = (ours[MEASURED] != real[MEASURED].to_numpy())[real["vgprs"] > 0]
    assert not differs.any(axis=None)
    assert differs.drop(columns="agprs").notna().all(axis=1).mean() > 0.99


def test_the_bundled_figures_are_the_real_librarys(new):
    assert new.resources["id"].nunique() == 12_863
    assert_the_real_librarys(new)


@pytest.mark.slow
def test_the_real_install_from_its_root():
    catalog = ckx.scan(tree("debian-7.2.4"))
    assert (len(catalog), len(catalog.skipped)) == (13_555, 0)
    assert_the_real_librarys(catalog)
    counts = [available(catalog, arch).sum() for arch in ("gfx942", "gfx90a", "gfx1100")]
    assert counts == [0, 12_303, 2_310]


def test_the_bundled_figures_are_labelled_and_are_no_other_gpus(new, old):
    assert "Debian" in borrowed_build(new)
    assert set(resources_on(new, "gfx1201")["target"].dropna()) == {"gfx12-generic"}
    assert resources_on(new, "gfx942").isna().all(axis=None)
    assert old.resources.empty
    assert old.resources.columns.equals(new.resources.columns)
