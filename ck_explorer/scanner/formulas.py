"""Evaluated C++ as plain data: the short spellings of types, and formulas."""

from ck_explorer.cpp.errors import CppError, LimitError
from ck_explorer.cpp.evaluator.standard import CONSTANT
from ck_explorer.cpp.evaluator.symbols import attempt
from ck_explorer.cpp.evaluator.values import EnumValue, Symbol, Type, Value, force
from ck_explorer.reflect.kernel_class import BOOL, INT, TYPE, Formula, Step
from ck_explorer.reflect.spelling import Arg, compose, short_name

_LONGEST_SPELLING = 20_000


class Spellings(dict[Value, Arg]):
    """The short spelling of each type and enumerator. A number is no key, since `True == 1`."""

    def __init__(self) -> None:
        super().__init__()
        #: The enumerators of each enum that a parameter has for its type.
        self.enums: dict[str, tuple[str, ...]] = {}

    def __missing__(self, value: Value) -> Arg:
        if isinstance(value, int):
            return int(
                value
            )  # It has another C++ type than `int`, which a catalogue does not keep.
        if isinstance(value, EnumValue):
            text = value.name
        elif type(value) is not Type:  # A tensor descriptor has no spelling.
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
        """Spell a list of template arguments."""
        return tuple([v if type(v) is int or type(v) is bool else self[v] for v in values])

    def kind(self, parameter_type: Value) -> str:
        """Give `Parameter.type`, from the evaluated type of a template parameter."""
        if parameter_type is None:
            return TYPE
        # A type that depends on other parameters is an `enable_if` of bool.
        if not isinstance(parameter_type, Type) or parameter_type.name == "bool":
            return BOOL
        if not parameter_type.declaration:
            return INT
        self.enums[parameter_type.name] = parameter_type.declaration.enumerators
        return parameter_type.name

    def formula(self, result: Value) -> Formula:
        """Flatten a value to the steps of a formula. A part that is used twice is one step."""
        steps: list[Step] = []
        positions: dict[tuple[type, Value], int] = {}

        def add(value: Value) -> int:
            value = force(value)
            if isinstance(value, Type) and value.name == CONSTANT and value.arguments:
                return add(value.arguments[-1])
            if isinstance(value, int) and not isinstance(value, bool):
                value = int(value)
            key = type(value), value
            if key not in positions:
                steps.append(step_of(value))
                positions[key] = len(steps) - 1
            return positions[key]

        def step_of(value: Value) -> Step:
            if isinstance(value, int | str):
                return value
            if isinstance(value, Symbol):
                if value.operator in ("parameter", "hole", "holes"):
                    return "parameter", *value.operands
                return value.operator, *map(add, value.operands)
            spelled = attempt(self.__getitem__, value)
            if not isinstance(spelled, Symbol):
                return spelled
            parts = _template_parts(value)
            return ("template", *map(add, parts)) if parts else ("unknown",)

        add(result)
        return Formula(tuple(steps))


def _template_parts(value: Value) -> tuple[Value, ...]:
    """Split a type that holds a symbol, such as `Tuple<ADataType>`, into name and arguments."""
    if isinstance(value, Type) and value.name.startswith("ck::") and value.arguments:
        return short_name(value.name), *value.arguments
    return ()
