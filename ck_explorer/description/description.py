"""The description of one kernel."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any

from ck_explorer.catalog.catalog import stands_for
from ck_explorer.description import markup
from ck_explorer.description.explanation import explanation, wrapped
from ck_explorer.description.html_tree import html_tree
from ck_explorer.description.outline import brief, outline
from ck_explorer.description.subject import Subject, origins
from ck_explorer.description.tree import in_ascii
from ck_explorer.io.errors import InputError
from ck_explorer.model.gpus import Gpu
from ck_explorer.reflect.instance import Instance
from ck_explorer.reflect.names.instance_strings import write_instance_string
from ck_explorer.reflect.paste.declarations import write_declarations


@dataclass(frozen=True, eq=False, repr=False)
class Description(ABC):
    """What `describe` returns. A notebook shows it as an expandable tree.

    Attributes
    ----------
    instances : tuple of Instance
    instance : Instance
    catalogs : tuple of str

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> instance = next(iter(ckx.load_catalog().filter(direction="backward_data", spatial_dim=3)))
    >>> description = ckx.describe(instance)
    >>> description.brief()
    '3D Backward Data convolution'
    >>> ckx.describe(description.cpp()).instance == instance
    True
    """

    _subjects: tuple[Subject, ...]
    #: What the search has to say, such as that the name is another version's.
    _remarks: tuple[str, ...] = ()
    #: The catalogues that have each kernel, where the search knows that already.
    _found_in: tuple[tuple[str, ...], ...] = ()

    @property
    def instances(self) -> tuple[Instance, ...]:
        """All that the text can mean. There is none for a name that no catalogue holds."""
        return tuple(subject.instance for subject in self._subjects if subject.instance)

    @property
    def instance(self) -> Instance:
        """The one instance that is meant. It is an `InputError` if there are several, or none."""
        if len(self.instances) != 1:
            count = len(self.instances) or "no"
            raise InputError(" ".join([f"The text stands for {count} instances.", *self._notes()]))
        return self.instances[0]

    @property
    def catalogs(self) -> tuple[str, ...]:
        """The names of the catalogues that answered."""
        found = self._found_in or [[p.catalog for p in s.places] for s in self._subjects]
        return tuple(dict.fromkeys(name for names in found for name in names))

    @abstractmethod
    def brief(self) -> str:
        """One line, such as `2D Forward convolution`."""

    @abstractmethod
    def detailed(self, ascii: bool = False) -> str:
        """The tree as text, in the format of CK's own `detailed()`.

        Parameters
        ----------
        ascii : bool
            Whether to draw it in ASCII alone.
        """

    @abstractmethod
    def instance_string(self) -> str:
        """The class with all its arguments, as CK's `instance_string()` spells them."""

    def cpp(self) -> str:
        """The includes, and for each instance a `using` declaration with labelled arguments."""
        return write_declarations(self.instances or (self.instance,))

    @abstractmethod
    def explain(self) -> str:
        """What each choice means and costs, in sentences."""

    def to_dict(self) -> dict[str, Any]:
        """Plain data that `json.dumps` takes. `kernels` has an entry for each that is meant."""
        return {
            "version": 1,
            "brief": self.brief(),
            "catalogs": list(self.catalogs),
            "notes": self._notes(),
            "kernels": [_data(subject) for subject in self._subjects],
        }

    def _notes(self) -> list[str]:
        return [*self._remarks, *self._releases()]

    def _releases(self) -> list[str]:
        searched = (each for one in self._subjects[:1] if one.instance for each in one.catalogs)
        return list(filter(None, [stands_for(searched)]))

    @abstractmethod
    def _repr_html_(self) -> str: ...

    def __repr__(self) -> str:
        return self.detailed()


def subjects_of(description: Description) -> tuple[Subject, ...]:
    return description._subjects


def on_gpu(description: Description, gpu: Gpu | str | None) -> Description:
    """The same, with the LDS of that GPU alone."""
    return replace(description, _subjects=tuple(one.on(gpu) for one in subjects_of(description)))


def string_of(subject: Subject) -> str | None:
    return subject.string or (write_instance_string(subject.instance) if subject.instance else None)


def _data(subject: Subject) -> dict[str, Any]:
    whole = None if subject.open_fields else subject.instance
    return {
        "id": whole and whole.id,
        "template": subject.template,
        "brief": brief(subject),
        "type_string": whole and whole.type_string,
        "instance_string": string_of(subject),
        "params": {one.name: None if one.is_open else one.value for one in subject.fields},
        "open": {one.name: str(one.value) for one in subject.open_fields},
        "defined": [
            {"catalog": p.catalog, "id": p.instance.id, "file": p.file, "line": p.line}
            for p in subject.places
        ],
    }


class KernelDescription(Description):
    """The description of one kernel of any class."""

    @property
    def _subject(self) -> Subject:
        return self._subjects[0]

    def brief(self) -> str:
        return brief(self._subject)

    def detailed(self, ascii: bool = False) -> str:
        text = outline(self._subject).text()
        if string_of(self._subject) is None:
            text = "\n".join([text, "", *self._notes()])
        return in_ascii(text) if ascii else text

    def instance_string(self) -> str:
        return string_of(self._subject) or write_instance_string(self.instance)

    def explain(self) -> str:
        remarks = [wrapped([" ".join(self._remarks)])] if self._remarks else []
        return "\n\n".join([*remarks, explanation(self._subject)])

    def _notes(self) -> list[str]:
        return [*self._remarks, *origins(self._subject), *self._releases()]

    def _repr_html_(self) -> str:
        return markup.page(html_tree(self._subject, self._notes()))

    def __repr__(self) -> str:
        tree = outline(self._subject).text()
        return "\n".join([tree, "", self._subject.template, *self._notes()])


class ConvDescription(KernelDescription):
    """The `Description` of one convolution kernel, grouped or not.

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> isinstance(ckx.describe("19ffcb0cdbfd"), ckx.ConvDescription)
    True
    """


class GemmDescription(KernelDescription):
    """The `Description` of one GEMM kernel, in any of its forms.

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> ckx.describe(next(iter(ckx.load_catalog().filter(family="gemm_splitk")))).brief()
    'Split-K GEMM'
    """


def description_of(subject: Subject, remarks: tuple[str, ...] = ()) -> Description:
    kinds = {"conv": ConvDescription, "gemm": GemmDescription}
    return kinds.get(subject.family.operation, KernelDescription)((subject,), remarks)
