"""What every reader's rows get: a GPU label, rates computed anew, and flags."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ck_explorer.formats.aiter import FAMILIES
from ck_explorer.io.columns import TEXT, typed
from ck_explorer.model.gpus import GPUS, Gpu, find_gpu, names_product, usual_gpu
from ck_explorer.model.problem_fields import ELEMENT_BYTES
from ck_explorer.timings import schema
from ck_explorer.timings.groups import distinct
from ck_explorer.timings.releases import with_versions
from ck_explorer.timings.schema import ABOVE_PEAK, CONTRADICTION

# Sources round a rate to two decimals, and the time that it came from to a few digits.
_ABSOLUTE_SLACK, _RELATIVE_SLACK = 0.01, 0.02
_PRODUCTS = {gpu.name: gpu for gpu in GPUS}
_PEAK_COLUMNS = ("gpu", "data_type", "weight_type", "compute_type")
_NEVER_SPLIT = re.compile(
    "|".join(f"{family.prefix}_(?!cktile)" for family in FAMILIES if not family.splits)
)


def _gpu_columns(stated: Mapping[str, Any], given: str | None) -> dict[str, Any]:
    """Label a row from what its file states, and from the GPU that the user gave where it fits."""
    if stated["gpu"] is not None and stated["gpu_assumed"] is False:
        return dict(stated)
    arch, cus = stated["arch"], stated["cus"]
    if given is not None:
        gpu = find_gpu(given)
        if arch in (None, gpu.arch):
            if not names_product(given):
                arch = gpu.arch
            elif cus in (None, gpu.cus):
                return {"gpu": gpu.name, "arch": gpu.arch, "cus": gpu.cus, "gpu_assumed": False}
    if arch is None:
        return {"gpu": None, "arch": None, "cus": cus, "gpu_assumed": None}
    if usual := usual_gpu(arch, cus):
        return {"gpu": usual.name, "arch": arch, "cus": usual.cus, "gpu_assumed": True}
    name = arch if cus is None else f"{arch} ({cus} CUs)"
    return {"gpu": name, "arch": arch, "cus": cus, "gpu_assumed": False}


def product(label: object) -> Gpu | None:
    """Return the product that a cell of the column `gpu` names, if it names one."""
    return _PRODUCTS.get(str(label))


def peak(row: Mapping[str, Any]) -> float | None:
    """Return the TFLOP/s that bound a row, where its GPU and its compute type are known."""
    gpu, data_type, compute_type = product(row["gpu"]), row["data_type"], row["compute_type"]
    if gpu is None or data_type is None or (data_type == "fp32" and compute_type is None):
        return None
    if compute_type not in (None, "default"):
        return gpu.peak(compute_type)
    # Of two input types, the narrower is converted. In a wider type's problem, weights that are
    # wider still are a result, not an input.
    if data_type in ("fp8", "bf8", "fp4") and row["weight_type"]:
        widest = max(row["weight_type"], data_type, key=lambda kind: ELEMENT_BYTES.get(kind, 0))
        return gpu.peak(widest)
    return gpu.peak(data_type)


def flagged(flags: "pd.Series[Any]", rows: ArrayLike, reason: str) -> "pd.Series[Any]":
    """Give the marked rows this flag. A row that was superseded stays so."""
    marked = np.asarray(rows, dtype=bool)
    if not marked.any():
        return flags
    marked = marked & (flags != schema.SUPERSEDED).to_numpy(dtype=bool, na_value=True)
    reasons = list(dict.fromkeys([*flags.cat.categories, reason]))
    return flags.cat.set_categories(reasons).mask(marked, reason).cat.remove_unused_categories()


def relabel(frame: pd.DataFrame, gpu: str | None) -> pd.DataFrame:
    """Label the rows with their GPU, and add what follows from its peak."""
    stated, codes = distinct(frame, ("gpu", "arch", "cus", "gpu_assumed"))
    frame = frame.assign(**schema.spread([_gpu_columns(each, gpu) for each in stated], codes))
    kinds, codes = distinct(frame, _PEAK_COLUMNS)
    peaks = np.array([peak(kind) or np.nan for kind in kinds], dtype=float)
    share = frame["tflops"] / peaks[codes]
    return frame.assign(peak_share=share, flag=flagged(frame["flag"], share > 1, ABOVE_PEAK))


def with_real_splits(frame: pd.DataFrame) -> pd.DataFrame:
    """Set `split_k` to 1 for aiter's wrappers that launch one split, whatever a table states."""
    kernels = typed(frame["kernel"], TEXT)
    never_splits = [bool(_NEVER_SPLIT.match(name)) for name in kernels.categories]
    if not any(never_splits):
        return frame
    rows = np.array([*never_splits, False])[kernels.codes] & frame["split_k"].notna()
    return frame.assign(split_k=frame["split_k"].mask(rows, 1))


def complete(columns: Mapping[str, Any], source: str, gpu: str | None) -> pd.DataFrame:
    """Make a reader's columns a frame of the schema. `tflops` comes in as the source states it."""
    rows = len(columns["kernel"])
    frame = schema.frame_of({"source": source, "status": "ok", "problem": "", **columns}, rows)
    time = np.where(frame["status"] == "ok", frame["time_ms"], np.nan)
    flop, stated_rate = frame["flop"].to_numpy(), frame["tflops"].to_numpy()
    with np.errstate(all="ignore"):
        rate = flop / (time * 1e9)
        contradicts = np.abs(stated_rate - rate) > _ABSOLUTE_SLACK + _RELATIVE_SLACK * rate
        intensity = flop / frame["bytes"].to_numpy()
    # With no problem to count FLOP from, the source's own rate is the only one.
    rate = np.where(np.isnan(flop) & ~np.isnan(time), stated_rate, rate)
    flag = flagged(frame["flag"], contradicts, CONTRADICTION)
    frame = frame.assign(time_ms=time, tflops=rate, intensity=intensity, flag=flag)
    return relabel(with_versions(with_real_splits(frame)), gpu)
