"""Rebuild the bundled timings from AMD's published measurements: `make data` runs this."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from ck_explorer.api.timings import read_timings
from ck_explorer.io.columns import TEXT
from ck_explorer.io.errors import InputError
from ck_explorer.timings import schema, storage
from ck_explorer.timings.releases import DIFFUSION_DATABASE, SYSTEM_DATABASES

_SYSTEM_FOLDERS = {"ROCm 6.3": "miopen-system-gfx942", "ROCm 7.2": "miopen-system-gfx942-rocm7.2"}
_DIFFUSION_PROBLEMS = 350
_GEMM_PROBLEMS = 275


def _on_both_gpus(rows: pd.DataFrame, count: int) -> pd.DataFrame:
    """Select the fastest rows of `count` problems that both GPUs ran, spread evenly by FLOP."""
    rows = rows[rows["time_ms"].notna() & rows["flag"].isna() & rows["cus"].isin([304, 256])]
    rows = rows.astype({"problem": str}).sort_values(["flop", "problem", "time_ms"])
    rows = rows.drop_duplicates(["problem", "gpu"])
    shared = rows.loc[rows.duplicated("problem"), "problem"]
    chosen = shared.iloc[np.linspace(0, len(shared) - 1, count).round().astype(int)]
    return rows[rows["problem"].isin(chosen)].sort_values("gpu", kind="stable")


def _channels_last(folder: Path) -> pd.DataFrame:
    """Select every CK row of a system database whose time includes no transposes."""
    rows = read_timings(folder / "*.bz2")
    return rows[~rows["includes_transposes"]]


def select(measurements: Path) -> pd.DataFrame:
    diffusion = read_timings(measurements / "amd-diffusion-userdb" / "*db.txt")
    gemms = read_timings(measurements / "aiter" / "**" / "*a8w8_blockscale_tuned_gemm*")
    sweep = read_timings(measurements / "ck-tile-conv-sweep-gfx950" / "*.csv", gpu="gfx950")
    system = {
        name: _channels_last(measurements / _SYSTEM_FOLDERS[release.rocm]).assign(
            version=release.miopen
        )
        for name, release in SYSTEM_DATABASES.items()
    }
    sources = system | {
        DIFFUSION_DATABASE: _on_both_gpus(
            diffusion[diffusion["includes_transposes"]], _DIFFUSION_PROBLEMS
        ),
        "aiter tuned GEMMs": _on_both_gpus(gemms, _GEMM_PROBLEMS),
        # In this table the label compv4 probably does not describe the kernel that ran.
        "CK Tile sweep": sweep[sweep["kernel"].str.endswith("compv3")],
        "aiter MoE sweep": read_timings(measurements / "aiter-moe" / "profile_fmoe.csv.gz"),
    }
    whole = pd.concat(rows.assign(source=name) for name, rows in sources.items())
    text = {name: "string" for name, dtype in schema.COLUMNS.items() if dtype == TEXT}
    return schema.frame_of({str(n): v for n, v in whole.astype(text).items()}, len(whole))


def main() -> None:
    parser = argparse.ArgumentParser(description="Rebuild the bundled timings.")
    parser.add_argument("measurements", type=Path, help="the folder that data/README.md describes")
    try:
        frame = select(parser.parse_args().measurements)
    except InputError as error:
        parser.error(str(error))
    storage.save(frame, storage.BUNDLED)
    print(f"{len(frame):,} timings in {storage.BUNDLED}")


if __name__ == "__main__":
    main()
