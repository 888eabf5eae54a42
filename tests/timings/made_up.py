"""Synthetic files in the real formats. No time here was measured."""

from math import prod

from ck_explorer import ConvProblem

SMALL = ConvProblem(4, 32, 48, (14, 12), 3, padding=1, groups=2)


def name(tile_m=128, stem="DeviceGroupedConvFwdMadeUp"):
    return f"{stem}<256, {tile_m}, 64, 32, Default>"


def perf(problem, ms, kernel, suffix=""):
    rates = f"{problem.flop / ms / 1e9:g} TFlops, {problem.bytes / ms / 1e6:g} GB/s"
    return f"Perf: {ms:>10g} ms, {rates}, {kernel}{suffix}"


def _channels_last(label, g, n, c, sizes):
    spatial = [g * c * prod(sizes[at + 1 :]) for at in range(len(sizes))]
    strides = [c, g * c * prod(sizes), 1, *spatial]
    lengths = [g, n, c, *sizes]
    listed = [", ".join(map(str, each)) for each in (lengths, strides)]
    return f"{label}: dim {len(lengths)}, lengths {{{listed[0]}}}, strides {{{listed[1]}}} "


def conv_header(problem):
    g, n = problem.groups, problem.batch
    c, k = problem.in_channels // g, problem.out_channels // g
    tensors = [(n, c, problem.input), (k, c, problem.filter), (n, k, problem.output)]
    labels = ["input", "weight", "output"]
    if problem.direction == "backward_data":
        labels, tensors = ["out", "wei", "in"], tensors[::-1]
    return [_channels_last(label, g, *each) for label, each in zip(labels, tensors, strict=True)]


def conv_log(problem=SMALL, times=(0.5, 0.25), command=True, stem="DeviceGroupedConvFwdMadeUp"):
    """One run: a result for each time, on tiles of 64, 128 and so on, then a refusal."""
    kernels = [name(64 * (at + 1), stem) for at in range(len(times))]
    best = min(times)
    lines = [
        *[f"+ ./bin/{problem.to_ckprofiler()}"] * command,
        *conv_header(problem),
        f"ckProfiler found {len(times) + 1} instances",
        *(perf(problem, ms, kernel) for ms, kernel in zip(times, kernels, strict=True)),
        f"{name(16, stem)} does not support this problem",
        "Best configuration parameters:",
        f"name: {kernels[times.index(best)]}",
        f"avg_time: {best}",
        f"tflops: {problem.flop / best / 1e9:g}",
        f"GB/s: {problem.bytes / best / 1e6:g}",
    ]
    return "\n".join(lines) + "\n"


def write(folder, file_name, text):
    (folder / file_name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / file_name
