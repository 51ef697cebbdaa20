#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "ops/op_table.h"

namespace kprof {

/// Every op that has a description: those of the tables, and those of cost files.
class OpCatalog {
 public:
  /// Starts with the built-in cost file.
  OpCatalog();

  /// Adds the ops of a cost file, in place of any with the same names. Throws FileError, naming `source` and
  /// the line.
  void add(std::string_view text, std::string_view source);

  /// Null for an unknown op.
  const OpSpec* find(std::string_view op) const;

 private:
  std::map<std::string, std::shared_ptr<const OpSpec>> from_files_;  // by base name, in lower case
};

}  // namespace kprof
