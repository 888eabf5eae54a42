"""The key by which aiter's tables and log name a mixture-of-experts layer."""

import re
from collections.abc import Mapping
from dataclasses import replace

from ck_explorer.io.errors import InputError, quoted, unknown
from ck_explorer.model.problems import MoeProblem, types_of

SIZE_COLUMNS = ("token", "model_dim", "inter_dim", "expert", "topk")
#: These are in the order of aiter's tables and log, where `gfx` and `cu_num` may come first.
KEY_COLUMNS = (
    *SIZE_COLUMNS,
    *("act_type", "dtype", "q_dtype_a", "q_dtype_w", "q_type", "use_g1u1", "doweight_stage1"),
)

_TORCH_NAMES = {
    "bf16": "bfloat16",
    "fp16": "float16",
    "fp32": "float32",
    "fp8": "float8_e4m3fn",
    "bf8": "float8_e5m2",
    "fp4": "float4_e2m1fn_x2",
    "s8": "int8",
    "s4": "int4",
    "u8": "uint8",
}
#: gfx942 has its own variants of the 8-bit floats.
_GFX942_NAMES = {"fp8": "float8_e4m3fnuz", "bf8": "float8_e5m2fnuz"}
_TYPES = {name: kind for kind, name in [*_TORCH_NAMES.items(), *_GFX942_NAMES.items()]}
_ARCH_OF_CU_COUNT: Mapping[object, str] = {80: "gfx942", 304: "gfx942", 256: "gfx950"}
_TRUTHS = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False}


def arch_of_cu_count(cus: object) -> str | None:
    """Return the architecture that aiter assumes for a table's row that states only `cu_num`."""
    return _ARCH_OF_CU_COUNT.get(cus)


def _last_word(cell: object) -> str:
    """Turn `QuantType.per_Token` into `per_token`, and `torch.int8` into `int8`."""
    return str(cell).strip().rpartition(".")[2].lower()


def _size(cells: Mapping[str, object], name: str) -> int:
    text = str(cells[name]).strip()
    if not re.fullmatch("[0-9]{1,30}", text):
        raise InputError(f"{name} is {quoted(cells[name])}; it must be a whole number.")
    return int(text)


def _data_type(cells: Mapping[str, object], name: str) -> str:
    word = _last_word(cells[name])
    if word not in _TYPES:
        raise unknown(name, cells[name], (f"torch.{each}" for each in _TYPES))
    return _TYPES[word]


def _truth(cells: Mapping[str, object], name: str) -> bool:
    word = str(cells[name]).strip().lower()
    if word not in _TRUTHS:
        raise unknown(name, cells[name], (0, 1))
    return _TRUTHS[word]


def read_key(cells: Mapping[str, object]) -> tuple[MoeProblem, MoeProblem]:
    """Return the two stages of the layer whose `KEY_COLUMNS` have these cells."""
    token, model_dim, inter_dim, expert, topk = (_size(cells, name) for name in SIZE_COLUMNS)
    quantization = _last_word(cells["q_type"])
    first = MoeProblem(
        token,
        model_dim,
        inter_dim,
        expert,
        topk,
        stage=1,
        data_type=_data_type(cells, "q_dtype_a"),
        weight_type=_data_type(cells, "q_dtype_w"),
        output_type=_data_type(cells, "dtype"),
        variant=None if quantization == "no" else quantization,
        activation=_last_word(cells["act_type"]),
        use_g1u1=_truth(cells, "use_g1u1"),
        doweight_stage1=_truth(cells, "doweight_stage1"),
    )
    return first, replace(first, stage=2)


def torch_name(kind: str, arch: str | None) -> str:
    """Return PyTorch's name of a data type on an architecture."""
    if kind in _GFX942_NAMES and arch is None:
        raise InputError(
            f'PyTorch\'s name for {kind} depends on the GPU. Name it, as in gpu="MI300X".'
        )
    names = _TORCH_NAMES | _GFX942_NAMES if arch == "gfx942" else _TORCH_NAMES
    if kind not in names:
        raise unknown("data type for aiter", kind, names)
    return f"torch.{names[kind]}"


def write_key(problem: MoeProblem, arch: str | None) -> dict[str, str]:
    """Return the cells of `KEY_COLUMNS` for a stage's layer, as aiter's tables spell them.

    >>> layer = MoeProblem(64, 4096, 512, 288, 8, 1, "fp8", variant="per_token")
    >>> cells = write_key(layer, "gfx942")
    >>> cells["q_dtype_a"], cells["q_type"], read_key(cells)[0] == layer
    ('torch.float8_e4m3fnuz', 'QuantType.per_Token', True)
    """
    tokens, weights, output = (torch_name(kind, arch) for kind in types_of(problem))
    quantization = (problem.variant or "No").replace("per_t", "per_T")
    return {
        **{name: str(getattr(problem, name)) for name in SIZE_COLUMNS},
        "act_type": f"ActivationType.{problem.activation.capitalize()}",
        "dtype": output,
        "q_dtype_a": tokens,
        "q_dtype_w": weights,
        "q_type": f"QuantType.{quantization}",
        "use_g1u1": str(int(problem.use_g1u1)),
        "doweight_stage1": str(int(problem.doweight_stage1)),
    }
