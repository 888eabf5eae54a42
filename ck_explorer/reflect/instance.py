"""A kernel instance: a class with all its template arguments, and each argument as a field."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from numbers import Integral

from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.parser import Parser
from ck_explorer.cpp.tokens import strip_comments
from ck_explorer.io.errors import InputError, quoted, unknown
from ck_explorer.model.sequence import Seq
from ck_explorer.model.traits import ConvTraits, GemmTraits
from ck_explorer.reflect.columns import by_role
from ck_explorer.reflect.kernel_class import BOOL, INT, TYPE, KernelClass, Parameter
from ck_explorer.reflect.roles import roles_of
from ck_explorer.reflect.spelling import Arg, Open, compose, text_of
from ck_explorer.reflect.traits import traits_of

_LARGEST_INDEX = 2**31 - 1
_LONGEST_VALUE = 20_000


def identify(template: str, spelled: Iterable[str]) -> str:
    """Make an id: a digest of `Class(argument,...)`. Saved files hold ids, so it never changes."""
    return blake2b(f"{template}({','.join(spelled)})".encode(), digest_size=6).hexdigest()


@dataclass(frozen=True, eq=False, repr=False)
class Instance:
    """One kernel: a class and every argument, defaults included. A catalogue gives them by id.

    Attributes
    ----------
    id : str
        A digest of the class and its arguments.
    template : str
        The name of the class.
    args : tuple
        The template arguments in order, in the short spelling.
    params : dict
        The arguments by CK's names for them.
    traits : ConvTraits, GemmTraits or None
        None for a kernel that is no convolution and no GEMM.
    type_string : str
        What `GetTypeString()` returns on gfx942, or on gfx1100 for a WMMA class.

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> catalog = ckx.load_catalog("2024-10").filter(direction="forward", tile="256x128x32")
    >>> instance = catalog[catalog.instances.index[0]]
    >>> instance.params["MPerBlock"], instance.traits.tile_dims.n
    (256, 128)
    """

    _class: KernelClass
    args: tuple[Arg, ...]

    @property
    def template(self) -> str:
        return self._class.name

    @cached_property
    def id(self) -> str:
        return identify(self.template, map(text_of, self.args))

    @property
    def params(self) -> dict[str, Arg]:
        return dict(zip(self._class.names, self.args, strict=True))

    @cached_property
    def traits(self) -> ConvTraits | GemmTraits | None:
        return traits_of(self.template, by_role(self._class, [self.args]), self._class.is_whole)

    @cached_property
    def type_string(self) -> str:
        known = tuple(None if type(arg) is Open else arg for arg in self.args)
        return self._class.type_strings([known])[0]

    def replace(self, /, **params: object) -> "Instance":
        """Make a variant in which only the named parameters differ. No catalogue need have it.

        Parameters
        ----------
        **params : int, tuple of int or str
            New arguments by CK's names; text is C++ or the short spelling. An explicit
            convolution also takes the parameters of the GEMM inside it.

        Returns
        -------
        Instance

        Examples
        --------
        >>> import ck_explorer as ckx
        >>> instance = next(iter(ckx.load_catalog("2024-10").filter(template="DeviceGemmXdl")))
        >>> instance.replace(MPerBlock=512, GemmSpec="MNPadding").traits.tile_dims.m
        512
        """
        names = self._class.names
        args = list(self.args)
        if args and (wrapped := self._class.wrapped(args[-1])):
            inner = {n: params.pop(n) for n in wrapped[0].names if n in params and n not in names}
            args[-1] = compose(wrapped[0].name, Instance(*wrapped).replace(**inner).args)
        for name, value in params.items():
            if name not in names:
                raise unknown(f"parameter of {self.template}", name, names)
            index = names.index(name)
            args[index] = _given(self._class, self._class.parameters[index], value, args[index])
        return Instance(self._class, tuple(args))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Instance) and self.id == other.id

    def __hash__(self) -> int:
        return hash(self.id)

    def __repr__(self) -> str:
        return f"<Instance {self.id} {self.type_string or self.template}>"


def class_of(instance: Instance) -> KernelClass:
    """Return the class. This is no method, since every plain member of `Instance` is public."""
    return instance._class


def converted(kernel_class: KernelClass, parameter: Parameter, value: Arg) -> Arg:
    """Convert a value to its parameter's type. A value of another kind is an `InputError`."""
    if isinstance(value, Open):
        return value
    if parameter.type in (INT, BOOL):
        if isinstance(value, int) and abs(value) <= _LARGEST_INDEX:
            return bool(value) if parameter.type == BOOL else int(value)
        wanted = "true or false" if parameter.type == BOOL else "a whole number below 2**31"
    elif parameter.type == TYPE:
        if isinstance(value, str):
            return value
        wanted = "a type"
    else:
        enumerators = kernel_class.vocabulary.enums.get(parameter.type, ())
        if value not in enumerators:
            raise unknown(parameter.name, value, enumerators)
        return value
    raise InputError(f"{parameter.name} must be {wanted}, not {quoted(value)}.")


def _given(kernel_class: KernelClass, parameter: Parameter, value: object, before: Arg) -> Arg:
    """Turn what a user gave to `replace` into an argument. `before` is the one that it replaces."""
    if isinstance(value, tuple | list) and all(isinstance(entry, Integral) for entry in value):
        value = Seq.of(*map(int, value))
    if isinstance(value, Integral):
        return converted(kernel_class, parameter, int(value))
    if not isinstance(value, str) or len(value) > _LONGEST_VALUE:
        raise InputError(
            f"{parameter.name} cannot be {quoted(value)}. Give a whole number, a tuple of them, "
            "or a name such as 'fp16' or 'MNKPadding'."
        )
    # A value that was copied from a printed fix has Python's quotes, or its `True`.
    text = value.lower() if value in ("True", "False") else value.strip("'")
    parser = Parser(strip_comments(text))
    try:
        read = kernel_class.vocabulary.read(parser.expression())
        parser.expect("", "the end of the value")
    except CppError as error:
        reason = parser.fail_as_read(error).reason
        raise InputError(f"{parameter.name} cannot be {quoted(value)}: {reason}.") from None
    if isinstance(read, Open) and parameter.type == TYPE:
        raise unknown(f"type for {parameter.name}", value, kernel_class.vocabulary.types)
    if isinstance(before, Seq) and not isinstance(read, Seq):
        raise InputError(f"{parameter.name} must be a sequence like {before}, not {quoted(value)}.")
    return converted(kernel_class, parameter, str(read) if isinstance(read, Open) else read)


@dataclass(frozen=True)
class Field:
    """One argument, with the name and the roles of its parameter."""

    name: str
    value: Arg
    roles: tuple[str, ...] = ()
    #: What the parameter would be if it were left out. None if it cannot be.
    default: Arg | None = None
    #: Whether it belongs to the GEMM that is an argument of the kernel.
    inner: bool = False

    @property
    def is_open(self) -> bool:
        return isinstance(self.value, Open)

    @property
    def overrides_default(self) -> bool:
        return self.default is not None and not self.is_open and self.value != self.default


def fields_of(instance: Instance) -> tuple[Field, ...]:
    """List every argument in order. A wrapped GEMM's follow, in the roles that are still free."""
    return tuple(_fields(instance, taken=None))


def _fields(instance: Instance, taken: Mapping[str, str] | None) -> Iterator[Field]:
    kernel_class, params = class_of(instance), instance.params
    roles = roles_of(kernel_class.name, kernel_class.names)
    by_name: dict[str, tuple[str, ...]] = {}
    for role, name in roles.items():
        if role not in (taken or ()):
            by_name[name] = (*by_name.get(name, ()), role)
    for parameter, value in zip(kernel_class.parameters, instance.args, strict=True):
        wrapped = kernel_class.wrapped(value)
        yield Field(
            parameter.name,
            wrapped[0].name if wrapped else value,
            by_name.get(parameter.name, ()),
            kernel_class.default(parameter, params),
            inner=taken is not None,
        )
        if wrapped:
            yield from _fields(Instance(*wrapped), roles)
