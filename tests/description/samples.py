"""Kernels for the tests: names, a row in the style of an instance header, and seeded samples."""

import random

from hypothesis import settings

XDL = "DeviceGroupedConvFwdMultipleABD_Xdl_CShuffle"
NAME = f"{XDL}<256, 128, 128, 32, Default, 32, 32, 2, 2, 8, 8, 8, 1, 1, 1>"
SIGNATURE = {"spatial_dim": 2, "layout": "NHWGC", "data_type": "fp16"}
_COPY = "S<4, 64, 1>, S<1, 0, 2>, S<1, 0, 2>, 2, 8, 8, 1"
ROW = f"""
    // a square tile
    {XDL}<NDimSpatial, ALayout, BLayout, DsLayout, ELayout,
        F16, F16, F32, F16, DsLayout, F16, PassThrough, PassThrough, PassThrough,
        ConvSpec, GemmMNKPadding, 1, /* threads, > 0 */ 256, 128, 128, 32, 8, 8, 32, 32, 2, 2,
        {_COPY},  // A
        {_COPY},  // B
        1, 1, S<1, 32, 1, 8>, 8>,
"""
seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)


def square(catalog):
    """The instance that NAME means for SIGNATURE."""
    (instance,) = catalog.find(NAME, **SIGNATURE, fused_op="PassThrough")
    return instance


def first(catalog, **columns):
    return next(iter(catalog.filter(**columns)))


def of_every_class(catalog, count):
    chooser = random.Random(7)
    for _, ids, _ in catalog._library.groups(catalog.instances.index):
        yield from map(catalog.__getitem__, chooser.sample(list(ids), min(count, len(ids))))
