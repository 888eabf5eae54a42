"""CK's `instance_string()`, written and read: the class and its arguments in the short spelling.

CK has one for most grouped convolutions, with the oddities below. Any other class gets the plain
list of its arguments.
"""

from dataclasses import replace
from functools import lru_cache

from ck_explorer.cpp.errors import CppError
from ck_explorer.io.errors import quoted, unknown
from ck_explorer.reflect.instance import Instance, class_of
from ck_explorer.reflect.kernel_class import BOOL, INT, Formula, KernelClass, Parameter
from ck_explorer.reflect.paste.declarations import PRINTED_NAMES, read_argument
from ck_explorer.reflect.paste.rows import ParsedRow
from ck_explorer.reflect.spelling import SCALARS, Arg, Open, compose, decompose, elements, text_of

_GROUPED = "DeviceGroupedConv"
_BACKWARD_DATA = f"{_GROUPED}BwdData"
_PREFETCH, _LOOP = "NumGemmKPrefetchStage", "LoopSched"
_FIRST_ENTRY = "CShuffleBlockTransferScalarPerVector"


def printed_name(template: str) -> str:
    """Return a class's name as its instance string has it."""
    return template.removesuffix("_v1") if template.startswith(_BACKWARD_DATA) else template


@lru_cache(maxsize=256)
def printed_fields(kernel_class: KernelClass) -> tuple[str, ...]:
    """List the parameters that the string shows, in its order. One can come twice."""
    names = [name for name in kernel_class.names if not name.startswith("Unnamed")]
    if kernel_class.name.startswith(_BACKWARD_DATA):
        names = [name for name in names if name != "CShuffleDataType"]
        if _PREFETCH in names and _LOOP in names and "Wmma" in kernel_class.name:
            names.remove(_PREFETCH)
            names.insert(names.index(_LOOP) + 1, _PREFETCH)
        elif _PREFETCH in names and _LOOP in names:
            names.insert(names.index(_LOOP), _PREFETCH)
    return tuple(names)


def printed_value(template: str, name: str, value: Arg) -> str:
    """Spell one argument as the string does."""
    if isinstance(value, Open) or not template.startswith(_GROUPED):
        return text_of(value)
    if "BlockLds" in name:
        return text_of(bool(value))
    if name.startswith("DoPadGemm") or (name == "DirectLoad" and "BwdWeight" in template):
        return str(int(value))
    if "ElementwiseOp" in name:
        operation = decompose(str(value))[0]
        return PRINTED_NAMES.get(operation, operation)
    if name == _FIRST_ENTRY and template.startswith(_BACKWARD_DATA):
        return text_of(next(iter(elements(value)), value))
    return text_of(value)


def write_instance_string(instance: Instance) -> str:
    template, params = instance.template, instance.params
    fields = (printed_value(template, n, params[n]) for n in printed_fields(class_of(instance)))
    return f"{printed_name(template)}<{','.join(fields)}>"


def read_instance_string(kernel_class: KernelClass, row: ParsedRow) -> Instance:
    """Read a string. What it leaves out has its default, or else is open."""
    names = printed_fields(kernel_class)
    parameters = dict(zip(kernel_class.names, kernel_class.parameters, strict=True))
    params: dict[str, Arg] = {}
    for name, node, start in zip(names, row.arguments, row.starts, strict=True):
        if name == _FIRST_ENTRY and kernel_class.name.startswith(_BACKWARD_DATA):
            width = read_argument(kernel_class, parameters["BlockSize"], node, start)
            value: Arg = compose("Seq", (width,))
        else:
            value = read_argument(kernel_class, parameters[name], node, start)
        if isinstance(value, Open):
            value = _unknown_word(kernel_class, parameters[name], value, start)
        if params.setdefault(name, value) != value:
            raise CppError(f"expected {params[name]}, since this field repeats {name}", start)
    for name, parameter in parameters.items():
        if name not in params:
            default = kernel_class.default(parameter, params)
            params[name] = Open(name) if default is None else default
    return Instance(kernel_class, tuple(params[name] for name in parameters))


def _unknown_word(kernel_class: KernelClass, parameter: Parameter, word: Open, start: int) -> str:
    """Refuse an unknown word, unless it is an operation: CK keeps adding those."""
    name, vocabulary = parameter.name, kernel_class.vocabulary
    if "ElementwiseOp" in name and word.isidentifier():
        return str(word)
    if parameter.type in vocabulary.enums:
        reason = str(unknown(name, str(word), vocabulary.enums[parameter.type]))
    elif name.endswith("Layout"):
        layouts = (short for short, whole in vocabulary.words.items() if "tensor_layout" in whole)
        reason = str(unknown(name, str(word), layouts))
    elif "Type" in name:
        reason = str(unknown(name, str(word), SCALARS.values()))
    else:
        wanted = {INT: "a whole number", BOOL: "true or false"}.get(parameter.type, "a sequence")
        reason = f"expected {wanted} for {name}, found {quoted(str(word))}"
    raise CppError(reason, start)


def _added(name: str, default: int) -> Parameter:
    kind = BOOL if isinstance(default, bool) else INT
    return Parameter(name, kind, text_of(default), Formula((default,)))


_DIRECT_LOAD, _MERGE = _added("DirectLoad", False), _added("NumGroupsToMerge", 1)
#: Parameters that CK added after the newest bundled catalogue, in the order in which they came,
#: each with the parameter that it went in front of.
_ADDED: dict[str, tuple[tuple[Parameter, str | None], ...]] = {
    "DeviceGroupedConvFwdMultipleABD_Xdl_CShuffle_V3": ((_DIRECT_LOAD, None), (_MERGE, None)),
    "DeviceGroupedConvFwdMultipleABD_Wmma_CShuffle_V3": (
        (_added("UseThreadTileTransfer", True), "AComputeDataType"),
    ),
    "DeviceGroupedConvBwdWeight_Xdl_CShuffleV3": ((_DIRECT_LOAD, None), (_MERGE, None)),
}


@lru_cache(maxsize=64)
def later_versions(kernel_class: KernelClass) -> tuple[KernelClass, ...]:
    """Return the class as it stood after each addition that it lacks."""
    versions = []
    for parameter, before in _ADDED.get(kernel_class.name, ()):
        names, parameters = kernel_class.names, kernel_class.parameters
        if parameter.name not in names:
            at = names.index(before) if before in names else len(names)
            parameters = (*parameters[:at], parameter, *parameters[at:])
            kernel_class = replace(kernel_class, parameters=parameters)
            versions.append(kernel_class)
    return tuple(versions)
