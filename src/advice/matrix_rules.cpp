#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "advice/rules.h"
#include "core/units.h"
#include "ops/kernels/kernel_name.h"
#include "ops/params.h"

namespace kprof::advice {
namespace {

constexpr int widest_load_bytes = 16;
constexpr double least_tensor_core_speedup = 1.5;

using Groups = std::map<std::int64_t, Group>;

void add_call(const Workload& work, Ledger& ledger, Group& group, const Call& call, double floor_ns,
              std::int64_t size = 0) {
  ledger.claim_call(group.claim, call, floor_ns);
  ++group.calls;
  work.offer(group.longest, call, static_cast<double>(call.duration), size);
}

std::string time_in_calls(const Adviser& adviser, const Group& group) {
  return fmt::format("{} in {}", adviser.per_step(group.claim.duration),
                     adviser.count_per_step(group.calls, "call", "calls"));
}

std::string described(const Example& call) {
  return call.cost ? fmt::format("{} ({})", call.label, params_text(*call.cost)) : call.label;
}

/// Padding widens the loads, and speeds a call up by no more than it widens them. Without a roofline nothing
/// shows how poorly the call runs, and half of it is taken to remain.
double padded_time(const Call& call, const std::optional<Misalignment>& odd) {
  const double kept =
      odd && call.roofline ? share_of(std::gcd(odd->size, odd->multiple), odd->multiple) : unrated_share_kept;
  return std::max(least_time(call), kept * static_cast<double>(call.duration));
}

/// By the odd size, which is 0 where only the kernel's name tells of it.
void gather_misaligned(const Workload& work, Ledger& ledger, Groups& by_size) {
  for (const Call* call : work.calls()) {
    const Launch& launch = work.launch(work.main_launch(*call));
    if ((launch.family != Family::gemm && launch.family != Family::conv) || runs_well(*call)) continue;
    const Cost* cost = call->cost();
    if (cost && size_of(cost->dtype) >= 4 && launch.tensor_core != TensorCoreUse::yes) continue;
    const std::optional<Misalignment> odd = misalignment_of(cost);
    const bool is_misaligned = odd || (!cost && launch.traits.has_narrow_loads);
    if (!is_misaligned || !ledger.is_open(*call)) continue;
    const std::int64_t size = odd ? odd->size : 0;
    add_call(work, ledger, by_size[size], *call, padded_time(*call, odd), size);
  }
}

void tell_misaligned(const Groups& by_size, Adviser& adviser) {
  for (const Pool<Group>& pool : pool_sizes(by_size)) {
    const auto& [sizes, group] = pool;
    if (!adviser.is_worth_telling(group.claim)) continue;
    const std::int64_t size = sizes.front();
    const Example& call = *group.longest;
    Finding finding{
        .rule = "misaligned", .subject = pool.subject(), .evidence = time_in_calls(adviser, group)};
    if (const std::optional<Misalignment> odd = misalignment_of(call.cost.get())) {
      finding.title = fmt::format("Misaligned dimension, {}={}", odd->name, size);
      finding.evidence += fmt::format("; {} runs at {} TFLOP/s{}", described(call), call.rate.text(),
                                      adviser.beside_aligned(call.cost->dtype, call.rate));
      finding.change = fmt::format("Pad {} to {}, a multiple of {}, and slice or mask the extra part", size,
                                   Total{size} - size % odd->multiple + odd->multiple, odd->multiple);
      if (sizes.size() > 1) {
        finding.title = fmt::format("{} misaligned sizes, from {} to {}", sizes.size(), size, sizes.back());
        finding.change =
            fmt::format("Pad them to multiples of {}; for sequence lengths, pad each batch", odd->multiple);
      }
    } else {
      finding.title = "Misaligned matrix products";
      finding.evidence += fmt::format(" to kernels that load 1 or 2 elements at a time, such as {}",
                                      short_kernel_name(call.kernel));
      finding.change = "Pad their sizes to multiples of 8";
      if (adviser.setup().uses_pytorch) {
        finding.change += fmt::format("; a profile with record_shapes=True{} shows which",
                                      call.in_graph ? ", and without CUDA graphs," : "");
      }
    }
    if (!call.has_roofline)
      finding.evidence += ". With no roofline to go by, padding is taken to halve their time";
    adviser.report(std::move(finding), group.claim);
  }
}

/// Calls on a device that is known to have tensor cores go under `absent`. Those on an unknown one go under
/// its id, since a kernel anywhere in the trace may yet show that it has them.
void gather_f32(const Workload& work, Ledger& ledger, Groups& by_device) {
  const Analysis& analysis = work.analysis();
  ById<DeviceId, std::pair<std::int64_t, double>> keys_and_speedups;
  for (const DeviceId i : analysis.trace.devices.ids()) {
    const double speedup = device_features(analysis, i, true).tensor_core_speedup;
    const bool is_known = speedup == device_features(analysis, i).tensor_core_speedup;
    keys_and_speedups.emplace_back(is_known ? absent : analysis.trace.devices[i].id, speedup);
  }
  const auto uses_them = [&](LaunchId i) { return work.launch(i).tensor_core != TensorCoreUse::no; };
  for (const Call* call : work.calls()) {
    const Launch& launch = work.launch(work.main_launch(*call));
    const Dtype dtype = call->cost() ? call->cost()->dtype : launch.traits.dtype;
    const auto [key, speedup] = keys_and_speedups[launch.device];
    if (!is_matrix_work(launch.family) || dtype != Dtype::f32 || speedup < least_tensor_core_speedup ||
        std::ranges::any_of(call->launches, uses_them) || !ledger.is_open(*call))
      continue;
    const double floor = call->roofline
                             ? std::max(call->roofline->compute_ns / speedup, call->roofline->memory_ns / 2)
                             : static_cast<double>(call->duration) / speedup;
    add_call(work, ledger, by_device[key], *call, std::max(floor, kernel_start_ns));
  }
}

std::string limits_of(const Example& call) {
  if (!call.peaks) return "the device's peaks are unknown, and tensor cores are 2 to 16 times as fast";
  const Peaks& peaks = call.peaks->peaks;
  return fmt::format("the device peaks at {} TFLOP/s in f32{} and {} in 16 bits", three_digits(peaks.fp32),
                     call.features.has_tf32 ? fmt::format(", {} in TF32", three_digits(peaks.tf32)) : "",
                     three_digits(std::max(peaks.fp16, peaks.bf16)));
}

std::string how_to_use_tensor_cores(const Setup& setup, const Example& call) {
  const DeviceFeatures& device = call.features;
  if (!setup.uses_pytorch)
    return fmt::format("Compute them in {}{}", device.has_bf16 ? "bf16 or f16" : "f16",
                       device.has_tf32 ? ", or allow TF32" : "");
  std::string change =
      device.has_bf16
          ? R"(Run these calls under torch.autocast("cuda", torch.bfloat16))"
          : R"(Run these calls under torch.autocast("cuda", torch.float16), with a GradScaler if they train)";
  change += setup.upgrade_note();
  if (!device.has_tf32) return change;
  if (call.family != Family::conv)
    return change + R"(, or keep f32 and call torch.set_float32_matmul_precision("high"))";
  return change + (device.has_cudnn ? ", or keep f32 and set torch.backends.cudnn.allow_tf32 = True" : "");
}

void tell_f32(const Groups& by_device, Adviser& adviser) {
  Group group;
  for (const auto& [device, part] : by_device) {
    if (device == absent || adviser.setup().tensor_core_gpus.contains(device)) merge_into(group, part);
  }
  if (!adviser.is_worth_telling(group.claim)) return;
  const Example& longest = *group.longest;
  adviser.report({"f32_off_tensor_cores", "", "f32 matrix work off the tensor cores",
                  fmt::format("{}, of which the longest is {}; {}", time_in_calls(adviser, group),
                              described(longest), limits_of(longest)),
                  how_to_use_tensor_cores(adviser.setup(), longest)},
                 group.claim);
}

}  // namespace

/// A size below one load, such as an image's 3 channels, is nothing to change.
std::optional<Misalignment> misalignment_of(const Cost* cost) {
  const int element = cost ? size_of(cost->dtype) : 0;
  if (element == 0 || element > 4) return std::nullopt;
  const int multiple = widest_load_bytes / element;
  for (const auto& [name, size] : contiguous_sizes(cost->problem)) {
    if (size > multiple && size % multiple != 0) return Misalignment{name, size, multiple};
  }
  return std::nullopt;
}

const Rule misaligned = rule_of<Groups, gather_misaligned, tell_misaligned>;
const Rule f32_off_tensor_cores = rule_of<Groups, gather_f32, tell_f32>;

}  // namespace kprof::advice
