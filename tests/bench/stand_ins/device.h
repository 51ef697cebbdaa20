#pragma once

// A GPU made of host memory. Its clock counts made-up costs, so the times that tests see are exact.

#include <cstdio>
#include <functional>

#include "core/error.h"
#include "gen/ir/type.h"

namespace kprof::stand_in {

inline void require(bool holds, std::string_view rule) {
  if (!holds) throw Error("{}", rule);
}

/// The status of a call: 0, or `failure` if it breaks a rule, which is then printed.
template <typename Status, typename Call>
Status status_of(Status failure, const Call& call) try {
  call();
  return Status{};
} catch (const std::exception& error) {
  std::fprintf(stderr, "the stand-in refuses: %s\n", error.what());
  return failure;
}

/// The work runs when the stream is next waited for, or goes into the graph that is being captured.
void enqueue(const void* stream, float milliseconds, std::function<void()> work);

/// Throws Error unless this process has a current context, and no capture is under way.
void require_idle_context();

/// Throws Error unless the bytes lie in one live allocation.
void require_on_device(const void* start, std::size_t bytes);

double read(const void* tensor, gen::Type type, std::int64_t place);
void write(void* tensor, gen::Type type, std::int64_t place, double value);

/// What the stand-in for NVRTC makes of a kernel.
struct Compiled {
  void (*run)(void* machine, void* const* arguments);
  int most_threads;
  int pointers;
  int numbers;  ///< After the pointers, and of their size.
  int maps;
  int cluster;
};

}  // namespace kprof::stand_in
