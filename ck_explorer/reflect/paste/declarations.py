"""An instance as a C++ declaration, read and written with no checkout."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.syntax import Call, Literal, Name, Node, Operation
from ck_explorer.io.errors import InputError, quoted
from ck_explorer.reflect.instance import Instance, class_of, converted
from ck_explorer.reflect.kernel_class import BOOL, INT, TYPE, KernelClass, Parameter
from ck_explorer.reflect.paste.rows import OPEN, ParsedRow
from ck_explorer.reflect.spelling import Arg, Open, compose, decompose, elements, text_of

_INDENT = "    "
_WORD = re.compile(r"\w+")
_SEQUENCE = re.compile(r"Lengths|Order$|ClusterSize_M_N$|ThreadCluster[MN]1Xs$|VectorSeq$")
_MEMORY_OPERATIONS = "ck::InMemoryDataOperationEnum"
#: Structs whose `name` member is not their own name.
PRINTED_NAMES = {"Silu": "SiLU"}
_STRUCTS = {printed: struct for struct, printed in PRINTED_NAMES.items()}


def read_declaration(kernel_class: KernelClass, row: ParsedRow) -> Instance:
    """Read a row as an instance of this class, with defaults for the arguments it leaves out."""
    parameters, count = kernel_class.parameters, len(row.arguments)
    params: dict[str, Arg] = {}
    for parameter, node, start in zip(parameters, row.arguments, row.starts, strict=False):
        params[parameter.name] = read_argument(kernel_class, parameter, node, start)
    if count > len(parameters):
        raise CppError(
            f"expected '>', since {row.name} has {len(parameters)} parameters, "
            f"but found {count} arguments",
            row.starts[len(parameters)],
        )
    for parameter in parameters[count:]:
        if parameter.default is None:
            needed = sum(p.default is None for p in parameters)
            raise CppError(
                f"expected {parameter.name}, since {row.name} needs {needed} arguments "
                f"and {count} are given",
                row.end,
            )
        value = kernel_class.default(parameter, params)
        params[parameter.name] = Open(parameter.name) if value is None else value
    return Instance(kernel_class, tuple(params.values()))


def read_argument(kernel_class: KernelClass, parameter: Parameter, node: Node, start: int) -> Arg:
    """Evaluate one argument, and check that it is of its parameter's kind."""
    try:
        value = converted(kernel_class, parameter, _read(kernel_class, node, start))
        if parameter.type == TYPE and not isinstance(value, Open):
            _expect_kind(kernel_class, parameter, str(value))
    except InputError as error:
        number = kernel_class.names.index(parameter.name) + 1
        raise CppError(f"argument {number} does not fit. {error}", start) from None
    except CppError as error:
        raise CppError(error.reason, start if error.position is None else error.position) from None
    return value


def _expect_kind(kernel_class: KernelClass, parameter: Parameter, value: str) -> None:
    """Check a type. An argument that is left out shifts the others, which shows here first."""
    name, entries = decompose(value)
    vocabulary = kernel_class.vocabulary
    is_layout = "::tensor_layout::" in vocabulary.words.get(name, "")
    is_operation = "::element_wise::" in vocabulary.words.get(name, "")
    is_type = name in vocabulary.words or not any(name in e for e in vocabulary.enums.values())
    if _SEQUENCE.search(parameter.name):
        wanted = "a sequence of whole numbers, like S<4, 64, 1>"
        fits = name == "Seq" and entries is not None and all(isinstance(e, int) for e in entries)
    elif parameter.name.endswith(("Layout", "layout")):
        wanted, fits = "a layout", is_layout or name == "Tuple"
    elif parameter.name.endswith("DataType"):
        wanted, fits = "a data type", is_type and not (is_layout or is_operation or name == "Seq")
    else:
        wanted, fits = "a type", is_type and not is_layout
    if not fits:
        raise InputError(f"{parameter.name} must be {wanted}, not {quoted(value)}.")


def _read(kernel_class: KernelClass, node: Node, start: int) -> Arg:
    vocabulary = kernel_class.vocabulary
    if isinstance(node, Operation):
        return _calculated(kernel_class, node, start)
    head = node.target if isinstance(node, Call) else node
    if not isinstance(head, Name):
        return vocabulary.read(node)
    inside = node.arguments if isinstance(node, Call) else head.arguments
    if head.word in kernel_class.inner and inside:
        row = ParsedRow(head.word, inside, start, (start,) * len(inside), start)
        return compose(head.word, read_declaration(kernel_class.inner[head.word], row).args)
    if head.word == "make_default_loop_scheduler":
        return "Default"
    word = Name(None, _STRUCTS.get(head.word, head.word))
    meaning = Open(head.word) if head.qualifier is OPEN else vocabulary.read(word)
    if inside is None:
        return meaning
    values = tuple(_read(kernel_class, argument, start) for argument in inside)
    for enum, enumerators in vocabulary.enums.items():
        if enum.endswith(f"::{head.word}") and len(values) == 1:
            # A compiler prints an enumerator as a cast of its number.
            by_number: dict[Arg, str] = dict(enumerate(enumerators))
            return by_number.get(values[0], text_of(values[0]))
    text = compose(str(meaning), values)
    return Open(text) if any(isinstance(part, Open) for part in (meaning, *values)) else text


def _calculated(kernel_class: KernelClass, node: Operation, start: int) -> Arg:
    values = [_read(kernel_class, operand, start) for operand in node.operands]
    if node.operator == "pointer":
        return f"{values[0]}*"
    if node.operator == "?" and isinstance(values[0], int):
        return values[1 if values[0] else 2]
    if any(isinstance(value, Open) for value in values):
        return _open_expression(node, values)
    if not all(isinstance(value, int) for value in values):
        raise CppError("expected a type, a whole number or an enumerator")
    return kernel_class.vocabulary.read(Operation(node.operator, tuple(map(Literal, values))))


def _open_expression(node: Operation, values: list[Arg]) -> Open:
    parts = [f"({value})" if " " in str(value) else text_of(value) for value in values]
    if node.operator == "?":
        return Open("{} ? {} : {}".format(*parts))
    if node.operator.isidentifier():
        return Open(f"{node.operator}({','.join(parts)})")
    sign = node.operator.removeprefix("unary")
    return Open(sign + parts[0] if len(parts) == 1 else f" {sign} ".join(parts))


def write_declarations(instances: Sequence[Instance]) -> str:
    """Write C++ with the includes and one `using` for each instance, named after its id."""
    headers = dict.fromkeys(header for instance in instances for header in _headers(instance))
    includes = "\n".join(f'#include "{header.removeprefix("include/")}"' for header in headers)
    return "\n\n".join([includes, *map(_using, dict.fromkeys(instances))]) + "\n"


def _headers(instance: Instance) -> Iterator[str]:
    kernel_class = class_of(instance)
    vocabulary = kernel_class.vocabulary
    if kernel_class.header:
        yield kernel_class.header
    for parameter, value in zip(kernel_class.parameters, instance.args, strict=True):
        for word in _WORD.findall(str(value)) if parameter.type == TYPE else ():
            qualified = _words(kernel_class, parameter, word).get(word)
            if header := vocabulary.headers.get(qualified or vocabulary.words.get(word, "")):
                yield header


def _using(instance: Instance) -> str:
    head = f"using Kernel_{instance.id} = {_type(instance, _INDENT)};"
    # Each open name becomes a parameter of an alias template.
    opened = [(p, v) for p, v in _pairs(instance) if isinstance(v, Open)]
    if not opened:
        return head
    kinds = {INT: "ck::index_t"}
    declared: dict[str, str] = {}
    for parameter, value in sorted(opened, key=lambda pair: not pair[1].isidentifier()):
        is_number = value.startswith("Seq(") or " " in value
        for word in re.findall(r"\b[A-Za-z_]\w*\b(?!\()", value):
            if word == value or _is_free(class_of(instance), word):
                kind = INT if is_number else parameter.type
                declared.setdefault(word, f"{kinds.get(kind, kind)} {word}")
    return f"template <{', '.join(declared.values())}>\n{head}" if declared else head


def _is_free(kernel_class: KernelClass, word: str) -> bool:
    """Tell whether a name is the user's own, and not one that CK defines."""
    return word not in (*kernel_class.vocabulary.types, "EmptyTuple", "true", "false")


def _pairs(instance: Instance) -> Iterable[tuple[Parameter, Arg]]:
    return zip(class_of(instance).parameters, instance.args, strict=True)


def _type(instance: Instance, indent: str) -> str:
    kernel_class = class_of(instance)
    lines = []
    for number, (parameter, value) in enumerate(_pairs(instance), 1):
        if wrapped := kernel_class.wrapped(value):
            text = _type(Instance(*wrapped), indent + _INDENT)
        else:
            text = _argument(kernel_class, parameter, value)
        comma = "," if number < len(instance.args) else ""
        lines.append(f"{indent}/* {parameter.name} */ {text}{comma}")
    return f"{kernel_class.qualified}<\n" + "\n".join(lines) + ">"


def _argument(kernel_class: KernelClass, parameter: Parameter, value: Arg) -> str:
    if parameter.type in (INT, BOOL) or (isinstance(value, Open) and parameter.type != TYPE):
        return text_of(value)
    if parameter.type != TYPE:
        return f"{parameter.type}::{value}"
    name, inside = decompose(str(value))
    if name == "InMemoryDataOperationEnumSequence":
        entries = ", ".join(f"{_MEMORY_OPERATIONS}::{entry}" for entry in inside or ())
        return f"ck::{name}<{entries}>"
    if isinstance(value, Open) and inside is None:
        return value
    return _qualified(kernel_class, parameter, str(value))


def _qualified(kernel_class: KernelClass, parameter: Parameter, value: str) -> str:
    qualify = kernel_class.vocabulary.qualify
    if decompose(value)[0] == "Tuple" and "*" in value:
        entries = (_qualified(kernel_class, parameter, str(entry)) for entry in elements(value))
        return f"ck::Tuple<{', '.join(entries)}>"
    plain = value.rstrip("*")
    return qualify(plain, _words(kernel_class, parameter, plain)) + value[len(plain) :]


def _words(kernel_class: KernelClass, parameter: Parameter, value: str) -> Mapping[str, str]:
    """Choose what a name means here: `Max` is a reduction, or an element-wise operation."""
    operation = f"ck::tensor_operation::element_wise::{value}"
    if "ElementwiseOp" in parameter.name and operation in kernel_class.vocabulary.headers:
        return {value: operation}
    return parameter.words
