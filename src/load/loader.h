#pragma once

#include <functional>
#include <vector>

#include "aggregate/digest.h"
#include "load/in_parallel.h"
#include "load/sources.h"

namespace kprof {

/// Turns a command's files into digests or sources. It reads several at once, but its results are those of
/// reading one after another. A file that cannot be read is a warning, unless no file can: then it throws
/// FileError. Copies, and files of an earlier run, are left out. It prints nothing.
struct Loader {
  Knowledge knowledge;
  ReadLimits limits;
  /// Hears each warning once, with its cause whole, since that may be a command to run.
  std::function<void(const Warning&)> warn = [](const Warning&) {};
  /// Of the bytes or rows of an only file, and otherwise of the files.
  ReadProgress progress;
  /// The warnings so far, without folders, for outputs.
  std::vector<Warning> warnings;

  /// A file may be a stored summary.
  Digest digest(const std::vector<Input>& files, const Needs& needs);

  /// Hands over each source in order, with calls numbered through all. Which files to leave out is known only
  /// at the end: if there are any, it calls `forget` and hands over the others again. An only file is never
  /// left out. The filter only tells which steps may be skipped.
  void each_source(const std::vector<Input>& files, const Filter& filter,
                   const std::function<void(const Source&)>& use, const std::function<void()>& forget);

  /// For the exports, which take one file.
  void feed(const Input& file, const Filter& filter, const SourceSink& sink) const;
};

}  // namespace kprof
