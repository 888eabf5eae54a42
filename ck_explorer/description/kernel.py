"""The kernel that is described, and the places where catalogues have it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

from ck_explorer.catalog.catalog import Catalog, library_of, name_index_of
from ck_explorer.catalog.same_instances import matching_positions
from ck_explorer.catalog.twins import Twin, twin_of
from ck_explorer.model.gpus import Gpu
from ck_explorer.model.sequence import Seq
from ck_explorer.model.traits import ConvTraits, GemmTraits
from ck_explorer.reflect.columns import Table
from ck_explorer.reflect.families import Family, family_of
from ck_explorer.reflect.instance import Field, Instance, class_of, fields_of
from ck_explorer.reflect.names.ck_tile.kernel import TileKernel
from ck_explorer.reflect.names.instance_strings import write_instance_string
from ck_explorer.reflect.spelling import Arg, elements, text_of
from ck_explorer.reflect.traits import traits_of


@dataclass(frozen=True)
class Place:
    """Where a catalogue's instance is written, or the binary that holds it, which has no line."""

    catalog: str
    instance: Instance
    file: str
    line: int | None


@dataclass(frozen=True, eq=False)
class DescribedKernel:
    """An instance, or as much of one as a name or a symbol states."""

    template: str
    #: None where only some fields are known, or the class is in no catalogue.
    instance: Instance | None = None
    #: The fields that were read from the text, where there is no instance.
    parsed_fields: tuple[Field, ...] = ()
    #: The catalogues in which to look for its places.
    catalogs: tuple[Catalog, ...] = field(default=(), repr=False)
    #: The instance string that it was read from, which can be another CK version's.
    string: str | None = None
    #: The name that it was found by, and the split-K that was logged with that.
    logged_name: str = ""
    split_k: int | None = None
    #: What it is, where no class tells that.
    title: str = ""
    #: The GPU that figures are given for. With none, they are for the usual ones.
    gpu: Gpu | None = None
    tile_kernel: TileKernel | None = None

    @classmethod
    def of(
        cls, instance: Instance, catalogs: tuple[Catalog, ...] = (), string: str | None = None
    ) -> "DescribedKernel":
        return cls(instance.template, instance, catalogs=catalogs, string=string)

    @classmethod
    def of_tile(cls, kernel: TileKernel, string: str | None = None) -> "DescribedKernel":
        return cls(
            kernel.template,
            parsed_fields=kernel.fields,
            string=string,
            title=kernel.title,
            tile_kernel=kernel,
        )

    def on(self, gpu: Gpu | None) -> "DescribedKernel":
        """Return the same kernel with the figures of one GPU."""
        return replace(self, gpu=gpu) if gpu else self

    @cached_property
    def fields(self) -> tuple[Field, ...]:
        return fields_of(self.instance) if self.instance else self.parsed_fields

    @cached_property
    def by_role(self) -> dict[str, Field]:
        return {role: one for one in self.fields for role in one.roles}

    @cached_property
    def traits(self) -> ConvTraits | GemmTraits | None:
        if self.instance:
            return self.instance.traits
        table: Table = {role: (one.value,) for role, one in self.by_role.items()}
        return traits_of(self.template, table, whole=False)

    @property
    def family(self) -> Family:
        return family_of(self.template)

    @property
    def is_ck_tile(self) -> bool:
        return self.tile_kernel is not None

    @property
    def open_fields(self) -> list[Field]:
        return [one for one in self.fields if one.is_open]

    @property
    def whole_instance(self) -> Instance | None:
        """The instance, unless a pasted row leaves some of its arguments open."""
        return None if self.open_fields else self.instance

    @property
    def instance_string(self) -> str | None:
        if self.string or self.instance is None:
            return self.string
        return write_instance_string(self.instance)

    @cached_property
    def places(self) -> tuple[Place, ...]:
        """Where the catalogues have it. A row with open names can stand for many instances."""
        if self.instance is None:
            return ()
        return tuple(place for one in self.catalogs for place in _places(self.instance, one))

    @cached_property
    def twin(self) -> tuple[Twin, bool] | None:
        """The `Default` instance that is the same kernel, and whether its catalogue has that."""
        for catalog in self.catalogs:
            library = library_of(catalog)
            if self.instance and class_of(self.instance) in library.classes:
                twin = twin_of(catalog, self.instance)
                return (twin, twin.default.id in library.ids) if twin else None
        return None

    def number(self, role: str) -> int | None:
        """Return the argument in a role, if it is a known number."""
        value = self.by_role[role].value if role in self.by_role else None
        return value if isinstance(value, int) else None

    def values_in_places(self, parameter: str) -> Iterator[Arg]:
        """Yield the values that an open parameter has in the instances that fit."""
        if self.instance is None or parameter not in self.instance.params:
            return
        ours = class_of(self.instance)
        fitting = [p.instance for p in self.places if p.instance.template == self.template]
        for theirs in set(map(class_of, fitting)):
            position = matching_positions(ours, theirs).get(ours.names.index(parameter))
            if position is not None:
                yield from (one.args[position] for one in fitting if class_of(one) is theirs)


def _places(instance: Instance, catalog: Catalog) -> list[Place]:
    found = {one.id: one for one in name_index_of(catalog).standing_for(instance)}
    if not found:
        return []
    rows = catalog.registrations
    rows = rows.loc[rows["id"].isin(list(found)), ["id", "file", "defined_in", "line"]]
    places = []
    for instance_id, file, defined_in, line in rows.to_numpy():
        if isinstance(defined_in, str):
            places.append(Place(catalog.name, found[instance_id], defined_in, int(line)))
        else:
            places.append(Place(catalog.name, found[instance_id], file, None))
    return list(dict.fromkeys(places))


def shown(value: Arg) -> str:
    """Spell an argument as the tree does: a sequence is `4×64×1`."""
    if isinstance(value, Seq) and elements(value):
        return "×".join(map(text_of, elements(value)))
    return text_of(value)


def shown_field(one: Field) -> str:
    """Spell a field as the tree does, and mark it if it is open."""
    return f"open ({one.value})" if one.is_open else shown(one.value)
