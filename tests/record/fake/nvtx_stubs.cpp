// Lets a CPU build of PyTorch emit its own NVTX ranges, as a CUDA build does.

#include <nvtx3/nvToolsExt.h>
#include <torch/csrc/profiler/stubs/base.h>

namespace {

using namespace torch::profiler::impl;

struct NvtxStubs : ProfilerStubs {
  NvtxStubs() { registerCUDAMethods(this); }

  bool enabled() const override { return true; }
  void mark(const char* name) const override { nvtxMarkA(name); }
  void rangePush(const char* name) const override { nvtxRangePushA(name); }
  void rangePop() const override { nvtxRangePop(); }

  void record(c10::DeviceIndex* /*device*/, ProfilerVoidEventStub* /*event*/,
              int64_t* /*time*/) const override {}
  float elapsed(const ProfilerVoidEventStub* /*from*/, const ProfilerVoidEventStub* /*to*/) const override {
    return 0;
  }
  void onEachDevice(std::function<void(int)> /*action*/) const override {}
  void synchronize() const override {}
};

NvtxStubs stubs;

}  // namespace
