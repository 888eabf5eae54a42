"""What cannot be read is listed in `skipped`, and nothing but `InputError` is ever raised."""

import os
import random
import re

import pytest

import ck_explorer as ckx
from tests.scanner.little_ck import (
    FACTORY,
    FOLDER,
    HEADERS,
    LISTS,
    add,
    checkout,
    scan,
    source,
    tiles,
)

TOY = f"{FOLDER}/toy_xdl.cpp"
CMAKE = f"{FOLDER}/CMakeLists.txt"
SOUND = source(add("rows"), "using rows = std::tuple<\nToy<Plain, 8>,\nToy<Plain, 24>>;")


def test_a_bad_row_is_reported_and_the_others_keep_their_index(tmp_path):
    before = "using rows = std::tuple<\nToy<Plain, 8>,\nToy<Plain, Missing>,\nToy<Plain, 24>>;"
    catalog = scan(tmp_path, add("rows"), before)
    assert catalog.registrations["index"].tolist() == [0, 2]
    assert catalog.skipped.to_numpy().tolist() == [
        [f"{FOLDER}/toy_xdl.cpp", 5, "'Missing' is not declared"]
    ]


DOUBLING = "using t0 = toys<Plain>;" + "".join(
    f"using t{n + 1} = decltype(std::tuple_cat(t{n}{{}}, t{n}{{}}));" for n in range(40)
)
NESTING = "using n0 = F16;" + "".join(f"using n{n + 1} = Tuple<n{n}, n{n}>;" for n in range(40))
MACROS = "#define M0 1\n" + "".join(f"#define M{n + 1} M{n} + M{n}\n" for n in range(40))


@pytest.mark.parametrize(
    ("before", "rows", "reason"),
    [
        ("using A = B; using B = A;", "A", "circular alias"),
        ("template <int N> struct R { using t = typename R<N + 1>::t; };", "R<0>::t", "64 deep"),
        (DOUBLING, "t40", "more than 20,000 rows"),
        (NESTING, "std::tuple<Toy<Plain, 8, n40>>", "longer than 20,000"),
        (MACROS, "std::tuple<Toy<Plain, M40>>", "expands past the limit"),
        ("", "std::tuple<" * 100 + ">" * 100, "nested more than 48"),
        ('#include "toy_xdl.cpp"', "toys<Plain>", "circular include"),
        ("#if 1", "toys<Plain>", "no #endif"),
        ("struct Open {" * 3, "toys<Plain>", "never closed"),
        ("", "std::tuple<Toy<Plain, 1 / 0>>", "division by zero"),
        ("", "std::tuple<Toy<Plain, F16>>", "M of Toy must be a value"),
        ("", "std::tuple<Toy<LoopScheduler::Interwave, 8>>", "must be a value of type"),
        ("", "std::tuple<Toy<ConvSpec::Odd, 8>>", "'Odd' is not a value of ConvSpec"),
        ("", "std::tuple<Toy<Plain>>", "lacks its argument M"),
        ("", "std::tuple<int>", "not a kernel class"),
        ("using rows = std::tuple<Toy<Plain, 8 8>>;", "rows", "expected ',' or '>', found '8'"),
    ],
    ids=lambda text: text[:24],
)
def test_what_cannot_be_read_is_skipped_with_its_reason(tmp_path, before, rows, reason):
    good = source(add("toys<Plain>"), name="add_device_good")
    catalog = ckx.scan(
        checkout(tmp_path, {"toy_xdl.cpp": source(add(rows), before), "z.cpp": good})
    )
    (skipped,) = catalog.skipped.to_dict("records")
    assert reason in skipped["reason"]
    assert skipped["line"] > 0
    assert tiles(catalog) == [64, 128]


def test_a_registration_that_is_not_understood_is_not_dropped_silently(tmp_path):
    catalog = scan(tmp_path, "for(int i = 0; i < 2; ++i) {}")
    assert catalog.skipped["reason"].tolist() == ["'for' statements are not evaluated"]


def before_function(text):
    return SOUND.replace("void add", f"{text}\nvoid add")


@pytest.mark.parametrize(
    ("file", "text", "line", "reason"),
    [
        (TOY, SOUND.replace(">>;", ">>"), 3, "no ';' at its end"),
        (TOY, SOUND.replace(">>;", ">>")[:-2] + ";}", 3, "is a ';' missing"),
        (TOY, before_function("using namespace ck"), 6, "is a ';' missing"),
        (TOY, before_function("void helper(int)"), 6, "is a ';' missing"),
        (TOY, before_function("/* old"), 6, "comment is never closed"),
        (TOY, before_function("/*/"), 6, "comment is never closed"),
        (TOY, SOUND[: SOUND.index("24")], 3, "ends inside a declaration"),
        (TOY, SOUND[: SOUND.index("void")], 5, "ends inside a namespace"),
        (TOY, SOUND[: SOUND.index("namespace")], 1, "no add_device_* function"),
        (TOY, "", 1, "no add_device_* function"),
        (TOY, SOUND + "}", 10, "closes nothing"),
        (TOY, SOUND.replace("add_device_toys", "enrol"), 6, "in no add_* function"),
        (TOY, SOUND.encode("utf-16"), 1, "UTF-16"),
        (TOY, SOUND.encode("utf-16-be"), 1, "UTF-16"),
        (TOY, SOUND[:70] + "\0" * 500, 2, "NUL"),
        (LISTS, HEADERS[LISTS].encode("utf-16"), 1, "UTF-16"),
        (LISTS, HEADERS[LISTS].replace("    >;", "    >"), 13, "no ';' at its end"),
        (FACTORY, HEADERS[FACTORY].encode("utf-16"), 1, "UTF-16"),
        (CMAKE, "add_instance_library(toys toy_xdl.cpp)".encode("utf-16"), 1, "UTF-16"),
        (CMAKE, "# toys\nadd_instance_library(toys toy_xdl.cpp", 2, "'(' is never closed"),
        (CMAKE, "\nif(ON)\nadd_instance_library(toys toy_xdl.cpp)", 2, "has no endif"),
        (CMAKE, "if(ON)" * 2000, 1, "nest more than 48"),
    ],
    ids=lambda value: "" if len(str(value)) > 28 else None,
)
def test_a_damaged_source_is_skipped_with_its_line_and_reason(tmp_path, file, text, line, reason):
    catalog = ckx.scan(checkout(tmp_path, {"toy_xdl.cpp": SOUND}, {file: text}))
    rows = catalog.skipped[catalog.skipped["reason"].str.contains(reason, regex=False)]
    assert set(zip(rows["file"], rows["line"], strict=True)) == {(file, line)}


def test_a_link_that_leads_nowhere_is_skipped(tmp_path):
    (checkout(tmp_path) / FOLDER / "gone.cpp").symlink_to("absent")
    assert ckx.scan(tmp_path).skipped["file"].tolist() == [f"{FOLDER}/gone.cpp"]


def test_a_file_whose_name_is_not_utf8_is_skipped(tmp_path):
    (checkout(tmp_path) / FOLDER / os.fsdecode(b"caf\xe9.cpp")).write_text(SOUND)
    catalog = ckx.scan(tmp_path)
    assert (len(catalog), len(catalog.skipped)) == (2, 1)


def test_a_source_whose_function_is_switched_off_is_sound(tmp_path):
    catalog = ckx.scan(checkout(tmp_path, {"toy_xdl.cpp": f"#if 0\n{SOUND}#endif\n"}))
    assert (len(catalog), len(catalog.skipped)) == (0, 0)


def test_no_cut_and_no_lost_punctuation_loses_an_instance_in_silence(tmp_path):
    marks = [match.start() for match in re.finditer(r"[;{}()<>]", SOUND)]
    for text in {SOUND[:at] + SOUND[at + 1 :] * rest for at in marks for rest in (0, 1)}:
        catalog = ckx.scan(checkout(tmp_path, {"toy_xdl.cpp": text}))
        assert len(catalog) == 2 or not catalog.skipped.empty, text


INSERTS = [
    *"{}()<>[];,=#'\"\\*&.-0",
    *(
        "/*",
        "*/",
        "//",
        "::",
        "...",
        "\n#if ",
        "\n#endif\n",
        "\n#define ",
        "\n#include ",
        "\0",
        "²",
    ),
    *("template ", "struct ", "using ", "namespace ", "auto ", "sizeof", "decltype(", "9" * 19),
]


def mutated(text, rng):
    tokens = re.findall(r"\w+|\s+|.", text)
    names = [token for token in tokens if token.isalnum()]
    for _ in range(rng.randint(1, 3)):
        at, other = rng.randrange(len(tokens)), rng.randrange(len(tokens))
        tokens[at : at + rng.choice((0, 1, 1, 1, 6))] = rng.choice(
            [[""], [rng.choice(INSERTS)], [rng.choice(names)], tokens[other : other + 12]]
        )
    return "".join(tokens)


@pytest.mark.parametrize("seed", range(4))
def test_mutated_sources_give_a_catalogue_that_can_be_saved(tmp_path, seed):
    rng = random.Random(seed)
    files = {
        **HEADERS,
        TOY: SOUND,
        CMAKE: "if(ON)\nadd_instance_library(toys toy_xdl.cpp)\nendif()",
    }
    for _ in range(40):
        file = rng.choice(sorted(files))
        catalog = ckx.scan(checkout(tmp_path, others=files | {file: mutated(files[file], rng)}))
        assert (catalog.skipped["line"] > 0).all()
        assert catalog.skipped["file"].isin(list(files)).all()
        catalog.save(tmp_path / "saved")
