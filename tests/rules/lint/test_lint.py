import random
from dataclasses import replace

import pytest

import ck_explorer as ckx
from ck_explorer.reflect.instance import class_of
from ck_explorer.reflect.spelling import text_of
from tests.outside import shared, tree, truth
from tests.rules.lint.bases import base, faults, fixed

COLUMNS = ["id", "severity", "rule", "reason", "fix", "type_string", "file", "line", "basis"]


OTHER_GPUS = ["gfx908", "gfx90a", "gfx950", "gfx1100", "gfx1201"]


@pytest.mark.parametrize(
    "gpu", ["gfx942", *(pytest.param(gpu, marks=pytest.mark.slow) for gpu in OTHER_GPUS)]
)
@pytest.mark.parametrize("which", ["old", "new"])
def test_the_library_has_no_error(request, which, gpu):
    found = ckx.lint(request.getfixturevalue(which), gpu)
    assert list(found.columns) == COLUMNS
    assert found[found["severity"] == "error"].empty


@pytest.mark.parametrize("which", ["old", "new"])
def test_every_convolution_and_universal_gemm_is_checked_in_full(request, which):
    catalog = request.getfixturevalue(which)
    for part in (catalog.filter(operation="conv"), catalog.filter(family="gemm_universal")):
        for gpu in ("gfx942", "gfx1201"):
            found = ckx.lint(part, gpu)
            assert not list(found.loc[found["rule"] == "not_checked", "reason"])


def test_a_256_tile_with_2x2_instructions_a_wave(old):
    edited = base(old, "conv").replace(MPerBlock=256, NPerBlock=256)
    (row,) = ckx.lint(edited, "MI300X").itertuples()
    assert (row.id, row.severity, row.rule) == (edited.id, "error", "waves")
    assert "4x4 waves of 64 threads, which is 1,024 threads, but BlockSize is 256" in row.reason
    assert row.fix == "MXdlPerWave=4, NXdlPerWave=4"


def test_a_ck_that_derives_the_repeat_compiles_that_tile(new):
    edited = base(new, "conv").replace(MPerBlock=256, NPerBlock=256)
    (row,) = faults(edited, "MI300X").itertuples()
    assert (row.severity, row.fix) == ("advice", "MXdlPerWave=4, NXdlPerWave=4")
    assert "1,024 threads" in row.reason


def test_the_host_pass_finds_errors_on_a_gpu_that_gets_no_kernel(old):
    edited = base(old, "conv").replace(MPerBlock=256, NPerBlock=256)
    found = ckx.lint(edited, "MI355X")
    assert list(found["rule"]) == ["waves", "architecture"]
    assert found.loc[0, "fix"] == "MXdlPerWave=4, NXdlPerWave=4"


def test_an_empty_kernel_asserts_nothing(new):
    wide = base(new, "gemm").replace(AK1=32, BK1=32, KPerBlock=1024)
    assert list(ckx.lint(wide, "MI300X")["rule"]) == ["needs_gfx950"]
    assert "lds_size" in set(ckx.lint(wide, "MI355X")["rule"])


def test_a_pipeline_asserts_its_k_tile_even_in_an_empty_kernel(new):
    found = ckx.lint(base(new, "gemm").replace(AK1=32, BK1=32, KPerBlock=32), "MI300X")
    assert list(found["rule"]) == ["k_tile", "needs_gfx950"]


def test_only_a_pipeline_needs_its_instruction_when_the_kernel_is_empty(new):
    changes = {"MPerXDL": 16, "BlockSize": 64}
    for name, rules in (("conv", []), ("conv_v3", ["instruction"])):
        found = ckx.lint(base(new, name).replace(**changes), "MI300X")
        assert list(found["rule"]) == [*rules, "no_repeat_fits"]


def test_gfx950_has_room_for_more_lds(new):
    large = base(new, "gemm").replace(KPerBlock=256)
    assert list(ckx.lint(large, "MI300X")["rule"]) == ["lds_size"]
    assert ckx.lint(large, "MI355X").empty


def test_the_gemm_inside_an_explicit_convolution_is_checked(new):
    assert list(ckx.lint(base(new, "explicit"), "gfx1030")["rule"]) == ["architecture"]
    assert ckx.lint(base(new, "explicit"), "gfx942").empty


def test_every_fault_is_listed_and_one_fix_mends_them_all(old):
    edited = base(old, "gemm").replace(
        BlkGemmPipeSched="Interwave", ABlockTransferSrcScalarPerVector=16
    )
    found = ckx.lint(edited, "MI300X")
    assert list(found["rule"]) == ["pipeline", "vector_load"]
    assert all(ckx.lint(fixed(edited, fix), "MI300X").empty for fix in found["fix"])


def test_a_class_without_rules_does_not_pass_in_silence(old):
    reductions = old.filter(template="DeviceReduceThreadWise")
    (row,) = ckx.lint(reductions, "MI300X").itertuples()
    assert row.reason == "There are no rules for DeviceReduceThreadWise (940 instances)."
    one = next(iter(reductions))
    assert ckx.lint(one, "MI300X").loc[0, ["id", "rule"]].tolist() == [one.id, "not_checked"]


def test_a_sound_instance_gives_an_empty_frame(old):
    found = ckx.lint(base(old, "conv"), "MI300X")
    assert found.empty
    assert list(found.columns) == COLUMNS


@pytest.mark.slow
@pytest.mark.parametrize("which", ["old", "new"])
def test_any_numbers_get_an_answer_and_a_fix_mends_its_fault(request, which):
    catalog = request.getfixturevalue(which).filter(operation=["conv", "gemm"])
    draw = random.Random(5)
    numbers = [-1, 0, 1, 2, 3, 4, 8, 16, 24, 32, 64, 128, 256, 55_440, 2**31 - 1]
    fixes = 0
    for instance_id in draw.sample(sorted(catalog.instances.index), 60):
        instance, changes = catalog[instance_id], {}
        for name, value in draw.sample(list(instance.params.items()), 4):
            if type(value) is int:
                changes[name] = draw.choice(numbers)
            elif str(value).startswith("Seq("):
                changes[name] = draw.choices(numbers, k=draw.choice([1, 3, 3, 4]))
        edited = instance.replace(**changes)
        gpu = draw.choice(["gfx942", "gfx950", "gfx1201"])
        for row in faults(edited, gpu).itertuples():
            if row.fix:
                fixes += 1
                assert set(faults(fixed(edited, row.fix), gpu)["fix"]) <= {""}
    assert fixes > 20


@pytest.mark.parametrize(
    ("what", "gpu", "keywords", "message"),
    [
        (None, "MI300X", {}, "an Instance, a Catalog or pasted text"),
        (b"DeviceGemmXdl<>", "MI300X", {}, "an Instance, a Catalog or pasted text"),
        ("DeviceGemmXdl<>", "H100", {}, "H100"),
        ("DeviceGemmXdl<>", "MI300X", {"catalog": 3}, "Give a Catalog"),
        ("", "MI300X", {}, "no kernel"),
    ],
)
def test_bad_input(what, gpu, keywords, message):
    with pytest.raises(ckx.InputError, match=message):
        ckx.lint(what, gpu, **keywords)


def test_a_saved_ck_that_does_not_assert_whole_loads_gets_advice(old):
    wide = base(old, "conv").replace(ABlockTransferSrcScalarPerVector=16)
    facts = {name: fact for name, fact in class_of(wide).facts.items() if "asserts" not in name}
    saved = ckx.Instance(replace(class_of(wide), facts=facts, launched="", revision=""), wide.args)
    assert ckx.lint(wide, "gfx90a")["rule"].tolist() == ["vector_load"]
    assert ckx.lint(saved, "gfx90a")["rule"].tolist() == ["vector_remainder"]


@pytest.mark.slow
def test_another_release_is_checked_with_assumed_rules_and_has_its_lds():
    catalog = ckx.scan(tree("rocm-5.7.0"))
    found = ckx.lint(catalog, "gfx90a")
    assert set(found["basis"].dropna()) == {"assumed"}
    assert "error" not in set(found["severity"])
    assert catalog.filter(instruction="xdl").instances["lds_bytes"].notna().all()


def test_catalog_is_for_text_only(old, new):
    with pytest.raises(ckx.InputError, match="knows its own CK"):
        ckx.lint(base(old, "conv"), "MI300X", catalog=new)


@pytest.mark.parametrize("form", ["cpp", "instance_string"])
def test_pasted_text_is_judged_by_the_catalogue_that_is_named(old, new, form):
    edited = base(old, "conv").replace(MPerBlock=256, NPerBlock=256)
    text = getattr(ckx.describe(edited), form)()
    pasted = ckx.lint(text, "MI300X", catalog=old)
    assert pasted.drop(columns="line").equals(ckx.lint(edited, "MI300X").drop(columns="line"))
    assert list(faults(text, "MI300X", catalog=new)["severity"]) == ["advice"]
    either = faults(text, "MI300X")
    assert list(either["rule"]) == ["waves", "repeat_ignored"]
    assert either.loc[0, "reason"].startswith("With CK 2024-10: ")
    assert set(either["type_string"]) == {edited.type_string}


def test_text_that_only_the_newer_ck_reads_gets_no_error_of_the_older(new):
    edited = base(new, "tf32").replace(MXdlPerWave=2)
    assert list(ckx.lint(ckx.describe(edited).cpp(), "MI300X")["severity"]) == ["advice"]


def header_row(instance, **open_names):
    params = {**instance.params, **open_names}
    listed = ", ".join(map(text_of, params.values()))
    in_cpp = listed.replace("Seq(", "S<").replace(")", ">").replace("fp", "F")
    return f"{instance.template}<{in_cpp}>,\n"


def test_pasted_rows_with_open_names(old):
    sound = base(old, "gemm")
    broken = sound.replace(ABlockTransferSrcScalarPerVector=16)
    text = header_row(sound, GemmSpec="GemmSpec") + header_row(
        broken, BlkGemmPipeSched="BlkGemmPipeSched"
    )
    found = ckx.lint(text, "MI300X", catalog=old)
    assert list(found["rule"]) == ["vector_load", "not_checked"]
    assert found["id"].nunique() == 1
    assert found.loc[0, "fix"] == "ABlockTransferSrcScalarPerVector=8"
    assert "BlkGemmPipeSched. These rules were skipped: pipeline." in found.loc[1, "reason"]


def test_lint_agrees_with_the_compiler_and_its_fixes_pass(old):
    ids = old.registrations.set_index(["file", "function", "index"])["id"].to_dict()
    for case in truth("lint", "2024-10"):
        edited = old[ids[case["file"], case["function"], case["index"]]].replace(**case["changes"])
        errors = ckx.lint(edited, case["device"]).query("severity == 'error'")
        assert errors.empty == case["compiles"], case
        for fix in set(errors["fix"]):
            assert faults(fixed(edited, fix), case["device"]).empty, case


def test_the_fix_of_a_dl_tile_keeps_its_vectors_whole(old):
    def linted(name):
        text = shared(f"faults/{name}.cpp").read_text(encoding="utf-8")
        return ckx.describe(text, old).instance, ckx.lint(text, "gfx1030", catalog=old)

    narrow, found = linted("dl_n64")
    mended = fixed(narrow, found.loc[0, "fix"])
    assert ckx.lint(mended, "gfx1030").empty
    assert [mended.params[n] for n in ("N1PerThread", "CThreadTransferDstScalarPerVector")] == [
        2,
        2,
    ]
    assert list(linted("dl_n64_bad_fix")[1]["rule"]) == ["dl_transfer", "dl_transfer", "dl_store"]


def test_a_fix_leaves_threads_idle_before_it_narrows_vectors(old):
    edited = base(old, "conv").replace(MPerBlock=32, MXdlPerWave=1, NXdlPerWave=1)
    (fix,) = set(ckx.lint(edited, "MI300X")["fix"])
    assert fix == "ABlockTransferThreadClusterLengths_AK0_M_AK1='Seq(4,32,1)'"


@pytest.mark.parametrize(
    "changes",
    [{"MPerBlock": 32}, {"KPerBlock": 16}, {"BlockSize": 64}, {"BlkGemmPipeSched": "Interwave"}],
)
def test_a_fix_has_no_spare_change_and_also_reads_as_text(old, changes):
    edited = base(old, "gemm").replace(**changes)
    fix = ckx.lint(edited, "MI300X").loc[0, "fix"]
    parts = fix.split(", ")
    assert edited.replace(**dict(part.split("=") for part in parts)) == fixed(edited, fix)
    for spare in parts:
        fewer = ", ".join(part for part in parts if part != spare)
        assert not ckx.lint(fixed(edited, fewer), "MI300X").empty


def test_a_source_row_is_shown_once_and_the_frame_has_each_instance(old):
    wmma = old.filter(template="DeviceGroupedConvFwdMultipleD_Wmma_CShuffle", tile="64x64x32")
    found = ckx.lint(wmma, "MI300X")
    assert sorted(found["id"]) == sorted(wmma.instances.index)
    written = wmma.registrations[["id", "defined_in", "line"]].itertuples(index=False, name=None)
    assert set(found[["id", "file", "line"]].itertuples(index=False, name=None)) <= set(written)
    rows = found.groupby(["file", "line"]).size()
    assert rows.max() > 10
    for (file, line), count in rows.items():
        assert found.summary.count(f"{file}:{line} ({count} instances):") == 1
    assert found.summary.count("[architecture]") == len(rows)


@pytest.mark.parametrize("typo", ["DeviceGemm_Xdl_CShufleV3", "DevicGemm_Xdl_CShuffleV3"])
def test_a_paste_has_its_lines_and_a_skipped_row_is_reported(old, typo):
    sound = base(old, "gemm")
    broken = header_row(sound.replace(ABlockTransferSrcScalarPerVector=16))
    misspelt = header_row(sound).replace(sound.template, typo)
    text = f"using all = std::tuple<\n{header_row(sound)}{misspelt}// a note\n{broken}{broken}>;"
    found = ckx.lint(text, "MI300X", catalog=old)
    assert found[["rule", "line"]].to_numpy().tolist() == [
        ["vector_load", 5],
        ["vector_load", 6],
        ["not_checked", 3],
    ]
    assert f"Did you mean {sound.template}?" in found.loc[2, "reason"]
    assert found.summary.startswith("Checked 3 of 4 rows for gfx942. 2 rows with an error.")
    unsure = ckx.lint(header_row(sound) + misspelt, "MI300X").summary
    assert "Checked 1 of 2 rows" in unsure
    assert "Nothing found" not in unsure


@pytest.mark.parametrize(("which", "gpu"), [("old", "gfx1153"), ("new", "gfx1250")])
def test_an_architecture_that_ck_does_not_know_is_not_checked(request, which, gpu):
    catalog = request.getfixturevalue(which)
    for what in (catalog, base(catalog, "dl").replace(BlockSize=32)):
        (row,) = ckx.lint(what, gpu).itertuples()
        assert (row.rule, gpu in row.reason) == ("not_checked", True)


def test_a_wmma_operand_bypasses_lds_only_if_it_is_k_major_and_not_prefetched(old):
    one_wave = {"template": "DeviceGemmWmma_CShuffle", "data_type": "fp16", "block_size": 32}
    sound = next(iter(old.filter(**one_wave, weight_layout="ColumnMajor")))
    edited = sound.replace(BBlockTransferSrcVectorDim=1, BBlockTransferSrcScalarPerVector=8)
    assert list(ckx.lint(edited.replace(NumPrefetch=2), "gfx1100")["rule"]) == ["vector_load"]
    assert ckx.lint(edited.replace(NumPrefetch=1), "gfx1100").empty
    wide = edited.replace(NumPrefetch=1, BBlockTransferSrcScalarPerVector=16)
    assert "B bypasses LDS" in ckx.lint(wide, "gfx1100").loc[0, "reason"]


def test_what_a_scan_could_not_read_is_not_passed_in_silence(old):
    summary = ckx.lint(old.filter(template="DeviceGemmDl"), "MI300X").summary
    assert "The scan could not read 2 places" in summary
