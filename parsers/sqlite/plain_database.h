#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "os/guarded_folder.h"
#include "parsers/input/input_stream.h"

namespace kprof {

inline bool is_sqlite(std::string_view head) { return head.starts_with({"SQLite format 3\0", 16}); }

/// SQLite opens only plain files, so one that is compressed or piped is copied to a temporary folder. A
/// database that is open outlives the copy's name.
class PlainDatabase {
 public:
  /// `input` is the file's, and unread. Throws FileError.
  PlainDatabase(const std::filesystem::path& path, InputStream& input);

  const std::filesystem::path& path() const { return path_; }

  /// Does it end within a page? SQLite takes the rest of that for zeros, and notices only whole pages that
  /// are missing.
  bool is_cut_short() const;

 private:
  std::optional<GuardedFolder> folder_;
  std::filesystem::path path_;
};

}  // namespace kprof
