// The driver's modules and launches. XLA's kernels run as xla_kernels.py has compiled them for the
// host. TensorFlow's own are only machine code, so to launch one is a fault.
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <elf.h>

#include <cstring>
#include <map>

#include "tests/cuda/emulator.h"
#include "tests/stand_in/devices.h"

namespace {

using namespace stand_in;

using Entry = void (*)(void** arguments);
Entry (*find_entry)(const char* name);

struct Function {
  std::string name;
  Entry entry;
};

// XLA's constants, by name.
using Module = std::map<std::string, std::pair<void*, size_t>>;

// Of the launch in progress: the threads of a block, then the blocks.
unsigned extents[2][3];

CUresult LaunchFunction(CUfunction handle, dim3 grid, dim3 block, CUstream stream,
                        void** arguments) {
  const Function& function = *reinterpret_cast<Function*>(handle);
  if (function.entry == nullptr) {
    Note("fault: cannot run " + function.name);
    return CUDA_SUCCESS;
  }
  const unsigned sizes[2][3] = {{block.x, block.y, block.z}, {grid.x, grid.y, grid.z}};
  Launch(stream, grid.x * grid.y * grid.z, block.x * block.y * block.z, [&] {
    std::memcpy(extents, sizes, sizeof sizes);
    function.entry(arguments);
  });
  return CUDA_SUCCESS;
}

}  // namespace

extern "C" {

void stand_in_set_finder(Entry (*finder)(const char*)) { find_entry = finder; }

// What XLA's kernels call in place of NVVM's intrinsics. Level 0 is a block, and 1 the grid.
unsigned stand_in_extent(int level, int axis) { return extents[level][axis]; }
unsigned stand_in_position(int level, int axis) {
  unsigned position = level == 0 ? threadIdx.x : blockIdx.x;
  for (int inner = 0; inner < axis; ++inner) position /= extents[level][inner];
  return position % extents[level][axis];
}
void stand_in_barrier() { emulator::Barrier(0, false); }
uint32_t stand_in_shuffle_down(uint32_t value, unsigned distance) {
  return emulator::Shuffle(value, threadIdx.x % 32 + distance);
}
uint32_t stand_in_shuffle_bfly(uint32_t value, unsigned mask) {
  return emulator::Shuffle(value, threadIdx.x % 32 ^ mask);
}
// The result is the low half of a float's register.
float stand_in_to_bfloat16(float value) {
  const auto bits = __builtin_bit_cast(uint32_t, value);
  return __builtin_bit_cast(float,
                            value == value ? (bits + 0x7fff + (bits >> 16 & 1)) >> 16 : 0x7fc0);
}

// The image is an ELF file.
CUresult cuModuleLoadData(CUmodule* handle, const void* image) {
  Module& module = *new Module;
  *handle = reinterpret_cast<CUmodule>(&module);
  if (std::memcmp(image, ELFMAG, SELFMAG) != 0) return CUDA_SUCCESS;
  const char* const file = static_cast<const char*>(image);
  const auto& header = *static_cast<const Elf64_Ehdr*>(image);
  const auto* const sections = reinterpret_cast<const Elf64_Shdr*>(file + header.e_shoff);
  for (const auto* table = sections; table < sections + header.e_shnum; ++table) {
    if (table->sh_type != SHT_SYMTAB) continue;
    for (size_t offset = 0; offset < table->sh_size; offset += sizeof(Elf64_Sym)) {
      const auto& symbol = *reinterpret_cast<const Elf64_Sym*>(file + table->sh_offset + offset);
      const std::string name = file + sections[table->sh_link].sh_offset + symbol.st_name;
      if (name.find("buffer_for_") != 0) continue;
      void* const memory = Allocate(symbol.st_size);
      module[name] = {memory, symbol.st_size};
      const Elf64_Shdr& data = sections[symbol.st_shndx];
      if (data.sh_type == SHT_NOBITS) continue;
      WithAccess(kHost, [&] {
        std::memcpy(memory, file + data.sh_offset + symbol.st_value, symbol.st_size);
      });
    }
  }
  return CUDA_SUCCESS;
}
CUresult cuModuleLoadFatBinary(CUmodule* handle, const void* image) {
  return cuModuleLoadData(handle, image);
}
CUresult cuModuleLoadDataEx(CUmodule* handle, const void* image, unsigned, CUjit_option*, void**) {
  return cuModuleLoadData(handle, image);
}
CUresult cuModuleUnload(CUmodule handle) {
  delete reinterpret_cast<Module*>(handle);
  return CUDA_SUCCESS;
}
CUresult cuModuleGetGlobal(CUdeviceptr* memory, size_t* bytes, CUmodule handle, const char* name) {
  const Module& module = *reinterpret_cast<Module*>(handle);
  const auto found = module.find(name);
  if (found == module.end()) return CUDA_ERROR_NOT_FOUND;
  *memory = reinterpret_cast<CUdeviceptr>(found->second.first);
  *bytes = found->second.second;
  return CUDA_SUCCESS;
}
CUresult cuModuleGetFunction(CUfunction* handle, CUmodule, const char* name) {
  *handle = reinterpret_cast<CUfunction>(new Function{name, find_entry(name)});
  return CUDA_SUCCESS;
}
CUresult cuFuncGetAttribute(int* value, CUfunction_attribute, CUfunction) {
  *value = 0;
  return CUDA_SUCCESS;
}
CUresult cuLaunchKernel(CUfunction handle, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned x, unsigned y, unsigned z, unsigned, CUstream stream,
                        void** arguments, void**) {
  return LaunchFunction(handle, {grid_x, grid_y, grid_z}, {x, y, z}, stream, arguments);
}
CUresult cuLaunchKernelEx(const CUlaunchConfig* launch, CUfunction handle, void** arguments,
                          void**) {
  return LaunchFunction(handle, {launch->gridDimX, launch->gridDimY, launch->gridDimZ},
                        {launch->blockDimX, launch->blockDimY, launch->blockDimZ}, launch->hStream,
                        arguments);
}

cudaError_t cudaGetFuncBySymbol(cudaFunction_t* handle, const void*) {
  *handle = reinterpret_cast<cudaFunction_t>(new Function{"a kernel of XLA's library", nullptr});
  return cudaSuccess;
}
cudaError_t cudaLaunchKernel(const void*, dim3, dim3, void**, size_t, cudaStream_t) {
  Note("fault: cannot run a kernel of TensorFlow's");
  return cudaSuccess;
}
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void*, int,
                                                                   size_t, unsigned) {
  *blocks = 1;
  return cudaSuccess;
}
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void*) {
  *attributes = {};
  attributes->maxThreadsPerBlock = 1024;
  return cudaSuccess;
}

}  // extern "C"
