import pandas as pd
import pytest

import ck_explorer as ckx
from ck_explorer.catalog.availability import available
from ck_explorer.scanner import checkout as scanning
from tests.scanner.little_ck import (
    FOLDER,
    HEADERS,
    KERNEL,
    LISTS,
    OPEN,
    SOURCES,
    add,
    checkout,
    scan,
    source,
    tiles,
)


def test_rows_have_every_argument_in_the_short_spelling(tmp_path):
    catalog = ckx.scan(checkout(tmp_path))
    first = next(iter(catalog))
    assert first.args == (
        *(2, "NHWGC", "GKYXC", "NHWGK", "fp16", "PassThrough", "Default"),
        *(256, 64, 128, 32, "Seq(4,64,1)", True, "fp16", "Default"),
    )
    assert first.params["ABlockLdsExtraM"] is True
    assert catalog.instances["tile"].tolist() == ["64x128x32", "128x256x32"]
    assert catalog.skipped.empty


def test_a_registration_points_at_its_row(tmp_path):
    rows = ckx.scan(checkout(tmp_path)).registrations
    lines = HEADERS[LISTS].splitlines()
    assert set(rows["defined_in"]) == {LISTS}
    assert [lines[n - 1].strip() for n in rows["line"]] == ["Toy<Spec, 64>", "Toy<Spec, 128>"]
    assert rows["index"].tolist() == [0, 1]


def test_the_name_format_comes_from_the_source_and_outlives_it(tmp_path):
    ckx.scan(checkout(tmp_path / "ck")).save(tmp_path / "saved")
    first = next(iter(ckx.load_catalog(tmp_path / "saved")))
    assert first.type_string == "DeviceGroupedConvFwdToy_Xdl<256, 64, Default, 4>"
    variant = first.replace(BlockSize=128, LoopSched="Interwave")
    assert variant.type_string == "DeviceGroupedConvFwdToy_Xdl<128, 64, Default, 2, Interwave>"


def test_what_a_name_format_does_not_yield_is_marked(tmp_path):
    kernel = HEADERS[KERNEL].replace("BlockSize / 64", "ask_the_driver()")
    catalog = ckx.scan(checkout(tmp_path, others={KERNEL: kernel}))
    assert next(iter(catalog)).type_string.endswith("Default, ?>")


@pytest.mark.parametrize("defines", [["NARROW"], {"NARROW": 1}, "-DNARROW=1"])
def test_defines_change_the_build(tmp_path, defines):
    assert tiles(ckx.scan(checkout(tmp_path), defines=defines)) == [64]


def test_a_default_define_can_be_removed(tmp_path):
    body = f"#ifdef CK_USE_WMMA\n{add('toys<Plain>')}\n#endif"
    assert tiles(scan(tmp_path, body)) == [64, 128]
    assert tiles(scan(tmp_path, body, defines={"CK_USE_WMMA": None})) == []


def test_a_header_is_read_again_where_a_source_changes_its_macros(tmp_path):
    wide = source(add("toys<Plain>"))
    sources = {"a.cpp": wide, "b.cpp": "#define NARROW\n" + wide, "c.cpp": wide}
    assert tiles(ckx.scan(checkout(tmp_path, sources))) == [64, 128, 64, 64, 128]


def test_a_header_takes_names_from_each_source_that_includes_it(tmp_path):
    rows = f"#pragma once\n{OPEN} using rows = std::tuple<Toy<Plain, Size>>; }}"
    sources = {
        f"{size}.cpp": f'#include "ck/library/lists.hpp"\n{OPEN} constexpr int Size = {size}; }}\n'
        '#include "rows.hpp"\n' + source(add("rows"))
        for size in (16, 32)
    }
    catalog = ckx.scan(checkout(tmp_path, sources, {f"{FOLDER}/rows.hpp": rows}))
    assert tiles(catalog) == [16, 32]


def test_device_conditions_are_recorded_in_source_order(tmp_path):
    catalog = scan(
        tmp_path,
        f"""if(ck::get_device_name() == "gfx950") {{ {add("std::tuple<Toy<Plain, 16>>")} }}
        else {{ {add("std::tuple<Toy<Plain, 32>>")} }}
        if(ck::is_gfx11_supported()) return;
        {add("std::tuple<std::nullptr_t, Toy<Plain, 48>>")}""",
    )
    devices = [set(text.split(",")) for text in catalog.registrations["devices"]]
    assert tiles(catalog) == [16, 32, 48]
    assert devices[0] == {"gfx950"}
    assert "gfx950" not in devices[1]
    assert {"gfx942", "gfx950", "gfx1100"} - devices[2] == {"gfx1100"}
    assert available(catalog, "gfx1100").tolist() == [False, True, False]


def test_a_sharded_template_counts_as_one_shard(tmp_path):
    text = source(
        add("util::filter_tuple_by_modulo_t<toys<Plain>, Shards, Index>"),
        "template <int Shards, int Index>",
        "add_device_toys_shard",
    )
    cmake = "generate_sharded_instantiations(INSTANCES_NAME toys TEMPLATE_FILE t.in NUM_SHARDS 2)"
    root = checkout(tmp_path, {"t.in": text}, {f"{FOLDER}/CMakeLists.txt": cmake})
    rows = ckx.scan(root).registrations
    assert rows[["function", "in_cmake"]].to_numpy().tolist() == [["add_device_toys", True]] * 2


def test_lists_are_concatenated_and_chosen(tmp_path):
    before = """using both = decltype(::std::tuple_cat(::std::declval<toys<Plain>>(),
        ::std::declval<std::conditional_t<(2 > 1), std::tuple<Toy<Plain, 8>>, std::tuple<>>>()));"""
    assert tiles(scan(tmp_path, add("both"), before)) == [64, 128, 8]


def test_a_loop_in_an_explicitly_instantiated_function(tmp_path):
    text = f"""#include "ck/library/lists.hpp"
    {OPEN}
    template <int N> struct Size {{ static constexpr int value_ = N; }};
    using sizes = std::tuple<Size<8>,
                             Size<24>>;
    template <typename Data> void add_device_loop(Instances<Data>& found) {{
        static_for<0, std::tuple_size<sizes>::value, 1>{{}}([&](auto i) {{
            using size = remove_cvref_t<decltype(std::get<i.value>(sizes{{}}))>;
            found.push_back(std::make_unique<Toy<Plain, size::value_, Data>>());
        }});
    }}
    template void add_device_loop<float>(Instances<float>&);
    template void add_device_loop<double>(Instances<double>&);
    }}"""
    catalog = ckx.scan(checkout(tmp_path, {"loop.cpp": text}))
    rows = catalog.registrations
    assert tiles(catalog) == [8, 24, 8, 24]
    assert set(rows["function"]) == {"add_device_loop(fp32)", "add_device_loop(fp64)"}
    endings = [text.splitlines()[line - 1].split("Size")[-1] for line in rows["line"]]
    assert endings == ["<8>,", "<24>>;"] * 2


@pytest.mark.parametrize("size", ["Nth<1>", "Last", "Pick<1>::type", "Same<Nth<1>>"])
def test_each_use_of_a_row_points_at_it(tmp_path, size):
    text = f"""#include "ck/library/lists.hpp"
    {OPEN}
    template <int N> struct Size {{ static constexpr int value_ = N; }};
    using sizes = std::tuple<Size<8>,
                             Size<24>>;
    template <int I> using Nth = std::tuple_element_t<I, sizes>;
    template <int I> struct Pick {{ using type = std::tuple_element_t<I, sizes>; }};
    template <typename T> using Same = T;
    using Last = Nth<1>;
    template <typename Data> void add_device_one(Instances<Data>& found) {{
        found.push_back(std::make_unique<Toy<Plain, {size}::value_, Data>>());
    }}
    template void add_device_one<float>(Instances<float>&);
    template void add_device_one<double>(Instances<double>&);
    }}"""
    rows = ckx.scan(checkout(tmp_path, {"one.cpp": text})).registrations
    assert [text.splitlines()[line - 1].strip() for line in rows["line"]] == ["Size<24>>;"] * 2


def test_a_short_name_that_is_two_things_keeps_both(tmp_path):
    rows = "std::tuple<Toy<Plain, 8, reduce::Add, element_wise::Add>>"
    kernel = next(iter(scan(tmp_path, add(rows))))._class
    meanings = {p.name: kernel.vocabulary.qualify("Add", p.words) for p in kernel.parameters}
    assert meanings["ADataType"] == "ck::reduce::Add"
    assert meanings["CDEElementwiseOperation"] == "ck::tensor_operation::element_wise::Add"


def test_offered_is_what_the_factory_calls_for_that_interface(tmp_path):
    sources = {
        "a.cpp": source("add_device_part(instances);", "void add_device_part(Instances<F16>&);"),
        "b.cpp": source(add("std::tuple<Toy<Plain, 8>>"), name="add_device_part"),
        "c.cpp": source(add("std::tuple<Toy<Plain, 16>>"), name="add_device_hidden"),
    }
    assert ckx.scan(checkout(tmp_path, sources)).registrations["offered"].tolist() == [True, False]


def test_cmake_decides_what_is_built_and_for_which_gpu(tmp_path):
    top = """function(add_instance_library NAME)
      foreach(source IN LISTS ARGN)
        if(NOT SUPPORTED_GPU_TARGETS MATCHES "gfx9" AND source MATCHES "_xdl")
          list(REMOVE_ITEM ARGN "${source}")
        endif()
      endforeach()
    endfunction()"""
    own = """set(FILES a_xdl.cpp) # c.cpp
    if(DL_KERNELS OR (DTYPES MATCHES "fp8"))
      list(APPEND FILES b.cpp)
    else()
      list(APPEND FILES c.cpp)
    endif()
    add_instance_library(toys ${FILES})"""
    one = source(add("std::tuple<Toy<Plain, 8>>"))
    lists = {f"{SOURCES}/CMakeLists.txt": top, f"{FOLDER}/CMakeLists.txt": own}
    root = checkout(tmp_path, dict.fromkeys(("a_xdl.cpp", "b.cpp", "c.cpp"), one), lists)
    rows = ckx.scan(root).registrations
    assert rows["in_cmake"].tolist() == [True, True, False]
    assert [("gfx942" in t, "gfx1100" in t) for t in rows["built_for"]] == [
        (True, False),
        (True, True),
        (False, False),
    ]


DL_FILTER = """function(add_instance_library NAME)
  foreach(source IN LISTS ARGN)
    if(NOT DEFINED DL_KERNELS AND source MATCHES "_dl")
      list(REMOVE_ITEM ARGN "${source}")
    endif()
  endforeach()
endfunction()"""
DL_ON_RDNA2 = 'if(GPU_TARGETS MATCHES "gfx103")\n  set(DL_KERNELS "ON")\nendif()'


def with_dl_kernel(tmp_path, root_script=DL_ON_RDNA2):
    one = source(add("std::tuple<Toy<Plain, 8>>"))
    scripts = {"CMakeLists.txt": root_script, f"{SOURCES}/CMakeLists.txt": DL_FILTER}
    return checkout(tmp_path, dict.fromkeys(("a_dl.cpp", "b_xdl.cpp"), one), scripts)


@pytest.mark.parametrize(
    ("root_script", "by_default"), [(DL_ON_RDNA2, "gfx1030"), ('option(DL_KERNELS "" OFF)', "")]
)
def test_the_default_build_leaves_out_what_needs_an_option(tmp_path, root_script, by_default):
    dl, xdl = ckx.scan(with_dl_kernel(tmp_path, root_script)).registrations.itertuples()
    assert (dl.needs_option, dl.built_by_default) == ("DL_KERNELS", by_default)
    assert dl.built_for == xdl.built_for == xdl.built_by_default
    assert pd.isna(xdl.needs_option)


@pytest.mark.parametrize(("name", "by_default"), [("2024-10", ""), ("2026-05", "gfx1030")])
def test_the_bundled_catalogues_know_their_default_build(name, by_default):
    rows = ckx.load_catalog(name).filter(instruction="dl", direction="forward").registrations
    rows = rows[rows["in_cmake"]]
    assert set(rows["needs_option"]) == {"DL_KERNELS"}
    assert set(rows["built_by_default"]) == {by_default}


@pytest.mark.parametrize(
    ("folder", "unknown"),
    [(FOLDER, [True, True]), (SOURCES, [True, True]), (".", [True, False])],
)
def test_a_missing_cmake_file_leaves_the_build_unknown(tmp_path, folder, unknown):
    root = with_dl_kernel(tmp_path / "ck")
    (script := root / folder / "CMakeLists.txt").unlink()
    ckx.scan(root).save(tmp_path / "saved")
    catalog = ckx.load_catalog(tmp_path / "saved")
    assert catalog.registrations["built_by_default"].isna().tolist() == unknown
    assert catalog.registrations["in_cmake"].isna().all() == all(unknown)
    assert catalog.skipped["file"].tolist() == [script.relative_to(root).as_posix()]


def test_sources_as_windows_saves_them_read_the_same(tmp_path):
    def windows(text):
        return b"\xef\xbb\xbf" + text.replace("\n", " // \xe9\r\n").encode("latin-1")

    sources = {"toy_xdl.cpp": windows(source(add("toys<Plain>")))}
    saved = checkout(tmp_path / "a", sources, {k: windows(v) for k, v in HEADERS.items()})
    assert ckx.scan(saved).registrations.equals(ckx.scan(checkout(tmp_path / "b")).registrations)


def test_several_processes_give_the_same_file_as_one(tmp_path, monkeypatch):
    other = {f"{SOURCES}/gemm/b.cpp": source(add("std::tuple<Toy<Plain, 8, float>>"))}
    root = checkout(tmp_path / "ck", others=other)
    ckx.scan(root).save(tmp_path / "one")
    monkeypatch.setattr(scanning, "_FILES_FOR_A_PROCESS", 1)
    monkeypatch.setattr(scanning, "usable_processors", lambda: 2)
    ckx.scan(root).save(tmp_path / "two")
    assert (tmp_path / "one").read_bytes() == (tmp_path / "two").read_bytes()


def test_a_scan_starts_no_process_for_a_processor_it_may_not_use(tmp_path, monkeypatch):
    monkeypatch.setattr(scanning, "_FILES_FOR_A_PROCESS", 1)
    monkeypatch.setattr("os.cpu_count", lambda: 128)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0}, raising=False)
    monkeypatch.setattr("loky.ProcessPoolExecutor.submit", lambda *_: pytest.fail("It started."))
    other = {f"{SOURCES}/gemm/b.cpp": source(add("std::tuple<Toy<Plain, 8, float>>"))}
    assert len(ckx.scan(checkout(tmp_path / "ck", others=other)).registrations) == 3


def test_a_monorepo_is_searched(tmp_path):
    checkout(tmp_path / "projects/composablekernel")
    assert len(ckx.scan(tmp_path)) == 2
    checkout(tmp_path / "projects/fork")
    with pytest.raises(ckx.InputError, match="several CK checkouts"):
        ckx.scan(tmp_path)


def test_a_monorepo_states_its_miopen_and_a_lone_checkout_no_release(tmp_path):
    root = checkout(tmp_path / "projects/composablekernel")
    assert repr(ckx.scan(root)).endswith(" 0 skipped>")
    (root.parent / "miopen").mkdir()
    (root.parent / "miopen/CMakeLists.txt").write_text("rocm_setup_version(VERSION 3.5.2)")
    assert repr(ckx.scan(tmp_path)).endswith(" 0 skipped; MIOpen 3.5.2>")


def test_a_checkout_with_no_instance_is_an_empty_catalogue(tmp_path):
    ckx.scan(checkout(tmp_path / "ck", {})).save(tmp_path / "saved")
    assert len(ckx.load_catalog(tmp_path / "saved").filter(direction="forward").find("x")) == 0


def test_bad_input(tmp_path):
    with pytest.raises(ckx.InputError, match="no folder"):
        ckx.scan(tmp_path / "absent")
    with pytest.raises(ckx.InputError, match=f"not a CK checkout: it has no {SOURCES}"):
        ckx.scan(tmp_path)
    with pytest.raises(ckx.InputError, match="path of a CK checkout"):
        ckx.scan(None)
    with pytest.raises(ckx.InputError, match="not a macro name"):
        ckx.scan(checkout(tmp_path), defines=["a b"])
