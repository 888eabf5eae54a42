import json
import random
import re
from contextlib import suppress
from pathlib import Path

import pytest

import ck_explorer as ckx
from ck_explorer.catalog.catalog import name_index_of
from ck_explorer.catalog.signature import Signature
from ck_explorer.reflect.instance import class_of
from ck_explorer.reflect.kernel_class import TYPE, WAVE_SIZE
from ck_explorer.reflect.names.demangling import demangle
from ck_explorer.reflect.names.symbols import read_symbol
from tests.outside import truth

pytestmark = pytest.mark.filterwarnings("ignore:The symbol is cut short")


def is_main(symbol):
    return "Gridwise" in symbol and "GridwiseElementwise" not in symbol


def symbol_of(instance, edit=lambda arguments: arguments):
    """A demangled symbol of a GEMM, made up from the instance's formulas."""
    kernel_class, params = class_of(instance), {**instance.params, WAVE_SIZE: 64}
    template = next(one for one in kernel_class.gridwise if one.condition.value(params))
    vocabulary, arguments = kernel_class.vocabulary, []
    for parameter, formula in zip(template.parameters, template.arguments, strict=True):
        value = formula.value(params)
        if parameter.type in vocabulary.enums:
            arguments.append(f"({parameter.type}){vocabulary.enums[parameter.type].index(value)}")
        elif parameter.type == TYPE:
            arguments.append(vocabulary.qualify(value, {}))
        else:
            arguments.append(str(bool(value) if parameter.type == "bool" else int(value)).lower())
    inside = ", ".join(edit(arguments))
    return f"void ck::{template.kernels[0]}<ck::{template.name}<{inside}>, true>(Argument)"


@pytest.fixture(scope="module")
def gemm(new):
    wanted = {
        "data_type": "fp16",
        "weight_type": "fp16",
        "weight_layout": "col",
        "tile": "256x256x32",
    }
    return next(iter(new.filter(template="DeviceGemm_Xdl_CShuffleV3", **wanted)))


@pytest.mark.parametrize(("fixture", "name"), [("old", "2024-10"), ("new", "2026-05")])
@pytest.mark.slow
def test_every_main_symbol_of_the_compiler_finds_its_instance_among_few(request, fixture, name):
    catalog = request.getfixturevalue(fixture)
    ids = catalog.registrations.set_index(["file", "function", "index"])["id"].to_dict()
    for row in truth("symbols", name):
        for symbol in row["symbols"]:
            assert (read_symbol(symbol).role == "main") == is_main(symbol)
        for symbol in filter(is_main, row["symbols"]):
            found = catalog.find(f"{symbol}.kd").instances.index.tolist()
            assert ids[row["file"], row["function"], row["index"]] in found
            assert len(found) <= 7
            match = name_index_of(catalog).match(demangle(symbol))
            assert (list(match.ids), match.as_logged) == (found, True)


@pytest.mark.parametrize("fixture", ["old", "new"])
def test_traced_symbols_of_other_versions_give_their_tile_and_instances(request, fixture):
    index = name_index_of(request.getfixturevalue(fixture))
    for row in {row["symbol"]: row for row in truth("trace_launches")}.values():
        match = index.match(row["symbol"])
        assert match.traits["tile"] == "x".join(map(str, row["tile"]))
        assert match.ids and match.as_logged == (not match.notes)
        plain = index.match(row["symbol"], Signature(layout="NHWGC"))
        assert set(plain.ids) <= set(match.ids) and len(plain.ids) <= 3


def test_helpers_are_named_for_what_they_do():
    texts = {
        ckx.describe(symbol).explain().partition("\n\n")[0].replace("\n", " ")
        for row in truth("symbols", "2024-10")
        for symbol in row["symbols"]
        if not is_main(symbol)
    }
    assert texts >= {
        "flush_icache flushes the instruction cache between timed runs.",
        "kernel_batched_elementwise converts a workspace from fp32 to bf16.",
        "kernel_batched_elementwise applies Bilinear to each element, from fp32 to fp16.",
        "kernel_elementwise_dual transposes two tensors of bf16, as between NCHW and NHWC.",
    }


def test_a_mangled_symbol_cut_anywhere_says_so_and_keeps_its_instance(old):
    symbol = truth("trace_launches")[0]["symbol"]
    whole = set(old.find(symbol).instances.index)
    for length in (70, 100, 150, 230, 300, 420, 700, 1024, len(symbol) - 3):
        assert whole <= set(old.find(symbol[:length]).instances.index), length
        assert "cut short" in repr(ckx.describe(f"{symbol[:length]}...  12.3%", old)), length
    assert set(old.find(f"{symbol[:80]}\n{symbol[80:]}").instances.index) == whole


@pytest.mark.parametrize(
    "form",
    [
        str,
        '7,"{} [clone .kd]",1200'.format,
        "| {} | 3.1 |".format,
        lambda text: text.replace(">", " >"),
        lambda text: json.dumps({"name": text}).replace("<", "\\u003c"),
    ],
)
def test_a_symbol_is_read_as_profilers_print_it(new, gemm, form):
    text = form(symbol_of(gemm))
    assert list(new.find(text)) == [gemm]
    assert ckx.describe(text).instance == gemm


@pytest.mark.parametrize(
    ("edit", "note"),
    [
        (lambda given: [*given, "false", "2"], "no parameter here: 50 (false), 51 (2)"),
        (lambda given: [*given[:12], "7", *given[12:]], "no parameter here: 13 (7)"),
        (lambda given: ["ck::Tuple<>", *given[:-1]], "no argument for DoElementwiseBeforeCShuffle"),
    ],
)
def test_a_symbol_with_more_or_shifted_arguments_says_what_did_not_fit(new, gemm, edit, note):
    text = symbol_of(gemm, edit)
    assert list(new.find(text)) == [gemm]
    assert note in repr(ckx.describe(text, new))


@pytest.mark.parametrize(
    ("before", "after", "tile", "note"),
    [
        ("256, 256, 256, 32", "256, 256, 256, 96", "256x256x96", "has KPerBlock = 96"),
        ("_xdl_cshuffle_v3", "_xdl_cshuffle_v9", "256x256x32", "No class is known to launch"),
    ],
)
def test_a_symbol_that_no_instance_fits_still_tells_its_tile(new, gemm, before, after, tile, note):
    text = symbol_of(gemm).replace(before, after)
    match = name_index_of(new).match(text)
    assert (match.kind, match.traits["tile"]) == ("name_only", tile)
    assert note in repr(ckx.describe(text, new))


def test_a_cut_symbol_warns_and_gives_all_that_can_fit(new, gemm):
    for text in (symbol_of(gemm)[:400] + "...", "kernel_gemm_xdl_cshuffle_v3"):
        with pytest.warns(UserWarning, match="cut short"):
            assert gemm in new.find(text)
        assert "cut short" in repr(ckx.describe(text, new))


def test_a_catalogue_of_format_1_borrows_the_formulas_of_a_bundled_class(new):
    saved = ckx.load_catalog(Path(__file__).parents[1] / "saved/catalogue-1.ckcat")
    own = next(iter(saved.filter(direction="forward", instruction="xdl")))
    assert own in saved.find(symbol_of(new[own.id]))


@pytest.mark.parametrize(
    "text", ["igemm_fwd_gtcx3_nhwc", "_ZN2at6native13reduce_kernel_implEv", "triton_kernel_0"]
)
def test_other_kernels_are_no_symbols_of_ck(text):
    assert read_symbol(text) is None


def test_a_damaged_symbol_is_read_or_refused(new, gemm):
    rng, some = random.Random(3), new.filter(tile="256x256x32")
    tokens = re.findall(r"\w+|.", symbol_of(gemm))
    for _ in range(60):
        changed = list(tokens)
        changed[rng.randrange(len(tokens))] = rng.choice([*"<>,()0", "9" * 19, "-1", "", "<" * 99])
        with suppress(ckx.InputError):
            assert ckx.describe("".join(changed), some).explain()
