#pragma once

#include "gen/cuda/runtime/decode.cuh"

// ---- From codes to pairs of f16 or bf16, as mma.sync takes them ----

enum class Decoding {
  /// A weight is its code plus a whole number. As the fraction of `magic`, whose last bit is worth 1, a code
  /// is
  /// added to that without a conversion. Adding the offset less `magic` then gives the weight.
  near_offset,
  far_offset,  ///< That difference may not be exact, so it is added in two steps.
  table,       ///< The 16 weights are in registers, and their bytes are picked from there.
  general,     ///< Each is computed as a float.
};

/// It decodes two columns, which it calls halves.
template <class P>
struct Decoder {
  using Element = typename P::A::Element;
  static constexpr int pairs = 16 / P::bits;  // in a word
  static constexpr u32 lowest_code = P::is_signed ? 1 << (P::bits - 1) : 0;
  static constexpr bool is_f16 = is_same<Element, f16>;
  static constexpr float magic = is_f16 ? 1024 : 128;
  static constexpr u32 both_halves = 0x10001;
  static constexpr u32 magic_pair = (is_f16 ? 0x6400 : 0x4300) * both_halves;
  static constexpr u32 ones = (is_f16 ? 0x3C00 : 0x3F80) * both_halves;

  const Tensors& t;
  typename P::Groups groups = {};
  u32 offsets[2] = {};
  u32 low_bytes[4] = {};
  u32 high_bytes[4] = {};

  /// The weights for one code of each half.
  INLINE void compute(float (&weights)[2], int first, int second) const {
    const int codes[2] = {first, second};
    float levels[2] = {};
    if constexpr (P::has_levels) {
      levels[0] = P::level(t, first);
      levels[1] = P::level(t, second);
    }
    P::decode(weights, t, 2, codes, levels, groups);
  }

  /// Four lanes make each word of the table together. The compiler would set a constant one up for each use.
  INLINE void start() {
    if constexpr (P::decoding == Decoding::table) {
      const int byte = thread_index() % 4;
      const auto gathered = [byte](u32 own) {
        const u32 pair = own << 8 * byte | shuffle_xor(own << 8 * byte, 1);
        return pair | shuffle_xor(pair, 2);
      };
      UNROLL for (int word = 0; word < 4; ++word) {
        const int code = code_at<P>(4 * word + byte, 0);
        float weights[2];
        compute(weights, code, code);
        const u32 bits = narrow<Element>(weights[0]).bits;
        low_bytes[word] = gathered(bits & 0xFF);
        high_bytes[word] = gathered(bits >> 8);
      }
    }
  }

  /// To be called when `groups` has changed.
  INLINE void start_span() {
    if constexpr (P::decoding == Decoding::near_offset || P::decoding == Decoding::far_offset) {
      float weights[2];
      compute(weights, code_at<P>(lowest_code, 0), code_at<P>(lowest_code, 0));
      UNROLL for (int half = 0; half < 2; ++half) {
        const float offset = P::decoding == Decoding::near_offset ? weights[half] - magic : weights[half];
        offsets[half] = narrow_pair<Element>(offset, offset);
      }
    }
  }

  /// One byte of the weights for each of the four codes from bit `shift` of a word on.
  static INLINE u32 look_up(const u32 (&bytes)[4], u32 word, int shift) {
    const u32 among_eight = (word & 0x77777777) >> shift;
    const u32 which_eight = ((word >> 1 & 0x44444444) | 0x32103210) >> shift;
    return permute_bytes(permute_bytes(bytes[0], bytes[1], among_eight),
                         permute_bytes(bytes[2], bytes[3], among_eight), which_eight);
  }

  /// Decodes the pair with this number, in a word of each half.
  INLINE void decode(u32& first, u32& second, const u32 (&words)[2], int pair) const {
    u32 results[2];
    if constexpr (P::decoding == Decoding::general) {
      float low[2];
      float high[2];
      compute(low, code_at<P>(words[0], P::bits * pair), code_at<P>(words[1], P::bits * pair));
      compute(high, code_at<P>(words[0], P::bits * pair + 16), code_at<P>(words[1], P::bits * pair + 16));
      UNROLL for (int half = 0; half < 2; ++half)
        results[half] = narrow_pair<Element>(low[half], high[half]);
    } else if constexpr (P::decoding == Decoding::table) {
      UNROLL for (int half = 0; half < 2; ++half) {
        results[half] =
            permute_bytes(look_up(low_bytes, words[half], pair / 2 * 16),
                          look_up(high_bytes, words[half], pair / 2 * 16), pair % 2 == 0 ? 0x5140 : 0x7362);
      }
    } else {
      UNROLL for (int half = 0; half < 2; ++half) {
        u32 sum = mask_and_flip(words[half] >> P::bits * pair, ((1 << P::bits) - 1) * both_halves,
                                magic_pair | lowest_code * both_halves);
        if constexpr (P::decoding == Decoding::far_offset)
          sum = fma_pairs<Element>(sum, ones, magic_pair | 0x8000 * both_halves);
        results[half] = fma_pairs<Element>(sum, ones, offsets[half]);
      }
    }
    first = results[0];
    second = results[1];
  }
};
