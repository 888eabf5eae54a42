"""The public interface of `catalogs`."""

from ck_explorer.catalog.catalog import load_catalog as load_catalog
from ck_explorer.scanner.checkout import scan as scan
