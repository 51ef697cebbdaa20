#include "record/torch/attach.h"

#include <atomic>

#include "core/error.h"
#include "os/libraries.h"
#include "record/common/file_names.h"
#include "record/torch/python_frames.h"
#include "record/torch/shim_cache.h"
#include "record/torch/shim_host.h"

namespace kprof::record {
namespace {

constexpr std::string_view libtorch_name = "libtorch_cpu.so";

std::atomic<bool> has_tried = false;

const ShimHost* make_host(const Settings& settings) {
  static const ShimHost host{
      .is_recording = [] { return guarded(&Session::is_recording); },
      .begin_op = [](const char* text,
                     std::size_t size) { return guarded(&Session::begin_op, std::string_view(text, size)); },
      .begin_label = [](const char* text) { return guarded(&Session::begin_range, Strings{text}); },
      .end = [](RangeId id) { guarded(&Session::end_range, id); },
      .backward_ran = [] { guarded(&Session::backward_ran); },
      .source_line = settings.source_lines ? current_python_line : nullptr,
  };
  return &host;
}

std::string try_to_attach(Session& session) try {
  const auto libtorch = loaded_library(libtorch_name);
  if (!libtorch) throw Error("{} is not loaded", libtorch_name);
  void* shim = load_shim(*libtorch, support_folder(session.library()));
  auto* attach = find_function<decltype(kprof_shim_attach)>(shim, "kprof_shim_attach");
  if (!attach) throw Error("the PyTorch shim is damaged: {}", loader_error());
  attach(make_host(session.settings()));
  session.set_property(recording::property::torch_arguments, recording::torch_arguments::full);
  return {};
} catch (const std::exception& error) {
  session.set_property(recording::property::torch_arguments, recording::torch_arguments::none);
  return error.what();
}

}  // namespace

const std::string& attach_to_torch(Session& session) {
  has_tried = true;
  static const std::string failure = try_to_attach(session);
  return failure;
}

void attach_to_torch_without_hooks(Session& session) {
  if (has_tried || !loaded_library(libtorch_name)) return;
  if (const std::string& failure = attach_to_torch(session); !failure.empty())
    warn(fmt::format("{}, so kernels are recorded without their PyTorch ops", failure));
}

}  // namespace kprof::record
