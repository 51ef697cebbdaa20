#pragma once

#include <cstddef>

#include "core/error.h"

// Takes libcsv's place in a build that lacks it, so that CSV files are refused and all else works.

struct csv_parser {};

inline constexpr int CSV_REPALL_NL = 0;

inline void csv_init(csv_parser*, int) {
  throw kprof::FileError(
      "it is a CSV file, and this kprof was built without libcsv; install libcsv and build again, or use the "
      "release wheel");
}

inline void csv_set_delim(csv_parser*, char) {}
inline void csv_set_blk_size(csv_parser*, std::size_t) {}
inline std::size_t csv_parse(csv_parser*, auto...) { return 0; }
inline void csv_free(csv_parser*) {}
