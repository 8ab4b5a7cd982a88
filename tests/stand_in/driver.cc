// As much of libcuda, libcudart and NVML as TensorFlow needs to create GPUs and move data.
#include <cuda.h>
#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>

#include "tests/stand_in/devices.h"

namespace {

using namespace stand_in;

constexpr size_t kMemoryBytes = size_t{4} << 30;

int Setting(const char* name, int usual) {
  const char* const value = std::getenv(name);
  return value ? std::atoi(value) : usual;
}

// Those of an H100.
int AttributeOf(int attribute) {
  const int capability = Setting("STAND_IN_CAPABILITY", 90);
#define IS(name) CU_DEVICE_ATTRIBUTE_##name
  std::map<int, int> values = {{IS(COMPUTE_CAPABILITY_MAJOR), capability / 10},
                               {IS(COMPUTE_CAPABILITY_MINOR), capability % 10},
                               {IS(MULTIPROCESSOR_COUNT), 132},
                               {IS(WARP_SIZE), 32},
                               {IS(MAX_THREADS_PER_BLOCK), 1024},
                               {IS(MAX_THREADS_PER_MULTIPROCESSOR), 2048},
                               {IS(MAX_GRID_DIM_X), INT32_MAX},
                               {IS(MAX_GRID_DIM_Y), 65535},
                               {IS(MAX_GRID_DIM_Z), 65535},
                               {IS(MAX_BLOCK_DIM_X), 1024},
                               {IS(MAX_BLOCK_DIM_Y), 1024},
                               {IS(MAX_BLOCK_DIM_Z), 64},
                               {IS(MAX_REGISTERS_PER_BLOCK), 64 << 10},
                               {IS(MAX_REGISTERS_PER_MULTIPROCESSOR), 64 << 10},
                               {IS(MAX_SHARED_MEMORY_PER_BLOCK), 48 << 10},
                               {IS(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN), 227 << 10},
                               {IS(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR), 228 << 10},
                               {IS(L2_CACHE_SIZE), 50 << 20},
                               {IS(CLOCK_RATE), 1'980'000},
                               {IS(MEMORY_CLOCK_RATE), 2'619'000},
                               {IS(GLOBAL_MEMORY_BUS_WIDTH), 5120},
                               {IS(VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED), 1}};
  return values[attribute];
}

template <typename T, typename Value>
CUresult Give(T* result, Value value) {
  if (result) *result = (T)value;
  return CUDA_SUCCESS;
}

template <typename Target, typename Source>
CUresult Copy(Target target, Source source, size_t bytes) {
  if (DeviceOf((void*)target) == kHost)
    Note(bytes == 1 ? "copy of a flag to the host" : "copy to the host");
  WithAccess(kHost, [&] { std::memmove((void*)target, (const void*)source, bytes); });
  return CUDA_SUCCESS;
}

template <typename T>
CUresult Fill(CUdeviceptr target, T value, size_t count) {
  WithAccess(kHost, [&] { std::fill_n(reinterpret_cast<T*>(target), count, value); });
  return CUDA_SUCCESS;
}

}  // namespace

// All work is done by the time that its call returns, so there is nothing to wait for.
#define STRING(name) #name
#define SUCCEEDS(name) asm(".globl " STRING(name) "\n.set " STRING(name) ", stand_in_succeed");
#define BOTH_SUCCEED(a, b) SUCCEEDS(a) SUCCEEDS(b)

extern "C" {

int stand_in_succeed() { return 0; }
// clang-format off
BOTH_SUCCEED(cuInit, nvmlInit_v2)
BOTH_SUCCEED(nvmlInit, nvmlShutdown)
BOTH_SUCCEED(cudnnCreate, cudnnDestroy)
BOTH_SUCCEED(cuDevicePrimaryCtxSetFlags, cuDevicePrimaryCtxRelease)
BOTH_SUCCEED(cuCtxSynchronize, cuStreamSynchronize)
BOTH_SUCCEED(cuStreamQuery, cuStreamWaitEvent)
BOTH_SUCCEED(cuStreamDestroy, cuEventDestroy)
BOTH_SUCCEED(cuEventRecord, cuEventQuery)
BOTH_SUCCEED(cuEventSynchronize, cudaStreamQuery)
SUCCEEDS(cudaStreamSynchronize)
BOTH_SUCCEED(cuMemCreate, cuMemRelease)
BOTH_SUCCEED(cuMemMap, cuMemUnmap)
BOTH_SUCCEED(cuMemSetAccess, cuMemFree)
BOTH_SUCCEED(cuMemHostRegister, cuMemHostUnregister)
BOTH_SUCCEED(cuFuncSetAttribute, cuFuncSetCacheConfig)
BOTH_SUCCEED(cudaGetLastError, cudaPeekAtLastError)
BOTH_SUCCEED(cudaFree, __cudaRegisterVar)
BOTH_SUCCEED(__cudaRegisterFatBinary, __cudaUnregisterFatBinary)
BOTH_SUCCEED(__cudaRegisterFatBinaryEnd, __cudaRegisterFunction)
BOTH_SUCCEED(__cudaPushCallConfiguration, __cudaPopCallConfiguration)

int nvmlSystemGetDriverVersion(char* version, unsigned size) {
  return std::snprintf(version, size, "575.57.08") < 0;
}
CUresult cuDriverGetVersion(int* version) { return Give(version, Setting("STAND_IN_CUDA", 12090)); }
CUresult cuGetErrorName(CUresult, const char** name) { return Give(name, "STAND_IN"); }
CUresult cuGetErrorString(CUresult, const char** text) { return Give(text, "not in the stand-in"); }
CUresult cuDeviceGetCount(int* count) {
  const char* const visible = std::getenv("CUDA_VISIBLE_DEVICES");
  return Give(count, visible ? std::min<int>((std::strlen(visible) + 1) / 2, kMostDevices) : 1);
}
CUresult cuDeviceGet(CUdevice* device, int index) { return Give(device, index); }
CUresult cuDeviceGetName(char* name, int size, CUdevice) {
  std::snprintf(name, size, "Stand-in");
  return CUDA_SUCCESS;
}
CUresult cuDeviceGetPCIBusId(char* id, int size, CUdevice device) {
  std::snprintf(id, size, "ffff:0%d:00.0", device);
  return CUDA_SUCCESS;
}
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice) {
  return Give(value, AttributeOf(which));
}
CUresult cuDeviceTotalMem(size_t* bytes, CUdevice) { return Give(bytes, kMemoryBytes); }
CUresult cuMemGetInfo(size_t* free, size_t* all) { return Give(free, *all = kMemoryBytes); }
CUresult cuDeviceCanAccessPeer(int* can, CUdevice, CUdevice) { return Give(can, false); }

CUresult cuDevicePrimaryCtxGetState(CUdevice, unsigned* flags, int* is_active) {
  return Give(flags, *is_active = 0);
}
CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return Give(context, HandleOf(device));
}
CUresult cuCtxGetCurrent(CUcontext* context) { return Give(context, current); }
CUresult cuCtxSetCurrent(CUcontext context) { return Give(&current, context); }
CUresult cuCtxGetDevice(CUdevice* device) { return Give(device, current ? current->device : 0); }
CUresult cuCtxGetStreamPriorityRange(int* low, int* high) { return Give(low, *high = 0); }
CUresult cuStreamCreate(CUstream* stream, unsigned) { return Give(stream, current); }
CUresult cuStreamCreateWithPriority(CUstream* stream, unsigned, int) { return Give(stream, current); }
CUresult cuStreamIsCapturing(CUstream, CUstreamCaptureStatus* status) { return Give(status, 0); }
CUresult cuEventCreate(CUevent* event, unsigned) { return Give(event, current); }
CUresult cuLaunchHostFunc(CUstream, CUhostFn function, void* argument) {
  function(argument);
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* memory, size_t bytes) {
  Give(memory, Allocate(bytes));
  return *memory ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}
CUresult cuMemAddressReserve(CUdeviceptr* memory, size_t bytes, size_t, CUdeviceptr, unsigned long long) {
  return cuMemAlloc(memory, bytes);
}
CUresult cuMemAddressFree(CUdeviceptr memory, size_t bytes) {
  Free(reinterpret_cast<void*>(memory), bytes);
  return CUDA_SUCCESS;
}
CUresult cuMemGetAllocationGranularity(size_t* bytes, const CUmemAllocationProp*, CUmemAllocationGranularity_flags) {
  return Give(bytes, 4096);
}
CUresult cuMemHostAlloc(void** memory, size_t bytes, unsigned) {
  return posix_memalign(memory, 4096, bytes) == 0 ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}
CUresult cuMemFreeHost(void* memory) {
  std::free(memory);
  return CUDA_SUCCESS;
}
CUresult cuPointerGetAttribute(void* value, CUpointer_attribute which, CUdeviceptr memory) {
  const int device = DeviceOf(reinterpret_cast<void*>(memory));
  if (device == kHost) return CUDA_ERROR_INVALID_VALUE;
  if (which == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL) return Give(static_cast<int*>(value), device);
  if (which != CU_POINTER_ATTRIBUTE_CONTEXT) return CUDA_ERROR_NOT_SUPPORTED;
  return Give(static_cast<Handle**>(value), HandleOf(device));
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t n) { return Copy(to, from, n); }
CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t n) { return Copy(to, from, n); }
CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t n, CUstream) { return Copy(to, from, n); }
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t n, CUstream) { return Copy(to, from, n); }
CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t n, CUstream) { return Copy(to, from, n); }
CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext, CUdeviceptr from, CUcontext, size_t n, CUstream) {
  return Copy(to, from, n);
}
CUresult cuMemsetD8Async(CUdeviceptr to, uint8_t value, size_t n, CUstream) { return Fill(to, value, n); }
CUresult cuMemsetD32Async(CUdeviceptr to, uint32_t value, size_t n, CUstream) { return Fill(to, value, n); }

// The runtime numbers its errors and attributes as the driver does.
cudaError_t cudaDriverGetVersion(int* version) { return cudaError_t(cuDriverGetVersion(version)); }
cudaError_t cudaRuntimeGetVersion(int* version) { return cudaError_t(Give(version, 12090)); }
cudaError_t cudaGetDeviceCount(int* count) { return cudaError_t(cuDeviceGetCount(count)); }
cudaError_t cudaGetDevice(int* device) { return cudaError_t(cuCtxGetDevice(device)); }
cudaError_t cudaSetDevice(int device) { return cudaError_t(Give(&current, HandleOf(device))); }
cudaError_t cudaDeviceGetStreamPriorityRange(int* low, int* high) { return cudaError_t(Give(low, *high = 0)); }
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr which, int) {
  return cudaError_t(Give(value, AttributeOf(which)));
}
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t n, cudaMemcpyKind, cudaStream_t) {
  return cudaError_t(Copy(to, from, n));
}
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int) {
  *properties = {};
  properties->major = AttributeOf(IS(COMPUTE_CAPABILITY_MAJOR));
  properties->minor = AttributeOf(IS(COMPUTE_CAPABILITY_MINOR));
  properties->multiProcessorCount = AttributeOf(IS(MULTIPROCESSOR_COUNT));
  properties->maxThreadsPerBlock = AttributeOf(IS(MAX_THREADS_PER_BLOCK));
  properties->maxThreadsPerMultiProcessor = AttributeOf(IS(MAX_THREADS_PER_MULTIPROCESSOR));
  properties->maxGridSize[0] = AttributeOf(IS(MAX_GRID_DIM_X));
  return cudaSuccess;
}
const char* cudaGetErrorString(cudaError_t) { return "not in the stand-in"; }
// clang-format on

}  // extern "C"
