#include "core/units.h"

#include <fmt/format.h>

#include <initializer_list>

namespace kprof {
namespace {

/// Each suffix is a thousand of the one before.
std::string scaled(Total amount, std::initializer_list<std::string_view> suffixes) {
  const auto* suffix = suffixes.begin();
  if (amount < 1000) return fmt::format("{}{}", amount, *suffix);
  auto value = static_cast<double>(amount);
  for (; value >= 999.5 && suffix + 1 != suffixes.end(); ++suffix) value /= 1000;
  return three_digits(value).append(*suffix);
}

}  // namespace

std::string three_digits(double value) {
  if (value >= 99.95) return fmt::format("{:.0f}", value);
  if (value >= 9.995) return fmt::format("{:.1f}", value);
  return value > 0 && value < 0.005 ? "<0.01" : fmt::format("{:.2f}", value);
}

std::string human_flops(Total flops) { return scaled(flops, {"", " k", " M", " G", " T", " P", " E"}); }

std::string human_duration(Total ns) { return scaled(ns, {" ns", " µs", " ms", " s"}); }

std::string human_bytes(Total bytes) { return scaled(bytes, {" B", " kB", " MB", " GB", " TB", " PB"}); }

std::string human_share(double share) {
  if (share > 0 && share < 0.0005) return "<0.1%";
  if (share >= 0.9995 && share < 1) return ">99.9%";
  return share == 0 || share >= 1 ? fmt::format("{:.0f}%", 100 * share) : fmt::format("{:.1f}%", 100 * share);
}

std::string human_count(Total count) {
  return count < 1000 ? fmt::format("{}", count)
                      : fmt::format("{},{:03}", human_count(count / 1000), count % 1000);
}

std::string counted(Total count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", human_count(count), count == 1 ? one : many);
}

}  // namespace kprof
