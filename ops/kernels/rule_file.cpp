#include "ops/kernels/rule_file.h"

#include <algorithm>
#include <cstddef>
#include <limits>
#include <optional>
#include <string>

#include "core/error.h"
#include "core/settings_file.h"
#include "core/text.h"

namespace kprof {
namespace {

constexpr Architecture newest(Vendor vendor) { return {vendor, std::numeric_limits<int>::max(), 0}; }

std::string_view take_field(std::string_view& line) {
  const std::string_view field(line.begin(), std::ranges::find_if(line, is_space));
  line = trim_front(line.substr(field.size()));
  return field;
}

TensorCoreUse parse_answer(std::string_view field) {
  for (const TensorCoreUse use : {TensorCoreUse::yes, TensorCoreUse::no, TensorCoreUse::unknown}) {
    if (equal_ignoring_case(field, name_of(use))) return use;
  }
  throw Error("'{}' is not an answer; write yes, no or unknown", field);
}

/// Reads "sm80", "sm_90a", "gfx942" or "gfx94x". Traces record neither NVIDIA's letter nor AMD's last digit.
std::optional<Architecture> parse_architecture(std::string_view text) {
  static const RE2 nvidia(R"(sm_?([1-9]\d?)(\d)[af]?)");
  static const RE2 amd(R"(gfx([1-9]\d?)(\d)[\da-fx])");
  int major = 0;
  int minor = 0;
  if (RE2::FullMatch(text, nvidia, &major, &minor)) return Architecture{Vendor::nvidia, major, minor};
  if (RE2::FullMatch(text, amd, &major, &minor)) return Architecture{Vendor::amd, major, minor};
  return std::nullopt;
}

GpuRange parse_gpu_range(std::string_view spelling) {
  const std::string lower = to_lower(spelling);
  if (lower == "any") return {{Vendor::unknown}, newest(Vendor::amd)};
  if (lower == "nvidia") return {{Vendor::nvidia}, newest(Vendor::nvidia)};
  if (lower == "amd") return {{Vendor::amd}, newest(Vendor::amd)};

  std::string_view text = lower;
  const bool open_ended = consume_suffix(text, "+");
  const std::size_t dash = open_ended ? std::string_view::npos : text.find('-');
  const auto first = parse_architecture(text.substr(0, dash));
  const auto last = dash == std::string_view::npos ? first : parse_architecture(text.substr(dash + 1));
  if (!first || !last) {
    throw Error(
        "'{}' names no GPUs; write any, nvidia, amd, or the likes of sm90, sm80+, sm70-sm75 and gfx942",
        spelling);
  }
  if (first->vendor != last->vendor || *last < *first)
    throw Error("'{}' must run from an older to a newer GPU of one vendor", spelling);
  return {*first, open_ended ? newest(first->vendor) : *last};
}

std::vector<GpuRange> parse_gpus(std::string_view field) {
  if (field.ends_with(',')) throw Error("'{}' ends in a comma; write a list of GPUs without spaces", field);
  std::vector<GpuRange> gpus;
  for (const std::string_view range : split(field, ',')) gpus.push_back(parse_gpu_range(range));
  return gpus;
}

NamePart parse_part(std::string_view field) {
  if (equal_ignoring_case(field, "function")) return NamePart::function;
  if (equal_ignoring_case(field, "full")) return NamePart::full;
  throw Error("'{}' is not a part of a name; write function or full before the pattern", field);
}

void add_rule(RuleFile& file, std::string_view line) {
  if (file.rules.size() == max_entries)
    throw Error("the file has more rules than the limit of {}", max_entries);
  const auto next_field = [&line] {
    const std::string_view field = take_field(line);
    if (line.empty()) throw Error("a rule has four fields, as in 'yes sm80+ function ^my_gemm'");
    return field;
  };
  const TensorCoreUse answer = parse_answer(next_field());
  file.rules.push_back({answer, parse_gpus(next_field())});
  const NamePart part = parse_part(next_field());

  // Taken as part of the pattern, a comment would silently keep the rule from ever matching.
  if (line.starts_with('#') || contains(line, " #") || contains(line, "\t#"))
    throw Error("a comment needs a line of its own; write \\# to match a '#'");
  if (const auto fault = file.patterns.add(part, line)) throw Error("bad pattern: {}", *fault);
}

}  // namespace

RuleFile parse_rule_file(std::string_view text, std::string_view source) {
  RuleFile file;
  for_each_line(text, source, [&](std::string_view line, int /*number*/) { add_rule(file, line); });
  if (!file.patterns.compile()) throw FileError("{}: the patterns are too large to compile", source);
  return file;
}

}  // namespace kprof
