"""What a release promises: its public names keep working, and its saved files keep opening."""

import dataclasses
import enum
import inspect
import re
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import pytest

import ck_explorer as ckx
from ck_explorer.cli import parser
from ck_explorer.cli.arguments import COMMANDS
from ck_explorer.notebook.magics import CkMagics
from tests.analysis.audit.test_audit import NAME, database, line

HERE = Path(__file__).parent
CONSTRUCTED = ("ConvProblem", "GemmProblem", "MoeProblem", "ImplementationDescriptor")


def callable_lines(name, function):
    yield name
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for index, p in enumerate(parameters):
        place = "" if p.kind in (p.KEYWORD_ONLY, p.VAR_KEYWORD) else f"{index}: "
        stars = {p.VAR_POSITIONAL: "*", p.VAR_KEYWORD: "**"}.get(p.kind, "")
        default = "" if p.default is p.empty else f"={p.default!s}"
        yield f"{name}({place}{stars}{p.name}{default})"


def class_lines(name, kind):
    yield name
    if issubclass(kind, enum.Enum):
        yield from (f"{name}.{member.name} = {member.value}" for member in kind)
        return
    if name in CONSTRUCTED:
        yield from callable_lines(name, kind)
    members = (
        {field.name for field in dataclasses.fields(kind)}
        if dataclasses.is_dataclass(kind)
        else set()
    )
    members |= {n for base in kind.__mro__ if "ck_explorer" in base.__module__ for n in vars(base)}
    for member in sorted(n for n in members if not n.startswith("_")):
        value = getattr(kind, member, None)
        if inspect.isroutine(value) and not hasattr(value, "attrname"):
            yield from callable_lines(f"{name}.{member}", value)
        else:
            yield f"{name}.{member}"


def frames():
    catalog, timings = (
        ckx.load_catalog("2024-10").filter(spatial_dim=2),
        ckx.load_timings().head(50),
    )
    problem = ckx.parse_problem(timings["problem"].iloc[0])
    verdicts = ckx.support(catalog, problem, "MI300X")
    results = ckx.diff(catalog, catalog), ckx.compare(timings, timings), ckx.prune(timings, catalog)
    for result in (catalog, *results):
        for name, value in vars(result).items():
            if isinstance(value, pd.DataFrame) and not name.startswith("_"):
                yield f"{type(result).__name__}.{name}", value
    for name in ("launches", "layers", "advice"):
        yield f"Workload.{name}", getattr(ckx.load_workload(), name)
    yield "load_timings", timings
    yield "join", ckx.join(timings, catalog).drop(columns=timings.columns)
    yield "support", verdicts
    yield "support_funnel", ckx.support_funnel(verdicts)
    yield "support_sweep", ckx.support_sweep(catalog, problem, "MI300X", "batch", [1])
    yield "lint", ckx.lint(next(iter(catalog)), "MI300X")
    yield "gaps", ckx.gaps(timings, catalog)
    yield "recommend", ckx.recommend(problem, timings, catalog, "MI300X")
    with TemporaryDirectory() as folder:
        yield "audit", ckx.audit(database(Path(folder), line(NAME)), catalog)


def public_lines():
    owners = [("", ckx), ("plots.", ckx.plots)]
    for prefix, module in owners:
        for name in sorted(set(module.__all__) - {"plots"}):
            value = getattr(module, name)
            yield from (class_lines if inspect.isclass(value) else callable_lines)(
                prefix + name, value
            )
    for name, frame in frames():
        yield from (f"{name}[{column}]" for column in frame.columns)
    yield from (f"%{name}" for name in CkMagics.magics["line"])
    yield from (f"%%{name}" for name in CkMagics.magics["cell"])
    for command, (_, arguments, _) in COMMANDS.items():
        yield from (f"ck-explorer {command} {argument}" for argument in arguments)


def test_the_public_interface_is_the_promised_one():
    """A line that the manual shows goes or changes only with an upgrade step in CHANGELOG.md.

    `python -m tests.test_promises` prints today's lines.
    """
    promised = set((HERE / "public.txt").read_text(encoding="utf-8").splitlines())
    present = set(public_lines())
    assert sorted(promised - present) == []
    assert sorted(present - promised) == []


def test_every_public_name_has_its_parameters_its_result_and_an_example():
    lacking = []
    for module in (ckx, ckx.plots):
        for name in set(module.__all__) - {"plots"}:
            value = getattr(module, name)
            text, wanted = inspect.cleandoc(value.__doc__ or ""), ["Examples\n", ">>> "]
            if not inspect.isclass(value):
                wanted.append("Returns\n")
            if not inspect.isclass(value) or name in CONSTRUCTED:
                parameters = list(inspect.signature(value).parameters)
                wanted += ["Parameters\n", *parameters] if parameters else []
            lacking += [(name, each) for each in wanted if each not in text]
    assert sorted(lacking) == []


def test_the_version_is_the_one_that_the_command_prints(capsys):
    with pytest.raises(SystemExit):
        parser.parse(["--version"])
    assert capsys.readouterr().out.strip() == ckx.__version__
    assert re.fullmatch(r"\d+\.\d+\.\d+", ckx.__version__)


def test_the_manual_lists_every_public_name():
    page = (HERE.parent / "docs/reference/interface.md").read_text(encoding="utf-8")
    assert [name for name in ckx.__all__ if f"{name}`" not in page] == []


def test_a_catalogue_of_format_1_opens_whole():
    catalog = ckx.load_catalog(HERE / "saved/catalogue-1.ckcat")
    assert (catalog.name, len(catalog), len(catalog.registrations)) == ("2026-05", 15, 15)
    assert len(catalog.skipped) == 2
    assert [each.id for each in catalog] == catalog.instances.index.tolist()
    assert [each.type_string for each in catalog] == catalog.instances["type_string"].tolist()
    for instance in catalog:
        assert ckx.describe(ckx.describe(instance, catalog).cpp(), catalog).instance == instance
    verdicts = ckx.support(catalog, ckx.ConvProblem(8, 64, 64, (56, 56), 3), "MI300X")
    assert ((verdicts["verdict"] == "yes") & verdicts["available"]).sum() == 3
    assert "error" not in set(ckx.lint(catalog, "MI300X")["severity"])


def test_a_timing_data_set_of_format_1_opens_whole():
    timings = ckx.read_timings(HERE / "saved/timings-1")
    assert timings["time_ms"].tolist() == [0.109292, 0.0224836, 0.005988, 0.007944]
    assert timings["gpu"].tolist() == ["MI300X", "MI300X", "MI355X", "MI355X"]
    assert timings["kind"].tolist() == ["winner", "winner", "winner", "sweep"]
    assert [ckx.parse_problem(text).flop for text in timings["problem"]] == timings["flop"].tolist()
    assert ckx.join(timings, ckx.load_catalog("2024-10"))["tile"].notna().all()


def test_a_timing_data_set_of_format_2_opens_whole():
    earlier, timings = (ckx.read_timings(HERE / f"saved/timings-{each}") for each in (1, 2))
    same = [name for name in timings if not name.startswith("rival")]
    pd.testing.assert_frame_equal(timings[same], earlier[same], check_categorical=False)
    assert earlier["rival_ms"].isna().all()
    assert timings["rival_ms"].dropna().tolist() == [0.033287, 0.0094376]


if __name__ == "__main__":
    print(*dict.fromkeys(public_lines()), sep="\n")
