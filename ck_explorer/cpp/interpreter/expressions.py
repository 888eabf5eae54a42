"""Expressions, compiled to Python closures that take a frame."""

from abc import abstractmethod
from functools import partial, reduce

from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.interpreter import scalars
from ck_explorer.cpp.interpreter.classes import ClassType, Designated, Object
from ck_explorer.cpp.interpreter.containers import (
    STRING_METHODS,
    ArrayType,
    Pointer,
    PointerType,
    assign,
)
from ck_explorer.cpp.interpreter.functions import Overloads
from ck_explorer.cpp.interpreter.lambdas import Closure
from ck_explorer.cpp.interpreter.names import NameCompiler, Place, failing
from ck_explorer.cpp.interpreter.operators import binary_code, element_place, unary_code
from ck_explorer.cpp.interpreter.scalars import binary, type_of
from ck_explorer.cpp.interpreter.values import (
    RUN,
    Braced,
    Code,
    Deferred,
    Frame,
    Mutable,
    Type,
    Value,
)
from ck_explorer.cpp.printing import written
from ck_explorer.cpp.syntax import Call, Lambda, Literal, Member, Name, Node, Operation

_NONE: dict[str, Value] = {}
_ELEMENT_METHODS = ("at", "At")


class ExpressionCompiler(NameCompiler):
    @abstractmethod
    def _lambda(self, node: Lambda) -> Code: ...

    @abstractmethod
    def _watched(self, word: str, node: Node, value: Code) -> Code:
        """The code of a value that a variable is given, which notes where it becomes false."""

    def compile(self, node: Node) -> Code:
        # The parser shares the nodes of plain names, which mean something else in each place.
        if type(node) is Name:
            self.compiled[node] = self.name(node)
        elif node not in self.compiled:
            self.compiled[node] = self._compile(node)
        return self.compiled[node]

    def _compile(self, node: Node) -> Code:
        if isinstance(node, Literal):
            value = scalars.literal(node.value, node.suffix)
            return lambda _: value
        if isinstance(node, Call):
            return self._call(node)
        if isinstance(node, Member):
            return self._member(node)
        if isinstance(node, Lambda):
            return self._lambda(node)
        assert isinstance(node, Operation)
        sign, operands = node.operator, node.operands
        if sign == "{}":
            values = self.values(operands)
            return lambda f: Braced(values(f))
        if sign in ("decltype", "sizeof", "sizeof...", "pointer", "array"):
            return self.once(node, self._of_types(node))
        if sign.startswith("fold"):
            return self._fold(sign[4:], operands)
        if sign.endswith(("++", "--")):
            return self._increment(sign, operands[0])
        if sign.endswith("=") and sign not in scalars.COMPARISONS:
            return self._assignment(sign[:-1], *operands)
        if sign == "unary&":
            place = self.place(operands[0]) or failing("the address of this is not evaluated")
            return lambda f: Pointer(*place(f))
        if sign == "designated":
            field, given = written(operands[0]), self.compile(operands[1])
            return lambda f: Designated(field, given(f))
        if sign == "?":
            return self._choice(*operands)
        codes = [self.compile(operand) for operand in operands]
        return unary_code(sign, *codes) if len(codes) == 1 else binary_code(sign, *codes)

    def place(self, node: Node) -> Place | None:
        """The container and key of what can be assigned to. None for anything else."""
        if isinstance(node, Name):
            return self.variable_place(node)
        if isinstance(node, Member):
            owner, word = self.compile(node.owner), node.name.word
            return lambda f: (_object(owner(f)), word)
        if isinstance(node, Operation) and node.operator == "unary*":
            pointer = self.compile(node.operands[0])
            return lambda f: pointer(f).place()
        if isinstance(node, Operation) and node.operator == "[]":
            return element_place(*map(self.compile, node.operands))
        if isinstance(node, Call) and len(node.arguments) == 1 and not node.braces:
            target = node.target
            if isinstance(target, Member) and target.name.word in _ELEMENT_METHODS:
                target = target.owner
            return element_place(self.compile(target), self.compile(node.arguments[0]))
        return None

    def _assignment(self, sign: str, target: Node, source: Node) -> Code:
        if isinstance(target, Call) and getattr(target.target, "word", "") == "tie":
            return self._tie(target.arguments, self.compile(source))
        place = self.place(target) or failing("this assignment is not evaluated")
        value, combine = self.compile(source), binary(sign) if sign else None
        if isinstance(target, Name):
            value = self._watched(target.word, source, value)

        def run(f: Frame) -> Value:
            new = value(f)
            owner, key = place(f)
            return assign(owner, key, combine(owner[key], new) if combine else new)

        return run

    def _tie(self, targets: tuple[Node, ...], values: Code) -> Code:
        places = [self.place(each) or failing("this tie is not evaluated") for each in targets]
        return lambda f: [assign(*p(f), v) for p, v in zip(places, values(f), strict=True)]

    def _increment(self, sign: str, target: Node) -> Code:
        place = self.place(target) or failing(f"this '{sign[-2:]}' is not evaluated")
        step, postfix = binary(sign[-1]), sign.startswith("postfix")

        def run(f: Frame) -> Value:
            owner, key = place(f)
            old = owner[key]
            new = assign(owner, key, step(old, 1))
            return old if postfix else new

        return run

    def _choice(self, condition: Node, *options: Node) -> Code:
        test, codes = self.compile(condition), [self.compile(option) for option in options]
        harmless = [_is_harmless(option) for option in options]

        def run(f: Frame) -> Value:
            taken = 0 if test(f) else 1
            value = codes[taken](f)
            if not isinstance(value, int | float) or type(value) in (bool, scalars.Enumerator):
                return value
            # The result has the type that the two options have in common.
            other = _unevaluated(codes[1 - taken], f, value) if harmless[1 - taken] else value
            kind = scalars.common_type(value, other)
            return kind.convert(value) if kind else value

        return run

    def _fold(self, sign: str, operands: tuple[Node, ...]) -> Code:
        values = self.values(tuple(Operation("...", (operand,)) for operand in operands))
        if sign in ("&&", "||"):
            return lambda f: (all if sign == "&&" else any)(values(f))
        return lambda f: reduce((lambda _, b: b) if sign == "," else binary(sign), values(f))

    def _of_types(self, node: Operation) -> Code:
        sign, (first, *others) = node.operator, map(self.compile, node.operands)
        if sign == "pointer":
            return lambda f: PointerType(first(f))
        if sign == "array":
            return lambda f: ArrayType("std::array", first(f), *(each(f) for each in others))
        if sign == "sizeof...":
            return lambda f: scalars.SIZE.convert(len(first(f)))
        if sign == "sizeof":
            return lambda f: scalars.SIZE.convert(_type(_unevaluated(first, f)).size())

        def decltype(f: Frame) -> Type:
            frame = f.copy()
            return Deferred(lambda: type_of(_unevaluated(first, frame)))

        return decltype

    def _member(self, node: Member) -> Code:
        owner, word = self.compile(node.owner), node.name.word

        def run(f: Frame) -> Value:
            value = owner(f)
            return value[word] if type(value) is Object else _member(value, word)[1]

        return self.with_arguments(node.name, run)

    def _call(self, node: Call) -> Code:
        if isinstance(node.target, Name) and node.target.word in self.ignored:
            result = self.ignored[node.target.word]
            return lambda _: result
        values = self.values(node.arguments)
        if node.braces:
            return self._braces(node, values)
        places = [self.place(argument) for argument in node.arguments]
        if isinstance(node.target, Member):
            return self._method_call(node.target, values, places)
        target = self.compile(node.target)
        unqualified = isinstance(node.target, Name) and node.target.qualifier is None

        def run(f: Frame) -> Value:
            function = target(f)
            if type(function) is not Overloads and type(function) is not Closure:
                return function(*values(f))
            return _invoke(function, f[1], values(f), places, f, unqualified)

        return run

    def _braces(self, node: Call, values: Code) -> Code:
        kind, fixed = self.compile(node.target), not node.arguments and self.is_fixed(node)

        def run(f: Frame) -> Value:
            made = f[0].get(run)
            if made is None:
                made = _braced(kind(f), values(f))
                if fixed and not isinstance(made, Mutable):
                    f[0][run] = made
            return made

        return run

    def _method_call(self, target: Member, values: Code, places: list[Place | None]) -> Code:
        owner, word = self.compile(target.owner), target.name.word
        given = None if target.name.arguments is None else self.template_arguments(target.name)

        def run(f: Frame) -> Value:
            this = owner(f)
            method = getattr(this, "METHODS", _NONE).get(word)
            if method is not None:
                return method(this, *values(f))
            this, function = _member(this, word)
            if given:
                function = function.instantiate(given(f))
            if type(function) is not Overloads:
                return function(*values(f))
            return _invoke(function, this, values(f), places, f, False)

        return run


def _invoke(
    function: Value,
    this: Value,
    values: list[Value],
    places: list[Place | None],
    f: Frame,
    bare: bool,
) -> Value:
    callee = function
    if type(function) is Overloads:
        callee = function.select(values)
        if bare and callee.virtual and this is not None:
            callee = this.type.member(callee.scope.declaration.name).select(values)
    if not callee.outputs:
        return callee.run(this, values)
    before = values.copy()
    result = callee.run(this, values)
    for index in callee.outputs:
        if values[index] is not before[index]:
            owner, key = (places[index] or failing("a reference to this is not evaluated"))(f)
            owner[key] = values[index]
    return result


def _braced(kind: Value, values: list[Value]) -> Value:
    if not isinstance(kind, Type):
        return kind.deduced(*values)
    if not values and type(kind) is ClassType and RUN.get().unevaluated and kind.has_constructors:
        return kind.blank()
    return kind.construct(tuple(values))


def _object(value: Value) -> Value:
    return value.target() if type(value) is Pointer else value


def _member(value: Value, word: str) -> tuple[Value, Value]:
    """The object, through a pointer if need be, and its member."""
    value = _object(value)
    if type(value) is Object:
        return value, value[word]
    methods = STRING_METHODS if type(value) is str else getattr(value, "METHODS", _NONE)
    if method := methods.get(word):
        return value, partial(method, value)
    return value, type_of(value).member(word)


def _type(value: Value) -> Type:
    return value if isinstance(value, Type) else type_of(value)


def _unevaluated(code: Code, f: Frame, otherwise: Value = None) -> Value:
    run = RUN.get()
    before, run.unevaluated = (run.unevaluated, run.refusal), True
    try:
        return code(f)
    except CppError:
        if otherwise is None:
            raise
        return otherwise
    finally:
        run.unevaluated, run.refusal = before


def _is_harmless(node: Node) -> bool:
    """Whether evaluating it is sure to change nothing, and is quick."""
    if isinstance(node, Operation):
        changes = node.operator.endswith(("=", "++", "--", "?"))
        return not changes and all(map(_is_harmless, node.operands))
    if isinstance(node, Call):
        casts = node.braces or getattr(node.target, "word", "") == "static_cast"
        return casts and all(map(_is_harmless, node.arguments))
    return _is_harmless(node.owner) if isinstance(node, Member) else True
