#include "record/writer/output_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <optional>

#include "core/sqlite.h"
#include "os/files.h"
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

void write_schema(Database& database, const std::string& run) {
  database.execute(fmt::format("BEGIN; PRAGMA application_id = {}; PRAGMA user_version = {}; {}",
                               recording::application_id, recording::format_version, recording::schema()));
  Statement insert = database.prepare("INSERT INTO raw_properties VALUES (?, ?)");
  insert.run(recording::property::run, run);
  insert.run(recording::property::status, recording::status::incomplete);
  database.execute("COMMIT");
}

std::string empty_recording(const std::string& run) {
  Database database = Database::in_memory();
  write_schema(database, run);
  return database.image();
}

/// The slow way, for a name that is in use: processes that want it take turns. Nothing if they must ask
/// again. An empty file, such as mktemp leaves, is free.
std::optional<Claim> claim_in_turn(const fs::path& path, const OutputRequest& request) {
  const Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  flock(file.number(), LOCK_EX);
  struct stat opened{};
  struct stat named{};
  if (fstat(file.number(), &opened) != 0 || stat(path.c_str(), &named) != 0 || opened.st_ino != named.st_ino)
    return std::nullopt;  // replaced while we waited

  if (opened.st_size == 0) {
    Database database = Database::open(path, Database::Access::write, Database::Locking::none);
    write_schema(database, request.run);
    return Claim::ours;
  }
  if (belongs_to_run(path, request.run)) return Claim::taken_by_this_run;
  if (!request.force) return Claim::taken_before;
  // Not truncated, since someone may be reading it.
  if (unlink(path.c_str()) != 0) throw FileError("{}", system_message(errno));
  return std::nullopt;
}

/// The file is whole before it has a name. So no kill leaves half of one, and a full disk costs no old one.
Claim claim(const fs::path& name, const OutputRequest& request) try {
  std::error_code missing;
  if (fs::exists(name, missing) && !fs::is_regular_file(name)) throw FileError("it is not a regular file");
  const fs::path path = fs::exists(name, missing) ? fs::canonical(name) : behind_links(name);
  DraftFile draft(path);
  write_all(draft.descriptor(), empty_recording(request.run));
  while (true) {
    // SQLite would play an old journal into the new file. Beside an empty file, it removes it.
    const bool has_journal = fs::exists(path.string() + "-journal", missing);
    if (!has_journal && draft.become_target_if_free()) return Claim::ours;
    if (const std::optional<Claim> outcome = claim_in_turn(path, request)) return *outcome;
  }
} catch (const FileError& error) {
  throw FileError("cannot write {}: {}", name.string(), error.what());
}

std::string short_host_name() {
  std::array<char, 256> buffer{};
  gethostname(buffer.data(), buffer.size() - 1);
  const std::string name = buffer.data();
  return name.substr(0, name.find_first_of("./"));
}

/// The file `own` is ours already.
fs::path claim_name(const OutputRequest& request, int pid, const fs::path& own) {
  fs::path preferred = preferred_name(request.path, request.rank);
  const Claim first = request.is_provisional ? Claim::taken_by_this_run : claim(preferred, request);
  if (first == Claim::ours) return preferred;

  const std::string tag = fmt::format("{}-{}", short_host_name(), pid);
  fs::path path = tagged(preferred, tag);
  // Pids repeat, across exec and from one container to the next.
  for (int number = 2; path != own && claim(path, {.run = request.run}) != Claim::ours; ++number)
    path = tagged(preferred, fmt::format("{}-{}", tag, number));
  if (first == Claim::taken_before) {
    warn(fmt::format("{} exists, so the recording goes to {}; --force or KPROF_FORCE=1 would overwrite it",
                     preferred.string(), path.filename().string()));
  }
  return path;
}

}  // namespace

fs::path create_recording(const OutputRequest& request, int pid) { return claim_name(request, pid, {}); }

fs::path rename_recording(const fs::path& path, const OutputRequest& request, int pid) try {
  // A link is where the user wants the file to be.
  if (fs::is_symlink(path)) return path;
  fs::path renamed = claim_name(request, pid, path);
  std::error_code error;
  fs::rename(path, fs::canonical(renamed), error);
  if (!error) return renamed;
  fs::remove(fs::canonical(renamed));
  return path;
} catch (const std::exception& error) {
  warn(fmt::format("{}; the recording stays in {}", error.what(), path.string()));
  return path;
}

}  // namespace kprof::record
