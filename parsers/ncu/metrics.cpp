#include "parsers/ncu/metrics.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "core/text.h"

namespace kprof::ncu {
namespace {

using enum Quantity;
using Value = std::optional<double>;

constexpr auto labels = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"duration", "gpu__time_duration.sum"},
    {"registers per thread", "launch__registers_per_thread"},
    {"static shared memory per block", "launch__shared_mem_per_block_static"},
    {"dynamic shared memory per block", "launch__shared_mem_per_block_dynamic"},
});

struct Wanted {
  RE2 names;
  Quantity quantity;
  bool is_whole;
};

const auto& wanted_metrics() {
  // clang-format off
  static const std::array<Wanted, 11> wanted{{
      {R"(gpu__time_duration\.sum)", time, true},
      {R"(sm__cycles_elapsed\.avg)", number, false},
      {R"(sm__cycles_elapsed\.avg\.per_second)", frequency, false},
      {R"(dram__bytes((_op)?_(read|write))?\.sum|launch__shared_mem_per_block_(static|dynamic))", bytes, true},
      {R"(sm__sass_thread_inst_executed_op_[dfh](add|mul|fma)2?_pred_on\.sum)", number, true},
      {R"(sm__sass_thread_inst_executed_op_[dfh](add|mul|fma)2?_pred_on\.sum\.per_cycle_elapsed)", number, false},
      {R"(sm__(inst_executed_pipe_tensor|ops_path_tensor_\w{1,80})\.sum)", number, true},
      {R"(sm__(pipe_tensor_cycles_active|inst_executed_pipe_(fma_type_)?fp16)\.avg\.pct_of_peak_sustained_active)", number, false},
      {R"(launch__registers_per_thread)", number, true},
      {R"(device__attribute_(multiprocessor_count|(memory_)?clock_rate|global_memory_bus_width|total_memory|warp_size))", number, true},
      {R"(device__attribute_max_(threads|blocks|registers|shared_memory)_per_multiprocessor)", number, true},
  }};
  // clang-format on
  return wanted;
}

struct Unit {
  Quantity quantity;
  double scale;
};

/// Prefixes are decimal. Older versions write "usecond" and "cycle/second", newer ones "us" and "hz".
std::optional<Unit> simple_unit(std::string_view unit) {
  constexpr std::array counted{"", "%", "inst", "cycle", "register", "thread", "block"};
  if (std::ranges::count(counted, unit) > 0) return Unit{number, 1};
  const auto scaled = [&](Quantity quantity, double base, std::string_view prefixes) -> std::optional<Unit> {
    if (unit.empty()) return Unit{quantity, base};
    const std::size_t step = unit.size() == 1 ? prefixes.find(unit) : std::string_view::npos;
    if (step == std::string_view::npos) return std::nullopt;
    return Unit{quantity, base * std::pow(1000, step + 1)};
  };
  if (consume_suffix(unit, "byte")) return scaled(bytes, 1, "kmgt");
  if (consume_suffix(unit, "hz")) return scaled(frequency, 1e-9, "kmg");
  if (!consume_suffix(unit, "second") && !consume_suffix(unit, "s")) return std::nullopt;
  if (unit.empty()) return Unit{time, 1e9};
  return unit == "n" ? Unit{time, 1} : scaled(time, 1, "um");
}

Value sum(Value a, Value b) { return a && b ? Value(*a + *b) : std::nullopt; }
Value product(Value a, Value b) { return a && b ? Value(*a * *b) : std::nullopt; }

std::int64_t rounded(Value value) { return value && *value < 0x1p62 ? std::llround(*value) : absent; }

/// Whether one count of tensor-core operations holds another, as "src_fp16" holds "src_fp16_dst_fp32".
bool holds(std::string_view whole, std::string_view part) {
  consume_suffix(whole, ".sum");
  if (whole.ends_with("src_fp16_bf16_tf32_dst_fp32") && !part.starts_with(whole))
    return contains(part, "16_dst_fp32") || contains(part, "tf32_dst_fp32");
  return consume_prefix(part, whole) && (part.starts_with("_dst_") || part.starts_with("_sparsity_"));
}

}  // namespace

std::optional<Metric> metric_named(std::string_view name) {
  if (consume_suffix(name, ")")) name.remove_prefix(name.rfind('(') + 1);  // --print-metric-name label-name
  std::string spelled = to_lower(name);
  for (const auto& [label, its_name] : labels) {
    if (spelled == label) spelled = its_name;
  }
  // A multiprocessor's four parts add up to it, and run on its clock.
  if (spelled.starts_with("smsp__")) spelled.erase(2, 2);
  if (contains(spelled, "_realtime")) return std::nullopt;
  for (const Wanted& wanted : wanted_metrics()) {
    if (RE2::FullMatch(spelled, wanted.names)) return Metric{spelled, wanted.quantity, wanted.is_whole};
  }
  return std::nullopt;
}

std::optional<double> scale_of(std::string_view unit, Quantity quantity) {
  const std::string folded = to_lower(unit);
  const std::size_t slash = std::min(folded.find('/'), folded.size());
  const std::optional<Unit> above = simple_unit(folded.substr(0, slash));
  const std::optional<Unit> below = simple_unit(folded.substr(std::min(slash + 1, folded.size())));
  if (!above || !below) return std::nullopt;
  const bool fits = below->quantity == number
                        ? above->quantity == quantity
                        : above->quantity == number && below->quantity == time && quantity == frequency;
  return fits ? Value(above->scale / below->scale) : std::nullopt;
}

void Values::set(const Metric& metric, double value) {
  if (!(*this)[metric.name]) values_.emplace_back(&metric, value);
}

Value Values::operator[](std::string_view name) const {
  const auto found =
      std::ranges::find_if(values_, [&](const auto& each) { return each.first->name == name; });
  return found == values_.end() ? std::nullopt : Value(found->second);
}

std::optional<Nanoseconds> Values::duration() const {
  Value ns = (*this)["gpu__time_duration.sum"];
  if (const Value clock = (*this)["sm__cycles_elapsed.avg.per_second"]; !ns && clock > 0)
    ns = product((*this)["sm__cycles_elapsed.avg"], 1 / *clock);
  return rounded(ns) == absent ? std::nullopt : std::optional(rounded(ns));
}

/// Of all threads. The roofline sections give only a rate.
Value Values::instructions(std::string_view opcode) const {
  const std::string name = fmt::format("sm__sass_thread_inst_executed_op_{}_pred_on.sum", opcode);
  if (const Value count = (*this)[name]) return count;
  const Value cycles =
      product((*this)["gpu__time_duration.sum"], (*this)["sm__cycles_elapsed.avg.per_second"]);
  return product((*this)[name + ".per_cycle_elapsed"], cycles);
}

Value Values::flops_of_type(char type, std::string_view width) const {
  const auto count = [&](std::string_view op) {
    return instructions(fmt::format("{}{}{}", type, op, width));
  };
  return sum(sum(count("add"), count("mul")), product(count("fma"), 2));
}

/// As in NVIDIA's rooflines, a 16-bit instruction works on two values, and so do sm_10x's FADD2 and its like.
Value Values::scalar_flops(Architecture architecture) const {
  Value half = flops_of_type('h');
  const Value own_pipe = (*this)["sm__inst_executed_pipe_fp16.avg.pct_of_peak_sustained_active"];
  const Value fma_pipe = (*this)["sm__inst_executed_pipe_fma_type_fp16.avg.pct_of_peak_sustained_active"];
  if (!half && std::max(own_pipe, fma_pipe) == 0) half = 0;
  Value pairs = flops_of_type('f', "2");
  if (!pairs && architecture.major != 10) pairs = 0;
  return sum(sum(flops_of_type('f'), flops_of_type('d')), product(sum(half, pairs), 2));
}

Value Values::tensor_flops(std::string_view family) const {
  Value total;
  for (const auto& [metric, count] : values_) {
    const std::string_view name = metric->name;
    const auto holds_it = [&](const auto& other) { return holds(other.first->name, name); };
    if (name.starts_with(family) && std::ranges::none_of(values_, holds_it))
      total = total.value_or(0) + count;
  }
  return total;
}

bool Values::leaves_tensor_pipe_idle() const {
  return (*this)["sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_active"] == 0 ||
         (*this)["sm__inst_executed_pipe_tensor.sum"] == 0;
}

/// The A100 and the H100 also run HFMA2 on the tensor pipe, which compilers use even to load a constant. The
/// pipe counts warps, and HFMA2 is counted in threads. Nothing if those may or may not explain it all.
Value Values::matrix_instructions(Architecture architecture) const {
  constexpr double warp_size = 32;
  if (leaves_tensor_pipe_idle()) return 0;
  const Value of_pipe = (*this)["sm__inst_executed_pipe_tensor.sum"];
  const Value half_fmas = instructions("hfma");
  if (!half_fmas) return std::nullopt;
  if (architecture.minor == 0 && of_pipe == std::ceil(*half_fmas / warp_size)) return 0;
  return of_pipe > half_fmas ? of_pipe : std::nullopt;
}

Value Values::dram_bytes() const {
  if (const Value both = (*this)["dram__bytes.sum"]) return both;
  if (const Value both = sum((*this)["dram__bytes_read.sum"], (*this)["dram__bytes_write.sum"])) return both;
  return sum((*this)["dram__bytes_op_read.sum"], (*this)["dram__bytes_op_write.sum"]);
}

Measurement Values::measurement(Architecture architecture) const {
  // The same operations are counted by type, and again by instruction.
  const Value on_tensor_cores =
      std::max(tensor_flops("sm__ops_path_tensor_src_"), tensor_flops("sm__ops_path_tensor_op_"));
  return {rounded(scalar_flops(architecture)), rounded(on_tensor_cores),
          rounded(matrix_instructions(architecture)), rounded(dram_bytes())};
}

void Values::describe(Geometry& geometry) const {
  const auto small = [](Value value) {
    return value < INT32_MAX ? static_cast<std::int32_t>(rounded(value)) : absent;
  };
  geometry.registers = small((*this)["launch__registers_per_thread"]);
  geometry.shared_bytes = small(
      sum((*this)["launch__shared_mem_per_block_static"], (*this)["launch__shared_mem_per_block_dynamic"]));
}

DeviceResources Values::resources() const {
  const auto attribute = [&](std::string_view name) {
    return (*this)[fmt::format("device__attribute_{}", name)];
  };
  const auto known = [](Value value) { return std::max<std::int64_t>(rounded(value), 0); };
  constexpr double hz_per_khz = 1000;
  const Value bytes_per_cycle = product(attribute("global_memory_bus_width"), 2.0 / 8);  // on both edges
  return {.multiprocessors = known(attribute("multiprocessor_count")),
          .clock_hz = known(product(attribute("clock_rate"), hz_per_khz)),
          .memory_bytes_per_s =
              known(product(product(attribute("memory_clock_rate"), hz_per_khz), bytes_per_cycle)),
          .memory_bytes = known(attribute("total_memory")),
          .warp_size = known(attribute("warp_size")),
          .max_threads = known(attribute("max_threads_per_multiprocessor")),
          .max_blocks = known(attribute("max_blocks_per_multiprocessor")),
          .registers = known(attribute("max_registers_per_multiprocessor")),
          .shared_bytes = known(attribute("max_shared_memory_per_multiprocessor"))};
}

}  // namespace kprof::ncu
