#pragma once

#include <cstddef>
#include <cstdint>

namespace kprof::record {

/// What libkprof.so does for the shim. The two may be built by different compilers, so only C types cross.
struct ShimHost {
  bool (*is_recording)();
  /// These return an id for `end`, or zero.
  std::uint64_t (*begin_op)(const char* marker, std::size_t size);
  std::uint64_t (*begin_label)(const char* text);
  void (*end)(std::uint64_t id);
  void (*backward_ran)();
  /// The "file:line" that this thread is at, or null. The function is null unless source lines are wanted.
  const char* (*source_line)();
};

}  // namespace kprof::record

/// The shim's only export. `host` must outlive the process's last op.
extern "C" [[gnu::visibility("default")]] void kprof_shim_attach(const kprof::record::ShimHost* host);
