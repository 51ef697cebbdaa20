#include "gen/emulator/prelude.h"

using Index = int;

#include "gen/cuda/runtime/activations.cuh"
#include "gen/cuda/runtime/attention_fma.cuh"
#include "gen/cuda/runtime/attention_mma.cuh"
#include "gen/cuda/runtime/decode_fma.cuh"
#include "gen/cuda/runtime/decode_mma.cuh"
#include "gen/cuda/runtime/fma.cuh"
#include "gen/cuda/runtime/mma.cuh"
#include "gen/cuda/runtime/rows.cuh"
#include "gen/cuda/runtime/streaming.cuh"
#include "gen/cuda/runtime/wgmma.cuh"
