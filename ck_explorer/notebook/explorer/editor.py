"""Describes the editor for the browser: an edited instance's parameters, and how good it is."""

import re
from functools import lru_cache
from html import escape
from typing import Any

from ck_explorer.analysis.tile_layout import LayoutFindings, examine_layout
from ck_explorer.api.support import explain_support
from ck_explorer.description.glossary import meaning
from ck_explorer.io.wording import counted
from ck_explorer.model.gpus import Gpu
from ck_explorer.model.problems import Problem
from ck_explorer.notebook.explorer.details import verdict_line
from ck_explorer.notebook.explorer.query import QueryResult
from ck_explorer.notebook.explorer.sources import CatalogSource
from ck_explorer.notebook.explorer.state import Edit
from ck_explorer.reflect.instance import Field, Instance, class_of, fields_of
from ck_explorer.reflect.paste.declarations import write_declarations
from ck_explorer.reflect.roles import A, B, Operand
from ck_explorer.reflect.spelling import Arg, text_of
from ck_explorer.report.answer import Answer
from ck_explorer.report.layout.summary import metric_rows, pictures_html
from ck_explorer.report.table import Column, Table
from ck_explorer.rules.lint.findings import Finding, lint_instance


def _transfer_roles(operand: Operand) -> tuple[str, ...]:
    return (
        *(operand.cluster, operand.cluster_order, operand.access_order, operand.contiguous_order),
        *(operand.slice, operand.vector_dim, operand.vector, operand.lds_vector),
        operand.lds_padding,
    )


#: The editor offers the parameters that have these roles. The rest decide what a kernel computes.
_ROLES_OF_GROUP = {
    "Tile": ("block_size", "tile_m", "tile_n", "tile_k", "tile_k0", A.k1, B.k1),
    "Waves": (
        *(A.warp, B.warp, A.repeat, B.repeat, A.per_thread, B.per_thread, A.threads, B.threads),
        "k_per_thread",
    ),
    "Transfer of A": _transfer_roles(A),
    "Transfer of B": _transfer_roles(B),
    "Transfer of C": (A.shuffle, B.shuffle, "cluster_c", "vector_c", "vector_dim_c"),
    "Pipeline and specialization": (
        *("block_scheduler", "block_version", "loop_scheduler", "gridwise_version", "prefetch"),
        *("specialization", "gemm_padding", "groups_merged", "direct_load"),
    ),
}
#: A group's title says which transfer its parameters belong to, so their labels need not.
_TRANSFER_PREFIX = re.compile(r"^\w*?BlockTransfer")
_BARE_SEQUENCE = re.compile(r"\(?\s*\d+(?:\s*[,x ]\s*\d+)*\s*\)?")


def _arguments(instance: Instance) -> dict[str, Field]:
    """Return the fields by name. As in `Instance.replace`, a wrapped GEMM's come second."""
    fields: dict[str, Field] = {}
    for field in fields_of(instance):
        fields.setdefault(field.name, field)
    return fields


def changed_parameters(edit: Edit) -> dict[str, Arg]:
    """Return the arguments with which `replace` turns the original into the variant."""
    before = _arguments(edit.original)
    changed = {}
    for name, field in _arguments(edit.variant).items():
        if field.value != before[name].value:
            changed[name] = str(field.value) if isinstance(field.value, str) else field.value
    return changed


def typed_argument(instance: Instance, name: str, text: str) -> object:
    """Read a parameter's box. A sequence may be typed as its bare numbers, such as "4, 64, 1"."""
    field = _arguments(instance).get(name)
    if field and str(field.value).startswith("Seq(") and _BARE_SEQUENCE.fullmatch(text.strip()):
        return tuple(int(number) for number in re.findall(r"\d{1,12}", text))
    return text


def _choices(instance: Instance, field: Field) -> list[str] | None:
    """List the values of an enumeration or a flag. Other parameters are typed."""
    if isinstance(field.value, bool):
        return ["false", "true"]
    kernel_class = class_of(instance)
    for parameter in kernel_class.parameters:
        if parameter.name == field.name and parameter.type in kernel_class.vocabulary.enums:
            return list(kernel_class.vocabulary.enums[parameter.type])
    return None


def _parameter_groups(edit: Edit) -> list[dict[str, Any]]:
    original = _arguments(edit.original)
    groups = []
    for title, roles in _ROLES_OF_GROUP.items():
        parameters = [
            {
                "name": name,
                "label": _TRANSFER_PREFIX.sub("", name),
                "value": text_of(field.value),
                "original": text_of(original[name].value),
                "choices": _choices(edit.variant, field),
                "hint": f"{name}: {meaning(field)}".replace("`", ""),
            }
            for name, field in _arguments(edit.variant).items()
            if set(field.roles) & set(roles)
        ]
        if parameters:
            groups.append({"title": title, "parameters": parameters})
    return groups


def findings_of(result: QueryResult, instance: Instance) -> list[Finding]:
    return lint_instance(instance, result.device.arch) if result.device else []


def _lint_summary(result: QueryResult, findings: list[Finding]) -> str:
    if result.device is None:
        return f"Lint does not know the GPU {result.state.gpu}. Choose another above."
    severities = [finding.severity for finding in findings]
    where = f"on {result.device.name}"
    if "error" in severities:
        return f"Lint finds {counted(severities.count('error'), 'error')} {where}."
    if "unusable" in severities:
        return f"This instance compiles, but cannot be used {where}."
    if "not_checked" in severities:
        return f"Lint could not apply all its rules {where}. Those that it applied find no error."
    return f"Lint finds no error {where}."


def _verdict(result: QueryResult, instance: Instance) -> dict[str, str] | None:
    if result.verdicts is None:
        return None
    state, problem = result.state, result.verdicts.problem
    why = explain_support(result.catalog, problem, state.gpu, state.split_k, kernel=instance)
    line = verdict_line(why.verdicts.iloc[0])
    return line | {"text": f"The problem is {result.verdicts.label}. {line['text']}"}


@lru_cache(maxsize=8)
def _examined(
    instance: Instance, gpu: Gpu, problem: Problem | None, split_k: int, source: CatalogSource
) -> LayoutFindings:
    return examine_layout(instance, gpu, problem=problem, split_k=split_k, catalog=source.catalog)


def _layout_of(result: QueryResult, instance: Instance, gpu: Gpu) -> LayoutFindings:
    """Return the layout with its metrics. The pictures and the table of metrics share it."""
    problem = result.verdicts.problem if result.verdicts else None
    return _examined(instance, gpu, problem, result.state.split_k, result.state.catalog)


def pictures_of(result: QueryResult, instance: Instance) -> str:
    """Draw how an instance moves data on the chosen GPU, as HTML."""
    if result.device is None:
        return f"<p>No layout is known for the GPU {escape(result.state.gpu)}.</p>"
    return pictures_html(_layout_of(result, instance, result.device))


def _metrics(result: QueryResult, edit: Edit) -> list[tuple[str, str, str]]:
    """List each metric's label, with its value for the original and for the variant."""
    if result.device is None:
        return []
    original, variant = (
        {row.label: row.value for row in metric_rows(_layout_of(result, instance, result.device))}
        for instance in (edit.original, edit.variant)
    )
    return [
        (label, original.get(label, ""), variant.get(label, "")) for label in original | variant
    ]


def editor_content(result: QueryResult, edit: Edit) -> dict[str, Any]:
    findings = findings_of(result, edit.variant)
    return {
        "title": f"Editing {edit.original.id}, a {edit.original.template}",
        "is_edited": edit.variant != edit.original,
        "groups": _parameter_groups(edit),
        "lint_summary": _lint_summary(result, findings),
        "findings": [
            {
                "severity": finding.severity.replace("_", " "),
                "reason": finding.reason,
                "fix": str(finding.fix or ""),
            }
            for finding in findings
        ],
        "verdict": _verdict(result, edit.variant),
        "metrics": _metrics(result, edit),
        "pictures": pictures_of(result, edit.variant),
        "cpp": write_declarations([edit.variant]),
    }


def editor_html(result: QueryResult, edit: Edit) -> str:
    """Write what the editor shows as a part of the HTML report."""
    content = editor_content(result, edit)
    notes = [f"{finding['severity']}: {finding['reason']}" for finding in content["findings"]]
    if content["verdict"]:
        notes.append("Verdict: {verdict}. {text}".format(**content["verdict"]))
    columns = [Column("Derived metric"), Column("Original", "number"), Column("Edited", "number")]
    answer = Answer(content["lint_summary"], [*notes, Table("", columns, content["metrics"])])
    return f"{answer.html()}{content['pictures']}<pre>{escape(content['cpp'])}</pre>"
