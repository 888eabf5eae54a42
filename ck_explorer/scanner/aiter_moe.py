"""aiter's two-stage mixture-of-experts (MoE) kernels, from its table and its C++ wrappers.

A row of the table gives only a tile, its waves and a pipeline version. aiter's generator builds
each row for several data types, quantizations and activations, which `_BUILDS` restates. The
wrapper is a function template that derives CK's other arguments from those, in local constants.
Only the constants that its `DeviceOpInstance` depends on are evaluated.
"""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path

from ck_explorer.cpp.declarations import Declaration
from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.evaluator.values import Frame, Type
from ck_explorer.cpp.parser import Parser
from ck_explorer.cpp.syntax import Binding, Name, Node, free_words
from ck_explorer.reflect.names.aiter_moe_names import (
    NO_SCALES,
    PER_1X32,
    PER_1X128,
    PER_TENSOR,
    PER_TOKEN,
    MoeName,
    aiter_type,
)
from ck_explorer.scanner.aiter_tables import parse_python, table_rows
from ck_explorer.scanner.registrations import DEVICES, Program

FOLDER = "csrc/ck_gemm_moe_2stages_codegen"
TABLE = f"{FOLDER}/gemm_moe_ck2stages_common.py"

_FIELDS = ("BLOCK_SIZE", "MPerBlock", "NPerBlock", "KPerBlock", "MWaves", "NWaves")
_VERSION = "GemmPipelineVersion"
#: CK's number for each activation.
_ACTIVATIONS = {"gelu": 0, "silu": 1, "swiglu": 3}
_SPLIT_K_OPERATION = "MulABScaleExpertWeightA8W8blkscaleSplitk"
_ALIAS = "DeviceOpInstance"
#: This parameter of a wrapper is chosen at run time, and so no name states it.
_NON_TEMPORAL = "NT"
_CK_DEVICE = "ck::tensor_operation::device"
_GFX950 = ("gfx950",)
_BEFORE_GFX950 = tuple(device for device in DEVICES if device not in _GFX950)


@dataclass(frozen=True)
class _Build:
    """What aiter's generator builds the rows of one list with."""

    #: These are the pairs of input and weight type.
    types: tuple[tuple[str, str], ...]
    quantizations: tuple[int, ...]
    #: These are the element-wise operations of stage 1, and the one of stage 2.
    first_operations: tuple[str, ...] = ("TypeCast",)
    second_operation: str = "TypeCast"
    #: If there is one, it replaces the operation of the stage that applies the router's weights.
    routed_operation: str | None = None
    #: This is the suffix of the wrapper's file.
    wrapper: str = ""
    devices: tuple[str, ...] = DEVICES


_16_BITS = (("fp16", "fp16"), ("bf16", "bf16"))
_8_BITS = (("fp8", "fp8"), ("s8", "s8"))
_PLAIN_SCALES = (PER_TENSOR, PER_TOKEN)
_BLOCK_SCALE = "MulABScaleExpertWeightA8W8blkscale"
#: The keys are those of aiter's `gemm1_kernels_dict` and `gemm2_kernels_dict`.
_BUILDS = {
    "a16w16": _Build(
        _16_BITS, (NO_SCALES,), routed_operation="TypeCastExpertWeight", devices=_BEFORE_GFX950
    ),
    "a16w16_gfx950": _Build(_16_BITS, (NO_SCALES,), devices=_GFX950),
    "a8w8": _Build(
        _8_BITS, _PLAIN_SCALES, ("MulABScale",), "MulABScaleExpertWeight", devices=_BEFORE_GFX950
    ),
    "a8w8_gfx950": _Build(_8_BITS, _PLAIN_SCALES, devices=_GFX950),
    "a8w8blkscale": _Build(
        (("fp8", "fp8"),),
        (PER_1X128,),
        (_BLOCK_SCALE, _SPLIT_K_OPERATION),
        _BLOCK_SCALE,
        wrapper="_blockscale",
    ),
    "a8w4": _Build(
        (("fp8", "s4"),), _PLAIN_SCALES, ("MulABScaleWint4",), "MulABScaleExpertWeightWin4"
    ),
    "a4w4": _Build(
        (("fp4", "fp4"),),
        (PER_1X32,),
        ("MulABScaleShuffled",),
        "MulABScaleExpertWeightShuffled",
        wrapper="_mxfp4",
        devices=_GFX950,
    ),
    "a4w4_bns": _Build(
        (("fp4", "fp4"),),
        (PER_1X32,),
        ("MulABScale",),
        "MulABScaleExpertWeight",
        wrapper="_mxfp4_bns",
        devices=_GFX950,
    ),
}


@dataclass(frozen=True)
class MoeRow:
    """A row of the table, with the name of each kernel that is built from it."""

    number: int
    line: int
    names: list[MoeName]
    wrapper_file: str
    devices: tuple[str, ...]


def read_moe_table(root: Path) -> Iterator[MoeRow | CppError]:
    """Yield each row, or why it cannot be read. Nothing in the file is run."""
    module = parse_python(root, TABLE)
    dictionaries = {
        ast.unparse(node.targets[0]): node.value
        for node in module.body
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Dict)
    }
    for stage in (1, 2):
        lists = dictionaries.get(f"gemm{stage}_kernels_dict")
        if lists is None:
            raise CppError(f"expected a dictionary gemm{stage}_kernels_dict").at(TABLE, 1)
        for key, value in zip(lists.keys, lists.values, strict=True):
            tag = key.value if isinstance(key, ast.Constant) else None
            rows = dictionaries.get(ast.unparse(value))
            if tag not in _BUILDS or rows is None:
                reason = f"it is not known what the kernels of {ast.unparse(value)} are built with"
                yield CppError(reason).at(TABLE, value.lineno)
            else:
                yield from _rows_of_list(rows, stage, _BUILDS[str(tag)])


def _rows_of_list(rows: ast.Dict, stage: int, build: _Build) -> Iterator[MoeRow | CppError]:
    wrapper_file = f"{FOLDER}/gemm_moe_ck2stages_common{build.wrapper}.cuh"
    for row in table_rows(rows, f"kernelInstanceGEMM{stage}", [*_FIELDS, _VERSION], TABLE):
        if isinstance(row, CppError):
            yield row
            continue
        sizes = [row.fields[name] for name in (*_FIELDS, _VERSION)]
        numbers = [size for size in sizes if isinstance(size, int)]
        if numbers != sizes:
            yield CppError("expected a row of whole numbers").at(TABLE, row.line)
            continue
        names = list(_names(stage, numbers, build))
        yield MoeRow(row.number, row.line, names, wrapper_file, build.devices)


def _names(stage: int, sizes: list[int], build: _Build) -> Iterator[MoeName]:
    block_size, tile_m, tile_n, tile_k, waves_m, waves_n, version = sizes
    operations = build.first_operations if stage == 1 else (build.second_operation,)
    choices = product(build.types, build.quantizations, operations, (False, True))
    for (data_type, weight_type), quantization, operation, is_routed in choices:
        output_types = (data_type,) if quantization == NO_SCALES else ("bf16", "fp16")
        activations: list[str | None] = [None]
        if stage == 1:
            activations = ["silu", "gelu"]
            if weight_type == "fp8" and quantization in _PLAIN_SCALES:
                activations.append("swiglu")
        if is_routed and build.routed_operation:
            operation = build.routed_operation
        for output_type, activation in product(output_types, activations):
            yield MoeName(
                stage=stage,
                block_size=block_size,
                tile_m=tile_m,
                tile_n=tile_n,
                tile_k=tile_k,
                waves_m=waves_m,
                waves_n=waves_n,
                operation=operation,
                version=version,
                swizzle=False,
                quantization=quantization,
                routed_weights=is_routed,
                activation=activation,
                data_type=data_type,
                weight_type=weight_type,
                output_type=output_type,
            )


@dataclass(frozen=True)
class _Wrapper:
    """The function of one stage, and what its body says of CK's class."""

    function: Declaration
    #: These are the local constants and aliases that the arguments depend on, in order.
    constants: dict[str, Node]
    kernel_class: list[Declaration]
    arguments: tuple[Node, ...]


class MoeWrappers:
    """The function templates that turn the fields of a name into an instance of CK."""

    def __init__(self, root: Path, program: Program) -> None:
        self._root = root
        self._program = program
        # The evaluator knows an argument list by its address, so no parsed text may be freed.
        self._parsed = cache(lambda text: Parser(text).expression())
        self._wrapper = cache(self._find_wrapper)

    def kernels(self, file: str, name: MoeName) -> Iterator[Type]:
        """Yield what the name launches: one kernel, or two if its loads can be non-temporal."""
        wrapper = self._wrapper(file, name.stage)
        parameters = {parameter.name for parameter in wrapper.function.parsed.template or ()}
        given = _wrapper_arguments(name)
        if unknown := parameters - {*given, _NON_TEMPORAL}:
            raise CppError(f"{wrapper.function.name} has the unknown parameter {min(unknown)}")
        yield self._instantiate(wrapper, {**given, _NON_TEMPORAL: "false"})
        if _ends_with_non_temporal_switch(wrapper.arguments):
            yield self._instantiate(wrapper, {**given, _NON_TEMPORAL: "true"})

    def _instantiate(self, wrapper: _Wrapper, given: dict[str, str]) -> Type:
        evaluator = self._program.evaluator
        evaluator.steps = 0
        frame = Frame(wrapper.function, {})
        for parameter, text in given.items():
            frame.names[parameter] = evaluator.evaluate(self._parsed(text), frame)
        for packed in ("I4", "FP4X2"):  # These are classes, which hold two values in one byte.
            evaluator.sizes[evaluator.evaluate(self._parsed(packed), frame)] = 1
        for constant, definition in wrapper.constants.items():
            frame.names[constant] = evaluator.evaluate(definition, frame)
        arguments = tuple(evaluator.evaluate(argument, frame) for argument in wrapper.arguments)
        kernel = evaluator.resolve(wrapper.kernel_class, arguments)
        if not isinstance(kernel, Type) or not kernel.declaration:
            raise CppError(f"{wrapper.kernel_class[0].name} is not a kernel class")
        return kernel

    def _find_wrapper(self, file: str, stage: int) -> _Wrapper:
        source = self._program.open((self._root / file).as_posix())
        for function in self._program.evaluator.scopes.declared[source]:
            if function.name != f"ck_moe_stage{stage}_gemm" or not function.body:
                continue
            definitions: dict[str, Node] = {}
            for statement in function.statements:
                if not isinstance(statement, Binding) or statement.value is None:
                    continue
                if statement.name.startswith(_ALIAS) and isinstance(statement.value, Name):
                    return self._wrapper_of(function, definitions, statement.value)
                definitions[statement.name] = statement.value
        raise CppError(f"expected ck_moe_stage{stage}_gemm with a {_ALIAS}").at(file, 1)

    def _wrapper_of(
        self, function: Declaration, definitions: dict[str, Node], alias: Name
    ) -> _Wrapper:
        kernel_class = self._program.evaluator.scopes.find(alias.word, function, _CK_DEVICE)
        if not isinstance(kernel_class, list):
            raise CppError(f"{alias.word} is not a kernel class")
        arguments = alias.arguments or ()
        # aiter may be newer than this CK, whose class then has no such switch and no such loads.
        has_one_too_many = len(arguments) == len(kernel_class[0].parsed.template or ()) + 1
        if has_one_too_many and _ends_with_non_temporal_switch(arguments):
            arguments = arguments[:-1]
        needed = set(free_words(alias))
        for name, definition in reversed(definitions.items()):
            if name in needed:
                needed |= free_words(definition)
        constants = {name: definition for name, definition in definitions.items() if name in needed}
        return _Wrapper(function, constants, kernel_class, arguments)


def _ends_with_non_temporal_switch(arguments: tuple[Node, ...]) -> bool:
    last = arguments[-1] if arguments else None
    return isinstance(last, Name) and last.word == _NON_TEMPORAL


def _wrapper_arguments(name: MoeName) -> dict[str, str]:
    """Write the wrapper's template arguments as C++, as aiter's generator does."""
    # The splits of a split-K kernel add into a buffer of floats.
    adds_splits = name.operation == _SPLIT_K_OPERATION
    return {
        "A0DataType": aiter_type(name.data_type),
        "B0DataType": aiter_type(name.weight_type),
        "AccDataType": "I32" if name.data_type == "s8" else "F32",
        "EDataType": "F32" if adds_splits else aiter_type(name.output_type),
        "CDEElementOp": name.operation,
        "PipelineVer": f"ck::BlockGemmPipelineVersion::v{name.version}",
        "BLOCKSIZE": str(name.block_size),
        "MPerBlock": str(name.tile_m),
        "NPerBlock": str(name.tile_n),
        "KPerBlock": str(name.tile_k),
        "MWaves": str(name.waves_m),
        "NWaves": str(name.waves_n),
        "Nswizzle": str(name.swizzle).lower(),
        "PerTensorQuant": str(name.quantization == PER_TENSOR).lower(),
        "MulRoutedWeight": str(name.routed_weights).lower(),
        "ActOP": str(_ACTIVATIONS[name.activation] if name.activation else 0),
    }
