// A stand-in for libamdhip64 and libhiprtc, built on ROCm's own headers.
//
// It has two cards, one with wavefronts of 64 and one of 32. It refuses a call that names another
// device's object, or memory that was not allocated or pinned. Its compiler is the host's, with
// `device.h` in front of the source, so that kernels really run.

#include <dlfcn.h>
#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>

#include <atomic>
#include <chrono>
#include <cstring>
#include <fstream>
#include <map>
#include <mutex>
#include <sstream>
#include <string>

#include "shapes.h"

namespace {

constexpr size_t MEMORY = 256 << 20;

struct Object {
  int device;
  size_t bytes;
  bool pinned = false;
};

std::mutex mutex;
std::map<const char*, Object> objects;
thread_local int current = 0;

#define LOCK std::lock_guard<std::mutex> lock(mutex)
#define REQUIRE(condition) if (!(condition)) return hipErrorInvalidValue

// Whether these bytes lie in one object of the current device.
bool is_own(const void* pointer, size_t bytes = 1, bool pinned = false) {
  auto start = static_cast<const char*>(pointer);
  auto after = objects.upper_bound(start);
  if (after == objects.begin()) return false;
  auto& [base, object] = *std::prev(after);
  return object.device == current && object.pinned == pinned && start + bytes <= base + object.bytes;
}

template <class T> hipError_t create(T** out, size_t bytes = 8) {
  *out = static_cast<T*>(aligned_alloc(256, (bytes + 255) / 256 * 256));
  objects[reinterpret_cast<char*>(*out)] = {current, bytes};
  return hipSuccess;
}

hipError_t destroy(void* pointer, bool pinned = false) {
  LOCK;
  REQUIRE(is_own(pointer, 1, pinned) && objects.erase(static_cast<char*>(pointer)));
  free(pointer);
  return hipSuccess;
}

struct Program {
  std::string source, name, log, code;
};

Program& program(hiprtcProgram handle) { return *reinterpret_cast<Program*>(handle); }

}  // namespace

// What the headers say of a function, a constant or a field of the device's properties.
extern "C" const char* mock_fact(const char* name) {
#define FUNCTION(name, ...) {#name, shapes<__VA_ARGS__>(name)}
#define CONSTANT(name) {#name, std::to_string(name)}
#define FIELD(name) \
  {#name, std::to_string(offsetof(hipDeviceProp_tR0600, name)) + "+" + std::to_string(sizeof(hipDeviceProp_tR0600::name))}
  static const std::map<std::string, std::string> facts = {
      FUNCTION(hipInit), FUNCTION(hipGetErrorString), FUNCTION(hipRuntimeGetVersion), FUNCTION(hipGetDeviceCount),
      FUNCTION(hipGetDevicePropertiesR0600), FUNCTION(hipSetDevice), FUNCTION(hipDeviceSynchronize),
      FUNCTION(hipGetDevice), FUNCTION(hipGetLastError),
      FUNCTION(hipDeviceGetStreamPriorityRange), FUNCTION(hipStreamCreateWithPriority), FUNCTION(hipStreamWaitEvent),
      FUNCTION(hipHostMalloc, hipError_t, void**, size_t, unsigned), FUNCTION(hipHostFree), FUNCTION(hipEventQuery),
      FUNCTION(hipStreamDestroy), FUNCTION(hipMalloc, hipError_t, void**, size_t), FUNCTION(hipFree),
      FUNCTION(hipMemcpyAsync), FUNCTION(hipMemsetAsync), FUNCTION(hipModuleLoadData), FUNCTION(hipModuleGetFunction),
      FUNCTION(hipModuleUnload), FUNCTION(hipModuleLaunchKernel), FUNCTION(hipEventCreateWithFlags), FUNCTION(hipEventRecord),
      FUNCTION(hipEventSynchronize), FUNCTION(hipEventElapsedTime), FUNCTION(hipEventDestroy), FUNCTION(hiprtcVersion),
      FUNCTION(hiprtcCreateProgram), FUNCTION(hiprtcCompileProgram), FUNCTION(hiprtcDestroyProgram),
      FUNCTION(hiprtcGetProgramLogSize), FUNCTION(hiprtcGetProgramLog), FUNCTION(hiprtcGetCodeSize), FUNCTION(hiprtcGetCode),
      CONSTANT(hipSuccess), CONSTANT(HIPRTC_SUCCESS), CONSTANT(hipErrorOutOfMemory), CONSTANT(hipErrorNotFound),
      CONSTANT(hipErrorNotReady), CONSTANT(hipEventDisableTiming), CONSTANT(hipMemcpyDeviceToDevice),
      CONSTANT(hipStreamNonBlocking), CONSTANT(hipMemcpyHostToDevice), CONSTANT(hipMemcpyDeviceToHost),
      FIELD(name), FIELD(uuid), FIELD(totalGlobalMem), FIELD(sharedMemPerBlock), FIELD(warpSize), FIELD(maxThreadsPerBlock),
      FIELD(maxThreadsDim), FIELD(maxGridSize), FIELD(multiProcessorCount), FIELD(integrated), FIELD(pciBusID),
      FIELD(pciDeviceID), FIELD(pciDomainID), FIELD(gcnArchName),
  };
  auto found = facts.find(name);
  return found == facts.end() ? "unknown" : found->second.c_str();
}

extern "C" size_t mock_live_objects() {
  LOCK;
  return objects.size();
}

hipError_t hipInit(unsigned flags) { return flags == 0 ? hipSuccess : hipErrorInvalidValue; }

const char* hipGetErrorString(hipError_t error) { return error == hipErrorOutOfMemory ? "out of memory" : "invalid argument"; }

hipError_t hipRuntimeGetVersion(int* version) { return *version = HIP_VERSION, hipSuccess; }

hipError_t hipGetDeviceCount(int* count) { return *count = 2, hipSuccess; }

hipError_t hipGetDevicePropertiesR0600(hipDeviceProp_tR0600* about, int device) {
  REQUIRE(device == 0 || device == 1);
  memset(about, 0x55, sizeof *about);
  strcpy(about->name, device == 0 ? "Mock of 64" : "Mock of 32");
  strcpy(about->gcnArchName, device == 0 ? "gfx90a:sramecc+:xnack-" : "gfx1100");
  memset(about->uuid.bytes, 'a' + device, 16);
  about->totalGlobalMem = 2 * MEMORY;
  about->sharedMemPerBlock = 64 << 10;
  about->warpSize = device == 0 ? 64 : 32;
  about->maxThreadsPerBlock = 1024;
  for (int axis = 0; axis < 3; axis++) about->maxThreadsDim[axis] = 1024, about->maxGridSize[axis] = axis ? 65536 : INT32_MAX;
  about->multiProcessorCount = 7;
  about->integrated = 0;
  about->pciDomainID = 1, about->pciBusID = 0x20 + device, about->pciDeviceID = 3;
  return hipSuccess;
}

hipError_t hipGetLastError() { return hipSuccess; }

hipError_t hipGetDevice(int* device) { return *device = current, hipSuccess; }

hipError_t hipSetDevice(int device) {
  REQUIRE(device == 0 || device == 1);
  return current = device, hipSuccess;
}

hipError_t hipDeviceSynchronize() { return current >= 0 ? hipSuccess : hipErrorInvalidValue; }

hipError_t hipDeviceGetStreamPriorityRange(int* least, int* greatest) { return *least = 1, *greatest = -1, hipSuccess; }

hipError_t hipStreamCreateWithPriority(hipStream_t* stream, unsigned flags, int priority) {
  LOCK;
  REQUIRE(flags == hipStreamNonBlocking && -1 <= priority && priority <= 1);
  return create(stream);
}

hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned flags) {
  LOCK;
  return is_own(stream) && is_own(event) && flags == 0 ? hipSuccess : hipErrorInvalidValue;
}

hipError_t hipStreamDestroy(hipStream_t stream) { return destroy(stream); }

hipError_t hipMalloc(void** pointer, size_t bytes) {
  LOCK;
  return bytes > MEMORY ? hipErrorOutOfMemory : create(pointer, bytes);
}

hipError_t hipFree(void* pointer) { return destroy(pointer); }

hipError_t hipHostMalloc(void** pointer, size_t bytes, unsigned flags) {
  LOCK;
  REQUIRE(flags == hipHostMallocDefault && create(pointer, bytes) == hipSuccess);
  return objects[static_cast<char*>(*pointer)].pinned = true, hipSuccess;
}

hipError_t hipHostFree(void* pointer) { return destroy(pointer, true); }

hipError_t hipMemcpyAsync(void* to, const void* from, size_t bytes, hipMemcpyKind kind, hipStream_t stream) {
  LOCK;
  REQUIRE(is_own(stream) && is_own(to, bytes, kind == hipMemcpyDeviceToHost));
  REQUIRE(is_own(from, bytes, kind == hipMemcpyHostToDevice));
  return memcpy(to, from, bytes), hipSuccess;
}

hipError_t hipMemsetAsync(void* to, int value, size_t bytes, hipStream_t stream) {
  LOCK;
  REQUIRE(is_own(stream) && is_own(to, bytes));
  return memset(to, value, bytes), hipSuccess;
}

// A code object is the path of a shared library, and a module holds that library's handle.
hipError_t hipModuleLoadData(hipModule_t* module, const void* image) {
  LOCK;
  void* library = dlopen(static_cast<const char*>(image), RTLD_NOW);
  REQUIRE(library && create(module) == hipSuccess);
  return *reinterpret_cast<void**>(*module) = library, hipSuccess;
}

hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char* name) {
  LOCK;
  REQUIRE(is_own(module));
  if (!dlsym(*reinterpret_cast<void**>(module), name)) return hipErrorNotFound;
  return *function = reinterpret_cast<hipFunction_t>(module), hipSuccess;
}

hipError_t hipModuleUnload(hipModule_t module) { return destroy(module); }

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned x, unsigned y, unsigned z, unsigned width, unsigned height,
                                 unsigned depth, unsigned shared, hipStream_t stream, void** parameters, void** extra) {
  LOCK;
  unsigned grid[] = {x, y, z}, block[] = {width, height, depth};
  REQUIRE(is_own(function) && is_own(stream) && shared == 0 && !extra && width * height * depth <= 1024);
  for (int axis = 0; axis < 3; axis++) REQUIRE(grid[axis] > 0 && uint64_t(grid[axis]) * block[axis] <= UINT32_MAX);
  auto launch = reinterpret_cast<int (*)(unsigned*, unsigned*, void**)>(dlsym(*reinterpret_cast<void**>(function), "launch"));
  return launch(grid, block, parameters) == (current == 0 ? 64 : 32) ? hipSuccess : hipErrorNoBinaryForGpu;
}

hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned flags) {
  LOCK;
  REQUIRE(flags == hipEventDefault || flags == hipEventDisableTiming);
  return create(event);
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  LOCK;
  REQUIRE(is_own(event) && is_own(stream));
  std::chrono::duration<double, std::milli> now = std::chrono::steady_clock::now().time_since_epoch();
  return *reinterpret_cast<double*>(event) = now.count(), hipSuccess;
}

hipError_t hipEventSynchronize(hipEvent_t event) {
  LOCK;
  return is_own(event) ? hipSuccess : hipErrorInvalidValue;
}

// Work runs at the call, but every other query says that it has not ended.
hipError_t hipEventQuery(hipEvent_t event) {
  static std::atomic<int> queries;
  return queries++ % 2 ? hipEventSynchronize(event) : hipErrorNotReady;
}

hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t end) {
  LOCK;
  REQUIRE(is_own(start) && is_own(end));
  return *milliseconds = *reinterpret_cast<double*>(end) - *reinterpret_cast<double*>(start), hipSuccess;
}

hipError_t hipEventDestroy(hipEvent_t event) { return destroy(event); }

hiprtcResult hiprtcVersion(int* major, int* minor) { return *major = 9, *minor = 0, HIPRTC_SUCCESS; }

// The last parameters are more constant from ROCm 7 on.
template <class> struct Last;
template <class R, class A, class B, class Strings> struct Last<R(A, B, Strings)> { using Type = Strings; };
using Strings = Last<decltype(hiprtcCompileProgram)>::Type;

hiprtcResult hiprtcCreateProgram(hiprtcProgram* out, const char* source, const char* name, int, Strings, Strings) {
  return *out = reinterpret_cast<hiprtcProgram>(new Program{source, name, "", ""}), HIPRTC_SUCCESS;
}

// The program's name is that of its kernel.
hiprtcResult hiprtcCompileProgram(hiprtcProgram handle, int count, Strings options) {
  static std::atomic<int> serial;
  Program& it = program(handle);
  std::string base = FOLDER "/kernel" + std::to_string(serial++);
  std::string command = "c++ -std=c++17 -w -shared -fPIC -include " FOLDER "/device.h";
  for (int index = 0; index < count; index++) {
    std::string option = options[index];
    if (option.starts_with("--offload-arch=")) command += option.ends_with("gfx1100") ? " -DWAVE=32" : " -DWAVE=64";
    if (option.starts_with("-D")) command += " " + option;
  }
  std::ofstream(base + ".cpp") << it.source << "\nLAUNCHER(" << it.name << ")\n";
  int status = system((command + " " + base + ".cpp -o " + base + ".so 2>" + base + ".log").c_str());
  it.log = (std::stringstream() << std::ifstream(base + ".log").rdbuf()).str();
  it.code = base + ".so" + '\0';
  return status == 0 ? HIPRTC_SUCCESS : HIPRTC_ERROR_COMPILATION;
}

hiprtcResult hiprtcDestroyProgram(hiprtcProgram* handle) { return delete &program(*handle), HIPRTC_SUCCESS; }

hiprtcResult hiprtcGetProgramLogSize(hiprtcProgram it, size_t* size) { return *size = program(it).log.size(), HIPRTC_SUCCESS; }

hiprtcResult hiprtcGetProgramLog(hiprtcProgram it, char* log) { return program(it).log.copy(log, -1), HIPRTC_SUCCESS; }

hiprtcResult hiprtcGetCodeSize(hiprtcProgram it, size_t* size) { return *size = program(it).code.size(), HIPRTC_SUCCESS; }

hiprtcResult hiprtcGetCode(hiprtcProgram it, char* code) { return program(it).code.copy(code, -1), HIPRTC_SUCCESS; }
