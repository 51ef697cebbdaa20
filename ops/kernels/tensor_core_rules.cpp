#include "ops/kernels/tensor_core_rules.h"

#include <algorithm>
#include <array>
#include <limits>
#include <optional>
#include <string>

#include "core/lists.h"
#include "core/settings_file.h"
#include "core/text.h"
#include "ops/kernels/name_table.h"

namespace kprof {
namespace {

/// The architectures from `first` to `last`. An unknown version is 0 and an unknown vendor sorts first, so
/// only a range over a whole vendor holds the one, and only a range over all vendors holds the other.
struct GpuRange {
  Architecture first;
  Architecture last;
};

struct Rule {
  TensorCoreUse answer;
  std::vector<GpuRange> gpus;
};

constexpr Architecture newest(Vendor vendor) { return {vendor, std::numeric_limits<int>::max(), 0}; }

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
  return transformed(split(field, ','), parse_gpu_range);
}

NamePart parse_part(std::string_view field) {
  if (equal_ignoring_case(field, "function")) return NamePart::function;
  if (equal_ignoring_case(field, "full")) return NamePart::full;
  throw Error("'{}' is not a part of a name; write function or full before the pattern", field);
}

void add_rule(NameTable<Rule>& rules, std::string_view line) {
  if (rules.size() == max_entries) throw Error("the file has more rules than the limit of {}", max_entries);
  const auto next_field = [&line] {
    const std::string_view field(line.begin(), std::ranges::find_if(line, is_space));
    line = trim_front(line.substr(field.size()));
    if (line.empty()) throw Error("a rule has four fields, as in 'yes sm80+ function ^my_gemm'");
    return field;
  };
  const Rule rule{parse_answer(next_field()), parse_gpus(next_field())};
  const NamePart part = parse_part(next_field());

  // Taken as part of the pattern, a comment would silently keep the rule from ever matching.
  if (line.starts_with('#') || contains(line, " #") || contains(line, "\t#"))
    throw Error("a comment needs a line of its own; write \\# to match a '#'");
  rules.add({rule, line, part});
}

}  // namespace

/// Reads the format of docs/roofline.md.
struct RuleFile {
  RuleFile(std::string_view text, std::string_view source) {
    for_each_line(text, source, [&](std::string_view line, int /*number*/) { add_rule(rules, line); });
    if (!rules.compile()) throw FileError("{}: the patterns are too large to compile", source);
  }

  NameTable<Rule> rules;
};

std::string_view name_of(TensorCoreUse use) {
  return std::array{"no", "unknown", "yes"}[static_cast<std::size_t>(use)];
}

TensorCoreRules::TensorCoreRules() {
  static const auto built_in = std::make_shared<const RuleFile>(
#include "tensor_cores.rules.inc"
      , "built-in rules");
  files_.push_back(built_in);
}

void TensorCoreRules::prepend(std::string_view text, std::string_view source) {
  files_.insert(files_.begin(), std::make_shared<const RuleFile>(text, source));
}

TensorCoreUse TensorCoreRules::judge(std::string_view kernel, Architecture architecture) const {
  const KernelName name = parse_kernel_name(kernel);
  const auto holds_gpu = [&](GpuRange range) {
    return range.first <= architecture && architecture <= range.last;
  };
  const auto applies = [&](const Rule& rule) { return std::ranges::any_of(rule.gpus, holds_gpu); };
  for (const auto& file : files_) {
    if (const auto rule = file->rules.find(name, applies)) return rule->answer;
  }
  return TensorCoreUse::unknown;
}

}  // namespace kprof
