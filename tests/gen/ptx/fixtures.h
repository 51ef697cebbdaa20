#pragma once

#include "tests/gen/cases.h"
#include "tests/gen/ptx/tensor_map.h"

namespace kprof::gen {

/// A kernel that Triton compiled to triton/NAME.ptx, and the op that it computes.
struct Fixture : Case {
  struct Map {
    int buffer;
    ptx::TensorMap map;
  };
  int blocks = 1;
  std::vector<Map> maps;

  ptx::Module module() const;
};

std::vector<Fixture> triton_fixtures();

/// How the module differs from kprof's reference for the fixture's op. Empty if it does not.
std::string mistake_of(const Fixture& fixture, const ptx::Module& module);

}  // namespace kprof::gen
