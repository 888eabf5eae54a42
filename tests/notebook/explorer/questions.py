"""What the tests ask of the explorer."""

XDL = "DeviceGroupedConvFwdMultipleABD_Xdl_CShuffle"
NAME = f"{XDL}<256, 128, 128, 32, Default, 32, 32, 2, 2, 8, 8, 8, 1, 1, 1>"
OLDER_NAME = f"{XDL}<64, 64, 32, 16, Filter1x1Pad0, 32, 32, 2, 1, 4, 4, 4, 1, 1>"
FORWARD = {"direction": "forward", "spatial_dim": 2, "data_type": "fp16", "layout": "NHWGC"}
INTERWAVE = {"scheduler": "Interwave", "specialization": "Filter1x1Stride1Pad0"}
STEM = (
    "MIOpenDriver convfp16 -n 64 -c 3 -H 224 -W 224 -k 64 -y 7 -x 7 -p 3 -q 3 -u 2 -v 2 -F 1 "
    "--in_layout NHWC --fil_layout NHWC --out_layout NHWC"
)
MARKUP = "</script><img src=x onerror=alert(1)>"
#: A made-up line of aiter's log, for a layer of the kind that the bundled sweep has timed.
MOE_MISS = (
    "[aiter] [fused_moe] using 2stage default for ('gfx942', 304, 64, 4096, 384, 64, 4, "
    "'ActivationType.Swiglu', 'torch.bfloat16', 'torch.float8_e4m3fnuz', 'torch.float8_e4m3fnuz', "
    "'QuantType.per_Token', True, False)"
)
#: This is Python for the fastest fp16 row of each problem of ROCm 6.3, where it names one instance.
NAMED_WINNERS = (
    "ckx.join(ckx.load_timings().query(\"source == 'MIOpen system database' and data_type == "
    "'fp16'\"), '2024-10').sort_values('time_ms', kind='stable').drop_duplicates('problem')"
    ".dropna(subset='id')"
)
