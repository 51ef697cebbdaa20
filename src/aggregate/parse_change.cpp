#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <set>

#include "aggregate/changes.h"
#include "core/error.h"
#include "core/lists.h"
#include "core/text.h"

namespace kprof::replay {
namespace {

using Kind = Change::Kind;

constexpr double greatest_factor = 1e6;

constexpr auto forms = std::to_array<ChangeForm>({
    {"op:NAME=F", "An op takes F times as long: 0.5 is twice as fast, and 0 is gone"},
    {"kernel:TEXT=F", "The same for kernels with TEXT in their names"},
    {"family:NAME=F", "The same for gemm, attention, communication and so on"},
    {"module:PATH=F", "The same for a module and those inside it"},
    {"data=F", "The same for data loading"},
    {"host=F", "The same for all else that the host does"},
    {"graphs", "CUDA graphs replace the launches between syncs"},
    {"no-syncs", "The host never waits for the GPU"},
    {"amp", "f32 work runs in 16 bits (a rough guess)"},
    {"roofline", "Each call reaches its roofline"},
    {"device=NAME", "Each call runs on another GPU, at the same efficiency (a rough guess)"},
    {"advice:RULE", "The findings of a rule of --advice are followed"},
});

/// With the sign after it: "op:", "data=" or "graphs".
std::string_view keyword_of(const ChangeForm& form) {
  const std::size_t sign = form.name.find_first_of(":=");
  return form.name.substr(0, sign == std::string_view::npos ? sign : sign + 1);
}

double parse_factor(std::string_view number, std::string_view text) {
  const std::optional<double> factor = parse_number<double>(trim(number));
  if (!factor || !(*factor >= 0) || *factor > greatest_factor) {
    throw UsageError(
        "in --change {}, the factor must be a number from 0 to a million, such as 0.5 for half the time",
        text);
  }
  return *factor + 0.0;  // without a sign
}

Peaks peaks_of_device(const std::string& name, const PeakTable& table) {
  if (const std::optional<DevicePeaks> known = table.find(name, {}, {})) return known->peaks;
  std::set<std::string> all;
  std::set<std::string> alike;
  for (const DeviceModel& model : listed_models()) {
    if (!table.find(model.name, {}, {})) continue;
    all.insert(model.name);
    if (contains(model.key, device_key(name))) alike.insert(model.name);
  }
  if (alike.size() == 1) return table.find(*alike.begin(), {}, {}).value().peaks;
  if (!alike.empty()) throw UsageError("\"{}\" could be several devices: {}", name, fmt::join(alike, ", "));
  throw UnknownName(name, all, "the peaks of \"{}\" are unknown; give them with --peaks, or name one of {}",
                    name, fmt::join(all, ", "));
}

}  // namespace

std::span<const ChangeForm> change_forms() { return forms; }

Change parse_change(std::string_view text, const PeakTable& peaks) {
  text = trim(text);
  const std::size_t sign = std::min(text.find_first_of(":="), text.size());
  const std::string word = to_lower(trim(text.substr(0, sign)));
  const auto word_of = [](const ChangeForm& form) {
    return form.name.substr(0, form.name.find_first_of(":="));
  };
  const auto* form = std::ranges::find(forms, word, word_of);
  if (form == forms.end()) {
    throw UnknownName(word, transformed(forms, word_of), "there is no change \"{}\"; --change takes {}", text,
                      fmt::join(transformed(forms, &ChangeForm::name), ", "));
  }
  Change change{.kind = static_cast<Kind>(form - forms.begin()), .text = std::string(keyword_of(*form))};
  std::string_view rest = text.substr(std::min(sign + 1, text.size()));
  const bool has_both = change.kind <= Kind::module;
  const std::size_t equals = has_both ? rest.rfind('=') : rest.size();
  const bool has_name = has_both || change.kind >= Kind::device;
  if (has_name) change.name = trim(rest.substr(0, equals));
  if (word + std::string(text.substr(sign, 1)) != change.text || equals == std::string_view::npos ||
      (has_name && change.name.empty()))
    throw UsageError("--change {} is not of the form {}", text, form->name);

  if (change.kind == Kind::family) change.name = name_of(parse_family(change.name));
  if (change.kind == Kind::advice) change.name = to_lower(change.name);
  if (change.kind == Kind::device) change.peaks = peaks_of_device(change.name, peaks);
  change.text += change.name;
  if (change.kind <= Kind::host) {
    change.factor = parse_factor(has_both ? rest.substr(equals + 1) : rest, text);
    change.text += fmt::format("{}{}", has_both ? "=" : "", change.factor);
  }
  return change;
}

std::string text_of(std::span<const Change> changes) {
  std::vector<std::string> texts = transformed(changes, &Change::text);
  std::ranges::sort(texts);
  return fmt::to_string(fmt::join(texts, " + "));
}

}  // namespace kprof::replay
