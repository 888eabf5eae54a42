// What CK's host code asks of the HIP runtime. `device` is the GPU that is being asked about.
#pragma once

enum hipError_t { hipSuccess_ };
constexpr hipError_t hipSuccess = hipError_t::hipSuccess_;
using hipDevice_t               = int;
using hipStream_t               = void*;

constexpr int hipDeviceAttributeWarpSize            = 1;
constexpr int hipDeviceAttributeMultiprocessorCount = 2;
constexpr int warpSize                              = device::wave_size;

struct hipDeviceProp_t
{
    int multiProcessorCount = device::compute_units;
    int warpSize            = device::wave_size;
};

struct dim3
{
    unsigned x = 1, y = 1, z = 1;
};

hipError_t hipGetDevice(int* number) { return hipSuccess; }

hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int) { return hipSuccess; }

hipError_t hipDeviceGetAttribute(int* value, int attribute, int)
{
    *value = attribute == hipDeviceAttributeWarpSize ? device::wave_size : device::compute_units;
    return hipSuccess;
}

// Only the compiled kernel could tell. The answer matters for an automatic split-K alone.
template <typename Kernel>
hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Kernel, int, size_t)
{
    *blocks = 1;
    return hipSuccess;
}
