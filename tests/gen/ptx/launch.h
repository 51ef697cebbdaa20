#pragma once

#include "tests/gen/ptx/machine.h"

namespace kprof::ptx {

/// The bytes of one parameter.
using Argument = std::vector<std::byte>;

Argument argument_of(const auto& value) {
  const auto bytes = std::as_bytes(std::span(&value, 1));
  return {bytes.begin(), bytes.end()};
}

struct Launch {
  std::string kernel;
  int blocks = 1;
  int threads = warp_size;
  int shared_bytes = 0;
  std::vector<Argument> arguments;
  std::vector<Region> regions;
  int cluster = 1;
  std::int64_t most_steps =
      5'000'000;  ///< Instructions of warps in one cluster. More count as an endless loop.
};

/// Runs the clusters in order. Throws Error at an unknown instruction, a wrong access or a deadlock.
void run(const Module& module, const Launch& launch);

}  // namespace kprof::ptx
