#include "record/writer/string_table.h"

#include "core/text.h"

namespace kprof::record {
namespace {

constexpr std::size_t max_remembered_bytes = 4 << 20;
constexpr std::size_t bytes_per_entry = 96;

}  // namespace

RowId StringTable::id_of(std::string_view text) {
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

}  // namespace kprof::record
