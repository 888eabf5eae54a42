"""An instance as its gridwise GEMM sees it on one architecture: tiles, waves and shuffles.

Most arguments reach the GEMM by their role. Where a class fixes or renames one, a fact
`lds_role_<role>` gives the literal or the parameter.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

from ck_explorer.model.gpus import ARCHITECTURES, CDNA_WAVE
from ck_explorer.reflect.roles import GRIDWISE_ROLES, A, B, Operand, roles_of
from ck_explorer.reflect.spelling import TYPE_BYTES, Arg, Open, decompose, elements
from ck_explorer.reflect.waves import WaveAxis, from_block, from_repeats

Facts = Mapping[str, Arg]
Values = tuple[Arg, ...]

#: Saved catalogues name these roles so in their `lds_role_` facts.
_SAVED_ROLES = {
    **{"a_type": A.lds_type, "b_type": B.lds_type, "c_type": "lds_type_c"},
    **{"a_compute": A.compute, "b_compute": B.compute, "gemm_spec": "gemm_padding"},
    **{"a_layout": A.layout, "b_layout": B.layout, "a_dim": A.vector_dim, "b_dim": B.vector_dim},
}
_BY_ROLE = GRIDWISE_ROLES - set(_SAVED_ROLES.values())
_SIGNATURE = re.compile(r"Conv\w+Specialization|ELayout|CDEElementwiseOp(eration)?")
_CHANNELS_FIRST = frozenset({"NGKHW", "NGKDHW", "NGCHW", "NGCDHW"})
_CHANNELS_LAST = frozenset({"NWGK", "NHWGK", "NDHWGK"})


@dataclass(frozen=True, eq=False)
class RoleBinding:
    """The parameter that fills each role, and the roles that are fixed."""

    facts: Facts
    names: Mapping[str, str]
    fixed: Mapping[str, Arg]
    #: The headers that differ from the known revision's, as in `KernelClass.changed`.
    changed: tuple[str, ...] = ()


class ParameterBinder:
    """Splits the arguments of one class into a `RoleBinding` and the values of its roles.

    Instances that differ only in what no role reads, most layouts and operations, come out equal.
    """

    def __init__(self, plain: RoleBinding, parameters: tuple[str, ...]) -> None:
        self._plain, facts = plain, plain.facts
        convolves = "lds_transposes_c" in facts or "lds_wave32_splits_plain" in facts
        signature = [name for name in parameters if convolves and _SIGNATURE.fullmatch(name)]
        self._signature = signature if len(signature) == 3 else []
        self._forms: dict[str, RoleBinding] = {}
        self.read = (*self._plain.names.values(), *self._signature)

    def split(self, row: Values) -> tuple[RoleBinding, Values]:
        """Split one row, which holds the arguments of the parameters in `read`."""
        if not self._signature:
            return self._plain, row
        form = _conv_form(*row[-3:])
        if form not in self._forms:
            self._forms[form] = replace(self._plain, fixed={**self._plain.fixed, "conv_form": form})
        return self._forms[form], row[:-3]


def parameter_binder(
    template: str, parameters: tuple[str, ...], facts: Facts, changed: tuple[str, ...] = ()
) -> ParameterBinder:
    return _parameter_binder(template, parameters, tuple(facts.items()), changed)


@lru_cache(maxsize=1024)
def _parameter_binder(
    template: str,
    parameters: tuple[str, ...],
    facts: tuple[tuple[str, Arg], ...],
    changed: tuple[str, ...],
) -> ParameterBinder:
    return ParameterBinder(
        replace(_role_binding(template, parameters, dict(facts)), changed=changed), parameters
    )


def bind_roles(
    template: str, params: Mapping[str, Arg], facts: Facts
) -> tuple[RoleBinding, Values]:
    """Split one instance's arguments as a `ParameterBinder` does."""
    binder = parameter_binder(template, tuple(params), facts)
    return binder.split(tuple([params[name] for name in binder.read]))


def _conv_form(layout: Arg, operation: Arg, specialization: Arg) -> str:
    """Reduce a convolution's signature to what its GEMM depends on. Open names count as usual."""
    is_1x1 = specialization == "Filter1x1Stride1Pad0"
    if layout in _CHANNELS_FIRST:
        return "channels_first_1x1" if is_1x1 else ""
    usual = (
        (layout in _CHANNELS_LAST or isinstance(layout, Open))
        and (operation == "PassThrough" or isinstance(operation, Open))
        and (is_1x1 or specialization == "Default" or isinstance(specialization, Open))
    )
    return "plain" if usual else ""


def _role_binding(template: str, parameters: tuple[str, ...], facts: Facts) -> RoleBinding:
    roles = roles_of(template, parameters)
    names = {role: name for role, name in roles.items() if role in _BY_ROLE}
    fixed: dict[str, Arg] = {}
    for key, value in facts.items():
        if not key.startswith("lds_role_"):
            continue
        saved, source = key.removeprefix("lds_role_"), str(value)
        if saved == "gemm_spec" and "lds_wave_tiles" not in facts:
            continue
        role = _SAVED_ROLES.get(saved, saved)
        if source in parameters:
            names[role] = source
        else:
            fixed[role] = int(source) if source.isdigit() else source
    return RoleBinding(
        facts, dict(sorted(names.items(), key=lambda n: parameters.index(n[1]))), fixed
    )


class UndecidedError(Exception):
    """The named argument is needed, but is open or is a type that is not modelled."""


@lru_cache(maxsize=4096)
def _sequence(text: str) -> tuple[int, ...] | None:
    name, items = decompose(text)
    numbers = tuple(item for item in items or () if isinstance(item, int))
    return numbers if name == "Seq" and numbers == items else None


class Gridwise:
    """One instance on one architecture. `values` are the arguments of `binding.names`, in order."""

    def __init__(self, binding: RoleBinding, values: Values, arch: str) -> None:
        self.binding, self.facts, self.arch = binding, binding.facts, arch
        self.values: dict[str, Arg] = {
            **binding.fixed,
            **dict(zip(binding.names, values, strict=True)),
        }
        self.kind = binding.facts["lint_kind"]
        self.target = ARCHITECTURES[arch]
        self.wave = self.target.wave_size
        self._axes: dict[str, WaveAxis[int]] = {}

    def name(self, role: str) -> str:
        return self.binding.names.get(role, role)

    def number(self, role: str, default: int | None = None) -> int:
        value = self.values.get(role, default)
        if isinstance(value, int):
            return int(value)
        raise UndecidedError(self.name(role))

    def word(self, role: str, default: str | None = None) -> str:
        value = self.values.get(role, default)
        if isinstance(value, str) and not isinstance(value, Open):
            return value
        raise UndecidedError(self.name(role))

    def sequence(self, role: str) -> tuple[int, ...]:
        items = _sequence(self.word(role))
        if items is None:
            raise UndecidedError(self.name(role))
        return items

    def data_type(self, role: str) -> str:
        """Return the type in a role. Several input tensors are combined into the compute type."""
        name = self.word(role)
        if name.startswith("Tuple("):
            first, *others = elements(name)
            name = self.word(f"compute_{role[-1]}") if others else str(first)
        if name not in TYPE_BYTES:
            raise UndecidedError(self.name(role))
        return name

    def size(self, role: str) -> int:
        return TYPE_BYTES[self.data_type(role)]

    @property
    def k_role(self) -> str:
        return "tile_k0" if "tile_k0" in self.values else "tile_k"

    @property
    def k(self) -> int:
        """The K tile in elements. Some classes state it in units of K1."""
        unit = self.number(A.k1) if "lds_counts_k0" in self.facts else 1
        return self.number(self.k_role) * unit

    @property
    def k_per_lane(self) -> int:
        """The fewest elements of K that a lane of the matrix instruction takes."""
        name = self.data_type(A.compute)
        # Where CK emulates fp8, it keeps the shape of the real instruction.
        return (self.target.instructions or {}).get(name, 8 if name in ("fp8", "bf8") else 1)

    def k0(self, side: Operand) -> int:
        return self.k // self.number(side.k1)

    @property
    def derived(self) -> Operand | None:
        """The side whose repeat CK works out from the block size, whatever the argument says."""
        return {"M": A, "N": B}.get(str(self.facts.get("lds_derived_repeat")))

    @property
    def transposed(self) -> bool:
        """Whether the class computes C transposed, with A and B swapped, to write it in place."""
        return (
            "lds_transposes_c" in self.facts
            and self.values.get("conv_form") == "channels_first_1x1"
            and self.number(A.vector_dim) == 1
            and self.number("groups_merged", 1) == 1
        )

    @property
    def splits(self) -> bool:
        """Whether CK replaces a larger XDL instruction by 16x16 ones, as it may for wave32."""
        if self.wave == CDNA_WAVE:
            return False
        return "lds_wave32_splits_all" in self.facts or (
            "lds_wave32_splits_plain" in self.facts
            and self.values.get("conv_form") == "plain"
            and self.size(A.compute) == self.size(B.compute) == 2
        )

    def stated_axis(self, side: Operand) -> WaveAxis[int]:
        """Return the waves along M or N as the arguments have them."""
        return from_repeats(
            self.number(side.tile), self.number(side.warp), self.number(side.repeat)
        )

    def axis(self, side: Operand) -> WaveAxis[int]:
        """Return the waves along M or N as CK builds them. Derived repeats are 0 if none fit."""
        if side.name not in self._axes:
            tile, warp = self.number(side.tile), self.number(side.warp)
            used = 16 if self.splits else warp
            if side is self.derived:
                across = self.axis(side.other).waves
                axis = from_block(tile, used, self.number("block_size"), self.wave, across)
            else:
                axis = from_repeats(tile, used, self.number(side.repeat) * warp // used)
            self._axes[side.name] = axis
        return self._axes[side.name]

    def along_c(self, side: Operand) -> Operand:
        """Return the operand along the rows (A) or the columns (B) of the C shuffle."""
        return side.other if self.transposed else side

    def shuffle(self, side: Operand) -> int:
        """Count the repeats in one pass of the C shuffle, along its rows (A) or columns (B)."""
        stated = self.number(side.shuffle)
        if "lds_shuffle_clamped" in self.facts and side is B:
            return min(stated, int(self.axis(side).repeats))
        if not self.splits:
            return stated
        scaled = stated * self.number(side.warp) // 16
        if side is not self.derived:
            return scaled
        fits = "lds_wave32_splits_all" in self.facts and scaled <= self.axis(side).repeats
        return scaled if fits else stated

    def shuffled(self) -> tuple[int, int]:
        """Count the rows and columns of C that pass through LDS at once."""
        m, n = self.axis(self.along_c(A)), self.axis(self.along_c(B))
        return self.shuffle(A) * m.warp * m.waves, self.shuffle(B) * n.warp * n.waves

    def by_wave_tiles(self, side: Operand) -> bool:
        """Tell whether gfx12 copies the operand wave by wave, and ignores its thread cluster."""
        return (
            "lds_wave_tiles" in self.facts
            and self.target.generation == "RDNA4"
            and self.word("thread_tiles", "false") == "false"
            and self.word("gemm_padding", "") == "Default"
            and self.word("block_version") == "v1"
            and self.number(side.k1) == 8
            and "," not in self.word(side.lds_type)
            and self.data_type(side.lds_type) != "pk_i4_t"
        )
