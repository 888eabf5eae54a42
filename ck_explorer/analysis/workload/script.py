"""A workload as input for the tuners: MIOpenDriver's commands, and aiter's tables."""

import shlex
from collections.abc import Iterator

from ck_explorer.analysis.workload.breakdown import Breakdown
from ck_explorer.formats.aiter import Family, family_of_file, tuner_command, untuned_csv
from ck_explorer.io.errors import InputError
from ck_explorer.io.wording import counted
from ck_explorer.model.problems import ConvProblem

# The tuner's command has this in place of the folder, which only the shell knows in full.
_FOLDER = "FOLDER"


def _table(found: Breakdown, family: Family) -> str:
    return untuned_csv(found.aiter_shapes[family], found.gpu.arch if found.gpu else None, family)


def untuned_table(found: Breakdown, name: str) -> str:
    """That of the family in a file's name or, if that has none, of the only one."""
    families, named = list(found.aiter_shapes), family_of_file(name, is_gemm=True)
    if not families:
        raise InputError("The workload has none of aiter's GEMMs, so there is no untuned table.")
    if named in families or (named is None and len(families) == 1):
        return _table(found, named or families[0])
    names = ", ".join(f"{family.untuned}.csv" for family in families)
    raise InputError(f"Each of aiter's tuners takes a table of its own. This workload has {names}.")


def _miopen(found: Breakdown, top: int) -> Iterator[str]:
    commands: list[str] = []
    for layer in found.layers:
        if isinstance(layer.problem, ConvProblem) and len(commands) < top:
            try:
                commands.append(f"{layer.problem.to_miopen_driver()} -V 0")
            except InputError:
                continue
    if commands:
        yield f"# Tunes the {counted(len(commands), 'heaviest convolution')} into that folder."
        yield "# Your usual MIOpen databases stay as they are."
        yield 'export MIOPEN_USER_DB_PATH="$folder" PATH="$PATH:${ROCM_PATH:-/opt/rocm}/bin"'
        yield "export MIOPEN_FIND_MODE=NORMAL MIOPEN_FIND_ENFORCE=SEARCH_DB_UPDATE"
        yield from (f"{command} || status=1" for command in commands)
        yield 'echo "Run the model with MIOPEN_USER_DB_PATH=$MIOPEN_USER_DB_PATH"'


def _aiter(found: Breakdown) -> Iterator[str]:
    for family, problems in found.aiter_shapes.items():
        name = f"/{family.untuned}.csv"
        yield f"# Tunes {counted(len(problems), f'{family.prefix} shape')} into aiter's own table."
        yield "# For that, start this script in the root of aiter's checkout."
        yield f"cat > \"$folder\"{name} <<'END'\n{_table(found, family)}END"
        yield tuner_command(family).replace(_FOLDER, '"$folder"') + " || status=1"
    if found.aiter_shapes:
        yield 'echo "Start the server once with AITER_REBUILD=1, to build the kernels that won."'


def tuning_script(found: Breakdown, top: int, folder: str) -> str:
    if not (steps := [*_miopen(found, top), *_aiter(found)]):
        raise InputError(
            "The workload has no convolution that MIOpenDriver can tune, and none of aiter's GEMMs."
        )
    lines = [
        "#!/bin/sh",
        "# Run it on the GPU and ROCm of the model.",
        f"folder={shlex.quote(folder)}",
        'mkdir -p -- "$folder" && folder=$(cd -- "$folder" && pwd) || exit 1',
        "status=0",
        *steps,
        "exit $status",
    ]
    return "\n".join(lines) + "\n"
