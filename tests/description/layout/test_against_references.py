"""Tile layouts against a compiler, AMD's calculator and CK's documentation."""

import contextlib
import io
import re
import runpy
import sys
from itertools import product

import numpy as np
import pandas as pd
import pytest

import ck_explorer as ckx
from ck_explorer.description.layout import banks
from ck_explorer.description.layout.costs import instance_registers
from ck_explorer.description.layout.instructions import matrix_instruction
from ck_explorer.model.gpus import ARCHITECTURES
from tests.outside import shared, tree, truth


@pytest.mark.parametrize("name", ["2024-10", "2026-05"])
def test_every_offset_and_origin_is_the_compilers(name):
    catalog, rows = ckx.load_catalog(name), truth("layouts", name)
    assert len(rows) == 92
    layouts = {each: ckx.tile_layout(catalog[each], "gfx942") for each in {r["id"] for r in rows}}
    for row in rows:
        frames = layouts[row["id"]].lds, layouts[row["id"]].threads
        lds, threads = (frame[frame["operand"] == row["operand"]] for frame in frames)
        k0, tile_rows, _ = row["lengths"]
        assert (lds["k0"] * tile_rows + lds["row"]).tolist() == list(range(k0 * tile_rows))
        assert lds["offset"].tolist() == row["offsets"], row["id"]
        assert threads["thread"].tolist() == list(range(len(row["origins"])))
        assert threads[["k0", "row", "k1"]].to_numpy().tolist() == row["origins"], row["id"]


@pytest.mark.slow
def test_the_register_bound_never_exceeds_the_compilers_count(new):
    compiled = pd.read_csv(shared("truth/resources-debian-7.2.4.csv.gz"))
    compiled = compiled[(compiled["vgprs"] > 0) & compiled["id"].isin(new.instances.index)]
    archs = {"gfx90a": "gfx90a", "gfx11-generic": "gfx1102", "gfx12-generic": "gfx1200"}
    bounded = certain = 0
    for row in compiled.itertuples():
        bound = instance_registers(new[row.id], archs[row.arch])
        if bound is None:
            assert "Dl" in row.template
            continue
        bounded += 1
        assert bound.registers <= row.vgprs <= bound.limit, row
        if bound.must_spill:
            certain += 1
            assert row.vgpr_spills >= bound.needed - bound.limit, row
    assert bounded > 15_000
    assert certain > 100


def test_the_example_of_cks_documentation_conflicts_four_ways_unless_it_is_swizzled():
    # The rows have 64 fp16 elements. Each 16 lanes read down one column of 16-byte vectors.
    column, row = np.divmod(np.arange(64)[None], 16)
    plain = 128 * row + 16 * column
    swizzled = 128 * row + 16 * (column ^ row % 8)
    worst_of_each_phase = banks.bank_conflicts(plain, banks.READ_PHASES).counts.max(axis=-1)
    assert worst_of_each_phase.ravel().tolist() == [4] * 8
    assert banks.bank_conflicts(swizzled, banks.READ_PHASES).ways == 1
    assert banks.bank_conflicts(16 * np.arange(64)[None], banks.WRITE_PHASES).ways == 1


def test_lanes_that_share_an_address_or_take_no_part_do_not_conflict():
    assert banks.bank_conflicts(np.zeros((1, 64), dtype=int), banks.READ_PHASES).ways == 1
    assert banks.bank_conflicts(np.array([[0, 128, 256]]), banks.WRITE_PHASES).ways == 3
    assert banks.bank_conflicts(np.array([[0, 24]]), banks.WRITE_PHASES) is None


@pytest.fixture(scope="module")
def calculator():
    """Ask AMD's matrix instruction calculator for the elements of a matrix, by lane."""
    script = tree("amd_matrix_instruction_calculator") / "matrix_calculator.py"
    run = runpy.run_path(str(script))["parse_and_run"]

    def elements(arch, instruction, matrix):
        arguments = ["calculator", "-a", arch, "-i", instruction, "-M", f"-{matrix}", "--csv"]
        with (
            pytest.MonkeyPatch.context() as patch,
            contextlib.redirect_stdout(io.StringIO()) as out,
        ):
            patch.setattr(sys, "argv", arguments)
            assert run() == 0
        lanes = [line for line in out.getvalue().splitlines() if line[:1].isdigit()]
        return [[(int(i), int(j)) for i, j in re.findall(r"\[(\d+)\]\[(\d+)\]", x)] for x in lanes]

    return elements


# gfx950 is drawn only with the instructions that it shares with gfx942.
@pytest.mark.parametrize(
    ("arch", "count"),
    [("gfx908", 8), ("gfx90a", 9), ("gfx942", 19), ("gfx1100", 3), ("gfx1201", 7)],
)
def test_the_lanes_of_every_instruction_are_the_calculators(calculator, arch, count):
    types = ARCHITECTURES[arch].instructions
    found = [matrix_instruction(arch, *each) for each in product(types, types, (4, 16, 32, 64))]
    instructions = [each for each in found if each]
    assert len(instructions) == count
    for instruction in instructions:
        position = np.arange(instruction.wave_size) % instruction.size
        a = [[(i, k) for k in ks] for i, ks in zip(position, instruction.input_k, strict=True)]
        b = [[(k, j) for j, k in lane] for lane in a]
        d = [
            [(i, j) for i in rows]
            for j, rows in zip(position, instruction.output_rows, strict=True)
        ]
        for matrix, ours in zip("ABD", (a, b, d), strict=True):
            assert calculator(arch, instruction.name, matrix) == ours, (instruction.name, matrix)
