"""The checks of whole CK trees, against a compiler's verdicts and against the rules."""

import random
import re
import shutil
from collections import Counter, defaultdict
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import ck_explorer as ckx
from ck_explorer.catalog.catalog import library_of, without_source
from ck_explorer.reflect.revisions import known_revisions
from ck_explorer.rules.support import candidate_rows, judge
from tests.outside import tree, truth

COMMITS = {
    "2024-10": "8e22e1a",
    "2026-05": "2827a87",
    "rocm-6.1.2": "af471c2",
    "8c90f25": "8c90f25",
}
pytestmark = pytest.mark.slow

DIRECTIONS = {"fwd": "forward", "bwd_data": "backward_data", "bwd_weight": "backward_weight"}
GPUS = ("gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201")


@cache
def scanned(name):
    return ckx.scan(tree(name))


@cache
def without_rules(name):
    """A scan in which no class is that of a known revision."""
    catalog = scanned(name)
    library = library_of(catalog)
    classes = tuple(replace(each, changed=("all",)) for each in library.classes)
    frames = catalog.instances, catalog.registrations, catalog.skipped
    return ckx.Catalog(name, *frames, replace(library, classes=classes))


@pytest.mark.parametrize("name", COMMITS)
def test_the_source_gives_every_verdict_of_the_compiler(name):
    catalog, problems, asked = without_rules(name), truth("problems"), defaultdict(list)
    ids = catalog.registrations.set_index(["file", "function", "index"])["id"].to_dict()
    for row in truth(f"supported-{COMMITS[name]}"):
        asked[row["direction"], row["device"], row.get("split_k") or 1].append(row)
    for (direction, gpu, split_k), rows in asked.items():
        convs = [
            ckx.ConvProblem(
                *(p["N"], p["C"] * p["G"], p["K"] * p["G"], p["input"], p["filter"], p["stride"]),
                *(p["left_pad"], p["dilation"], p["G"], p["right_pad"]),
                direction=DIRECTIONS[direction],
            )
            for p in problems
        ]
        own = [ids[row["file"], row["function"], row["index"]] for row in rows]
        places = catalog.instances.index.get_indexer(own)
        found = judge(catalog, convs, np.arange(len(convs))[:, None], places, gpu, split_k)
        expected = [
            "yes" if p["id"] in row["supported"] else "no" for p in problems for row in rows
        ]
        assert found["verdict"].tolist() == expected


def random_conv(chance):
    pick, rank = chance.choice, chance.choice((1, 2, 2, 3))
    groups, size = pick((1, 1, 2, 32)), pick((1, 1, 3))
    return ckx.ConvProblem(
        pick((1, 2, 32, 128, 512)),
        groups * pick((1, 3, 20, 64, 256, 256)),
        groups * pick((1, 6, 64, 128, 256, 256)),
        tuple(pick((7, 16, 28, 112)) for _ in range(rank)),
        size,
        pick((1, 1, 2)),
        pick((0, size // 2)),
        groups=groups,
        data_type=pick(("fp16", "bf16", "fp32")),
        layout=pick(("N{}GC", "N{}GC", "GN{}C", "NGC{}")).format("DHW"[-rank:]),
        direction=pick(list(DIRECTIONS.values())),
    )


def random_gemm(chance):
    sizes = (chance.choice((1, 48, 100, 256, 512, 1024, 4096, 7168)) for _ in "mnk")
    kind, layout = chance.choice(("fp16", "bf16", "fp32")), chance.choice(("RRR", "RCR", "CRR"))
    return ckx.GemmProblem(*sizes, kind, layout)


@pytest.mark.parametrize("name", [each.name for each in known_revisions()])
def test_rules_and_source_agree_on_random_problems(name):
    source, rules, chance = without_rules(name), without_source(scanned(name)), random.Random(12)
    classes, seen = rules.instances["template"].to_numpy(), Counter()
    for gpu in GPUS:
        for _ in range(40):
            problem = chance.choice((random_conv, random_conv, random_gemm))(chance)
            by_class = defaultdict(list)
            for row in candidate_rows(rules, problem):
                by_class[classes[row]].append(row)
            rows, split_k = list(map(chance.choice, by_class.values())), chance.choice((1, 1, 4))
            ruled, run = (
                judge(each, [problem], 0, rows, gpu, split_k, reasons=True)
                for each in (rules, source)
            )
            for a, b, row in zip(ruled.itertuples(), run.itertuples(), rows, strict=True):
                if b.verdict == "unknown":
                    assert re.search("division by zero|cannot hold", b.reason), (classes[row], b)
                elif a.verdict != "unknown":
                    assert a.verdict == b.verdict, (problem, gpu, split_k, classes[row], a, b)
                    seen[a.verdict] += 1
    assert min(seen["yes"], seen["no"]) > 25


@pytest.mark.parametrize(
    "variant", ["rowwise", "bpreshuffle", "blockscale", "blockscale_bpreshuffle"]
)
def test_a_scaled_gemm_is_decided_by_the_classes_that_compute_it(variant):
    catalog = without_rules("2026-05")
    verdicts = ckx.support(
        catalog, ckx.GemmProblem(48, 7168, 2048, "fp8", variant=variant), "MI300X"
    )
    names = set(catalog.instances.loc[verdicts["verdict"] == "yes", "template"])
    assert "unknown" not in set(verdicts["verdict"])
    assert {("Scale" in each, "Preshuffle" in each) for each in names} == {
        ("blockscale" in variant, "bpreshuffle" in variant)
    }


def edited(root, name, replacements):
    """A scan of a copy of a tree, with these replacements in every header."""
    shutil.copytree(tree(name) / "include/ck", root / "include/ck")
    (root / "library").symlink_to(tree(name) / "library")
    for path in (root / "include").rglob("*.hpp"):
        text = path.read_text(encoding="utf-8")
        for old, new in replacements.items():
            text = text.replace(old, new)
        path.write_text(text, encoding="utf-8")
    return ckx.scan(root)


def test_a_transform_that_no_longer_pads_refuses_what_needed_it(tmp_path, old):
    unpadded = edited(tmp_path, "2024-10", {"MPerBlock - GemmM % MPerBlock": "0"})
    problem = ckx.ConvProblem(32, 64, 64, (28, 28), 3, direction="backward_weight")
    after, before = (
        ckx.support(
            each.filter(template="DeviceGroupedConvBwdWeight_Xdl_CShuffle"), problem, "MI300X"
        )
        for each in (unpadded, old)
    )
    ran = before.index[before["verdict"] == "yes"]
    whole = old.instances.loc[ran, "tile_m"] <= 64
    assert 0 < whole.sum() < len(ran)
    assert (after.loc[ran, "verdict"] == "yes").tolist() == whole.tolist()


def test_a_rename_and_an_auto_change_no_verdict(tmp_path, new):
    replacements = {
        "conv_N_per_block_": "images_at_once_",
        "constexpr index_t ABlockLdsExtraM": "constexpr auto ABlockLdsExtraM",
    }
    renamed = edited(tmp_path, "2026-05", replacements)
    problem = ckx.ConvProblem(512, 256, 256, (112, 112), 3, padding=1)
    after, before = (ckx.support(each, problem, "MI355X") for each in (renamed, new))
    assert "source" in set(after.loc[after["verdict"] == "yes", "basis"])
    assert after["verdict"].tolist() == before["verdict"].tolist()
    assert after["fix"].tolist() == before["fix"].tolist()


def test_a_refusal_by_a_flag_names_the_test_that_cleared_it():
    verdicts = ckx.support(scanned("rocm-6.1.2"), "gemm m=33 n=500 k=100", "MI300X")
    refused = verdicts[(verdicts["verdict"] == "no") & (verdicts["rule"] != "signature")]
    assert refused["condition"].str.contains(", with ").all()
    flagged = refused[refused["condition"].str.contains("vector_dim")]
    assert (len(flagged), set(flagged["rule"])) == (26, {"vector_a"})
    assert flagged["condition"].str.contains("GemmSpec is MNKPadding").all()
