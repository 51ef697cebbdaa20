#pragma once

/// What the driver makes a tensor map of. Rank 3 is for boxes, 4 for im2col, and 0 for a map that is not
/// used.
struct MapLayout {
  long long byte_offset;
  int element;
  unsigned rank;
  unsigned long extents[4], byte_strides[3];
  unsigned box[3], steps[4];
  int lower[2], upper[2];
};
