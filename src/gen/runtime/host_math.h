#pragma once

#include "gen/runtime/types.h"

// ---- Conversions and functions on a CPU ----
// They have no branches or calls, so that loops over them vectorise.

INLINE float widen(f16 x) {
  const u32 size = x.bits & 0x7FFFU;
  const u32 normal = (size << 13) + (size >= 0x7C00 ? 224U << 23 : 112U << 23);
  const u32 tiny = bit_cast<u32>(static_cast<float>(static_cast<int>(size)) * 0x1p-24F);
  return from_bits((size < 0x400 ? tiny : normal) | (x.bits & 0x8000U) << 16);
}

INLINE f16 round_to_f16(float x) {
  const u32 size = bit_cast<u32>(magnitude(x));
  const u32 normal = (size - (112U << 23) + 0xFFF + (size >> 13 & 1)) >> 13;
  const u32 tiny = bit_cast<u32>(magnitude(x) + 0.5F) & 0xFFFF;  // the addition rounds to steps of 2^-24
  const u32 finite = size < 113U << 23 ? tiny : minimum(normal, 0x7C00U);
  return {static_cast<unsigned short>((x != x ? 0x7E00 : finite) | (bit_cast<u32>(x) >> 16 & 0x8000))};
}

template <class T, class Wide>
INLINE T narrow(Wide x) {
  if constexpr (is_same<T, f16>) {
    return round_to_f16(x);
  } else if constexpr (is_same<T, bf16>) {
    return round_to_bf16(x);
  } else {
    return narrow_in_software<T>(x);
  }
}

/// Cuts the fraction off, and saturates. NaN is 0.
INLINE int to_int(float x) {
  const int inside = static_cast<int>(x > -0x1p31F && x < 0x1p31F ? x : 0);
  const int below_top = x <= -0x1p31F ? -0x7FFFFFFF - 1 : inside;
  return x >= 0x1p31F ? 0x7FFFFFFF : below_top;
}

/// The factors run from the highest power down.
template <class... Factors>
INLINE float polynomial(float x, float highest, Factors... rest) {
  ((highest = highest * x + rest), ...);
  return highest;
}

/// e^x / 2^n, where n is the whole number nearest to x / ln(2). The factors are fitted for the least relative
/// error, and the terms go in pairs, which do not wait for each other.
INLINE float exp_of_rest(float x, float n) {
  const float r = x - n * 0x1.62e4p-1F - n * 0x1.7f7d1cp-20F;
  return polynomial(r * r, 0.00831251523F * r + 0.041890294F, 0.166671151F * r + 0.499992306F, r + 1);
}

/// Compilers make fewer instructions of limits on the bits than of limits on a float.
INLINE float at_least(float negative, float x) {
  return from_bits(minimum(bit_cast<u32>(x), bit_cast<u32>(negative)));
}
INLINE float at_most(float positive, float x) {
  return bit_cast<float>(minimum(bit_cast<int>(x), bit_cast<int>(positive)));
}

/// `x`, or NaN if `source` is one.
INLINE float with_nan_of(float source, float x) {
  return from_bits(bit_cast<u32>(x) | (is_nan(source) ? 0x7FC00000 : 0));
}

/// The power of 2 is applied in halves, so that both ends of the range come out.
INLINE float exp_of(float x) {
  constexpr float rounder = 0x1.8p23F + 2 * 127;  // leaves the sum of two biased exponents in the low bits
  const float bounded = at_most(89, at_least(-104, x));
  const float shifted = bounded * 1.44269504F + rounder;
  const u32 half = bit_cast<u32>(shifted) >> 1 << 23;
  const u32 rest = (bit_cast<u32>(shifted) << 23) - half;
  return exp_of_rest(bounded, shifted - rounder) * from_bits(half) * with_nan_of(x, from_bits(rest));
}

INLINE float with_sign_of(float sign, float x) {
  return from_bits(bit_cast<u32>(x) | (bit_cast<u32>(sign) & 1U << 31));
}

INLINE float tanh_of(float x) {
  const float near_zero = x * polynomial(x * x, 62.0F / 2835, -17.0F / 315, 2.0F / 15, -1.0F / 3, 1.0F);
  const float elsewhere = with_sign_of(x, 1 - 2 / (exp_of(2 * magnitude(x)) + 1));
  return magnitude(x) < 0.3F ? near_zero : elsewhere;
}

/// A rational function, fitted for the least relative error up to where erf rounds to 1.
INLINE float erf_of(float x) {
  const float above = polynomial(x * x, 2.05009419e-06F, 0.000284882227F, 0.00376558886F, 0.0527486372F,
                                 0.190405794F, 1.12837915F);
  const float below =
      polynomial(x * x, 3.80917606e-05F, 0.00116252894F, 0.0149691604F, 0.114108836F, 0.502075483F, 1.0F);
  const float fitted = x * above / below;
  return magnitude(x) > 3.92F ? with_sign_of(x, 1) : fitted;
}

/// The sine of `x` radians and `turns` whole turns. 1 / (2 pi) is cut into pieces of 28 bits, whose products
/// with a float are exact as doubles, so that whole turns drop out of any `x` without loss.
INLINE float sine_after(float x, double turns) {
  const auto fraction = [](double value) { return value - __builtin_rint(value); };
  turns = fraction(turns + fraction(x * 0xA2F9836p-30) + fraction(x * 0xE4E4415p-58) +
                   fraction(x * 0x29FC275p-86) + fraction(x * 0x7D1F534p-114) + fraction(x * 0xDDC0DB6p-142) +
                   x * 0x295993Cp-170);
  const double mirrored = __builtin_copysign(0.5, turns) - turns;
  const auto r = static_cast<float>(6.283185307179586 * (__builtin_fabs(turns) > 0.25 ? mirrored : turns));
  return r * polynomial(r * r, 1.0F / 6227020800.0F, -1.0F / 39916800.0F, 1.0F / 362880, -1.0F / 5040,
                        1.0F / 120, -1.0F / 6, 1.0F);
}
INLINE float sin_of(float x) { return sine_after(x, 0); }
INLINE float cos_of(float x) { return sine_after(x, 0.25); }

INLINE float log_of(float x) { return __builtin_logf(x); }
INLINE float sqrt_of(float x) { return __builtin_sqrtf(x); }
