#include "load/input_archives.h"

#include <unistd.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/error.h"
#include "core/file.h"
#include "core/lists.h"
#include "core/short_paths.h"
#include "parsers/input/input_stream.h"

namespace kprof {
namespace {

namespace fs = std::filesystem;

/// As a shell hands it over, with `|` or `<(...)`.
bool is_open_pipe(const fs::path& file) {
  if (file == "-" || file == "/dev/stdin") return isatty(STDIN_FILENO) == 0;
  return file.parent_path() == "/dev/fd" || file.parent_path() == "/proc/self/fd";
}

bool have_same_bytes(const fs::path& a, const fs::path& b) try {
  constexpr std::size_t block_bytes = 64 << 10;
  InputFile first(a);
  InputFile second(b);
  if (first.size() != second.size()) return false;
  for (bool has_more = true; has_more;) {
    std::string ours;
    std::string theirs;
    has_more = first.read_beyond(ours, block_bytes);
    second.read_beyond(theirs, block_bytes);
    if (ours != theirs) return false;
  }
  return true;
} catch (const FileError&) {
  return false;
}

}  // namespace

InputArchive::InputArchive(Input packed)
    : file(std::move(packed)), unpacked(file.path, file.archive ? &file.archive->unpacked : nullptr) {}

std::optional<ArchiveFormat> archive_format_of(const fs::path& file) try {
  if (!is_open_pipe(file) && head_of(file).empty()) return std::nullopt;
  return archive_format(peek_unpacked(file));
} catch (const FileError&) {
  return std::nullopt;  // reading it will tell why
}

void drop_unpacked_members(std::vector<Input>& files) {
  const auto key = [](const Input& file) { return std::pair(file.argument, file.path.filename()); };
  std::multimap<std::pair<std::size_t, fs::path>, fs::path> loose;
  for (const Input& file : files) {
    if (!file.archive) loose.emplace(key(file), file.path);
  }
  std::erase_if(files, [&](const Input& file) {
    const auto [first, last] = loose.equal_range(key(file));
    return file.archive && std::any_of(first, last, [&](const auto& twin) {
             return have_same_bytes(file.path, twin.second);
           });
  });
}

std::vector<Warning> archive_warnings(std::span<const Input> files) {
  std::vector<Warning> warnings;
  std::set<const InputArchive*> seen;
  const ShortPaths shorten({});
  for (const Input& file : files) {
    for (const auto* archive = file.archive.get(); archive && seen.insert(archive).second;
         archive = archive->file.archive.get())
      append(warnings, archive->unpacked.diagnostics().warnings(shorten(name_of_input(archive->file.shown))));
  }
  return warnings;
}

}  // namespace kprof
