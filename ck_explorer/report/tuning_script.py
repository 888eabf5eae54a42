"""A workload as input for the tuners: a shell script, and aiter's untuned tables."""

import re
import shlex
from collections.abc import Iterator

from ck_explorer.analysis.workload.advice import is_channels_first
from ck_explorer.analysis.workload.breakdown import Breakdown
from ck_explorer.formats.aiter import MOE, Family, family_of_file, untuned_csv
from ck_explorer.io.errors import InputError
from ck_explorer.io.wording import counted
from ck_explorer.model.problems import ConvProblem
from ck_explorer.report.workload_advice import SUGGEST_NHWC
from ck_explorer.traces.logs import SCRIPT_START

_HOME_FOLDER = re.compile(r"~[\w.-]*(?:/|$)")
_CHECK_MIOPEN = """\
# A database's name holds MIOpen's version and build, and a PyTorch wheel brings its own MIOpen.
# So the model reads what the driver writes only if both use the same library.
has_models_miopen() {
    model_version=$(python3 -c '
import torch
number = torch.backends.cudnn.version()
print(f"MIOpen (version: {number // 10**6}.{number // 1000 % 1000}.{number % 1000})")
' 2>/dev/null)
    case $model_version in
    "MIOpen (version: "*) ;;
    *) echo "python3 has no PyTorch, so the driver's MIOpen was not checked." >&2; return 0 ;;
    esac
    driver_version=$(MIOpenDriver --version | grep '^MIOpen (version')
    if [ "$driver_version" != "$model_version" ]; then
        echo "The model has $model_version, but the driver has ${driver_version:-none}." >&2
        echo "Put a MIOpenDriver of the model's ROCm first in PATH." >&2
        return 1
    fi
}"""
_FIND_AITER = """\
# aiter is the checkout in which this script is started, or else the installed package.
aiter=$PWD
if [ ! -d "$aiter/aiter/configs" ]; then
    installed=$(python3 -c '
import importlib.util, pathlib
print(pathlib.Path(importlib.util.find_spec("aiter").origin).parents[1])
' 2>/dev/null)
    if [ -d "$installed/aiter/configs" ]; then aiter=$installed; fi
fi
sources=$aiter
if [ -d "$aiter/aiter_meta/csrc" ]; then sources=$aiter/aiter_meta; fi
export AITER_JIT_DIR="$folder/build" PYTHONDONTWRITEBYTECODE=1

# The setting replaces aiter's own list of tables, so it names those too. aiter stops if two tables
# have one key, so the new table first loses any row that the others have.
print_setting() {
    variable=$1 name=$2 keys=$3 configs=$aiter/aiter/configs
    result=$folder/$name.csv
    setting=$result
    set --
    for table in "$configs/$name.csv" "$configs"/model_configs/*"$name"*.csv; do
        case ${table##*/} in *untuned*) continue ;; esac
        if [ -f "$table" ]; then set -- "$@" "$table"; setting=$setting:$table; fi
    done
    if [ -f "$result" ]; then
        awk -F, -v keys="$keys" '
            { sub(/\\r$/, "") }
            FNR == 1 { split("", at); for (i = 1; i <= NF; i++) at[$i] = i }
            {
                gfx = ("gfx" in at) ? $at["gfx"] : ""
                key = ""
                count = split(keys, names, ",")
                for (i = 1; i <= count; i++) key = key "," $at[names[i]]
                gsub(/,True/, ",1", key); gsub(/,False/, ",0", key)
            }
            FILENAME != ARGV[ARGC - 1] { known[gfx key]; next }
            FNR == 1 || !((gfx key) in known || key in known)
        ' "$@" "$result" > "$result.new" && mv -- "$result.new" "$result" || return 1
    fi
    echo "Start the server with $variable=$setting"
}"""


def _table(found: Breakdown, family: Family) -> str:
    problems = [shape.problem for shape in found.tuning.to_tune[family]]
    return untuned_csv(problems, found.gpu.arch if found.gpu else None, family)


def untuned_table(found: Breakdown, name: str) -> str:
    """Write the table of the family in a file's name or, if it names none, of the only one."""
    families = list(found.tuning.to_tune)
    if not found.tuning.shapes:
        raise InputError("The workload has none of aiter's shapes, so there is no untuned table.")
    if not families:
        raise InputError("All of the workload's aiter shapes are tuned, so there is none to tune.")
    named = MOE if "moe" in name.lower() else family_of_file(name, is_gemm=True)
    if named in families or (named is None and len(families) == 1):
        return _table(found, named or families[0])
    names = ", ".join(f"{family.untuned}.csv" for family in families)
    raise InputError(f"Each of aiter's tuners takes a table of its own. This workload has {names}.")


def _driver_commands(found: Breakdown, top: int) -> dict[ConvProblem, str]:
    commands: dict[ConvProblem, str] = {}
    for layer in found.layers:
        if len(commands) == top:
            break
        if isinstance(layer.problem, ConvProblem):
            try:
                commands[layer.problem] = layer.problem.to_miopen_driver()
            except InputError:  # The driver cannot express this layer.
                continue
    return commands


def _miopen_steps(commands: dict[ConvProblem, str]) -> Iterator[str]:
    settings = "MIOPEN_USER_DB_PATH=$folder"
    yield f"\n# This tunes the {counted(len(commands), 'heaviest convolution')} into that folder."
    yield "# Your usual MIOpen databases stay as they are."
    if not all(map(is_channels_first, commands)):
        yield f"# PyTorch asks MIOpen for the channels-last records only with {SUGGEST_NHWC}."
        settings += f" {SUGGEST_NHWC}"
    yield 'export MIOPEN_USER_DB_PATH="$folder" PATH="$PATH:${ROCM_PATH:-/opt/rocm}/bin"'
    yield "export MIOPEN_FIND_MODE=NORMAL MIOPEN_FIND_ENFORCE=SEARCH_DB_UPDATE"
    yield _CHECK_MIOPEN
    yield "if has_models_miopen; then"
    for command in commands.values():
        yield f"    {command} -V 0 || status=1"
    yield f'    echo "Run the model with {settings}"'
    yield '    echo "If it adds files of another name there, its MIOpen is another build."'
    yield "else\n    status=1\nfi"


def _aiter_steps(found: Breakdown) -> Iterator[str]:
    yield f"\n{_FIND_AITER}"
    for family in found.tuning.to_tune:
        table = _table(found, family)
        script, *options = family.tuner
        untuned, tuned = f'"$folder"/{family.untuned}.csv', f'"$folder"/{family.tuned}.csv'
        tuner = ["python3", f'"$sources"/csrc/{script}', "-i", untuned, "-o", tuned, *options]
        keys = ",".join(("cu_num", *family.columns))
        rows = counted(len(table.splitlines()) - 1, f"{family.title} shape")
        yield f"\n# This tunes {rows}."
        yield f"cat > {untuned} <<'END'\n{table}END"
        yield f"{' '.join(tuner)} &&"
        yield f"    print_setting {family.variable} {family.tuned} {keys} || status=1"
    yield 'echo "Add AITER_REBUILD=1 the first time, to build the kernels that won."'


def _shell_path(folder: str) -> str:
    """Quote a path, but leave a leading `~` to the shell of the machine that runs the script."""
    if home := _HOME_FOLDER.match(folder):
        rest = folder[home.end() :]
        return home[0] + (shlex.quote(rest) if rest else "")
    return shlex.quote(folder)


def has_something_to_tune(found: Breakdown) -> bool:
    return bool(found.tuning.to_tune or _driver_commands(found, 1))


def tuning_script(found: Breakdown, top: int, folder: str) -> str:
    if not has_something_to_tune(found):
        raise InputError(
            "There is nothing to tune. The workload has no convolution that MIOpenDriver can run, "
            "and no untuned shape of aiter."
        )
    lines = [
        f"{SCRIPT_START}folder={_shell_path(folder)}",
        'mkdir -p -- "$folder" && folder=$(CDPATH= cd -- "$folder" && pwd) || exit 1',
        "status=0",
    ]
    if commands := _driver_commands(found, top):
        lines += _miopen_steps(commands)
    if found.tuning.to_tune:
        lines += _aiter_steps(found)
    return "\n".join([*lines, "exit $status", ""])
