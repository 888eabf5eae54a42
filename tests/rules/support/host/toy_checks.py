"""A made-up checkout whose convolution and GEMM have checks to run."""

import ck_explorer as ckx
from tests.scanner import little_ck

DEVICE = "include/ck/device.hpp"
CONV = "include/ck/toy_conv.hpp"
GEMM = "include/ck/toy_gemm.hpp"

HEADERS = {
    "include/ck/host_utility/device_prop.hpp": """#pragma once
namespace ck {
inline bool has_matrix_cores() { return get_device_name() == "gfx942"; }
}
""",
    DEVICE: """#pragma once
#include "ck/kernel.hpp"
#include "ck/host_utility/device_prop.hpp"
namespace ck {
template <index_t N> using Number = integral_constant<index_t, N>;
namespace tensor_layout::gemm { struct RowMajor {}; struct ColumnMajor {}; }
struct Call { void* scratch = nullptr; };
struct Operation {
    virtual void SetWorkSpacePointer(Call* call, void* memory) const { call->scratch = memory; }
};
}
""",
    CONV: """#pragma once
#include "ck/device.hpp"
namespace ck::tensor_operation::device {
template <index_t NDimSpatial, typename ALayout, typename BLayout, typename ELayout,
          typename ADataType, typename BDataType, typename EDataType,
          typename CDEElementwiseOperation, index_t MPerBlock, index_t NPerBlock,
          index_t ABlockTransferSrcScalarPerVector>
struct DeviceGroupedConvFwdChecked_Xdl : public Operation {
    using Whole  = std::array<index_t, NDimSpatial + 3>;
    using Window = std::array<index_t, NDimSpatial>;
    static auto Rows(const Whole& lengths, const Whole& strides) {
        const index_t pixels = lengths[1] * lengths[3] * lengths[4];
        const auto raw = make_naive_tensor_descriptor(make_tuple(pixels, lengths[2]),
                                                      make_tuple(strides[4], Number<1>{}));
        const index_t extra = (MPerBlock - pixels % MPerBlock) % MPerBlock;
        return transform_tensor_descriptor(raw,
            make_tuple(make_right_pad_transform(pixels, extra),
                       make_pass_through_transform(lengths[2])),
            make_tuple(Sequence<0>{}, Sequence<1>{}), make_tuple(Sequence<0>{}, Sequence<1>{}));
    }
    struct Job : Call {
        Job(const Whole& in, const Whole& out, const Whole& strides)
            : channels{in[2]}, result{Rows(out, strides)} {}
        index_t channels;
        decltype(Rows({}, {})) result;
    };
    std::unique_ptr<Call> MakeArgumentPointer(const void*, const void*, void*, const Whole& x,
        const Whole&, const Whole&, const Whole&, const Whole& y, const Whole& y_steps,
        const Window&, const Window&, const Window&, const Window&, CDEElementwiseOperation) {
        return std::make_unique<Job>(x, y, y_steps);
    }
    bool IsSupportedArgument(const Call* call) {
        const auto& job = *dynamic_cast<const Job*>(call);
        const index_t C = job.channels, rows = job.result.GetLength(Number<0>{});
        if(!has_matrix_cores() || !job.scratch) { return false; }
        if(C % ABlockTransferSrcScalarPerVector != 0) { return false; }
        if(rows % MPerBlock != 0) { return false; }
        if(job.result.GetLength(Number<1>{}) % NPerBlock != 0) { return false; }
        constexpr long TwoGB = long{1} << 31;
        return job.result.GetElementSpaceSize() * sizeof(ADataType) <= TwoGB;
    }
    std::string GetTypeString() const { return "DeviceGroupedConvFwdChecked_Xdl"; }
};
}
""",
    GEMM: """#pragma once
#include "ck/device.hpp"
namespace ck::tensor_operation::device {
template <typename ALayout, typename BLayout, typename CLayout, typename ADataType,
          typename BDataType, typename CDataType, typename CElementwiseOperation, index_t KPerBlock>
struct DeviceGemmChecked_Xdl : public Operation {
    struct Job : Call { index_t depth, pitch, parts; };
    auto MakeArgumentPointer(const void*, const void*, void*, index_t M, index_t N, index_t K,
        index_t StrideA, index_t StrideB, index_t StrideC, CElementwiseOperation, index_t KBatch) {
        if(KBatch > 16) { throw std::runtime_error("too many parts"); }
        return std::make_unique<Job>(Job{{}, K, StrideA, KBatch});
    }
    static bool IsSupportedArgument(const Job& job) {
        if(job.parts < 0 || job.pitch > 100000) { return false; }
        return job.depth % (KPerBlock * job.parts) == 0;
    }
    bool IsSupportedArgument(const Call* call) {
        return IsSupportedArgument(*dynamic_cast<const Job*>(call));
    }
    std::string GetTypeString() const { return "DeviceGemmChecked_Xdl"; }
};
}
""",
}
ROWS = """using namespace ck::tensor_layout::gemm;
template <index_t N, index_t Width>
using Conv =
    DeviceGroupedConvFwdChecked_Xdl<2, NHWGC, GKYXC, NHWGK, F16, F16, F16, Pass, 64, N, Width>;
using rows = std::tuple<Conv<32, 1>, Conv<64, 8>,
    DeviceGemmChecked_Xdl<RowMajor, ColumnMajor, RowMajor, F16, F16, F16, Pass, 32>>;"""


def scan(root, *edits):
    """Each edit is a file, some text of it, and what takes its place."""
    headers = dict(HEADERS)
    for file, old, new in edits:
        assert old in headers[file]
        headers[file] = headers[file].replace(old, new)
    includes = '#include "ck/toy_conv.hpp"\n#include "ck/toy_gemm.hpp"\n'
    sources = {"toy_xdl.cpp": includes + little_ck.source(little_ck.add("rows"), ROWS)}
    return ckx.scan(little_ck.checkout(root, sources, headers))


def place(file, text):
    return f"{file}:{HEADERS[file][: HEADERS[file].index(text)].count(chr(10)) + 1}"
