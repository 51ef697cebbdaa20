using Index = long;
constexpr int vector_bytes = 16;
struct Tensors {};

#include "gen/cpu/runtime/activations.h"
#include "gen/cpu/runtime/attention.h"
#include "gen/cpu/runtime/contraction.h"
#include "gen/cpu/runtime/decode.h"
#include "gen/cpu/runtime/rows.h"
#include "gen/cpu/runtime/streaming.h"
