"""Evaluating device code on symbols: one formula for all arguments and all architectures."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial, reduce

from ck_explorer.cpp.declarations import Declaration
from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.evaluator.expressions import Evaluator
from ck_explorer.cpp.evaluator.standard import CONSTANT
from ck_explorer.cpp.evaluator.symbols import (
    UNKNOWN,
    Symbol,
    apply,
    attempt,
    choose,
    each,
    is_choice,
    symbol,
)
from ck_explorer.cpp.evaluator.values import Frame, Lazy, Template, Type, Value, force
from ck_explorer.cpp.syntax import Binding, Block, Call, Name, Node, Operation
from ck_explorer.reflect.kernel_class import ARCH
from ck_explorer.scanner.device_pass import Archs, DevicePass

#: What is built in here restates these.
DESCRIPTOR_HEADERS = tuple(
    f"include/ck/tensor_description/tensor_descriptor{end}.hpp" for end in ("", "_helper")
)
_DESCRIPTOR = "tensor descriptor"
_TRANSFORMS = "pass_through merge unmerge xor xor_with_modulo freeze pad right_pad embed slice"
_ASSIGNMENTS = ("=", "+=", "-=", "*=", "/=")
_TESTS = ("==", "!=", "<", ">", "<=", ">=", "unary!")


def _among(archs: Archs) -> Symbol:
    return symbol("among", symbol("parameter", ARCH), " ".join(archs))


def on_archs(options: dict[Archs, Value]) -> Value:
    """The choice among values by the architecture."""
    if len(set(options.values())) == 1:
        return next(iter(options.values()))
    result = UNKNOWN
    for archs, value in options.items():
        result = choose(_among(archs), value, result)
    return result


class DeviceEvaluator(Evaluator):
    """An evaluator that, within `device_code`, reads declarations as each GPU does.

    It is also stricter there. A wrong number is worse than none, so what the plain evaluator would
    pass over or guess, such as a statement's side effect or an overload, is an error.
    """

    def __init__(self) -> None:
        super().__init__()
        self._device: DevicePass | None = None
        self._results: dict[tuple[Value, ...], Value] = {}
        self._copies: dict[Type, Type] = {}
        #: While this is set, the type that a function returns is unknown.
        self.shallow = False
        self._cast = Template(lambda _: lambda value: value)
        self.members.append(_descriptor_member)
        self.scopes.define(
            {
                "static_cast": self._cast,
                "ck::make_naive_tensor_descriptor": _strided,
                "ck::make_naive_tensor_descriptor_packed": lambda lengths: _aligned(lengths, 1),
                "ck::make_naive_tensor_descriptor_aligned": _aligned,
                "ck::transform_tensor_descriptor": lambda old, *_: each(old, _transformed),
                **{f"ck::make_{name}_transform": _unknown for name in _TRANSFORMS.split()},
                "ck::make_merge_transform_v3_division_mod": _unknown,
            }
        )

    @contextmanager
    def device_code(self, device: DevicePass) -> Iterator[None]:
        self._device, self.symbolic, self.steps = device, True, 0
        try:
            yield
        finally:
            self._device, self.symbolic, self.shallow = None, False, False
            self._results.clear()
            self._copies.clear()

    def resolve(
        self, found: Value, given: tuple[Value, ...] | None, outer: Frame | None = None
    ) -> Value:
        device = self._device
        if device and found is self._cast and given == (self.intern("bool"),):
            return as_bool
        if device is None or type(found) is not list:
            return super().resolve(found, given, outer)
        if given and found[0].qualified == "ck::uniform_sequence_gen":
            # CK halves the length until it is 1, which a symbol never is.
            return Type(CONSTANT, (symbol("repeated", *given),))
        if not any(map(device.differs, found)):
            return super().resolve(found, given, outer)
        if found[0].kind in ("class", "enum"):
            return UNKNOWN
        # A copy of the frame, since a constant's value is kept in it and would serve every GPU.
        plain = super().resolve
        return on_archs(
            {
                archs: attempt(plain, variant, given, outer and _copy(outer))
                if variant
                else UNKNOWN
                for archs, variant in device.variants(found).items()
            }
        )

    def member(self, owner: Value, word: str, given: tuple[Value, ...] | None = None) -> Value:
        if self._device and type(owner) is Type and owner.declaration:
            # A class keeps the values of its members, and the host's are not the GPU's.
            if owner not in self._copies:
                self._copies[owner] = replace(owner, bodies=None)
            owner = self._copies[owner]
        return super().member(owner, word, given)

    def specializations(
        self, primary: Declaration, values: tuple[Value, ...], outer: Frame | None
    ) -> list[tuple[Value, Frame]]:
        found = super().specializations(primary, values, outer)
        if self._device is None:
            return found
        if self._device.specializes(primary):
            raise CppError(f"'{primary.name}' has specializations that only some GPUs see")
        options = []
        for test, frame in found:
            if not self._device.differs(frame.declaration):
                options.append((test, frame))
                continue
            for archs, variant in self._device.variants([frame.declaration]).items():
                if len(variant) != 1 or primary.kind == "class":
                    raise CppError(f"the specializations of '{primary.name}' depend on the GPU")
                on_gpu = choose(test, _among(archs), False)
                options.append((on_gpu, Frame(variant[0], dict(frame.names), frame.outer)))
        return options

    def call(
        self,
        overloads: list[Declaration],
        given: tuple[Value, ...] | None,
        outer: Frame | None,
        *arguments: Value,
    ) -> Value:
        if self._device is None:
            return super().call(overloads, given, outer, *arguments)
        key = overloads[0], given, outer, arguments
        if key not in self._results:
            if sum(_takes(overload, len(arguments)) for overload in overloads) > 1:
                raise CppError(f"only types tell the overloads of '{overloads[0].name}' apart")
            self._results[key] = super().call(overloads, given, outer, *arguments)
        return self._results[key]

    def bind(self, template: Declaration, values: tuple[Value, ...]) -> dict[str, Value]:
        names = super().bind(template, values)
        for parameter in template.parsed.template or () if self._device else ():
            if _is_bool(parameter.type) and parameter.name in names and not parameter.pack:
                names[parameter.name] = Lazy(cache(partial(as_bool, names[parameter.name])))
        return names

    def enter(self, frame: Frame, arguments: tuple[Value, ...]) -> Value:
        if self._device is None:
            return super().enter(frame, arguments)
        parsed = frame.declaration.parsed
        if any(_is_alias(parameter.specifiers) for parameter in parsed.parameters):
            raise CppError(f"'{frame.declaration.name}' can change its argument")
        pairs = zip(parsed.parameters, arguments, strict=False)
        converted = tuple(_converted(parameter.type, value) for parameter, value in pairs)
        return _converted(parsed.type, super().enter(frame, converted))

    def only_if(self, condition: Value, closure: Value, *arguments: Value) -> None:
        if self._device:
            raise CppError("the length of a static_for depends on the arguments")
        super().only_if(condition, closure, *arguments)

    def construct(self, kind: Value, arguments: tuple[Value, ...]) -> Value:
        value = super().construct(kind, arguments)
        return (
            as_bool(value) if self._device and arguments and kind is self.intern("bool") else value
        )

    def _defaults(
        self, template: Declaration, given: tuple[Value, ...], outer: Frame | None
    ) -> list[Value]:
        # An outer frame keeps the host's values from being recalled.
        own = outer or (Frame(template, {}) if self._device else None)
        return super()._defaults(template, given, own)

    def _definition(
        self, declaration: Declaration, given: tuple[Value, ...] | None, outer: Frame | None
    ) -> Value:
        value = super()._definition(declaration, given, outer)
        return _converted(declaration.parsed.type, value) if self._device else value

    def _initial(self, binding: Binding, frame: Frame) -> Value:
        if self._device and _is_alias(binding.specifiers):
            return UNKNOWN
        value = super()._initial(binding, frame)
        return _converted(binding.type, value) if self._device else value

    def _run(self, block: Block, frame: Frame) -> None:
        if self._device is None:
            super()._run(block, frame)
            return
        hidden = {s.name: frame.names.get(s.name) for s in block if isinstance(s, Binding)}
        super()._run(block, frame)
        frame.names.update(hidden)

    def _effect(self, node: Node, frame: Frame) -> None:
        if self._device is None:
            super()._effect(node, frame)
        elif isinstance(node, Operation) and node.operator in _ASSIGNMENTS:
            target, right = node.operands
            if not isinstance(target, Name) or not _is_number(frame.names.get(target.word)):
                raise CppError("this assignment is not evaluated")
            sign = node.operator[:-1]
            new = Operation(sign, node.operands) if sign else right
            frame.names[target.word] = self.tolerant(new, frame)
        elif not isinstance(node, Name):
            raise CppError("a statement's side effect is not evaluated")

    def _operation(self, node: Operation, frame: Frame) -> Value:
        if self.shallow and node.operator == "decltype" and isinstance(node.operands[0], Call):
            return UNKNOWN
        if self._device and node.operator.endswith(("++", "--", *_ASSIGNMENTS[1:])):
            raise CppError(f"'{node.operator}' is not evaluated here")
        value = super()._operation(node, frame)
        return as_bool(value) if self._device and node.operator in ("&&", "||") else value


def _takes(function: Declaration, count: int) -> bool:
    if function.body is None or function.parsed.pattern is not None:
        return False
    parameters = function.parsed.parameters
    return sum(parameter.default is None for parameter in parameters) <= count <= len(parameters)


def _is_alias(specifiers: frozenset[str]) -> bool:
    """Whether a variable can change another."""
    return "&" in specifiers and "const" not in specifiers


def _is_number(value: Value) -> bool:
    return isinstance(value, int | Symbol) and value is not UNKNOWN


def _is_bool(kind: Node | None) -> bool:
    return isinstance(kind, Name) and kind.word == "bool"


def _converted(kind: Node | None, value: Value) -> Value:
    return as_bool(value) if _is_bool(kind) and _is_number(value) else value


def _copy(frame: Frame) -> Frame:
    return Frame(frame.declaration, dict(frame.names), frame.outer)


def as_bool(value: Value) -> Value:
    """A padding of 4 that is passed on as a `bool` is a padding of 1."""
    value = force(value)
    return value if _is_test(value) else apply("!=", value, 0)


def _is_test(value: Value) -> bool:
    if not isinstance(value, Symbol):
        return isinstance(value, bool)
    return all(map(_is_test, value.operands[1:])) if is_choice(value) else value.operator in _TESTS


def _unknown(*_: Value) -> Value:
    return UNKNOWN


def _descriptor(lengths: Value, space: Value) -> Type:
    return Type(_DESCRIPTOR, (lengths, space))


def _strided(lengths: Type, strides: Type) -> Type:
    space: Value = 1
    for length, stride in zip(lengths.arguments or (), strides.arguments or (), strict=True):
        space = apply("+", space, apply("*", apply("-", length, 1), stride))
    return _descriptor(lengths.arguments, space)


def _aligned(lengths: Type, alignment: Value) -> Type:
    """Packed, but for rows that start at multiples of `alignment`."""
    *outer, last = lengths.arguments or ()
    row = last
    if alignment != 1:
        steps = apply("/", apply("-", apply("+", last, alignment), 1), alignment)
        row = apply("*", steps, alignment)
    whole = reduce(partial(apply, "*"), outer, row)
    space = whole if row is last else apply("+", apply("-", whole, row), last)
    return _descriptor(lengths.arguments, space)


def _transformed(old: Value) -> Value:
    """A transform gives other lengths to the same elements."""
    is_descriptor = isinstance(old, Type) and old.name == _DESCRIPTOR and old.arguments
    return _descriptor(None, old.arguments[1]) if is_descriptor else UNKNOWN


def _descriptor_member(owner: Value, word: str) -> Value:
    if not isinstance(owner, Type) or owner.name != _DESCRIPTOR or not owner.arguments:
        return None
    lengths, space = owner.arguments
    if word == "GetElementSpaceSize":
        return lambda: space
    return (lambda axis: lengths[axis]) if word == "GetLength" else None
