#include "ops/catalog.h"

#include "core/text.h"
#include "ops/custom/cost_file.h"

namespace kprof {

OpCatalog::OpCatalog() {
  add(
#include "custom/serving.costs.inc"
      , "serving.costs");
}

void OpCatalog::add(std::string_view text, std::string_view source) {
  for (const auto& [names, spec] : parse_cost_file(text, source)) {
    for (const std::string& name : names) from_files_[std::string(base_name(to_lower(name)))] = spec;
  }
}

const OpSpec* OpCatalog::find(std::string_view op) const {
  const auto found = from_files_.find(to_lower(base_name(op)));
  return found == from_files_.end() ? find_op(op) : found->second.get();
}

}  // namespace kprof
