#include "os/files.h"

#include <array>
#include <random>

namespace kprof {
namespace {

namespace fs = std::filesystem;

constexpr int max_links = 40;  // as in Linux

[[noreturn]] void fail(int error) { throw FileError("{}", system_message(error)); }

fs::path hidden_name_beside(const fs::path& target) {
  std::random_device dice;
  return target.parent_path() / fmt::format(".kprof-{:08x}{:08x}.tmp", dice(), dice());
}

}  // namespace

std::string contents_of(const std::filesystem::path& path) try {
  const Descriptor file(path, O_RDONLY);
  std::string contents;
  std::array<char, 16 << 10> buffer{};
  while (const ssize_t count = read(file.number(), buffer.data(), buffer.size())) {
    if (count < 0 && errno != EINTR) return {};
    if (count > 0) contents.append(buffer.data(), count);
  }
  return contents;
} catch (const FileError&) {
  return {};
}

void write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) fail(errno);
    if (count > 0) bytes.remove_prefix(count);
  }
}

fs::path behind_links(const fs::path& path) {
  fs::path reached = path;
  for (int links = 0; links <= max_links; ++links) {
    std::error_code error;
    const fs::path folder = fs::canonical(reached.has_parent_path() ? reached.parent_path() : ".", error);
    if (error) fail(error.value());
    reached = folder / reached.filename();
    const fs::path next = fs::read_symlink(reached, error);
    if (error || folder.native().starts_with("/proc/")) return reached;
    reached = folder / next;
  }
  fail(ELOOP);
}

DraftFile::DraftFile(const fs::path& target, mode_t mode) : target_(behind_links(target)) {
  if (access("/proc/self/fd", X_OK) == 0)
    descriptor_ = open(target_.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
  if (descriptor_ >= 0) return;
  hidden_name_ = hidden_name_beside(target_);
  descriptor_ = open(hidden_name_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
  if (descriptor_ < 0) fail(errno);
}

DraftFile::~DraftFile() {
  close(descriptor_);
  if (!hidden_name_.empty()) unlink(hidden_name_.c_str());
}

/// A network file system may tell only now that it is full.
void DraftFile::save() const {
  if (fsync(descriptor_) != 0 && errno != EINVAL) fail(errno);
}

bool DraftFile::link_as(const fs::path& name) const {
  const fs::path own =
      hidden_name_.empty() ? fs::path(fmt::format("/proc/self/fd/{}", descriptor_)) : hidden_name_;
  return linkat(AT_FDCWD, own.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

void DraftFile::replace_target() {
  save();
  if (hidden_name_.empty()) {
    if (link_as(target_)) return;
    fs::path name = hidden_name_beside(target_);
    if (!link_as(name)) fail(errno);
    hidden_name_ = std::move(name);
  }
  if (std::rename(hidden_name_.c_str(), target_.c_str()) != 0) fail(errno);
  hidden_name_.clear();
}

bool DraftFile::become_target_if_free() {
  save();
  return link_as(target_);
}

}  // namespace kprof
