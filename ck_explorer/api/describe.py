"""`describe`, and the descriptions that it returns."""

import os
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ck_explorer.api.descriptor import ImplementationDescriptor as ImplementationDescriptor
from ck_explorer.api.inputs import CatalogInput, resolve_gpu
from ck_explorer.api.kernel_text import search_text, searched_catalogs
from ck_explorer.catalog.resolve import TextKind
from ck_explorer.description.kernel import DescribedKernel
from ck_explorer.description.lookup import Lookup, Search, look_up
from ck_explorer.description.outline import brief, outline
from ck_explorer.description.tree import in_ascii
from ck_explorer.io.errors import InputError
from ck_explorer.io.files import PathLike
from ck_explorer.io.pasted_text import resolve_text
from ck_explorer.model.gpus import Gpu
from ck_explorer.reflect.instance import Instance
from ck_explorer.reflect.names.instance_strings import write_instance_string
from ck_explorer.reflect.names.logged_name import read_name
from ck_explorer.reflect.paste.declarations import write_declarations
from ck_explorer.report.description import markup, notes
from ck_explorer.report.description.candidates import CandidateReport
from ck_explorer.report.description.explanation import explanation, wrapped
from ck_explorer.report.description.html_tree import html_tree


def describe(
    what: Instance | PathLike, catalog: CatalogInput | None = None, **columns: object
) -> "Description":
    """Describe an instance, an id, a logged name, a kernel symbol, an instance string, or C++.

    Parameters
    ----------
    what : Instance, str or path
        The kernel, or a text file that holds it.
    catalog : Catalog, str or path, optional
        Where to look. By default, in every bundled catalogue.
    **columns
        As in `Catalog.filter`, to narrow down a name that fits several instances.

    Returns
    -------
    Description
        Of all the instances that fit.

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> name = "DeviceGroupedConvFwdMultipleABD_Xdl_CShuffle<256, 128, 128, 32, Default, " \\
    ...        "32, 32, 2, 2, 8, 8, 8, 1, 1, 1>"
    >>> len(ckx.describe(name, "2024-10").instances)
    34
    >>> ckx.describe(name, "2024-10", spatial_dim=2, layout="NHWGC", data_type="fp16").brief()
    '2D Forward convolution'
    """
    if isinstance(what, Instance) and not columns:
        kernel = DescribedKernel.of(what, searched_catalogs(catalog))
        return _description_of(Lookup(None, (kernel,)))
    if isinstance(what, Instance):
        text = write_declarations([what])
    elif isinstance(what, str | os.PathLike):
        text = resolve_text(what)
    else:
        raise InputError(f"Cannot describe a {type(what).__name__}. {notes.VALID_TEXT}")
    search = search_text(text, catalog, columns)
    _expect_names_on_one_line(search)
    lookups = look_up(search)
    if not lookups:
        raise InputError(notes.no_instance_message(search))
    if len(lookups) > 1:
        return SeveralNamesDescription(tuple(lookups))
    return _description_of(lookups[0])


def _expect_names_on_one_line(search: Search) -> None:
    if search.kind is not TextKind.NAME:
        return
    names = {name.text for name in map(read_name, search.text.splitlines()) if name.template}
    if len(names) > 1 and len(search.resolutions[0].names) > 1:
        raise InputError(
            f"The text has {len(names)} kernel names. Describe one line at a time, or read a "
            "whole log with ckx.read_timings()."
        )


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

    #: There is one lookup for each kernel name in the text.
    _lookups: tuple[Lookup, ...]
    _with_pictures: bool = True

    @property
    def instances(self) -> tuple[Instance, ...]:
        """All that the text can mean. There is none for a name that no catalogue holds."""
        return tuple(instance for lookup in self._lookups for instance in lookup.instances)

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
        names: list[str] = []
        for lookup in self._lookups:
            if len(lookup.found) > 1:
                names += [name for found_in in lookup.found.values() for name in found_in]
            else:
                names += [place.catalog for kernel in lookup.kernels for place in kernel.places]
        return tuple(dict.fromkeys(names))

    @abstractmethod
    def brief(self) -> str:
        """Say what it is in one line, such as `2D Forward convolution`."""

    def detailed(self, ascii: bool = False) -> str:
        """Write the tree as text, in the format of CK's own `detailed()`.

        Parameters
        ----------
        ascii : bool
            Whether to draw it in ASCII alone.
        """
        return in_ascii(self._text()) if ascii else self._text()

    def instance_string(self) -> str:
        """Write the class and its arguments as CK's `instance_string()` does, a line for each."""
        strings = [kernel.instance_string for kernel in kernels_of(self) if kernel.instance_string]
        if not strings:
            strings = list(map(write_instance_string, self.instances or (self.instance,)))
        return "\n".join(dict.fromkeys(strings))

    def cpp(self) -> str:
        """Write the includes, and for each instance a `using` with labelled arguments."""
        return write_declarations(self.instances or (self.instance,))

    @abstractmethod
    def explain(self, glossary: bool = False) -> str:
        """Say what each choice means and costs, with this kernel's numbers.

        Parameters
        ----------
        glossary : bool
            Whether to append every argument with the meaning of its parameter.
        """

    def to_dict(self) -> dict[str, Any]:
        """Return plain data that `json.dumps` takes. `kernels` has an entry for each one shown."""
        return {
            "version": 1,
            "brief": self.brief(),
            "catalogs": list(self.catalogs),
            "notes": self._notes(),
            "kernels": [_plain_data(kernel) for kernel in kernels_of(self)],
        }

    @cached_property
    def _search_notes(self) -> list[str]:
        return [note for lookup in self._lookups for note in notes.search_notes(lookup)]

    def _notes(self) -> list[str]:
        return [*self._search_notes, *notes.release_notes(kernels_of(self)[0])]

    @abstractmethod
    def _text(self) -> str: ...

    @abstractmethod
    def _html(self) -> str: ...

    def _repr_html_(self) -> str:
        return markup.page(self._html())

    def __repr__(self) -> str:
        return self._text()


class KernelDescription(Description):
    """The description of one kernel of any class."""

    @property
    def _kernel(self) -> DescribedKernel:
        return self._lookups[0].kernels[0]

    def brief(self) -> str:
        if len(self.instances) > 1:  # They are too many to list.
            return f"{len(self.instances):,} candidates: {brief(self._kernel)}"
        return brief(self._kernel)

    def explain(self, glossary: bool = False) -> str:
        text = explanation(self._kernel, with_glossary=glossary)
        if self._search_notes:
            return f"{wrapped([' '.join(self._search_notes)])}\n\n{text}"
        return text

    def _notes(self) -> list[str]:
        kernel = self._kernel
        return [
            *self._search_notes,
            *notes.kernel_notes(kernel),
            *notes.source_notes(kernel),
            *notes.compiled_notes(kernel),
            *notes.release_notes(kernel),
        ]

    def _text(self) -> str:
        tree = outline(self._kernel).text()
        if self._kernel.instance_string is None:
            return "\n".join([tree, "", *self._notes()])
        return tree

    def _html(self) -> str:
        return html_tree(self._kernel, self._search_notes, self._with_pictures)

    def __repr__(self) -> str:
        return "\n".join([outline(self._kernel).text(), "", self._kernel.template, *self._notes()])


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


class CandidatesDescription(Description):
    """The description of the instances that one name fits, or of the rows of one paste."""

    @cached_property
    def _report(self) -> CandidateReport:
        return CandidateReport(self._lookups[0], self._notes())

    def brief(self) -> str:
        return self._report.brief()

    def explain(self, glossary: bool = False) -> str:
        return self._report.explanation(with_glossary=glossary)

    def _text(self) -> str:
        return self._report.text()

    def _html(self) -> str:
        return self._report.html()


class SeveralNamesDescription(Description):
    """The description of a line that names several kernels, one after the other."""

    @cached_property
    def _parts(self) -> list[Description]:
        return list(map(_description_of, self._lookups))

    def brief(self) -> str:
        return f"{len(self._parts)} kernels: {'; '.join(part.brief() for part in self._parts)}"

    def explain(self, glossary: bool = False) -> str:
        return self._numbered([part.explain(glossary) for part in self._parts])

    def _text(self) -> str:
        return self._numbered([part._text() for part in self._parts])

    def _html(self) -> str:
        return "".join(part._html() for part in self._parts)

    def __repr__(self) -> str:
        return self._numbered(list(map(repr, self._parts)))

    def _numbered(self, texts: list[str]) -> str:
        return "\n\n".join(f"Kernel {n} of {len(texts)}: {text}" for n, text in enumerate(texts, 1))


def _description_of(lookup: Lookup) -> Description:
    if len(lookup.kernels) > 1:
        return CandidatesDescription((lookup,))
    kinds = {"conv": ConvDescription, "gemm": GemmDescription}
    return kinds.get(lookup.kernels[0].family.operation, KernelDescription)((lookup,))


def kernels_of(description: Description) -> tuple[DescribedKernel, ...]:
    """Return the kernels that a description shows."""
    return tuple(kernel for lookup in description._lookups for kernel in lookup.kernels)


def on_gpu(description: Description, gpu: Gpu | str | None) -> Description:
    """Return the description for the explorer: one GPU's figures, and no pictures in advance."""
    device = resolve_gpu(gpu) if gpu else None
    lookups = (
        replace(lookup, kernels=tuple(kernel.on(device) for kernel in lookup.kernels))
        for lookup in description._lookups
    )
    return type(description)(tuple(lookups), _with_pictures=False)


def _plain_data(kernel: DescribedKernel) -> dict[str, Any]:
    whole = kernel.whole_instance
    return {
        "id": whole.id if whole else None,
        "template": kernel.template,
        "brief": brief(kernel),
        "type_string": whole.type_string if whole else None,
        "instance_string": kernel.instance_string,
        "params": {one.name: None if one.is_open else one.value for one in kernel.fields},
        "open": {one.name: str(one.value) for one in kernel.open_fields},
        "defined": [
            {"catalog": p.catalog, "id": p.instance.id, "file": p.file, "line": p.line}
            for p in kernel.places
        ],
    }
