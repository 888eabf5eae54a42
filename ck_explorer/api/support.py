"""Whether instances can run a problem, and why not.

`explain_support` is the one way in. `support`, the `why` command, `%ck_why` and the explorer all
call it.
"""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import islice
from typing import cast

import pandas as pd

from ck_explorer.analysis import support_counts
from ck_explorer.analysis.why import Why, why
from ck_explorer.api.frame import ResultFrame, with_conclusion
from ck_explorer.api.inputs import (
    CatalogInput,
    ProblemInput,
    Question,
    resolve_catalog,
    resolve_gpu,
    resolve_problem,
    resolve_split_k,
)
from ck_explorer.catalog.catalog import Catalog, catalog_of_class, name_index_of, subset
from ck_explorer.catalog.edited import catalog_of, with_open_values
from ck_explorer.io.errors import InputError, quoted, unknown
from ck_explorer.io.files import PathLike
from ck_explorer.io.pasted_text import names_file, resolve_text
from ck_explorer.model.gpus import Gpu
from ck_explorer.model.problems import ConvProblem, GemmProblem, MoeProblem
from ck_explorer.reflect.instance import Instance, class_of
from ck_explorer.report.support import funnel_answer, support_answer

#: Instances, or text that means some: a name, an id, a symbol, C++, or a file that holds one.
KernelInput = Instance | Iterable[Instance] | PathLike

MOST_SWEPT_VALUES = 10_000
_CONV_SIZES = ("batch", "in_channels", "out_channels", "groups")
_SWEPT_SIZES = {
    ConvProblem: (*_CONV_SIZES, "input", "filter", "stride", "padding", "dilation"),
    GemmProblem: ("m", "n", "k"),
    MoeProblem: ("token", "model_dim", "inter_dim", "expert", "topk"),
}
#: C++ or a name, a mangled symbol, one of aiter's names, or an id. No catalogue is called so.
_KERNEL_TEXT = re.compile(r"<|^\s*(?:_Z|a\dw\d_|moe_ck2stages_|[0-9a-f]{12}\s*$)")
_CPP_SUFFIXES = (".cpp", ".hpp", ".cc", ".cxx", ".h", ".hip", ".inc", ".in", ".txt")


def support(
    catalog: CatalogInput | KernelInput | None,
    problem: ProblemInput,
    gpu: str | Gpu,
    split_k: int | None = None,
    *,
    kernel: KernelInput | None = None,
) -> ResultFrame:
    """Tell for each instance whether it can run a problem on a GPU, and why not.

    Parameters
    ----------
    catalog : Catalog, str, path, Instance, list of Instance, or None
        The instances to ask about: a catalogue, instances that may be edited, or pasted C++.
        None means the bundled catalogue that fits best.
    problem : ConvProblem, GemmProblem, MoeProblem, or text that `parse_problem` reads
    gpu : str
        A product or an architecture.
    split_k : int, optional
        By default, the one that a ckProfiler command states, or else 1. -1 leaves it to CK.
    kernel : str, path, Instance or list of Instance, optional
        Ask only about these, in the CK of `catalog`. Text is a name, an id, a symbol or C++.

    Returns
    -------
    DataFrame
        By id, with the conclusion in `.summary`. `verdict` is that of CK's `IsSupportedArgument`:
        `yes`, `no` or `unknown`. `runs` also needs a working kernel in the GPU's default build, and
        is missing where that is unknown. `status` says both in one word. `rule` and `reason` are of
        the first rule that fails, and `fix` is the least change of the problem that passes.
        docs/reference/support.md has every column.

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> stem = ckx.ConvProblem(64, 3, 64, (224, 224), (7, 7), stride=2, padding=3)
    >>> verdicts = ckx.support("rocm-6.3", stem, "MI300X")
    >>> verdicts.loc[verdicts["fix"] == "in_channels=8", "reason"].mode()[0]
    'C is 3, which is not a multiple of the A vector width 8'
    """
    found = explain_support(catalog, problem, gpu, split_k, kernel=kernel)
    return with_conclusion(found.verdicts, lambda rows: support_answer(found.with_verdicts(rows)))


def explain_support(
    catalog: CatalogInput | KernelInput | None,
    problem: ProblemInput,
    gpu: str | Gpu,
    split_k: int | None = None,
    *,
    kernel: KernelInput | None = None,
    filters: Mapping[str, object] | None = None,
) -> Why:
    """Return the answer of `support` as values. `filters` are arguments of `Catalog.filter`."""
    question, device = resolve_problem(problem, split_k), resolve_gpu(gpu)
    instances = _instances_asked_about(catalog, kernel, question)
    return why(instances, question.problem, device, question.split_k, filters)


def support_funnel(verdicts: pd.DataFrame) -> ResultFrame:
    """Count the instances that each rule removes, from all of them down to those that run.

    Parameters
    ----------
    verdicts : DataFrame
        From `support`, or some of its rows. An instance counts under the first rule that it fails.

    Returns
    -------
    DataFrame
        By rule: `removed`, `remaining` and the commonest `reason`. The last `remaining` is the
        number of instances that run.

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> catalog = ckx.load_catalog("2024-10").filter(layout="NHWGC", instruction="xdl")
    >>> stem = ckx.ConvProblem(64, 3, 64, (224, 224), (7, 7), stride=2, padding=3)
    >>> funnel = ckx.support_funnel(ckx.support(catalog, stem, "MI300X"))
    >>> funnel["remaining"].iloc[[1, -1]].tolist()
    [284, 5]
    """
    needed = support_counts.FUNNEL_COLUMNS
    if not isinstance(verdicts, pd.DataFrame) or not set(needed) <= set(verdicts.columns):
        raise InputError(
            f"verdicts must be a frame from ckx.support(), with the columns {', '.join(needed)}."
        )
    return with_conclusion(support_counts.funnel(verdicts), funnel_answer)


def support_sweep(
    catalog: CatalogInput | KernelInput | None,
    problem: ProblemInput,
    gpu: str | Gpu,
    size: str,
    values: Iterable[int],
    split_k: int | None = None,
) -> pd.DataFrame:
    """Count the instances that run a problem as one of its sizes varies.

    Parameters
    ----------
    catalog, problem, gpu, split_k
        As for `support`.
    size : str
        A field of the problem, or `split_k`.
    values : iterable of int
        At most 10,000 values of that size.

    Returns
    -------
    DataFrame
        By value. `runs` counts the instances that run, and `unknown` those that may. Where none
        runs, `rule` and `reason` are of an unknown instance, or else of the one that gets furthest.

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> catalog = ckx.load_catalog("2024-10").filter(family="gemm_universal")
    >>> skinny = ckx.GemmProblem(1, 32, 4096, "bf16", "CRR")
    >>> sweep = ckx.support_sweep(catalog, skinny, "MI300X", "m", range(1, 9))
    >>> sweep.index[sweep["runs"] == 0].tolist()
    [1, 3, 5, 7]
    """
    question, device = resolve_problem(problem, split_k), resolve_gpu(gpu)
    instances, listed = _instances_asked_about(catalog, None, question), _swept_values(values)
    sizes = (*_SWEPT_SIZES[type(question.problem)], "split_k")
    if not isinstance(size, str) or size.lower() not in sizes:
        raise unknown("size", size, sizes)
    size = size.lower()
    if size == "split_k":
        problems = [question.problem] * len(listed)
        splits = [resolve_split_k(value) for value in listed]
    else:
        problems = [replace(question.problem, **{size: value}) for value in listed]  # type: ignore[arg-type]
        splits = [question.split_k] * len(listed)
    counts = support_counts.sweep(instances, problems, splits, device)
    return counts.set_axis(pd.Index(listed, name=size, tupleize_cols=False))


def _swept_values(values: Iterable[int]) -> list[int]:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise InputError(f"values must be sizes, such as range(1, 257), not {quoted(values)}.")
    listed = list(islice(values, MOST_SWEPT_VALUES + 1))
    if not 1 <= len(listed) <= MOST_SWEPT_VALUES:
        raise InputError(f"A sweep takes from 1 to {MOST_SWEPT_VALUES:,} values.")
    return listed


def _instances_asked_about(
    catalog: CatalogInput | KernelInput | None, kernel: KernelInput | None, question: Question
) -> Catalog:
    """Return a catalogue of exactly the instances that the question is about."""
    source: CatalogInput | None = None
    if isinstance(catalog, Catalog):
        source = catalog
    elif not _means_kernels(catalog):
        source = cast("CatalogInput | None", catalog)
    elif kernel is None:
        kernel = catalog
    else:
        raise InputError("With kernel=, the first argument must be a catalogue, or None.")
    if kernel is None:
        return resolve_catalog(source, fits=question)
    if isinstance(kernel, str | os.PathLike):
        text = resolve_text(kernel)
        return _meant_by(text, resolve_catalog(source, fits=text))
    instances = _listed_instances(kernel)
    if source is None:
        source = catalog_of_class(class_of(instances[0]))
    return catalog_of(instances, resolve_catalog(source))


def _means_kernels(given: object) -> bool:
    """Tell instances, and text or files that hold some, from a catalogue's name or path."""
    if isinstance(given, os.PathLike) or (isinstance(given, str) and names_file(given)):
        return os.fspath(given).endswith(_CPP_SUFFIXES)
    if isinstance(given, str):
        return bool(_KERNEL_TEXT.search(given))
    return isinstance(given, Instance | Iterable)


def _listed_instances(given: Instance | Iterable[Instance]) -> list[Instance]:
    instances = list(given) if isinstance(given, Iterable) else [given]
    if not instances or not all(isinstance(each, Instance) for each in instances):
        raise InputError(f"Give one Instance or a list of them, not {quoted(given)}.")
    return [closed for instance in instances for closed in with_open_values(instance)]


def _meant_by(text: str, catalog: Catalog) -> Catalog:
    """Return the instances that a name, an id, a symbol or C++ means. C++ may be edited."""
    # The readers of names take as long to import as a catalogue takes to load.
    from ck_explorer.catalog.resolve import TextKind, resolve
    from ck_explorer.report.resolution import resolution_note

    resolution = resolve(text, name_index_of(catalog))
    for row in resolution.pasted:
        if not row.is_known:
            raise InputError(f"Line {row.line}: {row.name} is no kernel class of {catalog.name}.")
    if resolution.kind is TextKind.CPP and resolution.instances:
        return catalog_of(_listed_instances(resolution.instances), catalog)
    if not len(resolution.rows):
        note = resolution_note(resolution, catalog.name)
        raise InputError(f"No instance fits {quoted(text)}. {note}")
    return subset(catalog, resolution.mask)
