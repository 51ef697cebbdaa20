#include <cuda.h>

#include <algorithm>
#include <array>
#include <bit>

#include "gen/run/compilers.h"
#include "gen/run/device.h"
#include "os/vendor_library.h"

namespace kprof::gen {
namespace {

struct Driver {
  VendorLibrary library = load_driver();
  KPROF_IMPORT(init, cuInit);
  KPROF_IMPORT(error_string, cuGetErrorString);
  KPROF_IMPORT(get_device, cuDeviceGet);
  KPROF_IMPORT(device_name, cuDeviceGetName);
  KPROF_IMPORT(device_attribute, cuDeviceGetAttribute);
  KPROF_IMPORT(retain_context, cuDevicePrimaryCtxRetain);
  KPROF_IMPORT(set_context, cuCtxSetCurrent);
  KPROF_IMPORT(create_stream, cuStreamCreate);
  KPROF_IMPORT(destroy_stream, cuStreamDestroy);
  KPROF_IMPORT(synchronize, cuStreamSynchronize);
  KPROF_IMPORT(memory_info, cuMemGetInfo);
  KPROF_IMPORT(allocate, cuMemAlloc);
  KPROF_IMPORT(free, cuMemFree);
  KPROF_IMPORT(copy, cuMemcpyAsync);
  KPROF_IMPORT(fill, cuMemsetD8Async);
  KPROF_IMPORT(load_module, cuModuleLoadData);
  KPROF_IMPORT(unload_module, cuModuleUnload);
  KPROF_IMPORT(get_function, cuModuleGetFunction);
  KPROF_IMPORT(set_function_attribute, cuFuncSetAttribute);
  KPROF_IMPORT(function_attribute, cuFuncGetAttribute);
  KPROF_IMPORT(encode_tiled, cuTensorMapEncodeTiled);
  KPROF_IMPORT(encode_im2col, cuTensorMapEncodeIm2col);
  KPROF_IMPORT(launch, cuLaunchKernelEx);
  KPROF_IMPORT(begin_capture, cuStreamBeginCapture);
  KPROF_IMPORT(end_capture, cuStreamEndCapture);
  KPROF_IMPORT(instantiate, cuGraphInstantiateWithFlags);
  KPROF_IMPORT(launch_graph, cuGraphLaunch);
  KPROF_IMPORT(destroy_graph, cuGraphDestroy);
  KPROF_IMPORT(destroy_instance, cuGraphExecDestroy);
  KPROF_IMPORT(create_event, cuEventCreate);
  KPROF_IMPORT(record_event, cuEventRecordWithFlags);
  KPROF_IMPORT(destroy_event, cuEventDestroy);
  // By its first name, which drivers before CUDA 12.8 have too.
  decltype(&cuEventElapsedTime) elapsed_time =
      library.require<decltype(cuEventElapsedTime)>("cuEventElapsedTime");

  void check(CUresult result, std::string_view what) const {
    if (result == CUDA_SUCCESS) return;
    const char* words = nullptr;
    error_string(result, &words);
    throw Error("CUDA could not {}: {} ({})", what, words ? words : "unknown error",
                static_cast<int>(result));
  }
};

CUdeviceptr address_of(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

/// One launch, with all that its arguments point to.
struct BoundLaunch {
  CUfunction function;
  LaunchConfig launch;
  std::vector<void*> buffers;
  std::int64_t rows = 0;  ///< 0 unless they vary.
  std::vector<CUtensorMap> maps;
};

class Gpu : public Device {
 public:
  Gpu() {
    cuda_.check(cuda_.init(0), "start");
    cuda_.check(cuda_.get_device(&device_, 0), "find a GPU");
    CUcontext context = nullptr;  // the primary one, which cuBLASLt and cuDNN use too
    cuda_.check(cuda_.retain_context(&context, device_), "open the GPU");
    cuda_.check(cuda_.set_context(context), "open the GPU");
    cuda_.check(cuda_.create_stream(&stream_, CU_STREAM_NON_BLOCKING), "make a stream");
  }
  ~Gpu() override { cuda_.destroy_stream(stream_); }

  DeviceFacts facts() override {
    std::array<char, 256> name{};
    cuda_.check(cuda_.device_name(name.data(), name.size() - 1, device_), "name the GPU");
    const int sm = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                   attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    Target target = parse_target(fmt::format("sm_{}{}", sm, sm == 90 ? "a" : ""));
    target.processors = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    std::size_t free = 0;
    std::size_t total = 0;
    cuda_.check(cuda_.memory_info(&free, &total), "measure the free memory");
    return {name.data(), target, static_cast<std::int64_t>(free),
            attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)};
  }

  Memory allocate(std::int64_t bytes) override {
    CUdeviceptr address = 0;
    cuda_.check(cuda_.allocate(&address, std::max<std::int64_t>(bytes, 1)),
                fmt::format("allocate {} bytes", bytes));
    return {std::bit_cast<std::byte*>(address), [this](std::byte* memory) {
              cuda_.synchronize(stream_);
              cuda_.free(address_of(memory));
            }};
  }

  void copy(void* target, const void* source, std::int64_t bytes) override {
    wait();
    copier(target, source, bytes)();
    wait();
  }

  void fill(void* target, std::byte value, std::int64_t bytes) override {
    if (bytes > 0)
      cuda_.check(cuda_.fill(address_of(target), static_cast<unsigned char>(value), bytes, stream_),
                  "fill memory");
  }

  Work copier(void* target, const void* source, std::int64_t bytes) override {
    return [=, this] {
      if (bytes > 0) cuda_.check(cuda_.copy(address_of(target), address_of(source), bytes, stream_), "copy");
    };
  }

  Runner load(const Kernel& kernel) override {
    CUmodule handle = nullptr;
    cuda_.check(cuda_.load_module(&handle, cached_cubin(kernel.source(), kernel.target).data()),
                "load the kernel, which needs a driver of NVRTC's major version or later (see KPROF_NVRTC)");
    const std::shared_ptr<CUmod_st> module(handle, [this](CUmodule loaded) {
      cuda_.synchronize(stream_);
      cuda_.unload_module(loaded);
    });
    return std::bind_front(&Gpu::bind_kernel, this, module, kernel);
  }

  /// The work is replayed from a graph that holds the events too, so that no time goes to launching it.
  std::function<double()> stopwatch(const Work& work) override {
    work();  // what libraries do on a first call cannot be captured
    const std::array events{event(), event()};
    const auto record = [&](const std::shared_ptr<CUevent_st>& which) {
      cuda_.check(cuda_.record_event(which.get(), stream_, CU_EVENT_RECORD_EXTERNAL), "record an event");
    };
    CUgraph graph = nullptr;
    cuda_.check(cuda_.begin_capture(stream_, CU_STREAM_CAPTURE_MODE_RELAXED), "capture a graph");
    try {
      record(events[0]);
      work();
      record(events[1]);
    } catch (...) {
      if (cuda_.end_capture(stream_, &graph) == CUDA_SUCCESS) cuda_.destroy_graph(graph);
      throw;
    }
    cuda_.check(cuda_.end_capture(stream_, &graph), "capture a graph");
    CUgraphExec handle = nullptr;
    const CUresult result = cuda_.instantiate(&handle, graph, 0);
    cuda_.destroy_graph(graph);
    cuda_.check(result, "prepare a graph");
    const std::shared_ptr<CUgraphExec_st> instance(handle, cuda_.destroy_instance);

    return [this, work, instance, events] {
      cuda_.check(cuda_.launch_graph(instance.get(), stream_), "launch a graph");
      wait();
      float milliseconds = 0;
      cuda_.check(cuda_.elapsed_time(&milliseconds, events[0].get(), events[1].get()), "read a time");
      return 1e6 * milliseconds;
    };
  }

  void* stream() override { return stream_; }

 private:
  void wait() { cuda_.check(cuda_.synchronize(stream_), "run a kernel"); }

  int attribute(CUdevice_attribute which) const {
    int value = 0;
    cuda_.check(cuda_.device_attribute(&value, which, device_), "describe the GPU");
    return value;
  }

  std::shared_ptr<CUevent_st> event() const {
    CUevent handle = nullptr;
    cuda_.check(cuda_.create_event(&handle, CU_EVENT_DEFAULT), "make an event");
    return {handle, cuda_.destroy_event};
  }

  CUtensorMap encode(const TensorMap& map, void* buffer) const {
    CUtensorMap encoded{};
    const auto extents = std::bit_cast<std::array<cuuint64_t, 4>>(map.extents);
    const auto strides = std::bit_cast<std::array<cuuint64_t, 3>>(map.byte_strides);
    const auto box = std::bit_cast<std::array<cuuint32_t, 3>>(std::array{map.box[0], map.box[1], 1});
    const auto steps = std::bit_cast<std::array<cuuint32_t, 4>>(std::array{1, map.steps[0], map.steps[1], 1});
    const auto call = [&](auto function, auto... shape) {
      cuda_.check(function(&encoded, static_cast<CUtensorMapDataType>(map.element), map.rank,
                           static_cast<std::byte*>(buffer) + map.byte_offset, extents.data(), strides.data(),
                           shape..., steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                           CU_TENSOR_MAP_L2_PROMOTION_L2_256B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
                  "describe an operand to TMA");
    };
    if (map.rank == 3) call(cuda_.encode_tiled, box.data());
    if (map.rank == 4) call(cuda_.encode_im2col, map.lower.data(), map.upper.data(), box[0], box[1]);
    return encoded;
  }

  BoundLaunch bind(CUmodule module, const LaunchConfig& launch, std::vector<void*> buffers,
                   std::int64_t rows) const {
    BoundLaunch bound{nullptr, launch, std::move(buffers), rows};
    cuda_.check(cuda_.get_function(&bound.function, module, launch.kernel.c_str()), "find the kernel");
    cuda_.check(cuda_.set_function_attribute(bound.function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                             launch.shared_bytes),
                "give the kernel its shared memory");
    for (const TensorMap& map : launch.maps) bound.maps.push_back(encode(map, bound.buffers[map.buffer]));
    int registers = 0;
    cuda_.check(cuda_.function_attribute(&registers, CU_FUNC_ATTRIBUTE_NUM_REGS, bound.function),
                "describe the kernel");
    if (registers < launch.least_registers)
      throw Error("{} was compiled with {} registers a thread, and would wait for ever without {}",
                  launch.kernel, registers, launch.least_registers);
    bound.launch.blocks = launch.blocks_on(attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
    return bound;
  }

  Work bind_kernel(const std::shared_ptr<CUmod_st>& module, const Kernel& kernel,
                   std::span<void* const> arguments) {
    const Memory workspace = allocate(kernel.workspace_bytes());
    const std::vector<void*> buffers = buffer_addresses(kernel, arguments, workspace.get());
    auto launches = transformed(kernel.launches, [&](const LaunchConfig& each) {
      return bind(module.get(), each, buffers, kernel.program.capacity);
    });
    for (BoundLaunch& bound : launches) {
      if (bound.launch.prepares) start(bound);
    }
    std::erase_if(launches, [](const BoundLaunch& bound) { return bound.launch.prepares; });
    return [this, module, workspace, launches]() mutable {
      for (BoundLaunch& bound : launches) start(bound);
    };
  }

  void start(BoundLaunch& bound) const {
    auto arguments = transformed(bound.buffers, [](void*& buffer) { return static_cast<void*>(&buffer); });
    if (bound.rows > 0) arguments.push_back(&bound.rows);
    for (CUtensorMap& map : bound.maps) arguments.push_back(&map);
    CUlaunchAttribute early{.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION};
    early.value.programmaticStreamSerializationAllowed = 1;
    const LaunchConfig& launch = bound.launch;
    const CUlaunchConfig config{.gridDimX = static_cast<unsigned>(launch.blocks),
                                .gridDimY = 1,
                                .gridDimZ = 1,
                                .blockDimX = static_cast<unsigned>(launch.threads),
                                .blockDimY = 1,
                                .blockDimZ = 1,
                                .sharedMemBytes = static_cast<unsigned>(launch.shared_bytes),
                                .hStream = stream_,
                                .attrs = &early,
                                .numAttrs = launch.is_persistent ? 1U : 0U};
    cuda_.check(cuda_.launch(&config, bound.function, arguments.data(), nullptr), "launch the kernel");
  }

  Driver cuda_;
  CUdevice device_ = 0;
  CUstream stream_ = nullptr;
};

}  // namespace

std::unique_ptr<Device> open_gpu() { return std::make_unique<Gpu>(); }

}  // namespace kprof::gen
