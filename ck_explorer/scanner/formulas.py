"""Evaluated C++ as plain data: the short spellings of types, and formulas."""

from ck_explorer.cpp.errors import CppError, LimitError
from ck_explorer.cpp.evaluator.standard import CONSTANT
from ck_explorer.cpp.evaluator.symbols import UNKNOWN, Symbol, attempt
from ck_explorer.cpp.evaluator.values import Enumerator, Type, Value, force
from ck_explorer.reflect.kernel_class import BOOL, INT, TYPE, Formula, Step
from ck_explorer.reflect.spelling import Arg, compose, short_name

_NUMBERS = (int, bool)
_LONGEST_SPELLING = 20_000


class Spellings(dict[Value, Arg]):
    """The short spelling of each type and enumerator. Look nothing else up: `True == 1`."""

    def __init__(self) -> None:
        super().__init__()
        #: The enumerators of each enum that a parameter has for its type.
        self.enums: dict[str, tuple[str, ...]] = {}

    def __missing__(self, value: Value) -> Arg:
        if isinstance(value, Enumerator):
            text = value.name
        elif not isinstance(value, Type):
            raise CppError("an argument is no type, number or enumerator")
        elif value.arguments is None:
            text = short_name(value.name)
        elif value.name == "*":
            text = f"{self[value.arguments[0]]}*"
        else:
            text = compose(short_name(value.name), self.of(value.arguments))
        if len(text) > _LONGEST_SPELLING:
            raise LimitError(f"an argument is longer than {_LONGEST_SPELLING:,} characters")
        self[value] = text
        return text

    def of(self, values: tuple[Value, ...]) -> tuple[Arg, ...]:
        return tuple([value if type(value) in _NUMBERS else self[value] for value in values])

    def kind(self, parameter_type: Value) -> str:
        """`Parameter.type`, from the evaluated type of a template parameter."""
        if parameter_type is None:
            return TYPE
        # A type that depends on other parameters is an `enable_if` of bool.
        if parameter_type is UNKNOWN or parameter_type.name == "bool":
            return BOOL
        if not parameter_type.declaration:
            return INT
        self.enums[parameter_type.name] = parameter_type.declaration.enumerators
        return str(parameter_type.name)

    def formula(self, result: Value) -> Formula:
        steps: list[Step] = []
        positions: dict[Value, int] = {}

        def add(value: Value) -> int:
            value = force(value)
            if isinstance(value, Type) and value.name == CONSTANT and value.arguments:
                return add(value.arguments[-1])
            key = type(value), value
            if key not in positions:
                step: Value = value
                if isinstance(value, Symbol):
                    if value.operator in ("parameter", "hole", "holes"):
                        step = ("parameter", *value.operands)
                    else:
                        step = (value.operator, *map(add, value.operands))
                elif not isinstance(value, int | str):
                    step = attempt(self.__getitem__, value)
                    if step is UNKNOWN and (parts := _template_parts(value)):
                        step = ("template", *map(add, parts))
                positions[key] = len(steps)
                steps.append(("unknown",) if step is UNKNOWN else step)
            return positions[key]

        add(result)
        return Formula(tuple(steps))


def _template_parts(value: Value) -> tuple[Value, ...]:
    """The name and the arguments of a type such as `Tuple<ADataType>`, which holds a symbol."""
    if isinstance(value, Type) and value.name.startswith("ck::") and value.arguments:
        return short_name(value.name), *value.arguments
    return ()
