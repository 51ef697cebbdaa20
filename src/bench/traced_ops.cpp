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
  bool uses_tensor_cores = false;
  bool is_channels_first = false;
};

bool is_channels_first(const Trace& trace, const Call& call) {
  const Tensor* input = trace.op_call(trace.spans[call.op]).first_tensor();
  return !input || !input->has_strides() || input->rank() < 3 || input->strides[1] != 1;
}

Job job_of_convolution(const Sighting& seen, std::string& note) {
  if (contains(seen.op, "backward") || contains(seen.op, "Backward"))
    throw Error("the gradients of a convolution cannot be generated");
  if (!param_value(seen.params, "transposed").empty())
    throw Error("a transposed convolution cannot be generated");
  if (!param_value(seen.params, "kd").empty()) throw Error("a 3-D convolution cannot be generated");
  if (seen.is_channels_first) note = "runs as channels-last";
  Job job{gen::find_op("conv2d"), gen::parse_assignments(seen.params)};
  if (!param_value(seen.params, "kh").empty()) return job;
  const std::string_view pad = param_value(seen.params, "pad");
  return job.with("h", "1").with("kh", "1").with("pad", fmt::format("0,{}", pad.empty() ? "0" : pad));
}

Job job_of_product(const Sighting& seen, std::string& note) {
  const bool has_addend = std::ranges::count(products_with_addend, seen.op_class) > 0;
  if (!has_addend && std::ranges::count(plain_products, seen.op_class) == 0)
    throw Error("{} cannot be generated", seen.op_class);
  const bool is_batched = !param_value(seen.params, "batch").empty();
  if (has_addend && is_batched) note = "runs without its addend";
  return {gen::find_op(has_addend && !is_batched ? "addmm" : "matmul"), gen::parse_assignments(seen.params)};
}

TracedOp describe(const Sighting& seen) {
  TracedOp traced{std::string(seen.op_class), seen.params};
  try {
    const std::string_view type = param_value(seen.params, "dtype");
    if (!gen::parse_type(type))
      throw Error("{} cannot be generated", type.empty() ? "an unknown type" : type);
    Job job = (seen.family == Family::conv ? job_of_convolution : job_of_product)(seen, traced.note);
    if (type == "f32" && seen.uses_tensor_cores) job = job.with("dtype", "tf32");
    const gen::Program program = job.program();
    return {program.name, program.params, job, traced.note};
  } catch (const Error& error) {
    traced.note = error.what();
    return traced;
  }
}

Sighting sighting_of(const Analysis& analysis, const Call& call) {
  Sighting seen{analysis.op_of(call), call.op_class, call.cost()->params};
  for (const Index index : call.launches) {
    const Launch& launch = analysis.launches[index];
    if (launch.family == Family::gemm || launch.family == Family::conv) seen.family = launch.family;
    seen.uses_tensor_cores |= launch.tensor_core == TensorCoreUse::yes;
  }
  seen.is_channels_first = seen.family == Family::conv && is_channels_first(analysis.trace, call);
  return seen;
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
    const Sighting seen = sighting_of(analysis, call);
    if (seen.family == Family::other) continue;
    TracedOp*& traced = described[fmt::format("{} {} {} {}", seen.op, seen.params, seen.uses_tensor_cores,
                                              seen.is_channels_first)];
    if (!traced) {
      const TracedOp fresh = describe(seen);
      traced =
          &ops_.emplace(fmt::format("{} {} {}", fresh.op, fresh.params, fresh.note), fresh).first->second;
    }
    const auto ns = static_cast<double>(call.duration);
    ++traced->calls;
    traced->total_ns += ns;
    if (steps.empty() || call.step != absent)
      traced->ns_per_step += ns / static_cast<double>(std::max<std::size_t>(steps.size(), 1));
    const Index device = analysis.launches[call.launches.front()].device;
    traced->devices.insert(device == absent ? "" : analysis.trace.devices[device].name);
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
  const bool is_convolution = program.name == "conv2d";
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
