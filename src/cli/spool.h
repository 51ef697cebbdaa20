#pragma once

#include <fstream>
#include <sstream>

#include "core/scratch_folder.h"

namespace kprof {

/// Holds back text that may have to be forgotten: a little in memory, and more in a temporary file.
class Spool {
 public:
  std::stringstream recent;

  void spill_if_large() {
    constexpr std::streamoff most_bytes_in_memory = 16 << 20;
    if (recent.tellp() < most_bytes_in_memory) return;
    // The folder goes at once, so that nothing is left if kprof is stopped.
    if (!file_.is_open())
      file_.open(ScratchFolder().path() / "rows", std::ios::in | std::ios::out | std::ios::trunc);
    if (!(file_ << recent.view() << std::flush))
      throw FileError("cannot keep the rows in a temporary folder (see TMPDIR)");
    recent.str("");
  }

  void copy_to(std::ostream& out) {
    if (file_.is_open()) out << file_.seekg(0).rdbuf();
    out << recent.view();
  }

 private:
  std::fstream file_;
};

}  // namespace kprof
