#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

// Each target gives some bytes to a parser, and uses the result as the program would. It throws Error if the
// parser refuses them. Any other exception is a fault.

namespace kprof::fuzz {

void cubin(std::string_view bytes);
/// A Python literal, which may be a line of a PyProf .dict.
void literal(std::string_view text);
/// NVTX markers, one on each line.
void markers(std::string_view text);
/// Nsight Compute's CSV, which is also joined to itself as counters.
void ncu(std::string_view text);
void npy(std::string_view bytes);
/// A tensor expression. A first line such as "#! m=8,n=4" gives parameters; the others get 16.
void op(std::string_view text);
/// rocprofv3's JSON, or its CSV of kernels.
void rocprof(std::string_view text);
/// A cost, peak or rule file.
void settings(std::string_view text);
/// An allocator's snapshot, as a pickle or as JSON.
void snapshot(std::string_view bytes);
/// A tuning table, or the JSON inside a summary.
void stored(std::string_view text);
/// A PyTorch profiler trace, which may be compressed or UTF-16.
void trace(std::string_view bytes);
/// XLA's xplane.pb or its JSON trace.
void xplane(std::string_view bytes);

inline void expect(bool holds, const std::string& promise) {
  if (!holds) throw std::logic_error("a promise is broken: " + promise);
}

}  // namespace kprof::fuzz
