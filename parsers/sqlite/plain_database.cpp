#include "parsers/sqlite/plain_database.h"

#include "core/file.h"

namespace kprof {

PlainDatabase::PlainDatabase(const std::filesystem::path& path, InputStream& input) : path_(path) {
  if (is_sqlite(head_of(path))) return;
  path_ = folder_.emplace().path() / "trace.sqlite";
  save_as(input, path_);
}

bool PlainDatabase::is_cut_short() const {
  constexpr std::size_t page_size_offset = 16;
  const std::string head = head_of(path_);
  if (head.size() < page_size_offset + 2) return true;
  // Big-endian, with 1 for 65,536.
  const auto byte = [&](std::size_t i) {
    return std::size_t{static_cast<unsigned char>(head[page_size_offset + i])};
  };
  const std::size_t page_size = byte(0) << 8 | byte(1) << 16;
  return page_size > 0 && std::filesystem::file_size(path_) % page_size != 0;
}

}  // namespace kprof
