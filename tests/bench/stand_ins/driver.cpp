// The calls of the driver API that kprof makes, under the rules that cuda.h gives for them.

#include <cuda.h>
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <optional>
#include <utility>

#include "gen/emulator/cluster.h"
#include "gen/reference/array.h"
#include "tests/bench/stand_ins/device.h"

using namespace kprof::stand_in;
namespace gen = kprof::gen;

struct CUgraph_st {
  struct Task {
    float milliseconds;
    std::function<void()> work;
  };
  std::vector<Task> tasks;
};
struct CUgraphExec_st : CUgraph_st {};
struct CUevent_st {
  std::optional<double> time;
};
struct CUfunc_st {
  Compiled code;
  int shared_limit = 48 << 10;
};
struct CUmod_st {
  void* library;
  std::deque<CUfunc_st> functions;
};
struct CUstream_st {
  std::vector<CUgraph_st::Task> waiting;
  std::optional<CUgraph_st> capture;
  double clock = 0;
};

namespace {

constexpr int shared_bytes_of_sm_90 = 227 << 10;
constexpr std::align_val_t alignment{256};

pid_t initialised_by = 0;
bool has_context = false;
CUstream_st only_stream;
std::vector<gen::Region> allocations;

std::byte* pointer_to(CUdeviceptr address) { return std::bit_cast<std::byte*>(address); }

const gen::Region* allocation_of(const void* start, std::size_t bytes) {
  const auto found = std::ranges::find_if(allocations, [&](const gen::Region& each) {
    return start >= each.start && static_cast<const std::byte*>(start) + bytes <= each.start + each.bytes;
  });
  return found == allocations.end() ? nullptr : &*found;
}

CUresult checked(const std::function<void()>& call) {
  return status_of(CUDA_ERROR_INVALID_VALUE, [&] {
    require(has_context && initialised_by == getpid(), "this process has no context");
    call();
  });
}

void drain() {
  require_idle_context();
  for (const auto& task : std::exchange(only_stream.waiting, {})) {
    if (task.work) task.work();
    only_stream.clock += task.milliseconds;
  }
}

gen::TensorMap layout_of(CUtensorMapDataType type, cuuint32_t rank, const cuuint64_t* extents,
                         const cuuint64_t* strides, CUtensorMapInterleave interleave,
                         CUtensorMapSwizzle swizzle, CUtensorMapFloatOOBfill fill) {
  using enum gen::TensorMap::Element;
  require(swizzle == CU_TENSOR_MAP_SWIZZLE_128B && interleave == CU_TENSOR_MAP_INTERLEAVE_NONE &&
              fill == CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
          "the emulator has no such tensor map");
  const std::map<int, gen::TensorMap::Element> elements{{CU_TENSOR_MAP_DATA_TYPE_UINT8, bits8},
                                                        {CU_TENSOR_MAP_DATA_TYPE_UINT16, bits16},
                                                        {CU_TENSOR_MAP_DATA_TYPE_UINT32, bits32},
                                                        {CU_TENSOR_MAP_DATA_TYPE_TFLOAT32, tf32}};
  gen::TensorMap layout{.element = elements.at(type), .rank = static_cast<int>(rank)};
  std::copy_n(extents, rank, layout.extents.begin());
  std::copy_n(strides, rank - 1, layout.byte_strides.begin());
  return layout;
}

void encode(CUtensorMap* map, const gen::TensorMap& layout, void* start) {
  require(std::bit_cast<std::uintptr_t>(map) % 64 == 0, "a tensor map is misaligned");
  *map = std::bit_cast<CUtensorMap>(gen::EmulatedMap(layout, start));
}

template <typename Value>
CUresult answer(Value* place, Value value) {
  *place = value;
  return CUDA_SUCCESS;
}

template <typename Object>
CUresult destroy(Object* object) {
  delete object;
  return CUDA_SUCCESS;
}

}  // namespace

namespace kprof::stand_in {

void enqueue(const void* stream, float milliseconds, std::function<void()> work) {
  require(stream == &only_stream, "work goes to a stream that is not timed");
  (only_stream.capture ? only_stream.capture->tasks : only_stream.waiting)
      .push_back({milliseconds, std::move(work)});
}

void require_idle_context() {
  require(has_context && !only_stream.capture, "this call needs a context, and cannot be captured");
}

void require_on_device(const void* start, std::size_t bytes) {
  require(bytes == 0 || allocation_of(start, bytes), "an access is outside the device's allocations");
}

double read(const void* tensor, gen::Type type, std::int64_t place) {
  const std::byte* element = static_cast<const std::byte*>(tensor) + place * size_of(type);
  require_on_device(element, size_of(type));
  return gen::Array::decode(type, element);
}

void write(void* tensor, gen::Type type, std::int64_t place, double value) {
  read(tensor, type, place);
  gen::Array::encode(type, value, static_cast<std::byte*>(tensor) + place * size_of(type));
}

}  // namespace kprof::stand_in

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, readability-named-parameter)
CUresult cuInit(unsigned) {
  return status_of(CUDA_ERROR_NOT_INITIALIZED, [] {
    require(initialised_by == 0 || initialised_by == getpid(), "the driver was started before a fork");
    initialised_by = getpid();
  });
}
CUresult cuDriverGetVersion(int* version) { return answer(version, 13000); }
CUresult cuGetErrorString(CUresult, const char** words) { return answer(words, +"refused by the stand-in"); }
CUresult cuDeviceGet(CUdevice* device, int) { return answer(device, 0); }
CUresult cuDeviceGetName(char* name, int size, CUdevice) {
  const char* chosen = std::getenv("STAND_IN_NAME");  // NOLINT(concurrency-mt-unsafe)
  std::snprintf(name, size, "%s", chosen ? chosen : "Stand-in for a GPU");
  return CUDA_SUCCESS;
}
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice) {
  const std::map<int, int> values{{CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 9},
                                  {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0},
                                  {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 2},
                                  {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 64}};
  return checked([&] { *value = values.at(which); });
}
CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice) {
  return answer(context, reinterpret_cast<CUcontext>(&has_context));
}
CUresult cuCtxSetCurrent(CUcontext context) { return answer(&has_context, context != nullptr); }
CUresult cuCtxGetCurrent(CUcontext* context) {
  return answer(context, has_context ? reinterpret_cast<CUcontext>(&has_context) : nullptr);
}
CUresult cuCtxGetId(CUcontext, unsigned long long* id) {
  return checked([&] { *id = 1; });
}
CUresult cuCtxGetDevice(CUdevice* device) {
  return checked([&] { *device = 0; });
}
CUresult cuPointerGetAttribute(void* value, CUpointer_attribute which, CUdeviceptr address) {
  return status_of(CUDA_ERROR_INVALID_VALUE, [&] {
    require(which == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, "only a pointer's device can be asked for");
    require_on_device(pointer_to(address), 1);
    *static_cast<int*>(value) = 0;
  });
}
CUresult cuStreamCreate(CUstream* stream, unsigned) {
  return checked([&] { *stream = &only_stream; });
}
CUresult cuStreamDestroy(CUstream) { return checked(drain); }
CUresult cuStreamSynchronize(CUstream) { return checked(drain); }

CUresult cuMemGetInfo(std::size_t* free, std::size_t* total) {
  return checked([&] { *free = *total = 1 << 30; });
}
CUresult cuMemAlloc(CUdeviceptr* address, std::size_t bytes) {
  return checked([&] {
    require_idle_context();
    require(bytes > 0, "an allocation is empty");
    allocations.push_back({"an allocation", static_cast<std::byte*>(operator new(bytes, alignment)),
                           static_cast<std::int64_t>(bytes), true});
    *address = std::bit_cast<CUdeviceptr>(allocations.back().start);
  });
}
CUresult cuMemFree(CUdeviceptr address) {
  return checked([&] {
    require(std::erase_if(allocations,
                          [&](const gen::Region& each) { return each.start == pointer_to(address); }) == 1,
            "what is freed is no allocation");
    operator delete(pointer_to(address), alignment);
  });
}
CUresult cuMemcpyAsync(CUdeviceptr target, CUdeviceptr source, std::size_t bytes, CUstream stream) {
  return checked([&] {
    enqueue(stream, 2, [to = pointer_to(target), from = pointer_to(source), bytes] {
      require_on_device(allocation_of(to, 1) ? to : from, bytes);
      std::memcpy(to, from, bytes);
    });
  });
}
CUresult cuMemsetD8Async(CUdeviceptr target, unsigned char value, std::size_t bytes, CUstream stream) {
  return checked([&] {
    enqueue(stream, 2, [=] {
      require_on_device(pointer_to(target), bytes);
      std::memset(pointer_to(target), value, bytes);
    });
  });
}

CUresult cuModuleLoadData(CUmodule* module, const void* path) {
  return checked([&] {
    require_idle_context();
    void* library = dlopen(static_cast<const char*>(path), RTLD_NOW);
    require(library, "the image does not load");
    *module = new CUmod_st{library};
  });
}
CUresult cuModuleUnload(CUmodule module) { return destroy(module); }
CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return checked([&] {
    const auto* code =
        static_cast<Compiled*>(dlsym(module->library, fmt::format("compiled_{}", name).c_str()));
    require(code, "the module has no such kernel");
    *function = &module->functions.emplace_back(CUfunc_st{*code});
  });
}
CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute which, int value) {
  return checked([&] {
    require(which == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES && value <= shared_bytes_of_sm_90,
            "there is not that much shared memory");
    function->shared_limit = value;
  });
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute which, CUfunction function) {
  return checked([&] {
    require(which == CU_FUNC_ATTRIBUTE_NUM_REGS, "only a kernel's registers can be asked for");
    const char* limit = std::getenv("STAND_IN_REGISTERS");  // NOLINT(concurrency-mt-unsafe)
    *value = limit ? std::stoi(limit) : std::min(255, 65536 / function->code.most_threads / 8 * 8);
  });
}

CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank, void* start,
                                const cuuint64_t* extents, const cuuint64_t* strides, const cuuint32_t* box,
                                const cuuint32_t* steps, CUtensorMapInterleave interleave,
                                CUtensorMapSwizzle swizzle, CUtensorMapL2promotion,
                                CUtensorMapFloatOOBfill fill) {
  return checked([&] {
    require(rank == 3 && box[2] == 1 && steps[0] * steps[1] * steps[2] == 1, "the emulator has no such box");
    gen::TensorMap layout = layout_of(type, rank, extents, strides, interleave, swizzle, fill);
    layout.box = {static_cast<int>(box[0]), static_cast<int>(box[1])};
    encode(map, layout, start);
  });
}

CUresult cuTensorMapEncodeIm2col(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank, void* start,
                                 const cuuint64_t* extents, const cuuint64_t* strides, const int* lower,
                                 const int* upper, cuuint32_t channels, cuuint32_t pixels,
                                 const cuuint32_t* steps, CUtensorMapInterleave interleave,
                                 CUtensorMapSwizzle swizzle, CUtensorMapL2promotion,
                                 CUtensorMapFloatOOBfill fill) {
  return checked([&] {
    require(rank == 4 && steps[0] * steps[3] == 1, "the emulator has no such windows");
    gen::TensorMap layout = layout_of(type, rank, extents, strides, interleave, swizzle, fill);
    layout.box = {static_cast<int>(channels), static_cast<int>(pixels)};
    layout.steps = {static_cast<int>(steps[1]), static_cast<int>(steps[2])};
    layout.lower = {lower[0], lower[1]};
    layout.upper = {upper[0], upper[1]};
    encode(map, layout, start);
  });
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** arguments, void** extra) {
  return checked([&] {
    const Compiled code = function->code;
    const auto blocks = static_cast<int>(config->gridDimX);
    const auto threads = static_cast<int>(config->blockDimX);
    const auto shared_bytes = static_cast<int>(config->sharedMemBytes);
    require(blocks > 0 && config->gridDimY * config->gridDimZ * config->blockDimY * config->blockDimZ == 1 &&
                !extra,
            "the grid is no plain row");
    require(blocks % code.cluster == 0, "the grid is no whole number of clusters");
    require(threads <= code.most_threads, "a block is beyond its launch bounds");
    require(shared_bytes <= function->shared_limit, "the kernel was not allowed that much shared memory");
    for (const CUlaunchAttribute& attribute : std::span(config->attrs, config->numAttrs)) {
      require(attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION &&
                  attribute.value.programmaticStreamSerializationAllowed == 1 && code.maps > 0,
              "only a kernel that waits for the one before it may start early");
    }
    const int words = code.pointers + code.numbers;
    std::vector<CUtensorMap> values(words + code.maps);  // arguments are copied at the launch
    for (int i = 0; i < std::ssize(values); ++i)
      std::memcpy(&values[i], arguments[i], i < words ? sizeof(void*) : sizeof(CUtensorMap));
    enqueue(config->hStream, 4, [=]() mutable {
      std::vector<void*> places(values.size());
      std::ranges::transform(values, places.begin(), [](CUtensorMap& value) { return &value; });
      for (int i = 0; i < code.pointers; ++i) require_on_device(pointer_to(values[i].opaque[0]), 1);
      gen::Threads fibers(threads, code.cluster, false);
      gen::BankCounts banks;
      gen::ClusterSetting setting{allocations, gen::Timing::late, shared_bytes, 0, blocks};
      for (; setting.first_block < blocks; setting.first_block += code.cluster)
        run_cluster(fibers, setting, banks,
                    [&](gen::Machine& machine) { code.run(&machine, places.data()); });
    });
  });
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode) {
  return checked([&] {
    require_idle_context();
    stream->capture.emplace();
  });
}
CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  return checked([&] { *graph = new CUgraph_st(std::exchange(stream->capture, {}).value()); });
}
CUresult cuGraphInstantiateWithFlags(CUgraphExec* instance, CUgraph graph, unsigned long long) {
  return checked([&] { *instance = new CUgraphExec_st{*graph}; });
}
/// To save time, only a graph's first launch computes. Events cost nothing, and are recorded by every launch.
CUresult cuGraphLaunch(CUgraphExec instance, CUstream stream) {
  return checked([&] {
    enqueue(stream, 1, nullptr);  // the launch itself, which a stopwatch must leave out
    for (auto& task : instance->tasks)
      enqueue(stream, task.milliseconds,
              task.milliseconds > 0 ? std::exchange(task.work, nullptr) : task.work);
  });
}
CUresult cuGraphDestroy(CUgraph graph) { return destroy(graph); }
CUresult cuGraphExecDestroy(CUgraphExec instance) { return destroy(instance); }

CUresult cuEventCreate(CUevent* event, unsigned) {
  return checked([&] { *event = new CUevent_st; });
}
CUresult cuEventDestroy(CUevent event) { return destroy(event); }
CUresult cuEventRecordWithFlags(CUevent event, CUstream stream, unsigned flags) {
  return checked([&] {
    require((flags == CU_EVENT_RECORD_EXTERNAL) == stream->capture.has_value(),
            "an event must be external in a graph, and only there");
    enqueue(stream, 0, [=] { event->time = stream->clock; });
  });
}
#undef cuEventElapsedTime
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return checked([&] {
    require(only_stream.waiting.empty(), "the events are not ready");
    *milliseconds = static_cast<float>(end->time.value() - start->time.value());
  });
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name, readability-named-parameter)
