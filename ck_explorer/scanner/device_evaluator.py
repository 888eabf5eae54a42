"""Evaluation of device code on symbols, which gives one formula for all arguments and all GPUs.

The architecture is one more symbol. Where the GPUs read a declaration differently, its value is a
choice among their readings, such as `arch among "gfx950" ? 1 : ABlockLdsExtraM`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial

from ck_explorer.cpp.declarations import Declaration
from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.evaluator.execution import Closure, assign, takes
from ck_explorer.cpp.evaluator.expressions import Evaluator, Found
from ck_explorer.cpp.evaluator.standard import CONSTANT
from ck_explorer.cpp.evaluator.symbols import UNKNOWN, as_bool, attempt, choose, symbol
from ck_explorer.cpp.evaluator.templates import Options, Values
from ck_explorer.cpp.evaluator.values import Frame, Lazy, Symbol, Type, Value
from ck_explorer.cpp.syntax import (
    Binding,
    Block,
    Call,
    Name,
    Node,
    Operation,
    is_operation,
    word_of,
)
from ck_explorer.reflect.kernel_class import ARCH
from ck_explorer.scanner import device_descriptors
from ck_explorer.scanner.device_pass import Archs, DevicePass

_COMPOUND_ASSIGNMENTS = ("+=", "-=", "*=", "/=")


def _among(archs: Archs) -> Symbol:
    return symbol("among", symbol("parameter", ARCH), " ".join(archs))


def on_archs(options: dict[Archs, Value]) -> Value:
    """Make the choice among values by the architecture."""
    if len(set(options.values())) == 1:
        return next(iter(options.values()))
    result: Value = UNKNOWN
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
        self._call_results: dict[tuple[object, ...], Value] = {}
        self._device_types: dict[Type, Type] = {}
        #: While this is set, the type that a function returns is unknown.
        self.shallow = False
        self.members.append(device_descriptors.member)
        self.scopes.define(device_descriptors.builtins())

    @contextmanager
    def device_code(self, device: DevicePass) -> Iterator[None]:
        self._device, self.symbolic, self.steps = device, True, 0
        try:
            yield
        finally:
            self._device, self.symbolic, self.shallow = None, False, False
            self._call_results.clear()
            self._device_types.clear()

    def resolve(self, found: Found, given: Values | None, outer: Frame | None = None) -> Value:
        device = self._device
        if device is None or not isinstance(found, list):
            return super().resolve(found, given, outer)
        if given and found[0].qualified == "ck::uniform_sequence_gen":
            # CK halves the length until it is 1, which a symbol never is.
            return Type(CONSTANT, (symbol("repeated", *given),))
        if not any(map(device.differs, found)):
            return super().resolve(found, given, outer)
        if found[0].kind in ("class", "enum"):
            return UNKNOWN
        options: dict[Archs, Value] = {}
        for archs, variant in device.variants(found).items():
            # A constant's value is kept in its class's frame, so each reading gets a copy.
            frame = None if outer is None else replace(outer, names=dict(outer.names))
            options[archs] = attempt(super().resolve, variant, given, frame) if variant else UNKNOWN
        return on_archs(options)

    def member(self, owner: Value, word: str, given: Values | None = None) -> Value:
        if self._device and type(owner) is Type and owner.declaration:
            # A class keeps the values of its members, and the host's are not the GPU's.
            if owner not in self._device_types:
                self._device_types[owner] = replace(owner, bodies=None)
            owner = self._device_types[owner]
        return super().member(owner, word, given)

    def specializations(self, primary: Declaration, values: Values, outer: Frame | None) -> Options:
        found = super().specializations(primary, values, outer)
        if self._device is None:
            return found
        if self._device.specializes(primary):
            raise CppError(f"'{primary.name}' has specializations that only some GPUs see")
        options: Options = []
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
        given: Values | None,
        outer: Frame | None,
        *arguments: Value,
    ) -> Value:
        if self._device is None:
            return super().call(overloads, given, outer, *arguments)
        key = overloads[0], given, outer, arguments
        if key not in self._call_results:
            fitting = [one for one in overloads if one.body and takes(one, len(arguments))]
            if len(fitting) > 1:
                raise CppError(f"only types tell the overloads of '{overloads[0].name}' apart")
            self._call_results[key] = super().call(overloads, given, outer, *arguments)
        return self._call_results[key]

    def bind(self, template: Declaration, values: Values) -> dict[str, Value]:
        names = super().bind(template, values)
        if self._device is None:
            return names
        for parameter in template.parsed.template or ():
            is_flag = word_of(parameter.type) == "bool" and not parameter.pack
            if is_flag and parameter.name in names:
                names[parameter.name] = Lazy(cache(partial(as_bool, names[parameter.name])))
        return names

    def enter(self, frame: Frame, arguments: Values) -> Value:
        function = frame.declaration
        if self._device and any(_is_reference(p.specifiers) for p in function.parsed.parameters):
            raise CppError(f"'{function.name}' can change its argument")
        return super().enter(frame, arguments)

    def only_if(self, condition: Value, closure: Closure, *arguments: Value) -> None:
        if self._device:
            raise CppError("the length of a static_for depends on the arguments")
        super().only_if(condition, closure, *arguments)

    def _defaults(self, template: Declaration, given: Values, outer: Frame | None) -> list[Value]:
        if self._device and outer is None:
            # An outer frame keeps the host's values from being recalled.
            outer = Frame(template, {})
        return super()._defaults(template, given, outer)

    def _initial(self, binding: Binding, frame: Frame) -> Value:
        if self._device and _is_reference(binding.specifiers):
            return UNKNOWN
        return super()._initial(binding, frame)

    def _run(self, block: Block, frame: Frame) -> None:
        if self._device is None:
            super()._run(block, frame)
            return
        # A block's own variables hide the outer ones only until it ends.
        hidden = {s.name: frame.names.get(s.name) for s in block if isinstance(s, Binding)}
        super()._run(block, frame)
        frame.names.update(hidden)

    def _effect(self, node: Node, frame: Frame) -> None:
        if self._device is None:
            super()._effect(node, frame)
        elif is_operation(node, "=", *_COMPOUND_ASSIGNMENTS):
            target, new = node.operands
            if not isinstance(target, Name) or not _is_number(frame.names.get(target.word)):
                raise CppError("this assignment is not evaluated")
            if node.operator != "=":
                new = Operation(node.operator.removesuffix("="), node.operands)
            assign(frame, target.word, self.tolerant(new, frame))
        elif not isinstance(node, Name):
            raise CppError("a statement's side effect is not evaluated")

    def _operation(self, node: Operation, frame: Frame) -> Value:
        if self._device is None:
            return super()._operation(node, frame)
        if self.shallow and node.operator == "decltype" and isinstance(node.operands[0], Call):
            return UNKNOWN
        if node.operator.endswith(("++", "--", *_COMPOUND_ASSIGNMENTS)):
            raise CppError(f"'{node.operator}' is not evaluated here")
        value = super()._operation(node, frame)
        return as_bool(value) if node.operator in ("&&", "||") else value


def _is_reference(specifiers: frozenset[str]) -> bool:
    """Tell whether a variable can change another."""
    return "&" in specifiers and "const" not in specifiers


def _is_number(value: Value) -> bool:
    return isinstance(value, int | Symbol) and value is not UNKNOWN
