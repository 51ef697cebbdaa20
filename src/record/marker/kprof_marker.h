/* Tells kprof which op a stretch of code performs, and on what, so that its kernels get FLOPs and bytes.
 * It needs only NVTX's headers, and works in C99 and C++. docs/recording.md describes the format.
 *
 *   kprof_marker marker;
 *   kprof_marker_begin(&marker, "aten::mm");
 *   kprof_marker_tensor(&marker, "f16", 2, a_shape, NULL);
 *   kprof_marker_tensor(&marker, "f16", 2, b_shape, NULL);
 *   kprof_marker_push(&marker);
 *   my_matmul<<<grid, block>>>(a, b, c);
 *   kprof_marker_pop();
 */
#ifndef KPROF_MARKER_H
#define KPROF_MARKER_H

/* NOLINTBEGIN(modernize-*, readability-identifier-naming, readability-implicit-bool-conversion): this is C */

#include <math.h>
#include <nvtx3/nvToolsExt.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#ifndef KPROF_MARKER_CAPACITY
#define KPROF_MARKER_CAPACITY 2048
#endif

/* A marker can be pushed any number of times. If its arguments do not fit, it is pushed without them. */
typedef struct kprof_marker {
  char text[KPROF_MARKER_CAPACITY];
  size_t size;
  size_t size_without_arguments;
  int has_overflowed;
} kprof_marker;

static inline void kprof_marker_append_(kprof_marker* marker, const char* text) {
  const size_t length = strlen(text);
  const size_t room_for_ending = 3;
  marker->has_overflowed |= marker->size + length + room_for_ending > sizeof marker->text;
  if (marker->has_overflowed) return;
  memcpy(marker->text + marker->size, text, length + 1);
  marker->size += length;
}

static inline void kprof_marker_quote_(kprof_marker* marker, const char* text) {
  kprof_marker_append_(marker, "\"");
  for (; *text; ++text) {
    char piece[8] = {*text};
    if ((unsigned char)*text < ' ' || *text == '"' || *text == '\\')
      snprintf(piece, sizeof piece, "\\u%04x", (unsigned char)*text);
    kprof_marker_append_(marker, piece);
  }
  kprof_marker_append_(marker, "\"");
}

static inline void kprof_marker_number_(kprof_marker* marker, int64_t value) {
  char digits[24];
  snprintf(digits, sizeof digits, "%lld", (long long)value);
  kprof_marker_append_(marker, digits);
}

static inline void kprof_marker_list_(kprof_marker* marker, int count, const int64_t* values) {
  kprof_marker_append_(marker, "[");
  for (int i = 0; i < count; ++i) {
    if (i > 0) kprof_marker_append_(marker, ",");
    kprof_marker_number_(marker, values[i]);
  }
  kprof_marker_append_(marker, "]");
}

static inline kprof_marker* kprof_marker_next_(kprof_marker* marker) {
  kprof_marker_append_(marker, marker->size == marker->size_without_arguments ? ",\"args\":[" : ",");
  return marker;
}

/* Starts a marker. Name the op as PyTorch does, and add its arguments in PyTorch's order. */
static inline void kprof_marker_begin(kprof_marker* marker, const char* op) {
  marker->size = 0;
  marker->has_overflowed = 0;
  kprof_marker_append_(marker, "{\"kprof\":1,\"op\":");
  kprof_marker_quote_(marker, op);
  marker->size_without_arguments = marker->size;
}

/* `dtype` is "f32", "bf16", "i64" and so on. `strides` count elements, and may be NULL. */
static inline void kprof_marker_tensor(kprof_marker* marker, const char* dtype, int rank,
                                       const int64_t* shape, const int64_t* strides) {
  kprof_marker_append_(kprof_marker_next_(marker), "{\"dtype\":");
  kprof_marker_quote_(marker, dtype);
  kprof_marker_append_(marker, ",\"shape\":");
  kprof_marker_list_(marker, rank, shape);
  if (strides) {
    kprof_marker_append_(marker, ",\"strides\":");
    kprof_marker_list_(marker, rank, strides);
  }
  kprof_marker_append_(marker, "}");
}

/* Also for a boolean. */
static inline void kprof_marker_integer(kprof_marker* marker, int64_t value) {
  kprof_marker_number_(kprof_marker_next_(marker), value);
}

static inline void kprof_marker_integers(kprof_marker* marker, int count, const int64_t* values) {
  kprof_marker_list_(kprof_marker_next_(marker), count, values);
}

static inline void kprof_marker_real(kprof_marker* marker, double value) {
  char text[48];
  snprintf(text, sizeof text, isfinite(value) ? "%.16e" : "{\"float\":\"%f\"}", value);
  char* const comma = strchr(text, ',');
  if (comma) *comma = '.'; /* whatever the locale */
  kprof_marker_append_(kprof_marker_next_(marker), text);
}

static inline void kprof_marker_string(kprof_marker* marker, const char* value) {
  kprof_marker_quote_(kprof_marker_next_(marker), value);
}

/* An optional argument that is left out, such as a bias. */
static inline void kprof_marker_none(kprof_marker* marker) {
  kprof_marker_append_(kprof_marker_next_(marker), "null");
}

/* Kernels that this thread launches between the push and the pop belong to the op. */
static inline void kprof_marker_push(const kprof_marker* marker) {
  const size_t size = marker->has_overflowed ? marker->size_without_arguments : marker->size;
  const char* const ending = size > marker->size_without_arguments ? "]}" : "}";
  char text[KPROF_MARKER_CAPACITY];
  memcpy(text, marker->text, size);
  memcpy(text + size, ending, strlen(ending) + 1);
  nvtxRangePushA(text);
}

static inline void kprof_marker_pop(void) { nvtxRangePop(); }

/* NOLINTEND(modernize-*, readability-identifier-naming, readability-implicit-bool-conversion) */

#endif
