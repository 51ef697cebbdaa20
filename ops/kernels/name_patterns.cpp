#include "ops/kernels/name_patterns.h"

#include <algorithm>

namespace kprof {

RE2::Options pattern_options() {
  RE2::Options options(RE2::Latin1);
  options.set_case_sensitive(false);
  options.set_log_errors(false);
  return options;
}

std::optional<std::string> NamePatterns::add(NamePart part, std::string_view pattern) {
  Group& group = groups_[static_cast<std::size_t>(part)];
  if (std::string fault; group.set.Add(pattern, &fault) < 0) return fault;
  group.positions.push_back(size_++);
  return std::nullopt;
}

bool NamePatterns::compile() {
  return std::ranges::all_of(groups_,
                             [](Group& group) { return group.positions.empty() || group.set.Compile(); });
}

std::vector<std::size_t> NamePatterns::matches(const KernelName& name) const {
  std::vector<std::size_t> positions;
  const auto search = [&](NamePart part, std::string_view text) {
    const Group& group = groups_[static_cast<std::size_t>(part)];
    std::vector<int> found;
    if (!group.positions.empty()) group.set.Match(text, &found);
    for (const int index : found) positions.push_back(group.positions[index]);
  };
  search(NamePart::function, name.function);
  search(NamePart::full, name.full);
  std::ranges::sort(positions);
  return positions;
}

}  // namespace kprof
