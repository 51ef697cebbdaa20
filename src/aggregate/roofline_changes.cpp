#include "aggregate/roofline_changes.h"

#include <algorithm>

#include "core/step_label.h"
#include "ops/devices/features.h"

namespace kprof::replay {
namespace {

using Kind = Change::Kind;

/// Where no roofline tells more, what 16 bits gain on a product in f32, and on one in TF32.
constexpr double usual_speedup_over_f32 = 3;
constexpr double usual_speedup_over_tf32 = 2;

/// What a call is like after the changes so far that move its roofline.
struct Model {
  double time;
  Work work;
  Execution execution;
  std::optional<Peaks> peaks;
  bool has_roofline;
  bool is_matched = false;

  std::optional<double> limit() const {
    const auto roofline = has_roofline && peaks ? roofline_of(work, execution, *peaks) : std::nullopt;
    return roofline && roofline->limit_ns() > 0 ? std::optional(roofline->limit_ns()) : std::nullopt;
  }
  /// The time to start a kernel stays.
  void scale(double factor) {
    time = std::max(time * factor, std::min(time, kernel_start_ns));
    is_matched = true;
  }
};

Model model_of(const Analysis& analysis, const Call& call) {
  const Launch& main = analysis.launches[analysis.main_launch(call)];
  const std::optional<DevicePeaks>& known = analysis.peaks[main.device];
  const auto time = static_cast<double>(call.running_time());
  const Work work = call.cost() ? call.cost()->work : Work();
  return {time,
          work,
          {call.cost() ? call.cost()->dtype : main.traits.dtype, is_matrix_work(main.family),
           main.tensor_core == TensorCoreUse::yes, static_cast<double>(work.flops.value()) / (1000 * time)},
          known ? std::optional(known->peaks) : std::nullopt,
          call.roofline.has_value()};
}

/// Autocast leaves the optimizer, reductions and softmax in f32.
void use_16_bits(Model& model, const Analysis& analysis, const Call& call) {
  const Launch& main = analysis.launches[analysis.main_launch(call)];
  const bool follows_products =
      main.family == Family::pointwise || main.family == Family::pooling || main.family == Family::norm;
  if (model.execution.dtype != Dtype::f32 || (!model.execution.is_matrix_work && !follows_products) ||
      is_optimizer_step(analysis.trace.strings[call.context.range]))
    return;
  const std::optional<double> before = model.limit();
  const bool was_tf32 = model.execution.on_tensor_cores;
  model.work.bytes = model.work.bytes.value() / 2;
  model.execution = {Dtype::f16, model.execution.is_matrix_work, model.execution.is_matrix_work};
  if (const std::optional<double> after = model.limit(); before && after)
    return model.scale(*after / *before);
  if (!model.execution.is_matrix_work) return model.scale(0.5);
  const Device& gpu = analysis.trace.devices[main.device];
  const double most =
      features_of(gpu.name, gpu.architecture, analysis.peaks[main.device], true).tensor_core_speedup;
  model.scale(1 / std::clamp(most, 1.0, was_tf32 ? usual_speedup_over_tf32 : usual_speedup_over_f32));
}

/// A call without a roofline is taken to be bound by the tensor cores if it is a product, and else by memory.
void move_to(Model& model, const Peaks& other) {
  if (!model.peaks) return;
  if (!model.has_roofline) model.work = model.execution.is_matrix_work ? Work{1, 0} : Work{0, 1};
  const bool had_roofline = std::exchange(model.has_roofline, true);
  if (model.execution.dtype == Dtype::unknown)
    model.execution.dtype = model.execution.on_tensor_cores ? Dtype::f16 : Dtype::f32;
  const std::optional<double> before = model.limit();
  model.peaks = other;
  // The other device may lack the type.
  if (!model.limit() && size_of(model.execution.dtype) < 4) model.execution.dtype = Dtype::f16;
  if (!model.limit()) model.execution = {Dtype::f32, model.execution.is_matrix_work};
  if (const std::optional<double> after = model.limit(); before && after) model.scale(*after / *before);
  model.has_roofline = had_roofline;
}

}  // namespace

RooflineChanges::RooflineChanges(std::span<const Change> all) {
  for (const Kind kind : {Kind::amp, Kind::device, Kind::roofline}) {
    for (const Change& change : all) {
      if (change.kind == kind) changes_.push_back(&change);
    }
  }
}

double RooflineChanges::factor_of(const Analysis& analysis, const Call& call,
                                  const std::function<void(const Change&)>& matched) const {
  const LaunchId main = analysis.main_launch(call);
  const CopyDirection copy = analysis.trace.activities[main].copy.direction;
  const bool uses_link = analysis.launches[main].family == Family::communication ||
                         (copy != CopyDirection::none && copy != CopyDirection::within_device);
  if (uses_link || call.running_time() <= 0) return 1;
  Model model = model_of(analysis, call);
  for (const Change* change : changes_) {
    if (change->kind == Kind::amp) use_16_bits(model, analysis, call);
    if (change->kind == Kind::device) move_to(model, change->peaks);
    if (const auto limit = model.limit(); limit && change->kind == Kind::roofline)
      model.scale(std::min(*limit / model.time, 1.0));
    if (std::exchange(model.is_matched, false)) matched(*change);
  }
  return model.time / static_cast<double>(call.running_time());
}

}  // namespace kprof::replay
