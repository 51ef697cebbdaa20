#include "parsers/input/unpacked_archive.h"

#include <archive_entry.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <vector>

#include "core/file.h"
#include "core/text.h"
#include "os/files.h"
#include "parsers/input/archive_reader.h"
#include "parsers/input/input_stream.h"
#include "parsers/record_limits.h"

namespace kprof {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;

constexpr std::size_t max_members = 50'000;  // with the folders that their names imply
constexpr std::ptrdiff_t max_folder_depth = 64;
constexpr int max_archive_depth = 3;

/// A member's name as a path that stays below any folder.
fs::path confined(const char* name) {
  fs::path path;
  for (const std::string_view part : split(name ? name : "", '/')) {
    if (part != ".") path /= part == ".." ? "__" : part;
  }
  return path;
}

bool is_macos_litter(const fs::path& name) {
  return std::ranges::any_of(name, [](const fs::path& part) {
    return part == "__MACOSX" || part == ".DS_Store" || part.native().starts_with("._");
  });
}

[[noreturn]] void fail_to_write(std::string_view reason) {
  throw FileError("cannot unpack it in a temporary folder (see TMPDIR): {}", reason);
}

/// A name that is taken or too long costs only its member.
void fail_unless_the_name_is_at_fault() {
  constexpr std::array faults_of_names{EEXIST, EISDIR, ENOTDIR, ENAMETOOLONG};
  if (std::ranges::count(faults_of_names, errno) == 0) fail_to_write(last_system_error());
}

fs::path innermost_common_folder(const fs::path& folder) {
  fs::directory_iterator entries(folder);
  if (entries == fs::directory_iterator() || !entries->is_directory()) return folder;
  const fs::path first = entries->path();
  return ++entries == fs::directory_iterator() ? innermost_common_folder(first) : folder;
}

class Unpacker {
 public:
  Unpacker(const fs::path& root, UnpackedArchive::Usage& usage, bool is_outermost)
      : root_(root), usage_(usage), is_outermost_(is_outermost) {}

  Diagnostics unpack(const fs::path& path) && {
    if (archive_format(head_of(path)) == ArchiveFormat::zip) {
      ArchiveReader reader(path);
      is_seeking_ = true;
      unpack_members(reader);
    } else {
      InputStream input = open_unpacked(path, [&](const AmountRead& read) { count_packed(read.done); });
      ArchiveReader reader(input, ArchiveReader::Kind::tar_or_zip);
      unpack_members(reader);
      while (input.read(buffer_) > 0) {
      }  // the checksum is at the end
      if (input.fault() == fails_to_decode) diagnostics_.note(Anomaly::damaged_compression);
      if (input.fault() == ends_early && !is_cut()) diagnostics_.note(Anomaly::cut_short, ends_early);
    }
    note_lost_links();
    return std::move(diagnostics_);
  }

 private:
  void unpack_members(ArchiveReader& reader) {
    using enum ArchiveReader::Step;
    for (ArchiveReader::Step step{}; (step = reader.next()) != end;) {
      if (step == broken) return diagnostics_.note(Anomaly::cut_short, where_it_ends());
      if (step == member) {
        unpack_member(reader);
      } else if (diagnostics_.count(Anomaly::damaged_text) == 0) {
        diagnostics_.note(Anomaly::damaged_text, where_it_ends());
      }
    }
  }

  void unpack_member(ArchiveReader& reader) {
    archive_entry* member = reader.member();
    count_member();
    if (archive_entry_is_encrypted(member) != 0)
      throw FileError("it is encrypted; unpack it first, with its password");
    name_ = confined(archive_entry_pathname(member));
    if (name_.empty()) name_ = fmt::format("member{}", usage_.members);
    is_whole_ = true;
    if (is_macos_litter(name_)) return;
    if (std::distance(name_.begin(), name_.end()) > max_folder_depth)
      throw FileError("its folders are nested deeper than the limit of {} levels", max_folder_depth);
    if (const char* original = archive_entry_hardlink(member)) return link_to(confined(original));
    if (const char* target = archive_entry_symlink(member)) return links_.push_back({name_, target});
    if (archive_entry_filetype(member) == AE_IFREG) write_file(reader);
  }

  /// Makes the member's folders, and removes an earlier member of its name, as tar does.
  fs::path make_room() {
    fs::path path = root_;
    for (const fs::path& part : name_.parent_path()) {
      path /= part;
      if (mkdir(path.c_str(), S_IRWXU) == 0) {
        count_member();
      } else {
        fail_unless_the_name_is_at_fault();
      }
    }
    path /= name_.filename();
    unlink(path.c_str());
    return path;
  }

  void link_to(const fs::path& original) {
    if (original == name_) return;
    if (link((root_ / original).c_str(), make_room().c_str()) != 0) leave_out(last_system_error());
  }

  void write_file(ArchiveReader& reader) {
    const fs::path path = make_room();
    const int number = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (number < 0) {
      fail_unless_the_name_is_at_fault();
      return leave_out(last_system_error());
    }
    const Descriptor file(number);
    std::int64_t count = 0;
    while ((count = reader.read(buffer_)) > 0) {
      if (is_seeking_) count_packed(reader.bytes_consumed());
      check_expansion(usage_.packed_bytes, usage_.unpacked_bytes += count);
      write_block(file, count);
    }
    is_whole_ = count == 0;
    if (!is_whole_ && !reader.is_broken())
      diagnostics_.note(Anomaly::damaged_compression, fmt::format("{}: {}", file_name(), reader.fault()));
    // Times tell whether an export is older than its report.
    const timespec modified{archive_entry_mtime(reader.member()), 0};
    futimens(file.number(), std::array{modified, modified}.data());
  }

  void write_block(const Descriptor& file, std::size_t size) const try {
    write_all(file.number(), {buffer_.data(), size});
  } catch (const FileError& error) {
    fail_to_write(error.what());
  }

  /// A link to another member loses nothing, as that is read under its own name.
  void note_lost_links() {
    for (const auto& [name, target] : links_) {
      const fs::path place = (name.parent_path() / target).lexically_normal();
      std::error_code missing;
      name_ = name;
      if (target.is_absolute() || !fs::exists(root_ / confined(place.c_str()), missing))
        leave_out("it is a link to something outside the archive");
    }
  }

  void leave_out(std::string_view reason) {
    diagnostics_.note(Anomaly::skipped_file, fmt::format("its member {}: {}", file_name(), reason));
  }

  void count_member() {
    if (++usage_.members > max_members)
      throw FileError("it has more than the limit of {} members; unpack it first", max_members);
  }

  void count_packed(std::uint64_t bytes) {
    if (is_outermost_) usage_.packed_bytes = std::max(usage_.packed_bytes, bytes);
  }

  bool is_cut() const { return diagnostics_.count(Anomaly::cut_short) > 0; }

  /// The folders in a member's name may be somebody's home.
  std::string file_name() const { return name_.filename(); }

  std::string where_it_ends() const {
    if (name_.empty()) return "the archive breaks off before its first member";
    return fmt::format("the archive breaks off {} {}", is_whole_ ? "after" : "in", file_name());
  }

  struct Link {
    fs::path name;
    fs::path target;
  };

  const fs::path& root_;
  UnpackedArchive::Usage& usage_;
  bool is_outermost_;
  bool is_seeking_ = false;
  fs::path name_;  // of the latest member
  bool is_whole_ = true;
  std::vector<Link> links_;
  std::vector<char> buffer_ = std::vector<char>(64 << 10);
  Diagnostics diagnostics_;
};

}  // namespace

std::optional<ArchiveFormat> archive_format(std::string_view head) {
  constexpr std::size_t tar_magic_offset = 257;
  if (head.starts_with("PK\3\4") || head.starts_with("PK\5\6")) return ArchiveFormat::zip;
  if (head.size() > tar_magic_offset && head.substr(tar_magic_offset).starts_with("ustar") &&
      contains(head.substr(0, tar_magic_offset), "\0"sv))
    return ArchiveFormat::tar;
  return std::nullopt;
}

UnpackedArchive::UnpackedArchive(const fs::path& path, const UnpackedArchive* outer)
    : depth_(outer ? outer->depth_ + 1 : 1), usage_(outer ? outer->usage_ : std::make_shared<Usage>()) {
  if (depth_ > max_archive_depth)
    throw FileError("archives lie within each other deeper than the limit of {} levels", max_archive_depth);
  diagnostics_ = Unpacker(root_.path(), *usage_, !outer).unpack(path);
  top_ = innermost_common_folder(root_.path());
}

}  // namespace kprof
