#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "core/sqlite.h"
#include "core/string_pool.h"
#include "core/text.h"

namespace kprof::record {

using RowId = std::optional<std::int64_t>;

/// Writes raw_strings. Some arguments differ at every step, so to keep memory flat it forgets now and then
/// what it has written, and writes a string again.
class StringTable {
 public:
  explicit StringTable(const Database& database)
      : insert_(database.prepare("INSERT INTO raw_strings VALUES (?, ?)")) {}

  /// Nothing for an empty string.
  RowId id_of(std::string_view text) {
    if (text.empty()) return std::nullopt;
    if (remembered_bytes_ > max_remembered_bytes) {
      forgotten_ += std::ssize(remembered_) - 1;
      remembered_ = {};
      remembered_bytes_ = 0;
    }
    const std::size_t known = remembered_.size();
    const std::int64_t id = forgotten_ + static_cast<std::int64_t>(remembered_.intern(text));
    if (remembered_.size() > known) {
      insert_.run(id, valid_utf8(text));
      remembered_bytes_ += text.size() + bytes_per_entry;
    }
    return id;
  }

 private:
  static constexpr std::size_t max_remembered_bytes = 4 << 20;
  static constexpr std::size_t bytes_per_entry = 96;

  Statement insert_;
  StringPool remembered_;
  std::size_t remembered_bytes_ = 0;
  std::int64_t forgotten_ = 0;
};

}  // namespace kprof::record
