#pragma once

#include "gen/runtime/host_math.h"

// ---- The parts of GELU and SiLU that a GPU has shorter ways for ----

INLINE float one_plus_tanh(float x) { return 1 + tanh_of(x); }
INLINE float one_plus_erf(float x) { return 1 + erf_of(x); }
INLINE float over_one_plus(float x, float power) { return x / (1 + power); }
