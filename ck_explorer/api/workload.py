"""The public interface of `workload`."""

from ck_explorer.analysis.workload import Workload as Workload
from ck_explorer.analysis.workload import load_workload as load_workload
from ck_explorer.analysis.workload import read_workload as read_workload
