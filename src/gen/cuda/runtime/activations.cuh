#pragma once

// ---- The costly parts of GELU and SiLU, in few instructions and no less exact than the language asks ----

INLINE float one_plus_tanh(float x) { return 2 * reciprocal(1 + power_of_two(-2.88539008F * x)); }

/// The polynomial is fitted to log2(erfc(a)) / a, for the least error in erfc: 2e-8 before rounding.
INLINE float one_plus_erf(float x) {
  const float a = magnitude(x);
  const float high = ((-4.53608376e-5F * a + 4.45523505e-4F) * a - 1.4894856e-3F) * a - 7.74568744e-4F;
  const float tail = power_of_two(
      ((((high * a + 0.0282536365F) * a - 0.148481598F) * a - 0.918416396F) * a - 1.62790859F) * a);
  return x < 0 ? tail : 2 - tail;
}

/// `power` is not negative. The quarters keep the reciprocal of the largest ones from being flushed to 0.
INLINE float over_one_plus(float x, float power) { return x * (0.25F * reciprocal(0.25F * power + 0.25F)); }
