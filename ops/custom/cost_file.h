#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ops/op_table.h"

namespace kprof {

struct DescribedOps {
  std::vector<std::string> names;
  std::shared_ptr<const OpSpec> spec;
};

/// Reads the format of docs/counting.md. Throws FileError, naming `source` and the line.
std::vector<DescribedOps> parse_cost_file(std::string_view text, std::string_view source);

}  // namespace kprof
