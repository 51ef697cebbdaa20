#include "record/torch/attach.h"

#include <atomic>

#include "core/error.h"
#include "os/libraries.h"
#include "record/common/file_names.h"
#include "record/torch/python_frames.h"
#include "record/torch/shim_cache.h"

namespace kprof::record {
namespace {

constexpr std::string_view libtorch_name = "libtorch_cpu.so";

std::atomic<bool> has_tried = false;

// These three run for every op.

Intake intake() { return the_session->is_surely_recording() ? Intake::recording : guarded(intake_of); }

[[gnu::flatten]] RangeId begin_op(const char* op, std::size_t size, std::int64_t sequence) {
  return guarded([&](Session& session) { return session.begin_op({op, size}, sequence); });
}

[[gnu::flatten]] void end_op(RangeId id) {
  guarded([&](Session& session) { session.end_op(id); });
}

const ShimHost* make_host(const Settings& settings) {
  return new ShimHost{
      .intake = intake,
      .begin_op = begin_op,
      .begin_label = [](const char* text) { return guarded(&Session::begin_range, Strings{text}); },
      .end_op = end_op,
      .end_label = [](RangeId id) { guarded(&Session::end_range, id); },
      .backward_ran = [] { guarded(&Session::backward_ran); },
      .source_line = settings.source_lines ? current_python_line : nullptr,
  };
}

std::string try_to_attach(Session& session) try {
  const auto libtorch = loaded_library(libtorch_name);
  if (!libtorch) throw Error("{} is not loaded", libtorch_name);
  void* shim = load_shim(*libtorch, support_folder(session.library()));
  auto* attach = find_function<decltype(kprof_shim_attach)>(shim, "kprof_shim_attach");
  if (!attach) throw Error("the PyTorch shim is damaged: {}", loader_error());
  if (session.settings().source_lines) find_python();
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
