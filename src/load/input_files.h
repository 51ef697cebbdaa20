#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

namespace kprof {

struct InputArchive;

/// A file that a command reads.
struct Input {
  std::filesystem::path path;
  std::string name;                ///< For outputs, which have no absolute paths.
  std::size_t argument = 0;        ///< Which of the command's paths led to it.
  std::filesystem::path captures;  ///< The folder of graph captures that goes with it, if there is one.
  /// For messages. A member's path is temporary, so it is shown as if its archive were a folder.
  std::filesystem::path shown = path;
  std::shared_ptr<const InputArchive> archive;  ///< The one that it is a member of.
  std::string fault;                            ///< Why it is not read, where listing it shows that.
};

/// The files in and below a folder, in order, but for hidden ones and captures. Throws FileError.
std::vector<std::filesystem::path> files_below(const std::filesystem::path& folder);

/// The files that the paths name: a folder stands for the files in and below it, with rank2 before rank10. A
/// file that is named twice is listed once. In a folder these are passed over: hidden files, kprof's results,
/// its exports of traces that are there too, and an earlier version of the command's `output`. An archive
/// stands for the folder that it holds. Of a vendor's report and the export beside it, one is listed.
/// The files that only go with a rocprofv3 trace in the list are not.
std::vector<Input> list_files(const std::vector<std::string>& paths,
                              const std::filesystem::path& output = {});

/// As the user has them: a member is in its archive.
std::vector<std::filesystem::path> paths_of(const std::vector<Input>& files);

/// Names the files of two lists anew, so that no name is in both.
void name_apart(std::vector<Input>& some, std::vector<Input>& others);

/// The name that error messages use.
std::string name_of_input(const std::filesystem::path& file);

}  // namespace kprof
