#include "parsers/sqlite/plain_database.h"

#include <fstream>
#include <vector>

#include "core/file.h"

namespace kprof {

PlainDatabase::PlainDatabase(const std::filesystem::path& path, InputStream& input) : path_(path) {
  if (is_sqlite(head_of(path))) return;
  path_ = folder_.emplace().path() / "trace.sqlite";
  std::ofstream copy(path_, std::ios::binary);
  std::vector<char> buffer(1 << 20);
  while (const std::size_t size = read_fully(input, buffer)) {
    if (!copy.write(buffer.data(), static_cast<std::streamsize>(size)).flush())
      throw FileError("cannot unpack it in a temporary folder (see TMPDIR): {}", last_system_error());
  }
}

}  // namespace kprof
