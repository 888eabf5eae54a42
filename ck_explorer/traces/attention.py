"""The shapes of fused attention ops, and the work that they stand for."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from ck_explorer.io.wording import counted
from ck_explorer.traces.op_inputs import Inputs

#: The backward pass has five matrix products where the forward one has two.
_BACKWARD_WORK = 2.5


class _Signature(NamedTuple):
    """Key and value follow the query. `axes` orders its batch, heads, sequence and head size."""

    axes: Literal["BHSD", "BSHD", "packed"]
    causal_position: int | None
    is_backward: bool = False


SIGNATURES = {
    "aten::_scaled_dot_product_flash_attention": _Signature("BHSD", 4),
    "aten::_scaled_dot_product_efficient_attention": _Signature("BHSD", 6),
    "aten::_scaled_dot_product_cudnn_attention": _Signature("BHSD", 6),
    "aten::_scaled_dot_product_flash_attention_backward": _Signature("BHSD", 11, True),
    "aten::_scaled_dot_product_efficient_attention_backward": _Signature("BHSD", 11, True),
    "aten::_scaled_dot_product_cudnn_attention_backward": _Signature("BHSD", 14, True),
    "aten::_flash_attention_forward": _Signature("BSHD", 8),
    "flash_attn::_flash_attn_forward": _Signature("BSHD", 5),
    "flash_attn::_flash_attn_backward": _Signature("BSHD", 11, True),
    "aiter::mha_fwd": _Signature("BSHD", 5),
    "aiter::fmha_v3_fwd": _Signature("BSHD", 5),
    "aiter::mha_bwd": _Signature("BSHD", 8, True),
    "aiter::fmha_v3_bwd": _Signature("BSHD", 8, True),
    "aiter::mha_batch_prefill": _Signature("packed", 12),
    "aiter::mha_varlen_fwd": _Signature("packed", None),
    "aiter::fmha_v3_varlen_fwd": _Signature("packed", None),
    "flash_attn::_flash_attn_varlen_forward": _Signature("packed", 9),
    "vllm::unified_attention": _Signature("packed", None),
    "vllm::unified_attention_with_output": _Signature("packed", None),
}


@dataclass(frozen=True)
class Attention:
    """One call's shape.

    Where sequences are packed into one tensor, their lengths are in no trace. Then `queries` counts
    all tokens, and `batch` and `keys` are None.
    """

    batch: int | None
    heads: int
    queries: int
    keys: int | None
    head_dim: int
    value_dim: int
    causal: bool | None
    data_type: str
    is_backward: bool = False

    @property
    def flop(self) -> float | None:
        """The work of both matrix products, or None if the trace does not tell.

        >>> Attention(16, 16, 559, 559, 64, 64, True, "bf16").flop / 1e9
        10.239377408
        """
        if self.batch is None or self.keys is None or self.causal is None:
            return None
        scores = float(self.batch * self.heads * self.queries * self.keys)
        if self.causal:
            if self.queries != self.keys:
                # Libraries differ on the corner in which such a mask starts.
                return None
            scores /= 2
        flop = 2 * scores * (self.head_dim + self.value_dim)
        return flop * _BACKWARD_WORK if self.is_backward else flop

    def __str__(self) -> str:
        return f"{self.sizes_text}, {self.data_type}"

    @property
    def sizes_text(self) -> str:
        if self.batch is None:
            sizes = f"{self.queries} tokens"
        else:
            sizes = f"batch {self.batch}, {self.queries}x{self.keys}"
        head = str(self.head_dim)
        if self.value_dim != self.head_dim:
            head += f"/{self.value_dim}"
        parts = [f"attention {sizes}", f"{counted(self.heads, 'head')} of {head}"]
        if self.causal:
            parts.append("causal")
        if self.is_backward:
            parts.append("backward")
        return ", ".join(parts)


def attention_of(name: str, inputs: Inputs) -> Attention:
    signature = SIGNATURES[name]
    first = 1 if signature.is_backward else 0
    query, key, value = inputs.dims[first : first + 3]
    batch: int | None = None
    keys: int | None = None
    if signature.axes == "packed" or len(query) == 3:
        queries, heads, head_dim = query
    elif signature.axes == "BHSD":
        batch, heads, queries, head_dim = query
        keys = key[2]
    else:
        batch, queries, heads, head_dim = query
        keys = key[1]
    if not all(0 < size < 2**40 for size in (*query, *key, *value)):
        raise ValueError("A size is out of range.")
    causal = None
    if signature.causal_position is not None:
        causal = {"True": True, "False": False}.get(inputs.value(signature.causal_position))
    value_dim = value[-1] if len(value) == len(query) else head_dim
    data_type = inputs.data_type(first)
    return Attention(
        batch, heads, queries, keys, head_dim, value_dim, causal, data_type, signature.is_backward
    )
