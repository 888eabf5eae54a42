"""CK's compile-time containers and loops, which are built in for speed."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from types import MappingProxyType
from typing import ClassVar, TypeVar

from ck_explorer.cpp import arithmetic
from ck_explorer.cpp.interpreter import library
from ck_explorer.cpp.interpreter.containers import (
    ArrayType,
    Tuple,
    TupleType,
    checked,
    make_tuple,
)
from ck_explorer.cpp.interpreter.library import TypeTrait
from ck_explorer.cpp.interpreter.scalars import BOOL, INT, Constant, constant_type
from ck_explorer.cpp.interpreter.values import (
    Methods,
    SubstitutionError,
    Template,
    Type,
    Value,
    Values,
    checked_length,
    class_template,
    expect,
)

_SEQUENCE = "ck::Sequence"
_T = TypeVar("_T")


class Sequence(tuple[int, ...]):
    """An object of `Sequence<...>`."""

    def __call__(self, index: int) -> int:
        number = self[checked(self, index)]
        return Constant(number) if isinstance(index, Constant) else number

    @property
    def type(self) -> "_SequenceType":
        return _sequence_type(_SEQUENCE, *self)

    METHODS: ClassVar[Methods] = MappingProxyType(
        {
            "Size": len,
            "GetSize": len,
            "At": __call__,
            "Front": lambda numbers: numbers(Constant(0)),
            "Back": lambda numbers: numbers(Constant(len(numbers) - 1)),
            "Reverse": lambda numbers: Sequence(numbers[::-1]),
        }
    )


class _SequenceType(Type):
    def __init__(self, name: str, *numbers: int) -> None:
        self._object = Sequence(map(arithmetic.INT.wrap, numbers))
        super().__init__(name, tuple(self._object), 1)

    def construct(self, arguments: Values) -> Sequence:
        return self._object

    def member(self, word: str) -> Value:
        return self if word in ("type", "Type") else super().member(word)


_sequence_type = lru_cache(maxsize=1 << 12)(_SequenceType)


def _numbers(first: int, stop: int, step: int = 1) -> list[Constant]:
    numbers = range(first, stop, step)
    checked_length(len(numbers))
    return list(map(Constant, numbers))


def _static_for(first: int, stop: int, step: int) -> Type:
    def loop(body: Callable[[Constant], Value]) -> None:
        for number in _numbers(first, stop, step):
            body(number)

    return library.Functor(loop).type


def items(container: Iterable[_T]) -> tuple[_T | Constant, ...]:
    """List a container's elements, as indexing by a `Number` gives them."""
    if type(container) is Sequence:
        return tuple(map(Constant, container))
    return tuple(container)


def _container_reduce(
    container: Iterable[Value],
    combine: Callable[[Value, Value], Value],
    start: Value,
    first: int = 0,
    stop: int | None = None,
    step: int = 1,
) -> Value:
    total = start
    for value in items(container)[first:stop:step]:
        total = combine(value, total)
    return total


def _concatenate(*containers: Iterable[int]) -> Sequence | Tuple:
    whole = [each for container in containers for each in container]
    checked_length(len(whole))
    return Sequence(whole) if type(containers[0]) is Sequence else make_tuple(*whole)


def _is_detected(test: Template, *given: Value) -> Type:
    try:
        expect(test.instantiate(given), Type).resolved()
    except SubstitutionError:
        return constant_type(BOOL, False)
    return constant_type(BOOL, True)


def _is_tuple(kind: Type) -> Type:
    if not isinstance(kind.resolved(), TupleType):
        raise SubstitutionError(f"{kind.name} is no tuple")
    return BOOL


def _merged(*kinds: Type) -> Type:
    return _concatenate(*(expect(kind.construct(()), Sequence) for kind in kinds)).type


def builtins() -> dict[str, Value]:
    """Return the built-ins by their qualified names."""
    arrays = class_template("ck::Array", ArrayType)
    indices = Template(lambda length: arrays.instantiate((INT, length)))

    def make_multi_index(*values: Value) -> Value:
        return expect(indices.instantiate((len(values),)), Type).construct(values)

    names: dict[str, Value] = {
        "Sequence": class_template(_SEQUENCE, _sequence_type),
        "Tuple": class_template("tuple", TupleType),
        **dict.fromkeys(("Array", "StaticallyIndexedArray"), arrays),
        "MultiIndex": indices,
        "make_multi_index": make_multi_index,
        "static_for": Template(_static_for),
        "generate_tuple": lambda make, count: make_tuple(*map(make, _numbers(0, count))),
        "generate_sequence_v2": lambda make, count: Sequence(
            map(int, map(make, _numbers(0, count)))
        ),
        "sequence_to_tuple_of_number": lambda numbers: Tuple(items(numbers)),
        "container_reduce": _container_reduce,
        **dict.fromkeys(("container_concat", "concat_tuple", "merge_sequences"), _concatenate),
        "unpack": lambda function, container: function(*items(container)),
        "arithmetic_sequence_gen": Template(
            lambda *bounds: TypeTrait(Sequence(_numbers(*bounds)).type)
        ),
        "uniform_sequence_gen": Template(
            lambda count, number: TypeTrait(Sequence([number] * checked_length(count)).type)
        ),
        "sequence_merge": Template(lambda *kinds: TypeTrait(_merged(*kinds))),
        "sequence_merge_t": Template(_merged),
        "conditional_expr": library.function_template(lambda test, a, b: a if test else b),
        "type_convert": library.function_template(lambda kind, value: kind.convert(value)),
        "is_detected": Template(_is_detected),
        "is_tuple": Template(_is_tuple),
    }
    return library.traits("ck") | {f"ck::{name}": value for name, value in names.items()}
