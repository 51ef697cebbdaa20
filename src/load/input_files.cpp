#include "load/input_files.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <set>

#include "core/error.h"
#include "core/file.h"
#include "core/lists.h"
#include "core/short_paths.h"
#include "core/text.h"
#include "export/database.h"
#include "export/summary_file.h"
#include "load/captures.h"
#include "load/file_kinds.h"
#include "load/input_archives.h"
#include "parsers/input/input_stream.h"
#include "parsers/ncu/reader.h"
#include "parsers/rocm/run_files.h"
#include "parsers/sqlite/recording.h"
#include "parsers/vendor_reports.h"

namespace kprof {
namespace {

namespace fs = std::filesystem;

bool is_closed_folder(const fs::directory_entry& entry) {
  return entry.is_directory() && access(entry.path().c_str(), R_OK | X_OK) != 0;
}

/// Captures are in a folder, or in an archive that is named after one.
constexpr std::array capture_suffixes{"", ".zip", ".tar", ".tar.gz", ".tgz", ".tar.xz", ".tar.zst"};

bool is_named_for_captures(std::string_view name) {
  return consume_prefix(name, capture_folder_name) && std::ranges::count(capture_suffixes, name) > 0;
}

bool is_passed_over(const fs::directory_entry& entry) {
  const std::string name = entry.path().filename();
  return name.starts_with('.') || is_named_for_captures(name);
}

bool holds_captures(const fs::path& path) {
  std::error_code missing;
  const std::string name = (path / "").parent_path().filename();
  return is_named_for_captures(name) &&
         (name == capture_folder_name ? fs::is_directory(path, missing) : fs::is_regular_file(path, missing));
}

/// Beside the file, or else in the nearest folder above it that is within the command's `path`.
fs::path captures_near(const fs::path& file, const fs::path& path) {
  for (fs::path folder = file.parent_path(); file != "-"; folder = folder.parent_path()) {
    for (const char* suffix : capture_suffixes) {
      if (fs::path captures = (folder / capture_folder_name).concat(suffix); holds_captures(captures))
        return captures;
    }
    if (folder.native().size() <= path.native().size()) break;
  }
  return {};
}

/// The names of the files that a database or a summary was made from. Reading a damaged one will tell why.
std::vector<std::string> originals_of(const fs::path& file, FileKind kind) try {
  if (kind == FileKind::database) return {file_exported_to(file)};
  return transformed(read_summary_file(file).files, &Digest::File::name);
} catch (const FileError&) {
  return {};
}

/// Can `name`, which was relative to some folder, have stood for this file?
bool can_name(const fs::path& name, const fs::path& file) {
  std::string ending;
  for (const fs::path& part : name.lexically_normal().relative_path())
    ending = part == ".." ? "" : fmt::format("{}/{}", ending, part.string());
  return !ending.empty() && fs::absolute(file).lexically_normal().native().ends_with(ending);
}

/// Tells a folder's inputs from what kprof has written there.
class Folder {
 public:
  Folder(const fs::path& path, const fs::path& output) : output_(output), files_(files_below(path)) {
    for (const fs::path& file : files_) {
      const FileKind kind = kinds_[file] = kind_of_file(file);
      has_trace_ |= kind == FileKind::trace;
      if (kind == FileKind::trace || kind == FileKind::database) by_name_.emplace(file.filename(), file);
    }
    inputs = filtered(files_, [&](const fs::path& file) { return is_input(file); });
    if (inputs.empty())
      throw FileError("{}: the folder holds only kprof's results, and no trace", path.string());
  }

  std::vector<fs::path> inputs;

 private:
  bool is_input(const fs::path& file) const {
    std::error_code missing;
    const bool is_output =
        fs::equivalent(file, output_, missing) || fs::equivalent(file, "/dev/stdout", missing);
    switch (kinds_.at(file)) {
      case FileKind::trace: return true;
      case FileKind::result: return false;
      case FileKind::other: return !is_output;
      case FileKind::database:
      case FileKind::summary: break;
    }
    return !(is_output && (has_trace_ || merges_other_summaries(file))) && !has_its_original(file);
  }

  bool has_its_original(const fs::path& file) const {
    if (by_name_.empty()) return false;
    for (const fs::path name : originals_of(file, kinds_.at(file))) {
      for (auto [same, end] = by_name_.equal_range(name.filename()); same != end; ++same) {
        if (same->second != file && can_name(name, same->second)) return true;
      }
    }
    return false;
  }

  /// One of its parts is in a smaller summary, or it repeats the only other one.
  bool merges_other_summaries(const fs::path& file) const {
    const std::vector<std::string> parts = originals_of(file, kinds_.at(file));
    return std::ranges::any_of(files_, [&](const fs::path& other) {
      if (other == file || kinds_.at(other) != FileKind::summary) return false;
      const std::vector<std::string> theirs = originals_of(other, FileKind::summary);
      return (theirs.size() < parts.size() || (files_.size() == 2 && theirs == parts)) &&
             std::ranges::find_first_of(parts, theirs) != parts.end();
    });
  }

  const fs::path& output_;
  std::vector<fs::path> files_;
  std::map<fs::path, FileKind> kinds_;
  std::multimap<fs::path, fs::path> by_name_;  // those that can have been exported
  bool has_trace_ = false;
};

/// Throws FileError, without the archive's name.
std::vector<fs::path> inputs_in(const UnpackedArchive& archive) try {
  return Folder(archive.folder(), {}).inputs;
} catch (const FileError&) {
  std::string causes;
  for (const Warning& warning : archive.diagnostics().warnings("")) causes += "; " + warning.message;
  throw FileError("the archive holds no trace{}", causes);
}

/// The members of an archive, or else the file itself. A zip archive in a folder must be called one, since
/// PyTorch's checkpoints are zip archives too.
std::vector<Input> unpacked(Input file, bool was_named) {
  const std::optional<ArchiveFormat> format = archive_format_of(file.path);
  if (!format) return {file};
  try {
    if (format == ArchiveFormat::zip && !was_named && to_lower(file.path.extension().native()) != ".zip")
      throw FileError("it is a zip archive, and not called .zip; name it to have it unpacked");
    const auto archive = std::make_shared<const InputArchive>(file);
    const fs::path& folder = archive->unpacked.folder();
    std::vector<Input> members;
    for (const fs::path& member : inputs_in(archive->unpacked)) {
      const fs::path captures = captures_near(member, folder);
      append(members, unpacked({.path = member,
                                .argument = file.argument,
                                .captures = captures.empty() ? file.captures : captures,
                                .shown = name_of_input(file.shown) / member.lexically_relative(folder),
                                .archive = archive},
                               false));
    }
    return members;
  } catch (const FileError& error) {
    file.fault = error.what();
    return {file};
  }
}

/// Of a vendor's report and its export, this is the one to leave out, or nothing. An export that is older may
/// be of an earlier run, so it is used only with a warning for the report, when that cannot be read.
fs::path spare_twin(const fs::path& file, const std::set<fs::path>& listed) try {
  const Exporter* exporter = exporter_for(file, head_of(file));
  if (!exporter) return {};
  const fs::path exported = usual_export(*exporter, file);
  if (!listed.contains(exported) || kind_of_file(exported) != FileKind::trace ||
      is_recording(head_of(exported)))
    return {};
  if (last_write_time(exported) >= last_write_time(file)) return file;
  return is_installed(*exporter) ? exported : fs::path();
} catch (const std::runtime_error&) {
  return {};  // reading it will tell why
}

void drop_exported_twins(std::vector<Input>& files) {
  std::set<fs::path> listed;
  for (const Input& file : files) listed.insert(file.path);
  std::set<fs::path> spare;
  for (const fs::path& file : listed) spare.insert(spare_twin(file, listed));
  std::erase_if(files, [&](const Input& file) { return spare.contains(file.path); });
}

/// Beside each NAME.xplane.pb, XLA's profiler writes NAME.trace.json.gz, which has the same events without
/// their HLO. JAX may copy that to perfetto_trace.json.gz.
void drop_repeats_of_xla_profiles(std::vector<Input>& files) {
  std::set<fs::path> repeats;
  for (const Input& file : files) {
    std::string_view stem = file.path.native();
    consume_suffix(stem, ".gz");
    if (!consume_suffix(stem, ".xplane.pb")) continue;
    for (const std::string_view packed : {"", ".gz"}) {
      repeats.insert(fmt::format("{}.trace.json{}", stem, packed));
      repeats.insert(file.path.parent_path() / fmt::format("perfetto_trace.json{}", packed));
    }
  }
  std::erase_if(files, [&](const Input& file) { return repeats.contains(file.path); });
}

/// The reader of rocprofv3's kernel trace finds the run's other tables by itself.
void drop_companions(std::vector<Input>& files) {
  std::set<fs::path> companions;
  for (const Input& file : files) {
    for (const fs::path& each : companions_of(file.path)) companions.insert(each.lexically_normal());
  }
  std::erase_if(files, [&](const Input& file) { return companions.contains(file.path.lexically_normal()); });
}

bool holds_counters(const Input& file) try {
  if (!fs::is_regular_file(file.path)) return false;
  return file.path.extension() == ".ncu-rep" || is_ncu_csv(open_input(file.path).head());
} catch (const std::runtime_error&) {
  return false;  // reading it will tell why
}

/// Nsight Compute needs a run of its own, so its kernels must not be added to those of a trace beside it.
void set_counters_aside(std::vector<Input>& files) {
  std::vector<Input*> counters;
  bool has_trace = false;
  for (Input& file : files) {
    if (holds_counters(file)) {
      counters.push_back(&file);
    } else {
      has_trace = has_trace || kind_of_file(file.path) == FileKind::trace;
    }
  }
  if (!has_trace) return;
  for (Input* file : counters) {
    file->fault =
        "Nsight Compute's kernels are not added to those of other traces; report the file by itself, or name "
        "it with --counters";
  }
}

void name_files(std::initializer_list<std::vector<Input>*> lists) {
  std::vector<std::string> paths;
  for (const std::vector<Input>* files : lists) {
    for (const Input& file : *files) paths.push_back(file.shown);
  }
  const ShortPaths shorten(paths);
  for (std::vector<Input>* files : lists) {
    for (Input& file : *files) file.name = shorten(name_of_input(file.shown));
  }
}

}  // namespace

std::vector<fs::path> files_below(const fs::path& folder) try {
  if (is_closed_folder(fs::directory_entry(folder))) return {folder};
  std::vector<fs::path> files;
  for (fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied), end;
       entry != end; ++entry) {
    std::error_code broken_link;  // which is listed, so that reading it tells why it is left out
    if (is_passed_over(*entry)) {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file(broken_link) || broken_link || is_closed_folder(*entry)) {
      files.push_back(entry->path());
    }
  }
  if (files.empty()) throw FileError("{}: the folder holds no files", folder.string());
  std::ranges::sort(
      files, [](const fs::path& a, const fs::path& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
  return files;
} catch (const fs::filesystem_error& error) {
  throw FileError("{}: cannot list it: {}", folder.string(), error.code().message());
}

std::vector<Input> list_files(const std::vector<std::string>& paths, const fs::path& output) {
  std::vector<Input> files;
  std::set<fs::path> seen;
  const auto named_captures =
      std::ranges::all_of(paths, holds_captures) ? paths.end() : std::ranges::find_if(paths, holds_captures);
  for (std::size_t argument = 0; argument < paths.size(); ++argument) {
    const fs::path path = paths[argument];
    std::error_code error;
    if (path != "-" && !fs::exists(fs::status(path, error)))
      throw FileError("{}: cannot open it: {}", path.string(), error.message());
    if (named_captures != paths.end() && holds_captures(path)) continue;
    for (const fs::path& file :
         fs::is_directory(path, error) ? Folder(path, output).inputs : std::vector{path}) {
      const fs::path real = fs::canonical(file, error);
      if (!seen.insert(error ? file : real).second) continue;
      fs::path captures = captures_near(file, path);
      if (captures.empty() && named_captures != paths.end()) captures = *named_captures;
      append(files, unpacked({.path = file, .argument = argument, .captures = captures}, file == path));
    }
  }
  drop_exported_twins(files);
  drop_repeats_of_xla_profiles(files);
  drop_companions(files);
  if (files.size() > 1) set_counters_aside(files);
  drop_unpacked_members(files);  // last, since the others go by what lies beside a file
  name_files({&files});
  return files;
}

std::vector<fs::path> paths_of(const std::vector<Input>& files) {
  return transformed(files, [](const Input& file) {
    const Input* outermost = &file;
    while (outermost->archive) outermost = &outermost->archive->file;
    return outermost->path;
  });
}

void name_apart(std::vector<Input>& some, std::vector<Input>& others) { name_files({&some, &others}); }

std::string name_of_input(const fs::path& file) { return file == "-" ? "standard input" : file.string(); }

}  // namespace kprof
