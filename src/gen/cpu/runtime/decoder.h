#pragma once

#include "gen/cpu/runtime/levels.h"
#include "gen/runtime/nests.h"

// ---- Decoding low-bit weights on a CPU ----
// The codes are unsigned, and lie in panels of two vectors of columns. Each lane's word has neighbours in
// depth.

constexpr int panel_columns = 2 * lanes;

/// Reads it anew each time. Held in registers, constants would push the sums out.
template <class T>
INLINE Vector<T> reloaded(const T* source) {
  return *reinterpret_cast<const volatile Vector<T>*>(source);
}

/// Gives the weights of `Vectors` vectors of columns, without their scales, for half a word at a time.
///
/// Where a weight is its code plus a whole number, that takes only a mask and a subtraction. The mask leaves
/// the code in the fraction of a float, under the exponent at which its lowest bit counts 1. With the code at
/// bit 4, that float is 2^19 + code. A fraction has room for half a word.
template <class P, int Vectors>
class Decoder {
 public:
  static constexpr int per_half = 16 / P::bits;
  static constexpr int words_per_group = P::group / (2 * per_half);
  static constexpr Index groups = ceil_divide(P::depth, P::group);

  INLINE Decoder() {
    repeat<per_half>(
        [&](int i) { vector_at(masks_[i]) = broadcast(exponent_at(i) | code_mask << P::bits * i); });
  }

  /// A group's number among those of all panels. Each batch has an even number of panels.
  static INLINE Index group_at(Index batch, Index left, Index group) {
    return (batch * ceil_divide(P::columns, 2 * panel_columns) * 2 + left / panel_columns) * groups + group;
  }

  /// Returns the group's first words.
  INLINE const int* start_group(const Tensors& t, Index group) {
    repeat<Vectors>([&](int j) {
      P::load_groups(values_[j], t, place_of(group, j));
      if constexpr (P::is_offset_code) {
        const Vector<float> of_zero = decoded(t, j, Vector<int>{}, Vector<float>{});
        repeat<per_half>([&](int i) { vector_at(surplus_[j][i]) = from_bits(exponent_at(i)) - of_zero; });
      }
    });
    return P::codes(t) + group * words_per_group * panel_columns;
  }

  static INLINE Vector<float> scales(const Tensors& t, Index group, int j) {
    float run[lanes];
    convert_run(run, P::scales(t) + place_of(group, j));
    return vector_at(run);
  }

  INLINE void start_half(const Levels<P>& levels, const int* words, int half) {
    constexpr Index words_ahead = 256;
    if (half == 0)
      repeat<Vectors / 2>([&](int i) { __builtin_prefetch(words + i * panel_words + words_ahead); });
    if constexpr (P::looks_up_bytes)
      repeat<Vectors>([&](int j) { levels.of_bytes(looked_up_[j], words_of(words, j) >> 4 * half); });
    asm volatile("" : "+m"(*this));  // or it would take registers from the sums
  }

  static INLINE Vector<int> half_of(const int* words, int j, int half) {
    return P::looks_up_bytes ? Vector<int>{}
                             : words_of(words, j) >> 16 * half | (P::is_offset_code ? 0x7F800000 : 0);
  }

  /// Of vector `j`, at a place in the half that was started last.
  INLINE Vector<float> weights(const Tensors& t, const Levels<P>& levels, int j, Vector<int> half,
                               int place) const {
    if constexpr (P::is_offset_code) {
      return reinterpret_cast<Vector<float>>(half & vector_at(masks_[place])) - vector_at(surplus_[j][place]);
    } else if constexpr (P::looks_up_bytes) {
      return decoded(t, j, Vector<int>{}, vector_at(looked_up_[j][place]));
    } else {
      const Vector<int> shifted = half >> P::bits * place;
      return decoded(t, j, shifted & code_mask, P::has_levels ? levels.at(shifted) : Vector<float>{});
    }
  }

 private:
  static constexpr Index panel_words = groups * words_per_group * panel_columns;
  static constexpr int code_mask = (1 << P::bits) - 1;

  static INLINE constexpr int exponent_at(int place) { return (127 + 23 - P::bits * place) << 23; }
  static INLINE Vector<int> words_of(const int* words, Index j) {
    return reloaded(words + j / 2 * panel_words + j % 2 * lanes);
  }
  static INLINE Index place_of(Index group, Index j) {
    return (group + j / 2 * groups) * panel_columns + j % 2 * lanes;
  }

  INLINE Vector<float> decoded(const Tensors& t, int j, Vector<int> codes, Vector<float> levels) const {
    int code_run[lanes];
    float level_run[lanes];
    float run[lanes];
    vector_at(code_run) = codes;
    vector_at(level_run) = levels;
    P::decode(run, t, lanes, code_run, level_run, values_[j]);
    return vector_at(run);
  }

  alignas(64) int masks_[per_half][lanes];
  float surplus_[Vectors][per_half][lanes];  // of such a float over its weight
  float looked_up_[Vectors][4][lanes];       // the levels of half a word, if they come by bytes
  typename P::Groups values_[Vectors];
};
