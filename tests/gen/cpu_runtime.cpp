using Index = long;
constexpr int vector_bytes = 16;
struct Tensors {};

#include "gen/cpu/runtime/contraction.h"
#include "gen/cpu/runtime/loops.h"
