#pragma once

#include <cstddef>
#include <cstdint>

namespace kprof::record {

/// What becomes of work that begins now. The Python hooks know these numbers.
enum class Intake : std::uint8_t { paused = 0, recording = 1, over = 2 };

/// What libkprof.so does for the shim. The two may be built by different compilers, so only C types cross.
struct ShimHost {
  Intake (*intake)();
  /// These return an id for their end, or zero. op_encoding.h has the layout of an op.
  std::uint64_t (*begin_op)(const char* op, std::size_t size, std::int64_t sequence);
  std::uint64_t (*begin_label)(const char* text);
  void (*end_op)(std::uint64_t id);
  void (*end_label)(std::uint64_t id);
  void (*backward_ran)();
  /// The "file:line" that this thread is at, or null. The function is null unless source lines are wanted.
  const char* (*source_line)();
};

}  // namespace kprof::record

/// The shim's only export. `host` must outlive the process's last op.
extern "C" [[gnu::visibility("default")]] void kprof_shim_attach(const kprof::record::ShimHost* host);
