"""Expressions, compiled to Python closures that take a frame."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import partial, reduce

from ck_explorer.cpp import arithmetic
from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.interpreter.classes import ClassType, Designated, Object
from ck_explorer.cpp.interpreter.containers import (
    STRING_METHODS,
    ArrayType,
    Pointer,
    PointerType,
    Tuple,
    assign,
)
from ck_explorer.cpp.interpreter.functions import BoundLambda, Callee, Overloads
from ck_explorer.cpp.interpreter.names import LocationCode, NameCompiler, failing, instantiate
from ck_explorer.cpp.interpreter.operators import binary_code, element_location, unary_code
from ck_explorer.cpp.interpreter.scalars import SIZE, Enumerator, binary, type_of
from ck_explorer.cpp.interpreter.templates import Code, Frame, ListCode
from ck_explorer.cpp.interpreter.values import (
    NO_METHODS,
    RUN,
    Braced,
    Deferred,
    Methods,
    Mutable,
    Pack,
    Template,
    Type,
    Value,
    call,
    expect,
)
from ck_explorer.cpp.printing import written
from ck_explorer.cpp.syntax import (
    Call,
    Lambda,
    Literal,
    Member,
    Name,
    Node,
    Operation,
    has_no_effect,
    is_operation,
    word_of,
)

_ELEMENT_METHODS = ("at", "At")
_Locations = Sequence[LocationCode | None]


class ExpressionCompiler(NameCompiler):
    """Compiles one function's expressions."""

    @abstractmethod
    def _lambda(self, node: Lambda) -> Code: ...

    @abstractmethod
    def _watched(self, word: str, node: Node, value: Code) -> Code:
        """Wrap the code of a variable's new value, so that it notes where it becomes false."""

    def compile(self, node: Node) -> Code:
        # The parser shares the nodes of plain names, which mean something else in each place.
        if type(node) is Name:
            self.compiled[node] = self.name(node)
        elif node not in self.compiled:
            self.compiled[node] = self._compile(node)
        return self.compiled[node]

    def _compile(self, node: Node) -> Code:
        if isinstance(node, Literal):
            value = node.typed
            return lambda _: value
        if isinstance(node, Call):
            return self._call(node)
        if isinstance(node, Member):
            return self._member(node)
        if isinstance(node, Lambda):
            return self._lambda(node)
        assert isinstance(node, Operation)
        return self._operation(node)

    def _operation(self, node: Operation) -> Code:
        sign, operands = node.operator, node.operands
        if sign == "{}":
            values = self.values(operands)
            return lambda f: Braced(values(f))
        if sign in ("decltype", "sizeof", "sizeof...", "pointer", "array"):
            return self.once(node, self._type_operation(node))
        if sign.startswith("fold"):
            return self._fold(sign.removeprefix("fold"), operands)
        if sign.endswith(("++", "--")):
            return self._increment(sign, operands[0])
        if sign.endswith("=") and sign not in arithmetic.COMPARISONS:
            return self._assignment(sign[:-1], *operands)
        if sign == "unary&":
            location = self.location(operands[0]) or failing("the address of this is not evaluated")
            return lambda f: Pointer(*location(f))
        if sign == "designated":
            field, given = written(operands[0]), self.compile(operands[1])
            return lambda f: Designated(field, given(f))
        if sign == "?":
            return self._conditional(*operands)
        codes = [self.compile(operand) for operand in operands]
        return unary_code(sign, *codes) if len(codes) == 1 else binary_code(sign, *codes)

    def location(self, node: Node) -> LocationCode | None:
        """Compile something that can be assigned to. Return None for anything else."""
        if isinstance(node, Name):
            return self.variable_location(node)
        if isinstance(node, Member):
            owner, word = self.compile(node.owner), node.name.word
            return lambda f: (expect(_pointee(owner(f)), Object), word)
        if is_operation(node, "unary*"):
            pointer = self.compile(node.operands[0])
            return lambda f: expect(pointer(f), Pointer).place()
        if is_operation(node, "[]"):
            return element_location(*map(self.compile, node.operands))
        if isinstance(node, Call) and len(node.arguments) == 1 and not node.braces:
            # CK's containers give an element to assign to as `array(i)` or `array.At(i)`.
            target = node.target
            if isinstance(target, Member) and target.name.word in _ELEMENT_METHODS:
                target = target.owner
            return element_location(self.compile(target), self.compile(node.arguments[0]))
        return None

    def _assignment(self, sign: str, target: Node, source: Node) -> Code:
        """Compile `target = source`, or with a sign `target += source` and its kin."""
        if isinstance(target, Call) and word_of(target.target) == "tie":
            return self._tie(target.arguments, self.compile(source))
        location = self.location(target) or failing("this assignment is not evaluated")
        value = self.compile(source)
        combine = binary(sign) if sign else None
        if isinstance(target, Name):
            value = self._watched(target.word, source, value)

        def run(f: Frame) -> Value:
            new = value(f)
            owner, key = where = location(f)
            return assign(where, combine(owner[key], new) if combine else new)

        return run

    def _tie(self, targets: tuple[Node, ...], source: Code) -> Code:
        locations = [self.location(one) or failing("this tie is not evaluated") for one in targets]

        def run(f: Frame) -> None:
            for location, value in zip(locations, expect(source(f), Tuple), strict=True):
                assign(location(f), value)

        return run

    def _increment(self, sign: str, target: Node) -> Code:
        location = self.location(target) or failing(f"this '{sign[-2:]}' is not evaluated")
        step, is_postfix = binary(sign[-1]), sign.startswith("postfix")

        def run(f: Frame) -> Value:
            owner, key = where = location(f)
            old = owner[key]
            new = assign(where, step(old, 1))
            return old if is_postfix else new

        return run

    def _conditional(self, condition: Node, *options: Node) -> Code:
        """Compile `?:`. A number gets the type that the two options have in common."""
        test = self.compile(condition)
        codes = [self.compile(option) for option in options]
        can_sample = [has_no_effect(option) for option in options]

        def run(f: Frame) -> Value:
            taken, skipped = (0, 1) if test(f) else (1, 0)
            value = codes[taken](f)
            if not isinstance(value, int | float) or type(value) in (bool, Enumerator):
                return value
            other = _unevaluated(codes[skipped], f, value) if can_sample[skipped] else value
            kind = arithmetic.COMMON_TYPES.get((type(value), type(other)))
            return kind.convert(value) if kind else value

        return run

    def _fold(self, sign: str, operands: tuple[Node, ...]) -> Code:
        values = self.values(tuple(Operation("...", (operand,)) for operand in operands))
        if sign == "&&":
            return lambda f: all(values(f))
        if sign == "||":
            return lambda f: any(values(f))
        if sign == ",":
            return lambda f: values(f)[-1]
        return lambda f: reduce(binary(sign), values(f))

    def _type_operation(self, node: Operation) -> Code:
        sign, operand = node.operator, self.compile(node.operands[0])
        if sign == "pointer":
            return lambda f: PointerType(expect(operand(f), Type))
        if sign == "array":
            lengths = self.values(node.operands[1:])
            return lambda f: call(ArrayType, ["std::array", operand(f), *lengths(f)])
        if sign == "sizeof...":
            return lambda f: SIZE.convert(len(expect(operand(f), Pack)))
        if sign == "sizeof":
            return lambda f: SIZE.convert(_as_type(_unevaluated(operand, f)).size())

        def decltype(f: Frame) -> Type:
            frame = f.copy()
            return Deferred(lambda: type_of(_unevaluated(operand, frame)))

        return decltype

    def _member(self, node: Member) -> Code:
        owner, word = self.compile(node.owner), node.name.word

        def run(f: Frame) -> Value:
            value = owner(f)
            return value[word] if type(value) is Object else _member_of(_pointee(value), word)

        return self.with_arguments(node.name, run)

    def _call(self, node: Call) -> Code:
        if word_of(node.target) in self.ignored:
            result = self.ignored[word_of(node.target)]
            return lambda _: result
        values = self.values(node.arguments)
        if node.braces:
            return self._braces(node, values)
        locations = [self.location(argument) for argument in node.arguments]
        if isinstance(node.target, Member):
            return self._method_call(node.target, values, locations)
        target = self.compile(node.target)
        is_unqualified = isinstance(node.target, Name) and node.target.qualifier is None

        def run(f: Frame) -> Value:
            function, arguments = target(f), values(f)
            if type(function) is Overloads:
                callee = function.select(arguments)
                if callee.virtual and is_unqualified and type(f.this) is Object:
                    callee = f.this.type.function(callee.scope.declaration.name).select(arguments)
                return _invoke(callee, f.this, arguments, locations, f)
            if type(function) is BoundLambda:
                return _invoke(function, f.this, arguments, locations, f)
            if not callable(function):
                raise CppError("something that is no function is called")
            return function(*arguments)

        return run

    def _braces(self, node: Call, values: ListCode) -> Code:
        """Compile `T{...}`. An immutable `T{}` is made once for each instantiation."""
        kind = self.compile(node.target)
        is_fixed = not node.arguments and self.is_fixed(node)

        def run(f: Frame) -> Value:
            made = f.scope.get(run)
            if made is None:
                made = _braced(kind(f), values(f))
                if is_fixed and not isinstance(made, Mutable):
                    f.scope[run] = made
            return made

        return run

    def _method_call(self, target: Member, values: ListCode, locations: _Locations) -> Code:
        owner, word = self.compile(target.owner), target.name.word
        given = None
        if target.name.arguments is not None:
            given = self.template_arguments(target.name.arguments)

        def run(f: Frame) -> Value:
            this = owner(f)
            methods: Methods = getattr(this, "METHODS", NO_METHODS)
            method = methods.get(word)
            if method is not None:
                return method(this, *values(f))
            this = _pointee(this)
            function = _member_of(this, word)
            if given:
                function = instantiate(function, given(f))
            arguments = values(f)
            if type(function) is Overloads:
                return _invoke(function.select(arguments), this, arguments, locations, f)
            return call(function, arguments)

        return run


def _invoke(
    callee: Callee | BoundLambda,
    this: Value,
    arguments: list[Value],
    locations: _Locations,
    f: Frame,
) -> Value:
    """Call a function, and copy back the arguments that it changed through references."""
    if not callee.outputs:
        return callee.run(this, arguments)
    before = arguments.copy()
    result = callee.run(this, arguments)
    for index in callee.outputs:
        if arguments[index] is not before[index]:
            location = locations[index] or failing("a reference to this is not evaluated")
            owner, key = location(f)
            owner[key] = arguments[index]
    return result


def _braced(kind: Value, values: list[Value]) -> Value:
    if not isinstance(kind, Type):
        return expect(kind, Template).deduced(*values)
    if not values and type(kind) is ClassType and RUN.get().unevaluated and kind.has_constructors:
        return kind.blank()
    return kind.construct(tuple(values))


def _pointee(value: Value) -> Value:
    """Follow a pointer, so that `.` and `->` are the same."""
    return value.target() if type(value) is Pointer else value


def _member_of(value: Value, word: str) -> Value:
    if type(value) is Object:
        return value[word]
    methods = STRING_METHODS if type(value) is str else getattr(value, "METHODS", NO_METHODS)
    if word in methods:
        return partial(methods[word], value)
    return type_of(value).member(word)


def _as_type(value: Value) -> Type:
    return value if isinstance(value, Type) else type_of(value)


def _unevaluated(code: Code, f: Frame, otherwise: Value = None) -> Value:
    """Run code only for the type of its result. If it fails, give `otherwise` if there is one."""
    run = RUN.get()
    before = run.unevaluated, run.refusal
    run.unevaluated = True
    try:
        return code(f)
    except CppError:
        if otherwise is None:
            raise
        return otherwise
    finally:
        run.unevaluated, run.refusal = before
