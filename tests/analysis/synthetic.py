"""Synthetic timings on real instances, and the names of the bundled sources of real ones."""

import pandas as pd

import ck_explorer as ckx

XDL = "DeviceGroupedConvFwdMultipleABD_Xdl_CShuffle"
ROCM_63, ROCM_72 = "MIOpen system database", "MIOpen system database, ROCm 7.2"
TILE_SWEEP, MOE_SWEEP = "CK Tile sweep", "aiter MoE sweep"


def layer(batch=8, channels=64, **more):
    return ckx.ConvProblem(batch, channels, 64, (28, 28), 3, padding=1, **more)


def timings(*rows, gpu="MI300X", **columns):
    """Each row is a problem, a kernel, a time and perhaps a split-K."""
    rows = [(str(problem), *rest, None)[:4] for problem, *rest in rows]
    frame = pd.DataFrame(rows, columns=["problem", "kernel", "time_ms", "split_k"])
    return frame.astype({"split_k": "Int64"}).assign(gpu=gpu, **columns)


def bundled(source):
    """Real timings: those of one bundled source."""
    rows = ckx.load_timings()
    return rows[rows["source"] == source]


def supporters(catalog, problem, gpu="MI300X"):
    """The grouped instances that a user can run on the problem."""
    verdicts = ckx.support(catalog, problem, gpu)
    found = catalog.instances[verdicts["runs"].fillna(False)]
    return found[found["family"].isin(["grouped_conv", "gemm_universal"])]


def names(catalog, problem, gpu="MI300X"):
    """Of those, the names that fit one instance."""
    return supporters(catalog, problem, gpu)["type_string"].drop_duplicates(keep=False).tolist()
