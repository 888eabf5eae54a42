"""Synthetic profiler traces. Their times are made up."""

import json
from itertools import count

MI300X = {
    "id": 0,
    "name": "AMD Instinct MI300X",
    "computeMajor": 9,
    "computeMinor": 4,
    "numSms": 304,
}
TRANSPOSE, CAST, FILL = (
    "batched_transpose_32x32_half",
    "SubTensorOpWithCastTensor1d",
    "SubTensorOpWithScalar1d",
)
BIAS = "void at::native::elementwise_kernel<128, 8>(int)"
CUT_SYMBOL = "_ZN2ck27kernel_gemm_xdl_cshuffle_v3INS_28GridwiseGemm_xdl_cshuffle_v3I"
BLAS = "Cijk_Ailk_Bljk_HHS_BH_MT64x32x16_MI16x16x1"


def igemm(direction):
    return f"igemm_{direction}_gtcx3_nhwc_fp16_bx0_ex1_bt128x64x32_wt32x32x8"


def strides(dims, channels_last=False):
    order = [0, *range(2, len(dims)), 1] if channels_last else range(len(dims))
    steps, step = [0] * len(dims), 1
    for axis in reversed(order):
        steps[axis], step = step, step * dims[axis]
    return steps


def inputs(tensors, values, channels_last=False, kind="c10::Half"):
    rest = len(values)
    return {
        "Input Dims": [*tensors, *[[]] * rest],
        "Input Strides": [*(strides(dims, channels_last) for dims in tensors), *[[]] * rest],
        "Input type": [kind] * len(tensors) + ["Scalar"] * rest,
        "Concrete Inputs": [""] * len(tensors) + [str(value) for value in values],
    }


def convolution(
    x=(8, 64, 28, 28), w=(128, 64, 3, 3), stride=(1, 1), padding=(1, 1), *,
    transposed=False, extra=(0, 0), groups=1, channels_last=False, mask=None,
):  # fmt: skip
    """An op's name and arguments. With a `mask`, it is the backward one."""
    values = ["", [*stride], [*padding], [1] * len(stride), transposed, [*extra], groups]
    if mask is None:
        return "aten::convolution", inputs([x, w], values, channels_last)
    return "aten::convolution_backward", inputs([x, x, w], [*values, mask], channels_last)


class Recorder:
    def __init__(self, device=MI300X):
        self.events, self.device, self.clock, self.numbers = [], device, 0, count(1)

    def add(self, cat, name, start, duration, args, tid=1):
        event = {"ph": "X", "cat": cat, "name": name, "pid": 7, "tid": tid}
        self.events.append(event | {"ts": start, "dur": duration, "args": args})

    def launch(self, name, us=10, call="hipLaunchKernel", tid=1, **args):
        self.clock += 2
        args |= {"correlation": next(self.numbers), "device": 0}
        if call:
            self.add("cuda_runtime", call, self.clock, 1, {"correlation": args["correlation"]}, tid)
        self.add(
            "gpu_memset" if name.startswith("Memset") else "kernel",
            name,
            self.clock + 500,
            us,
            args,
            0,
        )
        return self

    def op(self, op, *launches):
        """Each launch is a name, or the arguments of `launch`."""
        start = self.clock = self.clock + 2
        for each in launches:
            self.launch(**each) if isinstance(each, dict) else self.launch(each)
        self.clock += 2
        self.add("cpu_op", op[0], start, self.clock - start, op[1])
        return self

    def save(self, path, **options):
        document = {
            "schemaVersion": 1,
            "deviceProperties": [self.device],
            "traceEvents": self.events,
        }
        path.write_text(json.dumps(document | {"traceName": "synthetic"}, **options))
        return path
