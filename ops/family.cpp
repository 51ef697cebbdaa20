#include "ops/family.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/error.h"
#include "core/text.h"

namespace kprof {

Family parse_family(std::string_view name) {
  const auto* found = std::ranges::find(family_names, to_lower(trim(name)));
  if (found == family_names.end()) {
    throw UnknownName(name, family_names, "there is no family \"{}\"; the families are {}", name,
                      fmt::join(family_names, ", "));
  }
  return static_cast<Family>(found - family_names.begin());
}

}  // namespace kprof
