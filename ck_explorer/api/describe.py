"""The public interface of `describe`."""

from ck_explorer.description.description import ConvDescription as ConvDescription
from ck_explorer.description.description import Description as Description
from ck_explorer.description.description import GemmDescription as GemmDescription
from ck_explorer.description.descriptor import ImplementationDescriptor as ImplementationDescriptor
from ck_explorer.description.lookup import describe as describe
