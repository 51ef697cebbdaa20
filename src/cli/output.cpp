#include "cli/output.h"

#include <CLI/App.hpp>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <iostream>

#include "core/error.h"
#include "core/file.h"
#include "load/file_kinds.h"
#include "os/files.h"

namespace kprof {
namespace {

namespace fs = std::filesystem;
using Print = std::function<void(std::ostream&)>;

/// A stream forgets why a write failed, and may not even notice. This remembers.
class DescriptorBuffer : public std::streambuf {
 public:
  explicit DescriptorBuffer(int descriptor) : descriptor_(descriptor) { setp(bytes_.begin(), bytes_.end()); }

  /// Throws FileError if any write has failed.
  void finish() {
    if (DescriptorBuffer::sync() != 0) throw FileError("{}", fault_);
  }

 private:
  int sync() override {
    try {
      if (fault_.empty()) write_all(descriptor_, {pbase(), pptr()});
    } catch (const FileError& error) {
      fault_ = error.what();
    }
    setp(bytes_.begin(), bytes_.end());
    return fault_.empty() ? 0 : -1;
  }

  int_type overflow(int_type next) override {
    if (sync() != 0) return traits_type::eof();
    return next == traits_type::eof() ? 0 : sputc(traits_type::to_char_type(next));
  }

  int descriptor_;
  std::array<char, 64 << 10> bytes_{};
  std::string fault_;
};

/// Names the output in the errors of `action`.
auto blaming(const fs::path& path, auto action) try { return action(); } catch (const FileError& error) {
  throw FileError("{}: cannot write it: {}", path.empty() ? "standard output" : path.string(), error.what());
}

/// The errors of `print` itself pass as they are.
void print_to(int descriptor, const fs::path& path, const Print& print) {
  DescriptorBuffer buffer(descriptor);
  std::ostream out(&buffer);
  print(out);
  blaming(path, [&] { buffer.finish(); });
}

/// Such as /dev/null, a pipe, or the file behind /dev/stdout, which a rename would destroy.
bool is_stream(const fs::path& path) {
  std::error_code missing;
  return fs::is_other(path, missing) || behind_links(path).native().starts_with("/proc/");
}

/// SQLite keeps part of a database in files beside it.
bool is_part_of(const fs::path& output, const fs::path& input) {
  std::error_code missing;
  if (input == "-") return fs::equivalent(output, "/dev/stdin", missing);
  const std::string real = fs::canonical(input, missing);
  return !missing && std::ranges::any_of(std::array{"", "-journal", "-wal"}, [&](const char* suffix) {
    return fs::equivalent(output, real + suffix, missing);
  });
}

void check_writable(const fs::path& path) {
  std::error_code missing;
  if (fs::is_directory(path, missing)) throw FileError("it is a folder");
  if (is_stream(path)) return;
  const fs::path target = behind_links(path);
  if (access(target.parent_path().c_str(), W_OK) != 0 ||
      (access(target.c_str(), W_OK) != 0 && errno != ENOENT))
    throw FileError("{}", last_system_error());
}

/// A report can hold secrets, so it stays as private as the file that it replaces.
void inherit_access(const fs::path& path, int draft) {
  struct stat old{};
  if (stat(path.c_str(), &old) != 0) return;
  const bool keeps_group = fchown(draft, -1, old.st_gid) == 0;
  fchmod(draft, old.st_mode & (keeps_group ? 0777 : 0707));
}

}  // namespace

Output::Output(const fs::path& path, bool force, const std::vector<fs::path>& inputs,
               const std::vector<fs::path>& settings)
    : path_(path == "-" ? "" : path), force_(force) {
  if (!is_file()) return;
  for (const std::vector<fs::path>* files : {&inputs, &settings}) {
    if (std::ranges::any_of(*files, [&](const fs::path& file) { return is_part_of(path_, file); }))
      throw UsageError("-o {} would overwrite an input", path_.string());
  }
  blaming(path_, [&] { check_writable(path_); });
  spare_trace();
}

void Output::spare_trace() const {
  if (force_ || blaming(path_, [&] { return is_stream(path_); }) || kind_of_file(path_) != FileKind::trace)
    return;
  throw UsageError(
      "-o {} would overwrite a recording, a trace or other data; name another file, or add --force",
      path_.string());
}

void Output::write(const Print& print) const {
  if (!is_file()) {
    std::cout.flush();
    print_to(STDOUT_FILENO, path_, print);
  } else if (blaming(path_, [&] { return is_stream(path_); })) {
    const Descriptor stream =
        blaming(path_, [&] { return Descriptor(open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC)); });
    print_to(stream.number(), path_, print);
  } else {
    DraftFile draft = blaming(path_, [&] { return DraftFile(path_); });
    inherit_access(path_, draft.descriptor());
    print_to(draft.descriptor(), path_, print);
    spare_trace();  // one may have come meanwhile
    blaming(path_, [&] { draft.replace_target(); });
  }
}

void Output::write_database(const Print& print) const {
  write(print);
  std::error_code missing;
  const std::string real = is_file() ? fs::canonical(path_, missing) : fs::path();
  if (real.empty()) return;
  for (const char* suffix : {"-journal", "-wal", "-shm"}) fs::remove(real + suffix, missing);
}

}  // namespace kprof
