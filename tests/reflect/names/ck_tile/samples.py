"""Names and symbols in each generator's form. Their sizes are made up."""

_FORWARD = "b64x32x16x96x32x128_r2x1x1_r1x2x1_w32x32x16_w16x16x32"
_SHAPE = "48x96x64_1x2x1_16x16x32"
_TILE = (48, 96, 64)
_QK = (64, 32, 16, 96, 32, 128)
#: Each with its kind, its tile, and some of its other fields.
NAMES = [
    (
        f"fmha_fwd_d128_fp8bf16_group_{_FORWARD}_o3_qr_async_vc_pssk_logits_alibi_mc_lse_ndropout_"
        "skip_kv_blockscale_ntrload_sink_gfx950",
        "fmha_fwd",
        _QK,
        {"Pipeline": "qr_async", "kPadSeqLenK": True, "kPadHeadDimQ": False, "Mask": "causal"}
        | {"Gemm1BlockWarps": "Seq(1,2,1)", "QScaleEnum": "kv_blockscale", "kBlockPerCu": 3},
    ),
    (
        "fmha_fwd_d128_fp16_batch_shb_b64x32x16x96x32x128_r2x1x1_w32x32x16_qr_vr_psk_mask",
        "fmha_fwd",
        _QK,
        {"TilePartitioner": "shb", "kPadSeqLenQ": False, "kPadSeqLenK": True},
    ),
    (
        f"fmha_fwd_splitkv_d128_bf16_batch_{_FORWARD}_qr_nwarp_sshuffle_vr_npad_nlse_npagedkv",
        "fmha_fwd_splitkv",
        _QK,
        {"Pipeline": "qr_nwarp_sshuffle", "kIsPagedKV": False},
    ),
    (
        f"fmha_fwd_pagedkv_d128_bf16_batch_{_FORWARD}_qr_pagedkv_vr_pd_squant_npagedkv",
        "fmha_fwd_pagedkv",
        _QK,
        {"Pipeline": "qr_pagedkv", "kIsPagedKV": False, "kDoFp8StaticQuant": True},
    ),
    (
        f"fmha_batch_prefill_d128_bf16_group_ps16_{_FORWARD}_qr_async_vr_ps_vectorized_vllm",
        "fmha_batch_prefill",
        _QK,
        {"kPageBlockSize": 16, "kPadSeqLenQ": True, "kKVLookupTable": "vllm"},
    ),
    (
        "fmha_fwd_splitkv_combine_d64_fp16_group_b16_unused_pdv_nlse",
        "fmha_fwd_splitkv_combine",
        (16,),
        {"kPadSeqLenQ": False, "kPadHeadDimV": True},
    ),
    (
        "fmha_fwd_appendkv_d64_bf16_b16x32x64x96_vr_psskddv_half",
        "fmha_fwd_appendkv",
        (16, 32, 64, 96),
        {"RotaryEnum": "half"},
    ),
    (
        "fmha_bwd_d64_bf16_group_b16x96x64x16x64x16x32x64x64_r1x4x1_r4x1x1_r2x2x1_w16x16x32_"
        "w16x16x16_o1_maxq16_pd8dv1_bias_dbias_mg_dropout_wg16_storerandval_ndeterministic_trload",
        "fmha_bwd",
        (16, 96, 64, 16, 64, 16, 32, 64, 64),
        {"Gemm4BlockWarps": "Seq(2,2,1)", "kPadHeadDimQ": 8, "Dropout": "wg16_storerandval"},
    ),
    ("fmha_bwd_convert_dq_d64_fp16_b32x0_group_o2_psd", "fmha_bwd_convert_dq", (32, 0), {}),
    (
        f"gemm_multi_d_fp16_rcrr_mem_default_default_True_False_True_False_{_SHAPE}",
        "gemm_multi_d",
        _TILE,
        {"DLayout": "RowMajor", "Epilogue": "default", "Scheduler": "Default", "kPadK": True},
    ),
    (
        f"gemm_preshuffle_fp8_rcr_preshufflev2_cshuffle_default_False_False_False_True_{_SHAPE}",
        "gemm_preshuffle",
        _TILE,
        {"PipelineName": "preshufflev2", "Persistent": True, "NWarp": 2, "KWarpTile": 32},
    ),
    (
        f"gemm_bf16_ccr_compv3_cshuffle_intrawave_False_False_False_False_atomic_{_SHAPE}",
        "gemm_streamk",
        _TILE,
        {"ALayout": "ColumnMajor", "ReductionStrategy": "atomic"},
    ),
    (
        f"bf16_rcr_compv3_cshuffle_intrawave_reduction_False_False_False_True_{_SHAPE}",
        "gemm_streamk",
        _TILE,
        {"ReductionStrategy": "reduction", "Persistent": True},
    ),
    (
        f"gemm_fp16_rcrr_compv4_cshuffle_intrawave_True_True_True_False_{_SHAPE}_multid_Relu_d2",
        "gemm_multi_d",
        _TILE,
        {"DOperation": "Relu", "NumDTensor": 2},
    ),
    (
        f"grouped_gemm_abquant_fp8i4_rcr_compv3_permute_n_intrawave_{_SHAPE}_aqg1x1x64_bqg1x8x32_"
        "preshuffleb_preshufflebq_transposec",
        "grouped_gemm_quant",
        _TILE,
        {"BDataType": "i4", "AQuantGroupK": 64, "BQuantGroupN": 8, "PreshuffleBQ": True},
    ),
    (
        f"grouped_conv_bwd_weight_bf16_ndhwgc_3d_basic_v1_cshuffle_intrawave_{_SHAPE}_vec1_2_4_gm8_"
        "dsb_2stage_filter1x1_stride1_pad0_streamk_tree_persistent_large_tensor_pad101",
        "grouped_conv_backward_weight",
        _TILE,
        {"NDimSpatial": 3, "VectorSizeC": 4, "ConvSpecialization": "Filter1x1Stride1Pad0"}
        | {"NumGroupsToMerge": 8, "kPadN": False, "PipelineName": "basic_v1"},
    ),
    (
        f"grouped_conv_bwdd_fp16_nhwgc_2d_mem_cshuffle_interwave_{_SHAPE}",
        "grouped_conv_backward_data",
        _TILE,
        {"Scheduler": "Interwave"},
    ),
    (
        "grouped_convolution_forward_bf16_NHWGC_GKYXC_NHWGK_gemm_pipeline_AgBgCrCompV3_48x96x64_128_"
        "2x4x8_1x2_1x1x1_gemm_problem_128_1x1x1_Intrawave_NumWaveGroups_1_DoubleSmemBuffer_0_epilogue_"
        "CShuffleEpilogue_1x2_16x16x32_2_CNotTransposed_Default_MergedGroups_2_SplitImage_0_"
        "ExplicitGemm_1",
        "grouped_conv_forward",
        _TILE,
        {"BlockSize": 128, "VectorSizeC": 2, "KWarpTile": 32, "ConvSpecialization": "Default"},
    ),
    (
        "gemm_fp8_pk_int4_pipeline_AgBgCrCompV4_48x96x64x128_2x4x8_0x0x1",
        "gemm",
        _TILE,
        {"BDataType": "pk_int4", "BlockSize": 128, "kPadK": True},
    ),
    ("gemm_fp16_pipeline_AgBgCrMe_48x96x64_2x4x8_0x0x0", "gemm", _TILE, {"PipelineName": "mem"}),
    (
        "gemm_1_pipeline_AGmemBGmemCRegV1_48x96x64x128_16x16x32_2x4x8_0x0x0",
        "flatmm",
        _TILE,
        {"KWarpTile": 32, "VectorSizeA": 2},
    ),
    (
        "gemm_quant_1_bquant_pipeline_AgBgCrCompV3_48x96x64_128_1x2_16x16x32_0x0x1_"
        "quant_group_shape_1x1x32",
        "gemm_quant",
        _TILE,
        {"QuantType": "bquant", "QuantGroupK": 32},
    ),
    (
        f"a8w8_blockscale_cktile_{_SHAPE}_intrawave_0x1x0_2_aqrm",
        "gemm_blockscale",
        _TILE,
        {"TransposeC": True, "Persistent": False, "kBlockPerCu": 2, "AQRowMajor": True},
    ),
    (
        f"a8w8_bpreshuffle_cktile_0x0x8x4x1x0x0x0x1x2_{_SHAPE}_default",
        "gemm_bpreshuffle",
        _TILE,
        {"GroupNum": 8, "M01": 4, "kPadK": True, "kBlockPerCu": 2},
    ),
    ("deepgemm_128x48x96x64_16x16x32_1x2", "grouped_flatmm", _TILE, {"NWarp": 2}),
    (
        "moe_cktile2stages_gemm2_128x48x96x64_1x2_16x16x32_2perCU_1x32_MulRoutedWeight_HasBias",
        "moe_flatmm",
        _TILE,
        {"Stage": 2, "kBlockPerCu": 2, "QuantType": "1x32", "MulRoutedWeight": True},
    ),
    ("cktile_a8w4_bm48", "moe_flatmm", (), {"MPerBlock": 48, "BBits": 4}),
]


def _class(name, *arguments):
    return f"ck_tile::{name}<{', '.join(map(str, arguments))}>"


def _lists(*lists):
    return (_class("sequence", *sizes) for sizes in lists)


def attention_symbol(before="ck_tile::gfx9_t, 2", more=()):
    """`more` are appended to its traits."""
    warps = (2, 1, 1), (32, 32, 16)
    shape = _class("TileFmhaShape", *_lists(_QK, *warps, *warps), "true")
    traits = _class(
        "TileFmhaTraits",
        *("true", "false", "true", "true", "false", "(ck_tile::BlockAttentionBiasEnum)2", "false"),
        *("true", "false", "(ck_tile::BlockAttentionQuantScaleEnum)0", -1, "false", "true", *more),
    )
    mask = _class("SimplifiedGenericAttentionMask", "true")
    types = ["_Float16"] * 3 + ["float"] * 7 + ["_Float16"]
    rest = (shape, "false", "ck_tile::StandardAttention", mask, "false", traits)
    problem = _class("BlockFmhaPipelineProblem", *types, *rest)
    kernel = _class("FmhaFwdKernel", _class("BlockFmhaPipelineQRKSVSAsync", problem), "void")
    return f"void {_class('kentry', before, kernel, 'Args')}(Args)"


def _gemm_symbol():
    shape = _class("TileGemmShape", *_lists(_TILE, (1, 2, 1), (16, 16, 32)), "false", "false")
    row, column = (f"ck_tile::tensor_layout::gemm::{way}Major" for way in ("Row", "Column"))
    traits = _class("TileGemmTraits", "false", "false", "true", row, column, row, 1)
    problem = _class("GemmPipelineProblem", "_Float16", "_Float16", "float", shape, traits)
    parts = _class("GemmTile1DPartitioner", shape), _class("GemmPipelineAgBgCrCompV3", problem)
    return f"void {_class('kentry', 1, _class('GemmKernel', *parts), 'Args')}(Args)"


ATTENTION_SYMBOL, GEMM_SYMBOL = attention_symbol(), _gemm_symbol()
