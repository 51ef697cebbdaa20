#pragma once

#include "gen/emulator/machine.h"
#include "gen/emulator/memory.h"

// What the matrix instructions do, for a whole warp. Layouts are those of the PTX manual. Sums round to the
// nearest, where tensor cores truncate.

namespace kprof::gen {

struct LdmatrixLane {
  Machine::Word* fragment;
  Machine::Word offset;
};
void ldmatrix(SharedMemory& shared, const Threads::Brought& lanes, bool transposes);

struct StmatrixLane {
  const Machine::Word* fragment;
  Machine::Word offset;
};
void stmatrix(SharedMemory& shared, const Threads::Brought& lanes);

struct MmaLane {
  void* sums;
  const Machine::Word* a;
  std::array<Machine::Word, 2> b;
};
void mma(MatrixType type, const Threads::Brought& lanes);

/// One warp's 16 rows of a wgmma.
struct WarpWgmma {
  WgmmaForm form;
  Threads::Brought sums;
  Machine::Wide a, b;
  bool adds;
  int first_row;
};
void wgmma(SharedMemory& shared, const WarpWgmma& instruction);

}  // namespace kprof::gen
