#include "parsers/sqlite/plain_database.h"

#include "core/file.h"

namespace kprof {

PlainDatabase::PlainDatabase(const std::filesystem::path& path, InputStream& input) : path_(path) {
  if (is_sqlite(head_of(path))) return;
  path_ = folder_.emplace().path() / "trace.sqlite";
  save_as(input, path_);
}

}  // namespace kprof
