"""MIOpenDriver's convolution commands (driver/conv_driver.hpp in MIOpen)."""

from collections.abc import Iterator, Sequence

from ck_explorer.formats.miopen_keys import miopen_layout
from ck_explorer.io.errors import InputError, quoted, unknown
from ck_explorer.model.conv_geometry import miopen_axis
from ck_explorer.model.problems import ConvProblem, conv_of, types_of

OPERATIONS = {
    "conv": "fp32",
    "convfp32": "fp32",
    "convfp16": "fp16",
    "convbfp16": "bf16",
    "convint8": "s8",
    "convfp8": "fp8",
    "convbfp8": "bf8",
}
#: The driver gives the other operations an output of their input's type.
_OUTPUTS = {"s8": "s32"}
_DIRECTION_BITS = {"forward": 1, "backward_data": 2, "backward_weight": 4}

# Each flag's long name, with its letter and default.
_FLAGS = {
    "batchsize": ("n", "100"),
    "in_channels": ("c", "3"),
    "out_channels": ("k", "32"),
    "group_count": ("g", "1"),
    "spatial_dim": ("_", "2"),
    "forw": ("F", "0"),
    "mode": ("m", "conv"),
    "math_type": ("M", "-1"),
    "pad_mode": ("z", "default"),
    "in_layout": ("I", ""),
    "fil_layout": ("f", ""),
    "out_layout": ("O", ""),
}
# Each size has a flag for depth, height and width, such as --in_d (-!), --in_h (-H), --in_w (-W).
_SIZE_FLAGS = {
    "in": ("!HW", "32"),
    "fil": ("@yx", "3"),
    "pad": ("$pq", "0"),
    "conv_stride": ("#uv", "1"),
    "dilation": ("^lj", "1"),
    "trans_output_pad": ("%YX", "0"),
}
_FLAGS |= {
    f"{stem}_{axis}": (letter, default)
    for stem, (letters, default) in _SIZE_FLAGS.items()
    for axis, letter in zip("dhw", letters, strict=True)
}
# These change what is computed in ways that a problem cannot hold, so only the default passes.
_FIXED = {
    "pad_val": ("r", "0"),
    "tensor_vect": ("Z", "0"),
    "vector_length": ("L", "1"),
    "in_cast_type": ("U", "-1"),
    "out_cast_type": ("T", "-1"),
    "wei_cast_type": ("R", "-1"),
}
# These steer the run, not the convolution. The driver adds a bias in a kernel of its own.
_IGNORED = {
    "iter": "i",
    "verify": "V",
    "verification_cache": "C",
    "time": "t",
    "wall": "w",
    "search": "s",
    "printconv": "P",
    "dump_output": "o",
    "in_data": "d",
    "weights": "e",
    "bias": "b",
    "in_bias": "a",
    "dout_data": "D",
    "solution": "S",
    "gpualloc": "G",
    "gpubuffer_check": "~",
    "init_output_nan": "N",
    "tuning_policy": "&",
    "use_hip_graph": "Q",
}
_LETTERS = {name: letter for name, (letter, _) in (_FLAGS | _FIXED).items()} | _IGNORED
_NAMES = {f"--{name}": name for name in _LETTERS} | {f"-{c}": name for name, c in _LETTERS.items()}
# Some versions spell --use_hip_graph so.
_NAMES["-J"] = "use_hip_graph"


def is_flag(word: str) -> bool:
    return word.partition("=")[0] in _NAMES


def has_direction(words: Sequence[str]) -> bool:
    return "-F" in words or any(word.startswith(("-F=", "--forw")) for word in words)


def _pairs(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    remaining = iter(words)
    for word in remaining:
        flag, equals, value = word.partition("=")
        if flag not in _NAMES:
            raise unknown("MIOpenDriver flag", flag, (f"--{name}" for name in _LETTERS))
        value = value if equals else next(remaining, "")
        if not value or value in _NAMES:
            raise InputError(f"The MIOpenDriver flag {flag} has no value.")
        yield _NAMES[flag], value


class _Flags:
    """The values of a command's flags. As in the driver, the last of a repeated flag holds."""

    def __init__(self, words: Sequence[str]) -> None:
        self.given = dict(_pairs(words))
        for name, (_, only) in _FIXED.items():
            if self.given.get(name, only) != only:
                raise InputError(f"--{name} {self.given[name]} is not modelled; only {only} is.")
        self.rank = self.number("spatial_dim")
        if self.rank not in (2, 3):
            raise InputError(f"--spatial_dim is {self.rank}; MIOpenDriver takes 2 or 3.")

    def text(self, name: str, *valid: str) -> str:
        value = self.given.get(name, _FLAGS[name][1])
        if valid and value not in valid:
            raise unknown(f"--{name}", value, valid)
        return value

    def number(self, name: str) -> int:
        try:
            return int(self.text(name))
        except ValueError:
            raise InputError(
                f"--{name} is {quoted(self.text(name))}, not a whole number."
            ) from None

    def sizes(self, stem: str) -> list[int]:
        return [self.number(f"{stem}_{axis}") for axis in "dhw"[-self.rank :]]

    def layout(self) -> str:
        valid = ("NCHW", "NHWC") if self.rank == 2 else ("NCDHW", "NDHWC")
        names = ("in_layout", "fil_layout", "out_layout")
        layouts = [self.text(name).upper() or valid[0] for name in names]
        for name, layout in zip(names, layouts, strict=True):
            if layout not in valid:
                raise unknown(f"--{name} of a {self.rank}-D convolution", layout, valid)
        if len(set(layouts)) > 1:
            raise InputError(
                f"--in_layout, --fil_layout and --out_layout are {', '.join(layouts)} (the default "
                f"is {valid[0]}). CK's solvers need the same layout in all three."
            )
        return layouts[0]

    def padding(self) -> list[int]:
        """Return the padding, which `--pad_mode` overrides in a plain convolution with no gaps."""
        mode = self.text("pad_mode", "default", "same", "valid")
        if mode == "default" or self.text("mode") != "conv":
            return self.sizes("pad")
        if max(self.sizes("dilation")) != 1 and max(self.sizes("fil")) != 1:
            return self.sizes("pad")
        if mode == "valid":
            return [0] * self.rank
        axes = zip(self.sizes("in"), self.sizes("fil"), self.sizes("conv_stride"), strict=True)
        return [max(taps - (size % max(step, 1) or step), 0) // 2 for size, taps, step in axes]

    def directions(self) -> list[str]:
        bits = self.number("forw")
        if not 0 <= bits <= 7:
            raise InputError(
                f"--forw is {bits}; it is a sum of 1 (forward), 2 (backward data) and 4 (backward "
                "weights), or 0 for all."
            )
        return [name for name, bit in _DIRECTION_BITS.items() if bits == 0 or bits & bit]


def read(operation: str, words: Sequence[str]) -> list[ConvProblem]:
    """Return one problem for each direction that the command times."""
    if operation not in OPERATIONS:
        raise unknown("MIOpenDriver operation", operation, OPERATIONS)
    flags = _Flags(words)
    directions = flags.directions()
    in_channels, out_channels = flags.number("in_channels"), flags.number("out_channels")
    size, window, padding = flags.sizes("in"), flags.sizes("fil"), flags.padding()
    stride, dilation = flags.sizes("conv_stride"), flags.sizes("dilation")
    if flags.text("mode", "conv", "trans") == "trans":
        # A transposed convolution is the backward data of the plain one between the same tensors.
        in_channels, out_channels = out_channels, in_channels
        extra = flags.sizes("trans_output_pad")
        for at in range(flags.rank):
            reach = dilation[at] * (window[at] - 1) + 1
            size[at] = stride[at] * (size[at] - 1) + reach - 2 * padding[at] + extra[at]
        opposite = {"forward": "backward_data", "backward_data": "forward"}
        directions = [opposite.get(name, name) for name in directions]
    batch, groups = flags.number("batchsize"), max(flags.number("group_count"), 1)
    data_type = OPERATIONS[operation]
    # Math type 0 allows TF32, and 1 forbids it. -1 leaves it to the environment.
    if flags.text("math_type", "-1", "0", "1") == "0" and data_type == "fp32":
        data_type = "tf32"
    axes = list(map(miopen_axis, size, window, stride, dilation, padding))
    layout = flags.layout()
    return [
        conv_of(
            batch,
            in_channels,
            out_channels,
            axes,
            groups=groups,
            data_type=data_type,
            output_type=_OUTPUTS.get(data_type),
            layout=layout,
            direction=direction,
            via_miopen=True,
        )
        for direction in directions
    ]


def _operation(problem: ConvProblem) -> str:
    kind = problem.data_type
    has_usual_types = types_of(problem) == (kind, kind, _OUTPUTS.get(kind, kind))
    if has_usual_types and (problem.compute_type is None or kind == "fp32"):
        for operation, data_type in OPERATIONS.items():
            if data_type == kind:
                return operation
    raise InputError(
        f"MIOpenDriver has no command for the types {', '.join(types_of(problem))}. It takes "
        "fp32, fp16, bf16, fp8 or bf8 for all three tensors, or s8 with output_type s32. "
        "Only fp32 can be computed in tf32."
    )


def _size_flags(stem: str, values: Sequence[int]) -> Iterator[str]:
    """Spell sizes as MIOpen logs them: depth with its long flag, the others with their letters."""
    for axis, value in zip("dhw"[-len(values) :], values, strict=True):
        name = f"{stem}_{axis}"
        yield f"--{name} {value}" if axis == "d" else f"-{_LETTERS[name]} {value}"


def write(problem: ConvProblem) -> str:
    layout = miopen_layout(problem)
    words = [
        f"MIOpenDriver {_operation(problem)} -n {problem.batch} -c {problem.in_channels}",
        *_size_flags("in", problem.input),
        f"-k {problem.out_channels}",
        *_size_flags("fil", problem.filter),
        *_size_flags("pad", problem.padding),
        *_size_flags("conv_stride", problem.stride),
        *_size_flags("dilation", problem.dilation),
    ]
    if problem.spatial_dim == 3:
        words.append("--spatial_dim 3")
    if not layout.startswith("NC"):
        words += [f"--{tensor}_layout {layout}" for tensor in ("in", "fil", "out")]
    words.append(f"-m conv -g {problem.groups} -F {_DIRECTION_BITS[problem.direction]} -t 1")
    if problem.compute_type:
        words.append("-M 0")
    return " ".join(words)
