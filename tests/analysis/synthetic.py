"""Synthetic timings on real instances. No time here was measured."""

import pandas as pd

import ck_explorer as ckx

XDL = "DeviceGroupedConvFwdMultipleABD_Xdl_CShuffle"


def layer(batch=8, channels=64, **more):
    return ckx.ConvProblem(batch, channels, 64, (28, 28), 3, padding=1, **more)


def timings(*rows, gpu="MI300X", **columns):
    """Each row is a problem, a kernel, a time and perhaps a split-K."""
    rows = [(str(problem), *rest, None)[:4] for problem, *rest in rows]
    frame = pd.DataFrame(rows, columns=["problem", "kernel", "time_ms", "split_k"])
    return frame.astype({"split_k": "Int64"}).assign(gpu=gpu, **columns)


def supporters(catalog, problem, gpu="MI300X"):
    """The grouped instances that a user can run on the problem."""
    verdicts = ckx.support(catalog, problem, gpu)
    found = catalog.instances[(verdicts["verdict"] == "yes") & verdicts["available"]]
    return found[found["family"].isin(["grouped_conv", "gemm_universal"])]


def names(catalog, problem, gpu="MI300X"):
    """Of those, the names that fit one instance."""
    return supporters(catalog, problem, gpu)["type_string"].drop_duplicates(keep=False).tolist()
