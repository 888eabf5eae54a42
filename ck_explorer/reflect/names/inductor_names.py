"""The names that PyTorch Inductor gives to CK's instances.

CK's package `ck4inductor` writes every template argument into the name, in order, as
`K<field>V<value>`. Such a name is therefore a whole declaration, and is read as one.
"""

import re

from ck_explorer.io.errors import InputError

_CLASSES = {
    "devicegemm_multid_xdl_shuffle_v3": "DeviceGemmMultiD_Xdl_CShuffle_V3",
    "device_batched_gemm_multi_d_xdl_c_shuffle_v3": "DeviceBatchedGemmMultiD_Xdl_CShuffle_V3",
    "device_grouped_convolution_fwd_multiple_abd_xdl_c_shuffle_v3": (
        "DeviceGroupedConvFwdMultipleABD_Xdl_CShuffle_V3"
    ),
}
_NAME = re.compile(rf"ck_({'|'.join(_CLASSES)})(_K\w*+)", re.A)
_FIELD_START = re.compile(r"_K([a-z0-9]+)V")
#: The name drops the `::` between an enum and its enumerator.
_ENUM = re.compile(
    "^(?:GemmSpecialization|ConvolutionForwardSpecialization|BlockGemmPipeline(?:Scheduler|Version))"
)
#: The GEMMs take a store width for each tensor. A list of one width reads like a number.
_SEQUENCE_FIELD = re.compile("lengths|order$|^cshuffleblocktransferscalarpervector")
_LAST_REQUIRED_FIELD = "blockgemmpipelineversion"


def inductor_declarations(text: str) -> str:
    """Write each of Inductor's names in a text as a row of C++. The result is empty for none."""
    names = dict.fromkeys(_NAME.findall(text))
    return ",\n".join(_declaration(_CLASSES[prefix], fields) for prefix, fields in names)


def _declaration(template: str, text: str) -> str:
    _, *parts = _FIELD_START.split(text)
    fields = dict(zip(parts[::2], parts[1::2], strict=True))
    if _LAST_REQUIRED_FIELD not in fields:
        raise InputError(
            f"This name of PyTorch Inductor's for {template} is cut short after {len(fields)} "
            "fields. Give the whole name."
        )
    # An optional argument that is None has CK's default.
    while next(reversed(fields.values())) == "None":
        fields.popitem()
    for side in "ab":
        if fields.get(f"{side}computedtype") == "None":
            fields[f"{side}computedtype"] = fields.get(f"{side}elementdtype", "None")
    arguments = (_argument(field, value) for field, value in fields.items())
    return f"{template}<{', '.join(arguments)}>"


def _argument(field: str, value: str) -> str:
    if field.startswith("ds"):
        return f"Tuple<{value.replace('x', ', ')}>"
    if _SEQUENCE_FIELD.search(field):
        return f"S<{value.replace('x', ', ')}>"
    if value in ("True", "False"):
        return value.lower()
    return _ENUM.sub("", value)
