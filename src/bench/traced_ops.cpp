#include "bench/traced_ops.h"

#include <algorithm>
#include <array>
#include <compare>

#include "bench/traced_fusions.h"
#include "core/text.h"
#include "gen/ir/linear.h"
#include "ops/params.h"

namespace kprof::bench {
namespace {

constexpr auto plain_products =
    std::to_array<std::string_view>({"mm", "bmm", "matmul", "mv", "dot", "linear", "int_mm"});
constexpr auto products_with_addend = std::to_array<std::string_view>({"addmm", "addmv", "baddbmm"});

/// What decides the job for a traced call. A convolution's pass is the forward one or a single gradient.
struct TracedProblem {
  std::string_view op_class;
  kprof::Problem problem;
  Dtype dtype = Dtype::unknown;
  bool may_use_tf32 = false;
  bool is_time_halved = false;
  std::optional<TracedFusion> fusion;

  std::strong_ordering operator<=>(const TracedProblem&) const = default;
};

struct TimedProblem {
  TracedProblem traced;
  double ns = 0;
};

Job job_of(std::string_view op, const TracedProblem& traced) {
  Job job{gen::find_op(op)};
  for (const Param& param : params_of(traced.problem))
    job.arguments.emplace_back(param.name, value_text(param));
  const bool is_tf32 = traced.dtype == Dtype::f32 && traced.may_use_tf32;
  return job.with("dtype", is_tf32 ? "tf32" : std::string(name_of(traced.dtype)));
}

Job job_of_convolution(const Conv& conv, const TracedProblem& traced, std::string& note) {
  if (conv.transposed) throw Error("a transposed convolution cannot be generated");
  if (conv.axes.size() == 3) throw Error("a 3-D convolution cannot be generated");
  if (conv.layout != Conv::Layout::channels_last) note = "runs as channels-last";
  if (traced.is_time_halved)
    note += fmt::format("{}its traced time is half that of both gradients", note.empty() ? "" : "; ");
  if (conv.pass == Conv::Pass::forward) return job_of("conv2d", traced);
  return job_of("conv2d_grad", traced)
      .with("of", conv.pass == Conv::Pass::input_gradient ? "input" : "weights");
}

Job job_of_product(const TracedProblem& traced, std::string& note) {
  const auto* gemm = std::get_if<Gemm>(&traced.problem);
  const bool has_addend = std::ranges::count(products_with_addend, traced.op_class) > 0;
  if (!gemm || (!has_addend && std::ranges::count(plain_products, traced.op_class) == 0))
    throw Error("{} cannot be generated", traced.op_class);
  const bool is_batched = gemm->batch != 1;
  if (has_addend && is_batched) note = "runs without its addend";
  if (has_addend && !is_batched) return job_of("addmm", traced);
  const Job job = job_of("matmul", traced);
  // With A transposed it is a weight's gradient, and B is new in each step.
  return !is_batched && gemm->a_transposed ? job.with("constant_b", "0") : job;
}

Job job_of_fusion(const TracedProblem& traced, std::string& note) {
  if (!traced.fusion->refusal.empty()) throw Error("{}", traced.fusion->refusal);
  note = traced.fusion->note;
  const Job job{gen::find_op(traced.op_class), gen::parse_assignments(traced.fusion->params)};
  return job.with("dtype", std::string(name_of(traced.dtype)));
}

/// The call's scales and the type of its result are not part of its problem.
Job job_of_fp8(const TracedProblem& traced, std::string& note) {
  if (traced.op_class != "scaled_mm" || !std::holds_alternative<Gemm>(traced.problem))
    throw Error("{} cannot be generated in {}", traced.op_class, name_of(traced.dtype));
  note = "runs without its scales, and gives bf16";
  return job_of("matmul", traced).with("out", "bf16");
}

Job job_of_call(const TracedProblem& traced, std::string& note) {
  if (traced.dtype == Dtype::f8e4m3 || traced.dtype == Dtype::f8e5m2) return job_of_fp8(traced, note);
  if (traced.fusion) return job_of_fusion(traced, note);
  const auto* conv = std::get_if<Conv>(&traced.problem);
  return conv ? job_of_convolution(*conv, traced, note) : job_of_product(traced, note);
}

TracedOp describe(const TracedProblem& traced) try {
  const std::string_view type = name_of(traced.dtype);
  if (!gen::parse_type(type)) throw Error("{} cannot be generated", type.empty() ? "an unknown type" : type);
  std::string note;
  const Job job = job_of_call(traced, note);
  const gen::Program program = job.program();
  return {program.name, program.params, job, note};
} catch (const Error& error) {
  return {std::string(traced.op_class), params_text(traced.problem, traced.dtype), std::nullopt,
          error.what()};
}

/// Gives each gradient that the call computes its share of the time, by the kernels' names. With 6 us of
/// dgrad, 2 us of wgrad and 4 us of helpers, the input's gradient has 9 us and the weights' 3 us.
std::vector<TimedProblem> gradients_of(TimedProblem call, std::map<KernelRole, double> ns_by_role) {
  const double of_input = ns_by_role[KernelRole::input_gradient];
  const double of_weights = ns_by_role[KernelRole::weight_gradient];
  const double unnamed = ns_by_role[KernelRole::main];
  const auto part = [&](Conv::Pass pass, double share) {
    TimedProblem gradient{call.traced, call.ns * share};
    std::get<Conv>(gradient.traced.problem).pass = pass;
    return gradient;
  };
  using enum Conv::Pass;
  const Conv::Pass pass = std::get<Conv>(call.traced.problem).pass;
  if (pass == unknown_gradient) return {part(of_input > 0 ? input_gradient : weight_gradient, 1)};
  if (pass != both_gradients) return {call};

  call.traced.is_time_halved = of_input + of_weights == 0;
  double weights_share = 0.5;
  if (of_weights > 0) {
    weights_share = of_weights / (of_weights + (of_input > 0 ? of_input : unnamed));
  } else if (of_input > 0) {
    weights_share = unnamed / (of_input + unnamed);
  }
  return {part(input_gradient, 1 - weights_share), part(weight_gradient, weights_share)};
}

/// None for a call that runs no product, convolution, attention, norm or softmax.
std::vector<TimedProblem> problems_of(const Analysis& analysis, const Call& call) {
  TracedProblem traced{call.op_class, call.cost()->problem, call.cost()->dtype};
  traced.fusion = fusion_of(analysis, call);
  if (traced.fusion) return {{traced, static_cast<double>(call.duration)}};
  bool is_wanted = false;
  std::map<KernelRole, double> ns_by_role;
  for (const LaunchId index : call.launches) {
    const Launch& launch = analysis.launches[index];
    is_wanted |= launch.family == Family::gemm || launch.family == Family::conv;
    // AMD's matrix cores take true f32.
    const bool is_amd =
        launch.device != absent && analysis.trace.devices[launch.device].architecture.vendor == Vendor::amd;
    traced.may_use_tf32 |= launch.tensor_core == TensorCoreUse::yes && !is_amd;
    ns_by_role[launch.traits.role] += static_cast<double>(analysis.trace.activities[index].duration);
  }
  if (!is_wanted) return {};
  const TimedProblem whole{traced, static_cast<double>(call.duration)};
  return std::holds_alternative<Conv>(traced.problem) ? gradients_of(whole, ns_by_role) : std::vector{whole};
}

}  // namespace

void TracedOps::add(const Analysis& analysis) {
  step_count_ += std::ssize(analysis.steps);
  std::map<TracedProblem, TracedOp*> described;
  for (const Call& call : analysis.calls) {
    if (analysis.windows[call.window].is_margin || !call.cost() || call.cost()->work.flops == 0 ||
        !call.has_own_op())
      continue;
    for (const auto& [problem, ns] : problems_of(analysis, call)) {
      TracedOp*& traced = described[problem];
      if (!traced) {
        const TracedOp fresh = describe(problem);
        traced =
            &ops_.emplace(fmt::format("{} {} {}", fresh.op, fresh.params, fresh.note), fresh).first->second;
      }
      ++traced->calls;
      traced->total_ns += ns;
      (call.step == absent ? ns_outside_steps_ : ns_in_steps_)[traced] += ns;
      const DeviceId device = analysis.launches[call.launches.front()].device;
      traced->devices.insert(device == absent ? "" : analysis.trace.devices[device].name);
    }
  }
  if (analysis.next) return;  // the recording goes on

  for (const auto& [traced, ns] : step_count_ > 0 ? ns_in_steps_ : ns_outside_steps_)
    traced->ns_per_step += ns / static_cast<double>(std::max<std::int64_t>(step_count_, 1));
  ns_in_steps_ = ns_outside_steps_ = {};
  step_count_ = 0;
  ++files_;
}

std::vector<TracedOp> TracedOps::top(std::size_t count) const {
  std::vector<TracedOp> ops;
  for (const auto& [key, op] : ops_) ops.emplace_back(op).ns_per_step /= files_;
  std::ranges::stable_sort(ops, std::greater(), &TracedOp::total_ns);
  if (count > 0 && count < ops.size()) ops.resize(count);
  return ops;
}

std::optional<Job> padded(const Job& job) {
  const gen::Program program = job.program();
  if (!problem_of(program)) return std::nullopt;
  const auto text = [&](const std::string& name) { return program.parameters.at(name); };
  const bool is_convolution = program.name.starts_with("conv2d");
  if (is_convolution && text("groups") != "1") return std::nullopt;
  const std::vector<std::string> contiguous =
      is_convolution
          ? std::vector<std::string>{"c", "f"}
          : std::vector<std::string>{text("ta") == "1" ? "m" : "k", text("tb") == "1" ? "k" : "n", "n"};
  Job result = job;
  for (const std::string& name : contiguous) {
    const std::int64_t size = parse_number<std::int64_t>(text(name)).value();
    result = result.with(
        name, std::to_string(gen::round_up(size, 16 / size_of(gen::parse_type(text("dtype")).value()))));
  }
  return result.program().params == program.params ? std::nullopt : std::optional(result);
}

}  // namespace kprof::bench
