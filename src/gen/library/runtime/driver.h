#pragma once

#include <dlfcn.h>

#include <cstdlib>
#include <map>
#include <mutex>
#include <vector>

#include "gen/cuda/runtime/map_layout.h"

// ---- Launching through NVIDIA's driver, which is found when it is first needed ----

namespace {

/// A CUresult.
using Status = int;
constexpr Status success = 0, driver_not_found = 500, out_of_resources = 701;

#define RETURN_IF_FAILED(call) \
  if (const Status status = (call); status != success) return status

/// A function of the driver. The few that are used are declared here, so that no CUDA header is needed.
template <class... Arguments>
struct Import {
  Status (*function)(Arguments...);

  explicit Import(const char* name) {
    const char* chosen = std::getenv("KPROF_CUDA_DRIVER");
    void* library = dlopen(chosen && *chosen ? chosen : "libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
    function = reinterpret_cast<decltype(function)>(library ? dlsym(library, name) : nullptr);
  }
  Status operator()(Arguments... arguments) const {
    return function ? function(arguments...) : driver_not_found;
  }
};

using Size = unsigned long long;

/// A CUlaunchAttribute.
struct LaunchAttribute {
  alignas(8) int id;
  alignas(8) int value[16];
};

/// A CUlaunchConfig.
struct LaunchShape {
  unsigned grid[3], block[3], shared_bytes;
  void* stream;
  const LaunchAttribute* attributes;
  unsigned attribute_count;
};

template <class... Shape>
using MapEncoder = Import<void*, int, unsigned, void*, const unsigned long*, const unsigned long*, Shape...,
                          const unsigned*, int, int, int, int>;

struct Driver {
  Import<void**> current_context{"cuCtxGetCurrent"};
  Import<void*> set_context{"cuCtxSetCurrent"};
  Import<void*, Size*> context_id{"cuCtxGetId"};
  Import<int*> context_device{"cuCtxGetDevice"};
  Import<void**, int> retain_context{"cuDevicePrimaryCtxRetain"};
  Import<int*, int> get_device{"cuDeviceGet"};
  Import<void*, int, const void*> pointer_attribute{"cuPointerGetAttribute"};
  Import<int*, int, int> device_attribute{"cuDeviceGetAttribute"};
  Import<void**, const void*> load_module{"cuModuleLoadData"};
  Import<void**, void*, const char*> get_function{"cuModuleGetFunction"};
  Import<void*, int, int> set_function_attribute{"cuFuncSetAttribute"};
  Import<int*, int, void*> function_attribute{"cuFuncGetAttribute"};
  MapEncoder<const unsigned*> encode_tiled{"cuTensorMapEncodeTiled"};
  MapEncoder<const int*, const int*, unsigned, unsigned> encode_im2col{"cuTensorMapEncodeIm2col"};
  Import<const LaunchShape*, void*, void**, void**> launch{"cuLaunchKernelEx"};

  // The values of its enums.
  static constexpr int device_ordinal = 9, multiprocessor_count = 16;
  static constexpr int register_count = 4, most_dynamic_shared_bytes = 8, may_start_early = 6;
  static constexpr int swizzle_128_bytes = 3, promote_256_bytes = 3;
};

const Driver& driver() {
  static const Driver loaded;
  return loaded;
}

struct MapOfBuffer {
  int buffer;
  MapLayout layout;
};

struct Launch {
  const char* kernel;
  unsigned blocks, cluster, threads, shared_bytes;
  int least_registers;
  bool is_persistent, prepares;
  std::vector<MapOfBuffer> maps;
};

/// A cubin, and how its kernels are launched. Any number of threads can use it, each in its own context.
class Module {
 public:
  /// `row_bytes` has an entry for each buffer, which is 0 if it has no rows. `capacity` is 0 if none vary.
  Module(const void* cubin, std::vector<Launch> launches, std::vector<long long> row_bytes,
         long long capacity)
      : cubin_(cubin),
        launches_(std::move(launches)),
        row_bytes_(std::move(row_bytes)),
        capacity_(capacity) {}

  Status prepare(std::vector<const void*> buffers, void* stream) {
    return launch_all(true, buffers, capacity_, stream);
  }

  Status run(std::vector<const void*> buffers, long long rows, void* stream) {
    if (capacity_ == 0) return launch_all(false, buffers, 0, stream);
    for (; rows > 0; rows -= capacity_) {
      RETURN_IF_FAILED(launch_all(false, buffers, rows < capacity_ ? rows : capacity_, stream));
      for (std::size_t i = 0; i < buffers.size(); ++i)
        buffers[i] = static_cast<const char*>(buffers[i]) + capacity_ * row_bytes_[i];
    }
    return success;
  }

 private:
  struct Loaded {
    std::vector<void*> functions;
    int multiprocessors = 0;
  };
  struct alignas(128) EncodedMap {
    char opaque[128];
  };

  /// A new thread has no context. It gets the primary one of the device that holds its data.
  static Status find_context(const std::vector<const void*>& buffers, void*& context) {
    RETURN_IF_FAILED(driver().current_context(&context));
    if (context) return success;
    int ordinal = 0;
    for (const void* buffer : buffers) {
      if (buffer && driver().pointer_attribute(&ordinal, Driver::device_ordinal, buffer) == success) break;
    }
    int device = 0;
    RETURN_IF_FAILED(driver().get_device(&device, ordinal));
    RETURN_IF_FAILED(driver().retain_context(&context, device));
    return driver().set_context(context);
  }

  Status load(Loaded& loaded) const {
    int device = 0;
    void* module = nullptr;
    RETURN_IF_FAILED(driver().context_device(&device));
    RETURN_IF_FAILED(
        driver().device_attribute(&loaded.multiprocessors, Driver::multiprocessor_count, device));
    RETURN_IF_FAILED(driver().load_module(&module, cubin_));
    for (const Launch& launch : launches_) {
      void*& function = loaded.functions.emplace_back();
      RETURN_IF_FAILED(driver().get_function(&function, module, launch.kernel));
      RETURN_IF_FAILED(
          driver().set_function_attribute(function, Driver::most_dynamic_shared_bytes, launch.shared_bytes));
      int registers = 0;
      RETURN_IF_FAILED(driver().function_attribute(&registers, Driver::register_count, function));
      if (registers < launch.least_registers) return out_of_resources;
    }
    return success;
  }

  /// By the context's id, since a new context can have the address of one that was destroyed.
  Status find_loaded(void* context, const Loaded*& found) {
    Size id = 0;
    RETURN_IF_FAILED(driver().context_id(context, &id));
    const std::lock_guard<std::mutex> lock(mutex_);
    if (loaded_.count(id) == 0) {
      Loaded fresh;
      RETURN_IF_FAILED(load(fresh));
      loaded_[id] = fresh;
    }
    found = &loaded_[id];
    return success;
  }

  static Status encode(EncodedMap& encoded, const MapLayout& map, const void* buffer) {
    const auto call = [&](const auto& function, auto... shape) {
      return function(&encoded, map.element, map.rank, (char*)buffer + map.byte_offset, map.extents,
                      map.byte_strides, shape..., map.steps, 0, Driver::swizzle_128_bytes,
                      Driver::promote_256_bytes, 0);
    };
    if (map.rank == 0) return success;
    if (map.rank == 3) return call(driver().encode_tiled, map.box);
    return call(driver().encode_im2col, map.lower, map.upper, map.box[0], map.box[1]);
  }

  Status launch_all(bool prepares, std::vector<const void*>& buffers, long long rows, void* stream) {
    void* context = nullptr;
    const Loaded* loaded = nullptr;
    RETURN_IF_FAILED(find_context(buffers, context));
    RETURN_IF_FAILED(find_loaded(context, loaded));
    for (std::size_t i = 0; i < launches_.size(); ++i) {
      const Launch& launch = launches_[i];
      if (launch.prepares != prepares) continue;
      std::vector<void*> arguments;
      for (const void*& buffer : buffers) arguments.push_back(&buffer);
      if (capacity_ > 0) arguments.push_back(&rows);
      std::vector<EncodedMap> maps(launch.maps.size());
      for (std::size_t j = 0; j < maps.size(); ++j) {
        RETURN_IF_FAILED(encode(maps[j], launch.maps[j].layout, buffers[launch.maps[j].buffer]));
        arguments.push_back(&maps[j]);
      }
      const unsigned most = loaded->multiprocessors / launch.cluster * launch.cluster;
      const unsigned blocks = launch.is_persistent && most < launch.blocks ? most : launch.blocks;
      const LaunchAttribute early{Driver::may_start_early, {1}};
      const LaunchShape shape{{blocks, 1, 1}, {launch.threads, 1, 1},        launch.shared_bytes, stream,
                              &early,         launch.is_persistent ? 1U : 0U};
      RETURN_IF_FAILED(driver().launch(&shape, loaded->functions[i], arguments.data(), nullptr));
    }
    return success;
  }

  const void* cubin_;
  std::vector<Launch> launches_;
  std::vector<long long> row_bytes_;
  long long capacity_;
  std::mutex mutex_;
  std::map<Size, Loaded> loaded_;
};

}  // namespace
