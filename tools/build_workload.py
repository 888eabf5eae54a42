"""Rebuild the bundled workload from AMD's published ResNet trace: `make data` runs this."""

import sys
from pathlib import Path

from ck_explorer.api.workload import EXAMPLE
from ck_explorer.traces.loader import read_traces

events = read_traces([Path(sys.argv[1]) / "traces" / "resnet.json.gz"]).events
events["source"] = events["source"].cat.rename_categories(["TraceLens ResNet"])
events.to_parquet(EXAMPLE, compression="zstd")
print(f"{len(events):,} GPU events in {EXAMPLE}")
