#pragma once

#include "gen/ir/program.h"
#include "gen/reference/array.h"

namespace kprof::gen {

enum class Data : std::uint8_t { small_integers, random };

/// Seeded data for each input. Random floats lie in [-1, 1]. An input that is used as an index stays in
/// range. An op with `any` gets nothing above 0 but the last of its random elements, so that both answers
/// occur.
std::vector<Array> make_inputs(const Program& program, Data data, std::uint64_t seed);

}  // namespace kprof::gen
