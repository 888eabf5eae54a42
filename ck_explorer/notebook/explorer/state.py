"""The explorer's whole state, as one immutable value."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from types import MappingProxyType

from ck_explorer.notebook.explorer.coded import Allowed
from ck_explorer.notebook.explorer.sources import CatalogSource, TimingSource, WorkloadSource
from ck_explorer.reflect.instance import Instance


@dataclass(frozen=True)
class Edit:
    """An instance of the catalogue that is open in the editor, and the user's variant of it."""

    original: Instance
    variant: Instance


@dataclass(frozen=True)
class ViewState:
    """The data, the question that is asked of it, and how the answer is shown."""

    catalog: CatalogSource
    timings: TimingSource
    gpu: str
    workload: WorkloadSource | None = None
    #: True until the user chooses a catalogue. Till then it follows their timings and problems.
    catalog_is_default: bool = False

    filters: Mapping[str, Allowed] = field(default_factory=dict)
    search: str = ""
    problem: str = ""
    split_k: int = 1

    selected: tuple[str, ...] = ()
    #: These instances lead the table, so that what a chart has selected can be seen.
    lifted: tuple[str, ...] = ()
    #: A column, with a minus before it for descending. With none, the most relevant rows lead.
    sort: str = ""
    page: int = 0
    page_size: int = 10
    #: With no `columns`, the table has the default ones for the question.
    columns: tuple[str, ...] = ()
    added_columns: tuple[str, ...] = ()
    hidden_columns: tuple[str, ...] = ()
    charts: tuple[str, ...] = ()
    #: The label of the group of timings that the charts draw.
    group: str = ""
    #: The problem whose candidates one of the charts ranks.
    contest: str = ""
    edit: Edit | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "filters", MappingProxyType(dict(self.filters)))

    @property
    def data(self) -> tuple[object, ...]:
        return self.catalog, self.timings, self.gpu, self.workload

    @property
    def question(self) -> tuple[object, ...]:
        """The part of the state that decides which rows there are."""
        return *self.data, self.search, self.problem, self.split_k, tuple(self.filters.items())

    @property
    def sort_column(self) -> str:
        return self.sort.removeprefix("-")

    def with_filter(self, column: str, allowed: Allowed | None) -> "ViewState":
        """Return the state with another filter on one column, or with none if `allowed` is None."""
        filters = dict(self.filters)
        if allowed is None:
            filters.pop(column, None)
        else:
            filters[column] = allowed
        return replace(self, filters=filters)
