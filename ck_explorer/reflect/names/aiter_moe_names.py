"""The names of aiter's two-stage mixture-of-experts (MoE) kernels, read and written."""

import re
from dataclasses import dataclass

PREFIX = "moe_ck2stages_gemm"

#: aiter's spelling of each data type in a name, which is also its C++ alias, and our own.
DATA_TYPES = {"F16": "fp16", "B16": "bf16", "F8": "fp8", "I8": "s8", "I4": "s4", "FP4X2": "fp4"}
#: The values of aiter's `QuantType`.
NO_SCALES, PER_TENSOR, PER_TOKEN, PER_1X32, PER_1X128 = range(5)

_SIZE = r"([1-9]\d{0,5})"
_TYPE = f"({'|'.join(DATA_TYPES)})"
_HEAD = re.compile(rf"{PREFIX}([12])_{_SIZE}x{_SIZE}x{_SIZE}x{_SIZE}_{_SIZE}x{_SIZE}")
_NAME = re.compile(
    rf"{_HEAD.pattern}_([A-Za-z][A-Za-z0-9]*)_v(\d)"
    rf"_Nswizzle([01])_Quant(\d)_MulRoutedWeight([01])(?:_([a-z]+))?_{_TYPE}_{_TYPE}_{_TYPE}"
)


@dataclass(frozen=True)
class MoeName:
    """The fields of a name. Stage 1 is the gate and up projection, and stage 2 the down one."""

    stage: int
    block_size: int
    tile_m: int
    tile_n: int
    tile_k: int
    waves_m: int
    waves_n: int
    #: This is the element-wise operation that scales the result.
    operation: str
    version: int
    swizzle: bool
    quantization: int
    #: This says whether the stage multiplies by the router's weights.
    routed_weights: bool
    #: Only stage 1 has an activation.
    activation: str | None
    data_type: str
    weight_type: str
    output_type: str

    @property
    def template(self) -> str:
        """The class of CK that aiter's wrapper instantiates."""
        if self.quantization == PER_1X128:
            return "DeviceMoeGemmBlockScale"
        if self.data_type != "fp4":
            return "DeviceMoeGemm"
        if self.operation.endswith("Shuffled"):
            return "DeviceMoeGemmMXBPreShuffle"
        return "DeviceMoeGemmMXBNS"

    def __str__(self) -> str:
        words = [
            f"{PREFIX}{self.stage}",
            f"{self.block_size}x{self.tile_m}x{self.tile_n}x{self.tile_k}",
            f"{self.waves_m}x{self.waves_n}",
            self.operation,
            f"v{self.version}",
            f"Nswizzle{int(self.swizzle)}",
            f"Quant{self.quantization}",
            f"MulRoutedWeight{int(self.routed_weights)}",
        ]
        if self.activation:
            words.append(self.activation)
        words += map(aiter_type, (self.data_type, self.weight_type, self.output_type))
        return "_".join(words)


def aiter_type(data_type: str) -> str:
    """Return aiter's spelling of one of our data types."""
    return next(theirs for theirs, ours in DATA_TYPES.items() if ours == data_type)


def moe_fields(text: str) -> tuple[str, dict[str, int | str], list[str]] | None:
    """Return a name's class, its fields by role and its unknown words, or None for another name.

    Of a name that is cut or has new words, only the stage and the sizes are read.
    """
    head = _HEAD.match(text)
    if not head:
        return None
    roles = ("stage", "block_size", "tile_m", "tile_n", "tile_k", "waves_m", "waves_n")
    fields: dict[str, int | str] = dict(zip(roles, map(int, head.groups()), strict=True))
    name = read_moe_name(text)
    if name is None:
        return "DeviceMoeGemm", fields, [word for word in text[head.end() :].split("_") if word]
    fields |= {
        "block_version": f"v{name.version}",
        "input_type": name.data_type,
        "weight_type": name.weight_type,
        "output_type": name.output_type,
        "output_op": name.operation,
    }
    if name.activation:
        fields["activation"] = name.activation
    return name.template, fields, []


def read_moe_name(text: str) -> MoeName | None:
    """Return the fields of a whole name, or None if the text is no such name.

    >>> name = read_moe_name("moe_ck2stages_gemm2_256x32x128x128_1x4_TypeCast_v1_Nswizzle0_"
    ...                      "Quant0_MulRoutedWeight0_B16_B16_B16")
    >>> name.stage, name.tile_m, name.data_type
    (2, 32, 'bf16')
    """
    found = _NAME.fullmatch(text)
    if not found:
        return None
    stage, block_size, tile_m, tile_n, tile_k, waves_m, waves_n = map(int, found.groups()[:7])
    operation, version, swizzle, quantization, routed, activation, *types = found.groups()[7:]
    data_type, weight_type, output_type = (DATA_TYPES[each] for each in types)
    return MoeName(
        stage=stage,
        block_size=block_size,
        tile_m=tile_m,
        tile_n=tile_n,
        tile_k=tile_k,
        waves_m=waves_m,
        waves_n=waves_n,
        operation=operation,
        version=int(version),
        swizzle=swizzle == "1",
        quantization=int(quantization),
        routed_weights=routed == "1",
        activation=activation,
        data_type=data_type,
        weight_type=weight_type,
        output_type=output_type,
    )
