#include "record/writer/output_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "core/sqlite.h"
#include "os/descriptor.h"
#include "record/common/file_names.h"
#include "record/common/messages.h"
#include "trace/recording_schema.h"

namespace kprof::record {
namespace {

namespace fs = std::filesystem;

enum class Claim : std::uint8_t { ours, taken_by_this_run, taken_before };

bool belongs_to_run(const fs::path& path, const std::string& run) try {
  const Database database = Database::open_read_only(path);
  Statement query = database.prepare("SELECT value FROM raw_properties WHERE name = ?");
  query.bind(recording::property::run);
  return query.step() && query.bytes(0) == run;
} catch (const FileError&) {
  return false;
}

void write_schema(const fs::path& path, const std::string& run) {
  Database database = Database::open(path, Database::Access::write, Database::Locking::none);
  database.execute(fmt::format("BEGIN; PRAGMA application_id = {}; PRAGMA user_version = {}; {}",
                               recording::application_id, recording::format_version, recording::schema()));
  Statement insert = database.prepare("INSERT INTO raw_properties VALUES (?, ?)");
  insert.run(recording::property::run, run);
  insert.run(recording::property::status, recording::status::incomplete);
  database.execute("COMMIT");
}

/// Processes that want the same name take turns. An empty file, such as mktemp leaves, is free.
Claim claim(const fs::path& path, const OutputRequest& request) {
  std::error_code missing;
  if (fs::exists(path, missing) && !fs::is_regular_file(path))
    throw FileError("cannot write {}: it is not a regular file", path.string());
  const Descriptor file(path, O_RDWR | O_CREAT);
  flock(file.number(), LOCK_EX);
  struct stat opened{};
  struct stat named{};
  if (fstat(file.number(), &opened) != 0 || stat(path.c_str(), &named) != 0 || opened.st_ino != named.st_ino)
    return claim(path, request);  // replaced while we waited

  if (opened.st_size > 0) {
    if (belongs_to_run(path, request.run)) return Claim::taken_by_this_run;
    if (!request.force) return Claim::taken_before;
    fs::remove(fs::canonical(path));  // not truncated, since someone may be reading it
    return claim(path, request);
  }
  try {
    write_schema(path, request.run);
  } catch (const FileError& error) {
    fs::remove(path, missing);
    throw FileError("cannot write {}: {}", path.string(), error.what());
  }
  return Claim::ours;
}

std::string short_host_name() {
  std::array<char, 256> buffer{};
  gethostname(buffer.data(), buffer.size() - 1);
  const std::string name = buffer.data();
  return name.substr(0, name.find_first_of("./"));
}

}  // namespace

fs::path create_recording(const OutputRequest& request, int pid) {
  fs::path preferred = preferred_name(request.path);
  const Claim first = claim(preferred, request);
  if (first == Claim::ours) return preferred;

  const std::string tag = fmt::format("{}-{}", short_host_name(), pid);
  fs::path path = tagged(preferred, tag);
  // Pids repeat, across exec and from one container to the next.
  for (int number = 2; claim(path, {.run = request.run}) != Claim::ours; ++number)
    path = tagged(preferred, fmt::format("{}-{}", tag, number));
  if (first == Claim::taken_before) {
    warn(fmt::format("{} exists, so the recording goes to {}; --force or KPROF_FORCE=1 would overwrite it",
                     preferred.string(), path.filename().string()));
  }
  return path;
}

}  // namespace kprof::record
