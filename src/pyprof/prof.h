#pragma once

#include <string>
#include <vector>

#include "analysis/analysis.h"
#include "parsers/input/byte_source.h"

namespace kprof::pyprof {

/// One kernel, with each of PyProf's columns as text. An unknown number is empty.
struct Row {
  std::string idx, seq, altseq, tid, layer, trace, dir, sub, mod, op, kernel, params, sil, tc, device, stream,
      grid, block, flops, bytes;
};

struct Profile {
  std::vector<Row> rows;
  Diagnostics diagnostics;
};

/// Reads a `.dict`. The labels are PyProf's, and the figures kprof's. Throws FileError if it has no kernel.
Profile profile(ByteSource& dict, const Knowledge& knowledge);

}  // namespace kprof::pyprof
