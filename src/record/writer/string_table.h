#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "core/sqlite.h"
#include "core/string_pool.h"

namespace kprof::record {

using RowId = std::optional<std::int64_t>;

/// Writes raw_strings. Some arguments differ at every step, so to keep memory flat it forgets now and then
/// what it has written, and writes a string again.
class StringTable {
 public:
  explicit StringTable(const Database& database)
      : insert_(database.prepare("INSERT INTO raw_strings VALUES (?, ?)")) {}

  /// Nothing for an empty string.
  RowId id_of(std::string_view text);

 private:
  Statement insert_;
  StringPool remembered_;
  std::size_t remembered_bytes_ = 0;
  std::int64_t forgotten_ = 0;
};

}  // namespace kprof::record
