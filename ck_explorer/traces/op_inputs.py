"""The arguments that PyTorch's profiler records for an op."""

import msgspec

from ck_explorer.io.errors import InputError, quoted

_TENSOR_TYPES = {
    **{"float": "fp32", "double": "fp64", "c10::Half": "fp16", "c10::BFloat16": "bf16"},
    **{"c10::Float8_e4m3fnuz": "fp8", "c10::Float8_e4m3fn": "fp8", "signed char": "s8"},
    **{
        "c10::Float8_e5m2fnuz": "bf8",
        "c10::Float8_e5m2": "bf8",
    },
    **{"c10::Float4_e2m1fn_x2": "fp4", "c10::dummy_int1_7_t<4>": "s4"},
}
#: A `dtype` argument is recorded as its number in `c10::ScalarType`.
_SCALAR_TYPES = {
    **{"5": "fp16", "6": "fp32", "15": "bf16"},
    **{"23": "bf8", "24": "fp8", "25": "bf8", "26": "fp8"},
}


class Inputs(msgspec.Struct, frozen=True):
    """What `record_shapes=True` adds to an op, with one item for each argument."""

    dims: tuple[tuple[int, ...], ...] = msgspec.field(name="Input Dims", default=())
    strides: tuple[tuple[int, ...], ...] = msgspec.field(name="Input Strides", default=())
    types: tuple[str, ...] = msgspec.field(name="Input type", default=())
    values: tuple[str, ...] = msgspec.field(name="Concrete Inputs", default=())

    def data_type(self, position: int) -> str:
        """Return the element type of a tensor."""
        if self.types[position] not in _TENSOR_TYPES:
            raise InputError(f"The data type {quoted(self.types[position])} is not known.")
        return _TENSOR_TYPES[self.types[position]]

    def value(self, position: int) -> str:
        """Return the text of a scalar, which is empty if it was None or was not recorded."""
        return self.values[position] if position < len(self.values) else ""

    def dtype_argument(self, position: int) -> str | None:
        return _SCALAR_TYPES.get(self.value(position))
