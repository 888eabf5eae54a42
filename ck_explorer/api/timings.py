"""The public interface of `timings`."""

from ck_explorer.timings.catalog_join import join as join
from ck_explorer.timings.dataset.dataset import Dataset as Dataset
from ck_explorer.timings.dataset.dataset import ingest as ingest
from ck_explorer.timings.loader import read_timings as read_timings
from ck_explorer.timings.storage import load_timings as load_timings
