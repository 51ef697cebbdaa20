#include "bench/traced_ops.h"

#include <algorithm>
#include <array>

#include "core/text.h"
#include "gen/ir/linear.h"
#include "ops/params.h"

namespace kprof::bench {
namespace {

constexpr auto plain_products =
    std::to_array<std::string_view>({"mm", "bmm", "matmul", "mv", "dot", "linear", "int_mm"});
constexpr auto products_with_addend = std::to_array<std::string_view>({"addmm", "addmv", "baddbmm"});

/// What one call says of itself.
struct Sighting {
  std::string_view op;
  std::string_view op_class;
  std::string params;
  Family family = Family::other;
  bool may_use_tf32 = false;  // AMD's matrix cores take true f32
  bool is_channels_first = false;
  std::string_view gradient;  // of what, for a convolution
  double ns = 0;
  bool is_time_halved = false;
};

bool is_channels_first(const Trace& trace, const Call& call) {
  const Tensor* input = trace.op_call(trace.spans[call.op]).first_tensor();
  return !input || !input->has_strides() || input->rank() < 3 || input->strides[1] != 1;
}

Job job_of_convolution(const Sighting& seen, std::string& note) {
  if (!param_value(seen.params, "transposed").empty())
    throw Error("a transposed convolution cannot be generated");
  if (!param_value(seen.params, "kd").empty()) throw Error("a 3-D convolution cannot be generated");
  if (seen.is_channels_first) note = "runs as channels-last";
  if (seen.is_time_halved)
    note += fmt::format("{}its traced time is half that of both gradients", note.empty() ? "" : "; ");
  const Job job{gen::find_op(seen.gradient.empty() ? "conv2d" : "conv2d_grad"),
                gen::parse_assignments(seen.params)};
  return seen.gradient.empty() ? job : job.with("of", std::string(seen.gradient));
}

Job job_of_product(const Sighting& seen, std::string& note) {
  const bool has_addend = std::ranges::count(products_with_addend, seen.op_class) > 0;
  if (!has_addend && std::ranges::count(plain_products, seen.op_class) == 0)
    throw Error("{} cannot be generated", seen.op_class);
  const bool is_batched = !param_value(seen.params, "batch").empty();
  if (has_addend && is_batched) note = "runs without its addend";
  if (has_addend && !is_batched) return {gen::find_op("addmm"), gen::parse_assignments(seen.params)};
  const Job job{gen::find_op("matmul"), gen::parse_assignments(seen.params)};
  // With A transposed it is a weight's gradient, and B is new in each step.
  return !is_batched && param_value(seen.params, "ta") == "1" ? job.with("constant_b", "0") : job;
}

TracedOp describe(const Sighting& seen) {
  TracedOp traced{std::string(seen.op_class), seen.params};
  try {
    const std::string_view type = param_value(seen.params, "dtype");
    if (!gen::parse_type(type))
      throw Error("{} cannot be generated", type.empty() ? "an unknown type" : type);
    Job job = (seen.family == Family::conv ? job_of_convolution : job_of_product)(seen, traced.note);
    if (type == "f32" && seen.may_use_tf32) job = job.with("dtype", "tf32");
    const gen::Program program = job.program();
    return {program.name, program.params, job, traced.note};
  } catch (const Error& error) {
    traced.note = error.what();
    return traced;
  }
}

/// A call that computes both gradients of a convolution is two sightings. The kernels' names share out its
/// time.
std::vector<Sighting> sightings_of(const Analysis& analysis, const Call& call) {
  const Cost& cost = *call.cost();
  Sighting seen{.op = analysis.op_of(call),
                .op_class = call.op_class,
                .params = cost.params,
                .ns = static_cast<double>(call.duration)};
  std::map<KernelRole, double> ns_by_role;
  for (const Index index : call.launches) {
    const Launch& launch = analysis.launches[index];
    if (launch.family == Family::gemm || launch.family == Family::conv) seen.family = launch.family;
    const bool is_amd =
        launch.device != absent && analysis.trace.devices[launch.device].architecture.vendor == Vendor::amd;
    seen.may_use_tf32 |= launch.tensor_core == TensorCoreUse::yes && !is_amd;
    ns_by_role[launch.traits.role] += static_cast<double>(analysis.trace.activities[index].duration);
  }
  if (seen.family == Family::other) return {};
  if (seen.family == Family::gemm) return {seen};

  seen.is_channels_first = is_channels_first(analysis.trace, call);
  if (!contains(to_lower(seen.op), "backward")) return {seen};
  const auto size = [&](std::string_view name) { return param_value(cost.params, name); };
  const bool is_of_weights =
      contains(seen.op, "weight") || !cost.output.ends_with(fmt::format(",{}]", size("w")));
  seen.gradient = is_of_weights ? "weights" : "input";
  if (!cost.weight_gradient) return {seen};

  const double of_input = ns_by_role[KernelRole::input_gradient];
  const double of_weights = ns_by_role[KernelRole::weight_gradient];
  const double unnamed = ns_by_role[KernelRole::main];
  seen.is_time_halved = of_input + of_weights == 0;
  double weights_share = 0.5;
  if (of_weights > 0) {
    weights_share = of_weights / (of_weights + (of_input > 0 ? of_input : unnamed));
  } else if (of_input > 0) {
    weights_share = unnamed / (of_input + unnamed);
  }
  std::vector both{seen, seen};
  std::tie(both[0].gradient, both[0].ns) = std::pair("input", seen.ns * (1 - weights_share));
  std::tie(both[1].gradient, both[1].ns) = std::pair("weights", seen.ns * weights_share);
  return both;
}

}  // namespace

void TracedOps::add(const Analysis& analysis) {
  ++files_;
  std::set<std::pair<Index, std::int64_t>> steps;  // by device
  for (const Call& call : analysis.calls) {
    if (call.step != absent) steps.emplace(analysis.launches[call.launches.front()].device, call.step);
  }
  std::map<std::string, TracedOp*> described;
  for (const Call& call : analysis.calls) {
    if (!call.cost() || call.cost()->work.flops == 0 || call.op == absent) continue;
    for (const Sighting& seen : sightings_of(analysis, call)) {
      TracedOp*& traced = described[fmt::format("{} {} {} {} {} {}", seen.op, seen.params, seen.may_use_tf32,
                                                seen.is_channels_first, seen.gradient, seen.is_time_halved)];
      if (!traced) {
        const TracedOp fresh = describe(seen);
        traced =
            &ops_.emplace(fmt::format("{} {} {}", fresh.op, fresh.params, fresh.note), fresh).first->second;
      }
      ++traced->calls;
      traced->total_ns += seen.ns;
      if (steps.empty() || call.step != absent)
        traced->ns_per_step += seen.ns / static_cast<double>(std::max<std::size_t>(steps.size(), 1));
      const Index device = analysis.launches[call.launches.front()].device;
      traced->devices.insert(device == absent ? "" : analysis.trace.devices[device].name);
    }
  }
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
